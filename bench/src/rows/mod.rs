//! What is measured on Vulkan and the CPU, beside what, and the targets.

mod boxes;
mod commands;
mod drivers;
mod routes;
mod scale;
mod temporaries;
mod transfers;

use std::path::PathBuf;

use anyhow::Result;

use crate::race::Race;
use crate::table::{self, Line};
use crate::{graphics, growth, kernels, languages, relay};

pub struct Context {
    /// The name of the device that every contender must use.
    pub adapter: String,
    /// It is no software driver.
    pub is_card: bool,
    /// It is not on a no-op kernel, so bytes can be checked.
    pub executes: bool,
    pub rhi: Option<PathBuf>,
    pub c_library: Option<PathBuf>,
    pub python: Option<PathBuf>,
}

pub type Row = fn(&Context) -> Result<Vec<Line>>;

/// The relay comes first: Linux counts a child's peak memory from its parent's at the start.
pub const ALL: &[(&str, Row)] = &[
    ("relay", relay_memory),
    ("open", scale::open),
    ("idle", scale::idle),
    ("drivers", drivers::column),
    ("large-upload", transfers::large_upload),
    ("large-readback", transfers::large_readback),
    ("small-transfer", transfers::small_transfer),
    ("small-uploads", transfers::small_uploads),
    ("strided-column", boxes::column),
    ("strided-glyphs", boxes::glyphs),
    ("allocate", commands::allocate),
    ("submit", commands::submit),
    ("scattered-copies", commands::scattered_copies),
    ("dispatches", commands::dispatches),
    ("replay", commands::replay),
    ("threads", commands::threads),
    ("temporaries-small", temporaries::small),
    ("temporaries-medium", temporaries::medium),
    ("temporaries-large", temporaries::large),
    ("routes", routes::each_route),
    ("staged-copy", routes::small_staged_copy),
    ("planner", routes::planner),
    ("draws", graphics::draws),
    ("tables", graphics::tables),
    ("sets", graphics::sets),
    ("images", graphics::images),
    ("frames", graphics::frames),
    ("cpu-closure", kernels::closure),
    ("cpu-wgsl", kernels::cpu_kernels),
    ("cpu-suite", kernels::suite),
    ("spirv-size", kernels::spirv_size),
    ("inner-loops", kernels::inner_loops),
    ("building", kernels::building),
    ("vello", kernels::vello),
    ("cpu-overtaking", kernels::overtaking),
    ("language-c", languages::c_calls),
    ("language-python-dispatch", languages::python_dispatches),
    ("language-python-transfer", languages::python_transfers),
    ("many-buffers", scale::many_buffers),
    ("many-commands", scale::many_commands),
    ("many-bytes", scale::many_bytes),
    ("growth-column", |_| growth::lines("growth-column")),
    ("growth-glyphs", |_| growth::lines("growth-glyphs")),
    ("growth-writes", |_| growth::lines("growth-writes")),
    ("growth-guards", |_| growth::lines("growth-guards")),
    ("growth-parked-copies", |_| growth::lines("growth-parked-copies")),
    ("growth-holes", |_| growth::lines("growth-holes")),
    ("growth-updates", |_| growth::lines("growth-updates")),
    ("growth-futures", |_| growth::lines("growth-futures")),
    ("growth-cpu-buffers", |_| growth::lines("growth-cpu-buffers")),
    ("growth-cpu-streams", |_| growth::lines("growth-cpu-streams")),
    ("growth-tickets", |_| growth::lines("growth-tickets")),
];

const LARGE: usize = 64 << 20;
const SMALL: usize = 256;
/// The pieces of a scattered upload or copy, and the commands of a long list.
const MANY: usize = 10_000;
const LARGE_RACE: Race = Race { bytes: LARGE, rounds: 15, runs: 1 };
const MANY_RACE: Race = Race { bytes: MANY * SMALL, rounds: 41, runs: 1 };

const MEMCPY: &str = "memcpy, one thread";

fn relay_memory(context: &Context) -> Result<Vec<Line>> {
    let chain = ["cpu", "vulkan+staged", "vulkan", "cpu+staged"];
    let work = format!("Peak RSS of `rhi relay`, 4 GiB through `{}`", chain.join(" "));
    let Some(rhi) = &context.rhi else { return Ok(vec![table::not_run(&work, "it needs `--rhi`")]) };
    let peak = relay::peak_memory(rhi, 4 << 30, &chain)?;
    Ok(vec![table::memory(&work, peak, 512 << 20)])
}
