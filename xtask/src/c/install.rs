//! `cargo xtask install-c`: the C library, its headers and its packages for pkg-config and CMake, under a prefix.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::header;
use crate::{cargo, process};

/// As the library's build script sets it.
pub(super) const SONAME: &str = "libcrossrhi.so.0";
pub(crate) const RELEASE: [&str; 3] = ["--release", "--package", "rhi-c"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder that gets `include` and `lib`, such as /usr/local
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    install(&options.prefix, &RELEASE)?;
    let prefix = fs::canonicalize(&options.prefix)?;
    println!("Installed. Set PKG_CONFIG_PATH={0}/lib/pkgconfig, or CMAKE_PREFIX_PATH={0}", prefix.display());
    Ok(())
}

/// The shared library, as cargo builds it with `args`. The static one lies beside it.
pub(crate) fn build(args: &[&str]) -> Result<PathBuf> {
    cargo::build_library("cdylib", "crossrhi", args)
}

pub(super) fn install(prefix: &Path, cargo_args: &[&str]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this installs on Linux; docs/c.md says how to build for Windows");
    let (include, lib, source) = (prefix.join("include"), prefix.join("lib"), super::folder());
    for folder in [&include, &lib.join("pkgconfig"), &lib.join("cmake/crossrhi")] {
        fs::create_dir_all(folder).with_context(|| format!("create {}", folder.display()))?;
    }
    // Each file is renamed into place, so that a running program keeps the old library.
    let scratch = tempfile::tempdir_in(&lib).with_context(|| format!("write into {}", lib.display()))?;
    let place = |to: PathBuf, make: &dyn Fn(&Path) -> Result<()>| {
        let new = scratch.path().join("new");
        make(&new)
            .and_then(|()| Ok(fs::rename(&new, &to)?))
            .with_context(|| format!("install {}", to.display()))
    };

    let shared = build(cargo_args)?;
    place(lib.join(SONAME), &|new| Ok(fs::copy(&shared, new).map(drop)?))?;
    place(lib.join("libcrossrhi.so"), &|new| process::run(Command::new("ln").args(["-s", SONAME]).arg(new)))?;
    place(lib.join("libcrossrhi.a"), &|new| seal(&shared.with_extension("a"), scratch.path(), new))?;
    for name in ["crossrhi.h", "crossrhi.hpp"] {
        fs::copy(source.join("include").join(name), include.join(name))
            .with_context(|| format!("install {name}"))?;
    }
    for (folder, name) in [
        ("pkgconfig", "crossrhi.pc"),
        ("cmake/crossrhi", "crossrhi-config.cmake"),
        ("cmake/crossrhi", "crossrhi-config-version.cmake"),
    ] {
        let text = fs::read_to_string(source.join("package").join(name))?;
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION")).replace("@SONAME@", SONAME);
        place(lib.join(folder).join(name), &|new| Ok(fs::write(new, &text)?))?;
    }
    Ok(())
}

/// Rust's archive exports its whole standard library, which would clash with another Rust library in the program.
/// This links it into one object, in which only the header's functions are global.
fn seal(archive: &Path, scratch: &Path, sealed: &Path) -> Result<()> {
    let (object, header) =
        (scratch.join("crossrhi.o"), fs::read_to_string(super::folder().join("include/crossrhi.h"))?);
    let mut link = Command::new("ld");
    link.args(["--relocatable", "--force-group-allocation", "--strip-debug", "-o"]).arg(&object);
    process::run(
        link.args(header::functions(&header).map(|it| format!("--undefined={}", it.name))).arg(archive),
    )?;
    let mut hide = Command::new("objcopy");
    hide.args([
        "--wildcard",
        "--keep-global-symbol=rhi_*",
        "--remove-section=.llvmbc",
        "--remove-section=.llvmcmd",
    ]);
    process::run(hide.arg(&object))?;
    process::run(Command::new("ar").arg("crsD").arg(sealed).arg(&object))
}
