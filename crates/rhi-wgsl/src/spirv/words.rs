//! Reading what naga has written, and writing it again with changes.

use spirv::Op;

const HEADER: usize = 5;
/// The header's word that exceeds every id.
const BOUND: usize = 3;

pub(super) type Id = u32;

/// Each instruction with its operands.
pub(crate) fn instructions(module: &[u32]) -> Vec<(Op, &[u32])> {
    let (mut instructions, mut rest) = (Vec::new(), &module[HEADER..]);
    while let Some(&first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at((first >> 16) as usize);
        instructions
            .push((Op::from_u32(first & 0xffff).expect("naga writes known instructions"), &instruction[1..]));
    }
    instructions
}

/// A module that is being written.
pub(super) struct Words(Vec<u32>);

impl Words {
    /// Starts with the header of `module`, whose ids are taken.
    pub(super) fn after(module: &[u32]) -> Self {
        Self(module[..HEADER].to_vec())
    }

    pub(super) fn new_id(&mut self) -> Id {
        self.0[BOUND] += 1;
        self.0[BOUND] - 1
    }

    pub(super) fn write(&mut self, op: Op, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
    }

    pub(super) fn finish(self) -> Vec<u32> {
        self.0
    }
}
