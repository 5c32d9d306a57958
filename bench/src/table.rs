//! The results, as lines of a Markdown table.

use std::time::Duration;

pub const HEADER: &str = "\
| Work | CrossRHI | Beside | Its figure | Ratio | Target | Result |
| --- | ---: | --- | ---: | ---: | --- | --- |";

#[derive(Clone, Copy)]
pub enum Target {
    /// The ratio is shown, and nothing is asked of it.
    None,
    /// At least this many times as fast.
    Speed(f64),
    Faster,
    /// At most this many times as long.
    Time(f64),
}

/// CrossRHI's time for some work.
pub struct Figure {
    pub work: String,
    pub time: Duration,
    /// Given where a rate says more than the time.
    pub bytes: Option<usize>,
}

impl Figure {
    pub fn beside(&self, peer: &str, theirs: Duration, target: Target) -> String {
        let speed = theirs.div_duration_f64(self.time);
        let ratio = match target {
            Target::Time(_) => format!("{:.2}x the time", speed.recip()),
            _ => format!("{speed:.2}x as fast"),
        };
        let (goal, result) = match target {
            Target::None => ("none".into(), ""),
            Target::Speed(least) => (format!("at least {least}x"), verdict(speed >= least)),
            Target::Faster => ("faster".into(), verdict(speed > 1.0)),
            Target::Time(most) => (format!("at most {most}x"), verdict(speed.recip() <= most)),
        };
        line([&self.work, &self.spell(self.time), peer, &self.spell(theirs), &ratio, &goal, result])
    }

    fn spell(&self, time: Duration) -> String {
        match self.bytes {
            Some(bytes) => format!("{:.2} GB/s", bytes as f64 / time.as_secs_f64() / 1e9),
            None => format!("{time:.2?}"),
        }
    }
}

/// A line for an amount of memory that must stay under `limit`.
pub fn memory(work: &str, bytes: u64, limit: u64) -> String {
    let (figure, goal) = (format!("{} MiB", bytes.div_ceil(1 << 20)), format!("under {} MiB", limit >> 20));
    line([work, &figure, "", "", "", &goal, verdict(bytes < limit)])
}

pub fn not_run(work: &str, reason: &str) -> String {
    line([work, "", "", "", "", "", &format!("not run: {reason}")])
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

fn line(cells: [&str; 7]) -> String {
    format!("| {} |", cells.join(" | "))
}
