//! The driver under a sweep: a simulated one where the process has that, and else the backend behind switches.

use crossrhi::{Device, DeviceDesc, ErrorKind, Result};
use sim_model::control::{Control, Counts, Scope};
use sim_model::inject::LOSE;

use crate::check::MIB;
use crate::faulty::{Call, Wrapped};
use crate::run::{Audit, Standin};
use crate::{Stop, Target, Verdict};

/// How many calls in a row find no memory, which is more than any retry and any fallback makes.
const DROUGHT: u64 = 24;

/// What happens at the chosen call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// It fails for no reason that the backend knows.
    Broken,
    /// It finds no memory, and the next one does.
    Short,
    /// It finds no memory, nor do the next ones.
    Exhausted,
    /// Its device is lost.
    Loss,
}

/// How a simulator is told to fail, and what its calls' names say about them.
pub(super) struct Dialect {
    backend: &'static str,
    unknown: u32,
    no_memory: u32,
    /// The ways to lose a device, which the runs take in turn.
    losses: &'static [u32],
    /// Parts of the names of the calls that take memory.
    allocating: &'static [&'static str],
    /// Parts of the names of those that give something back, which stays if they fail.
    releasing: &'static [&'static str],
    /// Parts of the names of those after whose failure the process could not go on to the next run.
    spared: &'static [&'static str],
}

static DIALECTS: [Dialect; 3] = [
    Dialect {
        backend: "vulkan",
        unknown: sim_vulkan_control::UNKNOWN,
        no_memory: sim_vulkan_control::NO_MEMORY,
        losses: &[LOSE, sim_vulkan_control::DEVICE_LOST],
        allocating: &["Create", "Allocate", "Bind", "vkMapMemory", "CommandBuffer", "Submit"],
        releasing: &[],
        // The loader makes this call itself, and the process does not survive its failure. The others cannot fail.
        spared: &["vkEnumerateDeviceExtensionProperties", "vkCmd", "vkUpdate"],
    },
    Dialect {
        backend: "cuda",
        unknown: 999,
        no_memory: 2,
        losses: &[LOSE],
        allocating: &[
            "cuMemAlloc",
            "cuMemHostAlloc",
            "Create",
            "HostRegister",
            "Load",
            "Launch",
            "Import",
            "Instantiate",
            "Reserve",
            "cuMemMap",
            "SetAccess",
            "EnablePeer",
            "Retain",
        ],
        releasing: &["Destroy", "Free", "Unload", "Release", "Unregister", "Unmap"],
        // A context that is never released would stay lost. The backend ignores a failure to change the capture mode.
        spared: &["cuDevicePrimaryCtxRelease_v2", "CaptureMode"],
    },
    Dialect {
        backend: "hsa",
        unknown: 1,
        no_memory: sim_hsa_control::NO_MEMORY,
        losses: &[LOSE],
        allocating: &[
            "AllocMemory",
            "hsaKmtMapMemory",
            "CreateQueue",
            "_allocate",
            "_create",
            "_lock",
            "_allow",
            "_load",
            "_map",
        ],
        releasing: &["_destroy", "_free", "_unlock", "_unmap"],
        // ROCr asserts that these succeed.
        spared: &["Destroy", "Free", "Unmap", "Deregister", "QueryPointerInfo", "ClockCounters"],
    },
];

pub(super) enum Driver {
    Simulated(&'static Control, &'static Dialect),
    Wrapped(Wrapped),
}

impl Driver {
    pub(super) fn of(target: &Target) -> Verdict<Self> {
        let dialect = DIALECTS.iter().find(|dialect| dialect.backend == target.backend());
        Ok(match Standin::of(target.backend()).and_then(Standin::control).zip(dialect) {
            Some((control, dialect)) => Self::Simulated(control, dialect),
            None => Self::Wrapped(Wrapped::new(target)?),
        })
    }

    pub(super) fn open(&self, target: &Target) -> Result<Device> {
        let desc = DeviceDesc::new().staging_limit(MIB);
        match self {
            Self::Simulated(..) => target.registry().open(target.selector(), &desc),
            Self::Wrapped(wrapped) => wrapped.open(&desc),
        }
    }

    pub(super) fn calls(&self) -> Counts {
        match self {
            Self::Simulated(control, _) => control.calls(Scope::Process),
            Self::Wrapped(wrapped) => {
                Call::ALL.iter().map(|&call| (format!("{call:?}"), wrapped.faults.calls(call))).collect()
            }
        }
    }

    /// Where `fault` can strike, and how often at the most, in a run that makes `calls`.
    pub(super) fn places<'a>(&self, calls: &'a Counts, fault: Fault) -> Vec<(&'a str, u64)> {
        let (allocating, spared) = match self {
            // ROCr hears of a loss from the GPU, and from no call.
            Self::Simulated(_, Dialect { backend: "hsa", .. }) if fault == Fault::Loss => {
                return vec![(sim_hsa_control::JOB, u64::MAX)];
            }
            Self::Simulated(_, dialect) => (dialect.allocating, dialect.spared),
            Self::Wrapped(_) => (&["Open", "Allocate", "CreateQueue", "Import"][..], &[][..]),
        };
        // Before there is an instance, there is no card whose caches could be trimmed.
        let allocates = |name: &str| has_any(name, allocating) && name != "vkCreateInstance";
        let applies = |name: &str| matches!(fault, Fault::Broken | Fault::Loss) || allocates(name);
        // CUDA's calls stand between these two, so a loss in either is one at the next call.
        let brackets = |name: &str| fault == Fault::Loss && has_any(name, &["cuCtxPush", "cuCtxPop"]);
        calls.iter().filter(|(name, _)| applies(name) && !brackets(name) && !has_any(name, spared)).collect()
    }

    pub(super) fn arm(&self, name: &str, nth: u64, fault: Fault, run: usize) {
        match self {
            Self::Simulated(control, dialect) => {
                let code = match fault {
                    Fault::Broken => dialect.unknown,
                    Fault::Short | Fault::Exhausted => dialect.no_memory,
                    Fault::Loss => dialect.losses[run % dialect.losses.len()],
                };
                (0..fault.length()).for_each(|_| control.fail(Scope::Process, Some(name), nth, code));
            }
            Self::Wrapped(wrapped) => {
                let kind = match fault {
                    Fault::Broken => ErrorKind::Driver,
                    Fault::Short | Fault::Exhausted => ErrorKind::OutOfMemory,
                    Fault::Loss => ErrorKind::DeviceLost,
                };
                let call = Call::ALL.iter().find(|call| format!("{call:?}") == name).expect("it was counted");
                wrapped.faults.fail_some(*call, nth - 1, fault.length(), kind);
            }
        }
    }

    /// Fails no more calls, and returns whether any has failed.
    pub(super) fn disarm(&self, fault: Fault) -> bool {
        match self {
            Self::Simulated(control, _) => (control.disarm() as u64) < fault.length(),
            Self::Wrapped(wrapped) => wrapped.faults.heal() > 0,
        }
    }

    /// Whether `fault` in the call `name` leaves an object in the driver, whatever the backend does.
    pub(super) fn strands(&self, name: &str, fault: Fault) -> bool {
        matches!(self, Self::Simulated(_, dialect) if fault == Fault::Broken && has_any(name, dialect.releasing))
    }

    /// Calls `run`, in which `name` fails, and fails if that misuses the driver or leaves anything in it.
    pub(super) fn audit<T>(&self, name: &str, fault: Fault, run: impl Fn() -> Verdict<T>) -> Verdict<T> {
        match self {
            Self::Simulated(_, dialect) => {
                let audited = || -> Verdict<_> {
                    let audits = Audit::begin(&[dialect.backend]).map_err(Stop::failed)?;
                    let (outcome, may_leak) = (run()?, self.strands(name, fault));
                    Ok((outcome, audits.into_iter().find_map(|audit| audit.end(may_leak))))
                };
                // ROCr keeps the host memory that it takes for an engine at its first use. A leak comes again.
                let may_be_rocrs =
                    |objection: &str| objection.lines().skip(1).all(|line| line.starts_with("leak: host"));
                let (outcome, objection) = match audited()? {
                    (_, Some(objection)) if dialect.backend == "hsa" && may_be_rocrs(&objection) => {
                        audited()?
                    }
                    first => first,
                };
                objection.map_or(Ok(outcome), |objection| Err(Stop::failed(objection)))
            }
            Self::Wrapped(wrapped) => run().inspect(|_| {
                wrapped.faults.expect_released(name);
                wrapped.faults.revive();
            }),
        }
    }
}

impl Fault {
    pub(super) const ALL: [Self; 4] = [Self::Short, Self::Exhausted, Self::Loss, Self::Broken];

    /// How many calls in a row it fails.
    fn length(self) -> u64 {
        if self == Self::Exhausted { DROUGHT } else { 1 }
    }
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}
