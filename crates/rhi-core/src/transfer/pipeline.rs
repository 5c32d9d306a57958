//! The one data mover: it takes chunks along a tree of stages, which all work at once.
//!
//! An upload has two stages: the host copies into staging memory, and the device copies out of it. A readback has the
//! same two in the other order. A copy between devices has up to four, and one branch for each destination.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::chunks::{Cursor, Piece, padded_size};
use super::staging::Leases;
use crate::base::{Copier, Region, Result};
use crate::contract::Draft;
use crate::engine::{Fence, Resource, Scheduler, Work};
use crate::transfer::{HostBox, Item, Lease, OpenDevice, Reach, chunk_size};

/// A box in some memory.
#[derive(Clone)]
pub(crate) struct Area {
    pub(crate) resource: Arc<Resource>,
    pub(crate) region: Region,
}

pub(crate) type Areas = SmallVec<[Area; 1]>;
pub(crate) type Items = SmallVec<[Item; 1]>;

/// What a stage copies from or to.
#[derive(Clone)]
pub(super) enum End {
    /// The source or a destination: one area for each item.
    Buffers(Areas),
    /// The caller's memory: one [`HostBox`] for each item.
    Caller,
    /// Memory on the way, cut into slots that the chunks take in turn. Its size is a power of two, unless it holds all.
    Ring(Area),
}

/// The index of a stage, as the feeder of others.
pub(super) type StageId = usize;

pub(super) struct Pipeline {
    items: Items,
    stages: SmallVec<[Stage; 2]>,
    /// What the rings lie in.
    leases: Leases,
    /// The bytes of a chunk, once the pipeline has started.
    chunk: Option<u64>,
    /// Whether a stage may be added whose device has yet to import one of its ends. Otherwise that is `WouldBlock`.
    pub(super) may_import: bool,
}

struct Stage {
    src: End,
    dst: End,
    /// The device that copies, and that sees both ends. Otherwise the host does.
    device: Option<Arc<Scheduler>>,
    /// The stage that fills `src`.
    feeder: Option<StageId>,
    cursor: Cursor,
    /// How many chunks it has begun.
    started: u64,
    /// The last of those, which its device may still be copying.
    under_way: SmallVec<[Fence; 4]>,
}

impl End {
    /// The same memory as `device` sees it, or `Unsupported` if that cannot import it.
    fn on(&self, device: &OpenDevice, may_import: bool) -> Result<Self> {
        let view_by =
            if matches!(self, Self::Ring(_)) { OpenDevice::view_staging } else { OpenDevice::view_for_copy };
        let view = |area: &Area| {
            let is_known =
                || matches!(device.reach(area.resource.origin()), Ok(Reach::Own | Reach::Imported));
            ensure!(may_import || is_known(), WouldBlock, "an import is needed");
            Ok(Area { resource: view_by(device, &area.resource)?, ..*area })
        };
        match self {
            Self::Buffers(areas) => areas.iter().map(view).collect::<Result<_>>().map(Self::Buffers),
            Self::Ring(ring) => view(ring).map(Self::Ring),
            Self::Caller => Ok(Self::Caller),
        }
    }

    /// Where `piece` of the chunk `number` lies. `None` in the caller's memory.
    fn locate(&self, piece: &Piece, number: u64, chunk: u64) -> Option<(&Arc<Resource>, Region)> {
        match self {
            Self::Buffers(areas) => Some((&areas[piece.item].resource, piece.of(&areas[piece.item].region))),
            Self::Ring(Area { resource, region }) => {
                let slot = region.offset + number % region.width.div_ceil(chunk) * chunk;
                Some((resource, Region { offset: slot + piece.staged.offset, ..piece.staged }))
            }
            Self::Caller => None,
        }
    }
}

impl Stage {
    fn finished(&self) -> u64 {
        self.started - self.under_way.len() as u64
    }
}

impl Pipeline {
    pub(super) fn new(items: Items, leases: Leases) -> Self {
        Self { items, stages: SmallVec::new(), leases, chunk: None, may_import: true }
    }

    pub(super) fn chunk(&self, lease: usize) -> &Arc<Resource> {
        self.leases[lease].resource()
    }

    pub(super) fn ring(&self, lease: usize) -> End {
        End::Ring(self.leases[lease].area())
    }

    /// Adds a stage that `device`, or else the host, runs. Its `src` is the source, or the ring that `feeder` fills.
    pub(super) fn add(
        &mut self,
        feeder: Option<StageId>,
        device: Option<&OpenDevice>,
        src: &End,
        dst: &End,
    ) -> Result<StageId> {
        let see =
            |end: &End| device.map_or_else(|| Ok(end.clone()), |device| end.on(device, self.may_import));
        let (device, (cursor, started, under_way)) =
            (device.map(|device| device.scheduler.clone()), Default::default());
        self.stages.push(Stage {
            src: see(src)?,
            dst: see(dst)?,
            device,
            feeder,
            cursor,
            started,
            under_way,
        });
        Ok(self.stages.len() - 1)
    }

    /// Counts the bytes as staged, and chooses the size of a chunk.
    fn start(&self) -> u64 {
        let bytes = self.items.iter().map(|item| item.shape.bytes()).sum();
        self.leases.iter().for_each(|lease| {
            _ = lease.resource().scheduler.staged_bytes.fetch_add(bytes, Ordering::Relaxed)
        });
        let len = padded_size(&self.items);
        let rings = self.stages.iter().filter_map(|stage| {
            if let End::Ring(ring) = &stage.dst { Some(ring.region.width) } else { None }
        });
        let fitting =
            rings.map(|ring| if ring < len { chunk_size(len).min(ring / 2) } else { chunk_size(len) });
        fitting.min().unwrap_or(u64::MAX / 2)
    }

    /// Runs every stage as far as it can go. Returns the step that must end before any goes on, or `None` once all
    /// steps have been issued. `device` lends its threads to the host's stages.
    pub(super) fn advance(
        &mut self,
        work: &mut Work,
        device: &OpenDevice,
        caller: &mut [HostBox<'_>],
    ) -> Result<Option<Fence>> {
        let chunk = *self.chunk.insert(self.chunk.unwrap_or_else(|| self.start()));
        let copier = if self.stages.iter().all(|stage| stage.device.is_none()) {
            &device.copier
        } else {
            &device.staging_copier
        };
        self.leases.iter_mut().for_each(|lease| lease.last_use = Some(work.fence().clone()));
        loop {
            self.retire()?;
            let (mut has_run, mut oldest) = (false, None::<(u64, Fence)>);
            for id in 0..self.stages.len() {
                while !self.stages[id].cursor.is_done(&self.items) {
                    if let Some(blocker) = self.blocker(id, chunk) {
                        let step = blocker.under_way.first().map(|step| (blocker.finished(), step.clone()));
                        oldest = oldest.into_iter().chain(step).min_by_key(|(number, _)| *number);
                        break;
                    }
                    self.stages[id].run(&self.items, chunk, work, copier, caller)?;
                    has_run = true;
                    // A device gets all the work that it can, and the host does one chunk before the next stage's turn.
                    if self.stages[id].device.is_none() {
                        break;
                    }
                }
            }
            if !has_run {
                return Ok(oldest.map(|(_, step)| step));
            }
        }
    }

    /// Blocks until all steps have been issued.
    pub(super) fn run(
        &mut self,
        work: &mut Work,
        device: &OpenDevice,
        caller: &mut [HostBox<'_>],
    ) -> Result<()> {
        while let Some(step) = self.advance(work, device, caller)? {
            step.wait()?;
        }
        Ok(())
    }

    /// Forgets the steps that have ended, and returns one that has not.
    pub(super) fn retire(&mut self) -> Result<Option<&Fence>> {
        for Stage { under_way, .. } in &mut self.stages {
            while let Some(outcome) = under_way.first().and_then(Fence::outcome) {
                outcome?;
                under_way.remove(0);
            }
        }
        Ok(self.stages.iter().find_map(|stage| stage.under_way.last()))
    }

    /// The stage that must first finish a chunk: the feeder, or one that has yet to empty the next slot.
    fn blocker(&self, id: StageId, chunk: u64) -> Option<&Stage> {
        let Stage { dst, feeder, started, .. } = &self.stages[id];
        let unfilled =
            feeder.map(|feeder| &self.stages[feeder]).filter(|feeder| feeder.finished() <= *started);
        let End::Ring(ring) = dst else { return unfilled };
        let slots = ring.region.width.div_ceil(chunk);
        unfilled.or_else(|| {
            self.stages.iter().find(|fed| fed.feeder == Some(id) && fed.finished() + slots <= *started)
        })
    }

    /// For an upload whose one ring is full: leaves that to the steps so far, and goes on in new staging memory.
    pub(super) fn replace_ring(&mut self, lease: impl FnOnce() -> Result<Lease>) -> Result<()> {
        let last_step = self.stages[1].under_way.last().cloned();
        self.leases.drain(..).for_each(|mut old| old.last_use = last_step.clone());
        self.leases.push(lease()?);
        (self.stages[0].dst, self.stages[1].src) = (self.ring(0), self.ring(0));
        self.stages[1].under_way.clear();
        Ok(())
    }
}

impl Stage {
    /// Copies the next chunk, or has the device start on it.
    fn run(
        &mut self,
        items: &[Item],
        chunk: u64,
        work: &mut Work,
        copier: &Copier,
        caller: &mut [HostBox<'_>],
    ) -> Result<()> {
        let mut program = self.device.as_ref().map(|_| Draft::default());
        for piece in self.cursor.next_chunk(items, chunk) {
            let [src, dst] = [&self.src, &self.dst].map(|end| end.locate(&piece, self.started, chunk));
            // The work has claimed the buffers, and `blocker` has seen that no other stage uses the slots.
            match (&mut program, src, dst) {
                (Some(program), Some((src, from)), Some((dst, to))) => {
                    let (from, to) = ((program.slot(src), from), (program.slot(dst), to));
                    program.copy_region(from, to);
                }
                (_, Some((src, from)), Some((dst, to))) => src.with_host_region(&from, false, |src| {
                    // SAFETY: each box lies in its memory, and nothing else uses `to` or writes `from`.
                    dst.with_host_region(&to, true, |dst| unsafe { copier.copy_region(src, &from, dst, &to) })
                })??,
                (_, None, Some((dst, to))) => {
                    // SAFETY: likewise, and the piece is aligned as its item asks.
                    dst.with_host_region(&to, true, |dst| unsafe {
                        caller[piece.item].produce(&piece, dst, &to, copier)
                    })?;
                }
                (_, Some((src, from)), None) => {
                    // SAFETY: likewise.
                    src.with_host_region(&from, false, |src| unsafe {
                        caller[piece.item].consume(&piece, src, &from, copier)
                    })?;
                }
                (_, None, None) => unreachable!("no stage has the caller at both ends"),
            }
        }
        if let (Some(device), Some(program)) = (&self.device, program) {
            self.under_way.push(work.step(device, program)?);
        }
        self.started += 1;
        Ok(())
    }
}

impl Drop for Pipeline {
    /// Idle staging memory can serve the work's next pipeline.
    fn drop(&mut self) {
        if self.stages.iter().flat_map(|stage| &stage.under_way).all(Fence::has_ended) {
            self.leases.iter_mut().for_each(|lease| lease.last_use = None);
        }
    }
}
