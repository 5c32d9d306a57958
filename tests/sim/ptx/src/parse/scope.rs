//! The names in a kernel, and the registers and memory that they get.

use std::collections::HashMap;

use super::tokens::Literal;
use super::variable::{Variable, literal_bits};
use crate::program::{self, Reg, Space, WARP_SIZE};
use crate::types::Type;
use crate::{Kernel, POISON, Param};

#[derive(Clone, Copy)]
pub(crate) enum Symbol {
    Register(Reg, Type),
    /// A register that the launch fills.
    Special(Reg),
    /// The register holds the variable's address in its space.
    Variable(Reg, Space),
}

/// The declarations between one pair of braces.
#[derive(Default)]
struct Level<'a> {
    symbols: HashMap<&'a str, Symbol>,
    /// `%r<9>` is `("%r", 9, type)`. A member gets a register when it is first named.
    families: Vec<(&'a str, u32, Type)>,
}

/// A kernel that is being parsed.
pub(crate) struct Scope<'a, 'm> {
    pub(super) kernel: Kernel,
    module: &'m HashMap<&'a str, Variable<'a>>,
    levels: Vec<Level<'a>>,
    literals: HashMap<u64, Reg>,
    dynamic_shared_align: usize,
}

impl<'a, 'm> Scope<'a, 'm> {
    pub(super) fn new(name: &str, module: &'m HashMap<&'a str, Variable<'a>>) -> Self {
        let registers = vec![0; program::FIXED_REGISTERS];
        Scope {
            kernel: Kernel { name: name.into(), registers, ..Kernel::default() },
            module,
            levels: vec![Level::default()],
            literals: HashMap::from([(0, program::ZERO)]),
            dynamic_shared_align: 1,
        }
    }

    pub(super) fn open(&mut self) {
        self.levels.push(Level::default());
    }

    /// Returns whether that was the kernel's own closing brace.
    pub(super) fn close(&mut self) -> bool {
        self.levels.pop();
        self.levels.len() == 1
    }

    pub(super) fn finish(mut self) -> Kernel {
        let start = self.kernel.static_shared_size.next_multiple_of(self.dynamic_shared_align);
        self.kernel.dynamic_shared_start = start;
        self.kernel.registers[program::DYNAMIC_SHARED_START as usize] = start as u64;
        self.kernel
    }

    pub(super) fn declare_register(&mut self, name: &'a str, ty: Type) -> Result<(), String> {
        let symbol = Symbol::Register(self.poisoned(), ty);
        self.bind(name, symbol)
    }

    pub(super) fn declare_family(&mut self, prefix: &'a str, count: u32, ty: Type) {
        self.innermost().families.push((prefix, count, ty));
    }

    pub(super) fn declare_variable(&mut self, variable: &Variable<'a>) -> Result<(), String> {
        let symbol = self.place(variable)?;
        self.bind(variable.name, symbol)
    }

    pub(crate) fn literal(&mut self, literal: Literal, ty: Type) -> Result<Reg, String> {
        Ok(self.constant(literal_bits(literal, ty)?))
    }

    pub(crate) fn lookup(&mut self, name: &'a str) -> Result<Symbol, String> {
        for depth in (0..self.levels.len()).rev() {
            let level = &self.levels[depth];
            if let Some(&symbol) = level.symbols.get(name) {
                return Ok(symbol);
            }
            let index = |prefix| name.strip_prefix(prefix).and_then(|digits| digits.parse::<u32>().ok());
            let family =
                level.families.iter().find(|(prefix, count, _)| index(*prefix).is_some_and(|i| i < *count));
            if let Some(&(_, _, ty)) = family {
                let symbol = Symbol::Register(self.poisoned(), ty);
                self.levels[depth].symbols.insert(name, symbol);
                return Ok(symbol);
            }
        }
        if let Some(variable) = self.module.get(name) {
            let symbol = self.place(variable)?;
            self.levels[0].symbols.insert(name, symbol);
            return Ok(symbol);
        }
        self.special(name).map(Symbol::Special).ok_or_else(|| format!("unknown name `{name}`"))
    }

    fn special(&mut self, name: &str) -> Option<Reg> {
        let Some((vector, axis)) = name.split_once('.') else {
            return match name {
                "%laneid" => Some(program::LANEID),
                "%dynamic_smem_size" => Some(program::DYNAMIC_SHARED_SIZE),
                "WARP_SZ" => Some(self.constant(WARP_SIZE as u64)),
                _ => None,
            };
        };
        let first = match vector {
            "%tid" => program::TID,
            "%ntid" => program::NTID,
            "%ctaid" => program::CTAID,
            "%nctaid" => program::NCTAID,
            _ => return None,
        };
        Some(first + ["x", "y", "z"].iter().position(|&name| name == axis)? as Reg)
    }

    fn place(&mut self, variable: &Variable<'a>) -> Result<Symbol, String> {
        let kernel = &mut self.kernel;
        let address = match variable.space {
            space if let Some(address) = variable.address => address.wrapping_sub(space.window()),
            Space::Shared if variable.size.is_none() => {
                self.dynamic_shared_align = self.dynamic_shared_align.max(variable.align);
                return Ok(Symbol::Variable(program::DYNAMIC_SHARED_START, Space::Shared));
            }
            Space::Shared => variable.place(&mut kernel.static_shared_size)? as u64,
            Space::Local => variable.place(&mut kernel.local_size)? as u64,
            Space::Param => {
                let mut end = kernel.params.last().map_or(0, |last| last.offset + last.size);
                let offset = variable.place(&mut end)?;
                kernel.params.push(Param { offset, size: end - offset });
                offset as u64
            }
            // PTX does not mark a constant table as one. Any variable with a value is taken for one, and cannot be written.
            Space::Global if variable.initial.is_empty() => {
                return Err(format!(
                    "`{}` is a global variable with no value, and only tables are supported",
                    variable.name
                ));
            }
            space => {
                let mut end = kernel.tables.len();
                let offset = variable.place(&mut end)?;
                kernel.tables.resize(end, 0);
                kernel.tables[offset..][..variable.initial.len()].copy_from_slice(&variable.initial);
                offset as u64 + if space == Space::Const { 0 } else { Space::Const.window() }
            }
        };
        Ok(Symbol::Variable(self.constant(address), variable.space))
    }

    fn bind(&mut self, name: &'a str, symbol: Symbol) -> Result<(), String> {
        match self.innermost().symbols.insert(name, symbol) {
            Some(_) => Err(format!("`{name}` is declared twice")),
            None => Ok(()),
        }
    }

    fn innermost(&mut self) -> &mut Level<'a> {
        self.levels.last_mut().expect("the level of the parameters is never closed")
    }

    fn constant(&mut self, value: u64) -> Reg {
        let registers = &mut self.kernel.registers;
        *self.literals.entry(value).or_insert_with(|| {
            registers.push(value);
            registers.len() as Reg - 1
        })
    }

    fn poisoned(&mut self) -> Reg {
        self.kernel.registers.push(u64::from_le_bytes([POISON; 8]));
        self.kernel.registers.len() as Reg - 1
    }
}
