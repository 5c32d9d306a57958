//! Twelve kernels as GPU programmers write them, on the CPU backend and on OpenCL's runtimes for the CPU.

use std::env;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::bytemuck::{cast_slice, cast_slice_mut};
use crossrhi::{Device, Memory};

use super::opencl::Runtime;
use crate::race;
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

const PEER: &str = "the better of Intel's OpenCL and PoCL";
/// The floats of each buffer.
const FLOATS: usize = 4 << 20;
const ROUNDS: usize = 11;
/// The differences from a peer's results, summed, as a share of those results. Each fuses products in its own way.
const MOST_ERROR: f64 = 1e-3;

/// A kernel of this folder. It reads two buffers and writes a third.
pub(super) struct Work {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) wgsl: &'static str,
    n: u32,
    groups: [u32; 2],
}

macro_rules! works {
    ($($name:ident($n:expr, $groups:expr): $title:literal,)+) => {
        &[$(Work {
            name: stringify!($name),
            title: $title,
            wgsl: include_str!(concat!(stringify!($name), ".wgsl")),
            n: $n,
            groups: $groups,
        }),+]
    };
}

pub(super) const WORKS: &[Work] = works! {
    tiled_matmul(512, [32, 32]): "A tiled matrix product, 512 x 512",
    register_matmul(512, [8, 8]): "The same with a register tile",
    half_matvec(2048, [4096, 1]): "An f16 matrix of 4,096 x 2,048 times a vector",
    reduction(0, [8192, 1]): "A tree reduction, 4 Mi floats",
    scan(0, [16384, 1]): "A scan, 4 Mi floats",
    softmax(1024, [4096, 1]): "Softmax, 4,096 rows of 1,024",
    rms_norm(4096, [1024, 1]): "RMS norm, 1,024 rows of 4,096",
    histogram(16384, [256, 1]): "A histogram, 4 Mi floats",
    stencil(2048, [256, 256]): "A stencil in groups of 8 x 8, 2,048 x 2,048",
    escape_time(1024, [64, 64]): "An escape-time loop, 1,024 x 1,024",
    grid_stride(4 << 20, [64, 1]): "A grid-stride loop, 4 Mi floats",
    n_body(4096, [64, 1]): "N-body, 4,096 bodies",
};

/// For each work, our time, the better peer's, and that peer's name. It is empty without both peers.
type Times = Vec<(Duration, Duration, String)>;

/// Prints the [`Times`] for [`suite`]. This needs a process of its own, since both peers crash beside lavapipe's LLVM.
pub fn measure_suite() -> Result<()> {
    let mut all = Times::new();
    if let Ok(mut peers) = <[Runtime; 2]>::try_from(Runtime::all(include_str!("peers.cl"), 4 * FLOATS)?) {
        let device = crossrhi::open("cpu")?;
        for work in WORKS {
            let [ours, first, second] = times(work, &device, &mut peers)?;
            let (best, peer) = (first, &peers[0].name).min((second, &peers[1].name));
            all.push((ours, best, peer.clone()));
        }
    }
    Ok(serde_json::to_writer(std::io::stdout(), &all)?)
}

pub fn suite(_: &Context) -> Result<Vec<Line>> {
    let child = Command::new(env::current_exe()?).arg("--measure-suite").stderr(Stdio::inherit()).output()?;
    ensure!(child.status.success(), "the kernels' process failed ({})", child.status);
    let all: Times = serde_json::from_slice(&child.stdout)?;
    if all.is_empty() {
        return Ok(vec![table::not_run("cpu-suite", "it needs both OpenCL runtimes; add `--setup`")]);
    }
    let (mut lines, mut logarithms) = (Vec::new(), [0.0; 2]);
    for (work, (ours, best, peer)) in WORKS.iter().zip(all) {
        lines.push(Figure::time(work.title, ours).beside(PEER, best, Target::Time(1.2)).noting(&peer));
        logarithms.iter_mut().zip([ours, best]).for_each(|(sum, time)| *sum += time.as_secs_f64().ln());
    }
    let [ours, best] = logarithms.map(|sum| Duration::from_secs_f64((sum / WORKS.len() as f64).exp()));
    lines.push(Figure::time("The geometric mean of those", ours).beside(PEER, best, Target::Time(0.75)));
    Ok(lines)
}

/// Ours, and each peer's.
fn times(work: &Work, device: &Device, peers: &mut [Runtime; 2]) -> Result<[Duration; 3]> {
    let mut random = fastrand::Rng::with_seed(1);
    // Each number is from 0 to 1: an `f32`, or two `f16`s.
    let mut input = |halves: bool| -> Vec<u32> {
        let word = |_| if halves { random.u32(..) & 0x3bff_3bff } else { random.f32().to_bits() };
        (0..FLOATS).map(word).collect()
    };
    let contents = [input(work.wgsl.contains("enable f16")), input(false), vec![0; FLOATS]];
    let buffers = contents
        .iter()
        .map(|words| device.buffer_from(words, Memory::Device))
        .collect::<Result<Vec<_>, _>>()?;
    for peer in peers.iter_mut() {
        (0..).zip(&contents).try_for_each(|(buffer, words)| peer.write(buffer, cast_slice(words)))?;
    }

    let (kernel, mut list, [x, y]) =
        (crossrhi::compile(device, work.wgsl, "main")?, device.command_list(), work.groups);
    let (slices, [width, height, _]) =
        (Vec::from_iter(buffers.iter().map(|it| it.slice(..))), kernel.layout().workgroup_size);
    list.dispatch(&kernel, &slices, &work.n.to_ne_bytes(), [x, y, 1])?;
    // SAFETY: each work's sizes fit buffers of `FLOATS`, and every input is below 1.
    let [first, second] =
        peers.each_ref().map(|peer| unsafe { peer.job(work.name, work.n, work.groups, [width, height]) });
    let (first, second, stream) = (first?, second?, device.stream()?);
    let times = race::medians(
        ROUNDS,
        [&mut || race::timed(|| Ok(stream.submit(&list)?.wait()?)), &mut || race::timed(&first), &mut || {
            race::timed(&second)
        }],
    )?;

    let (ours, mut theirs) = (buffers[2].to_vec::<f32>()?, vec![0f32; FLOATS]);
    for peer in peers.iter() {
        peer.read(2, cast_slice_mut(&mut theirs))?;
        let error: f64 = ours.iter().zip(&theirs).map(|(ours, theirs)| f64::from(ours - theirs).abs()).sum();
        let size: f64 = theirs.iter().map(|&theirs| f64::from(theirs).abs()).sum();
        ensure!(error < MOST_ERROR * size, "{} differs from {}'s by {error} in {size}", work.name, peer.name);
    }
    Ok(times)
}
