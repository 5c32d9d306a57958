//! The memory of the kernel's buffers: ranges of one sparse file. The shims' own is 4 GiB, and is never given back.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::buffers::new_file;
use crate::call::Result;

/// No other file of the process is mapped this far in, so an offset alone says that a buffer is meant.
const FIRST: u64 = 1 << 46;
const ALIGNMENT: u64 = 1 << 16;

static NEXT: AtomicU64 = AtomicU64::new(FIRST);
static FILE: LazyLock<File> = LazyLock::new(|| {
    let descriptor = new_file(2 * FIRST).expect("a sparse file can be made");
    // SAFETY: the descriptor is new.
    unsafe { File::from_raw_fd(descriptor) }
});

/// Reserves `size` bytes of zeros, and returns the offset at which a driver maps them from its device file.
pub(crate) fn reserve(size: u64) -> u64 {
    LazyLock::force(&FILE);
    NEXT.fetch_add(size.next_multiple_of(ALIGNMENT), Ordering::Relaxed)
}

pub(crate) fn free(offset: u64, size: u64) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    // SAFETY: the file is open.
    unsafe { libc::fallocate(FILE.as_raw_fd(), mode, offset.cast_signed(), size.cast_signed()) };
}

pub(crate) fn read_words(offset: u64, len: u32) -> Result<Vec<u32>> {
    let mut bytes = vec![0; 4 * len as usize];
    FILE.read_exact_at(&mut bytes, offset).map_err(|_| libc::EFAULT)?;
    Ok(bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    len: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: u64,
) -> *mut c_void {
    let file = if offset < FIRST { file } else { FILE.as_raw_fd() };
    let [protection, flags, file] = [protection, flags, file].map(i64::from);
    // SAFETY: this is the caller's own call, but for the file.
    let mapping = unsafe { libc::syscall(libc::SYS_mmap, address, len, protection, flags, file, offset) };
    ptr::with_exposed_provenance_mut(mapping as usize)
}
