//! One neighbour's halo exchange. MPI reads and writes memory that the device reaches, so the host copies nothing.

use anyhow::Result;
use crossrhi::{Buffer, BufferSlice, Device, Mapped, MappedMut, Memory};

/// The kind of memory for a slab: the device's fastest, as one that can be mapped where that is the host's own.
pub(crate) fn slab_memory(device: &Device) -> Result<Memory> {
    Ok(if device.allocate(1, Memory::Device)?.is_host_memory() { Memory::Shared } else { Memory::Device })
}

/// Pinned buffers for the edge and the halo, unless the slab itself can be mapped.
pub(crate) struct Mailbox(Option<[Buffer; 2]>);

impl Mailbox {
    pub(crate) fn new(edge: BufferSlice<'_>) -> Result<Self> {
        let (buffer, bytes) = (edge.buffer(), edge.range()?);
        let pinned = || buffer.device().allocate(bytes.end - bytes.start, Memory::Readback);
        Ok(Self(if buffer.memory() == Memory::Device { Some([pinned()?, pinned()?]) } else { None }))
    }

    /// Has the device start on the edge, and does not wait.
    pub(crate) fn post(&self, edge: BufferSlice<'_>) -> Result<()> {
        Ok(self.0.iter().try_for_each(|[outbox, _]| crossrhi::copy(edge, outbox).map(drop))?)
    }

    /// What to send. It waits only for the work that writes the edge.
    pub(crate) fn outgoing(&self, edge: BufferSlice<'_>) -> Result<Mapped<f32>> {
        Ok(self.0.as_ref().map_or(edge, |[outbox, _]| outbox.into()).map()?)
    }

    /// Where to receive.
    pub(crate) fn incoming(&self, halo: BufferSlice<'_>) -> Result<MappedMut<f32>> {
        Ok(self.0.as_ref().map_or(halo, |[_, inbox]| inbox.into()).map_mut()?)
    }

    /// Has the device take what was received, and does not wait.
    pub(crate) fn deliver(&self, received: MappedMut<f32>, halo: BufferSlice<'_>) -> Result<()> {
        drop(received);
        Ok(self.0.iter().try_for_each(|[_, inbox]| crossrhi::copy(inbox, halo).map(drop))?)
    }
}
