//! The locks, atomics and threads that put work in order.
//!
//! In this crate's own tests they are stand-ins, with which a model checker decides which thread runs next.

cfg_select! {
    test => {
        pub(crate) mod checked;

        pub(crate) use checked::{
            AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Condvar, JoinHandle, Mutex, MutexGuard, OnceLock, local,
            now, spawn,
        };
    }
    _ => {
        pub(crate) use std::sync::OnceLock;
        pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
        pub(crate) use std::thread::JoinHandle;
        pub(crate) use std::thread_local as local;

        pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard};

        pub(crate) fn now() -> std::time::Instant {
            std::time::Instant::now()
        }

        pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
            std::thread::Builder::new().name(name.to_owned()).spawn(body)
        }
    }
}
