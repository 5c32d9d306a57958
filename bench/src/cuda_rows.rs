//! What is measured on CUDA, beside plain driver calls, and the targets.

use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::{ErrorKind, Memory, Route};
use sim_cuda_control::Simulator;

use crate::contenders::card_kernels::{Language, Matmul, Saxpy};
use crate::contenders::plain_cuda::{self, Card, Direction};
use crate::contenders::{BLOCK, Batch, ours, ours_cuda};
use crate::growth;
use crate::race::Race;
use crate::rows::{Context, Row};
use crate::table::{self, Figure, Line, Target};

pub const ALL: [(&str, Row); 6] = [
    ("cuda-pinned", pinned),
    ("cuda-ordinary", ordinary),
    ("cuda-dispatch", dispatch),
    ("cuda-from-vulkan", from_vulkan),
    ("cuda-wgsl", wgsl),
    ("cuda-holes", holes),
];

/// The card that [`Card`] opens.
const DEVICE: &str = "cuda:0";

fn pinned(_: &Context) -> Result<Vec<Line>> {
    let (device, card, race) = (crossrhi::open(DEVICE)?, Card::open()?, large_race());
    let jobs = [
        (Direction::ToDevice, Memory::Upload, Memory::Device, "from", "`cuMemcpyHtoDAsync`"),
        (Direction::ToHost, Memory::Device, Memory::Readback, "to", "`cuMemcpyDtoHAsync`"),
    ];
    let lines = jobs.into_iter().map(|(direction, from, to, word, peer)| {
        let [time, plain] = race.medians([
            &mut ours::Submit::new(&device, from, to, race.bytes)?,
            &mut plain_cuda::PinnedTransfer::new(&card, direction, race.bytes)?,
        ])?;
        line(transfer(&race, &format!("{word} pinned"), time), peer, plain, Target::Speed(0.95))
    });
    lines.collect()
}

fn ordinary(_: &Context) -> Result<Vec<Line>> {
    let (card, race) = (Card::open()?, large_race());
    let [upload, plain_upload] = race.medians([
        &mut ours::Upload::new(DEVICE, race.bytes, 1)?,
        &mut plain_cuda::Upload::new(&card, race.bytes)?,
    ])?;
    let [readback, plain_readback] = race.medians([
        &mut ours::Readback::new(DEVICE, race.bytes)?,
        &mut plain_cuda::Readback::new(&card, race.bytes)?,
    ])?;
    Ok(vec![
        line(transfer(&race, "from ordinary", upload), "`cuMemcpyHtoD`", plain_upload, Target::Speed(2.0))?,
        line(transfer(&race, "to ordinary", readback), "`cuMemcpyDtoH`", plain_readback, Target::None)?,
    ])
}

fn dispatch(_: &Context) -> Result<Vec<Line>> {
    // Few enough that the driver's queue takes them all without blocking.
    const LAUNCHES: u32 = 200;
    let (device, card) = (crossrhi::open(DEVICE)?, Card::open()?);
    let race = Race { bytes: 4 * BLOCK as usize, rounds: if simulated() { 1 } else { 101 }, runs: 1 };
    let jobs = [
        (false, "the host's time", Target::Within(Duration::from_micros(1))),
        (true, "until all have run", Target::None),
    ];
    let lines = jobs.into_iter().map(|(waits, span, target)| {
        let batch = Batch { launches: LAUNCHES, waits };
        let times = race.medians([
            &mut ours_cuda::Dispatches::new(&device, batch)?,
            &mut plain_cuda::Launches::new(&card, batch)?,
        ])?;
        let [time, plain] = times.map(|time| time / LAUNCHES);
        let work = format!("Record and submit one dispatch of {LAUNCHES}, {span}, `cuda`");
        line(Figure { work, time, bytes: None }, "`cuLaunchKernel`", plain, target)
    });
    lines.collect()
}

fn from_vulkan(_: &Context) -> Result<Vec<Line>> {
    let (cuda, race) = (crossrhi::open(DEVICE)?, large_race());
    let work = format!("Copy {} MiB, `vulkan` to `cuda` on one card", race.bytes >> 20);
    let is_twin = |adapter: &crossrhi::Adapter| {
        adapter.info().backend == "vulkan" && adapter.info().uuid == cuda.info().uuid
    };
    let Some(twin) = crossrhi::adapters().into_iter().find(is_twin) else {
        return Ok(vec![table::not_run(&work, "no Vulkan adapter has the card's UUID")]);
    };
    let vulkan = crossrhi::open(&format!("{}+staged", twin.selector()))?;
    let [time, within] = race.medians([
        &mut ours::Transfer::shared(&vulkan, &cuda, race.bytes)?,
        &mut ours::Transfer::new(&cuda, &cuda, Route::Direct, race.bytes)?,
    ])?;
    let figure = Figure { work, time, bytes: Some(race.bytes) };
    Ok(vec![line(figure, "a copy within `cuda`", within, Target::Speed(0.9))?])
}

fn wgsl(_: &Context) -> Result<Vec<Line>> {
    let device = crossrhi::open(DEVICE)?;
    if let Err(error) = crossrhi::cuda::compile_c(&device, "", &[])
        && error.kind() == ErrorKind::Unavailable
    {
        return Ok(vec![table::not_run("cuda-wgsl", &error.to_string())]);
    }
    let (count, side, launches, rounds) =
        if simulated() { (1000, 20, 2, 1) } else { (32 << 20, 2048, 20, 7) };
    let race = |bytes: u32| Race { bytes: bytes as usize, rounds, runs: 3 };
    let saxpy = race(count).medians([
        &mut Saxpy::new(&device, Language::Wgsl, count, launches)?,
        &mut Saxpy::new(&device, Language::CudaC, count, launches)?,
    ])?;
    let matmul = race(side * side).medians([
        &mut Matmul::new(&device, Language::Wgsl, side, launches)?,
        &mut Matmul::new(&device, Language::CudaC, side, launches)?,
    ])?;
    let jobs =
        [(format!("Saxpy on {count} floats"), saxpy), (format!("Tiled matmul, {side} by {side}"), matmul)];
    let lines = jobs.into_iter().map(|(work, [time, plain])| {
        let figure = Figure { work: format!("{work}, in WGSL, `cuda`"), time: time / launches, bytes: None };
        line(figure, "CUDA C", plain / launches, Target::Time(1.15))
    });
    lines.collect()
}

fn holes(_: &Context) -> Result<Vec<Line>> {
    let Some(simulator) = Simulator::find() else { return growth::lines("cuda-holes") };
    let (work, peer) = growth::check("cuda-holes")?;
    Ok(vec![untimed(simulator, &work, &peer)?])
}

fn simulated() -> bool {
    Simulator::find().is_some()
}

fn large_race() -> Race {
    let (mebibytes, rounds) = if simulated() { (20, 1) } else { (256, 7) };
    Race { bytes: mebibytes << 20, rounds, runs: 3 }
}

fn transfer(race: &Race, host: &str, time: Duration) -> Figure {
    Figure {
        work: format!("Copy {} MiB {host} memory, `cuda`", race.bytes >> 20),
        time,
        bytes: Some(race.bytes),
    }
}

/// The simulated driver's times say nothing about a card, so they are never shown.
fn line(figure: Figure, peer: &str, theirs: Duration, target: Target) -> Result<Line> {
    let Some(simulator) = Simulator::find() else { return Ok(figure.beside(peer, theirs, target)) };
    untimed(simulator, &figure.work, peer)
}

fn untimed(simulator: &Simulator, work: &str, peer: &str) -> Result<Line> {
    ensure!(simulator.take_misuse().is_empty(), "the driver was misused, as it has said above");
    Ok(table::untimed(work, peer))
}
