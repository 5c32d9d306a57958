//! Each job, as each library would do it.

pub mod boxes;
pub mod card_kernels;
pub mod chain;
pub mod dispatches;
pub mod idle;
pub mod ours;
pub mod ours_cuda;
pub mod plain_ash;
pub mod plain_cuda;
pub mod plain_hsa;
#[allow(
    warnings,
    missing_docs,
    missing_debug_implementations,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
#[path = "../../../crates/rhi-hsa/src/sys.rs"]
mod rocr;
pub mod webgpu;

use std::hint::black_box;

use anyhow::Result;
use rayon::prelude::*;

use crate::race::Contender;

/// The kernel `affine`, which sets each word to `word * m + c`. With these constants it counts its launches.
const AFFINE: &str = include_str!("../../../tests/kernels/affine.ptx");
/// The same kernel among others, as a bundle for AMD's GPUs.
pub const HSA_SUITE: &[u8] = include_bytes!("../../../tests/kernels/suite.hipfb");
const ADD_ONE: [u32; 2] = [1, 1];
/// The words that one launch covers.
pub const BLOCK: u32 = 64;

/// What `bytes` were before `launches` of the kernel, if each of them ran once.
fn before_launches(bytes: &[u8], launches: u32) -> Vec<u8> {
    let words = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word));
    words.flat_map(|word| word.wrapping_sub(launches).to_ne_bytes()).collect()
}

/// How dispatches are timed.
#[derive(Clone, Copy)]
pub struct Batch {
    pub launches: u32,
    /// Whether the time runs until the device has finished, or only until the last call returns.
    pub waits: bool,
}

pub struct Memcpy {
    dst: Vec<u8>,
    /// The bytes that one of rayon's threads takes. `None` if the caller copies alone.
    stripe: Option<usize>,
}

impl Memcpy {
    pub fn new(bytes: usize) -> Self {
        Self { dst: vec![0; bytes], stripe: None }
    }

    pub fn on_all_cores(bytes: usize) -> Self {
        Self { stripe: Some(bytes.div_ceil(rayon::current_num_threads())), ..Self::new(bytes) }
    }
}

impl Contender for Memcpy {
    fn run(&mut self, data: &[u8]) -> Result<()> {
        let dst = black_box(&mut self.dst);
        match self.stripe {
            Some(len) => dst
                .par_chunks_mut(len)
                .zip(data.par_chunks(len))
                .for_each(|(to, from)| to.copy_from_slice(from)),
            None => dst.copy_from_slice(data),
        }
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.dst.clone())
    }
}

/// Where the pieces of an upload or a copy go: a gap of uneven length follows each, so that no library can join
/// them into one copy or one box.
#[derive(Clone, Copy)]
pub struct Scatter {
    pub piece: usize,
    pub count: usize,
}

impl Scatter {
    fn buffer_size(self) -> usize {
        self.piece * (2 * self.count - 1)
    }

    /// Each piece of `data`, after its offset in the buffer.
    fn pieces(self, data: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
        self.offsets().zip(data.chunks(self.piece))
    }

    fn offsets(self) -> impl Iterator<Item = u64> {
        let shift = move |index: usize| {
            if index + 1 < self.count { index * index % 251 * 16 % self.piece } else { 0 }
        };
        (0..self.count).map(move |index| (2 * self.piece * index + shift(index)) as u64)
    }

    /// A buffer's bytes, with the pieces of `data` in their places.
    fn spread(self, data: &[u8]) -> Vec<u8> {
        let mut buffer = vec![0; self.buffer_size()];
        self.pieces(data)
            .for_each(|(offset, piece)| buffer[offset as usize..][..piece.len()].copy_from_slice(piece));
        buffer
    }

    /// The pieces in `buffer`, joined.
    fn gather(self, buffer: &[u8]) -> Vec<u8> {
        self.offsets().map(|offset| &buffer[offset as usize..][..self.piece]).collect::<Vec<_>>().concat()
    }
}
