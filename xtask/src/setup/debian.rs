//! Debian's packages, unpacked into the cache and not installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::apt;
use super::bundle::{Bundle, PREFIX};
use crate::process;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Takes the packages from these `suites` of the system's own mirror, or with none from the system's sources. What they
/// depend on is not fetched.
pub(crate) fn unpack(bundle: &Bundle, suites: &[&str]) -> Result<()> {
    unpack_for(bundle, suites, None)
}

/// As [`unpack`]. For another `architecture`, all that the packages depend on comes too.
pub(crate) fn unpack_for(bundle: &Bundle, suites: &[&str], architecture: Option<&str>) -> Result<()> {
    bundle.install(|folder| {
        println!("Unpacking Debian's packages into {}: {}", folder.display(), bundle.packages.join(" "));
        process::find("apt-get").context("there is no apt-get")?;
        // apt keeps its lists here too, so nothing needs root, and the system's stay as they are.
        let downloads = folder.join("downloads");
        ["lists/partial", "partial", "no-sources"]
            .iter()
            .try_for_each(|part| fs::create_dir_all(downloads.join(part)))?;
        let mut places = vec![("State::lists", "lists"), ("Cache", "."), ("Cache::archives", ".")];
        if !suites.is_empty() {
            let mirror = mirror(&downloads)?;
            let line = |suite: &&str| format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n");
            fs::write(downloads.join("sources"), suites.iter().map(line).collect::<String>())?;
            places.extend([("Etc::sourcelist", "sources"), ("Etc::sourceparts", "no-sources")]);
        }
        let (mut settings, mut fetch) = (Vec::new(), vec!["download"]);
        if let Some(architecture) = architecture {
            // As far as apt knows, nothing is installed.
            fs::write(downloads.join("status"), "")?;
            places.push(("State::status", "status"));
            settings.extend(
                ["Architecture", "Architectures"].map(|name| format!("-oAPT::{name}={architecture}")),
            );
            fetch = vec!["install", "--download-only", "--yes", "--no-install-recommends"];
        }
        apt::update(apt_get(&downloads, &places, "update").args(&settings));
        process::capture(
            apt_get(&downloads, &places, fetch[0]).args(&fetch[1..]).args(&settings).args(bundle.packages),
        )?;
        for entry in fs::read_dir(&downloads)? {
            let package = entry?.path();
            if package.extension().is_some_and(|extension| extension == "deb") {
                process::run(
                    Command::new("dpkg-deb").arg("--extract").arg(package).arg(folder.join(PREFIX)),
                )?;
            }
        }
        fs::remove_dir_all(&downloads).with_context(|| format!("remove {}", downloads.display()))
    })
}

/// `apt-get`, with each of `places` set to a path in `downloads`.
fn apt_get(downloads: &Path, places: &[(&str, &str)], verb: &str) -> Command {
    let mut command = Command::new("apt-get");
    for (setting, path) in places {
        command.arg("-o").arg(format!("Dir::{setting}={}", downloads.join(path).display()));
    }
    // As root, apt would download as a user who cannot reach the folder.
    command.args(["-qq", "-o", "APT::Sandbox::User=root", verb]).current_dir(downloads);
    command
}

/// The address of Debian's archive in the system's sources.
fn mirror(downloads: &Path) -> Result<String> {
    let places = [("State::lists", "lists"), ("Cache", ".")];
    apt::update(&mut apt_get(downloads, &places, "update"));
    let mut command = apt_get(downloads, &places, "indextargets");
    let found =
        process::output(command.args(["--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]))?;
    Ok(str::from_utf8(&found)?
        .lines()
        .next()
        .context("the system's sources have no mirror of Debian")?
        .into())
}
