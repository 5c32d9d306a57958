//! Moves, loads, stores, atomics and address conversions.

use super::rounding::Format;
use super::{Decoded, Decoder, unknown};
use crate::parse::{Operand, Symbol};
use crate::program::{Access, Function, Op, Reg, SINK, Space, ZERO};
use crate::types::Kind::{Bits, Float, Predicate, Signed, Unsigned};
use crate::types::Type;

const WRITABLE: &[(&str, Space)] =
    &[("global", Space::Global), ("shared", Space::Shared), ("local", Space::Local)];
const READ_ONLY: &[(&str, Space)] = &[("const", Space::Const), ("param", Space::Param)];

pub(super) fn mov(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let t = d.ty()?;
    let field = |parts: &[Operand<'_>]| match (t.kind, parts.len() as u32) {
        (Bits, count @ (2 | 4)) if t.bits >= 8 * count => Ok(Type { bits: t.bits / count, ..t }),
        _ => Err("the vector does not fit the type"),
    };
    match d.operands()? {
        [Operand::Vector(parts), from] => {
            let field = field(parts)?;
            let to = registers(parts, SINK, |part| d.destination(part, field))?;
            Ok(Op::Unpack { to, from: d.source(from, t)?, count: parts.len() as u8, bits: field.bits as u8 })
        }
        [to, Operand::Vector(parts)] => {
            let field = field(parts)?;
            let from = registers(parts, ZERO, |part| d.source(part, field))?;
            let pack = move |a, b, c, d| {
                [d, c, b, a].iter().fold(0, |all, &part| all << field.bits | field.extend(part))
            };
            Ok(Op::Compute { to: d.destination(to, t)?, from, function: Box::new(pack) })
        }
        [to, from] => Ok(Op::Move { to: d.destination(to, t)?, from: d.source(from, t)? }),
    }
}

pub(super) fn load(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let [to, address] = d.operands()?;
    let space = d.choice(WRITABLE).or_else(|| d.choice(READ_ONLY));
    d.flag("nc");
    d.skip(&["ca", "cg", "cs", "lu", "cv"]);
    let access = access(d, space, address)?;
    let to = registers(elements(to, access)?, SINK, |part| d.destination(part, access.ty))?;
    Ok(Op::Load { to, access })
}

pub(super) fn store(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let [address, from] = d.operands()?;
    let space = d.choice(WRITABLE);
    d.skip(&["wb", "cg", "cs", "wt"]);
    let access = access(d, space, address)?;
    let from = registers(elements(from, access)?, ZERO, |part| d.source(part, access.ty))?;
    Ok(Op::Store { from, access })
}

pub(super) fn atomic(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let name = d
        .one_of(&["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"])
        .ok_or_else(unknown)?;
    let (to, address, values) = match (d.name, d.operands) {
        ("atom", [to, address, values @ ..]) => (to, address, values),
        ("red", [address, values @ ..]) => (&Operand::Name("_"), address, values),
        _ => return Err("too few operands".into()),
    };
    let space = d.choice(&WRITABLE[..2]);
    let access = access(d, space, address)?;
    let t = access.ty;
    if values.len() != 1 + usize::from(name == "cas") || access.count != 1 {
        return Err("wrong number of operands".into());
    }
    let function: Function = match (name, t.kind, t.bits) {
        ("add", Float, _) => {
            // The memory system adds `f32` without subnormals; shared memory has them.
            let f = Format { flush: t == Type::F32 && space != Some(Space::Shared), ..Format::plain(t) };
            Box::new(move |old, b, _, _| f.write_sum(f.read(old), f.read(b)))
        }
        ("add", Signed | Unsigned, 32..) => Box::new(|old, b, _, _| old.wrapping_add(b)),
        ("min", Signed | Unsigned, 32..) => Box::new(move |old, b, _, _| t.int(old).min(t.int(b)) as u64),
        ("max", Signed | Unsigned, 32..) => Box::new(move |old, b, _, _| t.int(old).max(t.int(b)) as u64),
        ("inc", Unsigned, 32) => Box::new(move |old, b, _, _| if old >= t.extend(b) { 0 } else { old + 1 }),
        ("dec", Unsigned, 32) => {
            Box::new(move |old, b, _, _| if old == 0 || old > t.extend(b) { b } else { old - 1 })
        }
        ("and", Bits, 32..) => Box::new(|old, b, _, _| old & b),
        ("or", Bits, 32..) => Box::new(|old, b, _, _| old | b),
        ("xor", Bits, 32..) => Box::new(|old, b, _, _| old ^ b),
        ("exch", Bits, 32..) => Box::new(|_, b, _, _| b),
        ("cas", Bits, 16..) => Box::new(move |old, b, c, _| if old == t.extend(b) { c } else { old }),
        _ => return Err(unknown()),
    };
    let from = registers(values, ZERO, |value| d.source(value, t))?;
    Ok(Op::Atomic { to: d.destination(to, t)?, from, access, function })
}

pub(super) fn convert_address(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let t = d.ty()?;
    let space =
        d.choice(WRITABLE).or_else(|| d.choice(READ_ONLY)).filter(|_| t == Type::U64).ok_or_else(unknown)?;
    let shift = if d.flag("to") { space.window().wrapping_neg() } else { space.window() };
    d.compute(t, &[t], move |a, _, _, _| a.wrapping_add(shift))
}

/// Decodes the address, and the modifiers that all accesses share.
fn access<'a>(
    d: &mut Decoder<'_, 'a, '_>,
    space: Option<Space>,
    address: &Operand<'a>,
) -> Result<Access, String> {
    let ty = d.ty()?;
    if ty.kind == Predicate {
        return Err(unknown());
    }
    let count = d.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    d.skip(&["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"]);
    d.skip(&["cta", "gpu", "sys"]);
    let Operand::Address(base, offset) = address else { return Err("expected an address".into()) };
    let mut space = space.unwrap_or(Space::Generic);
    let (base, narrow) = match **base {
        Operand::Name(name) => match d.scope.lookup(name)? {
            Symbol::Register(reg, own) if own.bits >= 32 => (reg, own.bits == 32),
            Symbol::Variable(reg, own) if space == own || space == Space::Generic => {
                space = own;
                (reg, false)
            }
            _ => return Err(format!("`{name}` is not an address in this space")),
        },
        _ => (d.source(base, Type::U64)?, false),
    };
    Ok(Access { space, base, narrow, offset: *offset, ty, count })
}

fn elements<'o, 'a>(operand: &'o Operand<'a>, access: Access) -> Result<&'o [Operand<'a>], String> {
    let parts = match operand {
        Operand::Vector(parts) => parts,
        single => std::slice::from_ref(single),
    };
    if parts.len() == access.count.into() {
        Ok(parts)
    } else {
        Err(format!("expected {} elements", access.count))
    }
}

/// Resolves up to `N` operands, and pads with `unused`.
fn registers<'a, const N: usize>(
    operands: &[Operand<'a>],
    unused: Reg,
    mut resolve: impl FnMut(&Operand<'a>) -> Result<Reg, String>,
) -> Result<[Reg; N], String> {
    let mut registers = [unused; N];
    for (reg, operand) in registers.iter_mut().zip(operands) {
        *reg = resolve(operand)?;
    }
    Ok(registers)
}
