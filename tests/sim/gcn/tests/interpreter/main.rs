//! Runs clang's code objects from `tests/kernels`, and compares the results with plain Rust.

mod arithmetic;
mod faults;
mod gpu;
mod kernels;
mod machine;
mod named;
mod rows;
