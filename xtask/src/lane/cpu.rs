//! The CPU's lane. It also compiles WGSL for the GPUs, which takes their compilers and no driver.

use anyhow::Result;

use super::{Environment, Presence, cuda};
use crate::process;
use crate::setup::{amd, apt, nvidia};

pub(super) fn install_compilers() -> Result<()> {
    // One that cannot be had must not keep the others away.
    let gcc = apt::install_missing(&[("gcc", process::find("cc").is_some())]);
    gcc.and(amd::install_compiler()).and(nvidia::install_compilers())
}

pub(super) fn with_compilers() -> Result<Presence> {
    let environment = cuda::with_nvrtc(Environment::bare("the host's cores"))?;
    Ok(Presence::Ready(match nvidia::ptxas() {
        Some(ptxas) => environment.with("RHI_PTXAS", ptxas),
        None => environment,
    }))
}
