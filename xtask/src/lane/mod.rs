//! Lanes: a backend together with one driver to run it on.
//!
//! Every task works from [`LANES`], so a new driver needs only an entry there.

pub(crate) mod cuda;
mod environment;
mod no_card;
pub(crate) mod probe;
mod vulkan;

use anyhow::Result;
pub(crate) use environment::Environment;

use crate::setup::{self, nvidia};

/// What a lane's driver is, in the words of the conformance report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    Hardware,
    Software,
    Emulated,
}

impl Driver {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Software => "software",
            Self::Emulated => "emulated",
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
    find: fn() -> Result<Presence>,
    pub(crate) work: Work,
}

/// What runs on a lane.
#[derive(Debug)]
pub(crate) enum Work {
    Suite,
    /// The crates' own tests reach this driver, and so run again on the lane.
    SuiteAndTests,
    /// The lane has no device for the suite.
    Checks(fn(&Environment) -> Result<Vec<Check>>),
}

pub(crate) struct Check {
    pub(crate) suite: &'static str,
    pub(crate) case: String,
    pub(crate) result: Result<()>,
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
    work: Work::Suite,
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
        work: Work::SuiteAndTests,
    },
    Lane {
        name: "lavapipe-conda",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Software,
        install: Some(|| setup::conda::install(&vulkan::CONDA, &[])),
        find: vulkan::conda,
        work: Work::SuiteAndTests,
    },
    Lane {
        name: "vulkan-hardware",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Hardware,
        install: None,
        find: vulkan::hardware,
        work: Work::SuiteAndTests,
    },
    Lane {
        name: "cuda-simulated",
        backend: "cuda",
        peers: &["cpu", "vulkan"],
        driver: Driver::Emulated,
        install: Some(nvidia::install_compilers),
        find: cuda::simulated,
        work: Work::Suite,
    },
    Lane {
        name: "cuda-sim-basic",
        backend: "cuda",
        peers: &[],
        driver: Driver::Emulated,
        install: Some(nvidia::install_compilers),
        find: cuda::simulated_basic,
        work: Work::Suite,
    },
    Lane {
        name: "cuda-no-card",
        backend: "cuda",
        peers: &[],
        driver: Driver::Software,
        install: Some(nvidia::install_libraries),
        find: no_card::find_libraries,
        work: Work::Checks(no_card::loading),
    },
    Lane {
        name: "ptxas",
        backend: "cuda",
        peers: &[],
        driver: Driver::Software,
        install: Some(nvidia::install_compilers),
        find: no_card::find_ptxas,
        work: Work::Checks(no_card::assembling),
    },
    Lane {
        name: "cuda-hardware",
        backend: "cuda",
        peers: &["cpu", "vulkan"],
        driver: Driver::Hardware,
        install: None,
        find: cuda::hardware,
        work: Work::Suite,
    },
    Lane {
        name: "hsa-hardware",
        backend: "hsa",
        peers: &["cpu"],
        driver: Driver::Hardware,
        install: None,
        find: || Ok(Presence::Ready(Environment::bare("the machine's own driver, if any"))),
        work: Work::Suite,
    },
];

impl Lane {
    /// What [`find`](Self::find) finds, with CUDA hidden from the lanes of other backends.
    pub(crate) fn presence(&self) -> Result<Presence> {
        Ok(match (self.find)()? {
            Presence::Ready(found) if self.backend != "cuda" => Presence::Ready(cuda::without_driver(found)?),
            other => other,
        })
    }

    pub(crate) fn runs_suite(&self) -> bool {
        !matches!(self.work, Work::Checks(_))
    }
}

/// A machine with no driver of any backend.
pub(crate) fn no_driver() -> Result<Environment> {
    cuda::without_driver(Environment::bare("no driver"))
}

/// Every lane, with what was found of it.
pub(crate) fn survey() -> Vec<(&'static Lane, Result<Presence>)> {
    LANES.iter().map(|lane| (lane, lane.presence())).collect()
}

#[cfg(test)]
pub(crate) fn named(name: &str) -> &'static Lane {
    LANES.iter().find(|lane| lane.name == name).unwrap()
}
