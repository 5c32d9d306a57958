//! The rows that a lane leaves to others, which prove the same. The matrix checks each rule on every run.

use std::fmt;

use self::Rows::{Between, Case, Suite, Within};
use super::{Driver, Lane, Work};

/// The lanes that run on these devices and no others.
const DEVICES: &[(&str, &[&str])] = &[
    // The options change only our own code, so each lavapipe takes one.
    ("lavapipe-debian", &["vulkan:0", "vulkan:0+noncoherent", "cpu:0"]),
    ("lavapipe-conda", &["vulkan:0", "vulkan:0+staged", "cpu:0", "cpu:0+staged"]),
    // The card is staged and not coherent with no option.
    ("vulkan-discrete", &["vulkan:0", "cpu:0+jitter"]),
    ("vulkan-1.2", &["vulkan:0", "cpu:0"]),
    ("vulkan-subset", &["vulkan:0"]),
    ("swiftshader", &["vulkan:0", "cpu:0"]),
];
/// The real drivers have each kind of memory by themselves, with no option.
const NO_OP_DEVICES: &[&str] = &["vulkan:0", "cpu:0"];

const SWEPT_ON_RADV: &[Rule] = &[Suite("sweep").proved_by("radv")];
/// Another chip changes RADV's memory types and code, and not how it fails or frees.
const ANOTHER_RADV: &[Rule] = &[
    Suite("sweep").proved_by("radv"),
    Suite("faults").proved_by("radv"),
    Suite("lifetime").proved_by("radv"),
];

/// Each lane with its rules. A lane that proves another's rows comes before it in `LANES`.
const RULES: &[(&str, &[Rule])] = &[
    // The sweep fails calls above the driver here, so one lavapipe is as good as the other.
    ("lavapipe-conda", &[Suite("sweep").proved_by("lavapipe-debian")]),
    ("swiftshader", &[Suite("sweep").proved_by("lavapipe-debian")]),
    // So it does on Mesa's hardware drivers.
    ("radv-resized-bar", ANOTHER_RADV),
    ("radv-apu", ANOTHER_RADV),
    ("anv", SWEPT_ON_RADV),
    ("nvk", SWEPT_ON_RADV),
    ("turnip", SWEPT_ON_RADV),
    ("honeykrisp", SWEPT_ON_RADV),
    // These say nothing about memory or queues, and the same lavapipe runs the kernels.
    (
        "vulkan-discrete",
        &[
            Suite("wgsl").proved_by("lavapipe-conda"),
            Suite("discovery").proved_by("lavapipe-conda"),
            Case("faults", "a_device_that_hangs_delays_no_other")
                .proved_by("lavapipe-conda")
                .replacing("cpu:0+jitter", "cpu:0"),
        ],
    ),
    // These only hide features, which adds no call that can fail, no object to free, and no adapter.
    (
        "vulkan-1.2",
        &[
            Suite("sweep").proved_by("vulkan-discrete"),
            Suite("lifetime").proved_by("vulkan-discrete"),
            Suite("discovery").proved_by("lavapipe-conda"),
        ],
    ),
    (
        "vulkan-subset",
        &[
            Suite("sweep").proved_by("vulkan-discrete"),
            Suite("faults").proved_by("vulkan-discrete"),
            Suite("lifetime").proved_by("vulkan-discrete"),
            Suite("discovery").proved_by("lavapipe-conda"),
            Suite("wgsl").proved_by("lavapipe-conda"),
        ],
    ),
    // The cards are alike to the CPU, so each takes one of its variants.
    (
        "cuda-simulated",
        &[
            Between("cuda:0", "cpu:0").proved_by("cuda-simulated").replacing("cuda:0", "cuda:1"),
            Between("cuda:1", "cpu:0+staged").proved_by("cuda-simulated").replacing("cuda:1", "cuda:0"),
        ],
    ),
    // What these cards lack bears only on managed memory and on direct copies between them.
    (
        "cuda-sim-basic",
        &[
            Suite("wgsl").proved_by("cuda-simulated"),
            Suite("memory").proved_by("cuda-simulated"),
            Suite("strided").proved_by("cuda-simulated"),
            Suite("lifetime").proved_by("cuda-simulated"),
            Case("sweep", "opening").proved_by("cuda-simulated"),
            Case("sweep", "transfers").proved_by("cuda-simulated"),
            Case("sweep", "lists").proved_by("cuda-simulated"),
            Case("sweep", "kernels").proved_by("cuda-simulated"),
            Case("sweep", "images").proved_by("cuda-simulated"),
            Case("sweep", "lending").proved_by("cuda-simulated"),
            Case("sweep", "staged_copies").proved_by("cuda-simulated"),
            Case("sweep", "bounced_copies").proved_by("cuda-simulated"),
            // The cards are alike, and `cuda-simulated` shows that the second works by itself.
            Within("cuda:1").proved_by("cuda-sim-basic").replacing("cuda:1", "cuda:0"),
        ],
    ),
    // Both ROCrs get the same machine code, and the `kernel` and `hsa` cases load and dispatch on each.
    // Of the copies between devices, only the direct ones can use what the newer one adds.
    (
        "rocr-conda",
        &[
            Suite("wgsl").proved_by("rocr-debian"),
            Suite("memory").proved_by("rocr-debian"),
            Case("sweep", "staged_copies").proved_by("rocr-debian"),
            Case("sweep", "bounced_copies").proved_by("rocr-debian"),
            // The GPUs are alike, and `rocr-debian` shows that the second works by itself.
            Within("hsa:1").proved_by("rocr-conda").replacing("hsa:1", "hsa:0"),
        ],
    ),
];

/// Rows, by whole names.
#[derive(Clone, Copy, Debug)]
enum Rows {
    Suite(&'static str),
    Case(&'static str, &'static str),
    /// Those on these two devices, in either order.
    Between(&'static str, &'static str),
    /// Those that use this device and no other.
    Within(&'static str),
}

/// Rows that a lane need not run once the same cases have run elsewhere.
#[derive(Debug)]
pub(crate) struct Rule {
    rows: Rows,
    /// The lane that runs them.
    pub(crate) prover: &'static str,
    /// A device, and the one that takes its place there.
    replaced: Option<[&'static str; 2]>,
}

impl Rows {
    const fn proved_by(self, prover: &'static str) -> Rule {
        Rule { rows: self, prover, replaced: None }
    }
}

impl Rule {
    const fn replacing(self, ours: &'static str, theirs: &'static str) -> Self {
        Self { replaced: Some([ours, theirs]), ..self }
    }

    pub(crate) fn covers(&self, suite: &str, case: &str, devices: &[String]) -> bool {
        match self.rows {
            Suite(name) => suite == name,
            Case(of, name) => (suite, case) == (of, name),
            Between(a, b) => devices == [a, b] || devices == [b, a],
            Within(device) => devices == [device] || devices == [device, device],
        }
    }

    /// The device that stands for `device` in the row that proves one of these.
    pub(crate) fn stand_in<'a>(&self, device: &'a str) -> &'a str {
        self.replaced.filter(|[ours, _]| *ours == device).map_or(device, |[_, theirs]| theirs)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows {
            Suite(name) => write!(f, "the suite {name}"),
            Case(suite, name) => write!(f, "the case {suite}::{name}"),
            Between(a, b) => write!(f, "the pairs of {a} and {b}"),
            Within(device) => write!(f, "the cases on {device} alone"),
        }
    }
}

impl Lane {
    /// The devices that the lane runs on. None means all that its backends have.
    pub(crate) fn devices(&self) -> &'static [&'static str] {
        match self.work {
            Work::Pairs(devices) => devices,
            _ if self.driver == Driver::NoOp => NO_OP_DEVICES,
            _ => self.entry_in(DEVICES),
        }
    }

    pub(crate) fn rules(&self) -> &'static [Rule] {
        self.entry_in(RULES)
    }

    fn entry_in<T>(&self, table: &[(&str, &'static [T])]) -> &'static [T] {
        table.iter().find(|(name, _)| *name == self.name).map_or(&[], |(_, entry)| entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lane::{LANES, named};

    #[test]
    fn a_prover_runs_the_suite_on_the_same_backend_and_no_later() {
        let position = |name| LANES.iter().position(|lane| lane.name == name);
        DEVICES.iter().for_each(|(name, _)| assert!(named(name).runs_suite(), "{name}"));
        for (lane, rule) in
            RULES.iter().flat_map(|(name, rules)| rules.iter().map(|rule| (named(name), rule)))
        {
            let prover = named(rule.prover);
            assert!(lane.runs_suite() && prover.runs_suite() && prover.backend == lane.backend, "{rule}");
            assert!(position(prover.name) <= position(lane.name), "{}: {rule}", lane.name);
        }
    }
}
