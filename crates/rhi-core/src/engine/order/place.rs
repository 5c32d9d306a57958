//! The one way into the order: a single step over all the buffers that a piece of work uses.

use std::sync::Arc;

use smallvec::SmallVec;

use super::table::{LockedTables, declare_unsettled};
use super::work::Destination;
use crate::base::Result;
use crate::contract::{Entry, Program, Slot, Span};
use crate::engine::{
    Claim, Dependencies, Dependency, Fence, Pieces, Reason, Resource, Scheduler, SideWork, StreamSlot,
    Timeline, User, Work, fences_of,
};

/// Putting clears in front of a program copies it. For more commands than this, a submission of their own is cheaper.
const MAX_COPIED_COMMANDS: usize = 512;

/// What work comes after, beyond the earlier work on its bytes, and how it is submitted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Order<'a> {
    /// The work is this stream's next, whichever device that is of.
    pub(crate) stream: Option<&'a Timeline>,
    /// The work fails if one of these does.
    pub(crate) after: &'a [Fence],
    /// The stream's completion queue reports the work under this number.
    pub(crate) tag: Option<u64>,
    /// A full stream refuses the work.
    pub(crate) nonblocking: bool,
    /// It cannot be cancelled, since the application's own work depends on it.
    pub(crate) irrevocable: bool,
}

/// What becomes of a program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It is submitted to a queue.
    Commands,
    /// It only declares the bytes that the [steps](Work::step) of a transfer use.
    Declaration,
}

impl Scheduler {
    /// Runs `program` on the order's stream if that is one of this device's, and otherwise on a transfer queue.
    pub(crate) fn submit(self: &Arc<Self>, program: Arc<Program>, order: &Order<'_>) -> Result<Fence> {
        if program.tables.is_empty() {
            return self.place(program, Role::Commands, order, |_| Ok(())).map(|(work, ())| work.launch());
        }
        loop {
            if let Some((work, ())) =
                self.try_place(declare_unsettled(&program), Role::Commands, order, |_| Ok(()))?
            {
                return Ok(work.launch());
            }
        }
    }

    /// Gives work its place in the order. `admit` sees its dependencies first, while every tracker is locked. If that
    /// refuses, nothing has changed. The program binds no image table.
    #[inline]
    pub(crate) fn place<T>(
        self: &Arc<Self>,
        program: Arc<Program>,
        role: Role,
        order: &Order<'_>,
        admit: impl FnOnce(&[Dependency]) -> Result<T>,
    ) -> Result<(Work, T)> {
        self.try_place(program, role, order, admit)
            .map(|placed| placed.expect("only a table can change meanwhile"))
    }

    /// `None` if the program must declare more of its tables' images.
    #[inline]
    fn try_place<T>(
        self: &Arc<Self>,
        mut program: Arc<Program>,
        role: Role,
        order: &Order<'_>,
        admit: impl FnOnce(&[Dependency]) -> Result<T>,
    ) -> Result<Option<(Work, T)>> {
        self.status.check_alive()?;
        let own_stream = order.stream.filter(|stream| role == Role::Commands && stream.is_on(self));
        if role == Role::Commands && own_stream.is_none() {
            self.throttle_transfer_queues();
        }
        if order.stream.is_none() {
            self.make_room(&program, order.after)?;
        }
        // A command that presents or hands something over is alone in its program.
        let can_clear =
            role == Role::Commands && !order.irrevocable && program.commands().len() <= MAX_COPIED_COMMANDS;
        let mut entries: SmallVec<[(usize, &Entry, &Resource); 4]> = SmallVec::new();
        for (index, entry @ Entry { resource, footprint, .. }) in program.entries().iter().enumerate() {
            let resource = Resource::of(resource);
            resource
                .prepare_for(own_stream.filter(|_| can_clear).map(|stream| (stream.id(), &footprint.writes)));
            if !footprint.is_empty() {
                entries.push((index, entry, resource));
            }
        }
        entries.sort_unstable_by_key(|(_, entry, _)| entry.resource.id);

        // Declared first, so that it is dropped after the locks.
        let mut side = SideWork::default();
        let mut slot = order.stream.map(|stream| stream.next_slot(&program, order)).transpose()?;
        let mut after = Dependencies::new();
        let named = order.after.iter().filter(|fence| !fence.has_ended() || fence.error().is_some());
        named.for_each(|fence| after.push(Dependency::new(fence, Reason::Named)));
        slot.iter()
            .filter_map(StreamSlot::previous)
            .for_each(|fence| after.push(Dependency::new(fence, Reason::Stream)));
        let (mut claims, mut clears): (SmallVec<[Claim<'_>; 4]>, SmallVec<[Span; 2]>) = Default::default();
        for &(index, entry, resource) in &entries {
            let (mut own, share) = (Pieces::new(), || entry.resource.clone());
            let mut claim =
                resource.claim_as(share, &entry.footprint, &mut side, can_clear.then_some(&mut own))?;
            claim.earlier().for_each(|fence| after.push(Dependency::new(fence, Reason::Hazard)));
            own.iter().for_each(|piece| clears.push(Span::new(Slot::at(index), piece.clone())));
            claims.push(claim);
        }
        after.dedup_by(|a, b| (a.fence.id(), a.reason) == (b.fence.id(), b.reason));
        let mut tables = None;
        if !program.tables.is_empty() {
            let Some(locked) = LockedTables::new(&program)? else { return Ok(None) };
            let locked = tables.insert(locked);
            for (claim, (_, entry, _)) in claims.iter_mut().zip(&entries) {
                if locked.is_unsettled(entry.resource.id) && claim.is_settled() {
                    locked.settle(entry.resource.id);
                }
            }
        }
        // `admit` is not shown the clears that the claims have made, which will be issued in a moment.
        let admitted = match side.fences().next() {
            None => admit(&after)?,
            Some(_) => {
                let is_foreign =
                    |dependency: &&Dependency| side.fences().all(|own| own.id() != dependency.fence.id());
                admit(&after.iter().filter(is_foreign).cloned().collect::<Dependencies>())?
            }
        };

        let fence = match &mut slot {
            Some(slot) => slot.take(fences_of(&after)),
            None => Fence::placed(fences_of(&after), None),
        };
        claims.iter_mut().for_each(|claim| claim.commit(User::Work(&fence), &mut side));
        tables.into_iter().for_each(|tables| tables.commit(&fence));
        for discarded in &program.discards {
            let at = entries.iter().position(|(index, ..)| *index == discarded.slot.index());
            at.into_iter().for_each(|at| claims[at].discard(discarded.range()));
        }
        drop((claims, slot));
        drop((entries, side));
        if !clears.is_empty() {
            program = program.after_clearing(&mut clears);
        }
        let destination = match own_stream {
            Some(stream) => Destination::Stream(stream.queue.clone()),
            None => Destination::Device(self.clone()),
        };
        let mut work = Work::new(destination, fence, after, Some(program), !order.irrevocable);
        work.clears = clears.len();
        Ok(Some((work, admitted)))
    }
}
