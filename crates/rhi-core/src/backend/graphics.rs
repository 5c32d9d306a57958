//! Helpers for a backend that has images of its own.

use std::ops::Range;

use crate::api::{Device, Image, ImageDesc, Shader};
use crate::base::{Region, Result};
use crate::contract::{
    ImageInfo, NativeAllocation, NativeShader, ShaderLayout, Subresources, TexelBox, downcast,
};

/// Wraps a backend's code as a shader of `device`.
///
/// # Safety
/// `native` is of that device, and touches only what `layout` declares, in the way that it declares.
pub unsafe fn new_shader(
    device: &Device,
    label: &str,
    layout: ShaderLayout,
    native: Box<dyn NativeShader>,
) -> Result<Shader> {
    layout.check(device).map_err(|error| error.context(format_args!("shader {label:?}")))?;
    Ok(Shader::new(device, label, layout, native))
}

/// The image that `desc` describes on `device`, or why there can be none.
pub fn image_info(device: &Device, desc: &ImageDesc<'_>) -> Result<ImageInfo> {
    desc.check(device)
}

/// The label that `desc` gives.
pub fn image_label<'a>(desc: &ImageDesc<'a>) -> Option<&'a str> {
    desc.label
}

/// Makes an image of one that a backend has not made for core: the application's. It is never reset.
///
/// # Safety
/// `native` is an image of `device` that `info` describes, and has no other user here. It is ready for any
/// command by the time that one uses it.
pub unsafe fn wrap_image(
    device: &Device,
    native: Box<dyn NativeAllocation>,
    info: ImageInfo,
    label: Option<&str>,
) -> Image {
    // SAFETY: the caller's promise is the same.
    unsafe { Image::around(device, native.into(), info, label) }
}

/// The backend's own object behind `image`, or an error if the image is another backend's.
pub fn native_image<T: NativeAllocation>(image: &Image) -> Result<&T> {
    downcast(image.bytes().resource().native())
        .map_err(|_| error!(InvalidUsage, "{} belongs to another backend", image.name()))
}

/// Cuts one side of a copy, the bytes `ours` of an image, into boxes of texels. `visit` gets each box, its bytes,
/// and the matching part of `theirs`, which is the other side.
pub fn texels(
    info: &ImageInfo,
    ours: Region,
    theirs: Region,
    mut visit: impl FnMut(TexelBox, Region, Region) -> Result<()>,
) -> Result<()> {
    info.cut(ours, theirs, &mut visit)
}

/// The whole layers of one aspect of one mip that a fill of these bytes of an image sets.
pub fn subresources(info: &ImageInfo, bytes: Range<u64>) -> Result<Subresources> {
    info.subresources_at(&bytes).ok_or_else(|| error!(InvalidUsage, "bytes {bytes:?} are not whole layers"))
}
