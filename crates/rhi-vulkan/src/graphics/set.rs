//! Descriptor sets that last as long as their resource sets.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rhi_core::backend::{BoundSet, Descriptor, NativeAllocation, Program, Subresources, downcast};
use rhi_core::{ResourceLayout, Result, ViewKind, ensure};

use super::layout::{bindings, descriptor_type, own_binding};
use super::sampler::Sampler;
use super::table::TableSets;
use super::{CountedSets, Image, Layout};
use crate::error::Outcome;
use crate::memory::{Allocation, Allocator};
use crate::raw::{Owned, RawDevice};

/// Pools double from one set, until one would hold more descriptors than this.
const MAX_POOL_DESCRIPTORS: u32 = 1024;
/// A layout that has more sets than this, and none in use, frees its pools.
const MAX_IDLE_SETS: usize = 16_384;

/// A `VkDescriptorSetLayout`, with pools for sets of it. Those are all alike, so the pools never fragment.
pub(super) struct SetLayout {
    pools: Mutex<Pools>,
    sizes: Vec<vk::DescriptorPoolSize>,
    layout: Owned<vk::DescriptorSetLayout>,
}

#[derive(Default)]
struct Pools {
    owned: Vec<Pool>,
    free: Vec<vk::DescriptorSet>,
    /// How many sets are not free.
    taken: usize,
}

pub(super) type Pool = (Owned<vk::DescriptorPool>, CountedSets);

/// A set that goes back to its layout when it is dropped.
struct Set {
    raw: vk::DescriptorSet,
    layout: Arc<SetLayout>,
}

impl SetLayout {
    /// Kernels and render pipelines define their sets alike, so one set serves both.
    pub(super) fn new<'a>(
        device: &Arc<RawDevice>,
        resources: impl Iterator<Item = &'a ResourceLayout>,
    ) -> Result<Arc<Self>> {
        let resources: Vec<_> = resources.collect();
        let bindings: Vec<_> =
            resources.iter().flat_map(|resource| bindings(&device.adapter, resource)).collect();
        let size = |it: &vk::DescriptorSetLayoutBinding<'_>| vk::DescriptorPoolSize {
            ty: it.descriptor_type,
            descriptor_count: it.descriptor_count,
        };
        let mut flags = vec![vk::DescriptorBindingFlags::empty(); bindings.len().saturating_sub(1)];
        flags.push(vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT);
        let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        if resources.last().is_some_and(|last| last.is_table()) {
            info = info.push_next(&mut flags);
        }
        // SAFETY: core gives each binding once. The layout is new, and outlives its sets and its pipeline.
        let layout = unsafe {
            device.own(device.create_descriptor_set_layout(&info, None).of("vkCreateDescriptorSetLayout")?)
        };
        Ok(Arc::new(Self { pools: Mutex::default(), sizes: bindings.iter().map(size).collect(), layout }))
    }

    pub(super) fn raw(&self) -> vk::DescriptorSetLayout {
        self.layout.raw()
    }

    /// A set that may hold anything. The layout has at least one binding.
    fn take(self: &Arc<Self>) -> Result<Set> {
        let mut pools = self.pools.lock();
        loop {
            match pools.free.pop() {
                Some(raw) => {
                    pools.taken += 1;
                    return Ok(Set { raw, layout: self.clone() });
                }
                None => self.grow(&mut pools)?,
            }
        }
    }

    pub(super) fn device(&self) -> &Arc<RawDevice> {
        self.layout.device()
    }

    fn grow(&self, pools: &mut Pools) -> Result<()> {
        let each: u32 = self.sizes.iter().map(|size| size.descriptor_count).sum();
        let count = 2u32.saturating_pow(pools.owned.len() as u32).min(MAX_POOL_DESCRIPTORS.div_ceil(each));
        let (pool, sets) = self.allocate(count, None)?;
        pools.free.extend(sets);
        pools.owned.push(pool);
        Ok(())
    }

    /// A new pool, and `count` sets from it. If the layout ends with a table, that has `table_len` descriptors, and `count` is 1.
    pub(super) fn allocate(
        &self,
        count: u32,
        table_len: Option<u32>,
    ) -> Result<(Pool, Vec<vk::DescriptorSet>)> {
        let (device, mut counted) = (self.device(), CountedSets::default());
        counted.add(&device.adapter, count)?;
        let mut sizes: Vec<_> =
            self.sizes.iter().map(|size| size.descriptor_count(size.descriptor_count * count)).collect();
        sizes.last_mut().zip(table_len).into_iter().for_each(|(table, len)| table.descriptor_count = len);
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(count).pool_sizes(&sizes);
        // SAFETY: the pool is new, and the owners of its sets keep it.
        let pool =
            unsafe { device.own(device.create_descriptor_pool(&info, None).of("vkCreateDescriptorPool")?) };
        let layouts = vec![self.raw(); count as usize];
        let mut info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw()).set_layouts(&layouts);
        let mut lengths = vk::DescriptorSetVariableDescriptorCountAllocateInfo::default()
            .descriptor_counts(table_len.as_slice());
        if table_len.is_some() {
            info = info.push_next(&mut lengths);
        }
        // SAFETY: the pool has room for just these, and no other thread has it.
        let sets = unsafe { device.allocate_descriptor_sets(&info) }.of("vkAllocateDescriptorSets")?;
        Ok(((pool, counted), sets))
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        let mut pools = self.layout.pools.lock();
        pools.free.push(self.raw);
        pools.taken -= 1;
        if pools.taken == 0 && pools.free.len() > MAX_IDLE_SETS {
            *pools = Pools::default();
        }
    }
}

impl Layout {
    /// The descriptor set of `bound`, which is one of `program`'s. It is written when it is first asked for.
    ///
    /// # Safety
    /// `bound` meets this layout's set of its number.
    #[inline]
    pub(crate) unsafe fn descriptor_set(
        &self,
        bound: &BoundSet,
        program: &Program,
        allocator: &Allocator,
    ) -> Result<vk::DescriptorSet> {
        let layout = &self.sets[bound.number() as usize];
        if let Some(contents) = program.table_of(bound) {
            let (_, sets) =
                bound.handle(|| Ok((0, Box::new(TableSets::new(layout, contents, allocator)?) as _)))?;
            // SAFETY: the caller vouches for the set, and these are the slots of its table.
            return unsafe { downcast::<TableSets>(sets)?.showing(bound, contents) };
        }
        let build = || {
            let set = layout.take()?;
            // SAFETY: the caller vouches for the descriptors, and no work uses a set that was free.
            unsafe { Writer { device: layout.device(), set: set.raw }.fixed(bound) }?;
            Ok((set.raw.as_raw(), Box::new(set) as _))
        };
        bound.handle(build).map(|(handle, _)| vk::DescriptorSet::from_raw(handle))
    }
}

/// Writes the descriptors of one set. The safety conditions of its methods are that nothing uses the set, and that core has
/// checked each descriptor against the set's layout.
pub(super) struct Writer<'a> {
    pub(super) device: &'a RawDevice,
    pub(super) set: vk::DescriptorSet,
}

impl Writer<'_> {
    /// Writes all but a table.
    pub(super) unsafe fn fixed(&self, bound: &BoundSet) -> Result<()> {
        for Descriptor { layout, index, buffer, image, sampler, .. } in bound.descriptors() {
            // SAFETY: see `Writer`.
            unsafe {
                match buffer {
                    Some((buffer, range)) => self.buffer(
                        layout.location.binding,
                        descriptor_type(layout),
                        downcast(buffer)?,
                        range,
                    ),
                    None => self.image(layout, index, image, sampler.map(|it| downcast(it)).transpose()?)?,
                }
            }
        }
        Ok(())
    }

    pub(super) unsafe fn buffer(
        &self,
        binding: u32,
        ty: vk::DescriptorType,
        buffer: &Allocation,
        range: Range<u64>,
    ) {
        let info = [vk::DescriptorBufferInfo {
            buffer: buffer.buffer(),
            offset: range.start,
            range: range.end - range.start,
        }];
        let write =
            vk::WriteDescriptorSet::default().dst_set(self.set).dst_binding(binding).descriptor_type(ty);
        // SAFETY: see `Writer`. No buffer's minimum size is 0.
        unsafe { self.device.update_descriptor_sets(&[write.buffer_info(&info)], &[]) };
    }

    /// Writes an image, a sampler or both, as element `index` of `layout`.
    pub(super) unsafe fn image(
        &self,
        layout: &ResourceLayout,
        index: u32,
        image: Option<(&dyn NativeAllocation, &Subresources)>,
        sampler: Option<&Sampler>,
    ) -> Result<()> {
        let mut info = [vk::DescriptorImageInfo::default()
            .sampler(sampler.map(|it| it.sampler.raw()).unwrap_or_default())];
        if let Some(((allocation, part), view)) = image.zip(layout.kind.view()) {
            let (adapter, Range { start, end }) = (&self.device.adapter, &part.mips);
            ensure!(
                !adapter.quirks.shifted_levels || *start == 0 || end - start == 1,
                Unsupported,
                "{:?} is bound to mips {start}..{end}, and {} loads from the wrong one of those; bind one mip, or \
                 start at mip 0",
                layout.name,
                adapter.info.driver
            );
            let image: &Image = downcast(allocation)?;
            // SAFETY: core has checked that the part can be seen in this way.
            info[0].image_view = unsafe { image.view(view_type(view.kind), part) }?;
            info[0].image_layout = image.shader_layout();
        }
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.set)
            .dst_binding(own_binding(layout))
            .dst_array_element(index)
            .descriptor_type(descriptor_type(layout));
        // SAFETY: see `Writer`.
        unsafe { self.device.update_descriptor_sets(&[write.image_info(&info)], &[]) };
        Ok(())
    }
}

/// Workaround `unprepared-images`: refuses a set in which a kernel would read wrong texels on `driver`.
pub(crate) fn check_needs_no_draw(bound: &BoundSet, driver: &str) -> Result<()> {
    for Descriptor { layout, image, .. } in bound.descriptors() {
        let Some(((allocation, _), view)) = image.zip(layout.kind.view()) else { continue };
        let is_cube = matches!(view.kind, ViewKind::Cube | ViewKind::CubeArray);
        ensure!(
            !is_cube && !downcast::<Image>(allocation)?.info.format.is_compressed(),
            Unsupported,
            "{:?} is {}, which {driver} reads rightly only in a draw; use a fragment shader, or another adapter",
            layout.name,
            if is_cube { "a cube" } else { "compressed" }
        );
    }
    Ok(())
}

fn view_type(kind: ViewKind) -> vk::ImageViewType {
    match kind {
        ViewKind::D1 => vk::ImageViewType::TYPE_1D,
        ViewKind::D1Array => vk::ImageViewType::TYPE_1D_ARRAY,
        ViewKind::D2Array => vk::ImageViewType::TYPE_2D_ARRAY,
        ViewKind::D3 => vk::ImageViewType::TYPE_3D,
        ViewKind::Cube => vk::ImageViewType::CUBE,
        ViewKind::CubeArray => vk::ImageViewType::CUBE_ARRAY,
        _ => vk::ImageViewType::TYPE_2D,
    }
}
