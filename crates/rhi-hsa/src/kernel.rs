//! A loaded kernel, and writing the arguments of its dispatches.

use std::sync::Arc;

use rhi_core::backend::{ArgumentLayout, DispatchCommand, NativeKernel, Signature};
use rhi_core::{KernelLayout, Result, ensure, error};

use crate::agent::Gpu;
use crate::code::{ArgumentKind, Hidden, KernelInfo};
use crate::module::RawModule;
use crate::packet::Launch;
use crate::ring::ARGUMENT_ALIGNMENT;
use crate::runtime::address;
use crate::signature;
use crate::sys::hsa_queue_t;

/// Compilers take a pointer to be aligned for its type, and the widest is a vector of this size.
pub(crate) const BINDING_ALIGNMENT: u64 = 16;
pub(crate) const MAX_BINDINGS: u32 = 128;
pub(crate) const MAX_CONSTANTS: u32 = 2048;
/// The GPU reads arguments in lines of this size.
const CACHE_LINE: u32 = 64;
/// Bytes for each invocation: the most that every GPU can address. More would stop the queue.
const MAX_PRIVATE_MEMORY: u32 = 131_056;

pub(crate) struct HsaKernel {
    /// The address of its descriptor.
    code: u64,
    parameters: ArgumentLayout,
    hidden: Vec<(u32, Hidden)>,
    /// The arguments before a dispatch has filled in its own.
    template: Vec<u8>,
    alignment: usize,
    /// Where the dynamic group memory starts.
    group_memory: u32,
    private_memory: u32,
    /// It is known to have atomics on its buffers, which only a kernel from WGSL can be.
    pub(crate) has_atomics: bool,
    resident_groups: u32,
    _module: Arc<RawModule>,
}

impl NativeKernel for HsaKernel {
    fn resident_groups(&self) -> u32 {
        self.resident_groups
    }
}

/// The workgroups that a compute unit of any generation has room for. It has the registers of at least 4 SIMDs with 256 for each lane,
/// which are given out in eights. Scalar registers allow each SIMD 7 wavefronts, and barriers allow 16 workgroups.
fn groups_per_unit(info: &KernelInfo, gpu: &Gpu, size: [u32; 3]) -> u32 {
    let wavefronts = 4 * (256 / info.vector_registers.clamp(1, 256).next_multiple_of(8)).min(7);
    let of_group = size.into_iter().fold(1, u32::saturating_mul).div_ceil(gpu.wavefront_size.max(1)).max(1);
    (wavefronts / of_group)
        .min(gpu.info.limits.max_workgroup_memory / info.group_memory.max(1).next_multiple_of(1024))
        .clamp(1, 16)
}

impl HsaKernel {
    pub(crate) fn new(
        module: &Arc<RawModule>,
        info: &KernelInfo,
        code: u64,
        desc: &Signature<'_>,
    ) -> Result<(KernelLayout, Self)> {
        let (mut template, mut hidden, mut group_memory) =
            (vec![0; info.arguments_size as usize], Vec::new(), None);
        for argument in &info.arguments {
            match &argument.kind {
                ArgumentKind::Pointer | ArgumentKind::Value | ArgumentKind::Zero => {}
                ArgumentKind::Hidden(what) => hidden.push((argument.offset, *what)),
                ArgumentKind::GroupPointer { alignment } => {
                    let start = info.group_memory.checked_next_multiple_of(*alignment).unwrap_or(u32::MAX);
                    ensure!(
                        group_memory.replace(start).is_none(),
                        Unsupported,
                        "it has more than one `local` parameter"
                    );
                    put(&mut template, argument.offset, &start.to_le_bytes());
                }
                ArgumentKind::Unknown(kind) => {
                    return Err(error!(Unsupported, "it has an argument of the kind {kind}"));
                }
            }
        }
        let (group_memory, available) =
            (group_memory.unwrap_or(info.group_memory), module.gpu.info.limits.max_workgroup_memory);
        ensure!(
            group_memory <= available,
            Kernel,
            "it needs {group_memory} bytes of group memory, and the GPU has {available}"
        );
        let alignment = info.arguments_alignment.max(CACHE_LINE);
        ensure!(
            u64::from(alignment) <= ARGUMENT_ALIGNMENT,
            Unsupported,
            "its arguments are aligned to {alignment} bytes, and {ARGUMENT_ALIGNMENT} are the most"
        );
        ensure!(
            !info.dynamic_stack || desc.stack > 0,
            InvalidUsage,
            "it recurses or calls through a pointer, so KernelDesc::stack must give it a stack"
        );
        let private_memory = info.private_memory.saturating_add(desc.stack);
        ensure!(
            private_memory <= MAX_PRIVATE_MEMORY,
            InvalidUsage,
            "{private_memory} bytes of stack for each invocation exceed the limit of {MAX_PRIVATE_MEMORY}"
        );

        let mut layout = desc.layout.clone();
        if desc.adjustable {
            layout.max_workgroup_memory = available - group_memory;
        }
        match (info.required_workgroup_size, layout.workgroup_size) {
            (Some(required), size) => {
                ensure!(
                    size == required,
                    InvalidUsage,
                    "its workgroup size is fixed at {required:?}, not {size:?}"
                );
            }
            (None, _) if desc.adjustable => layout.max_invocations = Some(info.max_invocations),
            (None, size) => {
                let most = info.max_invocations;
                ensure!(
                    size.iter().map(|&n| u128::from(n)).product::<u128>() <= most.into(),
                    InvalidUsage,
                    "the workgroup size {size:?} exceeds the {most} invocations that it was built for"
                );
            }
        }
        let placed = signature::place(desc, &info.arguments)?.into_iter();
        let parameters = ArgumentLayout(placed.map(|(offset, part)| (offset as usize, part)).collect());
        let kernel = Self {
            code,
            parameters,
            hidden,
            template,
            alignment: alignment as usize,
            group_memory,
            private_memory,
            has_atomics: info.has_atomics,
            resident_groups: module.gpu.compute_units
                * groups_per_unit(info, &module.gpu, layout.workgroup_size),
            _module: module.clone(),
        };
        Ok((layout, kernel))
    }

    /// Appends a dispatch's arguments to `arguments`. `bindings` gives each buffer's address and length.
    /// Core has checked those, the constants and the sizes.
    pub(crate) fn launch(
        &self,
        dispatch: &DispatchCommand,
        bindings: impl Iterator<Item = Result<(u64, u64)>>,
        constants: &[u8],
        queue: *mut hsa_queue_t,
        arguments: &mut Vec<u8>,
    ) -> Result<Launch> {
        let start = arguments.len().next_multiple_of(self.alignment);
        arguments.resize(start, 0);
        arguments.extend_from_slice(&self.template);
        let block = &mut arguments[start..];
        self.parameters.pack(bindings, constants, block)?;

        let (groups, workgroup) = (dispatch.groups, dispatch.workgroup_size.map(|size| size as u16));
        let grid: [u32; 3] = std::array::from_fn(|axis| groups[axis] * dispatch.workgroup_size[axis]);
        let dimensions = grid.iter().rposition(|&size| size > 1).unwrap_or(0) as u16 + 1;
        for &(offset, what) in &self.hidden {
            match what {
                Hidden::Groups(axis) => put(block, offset, &groups[axis].to_le_bytes()),
                Hidden::WorkgroupSize(axis) => put(block, offset, &workgroup[axis].to_le_bytes()),
                Hidden::Dimensions => put(block, offset, &dimensions.to_le_bytes()),
                Hidden::DynamicGroupMemory => put(block, offset, &dispatch.workgroup_memory.to_le_bytes()),
                Hidden::Queue => put(block, offset, &address(queue.cast()).to_le_bytes()),
            }
        }
        Ok(Launch {
            code: self.code,
            group_memory: self.group_memory + dispatch.workgroup_memory,
            private_memory: self.private_memory,
            arguments: start as u64,
            grid,
            workgroup,
            dimensions,
        })
    }
}

fn put(block: &mut [u8], offset: u32, bytes: &[u8]) {
    block[offset as usize..][..bytes.len()].copy_from_slice(bytes);
}
