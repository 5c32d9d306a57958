//! A backend that does nothing, so that all of a submission's time is core's.

use std::sync::Arc;
use std::time::Duration;

use rhi_core::backend::{
    AllocationRequest, Backend, HostView, NativeAdapter, NativeAllocation, NativeDevice, NativeQueue,
    Options, Profile, QueueRequest, Submission,
};
use rhi_core::{AdapterInfo, HeapUsage, Memory, Result, ensure};

pub struct Idle;

struct Adapter(AdapterInfo);

impl Backend for Idle {
    fn name(&self) -> &'static str {
        "idle"
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        let mut info = AdapterInfo::default();
        info.backend = self.name();
        Ok(vec![Ok(Arc::new(Adapter(info)))])
    }
}

// SAFETY: nothing is ever touched, so any limit is true.
unsafe impl NativeAdapter for Adapter {
    fn info(&self) -> &AdapterInfo {
        &self.0
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        Ok(HeapUsage::new(0, 0))
    }

    fn open(&self, _: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(Box::new(Idle))
    }
}

// SAFETY: its allocations have no bytes that anything reaches.
unsafe impl NativeDevice for Idle {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        ensure!(request.memory == Memory::Device, Unsupported, "the host reaches none of its memory");
        Ok(Box::new(Self))
    }

    fn create_queue(&self, _: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        Ok(Box::new(Self))
    }
}

// SAFETY: there is no host view.
unsafe impl NativeAllocation for Idle {
    fn host_view(&self) -> Option<HostView> {
        None
    }

    fn device_address(&self) -> Result<u64> {
        Err(rhi_core::error!(Unsupported, "it has no addresses"))
    }

    fn starts_zeroed(&self) -> bool {
        true
    }

    fn is_reusable(&self) -> bool {
        false
    }
}

// SAFETY: work ends as it is submitted, and nothing of it is kept.
unsafe impl NativeQueue for Idle {
    unsafe fn submit(&self, _: &Submission<'_>) -> Result<()> {
        Ok(())
    }

    fn wait(&self, value: u64, _: Duration) -> Result<u64> {
        Ok(value)
    }
}
