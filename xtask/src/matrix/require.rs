//! `--require`: turning "not run" into a failure.

use std::str::FromStr;

use super::Report;
use super::row::Outcome;
use crate::display;
use crate::lane::{Driver, LANES, Lane};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Requirement {
    /// Each lane that any machine can have, with its windows.
    All,
    /// Any one of the lanes on which the backend runs the suite, and its work executes.
    Backend(&'static str),
    Lane(&'static Lane),
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let backends = LANES.iter().map(|lane| (lane.backend, Self::Backend(lane.backend)));
        let lanes =
            LANES.iter().filter(|lane| lane.name != lane.backend).map(|lane| (lane.name, Self::Lane(lane)));
        let mut known: Vec<_> = [("all", Self::All)].into_iter().chain(backends).chain(lanes).collect();
        known.dedup_by_key(|(name, _)| *name);
        let found = known.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        found.map(|(_, requirement)| *requirement).ok_or_else(|| {
            let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
            format!("no backend or lane has this name; the choices are {}", names.join(", "))
        })
    }
}

impl Requirement {
    /// Adds a failure to `report` for each part of the requirement that it does not meet.
    pub(super) fn enforce(self, report: &mut Report) {
        match self {
            Self::All => {
                for lane in LANES.iter().filter(|lane| lane.install.is_some()) {
                    Self::Lane(lane).enforce(report);
                    let blind = report.of(lane).find(|row| row.reason().starts_with(display::ABSENT));
                    if let Some(reason) = blind.map(|row| row.reason().to_owned()) {
                        report.fail(lane, "has a display", reason);
                    }
                }
            }
            Self::Backend(name) => {
                let lanes = LANES
                    .iter()
                    .filter(|lane| lane.backend == name && lane.runs_suite() && lane.driver != Driver::NoOp);
                need_one(report, name, &Vec::from_iter(lanes));
            }
            Self::Lane(lane) => need_one(report, lane.name, &[lane]),
        }
    }
}

fn need_one(report: &mut Report, name: &str, lanes: &[&Lane]) {
    let passes = |lane: &&Lane| report.of(lane).any(|row| row.outcome == Outcome::best_on(lane));
    if !lanes.iter().any(passes) {
        report.fail(lanes[0], "is required", format!("{name} is required, but no case passed on it"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lane::named;
    use crate::matrix::report::tests::{failures, report_of, row};

    /// What `name` adds to a run in which only Debian's lavapipe has a result.
    fn unmet(name: &str, device: &str, outcome: &str) -> Vec<String> {
        let mut report = report_of("lavapipe-debian", &[row("copy", device, outcome)]);
        name.parse::<Requirement>().unwrap().enforce(&mut report);
        failures(&report)
    }

    #[test]
    fn a_backend_needs_a_pass_on_any_of_its_lanes() {
        assert_eq!(unmet("Vulkan", "vulkan:0", "passed"), [""; 0]);
        assert_eq!(unmet("cuda", "vulkan:0", "passed"), ["cuda-simulated: is required"]);
    }

    #[test]
    fn skips_and_passes_of_another_backend_do_not_count() {
        for (device, outcome) in [("vulkan:0", "unsupported"), ("cpu:0", "passed")] {
            assert_eq!(unmet("vulkan", device, outcome), ["lavapipe-debian: is required"]);
        }
        let mut report = Report::default();
        report.skip(named("lavapipe-conda"), "absent");
        Requirement::Backend("vulkan").enforce(&mut report);
        assert_eq!(failures(&report), ["lavapipe-debian: is required"]);
    }

    #[test]
    fn rows_with_nothing_executed_stand_for_their_lane_and_not_for_the_backend() {
        let mut given = row("copy", "vulkan:0", "nothing-executed");
        given["driver"] = "no-op".into();
        let mut report = report_of("radv", &[given]);
        for name in ["radv", "vulkan"] {
            name.parse::<Requirement>().unwrap().enforce(&mut report);
        }
        assert_eq!(failures(&report), ["lavapipe-debian: is required"]);
        assert_eq!(report.to_string().lines().last(), Some("0 passed, 1 failed, 1 skipped"));
    }

    #[test]
    fn a_lane_needs_a_pass_of_its_own() {
        assert_eq!(unmet("lavapipe-debian", "vulkan:0", "passed"), [""; 0]);
        assert_eq!(unmet("lavapipe-conda", "vulkan:0", "passed"), ["lavapipe-conda: is required"]);
    }

    #[test]
    fn all_is_every_lane_that_needs_no_gpu() {
        let lanes = "cpu lavapipe-conda vulkan-discrete vulkan-1.2 vulkan-subset swiftshader radv radv-resized-bar \
                     radv-apu radv-lavapipe anv nvk turnip honeykrisp cuda-simulated cuda-sim-basic cuda-no-card \
                     ptxas rocr-debian rocr-conda rocr-interop hsa-no-gpu tiny";
        let expected: Vec<_> = lanes.split(' ').map(|lane| format!("{lane}: is required")).collect();
        assert_eq!(unmet("all", "vulkan:0", "passed"), expected);
    }

    #[test]
    fn checks_that_open_no_device_do_not_stand_for_their_backend() {
        let mut report = report_of("ptxas", &[row("ptx", "cuda", "passed")]);
        Requirement::Backend("cuda").enforce(&mut report);
        assert_eq!(failures(&report), ["cuda-simulated: is required"]);
    }

    #[test]
    fn an_unknown_name_is_refused_with_the_choices() {
        let message = "metal".parse::<Requirement>().unwrap_err();
        assert!(message.contains("all, cpu, vulkan, cuda, hsa, tiny, lavapipe-debian"), "{message}");
    }
}
