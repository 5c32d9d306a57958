//! Parts of images.

use std::ops::{Bound, Range, RangeBounds};

use smallvec::{SmallVec, smallvec};

use crate::api::Image;
use crate::base::{CopyLayout, Error, Region, Result};
use crate::contract::{Aspect, Format, ImageKind, Subresources, TexelBox};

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
    format: Format,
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
        ImageSlice {
            image: self,
            mips: None,
            layers: None,
            aspect: None,
            region: None,
            format: self.format(),
        }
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

    /// The format that the slice is [seen](Self::view_as) in.
    pub fn format(&self) -> Format {
        self.format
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
    /// compressed format the box starts with a block, and ends with one or with the mip. Its last block may reach past the mip.
    pub fn region(self, origin: [u32; 3], extent: [u32; 3]) -> Self {
        Self { region: Some([origin, extent]), ..self }
    }

    /// Seen in the [sRGB](Format::srgb) or the [linear](Format::linear) form of the image's format, as a target or in a
    /// resource set. The image was made with [`srgb_views`](crate::ImageDesc::srgb_views).
    pub fn view_as(self, format: Format) -> Self {
        Self { format, ..self }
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

    /// Refuses a view in another format, for a call that converts colours and has no views.
    pub(crate) fn check_own_format(&self) -> Result<()> {
        let format = self.format;
        ensure!(format == self.image.format(), InvalidUsage, "only a pass or a shader sees it as {format:?}");
        Ok(())
    }

    fn check_view(&self) -> Result<()> {
        let (info, seen) = (self.image.info(), self.format);
        let own = info.format;
        ensure!(seen.linear() == own.linear(), InvalidUsage, "it is {own:?}, and cannot be seen as {seen:?}");
        ensure!(
            seen == own || info.srgb_views,
            InvalidUsage,
            "to be seen as {seen:?}, it must be made with srgb_views"
        );
        Ok(())
    }

    fn check_lasts(&self) -> Result<()> {
        ensure!(
            !self.image.info().transient,
            InvalidUsage,
            "it is transient, so it can only be a pass's target"
        );
        Ok(())
    }

    /// The slice as whole mips and layers, with the first of its aspects.
    pub(crate) fn subresources(&self) -> Result<Subresources> {
        self.check_lasts().and_then(|()| self.target())
    }

    /// As [`subresources`](Self::subresources), for a pass's target, which may be transient.
    pub(crate) fn target(&self) -> Result<Subresources> {
        ensure!(self.region.is_none(), InvalidUsage, "this takes whole mips and layers, and no region");
        self.check_view()?;
        let layers = within(self.layers, self.image.info().layers, "layers")?;
        Ok(Subresources {
            mips: self.chosen_mips()?,
            layers,
            aspect: self.aspects()?[0],
            format: self.format,
        })
    }

    /// The slice as boxes, in the order of their bytes. They may be empty.
    pub(crate) fn boxes(&self) -> Result<SmallVec<[TexelBox; 2]>> {
        let (info, mips, aspects) = (self.image.info(), self.chosen_mips()?, self.aspects()?);
        let (layers, samples) = (within(self.layers, info.layers, "layers")?, info.samples);
        self.check_view().and(self.check_lasts())?;
        ensure!(samples == 1, InvalidUsage, "it has {samples} samples, so a pass must resolve it first");
        ensure!(
            self.region.is_none() || mips.len() == 1,
            InvalidUsage,
            "a region lies in one mip, not in mips {mips:?}"
        );
        let mut boxes = SmallVec::new();
        for mip in mips {
            let [mut origin, mut extent] = self.region.unwrap_or([[0; 3], info.mip_extent(mip)]);
            extent = self.fit_region(mip, origin, extent)?;
            if info.kind != ImageKind::D3 {
                (origin[2], extent[2]) = (layers.start, extent[2] * (layers.end - layers.start));
            }
            boxes.extend(aspects.iter().map(|&aspect| TexelBox { mip, aspect, origin, extent }));
        }
        Ok(boxes)
    }

    /// The extent of a region's texels, less those of its last blocks that lie past the mip.
    fn fit_region(&self, mip: u32, origin: [u32; 3], extent: [u32; 3]) -> Result<[u32; 3]> {
        let (edge, format) = (self.image.info().mip_extent(mip), self.image.format());
        let [across, down] = format.block_extent();
        let block = [across, down, 1];
        let fits = |axis: usize| {
            origin[axis].checked_add(extent[axis]).is_some_and(|end| {
                end <= edge[axis]
                    || (origin[axis] < edge[axis] && end == edge[axis].next_multiple_of(block[axis]))
            })
        };
        ensure!(
            (0..3).all(fits),
            InvalidUsage,
            "{extent:?} texels at {origin:?} lie outside mip {mip} ({edge:?})"
        );
        let is_whole = |axis: usize| {
            origin[axis].is_multiple_of(block[axis])
                && (extent[axis].is_multiple_of(block[axis]) || origin[axis] + extent[axis] == edge[axis])
        };
        ensure!(
            is_whole(0) && is_whole(1),
            InvalidUsage,
            "{extent:?} texels at {origin:?} cut the {across} x {down} blocks of {format:?}"
        );
        Ok(std::array::from_fn(|axis| extent[axis].min(edge[axis] - origin[axis])))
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
            let is_alike =
                from == to || !(from.is_depth() || to.is_depth()) && from.block_size() == to.block_size();
            ensure!(is_alike, InvalidUsage, "it is {to:?}, and {source} is {from:?}, whose blocks differ");
            let blocks = |slice: &ImageSlice<'_>| -> Result<SmallVec<[_; 2]>> {
                let [across, down] = slice.image.format().block_extent();
                let count = |[x, y, z]: [u32; 3]| [x.div_ceil(across), y.div_ceil(down), z];
                Ok(slice.boxes()?.iter().map(|texels| (texels.aspect, count(texels.extent))).collect())
            };
            let (from, to) = (blocks(self)?, blocks(dst)?);
            ensure!(
                from == to,
                InvalidUsage,
                "the slice has the blocks {to:?}, and that of {source} {from:?}"
            );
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
