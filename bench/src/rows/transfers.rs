//! Uploads and readbacks.

use std::time::Duration;

use anyhow::Result;

use super::{Context, LARGE, LARGE_RACE, MANY, MANY_RACE, MEMCPY, SMALL};
use crate::contenders::{Memcpy, Scatter, ours, plain_ash, webgpu};
use crate::race::Race;
use crate::table::{Figure, Line, Target};

const WRITE_BUFFER: &str = "wgpu `write_buffer`";
const BELT: &str = "wgpu `StagingBelt`";
const REUSED: &str = "wgpu, reused staging buffer";

/// The lines of a large transfer, from the times on `cpu`, `vulkan` and `vulkan+staged`.
fn large(
    context: &Context,
    verb: &str,
    ours: [Duration; 3],
    [one, all]: [Duration; 2],
    peers: &[(&str, Duration)],
) -> Vec<Line> {
    let mut lines = Vec::new();
    for (selector, time) in ["cpu", "vulkan", "vulkan+staged"].into_iter().zip(ours) {
        let figure = Figure { work: format!("{verb} 64 MiB, `{selector}`"), time, bytes: Some(LARGE) };
        let (memcpy, lead) = match selector.ends_with("staged") {
            // A card is behind a bus, whatever the selector.
            _ if context.is_card && selector != "cpu" => (figure.beside(MEMCPY, one, Target::None), 1.5),
            true => (figure.beside(MEMCPY, one, Target::Speed(0.75)), 1.3),
            false => (figure.beside("memcpy, all threads", all, Target::Speed(0.9)), 2.0),
        };
        lines.push(memcpy);
        lines.extend(peers.iter().map(|&(peer, time)| figure.beside(peer, time, Target::Speed(lead))));
    }
    lines
}

pub(super) fn large_upload(context: &Context) -> Result<Vec<Line>> {
    let peer = webgpu::Gpu::open(&context.adapter)?;
    let [cpu, direct, staged, one, all, write_buffer, belt] = LARGE_RACE.medians([
        &mut ours::Upload::new("cpu", LARGE, 1)?,
        &mut ours::Upload::new("vulkan", LARGE, 1)?,
        &mut ours::Upload::new("vulkan+staged", LARGE, 1)?,
        &mut Memcpy::new(LARGE),
        &mut Memcpy::on_all_cores(LARGE),
        &mut webgpu::Upload::through_queue(&peer, LARGE, 1),
        &mut webgpu::Upload::through_belt(&peer, LARGE, 1),
    ])?;
    Ok(large(
        context,
        "Upload",
        [cpu, direct, staged],
        [one, all],
        &[(WRITE_BUFFER, write_buffer), (BELT, belt)],
    ))
}

pub(super) fn large_readback(context: &Context) -> Result<Vec<Line>> {
    let [cpu, direct, staged, one, all, peer] = LARGE_RACE.medians([
        &mut ours::Readback::new("cpu", LARGE)?,
        &mut ours::Readback::new("vulkan", LARGE)?,
        &mut ours::Readback::new("vulkan+staged", LARGE)?,
        &mut Memcpy::new(LARGE),
        &mut Memcpy::on_all_cores(LARGE),
        &mut webgpu::Readback::new(&webgpu::Gpu::open(&context.adapter)?, LARGE),
    ])?;
    Ok(large(context, "Read back", [cpu, direct, staged], [one, all], &[(REUSED, peer)]))
}

pub(super) fn small_transfer(context: &Context) -> Result<Vec<Line>> {
    const BYTES: usize = 4 << 10;
    let peer = webgpu::Gpu::open(&context.adapter)?;
    let [up, write_buffer, back, reused] = Race { bytes: BYTES, rounds: 41, runs: 25 }.medians([
        &mut ours::Upload::new("vulkan", BYTES, 1)?,
        &mut webgpu::Upload::through_queue(&peer, BYTES, 1),
        &mut ours::Readback::new("vulkan", BYTES)?,
        &mut webgpu::Readback::new(&peer, BYTES),
    ])?;
    Ok(vec![
        Figure::time("Upload 4 KiB to an idle buffer, `vulkan`", up).beside(
            WRITE_BUFFER,
            write_buffer,
            Target::Speed(10.0),
        ),
        Figure::time("Read back 4 KiB of an idle buffer, `vulkan`", back).beside(
            REUSED,
            reused,
            Target::Speed(10.0),
        ),
    ])
}

pub(super) fn small_uploads(context: &Context) -> Result<Vec<Line>> {
    let peer = webgpu::Gpu::open(&context.adapter)?;
    let [time, write_buffer, belt, floor] = MANY_RACE.medians([
        &mut ours::Upload::new("vulkan+staged", SMALL, MANY)?,
        &mut webgpu::Upload::through_queue(&peer, SMALL, MANY),
        &mut webgpu::Upload::through_belt(&peer, SMALL, MANY),
        &mut plain_ash::Submit::new(&context.adapter, Scatter { piece: SMALL, count: MANY })?,
    ])?;
    let figure = Figure::time("10,000 uploads of 256 B and a wait, `vulkan+staged`", time);
    Ok(vec![
        figure.beside(WRITE_BUFFER, write_buffer, Target::Speed(10.0)),
        figure.beside(BELT, belt, Target::Speed(10.0)),
        figure.beside("plain ash, the device's copy alone", floor, Target::None),
    ])
}
