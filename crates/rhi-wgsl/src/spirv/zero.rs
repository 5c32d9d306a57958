//! Has all invocations clear workgroup memory together. naga would have one of them store each variable
//! whole, which a driver can take minutes to compile.

use naga::proc::IndexableLength;
use naga::{
    AddressSpace, Barrier, BinaryOperator as B, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, GlobalVariable, Handle, Literal, LocalVariable, Module, Scalar, Span, Statement, Type,
    TypeInner,
};

use crate::rewrite::{Expr, evaluate};

const INVOCATION_INDEX: Option<Binding> = Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex));

#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Each of this many elements.
    Each(u32),
}

pub(super) fn clear_workgroup_memory(module: &mut Module) {
    let shared = module.global_variables.iter().filter(|(_, global)| global.space == AddressSpace::WorkGroup);
    let shared: Vec<_> = shared.map(|(handle, global)| (handle, global.ty)).collect();
    if shared.is_empty() {
        return;
    }
    let word =
        module.types.insert(Type { name: None, inner: TypeInner::Scalar(Scalar::U32) }, Span::UNDEFINED);
    let mut function = std::mem::take(&mut module.entry_points[0].function);
    let counter =
        function.local_variables.append(LocalVariable { name: None, ty: word, init: None }, Span::UNDEFINED);
    let mut clearer = Clearer { module, function: &mut function, block: Block::new() };
    let (invocation_index, counter) =
        (clearer.invocation_index(word), clearer.append(Expression::LocalVariable(counter)));
    for (global, ty) in shared {
        clearer.clear(global, &mut Vec::new(), ty, [invocation_index, counter]);
    }
    clearer.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
    let prologue = clearer.block;
    function.body.splice(0..0, prologue);
    module.entry_points[0].function = function;
}

struct Clearer<'a> {
    module: &'a Module,
    function: &'a mut Function,
    block: Block,
}

impl Clearer<'_> {
    fn push(&mut self, statement: Statement) {
        self.block.push(statement, Span::UNDEFINED);
    }

    fn append(&mut self, expression: Expression) -> Expr {
        evaluate(&mut self.function.expressions, &mut self.block, expression)
    }

    fn with(&mut self, op: B, left: Expr, right: u32) -> Expr {
        let right = self.append(Expression::Literal(Literal::U32(right)));
        self.append(Expression::Binary { op, left, right })
    }

    /// The invocation's index, which an entry point may ask for only once.
    fn invocation_index(&mut self, word: Handle<Type>) -> Expr {
        for (at, argument) in (0..).zip(self.function.arguments.clone()) {
            if argument.binding == INVOCATION_INDEX {
                return self.append(Expression::FunctionArgument(at));
            }
            if let TypeInner::Struct { members, .. } = &self.module.types[argument.ty].inner
                && let Some(index) = members.iter().position(|member| member.binding == INVOCATION_INDEX)
            {
                let base = self.append(Expression::FunctionArgument(at));
                return self.append(Expression::AccessIndex { base, index: index as u32 });
            }
        }
        self.function.arguments.push(FunctionArgument { name: None, ty: word, binding: INVOCATION_INDEX });
        self.invocation_index(word)
    }

    /// Clears all the parts of `global` that `path` leads to, which have the type `ty`.
    fn clear(
        &mut self,
        global: Handle<GlobalVariable>,
        path: &mut Vec<Step>,
        ty: Handle<Type>,
        state: [Expr; 2],
    ) {
        let parts = match self.module.types[ty].inner {
            TypeInner::Struct { ref members, .. } => {
                (0..).map(Step::Member).zip(members.iter().map(|member| member.ty)).collect()
            }
            TypeInner::Array { base, size, .. } => match size.resolve(self.module.to_ctx()) {
                Ok(IndexableLength::Known(count)) => vec![(Step::Each(count), base)],
                _ => unreachable!("the lowering has sized workgroup memory"),
            },
            TypeInner::Atomic(scalar) => {
                let zero = Literal::zero(scalar).expect("an atomic is a number");
                return self.store_all(global, path, Expression::Literal(zero), state);
            }
            _ => return self.store_all(global, path, Expression::ZeroValue(ty), state),
        };
        for (step, part) in parts {
            path.push(step);
            self.clear(global, path, part, state);
            path.pop();
        }
    }

    /// `for (counter = invocation_index; counter < parts; counter += invocations) { part(counter) = zero; }`
    fn store_all(
        &mut self,
        global: Handle<GlobalVariable>,
        path: &[Step],
        zero: Expression,
        [invocation_index, counter]: [Expr; 2],
    ) {
        let mut parts: u32 =
            path.iter().map(|step| if let Step::Each(count) = *step { count } else { 1 }).product();
        self.push(Statement::Store { pointer: counter, value: invocation_index });
        let outer = std::mem::take(&mut self.block);

        let part = self.append(Expression::Load { pointer: counter });
        let done = self.with(B::GreaterEqual, part, parts);
        self.push(Statement::If {
            condition: done,
            accept: Block::from_vec(vec![Statement::Break]),
            reject: Block::new(),
        });
        let mut base = self.append(Expression::GlobalVariable(global));
        for &step in path {
            let access = match step {
                Step::Member(index) => Expression::AccessIndex { base, index },
                Step::Each(count) => {
                    parts /= count;
                    let whole = self.with(B::Divide, part, parts);
                    Expression::Access { base, index: self.with(B::Modulo, whole, count) }
                }
            };
            base = self.append(access);
        }
        let value = self.append(zero);
        self.push(Statement::Store { pointer: base, value });
        let next = self.with(B::Add, part, self.module.entry_points[0].workgroup_size.iter().product());
        self.push(Statement::Store { pointer: counter, value: next });

        let body = std::mem::replace(&mut self.block, outer);
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
    }
}
