//! The formats of memory instructions: where each lane's access goes.

use super::operand::Scalar;
use super::operation::Type;
use super::transfer::{Access, Registers};
use super::{Decoder, Instruction, bit, bits, signed, simple};
use crate::descriptor::ADD_LANE_ID;
use crate::fault::Result;
use crate::memory::{Addresses, Space};
use crate::wave::{LANES, Wave};
use crate::{Fault, FaultKind};

/// `ds_bpermute_b32`: each lane reads the lane that its address names, or 0 from an inactive one.
const BPERMUTE: u32 = 0x3f;
const ZERO: Scalar = Scalar::Constant(0);

/// Adds `base` to a vector register, or to a pair if `wide`. An address in a segment wraps at 32 bits.
fn offset(wave: &Wave, space: Space, vgpr: Option<usize>, wide: bool, base: u64) -> Addresses {
    let mut at = Addresses { space, lanes: [0; LANES] };
    if let Some(vgpr) = vgpr {
        wave.read(vgpr, wide, &mut at.lanes);
    }
    at.lanes.iter_mut().for_each(|address| *address = address.wrapping_add(base));
    at
}

impl Decoder<'_> {
    pub(super) fn smem(&mut self, word: u32, second: u32) -> Result<Instruction> {
        let count = match bits(word, 18, 8) {
            // s_load_dword to s_load_dwordx16
            opcode @ 0x00..=0x04 => 1 << opcode,
            // Cache control.
            0x20..=0x23 => return Ok(simple(|_| ())),
            opcode => return Err(self.unknown_opcode("SMEM", opcode)),
        };
        let (base, first) = (self.sgprs(2 * bits(word, 0, 6), 2)?, self.sgprs(bits(word, 6, 7), count)?);
        let (has_register, has_constant) = (bit(word, 14), bit(word, 17));
        let constant = if has_constant { signed(second.into(), 21) } else { 0 };
        let register = match (has_register, has_constant) {
            (false, true) => ZERO,
            (true, _) => Scalar::Register(bits(second, 25, 7) as usize),
            (false, false) => Scalar::Register(bits(second, 0, 7) as usize),
        };
        Ok(Box::new(move |wave, spaces, _| {
            let address =
                wave.pair(base).wrapping_add(register.read(wave)).wrapping_add_signed(constant) & !3;
            let words = &mut [[0; 4]; 16][..count];
            let read = spaces.global.read(address, words.as_flattened_mut());
            read.map_err(|reason| Fault::memory(address, false, &reason))?;
            for (sgpr, word) in wave.sgprs[first..].iter_mut().zip(words) {
                *sgpr = u32::from_le_bytes(*word);
            }
            Ok(())
        }))
    }

    pub(super) fn ds(&mut self, word: u32, second: u32) -> Result<Instruction> {
        self.refuse_if(bit(word, 16), "the global data share")?;
        let [address, data, more, result] = second.to_le_bytes().map(u32::from);
        let (opcode, address) = (bits(word, 17, 8), Some(self.vgprs(address, 1, false)?));
        if opcode == BPERMUTE {
            let (data, result) = (self.vgprs(data, 1, false)?, self.vgprs(result, 1, false)?);
            return Ok(simple(move |wave| {
                let from = offset(wave, Space::Group, address, false, bits(word, 0, 16).into()).lanes;
                let (offered, exec) = (wave.vgprs[data], wave.exec());
                wave.update(result, |lane, _| {
                    let source = from[lane] as usize / 4 % LANES;
                    offered[source] * (exec >> source & 1) as u32
                });
            }));
        }
        let (access, stride) = Access::of_ds(opcode).ok_or_else(|| self.unknown_opcode("DS", opcode))?;
        let at = move |wave: &Wave, bytes: u32| offset(wave, Space::Group, address, false, bytes.into());
        // ds_cmpst has the number to compare with first.
        let (data, compare) = if access.compares() { (more, data) } else { (data, more) };
        let registers = Registers { data, compare, result, accumulation: bit(word, 25) };
        let first = self.transfer(access, registers)?;
        let Some(stride) = stride else {
            return Ok(Box::new(move |wave, spaces, latches| {
                first.run(&at(wave, bits(word, 0, 16)), wave, spaces, latches)
            }));
        };
        let result = result + access.registers() as u32;
        let second = self.transfer(access, Registers { data: more, result, ..registers })?;
        Ok(Box::new(move |wave, spaces, latches| {
            // The first result may overwrite the address.
            let [one, other] = [0, 8].map(|field| at(wave, stride * bits(word, field, 8)));
            first.run(&one, wave, spaces, latches)?;
            second.run(&other, wave, spaces, latches)
        }))
    }

    pub(super) fn flat(&mut self, word: u32, second: u32) -> Result<Instruction> {
        self.refuse_if(bit(word, 13), "loads into group memory")?;
        let (space, constant, base) = match (bits(word, 14, 2), bits(second, 16, 7)) {
            (0, _) => (Space::Flat, bits(word, 0, 12).into(), None),
            (2, base) => (Space::Global, signed(word.into(), 13), Some(base).filter(|&base| base != 0x7f)),
            _ => return Err(self.unknown("scratch instructions")),
        };
        // With no scalar base, the whole address is in a pair of vector registers.
        let wide = base.is_none();
        let base = base.map_or(Ok(ZERO), |base| self.scalar(base, Type::Unsigned(64)))?;
        let address = Some(self.vgprs(bits(second, 0, 8), 1 + usize::from(wide), false)?);
        let access = self.buffer_or_flat("FLAT", word, bit(word, 16))?;
        let transfer = self.transfer(access, Registers::adjacent(access, second, bits(second, 24, 8)))?;
        Ok(Box::new(move |wave, spaces, latches| {
            let at = offset(wave, space, address, wide, base.read(wave).wrapping_add_signed(constant));
            transfer.run(&at, wave, spaces, latches)
        }))
    }

    pub(super) fn mubuf(&mut self, word: u32, second: u32) -> Result<Instruction> {
        // Cache control.
        if matches!(bits(word, 18, 7), 0x28 | 0x29 | 0x3e | 0x3f) {
            return Ok(simple(|_| ()));
        }
        self.refuse_if(bit(word, 13), "structured buffers")?;
        self.refuse_if(bit(word, 16), "loads into group memory")?;
        let address = bit(word, 12).then(|| self.vgprs(bits(second, 0, 8), 1, false)).transpose()?;
        let resource = self.sgprs(4 * bits(second, 16, 5), 4)?;
        let start = self.scalar(bits(second, 24, 8), Type::Unsigned(32))?;
        let access = self.buffer_or_flat("MUBUF", word, bit(word, 14))?;
        let transfer = self.transfer(access, Registers::adjacent(access, second, bits(second, 8, 8)))?;
        let structured = self.unknown("structured buffers");
        Ok(Box::new(move |wave, spaces, latches| {
            let (start, constant) = (u64::from(start.read(wave) as u32), u64::from(bits(word, 0, 12)));
            let at = if wave.sgprs[resource + 3] & ADD_LANE_ID != 0 {
                // The scalar offset, which is the stack pointer, counts the bytes of all lanes.
                offset(wave, Space::Private, address, false, start / LANES as u64 + constant)
            } else if wave.pair(resource) >> 48 == 0 {
                let (base, size) = (wave.pair(resource) + start, wave.sgprs[resource + 2].into());
                let at = offset(wave, Space::Global, address, false, base + constant);
                let end = wave.active().map(|lane| at.lanes[lane] - base + access.bytes as u64).max();
                if let Some(end) = end.filter(|&end| end > size) {
                    let message = format!("an access ends at byte {end}, outside the buffer ({size} bytes)");
                    return Err(Fault::new(FaultKind::Bounds, message));
                }
                at
            } else {
                return Err(structured.clone());
            };
            transfer.run(&at, wave, spaces, latches)
        }))
    }

    fn buffer_or_flat(&self, format: &str, word: u32, returns: bool) -> Result<Access> {
        let opcode = bits(word, 18, 7);
        Access::of_flat(opcode, returns).ok_or_else(|| self.unknown_opcode(format, opcode))
    }
}

impl Registers {
    /// As the flat and buffer formats have them: the number to compare with follows the data.
    fn adjacent(access: Access, second: u32, result: u32) -> Registers {
        let data = bits(second, 8, 8);
        Registers { data, compare: data + access.registers() as u32, result, accumulation: bit(second, 23) }
    }
}
