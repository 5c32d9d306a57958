//! Uniform buffers and push constants, as plain words.
//!
//! Vulkan has rules for these that WGSL's types do not meet. In a uniform buffer an array's stride is a multiple of 16, and
//! an index into push constants must be the same for all invocations. So a uniform buffer is an array of *rows* of four words.
//! The bytes after its last whole row are members of their own, and so is each word of the push constants.

use spirv::{Capability, Decoration, GlslStd450Op, Op, StorageClass};

use super::memory::bind;
use super::writer::{Id, Writer};
use crate::fault::{Result, Span, check_limit};
use crate::ir::{Address, Memory, Space};
use crate::limits;
use crate::types::Scalar::{F16, U32};

#[derive(Clone, Copy)]
pub(super) struct Words {
    id: Id,
    class: StorageClass,
    rows: u32,
    /// Bytes. If they end in the middle of a word, the last member is an `f16`.
    size: u32,
}

impl Words {
    pub(super) fn declare(w: &mut Writer, memory: &Memory, is_used: bool) -> Result<Self> {
        let (class, rows, size) = match memory.space {
            Space::Constants => (StorageClass::PushConstant, 0, memory.size.next_multiple_of(4)),
            _ if !is_used => (StorageClass::Uniform, 0, 4),
            _ => (StorageClass::Uniform, memory.size / 16, memory.size),
        };
        let words = (size - 16 * rows).div_ceil(4) as usize;
        check_limit(words, limits::MEMBERS, Span::UNDEFINED, "the `immediate` variable has more words")?;
        let row = w.vector(U32, 4);
        let mut members = Vec::from_iter((rows > 0).then(|| (w.array(row, Some(rows), Some(16)), 0)));
        members.extend(
            (16 * rows..size).step_by(4).map(|at| (w.scalar(if size - at < 4 { F16 } else { U32 }), at)),
        );
        if size % 4 != 0 {
            w.need(Capability::UniformAndStorageBuffer16BitAccess);
        }
        let block = w.structure(&members, true);
        w.decorate(block, Decoration::Block, &[]);
        let id = w.variable(class, block, None);
        if let Space::Buffer { location, .. } = memory.space {
            bind(w, id, location);
        }
        Ok(Self { id, class, rows, size })
    }

    /// `indices` are the values of those of the address, and are in range.
    pub(super) fn load(self, w: &mut Writer, address: &Address, indices: &[Id]) -> Id {
        let (ty, mut place) = (address.ty, Place { address, indices, offset: address.offset });
        let word = self.word(w, &place);
        match ty.size() {
            2 => {
                let (pair, half) = (w.vector(F16, 2), place.digit(w, 2, Some(2)));
                let pair = w.value(Op::Bitcast, pair, &[word]);
                w.op(Op::VectorExtractDynamic, F16, &[pair, half])
            }
            4 if !ty.is_float() => word,
            4 => w.op(Op::Bitcast, ty, &[word]),
            _ => {
                place.offset += 4;
                let words = [word, self.word(w, &place)];
                let pair = w.join(U32, &words);
                w.op(Op::Bitcast, ty, &[pair])
            }
        }
    }

    /// The word that holds a byte. Of several members that may be it, one is selected.
    fn word(self, w: &mut Writer, place: &Place<'_>) -> Id {
        let (first, last, in_rows) = (place.offset / 4, place.last() / 4, 4 * self.rows);
        let mut value = (first < in_rows).then(|| {
            let mut steps = [w.word(0), place.digit(w, 16, None), place.digit(w, 4, Some(4))];
            if last >= in_rows {
                let last_row = w.word(self.rows - 1);
                steps[1] = w.glsl(GlslStd450Op::UMin, U32, &[steps[1], last_row]);
            }
            self.read(w, &steps, false)
        });
        for word in first.max(in_rows)..=last {
            let member = w.word(word - in_rows + u32::from(self.rows > 0));
            let own = self.read(w, &[member], self.size - 4 * word < 4);
            value = Some(value.map_or(own, |other| {
                let wanted = place.digit(w, 4, None);
                let is_wanted = w.with(Op::IEqual, U32, wanted, word);
                w.select(U32, is_wanted, own, other)
            }));
        }
        value.expect("the byte lies in a row or after them")
    }

    fn read(self, w: &mut Writer, steps: &[Id], is_half: bool) -> Id {
        let ty = w.scalar(if is_half { F16 } else { U32 });
        let pointer = w.chain(self.class, ty, self.id, steps);
        let value = w.value(Op::Load, ty, &[pointer]);
        if is_half { w.call(crate::ir::Func::F16Bits, F16, U32, &[value]) } else { value }
    }
}

/// A byte: `offset`, plus each index times its stride.
struct Place<'a> {
    address: &'a Address,
    indices: &'a [Id],
    offset: u32,
}

impl Place<'_> {
    /// The furthest that it can be.
    fn last(&self) -> u32 {
        self.offset
            + self
                .address
                .indices
                .iter()
                .map(|index| (index.count.unwrap_or(1) - 1) * index.stride)
                .sum::<u32>()
    }

    /// Its position in units of `unit` bytes, modulo `base`. It is a constant wherever the strides allow.
    fn digit(&self, w: &mut Writer, unit: u32, base: Option<u32>) -> Id {
        let terms = self.address.indices.iter().map(|index| index.stride).zip(self.indices);
        let terms =
            Vec::from_iter(terms.filter(|(stride, _)| base.is_none_or(|base| stride % (unit * base) != 0)));
        if terms.is_empty() {
            return w.word(self.offset / unit % base.unwrap_or(u32::MAX));
        }
        let common = if terms.iter().all(|(stride, _)| stride % unit == 0) { unit } else { 1 };
        let start = w.word(self.offset / common);
        let sum = terms.into_iter().fold(start, |sum, (stride, &index)| {
            let step = w.with(Op::IMul, U32, index, stride / common);
            w.op(Op::IAdd, U32, &[sum, step])
        });
        let units = w.with(Op::ShiftRightLogical, U32, sum, (unit / common).ilog2());
        base.map_or(units, |base| w.with(Op::BitwiseAnd, U32, units, base - 1))
    }
}
