//! The query pools of a recording's occlusion queries.

use std::sync::Arc;

use ash::vk;
use rhi_core::Result;

use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

/// One pool for each pass that has queries. They are kept from one submission to the next.
#[derive(Default)]
pub(super) struct QueryPools {
    /// Each with its number of queries.
    pools: Vec<(Owned<vk::QueryPool>, u32)>,
    taken: usize,
}

impl QueryPools {
    /// Frees them for the next submission. The work that used them has ended.
    pub(super) fn reset(&mut self) {
        self.pools.truncate(self.taken);
        self.taken = 0;
    }

    /// A pool of at least `count` queries, which this submission has not had yet.
    pub(super) fn take(&mut self, device: &Arc<RawDevice>, count: u32) -> Result<vk::QueryPool> {
        if self.pools.get(self.taken).is_none_or(|(_, capacity)| *capacity < count) {
            let capacity = count.next_power_of_two();
            let info =
                vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION).query_count(capacity);
            // SAFETY: the pool is new, and lives until its recording is reset.
            let pool = unsafe { device.own(device.create_query_pool(&info, None).of("vkCreateQueryPool")?) };
            self.pools.insert(self.taken, (pool, capacity));
        }
        self.taken += 1;
        Ok(self.pools[self.taken - 1].0.raw())
    }
}
