//! `cargo xtask mpi`: the heat solver of `examples/mpi`, on two Open MPI ranks of this machine.

use std::process::Command;

use anyhow::{Context, Result};

use crate::setup::apt;
use crate::{cargo, process};

const REMEDY: &str = "`cargo xtask mpi --setup` installs what is missing";

const MPIRUN: &[&[&str]] = &[
    &["-n", "2", "--timeout", "120"],
    // Containers have only root and few cores, and do not let one process read another's memory.
    &["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
    &["--mca", "btl_vader_single_copy_mechanism", "none"],
    // Messages go through shared memory, and the launcher's through loopback. Open MPI 4 still opens the
    // launcher's port on every address while it runs.
    &["--host", "localhost:2", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"],
    &["--mca", "oob_tcp_if_include", "lo"],
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// First install Open MPI, and the libclang that its bindings are made with
    #[arg(long)]
    setup: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if options.setup {
        // Each package, and a program that shows it to be there. clang brings libclang and its headers.
        let packages = [("openmpi-bin", "mpirun"), ("libopenmpi-dev", "mpicc"), ("clang-19", "clang-19")];
        apt::install_missing(&packages.map(|(name, program)| (name, process::find(program).is_some())))?;
    }
    let mpirun = process::find("mpirun").with_context(|| format!("there is no `mpirun`; {REMEDY}"))?;
    let solver = cargo::build("heat-mpi", &["--locked", "--manifest-path", "examples/mpi/Cargo.toml"])
        .with_context(|| format!("build the solver, which needs MPI's headers and libclang; {REMEDY}"))?;
    process::run(Command::new(mpirun).args(MPIRUN.concat()).arg(solver).arg("cpu"))
}
