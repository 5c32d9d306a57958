//! WGSL's numeric types, and what the specification lets an operation give.

use std::fmt;

use crossrhi::Features;
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

use Scalar::{F16, F32, F64, I32, I64, U32, U64};

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Scalar {
    pub(super) const ALL: [Self; 7] = [I32, U32, I64, U64, F16, F32, F64];

    pub(super) fn bits(self) -> u32 {
        match self {
            F16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
        }
    }

    pub(super) fn size(self) -> usize {
        self.bits() as usize / 8
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, F16 | F32 | F64)
    }

    pub(super) fn is_signed(self) -> bool {
        !matches!(self, U32 | U64)
    }

    pub(super) fn is_among(self, features: &Features) -> bool {
        match self {
            I32 | U32 | F32 => true,
            I64 | U64 => features.int64,
            F16 => features.float16,
            F64 => features.float64,
        }
    }

    /// What a module must start with to use this type.
    pub(super) fn directive(self) -> &'static str {
        match self {
            F16 => "enable f16;\n",
            F64 => "enable wgpu_f64;\n",
            _ => "",
        }
    }

    /// The least integer of this type.
    pub(super) fn min(self) -> i128 {
        if self.is_signed() { -1 << (self.bits() - 1) } else { 0 }
    }

    /// The greatest integer of this type.
    pub(super) fn max(self) -> i128 {
        self.min() + (1 << self.bits()) - 1
    }

    /// The integer of this type that has the low bits of `value`.
    pub(super) fn wrap(self, value: i128) -> i128 {
        value.wrapping_sub(self.min()).rem_euclid(1 << self.bits()) + self.min()
    }

    /// The bits of a float's significand, the hidden one included.
    pub(super) fn precision(self) -> i32 {
        match self {
            F16 => 11,
            F32 => 24,
            _ => 53,
        }
    }

    /// The least normal float, and the greatest finite one.
    pub(super) fn normal_range(self) -> (f64, f64) {
        match self {
            F16 => (f16::MIN_POSITIVE.into(), f16::MAX.into()),
            F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
            _ => (f64::MIN_POSITIVE, f64::MAX),
        }
    }

    /// The distance between floats of this type at `value`.
    pub(super) fn ulp(self, value: f64) -> f64 {
        let power = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        power.max(self.normal_range().0) * 2f64.powi(1 - self.precision())
    }

    /// The bits of the float that is nearest to `value`.
    pub(super) fn float_bits(self, value: f64) -> u64 {
        match self {
            F16 => f16::from_f64(value).to_bits().into(),
            F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub(super) fn float_from(self, bits: u64) -> f64 {
        match self {
            F16 => f16::from_bits(bits as u16).into(),
            F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub(super) fn nearest(self, value: f64) -> f64 {
        self.float_from(self.float_bits(value))
    }
}

/// What an operation may give.
#[derive(Clone, Copy, Debug)]
pub(super) enum Want {
    /// The low bits of this.
    Integer(i128),
    /// `exact` rounded either way, or anything within `error` of it. What is subnormal may be zero.
    Float { exact: f64, error: f64 },
    /// The specification leaves it open.
    Any,
}

impl From<i128> for Want {
    fn from(value: i128) -> Self {
        Self::Integer(value)
    }
}

impl From<bool> for Want {
    fn from(value: bool) -> Self {
        Self::Integer(value.into())
    }
}

impl From<f64> for Want {
    fn from(exact: f64) -> Self {
        near(exact, 0.0)
    }
}

impl<T: Into<Want>> From<Option<T>> for Want {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Any, T::into)
    }
}

pub(super) fn near(exact: f64, error: f64) -> Want {
    Want::Float { exact, error }
}

impl Want {
    /// Whether a `scalar` with these bits will do. `None` if any would, as after an overflow.
    pub(super) fn allows(self, scalar: Scalar, bits: u64) -> Option<bool> {
        let (least, greatest) = scalar.normal_range();
        match self {
            Self::Integer(value) => Some(scalar.wrap(value) == scalar.wrap(bits.into())),
            Self::Float { exact, error } if exact.abs() <= greatest && error.is_finite() => {
                let got = scalar.float_from(bits);
                let distance = (got - exact).abs();
                let adjacent = distance < scalar.ulp(got.abs().min(exact.abs()));
                Some(adjacent || distance <= error || got == 0.0 && exact.abs() < least)
            }
            Self::Float { .. } | Self::Any => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_may_be_rounded_either_way_and_no_further() {
        let allows = |exact: f64, got: f32| Want::from(exact).allows(F32, got.to_bits().into());
        assert_eq!(
            [1.0, 1f32.next_up(), 1f32.next_down()].map(|got| allows(1.0, got)),
            [true, false, false].map(Some)
        );
        let around = [0.1f32.next_down().next_down(), 0.1f32.next_down(), 0.1, 0.1f32.next_up(), f32::NAN];
        assert_eq!(around.map(|got| allows(0.1, got)), [false, true, true, false, false].map(Some));
        assert_eq!([allows(1e39, 0.0), allows(f64::NAN, 0.0), allows(1e-40, 0.0)], [None, None, Some(true)]);
    }
}
