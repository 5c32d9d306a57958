//! A kernel's parameter list, and filling it for a launch.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CU_LAUNCH_PARAM_END_AS_INT,
};
use rhi_core::backend::{DispatchCommand, NativeKernel, Parameter, Signature};
use rhi_core::{KernelLayout, Result, ensure};
use smallvec::SmallVec;

use crate::driver::{CUdeviceptr, CUfunction, Handle};
use crate::module::Loaded;

/// The driver's limit on all of a kernel's parameters, in bytes.
const MAX_PARAMETERS: usize = 4096;
pub(crate) const MAX_BINDINGS: u32 = 128;
pub(crate) const MAX_CONSTANTS: u32 = 2048;

pub(crate) struct CudaKernel {
    function: Handle<CUfunction>,
    /// Each with its offset in the parameter buffer.
    parameters: Vec<(usize, Parameter)>,
    size: usize,
    _module: Arc<Loaded>,
}

impl NativeKernel for CudaKernel {}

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
        module: &Arc<Loaded>,
        function: CUfunction,
        signature: &Signature<'_>,
    ) -> Result<(KernelLayout, Self)> {
        ensure!(
            signature.stack == 0,
            Unsupported,
            "CUDA sizes the stack for a whole context, not for one kernel"
        );
        let (mut parameters, mut size) = (Vec::new(), 0usize);
        for &parameter in &signature.parameters {
            let offset = size.next_multiple_of(parameter.alignment() as usize);
            parameters.push((offset, parameter));
            size = offset + parameter.size() as usize;
        }
        ensure!(
            size <= MAX_PARAMETERS,
            InvalidUsage,
            "{size} bytes of parameters exceed CUDA's {MAX_PARAMETERS}"
        );
        Ok((
            signature.layout.clone(),
            Self { function: Handle(function), parameters, size, _module: module.clone() },
        ))
    }

    /// `bindings` gives each buffer's address and length. Core has checked them and the constants.
    pub(crate) fn launch(
        &self,
        dispatch: &DispatchCommand,
        mut bindings: impl Iterator<Item = Result<(CUdeviceptr, u64)>>,
        mut constants: &[u8],
    ) -> Result<Launch> {
        let mut parameters: SmallVec<[u64; 32]> = smallvec::smallvec![0; self.size.div_ceil(8)];
        let mut binding = (0, 0);
        for &(offset, parameter) in &self.parameters {
            match parameter {
                Parameter::Address => {
                    binding = bindings.next().transpose()?.unwrap_or_default();
                    parameters[offset / 8] = binding.0;
                }
                Parameter::Length => parameters[offset / 8] = binding.1,
                Parameter::Value { size, .. } => {
                    let value;
                    (value, constants) = constants.split_at(size as usize);
                    bytemuck::cast_slice_mut(&mut parameters)[offset..][..value.len()].copy_from_slice(value);
                }
            }
        }
        let (grid, block, workgroup_memory) =
            (dispatch.groups, dispatch.workgroup_size, dispatch.workgroup_memory);
        Ok(Launch { function: self.function.0, grid, block, workgroup_memory, parameters, size: self.size })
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
