//! A queue: one stream, with an event after each submission.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUstream_flags;
use parking_lot::Mutex;
use rhi_core::backend::{NativeQueue, Piece, Release, Reports, Submission, downcast};
use rhi_core::{Priority, Result, error};

use crate::bounce::{self, Bounce};
use crate::capture::RelaxedCapture;
use crate::context::{Context, Current};
use crate::device::CudaDevice;
use crate::driver::{CUstream, Code, Handle, call};
use crate::embed::ExternalSync;
use crate::event::{Clock, Event, EventPool};
use crate::external::Semaphore;
use crate::graph::Graph;
use crate::lower::{Copy, Memset, Operation, lower};
use crate::memory::Block;
use crate::transfer::TransferKernels;

/// The driver has no wait with a timeout, so a wait polls: without sleeping for this long, and then
/// with naps of 1/64 of the time so far, up to `MAX_NAP`.
const SPIN: Duration = Duration::from_micros(200);
const MAX_NAP: Duration = Duration::from_millis(1);

/// A non-blocking stream of ours, or the application's.
pub(crate) struct RawStream {
    raw: Handle<CUstream>,
    /// Set if the application has lent the stream.
    on_release: Option<Release>,
    context: Arc<Context>,
}

pub(crate) struct CudaQueue {
    state: Mutex<State>,
    ends: EventPool,
    marks: EventPool,
    bounce: Bounce,
    pub(crate) external_sync: ExternalSync,
    clock: Arc<Clock>,
    transfer_kernels: Option<Arc<TransferKernels>>,
    pub(crate) context: Arc<Context>,
    stream: RawStream,
}

#[derive(Default)]
struct State {
    reached: u64,
    /// The events of the values after `reached`, in order.
    pending: VecDeque<Arc<Event>>,
    /// The timed events at the starts and ends of each submission's scopes.
    marks: Reports<Vec<Arc<Event>>>,
    /// The tables that the transfer kernels read, by ascending value.
    tables: VecDeque<(u64, Piece<Block>)>,
}

impl State {
    /// The event of a submitted value, unless that has been reached.
    fn event_of(&self, value: u64) -> Option<Arc<Event>> {
        self.pending.get(value.checked_sub(self.reached + 1)? as usize).cloned()
    }
}

impl RawStream {
    pub(crate) fn new(context: &Arc<Context>, priority: Priority) -> Result<Self> {
        let (driver, _current) = (context.driver, context.enter()?);
        let (mut raw, mut least, mut level) = (ptr::null_mut(), 0, 0);
        // SAFETY: the pointers are to locals.
        unsafe {
            if priority == Priority::High {
                call!(driver, cuCtxGetStreamPriorityRange(&mut least, &mut level))?;
            }
            call!(
                driver,
                cuStreamCreateWithPriority(&mut raw, CUstream_flags::CU_STREAM_NON_BLOCKING as u32, level)
            )?;
        }
        Ok(Self { raw: Handle(raw), on_release: None, context: context.clone() })
    }

    /// # Safety
    /// `raw` is a stream of `context`, which lives until `on_release` is dropped.
    pub(crate) unsafe fn lent(context: &Arc<Context>, raw: CUstream, on_release: Release) -> Self {
        Self { raw: Handle(raw), on_release: Some(on_release), context: context.clone() }
    }

    pub(crate) fn raw(&self) -> CUstream {
        self.raw.0
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        if self.on_release.is_none() {
            // SAFETY: the stream is ours, and the driver keeps it until its work has ended.
            self.context.release(|driver| unsafe { call!(driver, cuStreamDestroy_v2(self.raw())) });
        }
    }
}

impl CudaQueue {
    pub(crate) fn new(stream: RawStream, device: &CudaDevice) -> Self {
        Self {
            state: Mutex::default(),
            ends: EventPool::new(false),
            marks: EventPool::new(true),
            bounce: Bounce::default(),
            external_sync: ExternalSync::new(),
            clock: device.clock.clone(),
            transfer_kernels: device.transfer_kernels.clone(),
            context: stream.context.clone(),
            stream,
        }
    }

    pub(crate) fn raw(&self) -> CUstream {
        self.stream.raw()
    }

    fn mark(&self, current: &Current<'_>, pool: &EventPool) -> Result<Arc<Event>> {
        let event = pool.take(&self.context, current)?;
        // SAFETY: the stream is this context's.
        unsafe { event.record(self.raw()) }.map(|()| event)
    }

    /// # Safety
    /// As for [`NativeQueue::submit`].
    unsafe fn enqueue(&self, submission: &Submission<'_>, current: &Current<'_>) -> Result<()> {
        let program = submission.program;
        for &(queue, value) in submission.waits {
            let event = downcast::<Self>(queue)?.state.lock().event_of(value);
            if let Some(event) = event {
                // SAFETY: both are alive, and while it is held the event is not recorded again.
                unsafe { event.precede(self.raw())? };
            }
        }
        for &(semaphore, value) in submission.semaphore_waits {
            // SAFETY: both are this context's, and core keeps the semaphore until the work has ended.
            unsafe { downcast::<Semaphore>(semaphore)?.wait(value, self.raw())? };
        }
        let mut marks = Vec::new();
        match program.retained(|| Graph::build(&self.context, self.transfer_kernels.as_ref(), program)) {
            // SAFETY: the stream is this context's, and the program keeps what the graph uses alive.
            Some(Some(graph)) => submission.with_room(|| unsafe { graph.launch(self.raw()) })?,
            _ => lower(&self.context, self.transfer_kernels.as_deref(), program, &mut |mut operation| {
                submission.with_room(|| match &mut operation {
                    Operation::Mark => self.mark(current, &self.marks).map(|mark| marks.push(mark)),
                    Operation::Copy(copy) if bounce::is_needed(copy) => {
                        let scratch = self.bounce.lend(&self.context, submission.value)?;
                        // SAFETY: as below. Only this stream uses the scratch memory, which outlives the submission.
                        bounce::steps(*copy, scratch).try_for_each(|step| unsafe { self.copy(step) })
                    }
                    // SAFETY: core keeps the program's memory and kernels alive, and free of other uses.
                    operation => unsafe { self.issue(operation, submission.value) },
                })
            })?,
        }
        if let Some((semaphore, value)) = submission.semaphore_signal {
            // SAFETY: as for the waits.
            unsafe { downcast::<Semaphore>(semaphore)?.signal(value, self.raw())? };
        }
        let end = submission.with_room(|| self.mark(current, &self.ends))?;
        let mut state = self.state.lock();
        state.pending.push_back(end);
        if !marks.is_empty() {
            state.marks.push(submission.value, marks);
        }
        Ok(())
    }

    /// Enqueues a part of the submission `value`.
    ///
    /// # Safety
    /// The context is current, and what the operation names is valid until it has run.
    unsafe fn issue(&self, operation: &mut Operation<'_>, value: u64) -> Result<()> {
        let (driver, stream) = (self.context.driver, self.raw());
        // SAFETY: the caller vouches for the memory and the kernel, and `lower` for sizes and alignments.
        unsafe {
            match *operation {
                // A stream runs its work in order.
                Operation::Barrier | Operation::Mark => Ok(()),
                Operation::Copy(copy) => self.copy(copy),
                Operation::Scatter(kernels, table) => {
                    let (mut launch, table) = kernels.scatter(table)?;
                    self.state.lock().tables.push_back((value, table));
                    self.issue(&mut Operation::Launch(&mut launch), value)
                }
                Operation::Native(native) => native.issue(&self.context, stream),
                Operation::Memset(Memset { address, value, element_size: 1, width, .. }) => {
                    call!(driver, cuMemsetD8Async(address, value as u8, width, stream))
                }
                Operation::Memset(Memset { address, value, width, height: 1, .. }) => {
                    call!(driver, cuMemsetD32Async(address, value, width, stream))
                }
                Operation::Memset(Memset { address, value, width, height, pitch, .. }) => {
                    call!(driver, cuMemsetD2D32Async(address, pitch, value, width, height, stream))
                }
                Operation::Prefetch { address, len, to } => {
                    call!(driver, cuMemPrefetchAsync(address, len, to, stream))
                }
                Operation::Launch(ref mut launch) => {
                    let (function, [gx, gy, gz], [bx, by, bz], shared) =
                        (launch.function, launch.grid, launch.block, launch.workgroup_memory);
                    launch.with_extra(|extra| {
                        call!(
                            driver,
                            cuLaunchKernel(
                                function,
                                gx,
                                gy,
                                gz,
                                bx,
                                by,
                                bz,
                                shared,
                                stream,
                                ptr::null_mut(),
                                extra
                            )
                        )
                    })
                }
            }
        }
    }

    /// # Safety
    /// As for [`issue`](Self::issue).
    unsafe fn copy(&self, copy: Copy) -> Result<()> {
        let (driver, stream, Copy { src, dst, width, height }) = (self.context.driver, self.raw(), copy);
        // SAFETY: the caller vouches for both ends.
        unsafe {
            match (src.context, dst.context) {
                _ if height > 1 => match (driver.cuMemcpy2DAsync_v2)(&copy.as_2d(), stream) {
                    // Within a device, the driver may refuse a pitch that it did not choose itself.
                    Code::INVALID_VALUE => copy
                        .with_aligned_pitches(self.context.card.max_pitch)
                        .try_for_each(|part| self.copy(part)),
                    code => driver.check("cuMemcpy2DAsync_v2", code),
                },
                (Some(from), Some(to)) if from != to => {
                    call!(driver, cuMemcpyPeerAsync(dst.address, to, src.address, from, width, stream))
                }
                _ if !src.host.is_null() => {
                    call!(driver, cuMemcpyHtoDAsync_v2(dst.address, src.host, width, stream))
                }
                _ if !dst.host.is_null() => {
                    call!(driver, cuMemcpyDtoHAsync_v2(dst.host, src.address, width, stream))
                }
                _ => call!(driver, cuMemcpyDtoDAsync_v2(dst.address, src.address, width, stream)),
            }
        }
    }

    /// The last of the values after `reached` and before `end` whose work has ended, or else `reached`.
    fn last_ended(&self, mut reached: u64, mut end: u64, current: &Current<'_>) -> u64 {
        // The newest comes first, since as a rule all of the work has ended.
        let mut probe = end - 1;
        while reached < probe {
            let event = self.state.lock().event_of(probe);
            // An error that lasts is reported to the wait for that value.
            if event.is_none_or(|event| event.is_done(current).unwrap_or(false)) {
                reached = probe;
            } else {
                end = probe;
            }
            probe = reached.midpoint(end);
        }
        reached
    }

    pub(crate) fn synchronize(&self, _: &Current<'_>) -> Result<()> {
        let _relaxed = RelaxedCapture::new(self.context.driver);
        // SAFETY: the stream is alive.
        unsafe { call!(self.context.driver, cuStreamSynchronize(self.raw())) }
    }
}

// SAFETY: a value is reported once the event after its work is done. A sticky error ends the context's work.
unsafe impl NativeQueue for CudaQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let current = self.context.enter_to_enqueue()?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.enqueue(submission, &current) }.or_else(|error| {
            // What has been enqueued cannot be taken back, so it must end before core lets go of its memory.
            self.synchronize(&current).map_err(|cause| error!(DeviceLost, "{error}, and then {cause}"))?;
            Err(self.context.attribute_loss(error))
        })
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let event = self.state.lock().event_of(value);
        let Some(event) = event else { return Ok(self.state.lock().reached) };
        let (current, start) = (self.context.enter()?, Instant::now());
        let mut is_done = event.is_done(&current)?;
        while !is_done {
            match start.elapsed() {
                waited if waited >= timeout => break,
                waited if waited < SPIN => std::thread::yield_now(),
                waited => std::thread::sleep((waited / 64).min(MAX_NAP)),
            }
            is_done = event.is_done(&current)?;
        }
        // Core looks only now and then for work that nobody waits for, so it must learn of all that has ended.
        let (known, end) = match &*self.state.lock() {
            state if is_done => (value.max(state.reached), state.reached + state.pending.len() as u64 + 1),
            state => (state.reached, value),
        };
        let reached = self.last_ended(known, end, &current);
        drop((event, current));
        let mut state = self.state.lock();
        while state.reached < reached
            && let Some(event) = state.pending.pop_front()
        {
            state.reached += 1;
            self.ends.put(event);
        }
        while state.tables.pop_front_if(|(value, _)| *value <= reached).is_some() {}
        Ok(state.reached)
    }

    fn trim(&self) {
        let reached = self.state.lock().reached;
        self.bounce.trim(reached);
    }

    fn report(&self, value: u64) -> Result<Vec<u64>> {
        let Some(marks) = self.state.lock().marks.take(value) else {
            return Ok(Vec::new());
        };
        let times = self.context.enter().and_then(|current| self.clock.read(&marks, &current));
        marks.into_iter().for_each(|mark| self.marks.put(mark));
        times
    }
}
