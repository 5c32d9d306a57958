//! Kernels, from WGSL and from bundles.

use std::ffi::c_void;

use crossrhi::{CompileDesc, Kernel};

use crate::argument::{Growing, Text, answer, array, bytes, check_flags, required, required_descriptor};
use crate::device::RhiDevice;
use crate::handle::create;
use crate::status::{RhiStatus, call};

/// Code that a device runs over a grid of workgroups.
pub struct RhiKernel(pub(crate) Kernel);

/// The value of a WGSL `override`.
#[repr(C)]
pub struct RhiOverride {
    /// Its name, or its `@id` in digits.
    name: Text,
    value: f64,
}

/// For debugging: the kernel fails its fence at the first access out of range, and is several times slower.
pub const RHI_KERNEL_CHECKED: u64 = 1;

/// A kernel in WGSL.
#[repr(C)]
pub struct RhiKernelDesc {
    struct_size: usize,
    wgsl: Text,
    /// May be null if the source has one entry point.
    entry: Text,
    /// Names the kernel, and the source in errors. May be null.
    label: Text,
    overrides: *const RhiOverride,
    override_count: usize,
    /// `RHI_KERNEL_` bits.
    flags: u64,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiKernelDesc {}

/// What a dispatch of a kernel must pass.
#[repr(C)]
pub struct RhiKernelInfo {
    struct_size: usize,
    /// It is 0 for a kernel with textures or samplers, which takes resource sets.
    buffer_count: usize,
    constants_size: u32,
    workgroup_size: [u32; 3],
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiKernelInfo {}

/// Compiles WGSL for a device, and blocks meanwhile. No such kernel can touch memory outside its bindings.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_kernel_compile(
    device: Option<&RhiDevice>,
    desc: *const RhiKernelDesc,
    out: Option<&mut *mut RhiKernel>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { required_descriptor(desc) }?;
            check_flags(desc.flags, RHI_KERNEL_CHECKED)?;
            let mut ours = CompileDesc::new(desc.wgsl.get("wgsl")?);
            ours = desc.entry.optional("entry")?.into_iter().fold(ours, CompileDesc::entry);
            ours = desc.label.optional("label")?.into_iter().fold(ours, CompileDesc::label);
            // SAFETY: C vouches for the array.
            let overrides = unsafe { array(desc.overrides, desc.override_count, "overrides") }?;
            for RhiOverride { name, value } in overrides {
                ours = ours.override_value(name.get("the name of an override")?, *value);
            }
            if desc.flags & RHI_KERNEL_CHECKED != 0 {
                ours = ours.checked();
            }
            crossrhi::compile_with(&required(device, "device")?.0, &ours).map(RhiKernel)
        })
    })
}

/// Loads a kernel from the bytes of a bundle, with no compiler. A bundle holds machine code: trust it as you would a library.
///
/// Ownership: `bundle` has been read when it returns, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_kernel_load(
    device: Option<&RhiDevice>,
    bundle: *const c_void,
    size: u64,
    entry: Text,
    out: Option<&mut *mut RhiKernel>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            let (device, entry) = (&required(device, "device")?.0, entry.get("entry")?);
            // SAFETY: C vouches for the bytes, and for the code in them.
            unsafe { crossrhi::load(device, bytes(bundle, size, "bundle")?, entry) }.map(RhiKernel)
        })
    })
}

/// Describes a kernel. Set `out->struct_size` first.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_kernel_info(kernel: Option<&RhiKernel>, out: *mut RhiKernelInfo) -> RhiStatus {
    call(|| {
        let layout = required(kernel, "kernel")?.0.layout();
        let info = RhiKernelInfo {
            struct_size: 0,
            buffer_count: layout.bindings.len(),
            constants_size: layout.constants_size,
            workgroup_size: layout.workgroup_size,
        };
        // SAFETY: C vouches for the structure.
        unsafe { answer(out, info) }
    })
}
