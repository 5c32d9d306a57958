//! What must not grow with the size of a job, and what a device costs when it has none.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::{Buffer, Device, Memory};
use rustix::time::{ClockId, clock_gettime};

use super::{Context, LARGE, MANY, SMALL};
use crate::contenders::{Scatter, ours, webgpu};
use crate::race::{self, Contender, Race};
use crate::table::{self, Figure, Line, Target};

/// What counts as flat: the caches alone make a large job somewhat slower.
const FLAT: f64 = 1.25;

pub(super) fn open(context: &Context) -> Result<Vec<Line>> {
    /// Opens a device, and copies one buffer there. Closing it is not timed.
    fn first_copy<C: Contender>(open: impl Fn() -> Result<C>) -> Result<Duration> {
        let (data, mut opened) = (fastrand::u128(..).to_ne_bytes().repeat(SMALL / 16), None);
        race::timed(|| {
            let contender = opened.insert(open()?);
            contender.prepare(&data).and_then(|()| contender.run(&data))?;
            ensure!(contender.result()? == data, "the destination has the wrong bytes");
            Ok(())
        })
    }
    let one = Scatter { piece: SMALL, count: 1 };
    let [time, theirs] = race::medians(
        15,
        [
            &mut || {
                first_copy(|| ours::Submit::scattered(&crossrhi::open("vulkan")?, [Memory::Device; 2], one))
            },
            &mut || first_copy(|| Ok(webgpu::Submit::new(&webgpu::Gpu::open(&context.adapter)?, one))),
        ],
    )?;
    Ok(vec![Figure::time("Open `vulkan` and copy one buffer", time).beside(
        "wgpu",
        theirs,
        Target::Speed(1.0),
    )])
}

pub(super) fn idle(_: &Context) -> Result<Vec<Line>> {
    let devices = [crossrhi::open("cpu")?, crossrhi::open("vulkan+staged")?];
    let buffers = [
        devices[0].buffer_from(&vec![1u8; LARGE], Memory::Device)?,
        devices[1].allocate(LARGE as u64, Memory::Device)?,
    ];
    crossrhi::copy(&buffers[0], &buffers[1])?.wait()?;
    let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    // Until the threads that linger have left.
    thread::sleep(Duration::from_millis(2500));
    let before = used()?;
    thread::sleep(Duration::from_secs(1));
    let work = "Processor time of two idle devices, in a second";
    Ok(vec![table::duration(work, used()? - before, Duration::from_micros(200))])
}

pub(super) fn many_buffers(_: &Context) -> Result<Vec<Line>> {
    const STEPS: u32 = 200;
    let crowd = |count: usize| -> Result<(Device, Vec<Buffer>)> {
        let device = crossrhi::open("vulkan")?;
        let buffers = (0..count)
            .map(|_| device.buffer_from(&[0u8; SMALL], Memory::Device))
            .collect::<Result<_, _>>()?;
        Ok((device, buffers))
    };
    let step = |(device, buffers): &(Device, Vec<Buffer>)| -> Result<()> {
        let (word, dst) = (fastrand::u64(..), &buffers[fastrand::usize(..buffers.len())]);
        let (src, mut list) =
            (device.buffer_from(&[word; SMALL / 8], Memory::Device)?, device.command_list());
        list.copy(&src, dst)?;
        device.stream()?.submit(&list)?;
        ensure!(dst.to_vec::<u64>()? == [word; SMALL / 8], "the destination has the wrong bytes");
        Ok(())
    };
    let (many, few) = (crowd(100_000)?, crowd(1_000)?);
    let steps = |crowd| race::timed(|| (0..STEPS).try_for_each(|_| step(crowd)));
    let [time, base] = race::medians(41, [&mut || steps(&many), &mut || steps(&few)])?;
    let figure =
        Figure::time("Allocate, upload, copy, read back and drop, among 100,000 buffers", time / STEPS);
    Ok(vec![figure.beside("among 1,000", base / STEPS, Target::Time(FLAT))])
}

pub(super) fn many_commands(_: &Context) -> Result<Vec<Line>> {
    const PIECE: usize = 16;
    let device = crossrhi::open("vulkan")?;
    let [time, base] = [10 * MANY, MANY].map(|count| -> Result<_> {
        let mut job = ours::Submit::scattered(&device, [Memory::Device; 2], Scatter { piece: PIECE, count })?;
        Ok(move || {
            Race { bytes: PIECE * count, rounds: 1, runs: 1 }.round(&mut job).map(|time| time / count as u32)
        })
    });
    let [time, base] = race::medians(15, [&mut time?, &mut base?])?;
    let figure = Figure::time("Record and run a copy, in a list of 100,000", time);
    Ok(vec![figure.beside("in one of 10,000", base, Target::Time(FLAT))])
}

pub(super) fn many_bytes(_: &Context) -> Result<Vec<Line>> {
    const HUGE: usize = 1 << 30;
    let (mut data, mut read, mut lines) = (vec![0; HUGE], vec![0u8; HUGE], Vec::new());
    for (seed, selector) in (0..).zip(["vulkan", "vulkan+staged"]) {
        fastrand::Rng::with_seed(seed).fill(&mut data);
        let buffer = crossrhi::open(selector)?.allocate(HUGE as u64, Memory::Device)?;
        // The smaller size covers the same bytes in pieces, so that neither finds more of them in a cache.
        let read = std::cell::RefCell::new(&mut read);
        let there_and_back = |piece: usize| {
            let mut read = read.borrow_mut();
            let time = race::timed(|| {
                let offsets = || (0..).step_by(piece);
                offsets().zip(data.chunks(piece)).try_for_each(|(at, piece)| {
                    buffer.upload(at, piece).and_then(|()| buffer.device().wait_idle())
                })?;
                Ok(offsets()
                    .zip(read.chunks_mut(piece))
                    .try_for_each(|(at, piece)| buffer.readback(at, piece))?)
            })?;
            ensure!(**read == data, "the wrong bytes came back");
            Ok(time)
        };
        let [time, base] = race::medians(3, [&mut || there_and_back(HUGE), &mut || there_and_back(LARGE)])?;
        let figure =
            Figure { work: format!("Upload and read back 1 GiB, `{selector}`"), time, bytes: Some(2 * HUGE) };
        lines.push(figure.beside("in pieces of 64 MiB", base, Target::Time(FLAT)));
    }
    Ok(lines)
}
