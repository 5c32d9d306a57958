//! A program's commands as steps: batches of packets, and copies.
//!
//! Packets are gathered into a batch, which is published when a copy follows, or at the end. A copy is held
//! back until the next command, because only the last one needs a signal that wakes the host.

mod atomics;
mod transfer;

use std::time::Duration;
use std::{mem, ptr};

use rhi_core::backend::{
    Command, DispatchCommand, Gathered, Piece, Program, Slot, Span, Submission, call_fallible, downcast,
    gather_small_copies,
};
use rhi_core::{Result, error};
use smallvec::SmallVec;

use super::HsaQueue;
use super::timeline::{Point, Scratch, Step};
use crate::copy::{Copy, Endpoint, MAX_DEPENDENCIES};
use crate::embed::{Native, Recording};
use crate::kernel::HsaKernel;
use crate::memory::{Block, HsaAllocation};
use crate::packet::{MAX_AWAITED, Packet};
use crate::ring::{Batch, Ring};
use crate::signal::{Signal, Waiter};
use crate::sys::hsa_fence_scope_t as Scope;
use crate::timing::{Mark, Stamp};

/// Streams that the GPU waits for at once. The host waits for any more, so that the waits fit in a ring.
const MAX_WAITS: usize = 256;

pub(super) struct Encoder<'a> {
    queue: &'a HsaQueue,
    submission: &'a Submission<'a>,
    program: &'a Program,
    /// The stream's value before this submission.
    value: u64,
    /// What the next step waits for.
    after: SmallVec<[Point; 4]>,
    /// The next step, if that is a copy, with the scratch memory that it is the last to use.
    copy: Option<(Copy, Option<Piece<Block>>)>,
    /// The next step, if it has packets.
    batch: &'a mut Batch,
    /// The signals that the batch's packets name.
    signals: SmallVec<[Signal; 2]>,
    /// The tables that they read.
    tables: Scratch,
    /// The batch has a dispatch.
    acquired: bool,
    /// The next dispatch must wait for the earlier ones.
    barrier: bool,
    /// Scopes that open with the next work.
    opening: usize,
    /// The signal of the submission's latest work, if that has one and ends after all before it.
    latest: Option<Stamp>,
    marks: Vec<Mark>,
}

impl Encoder<'_> {
    /// Starts the submission's work, and returns the marks of its scopes. After an error, the part that has
    /// been started is in the timeline.
    ///
    /// # Safety
    /// As for [`NativeQueue::submit`](rhi_core::backend::NativeQueue::submit).
    pub(super) unsafe fn encode(queue: &HsaQueue, submission: &Submission<'_>) -> Result<Vec<Mark>> {
        let mut after: SmallVec<[Point; 4]> = SmallVec::new();
        for &(other, value) in submission.waits {
            let other = &downcast::<HsaQueue>(other)?.timeline;
            if after.len() >= MAX_WAITS {
                other.wait(&queue.context, value, Duration::MAX)?;
            }
            after.extend(other.point_of(value));
        }
        let (follows_others, mut batch) = (!after.is_empty(), queue.batch.lock());
        after.extend(queue.timeline.last());
        batch.clear();
        let mut encoder = Encoder {
            queue,
            submission,
            program: submission.program,
            value: submission.value - 1,
            after,
            copy: None,
            batch: &mut batch,
            signals: SmallVec::new(),
            tables: Scratch::new(),
            acquired: false,
            barrier: false,
            opening: 0,
            latest: None,
            marks: Vec::new(),
        };
        encoder.commands()?;
        // Work with nothing to do must still end after what it waits for.
        if follows_others
            && encoder.copy.is_none()
            && encoder.batch.packets.is_empty()
            && encoder.latest.is_none()
        {
            encoder.packet(|_| Ok(Packet::barrier([])))?;
        }
        encoder.start_copy(Waiter::Host, false)?;
        encoder.publish()?;
        Ok(encoder.marks)
    }

    fn commands(&mut self) -> Result<()> {
        let program = self.program;
        if self.queue.context.transfer_kernels.is_none() {
            return program.commands().iter().try_for_each(|command| self.command(command));
        }
        gather_small_copies(
            program,
            |slot| address(program, slot),
            |part| match part {
                Gathered::Command(command) => self.command(command),
                Gathered::Table(table) => self.scatter(table),
            },
        )
    }

    fn command(&mut self, command: &Command) -> Result<()> {
        match command {
            Command::Barrier => self.barrier = true,
            Command::Copy { src, dst } => {
                self.copy(Copy::linear(self.at(src)?, self.at(dst)?, dst.len), None)?
            }
            Command::CopyRegion(index) => self.copy_box(*self.program.regions(*index))?,
            Command::Fill { dst, pattern, .. } => self.fill(dst, *pattern)?,
            Command::Dispatch(dispatch) => self.dispatch(dispatch)?,
            Command::BeginScope(_) => {
                self.start_copy(Waiter::Gpu, false)?;
                self.opening += 1;
            }
            Command::EndScope => self.end_scope()?,
            Command::Native(index) => self.native(downcast(self.program.native(*index))?)?,
            Command::Prefetch { .. } => {}
            other => return Err(error!(Unsupported, "the HSA backend cannot run {other:?}")),
        }
        Ok(())
    }

    fn signal(&self, waiter: Waiter) -> Result<Signal> {
        self.submission.with_room(|| self.queue.context.signals.take(waiter))
    }

    fn start(&self, slot: Slot) -> Result<Endpoint> {
        downcast(self.program.allocation(slot))
            .map(|memory: &HsaAllocation| Endpoint::new(memory.address, memory.place))
    }

    fn at(&self, span: &Span) -> Result<Endpoint> {
        self.start(span.slot).map(|start| start.after(span.offset))
    }

    fn copy(&mut self, copy: Copy, scratch: Option<Piece<Block>>) -> Result<()> {
        if !copy.is_one_call() {
            return copy.parts().try_for_each(|part| self.copy(part, None));
        }
        // One place is kept for the gate of a timed copy. Barrier packets turn any number of signals into one.
        if self.awaited(None).count() >= MAX_DEPENDENCIES {
            let opening = mem::take(&mut self.opening);
            self.packet(|_| Ok(Packet::barrier([])))?;
            self.opening = opening;
        }
        self.publish()?;
        self.start_copy(Waiter::Gpu, false)?;
        self.copy = Some((copy, scratch));
        Ok(())
    }

    /// Hands the copy that is held back to ROCr.
    fn start_copy(&mut self, waiter: Waiter, closes_scope: bool) -> Result<()> {
        let (context, gpu) = (&*self.queue.context, &*self.queue.context.gpu);
        while let Some((copy, scratch)) = self.copy.take() {
            self.queue.timeline.throttle(context)?;
            let done = self.signal(waiter)?;
            let mut signals: SmallVec<[Signal; 2]> = self.awaited(None).collect();
            let mut start = |gate: Option<&Signal>| {
                signals.extend(gate.cloned());
                let awaited: SmallVec<[_; 4]> = signals.iter().map(Signal::raw).collect();
                // SAFETY: core keeps the program's memory alive and free of other uses. The step keeps the rest.
                self.submission.with_room(|| unsafe { copy.start(gpu, &awaited, done.raw()) })
            };
            let started = match closes_scope || self.opening > 0 {
                true => context.copy_clock.time(gpu, &copy, || self.signal(Waiter::Gpu), start)?,
                false => start(None)?,
            };
            if started {
                self.stamp(Stamp::Copy(done.clone()));
                self.push(Point { signal: done, ring: None }, signals, scratch.into_iter().collect());
            } else {
                copy.parts().try_for_each(|part| self.copy(part, None))?;
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, dispatch: &DispatchCommand) -> Result<()> {
        let program = self.program;
        let kernel: &HsaKernel = downcast(program.kernel(dispatch))?;
        if kernel.has_atomics {
            return self.dispatch_with_atomics(kernel, dispatch);
        }
        let bindings = program.bindings(dispatch).iter().map(|span| binding(program, span));
        self.launch(kernel, dispatch, bindings, program.constants(dispatch))
    }

    fn launch(
        &mut self,
        kernel: &HsaKernel,
        dispatch: &DispatchCommand,
        bindings: impl Iterator<Item = Result<(u64, u64)>>,
        constants: &[u8],
    ) -> Result<()> {
        self.packet(|encoder| {
            let ring = encoder.queue.ring()?.raw();
            let launch = kernel.launch(dispatch, bindings, constants, ring, &mut encoder.batch.arguments)?;
            let first = !mem::replace(&mut encoder.acquired, true);
            let mut packet =
                Packet::dispatch(launch, mem::take(&mut encoder.barrier) || first || encoder.opening > 0);
            if first {
                // The host, a copy engine or another GPU may have written what the batch reads.
                packet.acquire = Scope::HSA_FENCE_SCOPE_SYSTEM;
            }
            Ok(packet)
        })
    }

    fn native(&mut self, command: &Native) -> Result<()> {
        let awaited = if let Native::Await(signal) = command { Some(*signal) } else { None };
        self.packet(|_| Ok(Packet::barrier(awaited)))?;
        match command {
            // What the application has written is yet to be acquired.
            Native::Await(_) => self.acquired = false,
            Native::Signal(signal) => {
                // The packet has no signal yet, since a release is a list of its own, with no scope.
                self.batch.packets.last_mut().into_iter().for_each(|last| last.completion = signal.0.raw());
                self.stamp(Stamp::Packet(signal.0.clone()));
                self.publish()?;
            }
            Native::Record(submit) => {
                let (after, done) = (self.seal()?, self.signal(Waiter::Host)?);
                self.publish()?;
                call_fallible(|| submit(Recording { after: after.raw().handle, done: done.raw().handle }))?;
                self.push(Point { signal: done, ring: None }, smallvec::smallvec![after], Scratch::new());
                // We cannot tell which kind of timestamps its signal has, if any.
                self.latest = None;
            }
        }
        Ok(())
    }

    /// Adds the packet that `make` makes, once there is a batch for it.
    fn packet(&mut self, make: impl FnOnce(&mut Self) -> Result<Packet>) -> Result<()> {
        self.start_copy(Waiter::Gpu, false)?;
        let ring = self.submission.with_room(|| self.queue.ring())?;
        if ring.is_filled_by(self.batch) {
            self.publish()?;
        }
        let awaited: SmallVec<[Signal; 4]> = self.awaited(Some(ring)).collect();
        let barrier = |signals: &[Signal]| Packet::barrier(signals.iter().map(Signal::raw));
        self.batch.packets.extend(awaited.chunks(MAX_AWAITED).map(barrier));
        self.batch.awaited.extend(awaited.iter().cloned());
        self.signals.extend(awaited);
        self.after.clear();
        let packet = make(self)?;
        self.batch.packets.push(packet);
        self.latest = None;
        if self.opening > 0 {
            self.seal()?;
        }
        Ok(())
    }

    /// The signal that falls when all of the batch so far has ended. The batch is not empty.
    fn seal(&mut self) -> Result<Signal> {
        if let Some(Stamp::Packet(signal)) = &self.latest {
            return Ok(signal.clone());
        }
        let signal = self.signal(Waiter::Host)?;
        match self.batch.packets.last_mut() {
            Some(last) if last.in_turn => last.completion = signal.raw(),
            _ => {
                let mut last = Packet::barrier([]);
                last.completion = signal.raw();
                self.batch.packets.push(last);
            }
        }
        self.signals.push(signal.clone());
        self.stamp(Stamp::Packet(signal.clone()));
        Ok(signal)
    }

    /// Hands the batch to its hardware queue.
    fn publish(&mut self) -> Result<()> {
        if self.batch.packets.is_empty() {
            return Ok(());
        }
        // Scopes that open with the next work must not take this batch's start.
        let opening = mem::take(&mut self.opening);
        let (ring, ended) = (self.queue.ring()?, self.seal()?);
        self.batch
            .packets
            .last_mut()
            .into_iter()
            .for_each(|last| last.release = Scope::HSA_FENCE_SCOPE_SYSTEM);
        self.queue.timeline.throttle(&self.queue.context)?;
        // SAFETY: the batch is sealed. Core keeps its memory and kernels alive, and the step keeps its signals.
        unsafe { ring.publish(self.batch, &ended)? };
        let (signals, tables) = (mem::take(&mut self.signals), mem::take(&mut self.tables));
        self.push(Point { signal: ended, ring: Some(ptr::from_ref(ring).addr()) }, signals, tables);
        self.batch.clear();
        (self.acquired, self.opening) = (false, opening);
        Ok(())
    }

    fn end_scope(&mut self) -> Result<()> {
        self.start_copy(Waiter::Host, true)?;
        if self.opening > 0 || (self.latest.is_none() && self.batch.packets.is_empty()) {
            // The scope is empty, or ends in the application's work. It needs something to time.
            self.packet(|_| Ok(Packet::barrier([])))?;
        }
        if !self.batch.packets.is_empty() {
            self.seal()?;
        }
        self.marks.extend(self.latest.clone().map(Mark::EndOf));
        Ok(())
    }

    /// Notes the signal of the work that has just been added.
    fn stamp(&mut self, stamp: Stamp) {
        let opened = mem::take(&mut self.opening);
        self.marks.extend((0..opened).map(|_| Mark::StartOf(stamp.clone())));
        self.latest = Some(stamp);
    }

    /// The signals that the next step must wait for, if it runs in `ring` or on a copy engine.
    fn awaited(&self, ring: Option<&Ring>) -> impl Iterator<Item = Signal> {
        let ring = ring.map(|ring| ptr::from_ref(ring).addr());
        let open = move |point: &&Point| (ring.is_none() || point.ring != ring) && !point.signal.is_done();
        self.after.iter().filter(open).map(|point| point.signal.clone())
    }

    fn push(&mut self, end: Point, signals: SmallVec<[Signal; 2]>, scratch: Scratch) {
        self.after.clear();
        self.after.push(end.clone());
        self.queue.timeline.push(Step { end, value: self.value, _signals: signals, _scratch: scratch });
    }
}

/// The address and the length of a dispatch's buffer.
fn binding(program: &Program, span: &Span) -> Result<(u64, u64)> {
    address(program, span.slot).map(|start| (start + span.offset, span.len))
}

fn address(program: &Program, slot: Slot) -> Result<u64> {
    downcast(program.allocation(slot)).map(|memory: &HsaAllocation| memory.address)
}
