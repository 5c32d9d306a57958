//! Copies of many short rows, which the backend gathers, and gives to its copy kernel if there are enough.

use std::ops::Range;

use crossrhi::{CommandList, CopyLayout, Device, Format, ImageDesc, Memory, Schedule, UploadBatch};

use crate::cases::gate::submit;
use crate::check::{MIB, Modelled, holds, indices, noise, same_bytes};
use crate::run::FalseReport;
use crate::{Case, Target, TestKernel, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["vulkan":
        device(tall_narrow_boxes_keep_the_bytes_around_them),
        device(interleaved_channels_are_written_with_no_barrier_between),
        device(a_column_may_span_more_than_a_binding).per_model(),
        device(evenly_and_unevenly_spaced_copies_keep_their_bytes),
        device(a_column_takes_its_place_between_dispatches_each_time_that_its_list_runs),
        device(tall_uploads_stay_in_order_with_short_ones),
        device(glyphs_go_into_an_atlas_and_come_back),
    ]
}

/// One side of a copy: where its first row starts, and its row and slice pitches.
#[derive(Clone, Copy, Debug)]
struct Layout(u64, [u64; 2]);

impl Layout {
    fn plane(start: u64, pitch: u64) -> Self {
        Self(start, [pitch, 0])
    }

    fn pitches(self) -> CopyLayout {
        let [row, slice] = self.1;
        if slice == 0 { CopyLayout::plane(row) } else { CopyLayout::volume(row, slice) }
    }

    fn rows(self, [width, height, depth]: [u64; 3]) -> impl Iterator<Item = Range<usize>> {
        let start = move |row: u64| self.0 + row % height * self.1[0] + row / height * self.1[1];
        (0..height * depth).map(move |row| indices(start(row)..start(row) + width))
    }

    fn end(self, extent: [u64; 3]) -> u64 {
        self.rows(extent).last().map_or(0, |row| row.end as u64)
    }
}

/// Records a strided copy, and makes it in the model.
fn copy(
    list: &mut CommandList,
    (src, from): (&Modelled, Layout),
    (dst, to): (&mut Modelled, Layout),
    extent: [u64; 3],
) -> crossrhi::Result<()> {
    for (from, to) in from.rows(extent).zip(to.rows(extent)) {
        dst.bytes[to].copy_from_slice(&src.bytes[from]);
    }
    list.copy_strided(
        src.buffer.slice(from.0..),
        from.pitches(),
        dst.buffer.slice(to.0..),
        to.pitches(),
        extent,
    )
}

fn pair(device: &Device, [src, dst]: [u64; 2]) -> Verdict<(Modelled, Modelled)> {
    Ok((Modelled::noise(device, src, Memory::Device, 1)?, Modelled::noise(device, dst, Memory::Device, 2)?))
}

fn tall_narrow_boxes_keep_the_bytes_around_them(target: &Target) -> Verdict {
    let device = target.open()?;
    let extents = [[1, 5000, 1], [3, 1025, 1], [4, 1024, 1], [28, 400, 3], [4, 2, 1500], [31, 9, 130]];
    for extent @ [width, height, _] in
        extents.into_iter().chain([32, 33, 64, 65, 128, 256, 260].map(|width| [width, 1100, 1]))
    {
        // The source ends with its last row. So does the destination, where it has no tail.
        for (start, padding, tail) in [(0, 4, 0), (260, 8, 12), (257, 1, 0), (2, 4, 5)] {
            let layout = |start, pitch| Layout(start, [pitch, pitch * height + padding]);
            let (from, to) = (layout(2 * start, width + 2 * padding), layout(start, width + padding));
            let (src, mut dst) = pair(&device, [from.end(extent), to.end(extent) + tail])?;
            submit(&device, |list| copy(list, (&src, from), (&mut dst, to), extent))?;
            dst.verify(format_args!("{extent:?} from {from:?} to {to:?}"))?;
        }
    }
    Ok(())
}

fn interleaved_channels_are_written_with_no_barrier_between(target: &Target) -> Verdict {
    const ROWS: u64 = 40_000;
    let device = target.open()?;
    let _excuse = FalseReport::WholeBindings.excuse();
    let ((red, mut texels), (_, blue)) = (pair(&device, [ROWS, 4 * ROWS])?, pair(&device, [1, ROWS])?);
    let (packed, channel) = (Layout::plane(0, 1), |index| Layout::plane(index, 4));
    submit(&device, |list| {
        copy(list, (&red, packed), (&mut texels, channel(0)), [1, ROWS, 1])?;
        copy(list, (&blue, packed), (&mut texels, channel(2)), [1, ROWS, 1])?;
        list.fill(texels.buffer.slice(5..6), 7u8)?;
        // Within one buffer, from the channel that was written first.
        let [from, to] = [0, 3].map(|x| CopyLayout::plane(4).at([x, 0, 0]));
        list.copy_strided(&texels.buffer, from, &texels.buffer, to, [1, ROWS, 1])
    })?;
    texels.bytes[5] = 7;
    texels.bytes.chunks_mut(4).for_each(|texel| texel[3] = texel[0]);
    texels.verify("three channels of four")
}

fn a_column_may_span_more_than_a_binding(target: &Target) -> Verdict {
    // Every device binds 128 MiB, and the kernel binds no more.
    const PITCH: u64 = 64 << 10;
    const ROWS: u64 = 200 * MIB / PITCH;
    let device = target.open()?;
    let wide = device.allocate(PITCH * ROWS, Memory::Device)?;
    let (src, mut dst) = pair(&device, [3 * ROWS, 5 * ROWS])?;
    let column = |x| CopyLayout::plane(PITCH).at([x, 0, 0]);
    submit(&device, |list| {
        list.copy_strided(&src.buffer, CopyLayout::PACKED, &wide, column(255), [3, ROWS, 1])?;
        list.copy_strided(&wide, column(254), &dst.buffer, CopyLayout::PACKED, [5, ROWS, 1])
    })?;
    dst.bytes = src.bytes.chunks(3).flat_map(|row| [0, row[0], row[1], row[2], 0]).collect();
    dst.verify("a column and the bytes on either side")?;
    holds(
        wide.slice((ROWS - 1) * PITCH + 255..(ROWS - 1) * PITCH + 258),
        &src.bytes[src.bytes.len() - 3..],
        "the last row",
    )
}

fn evenly_and_unevenly_spaced_copies_keep_their_bytes(target: &Target) -> Verdict {
    let device = target.open()?;
    let _excuse = FalseReport::WholeBindings.excuse();
    let ((src, mut dst), mut random) = (pair(&device, [MIB, 2 * MIB])?, fastrand::Rng::with_seed(3));
    let (mut list, mut to) = (device.command_list(), 0);
    // Runs of copies at one pitch: long and short, of words and of bytes, with gaps and without, and from one place.
    for run in 0..300 {
        let (unit, count) = ([1, 4][run % 2], [1, 2, 9, 60][random.usize(..4)]);
        let [width, src_pitch, gap, from] =
            [1..40, 0..50, 0..3, 0..100_000].map(|range| random.u64(range) * unit);
        to = u64::next_multiple_of(to, unit);
        for from in (0..count).map(|row| from + row * src_pitch) {
            list.copy(src.buffer.slice(from..from + width), dst.buffer.slice(to..to + width))?;
            dst.expect(to, &src.bytes[indices(from..from + width)]);
            to += width + gap;
        }
    }
    device.stream()?.submit(&list)?;
    dst.verify("runs of copies")
}

fn a_column_takes_its_place_between_dispatches_each_time_that_its_list_runs(target: &Target) -> Verdict {
    const ROWS: u64 = 2000;
    let device = target.open()?;
    let (kernel, mut model) =
        (target.kernel(&device, TestKernel::Affine)?, Vec::from_iter(0..2 * ROWS as u32));
    let (words, mut list) = (device.buffer_from(&model, Memory::Device)?, device.command_list());
    let [even, odd] = [0, 4].map(|x| CopyLayout::plane(8).at([x, 0, 0]));
    for _ in 0..4 {
        list.dispatch(&kernel, &[words.slice(..16)], bytemuck::bytes_of(&[3u32, 1]), [1; 3])?;
        list.copy_strided(&words, even, &words, odd, [4, ROWS, 1])?;
    }
    for _ in 0..3 {
        device.stream()?.submit(&list)?;
        for _ in 0..4 {
            model[..4].iter_mut().for_each(|word| *word = *word * 3 + 1);
            model.chunks_mut(2).for_each(|pair| pair[1] = pair[0]);
        }
        holds(&words, bytemuck::cast_slice(&model), "dispatches and columns in turn")?;
    }
    Ok(())
}

/// On a card with a copy engine, the tall ones go to another queue than the short ones.
fn tall_uploads_stay_in_order_with_short_ones(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut texels = Modelled::noise(&device, 4 * 50_000, Memory::Device, 1)?;
    for (seed, rows) in (2..).zip([50_000, 100, 30_000, 20_000, 5000, 17_000, 7]) {
        let (channel, layout) = (noise(seed, rows), CopyLayout::plane(4).at([1, 0, 0]));
        let batch = UploadBatch::new().write_strided(
            &channel,
            CopyLayout::PACKED,
            &texels.buffer,
            layout,
            [1, rows, 1],
        );
        device.upload_with(batch, &Schedule::new())?;
        texels.bytes.chunks_mut(4).zip(channel).for_each(|(texel, byte)| texel[1] = byte);
    }
    texels.verify("uploads of one channel")
}

fn glyphs_go_into_an_atlas_and_come_back(target: &Target) -> Verdict {
    const COUNT: u64 = 1500;
    const SIDE: u64 = 512;
    let device = target.open()?;
    let _excuse = FalseReport::WholeBindings.excuse();
    let (glyphs, mut atlas) = pair(&device, [COUNT * 120, SIDE * SIDE])?;
    let image = device.new_image(&ImageDesc::d2(Format::R8Unorm, [SIDE as u32; 2]))?;
    image.upload(&atlas.bytes)?;
    let mut back = Modelled::noise(&device, COUNT * 120, Memory::Device, 3)?;
    let glyph = |index: u64| {
        let ([x, y], [width, height]) = ([index % 39 * 13, index / 39 * 11], [5 + index % 8, 7 + index % 4]);
        let texels = image.region([x as u32, y as u32, 0], [width as u32, height as u32, 1]);
        (index * 120..index * 120 + width * height, texels, y * SIDE + x, [width, height, 1])
    };
    let mut list = device.command_list();
    for (bytes, _, start, extent) in (0..COUNT).map(glyph) {
        let from = Layout::plane(bytes.start, extent[0]);
        copy(&mut list, (&glyphs, from), (&mut atlas, Layout::plane(start, SIDE)), extent)?;
    }
    for (bytes, texels, ..) in (0..COUNT).map(glyph) {
        list.copy_to_image(glyphs.buffer.slice(bytes), CopyLayout::PACKED, texels)?;
    }
    for (bytes, texels, ..) in (0..COUNT).map(glyph) {
        back.expect(bytes.start, &glyphs.bytes[indices(bytes.clone())]);
        list.copy_from_image(texels, back.buffer.slice(bytes), CopyLayout::PACKED)?;
    }
    device.stream()?.submit(&list)?;
    atlas.verify("the atlas in a buffer")?;
    same_bytes(&image.to_vec::<u8>()?, &atlas.bytes, "the atlas in an image");
    back.verify("the glyphs from the image")
}
