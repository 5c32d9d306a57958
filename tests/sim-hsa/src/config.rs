//! The settings that come from the environment.

use std::time::Duration;

use sim_model::setting::number;

pub(crate) const MAX_GPUS: usize = 8;

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) seed: u64,
    pub(crate) gpus: usize,
    pub(crate) peer: bool,
    /// The most AQL queues of one GPU.
    pub(crate) queues: usize,
    /// The longest that work waits after its doorbell.
    pub(crate) delay: Duration,
}

impl Config {
    pub(crate) fn from_environment() -> Result<Self, String> {
        Ok(Self {
            seed: number("SIM_HSA_SEED", 0, u64::MAX)?,
            gpus: number("SIM_HSA_DEVICES", 2, MAX_GPUS)?,
            peer: number("SIM_HSA_PEER", 1, 1)? == 1,
            queues: number("SIM_HSA_QUEUES", 24, 48)?,
            delay: Duration::from_micros(number("SIM_HSA_DELAY", 300, 1_000_000)?),
        })
    }
}
