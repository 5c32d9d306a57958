//! A code object's note of metadata, in MessagePack, which says how each kernel is called.

use rhi_core::{Result, ensure, error};
use rmpv::Value;

use super::without_triple;

/// Bytes of one kernel's arguments. HIP allows 4 KiB.
const MAX_ARGUMENTS: u32 = 64 << 10;
/// The metadata nests five deep, and the decoder counts each level twice.
const MAX_DEPTH: usize = 32;

#[derive(Clone)]
pub(crate) struct KernelInfo {
    pub(crate) name: String,
    /// Of the kernel's descriptor.
    pub(crate) symbol: String,
    /// They ascend, do not overlap, and lie within `arguments_size`.
    pub(crate) arguments: Vec<Argument>,
    pub(crate) arguments_size: u32,
    pub(crate) arguments_alignment: u32,
    pub(crate) group_memory: u32,
    pub(crate) private_memory: u32,
    pub(crate) vector_registers: u32,
    /// It recurses or calls through pointers, so `private_memory` is not enough.
    pub(crate) dynamic_stack: bool,
    /// Its code object says that it has atomics on its buffers. The note does not tell.
    pub(crate) has_atomics: bool,
    pub(crate) max_invocations: u32,
    pub(crate) required_workgroup_size: Option<[u32; 3]>,
}

#[derive(Clone)]
pub(crate) struct Argument {
    pub(crate) offset: u32,
    pub(crate) size: u32,
    pub(crate) kind: ArgumentKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ArgumentKind {
    Pointer,
    Value,
    /// OpenCL's `local` pointer: where in the workgroup's memory the dynamic part starts.
    GroupPointer {
        alignment: u32,
    },
    Hidden(Hidden),
    /// A hidden one that is zero: an offset, a remainder, or the pointer to a service that we lack. Compilers
    /// list those wherever they cannot prove that they go unused.
    Zero,
    Unknown(String),
}

/// What a kernel can ask about its dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hidden {
    Groups(usize),
    WorkgroupSize(usize),
    Dimensions,
    DynamicGroupMemory,
    Queue,
}

/// The target and the kernels.
pub(super) fn read(mut note: &[u8]) -> Result<(String, Vec<KernelInfo>)> {
    let root = rmpv::decode::read_value_with_max_depth(&mut note, MAX_DEPTH)
        .map_err(|cause| error!(Kernel, "the metadata is damaged ({cause})"))?;
    let target = without_triple(text(&root, "amdhsa.target")?).to_owned();
    let prints = !list(&root, "amdhsa.printf").is_empty();
    let kernels =
        list(&root, "amdhsa.kernels").iter().map(|entry| kernel(entry, prints)).collect::<Result<_>>()?;
    Ok((target, kernels))
}

fn kernel(entry: &Value, prints: bool) -> Result<KernelInfo> {
    ensure!(
        entry[".kind"].as_str() != Some("init"),
        Unsupported,
        "the code object has constructors of global variables, which CrossRHI does not run"
    );
    let required: Option<Vec<u32>> = list(entry, ".reqd_workgroup_size").iter().map(as_u32).collect();
    let kernel = KernelInfo {
        name: text(entry, ".name")?.to_owned(),
        symbol: text(entry, ".symbol")?.to_owned(),
        arguments: list(entry, ".args").iter().map(|entry| argument(entry, prints)).collect::<Result<_>>()?,
        arguments_size: number(entry, ".kernarg_segment_size")?,
        arguments_alignment: number(entry, ".kernarg_segment_align")?,
        group_memory: number(entry, ".group_segment_fixed_size")?,
        private_memory: number(entry, ".private_segment_fixed_size")?,
        vector_registers: as_u32(&entry[".vgpr_count"]).unwrap_or(u32::MAX),
        dynamic_stack: entry[".uses_dynamic_stack"].as_bool().unwrap_or(false),
        has_atomics: false,
        max_invocations: number(entry, ".max_flat_workgroup_size")?,
        required_workgroup_size: required.and_then(|size| size.try_into().ok()),
    };
    let (name, size) = (&kernel.name, kernel.arguments_size);
    ensure!(
        size <= MAX_ARGUMENTS,
        Kernel,
        "{name} has {size} bytes of arguments, and {MAX_ARGUMENTS} are the most"
    );
    let end = kernel.arguments.iter().try_fold(0, |end, argument| {
        argument.offset.checked_add(argument.size).filter(|_| argument.offset >= end)
    });
    ensure!(
        end.is_some_and(|end| end <= size) && kernel.arguments_alignment.is_power_of_two(),
        Kernel,
        "the metadata is damaged: the arguments of {name} overlap, or lie outside their {size} bytes"
    );
    Ok(kernel)
}

fn argument(entry: &Value, prints: bool) -> Result<Argument> {
    let (name, size) = (text(entry, ".value_kind")?, number(entry, ".size")?);
    let axis = |stem| ["x", "y", "z"].iter().position(|&axis| name.strip_prefix(stem) == Some(axis));
    let kind = match name {
        "global_buffer" if size == 8 => ArgumentKind::Pointer,
        "by_value" => ArgumentKind::Value,
        "dynamic_shared_pointer" if size == 4 => {
            ArgumentKind::GroupPointer { alignment: as_u32(&entry[".pointee_align"]).unwrap_or(16).max(1) }
        }
        "hidden_grid_dims" if size == 2 => ArgumentKind::Hidden(Hidden::Dimensions),
        "hidden_dynamic_lds_size" if size == 4 => ArgumentKind::Hidden(Hidden::DynamicGroupMemory),
        "hidden_queue_ptr" if size == 8 => ArgumentKind::Hidden(Hidden::Queue),
        _ if let (Some(axis), 4) = (axis("hidden_block_count_"), size) => {
            ArgumentKind::Hidden(Hidden::Groups(axis))
        }
        _ if let (Some(axis), 2) = (axis("hidden_group_size_"), size) => {
            ArgumentKind::Hidden(Hidden::WorkgroupSize(axis))
        }
        _ if axis("hidden_global_offset_").or(axis("hidden_remainder_")).is_some() => ArgumentKind::Zero,
        "hidden_printf_buffer" if !prints => ArgumentKind::Zero,
        "hidden_none"
        | "hidden_hostcall_buffer"
        | "hidden_heap_v1"
        | "hidden_default_queue"
        | "hidden_completion_action"
        | "hidden_multigrid_sync_arg" => ArgumentKind::Zero,
        _ => ArgumentKind::Unknown(name.to_owned()),
    };
    Ok(Argument { offset: number(entry, ".offset")?, size, kind })
}

fn as_u32(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn number(map: &Value, key: &str) -> Result<u32> {
    as_u32(&map[key]).ok_or_else(|| error!(Kernel, "the metadata is damaged: it lacks the number {key}"))
}

fn text<'a>(map: &'a Value, key: &str) -> Result<&'a str> {
    map[key].as_str().ok_or_else(|| error!(Kernel, "the metadata is damaged: it lacks the text {key}"))
}

/// An absent list is an empty one.
fn list<'a>(map: &'a Value, key: &str) -> &'a [Value] {
    map[key].as_array().map_or(&[], Vec::as_slice)
}
