//! A last check, which trusts nothing that came before it, that no address can leave its memory.

use crate::fault::{Result, Span, require};
use crate::ir::{Address, Memory, Op, Program, Space, Stmt, walk};

pub(crate) fn verify(program: &Program) -> Result<()> {
    let mut sound = true;
    walk(&program.body, &mut |stmt| {
        if let Some(address) = stmt.address() {
            let memory = &program.memories[address.memory];
            sound &= fits(address, memory)
                && (!memory.is_constant() || matches!(stmt, Stmt::Let(_, Op::Load(..))));
        }
    });
    require!(
        sound,
        Kernel,
        Span::UNDEFINED,
        "an access cannot be shown to stay in bounds, which is a bug in CrossRHI"
    );
    Ok(())
}

/// Whether the address is aligned and inside the memory with each index at its largest. A runtime array's
/// further elements each add their stride to both.
fn fits(address: &Address, memory: &Memory) -> bool {
    let size = address.ty.size();
    let (mut spare_stride, alignment) = match memory.space {
        Space::Buffer { runtime, alignment, .. } => (runtime.map(|(_, stride)| stride), alignment),
        _ => (None, size),
    };
    let mut end = u128::from(address.offset) + u128::from(size);
    for index in &address.indices {
        match index.count {
            Some(count @ 1..) => end += u128::from(count - 1) * u128::from(index.stride),
            None if spare_stride.take() == Some(index.stride) => {}
            _ => return false,
        }
    }
    let steps = address.indices.iter().map(|index| index.stride);
    end <= memory.size.into()
        && steps.chain([address.offset, alignment]).all(|step| step.is_multiple_of(size))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Index, Scalar};
    use crate::types::Type;

    #[test]
    fn an_address_that_can_leave_its_memory_is_caught() {
        // struct { head: array<u32, 4>, tail: array<array<u32, 2>> }
        let memory = Memory {
            space: Space::Buffer {
                location: rhi_core::BindingLocation { set: 0, binding: 0 },
                is_uniform: false,
                writable: true,
                alignment: 4,
                runtime: Some((16, 8)),
            },
            size: 24,
            ty: Type::Void,
        };
        let check = |ty, offset, indices: &[(Option<u32>, u32)]| {
            let indices = indices
                .iter()
                .map(|&(count, stride)| Index { value: 0, count, stride, is_inside: false })
                .collect();
            fits(&Address { memory: 0, ty, offset, indices, token: None }, &memory)
        };
        assert!(check(Scalar::U32, 0, &[(Some(4), 4)]));
        assert!(check(Scalar::U32, 16, &[(None, 8), (Some(2), 4)]));
        assert!(!check(Scalar::U32, 16, &[(None, 8), (Some(3), 4)]), "past the element");
        assert!(!check(Scalar::U32, 16, &[(None, 12)]), "another stride");
        assert!(!check(Scalar::U32, 16, &[(None, 8), (None, 8)]), "two runtime indices");
        assert!(!check(Scalar::U32, 24, &[]), "past the end");
        assert!(!check(Scalar::U32, 2, &[]), "misaligned");
        assert!(!check(Scalar::U64, 0, &[]), "more aligned than the binding");
    }
}
