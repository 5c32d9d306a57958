//! Images.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crossrhi::{Image, ImageDesc, ImageKind, ImageSlice, Result};

use crate::argument::{
    Enum, Growing, Text, bytes, bytes_mut, check_flags, required, required_descriptor, value_of,
};
use crate::device::RhiDevice;
use crate::fence::RhiFence;
use crate::format::RhiFormat;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call, invalid};

/// Texels on a device, in mips and layers.
pub struct RhiImage(Image);

/// The shape of an image.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiImageKind {
    /// Two dimensions.
    Plane = 0,
    /// One dimension.
    Line = 1,
    /// Three dimensions.
    Volume = 2,
    /// Six squares, as the layers +x, -x, +y, -y, +z and -z.
    Cube = 3,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiImageKind {
    type Value = ImageKind;
    const NAME: &str = "RhiImageKind";
    const VALUES: &[Self::Value] = &[ImageKind::D2, ImageKind::D1, ImageKind::D3, ImageKind::Cube];
}

/// Kernels can bind the image as a storage texture.
pub const RHI_IMAGE_STORAGE: u64 = 1;

/// A new image.
#[repr(C)]
pub struct RhiImageDesc {
    struct_size: usize,
    /// May be null.
    label: Text,
    kind: MaybeUninit<RhiImageKind>,
    format: MaybeUninit<RhiFormat>,
    /// In texels. An axis that its kind lacks is 0 or 1.
    extent: [u32; 3],
    /// With 0, it has one.
    mips: u32,
    /// With 0, it has one, or a cube's six.
    layers: u32,
    /// `RHI_IMAGE_` bits.
    flags: u64,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiImageDesc {}

/// Part of an image. A count of 0 means all from the first on, and an extent of zeros the whole of each mip.
#[repr(C)]
pub struct RhiImageSlice<'a> {
    pub(crate) image: Option<&'a RhiImage>,
    mip: u32,
    mip_count: u32,
    layer: u32,
    layer_count: u32,
    origin: [u32; 3],
    extent: [u32; 3],
}

impl<'a> RhiImageSlice<'a> {
    pub(crate) fn get(&self, name: &str) -> Result<ImageSlice<'a>> {
        let RhiImage(image) =
            self.image.ok_or_else(|| invalid(format_args!("the image of `{name}` is null")))?;
        // An end that saturates lies outside every image, and is refused with the rest.
        let range = |first: u32, count: u32, all: u32| {
            first..if count == 0 { all } else { first.saturating_add(count) }
        };
        let (mips, layers) = (
            range(self.mip, self.mip_count, image.info().mips),
            range(self.layer, self.layer_count, image.info().layers),
        );
        let slice = image.slice().mips(mips).layers(layers);
        match (self.origin, self.extent) {
            ([0, 0, 0], [0, 0, 0]) => Ok(slice),
            (origin, [0, 0, 0]) => {
                Err(invalid(format_args!("`{name}` has the origin {origin:?} and no extent")))
            }
            (origin, extent) => Ok(slice.region(origin, extent)),
        }
    }
}

/// Makes an image, which reads as zeros.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_image_create(
    device: Option<&RhiDevice>,
    desc: *const RhiImageDesc,
    out: Option<&mut *mut RhiImage>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { required_descriptor(desc) }?;
            check_flags(desc.flags, RHI_IMAGE_STORAGE)?;
            let format = value_of(&desc.format)?;
            let mut ours = match (value_of(&desc.kind)?, desc.extent) {
                (ImageKind::D1, [width, 0..=1, 0..=1]) => ImageDesc::d1(format, width),
                (ImageKind::D2, [width, height, 0..=1]) => ImageDesc::d2(format, [width, height]),
                (ImageKind::D3, extent) => ImageDesc::d3(format, extent),
                (ImageKind::Cube, [width, height, 0..=1]) if width == height => {
                    ImageDesc::cube(format, width)
                }
                (kind, extent) => {
                    return Err(invalid(format_args!(
                        "an image of the kind {kind:?} cannot have the extent {extent:?}"
                    )));
                }
            };
            ours =
                desc.label.optional("label")?.into_iter().fold(ours, ImageDesc::label).mips(desc.mips.max(1));
            if desc.layers != 0 {
                ours = ours.layers(desc.layers);
            }
            if desc.flags & RHI_IMAGE_STORAGE != 0 {
                ours = ours.storage();
            }
            required(device, "device")?.0.new_image(&ours).map(RhiImage)
        })
    })
}

/// Writes texels from rows with no gaps.
///
/// Ownership: `data` has been read when it returns. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_image_upload(
    dst: RhiImageSlice<'_>,
    data: *const c_void,
    size: u64,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the bytes.
        dst.get("dst")?.upload(unsafe { bytes(data, size, "data") }?)
    })
}

/// Reads texels into rows with no gaps, and blocks until they are there.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_image_readback(
    src: RhiImageSlice<'_>,
    data: *mut c_void,
    size: u64,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the bytes.
        src.get("src")?.readback(unsafe { bytes_mut(data, size, "data") }?)
    })
}

/// Starts a copy between images on any two devices, and does not wait. `fence` may be null.
///
/// Ownership: the copy keeps the images alive, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_copy_image(
    src: RhiImageSlice<'_>,
    dst: RhiImageSlice<'_>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| create_optional(fence, || crossrhi::copy_image(src.get("src")?, dst.get("dst")?).map(RhiFence)))
}
