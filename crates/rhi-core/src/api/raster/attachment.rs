//! The targets of a render pass.

use std::ops::Range;

use smallvec::SmallVec;

use crate::api::{Buffer, BufferSlice, Device, DrawListDesc, Image, ImageSlice};
use crate::base::{Error, Result, Use};
use crate::contract::{
    Aspect, ClearValue, ImageKind, Pass, Scalar, Slot, Span, Subresources, Target, Texel, TexelBox,
};

/// One layer of one mip that a pass draws to. An image or a slice converts to one that keeps what it holds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Attachment<'a> {
    slice: ImageSlice<'a>,
    clears: SmallVec<[ClearValue; 2]>,
    resolve: Option<ImageSlice<'a>>,
    depth_slice: Option<u32>,
    discard: bool,
}

impl<'a> Attachment<'a> {
    /// Draws over what the slice holds. Its image was made as a [target](crate::ImageDesc::target).
    pub fn new(slice: impl Into<ImageSlice<'a>>) -> Self {
        Self {
            slice: slice.into(),
            clears: SmallVec::new(),
            resolve: None,
            depth_slice: None,
            discard: false,
        }
    }

    /// Clears the pass's area of it when the pass starts. [`ClearValue::Depth`] and [`ClearValue::Stencil`] each take a call.
    pub fn clear(mut self, value: impl Into<ClearValue>) -> Self {
        self.clears.push(value.into());
        self
    }

    /// Averages its samples into `slice` when the pass ends. That is a target of the same format and size, with one
    /// sample. Of integers, depth and stencil, the first sample is taken. Depth needs [`Features::depth_resolve`](crate::Features).
    pub fn resolve(mut self, slice: impl Into<ImageSlice<'a>>) -> Self {
        self.resolve = Some(slice.into());
        self
    }

    /// Does not store it when the pass ends, which saves the bandwidth of depth or samples that nothing reads. All of its
    /// layer then reads as zeros. A resolve still takes place.
    pub fn discard(mut self) -> Self {
        self.discard = true;
        self
    }

    /// Chooses the slice of a 3D image that is drawn to.
    pub fn depth_slice(mut self, z: u32) -> Self {
        self.depth_slice = Some(z);
        self
    }
}

impl<'a> From<ImageSlice<'a>> for Attachment<'a> {
    fn from(slice: ImageSlice<'a>) -> Self {
        Self::new(slice)
    }
}

impl<'a> From<&'a Image> for Attachment<'a> {
    fn from(image: &'a Image) -> Self {
        Self::new(image)
    }
}

/// The targets of a render pass: at least one, and all with as many samples.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RenderPassDesc<'a> {
    pub(super) label: Option<&'a str>,
    colors: Vec<Attachment<'a>>,
    depth: Option<Attachment<'a>>,
    area: Option<[[u32; 2]; 2]>,
    occlusion_results: Option<BufferSlice<'a>>,
}

impl<'a> RenderPassDesc<'a> {
    /// A pass that has no targets yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the pass in messages and debuggers.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Adds the next colour target.
    pub fn color(mut self, attachment: impl Into<Attachment<'a>>) -> Self {
        self.colors.push(attachment.into());
        self
    }

    /// Sets the depth target, and with it the stencil.
    pub fn depth(mut self, attachment: impl Into<Attachment<'a>>) -> Self {
        self.depth = Some(attachment.into());
        self
    }

    /// Keeps the pass's clears, draws and resolves inside a rectangle, which lies in every target. Without this, it is
    /// the largest that does, from the top left. The viewport and the scissor start as the same rectangle.
    pub fn area(mut self, origin: [u32; 2], extent: [u32; 2]) -> Self {
        self.area = Some([origin, extent]);
        self
    }

    /// Gives the pass an [occlusion query](crate::RenderPass::begin_occlusion_query) for each `u64` of `results`, which starts at
    /// a multiple of 8. The pass writes all of them when it ends, and 0 for a query that it has not begun.
    pub fn occlusion_results(mut self, results: impl Into<BufferSlice<'a>>) -> Self {
        self.occlusion_results = Some(results.into());
        self
    }

    /// A pass with these targets and no steps, and their formats. Their handles go to `held`.
    pub(super) fn check(
        &self,
        device: &Device,
        held: &mut Vec<Buffer>,
    ) -> Result<(Pass, DrawListDesc<'static>)> {
        let format = |attachment: &Attachment<'_>| attachment.slice.format();
        let first = self.colors.iter().chain(&self.depth).next().map(|first| first.slice.image().info());
        let formats = DrawListDesc {
            label: None,
            colors: self.colors.iter().map(format).collect(),
            depth: self.depth.as_ref().map(format),
            samples: first.map_or(1, |info| info.samples),
        };
        formats.check_count(device)?;
        let mut builder = Builder { device, pass: Pass::default(), samples: formats.samples, held };
        // A slice that has no extent is refused below, by its name.
        let extents = self.colors.iter().chain(&self.depth).filter_map(|it| extent_of(it.slice).ok());
        let common = extents.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]).unwrap_or([1; 2]);
        let [origin, extent] = self.area.unwrap_or([[0; 2], common]);
        ensure!(
            (0..2).all(|axis| extent[axis] > 0
                && origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= common[axis])),
            InvalidUsage,
            "the area {extent:?} at {origin:?} is empty, or lies outside the smallest target ({common:?})"
        );
        (builder.pass.origin, builder.pass.extent) = (origin, extent);
        for (index, color) in self.colors.iter().enumerate() {
            let target = builder.add(color, false);
            builder
                .pass
                .colors
                .push(target.map_err(|error| error.context(format_args!("colour target {index}")))?);
        }
        let depth = self.depth.as_ref().map(|depth| builder.add(depth, true)).transpose();
        builder.pass.depth = depth.map_err(|error| error.context("the depth target"))?;
        if let Some(slice) = self.occlusion_results {
            builder.add_results(slice).map_err(|error| slice.blame("write occlusion results to", error))?;
        }
        Ok((builder.pass, formats))
    }
}

/// The width and height of a target.
fn extent_of(slice: ImageSlice<'_>) -> Result<[u32; 2]> {
    let [width, height, _] = slice.image().info().mip_extent(slice.target()?.mips.start);
    Ok([width, height])
}

/// An image of the pass, and its one mip and layer.
type View = (Slot, Subresources);

struct Builder<'a> {
    device: &'a Device,
    pass: Pass,
    /// Those of the first target.
    samples: u32,
    held: &'a mut Vec<Buffer>,
}

impl Builder<'_> {
    fn add(&mut self, attachment: &Attachment<'_>, is_depth: bool) -> Result<Target> {
        let Attachment { slice, depth_slice, discard, .. } = *attachment;
        let (info, format, others) = (slice.image().info(), slice.format(), self.samples);
        let mut add = || {
            ensure!(format.is_depth() == is_depth, InvalidUsage, "it cannot be {format:?}");
            let samples = info.samples;
            ensure!(
                samples == others,
                InvalidUsage,
                "it has {samples} sample(s), and the first target {others}"
            );
            let (view, bytes) = self.view(slice, depth_slice)?;
            ensure!(
                !discard || depth_slice.is_none(),
                Unsupported,
                "a slice of a 3D image cannot be discarded"
            );
            let mut clears = [None; 2];
            let zeros = format
                .aspects()
                .iter()
                .filter(|_| info.transient)
                .map(|&aspect| zero(aspect, format.scalar()));
            for value in zeros.chain(attachment.clears.iter().copied()) {
                let Texel { aspect, exact, .. } = Texel::new(format, value)?;
                clears[usize::from(aspect == Aspect::Stencil)] = Some(exact);
            }
            if discard && !info.transient {
                let layers = bytes.iter().filter(|bytes| !bytes.is_empty());
                self.pass.discards.extend(layers.map(|bytes| Span::new(view.0, bytes.clone())));
            }
            let resolve = attachment
                .resolve
                .map(|into| self.resolve(slice, into).map_err(|error| into.blame("resolve into", error)));
            Ok(Target {
                view,
                format,
                depth_slice,
                is_read_only: [false; 2],
                is_discarded: discard || info.transient,
                bytes,
                is_covered: extent_of(slice)? == self.pass.extent && depth_slice.is_none(),
                clear: clears[0],
                clear_stencil: clears[1],
                resolve: resolve.transpose()?,
            })
        };
        add().map_err(|error: Error| error.context(slice.image().name()))
    }

    fn resolve(&mut self, source: ImageSlice<'_>, slice: ImageSlice<'_>) -> Result<View> {
        let (from, to, format) = (source.image().info(), slice.image().info(), source.format());
        ensure!(
            !format.is_depth() || self.device.info().features.depth_resolve,
            Unsupported,
            "the device lacks the feature depth_resolve"
        );
        ensure!(format == slice.format(), InvalidUsage, "it is {:?}, not {format:?}", slice.format());
        ensure!(
            from.samples > 1 && to.samples == 1,
            InvalidUsage,
            "several samples are resolved into one, not {} into {}",
            from.samples,
            to.samples
        );
        ensure!(!to.transient, InvalidUsage, "it is transient, so nothing could read it");
        let ((view, bytes), extent, wanted) =
            (self.view(slice, None)?, extent_of(slice)?, extent_of(source)?);
        ensure!(extent == wanted, InvalidUsage, "it is {extent:?}, not {wanted:?}");
        let usage = if extent == self.pass.extent { Use::Overwrite } else { Use::Modify };
        self.pass
            .targets
            .extend(bytes.into_iter().filter(|bytes| !bytes.is_empty()).map(|bytes| (view.0, bytes, usage)));
        Ok(view)
    }

    /// Takes `slice` as a target. With it come the bytes of its colour or depth, and of its stencil.
    fn view(&mut self, slice: ImageSlice<'_>, depth_slice: Option<u32>) -> Result<(View, [Range<u64>; 2])> {
        let (image, info, part) = (slice.image(), slice.image().info(), slice.target()?);
        self.device.check_owns(image.device())?;
        ensure!(info.target, InvalidUsage, "it was not made as a target");
        ensure!(slice.aspects()? == info.format.aspects(), InvalidUsage, "a target has all of its aspects");
        let Subresources { mips, layers, .. } = &part;
        ensure!(
            (mips.len(), layers.len()) == (1, 1),
            InvalidUsage,
            "a target is one mip and one layer, not mips {mips:?} and layers {layers:?}"
        );
        let ([width, height, depth], max) =
            (info.mip_extent(mips.start), self.device.info().limits.max_target_extent);
        ensure!(
            width.max(height) <= max,
            InvalidUsage,
            "{:?} exceeds the limit max_target_extent ({max})",
            [width, height]
        );
        let z = match (info.kind, depth_slice) {
            (ImageKind::D3, Some(z)) if z < depth => z,
            (ImageKind::D3, _) => {
                return Err(error!(InvalidUsage, "it is 3D, and takes a depth_slice below {depth}"));
            }
            (kind, Some(_)) => return Err(error!(InvalidUsage, "it is {kind:?}, and has no depth_slice")),
            (_, None) => layers.start,
        };
        let mut bytes = [0..0, 0..0];
        for &aspect in info.format.aspects() {
            let texels = TexelBox { mip: mips.start, aspect, origin: [0, 0, z], extent: [width, height, 1] };
            bytes[usize::from(aspect == Aspect::Stencil)] = info.bytes_of(&texels).span();
        }
        self.held.push(image.bytes().clone());
        Ok(((self.pass.table.slot(image.bytes().resource()), part), bytes))
    }

    fn add_results(&mut self, slice: BufferSlice<'_>) -> Result<()> {
        let range = self.device.check_owns(slice.buffer().device()).and_then(|()| slice.elements(8, 8))?;
        let (count, max) = ((range.end - range.start) / 8, self.device.info().limits.max_occlusion_queries);
        ensure!(
            count <= max.into(),
            InvalidUsage,
            "{count} queries exceed the limit max_occlusion_queries ({max})"
        );
        if count > 0 {
            let slot = self.pass.table.slot(slice.buffer().resource());
            self.pass.targets.push((slot, range.clone(), Use::Overwrite));
            self.pass.occlusion_results = Some(Span::new(slot, range));
            self.held.push(slice.buffer().clone());
        }
        Ok(())
    }
}

fn zero(aspect: Aspect, scalar: Scalar) -> ClearValue {
    match (aspect, scalar) {
        (Aspect::Depth, _) => ClearValue::Depth(0.0),
        (Aspect::Stencil, _) => ClearValue::Stencil(0),
        (Aspect::Color, Scalar::Float) => ClearValue::Float([0.0; 4]),
        (Aspect::Color, Scalar::Uint) => ClearValue::Uint([0; 4]),
        (Aspect::Color, Scalar::Sint) => ClearValue::Sint([0; 4]),
    }
}
