//! Comparing what a device did with a plain model. A mismatch panics at the caller's line.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossrhi::{Buffer, BufferSlice, Device, Error, ErrorKind, Memory};

use crate::Verdict;
use crate::run::NoOpKernel;

/// One kibibyte.
pub const KIB: u64 = 1 << 10;
/// One mebibyte.
pub const MIB: u64 = 1 << 20;
/// Every kind of memory.
pub const MEMORIES: [Memory; 4] = [Memory::Device, Memory::Upload, Memory::Readback, Memory::Shared];

/// An element that needs the most alignment that a view can have.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(256))]
pub struct Aligned(pub [u8; 256]);

// SAFETY: it is 256 plain bytes.
unsafe impl bytemuck::Zeroable for Aligned {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Aligned {}

/// `len` bytes that depend only on `seed`, and show any shift or swap.
pub fn noise(seed: u64, len: u64) -> Vec<u8> {
    let mut bytes = vec![0; len as usize];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A range of a buffer as a range of its model.
pub fn indices(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Whether submitted work is executed. Under a no-op driver it is not, and its results are not compared.
pub fn work_executes() -> bool {
    NoOpKernel::find().is_none()
}

/// Whether timed scopes can be used. Of the no-op drivers, all but RADV wait for times that never come.
pub fn gives_times(device: &Device) -> bool {
    let info = device.info();
    info.features.timestamps
        && (work_executes() || info.backend != "vulkan" || info.driver.starts_with("radv"))
}

/// Whether the driver is Chromium's software one.
pub fn is_swiftshader(device: &Device) -> bool {
    device.info().driver.contains("SwiftShader")
}

/// As [`assert!`], for what a device has computed. Unless [work executes](work_executes), the condition is only evaluated.
#[macro_export]
macro_rules! assert_computed {
    ($condition:expr $(, $($message:tt)*)?) => {
        if $crate::check::work_executes() {
            assert!($condition $(, $($message)*)?)
        } else {
            _ = $condition
        }
    };
}

/// As [`assert_computed!`], for [`assert_eq!`].
#[macro_export]
macro_rules! assert_computed_eq {
    ($left:expr, $right:expr $(, $($message:tt)*)?) => {
        match (&$left, &$right) {
            (left, right) if $crate::check::work_executes() => assert_eq!(*left, *right $(, $($message)*)?),
            _ => {}
        }
    };
}

/// Asserts that two runs of bytes are equal, and shows the first place where they are not. Unless
/// [work executes](work_executes), only their lengths are compared.
#[track_caller]
pub fn same_bytes(actual: &[u8], expected: &[u8], what: impl Display) {
    assert_eq!(actual.len(), expected.len(), "{what}: wrong length");
    if actual == expected || !work_executes() {
        return;
    }
    let mut wrong = (0..actual.len()).filter(|&index| actual[index] != expected[index]);
    let first = wrong.next().unwrap_or_default();
    let shown = first..actual.len().min(first + 16);
    panic!(
        "{what}: {} of {} bytes differ; from byte {first}, got {:02x?}, expected {:02x?}",
        wrong.count() + 1,
        actual.len(),
        &actual[shown.clone()],
        &expected[shown]
    );
}

/// Reads a buffer or a slice back, and asserts that it holds `expected`.
#[track_caller]
pub fn holds<'a>(slice: impl Into<BufferSlice<'a>>, expected: &[u8], what: impl Display) -> Verdict {
    same_bytes(&slice.into().to_vec::<u8>()?, expected, what);
    Ok(())
}

/// Asserts that `result` is an error of `kind` whose message has each of `words`, and returns the error.
#[track_caller]
pub fn fails<T, E: Into<Error>>(result: Result<T, E>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected an error of kind {kind:?}, but the call succeeded") };
    let error = error.into();
    assert_eq!(error.kind(), kind, "wrong kind of error: {error}");
    for word in words {
        assert!(error.to_string().contains(word), "the message lacks {word:?}: {error}");
    }
    error
}

/// [`fails`] with [`ErrorKind::InvalidUsage`].
#[track_caller]
pub fn refused<T, E: Into<Error>>(result: Result<T, E>, words: &[&str]) -> Error {
    fails(result, ErrorKind::InvalidUsage, words)
}

/// Polls until something that happens in the background has happened. Gives up only on a hang.
#[track_caller]
pub fn eventually(what: impl Display, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !happened() {
        assert!(Instant::now() < deadline, "this never came true: {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Counts the calls of release callbacks.
#[derive(Clone, Debug, Default)]
pub struct Releases(Arc<AtomicU32>);

impl Releases {
    /// One more callback.
    pub fn callback(&self) -> impl FnOnce() + Send + 'static {
        let count = self.0.clone();
        move || _ = count.fetch_add(1, Ordering::SeqCst)
    }

    /// How many have been called.
    pub fn count(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }
}

/// A buffer beside the bytes that it should hold.
#[derive(Debug)]
pub struct Modelled {
    /// The device's side.
    pub buffer: Buffer,
    /// The model, which the case changes as it changes the buffer.
    pub bytes: Vec<u8>,
}

impl Modelled {
    /// A buffer of [`noise`].
    #[track_caller]
    pub fn noise(device: &Device, size: u64, memory: Memory, seed: u64) -> Verdict<Self> {
        let bytes = noise(seed, size);
        Ok(Self { buffer: device.buffer_from(&bytes, memory)?, bytes })
    }

    /// A new buffer that nothing has touched.
    #[track_caller]
    pub fn zeros(device: &Device, size: u64, memory: Memory) -> Verdict<Self> {
        Ok(Self { buffer: device.allocate(size, memory)?, bytes: vec![0; size as usize] })
    }

    /// Uploads `data` to the buffer, and writes it to the model.
    #[track_caller]
    pub fn upload(&mut self, offset: u64, data: &[u8]) -> Verdict {
        self.buffer.upload(offset, data)?;
        self.expect(offset, data);
        Ok(())
    }

    /// Writes `data` to the model only.
    pub fn expect(&mut self, offset: u64, data: &[u8]) {
        self.bytes[offset as usize..][..data.len()].copy_from_slice(data);
    }

    /// Asserts that the whole buffer equals the model.
    #[track_caller]
    pub fn verify(&self, what: impl Display) -> Verdict {
        holds(&self.buffer, &self.bytes, format_args!("{what} ({:?} memory)", self.buffer.memory()))
    }
}
