//! Counts the heap allocations that this crate makes while it submits.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rhi_core::{CommandList, Dispatch, Memory, Result};

use crate::{kernels, open};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does the work, and the count needs no memory of its own.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as for `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub(crate) fn a_warm_stream_allocates_nothing_for_a_longer_list() -> Result<()> {
    let device = open("")?;
    let (kernel, stream) = (kernels::saxpy(&device)?, device.stream()?);
    let buffer = device.allocate(4096, Memory::Device)?;
    let part = |index: u64| buffer.slice(index * 256..(index + 1) * 256);
    let mut short = device.command_list();
    short.copy(part(0), part(1))?;
    let mut long = device.command_list().with_label("long");
    let count = |list: &CommandList| {
        let before = ALLOCATIONS.get();
        stream.submit(list).and_then(|fence| fence.wait()).map(|()| ALLOCATIONS.get() - before)
    };
    // The long list is recorded anew each time, or its command buffer would only be run again.
    let mut both = || -> Result<[usize; 2]> {
        long.clear();
        for round in 0..100u32 {
            long.copy(part(0), part(1))?;
            long.fill(buffer.slice(257..505), 0x0102_0304_0506_0708_u64)?;
            let dispatch = Dispatch::new(&kernel, [1; 3]).buffer(part(0)).buffer(part(0)).buffer(part(1));
            long.dispatch_with(&dispatch.constants(&(round % 64)))?;
        }
        Ok([count(&short)?, count(&long)?])
    };
    // A stream takes a second recording whenever it first finds another thread emptying the one that it has. Each
    // warms up in three rounds, since its bump allocator keeps only its last block.
    let rounds: Vec<[usize; 2]> = (0..64).map(|_| both()).collect::<Result<_>>()?;
    let allocating = rounds.iter().filter(|counts| **counts != [0, 0]).count();
    assert!((1..=12).contains(&allocating), "allocations of the short and the long list: {rounds:?}");
    Ok(())
}
