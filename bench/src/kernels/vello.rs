//! A frame of `examples/vello`: seventeen published shaders, on the CPU backend and on a software Vulkan driver.

use anyhow::{Result, ensure};
use vello_on_crossrhi::{Frame, Kernels, scene};

use crate::race;
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

const ROUNDS: usize = 9;

pub fn vello(context: &Context) -> Result<Vec<Line>> {
    if context.is_card {
        return Ok(vec![table::not_run("vello", &format!("{} is not a software driver", context.adapter))]);
    }
    let kernels = [Kernels::compile(&crossrhi::open("cpu")?)?, Kernels::compile(&crossrhi::open("vulkan")?)?];
    let line = |scale: u32| -> Result<Line> {
        let (encoding, size) = (scene::bay(scale), scene::SIZE.map(|side| side * scale));
        let frames = [Frame::new(&kernels[0], &encoding, size)?, Frame::new(&kernels[1], &encoding, size)?];
        let time = |index: usize| race::timed(|| frames[index].draw());
        let [ours, theirs] = race::medians(ROUNDS, [&mut || time(0), &mut || time(1)])?;
        let pixels = frames[0].pixels()?.into_iter().zip(frames[1].pixels()?);
        ensure!(pixels.into_iter().all(|(a, b)| a.abs_diff(b) <= 1), "the pictures differ");
        let ([width, height], paths) = (size, encoding.n_paths);
        let work = format!("A frame of {width} x {height} with {paths} paths, `cpu`");
        Ok(Figure::time(&work, ours).beside("the same on `vulkan`", theirs, Target::Speed(3.0)))
    };
    [1, 3].into_iter().map(line).collect()
}
