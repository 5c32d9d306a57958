//! The stages of each way between two devices.

use std::sync::{Arc, Weak};

use smallvec::{SmallVec, smallvec};

use super::chunks::ring_size;
use super::pipeline::{End, Pipeline, StageId};
use super::staging::lease_all;
use crate::base::{Error, ErrorKind, Result};
use crate::engine::Resource;
use crate::transfer::{Area, Areas, Items, OpenDevice, StagingKind};

/// How a copy gets from one device to another, and who moves the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The source's device writes the destination.
    Push,
    /// The destination's device reads the source.
    Pull,
    /// The host copies between two mappings.
    Host,
    /// Each device copies, to and from memory on their card that one exports to the other.
    Card,
    /// Each device copies, to and from host memory that both have imported.
    Exchange,
    /// The host reads the source into the destination's staging memory.
    Upload,
    /// The host writes the destination from the source's staging memory.
    Readback,
    /// Each device copies, to and from its own staging memory, and the host between those.
    Bounce,
}

/// A copy from boxes on one device to boxes on one device or more.
pub(crate) struct Relay {
    pub(crate) items: Items,
    pub(crate) src: (Arc<OpenDevice>, Areas),
    pub(crate) branches: SmallVec<[Branch; 1]>,
    /// The caller's buffer, in place of staging memory. The one way is then `Exchange` or `Bounce`.
    pub(crate) through: Option<Area>,
}

/// One destination.
pub(crate) struct Branch {
    pub(crate) device: Arc<OpenDevice>,
    pub(crate) areas: Areas,
    /// Best first, and at least one.
    pub(crate) ways: Vec<Way>,
}

/// Staging chunks that a thread could not use without waiting, each with the device that has yet to import it.
#[derive(Default)]
pub(super) struct MissingImports(Vec<(Arc<OpenDevice>, Weak<Resource>)>);

impl MissingImports {
    /// A worker copies through chunks of its own. Unless it imports these too, that thread's next copy needs it again.
    pub(super) fn make(&mut self) {
        for (device, chunk) in self.0.drain(..).filter_map(|(device, chunk)| Some((device, chunk.upgrade()?)))
        {
            _ = device.view_staging(&chunk);
        }
    }
}

/// Staging memory that a way goes through. Destinations that name the same one share it.
type Stop<'a> = (&'a OpenDevice, StagingKind);

fn position(stops: &[Stop<'_>], stop: &Stop<'_>) -> Option<usize> {
    stops.iter().position(|known| std::ptr::eq(known.0, stop.0) && known.1 == stop.1)
}

impl Relay {
    /// Lays out the first way to each destination whose memory the drivers agree to. Unless it `may_wait`, it
    /// returns `None` where it would have to wait for staging memory, allocate or import.
    pub(super) fn start(&mut self, may_wait: bool, missing: &mut MissingImports) -> Result<Option<Pipeline>> {
        loop {
            match self.lay_out(may_wait, missing) {
                Ok(pipeline) => return Ok(pipeline),
                Err((_, error)) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err((Some(index), error)) => self.branches[index].give_up_way(error)?,
                Err((None, error)) => return Err(error),
            }
        }
    }

    /// An error comes with the branch that might do without what failed.
    fn lay_out(
        &self,
        may_wait: bool,
        missing: &mut MissingImports,
    ) -> Result<Option<Pipeline>, (Option<usize>, Error)> {
        // All that leaves the source for the host goes through one ring, so it is read back once.
        let is_exchanged = self.branches.iter().any(|branch| branch.ways[0] == Way::Exchange);
        let out = (&*self.src.0, if is_exchanged { StagingKind::Exchange } else { StagingKind::Readback });
        let paths: SmallVec<[_; 1]> = self.branches.iter().map(|branch| self.stops(branch, out)).collect();
        let mut wanted: SmallVec<[Stop<'_>; 2]> = SmallVec::new();
        for stop in paths.iter().flatten() {
            wanted.extend(position(&wanted, stop).is_none().then_some(*stop));
        }
        let has_choice = |&index: &usize| !paths[index].is_empty() && self.branches[index].ways.len() > 1;
        let leases = lease_all(&wanted, ring_size(&self.items), may_wait);
        let Some(leases) = leases.map_err(|error| ((0..paths.len()).find(has_choice), error))? else {
            return Ok(None);
        };

        let (mut pipeline, source) =
            (Pipeline::new(self.items.clone(), leases), End::Buffers(self.src.1.clone()));
        pipeline.may_import = may_wait;
        let mut fillers: SmallVec<[Option<StageId>; 2]> = wanted.iter().map(|_| None).collect();
        for (index, (Branch { device, areas, ways }, path)) in self.branches.iter().zip(&paths).enumerate() {
            let mut add_stages = || {
                let (mut feeder, mut last) = (None, source.clone());
                for (kind, at) in path.iter().filter_map(|stop| Some((stop.1, position(&wanted, stop)?))) {
                    if let (Some(through), StagingKind::Upload) = (self.through.clone().map(End::Ring), kind)
                    {
                        (feeder, last) = (Some(pipeline.add(feeder, None, &last, &through)?), through);
                    }
                    // The host fills upload memory, and the source's device every other kind.
                    let (ring, mover) =
                        (pipeline.ring(at), (kind != StagingKind::Upload).then_some(&*self.src.0));
                    if fillers[at].is_none() {
                        fillers[at] = Some(pipeline.add(feeder, mover, &last, &ring)?);
                    }
                    (feeder, last) = (fillers[at], ring);
                }
                if let (Some(through), None) = (self.through.clone().map(End::Ring), feeder) {
                    (feeder, last) = (Some(pipeline.add(None, Some(&self.src.0), &last, &through)?), through);
                }
                let mover = match ways[0] {
                    Way::Host | Way::Readback => None,
                    Way::Push => Some(&*self.src.0),
                    _ => Some(&**device),
                };
                pipeline.add(feeder, mover, &last, &End::Buffers(areas.clone()))
            };
            let outcome = add_stages();
            if let (Err(_), false, Way::Card | Way::Exchange) = (&outcome, may_wait, ways[0]) {
                let chunks = path.iter().filter_map(|stop| position(&wanted, stop));
                for chunk in chunks.map(|at| pipeline.chunk(at)) {
                    missing
                        .0
                        .extend([&self.src.0, device].map(|device| (device.clone(), Arc::downgrade(chunk))));
                }
            }
            outcome.map_err(|error| (Some(index), error))?;
        }
        Ok(Some(pipeline))
    }

    fn stops<'a>(
        &'a self,
        Branch { device, ways, .. }: &'a Branch,
        out: Stop<'a>,
    ) -> SmallVec<[Stop<'a>; 2]> {
        let source = &*self.src.0;
        match ways[0] {
            Way::Push | Way::Pull | Way::Host => smallvec![],
            Way::Exchange if self.through.is_some() => smallvec![],
            Way::Card => smallvec![(source.exporter(device).unwrap_or(source), StagingKind::Exportable)],
            Way::Exchange | Way::Readback => smallvec![out],
            Way::Upload => smallvec![(&**device, StagingKind::Upload)],
            Way::Bounce => smallvec![out, (&**device, StagingKind::Upload)],
        }
    }
}

impl Branch {
    /// Goes on to the next way, or returns `error` if there is none.
    pub(super) fn give_up_way(&mut self, error: Error) -> Result<()> {
        if self.ways.len() == 1 || error.kind() == ErrorKind::DeviceLost {
            return Err(error);
        }
        tracing::debug!("a copy takes the next way: {error}");
        self.ways.remove(0);
        Ok(())
    }
}
