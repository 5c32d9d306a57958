//! The parts of CUDA's memory interface that other backends have no counterpart for.

use std::ops::Range;
use std::sync::atomic::Ordering;

use cudarc::driver::sys::CUmemAttach_flags;
use rhi_core::backend::{native_allocation, native_device, native_queue, observe};
use rhi_core::{Buffer, Device, Result, Stream, ensure};

use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{Code, call};
use crate::memory::{CudaAllocation, Kind};
use crate::stream::CudaQueue;

/// The addresses of the allocation that `address` lies in.
///
/// For one of `device`'s buffers, that starts at the buffer's [address](Buffer::address) and may be
/// rounded up from its size. For any other device memory, it is the driver's answer.
pub fn allocation_at(device: &Device, address: u64) -> Result<Range<u64>> {
    let CudaDevice { allocator, context, .. } = native_device(device)?;
    observe(device, allocator.find(address).map_or_else(|| mapped_range(context, address), Ok))
}

/// The driver's allocation or mapping that `address` lies in.
pub(crate) fn mapped_range(context: &Context, address: u64) -> Result<Range<u64>> {
    let (_current, mut base, mut size) = (context.enter()?, 0, 0);
    // SAFETY: the results go to locals, and the driver only looks the address up.
    let code = unsafe { (context.driver.cuMemGetAddressRange_v2)(&mut base, &mut size, address) };
    ensure!(
        ![Code::NOT_FOUND, Code::INVALID_VALUE].contains(&code),
        InvalidUsage,
        "{address:#x} lies in no CUDA allocation"
    );
    context.driver.check("cuMemGetAddressRange_v2", code).map(|()| base..base + size as u64)
}

/// Tells the driver that the device uses a buffer of managed memory only in `stream`, or, given `None`,
/// in any stream again. It blocks until the device is idle. The driver refuses the legacy default stream.
///
/// # Safety
/// Until the buffer is attached anew or the stream is dropped, the only device work that uses the buffer
/// is in lists submitted to `stream`. Mapping it is fine. Uploads, tickets and copies may use other streams.
pub unsafe fn attach(buffer: &Buffer, stream: Option<&Stream>) -> Result<()> {
    let (device, allocation) = (buffer.device(), native_allocation::<CudaAllocation>(buffer)?);
    ensure!(
        allocation.kind == Kind::Managed,
        Unsupported,
        "attach: only managed memory can be attached, which is Memory::Shared on a device with the feature managed_memory"
    );
    let (stream, scope) = match stream {
        Some(stream) => (stream.clone(), CUmemAttach_flags::CU_MEM_ATTACH_SINGLE),
        None => (device.stream()?, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL),
    };
    ensure!(
        stream.device() == device,
        InvalidUsage,
        "attach: the stream belongs to another device than the buffer"
    );
    // A lazy clear would run in a stream of its own, so it must come first.
    buffer.address()?;
    device.wait_idle()?;
    let queue: &CudaQueue = native_queue(&stream)?;
    let attach = || {
        let current = queue.context.enter()?;
        allocation.marked.store(true, Ordering::Relaxed);
        // SAFETY: this is the start of a managed allocation, which outlives the operation, since that is waited for.
        unsafe {
            call!(
                queue.context.driver,
                cuStreamAttachMemAsync(queue.raw(), allocation.base, 0, scope as u32)
            )?
        };
        queue.synchronize(&current)
    };
    observe(device, attach())
}
