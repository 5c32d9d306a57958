//! Validation of indirect arguments, on the device.
//!
//! Vulkan leaves a dispatch past its limits, or a draw past its indices, undefined. So the arguments are copied
//! to the workspace, where a kernel zeroes those that are out of range, and the command reads them from there.
//! The kernel also sets an error flag for arguments that are in range, and that this driver cannot take.

use ash::vk;
use rhi_core::backend::Span;
use rhi_core::{Result, ensure};

use super::{Encoder, MAX_UPDATE};
use crate::stream::{Cause, Parameter};

/// A job as the kernel reads it: where its arguments start, their number, the words of each, the three `limits`,
/// `skipped` and `max_total`.
type JobWords = [u32; 8];

/// The most jobs of one dispatch: as many as one `vkCmdUpdateBuffer` takes.
const MAX_JOBS: usize = MAX_UPDATE / size_of::<JobWords>();

/// The arguments of one indirect command.
pub(super) struct IndirectJob {
    pub(super) buffer: vk::Buffer,
    pub(super) arguments: Span,
    /// The bytes of each: 12 for a dispatch, 16 for a draw and 20 for an indexed one.
    pub(super) stride: u64,
    /// A dispatch's largest counts. For a draw, how many vertices or indices and how many instances there are,
    /// and the largest first instance.
    pub(super) limits: [u32; 3],
    /// What is added to the first index of each indexed draw.
    pub(super) skipped: u32,
    /// The largest product of a dispatch's counts, or 0 if any will do.
    pub(super) max_total: u32,
}

impl Encoder<'_> {
    /// Validates each job's arguments, and returns where the safe copies lie. It disturbs the bound compute state.
    /// There is a `cause` if a job has a largest total or first instance. Exceeding that fails the submission.
    pub(super) fn validate_indirect(
        &mut self,
        jobs: &[IndirectJob],
        cause: Option<Cause>,
    ) -> Result<Vec<(vk::Buffer, u64)>> {
        let mut places = Vec::with_capacity(jobs.len());
        if !jobs.is_empty() {
            let flag = cause
                .map(|cause| self.recording.parameters.take(&self.builtins.allocator, Parameter::Flag(cause)))
                .transpose()?;
            jobs.chunks(MAX_JOBS).try_for_each(|jobs| self.validate_jobs(jobs, flag, &mut places))?;
            self.dependency(
                (vk::PipelineStageFlags::COMPUTE_SHADER, vk::AccessFlags::SHADER_WRITE),
                (vk::PipelineStageFlags::DRAW_INDIRECT, vk::AccessFlags::INDIRECT_COMMAND_READ),
            );
        }
        Ok(places)
    }

    fn validate_jobs(
        &mut self,
        jobs: &[IndirectJob],
        flag: Option<vk::DescriptorBufferInfo>,
        places: &mut Vec<(vk::Buffer, u64)>,
    ) -> Result<()> {
        let validator = self.builtins.indirect_validator(&self.device)?;
        let mut at = (jobs.len() * size_of::<JobWords>()) as u64;
        let (len, max) = (
            at + jobs.iter().map(|job| job.arguments.len).sum::<u64>(),
            self.device.adapter.info.limits.max_binding_size,
        );
        ensure!(
            len <= max,
            OutOfMemory,
            "a pass's {len} bytes of indirect draws exceed the limit max_binding_size ({max})"
        );
        let (buffer, offset) = self.workspace(len)?;

        let mut table: Vec<u8> = Vec::with_capacity(at as usize);
        for &IndirectJob { buffer: source, arguments, stride, limits: [x, y, z], skipped, max_total } in jobs
        {
            let region =
                vk::BufferCopy { src_offset: arguments.offset, dst_offset: offset + at, size: arguments.len };
            // SAFETY: see `Encoder`. The workspace has room for every job's arguments.
            unsafe { self.device.cmd_copy_buffer(self.commands, source, buffer, &[region]) };
            let [start, count, stride] = [at / 4, arguments.len / stride, stride / 4].map(|word| word as u32);
            let words: JobWords = [start, count, stride, x, y, z, skipped, max_total];
            table.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
            places.push((buffer, offset + at));
            at += arguments.len;
        }
        self.write_table(buffer, offset, &table);
        let access = vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE;
        self.dependency(
            (vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE),
            (
                vk::PipelineStageFlags::COMPUTE_SHADER | vk::PipelineStageFlags::DRAW_INDIRECT,
                access | vk::AccessFlags::INDIRECT_COMMAND_READ,
            ),
        );

        let workspace = vk::DescriptorBufferInfo { buffer, offset, range: len };
        // With no cause, the kernel never sets the flag, so any buffer can stand in.
        self.dispatch_builtin(validator, &[workspace, flag.unwrap_or(workspace)], jobs.len() as u32)
    }
}
