//! Fills, boxes and tables of small copies: by the transfer kernels, or else on the copy engines.

use std::{iter, slice};

use rhi_core::backend::{CopyTable, Region, Slot, Span, TransferLaunch, doubling_copies};
use rhi_core::{Result, error};

use super::{Encoder, address};
use crate::copy::{Copy, Endpoint};
use crate::memory::{Place, start_of};
use crate::runtime::pointer;

/// How much of a fill the host writes, where there is no kernel. The rest is copied from that, in lengths that double.
const MAX_PATTERN: u64 = 16 << 10;

impl Encoder<'_> {
    /// Whether the GPU has the transfer kernels, and the stream can get a hardware queue for them.
    pub(super) fn can_launch_transfers(&self) -> bool {
        self.queue.context.transfer_kernels.is_some() && self.queue.ring().is_ok()
    }

    /// ROCr's own fill blocks, takes only aligned words, and is ordered with nothing.
    pub(super) fn fill(&mut self, dst: &Span, pattern: [u8; 8]) -> Result<()> {
        if self.can_launch_transfers() {
            return self.launch_transfer(&TransferLaunch::fill(
                address(self.program, dst.slot)? + dst.offset,
                dst.len,
                pattern,
            ));
        }
        let (start, done) = (self.at(dst)?, dst.len.min(MAX_PATTERN));
        let words = done.div_ceil(8);
        let seed = self.submission.with_room(|| self.queue.context.allocator.host_scratch(8 * words))?;
        // SAFETY: this is host memory of that size, which nothing else uses.
        unsafe { slice::from_raw_parts_mut(pointer(start_of(&seed)).cast(), words as usize) }.fill(pattern);
        self.copy(Copy::linear(Endpoint::new(start_of(&seed), Place::Host), start, done), Some(seed))?;
        doubling_copies(done, dst.len)
            .try_for_each(|(offset, len)| self.copy(Copy::linear(start, start.after(offset), len), None))
    }

    pub(super) fn copy_box(&mut self, [src, dst]: [(Slot, Region); 2]) -> Result<()> {
        let copy = Copy::region((self.start(src.0)?, &src.1), (self.start(dst.0)?, &dst.1));
        if (!copy.is_one_call() || TransferLaunch::is_narrow(&dst.1)) && self.can_launch_transfers() {
            let addresses = [address(self.program, src.0)?, address(self.program, dst.0)?];
            return self.launch_transfer(&TransferLaunch::copy(addresses, [src.1, dst.1]));
        }
        self.copy(copy, None)
    }

    pub(super) fn scatter(&mut self, table: CopyTable<'_>) -> Result<()> {
        let bytes = table.bytes();
        let piece =
            self.submission.with_room(|| self.queue.context.allocator.host_scratch(bytes.len() as u64))?;
        // SAFETY: this is host memory of that size, which nothing else uses.
        unsafe { slice::from_raw_parts_mut(pointer(start_of(&piece)).cast(), bytes.len()) }
            .copy_from_slice(bytes);
        // The launch is now the batch's last packet, and its first dispatch will acquire what the host has written.
        self.launch_transfer(&table.launch(start_of(&piece))).map(|()| self.tables.push(piece))
    }

    fn launch_transfer(&mut self, launch: &TransferLaunch) -> Result<()> {
        let kernels = self.queue.context.transfer_kernels.as_ref();
        let kernel =
            kernels.ok_or_else(|| error!(Unsupported, "the GPU has no transfer kernels"))?.get(launch.kernel);
        self.launch(kernel, &launch.dispatch, iter::empty(), &launch.constants)
    }
}
