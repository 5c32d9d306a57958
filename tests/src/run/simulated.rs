//! Holding each case to what the simulated drivers saw.

use std::env;

use std::thread;
use std::time::{Duration, Instant};

use rhi_core::backend::Backend;
use sim_cuda_control::Simulator;
use sim_hsa_control::{Control, Counts, Emulator};
use sim_vulkan_control::Card;

/// Set to `simulated`, this fails the CUDA cases under any other driver, and where NVRTC is missing.
pub(crate) const EXPECT_CUDA: &str = "RHI_EXPECT_CUDA";
/// How long a device's threads get to finish tearing it down.
const GRACE: Duration = Duration::from_secs(10);
/// One mistake in a loop makes thousands of entries.
const SHOWN: usize = 3;

/// A driver that a simulator can stand in for.
pub(crate) struct Standin {
    backend: &'static str,
    library: &'static str,
    /// The variable that asks for the simulator, and its one value.
    demand: [&'static str; 2],
    find: fn() -> Option<&'static Control>,
    /// Which of the objects that a case has left are leaks.
    leaks: fn(Counts) -> Counts,
}

static STANDINS: [Standin; 3] = [
    Standin {
        backend: "vulkan",
        library: "libsim_vulkan.so",
        demand: ["RHI_EXPECT_VULKAN", "simulated"],
        find: || Card::find().map(|card| &**card),
        leaks: |left| left,
    },
    Standin {
        backend: "cuda",
        library: "libcuda.so",
        demand: [EXPECT_CUDA, "simulated"],
        find: || Simulator::find().map(|simulator| &**simulator),
        leaks: |left| left,
    },
    Standin {
        backend: "hsa",
        library: "libhsakmt.so.1",
        demand: ["RHI_EXPECT_HSA", "emulated"],
        find: || Emulator::find().map(|emulator| &**emulator),
        leaks: hsa_leaks,
    },
];

/// ROCr stays running, with queues, events and device memory of its own, which the emulator cannot tell from
/// ours. But where ROCr cannot tell what is free, an adapter reports the device memory that the backend holds.
fn hsa_leaks(left: Counts) -> Counts {
    let adapters = crossrhi::hsa::Hsa.adapters().into_iter().flatten().flatten();
    let old = adapters.filter(|adapter| !adapter.info().driver.contains("AMD extensions"));
    let held = old.filter_map(|adapter| adapter.heap_usage().ok()).map(|usage| usage.used).sum();
    let counted = ["locks", "imports", "host allocations"].map(|kind| (kind, left.get(kind)));
    counted
        .into_iter()
        .chain([("bytes of device memory", held)])
        .map(|(kind, count)| (kind.into(), count))
        .collect()
}

impl Standin {
    pub(crate) fn of(backend: &str) -> Option<&'static Self> {
        STANDINS.iter().find(|standin| standin.backend == backend)
    }

    /// Whether this process gets the simulator.
    pub(crate) fn is_in_place(&self) -> bool {
        self.control().is_some()
    }

    pub(crate) fn control(&self) -> Option<&'static Control> {
        (self.find)()
    }
}

/// A simulator, and what existed in it when a case began.
pub(crate) struct Audit {
    standin: &'static Standin,
    control: &'static Control,
    live: Counts,
}

impl Audit {
    /// One for each of `backends` whose driver is simulated. Fails if one must be, and is not.
    pub(crate) fn begin(backends: &[&str]) -> Result<Vec<Self>, String> {
        let begin = |standin: &'static Standin| {
            let (control, Standin { library, demand: [variable, word], .. }) = ((standin.find)(), standin);
            match env::var_os(variable).filter(|value| !value.is_empty()) {
                Some(value) if value != *word => Err(format!("{variable} is {value:?}, not {word:?}")),
                Some(_) if control.is_none() => {
                    Err(format!("{variable} asks for the {word} driver, but {library} is missing or another"))
                }
                _ => Ok(control.map(|control| Self { standin, control, live: control.live() })),
            }
        };
        let used = STANDINS.iter().filter(|standin| backends.contains(&standin.backend));
        used.filter_map(|standin| begin(standin).transpose()).collect()
    }

    /// What the case did wrong, if anything: misuse of the driver, or objects that it left behind.
    pub(crate) fn end(self, may_leak: bool) -> Option<String> {
        let left = || (self.standin.leaks)(self.control.live().since(&self.live));
        let left = if may_leak { Counts::default() } else { leaked(left) };
        let mut misuse = self.control.take_misuse();
        misuse.retain(|entry| !may_leak || entry.kind != "leak");
        let mut faults: Vec<_> =
            misuse.iter().take(SHOWN).map(|entry| format!("{}: {}", entry.kind, entry.message)).collect();
        faults.extend(left.iter().map(|(what, count)| format!("leak: {what}: {count}")));
        let backend = self.standin.backend.to_uppercase();
        (!faults.is_empty())
            .then(|| format!("the simulated {backend} driver objects:\n{}", faults.join("\n")))
    }
}

/// What is still `left` once the devices' threads have had time to tear them down.
pub(super) fn leaked(left: impl Fn() -> Counts) -> Counts {
    let deadline = Instant::now() + GRACE;
    while left().total() > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
    left()
}
