//! The results of a matrix run, as JSON and as a table.

use std::fmt;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use serde::Serialize;

use super::measure::Measured;
use crate::ends::Unopened;

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) size: u64,
    pub(super) devices: Vec<String>,
    pub(super) unopened: Vec<Unopened>,
    /// Row by row: all destinations of the first source, then those of the second.
    pub(super) pairs: Vec<Pair>,
    /// The table shows each pair's candidates. The JSON always has them.
    #[serde(skip)]
    pub(super) explain: bool,
}

#[derive(Serialize)]
pub(super) struct Pair {
    src: String,
    dst: String,
    route: Option<&'static str>,
    verified: bool,
    bytes: u64,
    gb_per_s: Option<f64>,
    candidates: Vec<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// How one route fared in a pair's plan.
#[derive(Serialize)]
struct Candidate {
    route: &'static str,
    estimated_seconds: Option<f64>,
    reason: String,
}

impl Candidate {
    fn new(planned: &crossrhi::Candidate) -> Self {
        let estimated_seconds = planned.estimate.map(|time| time.as_secs_f64());
        Self { route: planned.route.name(), estimated_seconds, reason: planned.reason.clone() }
    }
}

impl Pair {
    pub(super) fn new(src: &str, dst: &str, outcome: Result<Measured>) -> Self {
        let measured = outcome.as_ref().ok();
        Self {
            src: src.to_owned(),
            dst: dst.to_owned(),
            route: measured.map(|m| m.route.name()),
            verified: measured.is_some(),
            bytes: measured.map_or(0, |m| m.bytes),
            gb_per_s: measured.map(|m| m.bytes as f64 / m.best.as_secs_f64() / 1e9),
            candidates: measured.iter().flat_map(|m| &m.candidates).map(Candidate::new).collect(),
            error: outcome.err().map(|error| format!("{error:#}")),
        }
    }
}

impl Report {
    /// Fails, with each cause, unless every pair was verified.
    pub(super) fn verdict(&self) -> Result<()> {
        let cause = |pair: &Pair| Some(format!("\n  {} -> {}: {}", pair.src, pair.dst, pair.error.as_ref()?));
        let causes: Vec<String> = self.pairs.iter().filter_map(cause).collect();
        ensure!(
            causes.is_empty(),
            "{} of {} pairs failed:{}",
            causes.len(),
            self.pairs.len(),
            causes.concat()
        );
        Ok(())
    }
}

/// A line for each pair, with tabs between the columns. A grid would outgrow a terminal at five devices.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Copies from one device's memory to another's")?;
        writeln!(f, "  from\tto\troute\tverified\t   GB/s")?;
        for pair in &self.pairs {
            write!(f, "  {}\t{}\t", pair.src, pair.dst)?;
            match pair.route.zip(pair.gb_per_s) {
                Some((route, speed)) => writeln!(f, "{route}\t{}\t{speed:7.2}", HumanBytes(pair.bytes))?,
                None => writeln!(f, "-\tFAILED\t      -")?,
            }
        }
        for pair in self.pairs.iter().filter(|pair| self.explain && pair.verified) {
            writeln!(f, "\n{} to {}", pair.src, pair.dst)?;
            for Candidate { route, estimated_seconds, reason } in &pair.candidates {
                let mark = if pair.route == Some(route) { '*' } else { ' ' };
                let estimate =
                    estimated_seconds.map_or("closed".into(), |time| format!("{:.3} ms", time * 1e3));
                writeln!(f, "  {mark} {route:<11} {estimate:>11}  {reason}")?;
            }
        }
        let (verified, all) = (self.pairs.iter().filter(|pair| pair.verified).count(), self.pairs.len());
        writeln!(f, "\n{verified} of {all} pairs verified. A selector paired with itself is two devices.")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn one_failed_pair_fails_the_run_and_shows_in_both_formats() {
        let good = Measured {
            route: crossrhi::Route::Staging,
            candidates: Vec::new(),
            bytes: 1 << 30,
            best: Duration::from_millis(500),
        };
        let pairs = vec![Pair::new("a", "b", Ok(good)), Pair::new("b", "a", Err(anyhow::anyhow!("byte 3")))];
        let report =
            Report { size: 1 << 30, devices: Vec::new(), unopened: Vec::new(), pairs, explain: false };

        assert_eq!(report.verdict().unwrap_err().to_string(), "1 of 2 pairs failed:\n  b -> a: byte 3");
        let (table, json) = (report.to_string(), serde_json::to_value(&report).unwrap());
        assert!(table.contains("a\tb\tstaging\t1.00 GiB\t   2.15\n") && table.contains("FAILED"), "{table}");
        assert_eq!([&json["pairs"][0]["verified"], &json["pairs"][1]["verified"]], [true, false]);
    }
}
