//! Releases the threads that have met at a barrier or a warp instruction.

use super::thread::{State, Thread};
use crate::POISON;
use crate::program::{Exchange, Instruction, Op, Shuffle, Vote, WARP_SIZE};

/// Releases every group that is complete. Fails if no thread can ever run again.
pub(super) fn release(code: &[Instruction], threads: &mut [Thread]) -> Result<(), String> {
    let first = threads[0].state;
    if let State::Waiting(at) = first
        && let Op::Barrier { to, vote, condition } = code[at].op
        && threads.iter().all(|thread| thread.state == first)
    {
        let result = tally(vote, threads.iter().map(|thread| condition.holds(&thread.registers)).enumerate());
        for thread in threads {
            (thread.registers[to as usize], thread.state) = (result, State::Ready);
        }
        return Ok(());
    }
    for warp in threads.chunks_mut(WARP_SIZE) {
        for lane in 0..warp.len() {
            release_lanes(code, warp, lane)?;
        }
    }
    if threads.iter().any(|thread| thread.state == State::Ready) {
        return Ok(());
    }
    let mut places: Vec<_> = threads.iter().map(|thread| place(code, thread)).collect();
    places.sort();
    let groups: Vec<_> =
        places.chunk_by(|a, b| a == b).map(|group| format!("{} {}", group.len(), group[0])).collect();
    Err(format!("divergent barrier: of its threads, {}", groups.join(", ")))
}

fn place(code: &[Instruction], thread: &Thread) -> String {
    match thread.state {
        State::Waiting(at) => format!("wait at line {}", code[at].line),
        _ => "have exited".into(),
    }
}

/// The mask and the exchange of the warp instruction that a thread waits at.
fn request(code: &[Instruction], thread: &Thread) -> Option<(u32, Exchange)> {
    let State::Waiting(at) = thread.state else { return None };
    let Op::Warp { mask, exchange } = code[at].op else { return None };
    Some((thread.registers[mask as usize] as u32, exchange))
}

/// Lanes may meet at different instructions, if those are of one kind.
fn same_kind(a: Exchange, b: Exchange) -> bool {
    match (a, b) {
        (Exchange::Vote { vote: a, .. }, Exchange::Vote { vote: b, .. }) => a == b,
        (Exchange::Shuffle { mode: a, .. }, Exchange::Shuffle { mode: b, .. }) => a == b,
        _ => false,
    }
}

/// Releases the lanes that `leader` waits for, if all have arrived or exited.
fn release_lanes(code: &[Instruction], warp: &mut [Thread], leader: usize) -> Result<(), String> {
    let Some((mask, kind)) = request(code, &warp[leader]) else { return Ok(()) };
    if mask >> leader & 1 == 0 {
        return Err(format!(
            "lane {leader} is not in its mask {mask:#x}, but would {}",
            place(code, &warp[leader])
        ));
    }
    // What each member offers: its condition, or its value.
    let mut members = [None; WARP_SIZE];
    for (lane, thread) in warp.iter().enumerate().filter(|(lane, _)| mask >> lane & 1 == 1) {
        match request(code, thread) {
            Some((own_mask, exchange)) if own_mask == mask && same_kind(exchange, kind) => {
                let offer = match exchange {
                    Exchange::Vote { condition, .. } => condition.holds(&thread.registers).into(),
                    Exchange::Shuffle { from, .. } => thread.registers[from[0] as usize],
                };
                members[lane] = Some((exchange, offer));
            }
            _ if thread.state == State::Exited => {}
            _ => return Ok(()),
        }
    }
    let present = || members.iter().enumerate().filter_map(|(lane, member)| Some((lane, (*member)?)));
    for (lane, (exchange, _)) in present() {
        let Thread { registers, state, .. } = &mut warp[lane];
        match exchange {
            Exchange::Vote { to, vote, .. } => {
                registers[to as usize] = tally(vote, present().map(|(lane, (_, offer))| (lane, offer == 1)));
            }
            Exchange::Shuffle { to, in_range, mode, from } => {
                let source =
                    source_lane(mode, lane, registers[from[1] as usize], registers[from[2] as usize]);
                let absent = u64::from_le_bytes([POISON; 8]);
                registers[to as usize] = members[source.unwrap_or(lane)].map_or(absent, |(_, offer)| offer);
                registers[in_range as usize] = source.is_some().into();
            }
        }
        *state = State::Ready;
    }
    Ok(())
}

/// Combines the conditions of numbered threads.
fn tally(vote: Vote, conditions: impl Iterator<Item = (usize, bool)>) -> u64 {
    let (mut all, mut yes, mut ballot) = (0, 0, 0);
    for (lane, holds) in conditions {
        all += 1;
        yes += u64::from(holds);
        ballot |= u64::from(holds) << (lane % WARP_SIZE);
    }
    match vote {
        Vote::All => (yes == all).into(),
        Vote::Any => (yes > 0).into(),
        Vote::Uniform => (yes == 0 || yes == all).into(),
        Vote::Count => yes,
        Vote::Ballot => ballot,
    }
}

/// `bounds` has the mask of the lane's segment in bits 8 to 12, and the limit within it in bits 0 to 4.
fn source_lane(mode: Shuffle, lane: usize, operand: u64, bounds: u64) -> Option<usize> {
    let (operand, segment) = (operand as usize & 31, bounds as usize >> 8 & 31);
    let limit = lane & segment | bounds as usize & 31 & !segment;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(operand).filter(|&source| source >= limit),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    (source <= limit).then_some(source)
}
