//! The operations on scalars. Each is defined for all operands, as `docs/wgsl.md` says.

/// A pure function. Its result has the type of its first operand, unless it compares or converts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Func {
    // Comparisons, whose result is a `Bool`.
    Eq,
    Ne,
    Lt,
    Le,
    // Arithmetic.
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Abs,
    Sign,
    Min,
    Max,
    Clamp,
    // The rejected value, the accepted value and the condition.
    Select,
    // Bits of integers. The first three also take a `Bool`.
    And,
    Or,
    Xor,
    Not,
    Shl,
    Shr,
    Ones,
    LeadingZeros,
    TrailingZeros,
    FirstLeading,
    FirstTrailing,
    Reverse,
    Extract,
    Insert,
    // Floats.
    Floor,
    Ceil,
    Trunc,
    Round,
    Fract,
    Sqrt,
    InverseSqrt,
    Fma,
    Mix,
    Step,
    Ldexp,
    Exponent,
    Fraction,
    Quantize,
    // Transcendental functions.
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Exp,
    Exp2,
    Log,
    Log2,
    Pow,
    // From a float and the two bounds to which it is clamped.
    I32From,
    U32From,
    I64From,
    U64From,
    // The same bits as another type.
    Bits,
    AsFloat,
    F32From,
    F16Bits,
    F16From,
    // Between an `f32` and the bits of the nearest `f16`.
    HalfBits,
    UnpackHalf,
}

/// What an atomic operation does to a scalar in memory. Each gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Atomic {
    Load,
    Store,
    Exchange,
    /// The expected value, and the new one.
    CompareExchange,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Min,
    Max,
}

impl Func {
    pub(crate) fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    pub(crate) fn is_transcendental(self) -> bool {
        (Self::Sin as u8..=Self::Pow as u8).contains(&(self as u8))
    }
}
