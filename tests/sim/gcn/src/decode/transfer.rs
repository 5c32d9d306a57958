//! What the memory opcodes move between vector registers and memory.

use super::{Decoder, Latches, float, signed};
use crate::fault::Result;
use crate::memory::{Addresses, Atomic, Spaces};
use crate::wave::{LANES, Wave};

/// The part of a register that a number of 1 or 2 bytes is in.
#[derive(Clone, Copy)]
enum Part {
    Whole,
    Low,
    High,
}

#[derive(Clone, Copy)]
enum Kind {
    Load { extend_sign: bool, part: Part },
    Store(Part),
    Atomic { update: Update, returns: bool },
}

#[derive(Clone, Copy, PartialEq)]
enum Update {
    Swap,
    CompareSwap,
    Add,
    Sub,
    MinSigned,
    Min,
    MaxSigned,
    Max,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    AddFloat,
    MinFloat,
    MaxFloat,
}

use Part::{High, Low, Whole};
use Update::*;

impl Update {
    fn kind(self) -> Atomic {
        match self {
            Add | Swap | CompareSwap => Atomic::AddOrSwap,
            AddFloat | MinFloat | MaxFloat => Atomic::Float,
            _ => Atomic::Integer,
        }
    }

    fn apply(self, bytes: usize, inputs: [u64; 3]) -> u64 {
        // Extending the sign keeps the order of signed and of unsigned numbers.
        let [old, x, compare] = inputs.map(|bits| signed(bits, 8 * bytes as u32) as u64);
        let floats = |f: fn(f64, f64) -> f64| match bytes {
            4 => (f(f32::from_bits(old as u32).into(), f32::from_bits(x as u32).into()) as f32)
                .to_bits()
                .into(),
            _ => f(f64::from_bits(old), f64::from_bits(x)).to_bits(),
        };
        match self {
            Swap => x,
            CompareSwap if old == compare => x,
            CompareSwap => old,
            Add => old.wrapping_add(x),
            Sub => old.wrapping_sub(x),
            MinSigned => (old as i64).min(x as i64) as u64,
            Min => old.min(x),
            MaxSigned => (old as i64).max(x as i64) as u64,
            Max => old.max(x),
            And => old & x,
            Or => old | x,
            Xor => old ^ x,
            Increment if old >= x => 0,
            Increment => old + 1,
            Decrement => old.wrapping_sub(1).min(x),
            AddFloat => floats(|a, b| a + b),
            MinFloat => floats(float::min),
            MaxFloat => floats(float::max),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    kind: Kind,
    pub(super) bytes: usize,
}

fn load(bytes: u32, extend_sign: bool, part: Part) -> Access {
    Access { kind: Kind::Load { extend_sign, part }, bytes: bytes as usize }
}

fn store(bytes: u32, part: Part) -> Access {
    Access { kind: Kind::Store(part), bytes: bytes as usize }
}

fn atomic(bytes: u32, update: Update, returns: bool) -> Access {
    Access { kind: Kind::Atomic { update, returns }, bytes: bytes as usize }
}

/// The loads into half a register, from `ubyte_d16` to `short_d16_hi`.
fn load_half(index: u32) -> Access {
    load(1 + index / 4, index / 2 == 1, [Low, High][index as usize % 2])
}

impl Access {
    /// The flat, global and buffer formats share their opcodes.
    pub(super) fn of_flat(opcode: u32, returns: bool) -> Option<Access> {
        const UPDATES: [Update; 13] =
            [Swap, CompareSwap, Add, Sub, MinSigned, Min, MaxSigned, Max, And, Or, Xor, Increment, Decrement];
        Some(match opcode {
            0x10..=0x13 => load(1 + (opcode - 0x10) / 2, opcode % 2 == 1, Whole),
            0x14..=0x17 => load(4 * (opcode - 0x13), false, Whole),
            0x18..=0x1b => store(1 + (opcode - 0x18) / 2, [Low, High][opcode as usize % 2]),
            0x1c..=0x1f => store(4 * (opcode - 0x1b), Whole),
            0x20..=0x25 => load_half(opcode - 0x20),
            0x40..=0x4c => atomic(4, UPDATES[opcode as usize - 0x40], returns),
            0x4d => atomic(4, AddFloat, returns),
            0x4f..=0x51 => atomic(8, [AddFloat, MinFloat, MaxFloat][opcode as usize - 0x4f], returns),
            0x60..=0x6c => atomic(8, UPDATES[opcode as usize - 0x60], returns),
            _ => return None,
        })
    }

    /// An opcode that makes two accesses comes with the bytes that its offsets count.
    pub(super) fn of_ds(opcode: u32) -> Option<(Access, Option<u32>)> {
        let bytes = if opcode & 0x40 == 0 { 4 } else { 8 };
        let stride = |st64: bool| Some(if st64 { 64 * bytes } else { bytes });
        let access = match opcode {
            0x0e | 0x0f | 0x4e | 0x4f => return Some((store(bytes, Whole), stride(opcode % 2 == 1))),
            0x37 | 0x38 | 0x77 | 0x78 => return Some((load(bytes, false, Whole), stride(opcode & 8 != 0))),
            0x0d | 0x4d => store(bytes, Whole),
            0x1e | 0x1f => store(opcode - 0x1d, Low),
            0x54 | 0x55 => store(opcode - 0x53, High),
            0xde | 0xdf => store(4 * (opcode - 0xdb), Whole),
            0x36 | 0x76 => load(bytes, false, Whole),
            0x39..=0x3c => load(1 + (opcode - 0x39) / 2, opcode % 2 == 1, Whole),
            0x56..=0x5b => load_half(opcode - 0x56),
            0xfe | 0xff => load(4 * (opcode - 0xfb), false, Whole),
            0x00..0x80 => {
                let update = match (opcode & 0x1f, bytes) {
                    (0x00, _) => Add,
                    (0x01, _) => Sub,
                    (index @ 0x03..=0x0b, _) => {
                        [Increment, Decrement, MinSigned, MaxSigned, Min, Max, And, Or, Xor]
                            [index as usize - 3]
                    }
                    (0x0d, _) => Swap,
                    (0x10, _) => CompareSwap,
                    (0x12, _) => MinFloat,
                    (0x13, _) => MaxFloat,
                    (0x15, 4) | (0x1c, 8) => AddFloat,
                    _ => return None,
                };
                atomic(bytes, update, opcode & 0x20 != 0)
            }
            _ => return None,
        };
        Some((access, None))
    }

    pub(super) fn registers(self) -> usize {
        self.bytes.div_ceil(4)
    }

    pub(super) fn compares(self) -> bool {
        matches!(self.kind, Kind::Atomic { update: CompareSwap, .. })
    }
}

/// The fields that name an access's registers. It need not use them all.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) data: u32,
    pub(super) compare: u32,
    pub(super) result: u32,
    pub(super) accumulation: bool,
}

/// An access, with the first register of each of its operands.
pub(super) struct Transfer {
    access: Access,
    data: usize,
    compare: usize,
    result: usize,
}

impl Decoder<'_> {
    pub(super) fn transfer(&self, access: Access, fields: Registers) -> Result<Transfer> {
        let (gives, takes) = match access.kind {
            Kind::Load { .. } => (false, true),
            Kind::Store(_) => (true, false),
            Kind::Atomic { returns, .. } => (true, returns),
        };
        let check = |used, first| {
            if used { self.vgprs(first, access.registers(), fields.accumulation) } else { Ok(0) }
        };
        Ok(Transfer {
            access,
            data: check(gives, fields.data)?,
            compare: check(access.compares(), fields.compare)?,
            result: check(takes, fields.result)?,
        })
    }
}

impl Transfer {
    pub(super) fn run(
        &self,
        at: &Addresses,
        wave: &mut Wave,
        spaces: &mut Spaces<'_>,
        latches: &mut Latches,
    ) -> Result<()> {
        let (bytes, count) = (self.access.bytes, self.access.registers());
        let data = &mut latches.data[..bytes * LANES];
        match self.access.kind {
            Kind::Load { .. } if bytes >= 4 => {
                spaces.transfer(wave, at, data, false)?;
                let words = data.as_chunks().0;
                for index in 0..count {
                    wave.update(self.result + index, |lane, _| {
                        u32::from_le_bytes(words[lane * count + index])
                    });
                }
            }
            Kind::Load { extend_sign, part } => {
                spaces.transfer(wave, at, data, false)?;
                wave.update(self.result, |lane, old| {
                    // A single byte is read twice, and then the copy is cut off.
                    let raw = u16::from_le_bytes([data[lane * bytes], data[lane * bytes + bytes - 1]]);
                    let value = signed(raw.into(), 8 * bytes as u32) as u32;
                    let value = if extend_sign { value } else { value & !(u32::MAX << (8 * bytes)) };
                    match part {
                        Whole => value,
                        Low => old & 0xffff_0000 | value & 0xffff,
                        High => old & 0xffff | value << 16,
                    }
                });
            }
            Kind::Store(Whole) => {
                let words = data.as_chunks_mut().0;
                for (index, register) in wave.vgprs[self.data..][..count].iter().enumerate() {
                    (0..LANES).for_each(|lane| words[lane * count + index] = register[lane].to_le_bytes());
                }
                spaces.transfer(wave, at, data, true)?;
            }
            Kind::Store(part) => {
                let (register, first) = (&wave.vgprs[self.data], if matches!(part, High) { 2 } else { 0 });
                for byte in 0..bytes {
                    (0..LANES).for_each(|lane| {
                        data[lane * bytes + byte] = register[lane].to_le_bytes()[first + byte]
                    });
                }
                spaces.transfer(wave, at, data, true)?;
            }
            Kind::Atomic { update, returns } => {
                let ([given, compare, ..], [olds, _]) = (&mut latches.inputs, &mut latches.outputs);
                wave.read(self.data, bytes == 8, given);
                wave.read(self.compare, bytes == 8, compare);
                for lane in wave.active() {
                    let apply = |old| update.apply(bytes, [old, given[lane], compare[lane]]);
                    olds[lane] = spaces.atomic(wave, at, lane, bytes, update.kind(), &apply)?;
                }
                if returns {
                    wave.write(self.result, bytes == 8, olds);
                }
            }
        }
        Ok(())
    }
}
