//! What the C library and the Python package add to Rust's calls.

mod c;
mod python;

pub use c::calls as c_calls;
pub use python::{dispatches as python_dispatches, transfers as python_transfers};

const INCREMENT: &str = "
    @group(0) @binding(0) var<storage, read_write> count: array<u32>;
    var<immediate> step: u32;
    @compute @workgroup_size(1) fn main() { count[0] += step; }";
