//! Exporting, importing and sharing images. A pitched one does all three through its buffer.

use std::sync::Arc;

use crate::api::{Buffer, Device, Image, ImageDesc};
use crate::base::{ErrorKind, Result};
use crate::contract::{ExternalMemory, HandleKind, HandleKinds, ImageInfo, Memory, NativeAllocation};
use crate::engine::Resource;

impl Image {
    /// The same texels as an image of `device`, with no copy. The two are aliases, as those of
    /// [`Buffer::share`](crate::Buffer::share) are.
    ///
    /// Pitched images are shared wherever their buffers can be. A driver's own are shared between two devices of
    /// that driver and card, if they are [exportable](ImageDesc::exportable). Anything else is `Unsupported`.
    pub fn share(&self, device: &Device) -> Result<Image> {
        if device == self.device() {
            return Ok(self.clone());
        }
        let share = || {
            ensure!(
                self.is_native() == device.native().graphics().is_some(),
                Unsupported,
                "one device's images are pitched memory and the other's are not, so they can only be copied"
            );
            let desc = ImageDesc::like(self.info());
            desc.check(device)?;
            let bytes = match self.is_native() {
                true => self.bytes().alias(device, self.view_on(device)?),
                false => self.bytes().share(device)?,
            };
            Ok(Self::of(bytes, *self.info()))
        };
        share()
            .map_err(|error| error.context(format_args!("share {} with {}", self.name(), device.selector())))
    }

    fn view_on(&self, device: &Device) -> Result<Arc<Resource>> {
        let (origin, scheduler) = (self.bytes().resource().origin(), device.scheduler());
        self.device().check_alive()?;
        if Arc::ptr_eq(&origin.scheduler, scheduler) {
            return Ok(origin.clone());
        }
        let kind = HandleKind::OpaqueFd;
        ensure!(self.export_kinds().contains(kind), Unsupported, "it is not exportable");
        ensure!(
            origin.scheduler.card.shares_opaque_handles(&scheduler.card)
                && self.device().info().driver == device.info().driver,
            Unsupported,
            "it is of another card or driver"
        );
        // SAFETY: the description is the exporter's own.
        let import = || unsafe { device.import_tiled(origin.export(kind)?, self.info()) };
        match device.0.importer.import(scheduler, &origin.storage, import) {
            Ok(native) => Ok(origin.seen_by(native, scheduler)),
            Err(cause) if cause.kind() == ErrorKind::DeviceLost => Err(cause),
            Err(cause) => Err(error!(Unsupported, "{cause}")),
        }
    }

    /// The kinds of handle that [`export`](Self::export) can give.
    pub fn export_kinds(&self) -> HandleKinds {
        self.bytes().export_kinds()
    }

    /// A handle to the image's memory, for [`Device::import_image`] or for another API. It waits until a new image
    /// has been zeroed, but for no other work.
    ///
    /// # Safety
    /// As for [`Buffer::export`](crate::Buffer::export). Where the memory is [tiled](ExternalMemory::tiled), any
    /// two uses conflict.
    pub unsafe fn export(&self, kind: HandleKind) -> Result<ExternalMemory> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.bytes().export(kind) }
    }
}

impl Device {
    /// Makes an image of memory from outside, whose contents it keeps. A device with
    /// [`Features::tiled_images`](crate::Features) takes only [tiled](ExternalMemory::tiled) memory, and any other only
    /// pitched memory, laid out as [`ImageInfo::layout`] says.
    ///
    /// # Safety
    /// As for [`import`](Self::import). Tiled memory is that of an image which the same driver made to the same
    /// description, and which is ready for use as one that CrossRHI exports is.
    pub unsafe fn import_image(&self, memory: ExternalMemory, desc: &ImageDesc<'_>) -> Result<Image> {
        let import = || {
            let info = desc.check(self)?;
            if self.native().graphics().is_none() {
                let (needed, size) = (info.size(), memory.size);
                ensure!(
                    needed <= size || memory.tiled,
                    InvalidUsage,
                    "it takes {needed} bytes, and the memory has {size}"
                );
                // SAFETY: the caller's promise is the same.
                let bytes = unsafe { self.import_buffer(memory) }?;
                return Ok(Image::of(Buffer::new(self, bytes.resource().clone(), Memory::Device), info));
            }
            #[cfg(unix)]
            let memory = super::unix::check_memory(memory)?;
            let native = self.with_room(|| {
                // SAFETY: the caller vouches for the memory.
                self.0.importer.counting(|| unsafe { self.import_tiled(memory.duplicate()?, &info) })
            });
            let info = ImageInfo { exportable: true, ..info };
            // SAFETY: the device has just made it to this description.
            Ok(unsafe { Image::around(self, native?.into(), info, desc.label) })
        };
        import().map_err(|error| error.context(format_args!("import an image on {}", self.selector())))
    }

    /// # Safety
    /// As for [`import_image`](Self::import_image). `info` is within the device's limits.
    unsafe fn import_tiled(
        &self,
        memory: ExternalMemory,
        info: &ImageInfo,
    ) -> Result<Box<dyn NativeAllocation>> {
        ensure!(
            memory.tiled,
            Unsupported,
            "the memory is not tiled: import it as a buffer, and copy from that"
        );
        memory.check(self)?;
        // SAFETY: the caller's promise is the same, and the handle's kind has been checked.
        unsafe { self.graphics()?.import_image(memory, info) }
    }
}
