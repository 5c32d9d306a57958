//! What the backends share for working inside an engine.

use std::ffi::c_void;

use crossrhi::{Buffer, Device, Released, Result, cuda::WrapDesc};

use crate::argument::{Growing, OnRelease, RhiReleaseFn, Text, array, required, required_descriptor};
use crate::buffer::RhiBuffer;
use crate::device::RhiDevice;
use crate::fence::RhiFence;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call, invalid};

/// An engine's memory on CUDA or HSA, which is never cleared or freed.
#[repr(C)]
pub struct RhiWrapDesc {
    struct_size: usize,
    /// A multiple of 16, in any part of one allocation.
    address: u64,
    size: u64,
    /// May be null.
    label: Text,
    /// Called once when the last user has gone, or the call is refused. May be null.
    release: RhiReleaseFn,
    user: *mut c_void,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiWrapDesc {}

/// # Safety
/// `desc` is null, or describes memory as the backend's `wrap` asks.
pub(crate) unsafe fn wrap(
    device: Option<&RhiDevice>,
    desc: *const RhiWrapDesc,
    out: Option<&mut *mut RhiBuffer>,
    wrap: unsafe fn(&Device, WrapDesc<'_>) -> Result<Buffer>,
) -> Result<()> {
    // SAFETY: the caller vouches for the descriptor and its callback.
    let lent =
        unsafe { required_descriptor(desc).map(|desc| (OnRelease::new(desc.release, desc.user), desc)) };
    create(out, || {
        let (release, desc) = lent?;
        let ours = WrapDesc::new(desc.address, desc.size).on_release(release.into_closure());
        let ours = desc.label.optional("label")?.into_iter().fold(ours, WrapDesc::label);
        // SAFETY: the caller vouches for the memory.
        unsafe { wrap(&required(device, "device")?.0, ours) }.map(RhiBuffer)
    })
}

/// # Safety
/// As for [`array`].
pub(crate) unsafe fn buffers_of(buffers: *const Option<&RhiBuffer>, count: usize) -> Result<Vec<&Buffer>> {
    // SAFETY: the caller's promise is the same.
    let buffers = unsafe { array(buffers, count, "buffers") }?.iter().enumerate();
    buffers
        .map(|(index, buffer)| {
            buffer.map(|it| &it.0).ok_or_else(|| invalid(format_args!("`buffers[{index}]` is null")))
        })
        .collect()
}

/// Buffers on their way back to an engine. It owns the signal that the engine waits for.
pub struct RhiHandover {
    signal: RhiSignal,
    submitted: crossrhi::Fence,
    outcome: crossrhi::Fence,
    _released: Box<dyn Send + Sync>,
}

/// What one API's work signals and another's waits for.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RhiSignal {
    /// A timeline `VkSemaphore`, a `CUevent` or an `hsa_signal_t`.
    pub(crate) handle: u64,
    /// A semaphore's value. CUDA and HSA have none.
    pub(crate) value: u64,
}

impl RhiHandover {
    pub(crate) fn new<S: Send + Sync + 'static>(released: Released<S>, signal: fn(&S) -> RhiSignal) -> Self {
        let (submitted, outcome) = (released.submitted().clone(), released.fence().clone());
        Self { signal: signal(released.signal()), submitted, outcome, _released: Box::new(released) }
    }
}

/// Blocks until the driver has all the work before a handover, which is usually so already, and gives the signal that follows that work.
/// The signal comes even if the work fails. `fence`, which may be null, tells how it went.
///
/// Ownership: the signal is valid while the handover and its stream are, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_handover_signal(
    handover: Option<&RhiHandover>,
    out: Option<&mut RhiSignal>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            let (handover, out) = (required(handover, "handover")?, required(out, "out")?);
            handover.submitted.wait()?;
            *out = handover.signal;
            Ok(RhiFence(handover.outcome.clone()))
        })
    })
}
