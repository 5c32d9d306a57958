//! Specialisation constants.

use std::collections::HashMap;

use half::f16;
use rhi_core::{Result, ensure, error};
use spirv::{Decoration, Op};

use crate::reflect;

/// A copy of a SPIR-V module in which specialisation constants have other values.
///
/// Each pair is a constant's `SpecId`, which GLSL calls `constant_id`, and its value. A `bool` takes 0 or 1. The layout that
/// [`load_spirv`](crate::load_spirv) reads from the copy follows the new values, its workgroup size included.
///
/// # Errors
/// `InvalidUsage` if the module is malformed or has no such constant, or if a value does not fit its constant's type.
pub fn specialize(spirv: &[u8], constants: &[(u32, f64)]) -> Result<Vec<u8>> {
    let (mut words, values) =
        (reflect::words(spirv)?, HashMap::<u32, f64>::from_iter(constants.iter().copied()));
    let (mut numbers, mut types, mut found) = (HashMap::new(), HashMap::new(), Vec::new());
    let mut rest = words.get_mut(5..).unwrap_or_default();
    while let Some(&first) = rest.first() {
        let instruction = rest.split_off_mut(..(first >> 16) as usize).and_then(<[u32]>::split_first_mut);
        let (head, operands) =
            instruction.ok_or_else(|| error!(InvalidUsage, "an instruction of the module is cut short"))?;
        match (Op::from_u32(first & 0xffff), operands) {
            (Some(Op::Decorate), &mut [id, decoration, number])
                if decoration == Decoration::SpecId as u32 =>
            {
                numbers.insert(id, number);
            }
            (Some(Op::TypeBool), &mut [id]) => {
                _ = types.insert(id, Type::Integer { bits: 1, is_signed: false })
            }
            (Some(Op::TypeInt), &mut [id, bits @ 1..=64, sign]) => {
                _ = types.insert(id, Type::Integer { bits, is_signed: sign != 0 })
            }
            (Some(Op::TypeFloat), &mut [id, bits]) => _ = types.insert(id, Type::Float(bits)),
            (
                Some(op @ (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse)),
                [ty, id, literal @ ..],
            ) => {
                let (Some(&number), Some(ty)) = (numbers.get(id), types.get(ty)) else { continue };
                found.push(number);
                let Some(&value) = values.get(&number) else { continue };
                let bits = ty.bits_of(value).ok_or_else(|| {
                    error!(InvalidUsage, "the specialisation constant {number} cannot hold {value}")
                })?;
                literal
                    .iter_mut()
                    .zip([bits as u32, (bits >> 32) as u32])
                    .for_each(|(word, new)| *word = new);
                if op != Op::SpecConstant {
                    *head = first & !0xffff
                        | if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue } as u32;
                }
            }
            _ => {}
        }
    }
    for (number, _) in constants {
        ensure!(
            found.contains(number),
            InvalidUsage,
            "the module has no specialisation constant {number}, only {found:?}"
        );
    }
    Ok(words.into_iter().flat_map(u32::to_ne_bytes).collect())
}

enum Type {
    Integer { bits: u32, is_signed: bool },
    Float(u32),
}

impl Type {
    /// The literal for `value`, in which an integer is extended with its sign. `None` if the value does not fit.
    fn bits_of(&self, value: f64) -> Option<u64> {
        match *self {
            Self::Integer { bits, is_signed } => {
                // Past 2^53, the caller's number may already have been rounded.
                let end = 2f64.powi((bits - u32::from(is_signed)).min(53) as i32);
                let range = if is_signed { -end..end } else { 0.0..end };
                (range.contains(&value) && value.fract() == 0.0).then_some((value as i64).cast_unsigned())
            }
            Self::Float(16) => Some(f16::from_f64(value))
                .filter(|it| it.is_finite() == value.is_finite())
                .map(|it| it.to_bits().into()),
            Self::Float(32) => Some(value as f32)
                .filter(|it| it.is_finite() == value.is_finite())
                .map(|it| it.to_bits().into()),
            Self::Float(_) => Some(value.to_bits()),
        }
    }
}
