//! What the encoder needs besides a program.

use std::sync::{Arc, OnceLock};

use ash::vk;
use rhi_core::{Memory, Result};

use super::tiles::Element;
use crate::fill::ByteTable;
use crate::kernel::Kernel;
use crate::memory::{Allocation, Allocator};
use crate::raw::RawDevice;

/// A multiple of every binding alignment, and of every texel.
const ALIGNMENT: u64 = 256;
const FIRST_WORKSPACE: u64 = 64 << 10;

/// Shared by all of a device's streams.
pub(crate) struct Builtins {
    pub(super) table: ByteTable,
    /// Each kernel is compiled at its first use.
    indirect_validator: OnceLock<Kernel>,
    copy_kernels: [OnceLock<Kernel>; Element::ALL.len()],
    pub(crate) allocator: Allocator,
}

impl Builtins {
    pub(crate) fn new(allocator: Allocator) -> Result<Self> {
        let (indirect_validator, copy_kernels) = Default::default();
        Ok(Self { table: ByteTable::new(&allocator)?, indirect_validator, copy_kernels, allocator })
    }

    /// The kernel that zeroes indirect arguments which are out of range.
    pub(super) fn indirect_validator(&self, device: &Arc<RawDevice>) -> Result<&Kernel> {
        // SAFETY: `cargo xtask kernels` builds the module from `indirect.comp`, which needs no feature.
        unsafe { compile_once(&self.indirect_validator, device, include_bytes!("indirect.spv")) }
    }

    /// The kernel that copies tiles of `element`.
    pub(super) fn copy_kernel(&self, device: &Arc<RawDevice>, element: Element) -> Result<&Kernel> {
        // SAFETY: only the module for bytes needs a feature, and a `Policy` chooses bytes only where that is on.
        unsafe { compile_once(&self.copy_kernels[element as usize], device, element.spirv()) }
    }
}

/// # Safety
/// As for [`Kernel::builtin`].
unsafe fn compile_once<'a>(
    cell: &'a OnceLock<Kernel>,
    device: &Arc<RawDevice>,
    spirv: &[u8],
) -> Result<&'a Kernel> {
    if let Some(kernel) = cell.get() {
        return Ok(kernel);
    }
    // SAFETY: the caller vouches for the module.
    let kernel = unsafe { Kernel::builtin(device, spirv) }?;
    Ok(cell.get_or_init(|| kernel))
}

/// A bump allocator of device memory, for one recording's tables and bounce buffer.
#[derive(Default)]
pub(super) struct Workspace {
    /// The last is the largest, and the one in use.
    blocks: Vec<Allocation>,
    size: u64,
    used: u64,
}

impl Workspace {
    /// Frees all that was taken, and keeps the largest block. The work that used it has ended.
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
