//! Lending the application's host memory to devices.

use std::ffi::c_void;
use std::ptr::NonNull;

use crossrhi::{ExternalMemory, HostPointer, MemoryHandle, Registered, Result, Schedule};
use parking_lot::Mutex;

use crate::argument::{Growing, OnRelease, RhiReleaseFn, bytes, check_flags, required, required_descriptor};
use crate::buffer::{RhiBuffer, RhiSlice};
use crate::device::RhiDevice;
use crate::fence::RhiFence;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call};

/// The memory cannot be written, as a file's read-only mapping. Only `rhi_buffer_from_host` takes such memory.
pub const RHI_HOST_READ_ONLY: u64 = 1;

/// The application's host memory, which is initialised.
#[repr(C)]
pub struct RhiHostDesc {
    struct_size: usize,
    data: *mut c_void,
    size: u64,
    /// `RHI_HOST_` bits.
    flags: u64,
    /// Called once when the last user has gone, or the call is refused. May be null.
    release: RhiReleaseFn,
    user: *mut c_void,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiHostDesc {}

/// Bytes that C has lent. Dropping this gives them back.
pub(crate) struct HostBytes {
    start: NonNull<u8>,
    size: usize,
    is_read_only: bool,
    _release: OnRelease,
}

// SAFETY: C has given the bytes up until the callback.
unsafe impl Send for HostBytes {}
// SAFETY: a shared reference only reads.
unsafe impl Sync for HostBytes {}

impl HostBytes {
    /// # Safety
    /// `desc` is null, or describes memory that is ours until its callback.
    pub(crate) unsafe fn new(desc: *const RhiHostDesc, allowed_flags: u64) -> Result<Self> {
        // SAFETY: the caller vouches for the descriptor, its callback and its bytes.
        let (flags, release, lent) = unsafe {
            let RhiHostDesc { data, size, flags, release, user, .. } = required_descriptor(desc)?;
            (flags, OnRelease::new(release, user), bytes(data, size, "data").map(|lent| (data, lent.len())))
        };
        let (data, size) = check_flags(flags, allowed_flags).and(lent)?;
        let start = NonNull::new(data.cast()).unwrap_or(NonNull::dangling());
        Ok(Self { start, size, is_read_only: flags & RHI_HOST_READ_ONLY != 0, _release: release })
    }
}

impl AsRef<[u8]> for HostBytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: see `new`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.size) }
    }
}

impl AsMut<[u8]> for HostBytes {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: see `new`. Those who call this allow no read-only memory.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.size) }
    }
}

/// Makes a buffer of `RHI_MEMORY_SHARED` around host memory, which kernels and copies then use in place. Map it to order the
/// host's own uses. For a GPU, the memory is whole pages, and for the CPU it starts at a multiple of 16.
///
/// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_buffer_from_host(
    device: Option<&RhiDevice>,
    desc: *const RhiHostDesc,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its memory.
        let lent = unsafe { HostBytes::new(desc, RHI_HOST_READ_ONLY) };
        create(out, || {
            let lent = lent?;
            let HostBytes { start, size, is_read_only, .. } = lent;
            let release = move || drop(lent);
            let pointer = if is_read_only {
                HostPointer::read_only(start, release)
            } else {
                HostPointer::new(start, release)
            };
            let memory = ExternalMemory::new(MemoryHandle::HostPointer(pointer), size as u64);
            // SAFETY: C vouches for the memory, and orders its own uses.
            unsafe { required(device, "device")?.0.import(memory) }.map(RhiBuffer)
        })
    })
}

/// Host memory at any address, which one device copies to and from by itself.
pub struct RhiRegistration(Mutex<Registered<u8, HostBytes>>);

/// Registers host memory with a device. That is slow, so do it once for many transfers.
///
/// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_registration_create(
    device: Option<&RhiDevice>,
    desc: *const RhiHostDesc,
    out: Option<&mut *mut RhiRegistration>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its memory.
        let lent = unsafe { HostBytes::new(desc, 0) };
        create(out, || {
            Ok(RhiRegistration(Mutex::new(Registered::new(lent?, &required(device, "device")?.0)?)))
        })
    })
}

/// Starts copying the registered bytes from `offset` on to `dst`. `fence` may be null.
///
/// Ownership: the memory is the device's until `rhi_registration_wait`, and you release `*fence`. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_registration_upload(
    registration: Option<&RhiRegistration>,
    offset: u64,
    dst: RhiSlice<'_>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            required(registration, "registration")?
                .0
                .lock()
                .upload(offset, dst.get("dst")?, &Schedule::new())
                .map(RhiFence)
        })
    })
}

/// Starts copying `src` to the registered bytes from `offset` on. `fence` may be null.
///
/// Ownership: the memory is the device's until `rhi_registration_wait`, and you release `*fence`. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_registration_readback(
    registration: Option<&RhiRegistration>,
    src: RhiSlice<'_>,
    offset: u64,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            required(registration, "registration")?
                .0
                .lock()
                .readback(src.get("src")?, offset, &Schedule::new())
                .map(RhiFence)
        })
    })
}

/// Blocks until the transfers have ended. Only this completes a readback: its fence does not cover the memory's first and last page.
///
/// Ownership: the memory is the host's until the next transfer. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_registration_wait(registration: Option<&RhiRegistration>) -> RhiStatus {
    call(|| required(registration, "registration")?.0.lock().get_mut().map(drop))
}
