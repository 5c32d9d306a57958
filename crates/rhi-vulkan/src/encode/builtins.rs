//! What the encoder needs besides a program.

use std::sync::OnceLock;

use ash::vk;
use rhi_core::{Memory, Result};

use crate::fill::ByteTable;
use crate::kernel::Kernel;
use crate::memory::{Allocation, Allocator};

/// A multiple of every binding alignment, and of every texel.
const ALIGNMENT: u64 = 256;
const FIRST_WORKSPACE: u64 = 64 << 10;

/// Shared by all of a device's streams.
pub(crate) struct Builtins {
    pub(super) table: ByteTable,
    /// Checks indirect arguments. Built at its first use.
    pub(super) sieve: OnceLock<Kernel>,
    pub(crate) allocator: Allocator,
}

impl Builtins {
    pub(crate) fn new(allocator: Allocator) -> Result<Self> {
        Ok(Self { table: ByteTable::new(&allocator)?, sieve: OnceLock::new(), allocator })
    }
}

/// Device memory for one recording's own use, which is handed out once for each submission.
#[derive(Default)]
pub(super) struct Workspace {
    /// The last is the largest, and the one in use.
    blocks: Vec<Allocation>,
    size: u64,
    used: u64,
}

impl Workspace {
    /// Takes it all back. The work that used it has ended.
    pub(super) fn reset(&mut self) {
        self.blocks.drain(..self.blocks.len().saturating_sub(1));
        self.used = 0;
    }

    /// A buffer, and where in it `len` bytes start that nothing else in this submission has.
    pub(super) fn take(&mut self, allocator: &Allocator, len: u64) -> Result<(vk::Buffer, u64)> {
        let len = len.next_multiple_of(ALIGNMENT);
        let buffer = match self.blocks.last().filter(|_| self.used + len <= self.size) {
            Some(block) => block.buffer(),
            None => {
                let size = len.max(2 * self.size).max(FIRST_WORKSPACE);
                let block = self.blocks.push_mut(allocator.allocate(size, Memory::Device, 1)?);
                (self.size, self.used) = (size, 0);
                block.buffer()
            }
        };
        self.used += len;
        Ok((buffer, self.used - len))
    }
}
