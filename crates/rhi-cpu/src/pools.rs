//! The thread pools that run kernels.
//!
//! A rayon pool finishes the work that it has before it starts more, so a short dispatch would wait for a long one.
//! Each dispatch therefore has a pool to itself, and the operating system shares out the cores. Two dispatches get the
//! device's full number of threads. Any others run on one thread each, until one of those pools is free.

use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rhi_core::Result;
use rhi_core::backend::ThreadPool;

/// How many times a dispatch on one thread looks for a free pool.
const STEPS: u64 = 256;

/// A device's pools that have all of its threads.
pub(crate) struct KernelPools([FullPool; 2]);

struct FullPool {
    threads: usize,
    /// Started at its first use.
    pool: OnceLock<ThreadPool>,
    /// Held by the dispatch that has the pool.
    in_use: Mutex<()>,
}

/// The pools on which one worker thread runs its dispatches.
pub(crate) struct KernelThreads<'a> {
    shared: &'a KernelPools,
    /// A pool of one thread, started when the shared ones are first found busy.
    single: Option<ThreadPool>,
}

fn new_pool(threads: usize) -> Result<ThreadPool> {
    ThreadPool::new("rhi-cpu-kernel", "a CPU kernel", threads)
}

impl FullPool {
    fn get(&self) -> Result<&ThreadPool> {
        match self.pool.get() {
            Some(pool) => Ok(pool),
            None => new_pool(self.threads).map(|pool| self.pool.get_or_init(|| pool)),
        }
    }
}

impl KernelPools {
    pub(crate) fn new(threads: usize) -> Self {
        Self([(); 2].map(|()| FullPool { threads, pool: OnceLock::new(), in_use: Mutex::new(()) }))
    }

    /// Starts the first pool, so that a lack of threads is reported when a kernel is made and not when it runs.
    pub(crate) fn start(&self) -> Result<()> {
        self.0[0].get().map(drop)
    }
}

impl<'a> KernelThreads<'a> {
    pub(crate) fn new(shared: &'a KernelPools) -> Self {
        Self { shared, single: None }
    }

    /// Calls `run` on a pool, for ranges that together make up `0..total`, until it fails.
    pub(crate) fn run(&mut self, total: u64, run: impl Fn(Range<u64>) -> Result<()> + Sync) -> Result<()> {
        let (pools, step, mut next) = (&self.shared.0, total.div_ceil(STEPS), 0);
        while next < total {
            let free = pools.iter().find_map(|full| Some((full.in_use.try_lock()?, full.get().ok()?)));
            if let Some((_in_use, pool)) = free {
                return pool.install(|| run(next..total));
            }
            self.single = self.single.take().or_else(|| new_pool(1).ok());
            let Some(single) = &self.single else {
                // The system gives no more threads, so the dispatch waits its turn.
                let _in_use = pools[0].in_use.lock();
                return pools[0].get()?.install(|| run(next..total));
            };
            let end = total.min(next + step);
            single.install(|| run(next..end))?;
            next = end;
        }
        Ok(())
    }
}
