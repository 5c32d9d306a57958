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
use std::sync::Arc;

use crate::api::{Buffer, Device, ImageDesc};
use crate::base::{Name, Result, ensure_may_block, in_driver, keep_headroom};
use crate::contract::{BufferDesc, Format, FormatSupport, ImageInfo, Memory, NativeAllocation, pitched};
use crate::engine::{Counted, Fence, Owner, Resource, Storage, Tracker, View, set_label};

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
    origin: Origin,
}

/// Where a backend's image comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// It has been made for this handle, and reads as zeros.
    New,
    /// It is a window's, and reads as zeros.
    Frame,
    /// It has been wrapped or imported, and keeps its contents.
    Foreign,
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
        let image = unsafe { Self::owning(device, native.into(), Origin::New, info, label) };
        if info.exportable {
            // Another device's view of it must not be the first to be used.
            let cleared = image.bytes().resource().flush_internal_work()?;
            cleared.iter().find_map(Fence::error).map_or(Ok(()), |error| Err(error.clone()))?;
        }
        Ok(image)
    }

    /// An image that keeps what it holds.
    ///
    /// # Safety
    /// `native` is an image of `device` that `info` describes, and has no other user here.
    pub(crate) unsafe fn around(
        device: &Device,
        native: Arc<dyn NativeAllocation>,
        info: ImageInfo,
        label: Option<&str>,
    ) -> Self {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::owning(device, native, Origin::Foreign, info, label) }
    }

    /// The image of a window's frame.
    ///
    /// # Safety
    /// As for [`around`](Self::around).
    pub(crate) unsafe fn of_frame(
        device: &Device,
        native: Arc<dyn NativeAllocation>,
        info: ImageInfo,
        label: Option<&str>,
    ) -> Self {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::owning(device, native, Origin::Frame, info, label) }
    }

    /// # Safety
    /// As for [`around`](Self::around).
    unsafe fn owning(
        device: &Device,
        native: Arc<dyn NativeAllocation>,
        origin: Origin,
        info: ImageInfo,
        label: Option<&str>,
    ) -> Self {
        let size = info.size();
        label.inspect(|label| set_label(native.as_ref(), label));
        // Hardware may keep depth and stencil in the same words, so the two are never written at once. An image that
        // others have too changes hands as a whole, even to be read.
        let atom = if info.format.aspects().len() > 1 || info.exportable { size } else { 1 };
        let fresh = info.plane_bytes().filter(|_| origin != Origin::Foreign && !info.transient);
        let tracker = Tracker::of_image(fresh.map(|plane| plane.span()).collect(), atom, info.exportable);
        let bytes = (origin == Origin::New).then(|| size * u64::from(info.samples));
        let counted = bytes.map(|bytes| Counted::new(&device.scheduler().heap, bytes));
        let storage = Storage::new(device.scheduler(), size, tracker, Owner::Image(native.clone(), counted));
        let resource = Resource::new(
            Some(View { native, host: None }),
            storage,
            Name::new("image", label),
            device.scheduler(),
        );
        let bytes = Buffer::counted(device, resource, Memory::Device, bytes.map(|bytes| (true, bytes)));
        Self(Arc::new(Handle { support: device.format_support(info.format), bytes, info, origin }))
    }

    /// An image in `bytes`, which are pitched memory or an alias of another image's.
    pub(crate) fn of(bytes: Buffer, info: ImageInfo) -> Self {
        let support = bytes.device().format_support(info.format);
        Self(Arc::new(Handle { bytes, info, support, origin: Origin::Foreign }))
    }

    /// Does what must precede a use that CrossRHI does not order: it zeroes the new texels, and waits for that and for
    /// batched uploads.
    pub(crate) fn prepare_for_others(&self, doing: &str) -> Result<()> {
        ensure_may_block(doing)?;
        self.device().check_alive()?;
        let mut internal = self.bytes().resource().flush_internal_work()?;
        // The clear of a discarded target follows its pass, which may be behind an event.
        internal.retain(|fence| !fence.is_gated());
        Fence::wait_all(&internal)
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

    pub(crate) fn is_frame(&self) -> bool {
        self.0.origin == Origin::Frame
    }

    pub(crate) fn support(&self) -> &FormatSupport {
        &self.0.support
    }

    /// What the device can do with the image where it is seen as `format`.
    pub(crate) fn support_as(&self, format: Format) -> FormatSupport {
        if format == self.format() { self.0.support } else { self.device().format_support(format) }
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
