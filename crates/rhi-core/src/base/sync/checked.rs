//! Stand-ins that let shuttle switch threads at every lock and atomic. Outside a model they are the real thing.
//!
//! Time stands still in a model, and a timeout comes by chance. A tick always comes, but a longer timeout may
//! not, so a lost wake-up shows as a deadlock.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering};
use std::time::{Duration, Instant};
use std::{io, mem, ptr};

use shuttle::rand::Rng;

use crate::base::MAX_SLEEP;

// A model's threads all run on the thread that runs the model.
thread_local! {
    /// When the run in progress began.
    static RUN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The locals that have no destructor, by thread and key.
    static LASTING: RefCell<HashMap<(usize, usize), Rc<dyn Any>>> = RefCell::default();
    static WRITTEN: RefCell<Option<HashSet<usize>>> = const { RefCell::new(None) };
}

/// Calls `run`, which has shuttle run a model that starts with [`begin_run`].
pub(crate) fn modelling(run: impl FnOnce()) {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            RUN.set(None);
        }
    }
    let _end = End;
    run();
}

pub(crate) fn begin_run() {
    RUN.set(Some(Instant::now()));
    LASTING.take();
}

/// The addresses of the locks that this thread takes, and the atomics that it changes, during `body`.
pub(crate) fn written_by(body: impl FnOnce()) -> HashSet<usize> {
    WRITTEN.set(Some(HashSet::new()));
    body();
    WRITTEN.take().unwrap_or_default()
}

fn note_write<T>(object: &T) {
    let note = |written: &RefCell<Option<HashSet<_>>>| {
        written.borrow_mut().as_mut().map(|written| written.insert(ptr::from_ref(object).addr()))
    };
    // The thread may be exiting.
    let _ = WRITTEN.try_with(note);
}

fn in_model() -> bool {
    RUN.get().is_some()
}

/// True once in `times`, as the model's seed has it. Never outside a model.
pub(crate) fn one_in(times: u32) -> bool {
    in_model() && shuttle::rand::thread_rng().gen_ratio(1, times)
}

pub(crate) fn preempt() {
    if in_model() {
        shuttle::thread::sleep(Duration::ZERO);
    }
}

pub(crate) fn now() -> Instant {
    RUN.get().unwrap_or_else(Instant::now)
}

pub(crate) struct Mutex<T> {
    /// Taken first in a model, so that the real lock is always free.
    turn: Option<shuttle::sync::Mutex<()>>,
    real: parking_lot::Mutex<T>,
}

pub(crate) struct MutexGuard<'a, T> {
    // Released first.
    real: parking_lot::MutexGuard<'a, T>,
    turn: Option<shuttle::sync::MutexGuard<'a, ()>>,
    mutex: &'a Mutex<T>,
}

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { turn: Some(shuttle::sync::Mutex::new(())), real: parking_lot::Mutex::new(value) }
    }

    /// No other thread of a model may run while this is locked.
    pub(crate) const fn unchecked(value: T) -> Self {
        Self { turn: None, real: parking_lot::Mutex::new(value) }
    }

    fn turn(&self) -> Option<shuttle::sync::MutexGuard<'_, ()>> {
        note_write(self);
        let turn = self.turn.as_ref().filter(|_| in_model())?;
        Some(turn.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard { turn: self.turn(), real: self.real.lock(), mutex: self }
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        note_write(self);
        let turn = if in_model() { Some(self.turn.as_ref()?.try_lock().ok()?) } else { None };
        Some(MutexGuard { turn, real: self.real.try_lock()?, mutex: self })
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.real.get_mut()
    }
}

impl<T> MutexGuard<'_, T> {
    pub(crate) fn unlocked<R>(this: &mut Self, body: impl FnOnce() -> R) -> R {
        parking_lot::MutexGuard::unlocked(&mut this.real, || {
            drop(this.turn.take());
            let result = body();
            this.turn = this.mutex.turn();
            result
        })
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.real
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}

#[derive(Default)]
pub(crate) struct Condvar {
    model: shuttle::sync::Condvar,
    real: parking_lot::Condvar,
}

pub(crate) struct Waited(bool);

impl Waited {
    pub(crate) fn timed_out(&self) -> bool {
        self.0
    }
}

impl Condvar {
    pub(crate) const fn new() -> Self {
        Self { model: shuttle::sync::Condvar::new(), real: parking_lot::Condvar::new() }
    }

    pub(crate) fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Duration) -> Waited {
        if !in_model() {
            return Waited(self.real.wait_for(&mut guard.real, timeout).timed_out());
        }
        if timeout < MAX_SLEEP || one_in(4) {
            MutexGuard::unlocked(guard, shuttle::thread::yield_now);
            return Waited(true);
        }
        parking_lot::MutexGuard::unlocked(&mut guard.real, || {
            guard.turn = guard.turn.take().and_then(|turn| self.model.wait(turn).ok());
        });
        Waited(false)
    }

    pub(crate) fn notify_one(&self) {
        if in_model() { self.model.notify_one() } else { _ = self.real.notify_one() }
    }

    pub(crate) fn notify_all(&self) {
        if in_model() { self.model.notify_all() } else { _ = self.real.notify_all() }
    }
}

/// Each use of what this holds is a point at which another thread may run.
#[derive(Default)]
pub(crate) struct Preempting<T>(T);

pub(crate) type AtomicBool = Preempting<atomic::AtomicBool>;
pub(crate) type AtomicU8 = Preempting<atomic::AtomicU8>;
pub(crate) type AtomicU64 = Preempting<atomic::AtomicU64>;
pub(crate) type AtomicUsize = Preempting<atomic::AtomicUsize>;
pub(crate) type OnceLock<T> = Preempting<std::sync::OnceLock<T>>;

impl<T> Deref for Preempting<T> {
    type Target = T;

    fn deref(&self) -> &T {
        preempt();
        &self.0
    }
}

impl<T> From<T> for Preempting<T> {
    fn from(real: T) -> Self {
        Self(real)
    }
}

impl AtomicU8 {
    pub(crate) fn new(value: u8) -> Self {
        Self(value.into())
    }
}

impl AtomicU64 {
    pub(crate) fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        note_write(self);
        (**self).fetch_add(value, order)
    }
}

/// A thread-local that each of a model's threads has its own of.
pub(crate) struct Local<T: 'static> {
    pub(crate) real: &'static std::thread::LocalKey<T>,
    pub(crate) model: &'static shuttle::thread::LocalKey<T>,
    pub(crate) init: fn() -> T,
}

macro_rules! local {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $init:expr;)+) => {$(
        $(#[$attribute])*
        static $name: $crate::base::sync::checked::Local<$type> = {
            std::thread_local!(static REAL: $type = const { $init });
            shuttle::thread_local!(static MODEL: $type = $init);
            $crate::base::sync::checked::Local { real: &REAL, model: &MODEL, init: || $init }
        };
    )+};
}
pub(crate) use local;

impl<T> Local<T> {
    pub(crate) fn try_with<R>(&'static self, body: impl FnOnce(&T) -> R) -> Result<R, ()> {
        if !in_model() {
            return self.real.try_with(body).map_err(drop);
        }
        if mem::needs_drop::<T>() {
            return self.model.try_with(body).map_err(drop);
        }
        // Unlike shuttle's, a real local with no destructor outlasts those that have one.
        let key = (shuttle::current::me().into(), ptr::from_ref(self).addr());
        let value =
            LASTING.with_borrow_mut(|all| all.entry(key).or_insert_with(|| Rc::new((self.init)())).clone());
        value.downcast_ref().map(body).ok_or(())
    }

    pub(crate) fn with<R>(&'static self, body: impl FnOnce(&T) -> R) -> R {
        self.try_with(body).expect("the thread's locals have been destroyed")
    }
}

impl<T: Copy> Local<Cell<T>> {
    pub(crate) fn get(&'static self) -> T {
        self.with(Cell::get)
    }

    pub(crate) fn set(&'static self, value: T) {
        self.replace(value);
    }

    pub(crate) fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}

#[derive(Debug)]
pub(crate) enum JoinHandle<T> {
    Real(std::thread::JoinHandle<T>),
    /// The thread holds the other share until its body returns.
    Model(shuttle::thread::JoinHandle<T>, Arc<()>),
}

pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    if !in_model() {
        return std::thread::Builder::new().name(name.to_owned()).spawn(body).map(JoinHandle::Real);
    }
    let running = Arc::new(());
    let share = running.clone();
    let thread = shuttle::thread::Builder::new().name(name.to_owned()).spawn(move || {
        body();
        drop(share);
    })?;
    Ok(JoinHandle::Model(thread, running))
}

impl<T> JoinHandle<T> {
    pub(crate) fn is_finished(&self) -> bool {
        match self {
            Self::Real(thread) => thread.is_finished(),
            Self::Model(_, running) => Arc::strong_count(running) == 1,
        }
    }

    pub(crate) fn join(self) -> std::thread::Result<T> {
        match self {
            Self::Real(thread) => thread.join(),
            Self::Model(thread, _) => thread.join(),
        }
    }
}
