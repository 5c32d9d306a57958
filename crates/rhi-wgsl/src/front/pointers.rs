//! Lets a function take a pointer into any address space, and to any part of a variable.
//!
//! WGSL allows both. naga refuses the first and cannot write the second, since a call in SPIR-V passes only
//! whole variables. So the function is copied for each way in which it is called: the copy gets the variable
//! and the indices, and finds the part itself.
//!
//! Textures and samplers are passed in the same way, since naga can neither store to a parameter nor pass an
//! element of an array.

use std::collections::HashMap;

use naga::front::Typifier;
use naga::proc::{ResolveContext, TypeResolution};
use naga::{
    AddressSpace, Arena, Block, Expression, Function, FunctionArgument, GlobalVariable, Handle, Module,
    Range, Scalar, Span, Statement, Type, TypeInner,
};

use crate::fault::{Result, require};
use crate::limits;
use crate::rewrite::{Expr, for_each_statement, rewrite};

/// The way from a variable to the part that an argument points to.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    root: Root,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Global(Handle<GlobalVariable>),
    /// A pointer that is passed, to a whole variable of this type.
    Passed(Handle<Type>, AddressSpace),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Fixed(u32),
    /// An index that is passed.
    Passed(Scalar),
}

/// A function, with a path for each argument that cannot be passed as it is.
type Variant = (Handle<Function>, Vec<Option<Path>>);

/// The module has not been validated. A call that is wrong is left as it is, for the validator to report.
pub(super) fn specialise(module: &mut Module) -> Result<()> {
    let spaces = |function: &Function| -> Vec<_> {
        function.arguments.iter().map(|argument| space(module, argument.ty)).collect()
    };
    let functions: Vec<_> =
        module.functions.iter().map(|(handle, function)| (handle, spaces(function))).collect();
    if functions.iter().flat_map(|(_, spaces)| spaces).all(Option::is_none) {
        return Ok(());
    }
    let mut specialiser = Specialiser { module, functions: Arena::new(), copies: HashMap::new(), size: 0 };
    // These are kept even if nothing calls them, so that their errors show.
    for (handle, spaces) in
        functions.into_iter().filter(|(_, spaces)| spaces.iter().flatten().all(is_passable))
    {
        specialiser.copy((handle, vec![None; spaces.len()]), 0)?;
    }
    for index in 0..specialiser.module.entry_points.len() {
        let mut function = std::mem::take(&mut specialiser.module.entry_points[index].function);
        specialiser.redirect_calls(&mut function, 0)?;
        specialiser.module.entry_points[index].function = function;
    }
    module.functions = specialiser.functions;
    Ok(())
}

/// Where a parameter of this type points to, if it is a pointer, a texture or a sampler.
fn space(module: &Module, parameter: Handle<Type>) -> Option<AddressSpace> {
    match module.types[parameter].inner {
        TypeInner::Image { .. } | TypeInner::Sampler { .. } | TypeInner::BindingArray { .. } => {
            Some(AddressSpace::Handle)
        }
        ref other => other.pointer_space(),
    }
}

fn is_passable(space: &AddressSpace) -> bool {
    matches!(space, AddressSpace::Function | AddressSpace::Private)
}

struct Specialiser<'m> {
    /// It keeps the old functions to the end.
    module: &'m mut Module,
    /// The new ones, each after those that it calls.
    functions: Arena<Function>,
    copies: HashMap<Variant, Handle<Function>>,
    /// Expressions and calls in the copies that have paths.
    size: usize,
}

impl Specialiser<'_> {
    fn copy(&mut self, variant: Variant, depth: usize) -> Result<Handle<Function>> {
        if let Some(&copy) = self.copies.get(&variant) {
            return Ok(copy);
        }
        let (mut function, span) =
            (self.module.functions[variant.0].clone(), self.module.functions.get_span(variant.0));
        if variant.1.iter().any(Option::is_some) {
            self.follow_paths(&mut function, &variant.1);
            self.size += function.expressions.len() + function.local_variables.len();
            for_each_statement(&mut function.body, &mut |_| self.size += 1);
        }
        for (used, limit, what) in [
            (self.size, 4 * limits::OPERATIONS, "has more operations"),
            (depth, limits::INLINED_NESTING, "nests calls deeper"),
        ] {
            require!(
                used <= limit,
                Kernel,
                span,
                "with every call inlined, the module {what} than the limit ({limit})"
            );
        }
        self.redirect_calls(&mut function, depth)?;
        let copy = self.functions.append(function, span);
        self.copies.insert(variant, copy);
        Ok(copy)
    }

    /// Replaces each argument that has a path with what the path needs passed.
    fn follow_paths(&mut self, function: &mut Function, paths: &[Option<Path>]) {
        let (mut arguments, mut firsts) = (Vec::new(), Vec::new());
        for (argument, path) in function.arguments.drain(..).zip(paths) {
            firsts.push(arguments.len() as u32);
            let Some(Path { root, steps }) = path else {
                arguments.push(argument);
                continue;
            };
            let root = if let Root::Passed(base, space) = *root {
                Some(TypeInner::Pointer { base, space })
            } else {
                None
            };
            let indices = steps.iter().filter_map(|step| {
                if let Step::Passed(scalar) = *step { Some(TypeInner::Scalar(scalar)) } else { None }
            });
            arguments.extend(root.into_iter().chain(indices).map(|inner| {
                let ty = self.module.types.insert(Type { name: None, inner }, Span::UNDEFINED);
                FunctionArgument { name: None, ty, binding: None }
            }));
        }
        function.arguments = arguments;

        let mut prologue = Block::new();
        function.named_expressions.clear();
        rewrite(function, |arena, expression, _, span| {
            let &Expression::FunctionArgument(index) = expression else { return None };
            let mut passed = (firsts[index as usize]..).map(Expression::FunctionArgument);
            let Some(Path { root, steps }) = &paths[index as usize] else {
                return Some(arena.append(passed.next()?, span));
            };
            let root = if let Root::Global(global) = *root {
                Expression::GlobalVariable(global)
            } else {
                passed.next()?
            };
            let mut base = arena.append(root, span);
            for step in steps {
                let part = match *step {
                    Step::Fixed(index) => Expression::AccessIndex { base, index },
                    Step::Passed(_) => Expression::Access { base, index: arena.append(passed.next()?, span) },
                };
                base = arena.append(part, span);
                prologue.push(Statement::Emit(Range::new_from_bounds(base, base)), span);
            }
            Some(base)
        });
        function.body.splice(0..0, prologue);
    }

    /// Has each call go to the copy that fits its arguments.
    fn redirect_calls(&mut self, caller: &mut Function, depth: usize) -> Result<()> {
        let (mut body, mut types, mut calls) =
            (std::mem::take(&mut caller.body), Typifier::new(), Vec::new());
        for_each_statement(&mut body, &mut |statement| {
            if let Statement::Call { function, arguments, .. } = statement {
                let (mut paths, parameters) = (Vec::new(), &self.module.functions[*function].arguments);
                for (index, argument) in std::mem::take(arguments).into_iter().enumerate() {
                    let found = parameters
                        .get(index)
                        .and_then(|parameter| self.path(caller, &mut types, argument, parameter.ty));
                    let (path, passed) =
                        found.map_or((None, vec![argument]), |(path, passed)| (Some(path), passed));
                    arguments.extend(passed);
                    paths.push(path);
                }
                paths.resize(parameters.len(), None);
                calls.push((*function, paths));
            }
        });
        let mut copies = calls
            .into_iter()
            .map(|variant| self.copy(variant, depth + 1))
            .collect::<Result<Vec<_>>>()?
            .into_iter();
        for_each_statement(&mut body, &mut |statement| {
            if let Statement::Call { function, result, .. } = statement
                && let Some(copy) = copies.next()
            {
                *function = copy;
                result
                    .iter()
                    .for_each(|&result| *caller.expressions.get_mut(result) = Expression::CallResult(copy));
            }
        });
        caller.body = body;
        Ok(())
    }

    /// The path of an argument that needs one, and what to pass in its place.
    fn path(
        &self,
        caller: &Function,
        types: &mut Typifier,
        argument: Expr,
        parameter: Handle<Type>,
    ) -> Option<(Path, Vec<Expr>)> {
        let module = &*self.module;
        let space = space(module, parameter)?;
        let context = ResolveContext::with_locals(module, &caller.local_variables, &caller.arguments);
        types.grow(argument, &caller.expressions, &context).ok()?;
        if !module.compare_types(&types[argument], &TypeResolution::Handle(parameter)) {
            return None;
        }
        let (mut at, mut steps, mut passed) = (argument, Vec::new(), Vec::new());
        let root = loop {
            let (base, step) = match caller.expressions[at] {
                Expression::AccessIndex { base, index } => (base, Step::Fixed(index)),
                Expression::Access { base, index } => {
                    passed.push(index);
                    (base, Step::Passed(types.get(index, &module.types).scalar()?))
                }
                Expression::GlobalVariable(global) => break Root::Global(global),
                _ => {
                    let &TypeInner::Pointer { base, space } = types.get(at, &module.types) else {
                        return None;
                    };
                    passed.push(at);
                    break Root::Passed(base, space);
                }
            };
            steps.push(step);
            at = base;
        };
        steps.reverse();
        passed.reverse();
        (!steps.is_empty() || !is_passable(&space)).then_some((Path { root, steps }, passed))
    }
}
