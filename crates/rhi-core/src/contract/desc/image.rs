//! An image's shape, and the places of its texels in its bytes.

use std::ops::Range;

use crate::base::{Region, Result};
use crate::contract::{Aspect, BASE_ALIGNMENT, Format};

/// The dimensions of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageKind {
    /// A row.
    D1,
    /// A rectangle.
    D2,
    /// A volume.
    D3,
    /// Squares, in groups of six.
    Cube,
}

/// An image's shape and format, and what it was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageInfo {
    /// Its dimensions.
    pub kind: ImageKind,
    /// The format of its texels.
    pub format: Format,
    /// The width, height and depth of mip 0. Those that it lacks are 1.
    pub extent: [u32; 3],
    /// The number of mips.
    pub mips: u32,
    /// The number of layers.
    pub layers: u32,
    /// The samples in each texel.
    pub samples: u32,
    /// A render pass can draw to it.
    pub target: bool,
    /// Shaders can bind it as a storage image.
    pub storage: bool,
    /// It was made to be exported.
    pub exportable: bool,
    /// It can be [seen](crate::ImageSlice::view_as) both with and without sRGB's curve.
    pub srgb_views: bool,
    /// It is a target whose texels last only for one pass.
    pub transient: bool,
}

/// Where one aspect of one mip lies in [`Image::buffer`](crate::Image::buffer).
///
/// Block `x` of row `y` of slice or layer `z` starts at `offset + z * slice_pitch + y * row_pitch`, plus `x`
/// times the block's size. A row of a compressed format is a row of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MipLayout {
    /// The first byte. A kernel can bind the buffer from here on.
    pub offset: u64,
    /// Bytes from one row's start to the next one's.
    pub row_pitch: u64,
    /// Bytes from one slice's or layer's start to the next one's.
    pub slice_pitch: u64,
    /// The bytes of all slices or layers.
    pub size: u64,
}

/// A box of texels in one aspect of one mip. `z` counts the slices of a 3D image, and else layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TexelBox {
    /// The mip.
    pub mip: u32,
    /// The aspect.
    pub aspect: Aspect,
    /// The first texel, which starts a block.
    pub origin: [u32; 3],
    /// Texels along each axis. The box ends with a block, or with the mip.
    pub extent: [u32; 3],
}

/// One aspect of whole mips and layers of an image. Neither range is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Subresources {
    /// The mips.
    pub mips: Range<u32>,
    /// The layers.
    pub layers: Range<u32>,
    /// The aspect.
    pub aspect: Aspect,
    /// The format that they are seen in: the image's, or with [`ImageInfo::srgb_views`] its sRGB or linear form.
    pub format: Format,
}

/// One aspect of one mip.
#[derive(Clone, Copy)]
struct Plane {
    mip: u32,
    aspect: Aspect,
    bytes: Region,
}

/// Takes a box of texels, its bytes in the image, and the matching bytes of the other side.
type Visit<'a> = dyn FnMut(TexelBox, Region, Region) -> Result<()> + 'a;

impl ImageKind {
    /// The axes that texels lie along. A cube's faces have two.
    pub const fn dimensions(self) -> u32 {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::Cube => 2,
            Self::D3 => 3,
        }
    }
}

impl ImageInfo {
    /// The width, height and depth of `mip`.
    pub fn mip_extent(&self, mip: u32) -> [u32; 3] {
        self.extent.map(|side| side.checked_shr(mip).unwrap_or(0).max(1))
    }

    /// Where `aspect` of `mip` lies in the image's [buffer](crate::Image::buffer), if the image has both.
    pub fn layout(&self, mip: u32, aspect: Aspect) -> Option<MipLayout> {
        let Plane { bytes, .. } = self.planes().find(|plane| (plane.mip, plane.aspect) == (mip, aspect))?;
        let Region { offset, row_pitch, slice_pitch, .. } = bytes;
        Some(MipLayout { offset, row_pitch, slice_pitch, size: bytes.bytes() })
    }

    pub(crate) fn most_mips(&self) -> u32 {
        self.extent.into_iter().fold(1, u32::max).ilog2() + 1
    }

    /// The size of `mip` in the terms of a [`TexelBox`].
    pub(crate) fn box_extent(&self, mip: u32) -> [u32; 3] {
        let [width, height, depth] = self.mip_extent(mip);
        [width, height, if self.kind == ImageKind::D3 { depth } else { self.layers }]
    }

    /// Bytes in a row, rows and slices, for this many texels.
    fn byte_extent(&self, aspect: Aspect, [width, height, depth]: [u32; 3]) -> [u64; 3] {
        let [across, down] = self.format.block_extent();
        let [blocks, rows, slices] = [width.div_ceil(across), height.div_ceil(down), depth].map(u64::from);
        [blocks * self.format.block_size_of(aspect), rows, slices]
    }

    fn plane_extents(&self) -> impl Iterator<Item = (u32, Aspect, [u64; 3])> {
        let of_mip = move |mip: u32| {
            let of_aspect =
                move |&aspect: &Aspect| (mip, aspect, self.byte_extent(aspect, self.box_extent(mip)));
            self.format.aspects().iter().map(of_aspect)
        };
        (0..self.mips).flat_map(of_mip)
    }

    /// [`size`](Self::size), for a shape that may be too large for one.
    pub(crate) fn wide_size(&self) -> u128 {
        let bytes = |extent: [u64; 3]| extent.into_iter().map(u128::from).product::<u128>();
        self.plane_extents().map(|(.., extent)| bytes(extent).next_multiple_of(BASE_ALIGNMENT.into())).sum()
    }

    pub(crate) fn size(&self) -> u64 {
        self.wide_size() as u64
    }

    fn planes(&self) -> impl Iterator<Item = Plane> {
        self.plane_extents().scan(0, |offset: &mut u64, (mip, aspect, extent)| {
            let bytes = Region::packed(*offset, extent);
            *offset += bytes.bytes().next_multiple_of(BASE_ALIGNMENT);
            Some(Plane { mip, aspect, bytes })
        })
    }

    /// The bytes of each aspect of each mip.
    pub(crate) fn plane_bytes(&self) -> impl Iterator<Item = Region> {
        self.planes().map(|plane| plane.bytes)
    }

    /// The layers of one aspect of one mip whose bytes are `range`, if there are such.
    pub(crate) fn subresources_at(&self, range: &Range<u64>) -> Option<Subresources> {
        let Plane { mip, aspect, bytes } =
            self.planes().find(|plane| plane.bytes.span().contains(&range.start))?;
        let layer = |at: u64| ((at - bytes.offset) / (bytes.bytes() / u64::from(self.layers))) as u32;
        let layers = layer(range.start)..layer(range.end);
        let part = Subresources { mips: mip..mip + 1, layers, aspect, format: self.format };
        Some(part).filter(|part| self.ranges_of(part).eq([range.clone()]))
    }

    /// The bytes of a box that lies in the image and is not empty.
    pub(crate) fn bytes_of(&self, texels: &TexelBox) -> Region {
        let TexelBox { mip, aspect, origin, extent } = *texels;
        let is_it = |plane: &Plane| (plane.mip, plane.aspect) == (mip, aspect);
        let plane = self.planes().find(is_it).map_or(Region::linear(0..0), |plane| plane.bytes);
        plane.part(self.byte_extent(aspect, origin), self.byte_extent(aspect, extent))
    }

    /// The bytes of subresources that the image has, mip by mip.
    pub(crate) fn ranges_of(&self, part: &Subresources) -> impl Iterator<Item = Range<u64>> {
        let chosen = |plane: &Plane| plane.aspect == part.aspect && part.mips.contains(&plane.mip);
        self.planes().filter(chosen).map(|Plane { bytes, .. }| {
            let layer = bytes.bytes() / u64::from(self.layers);
            let start = |index: u32| bytes.offset + u64::from(index) * layer;
            start(part.layers.start)..start(part.layers.end)
        })
    }

    /// Cuts `ours`, which is bytes of the image, into boxes of texels, and `theirs`, which has the same
    /// extent, along with it. It fails for bytes that are not whole blocks of the image.
    pub(crate) fn cut(&self, ours: Region, theirs: Region, visit: &mut Visit<'_>) -> Result<()> {
        let plane = self.planes().find(|plane| plane.bytes.span().contains(&ours.offset));
        let plane = plane.ok_or_else(|| error!(InvalidUsage, "byte {} is of no texel", ours.offset))?;
        let (whole, at) = (plane.bytes, ours.offset - plane.bytes.offset);
        let origin = [at % whole.width, at / whole.width % whole.height, at / whole.slice_pitch];

        let has_its_pitches = (ours.height == 1 || ours.row_pitch == whole.row_pitch)
            && (ours.depth == 1 || ours.slice_pitch == whole.slice_pitch);
        if has_its_pitches && (0..3).all(|axis| origin[axis] + ours.extent()[axis] <= whole.extent()[axis]) {
            return visit(self.texels_at(&plane, origin, ours.extent())?, ours, theirs);
        }
        if (ours.height, ours.depth) == (1, 1) {
            let first = whole.rows_from(at, ours.width.min(whole.bytes() - at));
            let texels = self.texels_at(&plane, origin, first.extent())?;
            visit(texels, first, Region::packed(theirs.offset, first.extent()))?;
            let rest = |run: Region| Region::linear(run.offset + first.bytes()..run.offset + run.width);
            return if first.bytes() < ours.width {
                self.cut(rest(ours), rest(theirs), visit)
            } else {
                Ok(())
            };
        }
        let mut rows = ours.rows().zip(theirs.rows());
        rows.try_for_each(|(ours, theirs)| self.cut(Region::linear(ours), Region::linear(theirs), visit))
    }

    fn texels_at(&self, plane: &Plane, origin: [u64; 3], extent: [u64; 3]) -> Result<TexelBox> {
        let (size, [width, height]) =
            (self.format.block_size_of(plane.aspect), self.format.block_extent().map(u64::from));
        ensure!(
            origin[0].is_multiple_of(size) && extent[0].is_multiple_of(size),
            InvalidUsage,
            "{} bytes from byte {} of a row are not whole blocks of {size}",
            extent[0],
            origin[0]
        );
        let texels = |[x, y, z]: [u64; 3]| [x / size * width, y * height, z].map(|count| count as u32);
        let (origin, extent, edge) = (texels(origin), texels(extent), self.box_extent(plane.mip));
        let extent = std::array::from_fn(|axis| extent[axis].min(edge[axis] - origin[axis]));
        Ok(TexelBox { mip: plane.mip, aspect: plane.aspect, origin, extent })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn info(format: Format, extent: [u32; 2], mips: u32, layers: u32) -> ImageInfo {
        let (kind, extent) = (ImageKind::D2, [extent[0], extent[1], 1]);
        let (target, storage, exportable, srgb_views, transient) = Default::default();
        ImageInfo {
            kind,
            format,
            extent,
            mips,
            layers,
            samples: 1,
            target,
            storage,
            exportable,
            srgb_views,
            transient,
        }
    }

    #[test]
    fn mips_and_aspects_follow_each_other_on_the_base_alignment() {
        let info = info(Format::Depth24UnormStencil8, [10, 7], 2, 3);
        let places = [(0, Aspect::Depth), (0, Aspect::Stencil), (1, Aspect::Depth), (1, Aspect::Stencil)]
            .map(|(mip, aspect)| info.layout(mip, aspect).unwrap())
            .map(|layout| [layout.offset, layout.row_pitch, layout.slice_pitch, layout.size]);
        assert_eq!(places, [[0, 40, 280, 840], [1024, 10, 70, 210], [1280, 20, 60, 180], [1536, 5, 15, 45]]);
        assert_eq!(
            (info.size(), info.layout(2, Aspect::Depth), info.layout(0, Aspect::Color)),
            (1792, None, None)
        );
    }

    #[test]
    fn bytes_that_are_not_whole_texels_are_refused() {
        let info = info(Format::R32Float, [3, 3], 1, 1);
        for range in [2..6, 0..6, 32..40, 36..40] {
            let bytes = Region::linear(range);
            assert!(info.cut(bytes, bytes, &mut |_, _, _| Ok(())).is_err(), "{bytes:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_run_of_blocks_is_at_most_five_boxes_that_hold_its_bytes_in_order(
            format in prop::sample::select(&[Format::R8Uint, Format::Rgba16Float, Format::Bc3Unorm, Format::Astc8x5Unorm][..]),
            (width, height, layers) in (2..30u32, 2..30u32, 1..5u32),
            ends in [0.0..1.0f64, 0.0..1.0f64],
        ) {
            let (info, size) = (info(format, [width, height], 2, layers), u64::from(format.block_size()));
            let layout = info.layout(1, Aspect::Color).unwrap();
            let [a, b] = ends.map(|end| layout.offset + (end * (layout.size / size) as f64) as u64 * size);
            let run = a.min(b)..a.max(b) + size;
            let other = 1000..1000 + run.end - run.start;
            let (mut ours, mut theirs, mut boxes) = (Vec::new(), Vec::new(), 0);
            let mut visit = |texels: TexelBox, a: Region, b: Region| {
                assert!((0..3).all(|axis| texels.origin[axis] + texels.extent[axis] <= info.box_extent(1)[axis]));
                assert_eq!(a.extent(), b.extent());
                ours.extend(info.bytes_of(&texels).rows().flatten());
                theirs.extend(b.rows().flatten());
                boxes += 1;
                Ok(())
            };
            info.cut(Region::linear(run.clone()), Region::linear(other.clone()), &mut visit).unwrap();
            prop_assert!(boxes <= 5);
            prop_assert_eq!((ours, theirs), (run.collect::<Vec<_>>(), other.collect::<Vec<_>>()));
        }
    }
}
