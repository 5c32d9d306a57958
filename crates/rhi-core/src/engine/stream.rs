//! A stream's unfinished work, and waiting for room among it.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::sync::{Mutex, MutexGuard, rank};
use crate::base::{Annexes, Error, ErrorKind, MAX_SLEEP, Name, Result, may_block, poll_interrupt};
use crate::contract::Program;
use crate::engine::{Completions, Fence, Fences, Order, Scheduler, StreamPosition, StreamQueue};

/// A program that weighs less is bounded well enough by the number of submissions.
const MIN_COUNTED_WEIGHT: u64 = 16 << 10;

/// The engine's side of a stream. It keeps no device handle alive.
pub(crate) struct Timeline {
    pub(crate) name: Name,
    pub(crate) queue: Arc<StreamQueue>,
    pub(crate) completions: Completions,
    pub(crate) annexes: Annexes,
    unfinished: Mutex<Unfinished, rank::Stream>,
}

#[derive(Default)]
struct Unfinished {
    /// Oldest first, which is the order in which they end.
    work: VecDeque<(Fence, Option<Weight>)>,
    last_index: u64,
    /// How many of `work` have each heavy program. One that is submitted again takes no more memory.
    programs: FxHashMap<Weight, usize>,
    bytes: u64,
}

/// A program's address, and its bytes.
type Weight = (usize, u64);

/// The right to be a stream's next work, for which there is room.
pub(crate) struct StreamSlot<'a> {
    unfinished: MutexGuard<'a, Unfinished>,
    timeline: &'a Timeline,
    weight: Option<Weight>,
    tag: Option<u64>,
}

impl Timeline {
    pub(crate) fn new(queue: Arc<StreamQueue>, label: Option<&str>) -> Arc<Self> {
        let (completions, annexes, unfinished) = Default::default();
        Arc::new(Self { name: Name::new("stream", label), queue, completions, annexes, unfinished })
    }

    pub(crate) fn id(&self) -> u64 {
        self.name.id()
    }

    pub(crate) fn is_on(&self, device: &Arc<Scheduler>) -> bool {
        Arc::ptr_eq(&self.queue.scheduler, device)
    }

    /// Locks the list, and forgets the work that has ended.
    fn lock(&self) -> MutexGuard<'_, Unfinished> {
        let mut unfinished = self.unfinished.lock();
        while let Some((_, weight)) = unfinished.work.pop_front_if(|(fence, _)| fence.has_ended()) {
            if let Some(weight) = weight {
                match unfinished.programs.remove(&weight) {
                    Some(count @ 2..) => drop(unfinished.programs.insert(weight, count - 1)),
                    _ => unfinished.bytes -= weight.1,
                }
            }
        }
        unfinished
    }

    /// Blocks until the work so far has ended or failed.
    pub(crate) fn wait_idle(&self) {
        let last = self.lock().work.back().map(|(fence, _)| fence.clone());
        if let Some(last) = last.filter(|last| last.wait().is_err()) {
            // Cancelled work fails before the work ahead of it has ended.
            let all: Vec<Fence> = self.lock().work.iter().map(|(fence, _)| fence.clone()).collect();
            all.iter().rev().skip_while(|fence| fence.id() != last.id()).for_each(|fence| drop(fence.wait()));
        }
    }

    /// Waits for room, unless the order forbids that or only the application can make any.
    pub(crate) fn next_slot(&self, program: &Program, order: &Order<'_>) -> Result<StreamSlot<'_>> {
        let (Scheduler { bounds, status, .. }, name) = (&*self.queue.scheduler, &self.name);
        let weight = Some((std::ptr::from_ref(program).addr(), program.weight()));
        let weight = weight.filter(|(_, bytes)| *bytes >= MIN_COUNTED_WEIGHT);
        let unfinished = loop {
            let unfinished = self.lock();
            let (Unfinished { work, programs, bytes: held, .. }, limit) = (&*unfinished, bounds.spill);
            let added = weight.filter(|weight| !programs.contains_key(weight)).map_or(0, |(_, bytes)| bytes);
            let is_heavy = added > 0 && *held > 0 && held + added > limit;
            let Some(index) = bounds.to_await(work.len()).or(is_heavy.then_some(0)) else { break unfinished };
            status.check_alive()?;
            let (count, held) = (work.len(), *held);
            let too_heavy = |kind: ErrorKind| {
                let what = format!("the unfinished lists of {name} hold {held} bytes, and {added} more");
                Error::new(kind, format_args!("{what} exceed the spill_limit ({limit})"))
            };
            if order.nonblocking {
                let needed = work[count.saturating_sub(bounds.in_flight)].0.clone();
                drop(unfinished);
                needed.poll_driver();
                if !needed.has_ended() {
                    status.check_alive()?;
                    let limit = bounds.in_flight;
                    ensure!(
                        count < limit,
                        WouldBlock,
                        "{name} has {count} unfinished pieces of work, and the in_flight_limit is {limit}"
                    );
                    return Err(too_heavy(ErrorKind::WouldBlock));
                }
            } else if !may_block() || work[0].0.is_gated() {
                bounds.check_backlog(count, format_args!("pieces of work in {name} cannot be waited for"))?;
                if is_heavy {
                    return Err(too_heavy(ErrorKind::OutOfMemory));
                }
                break unfinished;
            } else {
                let awaited = work[if work[index].0.is_gated() { 0 } else { index }].0.clone();
                drop(unfinished);
                poll_interrupt()?;
                awaited.pause_unless(awaited.state(), MAX_SLEEP, || status.check_alive().is_err());
                status.check_alive()?;
            }
        };
        if order.tag.is_some() {
            bounds.check_backlog(
                self.completions.len(),
                format_args!("tags of {name} have not been drained"),
            )?;
        }
        Ok(StreamSlot { unfinished, timeline: self, weight, tag: order.tag })
    }
}

impl StreamSlot<'_> {
    /// The stream's last work, unless that has ended.
    pub(crate) fn previous(&self) -> Option<&Fence> {
        self.unfinished.work.back().map(|(fence, _)| fence)
    }

    /// Makes the fence of the work, which comes `after` these.
    pub(crate) fn take(&mut self, after: Fences) -> Fence {
        let Unfinished { work, last_index, programs, bytes } = &mut *self.unfinished;
        *last_index += 1;
        let fence =
            Fence::placed(after, Some(StreamPosition { stream: self.timeline.id(), index: *last_index }));
        work.push_back((fence.clone(), self.weight));
        if let Some(weight) = self.weight {
            let count = programs.entry(weight).or_default();
            *bytes += if *count == 0 { weight.1 } else { 0 };
            *count += 1;
        }
        self.tag.into_iter().for_each(|tag| self.timeline.completions.add(tag, &fence));
        fence
    }
}
