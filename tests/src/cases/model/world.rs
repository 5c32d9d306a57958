//! One run of the model test: the real objects, their model, and what is still to be checked.
//!
//! Work takes effect in the order of the calls, and a gate's fate is drawn when it is made. So the
//! model applies each piece of work at once, however long the devices hold it back.

use std::ops::Range;

use crossrhi::{
    Buffer, BufferSlice, CommandList, Device, ErrorKind, Event, Fence, Kernel, Result, Stream, Ticket,
};
use fastrand::Rng;

use super::images::Picture;
use super::shadow::{Effect, Place, Shadow};
use super::{catching, seeded, with_steps};
use crate::Verdict;
use crate::check::{KIB, MEMORIES, fails, noise, same_bytes};

const BUFFERS_PER_DEVICE: usize = 5;

/// A device, with its kernel if the backend has one.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) device: Device,
    pub(crate) affine: Option<Kernel>,
}

/// A buffer, or a window in one that other threads use too.
pub(super) struct Slot {
    pub(super) owner: usize,
    pub(super) buffer: Buffer,
    pub(super) window: Range<u64>,
}

/// A list that can be submitted again.
pub(super) struct Recorded {
    pub(super) owner: usize,
    pub(super) list: CommandList,
    pub(super) effects: Vec<Effect>,
}

/// An event that work waits for.
pub(super) struct Gate {
    pub(super) event: Event,
    /// The work will run. If not, the event is dropped or the work is cancelled.
    pub(super) opens: bool,
    pub(super) named_by: Vec<Fence>,
}

/// A fence, with whether it will succeed and the step that made it.
pub(super) type Promise = (Fence, bool, usize);

pub(crate) struct World<'a> {
    seed: u64,
    pub(super) rng: Rng,
    pub(super) members: &'a [Member],
    /// Two for each member.
    pub(super) streams: Vec<Stream>,
    pub(super) slots: Vec<Slot>,
    pub(super) pictures: Vec<Picture>,
    pub(super) shadow: Shadow,
    pub(super) lists: Vec<Recorded>,
    pub(super) gates: Vec<Gate>,
    /// What has not been drained, each with whether it will succeed. A tag is the step that gave it.
    pub(super) tags: Vec<(Stream, u64, bool)>,
    pub(super) promises: Vec<Promise>,
    pub(super) tickets: Vec<(Ticket<u8>, Option<Vec<u8>>, usize)>,
    pub(super) log: Vec<String>,
}

impl<'a> World<'a> {
    pub(crate) fn new(members: &'a [Member], seed: u64) -> Verdict<Self> {
        let (streams, slots, pictures, shadow, lists, gates, tags, promises, tickets, log) =
            Default::default();
        let rng = Rng::with_seed(seed);
        let mut world = Self {
            seed,
            rng,
            members,
            streams,
            slots,
            pictures,
            shadow,
            lists,
            gates,
            tags,
            promises,
            tickets,
            log,
        };
        for (owner, Member { device, .. }) in members.iter().enumerate() {
            world.streams.extend([device.new_stream()?, device.new_stream()?]);
            for _ in 0..BUFFERS_PER_DEVICE {
                let buffer = world.allocate(owner)?;
                world.add_window(owner, &buffer, 0..buffer.size());
            }
        }
        Ok(world)
    }

    /// Adds bytes that are zeros so far.
    pub(super) fn add_window(&mut self, owner: usize, buffer: &Buffer, window: Range<u64>) {
        self.shadow.0.push(vec![Some(0); (window.end - window.start) as usize]);
        self.slots.push(Slot { owner, buffer: buffer.clone(), window });
    }

    /// Takes `steps` random steps, then checks every fence, ticket and byte.
    pub(crate) fn run(self, steps: usize) -> Verdict {
        seeded(self.seed, || self.take_steps(steps))
    }

    /// As [`run`](Self::run), for a world that is one thread of a run with another seed.
    pub(super) fn take_steps(mut self, steps: usize) -> Verdict {
        let verdict = catching(|| {
            self.add_pictures()?;
            (0..steps).try_for_each(|_| self.step())?;
            self.check_promises()?;
            self.check_every_layer();
            (0..self.slots.len()).try_for_each(|slot| self.check_every_byte(slot))
        });
        let selectors: Vec<_> = self.members.iter().map(|member| member.device.selector()).collect();
        self.log.push(format!("on the devices {selectors:?}"));
        with_steps(verdict, &self.log)
    }

    pub(super) fn note(&mut self, step: impl std::fmt::Display) {
        let line = format!("{}: {step}", self.log.len());
        tracing::debug!("{line}");
        self.log.push(line);
    }

    /// Mostly small buffers, in which work collides, and some that outgrow the staging memory.
    pub(super) fn allocate(&mut self, owner: usize) -> Result<Buffer> {
        let (size, memory) = (self.size(), MEMORIES[self.rng.usize(..MEMORIES.len())]);
        self.note(format_args!("allocate {size} bytes of {memory:?} memory on device {owner}"));
        self.members[owner].device.allocate(size, memory)
    }

    pub(super) fn size(&mut self) -> u64 {
        match self.rng.u8(..16) {
            0 => self.rng.u64(..4),
            1 => self.rng.u64(600 * KIB..1300 * KIB),
            2..5 => self.rng.u64(..100 * KIB),
            _ => self.rng.u64(..4 * KIB),
        }
    }

    pub(super) fn data(&mut self, len: u64) -> Vec<u8> {
        noise(self.rng.u64(..), len)
    }

    /// All of a random slot, of the given device or of any.
    pub(super) fn any_slot(&mut self, owner: Option<usize>) -> Place {
        loop {
            let slot = self.rng.usize(..self.slots.len());
            if owner.is_none_or(|owner| owner == self.slots[slot].owner) {
                return Place { slot, range: 0..self.shadow.0[slot].len() as u64 };
            }
        }
    }

    pub(super) fn length(&mut self, most: u64) -> u64 {
        match self.rng.u8(..4) {
            0 => most,
            1 => self.rng.u64(..=most.min(16)),
            _ => self.rng.u64(..=most),
        }
    }

    pub(super) fn somewhere_in(&mut self, whole: &Place, len: u64) -> Place {
        whole.part(self.rng.u64(..=whole.len() - len), len)
    }

    pub(super) fn place(&mut self, owner: Option<usize>) -> Place {
        let whole = self.any_slot(owner);
        let len = self.length(whole.len());
        self.somewhere_in(&whole, len)
    }

    /// Two places of one length that do not overlap.
    pub(super) fn two_places(&mut self, owner: Option<usize>) -> (Place, Place) {
        loop {
            let (src, dst) = (self.any_slot(owner), self.any_slot(owner));
            let len = self.length(src.len().min(dst.len()));
            let (src, dst) = (self.somewhere_in(&src, len), self.somewhere_in(&dst, len));
            if !src.overlaps(&dst) {
                return (src, dst);
            }
        }
    }

    pub(super) fn slice(&self, place: &Place) -> BufferSlice<'_> {
        let Slot { buffer, window, .. } = &self.slots[place.slot];
        buffer.slice(window.start + place.range.start..window.start + place.range.end)
    }

    pub(super) fn resolve_a_gate(&mut self) {
        if !self.gates.is_empty() {
            let Gate { event, opens, named_by } = self.gates.swap_remove(self.rng.usize(..self.gates.len()));
            if opens {
                self.note("signal a gate");
            } else if self.rng.bool() {
                self.note("cancel the work that names a gate, and signal that");
                named_by
                    .iter()
                    .for_each(|fence| assert!(fence.cancel() || fence.is_done(), "{fence:?} is not parked"));
            } else {
                return self.note("drop a gate");
            }
            event.signal();
        }
    }

    pub(super) fn forget_lists_that_use(&mut self, slot: usize) {
        self.lists.retain(|recorded| !recorded.effects.iter().any(|effect| effect.uses(slot)));
    }

    /// Comes before anything that blocks.
    pub(super) fn resolve_gates(&mut self) {
        while !self.gates.is_empty() {
            self.resolve_a_gate();
        }
    }

    pub(super) fn check_promises(&mut self) -> Verdict {
        self.resolve_gates();
        for (stream, tag, succeeds) in self.tags.drain(..) {
            let mut ended = Vec::new();
            stream.wait_idle()?;
            stream.drain(&mut ended, 1);
            let found = ended.pop().map(|completion| (completion.tag, completion.outcome.is_ok()));
            assert_eq!(found, Some((tag, succeeds)), "the completion of {}", self.log[tag as usize]);
        }
        for (fence, succeeds, step) in self.promises.drain(..) {
            let outcome = fence.wait().map(|()| []);
            expect(outcome, succeeds.then(Vec::new), format_args!("the fence of {}", self.log[step]));
        }
        for (ticket, bytes, step) in self.tickets.drain(..) {
            expect(
                ticket.wait().map(|data| data.to_vec()),
                bytes,
                format_args!("the ticket of {}", self.log[step]),
            );
        }
        Ok(())
    }

    /// Reads each run of good bytes, and each run of poison at both its ends.
    pub(super) fn check_every_byte(&mut self, slot: usize) -> Verdict {
        self.resolve_gates();
        let mut start = 0;
        for run in self.shadow.0[slot].chunk_by(|a, b| a.is_some() == b.is_some()) {
            let place = Place { slot, range: start..start + run.len() as u64 };
            start = place.range.end;
            let ends = vec![place.part(0, 1), place.part(place.len() - 1, 1)];
            for place in if run[0].is_some() { vec![place] } else { ends } {
                expect(
                    self.slice(&place).to_vec::<u8>(),
                    self.shadow.read(&place),
                    format_args!("{place:?}"),
                );
            }
        }
        Ok(())
    }
}

/// Asserts the modelled bytes, or else the failure of a gate that does not open.
#[track_caller]
pub(super) fn expect(
    found: Result<impl AsRef<[u8]>>,
    modelled: Option<Vec<u8>>,
    what: impl std::fmt::Display,
) {
    match (found, modelled) {
        (Ok(found), Some(modelled)) => same_bytes(found.as_ref(), &modelled, what),
        (Ok(_), None) => panic!("{what} succeeded, though it depends on a gate that does not open"),
        (Err(error), Some(_)) => panic!("{what} failed: {error}"),
        (failed, None) => drop(fails(failed, ErrorKind::Cancelled, &[])),
    }
}
