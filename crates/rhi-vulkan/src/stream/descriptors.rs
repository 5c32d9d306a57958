//! Descriptor sets that one submission fills, and the next fills again.

use std::sync::Arc;

use ash::vk;
use rhi_core::Result;

use crate::adapter::MAX_BINDINGS;
use crate::error::Outcome;
use crate::graphics::CountedSets;
use crate::kernel::SetLayout;
use crate::raw::{Owned, RawDevice};

const SETS_PER_POOL: u32 = 256;
/// Of each type. A set is charged for all of its buffers, whichever type they have.
const BUFFERS_PER_POOL: u32 = 1024;
const _: () = assert!(MAX_BINDINGS <= BUFFERS_PER_POOL);
/// With more sets than this, those of dropped kernels included, the pools start afresh for the next submission.
const MAX_KEPT_SETS: usize = 1024;

/// Pools that are filled one after the other, and emptied together.
#[derive(Default)]
pub(crate) struct Descriptors {
    pools: Vec<Owned<vk::DescriptorPool>>,
    counted: CountedSets,
    /// How many of the pools are in use, and what is left in the last of those.
    used: usize,
    sets_left: u32,
    buffers_left: u32,
    /// Each set with its layout's id, up to one past the limit. The first `taken` are this submission's.
    sets: Vec<(u64, vk::DescriptorSet)>,
    taken: usize,
}

impl Descriptors {
    /// A set that this submission has not had yet. It may still name buffers that are gone.
    ///
    /// # Safety
    /// `layout` is `device`'s.
    pub(crate) unsafe fn take(
        &mut self,
        device: &Arc<RawDevice>,
        layout: &SetLayout,
    ) -> Result<vk::DescriptorSet> {
        if self.sets.len() > MAX_KEPT_SETS {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.allocate(device, layout) };
        }
        let index = (self.taken..self.sets.len()).find(|&index| self.sets[index].0 == layout.id);
        let index = index.unwrap_or(self.sets.len());
        if index == self.sets.len() {
            // SAFETY: the caller's promise is the same.
            let set = unsafe { self.allocate(device, layout) }?;
            self.sets.push((layout.id, set));
        }
        self.sets.swap(self.taken, index);
        self.taken += 1;
        Ok(self.sets[self.taken - 1].1)
    }

    /// # Safety
    /// `layout` is `device`'s.
    unsafe fn allocate(&mut self, device: &Arc<RawDevice>, layout: &SetLayout) -> Result<vk::DescriptorSet> {
        let buffers = layout.buffers;
        self.counted.add(&device.adapter, 1)?;
        if self.sets_left == 0 || self.buffers_left < buffers {
            if self.used == self.pools.len() {
                self.pools.push(new_pool(device)?);
            }
            (self.used, self.sets_left, self.buffers_left) = (self.used + 1, SETS_PER_POOL, BUFFERS_PER_POOL);
        }
        self.sets_left -= 1;
        self.buffers_left -= buffers;
        let (pool, layouts, mut set) =
            (self.pools[self.used - 1].raw(), [layout.raw()], vk::DescriptorSet::null());
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: the pool has room, and one set is written. Ash's wrapper would return it in a `Vec`.
        let code = unsafe { (device.fp_v1_0().allocate_descriptor_sets)(device.handle(), &info, &mut set) };
        code.result_with_success(set).of("vkAllocateDescriptorSets")
    }

    /// Makes the sets free for the next submission.
    ///
    /// # Safety
    /// No work uses any of them.
    pub(super) unsafe fn reset(&mut self) -> Result<()> {
        self.taken = 0;
        if self.sets.len() <= MAX_KEPT_SETS {
            return Ok(());
        }
        self.sets.clear();
        for pool in &self.pools[..self.used] {
            // SAFETY: the caller vouches for the sets, and `&mut self` for the pool.
            unsafe { pool.device().reset_descriptor_pool(pool.raw(), Default::default()) }
                .of("vkResetDescriptorPool")?;
        }
        (self.used, self.sets_left, self.buffers_left, self.counted) = Default::default();
        Ok(())
    }
}

fn new_pool(device: &Arc<RawDevice>) -> Result<Owned<vk::DescriptorPool>> {
    let sizes = [vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::UNIFORM_BUFFER]
        .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: BUFFERS_PER_POOL });
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
    // SAFETY: the pool is new, and lives as long as its recording.
    Ok(unsafe { device.own(device.create_descriptor_pool(&info, None).of("vkCreateDescriptorPool")?) })
}
