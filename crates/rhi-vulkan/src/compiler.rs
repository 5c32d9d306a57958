//! The toolchain of a Vulkan device. SPIR-V needs no building: the driver compiles it as it is loaded.

use std::sync::Arc;

use rhi_core::backend::{Compiler, ENTRY, Language, NativeKernel, NativeShader, Toolchain};
use rhi_core::{KernelLayout, Result, ShaderLayout};

use crate::device::Device;
use crate::{kernel, shader};

pub(crate) const TARGET: &str = "spirv";

struct Spirv;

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

impl Toolchain for Device {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        Ok(Arc::new(Spirv))
    }

    fn rank(&self, target: &str) -> Option<usize> {
        (target == TARGET).then_some(0)
    }

    unsafe fn load(
        &self,
        image: &[u8],
        label: &str,
        layout: KernelLayout,
    ) -> Result<(KernelLayout, Box<dyn NativeKernel>)> {
        // SAFETY: the caller vouches that the module is valid and keeps to the layout, which core has checked.
        unsafe { kernel::load(self, image, ENTRY, label, Some(layout), |_| Ok(())) }
    }

    unsafe fn load_shader(
        &self,
        image: &[u8],
        label: &str,
        layout: ShaderLayout,
    ) -> Result<(ShaderLayout, Box<dyn NativeShader>)> {
        // SAFETY: as above.
        unsafe { shader::load(self, image, ENTRY, label, Some(layout), |_| Ok(())) }
    }
}
