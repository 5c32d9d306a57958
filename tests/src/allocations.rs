//! Counting a thread's heap allocations, and the program's bytes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Verdict, require};

thread_local! {
    static COUNT: Cell<u64> = const { Cell::new(0) };
}

static LIVE: AtomicUsize = AtomicUsize::new(0);
static TOTAL: AtomicUsize = AtomicUsize::new(0);

/// The system's allocator, with a count. The cases that count allocations are unsupported in a program whose
/// `#[global_allocator]` is another.
#[derive(Clone, Copy, Debug, Default)]
pub struct CountingAllocator;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        counted(unsafe { System.alloc(layout) }, 0, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size())
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { System.realloc(old, layout, size) }, layout.size(), size)
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(old, layout) }
    }
}

fn counted(start: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    COUNT.set(COUNT.get() + 1);
    TOTAL.fetch_add(1, Ordering::Relaxed);
    if !start.is_null() {
        LIVE.fetch_add(size.wrapping_sub(old_size), Ordering::Relaxed);
    }
    start
}

/// The bytes that the program's own Rust code has allocated and not freed. 0 under another allocator.
pub(crate) fn live_bytes() -> u64 {
    LIVE.load(Ordering::Relaxed) as u64
}

/// How often any thread has allocated so far.
pub(crate) fn total() -> u64 {
    TOTAL.load(Ordering::Relaxed) as u64
}

/// How often this thread allocates during `work`.
pub(crate) fn count(work: impl FnOnce() -> Verdict) -> Verdict<u64> {
    let probe = COUNT.get();
    drop(black_box(Box::new(0u8)));
    let before = COUNT.get();
    require(before > probe, "the program's allocator does not count")?;
    work().map(|()| COUNT.get() - before)
}
