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
