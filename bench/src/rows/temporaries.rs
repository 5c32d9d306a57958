//! The cost of making and dropping a buffer for each operation.

use anyhow::Result;

use super::Context;
use crate::contenders::chain::Chain;
use crate::race::Race;
use crate::table::{self, Figure, Line, Target};

const KEPT: &str = "two kept buffers";

pub(super) fn small(_: &Context) -> Result<Vec<Line>> {
    lines("1,000 operations on temporaries of 64 KiB", 1_000, Race { bytes: 64 << 10, rounds: 11, runs: 1 })
}

pub(super) fn medium(_: &Context) -> Result<Vec<Line>> {
    lines("1,000 operations on temporaries of 2 MiB", 1_000, Race { bytes: 2 << 20, rounds: 3, runs: 1 })
}

pub(super) fn large(_: &Context) -> Result<Vec<Line>> {
    lines("16 operations on temporaries of 40 MiB", 16, Race { bytes: 40 << 20, rounds: 3, runs: 1 })
}

fn lines(work: &str, operations: u32, race: Race) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for selector in ["cpu", "vulkan"] {
        let mut fresh = Chain::of_temporaries(selector, race.bytes, operations)?;
        let mut kept = Chain::on_kept_buffers(selector, race.bytes, operations)?;
        let ([time, base], work) = (race.medians([&mut fresh, &mut kept])?, format!("{work}, `{selector}`"));
        lines.push(Figure::time(&work, time).beside(KEPT, base, Target::Time(1.2)));
        lines.push(table::memory_beside(&format!("{work}: peak memory"), fresh.peak, KEPT, kept.peak, 2.0));
    }
    Ok(lines)
}
