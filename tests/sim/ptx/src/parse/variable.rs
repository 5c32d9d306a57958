//! Declarations of parameters and variables.

use super::tokens::{Literal, Tokens};
use crate::program::Space;
use crate::types::Type;

/// Far more than any space that the interpreter lays out may hold.
const MAX_ALIGNMENT: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Variable<'a> {
    pub(super) name: &'a str,
    pub(super) space: Space,
    pub(super) align: usize,
    /// `None` for an array of no stated length.
    pub(super) size: Option<usize>,
    /// The bytes of the initialiser, which may be fewer than `size`.
    pub(super) initial: Vec<u8>,
    /// Where it lies in global memory, if the caller has placed it there.
    pub(super) address: Option<u64>,
}

pub(super) fn scalar_type(tokens: &mut Tokens<'_>) -> Result<Type, String> {
    let token = tokens.take()?;
    token.strip_prefix('.').and_then(Type::named).ok_or_else(|| format!("unknown type `{token}`"))
}

/// The bits of a literal, as an operand or an initialiser of type `ty`.
pub(super) fn literal_bits(literal: Literal, ty: Type) -> Result<u64, String> {
    match (literal, ty.is_float(), ty.bits) {
        (Literal::Int(value), false, 1) => Ok((value != 0).into()),
        (Literal::Int(value), false, _) => Ok(value),
        (Literal::F32(value), _, 32) => Ok(value.to_bits().into()),
        (Literal::F64(value), _, 64) => Ok(value.to_bits()),
        (Literal::F32(value), true, _) => Ok(f64::from(value).to_bits()),
        (Literal::F64(value), true, _) => Ok((value as f32).to_bits().into()),
        _ => Err("the literal has the wrong type".into()),
    }
}

impl<'a> Variable<'a> {
    /// Reads what follows the name of the space.
    pub(super) fn parse(tokens: &mut Tokens<'a>, space: Space) -> Result<Self, String> {
        let align: Option<usize> = tokens.eat(".align").then(|| tokens.integer()).transpose()?;
        let ty = scalar_type(tokens)?;
        let align = align.unwrap_or(ty.size());
        if !align.is_power_of_two() || align > MAX_ALIGNMENT {
            return Err(format!("cannot align a variable to {align} bytes"));
        }
        // These describe what a pointer parameter points to, not the parameter.
        if space == Space::Param && tokens.eat(".ptr") {
            tokens.eat(".global");
            tokens.eat(".align").then(|| tokens.integer::<u32>()).transpose()?;
        }
        let name = tokens.name()?;
        let mut size = Some(ty.size());
        while tokens.eat("[") {
            let count: Option<usize> = (tokens.peek() != "]").then(|| tokens.integer()).transpose()?;
            size = size.zip(count).map(|(size, count)| size.saturating_mul(count));
            tokens.expect("]")?;
        }
        let mut initial = Vec::new();
        if matches!(space, Space::Global | Space::Const) && tokens.eat("=") {
            let braced = tokens.eat("{");
            for bits in tokens.list(|tokens| literal_bits(tokens.literal()?, ty))? {
                initial.extend(&bits.to_le_bytes()[..ty.size()]);
            }
            if braced {
                tokens.expect("}")?;
            }
            if *size.get_or_insert(initial.len()) < initial.len() {
                return Err(format!("`{name}` has too many initial values"));
            }
        }
        Ok(Variable { name, space, align, size, initial, address: None })
    }

    /// Finds room after the `used` bytes of the variable's space, and returns the offset.
    pub(super) fn place(&self, used: &mut usize) -> Result<usize, String> {
        let limit = match self.space {
            Space::Param => 4096,
            Space::Shared => 48 << 10,
            Space::Local => 512 << 10,
            _ => 64 << 10,
        };
        let size = self.size.ok_or_else(|| format!("`{}` has no size", self.name))?;
        let offset = used.next_multiple_of(self.align);
        *used = offset.saturating_add(size);
        if *used > limit {
            return Err(format!("`{}` does not fit in the {limit} bytes of its space", self.name));
        }
        Ok(offset)
    }
}
