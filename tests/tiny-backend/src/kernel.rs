//! Kernels: Rust functions over 32-bit words.

use rhi_core::backend::{NativeKernel, native_device, new_kernel};
use rhi_core::{Access, BindingLayout, Device, Kernel, KernelLayout, Result};

use crate::device::TinyDevice;

/// One whole dispatch, as a kernel sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// The buffers that it may read, in order.
    pub inputs: Vec<&'a [u32]>,
    /// The buffers that it may write too, in order.
    pub outputs: Vec<&'a mut [u32]>,
    /// Its constants.
    pub constants: Vec<u32>,
    /// Its workgroups along each axis.
    pub groups: [u32; 3],
}

pub(crate) struct TinyKernel(pub(crate) fn(Launch<'_>));

impl NativeKernel for TinyKernel {}

/// Makes a kernel that takes `buffers` and `constants` words. If `body` panics, the device is lost.
pub fn kernel(
    device: &Device,
    label: &str,
    buffers: &[Access],
    constants: u8,
    body: fn(Launch<'_>),
) -> Result<Kernel> {
    native_device::<TinyDevice>(device)?;
    let words = |&access: &Access| {
        let mut binding = BindingLayout::new(access);
        (binding.element_size, binding.alignment) = (4, 4);
        binding
    };
    let layout = KernelLayout::new(buffers.iter().map(words).collect(), 4 * u32::from(constants), [1; 3]);
    // SAFETY: the device is this backend's, and `body` gets only slices of its bindings, with their access.
    unsafe { new_kernel(device, label, layout, Box::new(TinyKernel(body))) }
}
