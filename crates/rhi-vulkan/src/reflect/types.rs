//! What a SPIR-V type is made of.

use rhi_core::{Format, Scalar};
use spirv::{ImageFormat, Op};

use super::module::Id;

/// The types that a resource, an input or an output can have.
pub(super) enum Type {
    /// Its kind and its bits.
    Number(Scalar, u32),
    Vector(Id, u32),
    /// An array, or a matrix as its columns. There is no length if that is computed or left to run time.
    Array(Id, Option<u64>),
    RuntimeArray(Id),
    Struct(Vec<Id>),
    Image(Image),
    SampledImage(Id),
    Sampler,
}

/// The operands of `OpTypeImage`.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub(super) texel: Id,
    pub(super) dim: u32,
    pub(super) depth: bool,
    pub(super) arrayed: bool,
    pub(super) multisampled: bool,
    pub(super) storage: bool,
    pub(super) format: u32,
}

impl Type {
    /// `operands` follow the type's own id.
    pub(super) fn read(op: Op, operands: &[u32], constant: impl Fn(Id) -> Option<u64>) -> Option<Self> {
        Some(match (op, operands) {
            (Op::TypeFloat, &[bits, ..]) => Self::Number(Scalar::Float, bits),
            (Op::TypeInt, &[bits, 0]) => Self::Number(Scalar::Uint, bits),
            (Op::TypeInt, &[bits, _]) => Self::Number(Scalar::Sint, bits),
            (Op::TypeVector, &[component, count]) => Self::Vector(component, count),
            (Op::TypeMatrix, &[column, count]) => Self::Array(column, Some(count.into())),
            (Op::TypeArray, &[element, length]) => Self::Array(element, constant(length)),
            (Op::TypeRuntimeArray, &[element]) => Self::RuntimeArray(element),
            (Op::TypeStruct, members) => Self::Struct(members.to_vec()),
            (Op::TypeImage, &[texel, dim, depth, arrayed, multisampled, sampled, format, ..]) => {
                let [depth, arrayed, multisampled] = [depth, arrayed, multisampled].map(|flag| flag == 1);
                Self::Image(Image { texel, dim, depth, arrayed, multisampled, storage: sampled == 2, format })
            }
            (Op::TypeSampledImage, &[image]) => Self::SampledImage(image),
            (Op::TypeSampler, []) => Self::Sampler,
            _ => return None,
        })
    }
}

/// The format that images must have for a storage image of this one, if there is such. BGRA is the one
/// that SPIR-V cannot name.
pub(super) fn format(declared: ImageFormat) -> Option<Format> {
    macro_rules! table {
        ($($spirv:ident = $ours:ident,)*) => {
            match declared {
                $(ImageFormat::$spirv => Some(Format::$ours),)*
                _ => None,
            }
        };
    }
    table! {
        R8 = R8Unorm, R8Snorm = R8Snorm, R8ui = R8Uint, R8i = R8Sint,
        Rg8 = Rg8Unorm, Rg8Snorm = Rg8Snorm, Rg8ui = Rg8Uint, Rg8i = Rg8Sint,
        Rgba8 = Rgba8Unorm, Rgba8Snorm = Rgba8Snorm, Rgba8ui = Rgba8Uint, Rgba8i = Rgba8Sint,
        R16 = R16Unorm, R16Snorm = R16Snorm, R16ui = R16Uint, R16i = R16Sint, R16f = R16Float,
        Rg16 = Rg16Unorm, Rg16Snorm = Rg16Snorm, Rg16ui = Rg16Uint, Rg16i = Rg16Sint, Rg16f = Rg16Float,
        Rgba16 = Rgba16Unorm, Rgba16Snorm = Rgba16Snorm, Rgba16ui = Rgba16Uint, Rgba16i = Rgba16Sint,
        Rgba16f = Rgba16Float,
        R32ui = R32Uint, R32i = R32Sint, R32f = R32Float,
        Rg32ui = Rg32Uint, Rg32i = Rg32Sint, Rg32f = Rg32Float,
        Rgba32ui = Rgba32Uint, Rgba32i = Rgba32Sint, Rgba32f = Rgba32Float,
        Rgb10A2 = Rgb10a2Unorm, Rgb10a2ui = Rgb10a2Uint, R11fG11fB10f = Rg11b10Float,
        Unknown = Bgra8Unorm,
    }
}
