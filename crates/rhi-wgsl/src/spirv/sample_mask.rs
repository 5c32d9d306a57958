//! Makes `sample_mask` the array of one word that Vulkan asks for. naga declares the word alone.

use std::collections::{HashMap, HashSet};

use spirv::{BuiltIn, Decoration, Op};

use super::words::{Words, instructions};

pub(super) fn wrap(module: &[u32]) -> Vec<u32> {
    let (mut out, mut decorated, mut pointees) = (Words::after(module), HashSet::new(), HashMap::new());
    // For each mask, the type of a pointer to its word, and the word's index.
    let mut masks = HashMap::new();
    for (op, operands) in instructions(module) {
        let mut operands = operands.to_vec();
        match (op, &mut *operands) {
            (Op::Decorate, &mut [id, decoration, value])
                if [decoration, value] == [Decoration::BuiltIn as u32, BuiltIn::SampleMask as u32] =>
            {
                decorated.insert(id);
            }
            (Op::TypePointer, &mut [id, _, pointee]) => _ = pointees.insert(id, pointee),
            (Op::Variable, &mut [ref mut ty, id, class]) if decorated.contains(&id) => {
                let ([zero, one, array, pointer], word) = ([(); 4].map(|()| out.new_id()), pointees[ty]);
                out.write(Op::Constant, &[word, zero, 0]);
                out.write(Op::Constant, &[word, one, 1]);
                out.write(Op::TypeArray, &[array, word, one]);
                out.write(Op::TypePointer, &[pointer, class, array]);
                masks.insert(id, (std::mem::replace(ty, pointer), zero));
            }
            (Op::Load, [_, _, pointer]) | (Op::Store, [pointer, _]) => {
                if let Some(&(ty, zero)) = masks.get(pointer) {
                    let word = out.new_id();
                    out.write(Op::AccessChain, &[ty, word, std::mem::replace(pointer, word), zero]);
                }
            }
            _ => {}
        }
        out.write(op, &operands);
    }
    out.finish()
}
