//! Working inside an application that uses CUDA itself.

use std::ffi::c_void;

use crossrhi::cuda;

use crate::argument::{OnRelease, RhiReleaseFn, required};
use crate::buffer::RhiBuffer;
use crate::device::{RhiDevice, RhiDeviceDesc};
use crate::embed::{RhiHandover, RhiSignal, RhiWrapDesc, buffers_of, wrap};
use crate::fence::RhiFence;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call};
use crate::stream::RhiStream;

/// Makes a device that works on an engine's `CUcontext`. `desc` and `release` may be null.
///
/// Ownership: uses it until `release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_cuda_adopt(
    handle: u64,
    desc: *const RhiDeviceDesc,
    release: RhiReleaseFn,
    user: *mut c_void,
    out: Option<&mut *mut RhiDevice>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the callback, the descriptor and the handle.
        unsafe {
            let ours = cuda::AdoptDesc::new(handle).on_release(OnRelease::new(release, user).into_closure());
            create(out, || cuda::adopt(ours.device(RhiDeviceDesc::read(desc)?)).map(RhiDevice::new))
        }
    })
}

/// Makes a buffer around an engine's memory.
///
/// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_cuda_wrap(
    device: Option<&RhiDevice>,
    desc: *const RhiWrapDesc,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its memory.
        unsafe { wrap(device, desc, out, cuda::wrap) }
    })
}

/// Makes a stream that submits to an engine's `CUstream`, or with 0 to the legacy default stream. `release` may be null.
///
/// Ownership: uses it until `release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_cuda_adopt_stream(
    device: Option<&RhiDevice>,
    handle: u64,
    release: RhiReleaseFn,
    user: *mut c_void,
    out: Option<&mut *mut RhiStream>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the callback and the handle.
        unsafe {
            let ours =
                cuda::AdoptStreamDesc::new(handle).on_release(OnRelease::new(release, user).into_closure());
            create(out, || cuda::adopt_stream(&required(device, "device")?.0, ours).map(RhiStream))
        }
    })
}

/// Gives a device's `CUcontext`.
///
/// Ownership: it is valid while the device is. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_cuda_context(device: Option<&RhiDevice>, out: Option<&mut u64>) -> RhiStatus {
    call(|| {
        *required(out, "out")? = cuda::device_handles(&required(device, "device")?.0)?.context;
        Ok(())
    })
}

/// Takes buffers over from the engine: their later uses follow what the `CUevent` has captured. It does not block.
/// `fence` may be null.
///
/// Ownership: the event may be reused at once, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_cuda_acquire(
    stream: Option<&RhiStream>,
    buffers: *const Option<&RhiBuffer>,
    count: usize,
    event: u64,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            // SAFETY: C vouches for the array, and for what is waited for.
            unsafe { cuda::acquire(&required(stream, "stream")?.0, &buffers_of(buffers, count)?, event) }
                .map(RhiFence)
        })
    })
}

/// Gives buffers back to the engine, after all their earlier uses. It does not block.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_cuda_release(
    stream: Option<&RhiStream>,
    buffers: *const Option<&RhiBuffer>,
    count: usize,
    out: Option<&mut *mut RhiHandover>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the array.
            let released =
                cuda::release(&required(stream, "stream")?.0, &unsafe { buffers_of(buffers, count) }?)?;
            Ok(RhiHandover::new(released, |signal| RhiSignal { handle: signal.handle(), value: 0 }))
        })
    })
}
