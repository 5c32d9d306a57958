//! A device's queues, and which work a driver can be left to wait for.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::devices::register_device;
use crate::base::sync::{AtomicU64, OnceLock};
use crate::base::{FreeQueue, QueuedDrop, Result, check_process, driver_call, is_forked, unique_id};
use crate::contract::{AdapterInfo, Card, NativeDevice, NativeQueue, Profile, Program, QueueRequest};
use crate::engine::{Bounds, Caches, Dependency, DeviceStatus, Fence, Heap, Queue, Reason, SharedTimelines};

/// The part of a device that its unfinished work keeps alive.
// Aligned so that a change of its `Arc`'s count does not take the fields from other cores' caches.
#[repr(align(128))]
pub(crate) struct Scheduler {
    /// For transfers that belong to no stream: those of buffers, then those of images, which a copy engine may be
    /// unable to do. Each has one queue for work that waits for nothing but that queue, and one for work that waits in
    /// the driver for a stream, so a long kernel delays no unrelated transfer.
    transfer_queues: [[OnceLock<Arc<Queue>>; 2]; 2],
    /// Those that lead here.
    pub(crate) timelines: SharedTimelines,
    pub(crate) id: u64,
    pub(crate) card: Card,
    pub(crate) native: QueuedDrop<Box<dyn NativeDevice>>,
    pub(crate) profile: Profile,
    pub(crate) status: Arc<DeviceStatus>,
    pub(crate) bounds: Bounds,
    pub(crate) caches: Caches,
    pub(crate) heap: Arc<Heap>,
    pub(crate) staged_bytes: AtomicU64,
}

/// A queue for streams, and its device. Their work shares this in place of the scheduler, whose count every
/// thread would otherwise change at every submission.
pub(crate) struct StreamQueue {
    pub(crate) queue: Arc<Queue>,
    pub(crate) scheduler: Arc<Scheduler>,
}

impl StreamQueue {
    pub(crate) fn open(scheduler: &Arc<Scheduler>, request: &QueueRequest<'_>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { queue: scheduler.create_queue(request)?, scheduler: scheduler.clone() }))
    }

    pub(crate) fn adopt(
        scheduler: &Arc<Scheduler>,
        native: Box<dyn NativeQueue>,
        label: Option<&str>,
    ) -> Arc<Self> {
        Arc::new(Self { queue: Queue::new(native, scheduler, label), scheduler: scheduler.clone() })
    }
}

impl Drop for StreamQueue {
    fn drop(&mut self) {
        if !is_forked() {
            self.queue.close();
        }
    }
}

impl Scheduler {
    pub(crate) fn new(
        native: Box<dyn NativeDevice>,
        info: &AdapterInfo,
        bounds: Bounds,
        cache_limit: u64,
    ) -> Arc<Self> {
        let (transfer_queues, staged_bytes) = Default::default();
        let status = Arc::<DeviceStatus>::default();
        let scheduler = Arc::new(Self {
            transfer_queues,
            timelines: SharedTimelines::default(),
            id: unique_id(),
            card: Card::of(info),
            profile: native.profile(),
            native: status.frees.wrap(native),
            heap: Heap::new(cache_limit, info.limits.max_buffer_size, &status.frees),
            status,
            bounds,
            caches: Caches::default(),
            staged_bytes,
        });
        register_device(&scheduler);
        scheduler
    }

    pub(crate) fn frees(&self) -> &Arc<FreeQueue> {
        &self.status.frees
    }

    pub(crate) fn create_queue(self: &Arc<Self>, request: &QueueRequest<'_>) -> Result<Arc<Queue>> {
        self.status.check_alive()?;
        let native = self.with_room_for_work(|| self.native.create_queue(request))?;
        Ok(Queue::new(native, self, request.label))
    }

    /// Frees the memory that is only kept for reuse. The backend is last, since the rest goes back to it.
    pub(crate) fn trim(&self) {
        if check_process().is_err() {
            return;
        }
        self.heap.trim();
        self.caches.trim();
        self.frees().flush();
        if let Ok(_call) = driver_call() {
            self.status.queues().iter().for_each(|queue| queue.native().trim());
            self.native.trim();
        }
    }

    /// Whether its driver compiles and runs work on threads of this process, as lavapipe does.
    pub(crate) fn is_software(&self) -> bool {
        self.profile.work_must_end_before_exit && self.card.is_host
    }

    /// Whether work for `queue`, or else for a transfer queue, can be issued before `dependency` has ended.
    pub(crate) fn can_follow(&self, dependency: &Dependency, queue: Option<&Arc<Queue>>) -> bool {
        let Some(point) = dependency.fence.point() else {
            return false;
        };
        if queue.or(self.transfer_queues[0][0].get()).is_some_and(|queue| queue.holds(point)) {
            return point.cannot_fail || dependency.reason == Reason::Stream;
        }
        point.cannot_fail && self.profile.native_waits && point.device == self.id
    }

    /// Issues `program` to `queue`, or else to a transfer queue. Each of `after` has ended or can be followed.
    pub(crate) fn issue(
        self: &Arc<Self>,
        queue: Option<&Arc<Queue>>,
        fence: &Fence,
        program: &Arc<Program>,
        effects: Option<&Arc<Program>>,
        after: &[Dependency],
    ) -> Result<()> {
        let queue = match queue {
            Some(queue) => queue,
            None => self.transfer_queue(program.has_images(), after)?,
        };
        queue.submissions.0.fetch_add((!program.presents).into(), Ordering::Relaxed);
        queue.issue(fence, program, effects, after, None)
    }

    fn transfer_queue(self: &Arc<Self>, has_images: bool, after: &[Dependency]) -> Result<&Arc<Queue>> {
        let [ready, waiting] = &self.transfer_queues[usize::from(has_images)];
        let in_ready =
            |fence: &Fence| fence.point().zip(ready.get()).is_some_and(|(point, queue)| queue.holds(point));
        let is_ready =
            after.iter().all(|dependency| dependency.fence.has_ended() || in_ready(&dependency.fence));
        let slot = if is_ready { ready } else { waiting };
        if let Some(queue) = slot.get() {
            return Ok(queue);
        }
        let request = QueueRequest { transfer_only: !has_images, ..QueueRequest::new(Some("transfers")) };
        let queue = self.create_queue(&request)?;
        Ok(slot.get_or_init(|| queue))
    }

    pub(crate) fn throttle_transfer_queues(&self) {
        self.transfer_queues
            .iter()
            .flatten()
            .filter_map(|slot| slot.get())
            .for_each(|queue| queue.throttle(self.bounds));
    }
}
