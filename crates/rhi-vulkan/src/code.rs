//! What loading a kernel and loading a shader have in common.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;
use rhi_core::{BindingLayout, Error, ErrorKind, ResourceKind, ResourceLayout, Result, ensure, error};
use spirv::{BuiltIn, Decoration, Op};

use crate::adapter::Adapter;
use crate::error::Outcome;
use crate::quirks::NEWER_LAVAPIPE;
use crate::raw::{Owned, RawDevice};
use crate::reflect;

/// Vulkan has no such limit, but drivers keep a record for every number up to a set's highest.
const MAX_BINDING: u32 = 65_535;
/// Lavapipe follows 80 levels. The rest is left for those that its compiler and our patches add.
const MAX_LAVAPIPE_NESTING: u32 = 70;

/// A driver that refuses to compile is no fault of the device's.
pub(crate) fn blame_code(error: Error) -> Error {
    match error.kind() {
        ErrorKind::OutOfMemory | ErrorKind::DeviceLost => error,
        _ => error!(Kernel, "{error}"),
    }
}

/// # Safety
/// `words` is valid for the device.
pub(crate) unsafe fn module(device: &Arc<RawDevice>, words: &[u32]) -> Result<Owned<vk::ShaderModule>> {
    let info = vk::ShaderModuleCreateInfo::default().code(words);
    // SAFETY: the caller vouches for the code. The module is new, and no work ever uses one.
    unsafe {
        let module = device.create_shader_module(&info, None).of("vkCreateShaderModule");
        Ok(device.own(module.map_err(blame_code)?))
    }
}

/// Workaround `limited-nesting`: refuses code that the driver would run wrongly. `ours` of its levels are a patch's.
pub(crate) fn check_nesting(adapter: &Adapter, words: &[u32], ours: u32) -> Result<()> {
    ensure!(
        !adapter.quirks.limited_nesting || !reflect::nests_deeper(words, MAX_LAVAPIPE_NESTING + ours),
        Unsupported,
        "its branches nest over {MAX_LAVAPIPE_NESTING} deep, counting each `else if`, early `return` and `continue`, \
         and each `case` that ends its function, and the driver {} runs such code wrongly; use a table, or \
         another adapter",
        adapter.info.driver
    );
    Ok(())
}

/// Workaround `row-subgroups`: refuses a kernel that the driver would give wrong numbers.
pub(crate) fn check_subgroups(adapter: &Adapter, words: &[u32], size: [u32; 3]) -> Result<()> {
    let numbers_subgroups = |it: reflect::Instruction<'_>| {
        let is_one = |&built_in: &BuiltIn| {
            it.operands.get(1..) == Some(&[Decoration::BuiltIn as u32, built_in as u32])
        };
        it.op == Some(Op::Decorate) && [BuiltIn::SubgroupId, BuiltIn::NumSubgroups].iter().any(is_one)
    };
    let lanes = adapter.info.limits.max_subgroup_size;
    ensure!(
        !adapter.quirks.row_subgroups
            || size[1..] == [1, 1] && size[0].is_multiple_of(lanes)
            || !reflect::instructions(words).any(numbers_subgroups),
        Unsupported,
        "the driver {} gives a wrong subgroup_id and num_subgroups unless a workgroup is one row of whole subgroups of \
         {lanes}, and this one is {size:?}; {NEWER_LAVAPIPE}",
        adapter.info.driver
    );
    Ok(())
}

pub(crate) fn entry_name(entry: &str) -> Result<CString> {
    CString::new(entry).map_err(|_| error!(InvalidUsage, "the name {entry:?} holds a NUL"))
}

/// Narrows a binding to what its descriptor can hold, which is never nothing.
pub(crate) fn fit_buffer(buffer: &mut BindingLayout, is_uniform: bool, limits: &vk::PhysicalDeviceLimits) {
    buffer.min_size = buffer.min_size.max(1);
    if is_uniform {
        buffer.max_size = buffer.max_size.min(limits.max_uniform_buffer_range.into());
    }
}

/// [`fit_buffer`] for each buffer.
pub(crate) fn fit(resources: &mut [ResourceLayout], limits: &vk::PhysicalDeviceLimits) {
    for resource in resources {
        match &mut resource.kind {
            ResourceKind::Uniform(buffer) => fit_buffer(buffer, true, limits),
            ResourceKind::Storage(buffer) => fit_buffer(buffer, false, limits),
            _ => {}
        }
    }
}

/// Refuses locations that cannot be given to the driver as they are.
pub(crate) fn check_bindings(resources: &[ResourceLayout]) -> Result<()> {
    for resource in resources {
        let binding = resource.location.binding;
        ensure!(
            binding <= MAX_BINDING,
            InvalidUsage,
            "{resource} exceeds the highest binding ({MAX_BINDING})"
        );
    }
    Ok(())
}
