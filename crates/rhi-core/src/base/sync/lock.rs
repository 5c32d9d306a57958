//! A mutex that has a [rank](super::rank), which debug builds check.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::rank::{self, Rank};
use super::{local, raw};

local! {
    /// A bit for each rank of which this thread holds a lock.
    static HELD: Cell<u32> = const { Cell::new(0) };
}

pub(crate) struct Mutex<T, R>(raw::Mutex<T>, PhantomData<R>);

pub(crate) struct MutexGuard<'a, T> {
    raw: raw::MutexGuard<'a, T>,
    /// The bit that this guard has set in `HELD`. It is 0 for all but the first of several trackers.
    bit: u32,
}

#[derive(Default)]
pub(crate) struct Condvar(raw::Condvar);

impl<T, R: Rank> Mutex<T, R> {
    pub(crate) fn new(value: T) -> Self {
        Self(raw::Mutex::new(value), PhantomData)
    }

    /// For a `static`, which all models share, and which the model checker therefore leaves alone.
    pub(crate) const fn global(value: T) -> Self {
        Self(cfg_select! { test => raw::Mutex::unchecked(value), _ => raw::Mutex::new(value) }, PhantomData)
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        if cfg!(debug_assertions) {
            let first_forbidden =
                R::INDEX + u32::from([rank::Tracker::INDEX, rank::ImageTable::INDEX].contains(&R::INDEX));
            forbid(u32::MAX << first_forbidden, rank::NAMES[R::INDEX as usize]);
        }
        MutexGuard { raw: self.0.lock(), bit: hold(1 << R::INDEX) }
    }

    /// This cannot deadlock, so any lock may be held.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(MutexGuard { raw: self.0.try_lock()?, bit: hold(1 << R::INDEX) })
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

impl<T: Default, R: Rank> Default for Mutex<T, R> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> MutexGuard<'_, T> {
    /// Runs `body` with the lock released.
    pub(crate) fn unlocked<O>(this: &mut Self, body: impl FnOnce() -> O) -> O {
        release(this.bit);
        let output = raw::MutexGuard::unlocked(&mut this.raw, body);
        hold(this.bit);
        output
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.raw
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.raw
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        release(self.bit);
    }
}

impl Condvar {
    pub(crate) const fn new() -> Self {
        Self(raw::Condvar::new())
    }

    /// Returns whether the time ran out.
    pub(crate) fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Duration) -> bool {
        self.0.wait_for(&mut guard.raw, timeout).timed_out()
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// To be called before the application's code: a waker, a destructor, a closure or a callback.
#[inline]
pub(crate) fn assert_unlocked() {
    if cfg!(debug_assertions) {
        forbid(!(1 << rank::QueueSubmit::INDEX), "the application's code");
    }
}

/// Returns `bit` if the thread did not have it yet.
#[inline]
fn hold(bit: u32) -> u32 {
    if cfg!(debug_assertions) { bit & !HELD.replace(HELD.get() | bit) } else { 0 }
}

#[inline]
fn release(bit: u32) {
    if cfg!(debug_assertions) {
        HELD.set(HELD.get() & !bit);
    }
}

/// Reports a bug of ours if the thread holds any of `ranks` as it comes to `next`.
fn forbid(ranks: u32, next: &str) {
    let Some(index) = (HELD.get() & ranks).checked_ilog2() else { return };
    let message = format!("lock order: {next} comes while {} is held", rank::NAMES[index as usize]);
    if cfg!(test) {
        panic!("{message}");
    }
    // A panic could be caught and logged as the application's, and so go unnoticed.
    eprintln!("CrossRHI: {message}\n{}", std::backtrace::Backtrace::force_capture());
    std::process::abort();
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    fn lock<R: Rank + 'static>() -> Mutex<(), R> {
        Mutex::default()
    }

    #[test]
    #[should_panic = "lock order: Stream comes while Tracker is held"]
    fn an_earlier_lock_cannot_follow_a_later_one() {
        let (stream, first, second) =
            (lock::<rank::Stream>(), lock::<rank::Tracker>(), lock::<rank::Tracker>());
        drop((stream.lock(), first.lock(), second.lock()));
        let _guards = (first.lock(), stream.lock());
    }

    #[test]
    #[should_panic = "lock order: Fence comes while Fence is held"]
    fn most_locks_do_not_nest() {
        let (first, second) = (lock::<rank::Fence>(), lock::<rank::Fence>());
        let _guards = (first.lock(), second.lock());
    }

    #[test]
    #[should_panic = "lock order: the application's code comes while Leaf is held"]
    fn the_application_runs_under_no_lock_but_a_queue() {
        let (queue, state, leaf) =
            (lock::<rank::QueueSubmit>(), lock::<rank::QueueState>(), lock::<rank::Leaf>());
        let _queue = queue.lock();
        MutexGuard::unlocked(&mut state.lock(), assert_unlocked);
        let _leaf = leaf.lock();
        assert_unlocked();
    }
}
