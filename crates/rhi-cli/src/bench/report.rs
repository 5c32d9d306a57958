//! The results of `rhi bench`, as JSON and as a table.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::ends::Unopened;

/// Stands for the application's own memory, where a selector would.
pub(super) const HOST: &str = "host";

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) sizes: Vec<u64>,
    pub(super) devices: Vec<String>,
    pub(super) unopened: Vec<Unopened>,
    pub(super) curves: Vec<Curve>,
}

/// One way from one place to another, at each size up to its stop.
#[derive(Serialize)]
pub(super) struct Curve {
    pub(super) src: String,
    pub(super) dst: String,
    pub(super) route: String,
    pub(super) points: Vec<Point>,
    pub(super) stop: Option<Stop>,
}

#[derive(Serialize)]
pub(super) struct Point {
    pub(super) size: u64,
    pub(super) seconds: f64,
    /// The planner takes this way at this size.
    pub(super) planned: bool,
}

/// The first size that was not measured.
#[derive(Serialize)]
pub(super) struct Stop {
    pub(super) size: u64,
    /// Something went wrong. Otherwise the route is closed, or the size does not fit.
    pub(super) failed: bool,
    pub(super) reason: String,
}

impl Curve {
    pub(super) fn new(src: &str, dst: &str, route: &str) -> Self {
        Self { src: src.into(), dst: dst.into(), route: route.into(), points: Vec::new(), stop: None }
    }
}

impl Point {
    /// In units of 10^9 bytes a second.
    pub(super) fn bandwidth(&self) -> f64 {
        self.size as f64 / self.seconds.max(1e-9) / 1e9
    }
}

/// A size in the largest binary unit that divides it.
pub(super) fn spell(size: u64) -> String {
    let power = (size.trailing_zeros() / 10).min(4);
    format!("{} {}", size >> (10 * power), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

impl Report {
    pub(super) fn verdict(&self) -> Result<()> {
        let failed =
            self.curves.iter().filter(|curve| curve.stop.as_ref().is_some_and(|stop| stop.failed)).count();
        ensure!(failed == 0, "{failed} of {} routes failed", self.curves.len());
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "GB/s at each size, with every byte checked. A * marks the planner's choice.\n")?;
        write!(f, "FROM\tTO\tROUTE")?;
        self.sizes.iter().try_for_each(|&size| write!(f, "\t{}", spell(size)))?;
        for curve in &self.curves {
            write!(f, "\n{}\t{}\t{}", curve.src, curve.dst, curve.route)?;
            for index in 0..self.sizes.len() {
                let is_copy = curve.src != HOST && curve.dst != HOST;
                match curve.points.get(index) {
                    Some(point) => write!(
                        f,
                        "\t{:.2}{}",
                        point.bandwidth(),
                        if point.planned && is_copy { "*" } else { "" }
                    ),
                    None => write!(f, "\t-"),
                }?;
            }
        }
        writeln!(f)?;
        let stops = self.curves.iter().filter_map(|curve| Some((curve, curve.stop.as_ref()?)));
        for (index, (Curve { src, dst, route, .. }, Stop { size, failed, reason })) in stops.enumerate() {
            let (gap, verdict) =
                (if index == 0 { "\n" } else { "" }, if *failed { "FAILED" } else { "not run" });
            writeln!(f, "{gap}{src} -> {dst}, {route}, {verdict} from {}: {reason}", spell(*size))?;
        }
        Ok(())
    }
}
