//! An application's own context, streams, events and memory, with handles as the backend takes them.

use std::cell::RefCell;
#[cfg(target_os = "linux")]
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crossrhi::Device;
use crossrhi::cuda::{self, AdoptDesc};

use super::raw::{self, Primary, call};
use crate::Verdict;
use crate::check::eventually;

const NON_BLOCKING: u32 = 1;
const NOT_READY: u32 = 600;

/// A context, current on this thread. Dropping it destroys all that it made, and asserts that this was still there.
pub(super) struct Engine {
    pub(super) context: u64,
    /// Each object, and the function that destroys it.
    objects: RefCell<Vec<(&'static str, u64)>>,
    /// How many of the devices that have adopted the context still use it.
    lent: Arc<AtomicU32>,
    primary: Option<Primary>,
}

impl Engine {
    pub(super) fn new(card: i32, primary: bool) -> Self {
        let primary = primary.then(|| Primary::enter(card));
        if primary.is_none() {
            // SAFETY: a context is a pointer, which goes to a temporary.
            unsafe {
                call!(cuInit(0 => u32));
                call!(cuCtxCreate_v2(&mut 0 => *mut u64, 0 => u32, card => i32));
            }
        }
        Self { context: raw::current() as u64, objects: RefCell::default(), lent: Arc::default(), primary }
    }

    pub(super) fn adopt(&self) -> Verdict<Device> {
        let lent = self.lent.clone();
        lent.fetch_add(1, Ordering::SeqCst);
        let desc = AdoptDesc::new(self.context).on_release(move || _ = lent.fetch_sub(1, Ordering::SeqCst));
        // SAFETY: dropping the engine waits for the callback.
        Ok(unsafe { cuda::adopt(desc) }?)
    }

    pub(super) fn is_lent(&self) -> bool {
        self.lent.load(Ordering::SeqCst) != 0
    }

    fn make(&self, destroyer: &'static str, create: impl FnOnce(*mut u64)) -> u64 {
        let mut handle = 0;
        create(&raw mut handle);
        self.objects.borrow_mut().push((destroyer, handle));
        handle
    }

    pub(super) fn stream(&self) -> u64 {
        // SAFETY: the pointer is to a handle.
        self.make("cuStreamDestroy_v2", |out| unsafe {
            call!(cuStreamCreate(out => *mut u64, NON_BLOCKING => u32))
        })
    }

    pub(super) fn event(&self) -> u64 {
        // SAFETY: the pointer is to a handle.
        self.make("cuEventDestroy_v2", |out| unsafe { call!(cuEventCreate(out => *mut u64, 0 => u32)) })
    }

    /// Device memory that holds `bytes`.
    pub(super) fn memory(&self, bytes: &[u8]) -> u64 {
        // SAFETY: the pointer is to an address.
        let allocate = |out| unsafe { call!(cuMemAlloc_v2(out => *mut u64, bytes.len() => usize)) };
        let address = self.make("cuMemFree_v2", allocate);
        // SAFETY: the allocation has the room.
        unsafe {
            call!(cuMemcpyHtoD_v2(address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize));
            call!(cuStreamSynchronize(0 => u64));
        }
        address
    }

    pub(super) fn managed(&self, size: usize) -> u64 {
        // SAFETY: the pointer is to an address. The flag attaches it globally.
        self.make("cuMemFree_v2", |out| unsafe {
            call!(cuMemAllocManaged(out => *mut u64, size => usize, 1 => u32))
        })
    }

    pub(super) fn pinned(&self, size: usize) -> u64 {
        // SAFETY: the pointer is to an address.
        self.make("cuMemFreeHost", |out| unsafe { call!(cuMemAllocHost_v2(out => *mut u64, size => usize)) })
    }

    /// Lends `work` a reservation of which only the first half is mapped: its address, and that half's size.
    pub(super) fn with_half_mapped<R>(&self, card: i32, work: impl FnOnce(u64, u64) -> R) -> R {
        // Pinned memory with no handle type on the device `card`, and read-write access for that.
        let (properties, access) = ([1, 1 | (card as u64) << 32, 0, 0], [1, card, 3]);
        let (mut size, mut handle, mut address) = (0, 0, 0);
        // SAFETY: the arrays have the structures' layouts, and the other pointers are to locals.
        unsafe {
            call!(cuMemGetAllocationGranularity(&mut size => *mut u64, &properties => &[u64; 4], 0 => u32));
            call!(cuMemCreate(&mut handle => *mut u64, size => u64, &properties => &[u64; 4], 0 => u64));
            call!(cuMemAddressReserve(&mut address => *mut u64, 2 * size => u64, size => u64, 0 => u64, 0 => u64));
            call!(cuMemMap(address => u64, size => u64, 0 => u64, handle => u64, 0 => u64));
            call!(cuMemRelease(handle => u64));
            call!(cuMemSetAccess(address => u64, size => u64, &access => &[i32; 3], 1 => usize));
        }
        let result = work(address, size);
        // SAFETY: this undoes the above, once no work is left.
        unsafe {
            call!(cuCtxSynchronize());
            call!(cuMemUnmap(address => u64, size => u64));
            call!(cuMemAddressFree(address => u64, 2 * size => u64));
        }
        result
    }

    /// `len` bytes at `address`, after all work in `stream`.
    pub(super) fn read(&self, address: u64, len: usize, stream: u64) -> Vec<u8> {
        let mut bytes = vec![0; len];
        // SAFETY: the vector has the room and outlives the copy, and the driver checks the rest.
        unsafe {
            call!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr() => *mut u8, address => u64, len => usize, stream => u64));
            call!(cuStreamSynchronize(stream => u64));
        }
        bytes
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        eventually("the context is given back", || !self.is_lent());
        // SAFETY: each function takes one handle, which is the engine's own, and nothing uses it any more.
        unsafe {
            call!(cuCtxSynchronize());
            self.objects
                .take()
                .into_iter()
                .for_each(|(destroyer, handle)| assert_eq!(raw::with_handle(destroyer, handle), 0));
            if self.primary.is_none() {
                call!(cuCtxDestroy_v2(self.context => u64));
            }
        }
    }
}

pub(super) fn fill(address: u64, len: usize, byte: u8, stream: u64) {
    // SAFETY: the cases pass memory of their own.
    unsafe { call!(cuMemsetD8Async(address => u64, byte => u8, len => usize, stream => u64)) }
}

pub(super) fn record_event(event: u64, stream: u64) {
    // SAFETY: the cases pass live handles.
    unsafe { call!(cuEventRecord(event => u64, stream => u64)) }
}

pub(super) fn wait_event(event: u64, stream: u64) {
    // SAFETY: the cases pass live handles.
    unsafe { call!(cuStreamWaitEvent(stream => u64, event => u64, 0 => u32)) }
}

pub(super) fn is_done(event: u64) -> bool {
    // SAFETY: the function takes one handle, and the cases pass a live one.
    let code = unsafe { raw::with_handle("cuEventQuery", event) };
    assert!([0, NOT_READY].contains(&code), "cuEventQuery gave {code}");
    code == 0
}

/// A simulated timeline, imported in a context that outlives it.
#[cfg(target_os = "linux")]
pub(super) struct Semaphore {
    raw: u64,
    context: u64,
}

#[cfg(target_os = "linux")]
impl Semaphore {
    pub(super) fn import(context: u64, fd: OwnedFd) -> Self {
        const TIMELINE_FD: u64 = 9;
        let (mut raw, mut desc) = (0, [0; 12]);
        desc[..2].copy_from_slice(&[TIMELINE_FD, fd.into_raw_fd() as u64]);
        // SAFETY: the words are a description's, and the other pointers are to handles.
        unsafe {
            call!(cuCtxPushCurrent_v2(context => u64));
            call!(cuImportExternalSemaphore(&mut raw => *mut u64, &desc => &[u64; 12]));
            call!(cuCtxPopCurrent_v2(&mut 0 => *mut u64));
        }
        Self { raw, context }
    }

    /// Holds `stream` until the timeline reaches 1. The context is current.
    pub(super) fn wait(&self, stream: u64) {
        let mut parameters = [0; 18];
        parameters[0] = 1;
        // SAFETY: the words are one wait's parameters, which begin with the value.
        unsafe {
            call!(cuWaitExternalSemaphoresAsync(&self.raw => &u64, &parameters => &[u64; 18], 1 => u32, stream => u64));
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the context is alive. If it is lost, the semaphore goes with it.
        unsafe {
            call!(cuCtxPushCurrent_v2(self.context => u64));
            raw::with_handle("cuDestroyExternalSemaphore", self.raw);
            call!(cuCtxPopCurrent_v2(&mut 0 => *mut u64));
        }
    }
}
