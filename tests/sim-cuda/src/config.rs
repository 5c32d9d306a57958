//! The settings that come from the environment.

use sim_model::setting::number;

pub(crate) struct Config {
    pub(crate) seed: u64,
    pub(crate) devices: usize,
    pub(crate) peer: bool,
    pub(crate) concurrent_managed: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { seed: 0, devices: 2, peer: true, concurrent_managed: true }
    }
}

impl Config {
    pub(crate) fn from_environment() -> Result<Self, String> {
        let default = Self::default();
        Ok(Self {
            seed: number("SIM_CUDA_SEED", default.seed, u64::MAX)?,
            devices: number("SIM_CUDA_DEVICES", default.devices, 16)?,
            peer: number("SIM_CUDA_PEER", u8::from(default.peer), 1)? == 1,
            concurrent_managed: number(
                "SIM_CUDA_CONCURRENT_MANAGED",
                u8::from(default.concurrent_managed),
                1,
            )? == 1,
        })
    }
}
