//! The transfer kernels, which fill memory and make the copies that would take a copy engine many steps.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rhi_core::Result;
use rhi_core::backend::{Signature, TransferKernel};

use crate::agent::Gpu;
use crate::code::CodeObject;
use crate::kernel::HsaKernel;
use crate::module::RawModule;

/// The option that leaves all copies and fills to the copy engines.
pub(crate) const DMA: &str = "dma";

/// Core's `kernels.c`, which `cargo xtask kernels` compiles for each GPU that it knows.
const BUNDLE: &[u8] = include_bytes!("transfer.hipfb");

/// The kernels of one GPU, by their numbers.
pub(crate) struct TransferKernels(Vec<HsaKernel>);

/// Those of each agent. Its devices share them, since loading waits for a copy engine, which may be busy.
#[derive(Default)]
pub(crate) struct LoadedKernels(Mutex<BTreeMap<u64, Weak<TransferKernels>>>);

impl TransferKernels {
    /// `None` if there is no code for the GPU, or ROCr refuses it. The copy engines then do the work.
    pub(crate) fn of(gpu: &Arc<Gpu>) -> Option<Arc<Self>> {
        let mut loaded = gpu.runtime.transfer_kernels.0.lock();
        if let Some(kernels) = loaded.get(&gpu.raw.handle).and_then(Weak::upgrade) {
            return Some(kernels);
        }
        let kernels =
            Self::load(gpu).inspect_err(|error| tracing::debug!("no transfer kernels: {error}")).ok()?;
        let kernels = Arc::new(kernels);
        loaded.insert(gpu.raw.handle, Arc::downgrade(&kernels));
        Some(kernels)
    }

    fn load(gpu: &Arc<Gpu>) -> Result<Self> {
        // SAFETY: clang has built the bundle.
        let module = unsafe { RawModule::new(gpu, CodeObject::choose(BUNDLE, &gpu.targets)?, &[]) }?;
        let kernel = |kernel: &TransferKernel| Ok(module.kernel(Signature::of(&kernel.desc()))?.1);
        TransferKernel::ALL.iter().map(kernel).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn get(&self, kernel: TransferKernel) -> &HsaKernel {
        &self.0[kernel as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundle_has_every_kernel_for_known_gpus_and_nothing_for_others() {
        let choose =
            |target: &str| CodeObject::choose(BUNDLE, &[target.into()]).map(|code| code.kernels.len());
        for target in ["gfx906:sramecc+:xnack-", "gfx942:sramecc+:xnack+", "gfx1030", "gfx1151", "gfx1201"] {
            assert_eq!(choose(target), Ok(TransferKernel::ALL.len()), "{target}");
        }
        assert!(choose("gfx1300").is_err());
    }
}
