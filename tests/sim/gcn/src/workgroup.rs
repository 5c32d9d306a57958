//! The waves of one workgroup, taking turns.

use fastrand::Rng;

use crate::decode::Code;
use crate::fault::Result;
use crate::memory::Spaces;
use crate::wave::{State, Wave};
use crate::{Fault, FaultKind};

/// The most blocks in a turn. A wave that spins on a lock must let its holder run.
const LONGEST_TURN: u32 = 32;

pub(crate) fn run(
    mut waves: Vec<Wave>,
    code: &mut Code<'_>,
    spaces: &mut Spaces<'_>,
    rng: &mut Rng,
    step_limit: u64,
) -> Result<()> {
    let mut steps = 0;
    // As on a GPU, a barrier does not wait for waves that have ended.
    while !waves.is_empty() {
        let mut running: Vec<_> = waves.iter_mut().collect();
        while !running.is_empty() {
            let turn = rng.usize(..running.len());
            let wave = &mut *running[turn];
            wave.state = State::Running;
            for _ in 0..rng.u32(1..=LONGEST_TURN) {
                if steps > step_limit {
                    let message = format!("the workgroup has not ended after {step_limit} instructions");
                    return Err(Fault { pc: wave.pc, ..Fault::new(FaultKind::Runaway, message) });
                }
                steps += code.run_block(wave, spaces)?;
                if wave.state != State::Running {
                    running.swap_remove(turn);
                    break;
                }
            }
        }
        waves.retain(|wave| wave.state == State::AtBarrier);
    }
    Ok(())
}
