//! Finding the GPUs.

use std::sync::Arc;

use rhi_core::backend::{Backend, Compiler, NativeAdapter, NativeDevice, Options};
use rhi_core::{AdapterInfo, HeapUsage, Result, ensure};

use crate::agent::{Agents, Gpu};
use crate::device::HsaDevice;
use crate::fault;
use crate::runtime::Runtime;
use crate::transfer::DMA;

/// The backend called `hsa`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hsa;

impl Backend for Hsa {
    fn name(&self) -> &'static str {
        "hsa"
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        let runtime = Runtime::get()?;
        let agents = Agents::find(&runtime)?;
        ensure!(
            !agents.gpus.is_empty(),
            Unavailable,
            "ROCr finds no GPU; check rocminfo and ROCR_VISIBLE_DEVICES"
        );
        let adapter = |(index, &agent)| -> Result<Arc<dyn NativeAdapter>> {
            let gpu = Gpu::query(&runtime, agent, &agents)
                .map_err(|error| error.context(format_args!("GPU {index}")))?;
            Ok(Arc::new(HsaAdapter(Arc::new(gpu))))
        };
        Ok(agents.gpus.iter().enumerate().map(adapter).collect())
    }

    fn compiler(&self, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
        crate::compiler::named(target)
    }

    fn usual_targets(&self) -> Vec<String> {
        // MI200 and MI300, and the largest Radeon of each generation from RX 6000 to RX 9000.
        ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"].map(String::from).into()
    }
}

pub(crate) struct HsaAdapter(pub(crate) Arc<Gpu>);

// SAFETY: the limits are ROCr's own, or lower.
unsafe impl NativeAdapter for HsaAdapter {
    fn info(&self) -> &AdapterInfo {
        &self.0.info
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        Ok(self.0.heap_usage())
    }

    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>> {
        fault::check_process()?;
        Ok(Box::new(HsaDevice::new(&self.0, options.has(DMA))))
    }
}
