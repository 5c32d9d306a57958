//! Outcomes, and their machine-readable form.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::suite::{Entry, RowName};
use crate::{Stop, Verdict, check};

/// A row with several devices has the greatest of their drivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Driver {
    Software,
    Hardware,
    Emulated,
    NoOp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Outcome {
    Passed,
    NothingExecuted,
    Failed,
    Unsupported,
    NotRun,
}

/// How one run ended. Only one that has reached its end has no reason.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ending {
    pub(super) outcome: Outcome,
    pub(super) reason: String,
}

impl Ending {
    pub(super) fn failed(reason: String) -> Self {
        Self { outcome: Outcome::Failed, reason }
    }

    /// Makes this a failure, and keeps the reason if it was one already.
    pub(super) fn and_failed(self, reason: String) -> Self {
        Self::failed(if self.outcome == Outcome::Failed {
            format!("{}\n{reason}", self.reason)
        } else {
            reason
        })
    }
}

impl From<Verdict> for Ending {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Ok(()) if !check::work_executes() => {
                Self { outcome: Outcome::NothingExecuted, reason: String::new() }
            }
            Ok(()) => Self { outcome: Outcome::Passed, reason: String::new() },
            Err(Stop::Failed(reason)) => Self::failed(reason),
            Err(Stop::NotRun(reason)) => Self { outcome: Outcome::NotRun, reason },
            Err(Stop::Unsupported(reason)) => Self { outcome: Outcome::Unsupported, reason },
        }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub(super) name: RowName,
    driver: Driver,
    #[serde(flatten)]
    pub(super) ending: Ending,
    /// By the clock, with the start of a worker process if the row needed a new one.
    pub(super) seconds: f64,
}

impl Row {
    pub(super) fn new(entry: &Entry, ending: Ending, time: Duration) -> Self {
        Self {
            name: entry.name.clone(),
            driver: entry.driver,
            ending,
            seconds: time.as_micros() as f64 / 1e6,
        }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Report {
    pub(super) results: Vec<Row>,
}

impl Report {
    pub(super) fn count(&self, outcome: Outcome) -> usize {
        self.results.iter().filter(|row| row.ending.outcome == outcome).count()
    }

    /// The `count` rows that took longest, the slowest first.
    pub(super) fn slowest(&self, count: usize) -> Vec<&Row> {
        let mut rows: Vec<_> = self.results.iter().collect();
        rows.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        rows.truncate(count);
        rows
    }
}
