//! Dispatches.

use ash::vk;
use rhi_core::backend::{DispatchCommand, Span, downcast};
use rhi_core::{Limits, Result};

use super::Encoder;
use super::indirect::IndirectJob;
use crate::graphics::check_needs_no_draw;
use crate::kernel::{Arguments, Kernel, SetLayout};
use crate::patch::Patches;
use crate::stream::Cause;

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn dispatch(&mut self, dispatch: &'a DispatchCommand) -> Result<()> {
        let native = self.program.kernel(dispatch);
        let kernel: &Kernel = match self.bound {
            Some((last, ..)) if std::ptr::addr_eq(last, native) => last,
            _ => downcast(native)?,
        };
        let counts = self.program.indirect(dispatch).map(|arguments| self.validate_grid(kernel, arguments));
        let counts = counts.transpose()?;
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
        match &kernel.arguments {
            Arguments::Buffers { .. } if last.is_some_and(|last| last.1 == bindings) => {}
            Arguments::Buffers { .. } => self.bind(kernel, bindings)?,
            Arguments::Sets(layout) => {
                let descriptors = self.program.sets(dispatch).iter().flat_map(|set| set.descriptors());
                self.recording.scratch.layouts.next_command();
                self.ready_for_shaders(descriptors.filter_map(|it| Some(it.image?.0)))?;
                for set in self.program.sets(dispatch) {
                    if self.device.adapter.quirks.unprepared_images {
                        check_needs_no_draw(set, &self.device.adapter.info.driver)?;
                    }
                    // SAFETY: see `Encoder`. Core has checked the set against this kernel.
                    unsafe {
                        let (point, sets) = (
                            vk::PipelineBindPoint::COMPUTE,
                            [layout.descriptor_set(set, self.program, &self.builtins.allocator)?],
                        );
                        self.device.cmd_bind_descriptor_sets(
                            self.commands,
                            point,
                            layout.raw(),
                            set.number(),
                            &sets,
                            &[],
                        );
                    }
                }
            }
        }
        if let (Some(patches), None) = (&kernel.patches, last) {
            self.bind_patches(vk::PipelineBindPoint::COMPUTE, kernel.layout(), patches, [0; 2])?;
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
        // SAFETY: see `Encoder`. The kernel's loader has vouched for its code, and indirect counts have been validated.
        unsafe {
            match counts {
                Some((buffer, offset)) => self.device.cmd_dispatch_indirect(self.commands, buffer, offset),
                None => self.device.cmd_dispatch(self.commands, x, y, z),
            }
        }
        Ok(())
    }

    /// Validates the counts of an indirect dispatch, and returns where their safe copy lies.
    fn validate_grid(&mut self, kernel: &Kernel, arguments: Span) -> Result<(vk::Buffer, u64)> {
        let Limits { max_groups: limits, max_total_groups, .. } = self.device.adapter.info.limits;
        let max_total = u32::try_from(max_total_groups).ok();
        let (buffer, stride) = (self.buffer(arguments.slot)?, arguments.len);
        let job = IndirectJob {
            buffer,
            arguments,
            count: None,
            stride,
            limits,
            skipped: 0,
            max_total: max_total.unwrap_or(0),
        };
        Ok(self.validate_indirect(&[job], max_total.map(|_| Cause::Grid(kernel.name.clone())))?[0].arguments)
    }

    /// Runs one of the backend's own kernels on the `buffers` that it takes, with at most 65,535 `groups`.
    pub(super) fn dispatch_builtin(
        &mut self,
        kernel: &Kernel,
        buffers: &[vk::DescriptorBufferInfo],
        groups: u32,
    ) -> Result<()> {
        self.bound = None;
        self.recording.scratch.descriptors.clear();
        self.recording.scratch.descriptors.extend_from_slice(buffers);
        self.bind_descriptors(kernel)?;
        // SAFETY: see `Encoder`. The kernel keeps to the bytes that its table names, and every device takes the grid.
        unsafe {
            self.device.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, kernel.pipeline());
            self.device.cmd_dispatch(self.commands, groups, 1, 1);
        }
        Ok(())
    }

    fn bind(&mut self, kernel: &Kernel, bindings: &[Span]) -> Result<()> {
        self.recording.scratch.descriptors.clear();
        for span in bindings {
            let info = vk::DescriptorBufferInfo {
                buffer: self.buffer(span.slot)?,
                offset: span.offset,
                // That of a binding which the kernel does not use is empty, and starts where another does.
                range: span.len.max(1),
            };
            self.recording.scratch.descriptors.push(info);
        }
        self.bind_descriptors(kernel)
    }

    /// Binds the buffers in `scratch.descriptors`, which are those that `kernel` takes.
    fn bind_descriptors(&mut self, kernel: &Kernel) -> Result<()> {
        let Some(layout) = kernel.set_layout() else { return Ok(()) };
        self.bind_set(vk::PipelineBindPoint::COMPUTE, kernel.layout(), 0, layout)
    }

    /// Binds what a pipeline's patches take. Its other sets come first, since binding those could disturb this one.
    pub(super) fn bind_patches(
        &mut self,
        point: vk::PipelineBindPoint,
        pipeline: vk::PipelineLayout,
        patches: &Patches,
        scissor_origin: [u32; 2],
    ) -> Result<()> {
        self.recording.scratch.descriptors.clear();
        for parameter in patches.parameters(&self.device.adapter, scissor_origin) {
            let binding = self.recording.parameters.take(&self.builtins.allocator, parameter?)?;
            self.recording.scratch.descriptors.push(binding);
        }
        self.bind_set(point, pipeline, patches.number, &patches.layout)
    }

    /// Binds the buffers in `scratch.descriptors` as the set of this `number`, whose layout is `layout`.
    fn bind_set(
        &mut self,
        point: vk::PipelineBindPoint,
        pipeline: vk::PipelineLayout,
        number: u32,
        layout: &SetLayout,
    ) -> Result<()> {
        let (device, infos) = (&self.device, &self.recording.scratch.descriptors);
        // SAFETY: see `Encoder`. The template reads one info for each binding, and none is empty.
        unsafe {
            let set = self.recording.descriptors.take(device, layout)?;
            device.update_descriptor_set_with_template(set, layout.template.raw(), infos.as_ptr().cast());
            device.cmd_bind_descriptor_sets(self.commands, point, pipeline, number, &[set], &[]);
        }
        Ok(())
    }
}
