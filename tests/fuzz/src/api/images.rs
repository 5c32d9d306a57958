//! Making images, and moving their texels.

use std::ops::Range;

use rhi_core::{
    Aspect, ClearValue, CopyLayout, Filter, Format, Image, ImageDesc, ImageKind, ImageSlice, Scalar,
    UploadBatch,
};
use rhi_interop::CopyBatch;

use super::input::{Input, Pitches};
use super::model::{Bytes, Effect, Place};
use super::{Step, World};

pub(super) const STEPS: &[Step] = &[create, create, alias, upload, read_back, copy, copy_with_buffer, paint];

/// An [`ImageSlice`], in terms that the model can read.
#[derive(Clone, Default)]
pub(super) struct Part {
    mips: Option<Range<u32>>,
    layers: Option<Range<u32>>,
    aspect: Option<Aspect>,
    region: Option<[[u32; 3]; 2]>,
}

impl Part {
    /// One mip and layer.
    pub(super) fn single(image: &Image, input: &mut Input<'_>) -> Self {
        let [mip, layer] = [image.info().mips, image.info().layers].map(|count| input.count(count - 1));
        let one = |index: u32| Some(index..index.wrapping_add(1));
        Self { mips: one(mip), layers: one(layer), ..Self::default() }
    }

    pub(super) fn any(image: &Image, input: &mut Input<'_>) -> Self {
        let (Self { mips, layers, .. }, choices) = (Self::single(image, input), input.byte());
        let chosen = |bit: u8| choices >> bit & 1 == 1;
        let (mips, block) = (mips.filter(|_| chosen(0)), image.format().block_extent());
        let aspect =
            (chosen(2) && chosen(3)).then(|| input.one_of([Aspect::Depth, Aspect::Stencil, Aspect::Color]));
        let region = chosen(4).then(|| {
            let edge = image.info().mip_extent(mips.as_ref().map_or(0, |mips| mips.start));
            let block = [block[0], block[1], 1];
            let origin = [0, 1, 2].map(|axis| input.count(edge[axis] - 1) / block[axis] * block[axis]);
            let room = |axis: usize| edge[axis].saturating_sub(origin[axis]);
            [origin, [0, 1, 2].map(|axis| room(axis).wrapping_sub(input.count(room(axis))))]
        });
        Self { mips, layers: layers.filter(|_| chosen(1)), aspect, region }
    }

    pub(super) fn of<'a>(&self, image: &'a Image) -> ImageSlice<'a> {
        let slice = self.mips.clone().into_iter().fold(image.slice(), ImageSlice::mips);
        let slice = self.layers.clone().into_iter().fold(slice, ImageSlice::layers);
        let slice = self.aspect.into_iter().fold(slice, ImageSlice::aspect);
        self.region.into_iter().fold(slice, |slice, [origin, extent]| slice.region(origin, extent))
    }

    /// Each box of the part: where its plane starts, its place in that, and its extent in bytes, rows and slices.
    fn boxes(&self, image: &Image) -> Vec<(u64, Pitches, [u64; 3])> {
        let (info, [across, down]) = (image.info(), image.format().block_extent());
        let mips = self.mips.clone().unwrap_or(0..if self.region.is_some() { 1 } else { info.mips });
        let layers = self.layers.clone().unwrap_or(0..info.layers);
        let aspects = self.aspect.as_ref().map_or(info.format.aspects(), std::slice::from_ref);
        let one = |mip: u32, aspect: Aspect| {
            let layout = info.layout(mip, aspect).expect("a mip or an aspect that it lacks was accepted");
            let [mut origin, mut extent] = self.region.unwrap_or([[0; 3], info.mip_extent(mip)]);
            if info.kind != ImageKind::D3 {
                (origin[2], extent[2]) = (layers.start, extent[2] * layers.len() as u32);
            }
            let size = if aspect == Aspect::Stencil { 1 } else { info.format.block_size() };
            let bytes = |[x, y, z]: [u32; 3]| [x.div_ceil(across) * size, y.div_ceil(down), z].map(u64::from);
            let pitches = Pitches { row: layout.row_pitch, slice: layout.slice_pitch, origin: bytes(origin) };
            (layout.offset, pitches, bytes(extent))
        };
        mips.flat_map(|mip| aspects.iter().map(move |&aspect| one(mip, aspect))).collect()
    }

    pub(super) fn place(&self, image: &Image, bytes: &Bytes) -> Place {
        let rows = |(offset, pitches, extent)| Pitches::rows(pitches, offset, extent);
        bytes.rows(self.boxes(image).into_iter().flat_map(rows))
    }

    /// What writing `from` to the part does. A driver need not keep every bit of a depth.
    fn write(&self, from: Place, image: &Image, bytes: &Bytes) -> Vec<Effect> {
        let to = self.place(image, bytes);
        let depth = image.format().is_depth() && self.aspect != Some(Aspect::Stencil);
        let blurred = depth.then(|| Self { aspect: Some(Aspect::Depth), ..self.clone() }.place(image, bytes));
        [Effect::Copy(from, to)].into_iter().chain(blurred.map(Effect::Blur)).collect()
    }
}

impl World<'_> {
    pub(super) fn add_image(
        &mut self,
        device: &rhi_core::Device,
        desc: &ImageDesc<'_>,
    ) -> Option<(Image, Bytes)> {
        let image = self.accepted(device.new_image(desc))?;
        let info = image.info();
        let last = info.layout(info.mips - 1, *info.format.aspects().last()?)?;
        let bytes = Bytes::zeros((last.offset + last.size).next_multiple_of(256));
        Some(self.images.push_mut((image, bytes)).clone())
    }
}

pub(super) fn format(input: &mut Input<'_>) -> Format {
    input.pick(Format::ALL).filter(|_| input.flag()).unwrap_or(Format::Rgba8Unorm)
}

pub(super) fn clear_value(format: Format, input: &mut Input<'_>) -> ClearValue {
    match format.scalar() {
        _ if input.seldom() || format.has_stencil() && input.flag() => ClearValue::Stencil(input.byte()),
        _ if format.is_depth() => ClearValue::Depth(input.float()),
        Scalar::Float => ClearValue::Float([input.float(), 0.0, 1.0, 0.5]),
        Scalar::Uint => ClearValue::Uint([input.count(255), 0, 1, 2]),
        _ => ClearValue::Sint([input.count(127).cast_signed(), 0, -1, 1]),
    }
}

fn create(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (format, [width, height, depth]) =
        (format(input), [33u32, 18, 5].map(|most| most.wrapping_sub(input.count(most))));
    let desc = match input.below(5) {
        0 => ImageDesc::d2(format, [width, height]),
        1 => ImageDesc::d2(format, [width, height]).layers(depth),
        2 => ImageDesc::d1(format, width).layers(depth),
        3 => ImageDesc::d3(format, [width, height, depth]),
        _ => ImageDesc::cube(format, height).layers(input.one_of([6, 12, 7])),
    };
    let desc = match input.below(8) {
        0 | 1 => desc,
        2 => desc.all_mips(),
        3 => desc.mips(input.count(4)).target(),
        4 => desc.all_mips().target(),
        5 => desc.samples(input.count(4)),
        6 => desc.storage(),
        _ => desc.exportable(),
    };
    world.add_image(world.device(input), &desc).map(drop)
}

fn alias(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (image, bytes) = input.pick(&world.images)?;
    let buffer = world.accepted(image.buffer())?.clone();
    world.buffers.push((buffer, bytes));
    Some(())
}

fn upload(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (image, bytes) = input.pick(&world.images)?;
    let part = Part::any(&image, input);
    let len = world.accepted(part.of(&image).packed_size())? + u64::from(input.seldom());
    // Vulkan takes only depths from 0 to 1.
    let mut data = input.data(len);
    data.iter_mut().filter(|_| image.format().is_depth()).for_each(|byte| *byte &= 0x1f);
    let started = image
        .device()
        .upload_with(UploadBatch::new().write_image(&data, part.of(&image)), &world.schedule(input));
    world.start(started, || part.write(Bytes::of(data).whole(), &image, &bytes))
}

fn read_back(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let (image, bytes) = input.pick(&world.images)?;
    let (part, schedule) = (Part::any(&image, input), world.schedule(input));
    world.open_gates();
    let found = match input.flag() {
        true => part.of(&image).readback_async_with(&schedule).and_then(|ticket| Ok(ticket.wait()?.to_vec())),
        false => part.of(&image).to_vec(),
    };
    world.accepted(found).map(|found| part.place(&image, &bytes).verify(&found))
}

fn copy(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((src, source), (dst, destination)) = (input.pick(&world.images)?, input.pick(&world.images)?);
    let (mut from, mut to) = (Part::any(&src, input), Part::any(&dst, input));
    if input.flag() {
        // Few pairs have one extent by chance.
        let extent = [8, 4, 2].map(|limit| limit - input.count(limit).min(limit));
        let corner = |part: &Part| Some([part.region.map_or([0; 3], |[origin, _]| origin), extent]);
        (from.region, to.region, to.aspect) = (corner(&from), corner(&to), from.aspect);
    }
    let effects = || to.write(from.place(&src, &source), &dst, &destination);
    if input.flag() {
        let batch = CopyBatch::new().copy_image(from.of(&src), to.of(&dst));
        let batch = if input.flag() { batch.route(input.route()) } else { batch };
        let started = batch.submit_with(&world.schedule(input));
        return world.start(started, effects);
    }
    let list = world.list_of(src.device(), input);
    let recorded = world.lists[list].0.copy_image(from.of(&src), to.of(&dst));
    world.record(list, recorded, effects)
}

fn copy_with_buffer(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((image, texels), (buffer, bytes)) = (input.pick(&world.images)?, input.pick(&world.buffers)?);
    let (part, list) = (Part::any(&image, input), world.list_of(image.device(), input));
    let len = world.accepted(part.of(&image).packed_size())?;
    let extent = part.boxes(&image)[0].2;
    let pitches = input.flag().then(|| input.pitches(extent));
    let range =
        if pitches.is_some() { input.range(buffer.size()) } else { input.range_of(len, buffer.size()) };
    let (slice, layout) = (buffer.slice(range.clone()), pitches.map_or(CopyLayout::PACKED, |it| it.layout()));
    let place = || match pitches {
        Some(pitches) => bytes.boxed(range, pitches, extent),
        None => bytes.at(range),
    };
    if input.flag() {
        let recorded = world.lists[list].0.copy_to_image(slice, layout, part.of(&image));
        return world.record(list, recorded, || part.write(place(), &image, &texels));
    }
    let recorded = world.lists[list].0.copy_from_image(part.of(&image), slice, layout);
    // Nor need it keep the byte beside 24 bits of depth.
    let (from, is_depth) = (|| part.place(&image, &texels), image.format().is_depth());
    world.record(list, recorded, || {
        vec![if is_depth { Effect::Blur(place()) } else { Effect::Copy(from(), place()) }]
    })
}

/// Clears and blits. The suite checks their texels; here it is the texels around them that count.
fn paint(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let ((src, _), (dst, bytes)) = (input.pick(&world.images)?, input.pick(&world.images)?);
    let (part, list) = (Part::any(&dst, input), world.list_of(dst.device(), input));
    let (commands, filter) = (&mut world.lists[list].0, input.one_of([Filter::Nearest, Filter::Linear]));
    let recorded = match input.below(3) {
        0 => commands.clear_image(part.of(&dst), clear_value(dst.format(), input)),
        1 => commands.blit(Part::any(&src, input).of(&src), part.of(&dst), filter),
        _ => commands.generate_mips(part.of(&dst)),
    };
    world.record(list, recorded, || vec![Effect::Blur(part.place(&dst, &bytes))])
}
