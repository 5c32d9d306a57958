//! What a way costs: set-up, latency, and bytes over bandwidth.

use rhi_core::backend::{Reach, host_view, profile, reach};
use rhi_core::{Buffer, Device};

use crate::pipeline::chunk_size;
use crate::way::{Ends, Way};

/// Seconds to hand a copy to a worker thread and hear back.
const HANDOVER: f64 = 40e-6;
/// Bytes a second that the host copies on one thread, on all, and out of write-combined memory.
const ONE_THREAD: f64 = 8e9;
const ALL_THREADS: f64 = 11e9;
const UNCACHED: f64 = 0.2e9;
/// An import is kept, so its cost is spread over this many copies.
const REUSES: f64 = 8.0;
/// The legs of a relay overlap, but share the memory bus: all but the slowest cost this much of their time.
const CONTENTION: f64 = 0.5;

/// One mover's part in a copy.
#[derive(Clone, Copy)]
struct Leg {
    latency: f64,
    bandwidth: f64,
}

impl Leg {
    fn of(device: &Device) -> Self {
        let costs = profile(device).costs;
        Self { latency: costs.latency.as_secs_f64(), bandwidth: costs.host_bandwidth }
    }

    fn host(bandwidth: f64) -> Self {
        Self { latency: 0.0, bandwidth }
    }

    fn reading(self, src: &Buffer) -> Self {
        if host_view(src).is_some_and(|view| !view.cached) {
            Self { bandwidth: UNCACHED, ..self }
        } else {
            self
        }
    }
}

/// Seconds that an open way takes for `len` bytes.
pub(crate) fn seconds(way: Way, ends: Ends<'_>, len: u64) -> f64 {
    let (src, dst, host) = (Leg::of(ends.src.device()), Leg::of(ends.dst.device()), Leg::host(ONE_THREAD));
    match way {
        Way::Push => submission(src, ends.src.device(), ends.dst, len),
        Way::Pull => submission(dst.reading(ends.src), ends.dst.device(), ends.src, len),
        Way::Host => relay(&[Leg::host(ALL_THREADS).reading(ends.src)], len),
        Way::Exchange => relay(&[src, dst], len),
        Way::Upload => relay(&[host.reading(ends.src), dst], len),
        Way::Readback => relay(&[src, host], len),
        Way::Bounce => relay(&[src, host, dst], len),
    }
}

fn submission(leg: Leg, device: &Device, other: &Buffer, len: u64) -> f64 {
    let costs = profile(device).costs;
    let (set_up, bandwidth) = match reach(device, other) {
        Ok(Reach::Own) => (0.0, costs.local_bandwidth),
        Ok(Reach::Importable(size)) => {
            (costs.import_latency.as_secs_f64() + size as f64 / costs.import_bandwidth, leg.bandwidth)
        }
        _ => (0.0, leg.bandwidth),
    };
    set_up / REUSES + leg.latency + len as f64 / bandwidth
}

/// The first chunk passes through every leg in turn, and the others follow in its wake.
fn relay(legs: &[Leg], len: u64) -> f64 {
    let per_byte = legs.iter().map(|leg| leg.bandwidth.recip());
    let (all, slowest): (f64, f64) = (per_byte.clone().sum(), per_byte.fold(0.0, f64::max));
    let first = len.min(chunk_size(len));
    let latency: f64 = legs.iter().map(|leg| leg.latency).sum();
    HANDOVER + latency + first as f64 * all + (len - first) as f64 * (slowest + CONTENTION * (all - slowest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_further_leg_always_costs_more_and_overlap_pays_for_large_copies() {
        let leg = Leg { latency: 10e-6, bandwidth: 10e9 };
        for len in [1, 4 << 10, 1 << 20, 1 << 30] {
            assert!(relay(&[leg], len) < relay(&[leg, leg], len));
            assert!(relay(&[leg, leg], len) < relay(&[leg, leg, leg], len));
        }
        assert!(relay(&[leg, leg], 1 << 30) < 1.6 * relay(&[leg], 1 << 30));
    }
}
