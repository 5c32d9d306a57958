//! From naga's form of a kernel or shader to a [`Program`].

mod builder;
mod expression;
mod image;
mod math;
mod memory;
mod shape;
mod statement;

use std::collections::HashMap;

use naga::proc::Layouter;
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, Binding, BuiltIn, Expression, Function, GlobalVariable, Handle, ShaderStage, Span,
    StorageAccess,
};

use self::builder::Builder;
use self::memory::{Place, Root, Value};
use self::shape::{Shape, Shapes};
use crate::fault::{Fault, Result, fault, require};
use crate::front::Shader;
use crate::ir::{Func, Input, Label, Memory, Op, Program, Reg, Space, Type};
use crate::limits;

/// No access is faster for more, whatever `@align` says.
const MAX_ALIGNMENT: u32 = 16;

/// A shader's program. Its operations on subgroups and textures are only placeholders, for the analyses.
pub(crate) struct Lowered {
    pub(crate) program: Program,
    /// Where it first uses a subgroup.
    pub(crate) subgroups: Option<Span>,
    /// Each index into an array of textures or samplers.
    pub(crate) image_indices: Vec<(Reg, Span)>,
    /// For each derivative that must stand in uniform control flow, a register with no operands that stands beside it.
    pub(crate) derivatives: Vec<(Reg, Span)>,
    /// Whether a derivative may be taken after a `discard`.
    pub(crate) has_helpers: bool,
}

pub(crate) fn lower(shader: &Shader) -> Result<Lowered> {
    let (module, entry) = (&shader.module, shader.entry());
    let mut lowerer = Lowerer {
        shader,
        shapes: Shapes::new(module)?,
        b: Builder::new(Program { workgroup_size: entry.workgroup_size, ..Program::default() }),
        globals: HashMap::new(),
        constants: HashMap::new(),
        tables: HashMap::new(),
        private: HashMap::new(),
        table_size: 0,
        private_size: 0,
        inlined_private_size: 0,
        nesting: 0,
        span: Span::UNDEFINED,
        subgroups: None,
        image_indices: Vec::new(),
        derivatives: Vec::new(),
        last_derivative: None,
        first_discard: None,
    };
    lowerer.declare_globals()?;
    let arguments = (entry.function.arguments.iter())
        .map(|argument| lowerer.input(argument.ty, argument.binding.as_ref()))
        .collect::<Result<_>>()?;
    lowerer.inline(None, arguments, None)?;
    let Lowerer { b, subgroups, image_indices, derivatives, last_derivative, first_discard, .. } = lowerer;
    let has_helpers = first_discard.is_some() && last_derivative >= first_discard;
    Ok(Lowered { program: b.finish(), subgroups, image_indices, derivatives, has_helpers })
}

/// What a private memory is for. Nothing recurses, so all calls of a function can share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Global(Handle<GlobalVariable>),
    Local(Option<Handle<Function>>, Handle<naga::LocalVariable>),
    Value(Option<Handle<Function>>, Handle<Expression>),
}

struct Lowerer<'a> {
    shader: &'a Shader,
    shapes: Shapes<'a>,
    b: Builder,
    /// All but the textures and samplers.
    globals: HashMap<Handle<GlobalVariable>, Place<'a>>,
    /// The module's own expressions.
    constants: HashMap<Handle<Expression>, Value<'a>>,
    tables: HashMap<Vec<u8>, usize>,
    private: HashMap<Owner, usize>,
    table_size: usize,
    private_size: u64,
    inlined_private_size: u64,
    nesting: usize,
    /// What is being lowered.
    span: Span,
    subgroups: Option<Span>,
    image_indices: Vec<(Reg, Span)>,
    derivatives: Vec<(Reg, Span)>,
    /// These count the operations before them. A `discard` in a loop counts as standing at its start.
    last_derivative: Option<usize>,
    first_discard: Option<usize>,
}

/// One inlined call.
struct Frame<'a> {
    /// `None` for the entry point.
    handle: Option<Handle<Function>>,
    function: &'a Function,
    info: &'a FunctionInfo,
    arguments: Vec<Value<'a>>,
    locals: Vec<Place<'a>>,
    /// `None` for one that a `continue` may have skipped.
    values: HashMap<Handle<Expression>, Option<Value<'a>>>,
    result: Option<Place<'a>>,
    on_return: Label,
    on_break: Label,
    on_continue: Label,
    /// A `continue` of the innermost loop has been seen.
    continued: bool,
    /// The expressions that have been evaluated since, which its `continuing` block cannot rely on.
    skipped: Vec<Handle<Expression>>,
    /// The `continuing` blocks that are open.
    continuing: usize,
}

impl<'a> Lowerer<'a> {
    fn declare_globals(&mut self) -> Result<()> {
        let module = &self.shader.module;
        let mut layouter = Layouter::default();
        layouter
            .update(module.to_ctx())
            .map_err(|error| fault!(Kernel, module.types.get_span(error.ty), "{error}"))?;

        let others = module.global_variables.iter().filter(|(_, global)| global.binding.is_none());
        for handle in self.shader.resources().into_iter().chain(others.map(|(handle, _)| handle)) {
            let global = &module.global_variables[handle];
            let shape = self.shapes.get(global.ty);
            self.span = module.global_variables.get_span(handle);
            let alignment = global.name.as_ref().and_then(|name| self.shader.alignments.get(name)).copied();
            let alignment = alignment.unwrap_or(layouter[global.ty].alignment * 1).min(MAX_ALIGNMENT);
            let runtime = self.shapes.runtime_array(shape);
            let space = match global.space {
                AddressSpace::Storage { access } => {
                    Space::Buffer { writable: access.contains(StorageAccess::STORE), alignment, runtime }
                }
                AddressSpace::Uniform => Space::Buffer { writable: false, alignment, runtime },
                AddressSpace::Handle => continue,
                AddressSpace::Immediate => Space::Constants,
                AddressSpace::WorkGroup => Space::Workgroup,
                AddressSpace::Private => {
                    let first = global.init.map(|init| self.constant(init)).transpose()?;
                    let place = self.declare(shape, first, Owner::Global(handle))?;
                    self.globals.insert(handle, place);
                    continue;
                }
                _ => return Err(self.unsupported("this address space")),
            };
            let size = runtime.map_or(shape.size() as u32, |(offset, stride)| offset + stride);
            self.globals.insert(handle, Place::new(Root::Memory(self.b.program.memories.len(), None), shape));
            self.b.program.memories.push(Memory { space, size });
        }
        Ok(())
    }

    /// A variable that starts with a value, or else with zeros.
    fn declare(&mut self, shape: Shape<'a>, first: Option<Value<'a>>, owner: Owner) -> Result<Place<'a>> {
        let place = self.variable(shape, owner)?;
        if let Some(value) = first.or_else(|| shape.has_array().then(|| self.zero(shape))) {
            self.store(&place, &value);
        }
        self.check_budget()?;
        Ok(place)
    }

    /// An argument of the entry point.
    fn input(&mut self, ty: Handle<naga::Type>, binding: Option<&Binding>) -> Result<Value<'a>> {
        let (shape, size) = (self.shapes.get(ty), self.b.program.workgroup_size.map(f64::from));
        let builtin = match (binding, shape) {
            (Some(binding), _) if self.shader.entry().stage != ShaderStage::Compute => {
                if let Binding::BuiltIn(BuiltIn::SubgroupSize | BuiltIn::SubgroupInvocationId) = binding {
                    self.use_subgroups();
                }
                return Ok(self.opaque(shape, Vec::new(), true));
            }
            (Some(&Binding::BuiltIn(builtin)), _) => builtin,
            (None, Shape::Struct { members, .. }) => {
                let members = members.iter().map(|member| self.input(member.ty, member.binding.as_ref()));
                return Ok(Value::Parts(members.collect::<Result<_>>()?));
            }
            _ => return Err(self.unsupported("an input that is not built in")),
        };
        let b = &mut self.b;
        let mut axes =
            |input: fn(usize) -> Input| [0, 1, 2].map(|axis| b.define(Type::U32, Op::Input(input(axis))));
        let (local, group, groups) = (axes(Input::Local), axes(Input::Group), axes(Input::Groups));
        let mut index = |outer: Reg, axis: usize| {
            let start = b.call_with(Func::Mul, outer, size[axis]);
            b.call(Func::Add, &[start, local[axis]])
        };
        let regs = match builtin {
            BuiltIn::LocalInvocationId => local.to_vec(),
            BuiltIn::WorkGroupId => group.to_vec(),
            BuiltIn::NumWorkGroups => groups.to_vec(),
            BuiltIn::GlobalInvocationId => (0..3).map(|axis| index(group[axis], axis)).collect(),
            BuiltIn::LocalInvocationIndex => vec![[1, 0].into_iter().fold(local[2], index)],
            BuiltIn::WorkGroupSize => size.map(|size| b.number(Type::U32, size)).to_vec(),
            BuiltIn::SubgroupSize | BuiltIn::NumSubgroups => vec![self.subgroup_result(Type::U32, false)],
            BuiltIn::SubgroupId | BuiltIn::SubgroupInvocationId => {
                vec![self.subgroup_result(Type::U32, true)]
            }
            _ => return Err(self.unsupported(&format!("the input {builtin:?}"))),
        };
        Ok(Value::from_scalars(shape, &regs))
    }

    fn subgroup_result(&mut self, ty: Type, varies: bool) -> Reg {
        self.use_subgroups();
        self.b.define(ty, Op::Opaque { operands: Vec::new(), varies })
    }

    fn use_subgroups(&mut self) {
        self.subgroups = self.subgroups.filter(Span::is_defined).or(Some(self.span));
    }

    /// Lowers a function in place. Its result is written to `result`.
    fn inline(
        &mut self,
        handle: Option<Handle<Function>>,
        arguments: Vec<Value<'a>>,
        result: Option<Place<'a>>,
    ) -> Result<()> {
        let Shader { module, info, .. } = self.shader;
        let (function, info) = match handle {
            Some(handle) => (&module.functions[handle], &info[handle]),
            None => (&self.shader.entry().function, info.get_entry_point(0)),
        };
        let end = self.b.open_scope();
        let mut frame = Frame {
            handle,
            function,
            info,
            arguments,
            locals: Vec::new(),
            values: HashMap::new(),
            result,
            on_return: end,
            on_break: end,
            on_continue: end,
            continued: false,
            skipped: Vec::new(),
            continuing: 0,
        };
        for (local, variable) in function.local_variables.iter() {
            self.span = function.local_variables.get_span(local);
            let first = variable.init.map(|init| self.value(&mut frame, init)).transpose()?;
            let place = self.declare(self.shapes.get(variable.ty), first, Owner::Local(handle, local))?;
            frame.locals.push(place);
        }
        self.nested(&mut frame, &function.body)?;
        self.b.close_scope(end);
        Ok(())
    }

    fn check_budget(&self) -> Result<()> {
        for (used, limit, what) in [
            (self.b.operations, limits::OPERATIONS, "has more scalar operations"),
            (self.b.work, limits::WORK, "moves more scalars among its values and branches"),
            (self.nesting, limits::INLINED_NESTING, "nests calls, loops and branches deeper"),
            (self.b.depth(), limits::INLINED_BLOCKS, "nests blocks deeper"),
        ] {
            require!(
                used <= limit,
                Kernel,
                self.span,
                "with every call inlined, the kernel {what} than the limit ({limit})"
            );
        }
        Ok(())
    }

    fn unsupported(&self, what: &str) -> Fault {
        fault!(Unsupported, self.span, "an entry point cannot use {what}")
    }
}
