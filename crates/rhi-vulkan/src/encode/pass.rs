//! Render passes.

use std::ops::Range;

use ash::vk::{self, Handle};
use rhi_core::backend::{IndirectDraws, Pass, Slot, Span, Step, Subresources, Target, downcast};
use rhi_core::{AdapterKind, ClearValue, IndexFormat, Result, Scalar, error};

use super::image::clear_value;
use super::indirect::IndirectJob;
use super::{Encoder, Scope};
use crate::graphics::{Image, LAYOUT, Pipeline, RASTER_STAGES};
use crate::memory::Allocation;
use crate::raw::RawDevice;
use crate::stream::Cause;

impl Encoder<'_> {
    pub(super) fn render(&mut self, pass: &Pass) -> Result<()> {
        let cause =
            (!self.device.adapter.info.features.indirect_first_instance).then_some(Cause::FirstInstance);
        let arguments = if pass.indirect().is_empty() {
            Vec::new()
        } else {
            self.validate_indirect(&self.jobs(pass)?, cause)?
        };
        // A pass's constants replace those of the last dispatch.
        self.bound = None;
        self.recording.weight += pass.steps().len();

        pass.label().inspect(|label| self.begin_group(label));
        self.begin_rendering(pass)?;
        let is_indexed = |step: &Step| matches!(step, Step::DrawIndexed { .. });
        let adapter = &self.device.adapter;
        let bounds_vertices = (adapter.quirks.bounded_vertices || adapter.features.lets_reads_stray())
            && (pass.indirect().iter().any(|draws| draws.indexed) || pass.steps().iter().any(is_indexed));
        let (device, (pipeline, origin, patches_due, constants, skipped)) =
            (&*self.device.clone(), Default::default());
        let mut steps = PassEncoder {
            encoder: self,
            device,
            pass,
            arguments,
            bounds_vertices,
            pipeline,
            origin,
            patches_due,
            constants,
            skipped,
        };
        pass.steps().iter().try_for_each(|step| steps.encode(step))?;
        // SAFETY: see `Encoder`. The pass has begun.
        unsafe { self.device.cmd_end_rendering(self.commands) };
        if self.device.adapter.quirks.separate_resolves {
            pass.colors().iter().try_for_each(|target| self.resolve(pass, target))?;
        }
        pass.label().inspect(|_| self.end_group());
        Ok(())
    }

    /// Workaround `separate-resolves`: resolves a target by a command of its own, after its pass.
    fn resolve(&self, pass: &Pass, target: &Target) -> Result<()> {
        let Some(resolve) = &target.resolve else { return Ok(()) };
        let side = |(slot, part): &(Slot, Subresources)| {
            let layers =
                vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
            let layers = layers.mip_level(part.mips.start).base_array_layer(part.layers.start);
            downcast::<Image>(pass.allocation(*slot)).map(|image| (image.raw, layers))
        };
        let ((src, from), (dst, to), [width, height]) = (side(&target.view)?, side(resolve)?, pass.extent());
        let region = vk::ImageResolve::default().src_subresource(from).dst_subresource(to);
        let region = region.extent(vk::Extent3D { width, height, depth: 1 });
        self.barrier(Scope::COLOR, Scope::TRANSFER);
        // SAFETY: see `Encoder`. Core has checked the two images, and every image can be copied from and to.
        unsafe { self.device.cmd_resolve_image(self.commands, src, LAYOUT, dst, LAYOUT, &[region]) };
        Ok(())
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

    fn jobs(&self, pass: &Pass) -> Result<Vec<IndirectJob>> {
        let first_instance =
            if self.device.adapter.info.features.indirect_first_instance { u32::MAX } else { 0 };
        let (mut jobs, mut skipped) = (Vec::new(), 0);
        for step in pass.steps() {
            match *step {
                Step::Indices(format, span) => skipped = self.place_indices(format, span).1,
                Step::DrawIndirect(index) => {
                    let draws @ &IndirectDraws { arguments, indexed, elements, instances, .. } =
                        &pass.indirect()[index];
                    jobs.push(IndirectJob {
                        buffer: buffer(pass, arguments.slot)?,
                        arguments,
                        stride: draws.stride(),
                        limits: [elements, instances, first_instance],
                        skipped: if indexed { skipped } else { 0 },
                        max_total: 0,
                    });
                }
                _ => {}
            }
        }
        Ok(jobs)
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

    fn begin_rendering(&mut self, pass: &Pass) -> Result<()> {
        let [width, height] = pass.extent();
        let area = vk::Rect2D::default().extent(vk::Extent2D { width, height });
        let mut colors: Vec<_> =
            pass.colors().iter().map(|it| attachment(pass, it, it.clear)).collect::<Result<_>>()?;
        if self.device.adapter.quirks.separate_resolves {
            for color in &mut colors {
                *color =
                    color.resolve_mode(vk::ResolveModeFlags::NONE).resolve_image_view(vk::ImageView::null());
            }
        }
        let depth = pass.depth().map(|it| attachment(pass, it, it.clear)).transpose()?;
        let stencil = pass.depth().filter(|it| it.format.has_stencil());
        let stencil = stencil.map(|it| attachment(pass, it, it.clear_stencil)).transpose()?;
        let mut info =
            vk::RenderingInfo::default().render_area(area).layer_count(1).color_attachments(&colors);
        info = depth.iter().fold(info, vk::RenderingInfo::depth_attachment);
        info = stencil.iter().fold(info, vk::RenderingInfo::stencil_attachment);
        let viewport =
            vk::Viewport { width: width as f32, height: height as f32, max_depth: 1.0, ..Default::default() };
        let (device, commands) = (&self.device, self.commands);
        // SAFETY: see `Encoder`. Core has checked the targets, and renders only with dynamic rendering turned on.
        unsafe {
            device.cmd_begin_rendering(commands, &info);
            device.cmd_set_viewport(commands, 0, &[viewport]);
            device.cmd_set_scissor(commands, 0, &[area]);
            device.cmd_set_line_width(commands, 1.0);
            device.cmd_set_stencil_reference(commands, vk::StencilFaceFlags::FRONT_AND_BACK, 0);
            device.cmd_set_blend_constants(commands, &[0.0; 4]);
        }
        Ok(())
    }
}

fn buffer(pass: &Pass, slot: Slot) -> Result<vk::Buffer> {
    downcast(pass.allocation(slot)).map(Allocation::buffer)
}

fn attachment(
    pass: &Pass,
    target: &Target,
    clear: Option<ClearValue>,
) -> Result<vk::RenderingAttachmentInfo<'static>> {
    // SAFETY: core has checked that each view is one mip and layer of a target.
    let view = |(slot, part): &(Slot, Subresources)| unsafe {
        downcast::<Image>(pass.allocation(*slot))?.target(part)
    };
    let info = vk::RenderingAttachmentInfo::default()
        .image_view(view(&target.view)?)
        .image_layout(LAYOUT)
        .load_op(if clear.is_some() { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD })
        .store_op(vk::AttachmentStoreOp::STORE)
        .clear_value(clear.map(clear_value).unwrap_or_default());
    let Some(resolve) = &target.resolve else { return Ok(info) };
    let mode = match target.format.scalar() {
        Scalar::Float => vk::ResolveModeFlags::AVERAGE,
        _ => vk::ResolveModeFlags::SAMPLE_ZERO,
    };
    Ok(info.resolve_mode(mode).resolve_image_view(view(resolve)?).resolve_image_layout(LAYOUT))
}

/// The encoder, inside a pass.
struct PassEncoder<'a, 'b> {
    encoder: &'a mut Encoder<'b>,
    device: &'a RawDevice,
    pass: &'a Pass,
    /// Where the harmless arguments of each indirect step lie.
    arguments: Vec<(vk::Buffer, u64)>,
    /// Indices may name any vertex, and the driver may fetch that from past the bound bytes.
    bounds_vertices: bool,
    pipeline: Option<&'a Pipeline>,
    /// Where the scissor starts.
    origin: [u32; 2],
    /// That or the pipeline has changed since the last draw.
    patches_due: bool,
    /// Constants that were set before any pipeline, whose layout they need.
    constants: Option<&'a Range<usize>>,
    /// The indices between the bound offset and the slice.
    skipped: u32,
}

impl<'a> PassEncoder<'a, '_> {
    #[inline]
    fn encode(&mut self, step: &'a Step) -> Result<()> {
        let (device, pass) = (self.device, self.pass);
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
                Step::Set { number, index, handle } => {
                    let Pipeline { layout, .. } =
                        self.pipeline.ok_or_else(|| error!(InvalidUsage, "no pipeline is set"))?;
                    let set = match handle {
                        Some(handle) => vk::DescriptorSet::from_raw(handle),
                        None => layout.descriptor_set(pass.set(index))?,
                    };
                    device.cmd_bind_descriptor_sets(commands, point, layout.raw(), number, &[set], &[]);
                }
                Step::Constants(ref bytes) => {
                    self.constants = Some(bytes);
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
                Step::DrawIndirect(index) => {
                    let (draws, (buffer, offset)) = (&pass.indirect()[index], self.arguments[index]);
                    let draw = if draws.indexed {
                        ash::Device::cmd_draw_indexed_indirect
                    } else {
                        ash::Device::cmd_draw_indirect
                    };
                    // The limit is 1 on a device that lacks multiDrawIndirect.
                    let (most, stride) = (device.adapter.most_indirect_draws(), draws.stride());
                    for first in (0..draws.count()).step_by(most as usize) {
                        let offset = offset + u64::from(first) * stride;
                        draw(
                            device,
                            commands,
                            buffer,
                            offset,
                            most.min(draws.count() - first),
                            stride as u32,
                        );
                    }
                }
                _ => return Err(error!(Unsupported, "the Vulkan backend does not know the step {step:?}")),
            }
        }
        Ok(())
    }

    fn push_constants(&mut self) {
        if let Some(pipeline) = self.pipeline
            && let Some(bytes) = self.constants.take()
        {
            let (Encoder { device, commands, .. }, bytes) =
                (&*self.encoder, &self.pass.constants()[bytes.clone()]);
            // SAFETY: see `Encoder`. The bytes are whole words, and every pipeline's range is as long as can be.
            unsafe { device.cmd_push_constants(*commands, pipeline.layout.raw(), RASTER_STAGES, 0, bytes) };
        }
    }
}
