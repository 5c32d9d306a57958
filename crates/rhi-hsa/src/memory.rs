//! Device and host memory, cut from blocks because each of ROCr's own allocations is a system call or three.

use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use rhi_core::backend::{AllocationRequest, Arena, HostView, NativeAllocation, Piece, driver_call};
use rhi_core::{HandleKind, HandleKinds, Memory, Result, ensure};

use crate::agent::Gpu;
use crate::pool::{Pool, PoolKind};
use crate::runtime::{address, call, log, pointer};
use crate::sys::{hsa_agent_t, hsa_amd_memory_pool_flag_t as Flag, hsa_status_t as Status};

const DEVICE_BLOCK: u64 = 32 << 20;
const HOST_BLOCK: u64 = 4 << 20;
const HOST_SPARE: u64 = 64 << 20;
const SCRATCH_BLOCK: u64 = 2 << 20;
/// ROCr cuts allocations of up to this size from blocks that it shares out and reuses. A dma-buf is a whole
/// block, so exportable memory must be larger, or its importer would reach other buffers.
const ROCR_BLOCK: u64 = 2 << 20;

/// One of ROCr's allocations. The host and every GPU see it at the same address, if at all.
pub(crate) struct Block {
    pub(crate) address: u64,
    pub(crate) size: u64,
    pool: Pool,
    /// The GPUs that reach it.
    granted: Mutex<Vec<hsa_agent_t>>,
    gpu: Arc<Gpu>,
}

impl Block {
    /// `size` bytes that `gpu` reaches.
    pub(crate) fn new(gpu: &Arc<Gpu>, pool: Pool, size: u64) -> Result<Self> {
        ensure!(size <= pool.size, OutOfMemory, "{size} bytes exceed the pool's {}", pool.size);
        let (_call, mut start) = (driver_call()?, std::ptr::null_mut());
        // SAFETY: the pointer is to a local, and the size is not 0.
        let mut allocate = |flag: Flag| unsafe {
            (gpu.runtime.hsa_amd_memory_pool_allocate)(pool.raw, size as usize, flag.0, &mut start)
        };
        // Newer GPUs read kernel arguments only from executable memory. ROCr up to 6.1, which knows none of
        // them, refuses the flag.
        let status = (pool.kind == PoolKind::Kernarg)
            .then(|| allocate(Flag::HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG))
            .filter(|&status| status != Status::HSA_STATUS_ERROR_INVALID_ARGUMENT)
            .unwrap_or_else(|| allocate(Flag::HSA_AMD_MEMORY_POOL_STANDARD_FLAG));
        gpu.runtime.check("hsa_amd_memory_pool_allocate", status)?;
        *gpu.runtime.held.lock().entry(pool.raw.handle).or_default() += size;
        let granted = Mutex::new(gpu.is(pool.owner).then_some(gpu.raw).into_iter().collect());
        let block = Self { address: address(start), size, pool, granted, gpu: gpu.clone() };
        block.grant(gpu).map(|()| block)
    }

    /// Lets `gpu` reach the block too. ROCr replaces the list, so all earlier grants are named again.
    pub(crate) fn grant(&self, gpu: &Gpu) -> Result<()> {
        let mut granted = self.granted.lock();
        if !granted.iter().any(|&agent| gpu.is(agent)) {
            let agents = [&granted[..], &[gpu.raw]].concat();
            let (count, no_flags) = (agents.len() as u32, std::ptr::null());
            // SAFETY: this is the start of a live allocation, and the list has `count` agents.
            unsafe {
                call!(
                    gpu.runtime,
                    hsa_amd_agents_allow_access(count, agents.as_ptr(), no_flags, pointer(self.address))
                )?
            };
            *granted = agents;
        }
        Ok(())
    }

    fn place(&self) -> Place {
        if self.pool.on_host { Place::Host } else { Place::Gpu(self.pool.owner) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (Ok(_call), runtime) = (driver_call(), &self.gpu.runtime) else { return };
        // SAFETY: no work uses the memory any more.
        log(unsafe { call!(runtime, hsa_amd_memory_pool_free(pointer(self.address))) });
        runtime.held.lock().entry(self.pool.raw.handle).and_modify(|held| *held -= self.size);
    }
}

pub(crate) struct Allocator {
    device: Arc<Arena<Block>>,
    host: Arc<Arena<Block>>,
    /// The streams' own memory. A poll or a wait gives it back and must not block, so these keep their empty blocks.
    device_scratch: Arc<Arena<Block>>,
    host_scratch: Arc<Arena<Block>>,
    gpu: Arc<Gpu>,
}

impl Allocator {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        let (device, host) =
            (Arena::new(DEVICE_BLOCK, gpu.local.size / 8), Arena::new(HOST_BLOCK, HOST_SPARE));
        let [device_scratch, host_scratch] = [(); 2].map(|()| Arena::new(SCRATCH_BLOCK, u64::MAX));
        Self { device, host, device_scratch, host_scratch, gpu: gpu.clone() }
    }

    /// ROCr has no write-combined memory, so all kinds that the host reaches are one.
    pub(crate) fn allocate(&self, request: &AllocationRequest) -> Result<HsaAllocation> {
        let on_device = request.memory == Memory::Device;
        if on_device && request.exportable {
            return self.allocate_exportable(request.size);
        }
        let (arena, pool) =
            if on_device { (&self.device, self.gpu.local) } else { (&self.host, self.gpu.host) };
        let piece = arena.take(request, |size| Block::new(&self.gpu, pool, size))?;
        let address = start_of(&piece).next_multiple_of(request.alignment);
        let view = NonNull::new(pointer(address).cast()).filter(|_| !on_device).map(HostView::new);
        let (place, gpu) = (piece.block().place(), self.gpu.clone());
        Ok(HsaAllocation {
            address,
            view,
            place,
            is_fine_grained: false,
            backing: Backing::Piece(Arc::new(piece)),
            gpu,
        })
    }

    fn allocate_exportable(&self, size: u64) -> Result<HsaAllocation> {
        let block =
            Block::new(&self.gpu, self.gpu.local, size.max(ROCR_BLOCK + 1).next_multiple_of(ROCR_BLOCK))?;
        let (address, place, gpu) = (block.address, block.place(), self.gpu.clone());
        Ok(HsaAllocation {
            address,
            view: None,
            place,
            is_fine_grained: false,
            backing: Backing::Exportable(Arc::new(block)),
            gpu,
        })
    }

    /// Host memory for a stream's own use.
    pub(crate) fn host_scratch(&self, size: u64) -> Result<Piece<Block>> {
        self.host_scratch.take_bytes(size, 1, |size| Block::new(&self.gpu, self.gpu.host, size))
    }

    /// Device memory for a stream's own use.
    pub(crate) fn device_scratch(&self, size: u64) -> Result<Piece<Block>> {
        self.device_scratch.take_bytes(size, 1, |size| {
            // The empty blocks have the wrong sizes, and would pile up.
            self.device_scratch.trim();
            Block::new(&self.gpu, self.gpu.local, size)
        })
    }

    pub(crate) fn trim(&self) {
        for arena in [&self.device, &self.host, &self.device_scratch, &self.host_scratch] {
            arena.trim();
        }
    }
}

pub(crate) fn start_of(piece: &Piece<Block>) -> u64 {
    piece.block().address + piece.offset()
}

/// Where memory lies, which decides the engine that copies it.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Host,
    Gpu(hsa_agent_t),
}

/// What keeps an allocation's memory, and which GPUs reach it.
#[derive(Clone)]
pub(crate) enum Backing {
    /// The GPUs that have been granted its block.
    Piece(Arc<Piece<Block>>),
    /// As for a piece.
    Exportable(Arc<Block>),
    /// Every GPU.
    Locked { _pages: Arc<dyn Send + Sync> },
    /// Only the GPU that it was made for. A grant replaces the list of GPUs, and we do not know the present one.
    Foreign { _owner: Arc<dyn Send + Sync> },
}

#[derive(Clone)]
pub(crate) struct HsaAllocation {
    /// As GPUs see it, which for locked memory is not as the host does.
    pub(crate) address: u64,
    pub(crate) view: Option<HostView>,
    pub(crate) place: Place,
    /// The application has made it fine-grained, so a GPU sends its atomics out to the memory's owner.
    pub(crate) is_fine_grained: bool,
    pub(crate) backing: Backing,
    /// The GPU that it was made for, which is not the importer for a peer's memory.
    pub(crate) gpu: Arc<Gpu>,
}

impl HsaAllocation {
    /// Whether `gpu`'s atomics on this memory may have to cross PCIe, where those that it lacks do nothing.
    pub(crate) fn loses_atomics_of(&self, gpu: &Gpu) -> bool {
        self.is_fine_grained && !gpu.full_profile && !matches!(self.place, Place::Gpu(owner) if gpu.is(owner))
    }
}

// SAFETY: the view is of the memory that `backing` keeps alive.
unsafe impl NativeAllocation for HsaAllocation {
    fn host_view(&self) -> Option<HostView> {
        self.view
    }

    fn device_address(&self) -> Result<u64> {
        Ok(self.address)
    }

    fn export_kinds(&self) -> HandleKinds {
        matches!(self.backing, Backing::Exportable(_)).then_some(HandleKind::DmaBuf).into_iter().collect()
    }

    #[cfg(unix)]
    fn export(&self, kind: HandleKind) -> Result<rhi_core::ExternalMemory> {
        match &self.backing {
            Backing::Exportable(block) if kind == HandleKind::DmaBuf => {
                crate::dma_buf::export(&self.gpu, block)
            }
            _ => Err(rhi_core::error!(Unsupported, "the memory gives no {kind}")),
        }
    }
}
