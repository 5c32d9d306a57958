//! An image beside the texels that it should hold.

use std::fmt::Display;
use std::ops::Range;

use crossrhi::{Aspect, CopyLayout, Device, Format, Image, ImageDesc, ImageKind, ImageSlice, Memory};

use crate::Verdict;
use crate::check::{noise, same_bytes};

/// A box in one aspect of one mip. `z` counts slices or layers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) mip: u32,
    pub(super) aspect: Aspect,
    pub(super) origin: [u32; 3],
    pub(super) extent: [u32; 3],
}

impl Part {
    pub(super) fn color(mip: u32, origin: [u32; 3], extent: [u32; 3]) -> Self {
        Self { mip, aspect: Aspect::Color, origin, extent }
    }
}

pub(super) struct Picture {
    pub(super) image: Image,
    /// Each aspect of each mip, whole and packed.
    planes: Vec<(Part, Vec<u8>)>,
}

impl Picture {
    /// A new image that nothing has touched.
    pub(super) fn zeros(device: &Device, desc: &ImageDesc<'_>) -> Verdict<Self> {
        let mut picture = Self { image: device.new_image(desc)?, planes: Vec::new() };
        let info = *picture.image.info();
        for mip in 0..info.mips {
            let [width, height, depth] = info.extent.map(|side| (side >> mip).max(1));
            for &aspect in info.format.aspects() {
                let part = Part { mip, aspect, origin: [0; 3], extent: [width, height, depth * info.layers] };
                picture.planes.push((part, vec![0; picture.bytes(part).iter().product()]));
            }
        }
        Ok(picture)
    }

    /// An image of noise, which one upload has filled.
    pub(super) fn noise(device: &Device, desc: &ImageDesc<'_>, seed: u64) -> Verdict<Self> {
        let mut picture = Self::zeros(device, desc)?;
        for index in 0..picture.planes.len() {
            picture.planes[index].1 = picture.texels(picture.planes[index].0, seed * 100 + index as u64);
        }
        picture.image.upload(&picture.packed())?;
        Ok(picture)
    }

    pub(super) fn planes(&self) -> Vec<Part> {
        self.planes.iter().map(|plane| plane.0).collect()
    }

    pub(super) fn packed(&self) -> Vec<u8> {
        self.planes.iter().map(|plane| &plane.1[..]).collect::<Vec<_>>().concat()
    }

    fn block_size(&self, aspect: Aspect) -> usize {
        if aspect == Aspect::Stencil { 1 } else { self.image.format().block_size() as usize }
    }

    /// The bytes in a row of `part`, its rows and its slices.
    pub(super) fn bytes(&self, Part { aspect, extent: [width, height, depth], .. }: Part) -> [usize; 3] {
        let [across, down] = self.image.format().block_extent();
        [
            width.div_ceil(across) as usize * self.block_size(aspect),
            height.div_ceil(down) as usize,
            depth as usize,
        ]
    }

    /// Noise that `part` can hold.
    pub(super) fn texels(&self, part: Part, seed: u64) -> Vec<u8> {
        let mut texels = noise(seed, self.bytes(part).iter().product::<usize>() as u64);
        for word in texels.as_chunks_mut::<4>().0.iter_mut().filter(|_| part.aspect == Aspect::Depth) {
            match self.image.format() {
                Format::Depth16Unorm => {}
                Format::Depth24UnormStencil8 => word[3] = 0,
                _ => *word = (f32::from(word[0]) / 256.0).to_ne_bytes(),
            }
        }
        texels
    }

    /// A box of whole blocks in a plane, both chosen at random.
    pub(super) fn any_part(&self, random: &mut fastrand::Rng) -> Part {
        let mut part = self.planes[random.usize(..self.planes.len())].0;
        for axis in 0..3 {
            let (edge, step) =
                (part.extent[axis], *self.image.format().block_extent().get(axis).unwrap_or(&1));
            let start = random.u32(..edge.div_ceil(step));
            let end = (random.u32(start + 1..=edge.div_ceil(step)) * step).min(edge);
            (part.origin[axis], part.extent[axis]) = (start * step, end - start * step);
        }
        part
    }

    pub(super) fn slice(&self, part: Part) -> ImageSlice<'_> {
        let Part { mip, aspect, origin: [x, y, z], extent: [width, height, depth] } = part;
        let slice = self.image.mip(mip).aspect(aspect);
        match self.image.info().kind {
            ImageKind::D3 => slice.region(part.origin, part.extent),
            _ => slice.layers(z..z + depth).region([x, y, 0], [width, height, 1]),
        }
    }

    /// The index of the plane that `part` is in, and the part's rows there.
    fn rows(&self, part: Part) -> (usize, Vec<Range<usize>>) {
        let index =
            self.planes.iter().position(|(it, _)| (it.mip, it.aspect) == (part.mip, part.aspect)).unwrap();
        let ([pitch, rows, _], [len, height, depth]) = (self.bytes(self.planes[index].0), self.bytes(part));
        let [x, y, z] = self.bytes(Part { extent: part.origin, ..part });
        let start = |row: usize| ((z + row / height) * rows + y + row % height) * pitch + x;
        (index, (0..height * depth).map(|row| start(row)..start(row) + len).collect())
    }

    /// What `part` should hold.
    pub(super) fn expected(&self, part: Part) -> Vec<u8> {
        let (index, rows) = self.rows(part);
        rows.into_iter().map(|row| &self.planes[index].1[row]).collect::<Vec<_>>().concat()
    }

    /// Writes `texels` to the model only.
    pub(super) fn expect(&mut self, part: Part, texels: &[u8]) {
        let ((index, rows), [len, ..]) = (self.rows(part), self.bytes(part));
        rows.into_iter()
            .zip(texels.chunks(len))
            .for_each(|(row, new)| self.planes[index].1[row].copy_from_slice(new));
    }

    /// Asserts that `actual` is what `part` should hold, in the bits that mean something.
    #[track_caller]
    pub(super) fn compare(&self, part: Part, actual: &mut [u8], what: impl Display) {
        if (self.image.format(), part.aspect) == (Format::Depth24UnormStencil8, Aspect::Depth) {
            actual.as_chunks_mut::<4>().0.iter_mut().for_each(|word| word[3] = 0);
        }
        same_bytes(actual, &self.expected(part), format_args!("{what}: {part:?} of {:?}", self.image.info()));
    }

    /// Asserts that the whole image, read back at once, equals the model.
    #[track_caller]
    pub(super) fn verify(&self, what: impl Display) -> Verdict {
        let mut all = self.image.to_vec::<u8>()?;
        let mut rest = &mut all[..];
        for (part, expected) in &self.planes {
            self.compare(*part, rest.split_off_mut(..expected.len()).unwrap(), &what);
        }
        assert!(rest.is_empty(), "{what}: the image has more bytes than its model");
        Ok(())
    }
}

/// One image of each kind, and of each way to store texels, as far as `device` has the format.
pub(super) fn shapes(device: &Device) -> Vec<ImageDesc<'static>> {
    type Shape = fn(Format) -> ImageDesc<'static>;
    let all: [(Format, Shape); 12] = [
        (Format::Rg8Uint, |format| ImageDesc::d1(format, 37).mips(3).layers(2)),
        (Format::R8Unorm, |format| ImageDesc::d2(format, [13, 9]).all_mips().layers(3)),
        (Format::Rgba32Uint, |format| ImageDesc::d3(format, [7, 5, 6]).mips(2)),
        (Format::Bgra8Srgb, |format| ImageDesc::cube(format, 6).mips(2).layers(12)),
        (Format::Bc1Unorm, |format| ImageDesc::d2(format, [22, 13]).all_mips().layers(2)),
        (Format::Bc7Srgb, |format| ImageDesc::cube(format, 12).mips(3)),
        (Format::Etc2Rgb8Unorm, |format| ImageDesc::d2(format, [9, 6]).mips(2)),
        (Format::Astc8x5Srgb, |format| ImageDesc::d2(format, [27, 18]).mips(3).layers(2)),
        (Format::Stencil8, |format| ImageDesc::d2(format, [7, 3]).layers(2)),
        (Format::Depth16Unorm, |format| ImageDesc::d2(format, [7, 5]).mips(2).layers(2)),
        (Format::Depth24UnormStencil8, |format| ImageDesc::d2(format, [9, 3]).mips(2)),
        (Format::Depth32FloatStencil8, |format| ImageDesc::d2(format, [5, 7]).layers(2)),
    ];
    all.into_iter()
        .filter(|(format, _)| device.format_support(*format).image)
        .map(|(format, of)| of(format))
        .collect()
}

/// Whether any bytes may be copied into such an image. Without unrestricted depth, floating-point depth is refused.
pub(super) fn takes_any_bytes(device: &Device, desc: &ImageDesc<'_>) -> Verdict<bool> {
    let picture = Picture::zeros(device, desc)?;
    let bytes = device.allocate(picture.packed().len() as u64, Memory::Device)?;
    match device.command_list().copy_to_image(&bytes, CopyLayout::PACKED, &picture.image) {
        Err(error) if error.to_string().contains("depth may lie outside 0 to 1") => Ok(false),
        recorded => Ok(recorded.map(|()| true)?),
    }
}
