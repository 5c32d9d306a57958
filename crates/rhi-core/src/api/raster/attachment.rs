//! The targets of a render pass.

use smallvec::SmallVec;

use crate::api::{Buffer, Device, Image, ImageSlice};
use crate::base::{Error, Result, Use};
use crate::contract::{Aspect, ClearValue, Pass, Slot, Subresources, Target, Texel};

/// One layer of one mip that a pass draws to. An image or a slice converts to one that keeps what it holds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Attachment<'a> {
    slice: ImageSlice<'a>,
    clears: SmallVec<[ClearValue; 2]>,
    resolve: Option<ImageSlice<'a>>,
}

impl<'a> Attachment<'a> {
    /// Draws over what the slice holds. Its image was made as a [target](crate::ImageDesc::target).
    pub fn new(slice: impl Into<ImageSlice<'a>>) -> Self {
        Self { slice: slice.into(), clears: SmallVec::new(), resolve: None }
    }

    /// Clears it when the pass starts. [`ClearValue::Depth`] and [`ClearValue::Stencil`] each take a call.
    pub fn clear(mut self, value: impl Into<ClearValue>) -> Self {
        self.clears.push(value.into());
        self
    }

    /// Averages its samples into `slice` when the pass ends. That is a colour target of the same format and
    /// size, with one sample. Of integers, the first sample is taken.
    pub fn resolve(mut self, slice: impl Into<ImageSlice<'a>>) -> Self {
        self.resolve = Some(slice.into());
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

/// The targets of a render pass: at least one, and all of one size and with as many samples.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RenderPassDesc<'a> {
    pub(super) label: Option<&'a str>,
    colors: Vec<Attachment<'a>>,
    depth: Option<Attachment<'a>>,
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

    /// A pass with these targets and no steps. Their handles go to `held`.
    pub(super) fn check(&self, device: &Device, held: &mut Vec<Buffer>) -> Result<Pass> {
        let (count, max) = (self.colors.len(), device.info().limits.max_color_targets);
        ensure!(count > 0 || self.depth.is_some(), InvalidUsage, "it has no target");
        ensure!(
            count <= max as usize,
            InvalidUsage,
            "{count} colour targets exceed the limit max_color_targets ({max})"
        );
        let mut builder = Builder { device, pass: Pass::default(), held };
        for (index, color) in self.colors.iter().enumerate() {
            let target = builder.add(color, false);
            builder
                .pass
                .colors
                .push(target.map_err(|error| error.context(format_args!("colour target {index}")))?);
        }
        let depth = self.depth.as_ref().map(|depth| builder.add(depth, true)).transpose();
        builder.pass.depth = depth.map_err(|error| error.context("the depth target"))?;
        Ok(builder.pass)
    }
}

struct Builder<'a> {
    device: &'a Device,
    pass: Pass,
    held: &'a mut Vec<Buffer>,
}

impl Builder<'_> {
    fn add(&mut self, attachment: &Attachment<'_>, is_depth: bool) -> Result<Target> {
        let image = attachment.slice.image();
        let mut add = || {
            let (format, samples, mut clears) = (image.format(), image.info().samples, [None; 2]);
            ensure!(format.is_depth() == is_depth, InvalidUsage, "it cannot be {format:?}");
            for &value in &attachment.clears {
                let Texel { aspect, exact, .. } = Texel::new(format, value)?;
                clears[usize::from(aspect == Aspect::Stencil)] = Some(exact);
            }
            if self.pass.samples == 0 {
                self.pass.samples = samples;
            }
            let others = self.pass.samples;
            ensure!(
                samples == others,
                InvalidUsage,
                "it has {samples} sample(s), and the first target {others}"
            );
            let view = self.view(attachment.slice, clears.map(|clear| clear.is_some()))?;
            let resolve = attachment
                .resolve
                .map(|slice| self.resolve(image, slice).map_err(|error| slice.blame("resolve into", error)));
            Ok(Target {
                view,
                format,
                clear: clears[0],
                clear_stencil: clears[1],
                resolve: resolve.transpose()?,
            })
        };
        add().map_err(|error: Error| error.context(image.name()))
    }

    fn resolve(&mut self, source: &Image, slice: ImageSlice<'_>) -> Result<(Slot, Subresources)> {
        let (from, to) = (source.info(), slice.image().info());
        ensure!(!from.format.is_depth(), InvalidUsage, "only colour is resolved");
        ensure!(from.format == to.format, InvalidUsage, "it is {:?}, not {:?}", to.format, from.format);
        ensure!(
            from.samples > 1 && to.samples == 1,
            InvalidUsage,
            "several samples are resolved into one, not {} into {}",
            from.samples,
            to.samples
        );
        self.view(slice, [true; 2])
    }

    /// Takes `slice` as a target, and notes for each of its aspects whether all of that is `replaced`.
    fn view(&mut self, slice: ImageSlice<'_>, replaced: [bool; 2]) -> Result<(Slot, Subresources)> {
        let (image, info, part) = (slice.image(), slice.image().info(), slice.subresources()?);
        self.device.check_owns(image.device())?;
        ensure!(info.target, InvalidUsage, "it was not made as a target");
        ensure!(slice.aspects()? == info.format.aspects(), InvalidUsage, "a target has all of its aspects");
        let Subresources { mips, layers, .. } = &part;
        ensure!(
            (mips.len(), layers.len()) == (1, 1),
            InvalidUsage,
            "a target is one mip and one layer, not mips {mips:?} and layers {layers:?}"
        );
        let ([width, height, _], max) =
            (info.mip_extent(mips.start), self.device.info().limits.max_target_extent);
        if self.pass.extent == [0; 2] {
            self.pass.extent = [width, height];
        }
        let (extent, others) = ([width, height], self.pass.extent);
        ensure!(extent == others, InvalidUsage, "it is {extent:?}, and the first target {others:?}");
        ensure!(
            width.max(height) <= max,
            InvalidUsage,
            "{extent:?} exceeds the limit max_target_extent ({max})"
        );

        let slot = self.pass.table.slot(image.bytes().resource());
        for (&aspect, replaced) in info.format.aspects().iter().zip(replaced) {
            let usage = if replaced { Use::Overwrite } else { Use::Modify };
            let part = Subresources { aspect, ..part.clone() };
            self.pass.targets.extend(info.ranges_of(&part).map(|range| (slot, range, usage)));
        }
        self.held.push(image.bytes().clone());
        Ok((slot, part))
    }
}
