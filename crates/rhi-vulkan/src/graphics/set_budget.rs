//! Workaround `mapped-sets`: a limit on the descriptor sets of a driver that maps memory for each.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rhi_core::{Result, ensure};

use crate::adapter::Adapter;

/// Linux's default for `vm.max_map_count`.
const USUAL_MAPPINGS: u32 = 65_530;

/// Those of all such devices, since the mappings are the process's.
static LIVE: AtomicU32 = AtomicU32::new(0);

/// Descriptor sets that count against the limit until this is dropped.
#[derive(Default)]
pub(crate) struct CountedSets(u32);

impl CountedSets {
    pub(crate) fn add(&mut self, adapter: &Adapter, count: u32) -> Result<()> {
        // A quarter of the mappings is left for threads, libraries and memory.
        static MAX: LazyLock<u32> = LazyLock::new(|| {
            let text = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap_or_default();
            text.trim().parse().unwrap_or(USUAL_MAPPINGS) / 4 * 3
        });
        if !adapter.quirks.mapped_sets {
            return Ok(());
        }
        let has_room = |live: u32| Some(live + count).filter(|all| all <= &MAX);
        ensure!(
            LIVE.try_update(Ordering::Relaxed, Ordering::Relaxed, has_room).is_ok(),
            OutOfMemory,
            "the driver {} maps memory for each descriptor set, and the process has room for {}; use dynamic offsets or an \
             image table, or raise vm.max_map_count",
            adapter.info.driver,
            *MAX
        );
        self.0 += count;
        Ok(())
    }
}

impl Drop for CountedSets {
    fn drop(&mut self) {
        LIVE.fetch_sub(self.0, Ordering::Relaxed);
    }
}
