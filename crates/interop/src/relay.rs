//! The legs of each way that takes more than one submission.

use rhi_core::backend::{StagingKind, Steps, Window};
use rhi_core::{BufferSlice, ErrorKind, Result, ensure};

use crate::pipeline::{Mover, Pipeline, RING};
use crate::way::Way;

/// The shortest buffer of the caller's that a longer copy can go through.
const MIN_STATION: u64 = 4096;

/// The claimed ends of a copy.
pub(crate) struct Relay {
    pub(crate) src: Window,
    pub(crate) dst: Window,
}

impl Relay {
    /// Copies by the first of `ways` whose memory the drivers agree to import.
    pub(crate) fn run(&self, steps: &mut Steps<'_>, ways: &[Way]) -> Result<()> {
        let mut outcome = Ok(());
        for &way in ways.iter().filter(|_| self.src.size() > 0) {
            match self.lay_out(steps, way) {
                Ok(pipeline) => return pipeline.run(steps),
                Err(error) if error.kind() == ErrorKind::DeviceLost => return Err(error),
                Err(error) => {
                    tracing::debug!("a copy takes the next way: {error}");
                    outcome = Err(error);
                }
            }
        }
        outcome
    }

    fn lay_out(&self, steps: &mut Steps<'_>, way: Way) -> Result<Pipeline> {
        let (Self { src, dst }, len) = (self, self.src.size());
        Ok(match way {
            Way::Push | Way::Pull | Way::Host => Pipeline::from(src).then(Mover::Host, dst),
            Way::Exchange => {
                let [shared] = steps.lease([(src.device(), StagingKind::Exchange)], len)?;
                self.through(&shared)?
            }
            Way::Upload => {
                let [inbox] = steps.lease([(dst.device(), StagingKind::Upload)], len)?;
                Pipeline::from(src).then(Mover::Host, &inbox).then(Mover::Device, dst)
            }
            Way::Readback => {
                let [outbox] = steps.lease([(src.device(), StagingKind::Readback)], len)?;
                Pipeline::from(src).then(Mover::Device, &outbox).then(Mover::Host, dst)
            }
            Way::Bounce => self.bounce(steps, None)?,
        })
    }

    /// Both devices copy, through `station`.
    pub(crate) fn through(&self, station: &Window) -> Result<Pipeline> {
        let Self { src, dst } = self;
        let first = Pipeline::from(src).then(Mover::Device, &station.on(src.device())?);
        Ok(first.seen_as(station.on(dst.device())?).then(Mover::Device, dst))
    }

    /// Each device copies to or from its own staging memory, and the host between those.
    pub(crate) fn bounce(&self, steps: &mut Steps<'_>, across: Option<Window>) -> Result<Pipeline> {
        let Self { src, dst } = self;
        let wanted = [(src.device(), StagingKind::Readback), (dst.device(), StagingKind::Upload)];
        let [outbox, inbox] = steps.lease(wanted, src.size())?;
        let start = Pipeline::from(src).then(Mover::Device, &outbox);
        let hosts = across
            .iter()
            .chain([&inbox])
            .fold(start, |pipeline, station| pipeline.then(Mover::Host, station));
        Ok(hosts.then(Mover::Device, dst))
    }
}

/// The part of a caller's buffer that a copy of `len` bytes goes through. It overwrites all of that.
pub(crate) fn usable_length(station: BufferSlice<'_>, len: u64) -> Result<BufferSlice<'_>> {
    let bytes = station.range().map_err(|error| error.context("the buffer that a copy goes through"))?;
    let size = (bytes.end - bytes.start).min(RING);
    ensure!(
        size >= len.min(MIN_STATION),
        InvalidUsage,
        "a copy of {len} bytes cannot go through a buffer of {size}: it needs {}",
        len.min(MIN_STATION)
    );
    let used = if size >= len { len } else { 1 << size.ilog2() };
    Ok(station.buffer().slice(bytes.start..bytes.start + used))
}
