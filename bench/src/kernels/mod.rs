//! Kernels on the CPU backend, beside the same kernels on a software Vulkan driver and beside rayon.

mod building;
mod inner_loops;
mod opencl;
mod overtaking;
mod spirv_size;
mod suite;
mod vello;

use std::time::Duration;

use anyhow::{Result, ensure};
pub use building::building;
use crossrhi::{Buffer, CommandList, Kernel, Memory, Stream, cpu};
pub use inner_loops::inner_loops;
pub use overtaking::overtaking;
use rayon::prelude::*;
pub use spirv_size::spirv_size;
pub use suite::{measure_suite, suite};
pub use vello::vello;

use crate::race::{Contender, Race};
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

const FLOATS: usize = 4 << 20;
const WORKGROUP: usize = 256;
/// The floats that one of rayon's tasks takes.
const CHUNK: usize = 16 << 10;
const RAYON: &str = "hand-written rayon";
/// Each kernel's constant. Products with it are exact, so fusing them with a sum changes no result.
const A: f32 = 0.5;
/// Each byte of a round's data is one float.
const RACE: Race = Race { bytes: FLOATS, rounds: 15, runs: 1 };

/// A kernel that reads `x` and writes `y`, which starts as a copy of `x`.
struct Work {
    title: &'static str,
    wgsl: &'static str,
    /// The same work in Rust.
    model: fn(&[f32], &mut [f32]),
}

const SAXPY: Work = Work {
    title: "saxpy",
    wgsl: include_str!("saxpy.wgsl"),
    model: |x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y += A * x),
};

const REDUCTION: Work = Work {
    title: "reduction with barriers",
    wgsl: include_str!("reduction.wgsl"),
    model: |x, y| y.iter_mut().zip(x.chunks(WORKGROUP)).for_each(|(y, x)| *y = A * x.iter().sum::<f32>()),
};

const ARITHMETIC: Work = Work {
    title: "64-step arithmetic loop",
    wgsl: include_str!("arithmetic.wgsl"),
    model: |x, y| y.iter_mut().zip(x).for_each(|(y, &x)| *y = (0..64).fold(x, |value, _| value * A + x)),
};

pub fn cpu_kernels(context: &Context) -> Result<Vec<Line>> {
    const DRIVER: &str = "the same WGSL on `vulkan`";
    if context.is_card {
        return Ok(vec![table::not_run(
            "cpu-wgsl",
            &format!("{} is not a software driver", context.adapter),
        )]);
    }
    let figure = |work: &Work, time: Duration| Figure {
        work: format!("WGSL {}, 4 Mi floats, `cpu`", work.title),
        time,
        bytes: None,
    };
    let [ours, rayon, driver] = RACE.medians([
        &mut Dispatched::wgsl("cpu", &SAXPY)?,
        &mut Rayon::new()?,
        &mut Dispatched::wgsl("vulkan", &SAXPY)?,
    ])?;
    let saxpy = figure(&SAXPY, ours);
    let mut lines =
        vec![saxpy.beside(RAYON, rayon, Target::Time(1.3)), saxpy.beside(DRIVER, driver, Target::Speed(3.0))];
    for (work, target) in [(&REDUCTION, Target::Speed(3.0)), (&ARITHMETIC, Target::None)] {
        let [ours, driver] =
            RACE.medians([&mut Dispatched::wgsl("cpu", work)?, &mut Dispatched::wgsl("vulkan", work)?])?;
        lines.push(figure(work, ours).beside(DRIVER, driver, target));
    }
    Ok(lines)
}

pub fn closure(_: &Context) -> Result<Vec<Line>> {
    let device = crossrhi::open("cpu")?;
    let bindings = (cpu::read::<f32>(), cpu::chunks::<f32>(CHUNK));
    let kernel = cpu::kernel(&device, "saxpy", bindings, |group, (x, y), _: &f32| {
        (SAXPY.model)(&x[group.index() * CHUNK..], y)
    })?;
    let [ours, rayon] = Race { rounds: 41, ..RACE }
        .medians([&mut Dispatched::of(&kernel, &SAXPY, CHUNK)?, &mut Rayon::new()?])?;
    Ok(vec![Figure::time("A closure's saxpy, 4 Mi floats, `cpu`", ours).beside(
        RAYON,
        rayon,
        Target::Time(1.1),
    )])
}

fn floats(data: &[u8]) -> Vec<f32> {
    data.iter().copied().map(f32::from).collect()
}

/// The data that `x` was made from, if `y` is what the work makes of it.
fn checked(work: &Work, x: &[f32], y: &[f32]) -> Result<Vec<u8>> {
    let mut expected = x.to_vec();
    (work.model)(x, &mut expected);
    ensure!(y == expected, "the {} has wrong results", work.title);
    Ok(x.iter().map(|&x| x as u8).collect())
}

struct Dispatched {
    work: &'static Work,
    x: Buffer,
    y: Buffer,
    list: CommandList,
    stream: Stream,
}

impl Dispatched {
    fn wgsl(selector: &str, work: &'static Work) -> Result<Self> {
        Self::of(&crossrhi::compile(&crossrhi::open(selector)?, work.wgsl, "main")?, work, WORKGROUP)
    }

    /// Each workgroup of `kernel` takes `each` floats.
    fn of(kernel: &Kernel, work: &'static Work, each: usize) -> Result<Self> {
        let (device, size) = (kernel.device(), size_of::<[f32; FLOATS]>() as u64);
        let (x, y) = (device.allocate(size, Memory::Device)?, device.allocate(size, Memory::Device)?);
        let mut list = device.command_list();
        list.dispatch(kernel, &[x.slice(..), y.slice(..)], &A.to_ne_bytes(), [(FLOATS / each) as u32, 1, 1])?;
        Ok(Self { work, x, y, list, stream: device.new_stream()? })
    }
}

impl Contender for Dispatched {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        let floats = floats(data);
        self.x.upload(0, &floats)?;
        self.y.upload(0, &floats)?;
        Ok(self.x.device().wait_idle()?)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        Ok(self.stream.submit(&self.list)?.wait()?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        checked(self.work, &self.x.to_vec()?, &self.y.to_vec()?)
    }
}

/// Its memory is a device's, so that both sides have the same kind of pages.
struct Rayon {
    x: Buffer,
    y: Buffer,
}

impl Rayon {
    fn new() -> Result<Self> {
        let (device, size) = (crossrhi::open("cpu")?, size_of::<[f32; FLOATS]>() as u64);
        Ok(Self { x: device.allocate(size, Memory::Shared)?, y: device.allocate(size, Memory::Shared)? })
    }
}

impl Contender for Rayon {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        let floats = floats(data);
        self.x.upload(0, &floats)?;
        Ok(self.y.upload(0, &floats)?)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let (x, mut y) = (self.x.map::<f32>()?, self.y.map_mut::<f32>()?);
        y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| (SAXPY.model)(x, y));
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        checked(&SAXPY, &self.x.to_vec()?, &self.y.to_vec()?)
    }
}
