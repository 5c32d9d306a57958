//! The formats of vector arithmetic. Opcodes are numbered as in VOP3, which has nearly all of them.

use super::operand::{FIRST_VGPR, LITERAL, Scalar, registers};
use super::operation::{Type, VectorOp};
use super::vector_unit::{Destination, Field, Place, Source, Step};
use super::{Decoder, Instruction, bit, bits, simple, vector_ops};
use crate::fault::Result;
use crate::wave::{LANES, VCC};

const SDWA: u32 = 249;
const DPP: u32 = 250;
const VOP2: u32 = 0x100;
const VOP1: u32 = 0x140;
const MOV: u32 = 0x141;

/// Whether the destination is also the third source, as in `v_fmac_f32`.
fn accumulates(opcode: u32) -> bool {
    matches!(opcode, 0x104 | 0x116 | 0x137..=0x13b)
}

/// Whether this is a `v_cmpx`.
fn sets_exec(opcode: u32) -> bool {
    if opcode < 0x20 { opcode % 2 == 1 } else { opcode < VOP2 && bit(opcode, 4) }
}

/// The bytes or the word that a selector of SDWA names. `None` is the whole register.
fn selected(selector: u32, extend_sign: bool) -> Option<Field> {
    match selector {
        0..=3 => Some(Field { first: 8 * selector, width: 8, extend_sign }),
        4 | 5 => Some(Field { first: 16 * (selector - 4), width: 16, extend_sign }),
        _ => None,
    }
}

impl Decoder<'_> {
    /// VOP1, VOP2 and VOPC.
    pub(super) fn vop_short(&mut self, word: u32) -> Result<Instruction> {
        let (a, b, vdst) = (bits(word, 0, 9), FIRST_VGPR + bits(word, 9, 8), bits(word, 17, 8));
        let opcode = match bits(word, 25, 6) {
            0x3e => vdst,
            0x3f => VOP1 + bits(word, 9, 8),
            opcode => VOP2 + opcode,
        };
        let (opcode, fields) = match opcode {
            _ if a == SDWA => return self.sdwa(opcode, b, vdst),
            _ if a == DPP => return Err(self.word(1).map_or_else(|fault| fault, |_| self.unknown("DPP"))),
            0x142 => return self.read_lane(a, None, vdst),
            0x191 => return self.swap(a, vdst),
            0x192 => return self.move_accumulation(a, true, vdst, true),
            // v_madmk_f32 and v_madak_f32, as v_mac_f32.
            0x117 => (0x116, [a, LITERAL, b]),
            0x118 => (0x116, [a, b, LITERAL]),
            _ if accumulates(opcode) => (opcode, [a, b, FIRST_VGPR + vdst]),
            _ => (opcode, [a, b, VCC as u32]),
        };
        let op = self.operation(opcode, false)?;
        Ok(self.step(op, fields, vdst, false)?.alone(VCC, sets_exec(opcode)))
    }

    fn sdwa(&mut self, opcode: u32, b: u32, vdst: u32) -> Result<Instruction> {
        let word = self.word(1)?;
        let a = bits(word, 0, 8) + if bit(word, 23) { 0 } else { FIRST_VGPR };
        let b = b - if bit(word, 31) { FIRST_VGPR } else { 0 };
        let c = if accumulates(opcode) { FIRST_VGPR + vdst } else { VCC as u32 };
        let compares = opcode < VOP2;
        self.refuse_if(!compares && bits(word, 14, 2) != 0, "output modifiers")?;
        let clamp = !compares && bit(word, 13);
        let mut step = self.step(self.operation(opcode, clamp)?, [a, b, c], vdst, clamp)?;
        for (source, at) in step.sources.iter_mut().zip([16, 24]) {
            source.field = selected(bits(word, at, 3), bit(word, at + 3));
            (source.negate, source.abs) = (bit(word, at + 4), bit(word, at + 5));
        }
        step.destination.field = selected(bits(word, 8, 3), bits(word, 11, 2) == 1);
        step.destination.preserve = bits(word, 11, 2) == 2;
        let mask = if compares && bit(word, 15) { self.sgprs(bits(word, 8, 7), 2)? } else { VCC };
        Ok(step.alone(mask, sets_exec(opcode)))
    }

    pub(super) fn vop3(&mut self, word: u32, second: u32) -> Result<Instruction> {
        let (opcode, vdst, clamp) = (bits(word, 16, 10), bits(word, 0, 8), bit(word, 15));
        let [a, b, c] = [0, 9, 18].map(|at| bits(second, at, 9));
        self.refuse_if(bits(second, 27, 2) != 0, "output modifiers")?;
        let fields = match opcode {
            0x289 => return self.read_lane(a, Some(b), vdst),
            0x28a => return self.write_lane(a, b, vdst),
            _ if accumulates(opcode) => [a, b, FIRST_VGPR + vdst],
            _ => [a, b, c],
        };
        let mut step = self.step(self.operation(opcode, clamp)?, fields, vdst, clamp)?;
        // An operation with both kinds of result has its mask where the others have `abs` and `op_sel`.
        let (mask, modifiers) = match (step.op.number, step.op.flag) {
            (Some(_), true) => (bits(word, 8, 7), 0),
            (Some(_), false) => (0, word),
            (None, _) => (vdst, word),
        };
        for (index, source) in (0..3).zip(&mut step.sources) {
            (source.abs, source.negate) = (bit(modifiers, 8 + index), bit(second, 29 + index));
            source.field = bit(modifiers, 11 + index).then(|| Field::half(16, true));
        }
        match opcode {
            // Unlike the older ones, these leave the other half of the register alone.
            0x1f1.. if step.op.number.is_some_and(|of| of.bits() == 16) => {
                step.destination.field = Some(Field::half(16, bit(word, 14)));
                step.destination.preserve = true;
            }
            // v_mbcnt counts among the bits below a lane's own.
            0x28c | 0x28d => step.sources[2] = Source::new(Place::LowerLanes),
            _ => {}
        }
        Ok(step.alone(self.sgprs(mask, 2)?, sets_exec(opcode)))
    }

    pub(super) fn vop3p(&mut self, word: u32, second: u32) -> Result<Instruction> {
        let (opcode, vdst, clamp) = (bits(word, 16, 7), bits(word, 0, 8), bit(word, 15));
        let fields = [0, 9, 18].map(|at| bits(second, at, 9));
        // A bit for each source, for the low and for the high result.
        let select = [bits(word, 11, 3), bits(second, 27, 2) | bits(word, 14, 1) << 2];
        let negate = [bits(second, 29, 3), bits(word, 8, 3)];
        match opcode {
            // v_fma_mix, in which the high bits mean "is an f16" and "absolute".
            0x20..=0x22 => {
                let mut step = self.step(self.operation(0x380 + opcode, clamp)?, fields, vdst, clamp)?;
                for (index, source) in (0..).zip(&mut step.sources) {
                    if bit(select[1], index) {
                        *source = self.source(fields[index as usize], Type::Float(16))?;
                        (source.field, source.widen) = (Some(Field::half(16, bit(select[0], index))), true);
                    }
                    (source.negate, source.abs) = (bit(negate[0], index), bit(negate[1], index));
                }
                step.destination.field = (opcode != 0x20).then(|| Field::half(16, opcode == 0x22));
                step.destination.preserve = true;
                Ok(step.alone(VCC, false))
            }
            0x23..=0x2b => {
                self.refuse_if(select != [0, 7] || negate != [0, 0], "modifiers on dot products")?;
                Ok(self.step(self.operation(0x380 + opcode, clamp)?, fields, vdst, clamp)?.alone(VCC, false))
            }
            0x58 => self.move_accumulation(fields[0], true, vdst, false),
            0x59 => self.move_accumulation(fields[0], false, vdst, true),
            // v_pk_mov_b32 takes each half from another source.
            0x33 => {
                let half = |index: usize| ([fields[index]; 3], select[0] >> index, 0);
                self.packed(MOV, [half(0), half(1)], vdst, false)
            }
            _ => {
                let single =
                    vector_ops::unpacked(opcode).ok_or_else(|| self.unknown_opcode("VOP3P", opcode))?;
                self.packed(single, [0, 1].map(|half| (fields, select[half], negate[half])), vdst, clamp)
            }
        }
    }

    /// Runs an operation twice. Each half has its sources' fields, and their bits to select and to negate.
    fn packed(
        &mut self,
        opcode: u32,
        halves: [([u32; 3], u32, u32); 2],
        vdst: u32,
        clamp: bool,
    ) -> Result<Instruction> {
        let mut half = |high: bool| {
            let (fields, select, negate) = halves[usize::from(high)];
            let op = self.operation(opcode, clamp)?;
            let width = op.inputs[0].bits();
            let mut step = self.step(op, fields, vdst + u32::from(high && width == 32), clamp)?;
            for (index, source) in (0..).zip(&mut step.sources) {
                let (field, upper) = (fields[index as usize], bit(select, index));
                match source.place {
                    Place::Scalar(Scalar::Constant(_)) if width == 32 => {
                        source.field = Some(Field::half(32, upper));
                    }
                    _ if width == 32 => *source = self.source(field + u32::from(upper), Type::Float(32))?,
                    _ => source.field = Some(Field::half(16, upper)),
                }
                source.negate = bit(negate, index);
            }
            step.destination.field = (width == 16).then(|| Field::half(16, high));
            step.destination.preserve = true;
            Ok(step)
        };
        Ok(half(false)?.with(half(true)?))
    }

    fn operation(&self, opcode: u32, clamp: bool) -> Result<VectorOp> {
        let op = vector_ops::find(opcode).ok_or_else(|| self.unknown_opcode("VOP3", opcode))?;
        let floats = op.inputs.iter().chain(&op.number).any(|of| of.is_float());
        self.refuse_if(floats && !self.kernel.ieee_floats, "this kernel's rounding or denormal mode")?;
        if clamp && !op.number.is_some_and(Type::is_float) {
            return vector_ops::saturating(opcode).ok_or_else(|| self.unknown("clamping this result"));
        }
        Ok(op)
    }

    /// A step with no modifiers. A fourth input is `VCC`.
    fn step(&mut self, op: VectorOp, [a, b, c]: [u32; 3], vdst: u32, clamp: bool) -> Result<Step> {
        let inputs = [a, b, c, VCC as u32].into_iter().zip(op.inputs);
        let sources = inputs.map(|(field, &of)| self.source(field, of)).collect::<Result<_>>()?;
        let vgpr = op.number.map_or(Ok(0), |of| self.vgprs(vdst, registers(of), false))?;
        let clamp = clamp && op.number.is_some_and(Type::is_float);
        Ok(Step { op, sources, destination: Destination { vgpr, clamp, ..Destination::default() } })
    }

    fn source(&mut self, field: u32, of: Type) -> Result<Source> {
        Ok(Source::new(match field.checked_sub(FIRST_VGPR) {
            _ if of == Type::Flag => Place::Mask(self.scalar(field, Type::Unsigned(64))?),
            Some(vgpr) => Place::Vector { vgpr: self.vgprs(vgpr, registers(of), false)?, wide: of.is_wide() },
            None => Place::Scalar(self.scalar(field, of)?),
        }))
    }

    /// The register of a source that must be a vector.
    fn vector_source(&self, field: u32, accumulation: bool) -> Result<usize> {
        let vgpr = field.checked_sub(FIRST_VGPR).ok_or_else(|| self.unknown("a scalar as this source"))?;
        self.vgprs(vgpr, 1, accumulation)
    }

    fn move_accumulation(&mut self, a: u32, from: bool, vdst: u32, to: bool) -> Result<Instruction> {
        let mut step = self.step(self.operation(MOV, false)?, [a; 3], vdst, false)?;
        if from {
            step.sources[0].place = Place::Vector { vgpr: self.vector_source(a, true)?, wide: false };
        }
        step.destination.vgpr = self.vgprs(vdst, 1, to)?;
        Ok(step.alone(VCC, false))
    }

    fn swap(&self, a: u32, vdst: u32) -> Result<Instruction> {
        let (a, b) = (self.vector_source(a, false)?, self.vgprs(vdst, 1, false)?);
        Ok(simple(move |wave| {
            let (old_a, old_b) = (wave.vgprs[a], wave.vgprs[b]);
            wave.update(a, |lane, _| old_b[lane]);
            wave.update(b, |lane, _| old_a[lane]);
        }))
    }

    /// `v_readlane_b32`, or with no lane `v_readfirstlane_b32`.
    fn read_lane(&mut self, a: u32, lane: Option<u32>, sdst: u32) -> Result<Instruction> {
        let (vgpr, sgpr) = (self.vector_source(a, false)?, self.sgprs(sdst, 1)?);
        let lane = lane.map(|field| self.scalar(field, Type::Unsigned(32))).transpose()?;
        Ok(simple(move |wave| {
            let lane = lane.map_or(wave.exec().trailing_zeros().into(), |lane| lane.read(wave));
            wave.sgprs[sgpr] = wave.vgprs[vgpr][lane as usize % LANES];
        }))
    }

    fn write_lane(&mut self, a: u32, lane: u32, vdst: u32) -> Result<Instruction> {
        let (value, lane) = (self.scalar(a, Type::Unsigned(32))?, self.scalar(lane, Type::Unsigned(32))?);
        let vgpr = self.vgprs(vdst, 1, false)?;
        Ok(simple(move |wave| {
            let (lane, value) = (lane.read(wave) as usize % LANES, value.read(wave));
            wave.vgprs[vgpr][lane] = value as u32;
        }))
    }
}
