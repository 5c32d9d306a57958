//! The results, as lines of a Markdown table.

use std::fmt;
use std::time::Duration;

const COLUMNS: [&str; 7] = ["Work", "CrossRHI", "Beside", "Its figure", "Ratio", "Target", "Result"];

pub struct Line([String; 7]);

impl Line {
    pub fn to_json(&self, row: &str) -> serde_json::Value {
        let keys = COLUMNS.map(|column| column.to_lowercase().replace(' ', "_"));
        keys.into_iter().zip(self.0.clone()).chain([("row".into(), row.into())]).collect()
    }

    /// Says after the ratio what it is of.
    pub fn noting(mut self, note: &str) -> Self {
        self.0[4] += &format!(" ({note})");
        self
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "| {} |", self.0.join(" | "))
    }
}

pub fn header() -> String {
    format!("{}\n| --- | ---: | --- | ---: | ---: | --- | --- |", line(COLUMNS))
}

#[derive(Clone, Copy)]
pub enum Target {
    /// The ratio is shown, and nothing is asked of it.
    None,
    /// At least this many times as fast.
    Speed(f64),
    /// At most this many times as long.
    Time(f64),
    /// At most this much longer.
    Within(Duration),
}

/// CrossRHI's time for some work.
pub struct Figure {
    pub work: String,
    pub time: Duration,
    /// Given where a rate says more than the time.
    pub bytes: Option<usize>,
}

impl Figure {
    pub fn time(work: &str, time: Duration) -> Self {
        Self { work: work.into(), time, bytes: None }
    }

    pub fn beside(&self, peer: &str, theirs: Duration, target: Target) -> Line {
        let speed = theirs.div_duration_f64(self.time);
        let ratio = match target {
            Target::Time(_) => format!("{:.2}x the time", speed.recip()),
            Target::Within(_) => format!("{:+.2} µs", (self.time.as_secs_f64() - theirs.as_secs_f64()) * 1e6),
            _ => format!("{speed:.2}x as fast"),
        };
        let (goal, result) = match target {
            Target::None => ("none".into(), ""),
            Target::Speed(least) => (format!("at least {least}x"), verdict(speed >= least)),

            Target::Time(most) => (format!("at most {most}x"), verdict(speed.recip() <= most)),
            Target::Within(most) => (format!("within {most:?}"), verdict(self.time <= theirs + most)),
        };
        line([&self.work, &self.spell(self.time), peer, &self.spell(theirs), &ratio, &goal, result])
    }

    fn spell(&self, time: Duration) -> String {
        match self.bytes {
            Some(bytes) => format!("{:.2} GB/s", bytes as f64 / time.as_secs_f64() / 1e9),
            None if time < Duration::from_micros(1) => format!("{} ns", time.as_nanos()),
            None => format!("{time:.2?}").replace("µs", " µs").replace("ms", " ms"),
        }
    }
}

/// A line for an amount of memory that must stay under `limit`.
pub fn memory(work: &str, bytes: u64, limit: u64) -> Line {
    let (unit, name) = if limit > 4 << 20 { (1 << 20, "MiB") } else { (1 << 10, "KiB") };
    let (figure, goal) =
        (format!("{} {name}", bytes.div_ceil(unit)), format!("under {} {name}", limit / unit));
    line([work, &figure, "", "", "", &goal, verdict(bytes < limit)])
}

/// A line for a time that must stay under `limit`.
pub fn duration(work: &str, time: Duration, limit: Duration) -> Line {
    line([work, &format!("{time:.0?}"), "", "", "", &format!("under {limit:?}"), verdict(time < limit)])
}

pub fn not_run(work: &str, reason: &str) -> Line {
    line([work, "", "", "", "", "", &format!("not run: {reason}")])
}

/// A line for work that gave the right bytes where its time means nothing.
pub fn untimed(work: &str, peer: &str) -> Line {
    line([work, "", peer, "", "", "", "not timed: the driver is simulated; the bytes are right"])
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

fn line(cells: [&str; 7]) -> Line {
    Line(cells.map(String::from))
}
