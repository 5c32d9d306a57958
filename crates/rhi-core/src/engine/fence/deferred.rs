//! Tasks that an ending fence sets off. They run in a loop, so that a long chain of work needs no deep stack, and
//! only once the thread has unlocked its queue.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::task::Waker;

use smallvec::SmallVec;

use crate::base::sync::local;
use crate::base::{Pool, catch_panic, is_in_queue, set_in_queue, without_blocking};
use crate::engine::Work;

pub(crate) enum Task {
    /// Issues the work. A frame loop does that too often to allocate for it.
    Issue(Box<Option<Work>>),
    Other(Box<dyn FnOnce() + Send>),
}

static POOL: Pool<Box<Option<Work>>> = pool!(Box<Option<Work>>);

impl Task {
    pub(crate) fn issue(work: Work) -> Self {
        let mut slot = POOL.take().unwrap_or_default();
        *slot = Some(work);
        Self::Issue(slot)
    }

    pub(crate) fn boxed(task: impl FnOnce() + Send + 'static) -> Self {
        Self::Other(Box::new(task))
    }

    fn run(self) {
        match self {
            Self::Issue(mut slot) => {
                let work = slot.take();
                POOL.put(slot, 0);
                work.into_iter().for_each(Work::issue);
            }
            Self::Other(task) => task(),
        }
    }
}

local! {
    static ACTIVE: Cell<bool> = const { Cell::new(false) };
    // It has no destructor, so fences can still end while the thread's other locals are destroyed.
    // It owns no memory unless tasks are running or a queue is locked.
    static TASKS: ManuallyDrop<RefCell<SmallVec<[Task; 4]>>> = const { ManuallyDrop::new(RefCell::new(SmallVec::new_const())) };
}

/// Runs `body`, then the tasks deferred meanwhile, unless an outer call will. None of them may block.
pub(crate) fn deferring(body: impl FnOnce()) {
    if is_in_queue() || ACTIVE.replace(true) {
        return body();
    }
    without_blocking("a destructor or a waker that ending work sets off", || {
        catch_panic(body);
        while let Some(tasks) = Some(TASKS.with(|tasks| tasks.take())).filter(|tasks| !tasks.is_empty()) {
            tasks.into_iter().for_each(|task| catch_panic(|| task.run()));
        }
    });
    ACTIVE.set(false);
}

/// Runs `body`, which holds a lock that issuing or retiring work may need, and may run the application's code.
/// Meanwhile this thread issues no other work, retires none and wakes no waker. All that follows when `body` returns.
#[inline]
pub(crate) fn with_queue_locked<R>(body: impl FnOnce() -> R) -> R {
    struct Unlock(bool);
    impl Drop for Unlock {
        #[inline]
        fn drop(&mut self) {
            set_in_queue(self.0);
            if TASKS.with(|tasks| !tasks.borrow().is_empty()) {
                deferring(|| ());
            }
        }
    }
    let _unlock = Unlock(set_in_queue(true));
    body()
}

/// Wakes `waker` now, or once the thread has unlocked its queue.
pub(super) fn wake_later(waker: Waker) {
    if is_in_queue() {
        defer(Task::boxed(|| waker.wake()));
    } else {
        deferring(|| catch_panic(|| waker.wake()));
    }
}

pub(crate) fn defer(task: Task) {
    deferring(|| TASKS.with(|tasks| tasks.borrow_mut().push(task)));
}
