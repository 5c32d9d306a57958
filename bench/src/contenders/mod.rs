//! Each job, as each library would do it.

pub mod ours;
pub mod plain_ash;
pub mod webgpu;

use std::hint::black_box;

use anyhow::Result;

use crate::race::Contender;

pub struct Memcpy(Vec<u8>);

impl Memcpy {
    pub fn new(bytes: usize) -> Self {
        Self(vec![0; bytes])
    }
}

impl Contender for Memcpy {
    fn run(&mut self, data: &[u8]) -> Result<()> {
        black_box(&mut self.0).copy_from_slice(data);
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.0.clone())
    }
}

/// Where the pieces of an upload go: a gap follows each, so that no library can join them into one copy.
#[derive(Clone, Copy)]
struct Scatter {
    piece: usize,
    count: usize,
}

impl Scatter {
    fn buffer_size(self) -> usize {
        self.piece * (2 * self.count - 1)
    }

    /// Each piece of `data`, after its offset in the buffer.
    fn pieces(self, data: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
        (0..).step_by(2 * self.piece).zip(data.chunks(self.piece))
    }

    /// The pieces in `buffer`, joined.
    fn gather(self, buffer: &[u8]) -> Vec<u8> {
        buffer.chunks(self.piece).step_by(2).collect::<Vec<_>>().concat()
    }
}
