//! The functions that the library exports.

#![allow(non_snake_case)]

use std::ffi::{c_int, c_ulong, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use sim_model::control::{Visit, hand};

use crate::call::{Call, DRIVER_BASE, DRM, NEXT_IOCTL, Result, next_function};
use crate::kernel::{CHANGED, DRIVER, Driver, KERNEL};
use crate::{amdgpu, buffers, i915, others, sync};

const VERSION: u8 = 0x00;
const GET_CAP: u8 = 0x0c;
const CAP_SYNCOBJ: u64 = 0x13;
const CAP_SYNCOBJ_TIMELINE: u64 = 0x14;
const CAP_ADDFB2_MODIFIERS: u64 = 0x10;

/// The C function is variadic, which on x86-64 and Arm passes its one further argument as this does.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    if request >> 8 & 0xff != DRM {
        // SAFETY: the caller's arguments are passed on.
        return unsafe { NEXT_IOCTL(file, request, argument) };
    }
    let outcome = answer(Call { file, request, argument });
    CHANGED.notify_all();
    let Err(code) = outcome else { return 0 };
    // SAFETY: each thread has an `errno`.
    unsafe { *libc::__errno_location() = code };
    -1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn close(file: c_int) -> c_int {
    type Close = unsafe extern "C" fn(c_int) -> c_int;
    // SAFETY: that is the function's type.
    static NEXT: LazyLock<Close> = LazyLock::new(|| unsafe { next_function(c"close") });
    // Other files are closed with the kernel's lock held, and in forked children.
    if device_flag(file).is_some_and(|flag| flag.swap(false, Ordering::Relaxed)) {
        KERNEL.lock().buffers.close_all(file);
    }
    // SAFETY: the caller's argument is passed on.
    unsafe { NEXT(file) }
}

/// Whether a descriptor has had a DRM request.
fn device_flag(file: c_int) -> Option<&'static AtomicBool> {
    static FLAGS: [AtomicBool; 4096] = [const { AtomicBool::new(false) }; _];
    FLAGS.get(usize::try_from(file).ok()?)
}

fn answer(call: Call) -> Result {
    device_flag(call.file).inspect(|flag| flag.store(true, Ordering::Relaxed));
    let kernel = &mut KERNEL.lock();
    match (call.number(), *DRIVER) {
        (VERSION, Driver::I915) => i915::version(call),
        // SAFETY: the argument is a capability and its value.
        (GET_CAP, _) => match unsafe { call.argument::<[u64; 2]>() } {
            [CAP_SYNCOBJ | CAP_SYNCOBJ_TIMELINE | CAP_ADDFB2_MODIFIERS, value] => {
                *value = 1;
                Ok(())
            }
            _ => call.pass_on(),
        },
        (..DRIVER_BASE, _) => buffers::answer(kernel, call),
        (0xa0.., _) => sync::answer(kernel, call),
        (_, Driver::Amdgpu) => amdgpu::answer(kernel, call),
        (_, Driver::I915) => i915::answer(kernel, call),
        (_, driver) => others::answer(kernel, driver, call),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simDrmCalls(visit: Visit, argument: *mut c_void) {
    let counts = KERNEL.lock().counts.clone();
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(counts, visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simDrmLive(visit: Visit, argument: *mut c_void) {
    let kernel = KERNEL.lock();
    let live: Vec<_> =
        kernel.buffers.live().into_iter().chain([("sync objects", kernel.sync.live())]).collect();
    drop(kernel);
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(live, visit, argument) }
}

/// While `is_held`, no submitted work ends.
#[unsafe(no_mangle)]
extern "C" fn simDrmHold(is_held: bool) {
    KERNEL.lock().sync.hold(is_held);
    CHANGED.notify_all();
}
