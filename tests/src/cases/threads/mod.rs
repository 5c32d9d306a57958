//! Threads' contexts, completion queues, the bounds on unfinished work, and cancelling.

mod cancelling;
mod completions;
mod contexts;
mod reentry;
mod room;
mod runtimes;

use std::thread;

use crossrhi::{BufferSlice, CommandList};

#[cfg(target_os = "linux")]
pub(super) use reentry::on_wake;

use crate::{Case, Verdict};

pub(crate) fn cases() -> Vec<Case> {
    [
        contexts::cases(),
        completions::cases(),
        room::cases(),
        cancelling::cases(),
        runtimes::cases(),
        reentry::cases(),
    ]
    .concat()
}

fn filling(slice: BufferSlice<'_>, value: u8) -> Verdict<CommandList> {
    let mut list = slice.buffer().device().command_list();
    list.fill(slice, value)?;
    Ok(list)
}

/// Runs `work` with each number below `count`, on a thread of its own that has exited when this returns.
fn on_threads<T: Send>(count: u64, work: impl Fn(u64) -> Verdict<T> + Sync) -> Verdict<Vec<T>> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || work(index))).collect();
        let results: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        results.into_iter().collect()
    })
}
