//! What is measured on HSA, beside plain calls to ROCr.

use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::hsa::{KernelDesc, Module};
use crossrhi::{Access, Memory};
use sim_hsa_control::Emulator;

use crate::contenders::plain_hsa::{Gpu, Launches, LockedTransfer, PoolTransfer};
use crate::contenders::{BLOCK, Batch, HSA_SUITE, ours, ours_cuda};
use crate::growth;
use crate::race::{Contender, Race};
use crate::rows::{Context, Row};
use crate::table::{self, Figure, Line, Target};

pub const ALL: [(&str, Row); 4] =
    [("hsa-pool", pool), ("hsa-ordinary", ordinary), ("hsa-dispatch", dispatch), ("hsa-holes", holes)];

const DEVICE: &str = "hsa:0";

fn pool(_: &Context) -> Result<Vec<Line>> {
    let (device, bytes) = (crossrhi::open(DEVICE)?, large());
    let gpu = Gpu::new(&device)?;
    let line = |(from, to, work)| {
        let ours = &mut ours::Submit::new(&device, from, to, bytes)?;
        let plain = &mut PoolTransfer::new(&gpu, to == Memory::Device, bytes)?;
        transfer(work, [ours, plain], "`hsa_amd_memory_async_copy`", Target::Speed(0.95))
    };
    let jobs = [
        (Memory::Upload, Memory::Device, "from a host pool"),
        (Memory::Device, Memory::Readback, "to a host pool"),
    ];
    jobs.into_iter().map(line).collect()
}

fn ordinary(_: &Context) -> Result<Vec<Line>> {
    const PEER: &str = "lock, copy and unlock";
    let (gpu, bytes) = (Gpu::new(&crossrhi::open(DEVICE)?)?, large());
    let upload: [&mut dyn Contender; 2] =
        [&mut ours::Upload::new(DEVICE, bytes, 1)?, &mut LockedTransfer::new(&gpu, true, bytes)?];
    let readback: [&mut dyn Contender; 2] =
        [&mut ours::Readback::new(DEVICE, bytes)?, &mut LockedTransfer::new(&gpu, false, bytes)?];
    Ok(vec![
        transfer("from ordinary memory", upload, PEER, Target::None)?,
        transfer("to ordinary memory", readback, PEER, Target::None)?,
    ])
}

fn dispatch(_: &Context) -> Result<Vec<Line>> {
    const LAUNCHES: u32 = 200;
    let device = crossrhi::open(DEVICE)?;
    let desc =
        KernelDesc::new("affine", [BLOCK, 1, 1]).slice(Access::ReadWrite).value::<u32>().value::<u32>();
    // SAFETY: clang built the image, whose kernel checks its index against the slice.
    let (kernel, gpu) = (unsafe { Module::load(&device, HSA_SUITE)?.kernel(&desc)? }, Gpu::new(&device)?);
    let race = Race { bytes: 4 * BLOCK as usize, rounds: rounds(101), runs: 1 };
    let one = |(waits, span)| {
        let batch = Batch { launches: LAUNCHES, waits };
        let times = race.medians([
            &mut ours_cuda::Dispatches::of(kernel.clone(), batch)?,
            &mut Launches::new(&gpu, batch)?,
        ])?;
        let work = format!("Record and submit one dispatch of {LAUNCHES}, {span}, `hsa`");
        line(work, None, times.map(|time| time / LAUNCHES), "a packet and a doorbell", Target::None)
    };
    [(false, "the host's time"), (true, "until all have run")].into_iter().map(one).collect()
}

fn holes(_: &Context) -> Result<Vec<Line>> {
    let Some(emulator) = Emulator::find() else { return growth::lines("hsa-holes") };
    let (work, peer) = growth::check("hsa-holes")?;
    Ok(vec![untimed(emulator, &work, &peer)?])
}

fn large() -> usize {
    if Emulator::find().is_some() { 8 << 20 } else { 256 << 20 }
}

fn rounds(on_hardware: usize) -> usize {
    Emulator::find().map_or(on_hardware, |_| 1)
}

fn transfer(work: &str, contenders: [&mut dyn Contender; 2], peer: &str, target: Target) -> Result<Line> {
    let race = Race { bytes: large(), rounds: rounds(7), runs: 3 };
    line(
        format!("Copy {} MiB {work}, `hsa`", race.bytes >> 20),
        Some(race.bytes),
        race.medians(contenders)?,
        peer,
        target,
    )
}

/// The emulator's times say nothing about a GPU, so they are never shown.
fn line(
    work: String,
    bytes: Option<usize>,
    [time, theirs]: [Duration; 2],
    peer: &str,
    target: Target,
) -> Result<Line> {
    match Emulator::find() {
        None => Ok(Figure { work, time, bytes }.beside(peer, theirs, target)),
        Some(emulator) => untimed(emulator, &work, peer),
    }
}

fn untimed(emulator: &Emulator, work: &str, peer: &str) -> Result<Line> {
    ensure!(emulator.take_misuse().is_empty(), "the GPU was misused, as the emulator has said above");
    Ok(table::untimed(work, peer))
}
