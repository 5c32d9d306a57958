//! Streams: a timeline semaphore on one of the device's queues.

mod command_pool;
mod descriptors;
mod host_allocator;
mod parameters;
mod recording;
mod routing;
mod semaphore;
mod spares;
mod timeline;
mod timestamps;

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ash::vk::{self, Handle};
use parking_lot::{Mutex, MutexGuard};
use rhi_core::backend::{NativeQueue, Reports, Submission, downcast, driver_call};
use rhi_core::{Error, ErrorKind, Result};

pub(crate) use self::parameters::{Cause, Parameter};
pub(crate) use self::recording::Recording;
use self::recording::ReplayKey;
use self::routing::{Route, route};
pub(crate) use self::semaphore::Semaphore;
use self::spares::Spares;
pub(crate) use self::timeline::{Point, Timeline, Timelines};
use crate::embed::Native;
use crate::encode::{Builtins, Scope};
use crate::graphics::images;
use crate::present::PresentQueue;
use crate::queue::Queue;
use crate::raw::RawDevice;

pub(crate) struct Stream {
    timeline: Timeline,
    /// A value that the timeline is known to have reached.
    reached: AtomicU64,
    pub(crate) queue: Arc<Queue>,
    /// If `queue` is a copy engine's, the queue that takes the submissions which need the copy kernel.
    general_queue: OnceLock<Arc<Queue>>,
    /// The main queue, once a submission has gone there.
    main_queue: OnceLock<Arc<Queue>>,
    builtins: Arc<Builtins>,
    recordings: Mutex<Recordings>,
}

/// A stream's recordings, by state.
#[derive(Default)]
struct Recordings {
    /// Submitted, by ascending timeline value.
    running: VecDeque<(u64, Box<Recording>)>,
    /// Ended, with timestamps or error flags that core has yet to ask for.
    unreported: Reports<Box<Recording>>,
    spares: Spares,
    /// That of the submitted work which no barrier has followed yet.
    since_barrier: Scope,
    /// That of the last submission.
    route: Route,
}

impl Recordings {
    fn retire(&mut self, reached: u64) {
        while let Some((value, recording)) = self.running.pop_front_if(|(value, _)| *value <= reached) {
            if recording.timestamps.is_empty() && !recording.parameters.has_flags() {
                self.spares.put(recording);
            } else {
                self.unreported.push(value, recording);
            }
        }
    }
}

impl Stream {
    pub(crate) fn new(timeline: Timeline, queue: Arc<Queue>, builtins: Arc<Builtins>) -> Self {
        let (reached, general_queue, main_queue, recordings) = Default::default();
        Self { timeline, reached, queue, general_queue, main_queue, builtins, recordings }
    }

    fn device(&self) -> &Arc<RawDevice> {
        self.timeline.device()
    }

    fn queue_of(&self, route: Route) -> &Arc<Queue> {
        let queues = &self.timeline.all().queues;
        match route {
            Route::Own => &self.queue,
            Route::General => self.general_queue.get_or_init(|| queues.least_used(queues.main().family)),
            Route::Main => self.main_queue.get_or_init(|| queues.main().clone()),
        }
    }

    /// # Safety
    /// As for [`NativeQueue::submit`].
    unsafe fn start(&self, submission: &Submission<'_>) -> Result<()> {
        let (program, all) = (&**submission.program, self.timeline.all());
        let route = route(&self.device().adapter, self.queue.family, program);
        let queue = self.queue_of(route);
        let mut recordings = self.recordings.lock();
        let changes_queue = !Arc::ptr_eq(queue, self.queue_of(recordings.route));
        recordings.retire(self.reached.load(Ordering::Acquire));
        let unfinished = recordings.since_barrier.only_if(!changes_queue && !recordings.running.is_empty());
        let earlier = unfinished.only_if(submission.barrier);
        let replay_key = ReplayKey::of(submission.program, earlier);
        let spare = recordings.spares.take(replay_key.as_ref());
        drop(recordings);
        let mut recording = match spare.filter(|spare| spare.family == queue.family) {
            Some(recording) => recording,
            None => Box::new(Recording::new(self.device(), queue.family)?),
        };
        // SAFETY: a spare recording's work has ended, and core has checked the program.
        unsafe { recording.prepare(replay_key, &self.builtins, submission, earlier) }?;
        // Only a semaphore keeps the stream's order from one queue to another.
        if changes_queue {
            recording.wait_for(self.timeline.point(submission.value - 1));
        }
        for &(stream, value) in submission.waits {
            match (stream as &dyn Any).downcast_ref::<PresentQueue>() {
                Some(presents) => {
                    presents.point(value).into_iter().for_each(|point| recording.wait_for(point))
                }
                None => recording.wait_for(downcast::<Self>(stream)?.timeline.point(value)),
            }
        }
        for &(semaphore, value) in submission.semaphore_waits {
            recording.wait_for((downcast::<Semaphore>(semaphore)?.raw(), value));
        }
        if let Some((semaphore, value)) = submission.semaphore_signal {
            recording.signal((downcast::<Semaphore>(semaphore)?.raw(), value));
        }
        let handover = Native::handover(program);
        match handover {
            Some(Native::Acquire(after, _)) => {
                recording.wait_for((vk::Semaphore::from_raw(after.semaphore), after.value))
            }
            Some(Native::Release(release, _)) => recording.signal(release.point()),
            _ => {}
        }
        if !Arc::ptr_eq(queue, all.queues.main()) {
            // Core does not order this after a first use of other texels, which has given the whole image its layout.
            images(program)
                .filter_map(|image| *image.first_use.get()?)
                .for_each(|point| recording.wait_for(point));
        }
        let states = (route == Route::Main).then(|| all.image_states.lock());
        let end = self.timeline.point(submission.value);
        if states.is_some() {
            // SAFETY: the recording has been prepared for the main queue, and no other thread can submit the images first.
            unsafe { recording.initialize(images(program).filter(|image| image.first_use.get().is_none())) }?;
            for frame in images(program).filter_map(|image| image.swapchain.as_ref()) {
                recording.follow_frame(frame.semaphores()?);
            }
        }
        // Held across the call, so that whoever sees the work end finds its recording.
        let mut recordings = self.recordings.lock();
        // SAFETY: the recording is complete, its waits have been submitted, and the value is the next.
        unsafe { recording.submit(queue, end) }?;
        for image in states.iter().flat_map(|_| images(program)) {
            image.first_use.get_or_init(|| Some(end));
            image.swapchain.iter().for_each(|frame| frame.note_submitted(end));
        }
        recordings.route = route;
        recordings.since_barrier = recording.last_scope | unfinished.only_if(!submission.barrier);
        recordings.running.push_back((submission.value, recording));
        drop((recordings, states));
        if let Some(Native::Release(release, _)) = handover {
            release.is_submitted.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Retires the recordings up to `reached`, and resets a large one outside the lock.
    fn retire_and_reset(&self, mut recordings: MutexGuard<'_, Recordings>, reached: u64) {
        recordings.retire(reached);
        let Some(mut recording) = recordings.spares.take_worth_resetting() else { return };
        drop(recordings);
        // SAFETY: a spare recording's work has ended. If a submission is in progress, it has another.
        if let (Ok(()), Some(mut recordings)) = (unsafe { recording.reset() }, self.recordings.try_lock()) {
            recordings.spares.put(recording);
        }
    }

    /// Blocks until the queues that the stream has used are idle.
    fn drain(&self) {
        (self.general_queue.get().into_iter().chain(self.main_queue.get()))
            .chain([&self.queue])
            .for_each(|queue| queue.drain(self.device()));
    }

    /// A lost device's work still counts as running until a wait for it returns, which is bound to happen.
    #[cold]
    fn drain_if_lost(&self, error: &Error) {
        if error.kind() == ErrorKind::DeviceLost {
            self.drain();
        }
    }
}

impl Drop for Stream {
    /// Core also drops a stream whose waits fail. Its command pools must then outlast their work.
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        let last = self.recordings.get_mut().running.back().map_or(0, |(value, _)| *value);
        if last > *self.reached.get_mut()
            && !self.timeline.wait(last, Duration::ZERO).is_ok_and(|at| at >= last)
        {
            self.drain();
        }
    }
}

// SAFETY: a signal follows all of its batch and makes the writes available, and `encode` ends with a
// barrier for the host. No program is kept.
unsafe impl NativeQueue for Stream {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        // SAFETY: the caller's promises are the same.
        submission
            .with_room(|| unsafe { self.start(submission) })
            .inspect_err(|error| self.drain_if_lost(error))
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let known = self.reached.load(Ordering::Acquire);
        if known >= value {
            return Ok(known);
        }
        let reached = self.timeline.wait(value, timeout).inspect_err(|error| self.drain_if_lost(error))?;
        // A poller does not wait for a submission in progress. The next wait or submission catches up.
        if reached > known
            && let Some(recordings) = self.recordings.try_lock()
        {
            self.retire_and_reset(recordings, reached);
        }
        Ok(reached.max(self.reached.fetch_max(reached, Ordering::AcqRel)))
    }

    fn report(&self, value: u64) -> Result<Vec<u64>> {
        let mut recordings = self.recordings.lock();
        // Core may have learnt of the end from work that waited for it, and not from `wait`.
        recordings.retire(value);
        let Some(recording) = recordings.unreported.take(value) else { return Ok(Vec::new()) };
        // SAFETY: the work has ended, and `encode` ends work that has flags with a barrier for the host.
        let checked = unsafe { recording.parameters.check(&self.device().adapter) };
        let times = checked.and_then(|()| recording.timestamps.read());
        recordings.spares.put(recording);
        times
    }

    fn trim(&self) {
        // A submission in progress may be waiting for a lock that the caller holds.
        if let Some(mut recordings) = self.recordings.try_lock() {
            recordings.retire(self.reached.load(Ordering::Acquire));
            recordings.spares = Spares::default();
        }
    }
}
