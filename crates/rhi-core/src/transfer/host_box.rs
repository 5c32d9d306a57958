//! The caller's side of an upload or a readback.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use super::chunks::Piece;
use super::pipeline::End;
use crate::base::sync::assert_unlocked;
use crate::base::{Copier, Region, Use, without_blocking};
use crate::contract::{BASE_ALIGNMENT, Draft, Program};
use crate::engine::Resource;
use crate::transfer::{Area, Item, Items};

/// A closure gets this much at a time, so that what is zeroed for it is still in the cache.
const CLOSURE_PART: u64 = 256 << 10;

/// A box of a buffer, and a box of the same extent in the caller's memory.
pub(crate) struct HostBox<'a> {
    pub(crate) area: Area,
    pub(crate) host: Region,
    /// The box is cut only at multiples of this many bytes: a texel block's, or a closure's elements'.
    pub(crate) unit: u64,
    pub(crate) data: HostData<'a>,
}

pub(crate) enum HostData<'a> {
    /// The start of memory that contains the host's box, and is borrowed for the transfer: exclusively, if that is a
    /// readback.
    Memory(NonNull<u8>),
    /// The box is a range, and starts aligned for the elements.
    Closure(Producer<'a>),
}

/// Fills zeroed, aligned bytes that are a whole number of elements, given the first one's index.
///
/// It is called and dropped with blocking refused, since the upload holds its place in the order meanwhile.
pub(crate) struct Producer<'a>(pub(crate) Box<Closure<'a>>);

pub(crate) type Closure<'a> = dyn FnMut(u64, &mut [u8]) + 'a;

impl Drop for Producer<'_> {
    fn drop(&mut self) {
        assert_unlocked();
        without_blocking("the destructor of an upload's closure", || self.0 = Box::new(|_, _| ()));
    }
}

impl HostBox<'_> {
    pub(super) fn item(&self) -> Item {
        let alignment = if matches!(self.data, HostData::Memory(_)) { self.unit } else { BASE_ALIGNMENT };
        Item { shape: self.host, unit: self.unit, alignment }
    }

    /// Puts `piece` of the data in the box `to` of the memory at `base`.
    ///
    /// # Safety
    /// Nothing else uses that box meanwhile. For a closure it starts aligned for the elements.
    pub(super) unsafe fn produce(&mut self, piece: &Piece, base: NonNull<u8>, to: &Region, copier: &Copier) {
        match &mut self.data {
            // SAFETY: `HostData::Memory` vouches for the host's box, and the caller for `to`.
            HostData::Memory(start) => unsafe { copier.copy_region(*start, &piece.of(&self.host), base, to) },
            HostData::Closure(Producer(fill)) => {
                assert_unlocked();
                // SAFETY: `to` is a range, and each part of it is initialised before it is borrowed as bytes.
                let all = unsafe {
                    std::slice::from_raw_parts_mut(
                        base.add(to.offset as usize).cast().as_ptr(),
                        to.width as usize,
                    )
                };
                let elements = CLOSURE_PART / self.unit;
                for (index, part) in (0..).zip(all.chunks_mut((elements * self.unit) as usize)) {
                    part.fill(MaybeUninit::new(0u8));
                    // SAFETY: it has just been zeroed.
                    let part = unsafe { part.assume_init_mut() };
                    without_blocking("an upload's closure", || {
                        fill(piece.at / self.unit + index * elements, part)
                    });
                }
            }
        }
    }

    /// Gives the caller `piece` of the data, from the box `from` of the memory at `base`.
    ///
    /// # Safety
    /// Nothing writes that box meanwhile.
    pub(super) unsafe fn consume(&self, piece: &Piece, base: NonNull<u8>, from: &Region, copier: &Copier) {
        if let HostData::Memory(start) = self.data {
            // SAFETY: `HostData::Memory` vouches for the host's box, and the caller for `from`.
            unsafe { copier.copy_region(base, from, start, &piece.of(&self.host)) };
        }
    }
}

/// A program that only declares this use of the boxes' buffers.
pub(super) fn declare_boxes(boxes: &[HostBox<'_>], usage: Use) -> Arc<Program> {
    let mut program = Draft::default();
    boxes
        .iter()
        .for_each(|HostBox { area, .. }| program.declare_unindexed(&area.resource, &area.region, usage));
    program.finish()
}

/// The items of `boxes`, and the buffers' end of their pipeline.
pub(super) fn items_and_buffers(boxes: &[HostBox<'_>]) -> (Items, End) {
    (
        boxes.iter().map(HostBox::item).collect(),
        End::Buffers(boxes.iter().map(|it| it.area.clone()).collect()),
    )
}

/// Sorts the boxes whose buffers the host can work on in place to the front, and splits them off. Those of one buffer
/// keep their order.
pub(super) fn split_in_place<'b, 'a>(
    boxes: &'b mut [HostBox<'a>],
    is_in_place: impl Fn(&Resource) -> bool,
) -> (&'b mut [HostBox<'a>], &'b mut [HostBox<'a>]) {
    boxes.sort_by_key(|it| !is_in_place(&it.area.resource));
    boxes.split_at_mut(boxes.partition_point(|it| is_in_place(&it.area.resource)))
}
