//! conda-forge's packages.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::bundle::{Bundle, PREFIX};
use crate::process;

/// Does nothing on a machine without micromamba. `options` are micromamba's.
pub(crate) fn install(bundle: &Bundle, options: &[&str]) -> Result<()> {
    let Some(micromamba) = process::find("micromamba") else { return Ok(()) };
    bundle.install(|folder| {
        println!("Installing with micromamba into {}: {}", folder.display(), bundle.packages.join(" "));
        // The downloads stay inside the folder too, so that a damaged one goes with it.
        let downloads = folder.join("downloads");
        let mut command = Command::new(micromamba);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
        command.env("CONDA_PKGS_DIRS", &downloads).arg("--prefix").arg(folder.join(PREFIX));
        process::run(command.args(options).args(bundle.packages))?;
        fs::remove_dir_all(&downloads).with_context(|| format!("remove {}", downloads.display()))
    })
}
