//! The time of a job, and how far it raises the process's resident memory. It needs Linux.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::race;

pub struct Cost {
    pub time: Duration,
    /// The peak of resident bytes during the job, less those at its start.
    pub memory: u64,
}

pub fn cost(job: impl FnOnce() -> Result<()>) -> Result<Cost> {
    // This sets the peak to the present size.
    fs::write("/proc/self/clear_refs", "5").context("reset the peak of resident memory")?;
    let before = peak()?;
    let time = race::timed(job)?;
    Ok(Cost { time, memory: peak()?.saturating_sub(before) })
}

fn peak() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("there is no VmHWM")?;
    Ok(field.trim_end_matches("kB").trim().parse::<u64>()? << 10)
}
