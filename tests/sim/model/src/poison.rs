//! Device memory that reads as poison until it is written, and costs nothing until it is touched.

use std::ops::Range;

/// Every byte of fresh memory.
pub const POISON: u8 = 0xDB;

const CHUNK: usize = 64 << 10;

/// The bytes of one allocation.
#[derive(Debug)]
pub struct Poisoned {
    bytes: Vec<u8>,
    touched: Vec<bool>,
}

impl Poisoned {
    /// Makes `size` bytes.
    pub fn new(size: usize) -> Self {
        // Large zeroed vectors are untouched pages.
        Self { bytes: vec![0; size], touched: vec![false; size.div_ceil(CHUNK)] }
    }

    /// Returns the start of `range`. With `overwrite`, the caller promises to write all of it.
    pub fn open(&mut self, range: Range<usize>, overwrite: bool) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.bytes.len());
        let base = self.bytes.as_mut_ptr();
        for index in range.start / CHUNK..range.end.div_ceil(CHUNK) {
            if !std::mem::replace(&mut self.touched[index], true) {
                let chunk = index * CHUNK..self.bytes.len().min((index + 1) * CHUNK);
                if !(overwrite && range.start <= chunk.start && chunk.end <= range.end) {
                    // SAFETY: the chunk lies in the vector. A slice would invalidate earlier pointers.
                    unsafe { base.add(chunk.start).write_bytes(POISON, chunk.len()) };
                }
            }
        }
        base.wrapping_add(range.start)
    }
}
