//! A backend whose host mappings are never coherent, and which has only the required methods.
//!
//! Each allocation exists twice. Commands work on the device's copy and the host sees the other, and
//! only a flush or an invalidation moves bytes between them, in whole atoms. So a missing call, or one
//! that takes a neighbour's bytes along, shows as wrong data.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crossrhi::{AdapterInfo, HeapUsage, HostBuffer, Memory, Result};
use parking_lot::Mutex;
use rhi_core::backend::{
    AllocationRequest, Backend, Command, HostView, NativeAdapter, NativeAllocation, NativeDevice,
    NativeQueue, Options, Profile, Program, QueueRequest, Slot, Submission, downcast,
};
use rhi_core::error;

use crate::check::indices;

/// The unit of flushing and invalidating.
pub(crate) const ATOM: u64 = 64;

pub(crate) struct Incoherent;

struct Allocation {
    device: Mutex<Vec<u8>>,
    host: Option<HostBuffer>,
    cached: bool,
}

/// Runs each program inside `submit`.
#[derive(Default)]
struct Queue(AtomicU64);

impl Backend for Incoherent {
    fn name(&self) -> &'static str {
        "incoherent"
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        Ok(vec![Ok(Arc::new(Self))])
    }
}

// SAFETY: the host meets the default limits, and no kernel can be loaded.
unsafe impl NativeAdapter for Incoherent {
    fn info(&self) -> &AdapterInfo {
        static INFO: LazyLock<AdapterInfo> = LazyLock::new(|| {
            let mut info = AdapterInfo::default();
            info.backend = Incoherent.name();
            info
        });
        &INFO
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        Err(error!(Unsupported, "this backend counts no memory"))
    }

    fn open(&self, _: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(Box::new(Self))
    }
}

// SAFETY: each allocation owns whole pages, which meets the default limit on alignment.
unsafe impl NativeDevice for Incoherent {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        let size = request.size.next_multiple_of(ATOM);
        let mut host = (request.memory != Memory::Device).then(|| HostBuffer::new(size)).transpose()?;
        host.iter_mut().for_each(|host| host.fill(0xaa));
        let device = Mutex::new(vec![0xdd; size as usize]);
        Ok(Box::new(Allocation { device, host, cached: request.memory != Memory::Upload }))
    }

    fn create_queue(&self, _: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        Ok(Box::new(Queue::default()))
    }
}

impl Allocation {
    /// Calls `exchange` with the host's copy and the device's of the atoms that `range` touches.
    fn atoms(&self, range: Range<u64>, exchange: impl FnOnce(*mut u8, &mut [u8])) -> Result<()> {
        let host = self.host.as_ref().ok_or_else(|| error!(Driver, "the memory is not mapped"))?;
        let atoms = indices(range.start / ATOM * ATOM..range.end.next_multiple_of(ATOM));
        exchange(host.as_non_null().as_ptr().wrapping_add(atoms.start), &mut self.device.lock()[atoms]);
        Ok(())
    }
}

// SAFETY: the view is of `host`, which is as long as the allocation and lives as long.
unsafe impl NativeAllocation for Allocation {
    fn host_view(&self) -> Option<HostView> {
        let mut view = HostView::new(self.host.as_ref()?.as_non_null());
        (view.atom, view.cached) = (Some(ATOM), self.cached);
        Some(view)
    }

    fn device_address(&self) -> Result<u64> {
        Err(error!(Unsupported, "this backend has no addresses"))
    }

    fn flush(&self, range: Range<u64>) -> Result<()> {
        // SAFETY: both copies have these atoms, and core has claimed them for the host to write.
        self.atoms(range, |host, device| unsafe {
            host.copy_to_nonoverlapping(device.as_mut_ptr(), device.len())
        })
    }

    fn invalidate(&self, range: Range<u64>) -> Result<()> {
        self.atoms(range, |host, device| {
            for (index, &byte) in device.iter().enumerate() {
                // SAFETY: both copies have these atoms, and core has claimed them. Other readers may
                // hold them too, but then they are up to date and nothing is written.
                unsafe {
                    if host.add(index).read() != byte {
                        host.add(index).write(byte);
                    }
                }
            }
        })
    }
}

fn memory(program: &Program, slot: Slot) -> Result<&Mutex<Vec<u8>>> {
    Ok(&downcast::<Allocation>(program.allocation(slot))?.device)
}

fn copy(program: &Program, src: (Slot, Range<u64>), dst: (Slot, Range<u64>)) -> Result<()> {
    let bytes = memory(program, src.0)?.lock()[indices(src.1)].to_vec();
    memory(program, dst.0)?.lock()[indices(dst.1)].copy_from_slice(&bytes);
    Ok(())
}

// SAFETY: the work has ended before its value is stored, and no program is kept.
unsafe impl NativeQueue for Queue {
    unsafe fn submit(&self, &Submission { program, value, .. }: &Submission<'_>) -> Result<()> {
        for command in program.commands() {
            match command {
                Command::Copy { src, dst } => {
                    copy(program, (src.slot, src.range()), (dst.slot, dst.range()))?
                }
                Command::CopyRegion(index) => {
                    let [src, dst] = program.regions(*index);
                    let mut rows = src.1.rows().zip(dst.1.rows());
                    rows.try_for_each(|(from, to)| copy(program, (src.0, from), (dst.0, to)))?;
                }
                Command::Fill { dst, pattern, .. } => {
                    let mut bytes = memory(program, dst.slot)?.lock();
                    let pieces = bytes[indices(dst.range())].chunks_mut(pattern.len());
                    pieces.for_each(|piece| piece.copy_from_slice(&pattern[..piece.len()]));
                }
                Command::Barrier | Command::BeginScope(_) | Command::EndScope => {}
                other => return Err(error!(Unsupported, "this backend cannot run {other:?}")),
            }
        }
        self.0.store(value, Ordering::Release);
        Ok(())
    }

    fn wait(&self, _: u64, _: Duration) -> Result<u64> {
        Ok(self.0.load(Ordering::Acquire))
    }
}
