//! Branches, calls, barriers and waits.

use super::operation::Type;
use super::{Decoder, Instruction, bits, simple};
use crate::fault::Result;
use crate::wave::{State, VCC, Wave};
use crate::{Fault, FaultKind};

impl Decoder<'_> {
    pub(super) fn sopp(&mut self, word: u32) -> Result<Instruction> {
        let opcode = bits(word, 16, 7);
        let target = self.next_pc().wrapping_add_signed(4 * i64::from(word as i16));
        let branch = |taken: fn(&Wave) -> bool| {
            simple(move |wave| wave.pc = if taken(wave) { target } else { wave.pc })
        };
        let instruction = match opcode {
            // s_nop, s_waitcnt, s_sleep, s_setprio
            0x00 | 0x0c | 0x0e | 0x0f => return Ok(simple(|_| ())),
            // s_set_gpr_idx_off
            0x1c => return Ok(simple(|wave| wave.indexed = 0)),
            0x01 => simple(|wave| wave.state = State::Ended),
            0x02 => branch(|_| true),
            0x04 => branch(|wave| !wave.scc),
            0x05 => branch(|wave| wave.scc),
            0x06 => branch(|wave| wave.pair(VCC) == 0),
            0x07 => branch(|wave| wave.pair(VCC) != 0),
            0x08 => branch(|wave| wave.exec() == 0),
            0x09 => branch(|wave| wave.exec() != 0),
            0x0a => simple(|wave| wave.state = State::AtBarrier),
            0x12 => {
                return Err(Fault::new(FaultKind::Trap, format!("the kernel ran s_trap {}", word as u16)));
            }
            _ => return Err(self.unknown_opcode("SOPP", opcode)),
        };
        self.ends_block = true;
        Ok(instruction)
    }

    /// `s_getpc_b64`, `s_setpc_b64` and `s_swappc_b64`.
    pub(super) fn call(&mut self, target: Option<u32>, link: Option<u32>) -> Result<Instruction> {
        let target = target.map(|field| self.scalar(field, Type::Unsigned(64))).transpose()?;
        let link = link.map(|field| self.sgprs(field, 2)).transpose()?;
        self.ends_block = true;
        Ok(simple(move |wave| {
            let next = target.map_or(wave.pc, |target| target.read(wave));
            if let Some(link) = link {
                wave.set_pair(link, wave.pc);
            }
            wave.pc = next;
        }))
    }
}
