//! Running cargo on this project.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::process;

/// With a test among its targets, cargo chooses the features of `cargo test`, and so compiles nothing twice.
pub(crate) const AS_TESTED: [&str; 3] = ["--workspace", "--test", "conformance"];

/// The workspace's folder.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

/// The cargo that started this program, in the workspace's folder.
pub(crate) fn command<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root()).args(args);
    command
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

/// Builds the program `name`, which `args` help cargo to find, and returns its path.
pub(crate) fn build(name: &str, args: &[&str]) -> Result<PathBuf> {
    artifact("bin", name, &[&["--bin", name], args].concat())
}

/// As [`build`], for an example, which may be a library.
pub(crate) fn build_example(name: &str, args: &[&str]) -> Result<PathBuf> {
    artifact("example", name, &[&["--example", name], args].concat())
}

/// As [`build`], for a library of this kind.
pub(crate) fn build_library(kind: &str, name: &str, args: &[&str]) -> Result<PathBuf> {
    artifact(kind, name, &[&["--lib"], args].concat())
}

fn artifact(kind: &str, name: &str, args: &[&str]) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        target: Target,
        executable: Option<PathBuf>,
        filenames: Vec<PathBuf>,
    }

    let mut cargo = command(["build", "--message-format=json-render-diagnostics"]);
    String::from_utf8_lossy(&process::output(cargo.args(args))?)
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .find(|artifact| artifact.target.name == name && artifact.target.kind[0] == kind)
        .and_then(|artifact| artifact.executable.or(artifact.filenames.into_iter().next()))
        .with_context(|| format!("cargo did not say where it put {name}"))
}

#[derive(Deserialize)]
pub(crate) struct Workspace {
    packages: Vec<Package>,
    pub(crate) target_directory: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    /// The registries that it may go to, if not all.
    publish: Option<Vec<String>>,
    targets: Vec<Target>,
}

pub(crate) fn workspace() -> Result<Workspace> {
    let json = process::output(&mut command(["metadata", "--no-deps", "--format-version=1"]))?;
    Ok(serde_json::from_slice(&json)?)
}

impl Workspace {
    /// The packages that users get.
    pub(crate) fn published(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.publish.is_none())
    }
}

impl Package {
    /// The name of its library's crate.
    pub(crate) fn library(&self) -> Option<&str> {
        self.targets.iter().find(|target| target.kind == ["lib"]).map(|target| &*target.name)
    }
}

/// The names of the workspace's integration tests.
pub(crate) fn test_targets() -> Result<Vec<String>> {
    let targets = workspace()?.packages.into_iter().flat_map(|package| package.targets);
    Ok(targets.filter(|target| target.kind == ["test"]).map(|target| target.name).collect())
}
