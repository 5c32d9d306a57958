//! Poisoned pages that the host can reach, and can be shut out of.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::poison::POISON;

/// A mapping of whole pages.
#[derive(Debug)]
pub struct Pages {
    /// Where the program sees them.
    host: usize,
    /// Where the simulator sees them, even while the program cannot.
    own: usize,
    size: usize,
    shut: bool,
}

impl Pages {
    /// Maps `size` bytes. Only `shuttable` pages stay in the simulator's reach after [`Self::shut`].
    pub fn new(size: usize, shuttable: bool) -> Option<Self> {
        let address = |start: *mut c_void| (start != libc::MAP_FAILED).then_some(start as usize);
        let flags = libc::MAP_ANONYMOUS | if shuttable { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
        // SAFETY: a new mapping, at an address that the system picks.
        let start = unsafe { libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        let mut pages = address(start).map(|host| Self { host, own: host, size, shut: false })?;
        if shuttable {
            // SAFETY: with an old size of 0 this maps the shared pages again, and leaves the first mapping.
            pages.own = address(unsafe { libc::mremap(start, 0, size, libc::MREMAP_MAYMOVE) })?;
        }
        // SAFETY: `size` bytes were just mapped there.
        unsafe { pages.start().write_bytes(POISON, size) };
        Some(pages)
    }

    /// Whether the process has all of these bytes mapped.
    pub fn are_mapped(start: u64, size: usize) -> bool {
        // SAFETY: asks for a constant, then about addresses. An asynchronous `msync` changes nothing.
        unsafe {
            let ragged = start % libc::sysconf(libc::_SC_PAGESIZE) as u64;
            libc::msync((start - ragged) as *mut c_void, size.saturating_add(ragged as usize), libc::MS_ASYNC)
                == 0
        }
    }

    /// Where the program sees the pages.
    pub fn host_address(&self) -> u64 {
        self.host as u64
    }

    /// Where the simulator sees them.
    pub fn start(&self) -> *mut u8 {
        self.own as *mut u8
    }

    /// Sets whether the program faults when it touches the pages.
    pub fn shut(&mut self, shut: bool) {
        if std::mem::replace(&mut self.shut, shut) != shut {
            let access = if shut { libc::PROT_NONE } else { libc::PROT_READ | libc::PROT_WRITE };
            // SAFETY: the mapping is this value's, and Rust holds no reference into it.
            let status = unsafe { libc::mprotect(self.host as *mut c_void, self.size, access) };
            assert_eq!(status, 0, "cannot protect pages: {}", std::io::Error::last_os_error());
        }
    }

    /// Gives the memory back but keeps its addresses taken, so that a late use faults.
    pub fn retire(&mut self) {
        let advice = if self.own == self.host { libc::MADV_DONTNEED } else { libc::MADV_REMOVE };
        // SAFETY: the mapping is this value's, and its contents are no longer wanted.
        unsafe { libc::madvise(self.start().cast(), self.size, advice) };
        self.shut(true);
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: both mappings are this value's.
        unsafe {
            libc::munmap(self.host as *mut c_void, self.size);
            if self.own != self.host {
                libc::munmap(self.start().cast(), self.size);
            }
        }
    }
}
