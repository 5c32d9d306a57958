//! Ten times the work may take at most 15 times the time and the memory.
//!
//! Each measurement runs in a child process, which is this program again. So its resident memory, with the drivers'
//! and the threads' stacks, is that of one input alone, and one that takes too long can be stopped.

mod inputs;
pub mod meter;

use std::env;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use inputs::{INPUTS, Input};
use meter::Cost;

use crate::race::median;
use crate::table::{self, Figure, Line, Target};

const MOST_GROWTH: f64 = 15.0;
const ROUNDS: usize = 5;
/// An input that has taken this long gets no further round.
const ENOUGH: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(30);
/// Resident memory moves by pages and by the allocator's pools, so less growth than this counts as this much.
const LEAST_MEMORY: u64 = 1 << 20;

/// The lines of the inputs that belong to `row`.
pub fn lines(row: &str) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (index, input) in INPUTS.iter().enumerate().filter(|(_, input)| input.row == row) {
        let (work, peer) = input.titles();
        let Some([(time, memory), (base_time, base_memory)]) = medians(index, input.count)? else {
            lines.push(table::timed_out(&work, &peer, TIMEOUT));
            continue;
        };
        lines.push(Figure::time(&work, time).beside(&peer, base_time, Target::Time(MOST_GROWTH)));
        let work = format!("{work}: growth of RSS");
        lines.push(table::memory_beside(&work, memory, &peer, base_memory, MOST_GROWTH));
        lines.extend(input.most_memory.map(|limit| table::memory(&work, memory, limit)));
    }
    Ok(lines)
}

/// Runs a small form of the input of `row` in this process, for a driver whose times mean nothing.
pub fn check(row: &str) -> Result<(String, String)> {
    let input = INPUTS.iter().find(|input| input.row == row).context("the row has no input")?;
    (input.run)(input.selector, input.count / 10).map(|_| input.titles())
}

/// The child's side: runs one input, and prints its nanoseconds and bytes.
pub fn measure(index: usize, count: usize) -> Result<()> {
    let Input { run, selector, .. } =
        INPUTS.get(index).with_context(|| format!("there is no input {index}"))?;
    let Cost { time, memory } = run(selector, count)?;
    println!("{} {memory}", time.as_nanos());
    Ok(())
}

/// The time and memory for ten times `count`, and for `count`. `None` if a run was stopped.
fn medians(index: usize, count: usize) -> Result<Option<[(Duration, u64); 2]>> {
    let (start, mut samples) = (Instant::now(), [Vec::new(), Vec::new()]);
    while samples[0].len() < ROUNDS && start.elapsed() < ENOUGH {
        for (count, samples) in [10 * count, count].into_iter().zip(&mut samples) {
            let Some(cost) = in_child(index, count)? else { return Ok(None) };
            samples.push((cost.time, cost.memory.max(LEAST_MEMORY)));
        }
    }
    Ok(Some(samples.map(|costs| {
        let (times, memories) = costs.into_iter().unzip();
        (median(times), median(memories))
    })))
}

fn in_child(index: usize, count: usize) -> Result<Option<Cost>> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("--measure").args([index, count].map(|number| number.to_string()));
    let (mut child, start) = (command.stdout(Stdio::piped()).spawn()?, Instant::now());
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIMEOUT {
            child.kill()?;
            child.wait()?;
            return Ok(None);
        }
        thread::sleep(Duration::from_millis(20));
    }
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "the run of {count} has failed ({})", output.status);
    let text = String::from_utf8(output.stdout)?;
    let (nanos, memory) = text.trim().split_once(' ').context("the child has printed no figures")?;
    Ok(Some(Cost { time: Duration::from_nanos(nanos.parse()?), memory: memory.parse()? }))
}
