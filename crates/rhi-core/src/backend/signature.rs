//! The parameters of a kernel that was written in a dialect of C.

use std::fmt;

use bytemuck::Pod;

use crate::contract::{Access, BindingLayout, KernelLayout};

/// The name and parameters of a CUDA, HIP or OpenCL kernel, in the order in which its source declares them.
///
/// A dispatch passes one buffer for each [`pointer`](Self::pointer) and [`slice`](Self::slice). Its constants are
/// the [`value`](Self::value)s, back to back with no padding. One description serves CUDA and HSA.
///
/// ```
/// # use rhi_core::{Access, backend::KernelDesc};
/// // extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
/// let saxpy = KernelDesc::new("saxpy", [256, 1, 1])
///     .value::<i32>()
///     .value::<f32>()
///     .pointer(Access::Read)
///     .pointer(Access::ReadWrite);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelDesc<'a>(Signature<'a>);

/// A [`KernelDesc`], as a backend reads it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature<'a> {
    /// The kernel's symbol.
    pub entry: &'a str,
    /// What a dispatch passes.
    pub layout: KernelLayout,
    /// Where that goes, in order.
    pub parameters: Vec<Parameter>,
    /// Bytes of stack for each invocation, beyond what the compiler has counted.
    pub stack: u32,
    /// The backend is to let a dispatch choose the workgroup's size and memory.
    pub adjustable: bool,
}

/// One thing that a dispatch supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The address of the next buffer.
    Address,
    /// The length of the same buffer, in bytes.
    Length,
    /// The next constants.
    Value {
        /// Their bytes, at least one.
        size: u32,
        /// What their offset is a multiple of.
        alignment: u32,
    },
}

impl<'a> KernelDesc<'a> {
    /// The kernel whose symbol is `entry`, with no parameters yet. `workgroup_size` holds unless a
    /// [`Dispatch`](crate::Dispatch) chooses another.
    pub fn new(entry: &'a str, workgroup_size: [u32; 3]) -> Self {
        let layout = KernelLayout::new(Vec::new(), 0, workgroup_size);
        Self(Signature { entry, layout, parameters: Vec::new(), stack: 0, adjustable: true })
    }

    /// Adds a pointer to a buffer.
    pub fn pointer(mut self, access: Access) -> Self {
        self.0.layout.bindings.push(BindingLayout::new(access));
        self.0.parameters.push(Parameter::Address);
        self
    }

    /// Adds a pointer to a buffer, followed by its length in bytes as a 64-bit number.
    pub fn slice(self, access: Access) -> Self {
        let mut desc = self.pointer(access);
        desc.0.parameters.push(Parameter::Length);
        desc
    }

    /// Adds a number or a struct that is passed by value. `T` has its size and its alignment.
    pub fn value<T: Pod>(mut self) -> Self {
        let (size, alignment) = (size_of::<T>().try_into().unwrap_or(u32::MAX), align_of::<T>() as u32);
        self.0.layout.constants_size = self.0.layout.constants_size.saturating_add(size);
        self.0.parameters.extend((size > 0).then_some(Parameter::Value { size, alignment }));
        self
    }

    /// Gives each workgroup this many bytes of `extern __shared__` memory, unless a dispatch chooses otherwise. In
    /// OpenCL C that is a `local` parameter, which is not described.
    pub fn workgroup_memory(mut self, bytes: u32) -> Self {
        self.0.layout.workgroup_memory = bytes;
        self
    }

    /// Gives each invocation this many bytes of stack, beyond what the compiler has counted. On HSA, a kernel that
    /// recurses or calls through a pointer needs that. CUDA sizes stacks for a whole context, and refuses it.
    pub fn stack(mut self, bytes: u32) -> Self {
        self.0.stack = bytes;
        self
    }
}

impl<'a> Signature<'a> {
    /// What `desc` says.
    pub fn of<'b>(desc: &'b KernelDesc<'a>) -> &'b Self {
        &desc.0
    }

    /// A kernel that takes core's argument block, and has exactly `layout`.
    pub fn argument_block(entry: &'a str, layout: KernelLayout) -> Self {
        let mut parameters = [Parameter::Address, Parameter::Length].repeat(layout.bindings.len());
        let size = layout.constants_size;
        parameters.extend((size > 0).then_some(Parameter::Value { size, alignment: 1 }));
        Self { entry, layout, parameters, stack: 0, adjustable: false }
    }
}

impl Parameter {
    /// The parameter's bytes.
    pub const fn size(self) -> u32 {
        if let Self::Value { size, .. } = self { size } else { 8 }
    }

    /// What the parameter's offset is a multiple of.
    pub const fn alignment(self) -> u32 {
        if let Self::Value { alignment, .. } = self { alignment } else { 8 }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address => write!(f, "a pointer"),
            Self::Length => write!(f, "a slice's length"),
            Self::Value { size, .. } => write!(f, "a value of {size} bytes"),
        }
    }
}
