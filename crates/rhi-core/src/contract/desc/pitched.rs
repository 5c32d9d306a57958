//! How a kernel in a dialect of C sees images and samplers.
//!
//! A device with no images of its own keeps them as [pitched memory](super::image::ImageInfo::layout), and its kernels decode and
//! filter texels themselves. Each bound image is a buffer, and one more buffer is a table of `u32`s that describes the images and the
//! samplers in the order of their locations. The constants here are places in those descriptions.

use std::ops::Range;

use crate::base::Result;
use crate::contract::{
    Aspect, BorderColor, Encoding, Format, FormatSupport, ImageInfo, ImageKind, NativeSampler, Packing,
    SamplerState, Scalar, Subresources,
};

/// An image's width, its height, and its depth or else its layers, in the first mip that is bound.
pub const EXTENT: u32 = 0;
/// The mips that are bound.
pub const MIPS: u32 = 3;
/// What [`texel_words`] gives.
pub const TEXEL: u32 = 4;
/// For each mip, how many texels of the buffer lie before its first layer.
pub const STARTS: u32 = TEXEL + TEXEL_WORDS as u32;
/// The most mips that an image has.
pub const MAX_MIPS: u32 = 17;
/// The words that describe an image.
pub const IMAGE_WORDS: u32 = STARTS + MAX_MIPS;

/// Among a texel's words, its size in bytes as a power of two.
pub const SIZE_LOG2: u32 = 0;
/// The number of its channels.
pub const CHANNELS: u32 = 1;
/// Its [`Decoding`].
pub const DECODING: u32 = 2;
/// Four words for each of four channels: which 32 bits of the texel hold it, the shift left and then right that leave only
/// the channel, and its scale.
pub const FIELDS: u32 = 3;
const TEXEL_WORDS: usize = FIELDS as usize + 16;

/// A sampler's three [`Filter`](crate::Filter)s: to magnify, to minify, and between mips.
pub const FILTERS: u32 = 0;
/// Its [`AddressMode`](crate::AddressMode) along each axis.
pub const ADDRESS: u32 = 3;
/// Its border's colour and alpha, each 0 or 1.
pub const BORDER: u32 = 6;
/// Its least and greatest level of detail and its bias, as floats.
pub const LOD: u32 = 8;
/// Its [`CompareOp`](crate::CompareOp), whose three bits accept a lesser, an equal and a greater value.
pub const COMPARE: u32 = 11;
/// The words that describe a sampler.
pub const SAMPLER_WORDS: u32 = 12;

/// How a channel's bits become a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoding {
    /// They have no sign, and are multiplied by the scale.
    Unorm,
    /// The same, and then sRGB's curve is taken off all but alpha.
    Srgb,
    /// They have a sign, and are multiplied by the scale.
    Snorm,
    /// They are an `f16` once they have been shifted left by the scale, which is an integer.
    SmallFloat,
    /// They are an integer or an `f32` already.
    Plain,
    /// They are mantissas, and the fourth field is the exponent of all three.
    SharedExponent,
}

/// Describes the texels of a format that is not compressed.
pub fn texel_words(format: Format, aspect: Aspect) -> [u32; TEXEL_WORDS] {
    let format = if aspect == Aspect::Stencil { Format::R8Uint } else { format };
    let ((packing, encoding), mut words, mut start) = (format.parts(), [0; TEXEL_WORDS], 0);
    let decoding = match encoding {
        Encoding::Unorm => Decoding::Unorm,
        Encoding::Srgb => Decoding::Srgb,
        Encoding::Snorm => Decoding::Snorm,
        Encoding::Float if packing == Packing::Rgb9e5 => Decoding::SharedExponent,
        Encoding::Float if !matches!(packing, Packing::Channels(_, 32) | Packing::Depth(..)) => {
            Decoding::SmallFloat
        }
        _ => Decoding::Plain,
    };
    let (head, fields) = words.split_at_mut(FIELDS as usize);
    head.copy_from_slice(&[format.block_size().ilog2(), format.channels(), decoding as u32]);
    for (channel, bits) in format.fields().chain((packing == Packing::Rgb9e5).then_some((3, 5))) {
        let scale = match decoding {
            Decoding::SmallFloat => 15u32.saturating_sub(bits),
            _ => {
                ((u32::MAX >> (32 - bits) >> u32::from(decoding == Decoding::Snorm)) as f32).recip().to_bits()
            }
        };
        fields[4 * channel..][..4].copy_from_slice(&[start / 32, 32 - start % 32 - bits, 32 - bits, scale]);
        start += bits;
    }
    words
}

/// Adds the description of `part` to `table`. Returns the bytes to bind, which are aligned and end with a whole word.
pub(crate) fn describe_image(
    info: &ImageInfo,
    part: &Subresources,
    table: &mut Vec<u32>,
) -> Result<Range<u64>> {
    let (size, ranges) = (info.format.block_size_of(part.aspect), Vec::from_iter(info.ranges_of(part)));
    let start = info.layout(part.mips.start, part.aspect).map_or(0, |layout| layout.offset);
    let len = ranges.last().map_or(0, |last| last.end - start).next_multiple_of(4);
    let max = u64::from(u32::MAX) * size.min(4);
    ensure!(
        len <= max,
        InvalidUsage,
        "its {len} bytes exceed what a kernel can address in one image ({max})"
    );

    let ([width, height, depth], end) =
        (info.mip_extent(part.mips.start), table.len() + IMAGE_WORDS as usize);
    let depth = if info.kind == ImageKind::D3 { depth } else { part.layers.len() as u32 };
    table.extend([width, height, depth, part.mips.len() as u32]);
    table.extend(texel_words(part.format, part.aspect));
    table.extend(ranges.iter().map(|range| ((range.start - start) / size) as u32));
    table.resize(end, 0);
    Ok(start..start + len)
}

/// A sampler's description.
pub(crate) struct PitchedSampler(pub(crate) [u32; SAMPLER_WORDS as usize]);

impl NativeSampler for PitchedSampler {}

impl PitchedSampler {
    pub(crate) fn new(state: &SamplerState) -> Self {
        let [magnify, minify, between] =
            [state.magnify, state.minify, state.mip_filter].map(|filter| filter as u32);
        let [x, y, z] = state.address.map(|mode| mode as u32);
        let [color, alpha] =
            [state.border == BorderColor::White, state.border != BorderColor::Transparent].map(u32::from);
        let [least, greatest, bias] =
            [*state.lod.start(), *state.lod.end(), state.lod_bias].map(f32::to_bits);
        let compare = state.compare.map_or(0, |test| test as u32);
        Self([magnify, minify, between, x, y, z, color, alpha, least, greatest, bias, compare])
    }
}

/// What a device with no images of its own can do with a format, if its kernels have `textures`.
pub(crate) fn format_support(format: Format, textures: bool) -> FormatSupport {
    let sampled = textures && !format.is_compressed();
    FormatSupport {
        image: true,
        sampled,
        filter: sampled && format.scalar() == Scalar::Float,
        storage: sampled && !format.is_depth() && !format.is_srgb() && format != Format::Rgb9e5Float,
        ..FormatSupport::default()
    }
}
