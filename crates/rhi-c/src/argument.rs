//! Checking what C passes: pointers, strings, arrays, enums and descriptors.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use crossrhi::{Error, ErrorKind, Result};

use crate::status::invalid;

/// No descriptor will grow to this size, so a larger `struct_size` was never set.
const MAX_STRUCT_SIZE: usize = 4096;

#[inline(always)]
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| invalid(format_args!("`{name}` is null")))
}

/// A `const char *` from C, which is null or a string that outlives the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub(crate) fn optional(&self, name: &str) -> Result<Option<&str>> {
        // SAFETY: see the type.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_str());
        text.transpose().map_err(|cause| invalid(format_args!("`{name}` is not UTF-8: {cause}")))
    }

    pub(crate) fn get(&self, name: &str) -> Result<&str> {
        required(self.optional(name)?, name)
    }
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[inline]
fn check_array<T>(start: *const T, count: u64, name: &str) -> Result<usize> {
    required((count == 0 || !start.is_null()).then_some(()), name)?;
    let fits = count <= isize::MAX as u64 / size_of::<T>() as u64;
    fits.then_some(count as usize)
        .ok_or_else(|| invalid(format_args!("{count} elements of `{name}` exceed the address space")))
}

/// An empty array may be null.
///
/// # Safety
/// Unless it is null, `start` has `count` elements that stay as they are during the call.
#[inline]
pub(crate) unsafe fn array<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    let count = check_array(start, count as u64, name)?;
    // SAFETY: the caller vouches for the elements.
    Ok(if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } })
}

/// # Safety
/// As for [`array`].
#[inline]
pub(crate) unsafe fn bytes<'a>(start: *const c_void, size: u64, name: &str) -> Result<&'a [u8]> {
    let size = check_array(start.cast::<u8>(), size, name)?;
    // SAFETY: the caller's promise is the same.
    unsafe { array(start.cast(), size, name) }
}

/// # Safety
/// Unless it is null, `start` has `size` bytes that nothing else uses during the call.
#[inline]
pub(crate) unsafe fn bytes_mut<'a>(start: *mut c_void, size: u64, name: &str) -> Result<&'a mut [u8]> {
    let size = check_array(start.cast::<u8>(), size, name)?;
    // SAFETY: the caller vouches for the bytes.
    Ok(if size == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(start.cast(), size) } })
}

/// An enum of the header's, whose numbers count from 0.
///
/// # Safety
/// It is `repr(u32)`.
pub(crate) unsafe trait Enum: Sized {
    type Value: Copy + 'static;
    const NAME: &str;
    /// What each number stands for.
    const VALUES: &[Self::Value];
}

#[inline]
pub(crate) fn value_of<E: Enum>(passed: &MaybeUninit<E>) -> Result<E::Value> {
    // SAFETY: C has passed a `uint32_t`, of any value.
    let number = unsafe { passed.as_ptr().cast::<u32>().read() };
    E::VALUES.get(number as usize).copied().ok_or_else(|| {
        invalid(format_args!("{number} is no {}, whose values are 0 to {}", E::NAME, E::VALUES.len() - 1))
    })
}

pub(crate) fn check_flags(flags: u64, known: u64) -> Result<()> {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(invalid(format_args!("`flags` has the unknown bits {unknown:#x}"))),
    }
}

/// A structure that later releases may add fields to.
///
/// # Safety
/// It is `repr(C)`, starts with its size as a `usize`, and is valid when all zeros. It has no padding at its end, where
/// a later field would find an older program's leftovers.
pub(crate) unsafe trait Growing: Sized {}

/// # Safety
/// `start` is not null, and has a `struct_size`.
#[inline]
unsafe fn struct_size<T: Growing>(start: *const T) -> Result<usize> {
    // SAFETY: the caller vouches for the field.
    let size = unsafe { start.cast::<usize>().read() };
    let is_set =
        (size_of::<usize>()..=MAX_STRUCT_SIZE).contains(&size) && size.is_multiple_of(align_of::<T>());
    is_set.then_some(size).ok_or_else(|| {
        invalid(format_args!(
            "`struct_size` is {size}; set it to the structure's sizeof, which is {}",
            size_of::<T>()
        ))
    })
}

/// Reads a descriptor of any release. The fields that it lacks are zeros, and so are all of a null one.
///
/// # Safety
/// Unless it is null, `start` has as many bytes as its `struct_size` says.
#[inline]
pub(crate) unsafe fn descriptor<T: Growing>(start: *const T) -> Result<T> {
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller vouches for the bytes, and zeros are valid for the rest.
    unsafe {
        let size = if start.is_null() { 0 } else { struct_size(start)? };
        if (size_of::<T>()..size).any(|offset| start.cast::<u8>().add(offset).read() != 0) {
            let message =
                concat!("the descriptor sets a field that release ", env!("CARGO_PKG_VERSION"), " lacks");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        ptr::copy_nonoverlapping(start.cast::<u8>(), copy.as_mut_ptr().cast(), size.min(size_of::<T>()));
        Ok(copy.assume_init())
    }
}

/// As [`descriptor`], for one that must be there.
///
/// # Safety
/// As for [`descriptor`].
#[inline]
pub(crate) unsafe fn required_descriptor<T: Growing>(start: *const T) -> Result<T> {
    required((!start.is_null()).then_some(()), "desc")?;
    // SAFETY: the caller's promise is the same.
    unsafe { descriptor(start) }
}

/// As [`required_descriptor`], but one of this release is read in place, and only another is copied into `spare`.
/// For the calls that are so short that the copy would show.
///
/// # Safety
/// As for [`descriptor`].
#[inline(always)]
pub(crate) unsafe fn borrow_descriptor<T: Growing>(start: *const T, spare: &mut Option<T>) -> Result<&T> {
    // SAFETY: the caller vouches for as many bytes as `struct_size` says.
    unsafe {
        if !start.is_null() && start.cast::<usize>().read() == size_of::<T>() {
            return Ok(&*start);
        }
        Ok(spare.insert(required_descriptor(start)?))
    }
}

/// Fills a structure of any release, but for its `struct_size`. The fields that this release lacks become zeros.
///
/// # Safety
/// Unless it is null, `out` has as many writable bytes as its `struct_size` says.
pub(crate) unsafe fn answer<T: Growing>(out: *mut T, value: T) -> Result<()> {
    required((!out.is_null()).then_some(()), "out")?;
    // SAFETY: the caller vouches for the bytes.
    unsafe {
        let size = struct_size(out)?;
        out.cast::<u8>().write_bytes(0, size);
        ptr::copy_nonoverlapping((&raw const value).cast::<u8>(), out.cast(), size.min(size_of::<T>()));
        out.cast::<usize>().write(size);
    }
    Ok(())
}

/// Called once, on any thread, when CrossRHI no longer uses what it was lent. It must not block.
pub type RhiReleaseFn = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// A `void *` that C has given for its callbacks, which may run on any thread.
#[derive(Clone, Copy)]
pub(crate) struct UserData(pub(crate) *mut c_void);

// SAFETY: the header says that callbacks run on any thread, and we only pass the pointer on.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    pub(crate) fn get(self) -> *mut c_void {
        self.0
    }
}

/// Calls C's release callback when it is dropped, so that a refused call does so too.
pub(crate) struct OnRelease(RhiReleaseFn, UserData);

impl OnRelease {
    /// # Safety
    /// `callback` can be called once with `user`, on any thread.
    pub(crate) unsafe fn new(callback: RhiReleaseFn, user: *mut c_void) -> Self {
        Self(callback, UserData(user))
    }

    pub(crate) fn into_closure(self) -> impl FnOnce() + Send + 'static {
        move || drop(self)
    }
}

impl Drop for OnRelease {
    fn drop(&mut self) {
        if let Some(callback) = self.0 {
            // SAFETY: see `new`.
            unsafe { callback(self.1.get()) }
        }
    }
}
