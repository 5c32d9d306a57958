//! `cargo xtask mpi`: the heat solvers of `examples/mpi`, over TCP between two network namespaces.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::setup::apt;
use crate::{cargo, process, python};

/// The status of `mpirun` when its time has run out.
const TIMED_OUT: i32 = 110;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Time the halo's round trip beside plain MPI instead, in an optimised build
    #[arg(long)]
    bench: bool,
}

/// A job of these ranks, of which the first is on one host and the rest on the other.
fn job(ranks: &[&[&str]]) -> Command {
    let mut command = Command::new(cargo::root().join("xtask/src/mpi/two-hosts"));
    command.current_dir(cargo::root());
    for (index, rank) in ranks.iter().enumerate() {
        let host = if index == 0 { &["--host", "10.77.0.1"][..] } else { &[":", "--host", "10.77.0.2:8"] };
        command.args(host).args(["-n", "1"]).args(*rank);
    }
    command
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // Each package, and a program that shows it to be there. clang brings libclang and its headers.
    let packages = [
        ("openmpi-bin", "mpirun"),
        ("libopenmpi-dev", "mpicc"),
        ("clang-19", "clang-19"),
        ("iproute2", "ip"),
    ];
    apt::install_missing(&packages.map(|(name, program)| (name, process::find(program).is_some())))?;
    let profile = if options.bench { "--profile=release" } else { "--profile=dev" };
    let solver = cargo::build(
        "heat-mpi",
        &["--locked", "--manifest-path", "examples/mpi/Cargo.toml", "--features", "vulkan", profile],
    )?;
    let solver = &*solver.to_string_lossy();
    if options.bench {
        println!(
            "| Device | Halo | Round trip | Plain MPI | Ratio | At most 1.2x |\n| --- | ---: | ---: | ---: | ---: | --- |"
        );
        let both = |device: &str| process::run(&mut job(&[&[solver, device, "--bench"][..]; 2]));
        return ["cpu", "vulkan", "vulkan+staged"].into_iter().try_for_each(both);
    }

    let solves = |command: &mut Command, ranks: usize| {
        let output = String::from_utf8(process::output(command)?)?;
        print!("{output}");
        ensure!(
            output.lines().filter(|line| line.starts_with("rows ")).count() == ranks,
            "a rank gave no result"
        );
        Ok(())
    };
    solves(&mut job(&[&[solver, "cpu"], &[solver, "vulkan+staged"], &[solver, "vulkan"]]), 3)?;

    let (scratch, python) = (tempfile::tempdir()?, python::programs()?.join("python"));
    let (site, python) = (python::install(scratch.path(), false)?, &*python.to_string_lossy());
    let in_python = |device| [python, "-B", "-m", "mpi4py", "examples/mpi/heat.py", device];
    solves(
        job(&[&in_python("vulkan+staged"), &in_python("cpu"), &in_python("vulkan")]).env("PYTHONPATH", &site),
        3,
    )?;

    // The first rank waits for a halo that never comes.
    let killed = [python, "-c", "from mpi4py import MPI; import os; os.kill(os.getpid(), 9)"];
    let failures: [(&[&str], &str); 3] =
        [(&killed, "signal 9"), (&[solver, "abacus"], "abacus"), (&in_python("abacus"), "abacus")];
    for (rank, cause) in failures {
        let output = job(&[&[solver, "cpu"], rank]).env("PYTHONPATH", &site).output()?;
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let has_failed = !output.status.success() && output.status.code() != Some(TIMED_OUT);
        ensure!(
            has_failed && text.contains(cause),
            "with the rank {rank:?}, the job ended with {}:\n{text}",
            output.status
        );
        println!("a rank that fails ({cause}) ends the job with {}", output.status);
    }
    Ok(())
}
