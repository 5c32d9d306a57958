//! Chrome's trace format. A device is a process, and each of its queues and of the host's threads a thread.

use std::fmt::{self, Display, Write as _};

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::engine::{Records, What};

/// Nanoseconds, shown as microseconds.
struct Micros(i128);

struct Quoted<T>(T);

pub(super) fn write<'a>(
    devices: impl Iterator<Item = &'a str>,
    began: Instant,
    records: &Records,
    out: impl Write,
) -> io::Result<()> {
    let since = |time: Instant| time.saturating_duration_since(began).as_nanos() as i128;
    // A scope ended before its submission was seen to. The closest such pair sets a device's clock by the host's.
    let mut offsets: FxHashMap<usize, i128> = FxHashMap::default();
    for record in &records.kept {
        for scope in record.scopes() {
            let offset = offsets.entry(record.device).or_insert(i128::MAX);
            *offset = (*offset).min(since(record.end) - scope.end.as_nanos() as i128);
        }
    }

    let (mut out, mut comma) = (BufWriter::new(out), "");
    write!(out, r#"{{"otherData":{{"dropped_events":{}}},"traceEvents":["#, records.dropped)?;
    let mut event = |device: usize, track: usize, fields: fmt::Arguments<'_>| {
        let (comma, process) = (std::mem::replace(&mut comma, ","), device + 1);
        write!(out, "{comma}\n{{\"pid\":{process},\"tid\":{track},{fields}}}")
    };
    let naming = |what: &str, name: &dyn Display| {
        format!(r#""ph":"M","name":"{what}_name","args":{{"name":{}}}"#, Quoted(name))
    };
    let slice = |category: &str, name: &str, start: i128, end: i128| {
        let (name, time, length) = (Quoted(name), Micros(start), Micros(end - start));
        format!(r#""ph":"X","cat":"{category}","name":{name},"ts":{time},"dur":{length}"#)
    };
    let mut first_track = 1;
    for (device, selector) in devices.enumerate() {
        event(device, 0, format_args!("{}", naming("process", &selector)))?;
        // Viewers take a thread with a process's number for its main thread.
        first_track += 1;
    }

    // Each track's number, and the end of its last submission. Its scopes have the next number.
    let mut tracks: FxHashMap<(usize, u64), (usize, i128)> = FxHashMap::default();
    for record in &records.kept {
        let (device, start, end) = (record.device, since(record.start), since(record.end));
        let next = first_track + 2 * tracks.len();
        let (track, busy_until) = tracks.entry((device, record.track.id())).or_insert((next, 0));
        let name = || record.track.label().map_or_else(|| record.track.to_string(), str::to_owned);
        if *track == next {
            event(device, next, format_args!("{}", naming("thread", &name())))?;
            event(
                device,
                next + 1,
                format_args!("{}", naming("thread", &format_args!("{}: scopes", name()))),
            )?;
        }
        match &record.what {
            What::Transfer { kind, bytes } => {
                let slice = slice("transfer", kind, start, end);
                event(device, *track, format_args!(r#"{slice},"args":{{"bytes":{bytes}}}"#))?;
            }
            What::Submission { label, commands, error, .. } => {
                // Slices on one track must not overlap, and a queue ends its work in order.
                let turn = start.max(std::mem::replace(busy_until, end));
                let slice = slice("submission", label.as_deref().unwrap_or("submission"), turn, end);
                let error = error.as_ref().map(|error| format!(r#","error":{}"#, Quoted(error)));
                let (queued, error) = (Micros(turn - start), error.unwrap_or_default());
                let args = format_args!(r#""commands":{commands},"queued_us":{queued}{error}"#);
                event(device, *track, format_args!(r#"{slice},"args":{{{args}}}"#))?;
            }
        }
        for scope in record.scopes() {
            let [start, end] =
                [scope.start, scope.end].map(|time| (time.as_nanos() as i128 + offsets[&device]).max(0));
            event(
                device,
                *track + 1,
                format_args!("{}", slice("scope", &scope.name, start, end.max(start))),
            )?;
        }
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl<T: Display> Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.to_string().chars().try_for_each(|letter| match letter {
            '"' | '\\' | '\0'..' ' => write!(f, "\\u{:04x}", u32::from(letter)),
            _ => f.write_char(letter),
        })?;
        f.write_char('"')
    }
}
