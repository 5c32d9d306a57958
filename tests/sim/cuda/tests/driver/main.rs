//! Drives the built `libcuda.so` through cudarc, as a program would, and plants each kind of misuse.

#![cfg(target_os = "linux")]

#[macro_use]
mod rig;

mod captures;
mod contexts;
mod control;
mod copies;
mod external;
mod graphs;
mod kernels;
mod memory;
mod ordering;
mod semaphores;
mod stalls;
mod virtual_memory;
