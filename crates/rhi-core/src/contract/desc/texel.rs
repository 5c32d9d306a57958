//! Clear values, and the texels that they come to.

use half::f16;

use crate::base::Result;
use crate::contract::{Aspect, Encoding, Format, Packing};

/// What an image is cleared to. Colours are red, green, blue and alpha, and linear even for sRGB.
///
/// The variant must suit the format, and each channel that the format has must lie in its range. Only a normalised
/// colour is clamped to that, as a fragment's is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ClearValue {
    /// For floating-point and normalised colours.
    Float([f32; 4]),
    /// For unsigned integers.
    Uint([u32; 4]),
    /// For signed integers.
    Sint([i32; 4]),
    /// For depth, from 0 to 1. It leaves the stencil alone.
    Depth(f32),
    /// For a stencil. It leaves the depth alone.
    Stencil(u8),
}

impl From<[f32; 4]> for ClearValue {
    fn from(color: [f32; 4]) -> Self {
        Self::Float(color)
    }
}

impl From<[u32; 4]> for ClearValue {
    fn from(color: [u32; 4]) -> Self {
        Self::Uint(color)
    }
}

impl From<[i32; 4]> for ClearValue {
    fn from(color: [i32; 4]) -> Self {
        Self::Sint(color)
    }
}

/// A clear value in a format.
pub(crate) struct Texel {
    pub(crate) aspect: Aspect,
    /// The texel, repeated to 16 bytes.
    pub(crate) pattern: [u8; 16],
    /// The value, moved to one that the format holds exactly, so that no driver rounds it another way.
    pub(crate) exact: ClearValue,
}

impl Texel {
    pub(crate) fn new(format: Format, value: ClearValue) -> Result<Self> {
        let (packing, encoding) = format.parts();
        let misfit = || error!(InvalidUsage, "{value:?} is no value of {format:?}");
        let (aspect, bits, exact) = match (packing, value) {
            (Packing::Compressed(..), _) => return Err(error!(InvalidUsage, "{format:?} cannot be cleared")),
            (Packing::Depth(_, true), ClearValue::Stencil(stencil)) => {
                (Aspect::Stencil, stencil.into(), value)
            }
            (Packing::Depth(bits @ 1.., _), ClearValue::Depth(depth)) => {
                ensure!((0.0..=1.0).contains(&depth), InvalidUsage, "the depth {depth} lies outside 0 to 1");
                let (bits, exact) = real(depth, encoding, bits).ok_or_else(misfit)?;
                (Aspect::Depth, bits.into(), ClearValue::Depth(exact))
            }
            (Packing::Depth(..), _) => return Err(misfit()),
            (Packing::Rgb9e5, ClearValue::Float(color)) => {
                let (bits, exact) = shared_exponent(color).ok_or_else(misfit)?;
                (Aspect::Color, bits.into(), ClearValue::Float(exact))
            }
            _ => color(format, value).map(|(bits, exact)| (Aspect::Color, bits, exact)).ok_or_else(misfit)?,
        };
        let (bytes, size) = (u128::to_le_bytes(bits), format.block_size_of(aspect) as usize);
        Ok(Self { aspect, pattern: std::array::from_fn(|index| bytes[index % size]), exact })
    }
}

fn color(format: Format, mut value: ClearValue) -> Option<(u128, ClearValue)> {
    let (encoding, mut texel, mut shift) = (format.parts().1, 0u128, 0);
    for (channel, bits) in format.fields() {
        let (mask, half) = (u32::MAX >> (32 - bits), 1i64 << (bits - 1));
        let field = match (&mut value, encoding) {
            (ClearValue::Uint(color), Encoding::Uint) => {
                Some(color[channel]).filter(|&number| number <= mask)?
            }
            (ClearValue::Sint(color), Encoding::Sint) => {
                (-half..half).contains(&color[channel].into()).then_some(color[channel].cast_unsigned())?
            }
            (ClearValue::Float(color), _) => {
                let is_alpha = (encoding, channel) == (Encoding::Srgb, 3);
                let field;
                (field, color[channel]) =
                    real(color[channel], if is_alpha { Encoding::Unorm } else { encoding }, bits)?;
                field
            }
            _ => return None,
        };
        texel |= u128::from(field & mask) << shift;
        shift += bits;
    }
    Some((texel, value))
}

/// The bits of the number nearest to `value`, and that number. `None` if it is out of range.
fn real(value: f32, encoding: Encoding, bits: u32) -> Option<(u32, f32)> {
    let (wide, steps) = (f64::from(value), f64::from(u32::MAX >> (32 - bits)));
    let nearest = |value: f64, steps: f64| {
        let count = (value * steps).round();
        (count as i64 as u32, count / steps)
    };
    let (field, exact) = match encoding {
        Encoding::Unorm if !value.is_nan() => nearest(wide.clamp(0.0, 1.0), steps),
        Encoding::Snorm if !value.is_nan() => nearest(wide.clamp(-1.0, 1.0), (steps - 1.0) / 2.0),
        Encoding::Srgb if !value.is_nan() => {
            let wide = wide.clamp(0.0, 1.0);
            let curved =
                if wide <= 0.003_130_8 { wide * 12.92 } else { 1.055 * wide.powf(1.0 / 2.4) - 0.055 };
            let (field, curved) = nearest(curved, steps);
            (field, if curved <= 0.040_45 { curved / 12.92 } else { ((curved + 0.055) / 1.055).powf(2.4) })
        }
        Encoding::Float if bits == 32 => return Some((value.to_bits(), value)),
        Encoding::Float => return small_float(value, bits),
        _ => return None,
    };
    Some((field, exact as f32))
}

/// Floats of 11 and 10 bits are those of 16 with no sign and a shorter fraction.
fn small_float(value: f32, bits: u32) -> Option<(u32, f32)> {
    let (half, dropped) = (f16::from_f32(value), 15u32.saturating_sub(bits));
    let field = match dropped {
        0 => half.to_bits(),
        _ if value >= 0.0 => ((half.to_bits() & 0x7fff) + (1 << (dropped - 1))) >> dropped,
        _ => return None,
    };
    let exact = f16::from_bits(field << dropped).to_f32();
    (exact.is_finite() == value.is_finite()).then_some((field.into(), exact))
}

/// The bits of the nearest colour in `Rgb9e5Float`, and that colour. `None` if it is out of range.
fn shared_exponent([red, green, blue, alpha]: [f32; 4]) -> Option<(u32, [f32; 4])> {
    (0..32).find_map(|exponent: u32| {
        let step = 2f32.powi(exponent.cast_signed() - 24);
        let counts = [red, green, blue].map(|channel| (channel / step).round());
        let bits = counts.iter().rfold(exponent, |bits, &count| bits << 9 | count as u32);
        let fits = counts.iter().all(|count| (0.0..512.0).contains(count)) && red.min(green).min(blue) >= 0.0;
        fits.then_some((bits, [counts[0] * step, counts[1] * step, counts[2] * step, alpha]))
    })
}

#[cfg(test)]
mod tests {
    use super::ClearValue::{Depth, Float, Sint, Stencil, Uint};
    use super::*;

    #[test]
    fn values_come_to_the_bits_that_their_formats_define() {
        for (format, value, bytes) in [
            (Format::Bgra8Unorm, Float([1.0, 0.5, 0.0, 0.2]), &[0, 128, 255, 51][..]),
            (Format::Rgba8Srgb, Float([0.5, 0.001, 1.0, 0.5]), &[188, 3, 255, 128]),
            (Format::Rg8Snorm, Float([-1.0, 1.0, 9.0, 9.0]), &[0x81, 0x7f]),
            (Format::Rg8Unorm, Float([1.000_000_1, -0.5, 0.0, 0.0]), &[255, 0]),
            (Format::Rgb9e5Float, Float([1.0, 0.5, 0.0, 1.0]), &(256u32 | 128 << 9 | 16 << 27).to_le_bytes()),
            (Format::R16Float, Float([-2.0; 4]), &[0x00, 0xc0]),
            (Format::Rg16Sint, Sint([-2, 258, 0, 0]), &[0xfe, 0xff, 2, 1]),
            (Format::R32Uint, Uint([u32::MAX; 4]), &[255; 4]),
            (Format::Rgb10a2Unorm, Float([1.0, 0.0, 0.0, 1.0]), &0xc000_03ffu32.to_le_bytes()),
            (
                Format::Rg11b10Float,
                Float([1.0, 2.0, 0.5, 0.0]),
                &(0x3c0u32 | 0x400 << 11 | 0x1c0 << 22).to_le_bytes(),
            ),
            (Format::Depth24UnormStencil8, Depth(1.0), &[255, 255, 255, 0]),
            (Format::Depth32FloatStencil8, Stencil(7), &[7]),
        ] {
            let texel = Texel::new(format, value).unwrap();
            assert_eq!(texel.pattern[..], bytes.repeat(16 / bytes.len()), "{format:?}");
            assert_eq!(Texel::new(format, texel.exact).unwrap().pattern, texel.pattern, "{format:?}");
        }
    }

    #[test]
    fn values_that_a_format_cannot_hold_are_refused() {
        for (format, value) in [
            (Format::Rgb9e5Float, Float([1e5; 4])),
            (Format::Rgb9e5Float, Float([-1.0; 4])),
            (Format::Stencil8, Depth(0.0)),
            (Format::R8Unorm, Float([f32::NAN; 4])),
            (Format::R8Unorm, Uint([1; 4])),
            (Format::R8Uint, Uint([256; 4])),
            (Format::R8Uint, Float([1.0; 4])),
            (Format::R8Sint, Sint([128; 4])),
            (Format::R16Float, Float([1e6; 4])),
            (Format::Rg11b10Float, Float([-1.0; 4])),
            (Format::Rgba8Unorm, Depth(0.5)),
            (Format::Depth32Float, Depth(2.0)),
            (Format::Depth32Float, Stencil(0)),
            (Format::Bc1Unorm, Float([0.0; 4])),
        ] {
            assert!(Texel::new(format, value).is_err(), "{format:?} {value:?}");
        }
    }
}
