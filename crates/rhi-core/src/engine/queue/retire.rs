//! Seeing a queue's work end: on the thread that waits for it, or else on a [watcher](super::watcher).

use std::mem;
use std::time::Duration;

use crate::base::sync::MutexGuard;
use crate::base::{ErrorKind, Result, freeing, in_driver};
use crate::contract::Program;
use crate::engine::{Fence, Queue, Resource, deferring, spread_poison};

impl Queue {
    /// Waits in the driver for `value`, and retires what has ended. Returns false on a timeout. If it
    /// returns true, the work has been retired or another thread is about to retire it.
    pub(crate) fn drive(&self, value: u64, timeout: Duration) -> bool {
        // Giving up costs the device and all memory in flight, so a failure that may pass gets a second try.
        let reached = in_driver(|| {
            self.native.wait(value, timeout).or_else(|error| match error.kind() {
                ErrorKind::DeviceLost => Err(error),
                _ => self.native.wait(value, timeout),
            })
        });
        let lost = reached.as_ref().err().map(|cause| self.status.lose(cause));
        let mut state = self.state.lock();
        match reached {
            Ok(reached) => state.reached = state.reached.max(reached),
            Err(cause) => {
                if cause.kind() != ErrorKind::DeviceLost {
                    // Nothing proves that the device has stopped, so its memory must never be reused.
                    state
                        .in_flight
                        .iter()
                        .for_each(|work| mem::forget((work.program.clone(), work.awaited.signal.clone())));
                }
                state.broken = lost;
            }
        }
        let over = state.reached >= value || state.broken.is_some();
        // One thread retires at a time, so that fences end in order.
        if !mem::replace(&mut state.retiring, true) {
            drop(state);
            // The caller may be a release callback, on the thread that frees.
            freeing(false, || deferring(|| self.retire()));
        }
        over
    }

    /// Waits in the driver for all that is in flight, and retires nothing. Returns false if some is still running
    /// at `deadline`.
    #[cfg(unix)]
    pub(in crate::engine) fn await_driver(&self, deadline: std::time::Instant) -> bool {
        let Some(value) = self.state.lock().in_flight.back().map(|work| work.value) else { return true };
        while std::time::Instant::now() < deadline {
            // A driver whose waits fail has nothing more to tell.
            if !self.native.wait(value, crate::base::MAX_SLEEP).is_ok_and(|reached| reached < value) {
                return true;
            }
        }
        false
    }

    fn catch_up(&self, value: u64) {
        if self.state.lock().reached < value {
            self.drive(value, Duration::ZERO);
        }
    }

    /// Retires what has ended, and so finds out whether the device is lost.
    pub(in crate::engine) fn poll(&self) {
        let newest = self.state.lock().in_flight.back().map(|work| work.value);
        if let Some(value) = newest {
            self.drive(value, Duration::ZERO);
        }
    }

    fn retire(&self) {
        let mut state = self.state.lock();
        while let Some(work) = state.in_flight.front() {
            let (value, fence, traced) = (work.value, work.fence.clone(), work.traced);
            let outcome = match &state.broken {
                _ if value <= state.reached => Ok(()),
                Some(error) => Err(error.clone()),
                None => break,
            };
            // The entry stays until its fence has ended, so that `list_unfinished` sees it.
            let (program, effects) = (state.in_flight[0].program.take(), state.in_flight[0].effects.take());
            let awaited = mem::take(&mut state.in_flight[0].awaited);
            MutexGuard::unlocked(&mut state, || {
                let sources =
                    || awaited.timelines.iter().try_for_each(|(timeline, _)| timeline.check_source());
                let outcome = outcome.and_then(|()| sources()).and_then(|()| {
                    program.as_ref().map_or(Ok(Vec::new()), |p| self.report(value, p, &fence))
                });
                let (times, outcome) = (outcome.clone().unwrap_or_default(), outcome.map(drop));
                if let (Err(error), Some(effects)) = (&outcome, &effects) {
                    spread_poison(effects, error);
                }
                if let (Some(start), Some(program)) = (traced, &program) {
                    self.status.tracer.submission(&self.name, start, program, &times, &outcome);
                }
                // Memory goes first, so that whoever sees the fence end also sees it returned.
                effects.into_iter().chain(program).for_each(Program::release);
                fence.end(outcome);
                // What it waited for has ended too, and should not hold its memory until a watcher looks.
                awaited.queues.iter().for_each(|(queue, value)| queue.catch_up(*value));
                drop(awaited);
            });
            state.retired = value;
            state.in_flight.pop_front();
        }
        state.retiring = false;
        if state.closed || state.wanted > state.retired {
            self.wake_watcher.notify_one();
        }
    }

    /// Finds out how a program that has run went. Returns the times of its scopes' starts and ends.
    fn report(&self, value: u64, program: &Program, fence: &Fence) -> Result<Vec<u64>> {
        if !program.can_fail() && program.scope_count() == 0 {
            return Ok(Vec::new());
        }
        let times = self.status.call(|| self.native.report(value))?;
        for (span, read) in &program.reports {
            // SAFETY: the program has run, and its next submission is held back until this one's fence has ended.
            read(&unsafe { Resource::read_words(program, *span) }?)?;
        }
        fence.record_timings(program.timings(&times, false));
        Ok(times)
    }
}
