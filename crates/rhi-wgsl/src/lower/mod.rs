//! From a checked entry point to a [`Program`], with every call inlined.

mod atomic;
mod builder;
mod checked;
mod control;
mod expression;
mod globals;
mod interface;
mod intrinsic;
mod memory;
mod pitched;
mod statement;
mod subgroup;
mod support;
mod texture;

use std::collections::{BTreeSet, HashMap};

use rhi_core::backend::Language;

use self::builder::Builder;
use self::checked::Checks;
use self::memory::{Owner, Place, Value};
use self::pitched::Pitched;
pub(crate) use self::support::{Support, has_feature};
use crate::constant::Constant;
use crate::entry::Entry;
use crate::fault::{Result, Span, check_limit};
use crate::ir::{Label, Program, Reg};
use crate::limits;
use crate::report::Site;
use crate::tree::Function;
use crate::types::{AddressSpace, Type};

/// A program, with the registers of which the uniformity analysis has something to say.
pub(crate) struct Lowered {
    pub(crate) program: Program,
    /// The memory of each global variable that is a buffer.
    pub(crate) buffers: HashMap<usize, usize>,
    /// Each texture's handle, with that of a sampler which it is read through.
    pub(crate) sampled: BTreeSet<(usize, usize)>,
    /// The places that can report, if the kernel is checked.
    pub(crate) sites: Option<Vec<Site>>,
    /// Each index into an array of textures or samplers.
    pub(crate) handle_indices: Vec<(Reg, Span)>,
    /// For each derivative that must stand in uniform control flow, a register with no operands that stands beside it.
    pub(crate) derivatives: Vec<(Reg, Span)>,
}

pub(crate) fn lower(entry: &Entry<'_>, support: &Support<'_>) -> Result<Lowered> {
    let mut lowerer = Lowerer {
        entry,
        support,
        b: Builder::new(Program {
            workgroup_size: entry.workgroup_size()?,
            has_float_atomics: support.language != Language::Spirv || support.info.features.float32_atomics,
            ..Program::default()
        }),
        globals: HashMap::new(),
        table_lengths: HashMap::new(),
        tables: HashMap::new(),
        arrays: HashMap::new(),
        private: HashMap::new(),
        table_size: 0,
        private_size: 0,
        nesting: 0,
        depth: 0,
        span: Span::UNDEFINED,
        pitched: Pitched::default(),
        checks: None,
        sampled: BTreeSet::new(),
        handle_indices: Vec::new(),
        derivatives: Vec::new(),
    };
    lowerer.declare_globals()?;
    // C clears it as plain words, which SPIR-V has no way to do.
    if support.language == Language::Spirv {
        lowerer.clear_workgroup_memory()?;
    }
    let function = entry.function;
    let arguments = function.parameters.iter().map(|it| lowerer.input(&it.name, &it.ty, it.io, it.span));
    let arguments = arguments.collect::<Result<_>>()?;
    let result = lowerer.inline(function, arguments, Owner::of(function))?;
    lowerer.output("", &function.result.ty, function.result.io, &result)?;
    lowerer.check_budget()?;
    let Lowerer { b, globals, checks, sampled, handle_indices, derivatives, .. } = lowerer;
    let is_buffer = |&index: &usize| {
        matches!(entry.module.globals[index].space, AddressSpace::Uniform | AddressSpace::Storage)
    };
    let buffers = entry
        .globals
        .iter()
        .copied()
        .filter(is_buffer)
        .map(|index| (index, globals[&index].place().memory()))
        .collect();
    Ok(Lowered {
        program: b.finish(),
        buffers,
        sampled,
        sites: checks.map(|it| it.sites),
        handle_indices,
        derivatives,
    })
}

struct Lowerer<'a> {
    entry: &'a Entry<'a>,
    support: &'a Support<'a>,
    b: Builder,
    globals: HashMap<usize, Value>,
    /// By handle, where the number of slots of each image table lies.
    table_lengths: HashMap<usize, Place>,
    /// The memories that hold these bytes.
    tables: HashMap<Vec<u8>, Vec<usize>>,
    /// The table for each constant array that has been seen. The constant is kept, so that no other gets its address.
    arrays: HashMap<Owner, (Constant, Place)>,
    private: HashMap<Owner, usize>,
    table_size: usize,
    private_size: u64,
    /// The braces that C would have open, and the recursion of the lowering itself.
    nesting: usize,
    depth: usize,
    /// What is being lowered.
    span: Span,
    pitched: Pitched,
    checks: Option<Checks>,
    sampled: BTreeSet<(usize, usize)>,
    handle_indices: Vec<(Reg, Span)>,
    derivatives: Vec<(Reg, Span)>,
}

/// One inlined call.
struct Frame<'a> {
    function: &'a Function,
    /// Each is `None` until it has been declared.
    locals: Vec<Option<Value>>,
    result: Option<Place>,
    on_return: Label,
    on_break: Label,
    on_continue: Label,
}

impl<'a> Lowerer<'a> {
    /// Lowers a function in place. `owner` gets the memory for its result, if that needs one.
    fn inline(&mut self, function: &'a Function, arguments: Vec<Value>, owner: Owner) -> Result<Value> {
        let ty = &function.result.ty;
        let result = (*ty != Type::Void).then(|| self.variable(ty, owner)).transpose()?;
        let mut locals = Vec::from_iter(arguments.into_iter().map(Some));
        locals.resize(function.locals, None);
        self.b.work += locals.len();
        let end = self.b.open_scope();
        let mut frame = Frame { function, locals, result, on_return: end, on_break: end, on_continue: end };
        self.nested(&mut frame, &function.body)?;
        self.b.close_scope(end);
        // The rest of the expression is lowered even if the function never returns.
        self.b.reachable = true;
        Ok(frame.result.map_or(Value::Zeros, |result| self.retire(result)))
    }

    /// Every recursion passes through here.
    fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        (self.depth, self.b.work) = (self.depth + 1, self.b.work + 1);
        self.check_budget()?;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    fn check_budget(&self) -> Result<()> {
        [
            (
                self.b.operations,
                limits::OPERATIONS,
                "with every call inlined, the kernel has more scalar operations",
            ),
            (
                self.b.work,
                limits::WORK,
                "with every call inlined, the kernel's values and branches move more scalars",
            ),
            (
                self.nesting,
                limits::INLINED_NESTING,
                "with every call inlined, calls, loops and branches nest deeper",
            ),
            (self.depth, limits::RECURSION, "with every call inlined, expressions and blocks nest deeper"),
        ]
        .into_iter()
        .try_for_each(|(used, limit, what)| check_limit(used, limit, self.span, what))
    }
}
