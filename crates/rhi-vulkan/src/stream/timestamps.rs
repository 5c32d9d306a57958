//! The times at which one submission's scopes start and end.

use std::sync::Arc;

use ash::vk;
use rhi_core::{Result, error};

use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

/// A query pool that grows to fit, on a queue family that has timestamps.
pub(crate) struct Timestamps {
    valid_bits: u32,
    pool: Option<Owned<vk::QueryPool>>,
    capacity: u32,
    written: u32,
}

impl Timestamps {
    pub(super) fn new(valid_bits: u32) -> Self {
        Self { valid_bits, pool: None, capacity: 0, written: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.written == 0
    }

    /// Makes room for `count` timestamps.
    ///
    /// # Safety
    /// `commands` is open, and no work uses the pool.
    pub(super) unsafe fn reset(
        &mut self,
        device: &Arc<RawDevice>,
        commands: vk::CommandBuffer,
        count: usize,
    ) -> Result<()> {
        self.written = 0;
        if count == 0 || self.valid_bits == 0 {
            return Ok(());
        }
        let capacity = u32::try_from(count.next_power_of_two())
            .map_err(|_| error!(OutOfMemory, "{count} timestamps do not fit in a query pool"))?;
        let pool = match &mut self.pool {
            Some(pool) if capacity <= self.capacity => pool,
            small => {
                let info = vk::QueryPoolCreateInfo::default()
                    .query_type(vk::QueryType::TIMESTAMP)
                    .query_count(capacity);
                // SAFETY: the pool is new, and lives as long as its recording.
                let pool =
                    unsafe { device.own(device.create_query_pool(&info, None).of("vkCreateQueryPool")?) };
                self.capacity = capacity;
                small.insert(pool)
            }
        };
        // SAFETY: the queries exist, and a family with timestamps here is one that computes.
        unsafe { device.cmd_reset_query_pool(commands, pool.raw(), 0, count as u32) };
        Ok(())
    }

    /// Notes the time at which all that has been recorded so far has ended.
    ///
    /// # Safety
    /// `commands` is as for [`reset`](Self::reset), which has made room.
    pub(crate) unsafe fn write(&mut self, commands: vk::CommandBuffer) {
        if let Some(pool) = &self.pool {
            let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
            // SAFETY: the query has been reset and not written since.
            unsafe { pool.device().cmd_write_timestamp(commands, stage, pool.raw(), self.written) };
            self.written += 1;
        }
    }

    /// The times in nanoseconds, once the work has ended.
    pub(super) fn read(&self) -> Result<Vec<u64>> {
        let Some(pool) = &self.pool else { return Ok(Vec::new()) };
        let mut times = vec![0; self.written as usize];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: each of these queries has been written, and `times` has 64 bits for each.
        unsafe { pool.device().get_query_pool_results(pool.raw(), 0, &mut times, flags) }
            .of("vkGetQueryPoolResults")?;
        to_nanoseconds(&mut times, self.valid_bits, pool.device().adapter.properties.limits.timestamp_period);
        Ok(times)
    }
}

/// Converts ticks of `period` nanoseconds, from a counter that may wrap after the first of them.
fn to_nanoseconds(ticks: &mut [u64], valid_bits: u32, period: f32) {
    let mask = u64::MAX >> (64 - valid_bits);
    // Fixed point, since an `f64` cannot tell apart the nanoseconds of a counter that started long ago.
    let period = (f64::from(period) * (1u64 << 32) as f64) as u128;
    let first = ticks.first().map_or(0, |first| first & mask);
    for tick in ticks {
        let unwrapped = u128::from(first) + u128::from(tick.wrapping_sub(first) & mask);
        *tick = (unwrapped.wrapping_mul(period) >> 32) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_scaled_without_losing_their_low_bits() {
        let mut ticks = [1 << 60, (1 << 60) + 2];
        to_nanoseconds(&mut ticks, 64, 2.5);
        assert_eq!(ticks, [5 << 59, (5 << 59) + 5]);
    }

    #[test]
    fn time_goes_on_when_a_narrow_counter_wraps() {
        let mut ticks = [(0xabc << 36) | ((1 << 36) - 1), 0, 3];
        to_nanoseconds(&mut ticks, 36, 10.0);
        assert_eq!(ticks, [(10 << 36) - 10, 10 << 36, (10 << 36) + 30]);
    }
}
