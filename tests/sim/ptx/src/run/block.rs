//! Runs one block, by giving its threads turns until all have exited.

use super::thread::{Spaces, State, Thread};
use super::{coordinates, meeting, volume};
use crate::program::{CTAID, DYNAMIC_SHARED_SIZE, LANEID, NCTAID, NTID, Reg, TID, WARP_SIZE};
use crate::{Fault, Kernel, Launch, Memory, POISON};

/// A turn ends after at most this many backward jumps, so that a thread can spin on another.
const LONGEST_TURN: u32 = 256;
/// Backward jumps after which a block is taken to hang.
const WATCHDOG: u64 = 1 << 28;

/// The storage of a block, which each block of the grid uses in turn.
pub(super) struct Block<'a> {
    kernel: &'a Kernel,
    params: &'a [u8],
    shared: Vec<u8>,
    threads: Vec<Thread>,
    /// Each thread's `%tid`.
    ids: Vec<[u64; 3]>,
    /// The registers that all threads of the block start with.
    registers: Vec<u64>,
    order: Vec<usize>,
}

fn set(registers: &mut [u64], first: Reg, values: [u64; 3]) {
    registers[first as usize..][..3].copy_from_slice(&values);
}

impl<'a> Block<'a> {
    pub(super) fn new(kernel: &'a Kernel, launch: &Launch<'a>) -> Self {
        let mut registers = kernel.registers.clone();
        set(&mut registers, NTID, launch.block.map(u64::from));
        set(&mut registers, NCTAID, launch.grid.map(u64::from));
        registers[DYNAMIC_SHARED_SIZE as usize] = launch.dynamic_shared as u64;
        let ids: Vec<_> = (0..volume(launch.block)).map(|index| coordinates(index, launch.block)).collect();
        Block {
            kernel,
            params: launch.params,
            shared: vec![POISON; kernel.dynamic_shared_start + launch.dynamic_shared],
            threads: ids.iter().map(|_| Thread::new(kernel)).collect(),
            order: (0..ids.len()).collect(),
            ids,
            registers,
        }
    }

    /// Returns how often its threads jumped backwards.
    pub(super) fn run(
        &mut self,
        id: [u64; 3],
        global: &mut dyn Memory,
        rng: &mut fastrand::Rng,
    ) -> Result<u64, Fault> {
        self.start(id);
        let kernel = self.kernel;
        let mut spaces =
            Spaces { global, shared: &mut self.shared, params: self.params, tables: &kernel.tables };
        let stuck = |why: &str| Fault::Other(format!("`{}`, block {id:?}: {why}", kernel.name));
        let mut jumps = 0;
        while jumps < WATCHDOG {
            rng.shuffle(&mut self.order);
            let turn = rng.u32(1..=LONGEST_TURN);
            for &index in &self.order {
                let thread = &mut self.threads[index];
                if thread.state == State::Ready {
                    jumps += u64::from(thread.run(&kernel.code, &mut spaces, turn)?);
                }
            }
            if self.threads.iter().all(|thread| thread.state == State::Exited) {
                return Ok(jumps);
            }
            meeting::release(&kernel.code, &mut self.threads).map_err(|why| stuck(&why))?;
        }
        Err(stuck("its loops seem never to end"))
    }

    fn start(&mut self, id: [u64; 3]) {
        set(&mut self.registers, CTAID, id);
        self.shared.fill(POISON);
        for (index, (thread, &id)) in self.threads.iter_mut().zip(&self.ids).enumerate() {
            thread.restart(&self.registers);
            set(&mut thread.registers, TID, id);
            thread.registers[LANEID as usize] = (index % WARP_SIZE) as u64;
        }
    }
}
