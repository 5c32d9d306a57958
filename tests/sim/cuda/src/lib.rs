//! A simulated CUDA driver, as hostile as CUDA's documents allow. It tests a program's use of the driver API
//! on a Linux machine with no card, and says nothing about speed.
//!
//! ```text
//! cargo xtask emulate -- PROGRAM
//! ```
//!
//! | Variable | Default | Meaning |
//! | --- | --- | --- |
//! | `SIM_CUDA_SEED` | 0 | Picks the order of streams, graph nodes and threads, and when queries succeed |
//! | `SIM_CUDA_DEVICES` | 2 | The number of cards, up to 16. With 0, `cuInit` finds no device |
//! | `SIM_CUDA_PEER` | 1 | With 0, the cards have no peer access |
//! | `SIM_CUDA_CONCURRENT_MANAGED` | 1 | With 0, the host faults on managed memory while kernels are due |
//! | `SIM_CUDA_INTEGRATED` | 0 | With 1, the cards are integrated, and `cuMemGetInfo` counts a full page cache as used |
//! | `SIM_CUDA_READ_ONLY` | 1 | With 0, the cards cannot register memory as read-only |
//! | `SIM_CUDA_UUID` | | 32 hexadecimal digits for card 0's UUID. With them, that card imports lavapipe's memory |
//!
//! # What it does that a card might not
//!
//! - Work runs only when the host waits or polls for it, and then only the work that is waited for. A query
//!   answers "not ready" up to twice first, and runs only a part of a long backlog of kernels.
//! - The host faults on a device address. Fresh memory holds `0xDB`. Device allocations are aligned to 256
//!   bytes and no more.
//! - Registered and write-combined memory have device addresses that differ from the host's.
//! - A 2D copy inside one card fails unless both pitches are multiples of 512.
//! - A synchronous copy from pageable memory returns before the data arrives.
//! - A stream capture forbids every call that takes or gives back memory, polls or waits, unless its thread is relaxed.
//! - A copy from host memory to host memory blocks until its stream has run it, whichever function is called.
//! - Freeing, unmapping, `cuMemSetAccess`, and loading or unloading a module block until the card's work has run.
//!   Freeing or unregistering host memory waits for all cards. None of them counts as a wait by the host.
//! - Pages that the process cannot write are registered only as read-only. Work that writes such memory faults.
//! - The last release of a context destroys all that it holds.
//! - An import keeps its descriptor open until it is destroyed, and notices if the program has closed it.
//! - Only the virtual memory calls import what they exported, and only the external memory calls what
//!   lavapipe did. Peer access covers neither, and two contexts of one card cannot be peers.
//!
//! # Misuse
//!
//! A breach of the contract is printed to standard error as `sim-cuda: misuse: KIND: CALL: ...`, and the call
//! fails if it would on a card. A kernel's fault ends its context until the last release. The
//! `sim-cuda-control` crate lists the kinds, reads the log, counts calls and objects, and injects failures.
//!
//! Two streams race if they touch the same bytes, one writes, and neither an event nor a wait by the host
//! orders them. The order in which they happened to run does not matter.
//!
//! # Limits
//!
//! - It presents itself as CUDA 12.0, with 4 GiB cards of compute capability 9.0. It has no memory pools,
//!   arrays, host functions or `cuGetProcAddress`, so the CUDA runtime cannot use it. A captured stream takes no work.
//! - Its only external semaphores are `sim_model::timeline`'s. A signal too happens only once the host waits or
//!   polls for it, and a wait follows all signals that were enqueued before it.
//! - Another driver may write registered memory, and no other host memory, before it signals. So a copy from there that
//!   is behind a semaphore's wait is not checked for a changed source.
//! - Lavapipe refuses its descriptors. It cannot tell whether lavapipe's memory is dedicated, sees no race
//!   with another driver or process, and lets no copy or fill span two mappings.
//! - Kernels are interpreted from PTX, one at a time, while other calls wait. A kernel that waits for the
//!   host or for another kernel never ends, and neither does a host that spins on mapped memory.
//! - An atomic counts as a read and a write, so unordered kernels that share a counter are reported as a
//!   race.

#![cfg(target_os = "linux")]

mod allocate;
mod capture;
mod config;
mod context;
mod control;
mod copy;
mod dag;
mod descriptor;
mod device;
mod driver;
mod error;
mod event;
mod export;
mod external;
mod fill;
mod global;
mod graph;
mod handles;
mod host;
mod launch;
mod managed;
mod memory;
mod module;
mod pointer;
mod region;
mod schedule;
mod seal;
mod semaphore;
mod shared;
mod stall;
mod stream;
mod virtual_memory;
mod work;
