//! When a copy imports the other device's buffer.
//!
//! An import can take longer than the copy that it speeds up, and a device keeps only a few. So each copy that goes
//! without notes what it would have saved, and the buffer is imported once that covers the import. However often a
//! buffer is copied, the time that this loses is then at most that of one import.

use rhi_core::interop::{
    Reach, Way, add_import_savings, has_room_to_import, import_savings, memory_id, profile, reach,
};
use rhi_core::{Buffer, Device};

use crate::way::{Ends, submitter};

/// The host memory that a way must import first.
pub(crate) struct Imports<'a> {
    device: &'a Device,
    /// Distinct, and at least one.
    buffers: Vec<&'a Buffer>,
    /// The seconds of those imports, less what they would have saved earlier copies.
    pub(crate) unpaid: f64,
}

impl<'a> Imports<'a> {
    /// `None` if the way between `pairs`, which are of the same two devices, needs none.
    pub(crate) fn of(way: Way, pairs: &[Ends<'a>]) -> Option<Self> {
        let device = submitter(way, pairs[0])?;
        let importable = |ends: &Ends<'a>| {
            let other = if way == Way::Push { ends.dst } else { ends.src };
            if let Ok(Reach::Importable(size)) = reach(device, other) { Some((other, size)) } else { None }
        };
        let mut found: Vec<_> = pairs.iter().filter_map(importable).collect();
        found.sort_unstable_by_key(|(buffer, _)| memory_id(buffer));
        found.dedup_by_key(|(buffer, _)| memory_id(buffer));
        let costs = profile(device).costs;
        let unpaid = found.iter().map(|&(buffer, size)| {
            let seconds = costs.import_latency.as_secs_f64() + size as f64 / costs.import_bandwidth;
            (seconds - import_savings(device, buffer)).max(0.0)
        });
        let (unpaid, buffers) = (unpaid.sum(), Vec::from_iter(found.into_iter().map(|(buffer, _)| buffer)));
        (!buffers.is_empty()).then_some(Self { device, buffers, unpaid })
    }

    pub(crate) fn fit(&self) -> bool {
        has_room_to_import(self.device, &self.buffers)
    }

    /// Notes a copy that these imports would have made quicker by `seconds`.
    pub(crate) fn add_savings(&self, seconds: f64) {
        let share = seconds / self.buffers.len() as f64;
        self.buffers.iter().for_each(|buffer| add_import_savings(self.device, buffer, share));
    }
}
