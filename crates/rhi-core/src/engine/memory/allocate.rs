//! Giving buffers memory: from the cache, from a dropped buffer in stream order, or from the driver.
//!
//! A compute engine drops a temporary while its stream still uses it, and makes the next at once. That new buffer only
//! reserves the old one's block, and is bound at its first use. If that use is on the same stream and may write every
//! byte, it keeps the block: the use comes after the old work anyway, and all later ones come after it. Any other first
//! use gets idle memory instead. So reuse adds no wait.

use std::mem;
use std::sync::Arc;

use crate::base::{ByteSet, Footprint, Name, Recycled, Result, keep_headroom, without_blocking};
use crate::contract::{AllocationRequest, Memory};
use crate::engine::{
    Block, DroppedBuffer, Fence, MAX_DROPPED_BYTES, Owner, Predecessor, Resource, Reusable, Scheduler, State,
    Storage, Tracker, View,
};

impl Scheduler {
    /// A new buffer's memory, which reads as zeros. It is bound at once unless `may_reserve`.
    pub(crate) fn allocate(
        self: &Arc<Self>,
        request: AllocationRequest,
        name: Name,
        may_reserve: bool,
    ) -> Result<Arc<Resource>> {
        let (size, class) = (request.size, self.heap.class_of(request));
        self.heap.dropped.catch_up();
        let cached = (!self.heap.dropped.is_full()).then(|| self.heap.take_cached(&class)).flatten();
        if let Some(reservation) =
            (cached.is_none() && may_reserve).then(|| self.heap.dropped.reserve(&class, None)).flatten()
        {
            let mut tracker = Tracker::new(0..size, 1);
            tracker.predecessor = Some(Box::new(reservation));
            return Ok(Resource::new(None, Storage::new(self, size, tracker, Owner::Unbound), name, self));
        }
        let (block, is_zeroed) =
            cached.map_or_else(|| self.idle_block(&class), |block| Ok((block, false)))?;
        block.assign(size, name.label());
        let view = View::of(&block);
        let atom = view.host.and_then(|view| view.atom);
        // A later clear of part of an atom could collide with a flush of the rest, so that is never left.
        let tracker =
            Tracker::new(if is_zeroed || atom.is_some() { 0..0 } else { 0..size }, atom.unwrap_or(1));
        let resource =
            Resource::new(Some(view), Storage::new(self, size, tracker, Owner::Heap(block)), name, self);
        if atom.is_some() && !is_zeroed {
            // SAFETY: the view covers `size` bytes, and nothing else knows the buffer yet.
            unsafe { resource.begin_host_access(0..size)?.write_bytes(0, size as usize) };
            resource.end_host_write(0..size)?;
        }
        Ok(resource)
    }

    /// A block that no work uses, and whether it is all zeros.
    fn idle_block(&self, class: &AllocationRequest) -> Result<(Recycled<Block>, bool)> {
        self.throttle_allocation();
        if let Some(block) = self.heap.take_cached(class) {
            return Ok((block, false));
        }
        let native = self.with_room(|| self.native.allocate(class).and_then(keep_headroom))?;
        let is_zeroed = native.starts_zeroed();
        Ok((self.heap.adopt(native, class), is_zeroed))
    }

    /// Keeps a loop that allocates, submits and drops from outrunning the device.
    pub(crate) fn throttle_allocation(&self) {
        self.heap.dropped.wait_until(MAX_DROPPED_BYTES, State::External);
        self.frees().throttle();
    }
}

impl View {
    fn of(block: &Block) -> Self {
        // Device memory that is not coherent is staged, so that its bytes are ordered one by one.
        let host = block
            .native()
            .host_view()
            .filter(|view| block.class.memory != Memory::Device || view.atom.is_none());
        Self { native: block.native().clone(), host }
    }
}

impl Resource {
    /// Gives the buffer idle memory, unless it is bound already. This waits for no work.
    ///
    /// With none to be had, the buffer keeps the reserved block and its uses wait. If that wait would be for an event,
    /// they are refused instead.
    #[inline]
    pub(crate) fn bind(&self) -> &View {
        self.view().unwrap_or_else(|| self.bind_to_idle())
    }

    #[cold]
    fn bind_to_idle(&self) -> &View {
        let (heap, tracker) = (&self.scheduler.heap, &self.storage.tracker);
        let busy = |it: &Predecessor| (it.reserved.is_some() && !it.dropped.is_idle()).then_some(it.wanted);
        let wanted = tracker.lock().predecessor.as_deref().and_then(busy);
        let idle = wanted.and_then(|class| {
            without_blocking("binding a buffer", || self.scheduler.idle_block(&class).ok())
        });
        // The tracker has been made for memory that is coherent.
        let mut idle = idle.filter(|(block, _)| View::of(block).host.is_none_or(|view| view.atom.is_none()));
        let (mut tracker, mut unused) = (tracker.lock(), None);
        if let Some((block, is_zeroed)) = idle.take_if(|_| !self.is_bound()) {
            unused = tracker.predecessor.take();
            if is_zeroed {
                tracker.take_fresh(None);
            }
            self.set_block(block);
        } else if let Some(block) = tracker.predecessor.as_mut().and_then(|it| it.reserved.take()) {
            self.set_block(block);
        }
        drop(tracker);
        if let Some(unused) = unused {
            heap.dropped.add(unused.dropped);
            heap.dropped.note_overdraft();
        }
        self.view().expect("a buffer has a view unless it has a reservation")
    }

    /// Binds the buffer ahead of its use, unless that can keep a reserved block. If the use is a submission, `writer` is
    /// its stream and the bytes that it may write.
    #[inline]
    pub(crate) fn prepare_for(&self, writer: Option<(u64, &ByteSet)>) {
        let stream =
            || writer.filter(|(_, writes)| writes.covers(&(0..self.storage.size))).map(|(stream, _)| stream);
        if !self.is_bound() && !stream().is_some_and(|stream| self.reserve_on(stream)) {
            self.bind_to_idle();
        }
    }

    /// Whether the reserved block is one of `stream`, if need be after an exchange.
    fn reserve_on(&self, stream: u64) -> bool {
        let (dropped, mut tracker) = (&self.scheduler.heap.dropped, self.storage.tracker.lock());
        let Some(own) = tracker.predecessor.as_deref_mut().filter(|it| it.reserved.is_some()) else {
            return false;
        };
        if own.dropped.stream() == Some(stream) {
            return true;
        }
        let Some(other) = dropped.reserve(&own.wanted, Some(stream)) else { return false };
        let unused = mem::replace(own, other);
        drop(tracker);
        dropped.add(unused.dropped);
        true
    }

    /// For a use that has taken its place after the predecessor's work.
    pub(crate) fn keep_reserved(&self, tracker: &mut Tracker, footprint: &Footprint) {
        tracker
            .predecessor
            .as_mut()
            .and_then(|it| it.reserved.take())
            .into_iter()
            .for_each(|block| self.set_block(block));
        tracker
            .predecessor
            .take_if(|it| it.dropped.is_idle() || footprint.writes.covers(&(0..self.storage.size)));
    }

    /// The caller holds the tracker's lock.
    fn set_block(&self, block: Recycled<Block>) {
        block.assign(self.storage.size, self.name.label());
        self.late_view.get_or_init(|| Box::new(View::of(&block)));
        *self.storage.owner.lock() = Some(Owner::Heap(block));
    }

    /// Notes that the application has dropped a handle of this memory. After the `last`, no new work can use it.
    pub(crate) fn note_dropped(&self, is_last: bool) {
        let tracker = self.storage.tracker.lock();
        let users = tracker.unfinished(false);
        if users.is_empty() {
            return;
        }
        let stream = tracker.last_stream();
        drop(tracker);
        users.iter().for_each(Fence::flush);
        let stream = stream.filter(|_| is_last && self.granularity() == 1 && !self.storage.imports.any());
        let block = stream.and_then(|_| match &*self.storage.owner.lock() {
            Some(Owner::Heap(block)) if !block.class.exportable && block.native().is_reusable() => {
                Some((block.class, Arc::downgrade(block)))
            }
            _ => None,
        });
        // A device whose reads may stray needs all of a new buffer cleared at once.
        let strays =
            || self.scheduler.native.graphics().is_some_and(|it| it.stray_reach(self.native()).is_some());
        let reusable = stream.zip(block).filter(|_| !strays()).map(|(stream, (class, block))| Reusable {
            stream,
            class,
            block,
        });
        self.scheduler.heap.dropped.add(DroppedBuffer { users, size: self.storage.size, reusable });
    }
}
