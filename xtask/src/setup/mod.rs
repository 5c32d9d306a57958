//! Installing the test drivers.

pub(crate) mod amd;
pub(crate) mod apt;
mod bundle;
pub(crate) mod conda;
pub(crate) mod debian;
pub(crate) mod nvidia;
pub(crate) mod pip;

pub(crate) use bundle::Bundle;

use crate::lane::LANES;

pub(crate) const REMEDY: &str = "`cargo xtask test --setup` installs it";

/// Installs what each lane lacks. Returns what went wrong; one lane's trouble does not stop the next.
pub(crate) fn run() -> Vec<String> {
    let attempts = LANES.iter().filter_map(|lane| Some((format!("lane {}", lane.name), lane.install?())));
    attempts
        .chain(std::iter::once_with(|| ("Xvfb".into(), crate::display::install())))
        .filter_map(|(name, result)| Some(format!("{name} could not be set up: {:#}", result.err()?)))
        .inspect(|trouble| println!("{trouble}"))
        .collect()
}
