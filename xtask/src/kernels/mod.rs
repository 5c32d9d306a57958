//! Rebuilding the test kernels and the backends' own, which are checked in compiled so that running needs no compiler.

mod cuda;
mod hsa;
mod nvrtc;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::slice;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::{cargo, process};

/// The Vulkan backend's own kernel, from [`folder`].
const BUILTIN: [&str; 3] = [
    "../../crates/rhi-vulkan/src/encode/indirect.comp",
    "../../crates/rhi-vulkan/src/encode/tiles/copy_bytes.comp",
    "../../crates/rhi-vulkan/src/encode/tiles/copy_words.comp",
];

/// The transfer kernels of CUDA and HSA, from [`folder`].
const TRANSFER_SOURCE: &str = "../../crates/rhi-core/src/backend/transfer_kernels/kernels.c";
pub(crate) const TRANSFER_PTX: &str = "../../crates/rhi-cuda/src/transfer.ptx";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Change nothing, and fail if a file differs from what its source compiles to
    #[arg(long)]
    check: bool,
    /// Only this backend's kernels, which need only its compilers
    backend: Option<Backend>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    Vulkan,
    Cuda,
    Hsa,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut built = Vec::new();
    for backend in options.backend.as_ref().map_or(Backend::value_variants(), slice::from_ref) {
        built.extend(match backend {
            Backend::Vulkan => spirv(scratch.path())?,
            Backend::Cuda => cuda::build(scratch.path())?,
            Backend::Hsa => hsa::build(scratch.path())?,
        });
    }
    let mut stale = Vec::new();
    for name in &built {
        let (code, kept) = (fs::read(in_scratch(scratch.path(), name))?, folder().join(name));
        if !fs::read(&kept).is_ok_and(|old| old == code) {
            stale.push(name.display().to_string());
            if !options.check {
                fs::write(&kept, code).with_context(|| format!("write {}", kept.display()))?;
            }
        }
    }
    ensure!(
        !options.check || stale.is_empty(),
        "out of date: {}; run `cargo xtask kernels`",
        stale.join(", ")
    );
    println!("{} files, {} rewritten", built.len(), stale.len());
    Ok(())
}

/// Compiles each shader into `scratch`, and returns the new files' names.
fn spirv(scratch: &Path) -> Result<Vec<PathBuf>> {
    let compiler = process::find("glslangValidator")
        .context("glslangValidator is not on PATH; Debian has it in the package glslang-tools")?;
    let compile = |source: PathBuf| {
        let (name, mut command) = (source.with_extension("spv"), Command::new(&compiler));
        command.current_dir(folder()).args(["-V", "--target-env", "vulkan1.2"]);
        process::capture(command.arg(source).arg("-o").arg(in_scratch(scratch, &name))).map(|_| name)
    };
    [files("comp")?, files("vert")?, files("frag")?, BUILTIN.map(Into::into).into()]
        .concat()
        .into_iter()
        .map(compile)
        .collect()
}

fn in_scratch(scratch: &Path, name: &Path) -> PathBuf {
    scratch.join(name.file_name().unwrap_or_default())
}

pub(crate) fn folder() -> PathBuf {
    cargo::root().join("tests/kernels")
}

/// The names of the files in [`folder`] that have `extension`. There is at least one.
pub(crate) fn files(extension: &str) -> Result<Vec<PathBuf>> {
    let folder = folder();
    let entries = fs::read_dir(&folder).with_context(|| format!("read {}", folder.display()))?;
    let mut names = entries.map(|entry| Ok(entry?.file_name().into())).collect::<Result<Vec<PathBuf>>>()?;
    names.retain(|name| name.extension().is_some_and(|found| found == extension));
    ensure!(!names.is_empty(), "{} has no .{extension} file", folder.display());
    names.sort();
    Ok(names)
}
