//! The scalar types, and their values.

use std::fmt;

use half::f16;

/// The numeric types are listed in the order in which WGSL prefers to convert to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scalar {
    Bool,
    /// The type of `1`. Only a constant can have it, and that is an `i64` which must not overflow.
    AbstractInt,
    I32,
    U32,
    I64,
    U64,
    /// The type of `1.0`. Only a constant can have it, and that is an `f64`.
    AbstractFloat,
    F32,
    F16,
    F64,
    /// Only in the IR. It stands for the contents of a private array, so that analyses follow values through it, and is never
    /// computed.
    Token,
    /// Only in the IR. It is all the results of one operation, such as a texel's components.
    Tuple,
    /// Only in an address of the IR, whose register is a `U32`.
    U8,
    U16,
}

/// A set of scalar types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scalars(u16);

impl Scalars {
    pub(crate) const fn of(scalars: &[Scalar]) -> Self {
        match *scalars {
            [] => Self(0),
            [first, ref rest @ ..] => Self(1 << first as u16).and(Self::of(rest)),
        }
    }

    pub(crate) const fn and(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub(crate) fn has(self, scalar: Scalar) -> bool {
        self.0 >> scalar as u16 & 1 == 1
    }

    /// In the order of [`Scalar`].
    pub(crate) fn iter(self) -> impl Iterator<Item = Scalar> {
        use Scalar::*;
        [Bool, AbstractInt, I32, U32, I64, U64, AbstractFloat, F32, F16, F64]
            .into_iter()
            .filter(move |&scalar| self.has(scalar))
    }
}

impl Scalar {
    /// Bytes in memory.
    pub(crate) fn size(self) -> u32 {
        match self {
            Self::Bool | Self::Token | Self::Tuple | Self::U8 => 1,
            Self::F16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::AbstractInt | Self::AbstractFloat => 8,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        8 * self.size()
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::AbstractFloat)
    }

    pub(crate) fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Self::U32 | Self::U64)
    }

    /// Whether it is an integer with a sign.
    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64 | Self::AbstractInt)
    }

    pub(crate) fn is_abstract(self) -> bool {
        matches!(self, Self::AbstractInt | Self::AbstractFloat)
    }

    /// The type that a value takes where nothing asks for another.
    pub(crate) fn concrete(self) -> Self {
        match self {
            Self::AbstractInt => Self::I32,
            Self::AbstractFloat => Self::F32,
            _ => self,
        }
    }

    /// Whether a value is converted with no call of a constructor.
    pub(crate) fn converts_to(self, other: Self) -> bool {
        self == other
            || self == Self::AbstractInt && other != Self::Bool
            || self == Self::AbstractFloat && other.is_float()
    }

    /// The least and the greatest value of an integer.
    pub(crate) fn range(self) -> (i128, i128) {
        let end = 1 << (self.bits() - u32::from(self.is_signed()));
        (if self.is_signed() { -end } else { 0 }, end - 1)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AbstractInt => f.write_str("abstract-int"),
            Self::AbstractFloat => f.write_str("abstract-float"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// The value of a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Number {
    pub(crate) ty: Scalar,
    /// Those of an `i32` are extended with zeros, and those of an `f16` are an `f32`'s.
    pub(crate) bits: u64,
}

impl Number {
    pub(crate) fn zero(ty: Scalar) -> Self {
        Self { ty, bits: 0 }
    }

    /// The nearest float, or an integer that has wrapped round.
    pub(crate) fn from_int(ty: Scalar, value: i128) -> Self {
        match ty {
            Scalar::Bool => Self { ty, bits: (value != 0).into() },
            Scalar::F32 => Self { ty, bits: (value as f32).to_bits().into() },
            _ if ty.is_float() => Self::from_float(ty, value as f64),
            _ => Self { ty, bits: value as u64 & u64::MAX >> (64 - ty.bits()) },
        }
    }

    /// The nearest float, or the whole part as an integer.
    pub(crate) fn from_float(ty: Scalar, value: f64) -> Self {
        match ty {
            Scalar::F16 => Self { ty, bits: f16::from_f64(value).to_f32().to_bits().into() },
            Scalar::F32 => Self { ty, bits: (value as f32).to_bits().into() },
            _ if ty.is_float() => Self { ty, bits: value.to_bits() },
            _ => Self::from_int(ty, value as i128),
        }
    }

    /// The value of an integer or a `bool`.
    pub(crate) fn int(self) -> i128 {
        match self.ty {
            Scalar::I32 => (self.bits as i32).into(),
            Scalar::I64 | Scalar::AbstractInt => self.bits.cast_signed().into(),
            _ => self.bits.into(),
        }
    }

    pub(crate) fn float(self) -> f64 {
        match self.ty {
            Scalar::F16 | Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            Scalar::F64 | Scalar::AbstractFloat => f64::from_bits(self.bits),
            _ => self.int() as f64,
        }
    }

    /// The bits that it has in memory.
    pub(crate) fn stored(self) -> u64 {
        match self.ty {
            Scalar::F16 => {
                // A conversion would change a NaN's bits.
                let (single, bits) = (f32::from_bits(self.bits as u32), self.bits);
                let nan = bits >> 16 & 0x8000 | bits >> 13 & 0x7fff;
                if single.is_nan() { nan } else { f16::from_f32(single).to_bits().into() }
            }
            _ => self.bits,
        }
    }

    /// The reverse of [`stored`](Self::stored).
    pub(crate) fn from_stored(ty: Scalar, bits: u64) -> Self {
        match (ty, f16::from_bits(bits as u16)) {
            (Scalar::F16, half) if half.is_nan() => {
                Self { ty, bits: (bits & 0x8000) << 16 | 0x7f80_0000 | (bits & 0x3ff) << 13 }
            }
            (Scalar::F16, half) => Self::from_float(ty, half.to_f64()),
            _ => Self { ty, bits },
        }
    }

    /// The number that `bytes` start with.
    pub(crate) fn read(ty: Scalar, bytes: &[u8]) -> Self {
        Self::from_stored(
            ty,
            bytes[..ty.size() as usize].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        )
    }

    pub(crate) fn write(self, bytes: &mut [u8]) {
        let size = self.ty.size() as usize;
        bytes[..size].copy_from_slice(&self.stored().to_le_bytes()[..size]);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ty.is_float() { write!(f, "{:?}", self.float()) } else { write!(f, "{}", self.int()) }
    }
}
