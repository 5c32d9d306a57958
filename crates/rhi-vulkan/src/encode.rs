//! Writing a program into a command buffer.

use std::sync::Arc;

use ash::vk::{self, Handle};
use rhi_core::backend::{
    Command, DispatchCommand, Program, Slot, Span, Submission, call_application, downcast,
};
use rhi_core::{Result, error};

use crate::embed::Native;
use crate::fill::{self, ByteTable, Step};
use crate::kernel::Kernel;
use crate::memory::Allocation;
use crate::raw::{RawDevice, c_label};
use crate::sharing::{Transfer, ownership_barriers};
use crate::stream::Recording;

/// The most regions of one `vkCmdCopyBuffer`: enough to hide the call, and few enough to stay in the cache.
const MAX_REGIONS: usize = 1024;

/// Working space that is kept from one submission to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    regions: Vec<vk::BufferCopy>,
    descriptors: Vec<vk::DescriptorBufferInfo>,
    bytes: Vec<u8>,
    transfers: Vec<vk::BufferMemoryBarrier<'static>>,
}

/// Records all of `submission` but its semaphores.
///
/// # Safety
/// The recording has just begun. The submission is core's, for the recording's device and family.
pub(crate) unsafe fn encode(
    recording: &mut Recording,
    table: &ByteTable,
    submission: &Submission<'_>,
) -> Result<()> {
    let program = &**submission.program;
    let device = recording.device().clone();
    let commands = recording.commands;
    let mut encoder = Encoder { device, commands, recording, program, table, between: None, bound: None };
    encoder.recording.weight += program.commands().len();

    let label = program.label();
    if let Some(label) = label {
        encoder.begin_group(label);
    }
    if submission.barrier {
        encoder.barrier();
    }
    // What the engine hands over is this queue family's before, and what it is handed stays so after.
    let handover = Native::handover(program);
    let may_share =
        matches!(handover, Some(Native::Acquire(_))) || encoder.transfer_ownership(Transfer::ToQueue)?;
    program.commands().iter().try_for_each(|command| encoder.command(command))?;
    encoder.flush_copies();
    if program.writes_host_memory() {
        encoder.host_barrier();
    }
    if may_share && !matches!(handover, Some(Native::Release(_))) {
        encoder.transfer_ownership(Transfer::ToOthers)?;
    }
    if label.is_some() {
        encoder.end_group();
    }
    Ok(())
}

/// Exists only inside [`encode`]. Its methods rest on that function's promise: `commands` is open and
/// this thread's, and the program's ranges, bindings and sizes are within their buffers and limits.
struct Encoder<'a> {
    device: Arc<RawDevice>,
    commands: vk::CommandBuffer,
    recording: &'a mut Recording,
    program: &'a Program,
    table: &'a ByteTable,
    /// The buffers of the copies that wait in `scratch.regions`.
    between: Option<Pair>,
    /// The last dispatch's kernel, bindings and constants.
    bound: Option<(&'a Kernel, &'a [Span], &'a [u8])>,
}

/// A source and a destination.
#[derive(Clone, Copy)]
struct Pair {
    slots: [Slot; 2],
    buffers: [vk::Buffer; 2],
}

impl<'a> Encoder<'a> {
    fn command(&mut self, command: &'a Command) -> Result<()> {
        if !matches!(command, Command::Copy { .. } | Command::CopyRegion { .. }) {
            self.flush_copies();
        }
        match command {
            Command::Barrier => self.barrier(),
            Command::Copy { src, dst } => {
                self.copy_between([src.slot, dst.slot])?;
                self.copy(src.offset, dst.offset, dst.len);
            }
            Command::CopyRegion { src, dst } => {
                self.copy_between([src.0, dst.0])?;
                src.1
                    .rows()
                    .zip(dst.1.rows())
                    .for_each(|(from, to)| self.copy(from.start, to.start, dst.1.width));
            }
            Command::Fill { dst, pattern, period } => self.fill(dst, *pattern, *period)?,
            Command::Dispatch(dispatch) => self.dispatch(dispatch)?,
            Command::BeginScope(scope) => {
                self.begin_group(self.program.scope_name(*scope));
                self.timestamp();
            }
            Command::EndScope => {
                self.timestamp();
                self.end_group();
            }
            Command::Native(index) => self.native(downcast(self.program.native(*index))?)?,
            _ => return Err(error!(Unsupported, "the Vulkan backend does not know the command {command:?}")),
        }
        Ok(())
    }

    fn buffer(&self, slot: Slot) -> Result<vk::Buffer> {
        downcast(self.program.allocation(slot)).map(Allocation::buffer)
    }

    /// Sets the buffers of the copies that follow.
    fn copy_between(&mut self, slots: [Slot; 2]) -> Result<()> {
        if self.between.is_none_or(|pair| pair.slots != slots) {
            self.flush_copies();
            self.between = Some(Pair { slots, buffers: [self.buffer(slots[0])?, self.buffer(slots[1])?] });
        }
        Ok(())
    }

    fn copy(&mut self, src_offset: u64, dst_offset: u64, size: u64) {
        let regions = &mut self.recording.scratch.regions;
        match regions.last_mut() {
            Some(last)
                if (last.src_offset + last.size, last.dst_offset + last.size) == (src_offset, dst_offset) =>
            {
                last.size += size;
            }
            _ => {
                regions.push(vk::BufferCopy { src_offset, dst_offset, size });
                if regions.len() == MAX_REGIONS {
                    self.flush_copies();
                }
            }
        }
    }

    fn flush_copies(&mut self) {
        let regions = &mut self.recording.scratch.regions;
        if let (Some(Pair { buffers: [src, dst], .. }), false) = (self.between, regions.is_empty()) {
            // SAFETY: see `Encoder`. No barrier parts these copies, so none writes what another touches.
            unsafe { self.device.cmd_copy_buffer(self.commands, src, dst, regions) };
            self.recording.weight += regions.len();
            regions.clear();
        }
    }

    fn fill(&mut self, dst: &Span, pattern: [u8; 8], period: u8) -> Result<()> {
        let (device, commands, buffer) = (&self.device, self.commands, self.buffer(dst.slot)?);
        let mut weight = 0;
        // SAFETY: see `Encoder`. A plan stays inside its range, and keeps to each command's alignment.
        fill::plan(dst.range(), pattern, period, |step| unsafe {
            match step {
                Step::Bytes(regions) => {
                    device.cmd_copy_buffer(commands, self.table.buffer(), buffer, regions)
                }
                Step::Words { offset, size, word } => {
                    device.cmd_fill_buffer(commands, buffer, offset, size, word)
                }
                Step::Seed { offset, bytes } => {
                    weight += bytes.len() / size_of::<vk::BufferCopy>();
                    device.cmd_update_buffer(commands, buffer, offset, bytes);
                }
                Step::Spread(regions) => {
                    let (stage, access) = (vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
                    self.dependency((stage, access), (stage, vk::AccessFlags::TRANSFER_READ));
                    device.cmd_copy_buffer(commands, buffer, buffer, regions);
                }
            }
        });
        self.recording.weight += weight;
        Ok(())
    }

    fn dispatch(&mut self, dispatch: &'a DispatchCommand) -> Result<()> {
        let kernel: &Kernel = downcast(self.program.kernel(dispatch))?;
        let (bindings, constants) = (self.program.bindings(dispatch), self.program.constants(dispatch));
        let last =
            self.bound.replace((kernel, bindings, constants)).filter(|last| std::ptr::eq(last.0, kernel));
        if last.is_none() {
            // SAFETY: see `Encoder`.
            unsafe {
                self.device.cmd_bind_pipeline(
                    self.commands,
                    vk::PipelineBindPoint::COMPUTE,
                    kernel.pipeline(),
                )
            };
        }
        if last.is_none_or(|last| last.1 != bindings) {
            self.bind(kernel, bindings)?;
        }
        if !constants.is_empty() && last.is_none_or(|last| last.2 != constants) {
            let words = &mut self.recording.scratch.bytes;
            words.clear();
            words.extend_from_slice(constants);
            words.resize(constants.len().next_multiple_of(4), 0);
            let stage = vk::ShaderStageFlags::COMPUTE;
            // SAFETY: see `Encoder`. The layout's range is the kernel's constants, rounded up likewise.
            unsafe { self.device.cmd_push_constants(self.commands, kernel.layout(), stage, 0, words) };
        }
        let [x, y, z] = dispatch.groups;
        // SAFETY: see `Encoder`. The kernel's loader has vouched for its code.
        unsafe { self.device.cmd_dispatch(self.commands, x, y, z) };
        Ok(())
    }

    fn bind(&mut self, kernel: &Kernel, bindings: &[Span]) -> Result<()> {
        let Some((set_layout, template)) = kernel.descriptors() else { return Ok(()) };
        self.recording.scratch.descriptors.clear();
        for span in bindings {
            let info = vk::DescriptorBufferInfo {
                buffer: self.buffer(span.slot)?,
                offset: span.offset,
                range: span.len,
            };
            self.recording.scratch.descriptors.push(info);
        }
        let (device, infos) = (&self.device, self.recording.scratch.descriptors.as_ptr());
        // SAFETY: see `Encoder`. The template reads one info for each binding, and none is empty, since
        // reflection gives each a minimum size.
        unsafe {
            let set = self.recording.descriptors.allocate(device, set_layout, bindings.len() as u32)?;
            device.update_descriptor_set_with_template(set, template, infos.cast());
            let point = vk::PipelineBindPoint::COMPUTE;
            device.cmd_bind_descriptor_sets(self.commands, point, kernel.layout(), 0, &[set], &[]);
        }
        Ok(())
    }

    fn native(&mut self, native: &Native) -> Result<()> {
        let everything = (
            vk::PipelineStageFlags::ALL_COMMANDS,
            vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
        );
        self.dependency(everything, everything);
        if let Native::Record(record) = native {
            self.bound = None;
            call_application(|| record(self.commands.as_raw()))?;
            self.dependency(everything, everything);
        }
        Ok(())
    }

    /// Returns whether the program has any shared buffer.
    fn transfer_ownership(&mut self, transfer: Transfer) -> Result<bool> {
        let (family, barriers) = (self.recording.family, &mut self.recording.scratch.transfers);
        ownership_barriers(&self.device, family, self.program, transfer, barriers)?;
        if !barriers.is_empty() {
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            // SAFETY: see `Encoder`. Each barrier has this queue's family on one side.
            unsafe {
                self.device.cmd_pipeline_barrier(
                    self.commands,
                    all,
                    all,
                    Default::default(),
                    &[],
                    barriers,
                    &[],
                )
            };
        }
        Ok(!barriers.is_empty())
    }

    /// Orders all that follows after all that the queue has been given, and shows it those writes.
    fn barrier(&self) {
        let (stages, writes, reads) = self.recording.family.accesses();
        self.dependency((stages, writes), (stages, writes | reads));
    }

    /// A semaphore alone does not show the device's writes to the host.
    fn host_barrier(&self) {
        let (stages, writes, _) = self.recording.family.accesses();
        let host = vk::AccessFlags::HOST_READ | vk::AccessFlags::HOST_WRITE;
        self.dependency((stages, writes), (vk::PipelineStageFlags::HOST, host));
    }

    fn dependency(
        &self,
        (src_stages, src): (vk::PipelineStageFlags, vk::AccessFlags),
        (dst_stages, dst): (vk::PipelineStageFlags, vk::AccessFlags),
    ) {
        let (memory, flags) =
            ([vk::MemoryBarrier::default().src_access_mask(src).dst_access_mask(dst)], Default::default());
        // SAFETY: see `Encoder`. The callers name only stages that the family has.
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, src_stages, dst_stages, flags, &memory, &[], &[])
        };
    }

    fn timestamp(&mut self) {
        // SAFETY: see `Encoder`. The recording began with room for both ends of each scope.
        unsafe { self.recording.timestamps.write(self.commands) };
    }

    fn begin_group(&mut self, name: &str) {
        if let (Some(debug_utils), true) = (&self.device.debug_utils, self.recording.family.computes) {
            let label = vk::DebugUtilsLabelEXT::default()
                .label_name(c_label(name, &mut self.recording.scratch.bytes));
            // SAFETY: see `Encoder`. A family that computes takes labels.
            unsafe { debug_utils.cmd_begin_debug_utils_label(self.commands, &label) };
        }
    }

    fn end_group(&self) {
        if let (Some(debug_utils), true) = (&self.device.debug_utils, self.recording.family.computes) {
            // SAFETY: see `Encoder`. Scopes are balanced, so a group is open.
            unsafe { debug_utils.cmd_end_debug_utils_label(self.commands) };
        }
    }
}
