//! Render passes: their targets, and what comes before and after their [steps](super::steps).

use ash::vk::{self, ImageLayout as Layout};
use rhi_core::backend::{Pass, Slot, Span, Subresources, Target, downcast};
use rhi_core::{ClearValue, Result, Scalar, ensure};

use super::image::clear_value;
use super::layouts::{Part, State};
use super::steps::buffer;
use super::{Encoder, Scope};
use crate::graphics::Image;

/// A target that is in its layout.
struct Attachment {
    info: vk::RenderingAttachmentInfo<'static>,
    part: Part,
}

impl Encoder<'_> {
    /// Encodes the program's pass of this index.
    pub(super) fn render(&mut self, index: usize) -> Result<()> {
        let pass = self.program.pass(index);
        let arguments = self.validate_draws(pass)?;
        // A pass's constants replace those of the last dispatch.
        self.bound = None;
        self.recording.weight += pass.parts().map(|part| part.steps().len()).sum::<usize>();

        pass.label().inspect(|label| self.begin_group(label));
        let queries = pass.occlusion_results().map(|results| self.reset_queries(results)).transpose()?;
        self.begin_rendering(index)?;
        self.encode_steps(pass, arguments, queries.unwrap_or_default())?;
        // SAFETY: see `Encoder`. The pass has begun.
        unsafe { self.device.cmd_end_rendering(self.commands) };
        if self.device.adapter.quirks.separate_resolves {
            pass.colors().iter().try_for_each(|target| self.resolve(pass, target))?;
        }
        if let Some((pool, Span { slot, offset, len, .. })) = queries.zip(pass.occlusion_results()) {
            let (flags, count) =
                (vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT, (len / 8) as u32);
            // SAFETY: see `Encoder`. Each query has ended, and the results are aligned.
            unsafe {
                self.device.cmd_copy_query_pool_results(
                    self.commands,
                    pool,
                    0,
                    count,
                    buffer(pass, slot)?,
                    offset,
                    8,
                    flags,
                )
            };
        }
        pass.label().inspect(|_| self.end_group());
        Ok(())
    }

    fn reset_queries(&mut self, results: Span) -> Result<vk::QueryPool> {
        let count = (results.len / 8) as u32;
        let pool = self.recording.scratch.query_pools.take(&self.device, count)?;
        // SAFETY: see `Encoder`. The pool has these queries, and no pass has begun.
        unsafe { self.device.cmd_reset_query_pool(self.commands, pool, 0, count) };
        Ok(pool)
    }

    /// Workaround `separate-resolves`: resolves a target by a command of its own, after its pass.
    fn resolve(&mut self, pass: &Pass, target: &Target) -> Result<()> {
        let Some(resolve) = &target.resolve else { return Ok(()) };
        self.recording.scratch.layouts.next_command();
        let mut side = |(slot, part): &(Slot, Subresources), layout: Layout| -> Result<_> {
            let image: &Image = downcast(pass.allocation(*slot))?;
            ensure!(
                part.format == image.info.format,
                Unsupported,
                "the driver {} cannot resolve an image that is seen in another format",
                self.device.adapter.info.driver
            );
            let layout =
                self.require(image, Part::of(image, part), State::new(layout, self.recording.family), false);
            let layers =
                vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
            Ok((image.raw, layout, layers.mip_level(part.mips.start).base_array_layer(part.layers.start)))
        };
        let (src, dst) =
            (side(&target.view, Layout::TRANSFER_SRC_OPTIMAL)?, side(resolve, Layout::TRANSFER_DST_OPTIMAL)?);
        let vk::Rect2D { offset: vk::Offset2D { x, y }, extent } = area(pass);
        let (origin, region) =
            (vk::Offset3D { x, y, z: 0 }, vk::ImageResolve::default().extent(extent.into()));
        let region =
            region.src_subresource(src.2).src_offset(origin).dst_subresource(dst.2).dst_offset(origin);
        self.barrier(Scope::COLOR, Scope::TRANSFER);
        self.change_layouts();
        // SAFETY: see `Encoder`. Core has checked the two images, and on such a driver every image can be copied.
        unsafe { self.device.cmd_resolve_image(self.commands, src.0, src.1, dst.0, dst.1, &[region]) };
        Ok(())
    }

    fn begin_rendering(&mut self, index: usize) -> Result<()> {
        let (pass, mut colors) = (self.program.pass(index), Vec::new());
        self.recording.scratch.layouts.next_command();
        let mut discarded = Vec::new();
        for (number, color) in pass.colors().iter().enumerate() {
            // The bits of zero are the same for every kind of number.
            let clear = color
                .clear
                .or(self.program.is_fresh_target(index, number).then_some(ClearValue::Uint([0; 4])));
            let Attachment { info, part } =
                self.attach(pass, color, Layout::COLOR_ATTACHMENT_OPTIMAL, clear.is_some())?;
            let is_read_later = color.resolve.is_some() && self.device.adapter.quirks.separate_resolves;
            colors.push(with_operations(info, clear, false, color.is_discarded && !is_read_later));
            discarded.extend((color.is_discarded && !is_read_later).then_some(part));
        }
        let [mut depth, mut stencil] = [None; 2];
        if let Some(target) = pass.depth() {
            let (has, clears) = (
                [target.format.has_depth(), target.format.has_stencil()],
                [target.clear, target.clear_stencil],
            );
            let is_cleared = (0..2).all(|at| clears[at].is_some() || !has[at]);
            let Attachment { info, part } = self.attach(pass, target, depth_layout(target), is_cleared)?;
            [depth, stencil] = [0, 1].map(|at| {
                has[at]
                    .then(|| with_operations(info, clears[at], target.is_read_only[at], target.is_discarded))
            });
            discarded.extend(target.is_discarded.then_some(part));
        }
        self.ready_for_shaders(pass.allocations())?;
        discarded.iter().for_each(|part| self.recording.scratch.layouts.discard(part));

        let area @ vk::Rect2D { offset: vk::Offset2D { x, y }, extent: vk::Extent2D { width, height } } =
            area(pass);
        let mut info =
            vk::RenderingInfo::default().render_area(area).layer_count(1).color_attachments(&colors);
        info = depth.iter().fold(info, vk::RenderingInfo::depth_attachment);
        info = stencil.iter().fold(info, vk::RenderingInfo::stencil_attachment);
        let viewport = vk::Viewport {
            x: x as f32,
            y: y as f32,
            width: width as f32,
            height: height as f32,
            min_depth: 0.0,
            max_depth: 1.0,
        };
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

    /// Brings a target, and what it is resolved into, into their layouts. `is_cleared` counts every aspect.
    fn attach(
        &mut self,
        pass: &Pass,
        target: &Target,
        layout: Layout,
        is_cleared: bool,
    ) -> Result<Attachment> {
        let (mut state, resolve) = (
            State::new(layout, self.recording.family),
            target.resolve.as_ref().filter(|_| !self.device.adapter.quirks.separate_resolves),
        );
        // Depth too is resolved in the stage that writes colours.
        state.scope = state.scope | Scope::COLOR.only_if(resolve.is_some());
        let mut view =
            |(slot, part): &(Slot, Subresources), slice: Option<u32>, is_replaced: bool| -> Result<_> {
                let image: &Image = downcast(pass.allocation(*slot))?;
                let ([width, height, _], whole) =
                    (image.info.mip_extent(part.mips.start), Part::of(image, part));
                let covers = pass.extent() == [width, height] && slice.is_none();
                let layout = self.require(image, whole.clone(), state, is_replaced && covers);
                // SAFETY: core has checked that each view is one mip and layer, or slice, of a target.
                Ok((unsafe { image.target(part, slice) }?, layout, whole))
            };
        let (own, layout, part) = view(&target.view, target.depth_slice, is_cleared)?;
        let mut info = vk::RenderingAttachmentInfo::default().image_view(own).image_layout(layout);
        if let Some(resolve) = resolve {
            let averages = target.format.scalar() == Scalar::Float && !target.format.is_depth();
            info.resolve_mode =
                if averages { vk::ResolveModeFlags::AVERAGE } else { vk::ResolveModeFlags::SAMPLE_ZERO };
            (info.resolve_image_view, info.resolve_image_layout, _) = view(resolve, None, true)?;
        }
        Ok(Attachment { info, part })
    }
}

fn area(pass: &Pass) -> vk::Rect2D {
    let ([x, y], [width, height]) = (pass.origin().map(u32::cast_signed), pass.extent());
    vk::Rect2D { offset: vk::Offset2D { x, y }, extent: vk::Extent2D { width, height } }
}

/// The layout in which shaders can read the aspects that the pass does not write.
fn depth_layout(target: &Target) -> Layout {
    let [depth, stencil] = target.is_read_only;
    match [
        if target.format.has_depth() { depth } else { stencil },
        if target.format.has_stencil() { stencil } else { depth },
    ] {
        [true, true] => Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        [true, false] => Layout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
        [false, true] => Layout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
        [false, false] => Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
    }
}

/// Says what is done to one aspect when the pass starts, and when it ends.
fn with_operations(
    info: vk::RenderingAttachmentInfo<'static>,
    clear: Option<ClearValue>,
    is_read_only: bool,
    is_discarded: bool,
) -> vk::RenderingAttachmentInfo<'static> {
    info.load_op(if clear.is_some() { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD })
        .clear_value(clear.map(clear_value).unwrap_or_default())
        .store_op(match (is_read_only, is_discarded) {
            (true, _) => vk::AttachmentStoreOp::NONE,
            (_, true) => vk::AttachmentStoreOp::DONT_CARE,
            _ => vk::AttachmentStoreOp::STORE,
        })
}
