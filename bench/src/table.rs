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
    /// The same, as a ratio of times: for work that is expected to be slower.
    Cost,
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
            Target::Cost | Target::Time(_) => format!("{:.2}x the time", speed.recip()),
            Target::Within(most) if most < Duration::from_micros(1) => {
                format!("{:+} ns", self.time.as_nanos() as i128 - theirs.as_nanos() as i128)
            }
            Target::Within(_) => format!("{:+.2} µs", (self.time.as_secs_f64() - theirs.as_secs_f64()) * 1e6),
            _ => format!("{speed:.2}x as fast"),
        };
        let (goal, result) = match target {
            Target::None | Target::Cost => ("none".into(), ""),
            Target::Speed(least) => (format!("at least {least}x"), verdict(speed >= least)),

            Target::Time(most) => (format!("at most {most}x"), verdict(speed.recip() <= most)),
            Target::Within(most) => (format!("within {most:?}"), verdict(self.time <= theirs + most)),
        };
        line([&self.work, &self.spell(self.time), peer, &self.spell(theirs), &ratio, &goal, result])
    }

    fn spell(&self, time: Duration) -> String {
        match self.bytes {
            Some(bytes) => format!("{:.2} GB/s", bytes as f64 / time.as_secs_f64() / 1e9),
            None => spell_time(time),
        }
    }
}

fn spell_time(time: Duration) -> String {
    match time < Duration::from_micros(1) {
        true => format!("{} ns", time.as_nanos()),
        false => format!("{time:.2?}").replace("µs", " µs").replace("ms", " ms"),
    }
}

/// A line for an amount of memory that must stay under `limit`.
pub fn memory(work: &str, bytes: u64, limit: u64) -> Line {
    let (unit, name) = if limit > 4 << 20 { (1 << 20, "MiB") } else { (1 << 10, "KiB") };
    let (figure, goal) =
        (format!("{} {name}", bytes.div_ceil(unit)), format!("under {} {name}", limit / unit));
    line([work, &figure, "", "", "", &goal, verdict(bytes < limit)])
}

/// A line for an amount of memory that may be `most` times another.
pub fn memory_beside(work: &str, bytes: u64, peer: &str, theirs: u64, most: f64) -> Line {
    let spell = |bytes: u64| match bytes >> 20 {
        0 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
    };
    let ratio = bytes as f64 / theirs as f64;
    let (times, goal) = (format!("{ratio:.2}x the memory"), format!("at most {most}x"));
    line([work, &spell(bytes), peer, &spell(theirs), &times, &goal, verdict(ratio <= most)])
}

/// A line for a number of instructions that may be `most` times another.
pub fn count_beside(work: &str, count: u64, peer: &str, theirs: u64, most: f64) -> Line {
    let ratio = count as f64 / theirs as f64;
    let [count, theirs, times, goal] =
        [count.to_string(), theirs.to_string(), format!("{ratio:.2}x"), format!("at most {most}x")];
    line([work, &count, peer, &theirs, &times, &goal, verdict(ratio <= most)])
}

/// A line for work that was stopped after `limit`.
pub fn timed_out(work: &str, peer: &str, limit: Duration) -> Line {
    line([work, &format!("over {limit:?}"), peer, "", "", "", verdict(false)])
}

/// A line for a time that must stay under `limit`.
pub fn duration(work: &str, time: Duration, limit: Duration) -> Line {
    let goal = format!("under {}", spell_time(limit).replace(".00", ""));
    line([work, &spell_time(time), "", "", "", &goal, verdict(time < limit)])
}

/// A line for work that has ended in one of the ways that its `goal` allows.
pub fn outcome(work: &str, outcome: &str, goal: &str) -> Line {
    line([work, outcome, "", "", "", goal, verdict(true)])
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
