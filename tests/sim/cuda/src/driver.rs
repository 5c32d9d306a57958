//! The driver's state, and what every call passes through.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use cudarc::driver::sys::CUresult;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use sim_model::clock::Clock;
use sim_model::inject::{Injector, LOSE};

use crate::capture::Capture;
use crate::config::Config;
use crate::context::Context;
use crate::descriptor::Taken;
use crate::error::{Failure, Misuse, Result, require};
use crate::event::Event;
use crate::export::{export, put};
use crate::external::External;
use crate::graph::{Executable, Graph};
use crate::handles::{self, Table};
use crate::memory::Memory;
use crate::module::{Function, Module};
use crate::schedule::Scheduler;
use crate::semaphore::{PendingWait, Semaphore};
use crate::shared::Shared;
use crate::stall::{Stalls, stall};
use crate::stream::Stream;
use crate::virtual_memory::Physical;
use crate::work::Job;

/// CUDA 12.0, the oldest driver that CrossRHI supports.
const VERSION: i32 = 12_000;

/// The calls that work before `cuInit`.
const EARLY: [&str; 4] = ["cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"];

/// How often a call that waits for a semaphore or a test looks again.
const NAP: Duration = Duration::from_micros(200);

pub(crate) static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| Mutex::new(Driver::new()));

#[derive(Default)]
pub(crate) struct Thread {
    /// Cards, whose contexts make the thread's stack.
    pub(crate) contexts: Vec<usize>,
    pub(crate) calls: FxHashMap<&'static str, u64>,
    /// A `CUstreamCaptureMode`.
    pub(crate) capture_mode: u32,
    /// Dangles once the thread has begun to exit.
    running: Weak<()>,
}

pub(crate) struct Driver {
    pub(crate) config: Config,
    pub(crate) rng: fastrand::Rng,
    /// One for each card and then the created ones, and none before `cuInit` succeeds.
    pub(crate) contexts: Vec<Context>,
    pub(crate) scheduler: Scheduler<Job>,
    pub(crate) memory: Memory,
    pub(crate) streams: Table<Stream>,
    pub(crate) events: Table<Event>,
    pub(crate) modules: Table<Module>,
    pub(crate) functions: Table<Function>,
    pub(crate) graphs: Table<Graph>,
    pub(crate) executables: Table<Executable>,
    pub(crate) externals: Table<External>,
    pub(crate) semaphores: Table<Semaphore>,
    pub(crate) physicals: Table<Physical>,
    /// Reserved addresses, from the first to their number.
    pub(crate) reservations: BTreeMap<u64, usize>,
    pub(crate) shared: Vec<Weak<Shared>>,
    pub(crate) descriptors: Vec<Taken>,
    pub(crate) captures: Vec<Capture>,
    /// The signals of external semaphores so far.
    pub(crate) signalled: Clock,
    pub(crate) pending_waits: Vec<PendingWait>,
    pub(crate) stalls: Stalls,
    /// The interpreter's steps in all kernels so far.
    pub(crate) steps: u64,
    /// The card and the work that the present call is to wait for, which a semaphore holds up.
    pub(crate) held_up: Option<(usize, Clock)>,
    pub(crate) threads: FxHashMap<u64, Thread>,
    pub(crate) injector: Injector,
    pub(crate) misuse: Vec<String>,
    /// The function that is being called.
    pub(crate) call: &'static str,
}

/// Names the calling thread. It works while the thread's destructors run, which may well call the driver.
pub(crate) fn thread_id() -> u64 {
    thread_local!(static ID: Cell<u64> = const { Cell::new(0) });
    if ID.get() == 0 {
        ID.set(handles::fresh() as u64);
    }
    ID.get()
}

/// Prints to standard error. A closed one must not bring the program down.
pub(crate) fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("sim-cuda: {line}\n").as_bytes());
}

/// Counts a call, fails it if a test asked for that, and otherwise runs it.
pub(crate) fn call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> u32 {
    let mut driver = DRIVER.lock();
    driver.call = name;
    *driver.thread().calls.entry(name).or_default() += 1;
    match driver.injector.intercept(name, thread_id()) {
        Some(LOSE) => driver.lose_current(),
        Some(code) => return code,
        None => {}
    }
    let mut result = if driver.contexts.is_empty() && !EARLY.contains(&name) {
        Err(Misuse::Context.because("cuInit has not succeeded").code(CUresult::CUDA_ERROR_NOT_INITIALIZED))
    } else {
        driver.respect_captures().and_then(|()| {
            stall(&mut driver);
            body(&mut driver)
        })
    };
    while let Some((card, goal)) = driver.held_up.take() {
        nap(&mut driver);
        result = result.and_then(|()| driver.finish(card, &goal));
    }
    driver.guard_managed();
    result.map_or_else(|failure| driver.settle(name, failure), |()| 0)
}

/// Lets other threads call the driver for a moment, in the middle of a call.
pub(crate) fn nap(driver: &mut MutexGuard<'_, Driver>) {
    let name = driver.call;
    MutexGuard::unlocked(driver, || std::thread::sleep(NAP));
    driver.call = name;
}

impl Driver {
    fn new() -> Self {
        Self {
            config: Config::default(),
            rng: fastrand::Rng::with_seed(0),
            contexts: Vec::new(),
            scheduler: Scheduler::new(0),
            memory: Memory::default(),
            streams: Table::new("stream"),
            events: Table::new("event"),
            modules: Table::new("module"),
            functions: Table::new("function"),
            graphs: Table::new("graph"),
            executables: Table::new("executable graph"),
            externals: Table::new("external memory"),
            semaphores: Table::new("external semaphore"),
            physicals: Table::new("allocation handle"),
            reservations: BTreeMap::new(),
            shared: Vec::new(),
            descriptors: Vec::new(),
            captures: Vec::new(),
            signalled: Clock::default(),
            pending_waits: Vec::new(),
            stalls: Stalls::default(),
            steps: 0,
            held_up: None,
            threads: FxHashMap::default(),
            injector: Injector::default(),
            misuse: Vec::new(),
            call: "",
        }
    }

    pub(crate) fn thread(&mut self) -> &mut Thread {
        thread_local!(static RUNNING: Arc<()> = Arc::new(()));
        if !self.threads.contains_key(&thread_id()) {
            self.forget_exited_threads();
        }
        let running = || RUNNING.try_with(Arc::downgrade).unwrap_or_default();
        self.threads.entry(thread_id()).or_insert_with(|| Thread { running: running(), ..Thread::default() })
    }

    /// Their calls still count, under the id 0, which no thread has.
    fn forget_exited_threads(&mut self) {
        let mut exited = self.threads.remove(&0).unwrap_or_default();
        // A thread's destructors may be in the middle of a call, with a context or a mode to restore.
        let is_at_rest = |thread: &Thread| thread.contexts.is_empty() && thread.capture_mode == 0;
        let gone =
            self.threads.extract_if(|_, thread| thread.running.strong_count() == 0 && is_at_rest(thread));
        for (name, count) in gone.flat_map(|(_, thread)| thread.calls) {
            *exited.calls.entry(name).or_default() += count;
        }
        self.threads.insert(0, exited);
    }

    /// Records and prints a misuse by `call`.
    pub(crate) fn report(&mut self, call: &str, kind: Misuse, message: &str) {
        let line = format!("{}: {call}: {message}", kind.name());
        say(&format!("misuse: {line}"));
        self.misuse.push(line);
    }

    /// Reports the misuse behind a failure, if there is one, and returns its code.
    pub(crate) fn settle(&mut self, call: &str, failure: Failure) -> u32 {
        if let Some((kind, message)) = failure.misuse {
            self.report(call, kind, &message);
        }
        failure.code
    }

    fn initialise(&mut self) -> Result {
        self.config = Config::from_environment().map_err(|message| Misuse::Argument.because(message))?;
        if self.config.devices == 0 {
            return Err(CUresult::CUDA_ERROR_NO_DEVICE.into());
        }
        self.rng.seed(self.config.seed);
        self.scheduler = Scheduler::new(self.rng.u64(..));
        self.contexts =
            (0..self.config.devices).map(|card| Context::new(card, self.scheduler.open(card))).collect();
        Ok(())
    }
}

export! {
    fn cuInit(driver, flags: u32) {
        require!(flags == 0, Argument, "the flags are {flags:#x}, not 0");
        if driver.contexts.is_empty() { driver.initialise() } else { Ok(()) }
    }

    fn cuDriverGetVersion(_driver, out: *mut i32) {
        put(out, VERSION)
    }
}
