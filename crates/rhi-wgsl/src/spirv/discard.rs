//! Keeps a discarded fragment running, for its neighbours' derivatives. naga would end it at once.
//!
//! As in WGSL, it writes nothing from then on, and it ends when the entry point returns. A loop may wait for a write
//! that never comes, or count on a `discard` to end it, so it also ends once it has skipped very many of those.

use naga::{
    AddressSpace, Arena, BinaryOperator as B, Block, Expression, GlobalVariable, Literal, Module, Scalar,
    Span, Statement, Type, TypeInner,
};

use crate::rewrite::{Expr, evaluate};

const MOST_SKIPPED: u32 = 4096;
const NOWHERE: Span = Span::UNDEFINED;

pub(super) fn defer(module: &mut Module) {
    let ty = module.types.insert(Type { name: None, inner: TypeInner::Scalar(Scalar::U32) }, NOWHERE);
    let (space, memory_decorations) = (AddressSpace::Private, naga::MemoryDecorations::empty());
    let skipped = GlobalVariable { name: None, space, binding: None, ty, init: None, memory_decorations };
    let skipped = module.global_variables.append(skipped, NOWHERE);

    let functions = module.functions.iter_mut().map(|(_, function)| (function, false));
    for (function, is_entry) in functions.chain([(&mut module.entry_points[0].function, true)]) {
        let arena = &mut function.expressions;
        let skipped = arena.append(Expression::GlobalVariable(skipped), NOWHERE);
        let mut rewriter = DiscardRewriter { arena, globals: &module.global_variables, skipped, is_entry };
        rewriter.block(&mut function.body, false);
        if is_entry {
            rewriter.end_past(0, &mut function.body);
        }
    }
}

struct DiscardRewriter<'a> {
    arena: &'a mut Arena<Expression>,
    globals: &'a Arena<GlobalVariable>,
    /// Points to the count of `discard`s and writes that have been skipped. It is 0 in a live fragment.
    skipped: Expr,
    is_entry: bool,
}

impl DiscardRewriter<'_> {
    /// SPIR-V lets nothing end a fragment in a `continuing` block.
    fn block(&mut self, block: &mut Block, is_continuing: bool) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            match &mut statement {
                // An atomic, and the store that holds its result.
                Statement::Block(inner)
                    if matches!(inner[..], [Statement::Atomic { result: Some(_), .. }, _]) =>
                {
                    statement = self.if_live(statement, block)
                }
                Statement::Block(inner) => self.block(inner, is_continuing),
                Statement::If { accept, reject, .. } => {
                    [accept, reject].into_iter().for_each(|inner| self.block(inner, is_continuing))
                }
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| self.block(&mut case.body, is_continuing))
                }
                Statement::Loop { body, continuing, .. } => {
                    self.block(body, is_continuing);
                    self.block(continuing, true);
                    if !is_continuing {
                        let rest = std::mem::take(body);
                        self.end_past(MOST_SKIPPED, body);
                        body.extend_block(rest);
                    }
                }
                Statement::Return { .. } if self.is_entry => self.end_past(0, block),
                Statement::Kill => statement = Statement::Block(self.skip()),
                &mut Statement::Store { pointer, .. } if !self.is_buffer(pointer) => {}
                Statement::Store { .. } | Statement::Atomic { .. } | Statement::ImageStore { .. } => {
                    statement = self.if_live(statement, block)
                }
                _ => {}
            }
            block.push(statement, span);
        }
    }

    /// No pointer into a buffer is passed to a function any more.
    fn is_buffer(&self, pointer: Expr) -> bool {
        match self.arena[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => self.is_buffer(base),
            Expression::GlobalVariable(global) => self.globals[global].binding.is_some(),
            _ => false,
        }
    }

    fn skipped(&mut self, op: B, number: u32, block: &mut Block) -> Expr {
        let left = evaluate(self.arena, block, Expression::Load { pointer: self.skipped });
        let right = evaluate(self.arena, block, Expression::Literal(Literal::U32(number)));
        evaluate(self.arena, block, Expression::Binary { op, left, right })
    }

    fn skip(&mut self) -> Block {
        let mut block = Block::new();
        let value = self.skipped(B::Add, 1, &mut block);
        block.push(Statement::Store { pointer: self.skipped, value }, NOWHERE);
        block
    }

    fn if_live(&mut self, write: Statement, block: &mut Block) -> Statement {
        let condition = self.skipped(B::Equal, 0, block);
        Statement::If { condition, accept: Block::from_vec(vec![write]), reject: self.skip() }
    }

    fn end_past(&mut self, most: u32, block: &mut Block) {
        let (condition, accept) =
            (self.skipped(B::Greater, most, block), Block::from_vec(vec![Statement::Kill]));
        block.push(Statement::If { condition, accept, reject: Block::new() }, NOWHERE);
    }
}
