//! Pools of threads, for CPU kernels and for large host copies.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::sync::{Condvar, Mutex, rank};
use crate::base::{MAX_SLEEP, Result, Thread, without_blocking};

/// A rayon pool whose threads refuse blocking CrossRHI calls and are joined when it is dropped.
#[derive(Debug)]
pub struct ThreadPool {
    // Dropped first: that tells the threads to stop.
    rayon: rayon::ThreadPool,
    _threads: Vec<Thread>,
}

impl ThreadPool {
    /// Starts `threads` threads called `name`. A refused call is said to come from inside `place`.
    pub fn new(name: &str, place: &'static str, threads: usize) -> Result<Self> {
        let mut started = Vec::with_capacity(threads);
        let built = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .spawn_handler(|worker| {
                let thread = Thread::spawn(name, move || without_blocking(place, || worker.run()));
                started.push(thread.map_err(std::io::Error::other)?);
                Ok(())
            })
            .build();
        let rayon = built.map_err(|cause| error!(OutOfMemory, "{cause}"))?;
        Ok(Self { rayon, _threads: started })
    }

    /// Runs `body` on the pool, where rayon's parallel iterators use the pool's threads.
    pub fn install<R: Send>(&self, body: impl FnOnce() -> R + Send) -> R {
        self.rayon.install(body)
    }

    /// Calls `part` with each index below `parts`, on this thread and on the pool.
    ///
    /// This is no rayon scope, because a caller that is a rayon task would run the application's other tasks
    /// while it waits for one, and those may need what the caller holds.
    ///
    /// # Safety
    /// `part` does not panic.
    pub(crate) unsafe fn share(&self, parts: usize, part: &(dyn Fn(usize) + Sync)) {
        // SAFETY: only the lifetime changes. `part` is called only for an index that has been taken and is not yet
        // done, and this function does not return while there is one.
        let part = unsafe { std::mem::transmute::<*const (dyn Fn(usize) + Sync + '_), Part>(part) };
        let (taken, done, all_done) = Default::default();
        let job = Arc::new(SharedJob { part, parts, taken, done, all_done });
        for _ in 1..parts {
            let job = job.clone();
            self.rayon.spawn(move || job.help());
        }
        job.help();
        let mut done = job.done.lock();
        while *done < parts {
            job.all_done.wait_for(&mut done, MAX_SLEEP);
        }
    }
}

type Part = *const (dyn Fn(usize) + Sync);

/// Parts of a job, for whichever thread takes them first. So the caller never waits for a helper to start.
struct SharedJob {
    part: Part,
    parts: usize,
    taken: AtomicUsize,
    done: Mutex<usize, rank::Leaf>,
    all_done: Condvar,
}

// SAFETY: the pointer stands for a shared reference to a closure that is `Sync`.
unsafe impl Send for SharedJob {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedJob {}

impl SharedJob {
    fn help(&self) {
        while let Some(index) =
            Some(self.taken.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < self.parts)
        {
            // SAFETY: `share` keeps the closure alive until this part is done.
            unsafe { (*self.part)(index) };
            *self.done.lock() += 1;
            self.all_done.notify_one();
        }
    }
}
