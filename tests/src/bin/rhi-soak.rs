//! Runs the soak on the backends that `crossrhi` ships.

use std::process::ExitCode;

use rhi_conformance::{CountingAllocator, Suite};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    Suite::new(crossrhi::registry()).run_soak()
}
