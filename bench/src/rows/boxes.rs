//! Strided uploads and copies, beside what their bytes cost.

use anyhow::Result;
use crossrhi::Memory;

use super::Context;
use crate::contenders::boxes::{HostLoop, Method, Ours, Plane};
use crate::contenders::ours;
use crate::race::{Contender, Race};
use crate::table::{Figure, Line, Target};

pub(super) fn column(_: &Context) -> Result<Vec<Line>> {
    let jobs = [
        (Method::Upload, "Upload a column of 1 MiB, in rows of 4 B"),
        (Method::Copy, "Copy a column of 1 MiB, in rows of 4 B"),
    ];
    lines(&Plane::column(256 << 10, 4, 64), jobs)
}

pub(super) fn glyphs(_: &Context) -> Result<Vec<Line>> {
    let jobs = [
        (Method::Upload, "Upload 2,000 glyphs (1.5 MiB) into a buffer of 16 MiB"),
        (Method::ImageUpload, "Upload 2,000 glyphs (1.5 MiB) into an image of 16 MiB"),
    ];
    lines(&Plane::glyphs(2_000, 4096)?, jobs)
}

fn lines(plane: &Plane, jobs: [(Method, &str); 2]) -> Result<Vec<Line>> {
    let (race, mut lines) = (Race { bytes: plane.bytes(), rounds: 11, runs: 1 }, Vec::new());
    for (method, work) in jobs {
        for selector in ["cpu", "vulkan+staged"] {
            let device = crossrhi::open(selector)?;
            let mut linear: Box<dyn Contender> = match method {
                Method::Copy => {
                    Box::new(ours::Submit::new(&device, Memory::Device, Memory::Device, race.bytes)?)
                }
                _ => Box::new(ours::Upload::new(selector, race.bytes, 1)?),
            };
            let [time, host, linear] = race.medians([
                &mut Ours::new(&device, plane, method)?,
                &mut HostLoop::new(plane),
                &mut *linear,
            ])?;
            let figure = Figure::time(&format!("{work}, `{selector}`"), time);
            lines.push(figure.beside("a host loop over the rows", host, Target::Time(2.0)));
            lines.push(figure.beside("the same bytes in one piece", linear, Target::Cost));
        }
    }
    Ok(lines)
}
