//! Building for another target, and running what is built step by step.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::setup::{Bundle, conda};
use crate::{cargo, process};

const RUST: &str = "1.95.0";
const SOURCES: Bundle = Bundle { name: "rust-src", packages: &["rust-src=1.95.0"] };

/// Leaves out the suites that only hand generated code to the build machine's sanitisers and GPU compilers.
pub(super) const OWN_CODE: &str = "--skip wgsl-built:: --skip wgsl-sanitized::";

pub(super) struct Target {
    pub(super) triple: &'static str,
    /// The C compiler, which also links.
    pub(super) cc: &'static str,
}

impl Target {
    /// A call of cargo for this target, and the folder of the programs that it builds. Without the target's standard
    /// library, cargo builds that too.
    pub(super) fn cargo(&self, verb: &str, arguments: &[&str]) -> Result<(Command, PathBuf)> {
        let folder = cargo::workspace()?.target_directory.join("platforms");
        let mut command = cargo::command([verb, "--locked", "--target", self.triple]);
        command
            .arg("--target-dir")
            .arg(&folder)
            .args(["--config", &format!("target.{}.linker={:?}", self.triple, self.cc)]);
        let ask = |arguments: &[&str]| {
            Ok::<_, anyhow::Error>(String::from_utf8(process::output(
                Command::new("rustc").args(arguments),
            )?)?)
        };
        if !Path::new(ask(&["--print", "target-libdir", "--target", self.triple])?.trim()).exists() {
            let remedy = format!(
                "run `rustup target add {}`, or use Rust {RUST} with micromamba on PATH",
                self.triple
            );
            ensure!(ask(&["--version"])?.contains(RUST), "{remedy}");
            conda::install(&SOURCES, &["--no-deps"])?;
            let sources = SOURCES.installed().context(remedy)?.join("lib/rustlib/src/rust/library");
            command
                .arg("-Zbuild-std")
                .env("RUSTC_BOOTSTRAP", "1")
                .env("__CARGO_TESTS_ONLY_SRC_ROOT", sources);
        }
        command.args(arguments);
        Ok((command, folder.join(self.triple).join("debug")))
    }
}

/// The steps of one platform. A failure does not stop the later ones.
#[derive(Default)]
pub(super) struct Steps(Vec<(String, Result<()>)>);

impl Steps {
    pub(super) fn run(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        println!("\n== {name}");
        let (start, outcome) = (Instant::now(), step());
        self.0.push((format!("{name} ({} s)", start.elapsed().as_secs()), outcome));
    }

    pub(super) fn conclude(self) -> Result<()> {
        println!();
        for (name, outcome) in &self.0 {
            match outcome {
                Ok(()) => println!("passed  {name}"),
                Err(error) => println!("FAILED  {name}: {error:#}"),
            }
        }
        ensure!(self.0.iter().all(|(_, outcome)| outcome.is_ok()), "a step has failed");
        Ok(())
    }
}
