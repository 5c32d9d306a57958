//! Buffers that kernels reach by address.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::api::{Buffer, BufferSlice, Device};
use crate::base::Result;
use crate::contract::Access;

/// Buffers that a kernel reaches by [address](Buffer::address), for
/// [`Dispatch::reaching`](crate::Dispatch::reaching). The set owns them, and clones are cheap.
///
/// A list pays for a set's size once, however many of its dispatches declare it. Each such dispatch
/// has a barrier on both sides.
#[derive(Clone)]
pub struct BufferSet {
    members: Arc<[Member]>,
    device: Device,
}

pub(crate) struct Member {
    pub(crate) buffer: Buffer,
    pub(crate) range: Range<u64>,
    pub(crate) access: Access,
}

impl Device {
    /// A set of this device's buffers or slices, each with what kernels do to it.
    pub fn new_buffer_set<'a, S: Into<BufferSlice<'a>>>(
        &self,
        members: impl IntoIterator<Item = (S, Access)>,
    ) -> Result<BufferSet> {
        let member = |(slice, access): (S, Access)| {
            let slice = slice.into();
            let range = self.check_owns(slice.buffer().device()).and_then(|()| slice.range());
            let range = range.map_err(|error| slice.blame("make a set with", error))?;
            Ok(Member { buffer: slice.buffer().clone(), range, access })
        };
        Ok(BufferSet {
            members: members.into_iter().map(member).collect::<Result<_>>()?,
            device: self.clone(),
        })
    }
}

impl BufferSet {
    /// The device of the set's buffers.
    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn members(&self) -> &[Member] {
        &self.members
    }

    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.members).addr()
    }
}

impl fmt::Debug for BufferSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferSet")
            .field("members", &self.members.len())
            .field("device", &self.device)
            .finish()
    }
}
