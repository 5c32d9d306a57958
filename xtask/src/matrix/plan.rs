//! Which of the suite's rows a lane runs. It leaves one out only after the row that proves the same has run.

use std::collections::HashSet;

use super::Report;
use super::row::{Outcome, RowName};
use crate::lane::{Lane, Work};

/// The case of the failure that a wrong rule is.
const SOUND_RULES: &str = "leaves out only cases that exist";

pub(super) struct Plan<'a> {
    lane: &'a Lane,
    /// All of the lane's rows, whatever the filter.
    listed: Vec<RowName>,
    filter: Option<&'a str>,
}

impl<'a> Plan<'a> {
    /// `listed` is what the suite offers with the lane's backend and its peers.
    pub(super) fn new(lane: &'a Lane, mut listed: Vec<RowName>, filter: Option<&'a str>) -> Self {
        // Cases that use only the peers belong to the peers' lanes.
        listed.retain(|row| {
            row.uses(lane.backend) && (row.devices.len() == 2 || !matches!(lane.work, Work::Pairs(_)))
        });
        Self { lane, listed, filter }
    }

    /// The rows that pass the filter.
    pub(super) fn wanted(&self) -> impl Iterator<Item = &RowName> {
        self.listed.iter().filter(|row| self.filter.is_none_or(|filter| row.to_string().contains(filter)))
    }

    /// The lane and the row that prove `row`, if a rule covers it.
    fn proof(&self, row: &RowName) -> Option<(&'static str, RowName)> {
        let rule = self.lane.rules().iter().find(|rule| rule.covers(&row.suite, &row.case, &row.devices))?;
        let devices = row.devices.iter().map(|device| rule.stand_in(device).to_owned()).collect();
        Some((rule.prover, RowName { devices, ..row.clone() }))
    }

    /// The rows that no rule covers. They run first, since some of them prove the others.
    pub(super) fn own(&self) -> Vec<&RowName> {
        self.wanted().filter(|row| self.proof(row).is_none()).collect()
    }

    /// The rows that a rule covers, but whose proof `report` lacks: its lane was absent or not chosen, or has no such
    /// row, or did not support the case.
    pub(super) fn unproved(&self, report: &Report) -> Vec<&RowName> {
        let ran =
            report.rows.iter().filter(|row| !matches!(row.outcome, Outcome::Unsupported | Outcome::NotRun));
        let ran: HashSet<_> = ran.map(|row| (row.lane.as_str(), &row.name)).collect();
        let is_unproved =
            |row: &&RowName| self.proof(row).is_some_and(|(lane, proof)| !ran.contains(&(lane, &proof)));
        self.wanted().filter(is_unproved).collect()
    }

    /// Fails the lane for each rule that covers none of its rows, as after a case has been renamed.
    pub(super) fn check_rules(&self, report: &mut Report) {
        for rule in self.lane.rules() {
            if !self.listed.iter().any(|row| rule.covers(&row.suite, &row.case, &row.devices)) {
                report.fail(self.lane, SOUND_RULES, format!("the rule for {rule} matches no row"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::lane::named;
    use crate::matrix::report::tests::report_of;

    /// The row with the title `SUITE::CASE [DEVICES]`.
    fn name(title: &str) -> RowName {
        let (suite, rest) = title.split_once("::").unwrap();
        let (case, devices) = rest.trim_end_matches(']').split_once(" [").unwrap();
        RowName {
            suite: suite.into(),
            case: case.into(),
            devices: devices.split(" -> ").map(Into::into).collect(),
        }
    }

    fn plan<'a>(lane: &str, titles: &[&str], filter: Option<&'a str>) -> Plan<'a> {
        Plan::new(named(lane), titles.iter().copied().map(name).collect(), filter)
    }

    fn ran(lane: &str, rows: &[(&str, &str)]) -> Report {
        let row = |&(title, outcome): &(&str, &str)| {
            let RowName { suite, case, devices } = name(title);
            json!({"suite": suite, "case": case, "devices": devices, "driver": "emulated", "outcome": outcome})
        };
        report_of(lane, &rows.iter().map(row).collect::<Vec<_>>())
    }

    fn titles(rows: Vec<&RowName>) -> Vec<String> {
        rows.iter().map(ToString::to_string).collect()
    }

    fn faults(report: &Report) -> Vec<&str> {
        report
            .with(Outcome::Failed)
            .filter(|row| row.name.case == SOUND_RULES)
            .map(|row| row.reason())
            .collect()
    }

    #[test]
    fn a_rule_takes_whole_names_and_no_name_that_only_contains_them() {
        let alike = ["new-wgsl::a [cuda:0]", "sweep::lists_of_lists [cuda:0]", "copy::lists [cuda:0]"];
        let listed = [&alike[..], &["wgsl::a [cuda:0]", "sweep::lists [cuda:0]", "cuda::a [cpu:0]"]].concat();
        assert_eq!(titles(plan("cuda-sim-basic", &listed, None).own()), alike);
    }

    #[test]
    fn a_row_is_left_out_only_if_its_proof_has_run() {
        let listed = ["a", "b", "c", "d", "e"].map(|case| format!("wgsl::{case} [hsa:0]"));
        let listed = listed.each_ref().map(String::as_str);
        let outcomes: Vec<_> =
            listed.into_iter().zip(["passed", "failed", "unsupported", "not-run"]).collect();
        let plan = plan("rocr-conda", &listed, None);
        assert_eq!(titles(plan.unproved(&ran("rocr-debian", &outcomes))), listed[2..]);
        assert_eq!(titles(plan.unproved(&ran("rocr-interop", &outcomes))), listed);
    }

    #[test]
    fn a_rule_that_matches_no_row_fails_whatever_the_filter() {
        for (title, expected) in [("broom::a [vulkan:0]", 1), ("sweep::a [vulkan:0]", 0)] {
            let mut report = Report::default();
            plan("swiftshader", &[title], Some("copy")).check_rules(&mut report);
            assert_eq!(faults(&report), ["the rule for the suite sweep matches no row"][..expected]);
        }
    }

    #[test]
    fn a_lane_may_prove_a_row_on_another_of_its_devices() {
        let own = ["copy::a [cpu:0 -> cuda:1]", "copy::a [cuda:0 -> cpu:0+staged]"];
        let others = ["copy::a [cpu:0 -> cuda:0]", "copy::a [cuda:1 -> cpu:0+staged]"];
        let plan = plan("cuda-simulated", &[own, others].concat(), None);
        assert_eq!(titles(plan.own()), own);
        let report = ran("cuda-simulated", &[(own[0], "passed"), (own[1], "unsupported")]);
        assert_eq!(titles(plan.unproved(&report)), others[1..]);
    }

    #[test]
    fn a_rule_for_one_device_leaves_its_pairs_with_others() {
        let own = ["fill::a [hsa:0]", "copy::a [hsa:0 -> hsa:1]", "copy::a [hsa:1 -> hsa:0]"];
        let others = ["fill::a [hsa:1]", "copy::a [hsa:1 -> hsa:1]"];
        assert_eq!(titles(plan("rocr-conda", &[&own[..], &others].concat(), None).own()), own);
    }

    #[test]
    fn a_lane_of_pairs_runs_only_the_pairs_with_its_backend() {
        let listed = ["copy::a [hsa:0 -> cpu:0]", "copy::a [cuda:0 -> cpu:0]", "fill::a [hsa:0]"];
        assert_eq!(titles(plan("rocr-interop", &listed, None).own()), listed[..1]);
    }
}
