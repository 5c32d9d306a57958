//! A kernel's parameter list, and filling it for a launch.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CU_LAUNCH_PARAM_END_AS_INT,
};
use rhi_core::backend::{DispatchCommand, NativeKernel};
use rhi_core::{Access, BindingLayout, KernelLayout, Result, ensure};
use smallvec::SmallVec;

use crate::driver::{CUdeviceptr, CUfunction, Handle};
use crate::module::Loaded;

/// The driver's limit on all of a kernel's parameters, in bytes.
const MAX_PARAMETERS: usize = 4096;
pub(crate) const MAX_BINDINGS: u32 = 128;
pub(crate) const MAX_CONSTANTS: u32 = 2048;

/// A kernel's name and parameters, in the order in which its source declares them.
///
/// A dispatch passes one buffer for each [`pointer`](Self::pointer) and [`slice`](Self::slice). Its
/// constants are the [`value`](Self::value)s, back to back with no padding.
///
/// ```
/// # use rhi_core::Access;
/// // extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
/// let saxpy = rhi_cuda::KernelDesc::new("saxpy", [256, 1, 1])
///     .value::<i32>()
///     .value::<f32>()
///     .pointer(Access::Read)
///     .pointer(Access::ReadWrite);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelDesc<'a> {
    pub(crate) entry: &'a str,
    layout: KernelLayout,
    /// A dispatch may choose the block size and the dynamic shared memory.
    pub(crate) adjustable: bool,
    /// Each with its offset in the parameter buffer.
    parameters: Vec<(usize, Parameter)>,
    size: usize,
}

#[derive(Clone, Copy, Debug)]
enum Parameter {
    Pointer,
    Slice,
    Value { size: usize },
}

impl<'a> KernelDesc<'a> {
    /// The kernel whose symbol is `entry`, with no parameters yet. `workgroup_size` is its block size,
    /// unless a [`Dispatch`](rhi_core::Dispatch) chooses another.
    pub fn new(entry: &'a str, workgroup_size: [u32; 3]) -> Self {
        Self {
            entry,
            layout: KernelLayout::new(Vec::new(), 0, workgroup_size),
            adjustable: true,
            parameters: Vec::new(),
            size: 0,
        }
    }

    /// A kernel that takes core's argument block, and has exactly `layout`.
    pub(crate) fn argument_block(entry: &'a str, layout: KernelLayout) -> Self {
        let start = Self::new(entry, layout.workgroup_size);
        let slices = layout.bindings.iter().fold(start, |desc, binding| desc.slice(binding.access));
        let size = layout.constants_size as usize;
        Self { layout, adjustable: false, ..slices.push(Parameter::Value { size }, size, 1) }
    }

    /// Adds a pointer to a buffer.
    pub fn pointer(mut self, access: Access) -> Self {
        self.layout.bindings.push(BindingLayout::new(access));
        self.push(Parameter::Pointer, 8, 8)
    }

    /// Adds a pointer to a buffer, followed by its length in bytes as a 64-bit number.
    pub fn slice(mut self, access: Access) -> Self {
        self.layout.bindings.push(BindingLayout::new(access));
        self.push(Parameter::Slice, 16, 8)
    }

    /// Adds a number or a struct that is passed by value. `T` has its size and its alignment.
    pub fn value<T: Pod>(mut self) -> Self {
        let size = size_of::<T>();
        self.layout.constants_size =
            self.layout.constants_size.saturating_add(size.try_into().unwrap_or(u32::MAX));
        self.push(Parameter::Value { size }, size, align_of::<T>())
    }

    /// Gives each block this many bytes of dynamic shared memory, unless a dispatch chooses otherwise.
    pub fn shared_memory(mut self, bytes: u32) -> Self {
        self.layout.shared_memory = bytes;
        self
    }

    fn push(mut self, parameter: Parameter, size: usize, alignment: usize) -> Self {
        let offset = self.size.next_multiple_of(alignment);
        self.parameters.push((offset, parameter));
        self.size = offset + size;
        self
    }

    pub(crate) fn build(
        &self,
        function: CUfunction,
        module: &Arc<Loaded>,
    ) -> Result<(KernelLayout, CudaKernel)> {
        let size = self.size;
        ensure!(
            size <= MAX_PARAMETERS,
            InvalidUsage,
            "{size} bytes of parameters exceed CUDA's {MAX_PARAMETERS}"
        );
        let kernel = CudaKernel {
            function: Handle(function),
            parameters: self.parameters.clone(),
            size,
            _module: module.clone(),
        };
        Ok((self.layout.clone(), kernel))
    }
}

pub(crate) struct CudaKernel {
    function: Handle<CUfunction>,
    parameters: Vec<(usize, Parameter)>,
    size: usize,
    _module: Arc<Loaded>,
}

impl NativeKernel for CudaKernel {}

pub(crate) struct Launch {
    pub(crate) function: CUfunction,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_memory: u32,
    /// Words, so that the buffer is aligned.
    parameters: SmallVec<[u64; 32]>,
    size: usize,
}

impl CudaKernel {
    /// `bindings` gives each buffer's address and length. Core has checked them and the constants.
    pub(crate) fn launch(
        &self,
        dispatch: &DispatchCommand,
        mut bindings: impl Iterator<Item = Result<(CUdeviceptr, u64)>>,
        mut constants: &[u8],
    ) -> Result<Launch> {
        let mut parameters: SmallVec<[u64; 32]> = smallvec::smallvec![0; self.size.div_ceil(8)];
        for &(offset, parameter) in &self.parameters {
            if let Parameter::Value { size } = parameter {
                bytemuck::cast_slice_mut(&mut parameters)[offset..][..size]
                    .copy_from_slice(&constants[..size]);
                constants = &constants[size..];
            } else if let Some((address, len)) = bindings.next().transpose()? {
                parameters[offset / 8] = address;
                if let Parameter::Slice = parameter {
                    parameters[offset / 8 + 1] = len;
                }
            }
        }
        let (grid, block, shared_memory) = (dispatch.groups, dispatch.workgroup_size, dispatch.shared_memory);
        Ok(Launch { function: self.function.0, grid, block, shared_memory, parameters, size: self.size })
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
