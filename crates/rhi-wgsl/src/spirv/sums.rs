//! Keeps a driver from regrouping sums of floats, which would undo a compensated sum such as Kahan's.
//!
//! The decoration that does so also keeps it from fusing a product with a sum. So that is done here.

use std::collections::{HashMap, HashSet};

use spirv::{Decoration, GlslStd450Op, Op};

use super::words::{Id, Words, instructions};

pub(super) fn keep_order(module: &[u32]) -> Vec<u32> {
    let (mut out, all) = (Words::after(module), instructions(module));
    let sums =
        all.iter().filter(|(op, _)| matches!(op, Op::FAdd | Op::FSub)).map(|(_, operands)| operands[1]);
    let (mut sums, mut glsl) = (Some(Vec::from_iter(sums)), 0);
    let (mut sizes, mut products, mut scaled) =
        (HashMap::new(), HashMap::<Id, [Id; 2]>::new(), HashSet::new());
    for (op, operands) in all {
        match (op, operands) {
            // naga imports only this set, in every module.
            (Op::ExtInstImport, &[id, ..]) => glsl = id,
            // Decorations stand before the types, and every module with a sum declares one of these first.
            (Op::TypeVoid | Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeSampler, _) => {
                for sum in sums.take().into_iter().flatten() {
                    out.write(Op::Decorate, &[sum, Decoration::NoContraction as u32]);
                }
            }
            (Op::TypeVector, &[ty, _, size]) => _ = sizes.insert(ty, size as usize),
            (Op::FMul | Op::VectorTimesScalar, &[_, id, left, right]) => {
                products.insert(id, [left, right]);
                scaled.extend((op == Op::VectorTimesScalar).then_some(id));
            }
            (Op::FAdd | Op::FSub, &[ty, id, left, right])
                if let Some(product) = [right, left].into_iter().find(|side| products.contains_key(side)) =>
            {
                let mut define = |op: Op, parts: &[Id]| {
                    let id = out.new_id();
                    out.write(op, &[&[ty, id], parts].concat());
                    id
                };
                let ([mut first, mut second], mut addend) =
                    (products[&product], if product == right { left } else { right });
                if scaled.contains(&product) {
                    second = define(Op::CompositeConstruct, &vec![second; sizes[&ty]]);
                }
                if op == Op::FSub {
                    let subtracted = if product == right { &mut first } else { &mut addend };
                    *subtracted = define(Op::FNegate, &[*subtracted]);
                }
                out.write(Op::ExtInst, &[ty, id, glsl, GlslStd450Op::Fma as u32, first, second, addend]);
                continue;
            }
            _ => {}
        }
        out.write(op, operands);
    }
    out.finish()
}
