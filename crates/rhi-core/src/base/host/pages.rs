//! Page-aligned host memory.

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, slice};

use memmap2::{MmapMut, MmapRaw};

use crate::base::Result;

/// From this size memory comes straight from the operating system, which zeroes it lazily.
const MAP_FROM: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed host memory that starts on a page and shares none of its pages, as pinning requires.
///
/// Large buffers use huge pages where the system offers them.
pub struct HostBuffer {
    start: NonNull<u8>,
    len: usize,
    layout: Layout,
    /// Owns the memory, if the global allocator does not.
    mapping: Option<MmapRaw>,
}

// SAFETY: the buffer owns its bytes as a `Box<[u8]>` does.
unsafe impl Send for HostBuffer {}
// SAFETY: a shared reference gives only read access, or a raw pointer.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    /// Allocates `size` zero bytes.
    pub fn new(size: u64) -> Result<Self> {
        let refused = || error!(OutOfMemory, "the host cannot provide {size} bytes");
        let len = usize::try_from(size).map_err(|_| refused())?;
        let layout =
            Layout::from_size_align(len.max(1), Self::page_size() as usize).map_err(|_| refused())?;
        let layout = layout.pad_to_align();
        let (start, mapping) = if len < MAP_FROM {
            // SAFETY: the layout is at least one page long.
            (unsafe { alloc::alloc_zeroed(layout) }, None)
        } else {
            let (start, mapping) = map(layout.size()).map_err(|_| refused())?;
            (start, Some(mapping))
        };
        Ok(Self { start: NonNull::new(start).ok_or_else(refused)?, len, layout, mapping })
    }

    /// The size of the host's pages, in bytes.
    pub fn page_size() -> u64 {
        page_size::get() as u64
    }

    /// The first byte, for reading and writing. Unlike a slice's pointer, it stays valid when the
    /// buffer is moved or borrowed.
    pub fn as_non_null(&self) -> NonNull<u8> {
        self.start
    }

    /// The length rounded up to whole pages, all of which belong to this buffer.
    pub fn capacity(&self) -> u64 {
        self.layout.size() as u64
    }
}

fn map(len: usize) -> std::io::Result<(*mut u8, MmapRaw)> {
    // A huge page must start at a multiple of its size. The slack is never touched, so it costs nothing.
    let slack = if len >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    let mapping = MmapRaw::from(MmapMut::map_anon(len + slack)?);
    let base = mapping.as_mut_ptr();
    let skip = if slack > 0 { base.align_offset(HUGE_PAGE) } else { 0 };
    #[cfg(target_os = "linux")]
    if slack > 0
        && let Err(error) = mapping.advise_range(memmap2::Advice::HugePage, skip, len)
    {
        tracing::debug!("no huge pages: {error}");
    }
    Ok((base.wrapping_add(skip), mapping))
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if self.mapping.is_none() {
            // SAFETY: without a mapping, `new` got this pointer from the global allocator for this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}

impl Deref for HostBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the buffer owns `len` initialised bytes at `start`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl AsRef<[u8]> for HostBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for HostBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl fmt::Debug for HostBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuffer").field("start", &self.start).field("len", &self.len).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_is_zeroed_and_starts_on_a_page() {
        for size in [0, 1, 4097, MAP_FROM as u64, HUGE_PAGE as u64 + 1] {
            let mut buffer = HostBuffer::new(size).unwrap();
            assert_eq!(buffer.len() as u64, size);
            assert_eq!(buffer.as_ptr().addr() as u64 % HostBuffer::page_size(), 0);
            assert_eq!(buffer.capacity(), size.max(1).next_multiple_of(HostBuffer::page_size()));
            assert!(buffer.iter().all(|&byte| byte == 0));
            buffer.fill(7);
        }
    }

    #[test]
    fn impossible_sizes_are_errors() {
        for size in [1 << 62, i64::MAX as u64, u64::MAX] {
            assert_eq!(HostBuffer::new(size).unwrap_err().kind(), crate::ErrorKind::OutOfMemory);
        }
    }
}
