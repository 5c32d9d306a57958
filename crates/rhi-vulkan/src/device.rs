//! An open device.

use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{
    AllocationRequest, Costs, HostImport, NativeAllocation, NativeDevice, NativeQueue, Options, Profile,
    QueueRequest, Toolchain,
};
use rhi_core::{AdapterKind, Result, error};

use crate::adapter::{Adapter, NONCOHERENT, STAGED};
use crate::compiler::Spirv;
use crate::fill::ByteTable;
use crate::memory::Allocator;
use crate::pipeline_cache::PipelineCache;
use crate::queue::Queues;
use crate::raw::RawDevice;
use crate::sharing::Importer;
use crate::stream::{Stream, Timelines};

pub(crate) struct Device {
    pub(crate) raw: Arc<RawDevice>,
    pub(crate) pipeline_cache: PipelineCache,
    allocator: Allocator,
    importer: Option<Importer>,
    queues: Queues,
    timelines: Arc<Timelines>,
    byte_table: Arc<ByteTable>,
}

impl Device {
    pub(crate) fn open(adapter: Adapter, options: &Options) -> Result<Self> {
        let mut memory_types = adapter.memory_types.clone();
        if options.has(NONCOHERENT) {
            memory_types.forget_coherence();
        }
        let raw = RawDevice::new(adapter)?;
        let allocator = Allocator::new(&raw, memory_types, options.has(STAGED));
        Ok(Self {
            pipeline_cache: PipelineCache::new(&raw)?,
            importer: Importer::new(&raw),
            // SAFETY: the device is new.
            queues: unsafe { Queues::new(&raw) },
            timelines: Timelines::new(&raw),
            byte_table: Arc::new(ByteTable::new(&allocator)?),
            allocator,
            raw,
        })
    }
}

// SAFETY: the allocator gives each allocation bytes of its own, and checks their alignment.
unsafe impl NativeDevice for Device {
    fn profile(&self) -> Profile {
        let adapter = &self.raw.adapter;
        let mut profile = Profile::default();
        profile.native_waits = true;
        profile.host_import = adapter.import_alignment.map(HostImport::ordinary);
        profile.costs = match adapter.info.kind {
            AdapterKind::Software => Costs::HOST,
            _ if adapter.memory_types.is_unified() => Costs::INTEGRATED,
            _ => Costs::DISCRETE,
        };
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(self.allocator.allocate(request.size, request.memory, request.alignment)?))
    }

    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        let queue = self.queues.least_used(request.transfer_only);
        let timeline = self.timelines.lend(request.label.unwrap_or_default())?;
        Ok(Box::new(Stream::new(timeline, queue, self.byte_table.clone())))
    }

    unsafe fn import_host(&self, start: NonNull<u8>, size: u64) -> Result<Box<dyn NativeAllocation>> {
        let missing = || error!(Unsupported, "the driver lacks VK_EXT_external_memory_host");
        // SAFETY: the caller vouches for the memory's alignment and lifetime.
        Ok(Box::new(unsafe { self.importer.as_ref().ok_or_else(missing)?.import(start, size) }?))
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(&Spirv)
    }

    fn trim(&self) {
        self.allocator.trim();
    }
}
