//! Lanes: a backend together with one driver to run it on.
//!
//! Every task works from [`LANES`], so a new driver needs only an entry there.

mod cpu;
pub(crate) mod cuda;
mod environment;
pub(crate) mod hsa;
mod links;
mod mesa;
mod no_card;
pub(crate) mod probe;
mod relink;
mod selection;
pub(crate) mod vulkan;

use anyhow::Result;
pub(crate) use environment::Environment;

use crate::display::Display;
use crate::setup::amd::{self, Rocr};
use crate::setup::{self, nvidia};

/// What a lane's driver is, in the words of the conformance report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Driver {
    Hardware,
    Software,
    Emulated,
    /// A real hardware driver, on a kernel that executes nothing.
    NoOp,
}

impl Driver {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Software => "software",
            Self::Emulated => "emulated",
            Self::NoOp => "no-op",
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
    /// The tests that each of these lists of arguments to `cargo test` picks reach this driver.
    SuiteAnd(&'static [&'static [&'static str]]),
    /// Only the suite's cases on two of these devices. Other lanes run the rest.
    Pairs(&'static [&'static str]),
    /// The backend is not one of `crossrhi`'s, so this example runs the suite with it.
    OwnSuite(&'static str),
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
    install: Some(cpu::install_compilers),
    find: cpu::with_compilers,
    work: Work::Suite,
};

/// The lane of one of Mesa's hardware drivers.
const fn no_op(name: &'static str, find: fn() -> Result<Presence>) -> Lane {
    let (install, driver) = (mesa::install, Driver::NoOp);
    Lane { name, backend: "vulkan", peers: &["cpu"], driver, install: Some(install), find, work: Work::Suite }
}

pub(crate) const LANES: &[Lane] = &[
    CPU,
    Lane {
        name: "lavapipe-debian",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Software,
        install: Some(vulkan::install_debian),
        find: vulkan::debian,
        work: Work::SuiteAnd(&[vulkan::BACKEND_TESTS, &["--doc"]]),
    },
    Lane {
        name: "lavapipe-conda",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Software,
        install: Some(|| setup::conda::install(&vulkan::CONDA, &[])),
        find: vulkan::conda,
        work: Work::SuiteAnd(&[vulkan::BACKEND_TESTS]),
    },
    Lane {
        name: "vulkan-discrete",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Emulated,
        install: Some(|| setup::conda::install(&vulkan::CONDA, &[])),
        find: vulkan::discrete,
        work: Work::SuiteAnd(&[vulkan::OWN_TESTS]),
    },
    Lane {
        name: "vulkan-1.2",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Emulated,
        install: Some(|| setup::conda::install(&vulkan::CONDA, &[])),
        find: || vulkan::standing_for("vulkan-1.2"),
        work: Work::Suite,
    },
    Lane {
        name: "vulkan-subset",
        backend: "vulkan",
        peers: &[],
        driver: Driver::Emulated,
        install: Some(|| setup::conda::install(&vulkan::CONDA, &[])),
        find: || vulkan::standing_for("portability-subset"),
        work: Work::Suite,
    },
    Lane {
        name: "swiftshader",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Software,
        install: Some(vulkan::install_swiftshader),
        find: vulkan::swiftshader,
        work: Work::Suite,
    },
    no_op("radv", || mesa::find(&mesa::RADV)),
    no_op("radv-resized-bar", || mesa::find(&mesa::RADV_RESIZED_BAR)),
    no_op("radv-apu", || mesa::find(&mesa::RADV_APU)),
    Lane {
        work: Work::Pairs(&["vulkan:0", "vulkan:1"]),
        ..no_op("radv-lavapipe", || mesa::find(&mesa::RADV_BESIDE_LAVAPIPE))
    },
    no_op("anv", || mesa::find(&mesa::ANV)),
    no_op("nvk", || mesa::find(&mesa::NVK)),
    no_op("turnip", || mesa::find(&mesa::TURNIP)),
    no_op("honeykrisp", || mesa::find(&mesa::HONEYKRISP)),
    Lane {
        name: "vulkan-hardware",
        backend: "vulkan",
        peers: &["cpu"],
        driver: Driver::Hardware,
        install: None,
        find: vulkan::hardware,
        work: Work::SuiteAnd(&[vulkan::BACKEND_TESTS, &["--doc"]]),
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
        name: "rocr-debian",
        backend: "hsa",
        peers: &[],
        driver: Driver::Emulated,
        install: Some(amd::install_debian),
        find: || hsa::emulated(Rocr::Debian),
        work: Work::SuiteAnd(&[hsa::OWN_TESTS]),
    },
    Lane {
        name: "rocr-conda",
        backend: "hsa",
        peers: &[],
        driver: Driver::Emulated,
        install: Some(amd::install_conda),
        find: || hsa::emulated(Rocr::Conda),
        work: Work::SuiteAnd(&[hsa::OWN_TESTS]),
    },
    Lane {
        name: "rocr-interop",
        backend: "hsa",
        peers: &["cpu", "vulkan", "cuda"],
        driver: Driver::Emulated,
        install: Some(amd::install_debian),
        find: hsa::among_others,
        work: Work::Pairs(&["hsa:0", "cpu:0", "vulkan:0+staged", "cuda:0"]),
    },
    Lane {
        name: "hsa-no-gpu",
        backend: "hsa",
        peers: &[],
        driver: Driver::Software,
        install: Some(amd::install_debian),
        find: no_card::find_rocr,
        work: Work::Checks(no_card::starting_rocr),
    },
    Lane {
        name: "hsa-hardware",
        backend: "hsa",
        peers: &["cpu", "vulkan"],
        driver: Driver::Hardware,
        install: None,
        find: hsa::hardware,
        work: Work::Suite,
    },
    Lane {
        name: "tiny",
        backend: "tiny",
        peers: &["cpu", "vulkan"],
        driver: Driver::Software,
        install: Some(|| Ok(())),
        find: || {
            let mut environment = cuda::beside(vulkan::debian);
            environment.description = "a backend in a crate of its own".into();
            // The Vulkan lanes validate the same copies, and the layer is slow to start.
            environment.validates = false;
            Ok(Presence::Ready(environment))
        },
        work: Work::OwnSuite("tiny-suite"),
    },
];

impl Lane {
    /// What [`find`](Self::find) finds, with CUDA and HSA hidden unless the lane is theirs or pairs with them.
    pub(crate) fn presence(&self) -> Result<Presence> {
        Ok(match (self.find)()? {
            Presence::Ready(found) => Presence::Ready(self.hide_others(found)?),
            absent => absent,
        })
    }

    fn hide_others(&self, mut environment: Environment) -> Result<Environment> {
        let uses = |backend| self.backend == backend || self.peers.contains(&backend);
        if !uses("cuda") {
            environment = cuda::without_driver(environment)?;
        }
        if uses("hsa") { Ok(environment) } else { hsa::without_runtime(environment) }
    }

    pub(crate) fn runs_suite(&self) -> bool {
        !matches!(self.work, Work::Checks(_))
    }
}

/// A machine with no driver of any backend.
pub(crate) fn no_driver() -> Result<Environment> {
    CPU.hide_others(Environment::bare("no driver"))
}

/// Every lane, with what was found of it. Its windows go to `display`.
pub(crate) fn survey(
    display: Option<&Display>,
    only: &[String],
) -> Result<Vec<(&'static Lane, Result<Presence>)>> {
    let known: Vec<_> = LANES.iter().map(|lane| lane.name).collect();
    for name in only {
        anyhow::ensure!(
            known.contains(&name.as_str()),
            "`{name}` is none of the lanes: {}",
            known.join(", ")
        );
    }
    let show = |presence| match (presence, display) {
        (Presence::Ready(found), Some(display)) => {
            Presence::Ready(found.with(environment::DISPLAY, &display.name))
        }
        (presence, _) => presence,
    };
    let chosen = LANES.iter().filter(|lane| only.is_empty() || only.iter().any(|name| name == lane.name));
    Ok(chosen.map(|lane| (lane, lane.presence().map(show))).collect())
}

pub(crate) fn named(name: &str) -> &'static Lane {
    LANES.iter().find(|lane| lane.name == name).expect("the name is that of a lane")
}
