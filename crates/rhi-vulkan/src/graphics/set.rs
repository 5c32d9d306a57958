//! Descriptor sets that last as long as their resource sets.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rhi_core::backend::{BoundSet, Descriptor, downcast};
use rhi_core::{ResourceLayout, Result, ViewKind, ensure};

use super::layout::descriptor_type;
use super::sampler::Sampler;
use super::{Image, LAYOUT, Layout, RASTER_STAGES};
use crate::error::Outcome;
use crate::memory::Allocation;
use crate::raw::{Owned, RawDevice};

/// Pools double from one set, until one would hold more descriptors than this.
const MAX_POOL_DESCRIPTORS: u32 = 1024;

/// A `VkDescriptorSetLayout`, with pools for sets of it. Those are all alike, so the pools never fragment.
pub(super) struct SetLayout {
    pools: Mutex<Pools>,
    sizes: Vec<vk::DescriptorPoolSize>,
    layout: Owned<vk::DescriptorSetLayout>,
}

#[derive(Default)]
struct Pools {
    owned: Vec<Owned<vk::DescriptorPool>>,
    free: Vec<vk::DescriptorSet>,
}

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
        let binding = |resource: &ResourceLayout| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(resource.location.binding)
                .descriptor_type(descriptor_type(&resource.kind))
                .descriptor_count(resource.count)
                .stage_flags(RASTER_STAGES | vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = resources.map(binding).collect();
        let size = |it: &vk::DescriptorSetLayoutBinding<'_>| vk::DescriptorPoolSize {
            ty: it.descriptor_type,
            descriptor_count: it.descriptor_count,
        };
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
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
                Some(raw) => return Ok(Set { raw, layout: self.clone() }),
                None => self.grow(&mut pools)?,
            }
        }
    }

    fn grow(&self, pools: &mut Pools) -> Result<()> {
        let (device, each) =
            (self.layout.device(), self.sizes.iter().map(|size| size.descriptor_count).sum::<u32>());
        let count = 2u32.saturating_pow(pools.owned.len() as u32).min(MAX_POOL_DESCRIPTORS.div_ceil(each));
        let sizes: Vec<_> =
            self.sizes.iter().map(|size| size.descriptor_count(size.descriptor_count * count)).collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(count).pool_sizes(&sizes);
        // SAFETY: the pool is new, and each of its sets holds the layout that holds it.
        let pool =
            unsafe { device.own(device.create_descriptor_pool(&info, None).of("vkCreateDescriptorPool")?) };
        let layouts = vec![self.raw(); count as usize];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw()).set_layouts(&layouts);
        // SAFETY: the pool has room for just these, and no other thread has it.
        pools.free.extend(unsafe { device.allocate_descriptor_sets(&info) }.of("vkAllocateDescriptorSets")?);
        pools.owned.push(pool);
        Ok(())
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        self.layout.pools.lock().free.push(self.raw);
    }
}

impl Layout {
    /// The descriptor set of `bound`, which is written when it is first asked for.
    ///
    /// # Safety
    /// `bound` meets this layout's set of its number.
    #[inline]
    pub(crate) unsafe fn descriptor_set(&self, bound: &BoundSet) -> Result<vk::DescriptorSet> {
        let build = || {
            let set = self.sets[bound.number() as usize].take()?;
            // SAFETY: the caller vouches for the descriptors, and no work uses a set that was free.
            bound.descriptors().try_for_each(|descriptor| unsafe { set.write(&descriptor) })?;
            Ok((set.raw.as_raw(), Box::new(set) as _))
        };
        bound.handle(build).map(vk::DescriptorSet::from_raw)
    }
}

impl Set {
    /// # Safety
    /// Nothing uses the set, and core has checked the descriptor against its layout.
    unsafe fn write(&self, descriptor: &Descriptor<'_>) -> Result<()> {
        let Descriptor { layout, index, .. } = *descriptor;
        let (mut buffer, mut image) =
            ([vk::DescriptorBufferInfo::default()], [vk::DescriptorImageInfo::default()]);
        if let Some((allocation, range)) = &descriptor.buffer {
            let raw = downcast::<Allocation>(*allocation)?.buffer();
            buffer[0] =
                vk::DescriptorBufferInfo { buffer: raw, offset: range.start, range: range.end - range.start };
        }
        if let Some(((allocation, part), view)) = descriptor.image.zip(layout.kind.view()) {
            let (adapter, Range { start, end }) = (&self.layout.layout.device().adapter, &part.mips);
            ensure!(
                !adapter.quirks.shifted_levels || *start == 0 || end - start == 1,
                Unsupported,
                "{:?} is bound to mips {start}..{end}, and {} loads from the wrong one of those; bind one mip, or \
                 start at mip 0",
                layout.name,
                adapter.info.driver
            );
            // SAFETY: core has checked that the part can be seen in this way.
            image[0].image_view = unsafe { downcast::<Image>(allocation)?.view(view_type(view.kind), part) }?;
            image[0].image_layout = LAYOUT;
        }
        if let Some(sampler) = descriptor.sampler {
            image[0].sampler = downcast::<Sampler>(sampler)?.sampler.raw();
        }
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.raw)
            .dst_binding(layout.location.binding)
            .dst_array_element(index)
            .descriptor_type(descriptor_type(&layout.kind));
        let write =
            if descriptor.buffer.is_some() { write.buffer_info(&buffer) } else { write.image_info(&image) };
        // SAFETY: the caller vouches for the set and the descriptor. No buffer's minimum size is 0.
        unsafe { self.layout.layout.device().update_descriptor_sets(&[write], &[]) };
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
