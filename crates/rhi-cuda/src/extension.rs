//! The parts of CUDA's memory interface that other backends have no counterpart for.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::sys::CUmemAttach_flags;
use rhi_core::backend::{native_allocation, native_device, native_queue, observe, record_native};
use rhi_core::{Access, Buffer, BufferSlice, CommandList, Device, Result, Stream, ensure};

use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{Code, call};
use crate::embed::Native;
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
    match stream {
        Some(stream) => attach_as(buffer, stream, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE),
        None => attach_as(buffer, &buffer.device().stream()?, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL),
    }
}

/// Tells the driver that only the host uses a buffer of managed memory, until [`attach`] gives it back to the device.
/// It blocks until the device is idle.
///
/// # Safety
/// Until then, no device's work uses the buffer. Mapping it is fine.
pub unsafe fn attach_to_host(buffer: &Buffer) -> Result<()> {
    attach_as(buffer, &buffer.device().stream()?, CUmemAttach_flags::CU_MEM_ATTACH_HOST)
}

fn attach_as(buffer: &Buffer, stream: &Stream, scope: CUmemAttach_flags) -> Result<()> {
    let (device, allocation) = (buffer.device(), native_allocation::<CudaAllocation>(buffer)?);
    ensure!(
        allocation.kind == Kind::Managed,
        Unsupported,
        "attach: only managed memory can be attached, which is Memory::Shared on a device with the feature managed_memory"
    );
    ensure!(
        stream.device() == device,
        InvalidUsage,
        "attach: the stream belongs to another device than the buffer"
    );
    // A lazy clear would run in a stream of its own, so it must come first.
    buffer.address()?;
    device.wait_idle()?;
    let queue: &CudaQueue = native_queue(stream)?;
    let attach = || {
        let current = queue.context.enter()?;
        allocation.is_tainted.store(true, Ordering::Relaxed);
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

/// As [`CommandList::prefetch`], but moves the pages to the card of `to`, which is any CUDA device. The list then
/// counts as reading the slice. It does nothing unless the slice is managed memory, and that card has such memory too.
pub fn prefetch<'a>(list: &mut CommandList, slice: impl Into<BufferSlice<'a>>, to: &Device) -> Result<()> {
    let (slice, card) = (slice.into(), &native_device::<CudaDevice>(to)?.context.card);
    native_device::<CudaDevice>(list.device())?;
    let (range, allocation) = (slice.range()?, native_allocation::<CudaAllocation>(slice.buffer())?);
    if allocation.kind != Kind::Managed || !card.info.features.managed_memory || range.is_empty() {
        return Ok(());
    }
    let command =
        Native::Prefetch(allocation.address + range.start..allocation.address + range.end, card.device);
    // SAFETY: the list is this backend's, and the command changes no byte.
    unsafe { record_native(list, &[(slice, Access::Read)], Arc::new(command)) }
}
