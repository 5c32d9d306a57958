//! The bytes that an operation moves, as one sequence.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Program, Region, view_on};
use crate::memory::Resource;
use crate::{Device, Error, Result, ensure};

/// Bytes that an operation has claimed or leased, as one device sees them: the rows of one or more boxes,
/// one after another with no gaps.
#[derive(Clone)]
pub struct Window {
    boxes: Arc<[Placed]>,
    range: Range<u64>,
    device: Device,
}

#[derive(Clone)]
struct Placed {
    resource: Arc<Resource>,
    region: Region,
    /// How many bytes the boxes before it have.
    start: u64,
}

/// A box, and the memory that it lies in.
pub(super) type Side<'a> = (&'a Arc<Resource>, Region);

impl Window {
    pub(super) fn new(device: &Device, resource: &Arc<Resource>, region: Region) -> Self {
        let boxes = Arc::new([Placed { resource: resource.clone(), region, start: 0 }]);
        Self { boxes, range: 0..region.bytes(), device: device.clone() }
    }

    /// The bytes of `first` and then of each of `others`, which are of the same device.
    pub fn join<'a>(first: &'a Self, others: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let (mut boxes, mut size) = (Vec::new(), 0);
        for window in std::iter::once(first).chain(others) {
            first.device.check_owns(&window.device)?;
            let mut at = 0;
            while at < window.size() {
                let (resource, region) = window.run(at, window.size() - at);
                boxes.push(Placed { resource: resource.clone(), region, start: size + at });
                at += region.bytes();
            }
            size += at;
        }
        Ok(Self { boxes: boxes.into(), range: 0..size, device: first.device.clone() })
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The `len` bytes from `offset` on, or as many of them as the window has.
    #[must_use]
    pub fn part(&self, offset: u64, len: u64) -> Self {
        let start = self.range.start + offset.min(self.size());
        Self { range: start..start + len.min(self.range.end - start), ..self.clone() }
    }

    /// The device that sees the bytes.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The same bytes as `device` sees them, or `Unsupported` if it cannot import them.
    pub fn on(&self, device: &Device) -> Result<Self> {
        if *device == self.device {
            return Ok(self.clone());
        }
        let view = |placed: &Placed| {
            // Staging memory serves later copies too, for which one failure must not close the route.
            let forget = |_: &Error| device.0.importer.forget_refusal(&placed.resource.storage);
            Ok(Placed { resource: view_on(device, &placed.resource).inspect_err(forget)?, ..*placed })
        };
        let boxes = self.boxes.iter().map(view).collect::<Result<_>>()?;
        Ok(Self { boxes, range: self.range.clone(), device: device.clone() })
    }

    /// The largest box that starts at the window's byte `at`, and has at most `room` bytes.
    fn run(&self, at: u64, room: u64) -> Side<'_> {
        let at = self.range.start + at;
        let placed = &self.boxes[self.boxes.partition_point(|placed| placed.start <= at) - 1];
        let within = at - placed.start;
        (&placed.resource, placed.region.run(within, room.min(placed.region.bytes() - within)))
    }

    /// Calls `copy` with boxes of one extent that together are this window and `dst`.
    pub(super) fn pair_with(
        &self,
        dst: &Self,
        mut copy: impl FnMut(Side<'_>, Side<'_>) -> Result<()>,
    ) -> Result<()> {
        let (size, mut at) = (self.size(), 0);
        ensure!(size == dst.size(), InvalidUsage, "a step from {size} bytes into {}", dst.size());
        while at < size {
            let ((source, from), (destination, to)) = (self.run(at, size - at), dst.run(at, size - at));
            let (from, to) = same_extent(from, to);
            copy((source, from), (destination, to))?;
            at += from.bytes();
        }
        Ok(())
    }

    /// Adds the copy of this window to `dst`, which the same device sees.
    pub(super) fn record_copy(&self, dst: &Self, program: &mut Program) -> Result<()> {
        self.device.check_owns(&dst.device)?;
        self.pair_with(dst, |(source, from), (destination, to)| {
            let (from, to) = ((program.slot(source), from), (program.slot(destination), to));
            program.copy_region(from, to);
            Ok(())
        })
    }
}

/// The longest starts of two boxes that have one extent. A box with no gaps takes any shape.
fn same_extent(a: Region, b: Region) -> (Region, Region) {
    let shaped = |any: Region, like: Region| Region::packed(any.offset, like.extent());
    match () {
        () if a.extent() == b.extent() => (a, b),
        () if a.is_packed() && a.bytes() >= b.bytes() => (shaped(a, b), b),
        () if b.is_packed() && b.bytes() >= a.bytes() => (a, shaped(b, a)),
        () if a.is_packed() => same_extent(a, b.run(0, a.bytes())),
        () if b.is_packed() => same_extent(a.run(0, b.bytes()), b),
        () => (a.run(0, a.width.min(b.width)), b.run(0, a.width.min(b.width))),
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?} of {} boxes on {}", self.range, self.boxes.len(), self.device.selector())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CopyLayout;

    #[test]
    fn any_two_boxes_pair_up_byte_for_byte_whatever_the_room() {
        let place = |layout: CopyLayout, extent| layout.place(extent, 0..500).unwrap();
        let boxes = [
            place(CopyLayout::PACKED, [60, 1, 1]),
            place(CopyLayout::plane(9), [6, 10, 1]),
            place(CopyLayout::volume(7, 40), [5, 4, 3]),
            place(CopyLayout::volume(5, 30), [5, 4, 3]),
        ];
        for (a, b) in boxes.iter().flat_map(|a| boxes.iter().map(move |b| (a, b))) {
            for room in 1..=60 {
                let (mut at, mut bytes) = (0, [Vec::new(), Vec::new()]);
                while at < 60 {
                    let room = room.min(60 - at);
                    let (from, to) = same_extent(a.run(at, room), b.run(at, room));
                    assert!(from.extent() == to.extent() && (1..=room).contains(&from.bytes()));
                    bytes[0].extend(from.rows().flatten());
                    bytes[1].extend(to.rows().flatten());
                    at += from.bytes();
                }
                assert_eq!(bytes, [a, b].map(|whole| whole.rows().flatten().collect::<Vec<_>>()));
            }
        }
    }
}
