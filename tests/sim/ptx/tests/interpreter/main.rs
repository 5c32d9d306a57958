//! Runs NVRTC's output and short pieces of PTX, and compares the results with plain Rust.

mod card;
mod faults;
mod images;
mod instructions;
mod native;
mod refusals;
mod suite;
