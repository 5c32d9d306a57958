//! Host memory for a driver's commands.
//!
//! Older lavapipes call `malloc` several times for each command, which is most of what encoding costs there. Given
//! an allocator with their command pool, they call that instead.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use ash::vk;
use bumpalo::Bump;

/// A bump allocator behind `VkAllocationCallbacks`, for one command pool. It needs no lock: Vulkan calls it only
/// inside calls on that pool, which are externally synchronised, and on their thread.
pub(super) struct HostAllocator(NonNull<State>);

// SAFETY: it owns its state, which `&self` only gives the address of.
unsafe impl Send for HostAllocator {}

#[derive(Default)]
struct State {
    bump: Bump,
    /// The allocations from `bump` that have not been freed.
    live: usize,
    /// Commands are being recorded. What is allocated at other times may live as long as the pool.
    is_open: bool,
}

/// Stands just before each allocation.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Header {
    size: usize,
    /// From the start of the block to the allocation, which is also the block's alignment.
    offset: u32,
    in_bump: bool,
}

impl HostAllocator {
    pub(super) fn new() -> Self {
        Self(NonNull::from(Box::leak(Box::default())))
    }

    /// They are valid for as long as the allocator lives.
    pub(super) fn callbacks(&self) -> vk::AllocationCallbacks<'static> {
        vk::AllocationCallbacks::default()
            .user_data(self.0.as_ptr().cast())
            .pfn_allocation(Some(allocate))
            .pfn_reallocation(Some(reallocate))
            .pfn_free(Some(free))
    }

    fn state(&mut self) -> &mut State {
        // SAFETY: the state is this allocator's, and no command on the pool is running.
        unsafe { self.0.as_mut() }
    }

    /// Serves the commands that follow, if the driver has freed all of the last ones. So it never grows for ever.
    pub(super) fn open(&mut self) {
        let state = self.state();
        state.is_open = state.live == 0;
        if state.is_open {
            state.bump.reset();
        }
    }

    pub(super) fn close(&mut self) {
        self.state().is_open = false;
    }
}

impl Drop for HostAllocator {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and its pool has been destroyed.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

fn block(size: usize, offset: u32) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(offset as usize)?, offset as usize).ok()
}

/// # Safety
/// As for all three: `state` is an allocator's, which nothing else is using.
unsafe extern "system" fn allocate(
    state: *mut c_void,
    size: usize,
    alignment: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    let state = unsafe { &mut *state.cast::<State>() };
    let offset = u32::try_from(alignment.max(size_of::<Header>())).unwrap_or(0);
    let start = block(size, offset).and_then(|layout| match state.is_open {
        true => state.bump.try_alloc_layout(layout).ok().inspect(|_| state.live += 1),
        // SAFETY: the layout is not empty, since it has room for the header.
        false => NonNull::new(unsafe { alloc::alloc(layout) }),
    });
    // SAFETY: the block has `offset` bytes before the allocation, and those end aligned for a header.
    start.map_or(ptr::null_mut(), |start| unsafe {
        let memory = start.add(offset as usize);
        memory.cast::<Header>().sub(1).write(Header { size, offset, in_bump: state.is_open });
        memory.as_ptr().cast()
    })
}

/// # Safety
/// `old` is null, or a live allocation of this allocator.
unsafe extern "system" fn reallocate(
    state: *mut c_void,
    old: *mut c_void,
    size: usize,
    alignment: usize,
    scope: vk::SystemAllocationScope,
) -> *mut c_void {
    // SAFETY: the caller vouches for the state and for `old`, whose header has its size. The two do not overlap.
    unsafe {
        let new = if size == 0 { ptr::null_mut() } else { allocate(state, size, alignment, scope) };
        if !old.is_null() && !new.is_null() {
            new.cast::<u8>()
                .copy_from_nonoverlapping(old.cast(), size.min(old.cast::<Header>().sub(1).read().size));
        }
        if size == 0 || !new.is_null() {
            free(state, old);
        }
        new
    }
}

/// # Safety
/// `memory` is null, or a live allocation of this allocator.
unsafe extern "system" fn free(state: *mut c_void, memory: *mut c_void) {
    if memory.is_null() {
        return;
    }
    // SAFETY: the caller vouches for both, and the header says how the block was made.
    unsafe {
        let Header { size, offset, in_bump } = memory.cast::<Header>().sub(1).read();
        if in_bump {
            (*state.cast::<State>()).live -= 1;
        } else if let Some(layout) = block(size, offset) {
            alloc::dealloc(memory.cast::<u8>().sub(offset as usize), layout);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCOPE: vk::SystemAllocationScope = vk::SystemAllocationScope::OBJECT;

    #[test]
    fn memory_is_aligned_keeps_its_bytes_and_is_reused_only_once_all_of_it_is_free() {
        let mut host_allocator = HostAllocator::new();
        let state = host_allocator.callbacks().p_user_data;
        // SAFETY: the state is the allocator's, each pointer is used within its size, and each is freed once.
        unsafe {
            let lasting = allocate(state, 3, 256, SCOPE);
            lasting.cast::<[u8; 3]>().write([1, 2, 3]);
            host_allocator.open();
            let first = allocate(state, 8, 8, SCOPE);
            let moved = reallocate(state, lasting, 100, 256, SCOPE);
            assert!(moved.addr().is_multiple_of(256) && moved.cast::<[u8; 3]>().read() == [1, 2, 3]);
            assert!(allocate(state, usize::MAX, 8, SCOPE).is_null());
            free(state, first);
            host_allocator.close();

            host_allocator.open();
            assert!(!host_allocator.state().is_open);
            assert!(reallocate(state, moved, 0, 256, SCOPE).is_null());
            host_allocator.open();
            let again = allocate(state, 8, 8, SCOPE);
            free(state, again);
            host_allocator.open();
            assert!(host_allocator.state().is_open && allocate(state, 8, 8, SCOPE) == again);
        }
    }
}
