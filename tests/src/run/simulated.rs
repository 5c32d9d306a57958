//! Holding each case to what the simulated CUDA driver saw.

use std::env;
use std::thread;
use std::time::{Duration, Instant};

use sim_cuda_control::{Counts, Simulator};

/// Set to `simulated`, this fails the CUDA cases under any other driver, and where NVRTC is missing.
pub(crate) const EXPECT_CUDA: &str = "RHI_EXPECT_CUDA";
/// How long a device's threads get to finish tearing it down.
const GRACE: Duration = Duration::from_secs(10);
/// One mistake in a loop makes thousands of entries.
const SHOWN: usize = 3;

/// The simulator, and what existed in it when a case began.
pub(super) struct Audit {
    simulator: &'static Simulator,
    live: Counts,
}

impl Audit {
    /// `None` if the case is on no CUDA device, or the driver is another and may be.
    pub(super) fn begin(on_cuda: bool) -> Result<Option<Self>, String> {
        if !on_cuda {
            return Ok(None);
        }
        let simulator = Simulator::find();
        match env::var_os(EXPECT_CUDA).filter(|value| !value.is_empty()) {
            Some(value) if value != "simulated" => {
                Err(format!("{EXPECT_CUDA} is {value:?}, not \"simulated\""))
            }
            Some(_) if simulator.is_none() => Err(format!(
                "{EXPECT_CUDA} asks for the simulated driver, but libcuda.so is missing or another"
            )),
            _ => Ok(simulator.map(|simulator| Self { simulator, live: simulator.live() })),
        }
    }

    /// What the case did wrong, if anything: misuse of the driver, or objects that it left behind.
    pub(super) fn end(self, may_leak: bool) -> Option<String> {
        let (deadline, left) = (Instant::now() + GRACE, || self.simulator.live().since(&self.live));
        while !may_leak && left().total() > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        let misuse = self.simulator.take_misuse();
        let mut faults: Vec<_> =
            misuse.iter().take(SHOWN).map(|entry| format!("{}: {}", entry.kind, entry.message)).collect();
        if !may_leak {
            faults.extend(left().iter().map(|(what, count)| format!("leak: {what}: {count}")));
        }
        (!faults.is_empty()).then(|| format!("the simulated CUDA driver objects:\n{}", faults.join("\n")))
    }
}
