//! Copies between devices, which take one place in the order and go on after the call has returned.

use std::hash::BuildHasher;
use std::iter;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::chunks::padded_size;
use super::pipeline::Pipeline;
use super::relay::MissingImports;
use crate::base::{Result, without_blocking};
use crate::contract::Draft;
use crate::engine::{Fence, Order, Role, State, TracedTransfer, Work};
use crate::transfer::{Area, OpenDevice, Relay, SMALL_TRANSFER, Way};

/// The relays of one copy, which run one after another.
struct Job {
    /// Last first.
    relays: Vec<Relay>,
    running: Option<Pipeline>,
    missing: MissingImports,
    /// Whose threads the job uses.
    device: Arc<OpenDevice>,
    /// Stands for the set of devices, each of which has threads of its own.
    group: u64,
    traced: Option<TracedTransfer>,
}

enum Progress {
    /// Every step has been issued.
    Done,
    WaitFor(Fence),
    NeedsWorker,
}

/// Starts `relays`, whose bytes `declared` has, and does not wait. `devices` are all that own one of those bytes.
///
/// If one device makes every copy, that is one submission. Otherwise the copy takes staging memory once it can run, and
/// then a thread if it is large.
pub(crate) fn start_copy(
    declared: Draft,
    mut relays: Vec<Relay>,
    devices: &[Arc<OpenDevice>],
    order: &Order<'_>,
) -> Result<Fence> {
    let place = |device: &OpenDevice, program: Draft, role: Role| {
        let (mut work, ()) = device.scheduler.place(program.finish(), role, order, |_| Ok(()))?;
        devices.iter().for_each(|device| _ = work.involve(&device.scheduler));
        Result::<_>::Ok(work)
    };
    if let Some((device, program)) = record_directly(&mut relays)? {
        declared.finish().release();
        return place(&device, program, Role::Commands).map(Work::launch);
    }
    let Some(device) = devices.first().cloned() else { return Ok(Fence::after_all(order.after)) };
    let work = place(&device, declared, Role::Declaration)?;
    let bytes = relays.iter().map(|relay| padded_size(&relay.items) * relay.branches.len() as u64).sum();
    relays.retain(|relay| padded_size(&relay.items) > 0);
    relays.reverse();
    let group = FxBuildHasher
        .hash_one(devices.iter().map(|device| device.scheduler.id).collect::<SmallVec<[_; 2]>>());
    let (fence, missing) = (work.fence().clone(), MissingImports::default());
    let mut job = Job { relays, running: None, missing, device, group, traced: None };
    work.when_ready(move |work| {
        job.traced = job.device.scheduler.status.tracer.transfer("copy", || bytes);
        if bytes <= SMALL_TRANSFER { job.run_here(work) } else { job.run_on_worker(work) }
    });
    Ok(fence)
}

/// All copies as one program, if one device is to make them. Ways whose imports are refused are given up.
fn record_directly(relays: &mut [Relay]) -> Result<Option<(Arc<OpenDevice>, Draft)>> {
    'attempt: loop {
        let movers = relays.iter().flat_map(|relay| {
            relay.branches.iter().map(|branch| match branch.ways[0] {
                Way::Push => Some(&relay.src.0),
                Way::Pull => Some(&branch.device),
                _ => None,
            })
        });
        let is_only = |first: &&Arc<OpenDevice>| {
            movers.clone().all(|other| other.is_some_and(|other| Arc::ptr_eq(first, other)))
        };
        let Some(device) = movers.clone().next().flatten().filter(is_only).cloned() else { return Ok(None) };
        let mut program = Draft::default();
        for Relay { src: (_, sources), branches, .. } in &mut *relays {
            for branch in branches {
                let mut record = |(src, dst): (&Area, &Area)| {
                    let [from, to] = [
                        program.slot(&device.view_for_copy(&src.resource)?),
                        program.slot(&device.view_for_copy(&dst.resource)?),
                    ];
                    program.copy_region((from, src.region), (to, dst.region));
                    Ok(())
                };
                if let Err(error) = iter::zip(&*sources, &branch.areas).try_for_each(&mut record) {
                    branch.give_up_way(error)?;
                    continue 'attempt;
                }
            }
        }
        return Ok(Some((device, program)));
    }
}

impl Job {
    fn advance(&mut self, work: &mut Work, may_wait: bool) -> Result<Progress> {
        loop {
            if let Some(pipeline) = &mut self.running {
                match pipeline.advance(work, &self.device, &mut [])? {
                    Some(step) => return Ok(Progress::WaitFor(step)),
                    None if self.relays.is_empty() => return Ok(Progress::Done),
                    // Waiting for staging memory while holding some could deadlock.
                    None => match pipeline.retire()? {
                        Some(step) => return Ok(Progress::WaitFor(step.clone())),
                        None => self.running = None,
                    },
                }
            }
            let Some(relay) = self.relays.last_mut() else { return Ok(Progress::Done) };
            let Some(pipeline) = relay.start(may_wait, &mut self.missing)? else {
                return Ok(Progress::NeedsWorker);
            };
            self.running = Some(pipeline);
            self.relays.pop();
        }
    }

    /// Goes on without blocking, on whichever thread sees each step end. Handing a small copy to a worker would take
    /// longer than the copy.
    fn run_here(mut self, mut work: Work) {
        let outcome = match without_blocking("a copy between devices", || self.advance(&mut work, false)) {
            Ok(Progress::WaitFor(step)) => {
                return work.park((step, State::Issued), |work| self.run_here(work));
            }
            Ok(Progress::NeedsWorker) => return self.run_on_worker(work),
            outcome => outcome.map(drop),
        };
        without_blocking("a copy between devices", || self.end());
        work.finish(outcome);
    }

    fn run_on_worker(mut self, work: Work) {
        self.device.workers.handle().push(self.group, work, move |work| {
            self.missing.make();
            while let Progress::WaitFor(step) = self.advance(work, true)? {
                step.wait()?;
            }
            self.end();
            Ok(())
        });
    }

    fn end(self) {
        self.traced.into_iter().for_each(TracedTransfer::end);
    }
}
