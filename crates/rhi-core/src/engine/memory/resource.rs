//! A piece of memory, and one device's view of it. Neither keeps a [`Device`](crate::Device) alive.

use std::any::Any;
use std::mem::{self};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::imports::Imports;
use crate::base::sync::{Mutex, rank};
use crate::base::{
    ErrorKind, Footprint, FreeQueue, MAX_SLEEP, Name, Recycle, Recycled, Region, Result, Shape, copy_bytes,
    is_forked, poll_interrupt, unique_id,
};
use crate::contract::{
    AsResource, BASE_ALIGNMENT, ExternalMemory, HandleKind, HostView, NativeAllocation, Program,
    ProgramResource, ResourceRef, Span,
};
use crate::engine::{Availability, Block, Counted, Fences, Poison, Scheduler, Tracker};

/// A piece of memory. All aliases share it, and with it their order.
pub(crate) struct Storage {
    pub(crate) id: u64,
    pub(crate) size: u64,
    /// The first byte lies at a multiple of this power of two.
    pub(crate) alignment: u64,
    pub(crate) tracker: Mutex<Tracker, rank::Tracker>,
    pub(crate) poison: Poison,
    pub(crate) availability: Availability,
    pub(super) imports: Imports,
    /// `None` only inside `drop`.
    pub(super) owner: Mutex<Option<Owner>, rank::Owner>,
    pub(super) frees: Arc<FreeQueue>,
}

/// What frees a storage's memory, by being dropped.
#[expect(dead_code, reason = "the fields are there to be dropped")]
pub(crate) enum Owner {
    Heap(Recycled<Block>),
    /// The buffer has not been [bound](Resource::bind), and its tracker has the reservation.
    Unbound,
    Image(Arc<dyn NativeAllocation>, Option<Counted>),
    Other(Box<dyn Send + Sync>),
}

recycle!(Storage);

impl Storage {
    pub(crate) fn new(device: &Scheduler, size: u64, tracker: Tracker, owner: Owner) -> Arc<Self> {
        Self::foreign(device, size, 0, tracker, owner)
    }

    /// Memory that is only as aligned as `start`.
    pub(crate) fn foreign(
        device: &Scheduler,
        size: u64,
        start: u64,
        tracker: Tracker,
        owner: Owner,
    ) -> Arc<Self> {
        let alignment = 1 << (start | BASE_ALIGNMENT).trailing_zeros();
        let (poison, availability, imports) = Default::default();
        Self {
            id: unique_id(),
            size,
            alignment,
            tracker: Mutex::new(tracker),
            poison,
            availability,
            imports,
            owner: Mutex::new(Some(owner)),
            frees: device.frees().clone(),
        }
        .into_arc()
    }

    /// Initialised host memory that `owner` keeps alive.
    pub(crate) fn of_host(device: &Scheduler, size: u64, owner: impl Send + Sync + 'static) -> Arc<Self> {
        Self::new(device, size, Tracker::new(0..0, 1), Owner::Other(Box::new(owner)))
    }
}

impl Drop for Storage {
    /// The memory stops counting as in use at once, however long freeing it takes.
    fn drop(&mut self) {
        let (mut imports, mut owner) = (mem::take(&mut self.imports), self.owner.get_mut().take());
        match &mut owner {
            // The block goes to the cache, or else frees itself in the same way.
            Some(Owner::Heap(_)) if !is_forked() && !imports.any_mut() => return,
            Some(Owner::Unbound) if !is_forked() => return,
            Some(Owner::Heap(block)) => block.count(0),
            Some(Owner::Image(_, counted)) => *counted = None,
            _ => {}
        }
        // The imports go before the memory that they point into.
        self.frees.free((imports, owner), self.size);
    }
}

/// A storage as one device sees it. Submitted work keeps these alive.
pub(crate) struct Resource {
    /// `None` for a buffer that is [bound](Self::bind) late, which then has the other.
    view: Option<View>,
    pub(super) late_view: std::sync::OnceLock<Box<View>>,
    pub(crate) name: Name,
    pub(crate) storage: Recycled<Storage>,
    pub(crate) scheduler: Arc<Scheduler>,
    /// The resource that this is an import of.
    origin: Option<Arc<Resource>>,
}

recycle!(Resource);

/// Memory as a device and the host reach it.
pub(crate) struct View {
    pub(crate) native: Arc<dyn NativeAllocation>,
    /// For an import, this is the origin's.
    pub(crate) host: Option<HostView>,
}

impl Drop for Resource {
    fn drop(&mut self) {
        match self.view.take().or_else(|| self.late_view.take().map(|view| *view)) {
            // The storage holds it too, unless it is an import whose device has been dropped.
            Some(View { native, .. }) if Arc::strong_count(&native) == 1 => {
                self.scheduler.frees().free((native, self.storage.clone(), self.origin.take()), 0);
            }
            None if !is_forked() => {
                let unused = self.storage.tracker.lock().predecessor.take();
                unused.into_iter().for_each(|unused| self.scheduler.heap.dropped.add(unused.dropped));
            }
            _ => {}
        }
    }
}

impl ProgramResource for Resource {
    fn name(&self) -> &Name {
        &self.name
    }

    fn native(&self) -> &dyn NativeAllocation {
        self.native()
    }

    fn host(&self) -> Option<HostView> {
        self.host()
    }
}

impl AsResource for Arc<Resource> {
    #[inline]
    fn id(&self) -> u64 {
        self.storage.id
    }

    fn to_ref(&self) -> ResourceRef {
        ResourceRef { id: self.id(), resource: (self.clone() as Arc<dyn ProgramResource>).into() }
    }
}

impl Resource {
    /// Without a `view`, memory is bound at the first use.
    pub(crate) fn new(
        view: Option<View>,
        storage: Arc<Storage>,
        name: Name,
        scheduler: &Arc<Scheduler>,
    ) -> Arc<Self> {
        Self {
            view,
            late_view: Default::default(),
            storage: storage.into(),
            name,
            scheduler: scheduler.clone(),
            origin: None,
        }
        .into_arc()
    }

    /// The resource behind a program's share.
    #[inline]
    pub(crate) fn of(share: &ResourceRef) -> &Self {
        (&**share as &dyn Any).downcast_ref().expect("no other type is a program's resource")
    }

    /// This resource, which is an origin, as the device of `scheduler` has imported it.
    pub(crate) fn seen_by(
        self: &Arc<Self>,
        native: Arc<dyn NativeAllocation>,
        scheduler: &Arc<Scheduler>,
    ) -> Arc<Self> {
        let (name, storage, scheduler) = (self.name.clone(), self.storage.clone(), scheduler.clone());
        Self {
            view: Some(View { native, host: self.host() }),
            late_view: Default::default(),
            name,
            storage,
            scheduler,
            origin: Some(self.clone()),
        }
        .into_arc()
    }

    #[inline]
    pub(crate) fn host(&self) -> Option<HostView> {
        self.bind().host
    }

    #[inline(always)]
    pub(super) fn view(&self) -> Option<&View> {
        self.view.as_ref().or_else(|| self.late_view.get().map(|view| &**view))
    }

    /// As [`host`](Self::host), but `None` for a buffer that has not been bound.
    #[inline]
    pub(crate) fn bound_host(&self) -> Option<HostView> {
        self.view()?.host
    }

    #[inline]
    pub(crate) fn is_bound(&self) -> bool {
        self.view().is_some()
    }

    /// The memory as its own device sees it. Imports, exports and flushes all start there.
    pub(crate) fn origin(self: &Arc<Self>) -> &Arc<Self> {
        self.origin.as_ref().unwrap_or(self)
    }

    /// A descriptor of an origin's memory.
    pub(crate) fn export(&self, kind: HandleKind) -> Result<ExternalMemory> {
        let exported = self.scheduler.status.call(|| self.native().export(kind));
        // The importer, who may see this error, is not lost with the exporter.
        let mut memory = exported.map_err(|cause| match cause.kind() {
            ErrorKind::DeviceLost => error!(Driver, "{cause}"),
            _ => cause,
        })?;
        let card = &self.scheduler.card;
        (memory.tiled, memory.uuid, memory.driver_uuid) =
            (self.native().is_image(), card.uuid, card.driver_uuid);
        if !memory.tiled {
            memory.size = self.storage.size;
        }
        Ok(memory)
    }

    fn sync_caches(&self, sync: impl FnOnce(&dyn NativeAllocation) -> Result<()>) -> Result<()> {
        let origin = self.origin.as_deref().unwrap_or(self);
        origin.scheduler.status.call(|| sync(origin.native()))
    }

    pub(crate) fn granularity(&self) -> u64 {
        self.bound_host().and_then(|view| view.atom).unwrap_or(1)
    }

    pub(crate) fn native(&self) -> &dyn NativeAllocation {
        self.bind().native.as_ref()
    }

    /// Whether the host can read the memory in place, at speed.
    #[inline]
    pub(crate) fn is_host_readable(&self) -> bool {
        self.host().is_some_and(|view| view.cached)
    }

    /// The unfinished work on the memory.
    pub(crate) fn users(&self) -> Fences {
        self.storage.tracker.lock().unfinished(false)
    }

    /// Blocks until the work so far that `footprint` would come after has ended, well or not.
    pub(crate) fn wait_for_conflicts(&self, footprint: &Footprint) -> Result<()> {
        let earlier: Fences = self.storage.tracker.lock().conflicts(footprint).cloned().collect();
        for fence in &earlier {
            fence.flush();
            // Cancelled work has an outcome before the work ahead of it has ended.
            while !fence.has_ended() && !fence.is_lost() {
                self.scheduler.status.check_alive().and_then(|()| poll_interrupt())?;
                fence.pause_unless(fence.state(), MAX_SLEEP, || fence.is_lost());
            }
        }
        self.scheduler.status.check_alive()
    }

    /// The buffer's first byte, for the host to read or write `range`, which it has claimed. A write
    /// needs this too: flushing an atom that it covers in part would bring back stale bytes.
    #[inline]
    pub(crate) fn begin_host_access(&self, range: Range<u64>) -> Result<NonNull<u8>> {
        let view = self.host().ok_or_else(|| error!(Unsupported, "the host cannot reach {}", self.name))?;
        if view.atom.is_some() && !range.is_empty() {
            self.sync_caches(|native| native.invalidate(range))?;
        }
        Ok(view.start)
    }

    #[inline]
    pub(crate) fn end_host_write(&self, range: Range<u64>) -> Result<()> {
        if self.host().is_some_and(|view| view.atom.is_some()) && !range.is_empty() {
            self.sync_caches(|native| native.flush(range))?;
        }
        Ok(())
    }

    /// Runs `access`, with the buffer's first byte, for a box that the host has claimed. The bytes
    /// between its rows are not claimed, so they are neither invalidated nor flushed.
    pub(crate) fn with_host_region<R>(
        &self,
        region: &Region,
        writes: bool,
        access: impl FnOnce(NonNull<u8>) -> R,
    ) -> Result<R> {
        let incoherent = self.host().is_some_and(|view| view.atom.is_some());
        let rows = || incoherent.then(|| region.as_region().rows()).into_iter().flatten();
        rows().try_for_each(|row| self.begin_host_access(row).map(drop))?;
        let result = access(self.begin_host_access(0..0)?);
        rows().filter(|_| writes).try_for_each(|row| self.end_host_write(row)).map(|()| result)
    }

    /// The `u32`s of a span of `program` that the host reaches.
    ///
    /// # Safety
    /// The span has been written, and nothing writes it meanwhile.
    pub(crate) unsafe fn read_words(program: &Program, span: Span) -> Result<Vec<u32>> {
        let start = Self::of(&program.table.entry(span.slot).resource).begin_host_access(span.range())?;
        // SAFETY: a span lies in its buffer, and the caller vouches for its bytes.
        let bytes = unsafe {
            std::slice::from_raw_parts(start.add(span.offset as usize).as_ptr(), span.len as usize)
        };
        Ok(bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect())
    }

    /// Copies `bytes` to `offset`.
    ///
    /// # Safety
    /// The range lies in the buffer, and nothing else uses it meanwhile.
    pub(crate) unsafe fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let range = offset..offset + bytes.len() as u64;
        let start = self.begin_host_access(range.clone())?;
        // SAFETY: the caller vouches for the range, so `bytes`, which is borrowed, is not part of it.
        unsafe { copy_bytes(bytes.as_ptr(), start.add(offset as usize).as_ptr(), bytes.len()) };
        self.end_host_write(range)
    }
}
