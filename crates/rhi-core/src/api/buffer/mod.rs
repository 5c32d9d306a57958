//! Buffers.

mod lent;
pub(super) mod mapping;
pub(super) mod pinned;
mod placement;
pub(super) mod registered;
pub(super) mod set;
pub(super) mod slice;

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use crate::api::{BufferSlice, Device, Schedule};
use crate::base::{Footprint, Name, Recycled, Result, check_process, ensure_may_block, in_driver, is_forked};
use crate::contract::{Access, BufferDesc, HandleKind, Memory};
use crate::engine::{Fence, Resource};

/// Memory on a device. Clones are the same buffer.
///
/// Uses of the same bytes take effect in the order of the calls that submitted them, across streams,
/// threads and devices. Bytes that failed work should have written are *poisoned*: whatever reads them
/// fails with the same error, until a copy, fill or upload overwrites them.
///
/// A buffer can be dropped while work uses it. Its memory is freed when that work has ended, or sooner goes to a new
/// buffer that the same stream writes next.
///
/// ```
/// # use crossrhi::Memory;
/// # let device = crossrhi::open("cpu")?;
/// let buffer = device.allocate(16, Memory::Device)?;
/// buffer.slice(4..12).upload(&[1u32, 2])?;
/// assert_eq!(buffer.to_vec::<u32>()?, [0, 1, 2, 0]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer(Recycled<Handle>);

/// The application's share of a buffer. Work in flight holds only the resource.
struct Handle {
    resource: Recycled<Resource>,
    memory: Memory,
    device: Device,
    /// For an alias: the buffer that was shared, so that whoever lent its memory sees that it is still in use.
    shared: Option<Buffer>,
    /// For memory that the device has allocated: whether it is an image's, and its bytes in the memory report.
    counted: Option<(bool, u64)>,
}

recycle!(Handle);

impl Buffer {
    pub(crate) fn new(device: &Device, resource: Arc<Resource>, memory: Memory) -> Self {
        Self::counted(device, resource, memory, None)
    }

    #[inline]
    pub(crate) fn counted(
        device: &Device,
        resource: Arc<Resource>,
        memory: Memory,
        counted: Option<(bool, u64)>,
    ) -> Self {
        counted
            .into_iter()
            .for_each(|(is_image, bytes)| device.0.live.count(is_image, &resource.name, bytes, 1));
        Self(Recycled::new(Handle {
            resource: resource.into(),
            memory,
            device: device.clone(),
            shared: None,
            counted,
        }))
    }

    /// A buffer of `device` for its view of this one's memory.
    pub(crate) fn alias(&self, device: &Device, resource: Arc<Resource>) -> Self {
        let shared = Some(self.0.shared.as_ref().unwrap_or(self).clone());
        Self(Recycled::new(Handle {
            resource: resource.into(),
            memory: self.memory(),
            device: device.clone(),
            shared,
            counted: None,
        }))
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.0.resource.storage.size
    }

    /// The kind of memory that the buffer was allocated in.
    pub fn memory(&self) -> Memory {
        self.0.memory
    }

    /// The unit in which uses of the buffer are told apart: bytes in one aligned unit count as the same.
    ///
    /// It is 1, except for mappable memory that is not coherent, which some Vulkan devices have.
    pub fn granularity(&self) -> u64 {
        self.0.resource.granularity()
    }

    /// The buffer's label.
    pub fn label(&self) -> Option<&str> {
        self.name().label()
    }

    /// The buffer's device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// A range of the buffer's bytes. The call that takes the slice checks the range.
    pub fn slice(&self, range: impl RangeBounds<u64>) -> BufferSlice<'_> {
        BufferSlice::whole(self).slice(range)
    }

    /// A new buffer of `size` bytes, with the same kind of memory, label and exportability, that starts
    /// with this one's contents. What is added reads as zeros. It does not wait for the copy.
    pub fn resized(&self, size: u64) -> Result<Buffer> {
        check_process()?;
        let exportable = !self.resource().origin().native().export_kinds().is_empty();
        let desc = BufferDesc { label: self.label(), exportable, ..BufferDesc::new(size, self.memory()) };
        let (resized, kept) = (self.device().allocate_with(&desc)?, ..size.min(self.size()));
        self.slice(kept).copy_within_device(resized.slice(kept), &Schedule::new())?;
        Ok(resized)
    }

    /// The address of the first byte, as the device's kernels see it. It holds while the buffer lives.
    ///
    /// A dispatch that follows it must declare the buffer in a [`BufferSet`](crate::BufferSet). This call waits for the
    /// buffer's pending clear and batched uploads, but for no other work.
    pub fn address(&self) -> Result<u64> {
        self.device().check_alive()?;
        let native = self.resource().native();
        let address = in_driver(|| native.device_address())?;
        self.prepare_for_others("taking a buffer's address").map(|()| address)
    }

    /// Whether the host reads the buffer in place at full speed, and sees the device's writes once their work has ended.
    /// A [`HostPointer`](crate::HostPointer) that is exported from such a buffer is as good as ordinary memory.
    pub fn is_host_memory(&self) -> bool {
        self.export_kinds().contains(HandleKind::HostPointer) && self.resource().origin().is_host_readable()
    }

    /// Waits for the pending clear and the batched uploads, ahead of a use that CrossRHI does not order.
    pub(crate) fn prepare_for_others(&self, doing: &str) -> Result<()> {
        ensure_may_block(doing)?;
        self.device().check_alive()?;
        Fence::wait_all(&self.resource().flush_internal_work()?)
    }

    pub(crate) fn resource(&self) -> &Arc<Resource> {
        &self.0.resource
    }

    pub(crate) fn name(&self) -> &Name {
        &self.0.resource.name
    }

    /// Whether the two are the same memory.
    pub(crate) fn is_alias_of(&self, other: &Buffer) -> bool {
        Arc::ptr_eq(&self.0.resource.storage, &other.0.resource.storage)
    }
}

impl BufferSlice<'_> {
    /// Blocks until the work so far that conflicts with this `access` to the bytes has ended, and fails if they are
    /// poisoned. For `Access::Read`, that is the work that writes them.
    ///
    /// CrossRHI's own calls need no such wait. It is for a use through an [address](Buffer::address) or an
    /// [exported](Buffer::export) handle.
    pub fn wait(&self, access: Access) -> Result<()> {
        let (buffer, footprint) = (self.buffer(), Footprint::of(self.checked("wait for")?, access.into()));
        buffer.prepare_for_others("waiting for a buffer")?;
        buffer.resource().wait_for_conflicts(&footprint)?;
        buffer.resource().storage.poison.check(&footprint)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget(self.resource.clone());
        }
        self.counted
            .into_iter()
            .for_each(|(is_image, bytes)| self.device.0.live.count(is_image, &self.resource.name, bytes, -1));
        self.resource.note_dropped(self.shared.is_none());
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Buffer").field("name", self.name()).field("size", &self.size()))
            .field("memory", &self.memory())
            .field("device", self.device())
            .finish()
    }
}

/// The bytes of `data`. Unlike `bytemuck::cast_slice`, this takes elements of no size too.
pub(crate) fn bytes_of<T: Pod>(data: &[T]) -> &[u8] {
    bytemuck::try_cast_slice(data).unwrap_or_default()
}

pub(crate) fn bytes_of_mut<T: Pod>(data: &mut [T]) -> &mut [u8] {
    bytemuck::try_cast_slice_mut(data).unwrap_or_default()
}
