//! Turns one instruction into an [`Op`]. A modifier that no decoder takes makes the instruction unknown.

mod compare;
mod convert;
mod float;
mod half;
mod integer;
mod movement;
mod rounding;
mod sync;

use crate::parse::{Operand, Scope, Symbol};
use crate::program::{Condition, Op, Reg, SINK, ZERO};
use crate::types::{Kind, Type};

type Decoded = Result<Op, String>;

struct Decoder<'d, 'a, 'm> {
    name: &'a str,
    /// The modifiers not yet taken.
    modifiers: Vec<&'a str>,
    operands: &'d [Operand<'a>],
    scope: &'d mut Scope<'a, 'm>,
}

/// Returns `None` for an instruction that has nothing to do here.
pub(crate) fn instruction<'a>(
    opcode: &'a str,
    operands: &[Operand<'a>],
    scope: &mut Scope<'a, '_>,
) -> Result<Option<Op>, String> {
    let mut parts = opcode.split('.');
    let name = parts.next().unwrap_or_default();
    let d = &mut Decoder { name, modifiers: parts.collect(), operands, scope };
    let op = match name {
        // One thread runs at a time, so memory is already sequentially consistent.
        "membar" | "fence" => {
            d.skip(&["sc", "acq_rel"]);
            d.skip(&["cta", "gl", "gpu", "sys"]);
            d.operands::<0>().map(|_| None)?
        }
        _ => Some(operation(d)?),
    };
    match d.modifiers.first() {
        Some(modifier) => Err(format!("unknown modifier `.{modifier}`")),
        None => Ok(op),
    }
}

fn operation(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    match d.name {
        "ret" | "exit" => {
            d.flag("uni");
            d.operands::<0>().map(|_| Op::Exit)
        }
        "trap" => d.operands::<0>().map(|_| Op::Trap),
        "mov" => movement::mov(d),
        "ld" | "ldu" => movement::load(d),
        "st" => movement::store(d),
        "atom" | "red" => movement::atomic(d),
        "cvta" => movement::convert_address(d),
        "cvt" if d.modifiers.contains(&"f16") => half::convert(d),
        "cvt" => convert::convert(d),
        "setp" | "set" => compare::compare(d),
        "dp4a" => integer::dot_of_bytes(d),
        "selp" => compare::select(d),
        "bar" | "barrier" => sync::barrier(d),
        "vote" => sync::vote(d),
        "shfl" => sync::shuffle(d),
        _ if matches!(d.modifiers.last(), Some(&("f16" | "f16x2"))) => half::arithmetic(d),
        _ => match d.ty().map_err(|_| unknown())? {
            ty if ty.is_float() => float::arithmetic(d, ty),
            ty => integer::arithmetic(d, ty),
        },
    }
}

fn unknown() -> String {
    "unknown instruction".into()
}

pub(crate) fn condition<'a>(operand: &Operand<'a>, scope: &mut Scope<'a, '_>) -> Result<Condition, String> {
    match *operand {
        Operand::Not(name) => Ok(Condition { reg: register(name, Type::PRED, scope)?, negated: true }),
        _ => Ok(Condition { reg: source(operand, Type::PRED, scope)?, negated: false }),
    }
}

fn source<'a>(operand: &Operand<'a>, ty: Type, scope: &mut Scope<'a, '_>) -> Result<Reg, String> {
    match *operand {
        Operand::Literal(literal) => scope.literal(literal, ty),
        Operand::Name(name) => match scope.lookup(name)? {
            Symbol::Special(reg) | Symbol::Variable(reg, _) => Ok(reg),
            Symbol::Register(..) => register(name, ty, scope),
        },
        _ => Err("expected a register or a literal".into()),
    }
}

/// Finds a declared register that can hold a `ty`.
fn register<'a>(name: &'a str, ty: Type, scope: &mut Scope<'a, '_>) -> Result<Reg, String> {
    let is_predicate = |ty: Type| ty.kind == Kind::Predicate;
    match scope.lookup(name)? {
        Symbol::Register(reg, own) if own.bits >= ty.bits && is_predicate(own) == is_predicate(ty) => Ok(reg),
        _ => Err(format!("`{name}` is not a register of the right type")),
    }
}

impl<'d, 'a> Decoder<'d, 'a, '_> {
    /// Takes a modifier, if it is there.
    fn flag(&mut self, modifier: &str) -> bool {
        let found = self.modifiers.iter().position(|&own| own == modifier);
        found.map(|index| self.modifiers.remove(index)).is_some()
    }

    /// Takes at most one of the modifiers, and returns its meaning.
    fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.flag(choice.0)).map(|choice| choice.1)
    }

    /// Takes at most one of the modifiers, and returns it.
    fn one_of(&mut self, modifiers: &[&'static str]) -> Option<&'static str> {
        modifiers.iter().copied().find(|modifier| self.flag(modifier))
    }

    /// Takes at most one of the modifiers, which mean nothing here.
    fn skip(&mut self, modifiers: &[&'static str]) {
        self.one_of(modifiers);
    }

    /// Takes the last modifier, which must be a type.
    fn ty(&mut self) -> Result<Type, String> {
        let name = self.modifiers.pop().ok_or("the type is missing")?;
        Type::named(name).ok_or_else(|| format!("unknown type `.{name}`"))
    }

    fn operands<const N: usize>(&self) -> Result<&'d [Operand<'a>; N], String> {
        self.operands.try_into().map_err(|_| format!("expected {N} operands"))
    }

    fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Reg, String> {
        source(operand, ty, self.scope)
    }

    fn destination(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Reg, String> {
        match *operand {
            Operand::Name("_") => Ok(SINK),
            Operand::Name(name) => register(name, ty, self.scope),
            _ => Err("expected one register to write".into()),
        }
    }

    /// Decodes `result, sources...` for an instruction that is a pure function of its sources.
    fn compute(
        &mut self,
        result: Type,
        sources: &[Type],
        function: impl Fn(u64, u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        let operands = self.operands;
        if operands.len() != sources.len() + 1 {
            return Err(format!("expected {} operands", sources.len() + 1));
        }
        let mut from = [ZERO; 4];
        for ((reg, operand), &ty) in from.iter_mut().zip(&operands[1..]).zip(sources) {
            *reg = self.source(operand, ty)?;
        }
        Ok(Op::Compute { to: self.destination(&operands[0], result)?, from, function: Box::new(function) })
    }
}
