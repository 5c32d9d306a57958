//! The settings that come from the environment.

use std::time::Duration;

use sim_model::setting::number;

pub(crate) const MAX_GPUS: usize = 8;

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) seed: u64,
    pub(crate) gpus: usize,
    pub(crate) peer: bool,
    /// The links to the host carry PCIe's atomics.
    pub(crate) pcie_atomics: bool,
    /// Locking goes through shared virtual memory.
    pub(crate) svm: bool,
    /// The packet processor reads a kernel's arguments only from executable memory.
    pub(crate) executable_arguments: bool,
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
            pcie_atomics: number("SIM_HSA_PCIE_ATOMICS", 1, 1)? == 1,
            svm: number("SIM_HSA_SVM", 0, 1)? == 1,
            executable_arguments: number("SIM_HSA_EXECUTABLE_ARGUMENTS", 0, 1)? == 1,
            queues: number("SIM_HSA_QUEUES", 24, 48)?,
            delay: Duration::from_micros(number("SIM_HSA_DELAY", 300, 1_000_000)?),
        })
    }
}
