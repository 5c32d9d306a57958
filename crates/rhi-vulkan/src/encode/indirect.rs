//! Validation of indirect arguments, on the device.
//!
//! Vulkan leaves a dispatch past its limits, or a draw past its indices, undefined. So the arguments are copied
//! to the workspace, where a kernel zeroes those that are out of range, and the command reads them from there.
//! The kernel also sets an error flag for arguments that are in range, and that this driver cannot take.

use ash::vk;
use rhi_core::Result;
use rhi_core::backend::Span;

use super::Encoder;
use crate::stream::{Cause, Parameter};

/// A workgroup's task as the kernel reads it: where its job's arguments start; the first that it checks, the one after its
/// last, and the job's number of them; the words of each; the three `limits`, `skipped` and `max_total`; and where the job's
/// count lies, or 0.
type Task = [u32; 11];

/// The draws that one workgroup checks.
const TASK_DRAWS: u64 = 256;
/// The most bytes of arguments in one dispatch, unless one job has more. With the tasks that fits every device's binding, and
/// the tasks fit its grid.
const MAX_BYTES: u64 = 32 << 20;
/// The most jobs of one dispatch.
const MAX_JOBS: usize = 1 << 14;
/// A count, and after it the same within the number of draws.
const COUNT_BYTES: u64 = 8;

/// Where a job's safe copies lie.
#[derive(Clone, Copy)]
pub(super) struct Validated {
    pub(super) arguments: (vk::Buffer, u64),
    /// The count, in the same buffer. The draws past it have been zeroed too.
    pub(super) count: Option<u64>,
}

/// The arguments of one indirect command.
pub(super) struct IndirectJob {
    pub(super) buffer: vk::Buffer,
    pub(super) arguments: Span,
    /// Where the number of draws to make lies.
    pub(super) count: Option<(vk::Buffer, u64)>,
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
    ) -> Result<Vec<Validated>> {
        let mut places = Vec::with_capacity(jobs.len());
        if !jobs.is_empty() {
            let flag = cause
                .map(|cause| self.recording.parameters.take(&self.builtins.allocator, Parameter::Flag(cause)))
                .transpose()?;
            let mut rest = jobs;
            while !rest.is_empty() {
                let sums = rest.iter().take(MAX_JOBS).scan(0, |sum: &mut u64, job| {
                    *sum += job.arguments.len;
                    Some(*sum)
                });
                let some;
                (some, rest) = rest.split_at(sums.take_while(|&sum| sum <= MAX_BYTES).count().max(1));
                self.validate_jobs(some, flag, &mut places)?;
            }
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
        places: &mut Vec<Validated>,
    ) -> Result<()> {
        let validator = self.builtins.indirect_validator(&self.device)?;
        let tasks: u64 = jobs.iter().map(|job| (job.arguments.len / job.stride).div_ceil(TASK_DRAWS)).sum();
        let mut at = tasks * size_of::<Task>() as u64;
        let len = at + jobs.iter().map(|job| job.arguments.len + COUNT_BYTES).sum::<u64>();
        let (buffer, offset) = self.workspace(len)?;

        let mut table: Vec<u8> = Vec::with_capacity(at as usize);
        for &IndirectJob {
            buffer: source,
            arguments,
            count,
            stride,
            limits: [x, y, z],
            skipped,
            max_total,
        } in jobs
        {
            let (count_at, total) = (at + arguments.len, arguments.len / stride);
            let counted = count.map(|(source, from)| (source, from, count_at, 4));
            for (source, src_offset, to, size) in
                [(source, arguments.offset, at, arguments.len)].into_iter().chain(counted)
            {
                let region = vk::BufferCopy { src_offset, dst_offset: offset + to, size };
                // SAFETY: see `Encoder`. The workspace has room for every job's arguments and count.
                unsafe { self.device.cmd_copy_buffer(self.commands, source, buffer, &[region]) };
            }
            for first in (0..total).step_by(TASK_DRAWS as usize) {
                let [start, first, end, total, stride, count_at] = [
                    at / 4,
                    first,
                    total.min(first + TASK_DRAWS),
                    total,
                    stride / 4,
                    count.map_or(0, |_| count_at / 4),
                ]
                .map(|word| word as u32);
                let task: Task = [start, first, end, total, stride, x, y, z, skipped, max_total, count_at];
                table.extend(task.iter().flat_map(|word| word.to_ne_bytes()));
            }
            places.push(Validated {
                arguments: (buffer, offset + at),
                count: count.map(|_| offset + count_at + 4),
            });
            at = count_at + COUNT_BYTES;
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
        self.dispatch_builtin(validator, &[workspace, flag.unwrap_or(workspace)], tasks as u32)
    }
}
