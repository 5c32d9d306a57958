//! Writes zero values as ordinary constants. spirv-opt, which SwiftShader runs, folds integer arithmetic wrongly on a
//! vector that has an `OpConstantNull` among its components.

use std::collections::HashMap;

use spirv::Op;

use super::words::{Id, Words, instructions};

/// Longer arrays stay null. The optimiser splits none of more than 100 elements.
const MAX_ELEMENTS: u32 = 128;

#[derive(Default)]
struct Zeros {
    /// How each type's zero is written: the instruction, and its literal words or the types of its parts.
    recipes: HashMap<Id, (Op, Vec<u32>)>,
    written: HashMap<Id, Id>,
}

impl Zeros {
    fn write(&mut self, out: &mut Words, ty: Id, id: Id) {
        let (op, mut parts) = self.recipes.get(&ty).cloned().unwrap_or((Op::ConstantNull, Vec::new()));
        for part in parts.iter_mut().filter(|_| op == Op::ConstantComposite) {
            if !self.written.contains_key(part) {
                let id = out.new_id();
                self.write(out, *part, id);
            }
            *part = self.written[part];
        }
        out.write(op, &[vec![ty, id], parts].concat());
        self.written.insert(ty, id);
    }
}

pub(super) fn spell_out(module: &[u32]) -> Vec<u32> {
    let (mut out, mut zeros, mut numbers) = (Words::after(module), Zeros::default(), HashMap::new());
    for (op, operands) in instructions(module) {
        let repeated = |part: Id, count: u32| Some((Op::ConstantComposite, vec![part; count as usize]));
        let recipe = match (op, operands) {
            (Op::ConstantNull, &[ty, id]) => {
                zeros.write(&mut out, ty, id);
                continue;
            }
            (Op::Constant, &[_, id, value]) => numbers.insert(id, value).and(None),
            (Op::TypeBool, _) => Some((Op::ConstantFalse, Vec::new())),
            (Op::TypeInt, &[_, bits, _]) => Some((Op::Constant, vec![0; bits.div_ceil(32) as usize])),
            (Op::TypeVector, &[_, part, count]) => repeated(part, count),
            (Op::TypeArray, &[_, part, count]) => numbers
                .get(&count)
                .filter(|&&count| count <= MAX_ELEMENTS)
                .and_then(|&count| repeated(part, count)),
            (Op::TypeStruct, [_, parts @ ..]) => Some((Op::ConstantComposite, parts.to_vec())),
            _ => None,
        };
        zeros.recipes.extend(recipe.map(|recipe| (operands[0], recipe)));
        out.write(op, operands);
    }
    out.finish()
}
