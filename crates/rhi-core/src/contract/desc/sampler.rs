//! How a sampler reads an image.

use std::ops::RangeInclusive;

/// How texels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one is taken.
    #[default]
    Nearest,
    /// The neighbours are weighed by their distance.
    Linear,
}

/// What a sampler gives outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texel at the edge.
    #[default]
    Clamp,
    /// The image again.
    Repeat,
    /// The image again, mirrored each time.
    Mirror,
    /// The sampler's [`BorderColor`].
    Border,
}

/// The colour around an image that gives floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BorderColor {
    /// All channels are 0.
    #[default]
    Transparent,
    /// Alpha is 1, and the rest 0.
    Black,
    /// All channels are 1.
    White,
}

/// A test of a new value against a stored one: `Less` passes where the new one is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are the description")]
pub enum CompareOp {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// A sampler's settings, which are within the device's limits. [`SamplerDesc`](crate::SamplerDesc) describes each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "they are those of the builder")]
pub struct SamplerState {
    pub magnify: Filter,
    pub minify: Filter,
    pub mip_filter: Filter,
    pub address: [AddressMode; 3],
    pub border: BorderColor,
    pub lod: RangeInclusive<f32>,
    pub lod_bias: f32,
    pub anisotropy: u32,
    pub compare: Option<CompareOp>,
}
