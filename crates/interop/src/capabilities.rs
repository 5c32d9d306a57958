//! One cell of the capability matrix.

use rhi_core::{Device, HostBuffer, Memory, Result};

use crate::way::Ends;
use crate::{Candidate, Plan, Route};

/// The routes that lead from one device's [`Memory::Device`] to another's.
///
/// Other kinds of memory may open more of them; [`plan`](crate::plan) answers for two given buffers.
#[derive(Clone, Debug)]
pub struct Capabilities(Plan);

impl Capabilities {
    /// Finds out, by allocating a page on each device.
    pub fn of(src: &Device, dst: &Device) -> Result<Self> {
        let size = HostBuffer::page_size();
        let (src, dst) = (src.allocate(size, Memory::Device)?, dst.allocate(size, Memory::Device)?);
        Ok(Self(Plan::new(Ends { src: &src, dst: &dst }, size)))
    }

    /// Whether `route` can be taken.
    pub fn is_open(&self, route: Route) -> bool {
        self.candidate(route).is_some_and(|candidate| candidate.estimate.is_some())
    }

    /// How `route` goes for a small copy, or why it is closed.
    pub fn reason(&self, route: Route) -> &str {
        self.candidate(route).map_or("", |candidate| &candidate.reason)
    }

    fn candidate(&self, route: Route) -> Option<&Candidate> {
        self.0.candidates().iter().find(|candidate| candidate.route == route)
    }
}
