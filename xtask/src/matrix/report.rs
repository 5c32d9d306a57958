//! The merged results of all lanes.

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitCode;

use super::row::{Outcome, Results, Row};
use crate::lane::{Check, Driver, LANES, Lane};
use crate::process::Ending;

/// How many of the failures that share a reason are named. The JSON file has them all.
const FAILURES_SHOWN: usize = 8;
/// How many rows the list of the slowest has.
const SLOWEST: usize = 10;

/// Trouble with a lane as a whole is a failed row too, so that no reader of the results can miss it.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(super) rows: Vec<Row>,
    /// Each lane that started, with its driver.
    pub(super) drivers: Vec<(&'static str, String)>,
}

impl Report {
    pub(crate) fn fail(&mut self, lane: &Lane, case: &str, reason: String) {
        self.rows.push(Row::about(lane, case, Outcome::Failed, reason));
    }

    pub(super) fn skip(&mut self, lane: &Lane, reason: &str) {
        self.rows.push(Row::about(lane, "every case", Outcome::NotRun, reason.into()));
    }

    pub(crate) fn leave_out(&mut self, lane: &Lane, suite: &str, case: &str, reason: &str) {
        self.rows.push_mut(Row::about(lane, case, Outcome::NotRun, reason.into())).name.suite = suite.into();
    }

    pub(crate) fn add(&mut self, lane: &Lane, check: &Check) {
        let mut row = match &check.result {
            Ok(()) => Row::about(lane, &check.case, Outcome::best_on(lane), String::new()),
            Err(error) => Row::about(lane, &check.case, Outcome::Failed, format!("{error:#}")),
        };
        row.name.suite = check.suite.into();
        self.rows.push(row);
    }

    /// Adds one run of the suite. `json` is what it wrote, which may be nothing.
    pub(super) fn merge(&mut self, lane: &Lane, ending: &Ending, json: &str) {
        if let Some(message) = &ending.complaints.validation {
            self.fail(lane, "no validation message", message.clone());
        }
        if let Some(message) = &ending.complaints.misuse {
            self.fail(lane, "no misuse of the driver", message.clone());
        }
        let mut rows = match serde_json::from_str::<Results<Vec<Row>>>(json) {
            Ok(file) => file.results,
            Err(error) => {
                let reason = format!("the suite ended ({}) with no readable results: {error}", ending.status);
                return self.fail(lane, "runs to its end", reason);
            }
        };
        let explained =
            ending.status.code() == Some(1) && rows.iter().any(|row| row.outcome == Outcome::Failed);
        if !ending.status.success() && !explained {
            self.fail(lane, "runs to its end", format!("the suite ended abnormally ({})", ending.status));
        }
        rows.retain(|row| row.name.uses(lane.backend) || row.outcome == Outcome::Failed);
        // The suite lists an absent backend's cases under hardware.
        let is_absent =
            |row: &&Row| row.outcome == Outcome::NotRun && row.driver.as_deref() == Some("hardware");
        // The lane's driver was found, so the backend must find it too, unless it is a card to decline.
        if lane.driver != Driver::Hardware
            && let Some(row) = rows.iter().find(is_absent)
        {
            self.fail(lane, "gets its own driver", format!("{} found none: {}", row.name, row.reason()));
        }
        let wanted = lane.driver.name();
        let mut ran = rows.iter().filter(|row| row.outcome != Outcome::NotRun && row.name.uses(lane.backend));
        if let Some(row) = ran.find(|row| row.driver.as_deref() != Some(wanted)) {
            let got = row.driver.as_deref().unwrap_or("unknown");
            self.fail(
                lane,
                "gets its own driver",
                format!("the driver of {} was {got}, not {wanted}", row.name),
            );
        }
        self.rows.extend(rows.into_iter().map(|mut row| {
            row.lane = lane.name.into();
            row
        }));
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        if self.with(Outcome::Failed).next().is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    pub(super) fn of<'a>(&'a self, lane: &'a Lane) -> impl Iterator<Item = &'a Row> {
        self.rows.iter().filter(move |row| row.lane == lane.name)
    }

    pub(super) fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.outcome == outcome)
    }

    /// The rows with `outcome`, by lane and reason.
    pub(super) fn reasons(&self, outcome: Outcome) -> BTreeMap<(&str, &str), Vec<&Row>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for row in self.with(outcome) {
            groups.entry((row.lane.as_str(), row.reason())).or_default().push(row);
        }
        groups
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timed: Vec<_> = self.rows.iter().filter_map(|row| Some((row.seconds?, row))).collect();
        timed.sort_by(|a, b| b.0.total_cmp(&a.0));
        if !timed.is_empty() {
            writeln!(f, "SLOWEST")?;
        }
        for (seconds, row) in timed.into_iter().take(SLOWEST) {
            writeln!(f, "{seconds:>9.2} s  {}: {}", row.lane, row.name)?;
        }
        for outcome in [Outcome::Unsupported, Outcome::NotRun, Outcome::Failed] {
            let groups = self.reasons(outcome);
            if !groups.is_empty() {
                writeln!(f, "{}", outcome.to_string().to_uppercase())?;
            }
            let shown = if outcome == Outcome::Failed { FAILURES_SHOWN } else { 1 };
            for ((lane, reason), rows) in groups {
                rows.iter().take(shown).try_for_each(|row| writeln!(f, "  {lane}: {}", row.name))?;
                if rows.len() > shown {
                    writeln!(f, "  and {} more", rows.len() - shown)?;
                }
                writeln!(f, "      {}", reason.replace('\n', "\n      "))?;
            }
        }

        write!(f, "\n{:<18}", "lane")?;
        Outcome::ALL.iter().try_for_each(|outcome| write!(f, "{outcome:>18}"))?;
        for lane in LANES {
            write!(f, "\n{:<18}", lane.name)?;
            for outcome in Outcome::ALL {
                write!(f, "{:>18}", self.of(lane).filter(|row| row.outcome == outcome).count())?;
            }
        }
        let [passed, unexecuted, failed, unsupported, not_run] =
            Outcome::ALL.map(|outcome| self.with(outcome).count());
        // Such a row has compared no result, so it does not count as passed.
        let skipped = unsupported + not_run + unexecuted;
        write!(f, "\n\n{unexecuted} of the skipped rows ran to their end with nothing executed")?;
        write!(f, "\n{passed} passed, {failed} failed, {skipped} skipped")
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::process::ExitStatus;

    use serde_json::{Value, json};

    use super::*;
    use crate::lane::named;
    use crate::process::Complaints;

    const LANE: &str = "lavapipe-debian";

    /// A row on a software driver, whose reason repeats its outcome.
    pub(crate) fn row(suite: &str, device: &str, outcome: &str) -> Value {
        json!({"suite": suite, "case": "case", "devices": [device], "driver": "software",
               "outcome": outcome, "reason": format!("why {outcome}")})
    }

    pub(crate) fn report_of(lane: &str, rows: &[Value]) -> Report {
        merged(lane, ExitStatus::default(), None, &json!({"results": rows}).to_string())
    }

    fn merged(lane: &str, status: ExitStatus, validation: Option<&str>, json: &str) -> Report {
        let mut report = Report::default();
        let complaints = Complaints { validation: validation.map(Into::into), misuse: None };
        report.merge(named(lane), &Ending { status, complaints }, json);
        report
    }

    pub(crate) fn failures(report: &Report) -> Vec<String> {
        report.with(Outcome::Failed).map(|row| format!("{}: {}", row.lane, row.name.case)).collect()
    }

    #[test]
    fn merging_adds_the_lane_and_keeps_unknown_fields() {
        let mut given = row("copy", "vulkan:0", "passed");
        (given["seconds"], given["attempts"]) = (json!(0.5), json!(2));
        let report = report_of(LANE, &[given.clone()]);
        given["lane"] = json!(LANE);
        assert_eq!(serde_json::to_value(&report.rows).unwrap(), json!([given]));
        assert_eq!(report.exit_code(), ExitCode::SUCCESS);
    }

    #[test]
    fn the_summary_gives_reasons_and_counts_skips_apart_from_passes() {
        let outcomes = ["passed", "passed", "failed", "unsupported", "unsupported"];
        let mut report = report_of(LANE, &outcomes.map(|outcome| row("copy", "vulkan:0", outcome)));
        report.skip(named("lavapipe-conda"), "no micromamba");
        let text = report.to_string();
        assert_eq!(text.lines().last(), Some("2 passed, 1 failed, 3 skipped"));
        for part in ["and 1 more\n      why unsupported", "no micromamba", "[vulkan:0]\n      why failed"] {
            assert!(text.contains(part), "{part:?} is not in:\n{text}");
        }
        assert_eq!(report.exit_code(), ExitCode::FAILURE);
    }

    #[test]
    fn the_summary_starts_with_the_slowest_rows() {
        let timed = |index: usize| {
            let mut row = row(&format!("suite{index}"), "vulkan:0", "passed");
            row["seconds"] = json!(index * 7 % 12);
            row
        };
        let text = report_of(LANE, &(0..12).map(timed).collect::<Vec<_>>()).to_string();
        let slowest: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
        assert_eq!(slowest[..2], ["SLOWEST", "11.00 s  lavapipe-debian: suite5::case [vulkan:0]"]);
        assert_eq!(slowest[SLOWEST..], ["2.00 s  lavapipe-debian: suite2::case [vulkan:0]"]);
    }

    #[test]
    fn missing_or_damaged_results_fail_the_lane() {
        let unknown = json!({"results": [row("copy", "vulkan:0", "fine")]}).to_string();
        for json in ["", r#"{"results": ["#, &unknown] {
            let report = merged(LANE, ExitStatus::default(), None, json);
            assert_eq!(failures(&report), ["lavapipe-debian: runs to its end"]);
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_bad_exit_fails_the_lane_unless_a_failed_case_explains_it() {
        use std::os::unix::process::ExitStatusExt;

        let (exit_1, segfault) = (ExitStatus::from_raw(1 << 8), ExitStatus::from_raw(11));
        let run = |status, outcome| {
            let json = json!({"results": [row("copy", "vulkan:0", outcome)]}).to_string();
            failures(&merged(LANE, status, None, &json))
        };
        assert_eq!(run(exit_1, "failed"), ["lavapipe-debian: case"]);
        assert_eq!(run(exit_1, "passed"), ["lavapipe-debian: runs to its end"]);
        assert_eq!(run(segfault, "failed"), ["lavapipe-debian: runs to its end", "lavapipe-debian: case"]);
    }

    #[test]
    fn a_validation_message_fails_a_lane_whose_cases_pass() {
        let json = json!({"results": [row("copy", "vulkan:0", "passed")]}).to_string();
        let report = merged(LANE, ExitStatus::default(), Some("a hazard"), &json);
        assert_eq!(failures(&report), ["lavapipe-debian: no validation message"]);
    }

    #[test]
    fn misuse_fails_a_simulated_lane_and_so_does_another_driver() {
        let (mut report, mut given) = (Report::default(), row("copy", "cuda:0", "passed"));
        assert_eq!(
            failures(&report_of("cuda-simulated", &[given.clone()])),
            ["cuda-simulated: gets its own driver"]
        );

        given["driver"] = json!("emulated");
        let complaints = Complaints { validation: None, misuse: Some("a race".into()) };
        let ending = Ending { status: ExitStatus::default(), complaints };
        report.merge(named("cuda-simulated"), &ending, &json!({"results": [given]}).to_string());
        assert_eq!(failures(&report), ["cuda-simulated: no misuse of the driver"]);
    }

    #[test]
    fn a_backend_that_misses_an_installed_driver_fails_the_lane() {
        let mut not_run = row("copy", "vulkan:0", "not-run");
        assert_eq!(
            failures(&report_of(LANE, &[not_run.clone()])),
            [""; 0],
            "a case may leave itself to another driver"
        );
        not_run["driver"] = "hardware".into();
        let report = report_of(LANE, &[not_run]);
        assert_eq!(failures(&report), ["lavapipe-debian: gets its own driver"]);
    }

    #[test]
    fn of_the_cases_that_use_only_a_peer_just_failures_are_kept() {
        let report = report_of(LANE, &[row("copy", "cpu:0", "passed"), row("copy", "cpu:0", "failed")]);
        assert_eq!(report.rows.iter().map(|row| row.outcome).collect::<Vec<_>>(), [Outcome::Failed]);
    }

    #[test]
    fn a_software_driver_cannot_pass_for_hardware() {
        let report = report_of("vulkan-hardware", &[row("copy", "vulkan:0+staged", "passed")]);
        assert_eq!(failures(&report), ["vulkan-hardware: gets its own driver"]);
        let report = report_of("vulkan-hardware", &[row("copy", "vulkan", "not-run")]);
        assert_eq!(failures(&report), [""; 0]);
    }
}
