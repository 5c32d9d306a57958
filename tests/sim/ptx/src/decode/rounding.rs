//! How floats are read, rounded and written. All arithmetic is done in `f64`.

use std::cmp::Ordering;

use super::Decoder;
use crate::types::Type;

const CANONICAL_NAN: u64 = 0x7fff_ffff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub(super) const TO_FLOAT: &[(&str, Rounding)] =
        &[("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];
    pub(super) const TO_INTEGER: &[(&str, Rounding)] =
        &[("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    pub(super) fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Picks among the `nearest` float and its neighbours, given how it compares with the exact value.
    pub(super) fn pick<F>(
        self,
        [below, nearest, above]: [F; 3],
        error: Option<Ordering>,
        negative: bool,
    ) -> F {
        match (self, error, negative) {
            (Self::Down, Some(Ordering::Greater), _) | (Self::Zero, Some(Ordering::Greater), false) => below,
            (Self::Up, Some(Ordering::Less), _) | (Self::Zero, Some(Ordering::Less), true) => above,
            _ => nearest,
        }
    }
}

/// A float type with an instruction's modifiers.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub(super) single: bool,
    pub(super) rounding: Rounding,
    /// Subnormal values count as zero.
    pub(super) flush: bool,
    /// Results are clamped to `0.0..=1.0`.
    pub(super) saturate: bool,
}

impl Format {
    pub(super) fn plain(ty: Type) -> Format {
        Format { single: ty == Type::F32, rounding: Rounding::Nearest, flush: false, saturate: false }
    }

    /// Takes `.ftz`, which only `f32` has.
    pub(super) fn with_flush(d: &mut Decoder<'_, '_, '_>, ty: Type) -> Format {
        Format { flush: ty == Type::F32 && d.flag("ftz"), ..Format::plain(ty) }
    }

    pub(super) fn read(self, bits: u64) -> f64 {
        self.flushed(if self.single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    pub(super) fn write(self, mut value: f64) -> u64 {
        if self.saturate {
            value = if value > 0.0 { value.min(1.0) } else { 0.0 };
        }
        if !self.single {
            return self.flushed(value).to_bits();
        }
        if value.is_nan() {
            return CANONICAL_NAN;
        }
        let mut rounded = value as f32;
        if self.rounding != Rounding::Nearest {
            let error = f64::from(rounded).partial_cmp(&value);
            rounded =
                self.rounding.pick([rounded.next_down(), rounded, rounded.next_up()], error, value < 0.0);
        }
        (self.flushed(rounded.into()) as f32).to_bits().into()
    }

    /// Writes `a + b` with one rounding.
    pub(super) fn write_sum(self, a: f64, b: f64) -> u64 {
        let mut sum = a + b;
        if self.single && sum.is_finite() {
            // An inexact sum goes to its odd neighbour, which rounds to `f32` as the exact sum does.
            let b_part = sum - a;
            let lost = (a - (sum - b_part)) + (b - b_part);
            if lost != 0.0 && sum.to_bits() & 1 == 0 {
                sum = if lost > 0.0 { sum.next_up() } else { sum.next_down() };
            }
            // When rounding down, terms that cancel give -0.
            if sum == 0.0 && self.rounding == Rounding::Down {
                sum = -(-a - b);
            }
        }
        self.write(sum)
    }

    fn flushed(self, value: f64) -> f64 {
        let least = if self.single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        if self.flush && value.abs() < least { 0.0_f64.copysign(value) } else { value }
    }
}
