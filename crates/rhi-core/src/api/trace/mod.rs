//! Recording what devices do, for Perfetto and other viewers of Chrome's trace format.

mod json;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Weak};
use std::time::Instant;
use std::{fmt, io};

use crate::api::Device;
use crate::base::sync::Mutex;
use crate::base::{Result, check_process, is_forked};
use crate::engine::{TraceLog, Tracer};

/// A recording of devices' submissions, timed scopes and transfers. It ends when this is dropped.
///
/// It keeps no device alive. A device that no trace watches pays one atomic load for each submission and transfer.
///
/// ```
/// # use rhi_core::{Device, Trace};
/// # fn example(device: &Device) -> Result<(), Box<dyn std::error::Error>> {
/// let trace = Trace::start(&[device], 100_000)?;
/// // The work to look at.
/// device.wait_idle()?;
/// trace.write_json(std::fs::File::create("frame.json")?)?;
/// # Ok(()) }
/// ```
#[must_use = "dropping it ends the recording"]
pub struct Trace {
    log: Arc<TraceLog>,
    /// Each device's selector and tracer, in the order of their numbers.
    devices: Vec<(String, Weak<Tracer>)>,
}

impl Trace {
    /// Starts recording `devices`, none of which is in another trace. It keeps the latest `max_events` events,
    /// each a submission, a scope or a transfer, in about 150 bytes apiece.
    pub fn start(devices: &[&Device], max_events: usize) -> Result<Self> {
        check_process()?;
        ensure!(max_events > 0, InvalidUsage, "start a trace: max_events is 0, and must be at least 1");
        let log =
            Arc::new(TraceLog { began: Instant::now(), capacity: max_events, records: Mutex::default() });
        let mut trace = Self { log, devices: Vec::new() };
        for device in devices {
            let (tracer, selector) = (device.tracer(), device.selector());
            let attached = tracer.attach(&trace.log, trace.devices.len());
            ensure!(attached, InvalidUsage, "start a trace: {selector} is in a trace already");
            trace.devices.push((selector.to_owned(), Arc::downgrade(tracer)));
        }
        Ok(trace)
    }

    /// How many events have made way for later ones.
    pub fn dropped_events(&self) -> u64 {
        self.log.records.lock().dropped
    }

    /// Writes what has ended so far, as JSON in Chrome's trace format. The recording goes on.
    pub fn write_json(&self, out: impl io::Write) -> io::Result<()> {
        let records = self.log.records.lock().clone();
        json::write(self.devices.iter().map(|(selector, _)| selector.as_str()), self.log.began, &records, out)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if !is_forked() {
            self.devices.iter().filter_map(|(_, tracer)| tracer.upgrade()).for_each(|tracer| tracer.detach());
        }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("events", &self.log.records.lock().events).finish_non_exhaustive()
    }
}
