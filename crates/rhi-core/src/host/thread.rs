//! CrossRHI's own threads, and the places where a call must not block.

use std::cell::Cell;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::thread;

use crate::sync::{self, JoinHandle, local};
use crate::{Result, error};

local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
    /// What the thread is inside of, if that forbids blocking.
    static INSIDE: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// The number of threads that the process can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// Whether this is one of CrossRHI's own threads.
pub(crate) fn is_ours() -> bool {
    IS_OURS.get()
}

pub(crate) fn may_block() -> bool {
    INSIDE.get().is_none()
}

/// Refuses `call` where blocking could wait for the caller itself.
pub(crate) fn ensure_may_block(call: &str) -> Result<()> {
    match INSIDE.get() {
        None => Ok(()),
        Some(place) => {
            Err(error!(InvalidUsage, "{call} may block, so it cannot be called from inside {place}"))
        }
    }
}

/// Whether this thread can wait for one of ours to exit. Two of ours could wait for each other.
pub(crate) fn may_join() -> bool {
    may_block() && !is_ours()
}

/// Runs `body` with blocking calls refused, as coming from inside `place`.
pub(crate) fn without_blocking<R>(place: &'static str, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<&'static str>);
    impl Drop for Restore {
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let _restore = Restore(INSIDE.replace(Some(place)));
    body()
}

/// Runs code that may reach a user's `Drop` or waker, so that a panic there stops nothing else.
pub(crate) fn contain(body: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) {
        tracing::error!("a destructor or a waker panicked while work was being retired");
        // Its destructor could panic in turn.
        std::mem::forget(payload);
    }
}

/// A thread that is joined when this is dropped, so tell it to stop first. Where joining could
/// deadlock (on one of CrossRHI's threads, or inside a callback) it is left to exit by itself.
#[derive(Debug)]
pub struct Thread(Option<JoinHandle<()>>);

impl Thread {
    /// Starts a thread.
    pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        let spawned = sync::spawn(name, || {
            IS_OURS.set(true);
            body();
        });
        spawned
            .map(|handle| Self(Some(handle)))
            .map_err(|cause| error!(OutOfMemory, "cannot start a thread: {cause}"))
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub(crate) fn detach(mut self) {
        self.0 = None;
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some(handle) = self.0.take()
            && may_join()
            && handle.join().is_err()
        {
            tracing::error!("a worker thread panicked");
        }
    }
}

/// A rayon pool whose threads refuse blocking CrossRHI calls and are joined when it is dropped.
#[derive(Debug)]
pub struct Pool {
    // Dropped first: that tells the threads to stop.
    rayon: rayon::ThreadPool,
    _threads: Vec<Thread>,
}

impl Pool {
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

    /// Calls `part` with each index below `parts`: the first on this thread, the others on the pool.
    pub(crate) fn share(&self, parts: usize, part: &(impl Fn(usize) + Sync)) {
        self.rayon.in_place_scope(|scope| {
            for index in 1..parts {
                scope.spawn(move |_| part(index));
            }
            part(0);
        });
    }
}
