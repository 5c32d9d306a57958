//! Timeline semaphores between two devices on one card, so that one waits for the other without the host.
//!
//! A shared timeline leads from one queue to another device. A side queue of the first device waits for a value,
//! and signals the semaphore with it. So the queue itself pays nothing while nobody waits for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use crate::base::sync::{Mutex, rank};
use crate::base::{Error, QueuedDrop, Result, in_driver, is_forked};
use crate::contract::{Draft, NativeSemaphore, QueueRequest};
use crate::engine::{Dependency, DeviceStatus, Fence, Queue, Reason, Scheduler, State, with_queue_locked};

pub(crate) struct SharedTimeline {
    side_queue: Arc<Queue>,
    signals: Mutex<Signals, rank::TimelineSignals>,
    ends: Arc<Ends>,
}

/// What the source's driver has been told to signal.
#[derive(Default)]
struct Signals {
    highest: u64,
    pending: Vec<(u64, Weak<Signal>)>,
    /// It has refused one, and may have given it all the same. So no value is known to be free any more.
    refused: bool,
}

/// The semaphore as each device sees it.
struct Ends {
    source: (QueuedDrop<Box<dyn NativeSemaphore>>, Arc<DeviceStatus>),
    target: (QueuedDrop<Box<dyn NativeSemaphore>>, Arc<DeviceStatus>),
    /// The source made the semaphore, and so the host can signal it there.
    made_by_source: bool,
}

/// What a side queue's submission signals.
pub(crate) struct Signal {
    ends: Arc<Ends>,
    value: u64,
    /// The driver took it, so work may be waiting for it.
    issued: AtomicBool,
}

/// A queue's or a device's share in its timelines. Dropping either share takes a timeline down.
#[derive(Default)]
pub(crate) struct SharedTimelines(Mutex<Vec<(u64, TimelineSlot)>, rank::Registry>);

/// Empty if the drivers refused, or once a share has been dropped.
type TimelineSlot = Arc<Mutex<Option<Arc<SharedTimeline>>, rank::Leaf>>;

impl SharedTimeline {
    /// Has the work of `fence`, which a driver has, signal a semaphore that `target` can wait for.
    /// `None` where the host must do the waiting.
    pub(crate) fn signal_after(fence: &Fence, target: &Scheduler) -> Option<Arc<Self>> {
        let point = fence.point().filter(|point| point.cannot_fail && target.profile.shares_timelines())?;
        let queue = point.queue.upgrade()?;
        let source = queue.device()?;
        let timeline = queue.timelines.find_or_build(&source, target)?;
        with_queue_locked(|| timeline.signal(fence, point.value, &source.status)).then_some(timeline)
    }

    /// Whether the semaphore reaches `value` as soon as the work of `fence` has ended.
    fn signal(&self, fence: &Fence, value: u64, source: &DeviceStatus) -> bool {
        let mut signals = self.signals.lock();
        signals.pending.retain(|(_, signal)| signal.strong_count() > 0);
        if signals.refused || value <= signals.highest {
            // A timeline only rises, and a higher value's signal would hold the waiter for later work.
            return signals.pending.iter().any(|(pending, _)| *pending == value);
        }
        let signal = Arc::new(Signal { ends: self.ends.clone(), value, issued: AtomicBool::new(false) });
        let (program, after) = (Draft::default().finish(), [Dependency::new(fence, Reason::Hazard)]);
        if let Err(error) =
            self.side_queue.issue(&Fence::new(State::Placed), &program, None, &after, Some(signal.clone()))
        {
            tracing::debug!("the host will wait instead: {error}");
            signals.refused = true;
            return false;
        }
        signal.issued.store(true, Ordering::Relaxed);
        signals.highest = value;
        signals.pending.push((value, Arc::downgrade(&signal)));
        source.add_signal(&signal);
        true
    }

    fn build(source: &Arc<Scheduler>, target: &Scheduler) -> Result<Arc<Self>> {
        let made_by_source = source.profile.creates_semaphores && target.profile.imports_semaphores;
        let (maker, importer) = if made_by_source { (&**source, target) } else { (target, &**source) };
        let (made, handle) = maker.status.call(|| maker.native.create_semaphore())?;
        // SAFETY: the handle is of a timeline semaphore that a device on the same card has just made.
        let imported = importer.status.call(|| unsafe { importer.native.import_semaphore(handle) })?;
        let (ours, theirs) = if made_by_source { (made, imported) } else { (imported, made) };
        let request = QueueRequest { transfer_only: true, ..QueueRequest::new(Some("signals")) };
        Ok(Arc::new(Self {
            side_queue: source.create_queue(&request)?,
            signals: Mutex::default(),
            ends: Arc::new(Ends {
                source: (source.frees().wrap(ours), source.status.clone()),
                target: (target.frees().wrap(theirs), target.status.clone()),
                made_by_source,
            }),
        }))
    }

    /// What the target's queues wait on.
    pub(crate) fn semaphore(&self) -> &dyn NativeSemaphore {
        self.ends.target.0.as_ref()
    }

    /// For work that has waited here and ended: whether the wait ended because the source was lost.
    pub(crate) fn check_source(&self) -> Result<()> {
        self.side_queue.poll();
        self.ends.source.1.check_alive().map_err(|cause| self.ends.target.1.lose(&cause))
    }
}

impl Drop for SharedTimeline {
    fn drop(&mut self) {
        self.side_queue.close();
    }
}

impl Signal {
    pub(crate) fn point(&self) -> (&dyn NativeSemaphore, u64) {
        (self.ends.source.0.as_ref(), self.value)
    }

    /// A lost device signals nothing, and a driver cannot be told to skip the work that waits. So the
    /// target, which is on the same card, is lost too.
    pub(crate) fn lose_target(&self, cause: &Error) {
        self.ends.target.1.lose(cause);
    }
}

impl Drop for Signal {
    /// Lets go of the target's work once a lost source has stopped.
    fn drop(&mut self) {
        let Ends { source, target, made_by_source } = &*self.ends;
        if *self.issued.get_mut() && source.1.check_alive().is_err() && target.1.check_alive().is_err() {
            let maker = if *made_by_source { &source.0 } else { &target.0 };
            if let Err(error) = in_driver(|| maker.signal(self.value)) {
                tracing::warn!("work may wait for a lost device for ever: {error}");
            }
        }
    }
}

impl SharedTimelines {
    /// `None` if the two devices share no timeline, which is found out once.
    fn find_or_build(&self, source: &Arc<Scheduler>, target: &Scheduler) -> Option<Arc<SharedTimeline>> {
        let pairs =
            |a: &Scheduler, b: &Scheduler| a.profile.creates_semaphores && b.profile.imports_semaphores;
        let possible = source.profile.shares_timelines()
            && source.id != target.id
            && source.card.shares_opaque_handles(&target.card)
            && (pairs(source, target) || pairs(target, source));
        let find = |timelines: &[(u64, TimelineSlot)]| {
            timelines.iter().find(|(id, _)| *id == target.id).map(|(_, slot)| slot.lock().clone())
        };
        if let Some(known) = find(&possible.then(|| self.0.lock())?) {
            return known;
        }
        // Built outside the lock, since the drivers may be asked to free memory. Of two, the later one goes unused.
        let built = SharedTimeline::build(source, target)
            .inspect_err(|error| tracing::debug!("no shared timeline: {error}"))
            .ok();
        let slot = Arc::new(Mutex::new(built.clone()));
        let mut ours = self.0.lock();
        if let Some(known) = find(&ours) {
            return known;
        }
        let add = |list: &mut Vec<(u64, TimelineSlot)>, id: u64| {
            list.retain(|(_, slot)| Arc::strong_count(slot) > 1);
            list.push((id, slot.clone()));
        };
        add(&mut ours, target.id);
        drop(ours);
        add(&mut target.timelines.0.lock(), source.id);
        built
    }
}

impl Drop for SharedTimelines {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget(std::mem::take(self.0.get_mut()));
        }
        for (_, slot) in self.0.get_mut().drain(..) {
            // Not under the lock: a release callback may run, and drop the other share.
            let timeline = slot.lock().take();
            drop(timeline);
        }
    }
}
