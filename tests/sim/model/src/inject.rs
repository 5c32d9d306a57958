//! Makes chosen calls fail.

/// In place of a code: the device that the call is for is lost just before it.
pub const LOSE: u32 = u32::from_be_bytes(*b"LOSE");

/// A failure that waits for its call.
#[derive(Debug)]
pub struct Injection {
    /// The function it applies to, or `None` for all.
    pub name: Option<String>,
    /// The thread it applies to, or `None` for all.
    pub thread: Option<u64>,
    /// How many such calls pass first.
    pub skip: u64,
    /// What the call returns.
    pub code: u32,
}

impl Injection {
    /// The simulator's end of [`Control::fail`](crate::control::Control::fail).
    ///
    /// # Safety
    ///
    /// `name` has `len` readable bytes.
    pub unsafe fn from_raw(name: *const u8, len: usize, nth: u64, code: u32, thread: Option<u64>) -> Self {
        // SAFETY: the caller's promise.
        let name = (len > 0).then(|| unsafe { std::slice::from_raw_parts(name, len) });
        let name = name.map(|name| String::from_utf8_lossy(name).into());
        Self { name, thread, skip: nth.saturating_sub(1), code }
    }
}

/// The failures that have not happened yet.
#[derive(Debug, Default)]
pub struct Injector(Vec<Injection>);

impl Injector {
    /// Adds a failure.
    pub fn arm(&mut self, injection: Injection) {
        self.0.push(injection);
    }

    /// Cancels what is armed, and says how much that was.
    pub fn disarm(&mut self) -> usize {
        std::mem::take(&mut self.0).len()
    }

    /// Counts a call, and returns the code that it must fail with. Of two that fall due, the second waits.
    pub fn intercept(&mut self, name: &str, thread: u64) -> Option<u32> {
        let mut code = None;
        self.0.retain_mut(|armed| {
            if armed.name.as_ref().is_some_and(|n| n != name) || armed.thread.is_some_and(|t| t != thread) {
                return true;
            }
            let due = armed.skip == 0 && code.is_none();
            armed.skip = armed.skip.saturating_sub(1);
            if due {
                code = Some(armed.code);
            }
            !due
        });
        code
    }
}
