//! NVRTC as the compiler of a card, or of an architecture that is only named.

use std::sync::Arc;

use rhi_core::backend::{Compiler, ENTRY, Language, NativeKernel, Signature, Toolchain};
use rhi_core::{KernelLayout, Result, error};

use crate::device::CudaDevice;
use crate::module::RawModule;
use crate::nvrtc::Nvrtc;
use crate::target::Target;

/// Generated code has unused variables and labels, and warnings would bury an error in the log.
const OPTIONS: [&str; 1] = ["--disable-warnings"];

pub(crate) const WARP_SIZE: u32 = 32;

struct CudaCompiler {
    nvrtc: &'static Nvrtc,
    target: Target,
}

/// The compiler for `ptx`, `compute_NN` or `sm_NN`.
pub(crate) fn named(name: &str) -> Option<Result<Arc<dyn Compiler>>> {
    Some(
        Nvrtc::for_target(Target::named(name)?)
            .map(|(nvrtc, target)| Arc::new(CudaCompiler { nvrtc, target }) as _),
    )
}

impl Compiler for CudaCompiler {
    fn language(&self) -> Language {
        Language::CudaC
    }

    fn simd_lanes(&self) -> u32 {
        WARP_SIZE
    }

    fn identity(&self) -> Result<String> {
        Ok(format!("NVRTC {} {} {OPTIONS:?}", self.nvrtc.abilities.version, self.target))
    }

    fn build(&self, source: &[u8]) -> Result<Vec<u8>> {
        let source =
            str::from_utf8(source).map_err(|cause| error!(InvalidUsage, "compile CUDA C: {cause}"))?;
        let mut image = self.nvrtc.build(source, self.target, &OPTIONS)?;
        if let Target::Ptx(_) = self.target {
            // Without its final zero, the text can be written to a file as it is.
            image.pop_if(|last| *last == 0);
        }
        Ok(image)
    }
}

impl Toolchain for CudaDevice {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        let (nvrtc, target) = Nvrtc::for_card(&self.context.card)?;
        Ok(Arc::new(CudaCompiler { nvrtc, target }))
    }

    fn rank(&self, target: &str) -> Option<usize> {
        Target::named(target)?.rank(self.context.card.architecture)
    }

    unsafe fn load(
        &self,
        image: &[u8],
        _: &str,
        layout: KernelLayout,
    ) -> Result<(KernelLayout, Box<dyn NativeKernel>)> {
        // SAFETY: the caller vouches that NVRTC built the image.
        let module = unsafe { RawModule::new(&self.context, image) }?;
        let (layout, kernel) = module.kernel(&Signature::argument_block(ENTRY, layout))?;
        Ok((layout, Box::new(kernel)))
    }
}
