//! A device's queues, and which work a driver can be left to wait for.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::bridge::Bridges;
use super::roster::Roster;
use super::{Dependency, Queue, Reason};
use crate::adapter::Card;
use crate::backend::{NativeDevice, NativeQueue, Profile, Program, QueueRequest};
use crate::name::unique_id;
use crate::{AdapterInfo, Fence, Priority, Result};

/// The part of a device that its unfinished work keeps alive.
pub(crate) struct Scheduler {
    /// Transfers that belong to no stream, and wait for nothing but each other.
    ready_lane: OnceLock<Arc<Queue>>,
    /// Those that wait in the driver for a stream. Apart, so that a long kernel delays no others.
    waiting_lane: OnceLock<Arc<Queue>>,
    /// The same two for work on images, which a copy engine may be unable to do.
    image_lanes: [OnceLock<Arc<Queue>>; 2],
    /// Those that lead here.
    pub(super) bridges: Bridges,
    pub(super) id: u64,
    pub(crate) card: Card,
    pub(crate) native: Box<dyn NativeDevice>,
    pub(crate) profile: Profile,
    pub(crate) roster: Arc<Roster>,
    pub(crate) submissions: AtomicU64,
    pub(crate) staged_bytes: AtomicU64,
}

impl Scheduler {
    pub(crate) fn new(native: Box<dyn NativeDevice>, info: &AdapterInfo) -> Arc<Self> {
        let (ready_lane, waiting_lane, roster, submissions, staged_bytes) = Default::default();
        Arc::new(Self {
            ready_lane,
            waiting_lane,
            image_lanes: Default::default(),
            bridges: Bridges::default(),
            id: unique_id(),
            card: Card::of(info),
            profile: native.profile(),
            native,
            roster,
            submissions,
            staged_bytes,
        })
    }

    pub(crate) fn create_queue(self: &Arc<Self>, request: &QueueRequest<'_>) -> Result<Arc<Queue>> {
        self.roster.check_alive()?;
        Ok(self.adopt_queue(self.roster.observe(self.native.create_queue(request))?))
    }

    pub(crate) fn adopt_queue(self: &Arc<Self>, native: Box<dyn NativeQueue>) -> Arc<Queue> {
        Queue::new(native, self)
    }

    /// Whether work for `queue`, or else for a lane, can be issued before `dependency` has ended.
    pub(crate) fn can_follow(&self, dependency: &Dependency, queue: Option<&Arc<Queue>>) -> bool {
        let Some(point) = dependency.fence.point() else {
            return false;
        };
        if queue.or(self.ready_lane.get()).is_some_and(|queue| queue.holds(point)) {
            return point.assured || dependency.reason == Reason::Turn;
        }
        point.assured
            && self.profile.native_waits
            && point.queue.upgrade().is_some_and(|q| q.is_on(&self.roster))
    }

    /// Issues `program` to `queue`, or else to a lane. Each of `after` has ended or can be followed.
    pub(super) fn issue<'a>(
        self: &Arc<Self>,
        queue: Option<&Arc<Queue>>,
        fence: &Fence,
        program: &Arc<Program>,
        effects: Option<&Arc<Program>>,
        after: impl Iterator<Item = &'a Dependency> + Clone,
    ) -> Result<()> {
        let queue = match queue {
            Some(queue) => queue,
            None => self.lane(program.has_images(), after.clone())?,
        };
        self.submissions.fetch_add(1, Ordering::Relaxed);
        queue.issue(fence, program, effects, after)
    }

    fn lane<'a>(
        self: &Arc<Self>,
        has_images: bool,
        mut after: impl Iterator<Item = &'a Dependency>,
    ) -> Result<&Arc<Queue>> {
        let [ready_lane, waiting_lane] =
            if has_images { self.image_lanes.each_ref() } else { [&self.ready_lane, &self.waiting_lane] };
        let in_lane =
            |fence: &Fence| fence.point().zip(ready_lane.get()).is_some_and(|(p, lane)| lane.holds(p));
        let ready = after.all(|dependency| dependency.fence.has_ended() || in_lane(&dependency.fence));
        let lane = if ready { ready_lane } else { waiting_lane };
        if let Some(queue) = lane.get() {
            return Ok(queue);
        }
        let queue = self.create_queue(&QueueRequest {
            label: Some("transfers"),
            priority: Priority::Normal,
            transfer_only: !has_images,
        })?;
        Ok(lane.get_or_init(|| queue))
    }

    pub(super) fn throttle(&self, queue: Option<&Arc<Queue>>) {
        match queue {
            Some(queue) => queue.throttle(),
            None => self
                .ready_lane
                .get()
                .into_iter()
                .chain(self.waiting_lane.get())
                .chain(self.image_lanes.iter().filter_map(OnceLock::get))
                .for_each(|lane| lane.throttle()),
        }
    }
}
