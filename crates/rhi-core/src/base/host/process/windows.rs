//! The loader of Windows, under whose lock the destructors of thread-locals and of DLLs run.

use std::ffi::c_void;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    safe fn RtlGetCurrentPeb() -> *const *const c_void;
    safe fn RtlDllShutdownInProgress() -> u8;
    fn RtlIsCriticalSectionLockedByThread(section: *const c_void) -> u32;
}

#[link(name = "kernel32", kind = "raw-dylib")]
unsafe extern "system" {
    fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
}

/// The word of the process's environment block that points to the loader's lock. It has not moved since Windows NT.
const LOADER_LOCK: usize = if cfg!(target_pointer_width = "64") { 0x110 / 8 } else { 0xA0 / 4 };

/// No other thread can start or end meanwhile, so waiting for one of ours could hang.
#[inline]
pub(super) fn holds_loader_lock() -> bool {
    // SAFETY: the block and its lock live as long as the process.
    unsafe { RtlIsCriticalSectionLockedByThread(*RtlGetCurrentPeb().add(LOADER_LOCK)) != 0 }
}

/// Whether the process is exiting, and Windows has stopped every other thread wherever it was.
#[inline]
pub(super) fn is_last_thread() -> bool {
    RtlDllShutdownInProgress() != 0
}

/// Keeps `FreeLibrary` from unmapping the DLL that we are linked into, whose code our threads run.
pub(super) fn pin_module() {
    const PIN_BY_ADDRESS: u32 = 1 | 4;
    // SAFETY: the address is only looked up.
    unsafe { GetModuleHandleExW(PIN_BY_ADDRESS, pin_module as *const c_void, &mut std::ptr::null_mut()) };
}
