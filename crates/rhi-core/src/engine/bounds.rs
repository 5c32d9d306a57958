//! How far the application may run ahead of a device.

use std::sync::Arc;

use crate::base::{MAX_SLEEP, Result, may_block, poll_interrupt};
use crate::contract::Program;
use crate::engine::{Fence, Fences, Resource, Scheduler};

/// Limits on the unfinished work of each stream, and on that of a device's transfers outside streams.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    /// With this much, more waits for room.
    pub(crate) in_flight: usize,
    /// This much more is let in where waiting could be for the caller itself.
    pub(crate) backlog: usize,
    /// The most bytes in a stream's unfinished lists, and in a device's uploads that cannot start.
    pub(crate) spill: u64,
}

impl Bounds {
    /// Which of `count` pieces of work, oldest first, to wait for if there is no room. It makes room for
    /// several, so that a caller who is ahead does not sleep at every submission.
    pub(crate) fn to_await(self, count: usize) -> Option<usize> {
        count.checked_sub(self.in_flight).map(|excess| excess + self.in_flight / 8)
    }

    /// Refuses one more beside `count` of `what`, which nothing but the application can take away.
    pub(crate) fn check_backlog(self, count: usize, what: std::fmt::Arguments<'_>) -> Result<()> {
        let Self { in_flight, backlog, .. } = self;
        ensure!(
            count < in_flight.saturating_add(backlog),
            OutOfMemory,
            "{count} {what}, which is the in_flight_limit ({in_flight}) and the backlog_limit ({backlog})"
        );
        Ok(())
    }
}

impl Scheduler {
    /// Bounds the parked work that belongs to no stream. Past the limit, new work waits for what it would
    /// come after. So no chain grows, and a device that hangs holds up only the callers who depend on it.
    pub(crate) fn make_room(self: &Arc<Self>, program: &Program, named: &[Fence]) -> Result<()> {
        if self.status.parked.count() < self.bounds.in_flight {
            return Ok(());
        }
        let mut earlier: Fences = named.into();
        for entry in program.entries() {
            earlier.extend(
                Resource::of(&entry.resource).storage.tracker.lock().conflicts(&entry.footprint).cloned(),
            );
        }
        if earlier.iter().any(|fence| fence.is_gated() || !(may_block() || fence.has_ended())) {
            return self
                .bounds
                .check_backlog(self.status.parked.count(), format_args!("transfers are parked"));
        }
        for fence in &earlier {
            while !fence.has_ended() && !fence.is_lost() {
                self.status.check_alive()?;
                poll_interrupt()?;
                fence.pause_unless(fence.state(), MAX_SLEEP, || fence.is_lost());
            }
        }
        self.status.check_alive()
    }
}
