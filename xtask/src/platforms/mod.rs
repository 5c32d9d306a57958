//! `cargo xtask platforms`: other systems, from x86-64 Linux.

mod arm;
mod cross;
mod types;
mod windows;

use anyhow::{Result, ensure};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Platform {
    /// Type-check for Microsoft's toolchain and for macOS
    Types,
    /// Build with MinGW, and run under Wine
    Windows,
    /// Build for 64-bit Arm Linux, and run under qemu
    Arm,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(default_values = ["types", "windows", "arm"])]
    platforms: Vec<Platform>,
    /// Run only the suite, with these arguments
    #[arg(last = true)]
    suite: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "this task runs on x86-64 Linux");
    options.platforms.iter().try_for_each(|platform| match platform {
        Platform::Types => types::run(),
        Platform::Windows => windows::run(&options.suite),
        Platform::Arm => arm::run(&options.suite),
    })
}
