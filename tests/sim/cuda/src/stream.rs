//! Streams, and the ways in which the host learns that work is over.

use cudarc::driver::sys::{CUcontext, CUresult, CUstream};
use sim_model::clock::Clock;

use crate::context::handle;
use crate::driver::Driver;
use crate::error::{Result, require};
use crate::export::{export, not_null, put};

const NON_BLOCKING: u32 = 1;
const LEGACY: usize = 1;
const PER_THREAD: usize = 2;

/// Lower numbers are more urgent. They are hints, so the scheduler ignores them.
const LEAST_PRIORITY: i32 = 0;
const GREATEST_PRIORITY: i32 = -5;

/// The most queries in a row that run nothing.
const MOST_PATIENCE: u8 = 2;
/// A query does not block, so it must not run a long backlog. This many steps take some milliseconds.
const QUERY_STEPS: u64 = 1 << 16;

pub(crate) struct Stream {
    pub(crate) card: usize,
    pub(crate) queue: usize,
    /// Its kernel launches.
    pub(crate) kernels: Clock,
    blocking: bool,
    priority: i32,
    patience: u8,
}

/// Where work for a stream handle goes.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) card: usize,
    pub(crate) queue: usize,
    /// The handle, or `None` for the legacy stream.
    pub(crate) stream: Option<usize>,
    /// Whether it orders with the legacy stream.
    pub(crate) blocking: bool,
}

impl Driver {
    /// Looks up a stream. Some context must be current, though it need not be the stream's.
    pub(crate) fn route(&mut self, handle: CUstream) -> Result<Route> {
        let (card, handle) = (self.current()?, handle as usize);
        require!(handle != PER_THREAD, Unsupported, "the per-thread default stream is not simulated");
        require!(!self.is_captured(handle), Unsupported, "the use of a captured stream is not simulated");
        if handle <= LEGACY {
            return Ok(Route { card, queue: self.contexts[card].legacy, stream: None, blocking: true });
        }
        let &mut Stream { card, queue, blocking, .. } = self.streams.get(handle)?;
        Ok(Route { card: self.usable(card)?, queue, stream: Some(handle), blocking })
    }

    /// Looks up a stream that must belong to the current context.
    pub(crate) fn own_route(&mut self, handle: CUstream) -> Result<Route> {
        let route = self.route(handle)?;
        self.require_current(route.card, "the stream")?;
        Ok(route)
    }

    /// Makes a stream's next work follow what the legacy stream's rules say it follows.
    pub(crate) fn order(&mut self, route: Route) {
        let context = &self.contexts[route.card];
        if route.stream.is_none() {
            self.scheduler.wait(route.queue, &context.blocking);
        } else if route.blocking {
            self.scheduler.wait(route.queue, &self.scheduler.tail(context.legacy).clone());
        }
    }

    /// All that a stream has been given.
    pub(crate) fn contents(&self, route: Route) -> Clock {
        let mut contents = self.scheduler.tail(route.queue).clone();
        if route.stream.is_none() {
            contents.join(&self.contexts[route.card].blocking);
        }
        contents
    }

    /// Runs `goal` and tells the host so, unless the context of `card` ends on the way. If a semaphore
    /// holds it up, the call waits for that before it returns.
    pub(crate) fn finish(&mut self, card: usize, goal: &Clock) -> Result {
        self.run(goal);
        self.usable(card)?;
        if self.scheduler.has_run(goal) {
            self.scheduler.observe(goal);
        } else {
            self.held_up = Some((card, goal.clone()));
        }
        Ok(())
    }

    pub(crate) fn synchronise(&mut self, route: Route) -> Result {
        self.finish(route.card, &self.contents(route))
    }

    pub(crate) fn new_patience(&mut self) -> u8 {
        self.rng.u8(..=MOST_PATIENCE)
    }

    /// Answers a query: "not ready" while `patience` lasts, after which some or all of the work runs.
    pub(crate) fn poll(&mut self, card: usize, goal: &Clock, patience: &mut u8) -> Result {
        if self.scheduler.is_observed(goal) {
            return Ok(());
        }
        if let Some(left) = patience.checked_sub(1) {
            *patience = left;
            return Err(CUresult::CUDA_ERROR_NOT_READY.into());
        }
        *patience = self.new_patience();
        self.run_within(goal, QUERY_STEPS);
        self.usable(card)?;
        if !self.scheduler.has_run(goal) {
            return Err(CUresult::CUDA_ERROR_NOT_READY.into());
        }
        self.scheduler.observe(goal);
        Ok(())
    }

    fn patience(&mut self, route: Route) -> Result<&mut u8> {
        match route.stream {
            Some(handle) => Ok(&mut self.streams.get(handle)?.patience),
            None => Ok(&mut self.contexts[route.card].patience),
        }
    }

    fn create_stream(&mut self, flags: u32, priority: i32) -> Result<CUstream> {
        let card = self.current()?;
        require!(flags <= NON_BLOCKING, Argument, "unknown flags in {flags:#x}");
        let stream = Stream {
            card,
            queue: self.scheduler.open(card),
            kernels: Clock::default(),
            blocking: flags != NON_BLOCKING,
            // CUDA documents that it clamps.
            priority: priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY),
            patience: self.new_patience(),
        };
        Ok(self.streams.insert(stream) as CUstream)
    }
}

export! {
    fn cuCtxGetStreamPriorityRange(driver, least: *mut i32, greatest: *mut i32) {
        driver.current()?;
        let wanted = [(least, LEAST_PRIORITY), (greatest, GREATEST_PRIORITY)];
        wanted.into_iter().filter(|(out, _)| !out.is_null()).try_for_each(|(out, value)| put(out, value))
    }

    fn cuStreamCreate(driver, out: *mut CUstream, flags: u32) {
        not_null(out)?;
        put(out, driver.create_stream(flags, LEAST_PRIORITY)?)
    }

    fn cuStreamCreateWithPriority(driver, out: *mut CUstream, flags: u32, priority: i32) {
        not_null(out)?;
        put(out, driver.create_stream(flags, priority)?)
    }

    fn cuStreamGetPriority(driver, stream: CUstream, out: *mut i32) {
        match driver.route(stream)?.stream {
            Some(handle) => put(out, driver.streams.get(handle)?.priority),
            None => put(out, LEAST_PRIORITY),
        }
    }

    fn cuStreamGetCtx(driver, stream: CUstream, out: *mut CUcontext) {
        put(out, handle(driver.route(stream)?.card))
    }

    fn cuStreamGetFlags(driver, stream: CUstream, out: *mut u32) {
        put(out, if driver.route(stream)?.blocking { 0 } else { NON_BLOCKING })
    }

    fn cuStreamDestroy_v2(driver, stream: CUstream) {
        let route = driver.route(stream)?;
        driver.streams.remove(stream as usize)?;
        driver.scheduler.close(route.queue);
        Ok(())
    }

    fn cuStreamQuery(driver, stream: CUstream) {
        let route = driver.route(stream)?;
        let mut patience = *driver.patience(route)?;
        let answer = driver.poll(route.card, &driver.contents(route), &mut patience);
        *driver.patience(route)? = patience;
        answer
    }

    fn cuStreamSynchronize(driver, stream: CUstream) {
        let route = driver.route(stream)?;
        driver.synchronise(route)
    }
}
