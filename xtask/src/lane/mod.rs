//! Lanes: a backend together with one driver to run it on.
//!
//! Every task works from [`LANES`], so a new driver needs only an entry there.

mod environment;
pub(crate) mod probe;
mod vulkan;

use anyhow::Result;
pub(crate) use environment::Environment;

use crate::setup;

/// What a lane's driver is, in the words of the conformance report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    Hardware,
    Software,
}

impl Driver {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Software => "software",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Lane {
    pub(crate) name: &'static str,
    pub(crate) backend: &'static str,
    /// The other backends in the lane's pairs of devices.
    pub(crate) peers: &'static [&'static str],
    pub(crate) driver: Driver,
    /// Installs what the lane lacks. `None` where the lane needs hardware that a machine may not have.
    pub(crate) install: Option<fn() -> Result<()>>,
    /// Looks for the driver. An error means that it is there, but broken or not the right one.
    pub(crate) find: fn() -> Result<Presence>,
    /// Whether the crates' own tests reach this driver, and so run again on the lane.
    pub(crate) repeats_tests: bool,
}

pub(crate) enum Presence {
    Ready(Environment),
    /// With the reason, and the remedy if there is one.
    Absent(String),
}

pub(crate) const CPU: Lane = Lane {
    name: "cpu",
    backend: "cpu",
    peers: &[],
    driver: Driver::Software,
    install: Some(|| Ok(())),
    find: || Ok(Presence::Ready(Environment::bare("the host's cores"))),
    repeats_tests: false,
};

pub(crate) const LANES: &[Lane] = &[
    CPU,
    Lane {
        name: "lavapipe-debian",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Software,
        install: Some(vulkan::install_debian),
        find: vulkan::debian,
        repeats_tests: true,
    },
    Lane {
        name: "lavapipe-conda",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Software,
        install: Some(|| setup::conda::install(&vulkan::CONDA)),
        find: vulkan::conda,
        repeats_tests: true,
    },
    Lane {
        name: "vulkan-hardware",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Hardware,
        install: None,
        find: vulkan::hardware,
        repeats_tests: true,
    },
    own_driver("cuda-hardware", "cuda"),
    own_driver("hsa-hardware", "hsa"),
];

/// A lane where the conformance suite itself reports whether the backend finds a driver.
const fn own_driver(name: &'static str, backend: &'static str) -> Lane {
    Lane {
        name,
        backend,
        peers: &["cpu"],
        driver: Driver::Hardware,
        install: None,
        find: || Ok(Presence::Ready(Environment::bare("the machine's own driver, if any"))),
        repeats_tests: false,
    }
}

/// Every lane, with what was found of it.
pub(crate) fn survey() -> Vec<(&'static Lane, Result<Presence>)> {
    LANES.iter().map(|lane| (lane, (lane.find)())).collect()
}

#[cfg(test)]
pub(crate) fn named(name: &str) -> &'static Lane {
    LANES.iter().find(|lane| lane.name == name).unwrap()
}
