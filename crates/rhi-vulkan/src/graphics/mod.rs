//! Images, samplers, descriptor sets and raster pipelines.

mod format;
mod image;
mod layout;
mod pipeline;
mod sampler;
mod set;

use rhi_core::backend::{
    Graphics, NativeAllocation, NativePipeline, NativeSampler, PipelineRequest, SamplerState,
};
use rhi_core::{Format, FormatSupport, ImageInfo, Result};

pub(crate) use self::format::raw_aspect;
pub(crate) use self::image::{Image, LAYOUT};
pub(crate) use self::layout::{Layout, descriptor_type, pipeline_layout};
pub(crate) use self::pipeline::{Pipeline, RASTER_STAGES};
use self::sampler::Sampler;
pub(crate) use self::sampler::raw_filter;
use crate::device::Device;

// SAFETY: a format's support is the driver's, or less.
unsafe impl Graphics for Device {
    fn format_support(&self, format: Format) -> FormatSupport {
        format::support(&self.raw.adapter, format)
    }

    fn create_image(&self, info: &ImageInfo) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(Image::new(&self.raw, &self.builtins.allocator, info)?))
    }

    fn create_sampler(&self, state: &SamplerState, label: Option<&str>) -> Result<Box<dyn NativeSampler>> {
        Ok(Box::new(Sampler::new(&self.raw, state, label)?))
    }

    unsafe fn create_pipeline(&self, request: &PipelineRequest<'_>) -> Result<Box<dyn NativePipeline>> {
        // SAFETY: the caller's promise is the same.
        Ok(Box::new(unsafe { Pipeline::new(self, request) }?))
    }
}
