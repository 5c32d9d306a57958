//! Takes the offsets and strides off the types of workgroup memory. Vulkan forbids them there, and naga gives
//! them to every array and structure.
//!
//! A buffer may have the same type, so workgroup memory gets a twin with no decorations. A value that is
//! loaded or stored whole is converted between the two.

use std::collections::HashMap;

use spirv::{Op, StorageClass};

const HEADER: usize = 5;
/// The header's word that exceeds every id.
const BOUND: usize = 3;

/// `module` is what naga has written.
pub(super) fn unlayout(module: &[u32]) -> Vec<u32> {
    let (mut instructions, mut rest) = (Vec::new(), &module[HEADER..]);
    while let Some(&first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at((first >> 16) as usize);
        instructions
            .push((Op::from_u32(first & 0xffff).expect("naga writes known instructions"), &instruction[1..]));
    }
    let mut out = module[..HEADER].to_vec();
    let mut ids = module[BOUND]..;
    let mut new_id = || ids.next().expect("ids do not run out");

    // A type comes after its parts, so going backwards meets each after all that contain it.
    let (mut in_workgroup, mut twins) = (vec![false; module[BOUND] as usize], HashMap::new());
    for &(op, operands) in instructions.iter().rev() {
        match (op, operands) {
            (Op::TypePointer, &[_, class, ty]) if class == StorageClass::Workgroup as u32 => {
                in_workgroup[ty as usize] = true
            }
            (Op::TypeArray | Op::TypeStruct, &[id, ref parts @ ..]) if in_workgroup[id as usize] => {
                twins.insert(id, new_id());
                parts.iter().for_each(|&part| in_workgroup[part as usize] = true);
            }
            _ => {}
        }
    }

    // The twin that each pointer, and each type of pointer, now leads to.
    let mut pointees = HashMap::new();
    let mut write = |op: Op, operands: &[u32]| {
        out.push((operands.len() as u32 + 1) << 16 | op as u32);
        out.extend(operands);
    };
    for (op, operands) in instructions {
        match (op, operands) {
            (Op::TypeArray | Op::TypeStruct, [id, ..]) if twins.contains_key(id) => {
                write(op, operands);
                write(op, &operands.iter().map(|id| *twins.get(id).unwrap_or(id)).collect::<Vec<_>>());
            }
            (Op::TypePointer, &[id, class, ty])
                if class == StorageClass::Workgroup as u32
                    && let Some(&twin) = twins.get(&ty) =>
            {
                pointees.insert(id, twin);
                write(op, &[id, class, twin]);
            }
            (Op::Variable | Op::AccessChain, &[ty, id, ..]) if let Some(&twin) = pointees.get(&ty) => {
                pointees.insert(id, twin);
                write(op, operands);
            }
            (Op::Load, &[ty, id, pointer]) if let Some(&twin) = pointees.get(&pointer) => {
                let loaded = new_id();
                write(op, &[twin, loaded, pointer]);
                write(Op::CopyLogical, &[ty, id, loaded]);
            }
            (Op::Store, &[pointer, value]) if let Some(&twin) = pointees.get(&pointer) => {
                let converted = new_id();
                write(Op::CopyLogical, &[twin, converted, value]);
                write(op, &[pointer, converted]);
            }
            _ => write(op, operands),
        }
    }
    out[BOUND] = new_id();
    out
}
