//! An open device.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{
    AllocationRequest, Costs, Graphics, HostImport, NativeAllocation, NativeDevice, NativeQueue, Options,
    Profile, QueueRequest, Toolchain,
};
#[cfg(unix)]
use rhi_core::backend::{NativeSemaphore, SemaphoreHandle};
use rhi_core::{AdapterKind, Result, error};

use crate::adapter::{Adapter, NONCOHERENT, STAGED};
use crate::encode::Builtins;
use crate::memory::Allocator;
use crate::pipeline_cache::PipelineCache;
use crate::present::PresentQueue;
use crate::queue::Queues;
use crate::raw::RawDevice;
use crate::sharing::Importer;
#[cfg(unix)]
use crate::sharing::unix;
use crate::stream::{Stream, Timelines};

pub(crate) struct Device {
    pub(crate) raw: Arc<RawDevice>,
    pub(crate) pipeline_cache: PipelineCache,

    importer: Option<Importer>,
    pub(crate) timelines: Arc<Timelines>,
    pub(crate) builtins: Arc<Builtins>,
}

impl Device {
    pub(crate) fn open(adapter: Adapter, options: &Options) -> Result<Self> {
        let raw = RawDevice::new(adapter)?;
        // SAFETY: the device is new.
        let queues = unsafe { Queues::new(&raw) };
        Self::new(raw, queues, options)
    }

    pub(crate) fn new(raw: Arc<RawDevice>, queues: Queues, options: &Options) -> Result<Self> {
        let mut memory_types = raw.adapter.memory_types.clone();
        if options.has(NONCOHERENT) {
            memory_types.forget_coherence();
        }
        let allocator = Allocator::new(&raw, memory_types, options.has(STAGED));
        Ok(Self {
            pipeline_cache: PipelineCache::new(&raw)?,
            importer: Importer::new(&raw),
            timelines: Timelines::new(&raw, queues),
            builtins: Arc::new(Builtins::new(allocator)?),
            raw,
        })
    }
}

// SAFETY: the allocator gives each allocation bytes of its own, and checks their alignment.
unsafe impl NativeDevice for Device {
    fn profile(&self) -> Profile {
        let adapter = &self.raw.adapter;
        let mut profile = Profile::default();
        (profile.native_waits, profile.work_must_end_before_exit) = (true, true);
        profile.host_import = adapter.import_alignment.map(HostImport::ordinary);
        (profile.creates_semaphores, profile.imports_semaphores) =
            (adapter.sharing.timelines, adapter.sharing.timelines);
        profile.costs = match adapter.info.kind {
            AdapterKind::Software => Costs::HOST,
            _ if adapter.memory_types.is_unified() => Costs::INTEGRATED,
            _ => Costs::DISCRETE,
        };
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        let allocate = if request.exportable { Allocator::allocate_exportable } else { Allocator::allocate };
        Ok(Box::new(allocate(&self.builtins.allocator, request.size, request.memory, request.alignment)?))
    }

    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        if request.presents {
            return Ok(Box::new(PresentQueue::new(&self.timelines)));
        }
        let queue = self.timelines.queues.least_used(self.raw.adapter.families.suiting(request));
        let timeline = self.timelines.take_timeline(request.label.unwrap_or_default())?;
        Ok(Box::new(Stream::new(timeline, queue, self.builtins.clone())))
    }

    unsafe fn import_host(&self, start: NonNull<u8>, size: u64) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.import_host_part(start, size, 0..size) }
    }

    unsafe fn import_host_part(
        &self,
        start: NonNull<u8>,
        size: u64,
        part: Range<u64>,
    ) -> Result<Box<dyn NativeAllocation>> {
        let missing = || error!(Unsupported, "the driver's buffers cannot import host memory");
        // SAFETY: the caller vouches for the memory's alignment and lifetime.
        Ok(Box::new(unsafe { self.importer.as_ref().ok_or_else(missing)?.import(start, size, part) }?))
    }

    fn graphics(&self) -> Option<&dyn Graphics> {
        Some(self)
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(self)
    }

    #[cfg(unix)]
    unsafe fn import(&self, memory: rhi_core::ExternalMemory) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller vouches for the description and its kind.
        Ok(Box::new(unsafe { unix::import_memory(&self.raw, &memory) }?))
    }

    #[cfg(unix)]
    fn create_semaphore(&self) -> Result<(Box<dyn NativeSemaphore>, SemaphoreHandle)> {
        unix::create_semaphore(&self.raw)
    }

    #[cfg(unix)]
    unsafe fn import_semaphore(&self, handle: SemaphoreHandle) -> Result<Box<dyn NativeSemaphore>> {
        // SAFETY: the caller vouches for the handle.
        Ok(Box::new(unsafe { unix::import_semaphore(&self.raw, &handle) }?))
    }

    fn trim(&self) {
        self.builtins.allocator.trim();
    }
}
