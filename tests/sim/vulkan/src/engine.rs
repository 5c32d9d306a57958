//! A device's queues and timelines, and the thread that gives their batches to lavapipe's one queue.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::card::{FAMILIES, QUEUES_PER_FAMILY};
use crate::ledger::{misuse, require};
use crate::{commands, entry};

/// How long work that nobody waits for is left alone.
const DELAY: Duration = Duration::from_micros(300);
/// How often newer batches may overtake one that could run.
const MAX_OVERTAKES: u32 = 8;

/// How waits end on a lost device. The specification allows both.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loss {
    /// With `VK_ERROR_DEVICE_LOST`.
    Plain,
    /// With `VK_SUCCESS`.
    Quiet,
}

/// One `VkSubmitInfo`. The value beside a binary semaphore means nothing.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) waits: Vec<(vk::Semaphore, u64)>,
    pub(crate) commands: Vec<vk::CommandBuffer>,
    pub(crate) signals: Vec<(vk::Semaphore, u64)>,
    pub(crate) fence: vk::Fence,
}

pub(crate) struct Pending {
    pub(crate) batch: Arc<Batch>,
    pub(crate) queue: u32,
    serial: u64,
    overtakes: u32,
    due: Instant,
}

#[derive(Default)]
pub(crate) struct Work {
    /// A batch stays in its queue while it runs.
    queues: [VecDeque<Pending>; (FAMILIES * QUEUES_PER_FAMILY) as usize],
    /// Lavapipe's semaphores of these handles are never used.
    pub(crate) timelines: FxHashMap<vk::Semaphore, u64>,
    serial: u64,
    waiters: usize,
    running: bool,
    /// No more batches start.
    halted: bool,
    /// Set once no batch touches memory any more.
    loss: Option<Loss>,
    closed: bool,
}

pub(crate) struct Engine {
    next: ash::Device,
    /// Lavapipe's queue.
    pub(crate) queue: Mutex<vk::Queue>,
    work: Mutex<Work>,
    /// For the engine's thread.
    bell: Condvar,
    /// For the program's threads.
    progress: Condvar,
}

impl Work {
    pub(crate) fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.queues.iter().flatten()
    }

    pub(crate) fn has_reached(&self, (semaphore, value): (vk::Semaphore, u64)) -> bool {
        self.timelines.get(&semaphore).is_some_and(|&reached| reached >= value)
    }

    pub(crate) fn signal(&mut self, (semaphore, value): (vk::Semaphore, u64)) -> Result<(), vk::Result> {
        let Some(reached) = self.timelines.get_mut(&semaphore) else { return Ok(()) };
        require!(value > *reached, "timeline", "a semaphore at {reached} is signalled with {value}");
        *reached = value;
        Ok(())
    }

    fn can_run(&self, pending: &Pending) -> bool {
        pending.batch.waits.iter().all(|&wait| {
            let signals = |other: &Pending| other.batch.signals.iter().any(|signal| signal.0 == wait.0);
            match self.timelines.contains_key(&wait.0) {
                true => self.has_reached(wait),
                false => !self.pending().any(|other| other.serial < pending.serial && signals(other)),
            }
        })
    }

    fn ready(&self) -> Vec<&Pending> {
        let first = self.queues.iter().filter_map(VecDeque::front);
        first.filter(|pending| !self.halted && self.can_run(pending)).collect()
    }

    fn binary(&self, points: &[(vk::Semaphore, u64)]) -> Vec<vk::Semaphore> {
        points
            .iter()
            .map(|point| point.0)
            .filter(|semaphore| !self.timelines.contains_key(semaphore))
            .collect()
    }
}

impl Engine {
    /// # Safety
    /// `device` is lavapipe's, has one queue, and outlives the engine's thread.
    pub(crate) unsafe fn new(device: vk::Device) -> Self {
        // SAFETY: the caller's promise. The loader has asked for the function before it makes a device.
        let (next, queue) = unsafe {
            let of_device = entry::next_of_device();
            let find =
                |name: &std::ffi::CStr| of_device(device, name.as_ptr()).map_or(std::ptr::null(), |f| f as _);
            let next = ash::Device::load_with(find, device);
            let queue = next.get_device_queue(0, 0);
            (next, queue)
        };
        let (work, bell, progress) = Default::default();
        Self { next, queue: Mutex::new(queue), work, bell, progress }
    }

    /// Lavapipe's device.
    pub(crate) fn next(&self) -> &ash::Device {
        &self.next
    }

    /// Calls `change`, and has everyone who waits look again.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Work) -> T) -> T {
        let result = change(&mut self.work.lock());
        self.bell.notify_one();
        self.progress.notify_all();
        result
    }

    /// The work as it stands, unless the device is lost.
    pub(crate) fn alive(&self) -> Result<MutexGuard<'_, Work>, vk::Result> {
        let work = self.work.lock();
        if work.loss.is_some() { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(work) }
    }

    pub(crate) fn submit(&self, queue: u32, batches: Vec<Batch>) -> Result<(), vk::Result> {
        let mut work = self.alive()?;
        for batch in batches {
            work.serial += 1;
            let (batch, serial, due) = (Arc::new(batch), work.serial, Instant::now() + DELAY);
            work.queues[queue as usize].push_back(Pending { batch, queue, serial, overtakes: 0, due });
        }
        self.bell.notify_one();
        Ok(())
    }

    /// Blocks until `done`, or until the device is lost.
    pub(crate) fn wait(&self, nanoseconds: u64, done: impl Fn(&Work) -> bool) -> Result<(), vk::Result> {
        let mut work = self.work.lock();
        let over = |work: &Work| work.loss.is_some() || done(work);
        if !over(&work) {
            work.waiters += 1;
            self.bell.notify_one();
            self.progress.wait_while_for(&mut work, |work| !over(work), Duration::from_nanos(nanoseconds));
            work.waiters -= 1;
        }
        match work.loss {
            _ if !over(&work) => Err(vk::Result::TIMEOUT),
            Some(Loss::Plain) => Err(vk::Result::ERROR_DEVICE_LOST),
            _ => Ok(()),
        }
    }

    /// Drops the work that has not started, and returns once none runs.
    pub(crate) fn lose(&self, loss: Loss) {
        let mut work = self.work.lock();
        work.halted = true;
        self.progress.wait_while(&mut work, |work| work.running);
        work.queues.iter_mut().for_each(VecDeque::clear);
        work.loss.get_or_insert(loss);
        self.progress.notify_all();
    }

    /// Reports misuse if pending work `needs` something that the program is about to take away. That work
    /// could crash lavapipe, so the device is lost.
    pub(crate) fn release(&self, what: &str, needs: impl Fn(&Batch) -> bool) {
        let pending: Vec<_> = self.work.lock().pending().map(|pending| pending.batch.clone()).collect();
        if pending.iter().any(|batch| needs(batch)) {
            _ = misuse("in-use", format_args!("{what} while pending work needs it"));
            self.lose(Loss::Plain);
        }
    }

    /// Ends the thread, and returns whether it had nothing left to do.
    pub(crate) fn close(&self) -> bool {
        self.change(|work| {
            work.closed = true;
            work.pending().next().is_none()
        })
    }

    pub(crate) fn run(&self) {
        let mut work = self.work.lock();
        while !work.closed {
            let ready = work.ready();
            let Some(due) = ready.iter().map(|pending| pending.due).min() else {
                self.bell.wait(&mut work);
                continue;
            };
            if work.waiters == 0 && Instant::now() < due {
                self.bell.wait_until(&mut work, due);
                continue;
            }
            let rank = |pending: &&&Pending| (pending.overtakes >= MAX_OVERTAKES, pending.serial);
            let Some(&&Pending { ref batch, queue, .. }) = ready.iter().max_by_key(rank) else { continue };
            let (batch, others) = (batch.clone(), Vec::from_iter(ready.iter().map(|pending| pending.queue)));
            others.into_iter().for_each(|other| work.queues[other as usize][0].overtakes += 1);

            let (waits, signals) = (work.binary(&batch.waits), work.binary(&batch.signals));
            work.running = true;
            MutexGuard::unlocked(&mut work, || {
                commands::follow_ownership(&batch.commands, queue / QUEUES_PER_FAMILY);
                self.execute(&batch, &waits, &signals).expect("lavapipe takes any batch");
            });
            work.running = false;
            work.queues[queue as usize].pop_front();
            batch.signals.iter().for_each(|&point| _ = work.signal(point));
            self.progress.notify_all();
        }
    }

    fn execute(
        &self,
        batch: &Batch,
        waits: &[vk::Semaphore],
        signals: &[vk::Semaphore],
    ) -> Result<(), vk::Result> {
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let info = vk::SubmitInfo::default().wait_semaphores(waits).wait_dst_stage_mask(&stages);
        let (info, queue) =
            (info.command_buffers(&batch.commands).signal_semaphores(signals), self.queue.lock());
        // SAFETY: the queue is locked, and the program keeps what the batch names until it has ended.
        unsafe {
            self.next
                .queue_submit(*queue, &[info], batch.fence)
                .and_then(|()| self.next.queue_wait_idle(*queue))
        }
    }
}
