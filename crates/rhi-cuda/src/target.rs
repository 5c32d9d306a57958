//! Which code a compiler makes for a card and its driver.

use std::ffi::c_int;
use std::fmt;

use rhi_core::{Result, ensure, error};

use crate::driver::dotted;
use crate::nvrtc::OVERRIDE;

/// What to make, and for which architecture, as in `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Ptx(u32),
    Cubin(u32),
}

/// The oldest architecture that every NVRTC from 12 to 13 knows. Any later card runs its PTX.
const PORTABLE: u32 = 75;

impl Target {
    /// From `ptx`, `compute_NN` or `sm_NN`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.split_once('_') {
            Some(("sm", number)) => number.parse().ok().map(Self::Cubin),
            Some(("compute", number)) => number.parse().ok().map(Self::Ptx),
            _ => (name == "ptx").then_some(Self::Ptx(PORTABLE)),
        }
    }

    /// As [`Toolchain::rank`](rhi_core::backend::Toolchain::rank), for a card of the architecture `card`. Machine code runs on later
    /// cards of its major version, and comes first since it needs no compiling.
    pub(crate) fn rank(self, card: u32) -> Option<usize> {
        match self {
            Self::Cubin(built) => card.checked_sub(built).filter(|_| built / 10 == card / 10),
            Self::Ptx(built) => card.checked_sub(built).map(|age| 10 + age),
        }
        .map(|rank| rank as usize)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ptx(architecture) => write!(f, "compute_{architecture}"),
            Self::Cubin(architecture) => write!(f, "sm_{architecture}"),
        }
    }
}

/// What one NVRTC can make.
pub(crate) struct Abilities {
    /// As the driver counts: `1000 * major + 10 * minor`.
    pub(crate) version: c_int,
    pub(crate) architectures: Vec<u32>,
}

impl Abilities {
    /// The best target for a card of `architecture`, under a driver of the version `driver`.
    pub(crate) fn target_for(&self, architecture: u32, driver: c_int) -> Result<Target> {
        ensure!(
            self.version / 1000 <= driver / 1000,
            Unsupported,
            "NVRTC {} is too new for a driver of CUDA {}; update the driver, or set {OVERRIDE} to an older NVRTC",
            dotted(self.version),
            dotted(driver)
        );
        let best = self.architectures.iter().copied().filter(|&known| known <= architecture).max();
        let best = best.ok_or_else(|| {
            error!(Unsupported, "this NVRTC is too new for sm_{architecture}; set {OVERRIDE} to an older one")
        })?;
        // A driver refuses the PTX of a later minor version than its own, but takes that one's machine code.
        Ok(if self.version > driver { Target::Cubin(best) } else { Target::Ptx(best) })
    }

    pub(crate) fn check(&self, target: Target) -> Result<()> {
        let (Target::Ptx(architecture) | Target::Cubin(architecture), known) = (target, &self.architectures);
        ensure!(
            known.contains(&architecture),
            Unsupported,
            "this NVRTC has no {target}; its architectures are {known:?}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_takes_its_own_machine_code_first_and_nothing_newer() {
        let rank = |name| Target::named(name).and_then(|target| target.rank(86));
        assert!(["sm_86", "sm_80", "compute_86", "ptx"].map(|name| rank(name).unwrap()).is_sorted());
        assert_eq!(["sm_75", "sm_89", "compute_90", "gfx90a"].map(rank), [None; 4]);
    }

    #[test]
    fn code_is_made_only_for_a_driver_and_a_card_that_take_it() {
        let choose = |version, architecture, driver| {
            Abilities { version, architectures: vec![75, 80, 90] }.target_for(architecture, driver)
        };
        assert_eq!(choose(12_040, 90, 12_040), Ok(Target::Ptx(90)));
        assert_eq!(choose(12_040, 120, 13_000), Ok(Target::Ptx(90)));
        assert_eq!(choose(12_090, 80, 12_000), Ok(Target::Cubin(80)));
        for (refused, named) in
            [(choose(13_000, 90, 12_090), "CUDA 12.9"), (choose(13_000, 70, 13_000), "sm_70")]
        {
            let error = refused.unwrap_err().to_string();
            assert!(error.contains(named) && error.contains(OVERRIDE), "{error}");
        }
    }
}
