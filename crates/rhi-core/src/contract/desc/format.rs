//! Formats of texels and of vertex attributes.

/// How a format's bits are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    /// This many channels of this many bits, red first.
    Channels(u32, u32),
    Bgra,
    Rgb10a2,
    Rg11b10,
    /// Blocks of 4 x 4 texels in this many bytes.
    Compressed(u32),
    /// This many bits of depth, and whether there is a stencil.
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
    Bc1Unorm = Compressed(8) as Unorm,
    Bc1Srgb = Compressed(8) as Srgb,
    Bc2Unorm = Compressed(16) as Unorm,
    Bc2Srgb = Compressed(16) as Srgb,
    Bc3Unorm = Compressed(16) as Unorm,
    Bc3Srgb = Compressed(16) as Srgb,
    Bc4Unorm = Compressed(8) as Unorm,
    Bc4Snorm = Compressed(8) as Snorm,
    Bc5Unorm = Compressed(16) as Unorm,
    Bc5Snorm = Compressed(16) as Snorm,
    Bc6hUfloat = Compressed(16) as Float,
    Bc6hFloat = Compressed(16) as Float,
    Bc7Unorm = Compressed(16) as Unorm,
    Bc7Srgb = Compressed(16) as Srgb,
    Depth16Unorm = Depth(16, false) as Unorm,
    Depth32Float = Depth(32, false) as Float,
    Depth24UnormStencil8 = Depth(24, true) as Unorm,
    Depth32FloatStencil8 = Depth(32, true) as Float,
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
            Packing::Depth(_, true) => &[Aspect::Depth, Aspect::Stencil],
            Packing::Depth(_, false) => &[Aspect::Depth],
            _ => &[Aspect::Color],
        }
    }

    /// Whether the format has depth, and not colour.
    pub const fn is_depth(self) -> bool {
        matches!(self.parts().0, Packing::Depth(..))
    }

    /// Whether the format has a stencil beside its depth.
    pub const fn has_stencil(self) -> bool {
        self.aspects().len() > 1
    }

    /// Whether the format stores blocks of texels.
    pub const fn is_compressed(self) -> bool {
        self.block_width() > 1
    }

    /// Whether colours are stored with sRGB's curve.
    pub const fn is_srgb(self) -> bool {
        matches!(self.parts().1, Encoding::Srgb)
    }

    /// The texels along each side of a block: 4 if the format is compressed, and else 1.
    pub const fn block_width(self) -> u32 {
        if matches!(self.parts().0, Packing::Compressed(_)) { 4 } else { 1 }
    }

    /// The bytes of a block, which is one texel unless the format is compressed. A stencil is stored
    /// apart, and does not count.
    pub const fn block_size(self) -> u32 {
        match self.parts().0 {
            Packing::Channels(count, bits) => count * bits / 8,
            Packing::Bgra | Packing::Rgb10a2 | Packing::Rg11b10 => 4,
            Packing::Compressed(bytes) => bytes,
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
            Packing::Rg11b10 => 3,
            _ => 4,
        }
    }

    /// Each channel of a format that is not compressed, from the lowest bits up, with its number of bits. Red is 0.
    pub(crate) fn fields(self) -> impl Iterator<Item = (usize, u32)> {
        (0..self.channels() as usize).map(move |place| match self.parts().0 {
            Packing::Channels(_, bits) | Packing::Depth(bits, _) => (place, bits),
            Packing::Rgb10a2 => (place, [10, 10, 10, 2][place]),
            Packing::Rg11b10 => (place, [11, 11, 10][place]),
            Packing::Bgra | Packing::Compressed(_) => ([2, 1, 0, 3][place], 8),
        })
    }

    pub(crate) const fn block_size_of(self, aspect: Aspect) -> u64 {
        if matches!(aspect, Aspect::Stencil) { 1 } else { self.block_size() as u64 }
    }

    /// The format that has the same bits with no curve.
    pub(crate) const fn linear(self) -> Self {
        match self {
            Self::Rgba8Srgb => Self::Rgba8Unorm,
            Self::Bgra8Srgb => Self::Bgra8Unorm,
            Self::Bc1Srgb => Self::Bc1Unorm,
            Self::Bc2Srgb => Self::Bc2Unorm,
            Self::Bc3Srgb => Self::Bc3Unorm,
            Self::Bc7Srgb => Self::Bc7Unorm,
            other => other,
        }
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
