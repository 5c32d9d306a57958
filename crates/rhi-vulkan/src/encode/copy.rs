//! Copies between buffers. Those that have no barrier between them are gathered, and go to the driver as regions of
//! one command, or as one dispatch of the [copy kernel](super::tiles).

use std::mem;
use std::ops::Range;

use ash::vk;
use rhi_core::backend::{Command, Program, Region, Slot, Span};
use rhi_core::{AdapterKind, Result};

use super::tiles::{Batch, Element, MAX_WIDTH, Policy, Rect, Tile};
use super::{Encoder, Scope};
use crate::adapter::Adapter;
use crate::fill::MAX_TRANSFER;

/// The most regions of one copy command: enough to hide the call, and few enough to stay in the cache.
pub(super) const MAX_REGIONS: usize = 1024;
/// The most bytes that are quicker to put into a command than to copy from staging memory.
const MAX_INLINE: u64 = 1024;
/// The most tiles of one dispatch, which is within every `maxComputeWorkGroupCount`.
const MAX_TILES: usize = 1 << 13;
/// A program with this many short rows leaves a copy engine for a queue that can run the copy kernel.
const MIN_ROWS_OFF_ENGINE: u64 = 1 << 14;

/// The copies between buffers that have yet to go into the command buffer.
#[derive(Default)]
pub(super) struct PendingCopies {
    /// Those with short rows, which the kernel takes if there turn out to be enough.
    batch: Batch,
    regions: Vec<vk::BufferCopy>,
    tiles: Vec<Tile>,
}

impl PendingCopies {
    /// Forgets what a failed submission has left.
    pub(super) fn clear(&mut self) {
        self.batch.clear();
        self.regions.clear();
        self.tiles.clear();
    }
}

/// A source and a destination.
#[derive(Clone, Copy)]
pub(super) struct BufferPair {
    slots: [Slot; 2],
    buffers: [vk::Buffer; 2],
    /// The source is staging memory whose bytes go into the commands, which is quicker than the kernel too.
    is_inline: bool,
}

/// Whether `program` copies boxes of so many short rows that a region for each would cost far more than the bytes.
pub(crate) fn needs_copy_kernel(adapter: &Adapter, program: &Program) -> bool {
    let narrow_boxes = program.commands().iter().filter_map(|command| {
        let Command::CopyRegion(index) = command else { return None };
        Some(program.regions(*index).map(|(_, region)| region)).filter(|[src, _]| src.width <= MAX_WIDTH)
    });
    Policy::of(adapter).rows(narrow_boxes.flat_map(Rect::cut)).iter().sum::<u64>() >= MIN_ROWS_OFF_ENGINE
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn copy_span(&mut self, src: &Span, dst: &Span) -> Result<()> {
        let Some(pair) = self.select_buffers([src.slot, dst.slot])? else {
            return self.copy_texels(
                (src.slot, Region::linear(src.range())),
                (dst.slot, Region::linear(dst.range())),
            );
        };
        if dst.len <= MAX_WIDTH && !pair.is_inline {
            return self.add_rect(pair, Rect::row([src.offset, dst.offset], dst.len));
        }
        self.add_row(pair, [src.offset, dst.offset], dst.len);
        Ok(())
    }

    pub(super) fn copy_box(&mut self, [src, dst]: [(Slot, Region); 2]) -> Result<()> {
        let Some(pair) = self.select_buffers([src.0, dst.0])? else { return self.copy_texels(src, dst) };
        if dst.1.width <= MAX_WIDTH {
            return Rect::cut([src.1, dst.1]).try_for_each(|rect| self.add_rect(pair, rect));
        }
        for (from, to) in src.1.rows().zip(dst.1.rows()) {
            self.add_row(pair, [from.start, to.start], dst.1.width);
        }
        Ok(())
    }

    /// Makes these the buffers of the pending copies, after flushing those of others. `None` if either is an image.
    #[inline]
    fn select_buffers(&mut self, slots: [Slot; 2]) -> Result<Option<BufferPair>> {
        if self.buffer_pair.is_none_or(|pair| pair.slots != slots) {
            self.flush_buffer_copies()?;
            if !slots.iter().any(|&slot| self.program.allocation(slot).is_image()) {
                let buffers = [self.buffer(slots[0])?, self.buffer(slots[1])?];
                let is_inline = self.inline_bytes(slots[0]).is_some();
                self.buffer_pair = Some(BufferPair { slots, buffers, is_inline });
            }
        }
        Ok(self.buffer_pair)
    }

    #[inline]
    fn add_rect(&mut self, pair: BufferPair, rect: Rect) -> Result<()> {
        while !self.recording.scratch.copies.batch.push(rect) {
            self.flush_batch(pair)?;
        }
        Ok(())
    }

    #[inline]
    fn add_row(&mut self, pair: BufferPair, [src, dst]: [u64; 2], len: u64) {
        for at in (0..len).step_by(MAX_TRANSFER as usize) {
            let size = MAX_TRANSFER.min(len - at);
            self.add_region(pair, vk::BufferCopy { src_offset: src + at, dst_offset: dst + at, size });
        }
    }

    #[inline]
    fn add_region(&mut self, pair: BufferPair, region: vk::BufferCopy) {
        let regions = &mut self.recording.scratch.copies.regions;
        match regions.last_mut() {
            Some(last)
                if last.src_offset + last.size == region.src_offset
                    && last.dst_offset + last.size == region.dst_offset
                    && last.size + region.size <= MAX_TRANSFER =>
            {
                last.size += region.size;
            }
            _ => {
                regions.push(region);
                if regions.len() == MAX_REGIONS {
                    self.flush_regions(pair);
                }
            }
        }
    }

    #[inline]
    pub(super) fn flush_buffer_copies(&mut self) -> Result<()> {
        let Some(pair) = self.buffer_pair.take() else { return Ok(()) };
        self.flush_batch(pair).map(|()| self.flush_regions(pair))
    }

    /// Dispatches the kernel for the rectangles that suit it, and turns the rest into pending regions.
    fn flush_batch(&mut self, pair: BufferPair) -> Result<()> {
        let mut batch = mem::take(&mut self.recording.scratch.copies.batch);
        let policy = Policy::of(&self.device.adapter);
        let dispatches = if self.recording.family.computes { batch.dispatches(policy) } else { [false; 2] };
        for element in Element::ALL.into_iter().filter(|&element| dispatches[element as usize]) {
            let rects = batch.rects().iter().filter(|rect| policy.element(rect) == Some(element));
            self.dispatch_rects(pair, batch.bindings(), element, rects)?;
        }
        for rect in batch.rects() {
            if policy.element(rect).is_none_or(|element| !dispatches[element as usize]) {
                rect.regions().for_each(|region| self.add_region(pair, region));
            }
        }
        batch.clear();
        self.recording.scratch.copies.batch = batch;
        Ok(())
    }

    /// Has the kernel copy `rects`, of which there is at least one. They lie in these `bytes` of the buffers.
    fn dispatch_rects<'r>(
        &mut self,
        pair: BufferPair,
        bytes: [Range<u64>; 2],
        element: Element,
        rects: impl Iterator<Item = &'r Rect>,
    ) -> Result<()> {
        let origins = bytes.each_ref().map(|bytes| bytes.start);
        let bindings = [0, 1].map(|side| vk::DescriptorBufferInfo {
            buffer: pair.buffers[side],
            offset: origins[side],
            range: bytes[side].end - origins[side],
        });
        for tile in rects.flat_map(|rect| rect.tiles(element, origins)) {
            if self.recording.scratch.copies.tiles.len() == MAX_TILES {
                self.dispatch_tiles(element, bindings)?;
            }
            self.recording.scratch.copies.tiles.push(tile);
        }
        self.dispatch_tiles(element, bindings)
    }

    /// Copies the pending tiles, of which there is at least one, between these bindings.
    fn dispatch_tiles(&mut self, element: Element, [src, dst]: [vk::DescriptorBufferInfo; 2]) -> Result<()> {
        let kernel = self.builtins.copy_kernel(&self.device, element)?;
        let count = self.recording.scratch.copies.tiles.len();
        let range = (count * size_of::<Tile>()) as u64;
        let (buffer, offset) = self.workspace(range)?;
        self.write_table(buffer, offset, self.recording.scratch.copies.tiles.as_flattened().as_flattened());
        self.recording.scratch.copies.tiles.clear();
        // This also extends the last barrier, which has named only transfers for these copies, to the kernel.
        self.barrier(Scope::TRANSFER, Scope::COMPUTE);
        self.since_barrier = self.since_barrier | Scope::COMPUTE;
        let table = vk::DescriptorBufferInfo { buffer, offset, range };
        self.dispatch_builtin(kernel, &[table, src, dst], count as u32)
    }

    /// The bytes of gathered uploads, if they are better put into `vkCmdUpdateBuffer` commands. Lavapipe maps both
    /// buffers for each region of a copy, and only one for an update.
    fn inline_bytes(&self, src: Slot) -> Option<&'a [u8]> {
        // SAFETY: the program is being submitted, and an update takes a copy of its bytes.
        unsafe { self.program.staged_bytes(src) }
            .filter(|_| self.device.adapter.info.kind == AdapterKind::Software)
    }

    fn flush_regions(&mut self, BufferPair { slots, buffers: [src, dst], .. }: BufferPair) {
        let staged = self.inline_bytes(slots[0]);
        let (device, regions) = (&self.device, &mut self.recording.scratch.copies.regions);
        self.recording.weight += regions.len();
        if let Some(staged) = staged {
            regions.retain(|&vk::BufferCopy { src_offset, dst_offset, size }| {
                let fits = size <= MAX_INLINE && (dst_offset | size).is_multiple_of(4);
                let bytes = staged.get(src_offset as usize..(src_offset + size) as usize).filter(|_| fits);
                // SAFETY: see `Encoder`. The bytes are few enough, and whole words at a word's offset.
                bytes
                    .map(|bytes| unsafe { device.cmd_update_buffer(self.commands, dst, dst_offset, bytes) })
                    .is_none()
            });
        }
        if !regions.is_empty() {
            // SAFETY: see `Encoder`. No barrier lies between these copies, so none writes what another touches.
            unsafe { device.cmd_copy_buffer(self.commands, src, dst, regions) };
            regions.clear();
        }
    }
}
