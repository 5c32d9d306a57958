//! A `VkImage`, and its views.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use ash::vk::{self, ImageLayout as Layout};
use parking_lot::Mutex;
use rhi_core::backend::{HostView, NativeAllocation, Program, Subresources, downcast};
use rhi_core::{HandleKind, HandleKinds, ImageInfo, ImageKind, Result, ensure, error};

use super::format::{base_usage, image_limits, raw_aspect, raw_format, support, target_usage};
use crate::adapter::Adapter;
use crate::error::Outcome;
use crate::features::Subset;
use crate::memory::{Allocator, Placement};
use crate::present::RawSwapchain;
use crate::queue::Families;
use crate::raw::{Owned, RawDevice};
use crate::stream::Point;

/// A view's type, aspects and subresources.
type ViewKey = (vk::ImageViewType, vk::ImageAspectFlags, Subresources);

pub(crate) struct Image {
    // In the order in which they must go.
    views: Mutex<HashMap<ViewKey, Owned<vk::ImageView>>>,
    /// `None` if the image is another's.
    owned: Option<Owned<vk::Image>>,
    _backing: Box<dyn Send + Sync>,
    pub(crate) raw: vk::Image,
    pub(crate) info: ImageInfo,
    /// Others may have its memory, and then own it between submissions.
    pub(crate) is_shared: bool,
    /// Its memory, if that gives opaque descriptors.
    pub(crate) exported: Option<Placement>,
    /// It is the application's.
    pub(crate) is_wrapped: bool,
    /// The swapchain that it is a frame of.
    pub(crate) swapchain: Option<Arc<RawSwapchain>>,
    /// The compute family may use it too.
    pub(crate) is_concurrent: bool,
    /// The layout that suits its reads best.
    optimal: Layout,
    /// The end of the submission that has given it its first layout. `None` if another owner has done that.
    pub(crate) first_use: OnceLock<Option<Point>>,
    pub(crate) device: Arc<RawDevice>,
}

/// What makes an image of `info`, or why the adapter can have none.
pub(crate) fn create_info(adapter: &Adapter, info: &ImageInfo) -> Result<vk::ImageCreateInfo<'static>> {
    let ImageInfo { kind, format, extent: [width, height, depth], mips, layers, samples, .. } = *info;
    adapter.check_subset(
        Subset::MultisampleArrays,
        samples > 1 && layers > 1,
        "make an image for each layer",
    )?;
    let has_slice_views = kind == ImageKind::D3 && info.target;
    adapter.check_subset(Subset::SliceViews, has_slice_views, "draw to a 2D image, and copy that")?;
    let mut create = vk::ImageCreateInfo::default()
        .image_type(
            [vk::ImageType::TYPE_1D, vk::ImageType::TYPE_2D, vk::ImageType::TYPE_3D]
                [kind.dimensions() as usize - 1],
        )
        .format(raw_format(format))
        .extent(vk::Extent3D { width, height, depth })
        .mip_levels(mips)
        .array_layers(layers)
        .samples(vk::SampleCountFlags::from_raw(samples))
        .usage(base_usage(&support(adapter, format)));
    if kind == ImageKind::Cube {
        create.flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE;
    }
    if has_slice_views {
        create.flags |= vk::ImageCreateFlags::TYPE_2D_ARRAY_COMPATIBLE;
    }
    if info.srgb_views {
        create.flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
    }
    if info.srgb_views && info.storage && format.is_srgb() {
        create.flags |= vk::ImageCreateFlags::EXTENDED_USAGE;
    }
    // With the workaround `separate-resolves`, a copy reads the samples.
    if info.transient && !adapter.quirks.separate_resolves {
        create.usage = vk::ImageUsageFlags::TRANSIENT_ATTACHMENT;
    }
    if info.target {
        create.usage |= target_usage(format);
    }
    if info.storage {
        create.usage |= vk::ImageUsageFlags::STORAGE;
    }
    let most = match image_limits(adapter, &create) {
        Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED) => {
            return Err(error!(
                Unsupported,
                "the driver has no {kind:?} images of {format:?} for {:?}", create.usage
            ));
        }
        most => most.of("vkGetPhysicalDeviceImageFormatProperties")?,
    };
    let vk::Extent3D { width: x, height: y, depth: z } = most.max_extent;
    ensure!(
        is_within(&create, &most),
        Unsupported,
        "the driver's largest such image is {:?}, with {} mips, {} layers and the samples {:?}",
        [x, y, z],
        most.max_mip_levels,
        most.max_array_layers,
        most.sample_counts
    );
    Ok(create)
}

/// The images that `program` names.
pub(crate) fn images(program: &Program) -> impl Iterator<Item = &Image> {
    program.images().filter_map(|image| downcast(image).ok())
}

/// The formats that an image with sRGB views is seen in. Given this list, a driver can still compress it.
pub(crate) fn view_formats(info: &ImageInfo) -> [vk::Format; 2] {
    [info.format.linear(), info.format.srgb().unwrap_or(info.format)].map(raw_format)
}

fn optimal_layout(adapter: &Adapter, info: &ImageInfo) -> Layout {
    match (info.transient, info.format.is_depth() && info.target) {
        (true, true) => Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        (true, false) => Layout::COLOR_ATTACHMENT_OPTIMAL,
        (false, true) => Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        _ if support(adapter, info.format).sampled => Layout::SHADER_READ_ONLY_OPTIMAL,
        _ => Layout::TRANSFER_SRC_OPTIMAL,
    }
}

pub(crate) fn is_within(image: &vk::ImageCreateInfo<'_>, most: &vk::ImageFormatProperties) -> bool {
    image.extent.width <= most.max_extent.width
        && image.extent.height <= most.max_extent.height
        && image.extent.depth <= most.max_extent.depth
        && image.mip_levels <= most.max_mip_levels
        && image.array_layers <= most.max_array_layers
        && most.sample_counts.contains(image.samples)
}

impl Image {
    pub(super) fn new(device: &Arc<RawDevice>, allocator: &Allocator, info: &ImageInfo) -> Result<Self> {
        let (mut create, formats) = (create_info(&device.adapter, info)?, view_formats(info));
        let mut formats = vk::ImageFormatListCreateInfo::default().view_formats(&formats);
        if info.srgb_views {
            create = create.push_next(&mut formats);
        }
        let Families { general, compute, .. } = device.adapter.families;
        let families = compute.filter(|_| info.storage).map(|compute| [general.index, compute.index]);
        if let Some(families) = &families {
            create = create.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(families);
        }
        // SAFETY: the driver has accepted the combination. The image is new, and core keeps it while work uses it.
        let image = unsafe { device.own(device.create_image(&create, None).of("vkCreateImage")?) };
        // SAFETY: the image has no memory yet, and is destroyed before that is freed.
        let memory = unsafe { allocator.bind_image(image.raw()) }?;
        // SAFETY: the image is bound, and was made to `info`.
        Ok(Self {
            is_concurrent: families.is_some(),
            ..unsafe { Self::owning(image, *info, Box::new(memory)) }
        })
    }

    /// # Safety
    /// The image is as `info` describes, and is bound to `memory`.
    pub(crate) unsafe fn owning(
        image: Owned<vk::Image>,
        info: ImageInfo,
        memory: Box<dyn Send + Sync>,
    ) -> Self {
        // SAFETY: the caller vouches for the image, which is kept here.
        let around = unsafe { Self::around(image.device(), image.raw(), info, memory) };
        Self { owned: Some(image), ..around }
    }

    /// # Safety
    /// `raw` is a bound image of `device` that `info` describes, and lives until `backing` is dropped.
    pub(crate) unsafe fn around(
        device: &Arc<RawDevice>,
        raw: vk::Image,
        info: ImageInfo,
        backing: Box<dyn Send + Sync>,
    ) -> Self {
        Self {
            views: Mutex::default(),
            owned: None,
            _backing: backing,
            raw,
            info,
            is_shared: false,
            exported: None,
            is_wrapped: false,
            swapchain: None,
            is_concurrent: false,
            optimal: optimal_layout(&device.adapter, &info),
            first_use: OnceLock::new(),
            device: device.clone(),
        }
    }

    /// Says that another owner has given it its layout.
    pub(crate) fn set_used_elsewhere(&self) {
        self.first_use.get_or_init(|| None);
    }

    /// Whether every command finds it in the layout `GENERAL`. Stores need that, and it is the contract with other owners.
    pub(crate) fn is_general(&self) -> bool {
        self.is_shared || self.is_wrapped || self.info.storage
    }

    /// The layout in which descriptors name it.
    pub(crate) fn shader_layout(&self) -> Layout {
        if self.is_general() { Layout::GENERAL } else { self.optimal }
    }

    /// Its layout between submissions. Any stream can so sample it, and a command buffer can run again whatever has run since.
    pub(crate) fn rest_layout(&self) -> Layout {
        if self.swapchain.is_some() { Layout::PRESENT_SRC_KHR } else { self.shader_layout() }
    }

    /// Every aspect of every mip and layer.
    pub(crate) fn whole(&self) -> vk::ImageSubresourceRange {
        let aspects = self.info.format.aspects().iter().map(|&aspect| raw_aspect(aspect));
        vk::ImageSubresourceRange::default()
            .aspect_mask(aspects.fold(vk::ImageAspectFlags::empty(), |all, one| all | one))
            .level_count(self.info.mips)
            .layer_count(self.info.layers)
    }

    pub(crate) fn range(part: &Subresources) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange {
            aspect_mask: raw_aspect(part.aspect),
            base_mip_level: part.mips.start,
            level_count: part.mips.end - part.mips.start,
            base_array_layer: part.layers.start,
            layer_count: part.layers.end - part.layers.start,
        }
    }

    /// A view for a pass to draw to, with all aspects.
    ///
    /// # Safety
    /// The image is a target, and `part` is one of its mips and layers. If it is 3D, that mip has the `slice`.
    pub(crate) unsafe fn target(&self, part: &Subresources, slice: Option<u32>) -> Result<vk::ImageView> {
        let mut part = part.clone();
        // A 2D view of a 3D image counts slices as layers.
        part.layers = slice.map_or(part.layers, |z| z..z + 1);
        // SAFETY: a target is 2D, or was made for such views.
        unsafe { self.view_of((vk::ImageViewType::TYPE_2D, self.whole().aspect_mask, part)) }
    }

    /// # Safety
    /// The image has `part`, which can be seen as `kind`.
    pub(super) unsafe fn view(&self, kind: vk::ImageViewType, part: &Subresources) -> Result<vk::ImageView> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.view_of((kind, raw_aspect(part.aspect), part.clone())) }
    }

    /// Views are kept for as long as the image.
    unsafe fn view_of(&self, key: ViewKey) -> Result<vk::ImageView> {
        let mut views = self.views.lock();
        if let Some(view) = views.get(&key) {
            return Ok(view.raw());
        }
        let mut info = vk::ImageViewCreateInfo::default()
            .image(self.raw)
            .view_type(key.0)
            .format(raw_format(key.2.format))
            .subresource_range(Self::range(&key.2).aspect_mask(key.1));
        let mut usage = vk::ImageViewUsageCreateInfo::default();
        if self.info.storage && self.info.srgb_views && key.2.format.is_srgb() {
            usage.usage =
                create_info(&self.device.adapter, &self.info)?.usage & !vk::ImageUsageFlags::STORAGE;
            info = info.push_next(&mut usage);
        }
        // SAFETY: the callers vouch for the view. It is new, and goes with the image, which work keeps alive.
        let view =
            unsafe { self.device.own(self.device.create_image_view(&info, None).of("vkCreateImageView")?) };
        Ok(views.entry(key).or_insert(view).raw())
    }
}

// SAFETY: there is no host view.
unsafe impl NativeAllocation for Image {
    fn host_view(&self) -> Option<HostView> {
        None
    }

    fn device_address(&self) -> Result<u64> {
        Err(error!(Unsupported, "an image has no address"))
    }

    fn is_image(&self) -> bool {
        true
    }

    fn export_kinds(&self) -> HandleKinds {
        self.exported.iter().map(|_| HandleKind::OpaqueFd).collect()
    }

    #[cfg(unix)]
    fn export(&self, kind: HandleKind) -> Result<rhi_core::ExternalMemory> {
        let placement = self.exported.filter(|_| kind == HandleKind::OpaqueFd);
        let placement = placement.ok_or_else(|| error!(Unsupported, "the image exports no {kind}"))?;
        // SAFETY: the memory lives as long as this, and was made exportable as that kind.
        unsafe { crate::sharing::unix::export_memory(&self.device, &placement, kind) }
    }

    fn set_label(&self, label: &str) {
        let Some(image) = &self.owned else { return };
        // SAFETY: core names an image before it hands it out, when no other thread has it.
        unsafe { image.set_name(label) };
    }
}
