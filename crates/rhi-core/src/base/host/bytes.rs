//! The copy of one run of bytes, on the calling thread.

use std::ops::Range;
use std::ptr;

/// glibc moves this much with vector registers, and more with `rep movsb`.
const PIECE: usize = 2048;
/// On AMD, it goes back to vectors at the size of the second-level cache, which is no more than this.
const LARGE: usize = 1 << 20;
/// On AMD's Zen 3, `rep movsb` is ten times slower if the destination leads the source by this much within a page.
/// A large `Vec` starts 16 bytes into its page, so a readback from the start of a buffer is such a copy.
const SLOW_LEADS: Range<usize> = 1..32;

/// [`ptr::copy_nonoverlapping`], as fast at one pair of addresses as at another.
///
/// # Safety
/// As for that function.
#[inline]
pub(crate) unsafe fn copy_bytes(src: *const u8, dst: *mut u8, len: usize) {
    let is_slow = cfg!(target_arch = "x86_64")
        && (PIECE + 1..LARGE).contains(&len)
        && SLOW_LEADS.contains(&(dst.addr().wrapping_sub(src.addr()) % 4096));
    if is_slow {
        for start in (0..len).step_by(PIECE) {
            // SAFETY: the piece lies within the `len` bytes that the caller vouches for.
            unsafe { ptr::copy_nonoverlapping(src.add(start), dst.add(start), PIECE.min(len - start)) };
        }
    } else {
        // SAFETY: the caller's promise is passed on.
        unsafe { ptr::copy_nonoverlapping(src, dst, len) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lead_and_length_copies_its_bytes_and_no_others() {
        let src: Vec<u8> = (0..3 * PIECE + 1).map(|index| (index % 251 + 1) as u8).collect();
        for lead in 0..=SLOW_LEADS.end {
            for len in [0, PIECE, PIECE + 1, 2 * PIECE, 3 * PIECE - 1] {
                let mut dst = vec![0u8; 4096 + src.len()];
                let start = (src.as_ptr().addr() + lead).wrapping_sub(dst.as_ptr().addr()) % 4096;
                let mut expected = dst.clone();
                expected[start..][..len].copy_from_slice(&src[..len]);
                // SAFETY: the vectors are separate, and each has `len` bytes there.
                unsafe { copy_bytes(src.as_ptr(), dst[start..].as_mut_ptr(), len) };
                assert!(dst == expected, "{len} bytes at a lead of {lead}");
            }
        }
    }
}
