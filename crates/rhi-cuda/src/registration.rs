//! Registering the application's pages, which the driver does once for the whole process.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::sys::{
    CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE, CU_MEMHOSTREGISTER_READ_ONLY,
};
use rhi_core::backend::{HostView, PinRegistry};
use rhi_core::{Access, ErrorKind, Result, error};

use crate::context::Context;
use crate::driver::call;
use crate::memory::{CudaAllocation, Kind, device_pointer};

/// Any context can unregister portable memory, so a lost card need not keep the pages.
static REGISTERED: PinRegistry<Context> = PinRegistry::new(false, |owner, user, start| {
    unregister(owner, start).or_else(|_| unregister(user, start))
});

/// # Safety
/// The memory is whole pages, and outlives the allocation.
pub(crate) unsafe fn register(
    context: &Arc<Context>,
    start: NonNull<u8>,
    size: u64,
    access: Access,
) -> Result<CudaAllocation> {
    let pages = start.as_ptr().expose_provenance()..start.addr().get() + size as usize;
    let read_only = access == Access::Read && context.card.registers_read_only;
    let (flag, granted) =
        if read_only { (CU_MEMHOSTREGISTER_READ_ONLY, access) } else { (0, Access::ReadWrite) };
    let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | flag;
    let pinned = REGISTERED.pin(context, pages, access, || {
        let (_current, host) = (context.enter()?, start.as_ptr().cast());
        // SAFETY: the caller vouches for the pages.
        match unsafe { call!(context.driver, cuMemHostRegister_v2(host, size as usize, flags)) } {
            // Without the flag, the driver takes only pages that the process could write.
            Err(error) if error.kind() == ErrorKind::Driver && access == Access::Read && !read_only => Err(error!(
                Unsupported,
                "{} cannot pin memory that is mapped read-only; map it copy-on-write, or upload from it ({error})",
                context.card.info.name
            )),
            // Each context asks for its own address below.
            outcome => outcome.map(|()| (0, granted)),
        }
    })?;
    let (view, kind) = (HostView::ordinary(start, size), Kind::Pinned { write_combined: false });
    Ok(CudaAllocation::new(device_pointer(context, start)?, Some(view), kind, context, Arc::new(pinned)))
}

fn unregister(context: &Context, start: usize) -> Result<()> {
    let _current = context.enter()?;
    // SAFETY: we have registered this address, and no work uses the memory any more.
    unsafe { call!(context.driver, cuMemHostUnregister(ptr::with_exposed_provenance_mut(start))) }
}
