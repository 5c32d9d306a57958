//! Working inside an application that uses HSA itself.

use std::ffi::c_void;

use crossrhi::hsa;

use crate::argument::{Growing, OnRelease, RhiReleaseFn, answer, required};
use crate::buffer::RhiBuffer;
use crate::device::{RhiDevice, RhiDeviceDesc};
use crate::embed::{RhiHandover, RhiSignal, RhiWrapDesc, buffers_of, wrap};
use crate::fence::RhiFence;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call};
use crate::stream::RhiStream;

/// Makes a device that works on an engine's `hsa_agent_t`. `desc` and `release` may be null.
///
/// Ownership: uses it until `release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_hsa_adopt(
    handle: u64,
    desc: *const RhiDeviceDesc,
    release: RhiReleaseFn,
    user: *mut c_void,
    out: Option<&mut *mut RhiDevice>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the callback, the descriptor and the handle.
        unsafe {
            let ours = hsa::AdoptDesc::new(handle).on_release(OnRelease::new(release, user).into_closure());
            create(out, || hsa::adopt(ours.device(RhiDeviceDesc::read(desc)?)).map(RhiDevice::new))
        }
    })
}

/// Makes a buffer around an engine's memory.
///
/// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_hsa_wrap(
    device: Option<&RhiDevice>,
    desc: *const RhiWrapDesc,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its memory.
        unsafe { wrap(device, desc, out, hsa::wrap) }
    })
}

/// A device's agents and memory pools.
#[repr(C)]
pub struct RhiHsaHandles {
    struct_size: usize,
    agent: u64,
    host_agent: u64,
    device_pool: u64,
    host_pool: u64,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiHsaHandles {}

/// Gives a device's handles. Set `out->struct_size` first.
///
/// Ownership: they are valid while the device is. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_hsa_handles(device: Option<&RhiDevice>, out: *mut RhiHsaHandles) -> RhiStatus {
    call(|| {
        let hsa::DeviceHandles { agent, host_agent, device_pool, host_pool, .. } =
            hsa::device_handles(&required(device, "device")?.0)?;
        // SAFETY: C vouches for the structure.
        unsafe { answer(out, RhiHsaHandles { struct_size: 0, agent, host_agent, device_pool, host_pool }) }
    })
}

/// Takes buffers over from the engine: their later uses follow the moment when the `hsa_signal_t` is 0. It does not block.
/// `fence` may be null.
///
/// Ownership: uses the signal until `*fence` has ended, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_hsa_acquire(
    stream: Option<&RhiStream>,
    buffers: *const Option<&RhiBuffer>,
    count: usize,
    signal: u64,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            // SAFETY: C vouches for the array, and for what is waited for.
            unsafe { hsa::acquire(&required(stream, "stream")?.0, &buffers_of(buffers, count)?, signal) }
                .map(RhiFence)
        })
    })
}

/// Gives buffers back to the engine, after all their earlier uses. It does not block.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_hsa_release(
    stream: Option<&RhiStream>,
    buffers: *const Option<&RhiBuffer>,
    count: usize,
    out: Option<&mut *mut RhiHandover>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the array.
            let released =
                hsa::release(&required(stream, "stream")?.0, &unsafe { buffers_of(buffers, count) }?)?;
            Ok(RhiHandover::new(released, |signal| RhiSignal { handle: signal.handle(), value: 0 }))
        })
    })
}
