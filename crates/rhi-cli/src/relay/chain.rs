//! The devices of a relay, and the buffers that carry chunks through them.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use crossrhi::{Buffer, Device, DeviceDesc, Memory};

/// Chunks in flight: one being read, one being written, and two among the devices.
const LANES: usize = 4;
/// Bytes in all buffers together. A longer chain gets smaller chunks.
const BUDGET: u64 = 96 << 20;
const LARGEST_CHUNK: u64 = 4 << 20;
const SMALLEST_CHUNK: u64 = 4 << 10;
/// Each lane has an inlet and an outlet beside its buffer for each selector.
const MAX_SELECTORS: usize = (BUDGET / SMALLEST_CHUNK) as usize / LANES - 2;
const STAGING_PER_DEVICE: u64 = 8 << 20;

pub(super) struct Chain {
    lanes: Vec<Lane>,
}

/// The buffers that one chunk passes through.
#[derive(Clone)]
pub(super) struct Lane {
    /// The file is read straight into this, on the first device.
    pub(super) inlet: Buffer,
    /// Device memory, one buffer for each selector.
    stops: Vec<Buffer>,
    /// The file is written straight from this, on the last device.
    pub(super) outlet: Buffer,
}

impl Chain {
    pub(super) fn open(selectors: &[String]) -> Result<Self> {
        let count = selectors.len();
        ensure!(
            count <= MAX_SELECTORS,
            "{count} selectors are more than the {MAX_SELECTORS} that a relay takes"
        );
        let share = BUDGET / (LANES * (count + 2)) as u64;
        let chunk = LARGEST_CHUNK.min(1 << share.ilog2());
        let devices = open_devices(selectors)?;
        Ok(Self { lanes: (0..LANES).map(|_| Lane::new(&devices, chunk)).collect::<Result<_>>()? })
    }

    pub(super) fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    /// The devices in order, with the route of a whole chunk between each two.
    pub(super) fn describe(&self) -> Result<String> {
        let stops = &self.lanes[0].stops;
        let mut text = stops[0].device().selector().to_owned();
        for hop in stops.windows(2) {
            let route = crossrhi::plan(&hop[0], &hop[1])?.route();
            write!(text, " -[{route}]-> {}", hop[1].device().selector())?;
        }
        Ok(text)
    }
}

impl Lane {
    fn new(devices: &[Device], chunk: u64) -> Result<Self> {
        let (first, last) = devices.first().zip(devices.last()).context("a relay needs a selector")?;
        let stops = devices.iter().map(|device| device.allocate(chunk, Memory::Device));
        Ok(Self {
            inlet: first.allocate(chunk, Memory::Shared)?,
            stops: stops.collect::<crossrhi::Result<_>>()?,
            outlet: last.allocate(chunk, Memory::Readback)?,
        })
    }

    /// Starts the inlet's first `len` bytes on their way to the outlet. The buffers order the copies,
    /// and carry any failure to whoever maps the outlet.
    pub(super) fn send(&self, len: u64) -> Result<()> {
        let mut from = &self.inlet;
        for to in self.stops.iter().chain([&self.outlet]) {
            crossrhi::copy(from.slice(..len), to.slice(..len))?;
            from = to;
        }
        Ok(())
    }
}

/// A device for each selector, never the same as its neighbour's. Every device costs threads and
/// staging, so selectors that mean the same share at most two.
fn open_devices(selectors: &[String]) -> Result<Vec<Device>> {
    let desc = DeviceDesc::new().staging_limit(STAGING_PER_DEVICE);
    let mut canonical: HashMap<&str, String> = HashMap::new();
    let (mut opened, mut chain): (Vec<Device>, Vec<Device>) = Default::default();
    for selector in selectors {
        let usable = |name: &str| {
            opened.iter().find(|device| device.selector() == name && chain.last() != Some(device)).cloned()
        };
        let device = match canonical.get(selector.as_str()).and_then(|name| usable(name)) {
            Some(device) => device,
            None => {
                let fresh = crossrhi::open_with(selector, &desc)?;
                canonical.insert(selector, fresh.selector().to_owned());
                usable(fresh.selector()).unwrap_or_else(|| {
                    opened.push(fresh.clone());
                    fresh
                })
            }
        };
        chain.push(device);
    }
    Ok(chain)
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;

    #[test]
    fn equal_selectors_alternate_between_two_devices() {
        let devices = open_devices(&["cpu", "CPU:0", "cpu", " cpu ", "cpu"].map(String::from)).unwrap();
        assert!(devices.windows(2).all(|pair| pair[0] != pair[1]));
        assert!(devices.windows(3).all(|three| three[0] == three[2]));
    }

    #[test]
    fn buffers_stay_within_the_budget_for_any_chain() {
        for count in [1, 4, 5, 100, MAX_SELECTORS] {
            let chain = Chain::open(&vec!["cpu".to_owned(); count]).unwrap();
            let buffers =
                chain.lanes.iter().flat_map(|lane| lane.stops.iter().chain([&lane.inlet, &lane.outlet]));
            assert!(buffers.map(Buffer::size).sum::<u64>() <= BUDGET, "{count} selectors");
        }
        assert!(Chain::open(&vec!["cpu".to_owned(); MAX_SELECTORS + 1]).is_err());
    }
}
