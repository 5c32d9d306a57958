//! Images, samplers, descriptor sets and render pipelines.

mod format;
mod image;
mod layout;
mod pipeline;
mod sampler;
mod set;
mod set_budget;
mod table;

use ash::ext;
use rhi_core::backend::{
    Graphics, NativeAllocation, NativePipeline, NativeSampler, NativeSurface, PipelineRequest, SamplerState,
    SurfaceSupport, SurfaceWindow, downcast,
};
use rhi_core::{Format, FormatSupport, ImageInfo, Result};

pub(crate) use self::format::{raw_aspect, raw_format};
pub(crate) use self::image::{Image, create_info, images, is_within, view_formats};
pub(crate) use self::layout::{Layout, descriptor_type, pipeline_layout};
pub(crate) use self::pipeline::{Pipeline, RASTER_STAGES};
use self::sampler::Sampler;
pub(crate) use self::sampler::raw_filter;
pub(crate) use self::set::check_needs_no_draw;
pub(crate) use self::set_budget::CountedSets;
use crate::device::Device;
use crate::memory::Allocation;
use crate::present::Surface;
use crate::sharing;

// SAFETY: a format's support is the driver's, or less.
unsafe impl Graphics for Device {
    fn format_support(&self, format: Format) -> FormatSupport {
        format::support(&self.raw.adapter, format)
    }

    fn create_image(&self, info: &ImageInfo) -> Result<Box<dyn NativeAllocation>> {
        let exportable = if info.exportable { sharing::exportable_image(&self.raw, info)? } else { None };
        Ok(Box::new(exportable.map_or_else(|| Image::new(&self.raw, &self.builtins.allocator, info), Ok)?))
    }

    #[cfg(unix)]
    unsafe fn import_image(
        &self,
        memory: rhi_core::ExternalMemory,
        info: &ImageInfo,
    ) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller's promise is the same.
        Ok(Box::new(unsafe { sharing::import_image(&self.raw, &memory, info) }?))
    }

    unsafe fn create_surface(
        &self,
        window: SurfaceWindow,
    ) -> Result<(Box<dyn NativeSurface>, SurfaceSupport)> {
        // SAFETY: the caller vouches for the window, and the feature stands for the extension.
        let (surface, support) = unsafe { Surface::new(&self.timelines, window) }?;
        Ok((Box::new(surface), support))
    }

    fn stray_reach(&self, buffer: &dyn NativeAllocation) -> Option<u64> {
        // Only a draw reads at an index that nothing has checked.
        let adapter = &self.raw.adapter;
        let strays = adapter.info.features.rendering && adapter.features.lets_reads_stray();
        strays.then(|| downcast::<Allocation>(buffer).ok()?.size())?
    }

    fn depth_restriction(&self) -> Option<String> {
        let (adapter, name) = (&self.raw.adapter, ext::depth_range_unrestricted::NAME);
        (!adapter.extensions.contains(&name))
            .then(|| format!("{} is off on the driver {}", name.to_string_lossy(), adapter.info.driver))
    }

    fn create_sampler(&self, state: &SamplerState, label: Option<&str>) -> Result<Box<dyn NativeSampler>> {
        Ok(Box::new(Sampler::new(&self.raw, state, label)?))
    }

    unsafe fn create_pipeline(&self, request: &PipelineRequest<'_>) -> Result<Box<dyn NativePipeline>> {
        // SAFETY: the caller's promise is the same.
        Ok(Box::new(unsafe { Pipeline::new(self, request) }?))
    }
}
