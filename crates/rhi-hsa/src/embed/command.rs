//! Ordering the application's own work with CrossRHI's, by signals. The host waits for none of it.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use rhi_core::backend::{self, driver_call, native_device, record_native};
use rhi_core::{Access, Buffer, BufferSlice, CommandList, Fence, Released, Result, Stream, ensure};

use crate::device::HsaDevice;
use crate::signal::{Signal, Waiter};
use crate::sys::hsa_signal_t;

/// The payload of a native command.
pub(crate) enum Native {
    Await(hsa_signal_t),
    Signal(SignalOnDrop),
    Record(Box<dyn Fn(Recording) -> std::result::Result<(), String> + Send + Sync>),
}

/// A release's completion signal. Dropping this sets it to 0, so the application never waits for cancelled work.
pub(crate) struct SignalOnDrop(pub(crate) Signal);

impl Drop for SignalOnDrop {
    fn drop(&mut self) {
        if let Ok(_call) = driver_call() {
            self.0.force();
        }
    }
}

/// Has later uses of `buffers` wait until the application's `hsa_signal_t` has fallen to 0.
///
/// # Safety
/// The signal stays alive, and once at 0 stays there, until the fence has ended. The work that lowers it has
/// been submitted already, since the wait holds up a hardware queue, and it releases at system scope.
pub unsafe fn acquire(stream: &Stream, buffers: &[&Buffer], signal: u64) -> Result<Fence> {
    native_device::<HsaDevice>(stream.device())?;
    ensure!(signal != 0, InvalidUsage, "acquire: the signal is null");
    // SAFETY: the stream is this backend's, and the command touches no memory.
    unsafe {
        backend::acquire(
            stream,
            buffers.iter().copied(),
            &[],
            Arc::new(Native::Await(hsa_signal_t { handle: signal })),
        )
    }
}

/// A signal that falls from 1 to 0 when buffers have been [released](release).
#[derive(Clone)]
pub struct ReleaseSignal(Signal);

impl ReleaseSignal {
    /// The `hsa_signal_t`, to wait for and not to change. It is used again once this is dropped, so keep this
    /// until the work that waits for it has started.
    pub fn handle(&self) -> u64 {
        self.0.raw().handle
    }
}

impl fmt::Debug for ReleaseSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ReleaseSignal({:#x})", self.handle())
    }
}

/// Gives a signal that falls after all earlier uses of `buffers`, when their writes are visible to the system.
pub fn release(stream: &Stream, buffers: &[&Buffer]) -> Result<Released<ReleaseSignal>> {
    let signals = &native_device::<HsaDevice>(stream.device())?.context.signals;
    let signal = driver_call().and_then(|_call| signals.take(Waiter::Host))?;
    let command = Arc::new(Native::Signal(SignalOnDrop(signal.clone())));
    // SAFETY: the stream is this backend's, and the command touches no memory.
    unsafe { backend::release(stream, buffers.iter().copied(), &[], command, ReleaseSignal(signal)) }
}

/// The two `hsa_signal_t`s between which [recorded](record) work runs. They are valid until it has ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recording {
    /// The work waits for this to be 0: as a copy's dependency, or in a barrier packet.
    pub after: u64,
    /// This is 1, and is the completion signal of the work's last copy or packet.
    pub done: u64,
}

/// Adds the application's own work to `list`, ordered with the rest by `uses`. At each submission, `submit`
/// is called on some thread to start it, as a copy or in a queue of the application's. It must not block.
///
/// # Safety
/// The work keeps to its [`Recording`], acquires and releases at system scope, and touches none of CrossRHI's
/// memory but as `uses` declare. If `submit` panics, it has started nothing.
pub unsafe fn record(
    list: &mut CommandList,
    uses: &[(BufferSlice<'_>, Access)],
    submit: impl Fn(Recording) + Send + Sync + 'static,
) -> Result<()> {
    let submit = move |recording: Recording| {
        submit(recording);
        Ok::<(), Infallible>(())
    };
    // SAFETY: the caller's promise is the same.
    unsafe { record_fallible(list, uses, submit) }
}

/// As [`record`], for work that can fail to start. An `Err` fails the submission with the kind `Driver` and that text.
///
/// # Safety
/// As for [`record`]. If `submit` gives an `Err`, it has started nothing.
pub unsafe fn record_fallible<E: fmt::Display>(
    list: &mut CommandList,
    uses: &[(BufferSlice<'_>, Access)],
    submit: impl Fn(Recording) -> std::result::Result<(), E> + Send + Sync + 'static,
) -> Result<()> {
    native_device::<HsaDevice>(list.device())?;
    let submit = move |recording: Recording| submit(recording).map_err(|reason| reason.to_string());
    // SAFETY: the list is this backend's, and the caller vouches for the uses.
    unsafe { record_native(list, uses, Arc::new(Native::Record(Box::new(submit)))) }
}
