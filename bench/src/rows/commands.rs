//! The host's cost of allocating, recording and submitting.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use crossrhi::{Device, DeviceDesc, Memory, Registry};

use super::{Context, MANY, MANY_RACE, SMALL};
use crate::contenders::dispatches::{self, WORDS};
use crate::contenders::{Scatter, idle, ours, plain_ash, webgpu};
use crate::race::{self, Race};
use crate::table::{Figure, Line, Target};

pub(super) fn allocate(context: &Context) -> Result<Vec<Line>> {
    const BYTES: usize = 64 << 10;
    const COUNT: u32 = 1_000;
    let (device, peer) = (crossrhi::open("vulkan")?, webgpu::Gpu::open(&context.adapter)?);
    let repeat = |make: &dyn Fn() -> Result<u64>| {
        race::timed(|| {
            (0..COUNT).try_for_each(|_| {
                ensure!(make()? == BYTES as u64, "a buffer has the wrong size");
                Ok(())
            })
        })
    };
    let [time, theirs] = race::medians(
        101,
        [
            &mut || repeat(&|| Ok(black_box(device.allocate(BYTES as u64, Memory::Device)?).size())),
            &mut || repeat(&|| Ok(black_box(peer.storage(BYTES)).size())),
        ],
    )?;
    Ok(vec![Figure::time("Allocate and drop 64 KiB, `vulkan`", time / COUNT).beside(
        "wgpu",
        theirs / COUNT,
        Target::Speed(1.0),
    )])
}

/// CrossRHI's, plain ash's and wgpu's times to record these copies, submit them and wait.
fn copies(context: &Context, race: &Race, scatter: Scatter) -> Result<[std::time::Duration; 3]> {
    race.medians([
        &mut ours::Submit::scattered(&crossrhi::open("vulkan")?, [Memory::Device; 2], scatter)?,
        &mut plain_ash::Submit::new(&context.adapter, scatter)?,
        &mut webgpu::Submit::new(&webgpu::Gpu::open(&context.adapter)?, scatter),
    ])
}

pub(super) fn submit(context: &Context) -> Result<Vec<Line>> {
    let race = Race { bytes: SMALL, rounds: 101, runs: 50 };
    let [time, ash, wgpu] = copies(context, &race, Scatter { piece: SMALL, count: 1 })?;
    let figure = Figure::time("Record, submit and wait for a 256 B copy, `vulkan`", time);
    Ok(vec![figure.beside("plain ash", ash, Target::Time(1.15)), figure.beside("wgpu", wgpu, Target::None)])
}

pub(super) fn scattered_copies(context: &Context) -> Result<Vec<Line>> {
    let [time, ash, wgpu] = copies(context, &MANY_RACE, Scatter { piece: SMALL, count: MANY })?;
    let figure = Figure::time("Record and run 10,000 copies of 256 B, `vulkan`", time);
    Ok(vec![
        figure.beside("wgpu", wgpu, Target::Speed(3.0)),
        figure.beside("plain ash, as one command", ash, Target::None),
    ])
}

pub(super) fn dispatches(context: &Context) -> Result<Vec<Line>> {
    let (count, race) = (MANY as u32, Race { bytes: 4 * WORDS, rounds: 15, runs: 1 });
    let [time, theirs] = race.host_medians([
        &mut dispatches::Ours::new(count, dispatches::Timed::Everything)?,
        &mut dispatches::Wgpu::new(&webgpu::Gpu::open(&context.adapter)?, count),
    ])?;
    let figure = Figure::time("Record and encode a dispatch, in a list of 10,000", time / count);
    Ok(vec![figure.beside("wgpu", theirs / count, Target::Speed(2.0))])
}

pub(super) fn replay(_: &Context) -> Result<Vec<Line>> {
    let [again, first] = Race { bytes: 4 * WORDS, rounds: 41, runs: 1 }.host_medians([
        &mut dispatches::Ours::new(1_000, dispatches::Timed::SecondSubmission)?,
        &mut dispatches::Ours::new(1_000, dispatches::Timed::FirstSubmission)?,
    ])?;
    let figure = Figure::time("Submit again a list of 1,000 dispatches, each behind the last", again);
    Ok(vec![figure.beside("its first submission", first, Target::Speed(5.0))])
}

pub(super) fn threads(_: &Context) -> Result<Vec<Line>> {
    const EACH: u32 = 50_000;
    let open = || Registry::new().with(idle::Idle).open("idle", &DeviceDesc::new());
    let (device, other) = (open()?, open()?);
    let [two, one, apart] = race::medians(
        21,
        [
            &mut || submit_on_threads(&[&device, &device], EACH),
            &mut || submit_on_threads(&[&device], EACH),
            &mut || submit_on_threads(&[&device, &other], EACH),
        ],
    )?;
    let figure = Figure::time(
        "A submission of two threads on their own streams, to a backend that does nothing",
        two / (2 * EACH),
    );
    // What the machine's second core gives, which on a shared host is often less than 2x.
    let ceiling = figure.beside("two threads, a device each", apart / (2 * EACH), Target::None);
    Ok(vec![figure.beside("one thread", one / EACH, Target::Speed(1.8)), ceiling])
}

/// From the first thread's start to the last one's end. Each records, submits and waits for copies of its own.
fn submit_on_threads(devices: &[&Device], each: u32) -> Result<std::time::Duration> {
    let (start, before) = (Barrier::new(devices.len()), devices[0].counters().submissions);
    let work = |device: &Device| -> Result<[Instant; 2]> {
        let made = device
            .allocate(2 * SMALL as u64, Memory::Device)
            .and_then(|buffer| Ok((buffer, device.stream()?)));
        start.wait();
        let ((buffer, stream), mut list, began) = (made?, device.command_list(), Instant::now());
        for _ in 0..each {
            list.clear();
            list.copy(buffer.slice(..SMALL as u64), buffer.slice(SMALL as u64..))?;
            stream.submit(&list)?.wait()?;
        }
        Ok([began, Instant::now()])
    };
    let spans: Vec<[Instant; 2]> = thread::scope(|scope| {
        let workers: Vec<_> = devices.iter().map(|device| scope.spawn(|| work(device))).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect::<Result<_>>()
    })?;
    let threads = devices.iter().filter(|device| **device == devices[0]).count() as u64;
    ensure!(
        devices[0].counters().submissions - before == threads * u64::from(each),
        "submissions went missing"
    );
    let [first, last] =
        spans.iter().fold(spans[0], |[first, last], &[began, ended]| [first.min(began), last.max(ended)]);
    Ok(last - first)
}
