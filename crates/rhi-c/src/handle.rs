//! Counted handles. C gets a pointer to the object, and its count lies just before that.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use crossrhi::Result;

use crate::argument::required;
use crate::status::call;

#[repr(C, align(16))]
struct Header {
    count: AtomicUsize,
    destroy: unsafe fn(*mut Header),
}

#[repr(C)]
struct Counted<T> {
    header: Header,
    object: T,
}

/// A new handle, with one reference.
#[inline]
fn new<T: Send + Sync>(object: T) -> *mut T {
    /// # Safety
    /// `header` is that of a `Counted<T>` with no reference left.
    unsafe fn destroy<T>(header: *mut Header) {
        // SAFETY: `new` has made the box.
        drop(unsafe { Box::from_raw(header.cast::<Counted<T>>()) });
    }
    const { assert!(offset_of!(Counted<T>, object) == size_of::<Header>()) };
    let header = Header { count: AtomicUsize::new(1), destroy: destroy::<T> };
    Box::into_raw(Box::new(Counted { header, object })).wrapping_byte_add(size_of::<Header>()).cast()
}

/// Gives C a handle to what `make` makes, or null if that fails.
#[inline]
pub(crate) fn create<T: Send + Sync>(
    out: Option<&mut *mut T>,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    create_optional(Some(required(out, "out")?), make)
}

/// As [`create`], for a handle that C may not want.
#[inline]
pub(crate) fn create_optional<T: Send + Sync>(
    mut out: Option<&mut *mut T>,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    out.iter_mut().for_each(|out| **out = ptr::null_mut());
    let object = make()?;
    if let Some(out) = out {
        *out = new(object);
    }
    Ok(())
}

fn header_of(handle: *const c_void) -> Option<*mut Header> {
    (!handle.is_null()).then(|| handle.cast::<Header>().cast_mut().wrapping_sub(1))
}

/// Adds a reference to a handle of any type. Null is ignored.
///
/// Ownership: you owe one more `rhi_release`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_retain(handle: *const c_void) {
    if let Some(header) = header_of(handle) {
        // SAFETY: the caller has a reference.
        unsafe { &*header }.count.fetch_add(1, Ordering::Relaxed);
    }
}

/// Gives up a reference to a handle of any type. Null is ignored. Objects and work that use the object keep it alive.
///
/// Ownership: takes one reference. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_release(handle: *const c_void) {
    let Some(header) = header_of(handle) else { return };
    // SAFETY: the caller has a reference, and whoever gives up the last one is alone with the object.
    unsafe {
        if (*header).count.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            call(|| {
                ((*header).destroy)(header);
                Ok(())
            });
        }
    }
}
