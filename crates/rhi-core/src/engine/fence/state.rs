//! The state machine of a piece of work. It lies in the work's fence.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::{iter, mem};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::deferred::wake_later;
use super::gate::GateCache;
use super::parking::Parking;
use crate::base::sync::{AtomicU8, Mutex, MutexGuard, OnceLock, assert_unlocked, rank};
use crate::base::{Error, ErrorKind, Recycled, Result, Thread, check_process};
use crate::contract::Timing;
use crate::engine::{Fence, Queue, Task, deferring};

pub(crate) type Fences = SmallVec<[Fence; 4]>;

/// How far a piece of work has come. It only moves down this list, and may skip steps.
///
/// ```text
/// Batching -> Placed -> Parked -> Committed -> Issued -> Ended
///                         '-----> Cancelled -------------^
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    /// An event or an imported fence. It has no work, and only the application can end it.
    External,
    /// A batch of small uploads that has not been flushed.
    Batching,
    /// It has its place in the order, and the thread that submitted it is still dealing with it.
    Placed,
    /// Core holds it back until other work advances, and it can be cancelled. From here until it is issued, its
    /// devices [list](crate::engine::ParkedList) it.
    Parked,
    /// Core holds it back or is running it, and it cannot be cancelled.
    Committed,
    /// It will never run. It ends after the earlier work in its stream and on its bytes.
    Cancelled,
    /// A driver has all of it, at the fence's [`QueuePoint`].
    Issued,
    /// Neither this work nor any that it was ordered after will touch memory again.
    Ended,
}

impl State {
    /// The next state at which listeners are woken.
    pub(crate) fn milestone(self) -> Self {
        if self < Self::Issued { Self::Issued } else { Self::Ended }
    }

    pub(crate) fn is_listed(self) -> bool {
        (Self::Parked..Self::Issued).contains(&self)
    }
}

/// A value on a queue's timeline.
pub(crate) struct QueuePoint {
    pub(crate) queue: Weak<Queue>,
    /// The id of the queue's device.
    pub(crate) device: u64,
    pub(crate) value: u64,
    /// Only the loss of the device can fail this work or any ahead of it in the queue, so work that
    /// depends on its result can be issued before it has ended.
    pub(crate) cannot_fail: bool,
}

/// A place in a stream. Work with a higher index ends later.
#[derive(Clone, Copy)]
pub(crate) struct StreamPosition {
    pub(crate) stream: u64,
    pub(crate) index: u64,
}

/// The owner of a batch that is still open.
pub(crate) trait Batcher: Send + Sync {
    /// Flushes the open batch, if `fence` is its fence.
    fn flush_if(&self, fence: &Fence);
}

/// What all handles of a fence share.
pub(super) struct Shared {
    state: AtomicU8,
    position: Option<StreamPosition>,
    point: OnceLock<QueuePoint>,
    /// Set before the fence ends if the device is lost or the work is cancelled: waiters learn of that at
    /// once, while later work still keeps its order.
    error: OnceLock<Error>,
    timings: OnceLock<Box<[Timing]>>,
    links: Mutex<Links, rank::Fence>,
}

recycle!(Shared);

/// What a fence waits for, and what waits for it. All of it is taken away at each milestone.
#[derive(Default)]
pub(super) struct Links {
    /// The fences that must advance first.
    pub(super) after: Fences,
    batcher: Option<Weak<dyn Batcher>>,
    pub(super) gate: Option<Box<GateCache>>,
    pub(super) parking: Parking,
    wakers: Wakers,
}

/// Each under the key of whoever left it. One takes no allocation.
#[derive(Default)]
struct Wakers(Option<(u64, Waker)>, FxHashMap<u64, Waker>);

impl Wakers {
    fn is_empty(&self) -> bool {
        self.0.is_none() && self.1.is_empty()
    }

    fn remove(&mut self, key: u64) -> Option<Waker> {
        self.0.take_if(|first| first.0 == key).map(|first| first.1).or_else(|| self.1.remove(&key))
    }

    /// Returns the waker that this replaces.
    fn insert(&mut self, key: u64, waker: Waker) -> Option<Waker> {
        let old = self.remove(key);
        match self.0 {
            None => self.0 = Some((key, waker)),
            Some(_) => drop(self.1.insert(key, waker)),
        }
        old
    }

    fn into_iter(self) -> impl Iterator<Item = Waker> {
        self.0.map(|first| first.1).into_iter().chain(self.1.into_values())
    }
}

impl Fence {
    pub(crate) fn new(state: State) -> Self {
        Self::with(state, None, Links::default())
    }

    /// The fence of work that has its place in the order.
    pub(crate) fn placed(after: Fences, position: Option<StreamPosition>) -> Self {
        Self::with(State::Placed, position, Links { after, ..Links::default() })
    }

    pub(crate) fn batching(batcher: Weak<dyn Batcher>) -> Self {
        Self::with(State::Batching, None, Links { batcher: Some(batcher), ..Links::default() })
    }

    #[inline]
    fn with(state: State, position: Option<StreamPosition>, links: Links) -> Self {
        let (point, error, timings) = Default::default();
        let (state, links) = (AtomicU8::new(state as u8), Mutex::new(links));
        Self {
            shared: Recycled::new(Shared { state, position, point, error, timings, links }),
            waker_key: None,
        }
    }

    /// A fence that ends after all of `fences`, with the first of their failures.
    pub(crate) fn after_all(fences: &[Fence]) -> Self {
        Self::after_reaching(State::Ended, fences.into(), |all| all.iter().find_map(Fence::error).cloned())
    }

    /// A fence that ends well once a driver has the work of this one, or that has ended.
    pub(crate) fn when_issued(&self) -> Self {
        Self::after_reaching(State::Issued, iter::once(self.clone()).collect(), |_| None)
    }

    fn after_reaching(goal: State, all: Fences, error: fn(&[Fence]) -> Option<Error>) -> Self {
        fn advance(
            joined: Fence,
            goal: State,
            all: Fences,
            passed: usize,
            error: fn(&[Fence]) -> Option<Error>,
        ) {
            match (passed..all.len()).map(|index| (index, all[index].state())).find(|(_, seen)| *seen < goal)
            {
                Some((index, seen)) => joined.clone().park(
                    (all[index].clone(), seen),
                    Task::boxed(move || advance(joined, goal, all, index, error)),
                ),
                None => joined.end(error(&all).map_or(Ok(()), Err)),
            }
        }
        let joined = Self::placed(all.clone(), None);
        advance(joined.clone(), goal, all, 0, error);
        joined
    }

    pub(super) fn links(&self) -> MutexGuard<'_, Links> {
        self.shared.links.lock()
    }

    /// Tells live fences apart.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.shared).addr()
    }

    #[inline]
    pub(crate) fn state(&self) -> State {
        use State::*;
        let index = self.shared.state.load(Ordering::Acquire);
        [External, Batching, Placed, Parked, Committed, Cancelled, Issued, Ended][usize::from(index & 7)]
    }

    /// Moves on to `state`, unless the work is past it. This wakes nobody.
    pub(crate) fn enter(&self, state: State) {
        self.shared.state.fetch_max(state as u8, Ordering::AcqRel);
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.state() == State::Ended
    }

    pub(crate) fn stream(&self) -> Option<u64> {
        self.shared.position.map(|position| position.stream)
    }

    pub(crate) fn point(&self) -> Option<&QueuePoint> {
        self.shared.point.get()
    }

    pub(crate) fn error(&self) -> Option<&Error> {
        self.shared.error.get()
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.error().is_some_and(|error| error.kind() == ErrorKind::DeviceLost)
    }

    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        let ended = self.has_ended();
        let own = self.error().map(|error| Err(error.clone())).or(ended.then_some(Ok(())));
        own.or_else(|| check_process().err().map(Err))
    }

    pub(crate) fn recorded_timings(&self) -> &[Timing] {
        self.shared.timings.get().map_or(&[], |timings| timings)
    }

    pub(crate) fn record_timings(&self, timings: Box<[Timing]>) {
        self.shared.timings.get_or_init(|| timings);
    }

    /// Whether waiting for this fence is known to wait for `other` too.
    pub(crate) fn covers(&self, other: &Fence) -> bool {
        let same_stream =
            |(a, b): (StreamPosition, StreamPosition)| a.stream == b.stream && a.index >= b.index;
        let same_queue = |(a, b): (&QueuePoint, &QueuePoint)| a.queue.ptr_eq(&b.queue) && a.value >= b.value;
        self.id() == other.id()
            || self.shared.position.zip(other.shared.position).is_some_and(same_stream)
            || self.point().zip(other.point()).is_some_and(same_queue)
    }

    pub(crate) fn mark_issued(&self, point: QueuePoint) {
        self.shared.point.get_or_init(|| point);
        self.reach(State::Issued);
    }

    pub(crate) fn end(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.shared.error.get_or_init(|| error);
        }
        self.reach(State::Ended);
    }

    fn reach(&self, milestone: State) {
        self.enter(milestone);
        let mut links = self.links();
        links.after.clear();
        (links.batcher, links.gate) = (None, None);
        if !(links.parking.is_empty() && links.wakers.is_empty()) {
            let (wakers, parking) = (mem::take(&mut links.wakers), mem::take(&mut links.parking));
            drop(links);
            deferring(|| {
                wakers.into_iter().for_each(wake_later);
                parking.resume_followers();
            });
        }
    }

    /// Reports failure to those who wait, without ending the fence.
    pub(crate) fn abandon(&self, error: &Error) {
        if self.fail_early(error) {
            self.wake_all();
        }
    }

    /// Returns false if the fence has ended.
    fn fail_early(&self, error: &Error) -> bool {
        (!self.has_ended()).then(|| self.shared.error.get_or_init(|| error.clone())).is_some()
    }

    fn wake_all(&self) {
        let wakers = mem::take(&mut self.links().wakers);
        wakers.into_iter().for_each(wake_later);
    }

    /// As [`abandon`](Self::abandon), for a caller that may hold any lock, since any driver call can find its device
    /// lost. A thread of their own wakes the wakers.
    pub(crate) fn abandon_all(mut fences: Vec<Fence>, error: &Error) {
        fences.retain(|fence| fence.fail_early(error) && !fence.links().wakers.is_empty());
        if !fences.is_empty() {
            // With no thread to be had, the wakers are woken when the fences end.
            let wake = move || fences.iter().for_each(Fence::wake_all);
            Thread::spawn("rhi-loss", wake).into_iter().for_each(Thread::detach);
        }
    }

    /// Has `waker`, in place of any earlier one of the same `key`, woken when the fence reaches the milestone after
    /// `seen` or is abandoned. Returns false if it has reached that already.
    pub(crate) fn wake_after(&self, seen: State, key: u64, waker: &Waker) -> bool {
        // Cloning and dropping a waker is the application's code.
        assert_unlocked();
        let mut waker = Some(waker.clone());
        self.listen(seen, |links| waker = waker.take().and_then(|waker| links.wakers.insert(key, waker)))
    }

    pub(super) fn forget_waker(&self, key: u64) {
        let waker = self.links().wakers.remove(key);
        drop(waker);
    }

    /// Has `add` add a listener, and makes sure that the fence advances as soon as it can. Returns false,
    /// without either, if it has reached the milestone after `seen`.
    pub(super) fn listen(&self, seen: State, add: impl FnOnce(&mut Links)) -> bool {
        let mut links = self.links();
        if self.state() >= seen.milestone() {
            return false;
        }
        add(&mut links);
        drop(links);
        match self.point() {
            Some(point) => point.queue.upgrade().into_iter().for_each(|queue| queue.want(point.value)),
            None => self.flush(),
        }
        true
    }

    /// Flushes the batch of uploads that this fence stands for, if it is one and still open.
    pub(crate) fn flush(&self) {
        if self.state() == State::Batching {
            let batcher = self.links().batcher.as_ref().and_then(Weak::upgrade);
            batcher.into_iter().for_each(|batcher| batcher.flush_if(self));
        }
    }
}
