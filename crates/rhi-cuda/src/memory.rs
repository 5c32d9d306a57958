//! Device, pinned and managed memory.
//!
//! The driver's allocations are slow and freeing one may wait for the whole card, so device and pinned
//! memory is cut from blocks that are kept. Core frees only what no work uses, so unlike the driver's
//! stream-ordered pools, these need no synchronisation before another stream takes the memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTALLOC_WRITECOMBINED, CUmemAttach_flags,
};
use parking_lot::Mutex;
use rhi_core::backend::{AllocationRequest, Arena, HostView, NativeAllocation};
use rhi_core::{Advice, ExternalMemory, HandleKind, HandleKinds, Memory, Result, Side, ensure, error};

use crate::context::Context;
use crate::driver::{CUdevice, CUdeviceptr, CUmem_advise, call};
use crate::external::{DESCRIPTORS, Mapping};

const DEVICE_BLOCK: u64 = 32 << 20;
/// Pinning takes about a millisecond a mebibyte.
const PINNED_BLOCK: u64 = 4 << 20;
const PINNED_SPARE: u64 = 64 << 20;
/// `CU_DEVICE_CPU`.
const HOST: CUdevice = -1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Managed,
    /// Page-locked host memory, which every context can use.
    Pinned {
        write_combined: bool,
    },
}

/// How another context gets access to an allocation.
#[derive(Clone)]
pub(crate) enum Sharing {
    /// Peer access, if it is device memory. The other kinds are open already.
    PeerAccess,
    /// A grant to that context's card. Virtual-memory mappings belong to no context, so peer access does not cover them.
    Mapping(Arc<Mapping>),
    /// It gets none: the memory is wrapped or imported, so the driver promises nothing.
    Closed,
}

/// One of the driver's allocations.
pub(crate) struct Block {
    pub(crate) address: CUdeviceptr,
    view: Option<HostView>,
    kind: Kind,
    context: Arc<Context>,
}

impl Block {
    pub(crate) fn new(context: &Arc<Context>, kind: Kind, size: u64) -> Result<Self> {
        let (driver, _current) = (context.driver, context.enter()?);
        let (mut address, mut host) = (0, ptr::null_mut());
        // SAFETY: the pointers are to locals, and the size is not 0.
        unsafe {
            match kind {
                Kind::Device => call!(driver, cuMemAlloc_v2(&mut address, size as usize))?,
                Kind::Managed => {
                    call!(
                        driver,
                        cuMemAllocManaged(
                            &mut address,
                            size as usize,
                            CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32
                        )
                    )?;
                    host = ptr::with_exposed_provenance_mut(address as usize);
                }
                Kind::Pinned { write_combined } => {
                    let caching = if write_combined { CU_MEMHOSTALLOC_WRITECOMBINED } else { 0 };
                    call!(
                        driver,
                        cuMemHostAlloc(
                            &mut host,
                            size as usize,
                            CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | caching
                        )
                    )?;
                }
            }
        }
        let mut view = NonNull::new(host.cast()).map(HostView::new);
        view.iter_mut().for_each(|view| view.cached = kind != Kind::Pinned { write_combined: true });
        let mut block = Self { address, view, kind, context: context.clone() };
        if let (Kind::Pinned { .. }, Some(view)) = (kind, view) {
            block.address = device_pointer(context, view.start)?;
        }
        Ok(block)
    }

    /// # Safety
    /// The block is pinned memory with room for `bytes` at `offset`, where nothing else uses it.
    pub(crate) unsafe fn write(&self, offset: u64, bytes: &[u8]) {
        let start = self.view.expect("the host reaches pinned memory").start;
        // SAFETY: the caller's promise.
        unsafe { start.add(offset as usize).as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
}

/// The address at which `context` sees pinned memory. It need not be the host's.
pub(crate) fn device_pointer(context: &Context, host: NonNull<u8>) -> Result<CUdeviceptr> {
    let (_current, mut address) = (context.enter()?, 0);
    // SAFETY: the result goes to a local, and the driver only looks `host` up.
    unsafe { call!(context.driver, cuMemHostGetDevicePointer_v2(&mut address, host.as_ptr().cast(), 0))? };
    Ok(address)
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: no work uses the memory any more, and each kind goes back the way that it came.
        self.context.release(|driver| unsafe {
            match (self.kind, self.view) {
                (Kind::Pinned { .. }, Some(view)) => call!(driver, cuMemFreeHost(view.start.as_ptr().cast())),
                _ => call!(driver, cuMemFree_v2(self.address)),
            }
        });
    }
}

/// The live allocations of a device, from their first address to their size.
type Directory = Mutex<BTreeMap<CUdeviceptr, u64>>;

pub(crate) struct Allocator {
    device: Arc<Arena<Block>>,
    upload: Arc<Arena<Block>>,
    readback: Arc<Arena<Block>>,
    directory: Arc<Directory>,
    context: Arc<Context>,
}

impl Allocator {
    pub(crate) fn new(context: &Arc<Context>) -> Self {
        let device = Arena::new(DEVICE_BLOCK, context.card.info.limits.max_buffer_size / 8);
        let [upload, readback] = [(); 2].map(|()| Arena::new(PINNED_BLOCK, PINNED_SPARE));
        Self { device, upload, readback, directory: Arc::default(), context: context.clone() }
    }

    pub(crate) fn allocate(&self, request: &AllocationRequest) -> Result<CudaAllocation> {
        let (kind, arena) = match request.memory {
            Memory::Device if request.exportable => return self.allocate_exportable(request),
            Memory::Device => (Kind::Device, &self.device),
            Memory::Upload => (Kind::Pinned { write_combined: true }, &self.upload),
            Memory::Shared if self.context.card.info.features.managed_memory => {
                return self.allocate_managed(request);
            }
            _ => (Kind::Pinned { write_combined: false }, &self.readback),
        };
        let piece = Arc::new(arena.take(request, |size| Block::new(&self.context, kind, size))?);
        Ok(self.place(piece.block(), piece.offset(), request, piece.clone()))
    }

    /// Advice applies to whole pages and attachment to whole allocations, so nothing is shared.
    fn allocate_managed(&self, request: &AllocationRequest) -> Result<CudaAllocation> {
        let (size, free) =
            (request.size + request.alignment.saturating_sub(256), self.context.heap_usage()?.free);
        // The driver would allow more, but paging on that scale can hang the card.
        ensure!(
            size <= free,
            OutOfMemory,
            "{size} bytes of managed memory exceed the {free} that the card has free"
        );
        let block = Arc::new(Block::new(&self.context, Kind::Managed, size)?);
        Ok(self.place(&block, 0, request, block.clone()))
    }

    /// A descriptor gives away a whole allocation, so nothing is shared. A mapping is aligned to its granularity.
    fn allocate_exportable(&self, request: &AllocationRequest) -> Result<CudaAllocation> {
        let mapping = Mapping::create(&self.context, request.size)?;
        let entry = self.list(mapping.address(), request.size, mapping.clone());
        let allocation = CudaAllocation::new(mapping.address(), None, Kind::Device, &self.context, entry);
        Ok(CudaAllocation { sharing: Sharing::Mapping(mapping), ..allocation })
    }

    fn place(
        &self,
        block: &Block,
        offset: u64,
        request: &AllocationRequest,
        owner: Arc<dyn Send + Sync>,
    ) -> CudaAllocation {
        let address = (block.address + offset).next_multiple_of(request.alignment);
        let mut view = block.view;
        if let Some(view) = &mut view {
            // SAFETY: the piece has room for the alignment, so the address lies in the block.
            view.start = unsafe { view.start.add((address - block.address) as usize) };
        }
        let entry = self.list(address, request.size, owner);
        CudaAllocation {
            base: block.address,
            ..CudaAllocation::new(address, view, block.kind, &self.context, entry)
        }
    }

    fn list(&self, address: CUdeviceptr, size: u64, owner: Arc<dyn Send + Sync>) -> Arc<DirectoryEntry> {
        self.directory.lock().insert(address, size);
        Arc::new(DirectoryEntry { address, directory: self.directory.clone(), _owner: owner })
    }

    /// The allocation of this device's that `address` lies in.
    pub(crate) fn find(&self, address: CUdeviceptr) -> Option<Range<u64>> {
        let (&start, &size) = self.directory.lock().range(..=address).next_back()?;
        Some(start..start + size).filter(|range| range.contains(&address))
    }

    pub(crate) fn trim(&self) {
        [&self.device, &self.upload, &self.readback].into_iter().for_each(|arena| arena.trim());
    }
}

/// Keeps an allocation's memory, and its entry in the directory.
struct DirectoryEntry {
    address: CUdeviceptr,
    directory: Arc<Directory>,
    _owner: Arc<dyn Send + Sync>,
}

impl Drop for DirectoryEntry {
    fn drop(&mut self) {
        self.directory.lock().remove(&self.address);
    }
}

pub(crate) struct CudaAllocation {
    pub(crate) address: CUdeviceptr,
    /// Where the driver's own allocation starts.
    pub(crate) base: CUdeviceptr,
    pub(crate) view: Option<HostView>,
    pub(crate) kind: Kind,
    pub(crate) sharing: Sharing,
    /// Set once the memory has been advised on, attached or exported. Another buffer would inherit that, so it is
    /// then never reused. Aliases share the flag.
    pub(crate) is_tainted: Arc<AtomicBool>,
    pub(crate) owner: Arc<dyn Send + Sync>,
    /// The context that the memory belongs to, which is not the importer's for a peer's memory.
    pub(crate) context: Arc<Context>,
}

impl CudaAllocation {
    pub(crate) fn new(
        address: CUdeviceptr,
        view: Option<HostView>,
        kind: Kind,
        context: &Arc<Context>,
        owner: Arc<dyn Send + Sync>,
    ) -> Self {
        let (sharing, is_tainted) = (Sharing::PeerAccess, Arc::default());
        Self { address, base: address, view, kind, sharing, is_tainted, owner, context: context.clone() }
    }

    /// The driver's device number for the host or for the card, as a place for managed memory.
    pub(crate) fn location(context: &Context, side: Side) -> CUdevice {
        if side == Side::Host { HOST } else { context.card.device }
    }
}

// SAFETY: the view is of the memory that `owner` keeps alive.
unsafe impl NativeAllocation for CudaAllocation {
    fn host_view(&self) -> Option<HostView> {
        self.view
    }

    fn device_address(&self) -> Result<u64> {
        Ok(self.address)
    }

    fn advise(&self, range: Range<u64>, advice: Advice) -> Result<()> {
        use CUmem_advise::*;
        if self.kind != Kind::Managed {
            return Ok(());
        }
        let (settings, side): (&[CUmem_advise], Side) = match advice {
            Advice::None => {
                (&[CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION], Side::Device)
            }
            Advice::ReadMostly => (&[CU_MEM_ADVISE_SET_READ_MOSTLY], Side::Device),
            Advice::Prefer(side) => (&[CU_MEM_ADVISE_SET_PREFERRED_LOCATION], side),
            other => return Err(error!(Unsupported, "the CUDA backend does not know {other:?}")),
        };
        self.is_tainted.store(true, Ordering::Relaxed);
        let (_current, location) = (self.context.enter()?, Self::location(&self.context, side));
        let (start, len) = (self.address + range.start, (range.end - range.start) as usize);
        // SAFETY: the range lies in this managed allocation.
        settings.iter().try_for_each(|&setting| unsafe {
            call!(self.context.driver, cuMemAdvise(start, len, setting, location))
        })
    }

    fn export_kinds(&self) -> HandleKinds {
        match &self.sharing {
            Sharing::Mapping(mapping) if mapping.is_exportable() => DESCRIPTORS,
            _ => HandleKinds::NONE,
        }
    }

    fn export(&self, kind: HandleKind) -> Result<ExternalMemory> {
        let Sharing::Mapping(mapping) = &self.sharing else {
            return Err(error!(Unsupported, "the memory gives no {kind}"));
        };
        self.is_tainted.store(true, Ordering::Relaxed);
        mapping.export()
    }

    fn is_reusable(&self) -> bool {
        !self.is_tainted.load(Ordering::Relaxed)
    }
}
