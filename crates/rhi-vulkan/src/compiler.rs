//! The toolchain of a Vulkan device. SPIR-V needs no building: the driver compiles it as it is loaded.

use std::sync::Arc;

use rhi_core::backend::{Compiler, ENTRY, Language, Toolchain};
use rhi_core::{Kernel, KernelLayout, Result, Shader, ShaderLayout};

use crate::{kernel, shader};

pub(crate) struct Spirv;

impl Compiler for Spirv {
    fn language(&self) -> Language {
        Language::Spirv
    }

    fn identity(&self) -> Result<String> {
        Ok("SPIR-V".into())
    }

    fn build(&self, source: &[u8]) -> Result<Vec<u8>> {
        Ok(source.to_vec())
    }
}

impl Toolchain for Spirv {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        Ok(Arc::new(Self))
    }

    unsafe fn load(
        &self,
        device: &rhi_core::Device,
        image: &[u8],
        label: &str,
        layout: KernelLayout,
    ) -> Result<Kernel> {
        // SAFETY: the caller vouches that the module is valid and keeps to the layout.
        unsafe { kernel::load(device, image, ENTRY, label, Some(layout)) }
    }

    unsafe fn load_shader(
        &self,
        device: &rhi_core::Device,
        image: &[u8],
        label: &str,
        layout: ShaderLayout,
    ) -> Result<Shader> {
        // SAFETY: as above.
        unsafe { shader::load(device, image, ENTRY, label, Some(layout)) }
    }
}
