//! The driver's state, from the first `hsa_init` to the last `hsa_shut_down`.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use sim_model::poison::Poisoned;

use crate::cache::Caches;
use crate::config::{Config, MAX_GPUS};
use crate::event::{MAILBOX_BYTES, MAILBOXES};
use crate::ledger::{Result, Status, export};
use crate::memory::{Allocation, Kind, Memory, Store};
use crate::queue::{Queue, Role};
use crate::signal::Signals;
use crate::start::Lanes;
use crate::{doorbell, engine};

pub(crate) static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

/// The thread that is all the GPUs. Its lock keeps an opening from overlapping a closing.
static ENGINE: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

#[derive(Default)]
pub(crate) struct Gpu {
    /// How many holds a test has on it.
    pub(crate) holds: usize,
    pub(crate) faulted: bool,
    /// By the role of the queue and the name of what is counted.
    pub(crate) activity: BTreeMap<(Role, &'static str), u64>,
}

#[derive(Default)]
pub(crate) struct Driver {
    pub(crate) references: u64,
    pub(crate) config: Config,
    pub(crate) rng: fastrand::Rng,
    pub(crate) gpus: [Gpu; MAX_GPUS],
    pub(crate) memory: Memory,
    pub(crate) caches: Caches,
    pub(crate) signals: Signals,
    pub(crate) lanes: Lanes,
    pub(crate) queues: Vec<Queue>,
    pub(crate) queues_made: u64,
}

impl Driver {
    /// The GPU that is a node.
    pub(crate) fn gpu(&self, node: u32) -> Result<usize> {
        (node as usize).checked_sub(1).filter(|&gpu| gpu < self.config.gpus).ok_or(Status::InvalidNode)
    }

    /// Adds to a count of what a queue was given.
    pub(crate) fn count(&mut self, queue: usize, name: &'static str, amount: u64) {
        let Queue { gpu, role, .. } = self.queues[queue];
        *self.gpus[gpu].activity.entry((role, name)).or_default() += amount;
    }

    /// Starts afresh. Memory that the program has leaked stays, as it does under the real driver.
    fn open(&mut self) -> Result {
        self.config =
            Config::from_environment().map_err(|message| Status::InvalidParameter.because(&message))?;
        self.rng.seed(self.config.seed);
        self.gpus.iter_mut().for_each(|gpu| gpu.faulted = false);
        self.signals.forget();
        if !self.memory.allocations.contains_key(&MAILBOXES) {
            let (kind, start, size) = (Kind::Mailboxes, MAILBOXES, MAILBOX_BYTES);
            let backing = self.memory.back(Store::Device(Poisoned::new(size)));
            self.memory.insert(Allocation {
                kind,
                node: 0,
                flags: 0,
                start,
                size,
                backing,
                offset: 0,
                gpus: u8::MAX,
            });
        }
        Ok(())
    }
}

export! {
    fn hsaKmtOpenKFD() {
        let (mut engine, mut driver) = (ENGINE.lock(), DRIVER.lock());
        if driver.references == 0 {
            driver.open()?;
            let thread = thread::Builder::new().name("sim-hsa".into()).spawn(engine::run);
            *engine = Some(thread.map_err(|_| Status::OutOfResources)?);
        }
        driver.references += 1;
        Ok(())
    }

    fn hsaKmtCloseKFD() {
        let (mut engine, mut driver) = (ENGINE.lock(), DRIVER.lock());
        driver.references = driver.references.checked_sub(1).ok_or(Status::Error)?;
        let Some(thread) = engine.take_if(|_| driver.references == 0) else { return Ok(()) };
        // ROCr has freed the rings and signals of queues that the program did not destroy.
        driver.queues.iter_mut().for_each(|queue| queue.stopped = true);
        drop(driver);
        doorbell::wake();
        thread.join().map_err(|_| Status::Error)
    }
}
