//! Boxes of bytes: 2D and 3D copies, uploads and readbacks.

use std::ops::Range;

use crossrhi::{CopyLayout, Device, DeviceDesc, Memory, ReadbackBatch, Schedule, UploadBatch};

use super::gate::{hold, submit};
use crate::check::{MEMORIES, MIB, Modelled, holds, indices, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["strided":
        device(a_copy_moves_the_box_and_keeps_the_gaps),
        device(an_upload_moves_the_box_and_keeps_the_gaps),
        device(a_readback_moves_the_box_and_keeps_the_gaps),
        device(boxes_larger_than_staging_are_cut_up),
        device(a_held_upload_lands_after_the_earlier_write),
        device(boxes_in_one_buffer_may_interleave_but_not_meet),
        device(boxes_that_do_not_fit_are_refused),
    ]
}

/// The model of a [`CopyLayout`].
#[derive(Clone, Copy, Debug)]
struct Side {
    row_pitch: u64,
    slice_pitch: u64,
    origin: [u64; 3],
}

impl Side {
    /// Room for `extent` at `origin`, with `padding` after each row and each slice.
    fn around([width, height, _]: [u64; 3], origin: [u64; 3], padding: u64) -> Self {
        let row_pitch = origin[0] + width + padding;
        Self { row_pitch, slice_pitch: row_pitch * (origin[1] + height) + padding, origin }
    }

    fn layout(self) -> CopyLayout {
        CopyLayout::volume(self.row_pitch, self.slice_pitch).at(self.origin)
    }

    fn rows(self, [width, height, depth]: [u64; 3]) -> impl Iterator<Item = Range<usize>> {
        let [x, y, z] = self.origin;
        let start = move |n: u64| (z + n / height) * self.slice_pitch + (y + n % height) * self.row_pitch + x;
        (0..height * depth).map(move |n| indices(start(n)..start(n) + width))
    }

    /// The last row has no padding.
    fn size(self, extent: [u64; 3]) -> u64 {
        self.rows(extent).last().map_or(0, |row| row.end as u64)
    }
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    from: Side,
    to: Side,
    extent: [u64; 3],
}

impl Shape {
    /// Packed and padded, on either side.
    fn all(extents: &[[u64; 3]]) -> impl Iterator<Item = Self> {
        extents.iter().flat_map(|&extent| {
            let sides = [
                Side::around(extent, [0; 3], 0),
                Side::around(extent, [3, 1, 1], 2),
                Side::around(extent, [0; 3], 7),
            ];
            [(0, 0), (0, 1), (1, 0), (1, 2)].map(|(from, to)| Self {
                from: sides[from],
                to: sides[to],
                extent,
            })
        })
    }

    fn apply(self, src: &[u8], dst: &mut [u8]) {
        for (from, to) in self.from.rows(self.extent).zip(self.to.rows(self.extent)) {
            dst[to].copy_from_slice(&src[from]);
        }
    }

    fn check_upload(self, device: &Device, memory: Memory) -> Verdict {
        let Self { from, to, extent } = self;
        let (src, mut dst) =
            (noise(1, from.size(extent)), Modelled::noise(device, to.size(extent) + 9, memory, 2)?);
        let upload =
            UploadBatch::new().write_strided(&src, from.layout(), dst.buffer.slice(1..), to.layout(), extent);
        device.upload_with(upload, &Schedule::new())?;
        self.apply(&src, &mut dst.bytes[1..]);
        dst.verify(format_args!("upload of {self:?}"))
    }

    fn check_readback(self, device: &Device, memory: Memory) -> Verdict {
        let Self { from, to, extent } = self;
        let (src, mut dst) =
            (Modelled::noise(device, from.size(extent) + 1, memory, 1)?, noise(2, to.size(extent) + 9));
        let mut expected = dst.clone();
        let readback = ReadbackBatch::new().read_strided(
            src.buffer.slice(1..),
            from.layout(),
            &mut dst,
            to.layout(),
            extent,
        );
        device.readback_with(readback, &Schedule::new())?;
        self.apply(&src.bytes[1..], &mut expected);
        same_bytes(&dst, &expected, format_args!("readback of {self:?} from {memory:?}"));
        Ok(())
    }
}

const EXTENTS: [[u64; 3]; 7] =
    [[1, 1, 1], [1, 9, 1], [10, 7, 1], [65, 5, 1], [260, 1, 3], [13, 4, 5], [4, 700, 2]];

fn a_copy_moves_the_box_and_keeps_the_gaps(target: &Target) -> Verdict {
    let device = target.open()?;
    for shape @ Shape { from, to, extent } in Shape::all(&EXTENTS).chain(Shape::all(&[[4099, 700, 3]])) {
        let src = Modelled::noise(&device, from.size(extent) + 5, Memory::Device, 1)?;
        let mut dst = Modelled::noise(&device, to.size(extent) + 9, Memory::Device, 2)?;
        submit(&device, |list| {
            list.copy_strided(
                src.buffer.slice(5..),
                from.layout(),
                dst.buffer.slice(1..),
                to.layout(),
                extent,
            )
        })?;
        shape.apply(&src.bytes[5..], &mut dst.bytes[1..]);
        dst.verify(format_args!("{shape:?}"))?;
    }
    Ok(())
}

fn an_upload_moves_the_box_and_keeps_the_gaps(target: &Target) -> Verdict {
    let device = target.open()?;
    MEMORIES
        .into_iter()
        .try_for_each(|memory| Shape::all(&EXTENTS).try_for_each(|shape| shape.check_upload(&device, memory)))
}

fn a_readback_moves_the_box_and_keeps_the_gaps(target: &Target) -> Verdict {
    let device = target.open()?;
    MEMORIES.into_iter().try_for_each(|memory| {
        Shape::all(&EXTENTS).try_for_each(|shape| shape.check_readback(&device, memory))
    })
}

fn boxes_larger_than_staging_are_cut_up(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    for shape in Shape::all(&[[MIB + 3, 2, 1], [1001, 1100, 2], [301, 30, 200]]) {
        shape.check_upload(&device, Memory::Device)?;
        shape.check_readback(&device, Memory::Device)?;
        assert!(device.memory_usage().staging <= MIB);
    }
    Ok(())
}

fn a_held_upload_lands_after_the_earlier_write(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(12, Memory::Shared)?;
    let (gate, _) = hold(&device, |list| list.fill(&buffer, 9u8))?;
    let upload = UploadBatch::new().write_strided(
        &[1u8, 2, 3, 4],
        CopyLayout::PACKED,
        &buffer,
        CopyLayout::plane(4).at([1, 1, 0]),
        [2, 2, 1],
    );
    device.upload_with(upload, &Schedule::new())?;
    gate.signal();
    holds(&buffer, &[9, 9, 9, 9, 9, 1, 2, 9, 9, 3, 4, 9], "a box over a fill")
}

fn boxes_in_one_buffer_may_interleave_but_not_meet(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut data = Modelled::noise(&device, 100, Memory::Device, 1)?;
    let (buffer, column) = (&data.buffer, |x| CopyLayout::plane(10).at([x, 0, 0]));
    refused(
        device.command_list().copy_strided(buffer, column(0), buffer, column(3), [4, 10, 1]),
        &["overlap"],
    );
    submit(&device, |list| list.copy_strided(buffer, column(0), buffer, column(4), [4, 10, 1]))?;
    data.bytes.chunks_mut(10).for_each(|row| row.copy_within(..4, 4));
    data.verify("one column copied over the next")
}

fn boxes_that_do_not_fit_are_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (small, roomy) = (
        Modelled::noise(&device, 100, Memory::Device, 1)?,
        Modelled::noise(&device, 1000, Memory::Device, 2)?,
    );
    let (mut list, mut host, now) = (device.command_list(), [7u8; 1000], Schedule::new());
    for (bad, extent) in [
        (CopyLayout::PACKED, [101, 1, 1]),
        (CopyLayout::plane(10), [11, 2, 1]),
        (CopyLayout::plane(10).at([7, 0, 0]), [4, 2, 1]),
        (CopyLayout::plane(10).at([0, 9, 0]), [1, 2, 1]),
        (CopyLayout::volume(10, 19), [4, 2, 2]),
        (CopyLayout::volume(10, 50).at([0, 0, 2]), [1, 1, 1]),
        (CopyLayout::plane(u64::MAX), [1, 3, 1]),
        (CopyLayout::PACKED, [u64::MAX; 3]),
    ] {
        let (tight, fine) = (&small.buffer, CopyLayout::PACKED);
        refused(list.copy_strided(tight, bad, &roomy.buffer, fine, extent), &[]);
        refused(list.copy_strided(&roomy.buffer, fine, tight, bad, extent), &[]);
        refused(
            device.upload_with(UploadBatch::new().write_strided(&host, fine, tight, bad, extent), &now),
            &[],
        );
        refused(
            device.upload_with(
                UploadBatch::new().write_strided(&host[..100], bad, &roomy.buffer, fine, extent),
                &now,
            ),
            &[],
        );
        refused(
            device
                .readback_with(ReadbackBatch::new().read_strided(tight, bad, &mut host, fine, extent), &now),
            &[],
        );
        refused(
            device.readback_with(
                ReadbackBatch::new().read_strided(&roomy.buffer, fine, &mut host[..100], bad, extent),
                &now,
            ),
            &[],
        );
    }
    assert!(list.is_empty() && host == [7; 1000]);
    small.verify("after the refusals")?;
    roomy.verify("after the refusals")
}
