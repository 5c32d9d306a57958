//! Showing a program one CUDA driver: the machine's, the simulated one, or none.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Environment, Presence, links, probe, vulkan};
use crate::cargo;
use crate::setup::nvidia;

/// The names that programs open the driver by.
pub(super) const NAMES: [&str; 2] = ["libcuda.so", "libcuda.so.1"];
const NVRTC: &str = "RHI_NVRTC";
pub(crate) const UUID: &str = "SIM_CUDA_UUID";
const ONLY_LINUX: &str = "the simulated CUDA driver needs Linux";

/// The simulated cards, paired with the system's lavapipe if it is installed.
pub(super) fn simulated() -> Result<Presence> {
    simulation("two simulated cards", on_lavapipes_card(beside(vulkan::debian))?)
}

/// Gives simulated card 0 the UUID of the lavapipe that `environment` shows, if any. Card 1 stays another.
pub(crate) fn on_lavapipes_card(environment: Environment) -> Result<Environment> {
    Ok(match probe::ask(&environment)?.devices.iter().find(|device| device.software) {
        Some(device) => environment.with(UUID, format!("{:032x}", u128::from_be_bytes(device.uuid))),
        None => environment,
    })
}

pub(super) fn simulated_basic() -> Result<Presence> {
    let environment =
        Environment::bare("").with("SIM_CUDA_PEER", "0").with("SIM_CUDA_CONCURRENT_MANAGED", "0");
    simulation("two simulated cards with no peer access and no concurrent managed access", environment)
}

/// The suite itself reports whether the backend finds a card.
pub(super) fn hardware() -> Result<Presence> {
    let mut environment = with_nvrtc(beside(vulkan::hardware))?;
    environment.description = "the machine's own driver, if any".into();
    Ok(Presence::Ready(environment))
}

fn simulation(cards: &str, others: Environment) -> Result<Presence> {
    if !cfg!(target_os = "linux") {
        return Ok(Presence::Absent(ONLY_LINUX.into()));
    }
    let mut environment = with_simulator(others)?;
    environment.description = format!("{cards}; no NVRTC installed");
    if nvidia::nvrtc_folder().is_some() {
        // This also makes the suite insist on NVRTC.
        environment = environment.with("RHI_EXPECT_CUDA", "simulated");
        environment.description = format!("{cards}; NVRTC");
    }
    Ok(Presence::Ready(environment))
}

/// A Vulkan lane's environment, or one with no Vulkan driver. That lane reports its own trouble.
pub(super) fn beside(find: fn() -> Result<Presence>) -> Environment {
    match find() {
        Ok(Presence::Ready(environment)) => environment,
        _ => Environment::bare(""),
    }
}

/// Builds the simulated driver, and adds it and NVRTC to `environment`.
pub(crate) fn with_simulator(environment: Environment) -> Result<Environment> {
    with_nvrtc(environment)?.with_libraries(&simulator_as("simulated", &NAMES)?)
}

pub(super) fn with_nvrtc(environment: Environment) -> Result<Environment> {
    match nvidia::nvrtc_folder() {
        Some(folder) if env::var_os(NVRTC).is_none_or(|chosen| chosen.is_empty()) => {
            environment.with(NVRTC, &folder).with_libraries(&folder)
        }
        _ => Ok(environment),
    }
}

/// The folder `name`, which has the simulated driver under each of `names`.
pub(super) fn simulator_as(name: &str, names: &[&str]) -> Result<PathBuf> {
    ensure!(cfg!(target_os = "linux"), ONLY_LINUX);
    // Naming the workspace makes cargo choose the features that `cargo test` builds with.
    let library = cargo::build_example("cuda", &["--workspace", "--quiet"])?;
    links::folder(&format!("cuda-{name}"), names.iter().map(|&name| (name, &*library)))
}

/// Hides the machine's driver.
pub(super) fn without_driver(environment: Environment) -> Result<Environment> {
    // Where the library path has no say, the cards can still be hidden.
    environment.with("CUDA_VISIBLE_DEVICES", "-1").with_libraries(&links::hiding("cuda-none", &NAMES)?)
}
