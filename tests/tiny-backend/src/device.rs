//! An open device.

use rhi_core::Result;
use rhi_core::backend::{
    AllocationRequest, Costs, NativeAllocation, NativeDevice, NativeQueue, Profile, QueueRequest,
};

use crate::memory::TinyAllocation;
use crate::stream::TinyQueue;

pub(crate) struct TinyDevice;

// SAFETY: each allocation has pages of its own, and no request asks for more than a page's alignment.
unsafe impl NativeDevice for TinyDevice {
    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        profile.costs = Costs::HOST;
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(TinyAllocation::new(request)?))
    }

    fn create_queue(&self, _: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        Ok(Box::new(TinyQueue::new()?))
    }
}
