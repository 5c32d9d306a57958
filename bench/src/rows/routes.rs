//! Copies between devices.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use crossrhi::{Buffer, Capabilities, Device, Memory, Route};

use super::{Context, LARGE, LARGE_RACE, MEMCPY};
use crate::contenders::{Memcpy, ours};
use crate::race::{self, Race};
use crate::table::{self, Figure, Line, Target};

pub(super) fn each_route(_: &Context) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (cpu, vulkan) in [("cpu", "vulkan"), ("cpu+staged", "vulkan+staged")] {
        for (from, to) in [(cpu, vulkan), (vulkan, cpu)] {
            let (src, dst) = (crossrhi::open(from)?, crossrhi::open(to)?);
            let capabilities = Capabilities::of(&src, &dst)?;
            for &route in Route::ALL {
                let work = format!("Copy 64 MiB, `{from}` to `{to}`, {route}");
                if !capabilities.is_open(route) {
                    lines.push(table::not_run(&work, capabilities.reason(route)));
                    continue;
                }
                let [time, memcpy] = LARGE_RACE
                    .medians([&mut ours::Transfer::new(&src, &dst, route, LARGE)?, &mut Memcpy::new(LARGE)])
                    .context(work.clone())?;
                let target = match route {
                    Route::Direct => 0.9,
                    Route::Staging => 0.6,
                    _ => 0.4,
                };
                lines.push(Figure { work, time, bytes: Some(LARGE) }.beside(
                    MEMCPY,
                    memcpy,
                    Target::Speed(target),
                ));
            }
        }
    }
    Ok(lines)
}

pub(super) fn small_staged_copy(_: &Context) -> Result<Vec<Line>> {
    let race = Race { bytes: 4 << 10, rounds: 41, runs: 25 };
    let line = |(from, to)| {
        let (src, dst) = (crossrhi::open(from)?, crossrhi::open(to)?);
        let [time, alone] = race.medians([
            &mut ours::Transfer::new(&src, &dst, Route::Staging, race.bytes)?,
            &mut ours::Legs::new(&src, &dst, race.bytes)?,
        ])?;
        let figure = Figure::time(&format!("Copy 4 KiB, `{from}` to `{to}`, staging"), time);
        Ok(figure.beside("its two submissions alone", alone, Target::Time(1.3)))
    };
    let (cpu, vulkan) = ("cpu+staged", "vulkan+staged");
    [(cpu, vulkan), (vulkan, cpu), (vulkan, vulkan)].into_iter().map(line).collect()
}

/// At each size, the pair whose planned route is furthest behind its best one.
pub(super) fn planner(_: &Context) -> Result<Vec<Line>> {
    const SELECTORS: [&str; 4] = ["cpu", "cpu+staged", "vulkan", "vulkan+staged"];
    let open = || SELECTORS.map(crossrhi::open).into_iter().collect::<Result<Vec<Device>, _>>();
    let (sources, destinations, mut lines) = (open()?, open()?, Vec::new());
    for (size, name, rounds) in [
        (4 << 10, "4 KiB", 201),
        (64 << 10, "64 KiB", 201),
        (1 << 20, "1 MiB", 51),
        (16 << 20, "16 MiB", 15),
        (256 << 20, "256 MiB", 3),
    ] {
        let mut data = vec![0; size];
        fastrand::Rng::with_seed(1).fill(&mut data);
        let (mut worst, mut read) = (None::<(String, [Duration; 2])>, vec![0u8; size]);
        for (from, source) in SELECTORS.iter().zip(&sources) {
            let src = source.buffer_from(&data, Memory::Device)?;
            for (to, destination) in SELECTORS.iter().zip(&destinations) {
                let dst = destination.allocate(size as u64, Memory::Device)?;
                let (route, times @ [planned, best]) = planned_and_best(&src, &dst, rounds)?;
                dst.readback(0, &mut read)?;
                ensure!(read == data, "{from} to {to}: the destination has the wrong bytes");
                if worst
                    .as_ref()
                    .is_none_or(|(_, [a, b])| planned.div_duration_f64(best) > a.div_duration_f64(*b))
                {
                    worst = Some((format!("`{from}` to `{to}`, {route}"), times));
                }
            }
        }
        let (pair, [planned, best]) = worst.context("there are no devices")?;
        let figure = Figure::time(&format!("The planned route at {name}, on the worst of 16 pairs"), planned);
        let line = figure.beside("the best route", best, Target::Time(1.1));
        lines.push(if planned > best { line.noting(&pair) } else { line });
    }
    Ok(lines)
}

/// The planned route, its time, and the least time of any route.
fn planned_and_best(src: &Buffer, dst: &Buffer, rounds: usize) -> Result<(Route, [Duration; 2])> {
    const ROUTES: [Route; 3] = [Route::Direct, Route::Staging, Route::HostBounce];
    let open = Capabilities::of(src.device(), dst.device())?;
    let [mut direct, mut staging, mut bounce] = ROUTES.map(|route| {
        let is_open = open.is_open(route);
        move || {
            if is_open {
                race::timed(|| Ok(crossrhi::copy_via(src, dst, route)?.wait()?))
            } else {
                Ok(Duration::MAX)
            }
        }
    });
    let times = race::medians(rounds, [&mut direct, &mut staging, &mut bounce])?;
    let route = crossrhi::plan(src, dst)?.route();
    let planned =
        ROUTES.iter().position(|&known| known == route).context("the planned route is a new one")?;
    Ok((route, [times[planned], times.into_iter().fold(Duration::MAX, Duration::min)]))
}
