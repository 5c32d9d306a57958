//! Runs vector arithmetic: gathers each lane's sources, applies the operation and places the result.

use half::f16;

use super::operand::Scalar;
use super::operation::{Type, VectorOp};
use super::{Instruction, Latches, float, signed};
use crate::wave::{EXEC, Lanes, M0, Wave};

/// Some bits of a register or a pair.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) first: u32,
    pub(super) width: u32,
    pub(super) extend_sign: bool,
}

impl Field {
    /// The low or the high number of a packed two.
    pub(super) fn half(width: u32, high: bool) -> Field {
        Field { first: if high { width } else { 0 }, width, extend_sign: false }
    }

    /// The field's bits at the bottom of `value`, extended to all 64.
    fn extend(self, value: u64) -> u64 {
        if self.extend_sign { signed(value, self.width) as u64 } else { value & !(u64::MAX << self.width) }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Vector {
        vgpr: usize,
        wide: bool,
    },
    Scalar(Scalar),
    /// Each lane gets its own bit.
    Mask(Scalar),
    /// Each lane gets a mask of the lanes before it.
    LowerLanes,
}

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) place: Place,
    pub(super) field: Option<Field>,
    /// Whether an `f16` stands in for the `f32` that the operation takes.
    pub(super) widen: bool,
    pub(super) abs: bool,
    pub(super) negate: bool,
}

impl Source {
    pub(super) fn new(place: Place) -> Source {
        Source { place, field: None, widen: false, abs: false, negate: false }
    }

    fn gather(&self, wave: &Wave, operand: usize, of: Type, into: &mut Lanes) {
        match self.place {
            Place::Vector { vgpr, wide } => {
                wave.read(indexed(wave, operand, vgpr, wide).unwrap_or(0), wide, into)
            }
            Place::Scalar(scalar) => into.fill(scalar.read(wave)),
            Place::Mask(mask) => {
                let mask = mask.read(wave);
                into.iter_mut().enumerate().for_each(|(lane, value)| *value = mask >> lane);
            }
            Place::LowerLanes => {
                into.iter_mut().enumerate().for_each(|(lane, value)| *value = (1 << lane) - 1)
            }
        }
        if let Some(field) = self.field {
            map(into, |value| field.extend(value >> field.first));
        }
        if self.widen {
            map(into, |value| f16::from_bits(value as u16).to_f32().to_bits().into());
        }
        if self.abs || self.negate {
            let [clear, flip] = [self.abs, self.negate].map(|set| u64::from(set) << (of.bits() - 1));
            map(into, |value| value & !clear ^ flip);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Destination {
    pub(super) vgpr: usize,
    /// Where the result goes, if not at the bottom with zeros above it.
    pub(super) field: Option<Field>,
    /// Whether the bits around the field stay.
    pub(super) preserve: bool,
    /// Whether a float result is held to the range from 0 to 1.
    pub(super) clamp: bool,
}

impl Destination {
    fn place(&self, wave: &mut Wave, of: Type, values: &mut Lanes) {
        let Some(vgpr) = indexed(wave, 3, self.vgpr, of.is_wide()) else { return };
        if self.clamp {
            map(values, |bits| float::saturate(bits, of.bits()));
        }
        let Some(field) = self.field else { return wave.write(vgpr, of.is_wide(), values) };
        let keep = if self.preserve { !(!(u64::MAX << field.width) << field.first) as u32 } else { 0 };
        wave.update(vgpr, |lane, old| old & keep | (field.extend(values[lane]) << field.first) as u32);
    }
}

/// The register that an operand means. Past the last one, a GPU reads `v0` and drops writes. That is no
/// fault, because the compiler may index out of range and then ignore the result.
fn indexed(wave: &Wave, operand: usize, vgpr: usize, wide: bool) -> Option<usize> {
    let vgpr = vgpr + if wave.indexed >> operand & 1 == 0 { 0 } else { wave.sgprs[M0] as usize & 0xff };
    (vgpr + usize::from(wide) < wave.vgprs.len()).then_some(vgpr)
}

fn map(lanes: &mut Lanes, change: impl Fn(u64) -> u64) {
    lanes.iter_mut().for_each(|value| *value = change(*value));
}

/// One operation with its operands. A packed instruction has two.
pub(super) struct Step {
    pub(super) op: VectorOp,
    pub(super) sources: Vec<Source>,
    pub(super) destination: Destination,
}

impl Step {
    fn compute(&self, wave: &Wave, inputs: &mut [Lanes; 4], output: &mut Lanes) -> u64 {
        for (operand, source) in self.sources.iter().enumerate() {
            source.gather(wave, operand, self.op.inputs[operand], &mut inputs[operand]);
        }
        (self.op.run)(inputs, output)
    }

    fn place(&self, wave: &mut Wave, output: &mut Lanes) {
        if let Some(of) = self.op.number {
            self.destination.place(wave, of, output);
        }
    }

    /// The flags, if there are any, go to the scalar pair `mask`, and to `EXEC` too if `sets_exec`.
    pub(super) fn alone(self, mask: usize, sets_exec: bool) -> Instruction {
        Box::new(move |wave, _, Latches { inputs, outputs: [output, _], .. }| {
            let flags = self.compute(wave, inputs, output) & wave.exec();
            self.place(wave, output);
            if self.op.flag {
                wave.set_pair(mask, flags);
            }
            if sets_exec {
                wave.set_pair(EXEC, flags);
            }
            Ok(())
        })
    }

    /// Both steps read their sources before either writes.
    pub(super) fn with(self, other: Step) -> Instruction {
        Box::new(move |wave, _, Latches { inputs, outputs: [low, high], .. }| {
            self.compute(wave, inputs, low);
            other.compute(wave, inputs, high);
            self.place(wave, low);
            other.place(wave, high);
            Ok(())
        })
    }
}
