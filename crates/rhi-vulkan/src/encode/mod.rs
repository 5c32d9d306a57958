//! Writing a program into a command buffer.

mod builtins;
mod copy;
mod dispatch;
mod image;
mod indirect;
mod layouts;
mod pass;
mod queries;
mod scope;
mod steps;
mod tiles;

use std::mem;
use std::sync::Arc;

use ash::vk::{self, Handle};
use rhi_core::backend::{Command, Program, Slot, Span, Submission, call_fallible, downcast};
use rhi_core::{AdapterKind, Result, error};

pub(crate) use self::builtins::Builtins;
use self::builtins::Workspace;
pub(crate) use self::copy::needs_copy_kernel;
use self::copy::{BufferPair, PendingCopies};
use self::image::ImagePair;
use self::layouts::Layouts;
pub(crate) use self::layouts::initialize;
use self::queries::QueryPools;
pub(crate) use self::scope::Scope;
use crate::embed::{Native, Transition};
use crate::fill::{self, Step};
use crate::graphics::images;
use crate::kernel::Kernel;
use crate::memory::Allocation;
use crate::raw::{Owned, RawDevice, c_label};
use crate::sharing::{Barriers, Transfer};
use crate::stream::Recording;

/// The most bytes of one `vkCmdUpdateBuffer`.
const MAX_UPDATE: usize = 64 << 10;
/// The bytes of workspace that count as one command, in deciding whether a recording is kept.
const WORKSPACE_PER_WEIGHT: usize = 64;

/// Working space that is kept from one submission to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    copies: PendingCopies,
    /// The copies between a buffer and an image that have yet to go into the command buffer.
    image_regions: Vec<vk::BufferImageCopy>,
    descriptors: Vec<vk::DescriptorBufferInfo>,
    bytes: Vec<u8>,
    transfers: Barriers,
    workspace: Workspace,
    layouts: Layouts,
    query_pools: QueryPools,
    /// The buffers of the workaround `bounded-vertices`.
    prefixes: Vec<Owned<vk::Buffer>>,
}

/// Records all of `submission` but its semaphores, after a barrier for the queue's `earlier` work. Returns the scope of
/// the commands after the last barrier.
///
/// # Safety
/// The recording has just begun. The submission is core's, for the recording's device and family.
pub(crate) unsafe fn encode(
    recording: &mut Recording,
    builtins: &Builtins,
    submission: &Submission<'_>,
    earlier: Scope,
) -> Result<Scope> {
    let program = &**submission.program;
    let device = recording.device().clone();
    let commands = recording.commands();
    recording.scratch.workspace.reset();
    recording.scratch.layouts.reset();
    recording.scratch.query_pools.reset();
    recording.scratch.prefixes.clear();
    recording.scratch.copies.clear();
    recording.scratch.image_regions.clear();
    let uses_barrier2 =
        device.adapter.info.kind == AdapterKind::Software && device.adapter.features.synchronization2();
    let mut encoder = Encoder {
        device,
        commands,
        recording,
        program,
        builtins,
        since_barrier: earlier,
        uses_barrier2,
        has_frames: images(program).any(|image| image.swapchain.is_some()),
        buffer_pair: None,
        image_pair: None,
        bound: None,
        bounce: None,
    };
    encoder.recording.weight += program.commands().len();

    let label = program.label();
    if let Some(label) = label {
        encoder.begin_group(label);
    }
    // Shared resources are acquired from their external owners first, and released to them last. One that the
    // application hands in needs no acquire, and one that goes to the application no release.
    let handover = Native::handover(program);
    let is_ours = matches!(handover, Some(Native::Acquire(..)));
    let may_share = is_ours || encoder.transfer_ownership(Transfer::ToQueue)?;
    let mut all = Scope::default();
    for commands in program.commands().split(|command| matches!(command, Command::Barrier)) {
        encoder.encode_after_barrier(commands)?;
        all = all | encoder.since_barrier;
    }
    encoder.restore_all();
    // A semaphore alone does not order the device's writes with the host's accesses.
    let meets_host = program.writes_host_memory() || builtins.allocator.has_upload_windows();
    if !all.is_empty() && (meets_host || encoder.recording.parameters.has_flags()) {
        encoder.barrier(all, Scope::HOST);
    }
    if may_share && !matches!(handover, Some(Native::Release(..))) {
        encoder.transfer_ownership(Transfer::ToOthers)?;
    }
    if label.is_some() {
        encoder.end_group();
    }
    Ok(encoder.since_barrier)
}

/// The state of one call of [`encode`]. Its methods rely on that function's safety conditions: `commands` is being
/// recorded by this thread alone, and the program's ranges, bindings and sizes are within their buffers and limits.
struct Encoder<'a> {
    device: Arc<RawDevice>,
    commands: vk::CommandBuffer,
    recording: &'a mut Recording,
    program: &'a Program,
    builtins: &'a Builtins,
    /// The work that the next barrier waits for.
    since_barrier: Scope,
    /// Lavapipe translates each `vkCmdPipelineBarrier` into a `vkCmdPipelineBarrier2`, which up to doubles its cost.
    uses_barrier2: bool,
    /// The program uses a window's frame.
    has_frames: bool,
    /// The buffers of `scratch.copies`. `None` if no copy is pending.
    buffer_pair: Option<BufferPair>,
    /// The buffer and the image of `scratch.image_regions`. `None` if no copy is pending.
    image_pair: Option<ImagePair>,
    /// The last dispatch's kernel, bindings and constants.
    bound: Option<(&'a Kernel, &'a [Span], &'a [u8])>,
    /// The part of the workspace that copies of texels go through, once one has needed it.
    bounce: Option<(vk::Buffer, u64)>,
}

impl<'a> Encoder<'a> {
    /// Encodes commands that have no barrier among them, after all that came before.
    ///
    /// The barrier names only the commands next to it. It also covers those before the last barrier: that one has made
    /// their writes available, and this one's first stages are its second.
    #[inline]
    fn encode_after_barrier(&mut self, commands: &'a [Command]) -> Result<()> {
        let resolves_apart = self.device.adapter.quirks.separate_resolves;
        let scope = Scope::of(self.program, commands, self.recording.family, resolves_apart);
        if !scope.is_empty() {
            let earlier = mem::replace(&mut self.since_barrier, scope);
            if !earlier.is_empty() {
                self.barrier(earlier, scope);
            }
        }
        commands.iter().try_for_each(|command| self.command(command))?;
        self.flush_copies()
    }

    /// Long lists consist of these commands, which are kept apart from the rest so that they are inlined.
    #[inline]
    fn command(&mut self, command: &'a Command) -> Result<()> {
        match command {
            Command::Copy { src, dst } => self.copy_span(src, dst),
            Command::CopyRegion(index) => self.copy_box(*self.program.regions(*index)),
            Command::Dispatch(dispatch) => self.flush_copies().and_then(|()| self.dispatch(dispatch)),
            _ => self.flush_copies().and_then(|()| self.other_command(command)),
        }
    }

    #[inline(never)]
    fn other_command(&mut self, command: &'a Command) -> Result<()> {
        match command {
            Command::ClearImage { dst, value } => self.clear_image(dst, *value)?,
            Command::Blit(blit) => self.blit(blit)?,
            Command::Render(pass) => self.render(*pass)?,
            Command::Fill { dst, .. } if self.program.allocation(dst.slot).is_image() => {
                self.zero_image(dst)?
            }
            Command::Fill { dst, pattern, period } => self.fill(dst, *pattern, *period)?,
            Command::BeginScope(scope) => self.begin_scope(self.program.scope_name(*scope)),
            Command::EndScope => self.end_scope(),
            Command::Native(index) => self.native(downcast(self.program.native(*index))?)?,
            _ => return Err(error!(Unsupported, "the Vulkan backend does not know the command {command:?}")),
        }
        Ok(())
    }

    fn buffer(&self, slot: Slot) -> Result<vk::Buffer> {
        downcast(self.program.allocation(slot)).map(Allocation::buffer)
    }

    fn workspace(&mut self, len: u64) -> Result<(vk::Buffer, u64)> {
        self.recording.weight += len as usize / WORKSPACE_PER_WEIGHT;
        self.recording.scratch.workspace.take(&self.builtins.allocator, len)
    }

    /// Writes a built-in kernel's table, which is whole words, to the workspace that was taken for it.
    fn write_table(&self, buffer: vk::Buffer, offset: u64, table: &[u8]) {
        for (offset, bytes) in (offset..).step_by(MAX_UPDATE).zip(table.chunks(MAX_UPDATE)) {
            // SAFETY: see `Encoder`. The workspace is aligned, and has room for the table.
            unsafe { self.device.cmd_update_buffer(self.commands, buffer, offset, bytes) };
        }
    }

    /// Records the copies that have been gathered so far.
    #[inline]
    fn flush_copies(&mut self) -> Result<()> {
        self.flush_image_copies();
        self.flush_buffer_copies()
    }

    fn fill(&mut self, dst: &Span, pattern: [u8; 8], period: u8) -> Result<()> {
        let (device, commands, buffer) = (&self.device, self.commands, self.buffer(dst.slot)?);
        let mut weight = 0;
        // SAFETY: see `Encoder`. A plan stays inside its range, and keeps to each command's alignment.
        fill::plan(dst.range(), pattern, period, |step| unsafe {
            match step {
                Step::Bytes(regions) => {
                    device.cmd_copy_buffer(commands, self.builtins.table.buffer(), buffer, regions)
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

    fn native(&mut self, native: &Native) -> Result<()> {
        let everything = (
            vk::PipelineStageFlags::ALL_COMMANDS,
            vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
        );
        self.restore_all();
        self.dependency(everything, everything);
        match native {
            Native::Record(record, images) => {
                self.bound = None;
                self.hand_over(images.iter().map(Transition::outward));
                call_fallible(|| record(self.commands.as_raw()))?;
                self.dependency(everything, everything);
                self.hand_over(images.iter().map(Transition::inward));
            }
            Native::Acquire(_, images) => self.hand_over(images.iter().map(Transition::inward)),
            Native::Release(_, images) => self.hand_over(images.iter().map(Transition::outward)),
        }
        Ok(())
    }

    fn hand_over(&self, barriers: impl Iterator<Item = vk::ImageMemoryBarrier<'static>>) {
        for barrier in barriers.filter(|barrier| barrier.old_layout != barrier.new_layout) {
            self.resource_barriers(&[], &[barrier]);
        }
    }

    /// Returns whether the program has any shared buffer or image.
    fn transfer_ownership(&mut self, transfer: Transfer) -> Result<bool> {
        self.recording.scratch.transfers.set(&self.device, self.recording.family, self.program, transfer)?;
        let barriers = &self.recording.scratch.transfers;
        if !barriers.is_empty() {
            self.resource_barriers(&barriers.buffers, &barriers.images);
        }
        Ok(!barriers.is_empty())
    }

    fn resource_barriers(
        &self,
        buffers: &[vk::BufferMemoryBarrier<'_>],
        images: &[vk::ImageMemoryBarrier<'_>],
    ) {
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, Default::default());
        // SAFETY: see `Encoder`. A change of family has this queue's on one side, and each layout suits its image.
        unsafe { self.device.cmd_pipeline_barrier(self.commands, all, all, flags, &[], buffers, images) };
    }

    /// Orders the `later` work after the `earlier`, and shows it those writes.
    #[inline]
    fn barrier(&self, earlier: Scope, later: Scope) {
        self.dependency(earlier.source(), later.destination());
    }

    /// Records a global memory barrier.
    #[inline]
    fn dependency(
        &self,
        (src_stages, src): (vk::PipelineStageFlags, vk::AccessFlags),
        (dst_stages, dst): (vk::PipelineStageFlags, vk::AccessFlags),
    ) {
        if self.uses_barrier2 {
            // The wider flags keep the values of the older ones.
            let stages =
                |flags: vk::PipelineStageFlags| vk::PipelineStageFlags2::from_raw(flags.as_raw().into());
            let access = |flags: vk::AccessFlags| vk::AccessFlags2::from_raw(flags.as_raw().into());
            let barrier =
                vk::MemoryBarrier2::default().src_stage_mask(stages(src_stages)).src_access_mask(access(src));
            let memory = [barrier.dst_stage_mask(stages(dst_stages)).dst_access_mask(access(dst))];
            let info = vk::DependencyInfo::default().memory_barriers(&memory);
            // SAFETY: see `Encoder`. The feature is on, and the callers name only stages that the family has.
            return unsafe { self.device.cmd_pipeline_barrier2(self.commands, &info) };
        }
        let (memory, flags) =
            ([vk::MemoryBarrier::default().src_access_mask(src).dst_access_mask(dst)], Default::default());
        // SAFETY: see `Encoder`. The callers name only stages that the family has.
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, src_stages, dst_stages, flags, &memory, &[], &[])
        };
    }

    fn begin_scope(&mut self, name: &str) {
        self.begin_group(name);
        // SAFETY: see `Encoder`. The recording began with room for both ends of each scope.
        unsafe { self.recording.timestamps.write(self.commands) };
    }

    fn end_scope(&mut self) {
        // SAFETY: as in `begin_scope`.
        unsafe { self.recording.timestamps.write(self.commands) };
        self.end_group();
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
