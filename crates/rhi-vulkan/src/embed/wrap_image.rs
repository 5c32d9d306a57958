//! An image around the engine's `VkImage`.

use ash::vk::{self, Handle};
use rhi_core::backend::{self, Release, driver_call, image_info, native_device};
use rhi_core::{ImageDesc, Result, ensure};

use crate::device::Device;
use crate::graphics::{Image, create_info};

/// An engine's image, for [`wrap_image`].
#[derive(Debug)]
#[must_use]
pub struct WrapImageDesc<'a> {
    image: u64,
    desc: ImageDesc<'a>,
    usage: u32,
    release: Release,
}

impl<'a> WrapImageDesc<'a> {
    /// A `VkImage` of optimal tiling that `desc` describes, made with the `VkImageUsageFlags` in `usage`.
    ///
    /// Those include both transfer bits, the sampled bit if the format can be sampled, and what `desc` asks for.
    /// It was made with the flags that [`image_handles`](super::image_handles) gives for such an image, such as `CUBE_COMPATIBLE`.
    pub fn new(image: u64, desc: ImageDesc<'a>, usage: u32) -> Self {
        Self { image, desc, usage, release: Release::default() }
    }

    /// Has `callback` called once, on any thread, when the image and its work have gone, or the wrapping is
    /// refused. It must not block.
    pub fn on_release(self, callback: impl FnOnce() + Send + 'static) -> Self {
        Self { release: Release::new(callback), ..self }
    }
}

/// An image that is the engine's own. It is never cleared, exported or destroyed.
///
/// # Safety
/// `desc` is true, of a bound image of `device`'s `VkDevice` that the device's queue family owns. It stays valid
/// until its [release](WrapImageDesc::on_release). It is [acquired](super::acquire) before its first use, unless it
/// is idle and in the layout `GENERAL`, and the engine orders its own uses as for a [wrapped](crate::wrap) buffer.
pub unsafe fn wrap_image(device: &rhi_core::Device, desc: WrapImageDesc<'_>) -> Result<rhi_core::Image> {
    let _call = driver_call()?;
    let WrapImageDesc { image, desc, usage, release } = desc;
    let label = backend::image_label(&desc);
    let wrap = || {
        let (raw, info) = (&native_device::<Device>(device)?.raw, image_info(device, &desc)?);
        ensure!(image != 0, InvalidUsage, "the VkImage is null");
        ensure!(!info.exportable, Unsupported, "only an image that CrossRHI has made can be exportable");
        let missing = create_info(&raw.adapter, &info)?.usage & !vk::ImageUsageFlags::from_raw(usage);
        ensure!(missing.is_empty(), InvalidUsage, "its usage lacks {missing:?}");
        // SAFETY: the caller vouches for the image until `release` is dropped, and for its layout.
        unsafe {
            let mut native = Image::around(raw, vk::Image::from_raw(image), info, Box::new(release));
            native.is_wrapped = true;
            native.set_used_elsewhere();
            Ok(backend::wrap_image(device, Box::new(native), info, label))
        }
    };
    wrap().map_err(|error| error.context(format_args!("wrap {:?}", label.unwrap_or("a VkImage"))))
}
