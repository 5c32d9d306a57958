//! Formats of texels and of vertex attributes.

/// How a format's bits are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    /// This many channels of this many bits, red first.
    Channels(u32, u32),
    Bgra,
    Rgb10a2,
    Rg11b10,
    /// Three mantissas that share an exponent.
    Rgb9e5,
    /// This many bytes for each block of this width and height.
    Compressed(u32, [u32; 2]),
    /// This many bits of depth, perhaps none, and whether there is a stencil.
    Depth(u32, bool),
}

/// What a channel's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Unorm,
    Snorm,
    Srgb,
    Uint,
    Sint,
    Float,
}

macro_rules! formats {
    ($($name:ident = $packing:ident $(($($detail:expr),*))? as $encoding:ident,)*) => {
        /// How a texel or a vertex attribute is stored.
        ///
        /// Channels are named in the order of their bytes, and packed ones from the lowest bit up. `Unorm`
        /// and `Snorm` stand for 0 to 1 and -1 to 1. `Srgb` is `Unorm` with sRGB's curve on all but alpha.
        /// The `Rgb32` formats are for vertices only. [`Device::format_support`](crate::Device::format_support)
        /// tells what a device can do with each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[expect(missing_docs, reason = "the names are the description")]
        pub enum Format {
            $($name,)*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub(crate) const fn parts(self) -> (Packing, Encoding) {
                match self {
                    $(Self::$name => (Packing::$packing $(($($detail),*))?, Encoding::$encoding),)*
                }
            }
        }
    };
}

formats! {
    R8Unorm = Channels(1, 8) as Unorm,
    R8Snorm = Channels(1, 8) as Snorm,
    R8Uint = Channels(1, 8) as Uint,
    R8Sint = Channels(1, 8) as Sint,
    Rg8Unorm = Channels(2, 8) as Unorm,
    Rg8Snorm = Channels(2, 8) as Snorm,
    Rg8Uint = Channels(2, 8) as Uint,
    Rg8Sint = Channels(2, 8) as Sint,
    Rgba8Unorm = Channels(4, 8) as Unorm,
    Rgba8Snorm = Channels(4, 8) as Snorm,
    Rgba8Uint = Channels(4, 8) as Uint,
    Rgba8Sint = Channels(4, 8) as Sint,
    Rgba8Srgb = Channels(4, 8) as Srgb,
    Bgra8Unorm = Bgra as Unorm,
    Bgra8Srgb = Bgra as Srgb,
    R16Unorm = Channels(1, 16) as Unorm,
    R16Snorm = Channels(1, 16) as Snorm,
    R16Uint = Channels(1, 16) as Uint,
    R16Sint = Channels(1, 16) as Sint,
    R16Float = Channels(1, 16) as Float,
    Rg16Unorm = Channels(2, 16) as Unorm,
    Rg16Snorm = Channels(2, 16) as Snorm,
    Rg16Uint = Channels(2, 16) as Uint,
    Rg16Sint = Channels(2, 16) as Sint,
    Rg16Float = Channels(2, 16) as Float,
    Rgba16Unorm = Channels(4, 16) as Unorm,
    Rgba16Snorm = Channels(4, 16) as Snorm,
    Rgba16Uint = Channels(4, 16) as Uint,
    Rgba16Sint = Channels(4, 16) as Sint,
    Rgba16Float = Channels(4, 16) as Float,
    R32Uint = Channels(1, 32) as Uint,
    R32Sint = Channels(1, 32) as Sint,
    R32Float = Channels(1, 32) as Float,
    Rg32Uint = Channels(2, 32) as Uint,
    Rg32Sint = Channels(2, 32) as Sint,
    Rg32Float = Channels(2, 32) as Float,
    Rgb32Uint = Channels(3, 32) as Uint,
    Rgb32Sint = Channels(3, 32) as Sint,
    Rgb32Float = Channels(3, 32) as Float,
    Rgba32Uint = Channels(4, 32) as Uint,
    Rgba32Sint = Channels(4, 32) as Sint,
    Rgba32Float = Channels(4, 32) as Float,
    Rgb10a2Unorm = Rgb10a2 as Unorm,
    Rg11b10Float = Rg11b10 as Float,
    Bc1Unorm = Compressed(8, [4, 4]) as Unorm,
    Bc1Srgb = Compressed(8, [4, 4]) as Srgb,
    Bc2Unorm = Compressed(16, [4, 4]) as Unorm,
    Bc2Srgb = Compressed(16, [4, 4]) as Srgb,
    Bc3Unorm = Compressed(16, [4, 4]) as Unorm,
    Bc3Srgb = Compressed(16, [4, 4]) as Srgb,
    Bc4Unorm = Compressed(8, [4, 4]) as Unorm,
    Bc4Snorm = Compressed(8, [4, 4]) as Snorm,
    Bc5Unorm = Compressed(16, [4, 4]) as Unorm,
    Bc5Snorm = Compressed(16, [4, 4]) as Snorm,
    Bc6hUfloat = Compressed(16, [4, 4]) as Float,
    Bc6hFloat = Compressed(16, [4, 4]) as Float,
    Bc7Unorm = Compressed(16, [4, 4]) as Unorm,
    Bc7Srgb = Compressed(16, [4, 4]) as Srgb,
    Depth16Unorm = Depth(16, false) as Unorm,
    Depth32Float = Depth(32, false) as Float,
    Depth24UnormStencil8 = Depth(24, true) as Unorm,
    Depth32FloatStencil8 = Depth(32, true) as Float,
    Stencil8 = Depth(0, true) as Uint,
    Rgb10a2Uint = Rgb10a2 as Uint,
    Rgb9e5Float = Rgb9e5 as Float,
    Etc2Rgb8Unorm = Compressed(8, [4, 4]) as Unorm,
    Etc2Rgb8Srgb = Compressed(8, [4, 4]) as Srgb,
    Etc2Rgb8a1Unorm = Compressed(8, [4, 4]) as Unorm,
    Etc2Rgb8a1Srgb = Compressed(8, [4, 4]) as Srgb,
    Etc2Rgba8Unorm = Compressed(16, [4, 4]) as Unorm,
    Etc2Rgba8Srgb = Compressed(16, [4, 4]) as Srgb,
    EacR11Unorm = Compressed(8, [4, 4]) as Unorm,
    EacR11Snorm = Compressed(8, [4, 4]) as Snorm,
    EacRg11Unorm = Compressed(16, [4, 4]) as Unorm,
    EacRg11Snorm = Compressed(16, [4, 4]) as Snorm,
    Astc4x4Unorm = Compressed(16, [4, 4]) as Unorm,
    Astc4x4Srgb = Compressed(16, [4, 4]) as Srgb,
    Astc5x4Unorm = Compressed(16, [5, 4]) as Unorm,
    Astc5x4Srgb = Compressed(16, [5, 4]) as Srgb,
    Astc5x5Unorm = Compressed(16, [5, 5]) as Unorm,
    Astc5x5Srgb = Compressed(16, [5, 5]) as Srgb,
    Astc6x5Unorm = Compressed(16, [6, 5]) as Unorm,
    Astc6x5Srgb = Compressed(16, [6, 5]) as Srgb,
    Astc6x6Unorm = Compressed(16, [6, 6]) as Unorm,
    Astc6x6Srgb = Compressed(16, [6, 6]) as Srgb,
    Astc8x5Unorm = Compressed(16, [8, 5]) as Unorm,
    Astc8x5Srgb = Compressed(16, [8, 5]) as Srgb,
    Astc8x6Unorm = Compressed(16, [8, 6]) as Unorm,
    Astc8x6Srgb = Compressed(16, [8, 6]) as Srgb,
    Astc8x8Unorm = Compressed(16, [8, 8]) as Unorm,
    Astc8x8Srgb = Compressed(16, [8, 8]) as Srgb,
    Astc10x5Unorm = Compressed(16, [10, 5]) as Unorm,
    Astc10x5Srgb = Compressed(16, [10, 5]) as Srgb,
    Astc10x6Unorm = Compressed(16, [10, 6]) as Unorm,
    Astc10x6Srgb = Compressed(16, [10, 6]) as Srgb,
    Astc10x8Unorm = Compressed(16, [10, 8]) as Unorm,
    Astc10x8Srgb = Compressed(16, [10, 8]) as Srgb,
    Astc10x10Unorm = Compressed(16, [10, 10]) as Unorm,
    Astc10x10Srgb = Compressed(16, [10, 10]) as Srgb,
    Astc12x10Unorm = Compressed(16, [12, 10]) as Unorm,
    Astc12x10Srgb = Compressed(16, [12, 10]) as Srgb,
    Astc12x12Unorm = Compressed(16, [12, 12]) as Unorm,
    Astc12x12Srgb = Compressed(16, [12, 12]) as Srgb,
}

/// One of the separately stored parts of an image's texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aspect {
    /// All channels of a colour format.
    Color,
    /// Depth. When copied, 24 bits take the low bytes of a `u32` whose top byte means nothing.
    Depth,
    /// Stencil, a byte for each texel.
    Stencil,
}

/// The kind of number that a shader sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scalar {
    /// Floating point, which the normalised formats give too.
    Float,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
}

impl Format {
    /// The parts that are stored, in their order.
    pub const fn aspects(self) -> &'static [Aspect] {
        match self.parts().0 {
            Packing::Depth(0, _) => &[Aspect::Stencil],
            Packing::Depth(_, true) => &[Aspect::Depth, Aspect::Stencil],
            Packing::Depth(_, false) => &[Aspect::Depth],
            _ => &[Aspect::Color],
        }
    }

    /// Whether the format has depth or a stencil, and not colour.
    pub const fn is_depth(self) -> bool {
        matches!(self.parts().0, Packing::Depth(..))
    }

    /// Whether the format has depth. Of those that are [not colour](Self::is_depth), only `Stencil8` lacks it.
    pub const fn has_depth(self) -> bool {
        matches!(self.aspects()[0], Aspect::Depth)
    }

    /// Whether the format has a stencil.
    pub const fn has_stencil(self) -> bool {
        matches!(self.parts().0, Packing::Depth(_, true))
    }

    /// Whether the format stores blocks of texels.
    pub const fn is_compressed(self) -> bool {
        self.block_width() > 1
    }

    /// Whether colours are stored with sRGB's curve.
    pub const fn is_srgb(self) -> bool {
        matches!(self.parts().1, Encoding::Srgb)
    }

    /// The texels in a row of a block, which is 1 unless the format is compressed.
    pub const fn block_width(self) -> u32 {
        self.block_extent()[0]
    }

    /// The width and height of a block. They differ only in some ASTC formats.
    pub const fn block_extent(self) -> [u32; 2] {
        if let Packing::Compressed(_, extent) = self.parts().0 { extent } else { [1; 2] }
    }

    /// The bytes of a block, which is one texel unless the format is compressed. A stencil beside depth is stored
    /// apart, and does not count.
    pub const fn block_size(self) -> u32 {
        match self.parts().0 {
            Packing::Channels(count, bits) => count * bits / 8,
            Packing::Bgra | Packing::Rgb10a2 | Packing::Rg11b10 | Packing::Rgb9e5 => 4,
            Packing::Compressed(bytes, _) => bytes,
            Packing::Depth(0, _) => 1,
            Packing::Depth(bits, _) => bits.next_power_of_two() / 8,
        }
    }

    /// The kind of number that a shader reads from the format, or from its depth.
    pub const fn scalar(self) -> Scalar {
        match self.parts().1 {
            Encoding::Uint => Scalar::Uint,
            Encoding::Sint => Scalar::Sint,
            _ => Scalar::Float,
        }
    }

    /// The channels of a format that is not compressed.
    pub(crate) const fn channels(self) -> u32 {
        match self.parts().0 {
            Packing::Channels(count, _) => count,
            Packing::Depth(..) => 1,
            Packing::Rg11b10 | Packing::Rgb9e5 => 3,
            _ => 4,
        }
    }

    /// Each channel of a format that is not compressed, from the lowest bits up, with its number of bits. Red is 0.
    pub(crate) fn fields(self) -> impl Iterator<Item = (usize, u32)> {
        (0..self.channels() as usize).map(move |place| match self.parts().0 {
            Packing::Channels(_, bits) | Packing::Depth(bits, _) => (place, bits),
            Packing::Rgb10a2 => (place, [10, 10, 10, 2][place]),
            Packing::Rg11b10 => (place, [11, 11, 10][place]),
            Packing::Rgb9e5 => (place, 9),
            Packing::Bgra | Packing::Compressed(..) => ([2, 1, 0, 3][place], 8),
        })
    }

    pub(crate) const fn block_size_of(self, aspect: Aspect) -> u64 {
        if matches!(aspect, Aspect::Stencil) { 1 } else { self.block_size() as u64 }
    }

    /// The format that has the same bits and no sRGB curve. That is this one, unless it is sRGB.
    pub const fn linear(self) -> Self {
        match self {
            Self::Rgba8Srgb => Self::Rgba8Unorm,
            // Each of the others is listed right after its linear form.
            _ if self.is_srgb() => Self::ALL[self as usize - 1],
            _ => self,
        }
    }

    /// The format that has the same bits and sRGB's curve, if there is one.
    pub fn srgb(self) -> Option<Self> {
        Self::ALL.iter().copied().find(|other| other.is_srgb() && other.linear() == self.linear())
    }
}

/// What a device can do with a [`Format`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FormatSupport {
    /// Images can have it, and be copied, uploaded and read back.
    pub image: bool,
    /// Shaders can sample such images.
    pub sampled: bool,
    /// Samplers and blits can filter them linearly.
    pub filter: bool,
    /// They can be made for [storage](crate::ImageDesc::storage).
    pub storage: bool,
    /// They can be made as [targets](crate::ImageDesc::target).
    pub target: bool,
    /// Such targets can be blended.
    pub blend: bool,
    /// They can be blitted from and to.
    pub blit: bool,
    /// Vertex attributes can have it.
    pub vertex: bool,
    /// The sum of the sample counts that targets can have, each a power of two.
    pub sample_counts: u32,
}

impl FormatSupport {
    /// Whether a target can have this many samples.
    pub const fn has_samples(&self, count: u32) -> bool {
        count.is_power_of_two() && self.sample_counts & count != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_srgb_format_and_its_linear_form_differ_only_in_the_curve() {
        for &format in Format::ALL.iter().filter(|format| format.is_srgb()) {
            assert_eq!(format!("{:?}", format.linear()), format!("{format:?}").replace("Srgb", "Unorm"));
            assert_eq!(format.linear().srgb(), Some(format));
        }
        assert_eq!(Format::R8Unorm.srgb(), None);
    }
}
