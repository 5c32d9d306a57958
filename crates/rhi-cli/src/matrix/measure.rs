//! Copying between one pair of devices, timing it and checking every byte.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossrhi::{Buffer, BufferDesc, Candidate, Device, Route};
use fastrand::Rng;

const TIMED_COPIES: usize = 3;
/// The host holds this much of the data at a time, whatever the size of the copy.
const PIECE: u64 = 1 << 20;

/// A copy whose bytes all arrived.
pub(super) struct Measured {
    pub(super) route: Route,
    pub(super) candidates: Vec<Candidate>,
    pub(super) bytes: u64,
    pub(super) best: Duration,
}

pub(super) fn copy(from: &Device, to: &Device, desc: &BufferDesc<'_>, seed: u64) -> Result<Measured> {
    let (src, dst) = (from.allocate_with(desc)?, to.allocate_with(desc)?);
    write_noise(&src, seed)?;

    // The first copy pays for imports and page faults, and finds out which routes the drivers refuse.
    crossrhi::copy(&src, &dst)?.wait()?;
    check_noise(&dst, seed)?;
    let mut wipe = to.command_list();
    wipe.zero(&dst)?;
    to.stream()?.submit_and_wait(&wipe)?;

    // Forcing the planned route makes sure that the route in the report is the one that was timed.
    let plan = crossrhi::plan(&src, &dst)?;
    let (route, candidates) = (plan.route(), plan.candidates().to_vec());
    let mut best = Duration::MAX;
    for _ in 0..TIMED_COPIES {
        let start = Instant::now();
        crossrhi::copy_via(&src, &dst, route)?.wait()?;
        best = best.min(start.elapsed());
    }
    Ok(Measured { route, candidates, bytes: check_noise(&dst, seed)?, best })
}

/// `size` bytes that `seed` determines, as pieces with their offsets. No byte is zero, so even a copy
/// of one byte differs from fresh memory.
fn noise(size: u64, seed: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let mut rng = Rng::with_seed(seed);
    (0..size).step_by(PIECE as usize).map(move |offset| {
        let mut piece = vec![0; PIECE.min(size - offset) as usize];
        rng.fill(&mut piece);
        piece.iter_mut().for_each(|byte| *byte = (*byte).max(1));
        (offset, piece)
    })
}

fn write_noise(buffer: &Buffer, seed: u64) -> crossrhi::Result<()> {
    noise(buffer.size(), seed).try_for_each(|(offset, piece)| buffer.upload(offset, &piece))
}

/// Returns how many bytes were compared.
fn check_noise(buffer: &Buffer, seed: u64) -> Result<u64> {
    let (mut found, mut compared) = (Vec::new(), 0);
    for (offset, sent) in noise(buffer.size(), seed) {
        found.resize(sent.len(), 0u8);
        buffer.readback(offset, &mut found)?;
        if found != sent {
            let at = found.iter().zip(&sent).take_while(|(a, b)| a == b).count();
            bail!(
                "byte {} arrived as {:#04x}, but {:#04x} was sent",
                offset + at as u64,
                found[at],
                sent[at]
            );
        }
        compared += sent.len() as u64;
    }
    Ok(compared)
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_byte_is_found_and_named() {
        let size = 2 * PIECE + 3;
        let buffer = crossrhi::open("cpu").unwrap().allocate(size, crossrhi::Memory::Device).unwrap();
        for at in [0, PIECE, size - 1] {
            write_noise(&buffer, 7).unwrap();
            assert_eq!(check_noise(&buffer, 7).unwrap(), size);
            buffer.upload(at, &[0u8]).unwrap();
            let error = check_noise(&buffer, 7).unwrap_err().to_string();
            assert!(error.starts_with(&format!("byte {at} arrived as 0x00")), "{error}");
        }
    }
}
