//! The lowest layer: errors, names, regions, host memory and threads, locks, and the reuse pool.

#[macro_use]
mod error;
#[macro_use]
mod pool;

mod annexes;
mod fill;
mod free_queue;
mod gauge;
mod host;
mod inline_list;
mod name;
mod push;
mod region;
mod release;
pub(crate) mod sync;

pub(crate) use annexes::Annexes;
pub use error::{Error, ErrorKind, Refused, Result};
pub use fill::doubling_copies;
pub(crate) use free_queue::{FreeQueue, MIN_WEIGHT, QueuedDrop, freeing};
pub(crate) use gauge::Gauge;
pub(crate) use host::bytes::copy_bytes;
pub use host::copier::Copier;
pub(crate) use host::headroom::keep_headroom;
pub use host::interrupt::interruptible;
pub(crate) use host::interrupt::{ensure_not_interrupted, is_interruptible, poll_interrupt, uninterrupted};
pub use host::pages::HostBuffer;
pub use host::process::{DriverCall, check_process, driver_call};
pub(crate) use host::process::{Occasion, in_driver, is_forked, renew_exit_handler};
pub(crate) use host::thread::{
    IDLE_TIMEOUT, MAX_SLEEP, catch_panic, is_in_queue, is_ours, may_block, may_join, set_in_queue,
    without_blocking,
};
pub use host::thread::{Thread, cores, ensure_may_block};
pub use host::thread_pool::ThreadPool;
pub(crate) use inline_list::InlineList;
pub(crate) use name::{Name, unique_id};
pub(crate) use pool::{LocalSpares, Pool, Recycle, Recycled};
pub(crate) use push::{PushWith, push_pruning};
pub(crate) use region::algebra::Shape;
pub(crate) use region::footprint::{Footprint, Use};
pub(crate) use region::map::RegionMap;
pub(crate) use region::set::{ByteSet, hull};
pub use region::{CopyLayout, Region};
pub(crate) use region::{MAX_ROWS, overlap};
pub use release::Release;

#[cfg(unix)]
pub(crate) use host::process::{EXIT_HOOKS, ExitHooks};
