//! The decoded form of a kernel's code.

use crate::types::Type;

/// An index into a thread's registers.
pub(crate) type Reg = u32;

// Every kernel's registers start with these. The first four have an x, a y and a z.
pub(crate) const TID: Reg = 0;
pub(crate) const NTID: Reg = 3;
pub(crate) const CTAID: Reg = 6;
pub(crate) const NCTAID: Reg = 9;
pub(crate) const LANEID: Reg = 12;
pub(crate) const DYNAMIC_SHARED_SIZE: Reg = 13;
pub(crate) const DYNAMIC_SHARED_START: Reg = 14;
pub(crate) const ZERO: Reg = 15;
/// Takes the results that nothing reads.
pub(crate) const SINK: Reg = 16;
pub(crate) const FIXED_REGISTERS: usize = 17;

pub(crate) const WARP_SIZE: usize = 32;

/// A pure function of up to four operands, specialised to an instruction's type and modifiers.
pub(crate) type Function = Box<dyn Fn(u64, u64, u64, u64) -> u64 + Send + Sync>;

pub(crate) struct Instruction {
    /// The instruction runs only if this holds.
    pub(crate) guard: Condition,
    pub(crate) op: Op,
    pub(crate) line: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub(crate) reg: Reg,
    pub(crate) negated: bool,
}

impl Condition {
    pub(crate) const ALWAYS: Condition = Condition { reg: ZERO, negated: true };

    #[inline(always)]
    pub(crate) fn holds(self, registers: &[u64]) -> bool {
        (registers[self.reg as usize] & 1 == 1) != self.negated
    }
}

#[repr(u8)]
pub(crate) enum Op {
    Move {
        to: Reg,
        from: Reg,
    },
    Compute {
        to: Reg,
        from: [Reg; 4],
        function: Function,
    },
    /// Splits a value into `count` fields of `bits` bits, lowest first.
    Unpack {
        to: [Reg; 4],
        from: Reg,
        count: u8,
        bits: u8,
    },
    Load {
        to: [Reg; 4],
        access: Access,
    },
    Store {
        from: [Reg; 4],
        access: Access,
    },
    /// `function` takes the old value and the two operands, and gives the new value.
    Atomic {
        to: Reg,
        from: [Reg; 2],
        access: Access,
        function: Function,
    },
    Branch {
        target: usize,
    },
    Barrier {
        to: Reg,
        vote: Vote,
        condition: Condition,
    },
    Warp {
        mask: Reg,
        exchange: Exchange,
    },
    Trap,
    Exit,
}

/// `count` elements of type `ty`, at `base + offset`.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) space: Space,
    pub(crate) base: Reg,
    /// Whether the address wraps at 32 bits.
    pub(crate) narrow: bool,
    pub(crate) offset: i32,
    pub(crate) ty: Type,
    pub(crate) count: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl Space {
    pub(crate) const WINDOW_SIZE: u64 = 1 << 32;

    /// The generic address of this space's address 0. No process has memory up there.
    pub(crate) const fn window(self) -> u64 {
        match self {
            Space::Generic | Space::Global => 0,
            Space::Shared => 0xffff_f100_0000_0000,
            Space::Local => 0xffff_f200_0000_0000,
            Space::Const => 0xffff_f300_0000_0000,
            Space::Param => 0xffff_f400_0000_0000,
        }
    }
}

/// How the conditions of a group of threads combine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Count,
    Ballot,
}

/// What the lanes of a warp do once they have met.
#[derive(Clone, Copy)]
pub(crate) enum Exchange {
    Vote { to: Reg, vote: Vote, condition: Condition },
    Shuffle { to: Reg, in_range: Reg, mode: Shuffle, from: [Reg; 3] },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}
