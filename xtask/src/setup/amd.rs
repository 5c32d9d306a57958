//! Two releases of ROCr, and the compiler for AMD's GPUs. They are installed for the tests, and never shipped.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::{Bundle, REMEDY, apt, conda};
use crate::process;

pub(crate) const LIBRARY: &str = "libhsa-runtime64.so.1";
/// Where Debian has ROCr, and the libhsakmt under it.
pub(crate) const SYSTEM_LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";

/// The last release on conda-forge that loads libhsakmt. Later ones contain it, and so take no stand-in.
const CONDA: Bundle = Bundle { name: "rocr", packages: &["rocr-runtime=6.1.0"] };

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Rocr {
    /// The system's: 5.2.3 on Debian 12
    Debian,
    /// conda-forge's 6.1.0
    Conda,
}

impl Rocr {
    pub(crate) fn installed() -> Option<Self> {
        Self::value_variants().iter().copied().find(|rocr| rocr.library().is_ok())
    }

    /// The library, or why it is absent.
    pub(crate) fn library(self) -> Result<PathBuf, String> {
        let (folder, reason) = match self {
            Self::Debian => (Some(SYSTEM_LIBRARIES.into()), "Debian's ROCr is missing;"),
            Self::Conda => (
                CONDA.installed().map(|prefix| prefix.join("lib")),
                "conda-forge's ROCr is missing; where micromamba is on PATH,",
            ),
        };
        let library = folder.map(|folder| folder.join(LIBRARY));
        library.filter(|library| library.is_file()).ok_or_else(|| format!("{reason} {REMEDY}"))
    }
}

pub(crate) fn install_debian() -> Result<()> {
    let runtime = apt::install_missing(&[("libhsa-runtime64-1", Rocr::Debian.library().is_ok())]);
    runtime.and(install_compiler())
}

pub(crate) fn install_compiler() -> Result<()> {
    apt::install_missing(&[
        ("clang-19", process::find("clang-19").is_some()),
        ("lld-19", process::find("ld.lld-19").is_some()),
    ])
}

pub(crate) fn install_conda() -> Result<()> {
    // Its own libelf would bring curl and much more. The system's libraries do, and Debian's ROCr brings them.
    install_debian()?;
    conda::install(&CONDA, &["--no-deps"])
}
