//! The reuse pool, which lets a steady frame loop run with no heap allocation.
//!
//! Fences, buffers' handles, parked work, programs and render passes each have a [`Pool`] of spare values.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::LocalKey;

use crossbeam_queue::ArrayQueue;
use smallvec::SmallVec;

use crate::base::{is_forked, is_ours};

/// The most spare values of one pool that a thread keeps, and the most memory that they may own.
const MAX_LOCAL: usize = 32;
const MAX_LOCAL_BYTES: usize = 4 << 20;
/// The same for the queue that all threads share.
const MAX_SHARED: usize = 1024;
const MAX_SHARED_BYTES: usize = 8 << 20;

/// Spare values, each with the bytes that it owns. A thread uses its own first. What it has no room for goes to a
/// lock-free queue, for the threads that make more values than they drop. Putting a value back never allocates.
pub(crate) struct Pool<T: 'static> {
    local: &'static LocalKey<RefCell<LocalSpares<T>>>,
    shared: OnceLock<ArrayQueue<(T, usize)>>,
    shared_bytes: AtomicUsize,
}

/// One thread's part of a pool, and the sum of its bytes.
pub(crate) struct LocalSpares<T>(SmallVec<[(T, usize); MAX_LOCAL]>, usize);

/// The value of a `static` [`Pool`] of this type.
macro_rules! pool {
    ($type:ty) => {{
        use $crate::base::{LocalSpares, Pool};
        std::thread_local!(static LOCAL: std::cell::RefCell<LocalSpares<$type>> = const { LocalSpares::empty() });
        Pool::new(&LOCAL)
    }};
}

impl<T> LocalSpares<T> {
    pub(crate) const fn empty() -> RefCell<Self> {
        RefCell::new(Self(SmallVec::new_const(), 0))
    }
}

impl<T> Pool<T> {
    pub(crate) const fn new(local: &'static LocalKey<RefCell<LocalSpares<T>>>) -> Self {
        Self { local, shared: OnceLock::new(), shared_bytes: AtomicUsize::new(0) }
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<T> {
        let pop = |local: &RefCell<LocalSpares<T>>| {
            let LocalSpares(values, total) = &mut *local.borrow_mut();
            values.pop().inspect(|(_, bytes)| *total -= bytes)
        };
        self.local.try_with(pop).ok().flatten().or_else(|| self.take_shared()).map(|(value, _)| value)
    }

    fn take_shared(&self) -> Option<(T, usize)> {
        // In a child of `fork`, a thread that is not there may be in the middle of using the queue.
        let queue = (!is_forked()).then(|| self.shared.get_or_init(|| ArrayQueue::new(MAX_SHARED)))?;
        queue.pop().inspect(|(_, bytes)| _ = self.shared_bytes.fetch_sub(*bytes, Ordering::Relaxed))
    }

    /// Keeps `value`, which is empty and owns `bytes` of memory, if there is room.
    #[inline]
    pub(crate) fn put(&self, value: T, bytes: usize) {
        let mut spare = Some((value, bytes));
        // Our own threads retire the work that the application's have made.
        if !is_ours() {
            _ = self.local.try_with(|local| {
                let LocalSpares(values, total) = &mut *local.borrow_mut();
                if values.len() < MAX_LOCAL && *total + bytes <= MAX_LOCAL_BYTES {
                    spare.take().into_iter().for_each(|spare| values.push(spare));
                    *total += bytes;
                }
            });
        }
        if let Some(spare) = spare
            && let Some(queue) = self.shared.get().filter(|_| !is_forked())
            && (self.shared_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_SHARED_BYTES
                || queue.push(spare).is_err())
        {
            self.shared_bytes.fetch_sub(bytes, Ordering::Relaxed);
        }
    }
}

/// A type whose `Arc`s take the memory of earlier ones. [`recycle!`] implements it.
pub(crate) trait Recycle: Send + Sync + 'static {
    /// `Arc::new`, with no allocation if the pool has a spare.
    fn into_arc(self) -> Arc<Self>
    where
        Self: Sized;

    /// Drops this share. If it is the only one, its memory goes to the pool.
    fn recycle(self: Arc<Self>);
}

macro_rules! recycle {
    ($type:ty) => {
        const _: () = {
            use std::mem::MaybeUninit;
            use std::sync::Arc;

            static POOL: $crate::base::Pool<Arc<MaybeUninit<$type>>> = pool!(Arc<MaybeUninit<$type>>);

            impl $crate::base::Recycle for $type {
                fn into_arc(self) -> Arc<Self> {
                    POOL.share(self)
                }

                fn recycle(self: Arc<Self>) {
                    POOL.reclaim(self);
                }
            }
        };
    };
}

/// A pool of `Arc`s that nothing else holds, and whose values have been dropped.
impl<T> Pool<Arc<MaybeUninit<T>>> {
    #[inline]
    pub(crate) fn share(&self, value: T) -> Arc<T> {
        let Some(spare) = self.take() else { return Arc::new(value) };
        // SAFETY: nothing else holds a spare, and its value is written before it is said to have one.
        unsafe {
            Arc::as_ptr(&spare).cast_mut().write(MaybeUninit::new(value));
            spare.assume_init()
        }
    }

    pub(crate) fn reclaim(&self, mut shared: Arc<T>) {
        if Arc::get_mut(&mut shared).is_some() {
            let value = Arc::into_raw(shared).cast_mut();
            // SAFETY: `MaybeUninit<T>` has the layout of `T`, and the spare, which is the only owner, will not drop
            // the value again.
            let spare = unsafe {
                let spare = Arc::from_raw(value.cast::<MaybeUninit<T>>());
                value.drop_in_place();
                spare
            };
            self.put(spare, 0);
        }
    }
}

/// An `Arc` that, if it is the last, leaves its memory to its type's pool.
pub(crate) struct Recycled<T: Recycle + ?Sized>(ManuallyDrop<Arc<T>>);

impl<T: Recycle> Recycled<T> {
    pub(crate) fn new(value: T) -> Self {
        value.into_arc().into()
    }
}

impl<T: Recycle + ?Sized> From<Arc<T>> for Recycled<T> {
    fn from(shared: Arc<T>) -> Self {
        Self(ManuallyDrop::new(shared))
    }
}

impl<T: Recycle + ?Sized> Clone for Recycled<T> {
    fn clone(&self) -> Self {
        Arc::clone(self).into()
    }
}

impl<T: Recycle + ?Sized> Deref for Recycled<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

impl<T: Recycle + ?Sized> Drop for Recycled<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let shared = unsafe { ManuallyDrop::take(&mut self.0) };
        if Arc::strong_count(&shared) == 1 {
            shared.recycle();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Link(#[expect(dead_code)] Arc<()>, #[expect(dead_code)] Option<Recycled<Link>>);
    recycle!(Link);

    #[test]
    fn the_last_holder_drops_the_value_once_and_leaves_its_memory() {
        let token = Arc::new(());
        let outer = Recycled::new(Link(token.clone(), Some(Recycled::new(Link(token.clone(), None)))));
        let (address, other) = (Arc::as_ptr(&outer), outer.clone());
        drop(outer);
        assert_eq!(Arc::strong_count(&token), 3);
        drop(other);
        assert_eq!(Arc::strong_count(&token), 1);
        assert_eq!(Arc::as_ptr(&Link(token, None).into_arc()), address);
    }

    #[test]
    fn memory_that_a_weak_reference_points_to_is_not_used_again() {
        let link = Recycled::new(Link(Arc::new(()), None));
        let weak = Arc::downgrade(&link);
        drop(link);
        let next = Recycled::new(Link(Arc::new(()), None));
        assert!(weak.upgrade().is_none() && Arc::as_ptr(&next) != weak.as_ptr());
    }

    #[test]
    fn what_one_thread_has_no_room_for_serves_another_up_to_the_limits() {
        static POOL: Pool<u8> = pool!(u8);
        assert_eq!(POOL.take(), None);
        for (count, bytes, shared) in [(MAX_SHARED + 40, 0, MAX_SHARED), (20, 1 << 20, 8), (4, 1 << 20, 0)] {
            std::thread::spawn(move || (0..count).for_each(|_| POOL.put(7, bytes))).join().unwrap();
            assert_eq!(std::iter::from_fn(|| POOL.take()).count(), shared);
        }
    }
}
