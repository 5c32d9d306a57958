//! The conformance suite under `cargo test`, on whichever drivers this machine has.

use std::process::ExitCode;

use rhi_conformance::{CountingAllocator, Suite};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    Suite::new(crossrhi::registry()).run_tests()
}
