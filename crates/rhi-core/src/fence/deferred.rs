//! Runs what an ending fence sets off in a loop, so that a long chain of work needs no deep stack.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use crate::host::thread::{contain, without_blocking};
use crate::sync::local;

pub(crate) type Task = Box<dyn FnOnce() + Send>;

local! {
    static ACTIVE: Cell<bool> = const { Cell::new(false) };
    // It has no destructor, so fences can still end while the thread's other locals are destroyed.
    // It owns no memory unless `ACTIVE` is set.
    static TASKS: ManuallyDrop<RefCell<VecDeque<Task>>> = const { ManuallyDrop::new(RefCell::new(VecDeque::new())) };
}

/// Runs `body`, then the tasks deferred meanwhile, unless an outer call will. None of them may block.
pub(crate) fn deferring(body: impl FnOnce()) {
    if ACTIVE.replace(true) {
        return body();
    }
    without_blocking("a destructor or a waker that ending work sets off", || {
        contain(body);
        while let Some(task) = TASKS.with(|tasks| tasks.borrow_mut().pop_front()) {
            contain(task);
        }
    });
    TASKS.with(|tasks| tasks.take());
    ACTIVE.set(false);
}

pub(super) fn defer(task: Task) {
    deferring(|| TASKS.with(|tasks| tasks.borrow_mut().push_back(task)));
}
