//! Takes the offsets and strides off the types of workgroup memory. Vulkan forbids them there, and naga gives
//! them to every array and structure.
//!
//! A buffer may have the same type, so workgroup memory gets a twin with no decorations. A value that is
//! loaded or stored whole is converted between the two.

use std::collections::{HashMap, HashSet};

use spirv::{Op, StorageClass};

use super::words::{Words, instructions};

/// `module` is what naga has written.
pub(super) fn unlayout(module: &[u32]) -> Vec<u32> {
    let (instructions, mut out) = (instructions(module), Words::after(module));

    // A type comes after its parts, so going backwards meets each after all that contain it.
    let (mut in_workgroup, mut twins) = (HashSet::new(), HashMap::new());
    for &(op, operands) in instructions.iter().rev() {
        match (op, operands) {
            (Op::TypePointer, &[_, class, ty]) if class == StorageClass::Workgroup as u32 => {
                in_workgroup.insert(ty);
            }
            (Op::TypeArray | Op::TypeStruct, &[id, ref parts @ ..]) if in_workgroup.contains(&id) => {
                twins.insert(id, out.new_id());
                in_workgroup.extend(parts.iter().copied());
            }
            _ => {}
        }
    }

    // The twin that each pointer, and each type of pointer, now leads to.
    let mut pointees = HashMap::new();
    for (op, operands) in instructions {
        match (op, operands) {
            (Op::TypeArray | Op::TypeStruct, [id, ..]) if twins.contains_key(id) => {
                out.write(op, operands);
                out.write(op, &operands.iter().map(|id| *twins.get(id).unwrap_or(id)).collect::<Vec<_>>());
            }
            (Op::TypePointer, &[id, class, ty])
                if class == StorageClass::Workgroup as u32
                    && let Some(&twin) = twins.get(&ty) =>
            {
                pointees.insert(id, twin);
                out.write(op, &[id, class, twin]);
            }
            (Op::Variable | Op::AccessChain, &[ty, id, ..]) if let Some(&twin) = pointees.get(&ty) => {
                pointees.insert(id, twin);
                out.write(op, operands);
            }
            (Op::Load, &[ty, id, pointer]) if let Some(&twin) = pointees.get(&pointer) => {
                let loaded = out.new_id();
                out.write(op, &[twin, loaded, pointer]);
                out.write(Op::CopyLogical, &[ty, id, loaded]);
            }
            (Op::Store, &[pointer, value]) if let Some(&twin) = pointees.get(&pointer) => {
                let converted = out.new_id();
                out.write(Op::CopyLogical, &[twin, converted, value]);
                out.write(op, &[pointer, converted]);
            }
            _ => out.write(op, operands),
        }
    }
    out.finish()
}
