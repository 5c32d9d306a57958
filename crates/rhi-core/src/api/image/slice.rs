//! Parts of images.

use std::ops::{Bound, Range, RangeBounds};

use smallvec::{SmallVec, smallvec};

use crate::api::Image;
use crate::base::{CopyLayout, Error, Region, Result};
use crate::contract::{Aspect, ImageKind, Subresources, TexelBox};

/// Some of an image's mips, layers, aspects and texels. A `&Image` converts to a slice of all of it.
///
/// Each method replaces what an earlier call of it chose. The call that takes the slice checks it. As
/// bytes, a slice is its mips in order, each with its aspects, their layers or slices, and their rows.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ImageSlice<'a> {
    image: &'a Image,
    mips: Option<Ends>,
    layers: Option<Ends>,
    aspect: Option<Aspect>,
    region: Option<[[u32; 3]; 2]>,
}

/// A range that has not been checked, and is wide enough for `..=u32::MAX`.
type Ends = [u64; 2];

fn ends(range: impl RangeBounds<u32>, count: u32) -> Ends {
    let start = match range.start_bound() {
        Bound::Included(&start) => start.into(),
        Bound::Excluded(&before) => u64::from(before) + 1,
        Bound::Unbounded => 0,
    };
    match range.end_bound() {
        Bound::Included(&last) => [start, u64::from(last) + 1],
        Bound::Excluded(&end) => [start, end.into()],
        Bound::Unbounded => [start, count.into()],
    }
}

fn within(ends: Option<Ends>, count: u32, noun: &str) -> Result<Range<u32>> {
    let [start, end] = ends.unwrap_or([0, count.into()]);
    ensure!(
        start < count.into() && end <= count.into(),
        InvalidUsage,
        "{noun} {start}..{end} lie outside the image, which has {count}"
    );
    ensure!(start < end, InvalidUsage, "the range of {noun} {start}..{end} is empty");
    Ok(start as u32..end as u32)
}

impl Image {
    /// All of the image.
    pub fn slice(&self) -> ImageSlice<'_> {
        ImageSlice { image: self, mips: None, layers: None, aspect: None, region: None }
    }

    /// [`ImageSlice::mip`] of all of the image.
    pub fn mip(&self, mip: u32) -> ImageSlice<'_> {
        self.slice().mip(mip)
    }

    /// [`ImageSlice::layer`] of all of the image.
    pub fn layer(&self, layer: u32) -> ImageSlice<'_> {
        self.slice().layer(layer)
    }

    /// [`ImageSlice::region`] of all of the image.
    pub fn region(&self, origin: [u32; 3], extent: [u32; 3]) -> ImageSlice<'_> {
        self.slice().region(origin, extent)
    }
}

impl<'a> ImageSlice<'a> {
    /// The image that this is a slice of.
    pub fn image(&self) -> &'a Image {
        self.image
    }

    /// Only this mip.
    pub fn mip(self, mip: u32) -> Self {
        self.mips(mip..=mip)
    }

    /// Only these mips.
    pub fn mips(self, mips: impl RangeBounds<u32>) -> Self {
        Self { mips: Some(ends(mips, self.image.info().mips)), ..self }
    }

    /// Only this layer.
    pub fn layer(self, layer: u32) -> Self {
        self.layers(layer..=layer)
    }

    /// Only these layers.
    pub fn layers(self, layers: impl RangeBounds<u32>) -> Self {
        Self { layers: Some(ends(layers, self.image.info().layers)), ..self }
    }

    /// Only the depth, or only the stencil.
    pub fn aspect(self, aspect: Aspect) -> Self {
        Self { aspect: Some(aspect), ..self }
    }

    /// Only a box of texels, in each layer of one mip, which is mip 0 unless another is chosen. In a
    /// compressed format the box starts with a block, and ends with one or with the mip.
    pub fn region(self, origin: [u32; 3], extent: [u32; 3]) -> Self {
        Self { region: Some([origin, extent]), ..self }
    }

    /// The bytes that the slice's texels take with no gaps, as uploads and readbacks have them.
    pub fn packed_size(&self) -> Result<u64> {
        Ok(self.regions("measure")?.iter().map(Region::bytes).sum())
    }

    /// Says in `error` what was being done to which image.
    pub(crate) fn blame(&self, doing: &str, error: Error) -> Error {
        error.context(format_args!("{doing} {}", self.image.name()))
    }

    fn chosen_mips(&self) -> Result<Range<u32>> {
        within(self.mips.or(self.region.map(|_| [0, 1])), self.image.info().mips, "mips")
    }

    pub(crate) fn aspects(&self) -> Result<&'static [Aspect]> {
        let (format, Some(aspect)) = (self.image.format(), self.aspect) else {
            return Ok(self.image.format().aspects());
        };
        let found = format.aspects().iter().find(|&&has| has == aspect).map(std::slice::from_ref);
        found.ok_or_else(|| error!(InvalidUsage, "{format:?} has no aspect {aspect:?}"))
    }

    /// The slice as whole mips and layers, with the first of its aspects.
    pub(crate) fn subresources(&self) -> Result<Subresources> {
        ensure!(self.region.is_none(), InvalidUsage, "this takes whole mips and layers, and no region");
        let layers = within(self.layers, self.image.info().layers, "layers")?;
        Ok(Subresources { mips: self.chosen_mips()?, layers, aspect: self.aspects()?[0] })
    }

    /// The slice as boxes, in the order of their bytes. They may be empty.
    pub(crate) fn boxes(&self) -> Result<SmallVec<[TexelBox; 2]>> {
        let (info, mips, aspects) = (self.image.info(), self.chosen_mips()?, self.aspects()?);
        let (layers, samples) = (within(self.layers, info.layers, "layers")?, info.samples);
        ensure!(samples == 1, InvalidUsage, "it has {samples} samples, so a pass must resolve it first");
        ensure!(
            self.region.is_none() || mips.len() == 1,
            InvalidUsage,
            "a region lies in one mip, not in mips {mips:?}"
        );
        let mut boxes = SmallVec::new();
        for mip in mips {
            let [mut origin, mut extent] = self.region.unwrap_or([[0; 3], info.mip_extent(mip)]);
            self.check_region(mip, origin, extent)?;
            if info.kind != ImageKind::D3 {
                (origin[2], extent[2]) = (layers.start, extent[2] * (layers.end - layers.start));
            }
            boxes.extend(aspects.iter().map(|&aspect| TexelBox { mip, aspect, origin, extent }));
        }
        Ok(boxes)
    }

    fn check_region(&self, mip: u32, origin: [u32; 3], extent: [u32; 3]) -> Result<()> {
        let (edge, block) = (self.image.info().mip_extent(mip), self.image.format().block_width());
        ensure!(
            (0..3).all(|axis| origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= edge[axis])),
            InvalidUsage,
            "{extent:?} texels at {origin:?} lie outside mip {mip} ({edge:?})"
        );
        let is_whole = |axis: usize| {
            origin[axis].is_multiple_of(block)
                && (extent[axis].is_multiple_of(block) || origin[axis] + extent[axis] == edge[axis])
        };
        ensure!(
            is_whole(0) && is_whole(1),
            InvalidUsage,
            "{extent:?} texels at {origin:?} cut the {block} x {block} blocks of {:?}",
            self.image.format()
        );
        Ok(())
    }

    /// The slice as boxes of the image's bytes, none of them empty.
    pub(crate) fn regions(&self, doing: &str) -> Result<SmallVec<[Region; 2]>> {
        let boxes = self.boxes().map_err(|error| self.blame(doing, error))?;
        let filled = boxes.iter().filter(|texels| !texels.extent.contains(&0));
        Ok(filled.map(|texels| self.image.info().bytes_of(texels)).collect())
    }

    /// The slice's boxes, each with its place in `bytes`. With the packed layout, they fill those.
    pub(crate) fn pair_with_bytes(
        &self,
        doing: &str,
        layout: CopyLayout,
        bytes: Range<u64>,
    ) -> Result<SmallVec<[[Region; 2]; 2]>> {
        let regions = self.regions(doing)?;
        let place = || match regions[..] {
            _ if layout == CopyLayout::PACKED => {
                let (needed, given) =
                    (regions.iter().map(Region::bytes).sum::<u64>(), bytes.end - bytes.start);
                ensure!(
                    needed == given,
                    InvalidUsage,
                    "mips {:?} of the slice take {needed} bytes, but the other side has {given}",
                    self.chosen_mips()?
                );
                Ok(Region::packed_after(bytes.start, regions.iter().copied()).map(Into::into).collect())
            }
            [] => Ok(SmallVec::new()),
            [texels] => Ok(smallvec![[texels, layout.place(texels.extent(), bytes)?]]),
            _ => Err(error!(InvalidUsage, "a layout with pitches is for one aspect of one mip")),
        };
        place().map_err(|error| self.blame(doing, error))
    }

    /// The bytes of a copy from this slice to `dst`, box by box, or why that cannot be made.
    pub(crate) fn pair_with(&self, dst: &ImageSlice<'_>) -> Result<SmallVec<[[Region; 2]; 2]>> {
        let pairs: SmallVec<[_; 2]> =
            self.regions("copy from")?.into_iter().zip(dst.regions("copy into")?).map(Into::into).collect();
        let check = || {
            let (from, to, source) = (self.image.format(), dst.image.format(), self.image.name());
            ensure!(from.linear() == to.linear(), InvalidUsage, "it is {to:?}, and {source} is {from:?}");
            let shape = |boxes: &[TexelBox]| -> SmallVec<[_; 2]> {
                boxes.iter().map(|texels| (texels.aspect, texels.extent)).collect()
            };
            let (from, to) = (shape(&self.boxes()?), shape(&dst.boxes()?));
            ensure!(from == to, InvalidUsage, "the slice is {to:?}, and that of {source} is {from:?}");
            let overlaps =
                |[src, _]: &[Region; 2]| pairs.iter().any(|[_, dst]: &[Region; 2]| src.overlaps(dst));
            ensure!(
                !(self.image.bytes().is_alias_of(dst.image.bytes()) && pairs.iter().any(overlaps)),
                InvalidUsage,
                "the slice overlaps its source"
            );
            Ok(())
        };
        check().map_err(|error| dst.blame("copy into", error))?;
        Ok(pairs)
    }
}

impl<'a> From<&'a Image> for ImageSlice<'a> {
    fn from(image: &'a Image) -> Self {
        image.slice()
    }
}
