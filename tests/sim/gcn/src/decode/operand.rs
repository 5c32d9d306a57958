//! What the number in an operand's field names.

use std::f64::consts::TAU;

use half::f16;

use super::Decoder;
use super::operation::Type;
use crate::fault::Result;
use crate::wave::{SGPRS, Wave};
use crate::{Fault, FaultKind, PRIVATE_APERTURE, SHARED_APERTURE};

pub(super) const LITERAL: u32 = 255;
pub(super) const FIRST_VGPR: u32 = 256;

const INLINE_FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, (1.0 / TAU).next_down()];

/// A source that is the same in every lane.
#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Register(usize),
    Pair(usize),
    Constant(u64),
    Scc,
}

impl Scalar {
    pub(super) fn read(self, wave: &Wave) -> u64 {
        match self {
            Scalar::Register(sgpr) => wave.sgprs[sgpr].into(),
            Scalar::Pair(sgpr) => wave.pair(sgpr),
            Scalar::Constant(value) => value,
            Scalar::Scc => wave.scc.into(),
        }
    }
}

impl Decoder<'_> {
    pub(super) fn scalar(&mut self, field: u32, of: Type) -> Result<Scalar> {
        let aperture = |base: u64| if of.is_wide() { base } else { 0 };
        Ok(Scalar::Constant(match field {
            0..128 if of.is_wide() => return self.sgprs(field, 2).map(Scalar::Pair),
            0..128 => return self.sgprs(field, 1).map(Scalar::Register),
            128..=192 => (field - 128).into(),
            193..=208 => (192 - i64::from(field)) as u64,
            235 => aperture(SHARED_APERTURE),
            237 => aperture(PRIVATE_APERTURE),
            240..=248 => {
                let value = INLINE_FLOATS[field as usize - 240];
                match of {
                    Type::Float(16) => f16::from_f64(value).to_bits().into(),
                    _ if of.is_wide() => value.to_bits(),
                    _ => (value as f32).to_bits().into(),
                }
            }
            253 => return Ok(Scalar::Scc),
            // The long formats have no room for one.
            LITERAL if self.words[0] >> 30 != 0b11 => match of {
                Type::Float(64) => u64::from(self.word(1)?) << 32,
                Type::Signed(64) => self.word(1)? as i32 as u64,
                _ => self.word(1)?.into(),
            },
            _ => return Err(self.unknown(&format!("operand {field}"))),
        }))
    }

    /// The first of `count` scalar registers.
    pub(super) fn sgprs(&self, first: u32, count: usize) -> Result<usize> {
        self.refuse_if(first as usize + count > SGPRS, "scalar registers past EXEC")?;
        Ok(first as usize)
    }

    /// The first of `count` vector registers, or of accumulation registers.
    pub(super) fn vgprs(&self, first: u32, count: usize, accumulation: bool) -> Result<usize> {
        let first = first as usize + if accumulation { self.kernel.first_agpr } else { 0 };
        let (end, owned) = (first + count, self.kernel.vgprs);
        if end > owned {
            let message = format!("vector registers {first}..{end} lie outside the kernel's {owned}");
            return Err(Fault::new(FaultKind::Bounds, message));
        }
        Ok(first)
    }
}

/// The registers that a number of this type takes.
pub(super) fn registers(of: Type) -> usize {
    of.bits().div_ceil(32) as usize
}
