//! Contexts, and each thread's stack of them.
//!
//! A card's index stands for its primary context throughout. A created context counts as one more card,
//! numbered after the real ones, which has the identity and the memory of its [`Context::device`].

use cudarc::driver::sys::{CUcontext, CUctx_flags, CUdevice, CUexecAffinityParam, CUresult};
use sim_model::clock::Clock;

use crate::driver::Driver;
use crate::error::{Failure, Misuse, Result, require};
use crate::export::{export, not_null, put};

const FIRST_HANDLE: usize = 0x100;
const ALL_FLAGS: u32 = CUctx_flags::CU_CTX_FLAGS_MASK as u32;

pub(crate) struct Context {
    /// The real card that it is on.
    pub(crate) device: usize,
    pub(crate) references: u64,
    /// The error that ended it.
    pub(crate) sticky: Option<u32>,
    /// The cards whose memory it may reach.
    pub(crate) peers: Vec<usize>,
    /// The queue of the legacy stream.
    pub(crate) legacy: usize,
    /// The work of the streams that order with the legacy one.
    pub(crate) blocking: Clock,
    /// Its kernel launches.
    pub(crate) kernels: Clock,
    /// How many more queries of the legacy stream answer "not ready".
    pub(crate) patience: u8,
}

impl Context {
    pub(crate) fn new(device: usize, legacy: usize) -> Self {
        let (blocking, kernels) = Default::default();
        Self {
            device,
            references: 0,
            sticky: None,
            peers: Vec::new(),
            legacy,
            blocking,
            kernels,
            patience: 1,
        }
    }
}

pub(crate) fn handle(card: usize) -> CUcontext {
    (FIRST_HANDLE + card) as CUcontext
}

impl Driver {
    /// The card of a context handle, retained or not.
    fn card_of(&self, context: CUcontext) -> Result<usize> {
        let card = (context as usize).wrapping_sub(FIRST_HANDLE);
        require!(card < self.contexts.len(), Context, "{context:?} is not a context");
        Ok(card)
    }

    /// Passes a context that is retained and has met no sticky error.
    pub(crate) fn usable(&self, card: usize) -> Result<usize> {
        let context = &self.contexts[card];
        if context.references == 0 {
            let failure = Misuse::Context.because(format!("the context of card {card} is not retained"));
            return Err(failure.code(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED));
        }
        context.sticky.map_or(Ok(card), |code| Err(Failure::raw(code)))
    }

    /// The card of a usable context that the program names.
    pub(crate) fn named(&self, context: CUcontext) -> Result<usize> {
        self.usable(self.card_of(context)?)
    }

    fn top(&mut self) -> Result<usize> {
        let top = self.thread().contexts.last().copied();
        top.ok_or_else(|| Misuse::Context.because("this thread has no current context"))
    }

    /// The card of the calling thread's context, which must be usable.
    pub(crate) fn current(&mut self) -> Result<usize> {
        let card = self.top()?;
        self.usable(card)
    }

    /// Requires that the context which owns `what` is the current one.
    pub(crate) fn require_current(&mut self, owner: usize, what: &str) -> Result {
        let current = self.current()?;
        require!(current == owner, Context, "{what} belongs to card {owner}, but card {current} is current");
        Ok(())
    }

    fn create_context(&mut self, flags: u32, device: CUdevice) -> Result<CUcontext> {
        let (device, card) = (self.card(device)?, self.contexts.len());
        require!(flags <= ALL_FLAGS, Argument, "unknown flags in {flags:#x}");
        let context = Context::new(device, self.scheduler.open(card));
        self.contexts.push(Context { references: 1, ..context });
        self.thread().contexts.push(card);
        Ok(handle(card))
    }

    /// Ends a context with a sticky error.
    pub(crate) fn kill(&mut self, card: usize, code: u32) {
        self.contexts[card].sticky.get_or_insert(code);
        self.scheduler.discard(card);
    }

    /// Ends the calling thread's context, if it has one, as an illegal address does.
    pub(crate) fn lose_current(&mut self) {
        if let Some(card) = self.thread().contexts.last().copied() {
            self.kill(card, CUresult::CUDA_ERROR_ILLEGAL_ADDRESS as u32);
        }
    }

    /// Destroys all that a context holds, as its last release does.
    fn reset(&mut self, card: usize) {
        self.scheduler.discard(card);
        let streams = self.streams.take(|stream| stream.card == card);
        streams.iter().for_each(|stream| self.scheduler.close(stream.queue));
        let allocations = self.memory.owned_by(card);
        allocations.iter().for_each(|&allocation| self.free(allocation));
        self.functions.take(|function| function.card == card);
        let externals = self.externals.take(|external| external.card == card);
        externals.iter().for_each(|external| self.close_descriptor(external.descriptor));
        let semaphores = self.semaphores.take(|semaphore| semaphore.card == card);
        semaphores.iter().for_each(|semaphore| self.close_descriptor(semaphore.descriptor));
        let left = [
            (externals.len(), "external memories"),
            (semaphores.len(), "external semaphores"),
            (allocations.len(), "allocations and registrations"),
            (streams.len(), "streams"),
            (self.events.take(|event| event.card == card).len(), "events"),
            (self.modules.take(|module| module.card == card).len(), "modules"),
            (self.executables.take(|graph| graph.card == card).len(), "executable graphs"),
        ];
        let left: Vec<_> =
            left.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{what}: {n}")).collect();
        // After a sticky error nothing can be freed, so nothing counts as leaked.
        if !left.is_empty() && self.contexts[card].sticky.is_none() {
            self.report(self.call, Misuse::Leak, &format!("card {card} still had {}", left.join(", ")));
        }
        self.contexts[card] = Context::new(self.contexts[card].device, self.contexts[card].legacy);
        self.contexts.iter_mut().for_each(|context| context.peers.retain(|&peer| peer != card));
    }
}

export! {
    fn cuDevicePrimaryCtxRetain(driver, out: *mut CUcontext, device: CUdevice) {
        let card = driver.card(device)?;
        if let Some(code) = driver.contexts[card].sticky {
            return Err(Failure::raw(code));
        }
        put(out, handle(card))?;
        driver.contexts[card].references += 1;
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(driver, device: CUdevice) {
        let card = driver.card(device)?;
        let references = &mut driver.contexts[card].references;
        require!(*references > 0, Context, "the context of card {card} is not retained");
        *references -= 1;
        if *references == 0 {
            driver.reset(card);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(driver, device: CUdevice, flags: *mut u32, active: *mut i32) {
        put(active, (driver.contexts[driver.card(device)?].references > 0).into())?;
        put(flags, 0)
    }

    fn cuCtxCreate_v2(driver, out: *mut CUcontext, flags: u32, device: CUdevice) {
        not_null(out)?;
        put(out, driver.create_context(flags, device)?)
    }

    fn cuCtxCreate_v3(
        driver,
        out: *mut CUcontext,
        _affinities: *mut CUexecAffinityParam,
        count: i32,
        flags: u32,
        device: CUdevice,
    ) {
        not_null(out)?;
        require!(count == 0, Unsupported, "execution affinity is not simulated");
        put(out, driver.create_context(flags, device)?)
    }

    fn cuCtxDestroy_v2(driver, context: CUcontext) {
        let card = driver.card_of(context)?;
        require!(card >= driver.config.devices, Context, "a primary context cannot be destroyed");
        require!(driver.contexts[card].references > 0, Context, "{context:?} is destroyed already");
        driver.reset(card);
        driver.thread().contexts.pop_if(|top| *top == card);
        Ok(())
    }

    fn cuCtxGetCurrent(driver, out: *mut CUcontext) {
        put(out, driver.thread().contexts.last().map_or(std::ptr::null_mut(), |&card| handle(card)))
    }

    fn cuCtxSetCurrent(driver, context: CUcontext) {
        let card = (!context.is_null()).then(|| driver.card_of(context)).transpose()?;
        let stack = &mut driver.thread().contexts;
        stack.pop();
        stack.extend(card);
        Ok(())
    }

    fn cuCtxPushCurrent_v2(driver, context: CUcontext) {
        let card = driver.card_of(context)?;
        driver.thread().contexts.push(card);
        Ok(())
    }

    fn cuCtxPopCurrent_v2(driver, out: *mut CUcontext) {
        let card = driver.top()?;
        driver.thread().contexts.pop();
        if out.is_null() { Ok(()) } else { put(out, handle(card)) }
    }

    fn cuCtxGetDevice(driver, out: *mut CUdevice) {
        // Programs ask this to learn whether there is a context, so having none is no misuse.
        let card = driver.top().map_err(|failure| Failure::raw(failure.code))?;
        put(out, driver.contexts[card].device as CUdevice)
    }

    fn cuCtxSynchronize(driver) {
        let card = driver.current()?;
        driver.finish(card, &driver.scheduler.tails(card))
    }

    fn cuCtxEnablePeerAccess(driver, peer: CUcontext, flags: u32) {
        let (card, peer) = (driver.current()?, driver.named(peer)?);
        require!(flags == 0, Argument, "the flags are {flags:#x}, not 0");
        require!(card != peer, Context, "a context cannot be its own peer");
        if !driver.config.peer || driver.contexts[card].device == driver.contexts[peer].device {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.into());
        }
        if driver.contexts[card].peers.contains(&peer) {
            return Err(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED.into());
        }
        driver.contexts[card].peers.push(peer);
        Ok(())
    }

    fn cuCtxDisablePeerAccess(driver, peer: CUcontext) {
        let (card, peer) = (driver.current()?, driver.card_of(peer)?);
        let peers = &mut driver.contexts[card].peers;
        let index = peers.iter().position(|&other| other == peer);
        peers.remove(index.ok_or(CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED)?);
        Ok(())
    }
}
