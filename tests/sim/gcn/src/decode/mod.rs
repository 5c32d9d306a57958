//! Turns machine code into closures, one straight block at a time and once a dispatch.
//!
//! The `_ops` modules are the tables of what each opcode computes. The others take instructions apart.

mod access;
mod control;
mod float;
mod operand;
mod operation;
mod scalar;
mod scalar_ops;
mod transfer;
mod vector;
mod vector_ops;
mod vector_unit;

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::descriptor::Descriptor;
use crate::fault::Result;
use crate::memory::Spaces;
use crate::wave::{LANES, Lanes, Wave};
use crate::{Fault, FaultKind, Memory};

/// A longer run of instructions is cut, so that the step limit also ends one that has no branch.
const LONGEST_BLOCK: usize = 256;

type Instruction = Box<dyn Fn(&mut Wave, &mut Spaces<'_>, &mut Latches) -> Result<()>>;

/// Room for an instruction's operands and results, kept so that none has to clear its own.
struct Latches {
    inputs: [Lanes; 4],
    outputs: [Lanes; 2],
    data: [u8; 16 * LANES],
}

/// Instructions with their addresses, of which only the last may branch.
struct Block {
    instructions: Vec<(u64, Instruction)>,
    end: u64,
}

/// The part of a kernel that waves have reached.
pub(crate) struct Code<'a> {
    kernel: &'a Descriptor,
    blocks: FxHashMap<u64, Block>,
    latches: Latches,
}

impl Code<'_> {
    pub(crate) fn new(kernel: &Descriptor) -> Code<'_> {
        let latches = Latches { inputs: [[0; LANES]; 4], outputs: [[0; LANES]; 2], data: [0; 16 * LANES] };
        Code { kernel, blocks: FxHashMap::default(), latches }
    }

    /// Runs `wave` up to its next branch, and returns the number of instructions.
    pub(crate) fn run_block(&mut self, wave: &mut Wave, spaces: &mut Spaces<'_>) -> Result<u64> {
        let block = match self.blocks.entry(wave.pc) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Block::decode(self.kernel, spaces.global, wave.pc)),
        };
        wave.pc = block.end;
        for (pc, instruction) in &block.instructions {
            instruction(wave, spaces, &mut self.latches).map_err(|fault| Fault { pc: *pc, ..fault })?;
        }
        Ok(block.instructions.len() as u64)
    }
}

impl Block {
    fn decode(kernel: &Descriptor, memory: &mut dyn Memory, start: u64) -> Block {
        let mut block = Block { instructions: Vec::new(), end: start };
        let mut ended = false;
        while !ended && block.instructions.len() < LONGEST_BLOCK {
            let mut decoder = Decoder { kernel, memory, pc: block.end, words: Vec::new(), ends_block: false };
            // The fault waits for its turn, so that the instructions before it still run.
            let instruction = decoder.instruction().unwrap_or_else(|fault| {
                decoder.ends_block = true;
                Box::new(move |_, _, _| Err(fault.clone()))
            });
            block.instructions.push((block.end, instruction));
            (block.end, ended) = (decoder.next_pc(), decoder.ends_block);
        }
        block
    }
}

/// Reads one instruction.
struct Decoder<'a> {
    kernel: &'a Descriptor,
    memory: &'a mut dyn Memory,
    pc: u64,
    words: Vec<u32>,
    ends_block: bool,
}

impl Decoder<'_> {
    fn instruction(&mut self) -> Result<Instruction> {
        let word = self.word(0)?;
        if word >> 30 == 0b11 {
            self.word(1)?;
        }
        match word >> 23 {
            0x000..=0x0ff => self.vop_short(word),
            0x100..=0x15f => self.sop2(word),
            0x160..=0x17c => self.sopk(word),
            0x17d => self.sop1(word),
            0x17e => self.sopc(word),
            0x17f => self.sopp(word),
            0x180..=0x187 => self.smem(word, self.words[1]),
            0x1a0..=0x1a6 => self.vop3(word, self.words[1]),
            0x1a7 => self.vop3p(word, self.words[1]),
            0x1b0..=0x1b7 => self.ds(word, self.words[1]),
            0x1b8..=0x1bf => self.flat(word, self.words[1]),
            0x1c0..=0x1c7 => self.mubuf(word, self.words[1]),
            _ => Err(self.unknown("its format")),
        }
    }

    /// The instruction's first or second word. The second of a short format is its literal.
    fn word(&mut self, index: usize) -> Result<u32> {
        if index == self.words.len() {
            let (address, mut bytes) = (self.next_pc(), [0; 4]);
            self.memory
                .fetch(address, &mut bytes)
                .map_err(|reason| Fault::memory(address, false, &reason))?;
            self.words.push(u32::from_le_bytes(bytes));
        }
        Ok(self.words[index])
    }

    fn next_pc(&self) -> u64 {
        self.pc.wrapping_add(4 * self.words.len() as u64)
    }

    /// The encoding is written as `llvm-objdump` writes it.
    fn unknown(&self, what: &str) -> Fault {
        let words: Vec<_> = self.words.iter().map(|word| format!("{word:08X}")).collect();
        let message = format!("instruction {}: the interpreter does not know {what}", words.join(" "));
        Fault::new(FaultKind::Instruction, message)
    }

    fn unknown_opcode(&self, format: &str, opcode: u32) -> Fault {
        self.unknown(&format!("{format} opcode {opcode:#x}"))
    }

    fn refuse_if(&self, present: bool, what: &str) -> Result<()> {
        if present { Err(self.unknown(what)) } else { Ok(()) }
    }
}

/// An instruction that changes only registers, and cannot fail.
fn simple(effect: impl Fn(&mut Wave) + 'static) -> Instruction {
    Box::new(move |wave, _, _| {
        effect(wave);
        Ok(())
    })
}

/// The `count` bits of `word` from `first` on.
pub(crate) fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

pub(crate) fn bit(word: u32, index: u32) -> bool {
    bits(word, index, 1) != 0
}

/// The low `count` bits of `value`, as a signed number.
fn signed(value: u64, count: u32) -> i64 {
    (value << (64 - count)) as i64 >> (64 - count)
}
