//! The legs of each way, for a copy that runs on a worker.

use rhi_core::backend::{StagingKind, Steps, Window};
use rhi_core::{Device, Error, ErrorKind, Result};

use crate::pipeline::{Mover, Pipeline, Station};
use crate::way::{Way, exporter};

/// The claimed ends of a copy from one source to one destination or more.
pub(crate) struct Relay {
    pub(crate) src: Window,
    pub(crate) targets: Vec<Target>,
}

pub(crate) struct Target {
    pub(crate) dst: Window,
    /// Best first, and at least one.
    pub(crate) ways: Vec<Way>,
}

/// Staging memory that a way goes through. Destinations that name the same one share it.
type Stop<'a> = (&'a Device, StagingKind);

/// A pipeline in the making.
struct Layout<'a> {
    src: &'a Window,
    pipeline: Pipeline,
    /// Each stop's memory, and what fills it once a leg does.
    stops: Vec<(Stop<'a>, Window, Option<Station>)>,
}

impl Relay {
    /// Copies to each destination by the first of its ways whose memory the drivers agree to.
    pub(crate) fn run(mut self, steps: &mut Steps<'_>) -> Result<()> {
        while self.src.size() > 0 {
            let (blamed, error) = match self.lay_out(steps) {
                Ok(pipeline) => return pipeline.run(steps),
                Err(failure) => failure,
            };
            let ways = blamed.map(|index| &mut self.targets[index].ways);
            match ways.filter(|_| error.kind() != ErrorKind::DeviceLost) {
                Some(ways) if ways.len() > 1 => drop(ways.drain(..1)),
                _ => return Err(error),
            }
            tracing::debug!("a copy takes the next way: {error}");
        }
        Ok(())
    }

    /// On an error, the target that might do without what failed.
    fn lay_out(&self, steps: &mut Steps<'_>) -> Result<Pipeline, (Option<usize>, Error)> {
        // All that leaves the source for the host goes through one outbox, so it is read back once.
        let is_exchanged = self.targets.iter().any(|target| target.ways[0] == Way::Exchange);
        let outbox =
            (self.src.device(), if is_exchanged { StagingKind::Exchange } else { StagingKind::Readback });
        let paths: Vec<Vec<Stop<'_>>> = self.targets.iter().map(|target| target.stops(outbox)).collect();
        let mut wanted: Vec<Stop<'_>> = Vec::new();
        for stop in paths.iter().flatten() {
            if !wanted.contains(stop) {
                wanted.push(*stop);
            }
        }
        let has_choice = |&index: &usize| !paths[index].is_empty() && self.targets[index].ways.len() > 1;
        let leased = if wanted.is_empty() { Ok(Vec::new()) } else { steps.lease(&wanted, self.src.size()) };
        let windows = leased.map_err(|error| ((0..paths.len()).find(has_choice), error))?;

        let stops = wanted.into_iter().zip(windows).map(|(stop, window)| (stop, window, None)).collect();
        let mut layout = Layout { src: &self.src, pipeline: Pipeline::new(self.src.size()), stops };
        for (index, (target, path)) in self.targets.iter().zip(&paths).enumerate() {
            layout.add(target, path).map_err(|error| (Some(index), error))?;
        }
        Ok(layout.pipeline)
    }
}

impl Target {
    fn stops<'a>(&'a self, outbox: Stop<'a>) -> Vec<Stop<'a>> {
        let (from, to) = (outbox.0, self.dst.device());
        match self.ways[0] {
            Way::Push | Way::Pull | Way::Host => vec![],
            Way::Card => vec![(exporter(from, to).unwrap_or(from), StagingKind::Exportable)],
            Way::Exchange | Way::Readback => vec![outbox],
            Way::Upload => vec![(to, StagingKind::Upload)],
            Way::Bounce => vec![outbox, (to, StagingKind::Upload)],
        }
    }
}

impl Layout<'_> {
    fn add(&mut self, Target { dst, ways }: &Target, path: &[Stop<'_>]) -> Result<()> {
        let mut last = None;
        for &stop in path {
            last = self.fill(stop, last)?;
        }
        let (src, pipeline) = (self.src, &mut self.pipeline);
        match (ways[0], last) {
            (Way::Readback, Some(outbox)) => pipeline.then(&outbox, Mover::Host, dst),
            (_, Some(station)) => pipeline.then(&station.on(dst.device())?, Mover::Device, dst),
            (Way::Push, None) => pipeline.start(Mover::Device, src, &dst.on(src.device())?),
            (Way::Pull, None) => pipeline.start(Mover::Device, &src.on(dst.device())?, dst),
            (_, None) => pipeline.start(Mover::Host, src, dst),
        };
        Ok(())
    }

    /// Has a leg fill `stop`, from `feeder` or else from the source, unless one does already.
    fn fill(&mut self, stop: Stop<'_>, feeder: Option<Station>) -> Result<Option<Station>> {
        let Self { src, pipeline, stops } = self;
        let Some((_, window, station)) = stops.iter_mut().find(|(known, ..)| *known == stop) else {
            return Ok(None);
        };
        if station.is_none() {
            *station = Some(match feeder {
                Some(feeder) => pipeline.then(&feeder, Mover::Host, window),
                None if stop.1 == StagingKind::Upload => pipeline.start(Mover::Host, src, window),
                None => pipeline.start(Mover::Device, src, &window.on(src.device())?),
            });
        }
        Ok(station.clone())
    }
}
