//! Runs one thread's instructions, and checks its accesses.

use crate::program::{Access, Instruction, Op, Space};
use crate::{Fault, Kernel, Memory, POISON};

/// Four elements of eight bytes.
const LARGEST_ACCESS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// At the barrier or warp instruction with this index.
    Waiting(usize),
    Exited,
}

pub(super) struct Thread {
    pub(super) state: State,
    pub(super) registers: Vec<u64>,
    local: Vec<u8>,
    next: usize,
}

/// The memory that the threads of a block have in common.
pub(super) struct Spaces<'a> {
    pub(super) global: &'a mut dyn Memory,
    pub(super) shared: &'a mut [u8],
    pub(super) params: &'a [u8],
    pub(super) tables: &'a [u8],
}

impl Thread {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let (registers, local) = (kernel.registers.clone(), vec![POISON; kernel.local_size]);
        Thread { state: State::Ready, registers, local, next: 0 }
    }

    pub(super) fn restart(&mut self, registers: &[u64]) {
        self.registers.copy_from_slice(registers);
        self.local.fill(POISON);
        (self.state, self.next) = (State::Ready, 0);
    }

    /// Runs until the thread waits, exits or has jumped backwards `turn` times. Returns how often it did.
    pub(super) fn run(
        &mut self,
        code: &[Instruction],
        spaces: &mut Spaces<'_>,
        turn: u32,
    ) -> Result<u32, Fault> {
        let (registers, local) = (&mut self.registers[..], &mut self.local[..]);
        let (mut next, mut jumps) = (self.next, 0);
        self.state = loop {
            let instruction = &code[next];
            next += 1;
            if !instruction.guard.holds(registers) {
                continue;
            }
            match &instruction.op {
                Op::Move { to, from } => registers[*to as usize] = registers[*from as usize],
                Op::Compute { to, from, function } => {
                    let operand = |index: usize| registers[from[index] as usize];
                    registers[*to as usize] = function(operand(0), operand(1), operand(2), operand(3));
                }
                Op::Unpack { to, from, count, bits } => {
                    let whole = registers[*from as usize];
                    for index in 0..*count {
                        registers[to[usize::from(index)] as usize] = whole >> (index * bits);
                    }
                }
                Op::Load { to, access } => {
                    let mut bytes = [0; LARGEST_ACCESS];
                    spaces.read(locate(access, registers)?, local, &mut bytes[..size(access)])?;
                    for (index, &reg) in to[..access.count.into()].iter().enumerate() {
                        registers[reg as usize] = access.ty.extend(word(&bytes[index * access.ty.size()..]));
                    }
                }
                Op::Store { from, access } => {
                    let mut bytes = [0; LARGEST_ACCESS];
                    // Each element overwrites the excess bytes of the one before.
                    for (index, &reg) in from[..access.count.into()].iter().enumerate() {
                        bytes[index * access.ty.size()..][..8]
                            .copy_from_slice(&registers[reg as usize].to_le_bytes());
                    }
                    spaces.write(locate(access, registers)?, local, &bytes[..size(access)])?;
                }
                Op::Atomic { to, from, access, function } => {
                    let (place, mut bytes) = (locate(access, registers)?, [0; 8]);
                    if place.0 == Space::Local {
                        return Err(illegal(place));
                    }
                    spaces.read(place, local, &mut bytes[..size(access)])?;
                    let old = u64::from_le_bytes(bytes);
                    let new = function(old, registers[from[0] as usize], registers[from[1] as usize], 0);
                    spaces.write(place, local, &new.to_le_bytes()[..size(access)])?;
                    registers[*to as usize] = old;
                }
                Op::Branch { target } => {
                    jumps += u32::from(*target < next);
                    next = *target;
                    if jumps == turn {
                        break State::Ready;
                    }
                }
                Op::Barrier { .. } | Op::Warp { .. } => break State::Waiting(next - 1),
                Op::Trap => return Err(Fault::Trap),
                Op::Exit => break State::Exited,
            }
        };
        self.next = next;
        Ok(jumps)
    }
}

/// A space other than the generic one, and an address in it.
type Place = (Space, u64);

#[inline(always)]
fn size(access: &Access) -> usize {
    access.ty.size() * usize::from(access.count)
}

#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.first_chunk().expect("the buffer has room for a word at each element"))
}

#[inline(always)]
fn locate(access: &Access, registers: &[u64]) -> Result<Place, Fault> {
    let mut address = registers[access.base as usize].wrapping_add_signed(access.offset.into());
    if access.narrow {
        address %= Space::WINDOW_SIZE;
    }
    if address & (size(access) as u64 - 1) != 0 {
        return Err(Fault::Misaligned(address.wrapping_add(access.space.window())));
    }
    let windows: &[Space] = match access.space {
        Space::Generic => &[Space::Shared, Space::Local, Space::Const, Space::Param],
        // Tables are read as global memory.
        Space::Global => &[Space::Const],
        // A constant that has been placed in global memory.
        Space::Const if address >= Space::WINDOW_SIZE => {
            return Ok((Space::Global, address.wrapping_add(Space::Const.window())));
        }
        space => return Ok((space, address)),
    };
    for &space in windows {
        if address.wrapping_sub(space.window()) < Space::WINDOW_SIZE {
            return Ok((space, address - space.window()));
        }
    }
    Ok((Space::Global, address))
}

fn illegal((space, address): Place) -> Fault {
    Fault::IllegalAddress(address.wrapping_add(space.window()))
}

impl Spaces<'_> {
    #[inline(always)]
    fn read(&mut self, place @ (space, address): Place, local: &[u8], bytes: &mut [u8]) -> Result<(), Fault> {
        let all = match space {
            Space::Generic | Space::Global => return self.global.read(address, bytes),
            Space::Shared => &*self.shared,
            Space::Local => local,
            Space::Const => self.tables,
            Space::Param => self.params,
        };
        let part = usize::try_from(address).ok().and_then(|start| all.get(start..)?.get(..bytes.len()));
        bytes.copy_from_slice(part.ok_or_else(|| illegal(place))?);
        Ok(())
    }

    #[inline(always)]
    fn write(
        &mut self,
        place @ (space, address): Place,
        local: &mut [u8],
        bytes: &[u8],
    ) -> Result<(), Fault> {
        let all = match space {
            Space::Generic | Space::Global => return self.global.write(address, bytes),
            Space::Shared => &mut *self.shared,
            Space::Local => local,
            Space::Const | Space::Param => return Err(illegal(place)),
        };
        let part =
            usize::try_from(address).ok().and_then(|start| all.get_mut(start..)?.get_mut(..bytes.len()));
        part.ok_or_else(|| illegal(place))?.copy_from_slice(bytes);
        Ok(())
    }
}
