//! The functions that ROCr links and that have nothing to do here.

use crate::ledger::{Out, Status, export, put};

/// Defines functions that ignore their arguments, which the C calling convention allows.
macro_rules! answer {
    ($result:expr => $($name:ident),+) => {$(
        export! { fn $name() { $result } }
    )+};
}

answer!(Ok(()) =>
    hsaKmtReleaseSystemProperties, hsaKmtRuntimeDisable, hsaKmtRuntimeEnable, hsaKmtSetMemoryPolicy,
    hsaKmtSetTrapHandler);

answer!(Err(Status::NotSupported) =>
    hsaKmtAllocQueueGWS, hsaKmtGetTileConfig, hsaKmtOpenSMI, hsaKmtRegisterSharedHandle,
    hsaKmtRegisterSharedHandleToNodes, hsaKmtReplaceAsanHeaderPage, hsaKmtSPMAcquire, hsaKmtSPMRelease,
    hsaKmtSPMSetDestBuffer, hsaKmtSVMSetAttr, hsaKmtSetMemoryUserData, hsaKmtSetXNACKMode,
    hsaKmtShareMemory);

// ROCr 6 gets libdrm_amdgpu through this library. These serve its virtual memory API.
answer!(Err(Status::NotSupported) =>
    amdgpu_bo_cpu_map, amdgpu_bo_export, amdgpu_bo_free, amdgpu_bo_import, amdgpu_bo_va_op);

export! {
    fn hsaKmtGetRuntimeCapabilities(mask: Out<u32>) {
        put(mask, 0)
    }

    fn hsaKmtGetXNACKMode(enabled: Out<i32>) {
        put(enabled, 0)
    }
}
