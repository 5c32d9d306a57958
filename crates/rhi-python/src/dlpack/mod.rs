//! DLPack 1.x: its C structures, in both directions. NumPy imports what lies on the host.

mod export;
mod import;

use std::ffi::{CStr, c_void};

pub(crate) use export::{Request, cuda_view, device_of, export};
pub(crate) use import::import_cuda;

const CPU: i32 = 1;
pub(crate) const CUDA: i32 = 2;
const VULKAN: i32 = 7;
const ROCM: i32 = 10;

/// The number of CUDA's legacy default stream.
pub(crate) const DEFAULT_STREAM: i64 = 1;
const VERSION: [u32; 2] = [1, 0];
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

/// NumPy's letter for each code of a type.
const KINDS: [(u8, char); 5] = [(0, 'i'), (1, 'u'), (2, 'f'), (5, 'c'), (6, 'b')];

#[repr(C)]
#[derive(Clone, Copy)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means that there are no gaps.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`, from before version 1.
#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// The names of a capsule that no consumer has taken yet.
const LEGACY: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
