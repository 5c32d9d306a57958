//! Copying between one pair of devices, timing it and checking every byte.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossrhi::{BufferDesc, Candidate, Device, Route};

use crate::noise::{check_noise, write_noise};

const TIMED_COPIES: usize = 3;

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
    to.stream()?.submit(&wipe)?.wait()?;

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
