//! For backends whose devices have images of their own, and perhaps draw.
//!
//! A device with no [`Graphics`] needs nothing from here: its images are buffers, and all that is done to them
//! arrives as copies and fills.

use std::any::Any;

use crate::base::Result;
use crate::contract::{
    ExternalMemory, Format, FormatSupport, ImageInfo, NativeAllocation, NativeSurface, RasterState,
    ResourceLayout, SamplerState, SurfaceSupport, SurfaceWindow,
};

/// A device's own images, samplers and pipelines.
///
/// An image is a [`NativeAllocation`] that [says so](NativeAllocation::is_image), and is in a program's slots
/// as a buffer is. A copy names its texels by their bytes, in whole blocks: see [`texels`](crate::backend::texels). A fill of one is
/// zeros, over [whole layers](crate::backend::subresources) of one aspect of one mip.
///
/// # Safety
/// What [`format_support`](Self::format_support) says is true, since core checks calls against nothing else.
pub unsafe trait Graphics: Send + Sync {
    /// What the device can do with `format`.
    fn format_support(&self, format: Format) -> FormatSupport;

    /// Makes an image, which is within the limits and its format's support. Its texels may hold anything, since
    /// core fills those that are read before they are written.
    fn create_image(&self, info: &ImageInfo) -> Result<Box<dyn NativeAllocation>>;

    /// The size of a buffer's whole allocation, if a read outside its binding can give any of those bytes. Core then
    /// zeroes all of them for each new buffer.
    fn stray_reach(&self, buffer: &dyn NativeAllocation) -> Option<u64> {
        let _ = buffer;
        None
    }

    /// If floating-point depth outside 0 to 1 becomes undefined when it is copied to an image, a clause that says
    /// what the device lacks. Core then lets no such value in.
    fn depth_restriction(&self) -> Option<String> {
        None
    }

    /// Makes a sampler.
    fn create_sampler(&self, state: &SamplerState, label: Option<&str>) -> Result<Box<dyn NativeSampler>>;

    /// Makes a render pipeline. Called only if the device has [`Features::rendering`](crate::Features).
    ///
    /// # Safety
    /// The shaders are this device's, and fit each other, the resources and the state.
    unsafe fn create_pipeline(&self, request: &PipelineRequest<'_>) -> Result<Box<dyn NativePipeline>> {
        Err(error!(Unsupported, "the backend cannot draw {:?}", request.state.topology))
    }

    /// Makes an image of tiled memory, whose handle is among [`Features::imports`](crate::Features). It is not reset.
    ///
    /// # Safety
    /// As for [`Device::import_image`](crate::Device::import_image).
    unsafe fn import_image(
        &self,
        memory: ExternalMemory,
        info: &ImageInfo,
    ) -> Result<Box<dyn NativeAllocation>> {
        Err(error!(Unsupported, "the backend imports no {} of {:?}", memory.handle.kind(), info.format))
    }

    /// Makes a surface. Called only if the device has [`Features::presentation`](crate::Features).
    ///
    /// # Safety
    /// The window's handles are valid while its owner lives.
    unsafe fn create_surface(
        &self,
        window: SurfaceWindow,
    ) -> Result<(Box<dyn NativeSurface>, SurfaceSupport)> {
        Err(error!(Unsupported, "the backend cannot present to {:?}", window.window))
    }
}

/// What a render pipeline is made of.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct PipelineRequest<'a> {
    /// A name for debuggers.
    pub label: Option<&'a str>,
    /// The vertex shader.
    pub vertex: &'a dyn NativeShader,
    /// The fragment shader.
    pub fragment: Option<&'a dyn NativeShader>,
    /// What the two bind, in ascending order of location.
    pub resources: &'a [ResourceLayout],
    /// The settings, with only the attributes that the vertex shader reads.
    pub state: &'a RasterState,
}

impl std::fmt::Debug for PipelineRequest<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PipelineRequest")
            .field("label", &self.label)
            .field("state", self.state)
            .finish_non_exhaustive()
    }
}

/// A sampler. Core drops it once no submitted work uses it, on any thread.
pub trait NativeSampler: Any + Send + Sync {}

/// A shader's code. It may be dropped before the pipelines that were made from it.
pub trait NativeShader: Any + Send + Sync {}

/// A render pipeline. Core drops it once no submitted work uses it, on any thread.
pub trait NativePipeline: Any + Send + Sync {
    /// Whether a draw can fail while the device lives on, as with [a kernel](super::NativeKernel::can_fail).
    fn can_fail(&self) -> bool {
        false
    }
}
