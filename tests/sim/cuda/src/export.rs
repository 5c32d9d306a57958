//! Exports a driver function, and checks its signature against cudarc's declaration.

use std::ffi::c_char;

use cudarc::driver::sys;

use crate::error::{Result, require};

/// How a parameter arrives. C may pass any number as an enum, so enums arrive as numbers.
pub(crate) trait Abi {
    /// The type that the exported function takes.
    type Raw;
}

macro_rules! arrive {
    ($($declared:ty => $raw:ty),+) => {$(
        impl Abi for $declared {
            type Raw = $raw;
        }
        const _: () = assert!(size_of::<$declared>() == size_of::<$raw>());
    )+};
}

arrive!(u8 => u8, u16 => u16, u32 => u32, i32 => i32, u64 => u64, usize => usize);
arrive!(sys::CUresult => u32, sys::CUdevice_attribute => u32, sys::CUfunction_attribute => u32);
arrive!(sys::CUmem_advise => u32, sys::CUmemAllocationHandleType => u32);
arrive!(sys::CUmemAllocationGranularity_flags => u32, sys::CUstreamCaptureMode => u32);

impl<T> Abi for *mut T {
    type Raw = Self;
}

impl<T> Abi for *const T {
    type Raw = Self;
}

/// Defines driver functions. The first parameter names the locked driver, and the body returns a [`Result`].
///
/// A body is an unsafe context, for one purpose: to follow the program's pointers, which CUDA's contract
/// makes valid. The result is a plain number, so that a test can inject a code that cudarc's enum lacks.
macro_rules! export {
    ($(fn $name:ident($driver:ident $(, $parameter:ident: $declared:ty)* $(,)?) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, unused_unsafe, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($parameter: <$declared as $crate::export::Abi>::Raw),*) -> u32 {
            // SAFETY: the program keeps CUDA's contract for the pointers that it passes.
            $crate::driver::call(stringify!($name), |$driver| unsafe { $body })
        }
        const _: unsafe fn($($declared),*) -> cudarc::driver::sys::CUresult = cudarc::driver::sys::$name;
    )+};
}
pub(crate) use export;

/// Refuses a null pointer, before the call has any effect.
pub(crate) fn not_null<T>(pointer: *const T) -> Result {
    require!(!pointer.is_null(), Argument, "a pointer that must not be null is null");
    Ok(())
}

/// Writes a result. `out` must be null or writable.
pub(crate) unsafe fn put<T>(out: *mut T, value: T) -> Result {
    not_null(out)?;
    // SAFETY: the caller's promise, and the check above.
    unsafe { out.write_unaligned(value) };
    Ok(())
}

/// Writes as much of `text` as fits and a NUL, and returns the bytes written. `out` must hold `room` bytes.
pub(crate) unsafe fn put_text(out: *mut c_char, room: usize, text: &str) -> Result<usize> {
    not_null(out)?;
    require!(room > 0, Argument, "the buffer for the text is empty");
    let len = text.len().min(room - 1);
    // SAFETY: `len + 1` is at most `room`.
    unsafe {
        out.copy_from_nonoverlapping(text.as_ptr().cast(), len);
        out.add(len).write(0);
    }
    Ok(len + 1)
}
