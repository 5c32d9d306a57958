//! Exporting, importing and sharing buffers.

use std::sync::Arc;

use crate::api::{Buffer, Device};
use crate::base::{Name, Result, is_forked};
use crate::contract::{
    BASE_ALIGNMENT, ExternalMemory, HandleKind, HandleKinds, HostPointer, MIN_ALIGNMENT, Memory,
    MemoryHandle, NativeAllocation,
};
use crate::engine::{Owner, Resource, Storage, Tracker, View};

impl Buffer {
    /// The same memory as a buffer of `device`, with no copy. The two are aliases: their uses are ordered
    /// as one buffer's are. It does not block.
    ///
    /// It is `Unsupported`, with the reason, unless the device can reach the memory: as a peer, as host
    /// memory, or by a descriptor, for which the buffer must be [exportable](crate::BufferDesc::exportable).
    pub fn share(&self, device: &Device) -> Result<Buffer> {
        if device == self.device() {
            return Ok(self.clone());
        }
        self.device().check_alive()?;
        device.check_alive()?;
        let view = device.0.view(self.resource())?;
        device.0.importer.keep(&view.storage);
        self.resource().flush_internal_work()?;
        Ok(self.alias(device, view))
    }

    /// The kinds of handle that [`export`](Self::export) can give.
    pub fn export_kinds(&self) -> HandleKinds {
        if is_forked() {
            return HandleKinds::NONE;
        }
        let origin = self.resource().origin();
        let descriptors = origin.native().export_kinds();
        let is_coherent = origin.host().is_some_and(|view| view.atom.is_none());
        if is_coherent { descriptors.with(HandleKind::HostPointer) } else { descriptors }
    }

    /// A handle to the buffer's memory, for another API or process. It waits for the buffer's pending
    /// clear and batched uploads, but for no other work.
    ///
    /// # Safety
    /// Nothing orders uses through the handle with CrossRHI's. The caller does, by fences, so that none
    /// conflicts with unfinished work or with a mapping guard.
    pub unsafe fn export(&self, kind: HandleKind) -> Result<ExternalMemory> {
        let (origin, kinds) = (self.resource().origin(), self.export_kinds());
        let export = || {
            ensure!(kinds.contains(kind), Unsupported, "it gives no {kind} (it gives: {kinds})");
            self.prepare_for_others("an export")?;
            match origin.host().filter(|_| kind == HandleKind::HostPointer) {
                Some(view) => {
                    let handle = MemoryHandle::HostPointer(HostPointer::of(view, Arc::new(self.clone())));
                    let mut memory = ExternalMemory::new(handle, self.size());
                    memory.allocation_size = view.ordinary_bytes.unwrap_or(memory.size);
                    Ok(memory)
                }
                None => origin.export(kind),
            }
        };
        export().map_err(|error| error.context(format_args!("export {}", self.name())))
    }
}

impl Device {
    /// Makes a buffer of memory from outside, whose contents it keeps. A descriptor gives
    /// [`Memory::Device`], and a host pointer [`Memory::Shared`]. If it is refused, the handle is dropped.
    ///
    /// For most devices a host pointer's allocation starts on a page, and the buffer's last page lies
    /// in it. [`Registered`](crate::Registered) takes memory at any address.
    ///
    /// # Safety
    /// `memory` describes its handle truly, and host memory is initialised. It can also be written, unless its
    /// pointer is [read-only](HostPointer::read_only). Nothing orders other uses of the memory with this buffer's,
    /// not even those of a second import. The caller does.
    pub unsafe fn import(&self, memory: ExternalMemory) -> Result<Buffer> {
        // SAFETY: the caller's promise is the same.
        let imported = unsafe { self.import_buffer(memory) };
        imported.map_err(|error| error.context(format_args!("import on {}", self.selector())))
    }

    /// # Safety
    /// As for [`import`](Self::import).
    pub(super) unsafe fn import_buffer(&self, memory: ExternalMemory) -> Result<Buffer> {
        #[cfg(unix)]
        let memory = super::unix::check_memory(memory)?;
        self.check_alive()?;
        ensure!(
            !memory.tiled,
            Unsupported,
            "the memory is a tiled image, which only its own driver can read"
        );
        memory.check(self)?;
        let (offset, size) = (memory.offset, memory.size);
        #[cfg_attr(not(unix), expect(irrefutable_let_patterns, reason = "there are no descriptors"))]
        if let MemoryHandle::HostPointer(pointer) = memory.handle {
            // SAFETY: the caller vouches for the allocation, and the buffer has been checked to lie in it.
            return unsafe { self.import_pointer(pointer, offset, size, memory.allocation_size) };
        }

        let native = self.with_room(|| {
            let memory = memory.duplicate()?;
            // SAFETY: the caller vouches for the description, which lies within the device's limits.
            self.0.importer.counting(|| unsafe { self.native().import(memory) })
        });
        // SAFETY: the allocation is this device's, of `size` bytes, and has no other user here.
        unsafe { wrap(self, native?, size, offset, None) }
    }

    /// # Safety
    /// `offset + size <= total`, and `pointer` keeps `total` initialised bytes alive.
    unsafe fn import_pointer(
        &self,
        pointer: HostPointer,
        offset: u64,
        size: u64,
        total: u64,
    ) -> Result<Buffer> {
        let mut view = pointer.view;
        // SAFETY: the offset lies in the allocation.
        view.start = unsafe { view.start.add(offset as usize) };
        view.ordinary_bytes = view.ordinary_bytes.map(|_| total - offset);
        let terms = self.scheduler().profile.host_import;
        let (start, needed) = (view.start.addr().get() as u64, terms.map_or(1, |terms| terms.alignment));
        let needed = if view.shares_page { needed.min(BASE_ALIGNMENT) } else { needed }.max(MIN_ALIGNMENT);
        ensure!(start.is_multiple_of(needed), InvalidUsage, "{start:#x} is no multiple of {needed}");
        let storage = Storage::foreign(
            self.scheduler(),
            size,
            start,
            Tracker::new(0..0, 1),
            Owner::Other(Box::new(pointer)),
        );
        // SAFETY: the storage owns the pointer, whose memory `view` is of.
        let resource = unsafe { self.0.import_host(&storage, &view, Name::new("imported buffer", None)) }?;
        Ok(Buffer::new(self, resource, Memory::Shared))
    }
}

/// Makes a buffer of an allocation that a backend has made around the application's memory. It is never
/// cleared or reused. It is [`Memory::Shared`] if the host sees it through a cache, and else
/// [`Memory::Device`]. `start` is its address, or its offset in memory that starts on a page.
///
/// # Safety
/// `native` is `device`'s and has `size` initialised bytes. Its host view, if any, is as aligned as `start`.
pub unsafe fn wrap(
    device: &Device,
    native: Box<dyn NativeAllocation>,
    size: u64,
    start: u64,
    label: Option<&str>,
) -> Result<Buffer> {
    device.check_alive()?;
    ensure!(size > 0, InvalidUsage, "the memory has no bytes");
    if !start.is_multiple_of(MIN_ALIGNMENT) {
        return Err(error!(InvalidUsage, "its start, {start:#x}, is no multiple of {MIN_ALIGNMENT}"));
    }
    let native: Arc<dyn NativeAllocation> = native.into();
    let host = native.host_view().filter(|view| view.cached && view.atom.is_none());
    let storage = Storage::foreign(
        device.scheduler(),
        size,
        start,
        Tracker::new(0..0, 1),
        Owner::Other(Box::new(native.clone())),
    );
    let resource =
        Resource::new(Some(View { native, host }), storage, Name::new("buffer", label), device.scheduler());
    Ok(Buffer::new(device, resource, if host.is_some() { Memory::Shared } else { Memory::Device }))
}

impl ExternalMemory {
    pub(super) fn check(&self, device: &Device) -> Result<()> {
        let (Self { allocation_size, offset, size, .. }, info) = (self, device.info());
        let (kind, mut imports, max) =
            (self.handle.kind(), info.features.imports, info.limits.max_buffer_size);
        if info.features.pinning {
            imports = imports.with(HandleKind::HostPointer);
        }
        ensure!(imports.contains(kind), Unsupported, "the device imports no {kind} (it imports: {imports})");
        ensure!(*size > 0, InvalidUsage, "the memory has no bytes");
        ensure!(
            offset.checked_add(*size).is_some_and(|end| end <= *allocation_size),
            InvalidUsage,
            "{size} bytes from {offset} on lie outside the allocation ({allocation_size} bytes)"
        );
        ensure!(*size <= max, InvalidUsage, "{size} bytes exceed the limit max_buffer_size ({max})");
        ensure!(
            offset.is_multiple_of(MIN_ALIGNMENT),
            InvalidUsage,
            "the offset {offset} is no multiple of {MIN_ALIGNMENT}"
        );
        // The kernel checks a dma-buf.
        if kind == HandleKind::OpaqueFd && !device.scheduler().profile.takes_opaque_fd_as_dma_buf {
            let same_card = self.uuid.is_none() || self.uuid == info.uuid;
            ensure!(same_card, Unsupported, "the opaque descriptor comes from another card");
            ensure!(
                device.scheduler().card.may_have_driver(self.driver_uuid),
                Unsupported,
                "the opaque descriptor comes from another driver, or another version, than {}",
                info.driver
            );
        }
        Ok(())
    }
}
