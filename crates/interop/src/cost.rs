//! What a way costs: latency, and bytes over bandwidth.

use rhi_core::interop::{Way, chunk_size, host_view, is_same_card, profile};
use rhi_core::{Buffer, Device, Memory};

use crate::calibration::Link;
use crate::way::Ends;

/// Seconds to hand a copy to a worker thread and hear back.
const HANDOVER: f64 = 40e-6;
/// Bytes a second that the host copies on one thread, on all, and out of write-combined memory.
const ONE_THREAD: f64 = 8e9;
const ALL_THREADS: f64 = 11e9;
const UNCACHED: f64 = 0.2e9;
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

    fn within(device: &Device) -> Self {
        Self { bandwidth: profile(device).costs.local_bandwidth, ..Self::of(device) }
    }

    /// The device of `own` copies, to or from memory on its card.
    fn to_card(own: &Buffer) -> Self {
        if own.memory() == Memory::Device { Self::within(own.device()) } else { Self::of(own.device()) }
    }

    /// The device of `own` copies, to or from `other`.
    fn between(own: &Buffer, other: &Buffer) -> Self {
        let device = own.device();
        match () {
            () if device == other.device() => Self::within(device),
            () if other.memory() != Memory::Device => Self::of(device),
            () if is_same_card(device, other.device()) => Self::within(device),
            () if host_view(other).is_some() => Self::of(device),
            () => Self { bandwidth: profile(device).costs.peer_bandwidth, ..Self::of(device) },
        }
    }

    fn seconds(self, len: u64) -> f64 {
        self.latency + len as f64 / self.bandwidth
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

/// Seconds that an open way takes for `len` bytes, once it has the imports that it needs.
pub(crate) fn seconds(way: Way, ends: Ends<'_>, len: u64, measured: Option<&Link>) -> f64 {
    measured.and_then(|link| link.seconds(way, len)).unwrap_or_else(|| modelled(way, ends, len))
}

fn modelled(way: Way, Ends { src, dst }: Ends<'_>, len: u64) -> f64 {
    let (from, to, host) = (src.device(), dst.device(), Leg::host(ONE_THREAD));
    let (out, into) = (Leg::of(from), Leg::of(to));
    match way {
        Way::Push => Leg::between(src, dst).seconds(len),
        Way::Pull if host_view(src).is_some_and(|view| !view.cached) => into.reading(src).seconds(len),
        Way::Pull => Leg::between(dst, src).seconds(len),
        Way::Host => relay(&[Leg::host(ALL_THREADS).reading(src)], len),
        Way::Card => relay(&[Leg::to_card(src), Leg::to_card(dst)], len),
        Way::Exchange => relay(&[out, into], len),
        Way::Upload => relay(&[host.reading(src), into], len),
        Way::Readback => relay(&[out, host], len),
        Way::Bounce => relay(&[out, host, into], len),
    }
}

/// Seconds that all of `buffer` takes to be read back into ordinary memory, or else uploaded from it.
pub(crate) fn transfer(buffer: &Buffer, readback: bool) -> f64 {
    if host_view(buffer).is_some_and(|view| view.cached || !readback) {
        Leg::host(ALL_THREADS).seconds(buffer.size())
    } else {
        // The caller's thread does the host's part.
        relay(&[Leg::host(ONE_THREAD), Leg::of(buffer.device())], buffer.size()) - HANDOVER
    }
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
