//! Mirrored arrays.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crossrhi::{Loan, Mirror, MirrorDesc, Place};
use parking_lot::Mutex;

use crate::argument::{Enum, Growing, Text, required, required_descriptor, value_of};
use crate::buffer::{RhiBuffer, RhiMemory};
use crate::device::RhiDevice;
use crate::handle::create;
use crate::host::{HostBytes, RhiHostDesc};
use crate::status::{RhiStatus, call, invalid};

/// Bytes with a side on the host and on any number of devices. They move only when a stale side is read.
pub struct RhiMirror(Mutex<State>);

struct State {
    mirror: Mirror<u8>,
    loan: Option<Loan<HostBytes>>,
}

/// What is done with one side of a mirror.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum RhiMirrorAccess {
    /// Brings the side up to date.
    Read = 0,
    /// Brings the side up to date, and makes the others stale.
    Write = 1,
    /// Makes the others stale, with no transfer. The side keeps what it last held, or is zeros.
    Overwrite = 2,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiMirrorAccess {
    type Value = Self;
    const NAME: &str = "RhiMirrorAccess";
    const VALUES: &[Self] = &[Self::Read, Self::Write, Self::Overwrite];
}

/// A new mirror.
#[repr(C)]
pub struct RhiMirrorDesc {
    struct_size: usize,
    size: usize,
    /// That of its devices' sides.
    memory: MaybeUninit<RhiMemory>,
    /// May be null.
    label: Text,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiMirrorDesc {}

/// Makes a mirror with no side yet, so its first access overwrites.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_mirror_create(
    desc: *const RhiMirrorDesc,
    out: Option<&mut *mut RhiMirror>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { required_descriptor(desc) }?;
            let ours = MirrorDesc::new(desc.size).memory(value_of(&desc.memory)?);
            let mirror =
                Mirror::new_with(&desc.label.optional("label")?.into_iter().fold(ours, MirrorDesc::label))?;
            Ok(RhiMirror(Mutex::new(State { mirror, loan: None })))
        })
    })
}

/// Gives the side on a device, and does not wait for its transfer. Work that writes the buffer makes it the only valid side.
///
/// Ownership: you release `*out`. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_mirror_buffer(
    mirror: Option<&RhiMirror>,
    device: Option<&RhiDevice>,
    access: MaybeUninit<RhiMirrorAccess>,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            let (device, mirror) =
                (&required(device, "device")?.0, &mut required(mirror, "mirror")?.0.lock().mirror);
            let side = match value_of(&access)? {
                RhiMirrorAccess::Read => mirror.read(device),
                RhiMirrorAccess::Write => mirror.write(device),
                RhiMirrorAccess::Overwrite => mirror.overwrite(device),
            };
            side.map(RhiBuffer)
        })
    })
}

/// Points to the host's side, which is aligned as `malloc`'s memory is. It blocks if that side must be read back.
///
/// Ownership: `*data` is valid until host memory is lent or taken back, or the mirror has gone. Ask again after using
/// another side. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_mirror_host(
    mirror: Option<&RhiMirror>,
    access: MaybeUninit<RhiMirrorAccess>,
    data: Option<&mut *mut c_void>,
) -> RhiStatus {
    call(|| {
        let (data, mirror) = (required(data, "data")?, &mut required(mirror, "mirror")?.0.lock().mirror);
        *data = match value_of(&access)? {
            RhiMirrorAccess::Read => mirror.read_host()?.as_ptr().cast_mut().cast(),
            RhiMirrorAccess::Write => mirror.write_host()?.as_mut_ptr().cast(),
            RhiMirrorAccess::Overwrite => mirror.overwrite_host()?.as_mut_ptr().cast(),
        };
        Ok(())
    })
}

/// Makes the application's memory the host's side, and the only valid one. It has exactly the mirror's size.
///
/// Ownership: keeps the memory until `desc->release` is called, when it is taken back or the mirror has gone. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_mirror_lend_host(
    mirror: Option<&RhiMirror>,
    desc: *const RhiHostDesc,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its memory.
        let lent = unsafe { HostBytes::new(desc, 0) }?;
        let mut state = required(mirror, "mirror")?.0.lock();
        let outcome = state.mirror.lend_host(lent).map(|loan| state.loan = Some(loan));
        // A refusal calls the callback, which may use the mirror.
        drop(state);
        Ok(outcome?)
    })
}

/// Brings lent host memory up to date, and removes that side.
///
/// Ownership: gives the memory back. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_mirror_take_back_host(mirror: Option<&RhiMirror>) -> RhiStatus {
    call(|| {
        let mut state = required(mirror, "mirror")?.0.lock();
        let loan =
            state.loan.take().ok_or_else(|| invalid(format_args!("the mirror has no lent host memory")))?;
        let outcome = state.mirror.take_back_host(loan).map_err(|refused| {
            let error = refused.error().clone();
            state.loan = Some(refused.into_inner());
            error
        });
        drop(state);
        outcome.map(drop)
    })
}

/// Tells whether the side on a device is up to date, or with a null `device` the host's.
///
/// Ownership: borrows. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_mirror_is_valid(
    mirror: Option<&RhiMirror>,
    device: Option<&RhiDevice>,
    out: Option<&mut bool>,
) -> RhiStatus {
    call(|| {
        let place = device.map_or(Place::Host, |device| Place::from(&device.0));
        *required(out, "out")? = required(mirror, "mirror")?.0.lock().mirror.is_valid(place);
        Ok(())
    })
}

/// Tells how many transfers have brought a side up to date.
///
/// Ownership: borrows. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_mirror_transfers(mirror: Option<&RhiMirror>, out: Option<&mut u64>) -> RhiStatus {
    call(|| {
        *required(out, "out")? = required(mirror, "mirror")?.0.lock().mirror.transfers();
        Ok(())
    })
}
