//! One result, as the conformance suite writes it and as the merged file has it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::lane::{Driver, Lane};

/// The suite of the rows that are about a lane as a whole.
const LANE_SUITE: &str = "lane";

#[derive(Deserialize, Serialize)]
pub(super) struct Results<Rows> {
    pub(super) results: Rows,
}

/// What tells one of a lane's rows from the others. It prints as the row's title.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(super) struct RowName {
    pub(super) suite: String,
    pub(super) case: String,
    pub(super) devices: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Row {
    #[serde(default)]
    pub(super) lane: String,
    #[serde(flatten)]
    pub(super) name: RowName,
    pub(super) driver: Option<String>,
    pub(super) outcome: Outcome,
    #[serde(default)]
    pub(super) reason: Option<String>,
    /// How long the suite took over it. Rows that are not the suite's have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seconds: Option<f64>,
    /// Fields that this program does not know are passed on.
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Outcome {
    Passed,
    /// The case ran to its end on a no-op driver, so no result was compared.
    NothingExecuted,
    Failed,
    Unsupported,
    NotRun,
}

impl Outcome {
    pub(super) const ALL: [Self; 5] =
        [Self::Passed, Self::NothingExecuted, Self::Failed, Self::Unsupported, Self::NotRun];

    /// The outcome of a case that finds no fault on `lane`.
    pub(super) fn best_on(lane: &Lane) -> Self {
        if lane.driver == Driver::NoOp { Self::NothingExecuted } else { Self::Passed }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::NothingExecuted => "nothing executed",
            Self::Failed => "failed",
            Self::Unsupported => "unsupported",
            Self::NotRun => "not run",
        })
    }
}

impl Row {
    pub(super) fn about(lane: &Lane, case: &str, outcome: Outcome, reason: String) -> Self {
        Self {
            lane: lane.name.into(),
            name: RowName { suite: LANE_SUITE.into(), case: case.into(), devices: vec![lane.backend.into()] },
            driver: Some(lane.driver.name().into()),
            outcome,
            reason: Some(reason),
            seconds: None,
            others: serde_json::Map::new(),
        }
    }

    pub(super) fn is_about_lane(&self) -> bool {
        self.name.suite == LANE_SUITE
    }

    pub(super) fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or("no reason given")
    }
}

impl RowName {
    pub(super) fn uses(&self, backend: &str) -> bool {
        self.devices.iter().any(|selector| selector.split([':', '+']).next() == Some(backend))
    }
}

impl fmt::Display for RowName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{} [{}]", self.suite, self.case, self.devices.join(" -> "))
    }
}
