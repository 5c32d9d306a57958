//! Copies and fills of host memory, on several threads when they are large.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use crate::base::{Region, ThreadPool, copy_bytes, cores};

/// Less than this is done before another thread has woken up.
const MIN_STRIPE: u64 = 512 << 10;
/// More threads than this do not get more out of the memory controllers.
const MAX_THREADS: usize = 8;

/// Moves host memory. Its threads start at the first large job and run nothing else, so a kernel
/// that never ends cannot hold up a copy.
#[derive(Debug)]
pub struct Copier {
    threads: usize,
    helpers: OnceLock<Option<ThreadPool>>,
}

/// A pointer whose stripes go to different threads.
#[derive(Clone, Copy)]
struct Base(NonNull<u8>);

// SAFETY: each thread touches only its own stripe, and the caller waits for all of them.
unsafe impl Sync for Base {}

impl Base {
    fn at(&self, offset: u64) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset as usize)
    }
}

impl Default for Copier {
    /// A copier that uses every core.
    fn default() -> Self {
        Self::new(cores())
    }
}

impl Copier {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads: threads.clamp(1, MAX_THREADS), helpers: OnceLock::new() }
    }

    /// Copies `len` bytes.
    ///
    /// # Safety
    /// As for [`ptr::copy_nonoverlapping`].
    pub unsafe fn copy(&self, src: NonNull<u8>, dst: NonNull<u8>, len: u64) {
        let (src, dst) = (Base(src), Base(dst));
        self.stripe(len, 1, 4096, |part| {
            // SAFETY: the stripe lies within the `len` bytes that the caller vouches for.
            unsafe { copy_bytes(src.at(part.start), dst.at(part.start), (part.end - part.start) as usize) };
        });
    }

    /// Copies the box `from` of the memory at `src` to the box `to`, of the same extent, at `dst`.
    ///
    /// # Safety
    /// As for [`ptr::copy_nonoverlapping`], for the rows of the two boxes.
    pub unsafe fn copy_region(&self, src: NonNull<u8>, from: &Region, dst: NonNull<u8>, to: &Region) {
        if from.is_packed() && to.is_packed() {
            // SAFETY: without gaps, each box is one run of bytes that starts at its offset.
            return unsafe {
                self.copy(src.add(from.offset as usize), dst.add(to.offset as usize), from.bytes())
            };
        }
        let (src, dst) = (Base(src), Base(dst));
        // Slices of one row each are the rows of one plane.
        let [from, to] = [*from, *to].map(|region| match region.height {
            1 => Region { row_pitch: region.slice_pitch, height: region.depth, depth: 1, ..region },
            _ => region,
        });
        let copy_rows = match from.width {
            1 => copy_rows::<1>,
            2..4 => copy_rows::<2>,
            4..8 => copy_rows::<4>,
            8..16 => copy_rows::<8>,
            16..=32 => copy_rows::<16>,
            _ => copy_rows::<0>,
        };
        let (width, pitches) = (from.width as usize, [from.row_pitch as usize, to.row_pitch as usize]);
        self.stripe(from.height * from.depth, from.width, 1, |rows| {
            let (mut y, mut z, mut left) =
                (rows.start % from.height, rows.start / from.height, rows.end - rows.start);
            while left > 0 {
                let (at, count) = ([0, y, z], left.min(from.height - y));
                // SAFETY: these are rows of one slice of each box, and the function was chosen for their width.
                unsafe {
                    copy_rows(src.at(from.offset_of(at)), dst.at(to.offset_of(at)), pitches, width, count)
                };
                (y, z, left) = (0, z + 1, left - count);
            }
        });
    }

    /// Writes `pattern` again and again over `len` bytes, the last time perhaps in part. It reads
    /// nothing there.
    ///
    /// # Safety
    /// `dst` is valid for writing `len` bytes that nothing else uses meanwhile.
    pub unsafe fn fill(&self, dst: NonNull<u8>, len: u64, pattern: [u8; 8]) {
        let dst = Base(dst);
        self.stripe(len, 1, 4096, |part| {
            let (start, len) = (dst.at(part.start), (part.end - part.start) as usize);
            // SAFETY: all writes lie in the stripe. That starts at a multiple of 8, so the pattern is in phase.
            unsafe {
                if pattern == [pattern[0]; 8] {
                    return start.write_bytes(pattern[0], len);
                }
                for word in 0..len / 8 {
                    start.cast::<[u8; 8]>().add(word).write(pattern);
                }
                ptr::copy_nonoverlapping(pattern.as_ptr(), start.add(len - len % 8), len % 8);
            }
        });
    }

    /// Splits `count` items of `item_size` bytes among the threads, at multiples of `step` items.
    fn stripe(&self, count: u64, item_size: u64, step: u64, work: impl Fn(Range<u64>) + Sync) {
        let stripes = (count * item_size / MIN_STRIPE).min(self.threads as u64);
        match if stripes > 1 { self.helpers() } else { None } {
            None => work(0..count),
            Some(pool) => {
                let each = count.div_ceil(stripes).next_multiple_of(step);
                let bound = |index: usize| (index as u64 * each).min(count);
                // SAFETY: all work here only moves bytes.
                unsafe { pool.share(stripes as usize, &|index| work(bound(index)..bound(index + 1))) };
            }
        }
    }

    fn helpers(&self) -> Option<&ThreadPool> {
        let start = || {
            ThreadPool::new("rhi-copy", "a host copy", self.threads - 1)
                .inspect_err(|error| tracing::warn!("large copies will use one thread: {error}"))
                .ok()
        };
        self.helpers.get_or_init(start).as_ref()
    }
}

/// Copies `count` rows of `width` bytes. A narrow row takes one or two moves of `N` bytes, which may overlap, since
/// a call to `memcpy` would cost more than its bytes.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`], for each row. `N` is 0, or `width` lies in `N..=2 * N`.
unsafe fn copy_rows<const N: usize>(
    mut src: *const u8,
    mut dst: *mut u8,
    [src_pitch, dst_pitch]: [usize; 2],
    width: usize,
    count: u64,
) {
    for _ in 0..count {
        // SAFETY: each move lies within one row.
        unsafe {
            if N == 0 {
                copy_bytes(src, dst, width);
            } else {
                ptr::copy_nonoverlapping(src, dst, N);
                if width > N {
                    ptr::copy_nonoverlapping(src.add(width - N), dst.add(width - N), N);
                }
            }
        }
        (src, dst) = (src.wrapping_add(src_pitch), dst.wrapping_add(dst_pitch));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stripes_cover_every_byte_once_and_keep_the_pattern_in_phase() {
        let (copier, len, pattern) = (Copier::new(5), 3 * (1 << 20) + 13, [1, 2, 3, 4, 5, 6, 7, 8]);
        let (mut filled, mut copied) = (vec![0u8; len + 2], vec![0u8; len + 2]);
        let (src, dst) = (NonNull::from(&mut filled[1..]).cast(), NonNull::from(&mut copied[1..]).cast());
        // SAFETY: both pointers have `len + 1` bytes of separate vectors behind them.
        unsafe {
            copier.fill(src, len as u64, pattern);
            copier.copy(src, dst, len as u64);
        }
        let expected: Vec<u8> =
            [0].into_iter().chain(pattern.into_iter().cycle().take(len)).chain([0]).collect();
        assert!(filled == expected && copied == expected);
    }

    #[test]
    fn boxes_of_every_narrow_width_copy_their_rows_and_no_gaps() {
        let small = (1..=34).flat_map(|width| [[width, 5, 3], [width, 1, 4]]);
        // The last box is striped, at rows in the middle of slices.
        for [width, height, depth] in small.chain([[7, 33_333, 7]]) {
            let [from, to] = [1, 3].map(|gap| {
                let (row_pitch, slice_pitch) = (width + gap, (width + gap) * height + gap);
                Region { offset: gap, row_pitch, slice_pitch, width, height, depth }
            });
            let src: Vec<u8> = (0..from.span().end).map(|index| (index % 251 + 1) as u8).collect();
            let mut dst = vec![0u8; to.span().end as usize + 32];
            let mut expected = dst.clone();
            for (read, written) in from.rows().flatten().zip(to.rows().flatten()) {
                expected[written as usize] = src[read as usize];
            }
            let (read, written) = (NonNull::from(&src[..]).cast(), NonNull::from(&mut dst[..]).cast());
            // SAFETY: each box lies in a vector of its own.
            unsafe { Copier::new(3).copy_region(read, &from, written, &to) };
            assert!(dst == expected, "{to:?}");
        }
    }
}
