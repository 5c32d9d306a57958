//! The work that a stream has in the GPU's hands.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rhi_core::Result;
use rhi_core::backend::Piece;
use smallvec::SmallVec;

use crate::context::Context;
use crate::memory::{Block, start_of};
use crate::signal::{SLICE, Signal};

/// With this many steps in flight, the next waits for the older half. A copy engine's ring holds a few
/// thousand copies, and ROCr spins while it is full.
const MAX_STEPS: usize = 2048;

/// One copy, or one batch of packets. Each step of a stream starts after the one before has ended.
pub(super) struct Step {
    pub(super) end: Point,
    /// The value that the stream has reached when this has ended.
    pub(super) value: u64,
    /// What it waits for, and what its inner packets signal.
    pub(super) _signals: SmallVec<[Signal; 2]>,
    /// The stream's own memory that it is the last to use.
    pub(super) _scratch: Scratch,
}

pub(super) type Scratch = SmallVec<[Piece<Block>; 1]>;

/// The end of a step.
#[derive(Clone)]
pub(super) struct Point {
    pub(super) signal: Signal,
    /// The address of the hardware queue that runs it, if one does. That queue need not wait for the signal.
    pub(super) ring: Option<usize>,
}

#[derive(Default)]
pub(super) struct Timeline(Mutex<State>);

#[derive(Default)]
struct State {
    reached: u64,
    steps: VecDeque<Step>,
    /// Device memory, with its size, that holds copies of the bindings on which atomics would be lost.
    atomics_scratch: Option<(Piece<Block>, u64)>,
}

impl Timeline {
    pub(super) fn push(&self, step: Step) {
        self.0.lock().steps.push_back(step);
    }

    /// Says that the steps so far make up the submissions up to `value`.
    pub(super) fn close(&self, value: u64) {
        let State { reached, steps, .. } = &mut *self.0.lock();
        *steps.back_mut().map_or(reached, |last| &mut last.value) = value;
    }

    pub(super) fn last(&self) -> Option<Point> {
        self.0.lock().steps.back().map(|step| step.end.clone())
    }

    /// The address of the scratch memory for atomics, if it has `size` bytes.
    pub(super) fn atomics_scratch(&self, size: u64) -> Option<u64> {
        self.0
            .lock()
            .atomics_scratch
            .as_ref()
            .filter(|(_, has)| *has >= size)
            .map(|(piece, _)| start_of(piece))
    }

    /// Replaces the scratch memory for atomics. The old one is kept until the steps so far have ended.
    pub(super) fn set_atomics_scratch(&self, new: Option<(Piece<Block>, u64)>) {
        let mut state = self.0.lock();
        let scratch = mem::replace(&mut state.atomics_scratch, new).map(|(piece, _)| piece);
        if let Some(last) = state.steps.back().filter(|_| scratch.is_some()) {
            let (end, value) = (last.end.clone(), last.value);
            state.steps.push_back(Step {
                end,
                value,
                _signals: SmallVec::new(),
                _scratch: scratch.into_iter().collect(),
            });
        }
    }

    /// Where a submitted value is reached, unless it has been.
    pub(super) fn point_of(&self, value: u64) -> Option<Point> {
        let State { reached, steps, .. } = &*self.0.lock();
        let step = steps.get(steps.partition_point(|step| step.value < value));
        step.filter(|_| *reached < value).map(|step| step.end.clone())
    }

    /// Drops the steps that have ended, and returns the value that has been reached.
    fn advance(&self, context: &Context) -> Result<u64> {
        let mut state = self.0.lock();
        while state.steps.front().is_some_and(|step| step.end.signal.is_done()) {
            // After a loss, the signal may have been forced.
            context.check_alive()?;
            state.reached = state.steps.pop_front().map_or(state.reached, |step| step.value);
        }
        Ok(state.reached)
    }

    pub(super) fn wait(&self, context: &Context, value: u64, timeout: Duration) -> Result<u64> {
        if let Some(point) = self.point_of(value) {
            wait_for(context, &point.signal, timeout)?;
        }
        let reached = self.advance(context)?;
        if reached < value {
            context.check_alive()?;
        }
        Ok(reached)
    }

    /// Waits until there is room for another step.
    pub(super) fn throttle(&self, context: &Context) -> Result<()> {
        let state = self.0.lock();
        if state.steps.len() < MAX_STEPS {
            return Ok(());
        }
        let middle = state.steps[MAX_STEPS / 2].end.signal.clone();
        drop(state);
        wait_for(context, &middle, Duration::MAX)?;
        self.advance(context).map(drop)
    }

    /// Waits for all steps.
    pub(super) fn finish(&self, context: &Context) -> Result<()> {
        self.last().map_or(Ok(()), |last| wait_for(context, &last.signal, Duration::MAX))?;
        self.advance(context).map(drop)
    }

    /// Whether all steps of a halted device end by `deadline`. Copies cannot be stopped, only waited for.
    pub(super) fn drain(&self, deadline: Instant) -> bool {
        let signals: Vec<_> = self.0.lock().steps.iter().map(|step| step.end.signal.clone()).collect();
        signals.iter().all(|signal| {
            while !signal.is_done() && Instant::now() < deadline {
                signal.sleep(SLICE);
            }
            signal.is_done()
        })
    }
}

/// Returns when `signal` has fallen or the time is up.
fn wait_for(context: &Context, signal: &Signal, timeout: Duration) -> Result<()> {
    let start = Instant::now();
    while !signal.is_done() {
        context.check_alive()?;
        match timeout.saturating_sub(start.elapsed()) {
            Duration::ZERO => break,
            left => signal.sleep(left),
        }
    }
    Ok(())
}

impl Drop for Timeline {
    fn drop(&mut self) {
        let state = self.0.get_mut();
        // A lost device may have left a copy that could still run.
        if !state.steps.iter().all(|step| step.end.signal.is_done()) {
            mem::forget(mem::take(state));
        }
    }
}
