//! The steps inside a render pass.

use std::mem;
use std::ops::Range;

use ash::vk::{self, Handle};
use rhi_core::backend::{IndirectDraws, Pass, Slot, Span, Step, downcast};
use rhi_core::{AdapterKind, IndexFormat, Result, error};

use super::Encoder;
use super::indirect::{IndirectJob, Validated};
use crate::graphics::{Pipeline, RASTER_STAGES};
use crate::memory::Allocation;
use crate::raw::RawDevice;
use crate::stream::Cause;

impl Encoder<'_> {
    /// Validates the indirect draws of a pass that has not begun, and returns their safe copies in the order of their steps.
    pub(super) fn validate_draws(&mut self, pass: &Pass) -> Result<Vec<Validated>> {
        let (cause, mut jobs) = (
            (!self.device.adapter.info.features.indirect_first_instance).then_some(Cause::FirstInstance),
            Vec::new(),
        );
        self.add_jobs(pass, &mut jobs)?;
        self.validate_indirect(&jobs, cause)
    }

    /// The pass has begun. Its occlusion queries are those of the pool `queries`.
    pub(super) fn encode_steps(
        &mut self,
        pass: &Pass,
        arguments: Vec<Validated>,
        queries: vk::QueryPool,
    ) -> Result<()> {
        let is_indexed = |part: &Pass| {
            part.indirect().iter().any(|draws| draws.indexed)
                || part.steps().iter().any(|step| matches!(step, Step::DrawIndexed { .. }))
        };
        let adapter = &self.device.adapter;
        let bounds_vertices = (adapter.quirks.bounded_vertices || adapter.features.lets_reads_stray())
            && pass.parts().any(is_indexed);
        let (device, (pipeline, patches_due, constants, skipped)) =
            (&*self.device.clone(), Default::default());
        let mut steps = PassEncoder {
            encoder: self,
            device,
            arguments: arguments.into_iter(),
            queries,
            bounds_vertices,
            pipeline,
            origin: pass.origin(),
            patches_due,
            constants,
            skipped,
            has_constants: false,
        };
        steps.encode_all(pass)
    }

    /// Workaround `bounded-vertices`: a buffer that ends with `span`, for a driver that ignores a binding's size.
    fn bounded(&mut self, pass: &Pass, span: Span) -> Result<vk::Buffer> {
        let allocation: &Allocation = downcast(pass.allocation(span.slot))?;
        // Where reads may stray on any driver, core has zeroed the slack of all but another device's memory.
        if !self.device.adapter.quirks.bounded_vertices && !allocation.is_external() {
            return Ok(allocation.buffer());
        }
        // SAFETY: only this recording uses the buffer, and it runs only while its program holds the allocation.
        let Some(prefix) = (unsafe { allocation.prefix(span.range().end) })? else {
            return Ok(allocation.buffer());
        };
        Ok(self.recording.scratch.prefixes.push_mut(prefix).raw())
    }

    fn add_jobs(&self, pass: &Pass, jobs: &mut Vec<IndirectJob>) -> Result<()> {
        if pass.parts().all(|part| part.indirect().is_empty()) {
            return Ok(());
        }
        let first_instance =
            if self.device.adapter.info.features.indirect_first_instance { u32::MAX } else { 0 };
        let mut skipped = 0;
        for step in pass.steps() {
            match *step {
                Step::Indices(format, span) => skipped = self.place_indices(format, span).1,
                Step::DrawList(index) => self.add_jobs(pass.draw_list(index), jobs)?,
                Step::DrawIndirect(index) => {
                    let draws @ &IndirectDraws { arguments, count_at, indexed, elements, instances, .. } =
                        &pass.indirect()[index];
                    jobs.push(IndirectJob {
                        buffer: buffer(pass, arguments.slot)?,
                        arguments,
                        count: count_at
                            .map(|at| buffer(pass, at.slot).map(|buffer| (buffer, at.offset)))
                            .transpose()?,
                        stride: draws.stride(),
                        limits: [elements, instances, first_instance],
                        skipped: if indexed { skipped } else { 0 },
                        max_total: 0,
                    });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The offset to bind indices at, and how many of them each draw must then skip. Mesa 22.3's lavapipe forgets
    /// the offset in an indirect draw.
    fn place_indices(&self, format: IndexFormat, span: Span) -> (u64, u32) {
        match u32::try_from(span.range().end) {
            Ok(_) if self.device.adapter.info.kind == AdapterKind::Software => {
                (0, (span.offset / format.size()) as u32)
            }
            _ => (span.offset, 0),
        }
    }
}

pub(super) fn buffer(pass: &Pass, slot: Slot) -> Result<vk::Buffer> {
    downcast(pass.allocation(slot)).map(Allocation::buffer)
}

/// The encoder, inside a pass.
struct PassEncoder<'a, 'b> {
    encoder: &'a mut Encoder<'b>,
    device: &'a RawDevice,
    /// The safe arguments of the indirect steps that are still to come.
    arguments: std::vec::IntoIter<Validated>,
    queries: vk::QueryPool,
    /// Indices may name any vertex, and the driver may fetch that from past the bound bytes.
    bounds_vertices: bool,
    pipeline: Option<&'a Pipeline>,
    /// Where the scissor starts.
    origin: [u32; 2],
    /// That or the pipeline has changed since the last draw.
    patches_due: bool,
    /// Constants that were set before any pipeline, whose layout they need.
    constants: Option<&'a [u8]>,
    /// The indices between the bound offset and the slice.
    skipped: u32,
    /// Some have been pushed in this pass.
    has_constants: bool,
}

impl<'a> PassEncoder<'a, '_> {
    /// Encodes the steps of a pass, or of one of its draw lists.
    fn encode_all(&mut self, pass: &'a Pass) -> Result<()> {
        pass.steps().iter().try_for_each(|step| self.encode(pass, step))
    }

    #[inline]
    fn encode(&mut self, pass: &'a Pass, step: &'a Step) -> Result<()> {
        let device = self.device;
        let (commands, point) = (self.encoder.commands, vk::PipelineBindPoint::GRAPHICS);
        let draws = matches!(step, Step::Draw { .. } | Step::DrawIndexed { .. } | Step::DrawIndirect(_));
        if self.patches_due && draws {
            self.patches_due = false;
            if let Some(Pipeline { layout, patches: Some(patches), .. }) = self.pipeline {
                self.encoder.bind_patches(point, layout.raw(), patches, self.origin)?;
            }
        }
        // SAFETY: see `Encoder`. Core has checked each step against the pass, the pipeline and the limits, and
        // robust access bounds the vertices that indices name.
        unsafe {
            match *step {
                Step::Pipeline(index) => {
                    let pipeline = self.pipeline.insert(downcast(pass.pipeline(index))?);
                    device.cmd_bind_pipeline(commands, point, pipeline.raw());
                    self.patches_due = true;
                    self.push_constants();
                }
                Step::Set { number, index, handle, ref offsets } => {
                    let Pipeline { layout, .. } =
                        self.pipeline.ok_or_else(|| error!(InvalidUsage, "no pipeline is set"))?;
                    let set = match handle {
                        Some(handle) => vk::DescriptorSet::from_raw(handle.get()),
                        None => layout.descriptor_set(
                            pass.set(index),
                            self.encoder.program,
                            &self.encoder.builtins.allocator,
                        )?,
                    };
                    let offsets = &pass.offsets()[offsets.start as usize..offsets.end as usize];
                    device.cmd_bind_descriptor_sets(commands, point, layout.raw(), number, &[set], offsets);
                }
                Step::Constants(ref bytes) => {
                    self.constants = Some(&pass.constants()[bytes.clone()]);
                    self.push_constants();
                }
                Step::Vertices(slot, span) => {
                    let buffers = match self.bounds_vertices {
                        true => [self.encoder.bounded(pass, span)?],
                        false => [buffer(pass, span.slot)?],
                    };
                    device.cmd_bind_vertex_buffers2(
                        commands,
                        slot,
                        &buffers,
                        &[span.offset],
                        Some(&[span.len]),
                        None,
                    );
                }
                Step::Indices(format, span) => {
                    let kind = if format == IndexFormat::U16 {
                        vk::IndexType::UINT16
                    } else {
                        vk::IndexType::UINT32
                    };
                    let offset;
                    (offset, self.skipped) = self.encoder.place_indices(format, span);
                    device.cmd_bind_index_buffer(commands, buffer(pass, span.slot)?, offset, kind);
                }
                Step::Viewport([x, y, width, height, min_depth, max_depth]) => {
                    device.cmd_set_viewport(
                        commands,
                        0,
                        &[vk::Viewport { x, y, width, height, min_depth, max_depth }],
                    );
                }
                Step::Scissor([x, y, width, height]) => {
                    (self.origin, self.patches_due) = ([x, y], true);
                    let (offset, extent) =
                        (vk::Offset2D { x: x as i32, y: y as i32 }, vk::Extent2D { width, height });
                    device.cmd_set_scissor(commands, 0, &[vk::Rect2D { offset, extent }]);
                }
                Step::LineWidth(width) => device.cmd_set_line_width(commands, width),
                Step::StencilReference(value) => {
                    device.cmd_set_stencil_reference(
                        commands,
                        vk::StencilFaceFlags::FRONT_AND_BACK,
                        value.into(),
                    );
                }
                Step::BlendConstant(ref color) => device.cmd_set_blend_constants(commands, color),
                Step::Draw { vertices: Range { start, end }, ref instances } => {
                    device.cmd_draw(
                        commands,
                        end - start,
                        instances.end - instances.start,
                        start,
                        instances.start,
                    );
                }
                Step::DrawIndexed { indices: Range { start, end }, base_vertex, ref instances } => {
                    let (count, first) = (instances.end - instances.start, self.skipped + start);
                    device.cmd_draw_indexed(
                        commands,
                        end - start,
                        count,
                        first,
                        base_vertex,
                        instances.start,
                    );
                }
                Step::DrawIndirect(index) => self.draw_indirect(&pass.indirect()[index])?,
                Step::DrawList(index) => self.encode_all(pass.draw_list(index))?,
                Step::BeginScope(index) => self.encoder.begin_scope(pass.scope_name(index)),
                Step::EndScope => self.encoder.end_scope(),
                Step::BeginQuery(index) => {
                    let is_precise = device.adapter.info.features.precise_occlusion;
                    let flags = if is_precise { vk::QueryControlFlags::PRECISE } else { Default::default() };
                    device.cmd_begin_query(commands, self.queries, index, flags);
                }
                Step::EndQuery(index) => device.cmd_end_query(commands, self.queries, index),
                _ => return Err(error!(Unsupported, "the Vulkan backend does not know the step {step:?}")),
            }
        }
        Ok(())
    }

    fn draw_indirect(&mut self, draws: &IndirectDraws) -> Result<()> {
        use ash::Device;
        let validated =
            self.arguments.next().ok_or_else(|| error!(InvalidUsage, "an indirect draw has no arguments"))?;
        let (Validated { arguments: (buffer, offset), count }, features) =
            (validated, &self.device.adapter.features);
        let (device, commands, stride) = (self.device, self.encoder.commands, draws.stride() as u32);
        let draw = if draws.indexed { Device::cmd_draw_indexed_indirect } else { Device::cmd_draw_indirect };
        let draw_counted = if draws.indexed {
            Device::cmd_draw_indexed_indirect_count
        } else {
            Device::cmd_draw_indirect_count
        };
        // SAFETY: see `Encoder`. The arguments and the count have been validated, and each command's feature is on.
        unsafe {
            match count.filter(|_| features.draw_indirect_count()) {
                _ if !features.multi_draw_indirect() => (0..draws.count()).for_each(|at| {
                    draw(device, commands, buffer, offset + u64::from(at * stride), 1, stride)
                }),
                Some(count) => {
                    draw_counted(device, commands, buffer, offset, buffer, count, draws.count(), stride)
                }
                None => draw(device, commands, buffer, offset, draws.count(), stride),
            }
        }
        Ok(())
    }

    fn push_constants(&mut self) {
        if let Some(pipeline) = self.pipeline
            && let Some(bytes) = self.constants.take()
        {
            let Encoder { device, commands, .. } = &*self.encoder;
            let push = |bytes: &[u8]| {
                // SAFETY: see `Encoder`. The bytes are whole words, and every pipeline's range is as long as can be.
                unsafe {
                    device.cmd_push_constants(*commands, pipeline.layout.raw(), RASTER_STAGES, 0, bytes)
                }
            };
            // The layer's best-practices checks want all of that range set.
            if !mem::replace(&mut self.has_constants, true) {
                push(&vec![0; device.adapter.info.limits.max_constants_size as usize]);
            }
            push(bytes);
        }
    }
}
