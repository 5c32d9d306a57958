//! `cargo xtask pack`: one archive that runs the suite and the benchmark on a machine with no Rust.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cargo, process, python};

const NAME: &str = "crossrhi-pack";
const MAX_SIZE: u64 = 40 << 20;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where to write the archive [default: crossrhi-pack.tar.gz in the build folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the pack is made on Linux, for Linux");
    // Naming both packages in both builds has cargo compile what they share once.
    let packages = ["--release", "--package", "rhi-cli", "--package", "rhi-conformance"];
    let programs = [
        cargo::build("rhi", &packages)?,
        cargo::build("rhi-conformance", &packages)?,
        cargo::build("rhi-bench", &["--release", "--manifest-path", "bench/Cargo.toml"])?,
    ];
    let target = programs[0].ancestors().nth(2).context("the programs lie in no build folder")?;
    let out = options.out.clone().unwrap_or_else(|| target.join(format!("{NAME}.tar.gz")));

    let scratch = tempfile::tempdir()?;
    let (folder, archive) = (scratch.path().join(NAME), scratch.path().join("archive"));
    fs::create_dir_all(folder.join("bin"))?;
    for program in &programs {
        let stripped = folder.join("bin").join(program.file_name().context("a program has no name")?);
        process::run(Command::new("strip").arg("-o").arg(stripped).arg(program))?;
    }
    fs::copy(cargo::root().join("xtask/src/pack/run"), folder.join("run")).context("copy the run script")?;
    fs::write(folder.join("version"), version())?;
    add_vulkan_loader(&folder)?;
    add_python(&folder.join("python"))?;

    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--file"]).arg(&archive);
    process::run(tar.arg("--directory").arg(scratch.path()).arg(NAME))?;
    let size = fs::metadata(&archive)?.len();
    let mebibytes = size as f64 / f64::from(1 << 20);
    ensure!(size < MAX_SIZE, "the archive has {mebibytes:.1} MiB, and must stay under {}", MAX_SIZE >> 20);
    fs::copy(&archive, &out).with_context(|| format!("write {}", out.display()))?;
    println!("{} ({mebibytes:.1} MiB)\nUnpack it on the GPU machine, and start {NAME}/run", out.display());
    Ok(())
}

/// The wheel, and the tests that need a card or another library to show anything new.
fn add_python(folder: &Path) -> Result<()> {
    python::wheel(folder, true)?;
    for name in ["conftest.py", "test_clients.py", "test_cuda.py", "test_views.py"] {
        fs::copy(python::tests().join(name), folder.join(name)).with_context(|| format!("copy {name}"))?;
    }
    Ok(())
}

/// The release, and the commit if this is a checkout.
fn version() -> String {
    let mut git = Command::new("git");
    let described =
        process::capture(git.current_dir(cargo::root()).args(["describe", "--always", "--dirty"]));
    let commit = described.map(|output| output.stdout).unwrap_or_default();
    format!("{} {}", env!("CARGO_PKG_VERSION"), String::from_utf8_lossy(&commit)).trim().to_owned()
}

/// Containers often have a Vulkan driver and no loader, so Debian's goes along, with its licence.
fn add_vulkan_loader(folder: &Path) -> Result<()> {
    let loader = PathBuf::from(format!("/usr/lib/{ARCH}-linux-gnu/libvulkan.so.1"));
    let licence = Path::new("/usr/share/doc/libvulkan1/copyright");
    if !loader.is_file() || !licence.is_file() {
        println!(
            "Debian's libvulkan1 is not installed, so the pack relies on the machine's own Vulkan loader"
        );
        return Ok(());
    }
    let folder = folder.join("vulkan-loader");
    fs::create_dir(&folder)?;
    fs::copy(loader, folder.join("libvulkan.so.1"))?;
    fs::copy(licence, folder.join("copyright"))?;
    Ok(())
}
