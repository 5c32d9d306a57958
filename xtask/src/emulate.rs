//! `cargo xtask emulate`: any program, with the simulated CUDA cards and the emulated AMD GPUs visible.

use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};

use crate::lane::{Environment, Presence, cuda, hsa, vulkan};
use crate::setup::amd::Rocr;

/// What `cargo run` has set to describe this program, and would mislead the next.
const OWN_VARIABLES: [&str; 2] = ["CARGO_PKG_", "CARGO_MANIFEST_"];

#[derive(clap::Args, Default)]
pub(crate) struct Drivers {
    /// The ROCr to run on the AMD GPUs [default: the first that is installed, or else the program's own]
    #[arg(long, value_name = "WHICH")]
    rocr: Option<Rocr>,
    /// Show the simulated discrete card as the only Vulkan device
    #[arg(long)]
    discrete: bool,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    drivers: Drivers,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(crate) fn environment(options: &Drivers) -> Result<Environment> {
    let mut environment =
        cuda::with_simulator(match options.discrete.then(vulkan::discrete).transpose()? {
            Some(Presence::Ready(card)) => card,
            Some(Presence::Absent(reason)) => bail!(reason),
            None => Environment::default(),
        })?;
    if env::var_os(cuda::UUID).is_none() {
        environment = cuda::on_lavapipes_card(environment)?;
    }
    if hsa::CAN_EMULATE || options.rocr.is_some() {
        environment = hsa::with_emulator(environment, options.rocr.or_else(Rocr::installed))?;
    }
    Ok(environment)
}

/// Returns only if the program cannot be started, with the status that a shell has for that.
pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let mut command = Command::new(&options.command[0]);
    environment(&options.drivers)?.add_to(command.args(&options.command[1..]));
    for (name, _) in env::vars_os() {
        if OWN_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    // The program takes this one's place, and so has its streams, its signals and its exit status.
    let error = cfg_select! {
        unix => std::os::unix::process::CommandExt::exec(&mut command),
        _ => std::io::Error::from(ErrorKind::Unsupported),
    };
    eprintln!("error: start `{}`: {error}", command.get_program().display());
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}
