//! The formats of scalar arithmetic.

use super::operand::{Scalar, registers};
use super::operation::{ScalarOp, Type};
use super::{Decoder, Instruction, bits, scalar_ops, simple};
use crate::fault::Result;
use crate::wave::{EXEC, M0, SGPRS};

/// An operand's field, or a number that is part of the instruction.
#[derive(Clone, Copy)]
enum Source {
    Field(u32),
    Immediate(u32),
}

use Source::{Field, Immediate};

impl Decoder<'_> {
    pub(super) fn sop2(&mut self, word: u32) -> Result<Instruction> {
        let opcode = bits(word, 23, 7);
        let op = scalar_ops::sop2(opcode).ok_or_else(|| self.unknown_opcode("SOP2", opcode))?;
        self.compute(op, [Field(bits(word, 0, 8)), Field(bits(word, 8, 8))], bits(word, 16, 7))
    }

    /// Each of these is another format's operation on the destination and a constant.
    pub(super) fn sopk(&mut self, word: u32) -> Result<Instruction> {
        let (opcode, register) = (bits(word, 23, 5), bits(word, 16, 7));
        let (old, constant) = (Field(register), Immediate(word as i16 as u32));
        let (op, sources) = match opcode {
            0x00 => (scalar_ops::sop1(0x00), [constant, old]),
            0x02..=0x07 => (scalar_ops::sopc(opcode - 2), [old, constant]),
            0x08..=0x0d => (scalar_ops::sopc(opcode - 2), [old, Immediate(bits(word, 0, 16))]),
            0x0e => (scalar_ops::sop2(0x02), [old, constant]),
            0x0f => (scalar_ops::sop2(0x24), [old, constant]),
            _ => (None, [old; 2]),
        };
        self.compute(op.ok_or_else(|| self.unknown_opcode("SOPK", opcode))?, sources, register)
    }

    pub(super) fn sop1(&mut self, word: u32) -> Result<Instruction> {
        let (source, opcode, destination) = (bits(word, 0, 8), bits(word, 8, 8), bits(word, 16, 7));
        match opcode {
            0x1c => self.call(None, Some(destination)),
            0x1d => self.call(Some(source), None),
            0x1e => self.call(Some(source), Some(destination)),
            0x20..=0x27 => self.save_exec(opcode, source, destination),
            0x2a..=0x2d => self.move_relative(opcode, source, destination),
            _ => {
                let op = scalar_ops::sop1(opcode).ok_or_else(|| self.unknown_opcode("SOP1", opcode))?;
                self.compute(op, [Field(source), Field(destination)], destination)
            }
        }
    }

    pub(super) fn sopc(&mut self, word: u32) -> Result<Instruction> {
        let (a, b, opcode) = (bits(word, 0, 8), bits(word, 8, 8), bits(word, 16, 7));
        // s_set_gpr_idx_on
        if opcode == 0x11 {
            let (index, mode) = (self.scalar(a, Type::Unsigned(32))?, b & 0xf);
            return Ok(simple(move |wave| {
                wave.sgprs[M0] = wave.sgprs[M0] & !0xf0ff | mode << 12 | index.read(wave) as u32 & 0xff;
                wave.indexed = mode;
            }));
        }
        let op = scalar_ops::sopc(opcode).ok_or_else(|| self.unknown_opcode("SOPC", opcode))?;
        self.compute(op, [Field(a), Field(b)], 0)
    }

    fn compute(&mut self, op: ScalarOp, sources: [Source; 2], destination: u32) -> Result<Instruction> {
        let mut inputs = [Scalar::Scc; 3];
        for ((input, &of), source) in inputs.iter_mut().zip(op.inputs).zip(sources) {
            *input = match source {
                Field(field) => self.scalar(field, of)?,
                Immediate(value) => Scalar::Constant(value.into()),
            };
        }
        let count = op.number.map_or(0, registers);
        let ([a, b, c], destination) = (inputs, self.sgprs(destination, count)?);
        Ok(simple(move |wave| {
            let (number, flag) = (op.run)([a.read(wave), b.read(wave), c.read(wave), 0]);
            match count {
                0 => {}
                1 => wave.sgprs[destination] = number as u32,
                _ => wave.set_pair(destination, number),
            }
            wave.scc = if op.flag { flag } else { wave.scc };
        }))
    }

    /// `s_and_saveexec_b64` and its like, which are in the order of `s_and_b64` and its like.
    fn save_exec(&mut self, opcode: u32, source: u32, destination: u32) -> Result<Instruction> {
        let op =
            scalar_ops::sop2(0x0d + 2 * (opcode - 0x20)).expect("the table has the eight logic operations");
        let (source, saved) = (self.scalar(source, Type::Unsigned(64))?, self.sgprs(destination, 2)?);
        Ok(simple(move |wave| {
            let old = wave.exec();
            let (new, any) = (op.run)([source.read(wave), old, 0, 0]);
            wave.set_pair(saved, old);
            wave.set_pair(EXEC, new);
            wave.scc = any;
        }))
    }

    /// `s_movrels` and `s_movreld`, which add `M0` to the source's or the destination's number.
    fn move_relative(&mut self, opcode: u32, source: u32, destination: u32) -> Result<Instruction> {
        let (count, to_indexed) = (1 + opcode as usize % 2, opcode >= 0x2c);
        let value = self.scalar(source, Type::Unsigned(32 * count as u32))?;
        let base = self.sgprs(if to_indexed { destination } else { source }, count)?;
        let destination = self.sgprs(destination, count)?;
        Ok(simple(move |wave| {
            // The compiler may index out of range and ignore the result, so that is no fault.
            let indexed = Some(base + wave.sgprs[M0] as usize).filter(|first| first + count <= SGPRS);
            if !to_indexed {
                wave.sgprs.copy_within(indexed.map_or(0..count, |first| first..first + count), destination);
            } else if let Some(first) = indexed {
                let value = value.read(wave);
                wave.sgprs[first..][..count].copy_from_slice(&[value as u32, (value >> 32) as u32][..count]);
            }
        }))
    }
}
