//! The formats of texels.

use crossrhi::Format;

use crate::argument::Enum;

/// How a texel is stored. Channels are named in the order of their bytes, and packed ones from the lowest bit up.
#[repr(u32)]
#[derive(Debug)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiFormat {
    R8Unorm = 0,
    R8Snorm = 1,
    R8Uint = 2,
    R8Sint = 3,
    Rg8Unorm = 4,
    Rg8Snorm = 5,
    Rg8Uint = 6,
    Rg8Sint = 7,
    Rgba8Unorm = 8,
    Rgba8Snorm = 9,
    Rgba8Uint = 10,
    Rgba8Sint = 11,
    Rgba8Srgb = 12,
    Bgra8Unorm = 13,
    Bgra8Srgb = 14,
    R16Unorm = 15,
    R16Snorm = 16,
    R16Uint = 17,
    R16Sint = 18,
    R16Float = 19,
    Rg16Unorm = 20,
    Rg16Snorm = 21,
    Rg16Uint = 22,
    Rg16Sint = 23,
    Rg16Float = 24,
    Rgba16Unorm = 25,
    Rgba16Snorm = 26,
    Rgba16Uint = 27,
    Rgba16Sint = 28,
    Rgba16Float = 29,
    R32Uint = 30,
    R32Sint = 31,
    R32Float = 32,
    Rg32Uint = 33,
    Rg32Sint = 34,
    Rg32Float = 35,
    Rgb32Uint = 36,
    Rgb32Sint = 37,
    Rgb32Float = 38,
    Rgba32Uint = 39,
    Rgba32Sint = 40,
    Rgba32Float = 41,
    Rgb10a2Unorm = 42,
    Rg11b10Float = 43,
    Bc1Unorm = 44,
    Bc1Srgb = 45,
    Bc2Unorm = 46,
    Bc2Srgb = 47,
    Bc3Unorm = 48,
    Bc3Srgb = 49,
    Bc4Unorm = 50,
    Bc4Snorm = 51,
    Bc5Unorm = 52,
    Bc5Snorm = 53,
    Bc6hUfloat = 54,
    Bc6hFloat = 55,
    Bc7Unorm = 56,
    Bc7Srgb = 57,
    Depth16Unorm = 58,
    Depth32Float = 59,
    Depth24UnormStencil8 = 60,
    Depth32FloatStencil8 = 61,
    Stencil8 = 62,
    Rgb10a2Uint = 63,
    Rgb9e5Float = 64,
    Etc2Rgb8Unorm = 65,
    Etc2Rgb8Srgb = 66,
    Etc2Rgb8a1Unorm = 67,
    Etc2Rgb8a1Srgb = 68,
    Etc2Rgba8Unorm = 69,
    Etc2Rgba8Srgb = 70,
    EacR11Unorm = 71,
    EacR11Snorm = 72,
    EacRg11Unorm = 73,
    EacRg11Snorm = 74,
    Astc4x4Unorm = 75,
    Astc4x4Srgb = 76,
    Astc5x4Unorm = 77,
    Astc5x4Srgb = 78,
    Astc5x5Unorm = 79,
    Astc5x5Srgb = 80,
    Astc6x5Unorm = 81,
    Astc6x5Srgb = 82,
    Astc6x6Unorm = 83,
    Astc6x6Srgb = 84,
    Astc8x5Unorm = 85,
    Astc8x5Srgb = 86,
    Astc8x6Unorm = 87,
    Astc8x6Srgb = 88,
    Astc8x8Unorm = 89,
    Astc8x8Srgb = 90,
    Astc10x5Unorm = 91,
    Astc10x5Srgb = 92,
    Astc10x6Unorm = 93,
    Astc10x6Srgb = 94,
    Astc10x8Unorm = 95,
    Astc10x8Srgb = 96,
    Astc10x10Unorm = 97,
    Astc10x10Srgb = 98,
    Astc12x10Unorm = 99,
    Astc12x10Srgb = 100,
    Astc12x12Unorm = 101,
    Astc12x12Srgb = 102,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiFormat {
    type Value = Format;
    const NAME: &str = "RhiFormat";
    const VALUES: &[Format] = Format::ALL;
}

#[test]
fn each_number_stands_for_the_format_of_its_name() {
    assert_eq!(RhiFormat::Astc12x12Srgb as usize + 1, Format::ALL.len());
    for (number, format) in (0u32..).zip(Format::ALL) {
        // SAFETY: the variants count from 0 to the last, with no gap.
        let ours: RhiFormat = unsafe { std::mem::transmute(number) };
        assert_eq!(format!("{ours:?}"), format!("{format:?}"));
    }
}
