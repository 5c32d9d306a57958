//! `cargo xtask python`: lints the Python package, builds its wheel, and tests that on all four backends.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use crate::setup::{Bundle, conda, pip};
use crate::{cargo, emulate, process};

const TOOLS: Bundle = Bundle {
    name: "python",
    packages: &[
        "maturin==1.17.3",
        "mpi4py==4.1.2",
        "mypy==2.5.0",
        "numpy==2.4.6",
        "pytest==9.2.0",
        "ruff==0.17.8",
    ],
};

/// PyPI's build for Linux brings all of CUDA. This Python is newer than the wheel's, which tests the stable ABI too.
const TORCH: Bundle =
    Bundle { name: "pytorch", packages: &["python=3.13", "pytorch-cpu", "numpy", "pytest"] };

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Test against PyTorch's CPU build, which is first installed from conda-forge: about 2 GB
    #[arg(long)]
    torch: bool,
    /// Test an optimised wheel
    #[arg(long)]
    release: bool,
    /// Arguments for pytest
    #[arg(last = true)]
    pytest: Vec<String>,
}

/// The folder of a Python that has NumPy and the tools.
pub(crate) fn programs() -> Result<PathBuf> {
    pip::environment(&TOOLS)
}

fn tool(name: &str) -> Result<Command> {
    let mut command = Command::new(programs()?.join(name));
    command.current_dir(cargo::root());
    Ok(command)
}

pub(crate) fn tests() -> PathBuf {
    cargo::root().join("crates/rhi-python/tests")
}

/// Builds the wheel into `folder`, which has no other.
pub(crate) fn wheel(folder: &Path, is_optimised: bool) -> Result<PathBuf> {
    let mut build = tool("maturin")?;
    build.args(["build", "--profile", if is_optimised { "release" } else { "dev" }, "--out"]).arg(folder);
    process::run(&mut build)?;
    let mut files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    files
        .find(|file| file.extension().is_some_and(|extension| extension == "whl"))
        .context("maturin made no wheel")
}

/// Installs a new wheel into `folder`, and returns the folder for `PYTHONPATH`.
pub(crate) fn install(folder: &Path, is_optimised: bool) -> Result<PathBuf> {
    let (wheel, site) = (wheel(folder, is_optimised)?, folder.join("site"));
    let mut pip = tool("pip")?;
    pip.args(["install", "--quiet", "--disable-pip-version-check", "--no-deps", "--no-index", "--target"]);
    process::run(pip.arg(&site).arg(wheel)).map(|()| site)
}

pub(crate) fn run(options: &Options) -> Result<()> {
    process::run(tool("ruff")?.args(["format", "--check"]))?;
    process::run(tool("ruff")?.arg("check"))?;
    process::run(&mut tool("mypy")?)?;

    let scratch = tempfile::tempdir()?;
    let site = install(scratch.path(), options.release)?;
    let mut stubs = tool("stubtest")?;
    process::run(stubs.arg("crossrhi._native").current_dir(scratch.path()).env("PYTHONPATH", &site))?;

    let (mut pytest, mut required) = (tool("python")?, "--require=cpu,vulkan,cuda,hsa".to_owned());
    if options.torch {
        conda::install(&TORCH, &[])?;
        pytest = Command::new(
            TORCH
                .installed()
                .context("PyTorch comes from conda-forge; put micromamba on PATH")?
                .join("bin/python"),
        );
        required += ",torch";
    }
    // With no capture, what the simulated drivers print is seen.
    pytest.args(["-B", "-m", "pytest", "-q", "-rfs", "--capture=sys", "-p", "no:cacheprovider"]).arg(tests());
    pytest.arg(required).args(&options.pytest).current_dir(scratch.path()).env("PYTHONPATH", &site);
    emulate::environment(&emulate::Drivers::default())?.apply(&mut pytest);
    let ending = process::watch(pytest, &mut io::stdout())?;
    ensure!(ending.status.success(), "pytest: {}", ending.status);
    ending.complaints.into_result()
}
