//! The rows about images and drawing.

mod bindless;
mod ours;
mod webgpu;

use anyhow::{Context as _, Result};
use sysinfo::{ProcessesToUpdate, System};

pub use self::bindless::{sets, tables};
use crate::contenders::webgpu::Gpu;
use crate::race::Race;
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

const DOT: &str = include_str!("dot.wgsl");
/// The side of the target, which has a pixel for each draw.
const SIDE: u32 = 100;
const DRAWS: u32 = SIDE * SIDE;
/// Bytes from one draw's uniforms to the next one's: the alignment that every device takes.
const STRIDE: u32 = 256;

const IMAGE_SIDE: u32 = 4096;
const IMAGE_BYTES: usize = (4 * IMAGE_SIDE * IMAGE_SIDE) as usize;

/// The uniforms of the draws that make `pixels`.
fn dots(pixels: &[u8]) -> Vec<u8> {
    let mut all = vec![0; (DRAWS * STRIDE) as usize];
    for ((dot, color), index) in all.chunks_mut(STRIDE as usize).zip(pixels.chunks(4)).zip(0u32..) {
        dot[..8].copy_from_slice(&[&index.to_ne_bytes(), color].concat());
    }
    all
}

/// The order of the draws, as sorting by depth or material leaves them.
fn shuffled() -> Vec<u32> {
    let mut order = Vec::from_iter(0..DRAWS);
    fastrand::Rng::with_seed(3).shuffle(&mut order);
    order
}

pub fn draws(context: &Context) -> Result<Vec<Line>> {
    let peer = Gpu::open(&context.adapter)?;
    let [sets, offsets, their_groups, their_offsets] =
        Race { bytes: 4 * DRAWS as usize, rounds: 31, runs: 1 }
            .host_medians([
                &mut ours::Draws::new(false)?,
                &mut ours::Draws::new(true)?,
                &mut webgpu::Draws::new(&peer, false),
                &mut webgpu::Draws::new(&peer, true),
            ])?
            .map(|time| time / DRAWS);
    Ok(vec![
        Figure::time("Record and encode a draw, of 10,000 shuffled ones with a set each", sets).beside(
            "wgpu, a bind group each",
            their_groups,
            Target::Speed(2.0),
        ),
        Figure::time("The same, with a dynamic offset each", offsets).beside(
            "wgpu, the same",
            their_offsets,
            Target::Speed(2.0),
        ),
    ])
}

pub fn images(context: &Context) -> Result<Vec<Line>> {
    let (peer, race) = (Gpu::open(&context.adapter)?, Race { bytes: IMAGE_BYTES, rounds: 15, runs: 1 });
    let [up, write_texture, belt] = race.medians([
        &mut ours::Texels::new(true)?,
        &mut webgpu::Texels::new(&peer, webgpu::Way::WriteTexture),
        &mut webgpu::Texels::new(&peer, webgpu::Way::Belt),
    ])?;
    let [back, staged] = race
        .medians([&mut ours::Texels::new(false)?, &mut webgpu::Texels::new(&peer, webgpu::Way::Readback)])?;
    let up = Figure { work: "Upload a 4096 x 4096 RGBA image".into(), time: up, bytes: Some(IMAGE_BYTES) };
    let back = Figure { work: "Read back a 4096 x 4096 RGBA image".into(), time: back, ..up };
    Ok(vec![
        up.beside("wgpu `write_texture`", write_texture, Target::Speed(1.3)),
        up.beside("wgpu `StagingBelt`", belt, Target::Speed(1.3)),
        back.beside("wgpu, reused staging buffer", staged, Target::Speed(1.3)),
    ])
}

pub fn frames(_: &Context) -> Result<Vec<Line>> {
    let (mut frames, mut system) = (ours::Frames::new()?, System::new()?);
    let process = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    let mut resident_after = |count: u32| -> Result<u64> {
        frames.run(count)?;
        system.refresh_processes(ProcessesToUpdate::Some(&[process]), false);
        Ok(system.process(process).context("the process cannot see itself")?.memory())
    };
    let (warm, end) = (resident_after(1_000)?, resident_after(10_000)?);
    // A driver's own buffers may take this long to settle. A leak never does.
    let (settled, last) = (resident_after(19_000)?, resident_after(100_000)?);
    Ok(vec![
        table::memory("Growth of RSS over 10,000 frames, after 1,000", end.saturating_sub(warm), 1 << 20),
        table::memory(
            "Growth of RSS over 100,000 frames, after 30,000",
            last.saturating_sub(settled),
            1 << 20,
        ),
    ])
}
