//! Samplers and resource sets.

use std::mem::MaybeUninit;

use crossrhi::{
    AddressMode, BorderColor, CompareOp, Filter, ResourceSet, ResourceSetDesc, Sampler, SamplerDesc,
};

use crate::argument::{Enum, Growing, Text, array, descriptor, required, required_descriptor, value_of};
use crate::buffer::RhiSlice;
use crate::device::RhiDevice;
use crate::handle::create;
use crate::image::RhiImageSlice;
use crate::status::{RhiStatus, call, invalid};

/// How a kernel filters and addresses an image.
pub struct RhiSampler(Sampler);

/// The buffers, images and samplers of one WGSL group.
pub struct RhiResourceSet(pub(crate) ResourceSet);

/// How texels are combined.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiFilter {
    Nearest = 0,
    Linear = 1,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiFilter {
    type Value = Filter;
    const NAME: &str = "RhiFilter";
    const VALUES: &[Self::Value] = &[Filter::Nearest, Filter::Linear];
}

/// What a sampler gives outside the image.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiAddressMode {
    Clamp = 0,
    Repeat = 1,
    Mirror = 2,
    Border = 3,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiAddressMode {
    type Value = AddressMode;
    const NAME: &str = "RhiAddressMode";
    const VALUES: &[Self::Value] =
        &[AddressMode::Clamp, AddressMode::Repeat, AddressMode::Mirror, AddressMode::Border];
}

/// The colour of `RHI_ADDRESS_MODE_BORDER`.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiBorderColor {
    Transparent = 0,
    Black = 1,
    White = 2,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiBorderColor {
    type Value = BorderColor;
    const NAME: &str = "RhiBorderColor";
    const VALUES: &[Self::Value] = &[BorderColor::Transparent, BorderColor::Black, BorderColor::White];
}

/// The test of a comparison sampler.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiCompareOp {
    /// It is an ordinary sampler.
    None = 0,
    Never = 1,
    Less = 2,
    Equal = 3,
    LessOrEqual = 4,
    Greater = 5,
    NotEqual = 6,
    GreaterOrEqual = 7,
    Always = 8,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiCompareOp {
    type Value = Option<CompareOp>;
    const NAME: &str = "RhiCompareOp";
    const VALUES: &[Self::Value] = &[
        None,
        Some(CompareOp::Never),
        Some(CompareOp::Less),
        Some(CompareOp::Equal),
        Some(CompareOp::LessOrEqual),
        Some(CompareOp::Greater),
        Some(CompareOp::NotEqual),
        Some(CompareOp::GreaterOrEqual),
        Some(CompareOp::Always),
    ];
}

/// A new sampler.
#[repr(C)]
pub struct RhiSamplerDesc {
    struct_size: usize,
    magnify: MaybeUninit<RhiFilter>,
    minify: MaybeUninit<RhiFilter>,
    mip_filter: MaybeUninit<RhiFilter>,
    address_x: MaybeUninit<RhiAddressMode>,
    address_y: MaybeUninit<RhiAddressMode>,
    address_z: MaybeUninit<RhiAddressMode>,
    border: MaybeUninit<RhiBorderColor>,
    compare: MaybeUninit<RhiCompareOp>,
    /// May be null.
    label: Text,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiSamplerDesc {}

/// One member of a resource set. Exactly one of `buffer.buffer`, `image.image` and `sampler` is not null.
#[repr(C)]
pub struct RhiBinding<'a> {
    binding: u32,
    buffer: RhiSlice<'a>,
    image: RhiImageSlice<'a>,
    sampler: Option<&'a RhiSampler>,
}

/// A new resource set.
#[repr(C)]
pub struct RhiResourceSetDesc<'a> {
    struct_size: usize,
    bindings: *const RhiBinding<'a>,
    binding_count: usize,
    /// May be null.
    label: Text,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiResourceSetDesc<'_> {}

/// Makes a sampler. With a null `desc`, it takes the nearest texel and clamps to the edge.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_sampler_create(
    device: Option<&RhiDevice>,
    desc: *const RhiSamplerDesc,
    out: Option<&mut *mut RhiSampler>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { descriptor(desc) }?;
            let ours = SamplerDesc::new(value_of(&desc.magnify)?)
                .minify(value_of(&desc.minify)?)
                .mip_filter(value_of(&desc.mip_filter)?)
                .address([value_of(&desc.address_x)?, value_of(&desc.address_y)?, value_of(&desc.address_z)?])
                .border(value_of(&desc.border)?);
            let ours = value_of(&desc.compare)?.into_iter().fold(ours, SamplerDesc::compare);
            let ours = desc.label.optional("label")?.into_iter().fold(ours, SamplerDesc::label);
            required(device, "device")?.0.new_sampler(&ours).map(RhiSampler)
        })
    })
}

/// Makes a resource set, which suits every kernel that binds its members.
///
/// Ownership: the set keeps its members alive, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_resource_set_create(
    device: Option<&RhiDevice>,
    desc: *const RhiResourceSetDesc<'_>,
    out: Option<&mut *mut RhiResourceSet>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { required_descriptor(desc) }?;
            let mut ours = desc
                .label
                .optional("label")?
                .into_iter()
                .fold(ResourceSetDesc::new(), ResourceSetDesc::label);
            // SAFETY: C vouches for the array.
            let bindings = unsafe { array(desc.bindings, desc.binding_count, "bindings") }?;
            for &RhiBinding { binding, ref buffer, ref image, sampler } in bindings {
                ours = match (buffer.buffer, image.image, sampler) {
                    (Some(_), None, None) => ours.buffer(binding, buffer.get("bindings")?),
                    (None, Some(_), None) => ours.image(binding, image.get("bindings")?),
                    (None, None, Some(sampler)) => ours.sampler(binding, &sampler.0),
                    _ => {
                        return Err(invalid(format_args!(
                            "binding {binding} needs exactly one buffer, image or sampler"
                        )));
                    }
                };
            }
            required(device, "device")?.0.new_resource_set(&ours).map(RhiResourceSet)
        })
    })
}
