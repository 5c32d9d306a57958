//! What a backend implements.

#[cfg(unix)]
use std::os::fd::OwnedFd;

use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use crate::base::{ErrorKind, Result};
use crate::contract::{
    AdapterInfo, Advice, Compiler, ExternalMemory, Graphics, HandleKind, HandleKinds, HeapUsage, Memory,
    Options, Profile, Program, Toolchain,
};

/// A driver, as a [`Registry`](crate::Registry) sees it.
pub trait Backend: Send + Sync + 'static {
    /// The name in selectors: lower-case ASCII. Each adapter repeats it in [`AdapterInfo::backend`].
    fn name(&self) -> &'static str;

    /// Each processor that the driver shows, in a stable order: the adapter, or why it cannot be used.
    /// A missing driver is [`Unavailable`](crate::ErrorKind::Unavailable), with the remedy. This is
    /// called again for each discovery and each device that is opened.
    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>>;

    /// The compiler for a target that need not be on this machine, such as `sm_90` or `gfx90a`. `None` if
    /// the name is not one of this backend's. This loads no driver.
    fn compiler(&self, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
        let _ = target;
        None
    }

    /// The targets that a kernel bundle has for this backend, unless others are chosen.
    fn usual_targets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A processor that devices can be opened on.
///
/// # Safety
/// The limits in [`info`](Self::info) are true, since core checks calls against nothing else.
pub unsafe trait NativeAdapter: Send + Sync + 'static {
    /// The adapter's identity, limits and features.
    fn info(&self) -> &AdapterInfo;

    /// Its memory in use and free.
    fn heap_usage(&self) -> Result<HeapUsage>;

    /// Opens a device. `options` holds only names from [`AdapterInfo::options`].
    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>>;
}

/// An open device. Any thread may call it or drop it, and what it has made may outlive it.
///
/// # Safety
/// Allocations are as large and as aligned as asked, and share no bytes with each other.
pub unsafe trait NativeDevice: Any + Send + Sync {
    /// How the device schedules and shares, and what that costs. Asked once.
    fn profile(&self) -> Profile;

    /// Allocates memory that permits every use. All kinds but [`Memory::Device`] have a
    /// [`HostView`], a cached one unless the kind is [`Memory::Upload`]. The bytes may hold anything.
    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>>;

    /// Makes a queue whose timeline starts at 0.
    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>>;

    /// Lets the device reach `size` bytes of host memory. The allocation has a coherent [`HostView`]
    /// of them.
    ///
    /// # Safety
    /// The memory meets [`Profile::host_import`] and outlives the allocation.
    unsafe fn import_host(&self, start: NonNull<u8>, size: u64) -> Result<Box<dyn NativeAllocation>> {
        let _ = (start, size);
        Err(error!(Unsupported, "the backend cannot import host memory"))
    }

    /// As [`import_host`](Self::import_host), for memory that the process may be unable to write. No work writes it.
    ///
    /// # Safety
    /// As for `import_host`.
    unsafe fn import_host_read_only(
        &self,
        start: NonNull<u8>,
        size: u64,
    ) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.import_host(start, size) }
    }

    /// As [`import_host`](Self::import_host), for a small buffer that shares its page with others. The allocation and its
    /// view are only the bytes `part` of the `size` at `start`. They start at a multiple of 256.
    ///
    /// # Safety
    /// As for `import_host`.
    unsafe fn import_host_part(
        &self,
        start: NonNull<u8>,
        size: u64,
        part: Range<u64>,
    ) -> Result<Box<dyn NativeAllocation>> {
        let _ = (start, size, part);
        Err(error!(Unsupported, "the backend imports only whole pages, and the buffer shares one"))
    }

    /// Whether the device can reach `allocation`, which is another device's, or why not. `None` if it is
    /// not one of this backend's. This is asked for every plan, so it should not call the driver.
    fn check_peer(&self, allocation: &dyn NativeAllocation) -> Option<Result<()>> {
        let _ = allocation;
        None
    }

    /// Lets the device reach an allocation that [`check_peer`](Self::check_peer) has accepted.
    fn import_peer(&self, allocation: &dyn NativeAllocation) -> Result<Box<dyn NativeAllocation>> {
        let _ = allocation;
        Err(error!(Unsupported, "the backend has no peer access"))
    }

    /// How the device gets kernels from source, if it can.
    fn toolchain(&self) -> Option<&dyn Toolchain> {
        None
    }

    /// How the device makes images of its own, if it does. It then has [`Features::textures`](crate::Features).
    fn graphics(&self) -> Option<&dyn Graphics> {
        None
    }

    /// Makes an allocation of `memory.size` bytes from a descriptor, whose kind is among
    /// [`Features::imports`](crate::Features). The buffer has been checked to lie in the allocation.
    ///
    /// # Safety
    /// `memory` describes its handle truly.
    unsafe fn import(&self, memory: ExternalMemory) -> Result<Box<dyn NativeAllocation>> {
        Err(error!(Unsupported, "the backend imports no {}", memory.handle.kind()))
    }

    /// Makes a timeline semaphore at 0, and a handle to it. See [`Profile::creates_semaphores`].
    fn create_semaphore(&self) -> Result<(Box<dyn NativeSemaphore>, SemaphoreHandle)> {
        Err(error!(Unsupported, "the backend exports no semaphores"))
    }

    /// Takes another device's semaphore. See [`Profile::imports_semaphores`].
    ///
    /// # Safety
    /// The handle comes from [`create_semaphore`](Self::create_semaphore) on a device with the same UUID.
    unsafe fn import_semaphore(&self, handle: SemaphoreHandle) -> Result<Box<dyn NativeSemaphore>> {
        Err(error!(Unsupported, "the backend does not import {handle:?}"))
    }

    /// Gives memory that the backend holds in reserve back to the system.
    fn trim(&self) {}

    /// The device that this one passes its calls on to, in a backend that wraps another. The other backend's own
    /// API then takes this device too.
    fn wrapped(&self) -> Option<&dyn NativeDevice> {
        None
    }
}

/// What to allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AllocationRequest {
    /// Bytes: at least 1, and at most [`Limits::max_buffer_size`](crate::Limits).
    pub size: u64,
    /// The kind of memory.
    pub memory: Memory,
    /// A power of two, for both the device's and the host's address.
    pub alignment: u64,
    /// It is to give descriptors, if this kind of memory can. Never set unless the device has
    /// [`Features::exports`](crate::Features).
    pub exportable: bool,
}

/// What a queue is for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct QueueRequest<'a> {
    /// A name for debuggers.
    pub label: Option<&'a str>,
    /// It gets only copies and fills, so a copy engine can serve it.
    pub transfer_only: bool,
    /// It mostly gets kernels, which are to run beside drawing. This is a hint: it may get any command.
    pub async_compute: bool,
    /// It gets only the [commands that present](super::NativeFrame::present) a window's frames.
    pub presents: bool,
    /// A hint.
    pub priority: Priority,
}

impl<'a> QueueRequest<'a> {
    /// A queue of normal priority, for any work.
    pub(crate) fn new(label: Option<&'a str>) -> Self {
        Self {
            label,
            transfer_only: false,
            async_compute: false,
            presents: false,
            priority: Priority::Normal,
        }
    }
}

/// A piece of memory. Core drops it once no submitted work uses it, on any thread.
///
/// # Safety
/// The [`HostView`] and the upload window cover the whole allocation, and are valid for as long as it lives.
pub unsafe trait NativeAllocation: Any + Send + Sync {
    /// How the host reaches the memory, if it does.
    fn host_view(&self) -> Option<HostView>;

    /// The first byte, if there is no [`HostView`] and the host can still write the memory with no flush, as it can a
    /// card's through a resized BAR. Core puts small uploads there while the bytes are idle, and never reads them.
    fn upload_window(&self) -> Option<NonNull<u8>> {
        None
    }

    /// The address of the first byte, as the device's kernels see it. `Unsupported` on a device that
    /// lacks [`Features::buffer_addresses`](crate::Features).
    fn device_address(&self) -> Result<u64>;

    /// Whether this is an image of the device's [`Graphics`]. A queue that is for
    /// [transfers only](QueueRequest::transfer_only) gets none.
    fn is_image(&self) -> bool {
        false
    }

    /// Whether the memory was all zeros when it was allocated, so that core need not clear it.
    fn starts_zeroed(&self) -> bool {
        false
    }

    /// Makes the host's writes to `range` visible to the device. Called only if the view has an atom,
    /// and the backend widens `range` to whole atoms.
    fn flush(&self, range: Range<u64>) -> Result<()> {
        let _ = range;
        Ok(())
    }

    /// Makes the device's writes to `range` visible to the host. Called as [`flush`](Self::flush) is.
    fn invalidate(&self, range: Range<u64>) -> Result<()> {
        let _ = range;
        Ok(())
    }

    /// Passes advice on `range`, which is not empty, to the driver. Called only for [`Memory::Shared`],
    /// on a device that has [`Features::managed_memory`](crate::Features).
    fn advise(&self, range: Range<u64>, advice: Advice) -> Result<()> {
        let _ = (range, advice);
        Ok(())
    }

    /// The descriptors that [`export`](Self::export) gives. This should not call the driver.
    fn export_kinds(&self) -> HandleKinds {
        HandleKinds::NONE
    }

    /// A new descriptor of one of the [`export_kinds`](Self::export_kinds), and where the allocation lies
    /// behind it. Core sets the UUIDs, `tiled`, and a buffer's `size`.
    fn export(&self, kind: HandleKind) -> Result<ExternalMemory> {
        Err(error!(Unsupported, "the backend exports no {kind}"))
    }

    /// Whether core may keep the allocation, once it is free, for another buffer.
    fn is_reusable(&self) -> bool {
        true
    }

    /// Names the memory for debuggers. An empty label takes the name away.
    fn set_label(&self, label: &str) {
        let _ = label;
    }
}

/// An allocation as the host sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HostView {
    /// The first byte.
    pub start: NonNull<u8>,
    /// Reading is fast: the memory is not write-combined.
    pub cached: bool,
    /// For memory that is not coherent, the unit of flushing and invalidating. The allocation starts
    /// on one and shares none.
    pub atom: Option<u64>,
    /// If this is ordinary host memory and not a driver's mapping, how many bytes from `start` belong
    /// to the allocation. Other devices may import those.
    pub ordinary_bytes: Option<u64>,
    /// The allocation lies within one page of ordinary memory, which lives as long and which other devices may import.
    pub shares_page: bool,
    /// The application has lent the memory for reading only. Core refuses every write.
    pub(crate) read_only: bool,
}

// SAFETY: this is only an address. Core's tracker decides which thread may use it, and when.
unsafe impl Send for HostView {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostView {}

impl HostView {
    /// A driver's cached and coherent mapping.
    pub const fn new(start: NonNull<u8>) -> Self {
        Self { start, cached: true, atom: None, ordinary_bytes: None, shares_page: false, read_only: false }
    }

    /// `size` bytes of ordinary host memory.
    pub const fn ordinary(start: NonNull<u8>, size: u64) -> Self {
        Self { ordinary_bytes: Some(size), ..Self::new(start) }
    }
}

/// A timeline of submissions. Core drops it once all of them have ended, on any thread.
///
/// # Safety
/// When [`wait`](Self::wait) reports a value, every submission up to that one has ended, its writes are
/// visible to the host and to later submissions, and the backend has dropped its clones of their
/// programs. After an error of the kind `DeviceLost`, none of this queue's submissions touches memory any more.
pub unsafe trait NativeQueue: Any + Send + Sync {
    /// Starts the work, and does not wait for it. On an error other than `DeviceLost`, none of it
    /// still runs or will run, and the value is used again. So a [`Command`](super::Command) that the
    /// backend does not know is refused here, before any other has started.
    ///
    /// # Safety
    /// Only core calls this, from one thread at a time. The program is of this queue's device, and no
    /// other work conflicts with it but what `waits` and `barrier` name.
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()>;

    /// Blocks until the timeline reaches `value`, which has been submitted, or for about `timeout`,
    /// which may be zero. Returns a value that has been reached: at least `value`, if that has. Any
    /// number of threads may wait. `DeviceLost` ends the device. So does another error twice in a row, after
    /// which core takes the work to be running still, and leaks its memory.
    fn wait(&self, value: u64, timeout: Duration) -> Result<u64>;

    /// How a submission that has ended went. Called once for each whose program has scopes or a kernel
    /// that [can fail](NativeKernel::can_fail). Returns the time of each `BeginScope` and `EndScope` in
    /// nanoseconds, or nothing if the device has no timestamps.
    fn report(&self, value: u64) -> Result<Vec<u64>> {
        let _ = value;
        Ok(Vec::new())
    }

    /// Frees what the queue keeps for reuse. It may be called from [`Submission::with_room`].
    fn trim(&self) {}
}

/// One program for a queue to run.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Submission<'a> {
    /// The commands and their resources, which core keeps alive until the work has ended.
    pub program: &'a Arc<Program>,
    /// The timeline's value when the work has ended: one more than the last.
    pub value: u64,
    /// The work depends on earlier work in this queue, as if it began with a barrier.
    pub barrier: bool,
    /// Values of the device's other queues to wait for, all of them submitted already. Empty unless
    /// [`Profile::native_waits`] is set.
    pub waits: &'a [(&'a dyn NativeQueue, u64)],
    /// Values of this device's semaphores to wait for, whose signals another device's driver has already.
    pub semaphore_waits: &'a [(&'a dyn NativeSemaphore, u64)],
    /// A value to give one of this device's semaphores after the work. It is above all earlier ones.
    pub semaphore_signal: Option<(&'a dyn NativeSemaphore, u64)>,
    pub(crate) trim: &'a (dyn Fn(TrimScope) + Sync),
}

impl Submission<'_> {
    /// Calls `step`, and if that finds no memory, again after the caches have been trimmed. A step that fails
    /// must have started nothing, and the caller must hold no lock that freeing takes.
    pub fn with_room<T>(&self, step: impl FnMut() -> Result<T>) -> Result<T> {
        retry_after_trimming(TrimScope::ALL, self.trim, step)
    }
}

/// Whose caches to free when memory has run out.
#[derive(Clone, Copy)]
pub(crate) enum TrimScope {
    Device,
    /// Those of every device that may be on the same card.
    Card,
}

impl TrimScope {
    pub(crate) const ALL: &[Self] = &[Self::Device, Self::Card];
}

/// Calls `attempt` until it finds memory: at once, and after trimming each of `scopes`.
#[inline]
pub(crate) fn retry_after_trimming<T>(
    scopes: &[TrimScope],
    trim: impl Fn(TrimScope),
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    for &scope in scopes {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => trim(scope),
            outcome => return outcome,
        }
    }
    attempt()
}

impl std::fmt::Debug for Submission<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Submission")
            .field("value", &self.value)
            .field("barrier", &self.barrier)
            .finish_non_exhaustive()
    }
}

/// A timeline semaphore that two devices share. Core drops it once no submitted work uses it.
pub trait NativeSemaphore: Any + Send + Sync {
    /// Has the host raise it to at least `value`. Called on the device that created it, to let go of work
    /// that waits for a lost device.
    fn signal(&self, value: u64) -> Result<()> {
        Err(error!(Unsupported, "the host cannot signal the value {value}"))
    }
}

/// An owned reference to a timeline semaphore.
#[derive(Debug)]
#[non_exhaustive]
pub enum SemaphoreHandle {
    /// A descriptor that only the drivers of one card understand.
    #[cfg(unix)]
    OpaqueFd(OwnedFd),
}

/// A kernel's code. Core drops it once no submitted work uses it, on any thread.
pub trait NativeKernel: Any + Send + Sync {
    /// Whether a dispatch can fail while the device lives on, as a closure that panics does. Work that
    /// depends on such a dispatch is held back until its outcome is known.
    fn can_fail(&self) -> bool {
        false
    }

    /// How many of its workgroups an idle device runs at once, or fewer. It is asked only of a kernel that
    /// [reads its own grid](super::Extras::grid).
    fn resident_groups(&self) -> u32 {
        1
    }
}

/// The backend's own type behind one of its objects.
pub fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object
        .downcast_ref()
        .ok_or_else(|| error!(InvalidUsage, "the object is not a {}", std::any::type_name::<T>()))
}

/// Whose work the device takes first, where it can choose: see [`Features::priorities`](crate::Features).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// What streams have by default.
    #[default]
    Normal,
    /// Ahead of the normal streams. It does not interrupt work that is running.
    High,
}
