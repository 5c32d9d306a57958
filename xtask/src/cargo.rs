//! Running cargo on this project.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::process;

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
    artifact("bin", name, args)
}

/// As [`build`], for an example, which may be a library.
pub(crate) fn build_example(name: &str, args: &[&str]) -> Result<PathBuf> {
    artifact("example", name, args)
}

fn artifact(kind: &str, name: &str, args: &[&str]) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        target: Target,
        executable: Option<PathBuf>,
        filenames: Vec<PathBuf>,
    }

    let mut cargo =
        command(["build", "--message-format=json-render-diagnostics", &format!("--{kind}"), name]);
    String::from_utf8_lossy(&process::output(cargo.args(args))?)
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .find(|artifact| artifact.target.name == name && artifact.target.kind == [kind])
        .and_then(|artifact| artifact.executable.or(artifact.filenames.into_iter().next()))
        .with_context(|| format!("cargo did not say where it put {name}"))
}

/// The names of the workspace's integration tests.
pub(crate) fn test_targets() -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        targets: Vec<Target>,
    }

    let json = process::output(&mut command(["metadata", "--no-deps", "--format-version=1"]))?;
    let targets = serde_json::from_slice::<Metadata>(&json)?.packages.into_iter().flat_map(|one| one.targets);
    Ok(targets.filter(|target| target.kind == ["test"]).map(|target| target.name).collect())
}
