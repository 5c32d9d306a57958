//! Events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult, CUstream};
use sim_model::clock::Clock;

use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::work::Work;

const UNTIMED: u32 = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
const BLOCKING: u32 = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
const INTERPROCESS: u32 = CUevent_flags::CU_EVENT_INTERPROCESS as u32;

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) card: usize,
    timed: bool,
    /// The work that its last record captured.
    captured: Clock,
    /// When that record was reached, or `None` if there was none.
    reached: Option<Arc<OnceLock<Instant>>>,
    /// How many more queries answer "not ready".
    patience: u8,
}

impl Driver {
    /// The present state of an event whose context is usable.
    fn event(&mut self, handle: CUevent) -> Result<Event> {
        let event = self.events.get(handle as usize)?.clone();
        self.usable(event.card)?;
        Ok(event)
    }

    /// When an event was reached, if the program may know that it was.
    fn time(&self, event: &Event) -> Result<Option<Instant>> {
        require!(event.timed, Handle, "an event was created without timing");
        let reached =
            event.reached.as_ref().ok_or_else(|| Misuse::Handle.because("an event was never recorded"))?;
        Ok(reached.get().copied().filter(|_| self.scheduler.is_observed(&event.captured)))
    }
}

export! {
    fn cuEventCreate(driver, out: *mut CUevent, flags: u32) {
        let card = driver.current()?;
        not_null(out)?;
        require!(flags & INTERPROCESS == 0, Unsupported, "interprocess events are not simulated");
        require!(flags & !(UNTIMED | BLOCKING) == 0, Argument, "unknown flags in {flags:#x}");
        let patience = driver.new_patience();
        let event =
            Event { card, timed: flags & UNTIMED == 0, captured: Clock::default(), reached: None, patience };
        put(out, driver.events.insert(event) as CUevent)
    }

    fn cuEventDestroy_v2(driver, event: CUevent) {
        driver.current()?;
        driver.event(event)?;
        driver.events.remove(event as usize).map(drop)
    }

    fn cuEventRecord(driver, event: CUevent, stream: CUstream) {
        let (route, card) = (driver.route(stream)?, driver.event(event)?.card);
        if card != route.card {
            let message = format!("the event belongs to card {card}, and the stream to card {}", route.card);
            return Err(Misuse::Context.because(message).code(CUresult::CUDA_ERROR_INVALID_HANDLE));
        }
        let reached = Arc::new(OnceLock::new());
        driver.submit(route, Work::Mark(reached.clone()))?;
        let event = driver.events.get(event as usize)?;
        event.captured.clone_from(driver.scheduler.tail(route.queue));
        event.reached = Some(reached);
        Ok(())
    }

    // Alone among these calls, it is not documented to need a context.
    fn cuEventQuery(driver, handle: CUevent) {
        let Event { card, captured, mut patience, .. } = driver.event(handle)?;
        let answer = driver.poll(card, &captured, &mut patience);
        driver.events.get(handle as usize)?.patience = patience;
        answer
    }

    fn cuEventSynchronize(driver, event: CUevent) {
        driver.current()?;
        let event = driver.event(event)?;
        driver.finish(event.card, &event.captured)
    }

    fn cuEventElapsedTime(driver, out: *mut f32, start: CUevent, end: CUevent) {
        driver.current()?;
        let (start, end) = (driver.event(start)?, driver.event(end)?);
        if start.card != end.card {
            let failure = Misuse::Context.because("the events belong to different cards");
            return Err(failure.code(CUresult::CUDA_ERROR_INVALID_HANDLE));
        }
        let (start, end) =
            driver.time(&start)?.zip(driver.time(&end)?).ok_or(CUresult::CUDA_ERROR_NOT_READY)?;
        put(out, 1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    }

    fn cuStreamWaitEvent(driver, stream: CUstream, event: CUevent, flags: u32) {
        let (route, event) = (driver.route(stream)?, driver.event(event)?);
        require!(flags == 0, Argument, "the flags are {flags:#x}, which only a capture allows");
        driver.scheduler.wait(route.queue, &event.captured);
        Ok(())
    }
}
