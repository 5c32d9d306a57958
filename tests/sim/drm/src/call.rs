//! One `ioctl`, and the next library's answer to it.

use std::ffi::{CStr, c_int, c_ulong, c_void};
use std::sync::LazyLock;
use std::{io, mem, ptr, slice};

/// An `errno`.
pub(crate) type Result<T = ()> = std::result::Result<T, c_int>;

/// The type of DRM's requests.
pub(crate) const DRM: c_ulong = b'd' as c_ulong;
/// The numbers of the requests that each kernel driver defines for itself start here.
pub(crate) const DRIVER_BASE: u8 = 0x40;

type Ioctl = unsafe extern "C" fn(c_int, c_ulong, *mut c_void) -> c_int;

// SAFETY: that is the function's type, for a request with one argument.
pub(crate) static NEXT_IOCTL: LazyLock<Ioctl> = LazyLock::new(|| unsafe { next_function(c"ioctl") });

/// The function that the program would get as `name` without this library.
///
/// # Safety
/// `F` is its type.
pub(crate) unsafe fn next_function<F>(name: &CStr) -> F {
    // SAFETY: the name is a C string.
    let function = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
    assert!(!function.is_null(), "no later library has {name:?}");
    // SAFETY: the caller vouches for the type.
    unsafe { mem::transmute_copy(&function) }
}

/// A request to a DRM device. Its argument is valid as the kernel's headers describe it.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) file: c_int,
    pub(crate) request: c_ulong,
    pub(crate) argument: *mut c_void,
}

impl Call {
    pub(crate) fn number(self) -> u8 {
        self.request as u8
    }

    /// # Safety
    /// The request's argument starts with a `T`.
    pub(crate) unsafe fn argument<'a, T>(self) -> &'a mut T {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.argument.cast() }
    }

    /// Has Mesa's shim answer.
    pub(crate) fn pass_on(self) -> Result {
        // SAFETY: the argument is valid for the request.
        match unsafe { NEXT_IOCTL(self.file, self.request, self.argument) } {
            0 => Ok(()),
            -1 => Err(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)),
            code => Err(code.abs()),
        }
    }
}

/// An array that a request points to.
///
/// # Safety
/// Unless `address` or `count` is 0, that many elements are there.
pub(crate) unsafe fn array<'a, T>(address: u64, count: impl Into<u64>) -> &'a mut [T] {
    let (start, count) = (ptr::with_exposed_provenance_mut::<T>(address as usize), count.into() as usize);
    // SAFETY: the caller's promise.
    if start.is_null() || count == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(start, count) } }
}
