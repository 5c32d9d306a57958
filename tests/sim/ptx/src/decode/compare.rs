//! Comparisons and selection.

use std::cmp::Ordering;

use super::rounding::Format;
use super::{Decoded, Decoder};
use crate::types::{Kind, Type};

// A comparison is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const NAN: u8 = 8;

const FOR_ALL: &[(&str, u8)] = &[("eq", EQUAL), ("ne", LESS | GREATER)];
const FOR_NUMBERS: &[(&str, u8)] =
    &[("lt", LESS), ("le", LESS | EQUAL), ("gt", GREATER), ("ge", GREATER | EQUAL)];
const FOR_UNSIGNED: &[(&str, u8)] =
    &[("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];
const FOR_FLOATS: &[(&str, u8)] = &[
    ("equ", EQUAL | NAN),
    ("neu", LESS | GREATER | NAN),
    ("ltu", LESS | NAN),
    ("leu", LESS | EQUAL | NAN),
    ("gtu", GREATER | NAN),
    ("geu", GREATER | EQUAL | NAN),
    ("num", LESS | EQUAL | GREATER),
    ("nan", NAN),
];

pub(super) fn compare(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let t = d.ty()?;
    let result = if d.name == "set" { d.ty()? } else { Type::PRED };
    let truth = if result.is_float() { Format::plain(result).write(1.0) } else { u64::MAX };
    let tables: &[_] = match t.kind {
        Kind::Predicate => &[],
        Kind::Bits => &[FOR_ALL],
        Kind::Signed => &[FOR_ALL, FOR_NUMBERS],
        Kind::Unsigned => &[FOR_ALL, FOR_NUMBERS, FOR_UNSIGNED],
        Kind::Float => &[FOR_ALL, FOR_NUMBERS, FOR_FLOATS],
    };
    let outcomes = tables.iter().find_map(|table| d.choice(table)).ok_or("unknown comparison")?;
    // Truth tables, in which bit `2 * c + holds` is the result for the third operand `c`.
    let combine = d.choice(&[("and", 0b1000), ("or", 0b1110), ("xor", 0b0110)]);
    let sources = &[t, t, Type::PRED][..2 + usize::from(combine.is_some())];
    let table: u64 = combine.unwrap_or(0b1010);
    let answer = move |order: Option<Ordering>, c: u64| {
        let outcome = match order {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => NAN,
        };
        truth * (table >> (2 * (c & 1) + u64::from(outcomes & outcome != 0)) & 1)
    };
    if t.is_float() {
        let f = Format::with_flush(d, t);
        d.compute(result, sources, move |a, b, c, _| answer(f.read(a).partial_cmp(&f.read(b)), c))
    } else {
        d.compute(result, sources, move |a, b, c, _| answer(Some(t.int(a).cmp(&t.int(b))), c))
    }
}

pub(super) fn select(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let t = d.ty()?;
    d.compute(t, &[t, t, Type::PRED], |a, b, c, _| if c & 1 == 1 { a } else { b })
}
