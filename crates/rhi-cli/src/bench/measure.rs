//! Timing one link at each size, and checking every byte.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use crossrhi::{Buffer, Device, ErrorKind, Memory, Route};
use indicatif::{HumanBytes, ProgressBar};

use super::report::{Curve, HOST, Point, Stop};
use crate::noise::{check_noise, noise, write_noise};

/// A size is timed this often at the least, and then until it has had its time or its most runs.
const LEAST_RUNS: usize = 3;
const MOST_RUNS: usize = 101;
const TIME: Duration = Duration::from_millis(20);

/// Where bytes go from and to.
#[derive(Clone, Copy)]
pub(super) enum Link<'a> {
    Upload(&'a Device),
    Readback(&'a Device),
    Copy(&'a Device, &'a Device),
}

impl Link<'_> {
    /// A curve for each way to take the link. One stops at the first size that fails or does not fit.
    pub(super) fn measure(self, sizes: &[u64], bar: &ProgressBar) -> Vec<Curve> {
        let mut curves: Vec<(Option<Route>, Curve)> = match self {
            Self::Upload(to) => vec![(None, Curve::new(HOST, to.selector(), "upload"))],
            Self::Readback(from) => vec![(None, Curve::new(from.selector(), HOST, "readback"))],
            Self::Copy(from, to) => (Route::ALL.iter())
                .map(|&route| (Some(route), Curve::new(from.selector(), to.selector(), &route.to_string())))
                .collect(),
        };
        for &size in sizes {
            bar.set_message(format!("{} -> {}, {}", curves[0].1.src, curves[0].1.dst, HumanBytes(size)));
            for (route, curve) in curves.iter_mut().filter(|(_, curve)| curve.stop.is_none()) {
                // Each has bytes of its own, so that another's leftovers cannot pass for them.
                match self.point(*route, size, fastrand::u64(..)) {
                    Ok(point) => curve.points.push(point),
                    Err(error) => curve.stop = Some(stop(size, &error)),
                }
            }
            bar.inc(1);
        }
        curves.into_iter().map(|(_, curve)| curve).collect()
    }

    fn point(self, route: Option<Route>, size: u64, seed: u64) -> Result<Point> {
        let allocate = |device: &Device| device.allocate(size, Memory::Device);
        let (seconds, planned) = match self {
            Self::Upload(device) => {
                let (dst, data) = (allocate(device)?, in_memory(size, seed)?);
                let seconds = median(|| dst.upload(0, &data).and_then(|()| device.wait_idle()))?;
                check_noise(&dst, seed).map(|_| (seconds, true))?
            }
            Self::Readback(device) => {
                let (src, mut data) = (filled(allocate(device)?, seed)?, in_memory(size, !seed)?);
                let seconds = median(|| src.readback(0, &mut data))?;
                let is_right =
                    noise(size, seed).all(|(offset, piece)| data[offset as usize..].starts_with(&piece));
                ensure!(is_right, "the wrong bytes were read back");
                (seconds, true)
            }
            Self::Copy(from, to) => {
                let (src, dst, route) =
                    (filled(allocate(from)?, seed)?, allocate(to)?, route.unwrap_or(Route::HostBounce));
                let seconds = median(|| crossrhi::copy_via(&src, &dst, route)?.wait())?;
                check_noise(&dst, seed)?;
                (seconds, crossrhi::plan(&src, &dst)?.route() == route)
            }
        };
        Ok(Point { size, seconds, planned })
    }
}

fn filled(buffer: Buffer, seed: u64) -> crossrhi::Result<Buffer> {
    write_noise(&buffer, seed).map(|()| buffer)
}

fn in_memory(size: u64, seed: u64) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    let no_room =
        || anyhow!(crossrhi::Error::new(ErrorKind::OutOfMemory, format_args!("the host has no room")));
    data.try_reserve_exact(usize::try_from(size).map_err(|_| no_room())?).map_err(|_| no_room())?;
    noise(size, seed).for_each(|(_, piece)| data.extend(piece));
    Ok(data)
}

/// The seconds of a run. The first is not timed, since it pays for imports and page faults.
fn median(mut run: impl FnMut() -> crossrhi::Result<()>) -> Result<f64> {
    run()?;
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_RUNS || (times.len() < MOST_RUNS && began.elapsed() < TIME) {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}

fn stop(size: u64, error: &anyhow::Error) -> Stop {
    let kind = error.downcast_ref::<crossrhi::Error>().map(crossrhi::Error::kind);
    let failed = !matches!(kind, Some(ErrorKind::Unsupported | ErrorKind::OutOfMemory));
    Stop { size, failed, reason: format!("{error:#}") }
}
