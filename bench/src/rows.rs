//! What is measured on Vulkan, beside what, and the targets.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use crossrhi::{Capabilities, Memory, Route};

use crate::contenders::{Memcpy, ours, plain_ash, webgpu};
use crate::race::Race;
use crate::table::{self, Figure, Line, Target};
use crate::{graphics, kernels, relay};

pub struct Context {
    /// The name of the device that every contender must use.
    pub adapter: String,
    pub rhi: Option<PathBuf>,
}

pub type Row = fn(&Context) -> Result<Vec<Line>>;

/// The relay comes first: Linux counts a child's peak memory from its parent's at the start.
pub const ALL: [(&str, Row); 10] = [
    ("relay", relay_memory),
    ("large-upload", large_upload),
    ("readback", readback),
    ("small-uploads", small_uploads),
    ("submit", submit),
    ("routes", routes),
    ("draws", graphics::draws),
    ("images", graphics::images),
    ("frames", graphics::frames),
    ("cpu-wgsl", kernels::cpu_kernels),
];

const LARGE: usize = 64 << 20;
const SMALL: usize = 256;
const LARGE_RACE: Race = Race { bytes: LARGE, rounds: 21, runs: 1 };

const MEMCPY: &str = "memcpy, one thread";
const WRITE_BUFFER: &str = "wgpu `write_buffer`";
const BELT: &str = "wgpu `StagingBelt`";

fn large_upload(context: &Context) -> Result<Vec<Line>> {
    let peer = webgpu::Gpu::open(&context.adapter)?;
    let [direct, staged, memcpy, write_buffer, belt] = LARGE_RACE.medians([
        &mut ours::Upload::new("vulkan", LARGE, 1)?,
        &mut ours::Upload::new("vulkan+staged", LARGE, 1)?,
        &mut Memcpy::new(LARGE),
        &mut webgpu::Upload::through_queue(&peer, LARGE, 1),
        &mut webgpu::Upload::through_belt(&peer, LARGE, 1),
    ])?;
    let direct = Figure { work: "Upload 64 MiB, `vulkan`".into(), time: direct, bytes: Some(LARGE) };
    let staged = Figure { work: "Upload 64 MiB, `vulkan+staged`".into(), time: staged, ..direct };
    Ok(vec![
        direct.beside(MEMCPY, memcpy, Target::Speed(1.0)),
        direct.beside(WRITE_BUFFER, write_buffer, Target::Speed(2.0)),
        direct.beside(BELT, belt, Target::Speed(2.0)),
        staged.beside(WRITE_BUFFER, write_buffer, Target::Faster),
        staged.beside(BELT, belt, Target::Faster),
    ])
}

fn readback(context: &Context) -> Result<Vec<Line>> {
    const PEER: &str = "wgpu, reused staging buffer";
    let [direct, staged, memcpy, peer] = LARGE_RACE.medians([
        &mut ours::Readback::new("vulkan", LARGE)?,
        &mut ours::Readback::new("vulkan+staged", LARGE)?,
        &mut Memcpy::new(LARGE),
        &mut webgpu::Readback::new(&webgpu::Gpu::open(&context.adapter)?, LARGE),
    ])?;
    let direct = Figure { work: "Read back 64 MiB, `vulkan`".into(), time: direct, bytes: Some(LARGE) };
    let staged = Figure { work: "Read back 64 MiB, `vulkan+staged`".into(), time: staged, ..direct };
    Ok(vec![
        direct.beside(MEMCPY, memcpy, Target::Speed(1.0)),
        direct.beside(PEER, peer, Target::Speed(2.0)),
        staged.beside(PEER, peer, Target::Faster),
    ])
}

fn small_uploads(context: &Context) -> Result<Vec<Line>> {
    const COUNT: usize = 10_000;
    let peer = webgpu::Gpu::open(&context.adapter)?;
    let [time, write_buffer, belt] = Race { bytes: COUNT * SMALL, rounds: 21, runs: 1 }.medians([
        &mut ours::Upload::new("vulkan+staged", SMALL, COUNT)?,
        &mut webgpu::Upload::through_queue(&peer, SMALL, COUNT),
        &mut webgpu::Upload::through_belt(&peer, SMALL, COUNT),
    ])?;
    let figure =
        Figure { work: "10,000 uploads of 256 B and a wait, `vulkan+staged`".into(), time, bytes: None };
    Ok(vec![
        figure.beside(WRITE_BUFFER, write_buffer, Target::Speed(5.0)),
        figure.beside(BELT, belt, Target::Speed(5.0)),
    ])
}

fn submit(context: &Context) -> Result<Vec<Line>> {
    let [time, ash, wgpu] = Race { bytes: SMALL, rounds: 101, runs: 50 }.medians([
        &mut ours::Submit::new(&crossrhi::open("vulkan")?, Memory::Device, Memory::Device, SMALL)?,
        &mut plain_ash::Submit::new(&context.adapter, SMALL)?,
        &mut webgpu::Submit::new(&webgpu::Gpu::open(&context.adapter)?, SMALL),
    ])?;
    let figure =
        Figure { work: "Record, submit and wait for a 256 B copy, `vulkan`".into(), time, bytes: None };
    Ok(vec![figure.beside("plain ash", ash, Target::Time(1.3)), figure.beside("wgpu", wgpu, Target::None)])
}

fn routes(_: &Context) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (cpu, vulkan) in [("cpu", "vulkan"), ("cpu+staged", "vulkan+staged")] {
        for (from, to) in [(cpu, vulkan), (vulkan, cpu)] {
            let (src, dst) = (crossrhi::open(from)?, crossrhi::open(to)?);
            let capabilities = Capabilities::of(&src, &dst)?;
            for &route in Route::ALL {
                let work = format!("Copy 64 MiB, `{from}` to `{to}`, {route}");
                if !capabilities.is_open(route) {
                    lines.push(table::not_run(&work, capabilities.reason(route)));
                    continue;
                }
                let [time, memcpy] = Race { rounds: 15, ..LARGE_RACE }
                    .medians([&mut ours::Transfer::new(&src, &dst, route, LARGE)?, &mut Memcpy::new(LARGE)])
                    .context(work.clone())?;
                let target = match route {
                    Route::Direct => 0.9,
                    Route::Staging => 0.6,
                    _ => 0.4,
                };
                lines.push(Figure { work, time, bytes: Some(LARGE) }.beside(
                    MEMCPY,
                    memcpy,
                    Target::Speed(target),
                ));
            }
        }
    }
    Ok(lines)
}

fn relay_memory(context: &Context) -> Result<Vec<Line>> {
    let chain = ["cpu", "vulkan+staged", "vulkan", "cpu+staged"];
    let work = format!("Peak RSS of `rhi relay`, 4 GiB through `{}`", chain.join(" "));
    let Some(rhi) = &context.rhi else { return Ok(vec![table::not_run(&work, "it needs `--rhi`")]) };
    let peak = relay::peak_memory(rhi, 4 << 30, &chain)?;
    Ok(vec![table::memory(&work, peak, 512 << 20)])
}
