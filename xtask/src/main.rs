//! CrossRHI's development tasks: `cargo xtask --help`. They are described in docs/contributing.
//!
//! This crate depends on no product crate, so it builds, and can say what is wrong, when they do not.

mod api;
mod bench;
mod bindgen;
mod c;
mod cargo;
mod display;
mod emulate;
mod engine;
mod examples;
mod exits;
mod fuzz;
mod kernels;
mod lane;
mod matrix;
mod memcheck;
mod miri;
mod mpi;
mod pack;
mod platforms;
mod process;
mod python;
mod setup;
mod soak;
mod test;
mod vello;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// CrossRHI's development tasks
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, on every driver that this machine has
    Test(test::Options),
    /// Run the conformance suite on every lane, and merge the results
    Matrix(matrix::Options),
    /// Run random work on 16 threads over every backend, and check that nothing grows
    Soak(soak::Options),
    /// End many processes while their devices are at work, and check each status
    Exits(exits::Options),
    /// Time CrossRHI beside wgpu, plain driver calls and memcpy
    Bench(bench::Options),
    /// Search for input that makes a parser or the safe API misbehave
    Fuzz(fuzz::Options),
    /// Run the conformance suite on the CPU backend under Valgrind
    Memcheck(memcheck::Options),
    /// Run the tests of core's reuse pool, regions and lists under Miri
    Miri,
    /// Run a program with two simulated CUDA cards and two emulated AMD GPUs visible
    Emulate(emulate::Options),
    /// Run the heat solver on Open MPI ranks in two network namespaces
    Mpi(mpi::Options),
    /// Draw a scene with Vello's shaders on all four backends, and compare the pictures
    Vello,
    /// Check the picture of the example engine, and run it in a window
    Engine,
    /// Install the C library, its headers and its packages for pkg-config and CMake
    InstallC(c::install::Options),
    /// Build and run the C examples and tests, against an installed library
    C(c::check::Options),
    /// Write the C header again
    Header(c::header::Options),
    /// Lint the Python package, build its wheel and test it
    Python(python::Options),
    /// Make an archive that runs the suite and the benchmark on a GPU machine with no Rust
    Pack(pack::Options),
    /// Compile the test kernels for Vulkan, CUDA and HSA
    Kernels(kernels::Options),
    /// Make the bindings to ROCr again
    Bindgen(bindgen::Options),
    /// Write the snapshot of the public API
    Api(api::Options),
    /// Run the suite for Windows under Wine and for Arm under qemu, and type-check for macOS
    Platforms(platforms::Options),
    #[command(hide = true)]
    ProbeVulkan { answer: PathBuf },
}

fn main() -> ExitCode {
    let result = match api::rustdoc::stand_in() {
        Some(result) => result.map(|()| ExitCode::SUCCESS),
        None => run(Task::parse()),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(task: Task) -> anyhow::Result<ExitCode> {
    match task {
        Task::Test(options) => test::run(&options).map(|report| report.exit_code()),
        Task::Matrix(options) => matrix::run(&options).map(|report| report.exit_code()),
        Task::Soak(options) => soak::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Exits(options) => exits::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Bench(options) => bench::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Fuzz(options) => fuzz::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Memcheck(options) => memcheck::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Miri => miri::run().map(|()| ExitCode::SUCCESS),
        Task::Emulate(options) => emulate::run(&options),
        Task::Mpi(options) => mpi::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Vello => vello::run().map(|()| ExitCode::SUCCESS),
        Task::Engine => engine::run().map(|()| ExitCode::SUCCESS),
        Task::InstallC(options) => c::install::run(&options).map(|()| ExitCode::SUCCESS),
        Task::C(options) => c::check::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Header(options) => c::header::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Python(options) => python::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Pack(options) => pack::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Kernels(options) => kernels::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Bindgen(options) => bindgen::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Api(options) => api::run(&options).map(|()| ExitCode::SUCCESS),
        Task::Platforms(options) => platforms::run(&options).map(|()| ExitCode::SUCCESS),
        Task::ProbeVulkan { answer } => lane::probe::answer(&answer).map(|()| ExitCode::SUCCESS),
    }
}
