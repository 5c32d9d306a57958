//! The rows that a lane leaves to others, which prove the same.

use super::Lane;

/// A lane, the devices that it runs on if not all, and parts of the titles that it skips.
const SELECTIONS: &[(&str, &[&str], &[&str])] = &[
    // The sweep fails calls above the driver here, so one lavapipe is as good as the other.
    ("lavapipe-conda", &[], &["sweep::"]),
    // The card is staged and not coherent with no option. Lavapipe runs the kernels, as on its own lanes.
    ("vulkan-discrete", &["vulkan:0", "cpu:0+jitter"], &["wgsl::", "discovery::", "hangs_delays_no_other"]),
    // The cards are alike to the CPU, so each takes one of its variants.
    (
        "cuda-simulated",
        &[],
        &["cuda:0 -> cpu:0]", "[cpu:0 -> cuda:0", "cuda:1 -> cpu:0+staged", "cpu:0+staged -> cuda:1"],
    ),
    // What these cards lack bears only on managed memory and on direct copies between them.
    (
        "cuda-sim-basic",
        &[],
        &[
            "wgsl::",
            "sweep::opening",
            "sweep::transfers",
            "sweep::lists",
            "sweep::kernels",
            "sweep::images",
            "sweep::lending",
            "sweep::staged",
            "sweep::bounced",
        ],
    ),
    // Both ROCrs get the same machine code, and the `kernel` and `hsa` cases load and dispatch on each.
    ("rocr-conda", &[], &["wgsl::"]),
];

impl Lane {
    /// The suite's arguments that narrow the lane down.
    pub(crate) fn selection(&self) -> impl Iterator<Item = &'static str> {
        SELECTIONS.iter().filter(|(name, ..)| *name == self.name).flat_map(|(_, devices, skips)| {
            let devices = devices.iter().flat_map(|selector| ["--device", selector]);
            devices.chain(skips.iter().flat_map(|text| ["--skip", text]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_selection_belongs_to_a_lane_that_runs_the_suite() {
        for (name, ..) in SELECTIONS {
            let lane = crate::lane::named(name);
            assert!(lane.runs_suite() && lane.selection().any(|argument| argument == "--skip"), "{name}");
        }
    }
}
