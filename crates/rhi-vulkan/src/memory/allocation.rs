//! A buffer, its memory, and the host's view of it.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use rhi_core::backend::{HostView, NativeAllocation, Release};
use rhi_core::{HandleKinds, Result, error};

use super::buffer::BoundBuffer;
use super::pool::Suballocation;
use super::{Placement, StandaloneMemory, UnboundBuffer};
use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

pub(crate) struct Allocation {
    // Before `backing`, so that the buffer goes first.
    pub(super) buffer: BoundBuffer,
    pub(super) backing: Backing,
    pub(crate) placement: Placement,
    view: Option<HostView>,
    pub(super) upload_window: Option<HostView>,
    exports: HandleKinds,
    imported_as: HandleKinds,
}

pub(super) enum Backing {
    Pooled(Suballocation),
    Standalone { _memory: StandaloneMemory },
    Wrapped { _release: Release },
}

impl Allocation {
    pub(super) fn new(
        buffer: BoundBuffer,
        backing: Backing,
        placement: Placement,
        view: Option<HostView>,
    ) -> Self {
        Self {
            buffer,
            backing,
            placement,
            view,
            upload_window: None,
            exports: HandleKinds::NONE,
            imported_as: HandleKinds::NONE,
        }
    }

    /// # Safety
    /// From `offset` on, the memory meets the buffer's requirements. `view` is of those bytes.
    pub(crate) unsafe fn of_standalone(
        buffer: UnboundBuffer,
        standalone: StandaloneMemory,
        offset: u64,
        view: Option<HostView>,
    ) -> Result<Self> {
        let placement = Placement { offset, ..standalone.placement };
        // SAFETY: the caller vouches for the memory, which the allocation keeps.
        let buffer = unsafe { buffer.bind(placement.memory, offset) }?;
        Ok(Self::new(buffer, Backing::Standalone { _memory: standalone }, placement, view))
    }

    /// # Safety
    /// The arguments describe a bound buffer of `device`, which lives until `release` is dropped.
    pub(crate) unsafe fn wrapped(
        device: &Arc<RawDevice>,
        buffer: vk::Buffer,
        addressable: bool,
        placement: Placement,
        view: Option<HostView>,
        release: Release,
    ) -> Self {
        // SAFETY: the caller vouches for the buffer.
        let buffer = unsafe { BoundBuffer::borrow(device, buffer, addressable) };
        Self::new(buffer, Backing::Wrapped { _release: release }, placement, view)
    }

    /// # Safety
    /// The memory was made exportable as each of `exports`.
    pub(crate) unsafe fn exporting(self, exports: HandleKinds) -> Self {
        Self { exports, ..self }
    }

    #[cfg(unix)]
    pub(crate) fn imported_as(self, imported_as: HandleKinds) -> Self {
        Self { imported_as, ..self }
    }

    /// The kinds of descriptor by which others may have the memory.
    pub(crate) fn shared_as(&self) -> HandleKinds {
        if self.exports.is_empty() { self.imported_as } else { self.exports }
    }

    pub(crate) fn buffer(&self) -> vk::Buffer {
        self.buffer.raw
    }

    /// The size of the `VkBuffer`, unless that is the application's.
    pub(crate) fn size(&self) -> Option<u64> {
        self.buffer.owned.as_ref().map(|(_, params)| params.size)
    }

    /// Whether the memory was imported, or made to be exported.
    pub(crate) fn is_external(&self) -> bool {
        self.buffer.owned.as_ref().is_some_and(|(_, params)| !params.external.is_empty())
    }

    /// Whether only this device has it, and has made it for all of its queue families.
    pub(crate) fn is_private(&self) -> bool {
        self.buffer.owned.is_some() && self.shared_as().is_empty()
    }

    /// Another `VkBuffer` of only the first `len` bytes, which are not none. `None` if there are no more than those,
    /// or if the memory is the application's or dedicated.
    ///
    /// # Safety
    /// No work uses the new buffer once this allocation has gone.
    pub(crate) unsafe fn prefix(&self, len: u64) -> Result<Option<Owned<vk::Buffer>>> {
        let Placement { memory, offset, dedicated, .. } = self.placement;
        let Some((_, params)) =
            self.buffer.owned.as_ref().filter(|(_, params)| len < params.size && !dedicated)
        else {
            return Ok(None);
        };
        // SAFETY: a buffer that differs only in being shorter needs no more of its memory.
        let bound =
            unsafe { UnboundBuffer::new(&self.buffer.device, len, params.external)?.bind(memory, offset) }?;
        Ok(bound.owned.map(|(buffer, _)| buffer))
    }

    /// The first byte's addresses for the host and for the device, where there are any.
    pub(super) fn addresses(&self) -> impl Iterator<Item = u64> {
        self.view.map(|view| view.start.addr().get() as u64).into_iter().chain(self.buffer.address)
    }

    /// The atoms that hold `range`, unless the memory is coherent or the range empty.
    fn atoms(&self, range: Range<u64>) -> Option<vk::MappedMemoryRange<'static>> {
        let (atom, Placement { memory, offset, .. }) = (self.view?.atom?, self.placement);
        let (start, end) = (range.start / atom * atom, range.end.next_multiple_of(atom));
        let atoms = vk::MappedMemoryRange::default().memory(memory).offset(offset + start);
        (!range.is_empty()).then(|| atoms.size(end - start))
    }
}

// SAFETY: memory stays mapped until it is freed, and imported or wrapped memory outlives its allocation.
unsafe impl NativeAllocation for Allocation {
    fn host_view(&self) -> Option<HostView> {
        self.view
    }

    fn upload_window(&self) -> Option<NonNull<u8>> {
        self.upload_window.map(|view| view.start)
    }

    fn device_address(&self) -> Result<u64> {
        self.buffer.address.ok_or_else(|| {
            error!(Unsupported, "the feature bufferDeviceAddress is off, or the buffer was not made for it")
        })
    }

    fn flush(&self, range: Range<u64>) -> Result<()> {
        let Some(atoms) = self.atoms(range) else { return Ok(()) };
        // SAFETY: the block is mapped, and the suballocation starts and ends on an atom.
        unsafe { self.buffer.device.flush_mapped_memory_ranges(&[atoms]) }.of("vkFlushMappedMemoryRanges")
    }

    fn invalidate(&self, range: Range<u64>) -> Result<()> {
        let Some(atoms) = self.atoms(range) else { return Ok(()) };
        // SAFETY: as for `flush`.
        let outcome = unsafe { self.buffer.device.invalidate_mapped_memory_ranges(&[atoms]) };
        outcome.of("vkInvalidateMappedMemoryRanges")
    }

    fn export_kinds(&self) -> HandleKinds {
        self.exports
    }

    #[cfg(unix)]
    fn export(&self, kind: rhi_core::HandleKind) -> Result<rhi_core::ExternalMemory> {
        rhi_core::ensure!(self.exports.contains(kind), Unsupported, "the buffer exports no {kind}");
        // SAFETY: the memory lives as long as this, and `exporting` vouches for the kind.
        unsafe { crate::sharing::unix::export_memory(&self.buffer.device, &self.placement, kind) }
    }

    fn set_label(&self, label: &str) {
        let Some((buffer, _)) = &self.buffer.owned else { return };
        // SAFETY: core names an allocation before it hands it out, when no other thread has it.
        unsafe { buffer.set_name(label) };
    }
}
