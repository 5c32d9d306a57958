//! How a device describes itself to the scheduler and to the planner of copies.

use std::time::Duration;

use crate::base::{HostBuffer, Result};
use crate::contract::HostView;

/// How a device schedules and shares, and what that costs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// A queue can wait for another of the device's queues without the host.
    pub native_waits: bool,
    /// Which host memory the device can import, if any.
    pub host_import: Option<HostImport>,
    /// The device makes timeline semaphores that others on its card can import.
    pub creates_semaphores: bool,
    /// The device imports those.
    pub imports_semaphores: bool,
    /// The driver imports an opaque descriptor as the dma-buf that it is on this card. The kernel checks
    /// that, so the two devices need no common UUID.
    pub takes_opaque_fd_as_dma_buf: bool,
    /// Where either device could export the staging memory that two share, the other one should: this
    /// driver's descriptors are the less widely understood.
    pub prefers_to_import: bool,
    /// The driver, or a layer over it, has threads in this process that follow submitted work, and may crash if
    /// its static destructors run meanwhile. Exiting then waits for that work.
    pub work_must_end_before_exit: bool,
    /// The driver cannot take a grid from a buffer, so no program has an indirect dispatch. Core runs one as a kernel that
    /// [reads its own grid](super::Extras::grid), or else reads the counts on the host.
    pub lacks_indirect_dispatch: bool,
    /// Estimates for the planner.
    pub costs: Costs,
}

impl Profile {
    pub(crate) fn shares_timelines(&self) -> bool {
        self.native_waits && (self.creates_semaphores || self.imports_semaphores)
    }
}

/// Which host memory a device can import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostImport {
    /// The start and the size are multiples of this.
    pub alignment: u64,
    /// Another driver's coherent mapping will do, as well as ordinary memory.
    pub mappings: bool,
}

impl HostImport {
    /// Ordinary memory, in multiples of `alignment` bytes.
    pub const fn ordinary(alignment: u64) -> Self {
        Self { alignment, mappings: false }
    }

    /// All that the host can reach.
    pub const fn anything() -> Self {
        Self { alignment: 1, mappings: true }
    }

    /// How many bytes to import so as to reach the first `size` of `view`, or why that cannot be done.
    pub(crate) fn fit(&self, view: &HostView, size: u64) -> Result<u64> {
        ensure!(view.atom.is_none(), Unsupported, "its memory is not coherent");
        let mapped = self.mappings.then_some(size.max(1));
        let Some(owned) = view.ordinary_bytes.or(mapped) else {
            return Err(error!(
                Unsupported,
                "it is a driver's mapping, and only ordinary memory can be imported"
            ));
        };
        if view.shares_page && (2..=HostBuffer::page_size()).contains(&self.alignment) {
            return Ok(owned);
        }
        let (start, padded) = (view.start.addr().get() as u64, size.max(1).next_multiple_of(self.alignment));
        ensure!(
            start.is_multiple_of(self.alignment) && padded <= owned,
            Unsupported,
            "its {size} bytes at {start:#x} do not start and end on a multiple of {}; pass whole pages, as a \
             file's mapping has them even past the file's end, or upload the bytes",
            self.alignment
        );
        Ok(padded)
    }
}

/// Rough costs of moving bytes. Only their ratios matter. Bandwidths are in bytes a second.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Costs {
    /// From submitting a tiny copy to seeing its end.
    pub latency: Duration,
    /// Of a copy within the device's own memory.
    pub local_bandwidth: f64,
    /// Of a copy between the device's own memory and the host's.
    pub host_bandwidth: f64,
    /// Of a copy between the device's own memory and another card's.
    pub peer_bandwidth: f64,
    /// Of importing host memory, whatever its size.
    pub import_latency: Duration,
    /// The rate at which imported host memory is pinned.
    pub import_bandwidth: f64,
}

impl Costs {
    /// A card on PCIe 4, where pinning takes about a second a gibibyte.
    pub const DISCRETE: Self = Self {
        latency: Duration::from_micros(15),
        local_bandwidth: 400e9,
        host_bandwidth: 24e9,
        peer_bandwidth: 24e9,
        import_latency: Duration::from_micros(100),
        import_bandwidth: 1e9,
    };

    /// A GPU that works in the host's memory.
    pub const INTEGRATED: Self = Self { local_bandwidth: 20e9, host_bandwidth: 20e9, ..Self::DISCRETE };

    /// A device that is the host's own cores, and pins nothing.
    pub const HOST: Self = Self {
        latency: Duration::from_micros(30),
        local_bandwidth: 8e9,
        host_bandwidth: 8e9,
        peer_bandwidth: 8e9,
        import_latency: Duration::from_micros(2),
        import_bandwidth: f64::INFINITY,
    };
}

impl Default for Costs {
    fn default() -> Self {
        Self::DISCRETE
    }
}
