//! Ordering CrossRHI's work with the application's own, and running its calls inside a list.

use std::convert::Infallible;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rhi_core::backend::{self, call_fallible, ensure_may_block, native_device, native_queue, observe};
use rhi_core::{
    Access, Buffer, BufferSlice, CommandList, Device, Fence, Priority, Released, Result, Stream, ensure,
};

use super::handles::{from_handle, to_handle};
use crate::context::{Context, Current};
use crate::device::CudaDevice;
use crate::driver::{CUdevice, CUdeviceptr, CUstream, bad_handle, call};
use crate::event::{Event, EventPool};
use crate::stream::{CudaQueue, RawStream};

/// The payload of a native command.
pub(crate) enum Native {
    Wait(Arc<Event>),
    /// Work that fails ends after all that it follows. So the event needs no record then: whatever it
    /// captured last, if anything, ends by itself.
    Signal(Arc<Event>),
    Record(Box<dyn Fn(u64) -> std::result::Result<(), String> + Send + Sync>),
    /// Moves the managed memory at these addresses to a card.
    Prefetch(Range<CUdeviceptr>, CUdevice),
}

impl Native {
    /// # Safety
    /// `context` is current, and `stream` is one of its streams.
    pub(crate) unsafe fn issue(&self, context: &Context, stream: CUstream) -> Result<()> {
        match self {
            // SAFETY: the caller vouches for the stream.
            Self::Wait(event) => unsafe { event.precede(stream) },
            // SAFETY: as above.
            Self::Signal(event) => unsafe { event.record(stream) },
            // SAFETY: as above, and the program keeps the memory alive.
            Self::Prefetch(Range { start, end }, to) => unsafe {
                call!(context.driver, cuMemPrefetchAsync(*start, (end - start) as usize, *to, stream))
            },
            Self::Record(calls) => {
                // The application may set another context, which replaces the top of the stack.
                let _current = context.enter_to_enqueue()?;
                call_fallible(|| calls(to_handle(stream)))
            }
        }
    }
}

/// A queue's objects for ordering its work with the application's, in [`acquire`] and [`release`].
pub(crate) struct ExternalSync {
    /// A stream that only waits for the application's events. An event of ours that is recorded after such a wait
    /// stands for the same work, even if the application records its own event again.
    capture_stream: OnceLock<RawStream>,
    events: EventPool,
}

impl ExternalSync {
    pub(crate) fn new() -> Self {
        Self { capture_stream: OnceLock::new(), events: EventPool::new(false) }
    }

    /// An event from the pool, which reuses it once all other clones have been dropped.
    fn event(&self, context: &Arc<Context>, current: &Current<'_>) -> Result<Arc<Event>> {
        self.events.take(context, current).inspect(|event| self.events.put(event.clone()))
    }

    /// # Safety
    /// `theirs` is an event.
    unsafe fn capture(&self, context: &Arc<Context>, theirs: u64) -> Result<Arc<Event>> {
        let current = context.enter()?;
        let stream = match self.capture_stream.get() {
            Some(stream) => stream.raw(),
            None => {
                let new = RawStream::new(context, Priority::Normal)?;
                self.capture_stream.get_or_init(|| new).raw()
            }
        };
        let ours = self.event(context, &current)?;
        // SAFETY: the caller vouches for its event, and the stream is this context's.
        unsafe {
            call!(context.driver, cuStreamWaitEvent(stream, from_handle(theirs), 0))
                .map_err(|error| bad_handle(context.attribute_loss(error), "an event"))?;
            ours.record(stream)?;
        }
        Ok(ours)
    }
}

/// Takes `buffers` over from the application: all later uses of them follow the work that the `CUevent`
/// has captured by now. It does not block, and the event may be recorded again or destroyed at once.
///
/// # Safety
/// `event` is an event of any context, and has captured all of the application's uses of the buffers.
pub unsafe fn acquire(stream: &Stream, buffers: &[&Buffer], event: u64) -> Result<Fence> {
    let capture = || {
        let queue: &CudaQueue = native_queue(stream)?;
        ensure!(event != 0, InvalidUsage, "the handle is null");
        // SAFETY: the caller vouches for the event.
        observe(stream.device(), unsafe { queue.external_sync.capture(&queue.context, event) })
    };
    let ours =
        capture().map_err(|error| error.context(format_args!("acquire after the event {event:#x}")))?;
    // SAFETY: the stream is this backend's, and a wait touches no memory.
    unsafe { backend::acquire(stream, buffers.iter().copied(), &[], Arc::new(Native::Wait(ours))) }
}

/// An event of CrossRHI's, for the application's streams to wait for.
pub struct ReleaseSignal(Arc<Event>);

impl ReleaseSignal {
    /// The `CUevent`, which is valid while this lives. A wait that has been enqueued outlasts it.
    pub fn handle(&self) -> u64 {
        to_handle(self.0.raw())
    }

    /// Has all later work of the application's `CUstream` wait for the event. It does not block.
    ///
    /// # Safety
    /// The handle is a stream, or 0, 1 or 2 for a default stream of the device's context.
    pub unsafe fn precede(&self, stream: u64) -> Result<()> {
        let _current = self.0.context().enter()?;
        // SAFETY: the caller vouches for the stream.
        unsafe { self.0.precede(from_handle(stream)) }.map_err(|error| bad_handle(error, "a stream"))
    }
}

impl fmt::Debug for ReleaseSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ReleaseSignal").field(&self.0.raw()).finish()
    }
}

/// Gives `buffers` back to the application: the signal follows all earlier uses of them, on any stream or
/// device. It does not block.
///
/// CUDA takes an event that has not been recorded for done, so wait for it only once
/// [`Released::submitted`] has ended.
pub fn release(stream: &Stream, buffers: &[&Buffer]) -> Result<Released<ReleaseSignal>> {
    let CudaQueue { context, external_sync, .. } = native_queue(stream)?;
    let event = context.enter().and_then(|current| external_sync.event(context, &current));
    let event = observe(stream.device(), event)?;
    // SAFETY: the stream is this backend's, and recording an event touches no memory.
    unsafe {
        backend::release(
            stream,
            buffers.iter().copied(),
            &[],
            Arc::new(Native::Signal(event.clone())),
            ReleaseSignal(event),
        )
    }
}

/// Blocks until the driver has finished all that it has been given in the device's context, the application's own work
/// included. This orders work whose stream is unknown.
pub fn synchronize(device: &Device) -> Result<()> {
    let context = &native_device::<CudaDevice>(device)?.context;
    ensure_may_block("synchronising a context")?;
    // SAFETY: the context is current.
    let waited = context.enter().and_then(|_current| unsafe { call!(context.driver, cuCtxSynchronize()) });
    observe(device, waited.map_err(|error| context.attribute_loss(error)))
}

/// Adds the application's own driver calls to `list`, ordered with all other work by `uses`.
///
/// At each submission, `calls` gets the `CUstream` to enqueue on, with the device's context current. It may
/// run on any thread, and must not block. If it panics, the work fails. Such a list never becomes a graph.
///
/// # Safety
/// The work goes to that stream, or is joined to it before `calls` returns. It touches none of CrossRHI's
/// memory but as `uses` declare, and the thread's stack of contexts keeps its depth.
pub unsafe fn record(
    list: &mut CommandList,
    uses: &[(BufferSlice<'_>, Access)],
    calls: impl Fn(u64) + Send + Sync + 'static,
) -> Result<()> {
    let calls = move |stream: u64| {
        calls(stream);
        Ok::<(), Infallible>(())
    };
    // SAFETY: the caller's promise is the same.
    unsafe { record_fallible(list, uses, calls) }
}

/// As [`record`], for calls that can fail, as cuBLAS's do. An `Err` fails the submission with the kind `Driver` and that text.
///
/// # Safety
/// As for [`record`].
pub unsafe fn record_fallible<E: fmt::Display>(
    list: &mut CommandList,
    uses: &[(BufferSlice<'_>, Access)],
    calls: impl Fn(u64) -> std::result::Result<(), E> + Send + Sync + 'static,
) -> Result<()> {
    native_device::<CudaDevice>(list.device())?;
    let calls = move |stream: u64| calls(stream).map_err(|reason| reason.to_string());
    // SAFETY: the list is this backend's, and the caller vouches for the uses.
    unsafe { backend::record_native(list, uses, Arc::new(Native::Record(Box::new(calls)))) }
}
