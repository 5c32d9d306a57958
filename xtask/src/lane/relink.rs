//! Running a program with another C library than the system's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempPath;

use super::links;
use crate::process;

/// What a copy of a program is linked with. `LD_LIBRARY_PATH` and `LD_PRELOAD` would reach the programs that it starts
/// too, such as the system's compiler, which cannot load these libraries.
#[derive(Clone, Debug)]
pub(super) struct Relink {
    /// The folder that is searched first. It has the C library and its dynamic linker.
    pub(super) libraries: PathBuf,
    /// The libraries whose symbols come before all others, in this order.
    pub(super) first: [PathBuf; 2],
}

/// A program that is fit to run in an environment.
pub(crate) struct Program {
    path: PathBuf,
    _copy: Option<TempPath>,
}

impl Program {
    pub(super) fn new(original: &Path, relink: Option<&Relink>) -> Result<Self> {
        let Some(Relink { libraries, first }) = relink else {
            return Ok(Self { path: original.into(), _copy: None });
        };
        let copy = tempfile::NamedTempFile::new_in(links::folder("relinked", [])?)?.into_temp_path();
        fs::copy(original, &copy).with_context(|| format!("copy {}", original.display()))?;
        let patch = |options: &[&str], value: &Path| {
            process::capture(Command::new("patchelf").args(options).arg(value).arg(&copy)).map(drop)
        };
        patch(&["--set-interpreter"], &libraries.join("ld-linux-x86-64.so.2"))?;
        // Unlike a run path, this older kind also holds for what the libraries load.
        patch(&["--force-rpath", "--set-rpath"], libraries)?;
        first.iter().rev().try_for_each(|library| patch(&["--add-needed"], library))?;
        Ok(Self { path: copy.to_path_buf(), _copy: Some(copy) })
    }

    /// The program's file lasts for as long as this does.
    pub(crate) fn command(&self) -> Command {
        Command::new(&self.path)
    }
}
