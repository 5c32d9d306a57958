//! A kernel's parameter list, and filling it for a launch.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CU_LAUNCH_PARAM_END_AS_INT,
};
use rhi_core::backend::{ArgumentLayout, DispatchCommand, NativeKernel, Signature};
use rhi_core::{Result, ensure};
use smallvec::SmallVec;

use crate::driver::{CUdeviceptr, CUfunction, Handle};
use crate::module::RawModule;

/// The driver's limit on all of a kernel's parameters, in bytes.
const MAX_PARAMETERS: usize = 4096;
pub(crate) const MAX_BINDINGS: u32 = 128;
pub(crate) const MAX_CONSTANTS: u32 = 2048;

pub(crate) struct CudaKernel {
    function: Handle<CUfunction>,
    arguments: ArgumentLayout,
    /// It is known only for a fixed workgroup size.
    pub(crate) resident_groups: u32,
    _module: Arc<RawModule>,
}

impl NativeKernel for CudaKernel {
    fn resident_groups(&self) -> u32 {
        self.resident_groups
    }
}

pub(crate) struct Launch {
    pub(crate) function: CUfunction,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) workgroup_memory: u32,
    /// Words, so that the buffer is aligned.
    parameters: SmallVec<[u64; 32]>,
    size: usize,
}

impl CudaKernel {
    pub(crate) fn new(
        module: &Arc<RawModule>,
        function: CUfunction,
        signature: &Signature<'_>,
    ) -> Result<Self> {
        ensure!(
            signature.stack == 0,
            Unsupported,
            "CUDA sizes the stack for a whole context, not for one kernel"
        );
        let arguments = ArgumentLayout::of_struct(&signature.parameters);
        let size = arguments.size();
        ensure!(
            size <= MAX_PARAMETERS,
            InvalidUsage,
            "{size} bytes of parameters exceed CUDA's {MAX_PARAMETERS}"
        );
        Ok(Self { function: Handle(function), arguments, resident_groups: 1, _module: module.clone() })
    }

    /// `bindings` gives each buffer's address and length. Core has checked them and the constants.
    pub(crate) fn launch(
        &self,
        dispatch: &DispatchCommand,
        bindings: impl Iterator<Item = Result<(CUdeviceptr, u64)>>,
        constants: &[u8],
    ) -> Result<Launch> {
        let size = self.arguments.size();
        let mut parameters: SmallVec<[u64; 32]> = smallvec::smallvec![0; size.div_ceil(8)];
        self.arguments.pack(bindings, constants, bytemuck::cast_slice_mut(&mut parameters))?;
        let (grid, block, workgroup_memory) =
            (dispatch.groups, dispatch.workgroup_size, dispatch.workgroup_memory);
        Ok(Launch { function: self.function.0, grid, block, workgroup_memory, parameters, size })
    }
}

impl Launch {
    /// Calls `launch` with the driver's `extra` argument. Given one buffer and its size, rather than a
    /// pointer to each parameter, the driver cannot read past a list that was described too short.
    pub(crate) fn with_extra<R>(&mut self, launch: impl FnOnce(*mut *mut c_void) -> R) -> R {
        let key = |key: u32| ptr::without_provenance_mut(key as usize);
        let mut extra: [*mut c_void; 5] = [
            key(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT),
            self.parameters.as_mut_ptr().cast(),
            key(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT),
            (&raw mut self.size).cast(),
            key(CU_LAUNCH_PARAM_END_AS_INT),
        ];
        launch(if self.size == 0 { ptr::null_mut() } else { extra.as_mut_ptr() })
    }
}
