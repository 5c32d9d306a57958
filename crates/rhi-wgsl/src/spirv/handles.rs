//! Mends what naga says about images: the capabilities that they need, which of them differ between
//! invocations, and how a storage image is asked for its layers.

use std::collections::{BTreeSet, HashMap, HashSet};

use spirv::{Capability, Decoration, Op, StorageClass};

use super::words::{Id, Words, instructions};

/// As a literal string, which ends with a zero and fills whole words.
const EXTENSION: &[u8; 28] = b"SPV_EXT_descriptor_indexing\0";

#[derive(Default)]
struct HandleUses {
    /// The types, pointers and values that are storage images, or lead to such.
    storage: HashSet<Id>,
    /// The pointers and values that an index chooses at run time.
    chosen: BTreeSet<Id>,
    capabilities: BTreeSet<Capability>,
}

/// `divergent` says whether some index into an array of images or samplers may differ between invocations.
/// naga's own opinion of that is unsound, and it does not mark the operand that Vulkan looks at.
pub(super) fn mend(module: &[u32], divergent: bool) -> Vec<u32> {
    let instructions = instructions(module);
    let HandleUses { storage, mut chosen, capabilities } = uses(&instructions, divergent);
    let extension: Vec<_> = EXTENSION.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    if !divergent {
        chosen.clear();
    }
    let mut out = Words::after(module);
    capabilities.into_iter().for_each(|capability| out.write(Op::Capability, &[capability as u32]));
    for (op, operands) in instructions {
        match (op, operands) {
            (Op::Capability, &[capability]) if capability == Capability::ShaderNonUniform as u32 => {}
            (Op::Extension, name) if name == extension => {}
            (Op::Decorate, &[_, decoration]) if decoration == Decoration::NonUniform as u32 => {}
            // There is one of these, and it follows the extensions.
            (Op::ExtInstImport, _) if !chosen.is_empty() => {
                out.write(Op::Extension, &extension);
                out.write(op, operands);
            }
            // An array of images has a binding, so this is reached.
            (Op::Decorate, _) => {
                while let Some(id) = chosen.pop_first() {
                    out.write(Op::Decorate, &[id, Decoration::NonUniform as u32]);
                }
                out.write(op, operands);
            }
            (Op::ImageQuerySizeLod, &[ty, id, image, _]) if storage.contains(&image) => {
                out.write(Op::ImageQuerySize, &[ty, id, image]);
            }
            _ => out.write(op, operands),
        }
    }
    out.finish()
}

fn uses(instructions: &[(Op, &[u32])], divergent: bool) -> HandleUses {
    use Capability as C;
    let (mut uses, mut constants, mut variables) = (HandleUses::default(), HashSet::new(), HashMap::new());
    let HandleUses { storage, chosen, capabilities } = &mut uses;
    for &(op, operands) in instructions {
        match (op, operands) {
            (Op::TypeImage, &[id, _, _, _, _, _, 2, ..]) => _ = storage.insert(id),
            (Op::TypeArray, &[id, part, _]) | (Op::TypePointer, &[id, _, part])
                if storage.contains(&part) =>
            {
                storage.insert(id);
            }
            (Op::Constant, &[_, id, ..]) => _ = constants.insert(id),
            (Op::Variable, &[ty, id, class]) if class == StorageClass::UniformConstant as u32 => {
                variables.insert(id, storage.contains(&ty));
            }
            (Op::AccessChain, &[_, id, array, index])
                if !constants.contains(&index)
                    && let Some(&is_storage) = variables.get(&array) =>
            {
                let [uniform, other] = if is_storage {
                    [C::StorageImageArrayDynamicIndexing, C::StorageImageArrayNonUniformIndexing]
                } else {
                    [C::SampledImageArrayDynamicIndexing, C::SampledImageArrayNonUniformIndexing]
                };
                capabilities.insert(uniform);
                capabilities.extend([other, C::ShaderNonUniform].into_iter().filter(|_| divergent));
                chosen.insert(id);
            }
            (Op::Load | Op::SampledImage, &[ty, id, ref sources @ ..]) => {
                storage.extend(storage.contains(&ty).then_some(id));
                let sources = &sources[..if op == Op::Load { 1 } else { 2 }];
                chosen.extend(sources.iter().any(|source| chosen.contains(source)).then_some(id));
            }
            // Without this one, a device's limits allow a gather no offset.
            (Op::ImageGather | Op::ImageDrefGather, [_, _, _, _, _, _, ..]) => {
                capabilities.insert(C::ImageGatherExtended);
            }
            _ => {}
        }
    }
    uses
}
