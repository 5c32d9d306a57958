//! Describing a new image, and checking that against a device.

use crate::api::Device;
use crate::base::Result;
use crate::contract::{Format, ImageInfo, ImageKind};

/// How to make an image. Every image can be copied, and sampled where its format can.
#[derive(Clone, Debug)]
#[must_use]
pub struct ImageDesc<'a> {
    info: ImageInfo,
    pub(crate) label: Option<&'a str>,
}

impl<'a> ImageDesc<'a> {
    /// A row of texels.
    pub fn d1(format: Format, width: u32) -> Self {
        Self::new(ImageKind::D1, format, [width, 1, 1])
    }

    /// A rectangle of texels.
    pub fn d2(format: Format, [width, height]: [u32; 2]) -> Self {
        Self::new(ImageKind::D2, format, [width, height, 1])
    }

    /// A volume of texels.
    pub fn d3(format: Format, extent: [u32; 3]) -> Self {
        Self::new(ImageKind::D3, format, extent)
    }

    /// Six squares, as the layers +x, -x, +y, -y, +z and -z.
    pub fn cube(format: Format, width: u32) -> Self {
        Self::new(ImageKind::Cube, format, [width, width, 1]).layers(6)
    }

    fn new(kind: ImageKind, format: Format, extent: [u32; 3]) -> Self {
        let ((target, storage, exportable, srgb_views, transient), [mips, layers, samples]) =
            (Default::default(), [1; 3]);
        let info = ImageInfo {
            kind,
            format,
            extent,
            mips,
            layers,
            samples,
            target,
            storage,
            exportable,
            srgb_views,
            transient,
        };
        Self { info, label: None }
    }

    pub(crate) fn like(info: &ImageInfo) -> Self {
        Self { info: *info, label: None }
    }

    /// Names the image in messages and debuggers.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Gives it this many mips, each half as large as the last, rounded down.
    pub fn mips(mut self, count: u32) -> Self {
        self.info.mips = count;
        self
    }

    /// Gives it every mip, down to one texel.
    pub fn all_mips(self) -> Self {
        let count = self.info.most_mips();
        self.mips(count)
    }

    /// Makes it an array. Each cube counts as six layers, and a 3D image has one.
    pub fn layers(mut self, count: u32) -> Self {
        self.info.layers = count;
        self
    }

    /// Lets a render pass draw to it. It is not 1D.
    pub fn target(mut self) -> Self {
        self.info.target = true;
        self
    }

    /// Makes it a [target](Self::target) with this many samples in each texel. With more than one, it has one
    /// mip, and is resolved or read by a shader rather than copied.
    pub fn samples(mut self, count: u32) -> Self {
        self.info.samples = count;
        self.target()
    }

    /// Makes it a [target](Self::target) whose texels last only for one pass, such as depth or samples that are resolved.
    /// Each pass finds zeros in it, and nothing else can use it. A tiling GPU then needs no memory for it.
    pub fn transient(mut self) -> Self {
        self.info.transient = true;
        self.target()
    }

    /// Lets it be [seen](crate::ImageSlice::view_as) both with and without sRGB's curve. Its format has both forms.
    pub fn srgb_views(mut self) -> Self {
        self.info.srgb_views = true;
        self
    }

    /// Lets shaders bind it as a storage image. Some cards then give up compressing it.
    pub fn storage(mut self) -> Self {
        self.info.storage = true;
        self
    }

    /// Lets it be [shared](crate::Image::share) and exported, where the device can do that. Uses of such an image
    /// then run one at a time, unless it is pitched memory.
    pub fn exportable(mut self) -> Self {
        self.info.exportable = true;
        self
    }

    /// The image that `device` would make, or why it cannot.
    pub(crate) fn check(&self, device: &Device) -> Result<ImageInfo> {
        device.check_alive()?;
        self.check_shape()?;
        let (info @ ImageInfo { kind, format, extent, layers, samples, .. }, limits) =
            (self.info, &device.info().limits);
        let (limit, max) = match kind {
            ImageKind::D1 => ("max_image_extent_1d", limits.max_image_extent_1d),
            ImageKind::D2 | ImageKind::Cube => ("max_image_extent_2d", limits.max_image_extent_2d),
            ImageKind::D3 => ("max_image_extent_3d", limits.max_image_extent_3d),
        };
        ensure!(
            extent.iter().all(|&side| side <= max),
            InvalidUsage,
            "the extent {extent:?} exceeds the limit {limit} ({max})"
        );
        let max = limits.max_image_layers;
        ensure!(layers <= max, InvalidUsage, "{layers} layers exceed the limit max_image_layers ({max})");
        let (size, max) = (info.wide_size(), limits.max_buffer_size);
        ensure!(size <= max.into(), OutOfMemory, "its {size} bytes exceed the limit max_buffer_size ({max})");

        let support = device.format_support(format);
        ensure!(support.image, Unsupported, "the device has no images of {format:?}");
        ensure!(
            !info.storage
                || device.format_support(if info.srgb_views { format.linear() } else { format }).storage,
            Unsupported,
            "the device has no storage images of {format:?}"
        );
        ensure!(!info.target || support.target, Unsupported, "the device cannot draw to {format:?}");
        ensure!(
            samples == 1 || support.has_samples(samples),
            Unsupported,
            "the device cannot draw to {format:?} with {samples} samples"
        );
        Ok(ImageInfo { exportable: info.exportable && !device.info().features.exports.is_empty(), ..info })
    }

    /// The rules that hold on every device.
    fn check_shape(&self) -> Result<()> {
        let ImageInfo {
            kind,
            format,
            extent,
            mips,
            layers,
            samples,
            target,
            storage,
            exportable,
            srgb_views,
            transient,
        } = self.info;
        ensure!(!extent.contains(&0), InvalidUsage, "the extent {extent:?} holds no texel");
        let most = self.info.most_mips();
        ensure!((1..=most).contains(&mips), InvalidUsage, "{extent:?} has 1 to {most} mips, not {mips}");
        ensure!(layers > 0, InvalidUsage, "it has no layers");
        ensure!(kind != ImageKind::D3 || layers == 1, InvalidUsage, "a 3D image has 1 layer, not {layers}");
        ensure!(
            kind != ImageKind::Cube || layers.is_multiple_of(6),
            InvalidUsage,
            "{layers} layers are no whole number of cubes"
        );
        let is_flat = kind.dimensions() == 2;
        ensure!(
            is_flat || !(format.is_depth() || format.is_compressed()),
            InvalidUsage,
            "an image of {format:?} is 2D or a cube, not {kind:?}"
        );
        ensure!(kind != ImageKind::D1 || !target, InvalidUsage, "a target is 2D, 3D or a cube, not D1");
        ensure!(!srgb_views || format.srgb().is_some(), InvalidUsage, "{format:?} has no sRGB form");
        ensure!(
            !transient || (kind == ImageKind::D2 && !storage && !exportable),
            InvalidUsage,
            "a transient image is 2D, and is neither for storage nor exportable"
        );
        ensure!(samples.is_power_of_two(), InvalidUsage, "{samples} samples are no power of two");
        ensure!(
            samples == 1 || (kind == ImageKind::D2 && mips == 1 && !storage),
            InvalidUsage,
            "an image with {samples} samples is 2D, has one mip and is not for storage"
        );
        Ok(())
    }
}
