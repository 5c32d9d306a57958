//! The time that it takes to build a kernel with no cache, for each backend.

use std::time::Duration;

use anyhow::Result;
use crossrhi::{CompileDesc, ErrorKind, KernelCache};

use super::suite::WORKS;
use crate::race;
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

/// A kernel of this many branches in a row, each with a load and some arithmetic.
fn branches(count: u32) -> String {
    let branch = |number: u32| format!("if a[id.x + {number}] > sum {{ sum = sum * {number}.5 + 1; }}\n");
    format!(
        "@group(0) @binding(0) var<storage, read_write> a: array<f32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ var sum = 0.0; {} a[id.x] = sum; }}",
        String::from_iter((0..count).map(branch))
    )
}

pub fn building(_: &Context) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for target in ["cpu", "vulkan", "sm_90", "gfx90a"] {
        let device = ["cpu", "vulkan"].contains(&target).then(|| crossrhi::open(target)).transpose()?;
        let build = |wgsl: &str| {
            let desc = CompileDesc::new(wgsl).cache(KernelCache::Off);
            match &device {
                Some(device) => crossrhi::compile_with(device, &desc).map(drop),
                None => crossrhi::compile_for(target, &desc).map(drop),
            }
        };
        if build(WORKS[0].wgsl).is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            lines.push(table::not_run(&format!("Build for `{target}`"), "its compiler is missing"));
            continue;
        }
        let time = |wgsl: &str| race::timed(|| Ok(build(wgsl)?));
        let times = WORKS.iter().map(|work| time(work.wgsl)).collect::<Result<Vec<_>>>()?;
        let (title, slowest) =
            (format!("Build the slowest of the twelve kernels, `{target}`"), times.into_iter().max());
        lines.push(table::duration(&title, slowest.unwrap_or_default(), Duration::from_secs(3)));
        let large =
            Figure::time(&format!("Build 1,000 branches in a row, `{target}`"), time(&branches(1000))?);
        lines.push(large.beside("100", time(&branches(100))?, Target::Time(15.0)));
    }
    Ok(lines)
}
