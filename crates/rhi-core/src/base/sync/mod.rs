//! The locks, atomics and threads of core.
//!
//! In this crate's own tests they are stand-ins, with which a model checker decides which thread runs next.

mod lock;
pub(crate) mod rank;

pub(crate) use lock::{Condvar, Mutex, MutexGuard, assert_unlocked};

cfg_select! {
    test => {
        pub(crate) mod checked;

        use checked as raw;
        pub(crate) use checked::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, JoinHandle, OnceLock, local, now, spawn};
    }
    _ => {
        pub(crate) use std::sync::OnceLock;
        pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
        pub(crate) use std::thread::JoinHandle;
        pub(crate) use std::thread_local as local;

        use parking_lot as raw;

        pub(crate) fn now() -> std::time::Instant {
            std::time::Instant::now()
        }

        pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
            std::thread::Builder::new().name(name.to_owned()).spawn(body)
        }
    }
}
