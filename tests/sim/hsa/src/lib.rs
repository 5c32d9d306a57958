//! A stand-in for `libhsakmt.so.1`, through which ROCr reaches AMD's kernel driver. On it the real ROCr 5.2.3
//! and 6.1.0 run two emulated gfx90a GPUs, on x86-64 Linux. It says nothing about speed.
//!
//! ```text
//! cargo xtask emulate -- PROGRAM
//! ```
//!
//! | Variable | Default | Meaning |
//! | --- | --- | --- |
//! | `SIM_HSA_SEED` | 0 | Picks the delays, and the order of packets, copies and workgroups |
//! | `SIM_HSA_DEVICES` | 2 | The number of GPUs, up to 8 |
//! | `SIM_HSA_PEER` | 1 | With 0, no link joins the GPUs |
//! | `SIM_HSA_PCIE_ATOMICS` | 1 | With 0, the links to the host carry no atomic operation at all |
//! | `SIM_HSA_SVM` | 0 | With 1, memory is locked through SVM: GPUs use the host's address, and the pointer query knows nothing of it |
//! | `SIM_HSA_EXECUTABLE_ARGUMENTS` | 0 | With 1, kernel arguments fault unless they are executable, as on newer cards. It needs ROCr 6.1 and `HSA_TOOLS_LIB=libhsakmt.so.1`, which adds the later releases' flag |
//! | `SIM_HSA_QUEUES` | 24 | The AQL queues of one GPU, up to 48. ROCr takes one for itself |
//! | `SIM_HSA_DELAY` | 300 | A quarter of all doorbells are answered late, by up to so many microseconds |
//!
//! # What it does that a GPU might not
//!
//! - The host faults on device memory. Fresh memory holds `0xDB`.
//! - Locked memory has another address on the GPUs. Only those that were named reach it, and only its bytes.
//! - Packets without the barrier bit, and copies that no signal chains, end in any order. A copy that waits
//!   for a signal blocks the later ones of its engine, as it does on a GPU.
//! - When a signal announces a kernel's end without a release of system scope, the host reads `0xDB` in place
//!   of what the kernel wrote.
//! - As on an MI200, atomics on fine-grained memory bypass the GPU's cache. There those on floats do nothing and
//!   return 0. On the host's memory, so do all but add, swap and compare-and-swap.
//! - Timestamps are written only where profiling is on.
//!
//! # Misuse
//!
//! A breach of the contract is printed to standard error as `sim-hsa: misuse: KIND: ...`. The
//! `sim-hsa-control` crate lists the kinds, reads the log, counts packets and objects, and injects failures.
//!
//! Two packets or copies race if they touch the same bytes, one writes, and no barrier or signal orders them.
//! The order in which they happened to run does not matter.
//!
//! # Limits
//!
//! - The host's loads cannot be seen. Work that is submitted after a signal has announced other work's end
//!   counts as following it, whether or not the host looked. Hold the GPU to rule such luck out.
//! - A queue runs 8 jobs at once, so a race between two that are a multiple of 8 apart is missed. One queue's
//!   fence can make up for that of another queue of the same GPU.
//! - An atomic counts as a write, so unordered kernels that share a counter are reported as a race.
//! - One thread runs all GPUs, a job at a time, while most calls wait. A kernel that waits for another never ends.
//! - A doorbell is a page fault that a `SIGSEGV` handler takes, and passes other faults on from. A program
//!   must not replace that handler later. In gdb, say `handle SIGSEGV nostop noprint`.
//! - A dma-buf is an anonymous file with a header. Only a simulator can import one that was exported here.
//! - Of SVM there is only locking, and asking about what is locked. A range outlasts the program's `munmap`,
//!   and a GPU's write to pages that are read-only crashes the process.
//! - There are no images, cooperative queues, virtual memory API, or memory shared between processes.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod allocate;
mod aql;
mod cache;
mod config;
mod control;
mod dispatch;
mod doorbell;
mod driver;
mod engine;
mod event;
mod job;
mod ledger;
mod memory;
mod queue;
mod scratch;
mod sdma;
mod share;
mod signal;
mod start;
mod svm;
mod time;
mod tool;
mod topology;
mod transfer;
mod unused;
