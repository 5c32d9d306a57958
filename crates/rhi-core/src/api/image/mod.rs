//! Images.
//!
//! An image is a buffer with a shape. Its texels have places in a run of bytes, which [`ImageInfo::layout`]
//! gives, and order, poison, staging and copies all work on those bytes as they do on a buffer's. Where a
//! backend has no images of its own, the bytes are real memory. Where it has, they only name texels, and the
//! backend turns them back with [`backend::texels`](crate::backend::texels).

mod depth;
pub(super) mod desc;
pub(super) mod slice;
mod transfer;

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::api::{Buffer, Device, ImageDesc};
use crate::base::{Name, Result, in_driver, keep_headroom};
use crate::contract::{
    BufferDesc, Draft, Format, FormatSupport, ImageInfo, Memory, NativeAllocation, pitched,
};
use crate::engine::{Counted, Fence, Order, Owner, Resource, Storage, Tracker, View, set_label};

/// Texels on a device, in one, two or three dimensions, with mips and layers. Clones are the same image.
///
/// An image is ordered, poisoned, kept alive and zeroed as a [`Buffer`] is. There are no barriers or
/// layout transitions to write.
///
/// ```
/// # use crossrhi::{Format, ImageDesc};
/// # let device = crossrhi::open("cpu")?;
/// let image = device.new_image(&ImageDesc::d2(Format::R8Uint, [3, 2]))?;
/// image.region([1, 0, 0], [2, 2, 1]).upload(&[1u8, 2, 3, 4])?;
/// assert_eq!(image.to_vec::<u8>()?, [0, 1, 2, 0, 3, 4]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Clone)]
pub struct Image(Arc<Handle>);

struct Handle {
    /// It reaches the application only if it is real memory.
    bytes: Buffer,
    info: ImageInfo,
    support: FormatSupport,
    reset: OnceLock<Fence>,
}

impl Device {
    /// Makes an image whose bytes are all zeros.
    pub fn new_image(&self, desc: &ImageDesc<'_>) -> Result<Image> {
        Image::new(self, desc).map_err(|error| match desc.label {
            Some(label) => error.context(format_args!("create the image {label:?} on {}", self.selector())),
            None => error.context(format_args!("create an image on {}", self.selector())),
        })
    }

    pub(crate) fn has_pitched_images(&self) -> bool {
        self.native().graphics().is_none()
    }

    /// What the device can do with `format`.
    pub fn format_support(&self, format: Format) -> FormatSupport {
        let support = match self.native().graphics() {
            Some(graphics) => in_driver(|| Ok(graphics.format_support(format))).unwrap_or_default(),
            None => pitched::format_support(format, self.info().features.textures),
        };
        // Transfers are cut into chunks of a power of two, which must not cut a texel.
        match format.block_size().is_power_of_two() {
            true => support,
            false => FormatSupport { vertex: support.vertex, ..FormatSupport::default() },
        }
    }
}

impl Image {
    fn new(device: &Device, desc: &ImageDesc<'_>) -> Result<Self> {
        let (info, label) = (desc.check(device)?, desc.label);
        let Some(graphics) = device.native().graphics() else {
            let desc = BufferDesc {
                label,
                exportable: info.exportable,
                ..BufferDesc::new(info.size(), Memory::Device)
            };
            let resource = device.resource(&desc, "image", false)?;
            return Ok(Self::of(
                Buffer::counted(device, resource, Memory::Device, Some((true, info.size()))),
                info,
            ));
        };
        device.scheduler().throttle_allocation();
        let native = device.with_room(|| graphics.create_image(&info).and_then(keep_headroom))?;
        // SAFETY: the device has just made it to this description.
        let image = unsafe { Self::owning(device, native.into(), true, info, label) };
        image.reset().map(|()| image)
    }

    /// # Safety
    /// `native` is an image of `device` that `info` describes, and has no other user here.
    pub(crate) unsafe fn around(
        device: &Device,
        native: Arc<dyn NativeAllocation>,
        info: ImageInfo,
        label: Option<&str>,
    ) -> Self {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::owning(device, native, false, info, label) }
    }

    /// # Safety
    /// As for [`around`](Self::around).
    unsafe fn owning(
        device: &Device,
        native: Arc<dyn NativeAllocation>,
        is_counted: bool,
        info: ImageInfo,
        label: Option<&str>,
    ) -> Self {
        let size = info.size();
        label.inspect(|label| set_label(native.as_ref(), label));
        // Hardware may keep depth and stencil in the same words, so the two are never written at once.
        let atom = if info.format.has_stencil() { size } else { 1 };
        // An image that others have too changes hands as a whole, even to be read.
        let tracker = if info.exportable { Tracker::exclusive(size) } else { Tracker::new(0..0, atom) };
        let bytes = is_counted.then(|| size * u64::from(info.samples));
        let counted = bytes.map(|bytes| Counted::new(&device.scheduler().heap, bytes));
        let storage = Storage::new(device.scheduler(), size, tracker, Owner::Image(native.clone(), counted));
        let resource = Resource::new(
            Some(View { native, host: None }),
            storage,
            Name::new("image", label),
            device.scheduler(),
        );
        Self::of(Buffer::counted(device, resource, Memory::Device, bytes.map(|bytes| (true, bytes))), info)
    }

    pub(crate) fn of(bytes: Buffer, info: ImageInfo) -> Self {
        let support = bytes.device().format_support(info.format);
        Self(Arc::new(Handle { bytes, info, support, reset: OnceLock::new() }))
    }

    /// This image, in `bytes`, which are an alias of its own.
    pub(crate) fn alias(&self, bytes: Buffer) -> Self {
        let (info, support) = (self.0.info, bytes.device().format_support(self.format()));
        Self(Arc::new(Handle { bytes, info, support, reset: self.0.reset.clone() }))
    }

    /// Has the backend prepare and zero a new image. Work that waits for nothing reaches the driver at
    /// once, so it has either failed by the time this returns, or can fail only with the device.
    pub(crate) fn reset(&self) -> Result<()> {
        let mut program = Draft::default();
        program.reset_image(self.bytes().resource(), self.bytes().size());
        let fence = self.device().scheduler().submit(program.finish(), &Order::default())?;
        self.0.reset.get_or_init(|| fence).error().cloned().map_or(Ok(()), Err)
    }

    /// What must precede a use that CrossRHI does not order.
    pub(crate) fn wait_for_reset(&self) -> Result<()> {
        self.0.reset.get().map_or(Ok(()), Fence::wait)
    }

    /// The image's shape and format, and what it was made for.
    pub fn info(&self) -> &ImageInfo {
        &self.0.info
    }

    /// The format of the texels.
    pub fn format(&self) -> Format {
        self.info().format
    }

    /// The width, height and depth of mip 0.
    pub fn extent(&self) -> [u32; 3] {
        self.info().extent
    }

    /// The image's label.
    pub fn label(&self) -> Option<&str> {
        self.name().label()
    }

    /// The image's device.
    pub fn device(&self) -> &Device {
        self.bytes().device()
    }

    /// The image's memory, for kernels to bind and address as [`ImageInfo::layout`] says. Uses of the
    /// buffer and of the image are ordered as one.
    ///
    /// It is `Unsupported` on a device with [`Features::tiled_images`](crate::Features), whose driver arranges
    /// the texels as it likes. A WGSL kernel can bind the image itself on every device.
    pub fn buffer(&self) -> Result<&Buffer> {
        ensure!(
            !self.is_native(),
            Unsupported,
            "{} is not pitched memory on {}: bind it in a resource set",
            self.name(),
            self.device().selector()
        );
        Ok(self.bytes())
    }

    pub(crate) fn bytes(&self) -> &Buffer {
        &self.0.bytes
    }

    pub(crate) fn is_native(&self) -> bool {
        self.bytes().resource().native().is_image()
    }

    pub(crate) fn support(&self) -> &FormatSupport {
        &self.0.support
    }

    pub(crate) fn name(&self) -> &Name {
        self.bytes().name()
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Image").field("name", self.name()).field("info", self.info()))
            .field("device", self.device())
            .finish()
    }
}
