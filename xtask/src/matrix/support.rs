//! The support table, which says only what a run has shown.

use std::collections::{BTreeMap, BTreeSet};

use super::Report;
use super::row::{Outcome, Row};
use crate::lane::{LANES, Lane};

const INTRODUCTION: &str = "\
# What is supported

`cargo xtask test --support docs/support.md` writes this page from a run of the conformance suite.
A case counts once for each device, or pair of devices and route, that it ran on. [Lanes](contributing/lanes.md)
says what each lane proves.";

pub(super) fn page(report: &Report) -> String {
    let has_run = |lane: &&Lane| report.of(lane).any(|row| row.outcome != Outcome::NotRun);
    let lanes: Vec<&Lane> = LANES.iter().filter(has_run).collect();
    let ran = report.rows.iter().filter(|row| row.outcome != Outcome::NotRun);
    let suites: BTreeSet<&str> = ran.map(|row| row.name.suite.as_str()).collect();

    let titles = lanes.iter().map(|lane| format!("`{}` on {}", lane.backend, lane.name));
    let header: Vec<String> = ["Suite".into()].into_iter().chain(titles).collect();
    let results = suites.into_iter().map(|suite| {
        let cells =
            lanes.iter().map(|lane| tally(report.of(lane).filter(|row| row.name.suite == suite).collect()));
        [suite.into()].into_iter().chain(cells).collect()
    });
    let drivers = lanes.iter().map(|lane| {
        let found = report.drivers.iter().find(|(name, _)| *name == lane.name);
        vec![
            lane.name.into(),
            lane.driver.name().into(),
            found.map_or(String::new(), |(_, text)| text.clone()),
        ]
    });
    [
        format!("{INTRODUCTION}\n"),
        section("Results", &header, results),
        section("Drivers", &["Lane", "Kind", "Driver"], drivers),
        section("Not run", &["Lanes", "Cases", "Reason"], reasons(report, Outcome::NotRun)),
        section("Unsupported", &["Lanes", "Cases", "Reason"], reasons(report, Outcome::Unsupported)),
    ]
    .concat()
}

/// A row for each cause. That is the reason less what names one pair of devices, of which there are hundreds.
fn reasons(report: &Report, outcome: Outcome) -> impl Iterator<Item = Vec<String>> {
    let mut causes: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in report.with(outcome) {
        let first = row.reason().split("; ").next().unwrap_or_default();
        let cause = first
            .rsplit_once(": ")
            .filter(|(about, _)| about.contains("cannot"))
            .map_or(first, |(_, cause)| cause);
        causes.entry(cause).or_default().push(row);
    }
    causes.into_iter().map(|(cause, rows)| {
        let lanes: BTreeSet<&str> = rows.iter().map(|row| row.lane.as_str()).collect();
        let count = if rows[0].is_about_lane() { "all".into() } else { rows.len().to_string() };
        vec![Vec::from_iter(lanes).join(", "), count, cause.into()]
    })
}

fn tally(rows: Vec<&Row>) -> String {
    let counts =
        Outcome::ALL.map(|outcome| (rows.iter().filter(|row| row.outcome == outcome).count(), outcome));
    let parts =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, outcome)| format!("{count} {outcome}"));
    if rows.is_empty() { "no cases".into() } else { parts.collect::<Vec<_>>().join(", ") }
}

/// A heading and a table, or nothing if the table has no rows.
fn section(title: &str, header: &[impl AsRef<str>], rows: impl Iterator<Item = Vec<String>>) -> String {
    let body: String = rows.map(|row| line(&row)).collect();
    if body.is_empty() {
        return body;
    }
    format!("\n## {title}\n\n{}{}{body}", line(header), line(&vec!["---"; header.len()]))
}

fn line(cells: &[impl AsRef<str>]) -> String {
    let cells: Vec<_> =
        cells.iter().map(|cell| cell.as_ref().replace('|', "\\|").replace('\n', " ")).collect();
    format!("| {} |\n", cells.join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lane::named;
    use crate::matrix::report::tests::{report_of, row};

    #[test]
    fn the_table_shows_each_outcome_and_gives_an_absent_lane_no_column() {
        let rows = [("copy", "passed"), ("copy", "passed"), ("copy", "unsupported"), ("fill", "failed")];
        let mut report = report_of("lavapipe-debian", &rows.map(|(suite, end)| row(suite, "vulkan:0", end)));
        report.skip(named("vulkan-hardware"), "no | GPU");
        let page = page(&report);
        for part in [
            "| Suite | `vulkan` on lavapipe-debian |\n| --- | --- |\n",
            "| copy | 2 passed, 1 unsupported |\n| fill | 1 failed |\n",
            "| lavapipe-debian | 1 | why unsupported |",
            "| vulkan-hardware | all | no \\| GPU |",
        ] {
            assert!(page.contains(part), "{part:?} is not in:\n{page}");
        }
    }
}
