//! Makes chosen calls fail.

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
