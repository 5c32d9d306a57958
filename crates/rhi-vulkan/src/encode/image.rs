//! Copies, clears and blits of images.

use ash::vk::{self, ImageLayout as Layout};
use rhi_core::backend::{self, Blit, Region, Slot, Span, Subresources, TexelBox, downcast};
use rhi_core::{ClearValue, ImageKind, Result};

use super::copy::MAX_REGIONS;
use super::layouts::{Part, State};
use super::{Encoder, Scope};
use crate::graphics::{Image, raw_aspect, raw_filter};

/// The size of the bounce buffer, which a copy goes through where Vulkan cannot make it directly. It holds any row.
const BOUNCE: u64 = 1 << 20;

/// The buffer and the image of gathered copies, and their direction.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ImagePair {
    buffer: vk::Buffer,
    image: vk::Image,
    layout: Layout,
    to_image: bool,
}

/// The source or the destination of a copy of texels.
#[derive(Clone, Copy)]
enum Endpoint<'a> {
    Buffer(vk::Buffer, Region),
    Image(&'a Image, TexelBox),
}

impl Endpoint<'_> {
    /// `rows` rows of blocks from row `y` of slice `z` on.
    fn rows(mut self, [y, z]: [u64; 2], rows: u64) -> Self {
        match &mut self {
            Self::Buffer(_, bytes) => {
                (bytes.offset, bytes.height, bytes.depth) = (bytes.offset_of([0, y, z]), rows, 1)
            }
            Self::Image(image, TexelBox { origin, extent, .. }) => {
                let [skipped, taken] =
                    [y, rows].map(|rows| rows as u32 * image.info.format.block_extent()[1]);
                *origin = [origin[0], origin[1] + skipped, origin[2] + z as u32];
                *extent = [extent[0], taken.min(extent[1] - skipped), 1];
            }
        }
        self
    }
}

/// A box as Vulkan names it, which keeps layers and depth apart.
fn place(image: &Image, texels: &TexelBox) -> (vk::ImageSubresourceLayers, vk::Offset3D, vk::Extent3D) {
    let TexelBox { mip, aspect, origin: [x, y, z], extent: [width, height, depth], .. } = *texels;
    let ((base_array_layer, layer_count), (z, depth)) =
        if image.info.kind == ImageKind::D3 { ((0, 1), (z, depth)) } else { ((z, depth), (0, 1)) };
    (
        vk::ImageSubresourceLayers {
            aspect_mask: raw_aspect(aspect),
            mip_level: mip,
            base_array_layer,
            layer_count,
        },
        vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 },
        vk::Extent3D { width, height, depth },
    )
}

/// The mip and the layers that a box lies in, and whether it is all of them.
fn part_of(image: &Image, texels: &TexelBox) -> (Part, bool) {
    let ((layers, _, vk::Extent3D { width, height, depth }), mip) = (place(image, texels), texels.mip);
    let is_all =
        image.info.mip_extent(mip) == [width, height, depth] && image.info.format.aspects().len() == 1;
    (
        Part::new(image, mip..mip + 1, layers.base_array_layer..layers.base_array_layer + layers.layer_count),
        is_all,
    )
}

/// The copy between `bytes` of a buffer and a box, unless Vulkan's rules of alignment forbid it.
fn with_buffer(image: &Image, texels: &TexelBox, bytes: &Region) -> Option<vk::BufferImageCopy> {
    let (format, (image_subresource, image_offset, image_extent)) = (image.info.format, place(image, texels));
    let [block_width, block_height] = format.block_extent();
    let size = bytes.width / u64::from(texels.extent[0].div_ceil(block_width));
    let row_pitch = match bytes {
        Region { height: 1, depth: 1, .. } => bytes.width,
        Region { height: 1, .. } => bytes.slice_pitch,
        _ => bytes.row_pitch,
    };
    let slice_pitch = if bytes.depth == 1 { row_pitch * bytes.height } else { bytes.slice_pitch };
    let in_texels = |pitch: u64, unit: u64, block: u32| {
        u32::try_from(pitch / unit).ok()?.checked_mul(block).filter(|_| pitch.is_multiple_of(unit))
    };
    let alignment = if format.is_depth() { 4 } else { size };
    (bytes.offset.is_multiple_of(alignment) && row_pitch <= i32::MAX as u64).then_some(vk::BufferImageCopy {
        buffer_offset: bytes.offset,
        buffer_row_length: in_texels(row_pitch, size, block_width)?,
        buffer_image_height: in_texels(slice_pitch, row_pitch, block_height)?,
        image_subresource,
        image_offset,
        image_extent,
    })
}

pub(super) fn clear_value(value: ClearValue) -> vk::ClearValue {
    let depth_stencil =
        |depth, stencil| vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth, stencil } };
    match value {
        ClearValue::Float(float32) => vk::ClearValue { color: vk::ClearColorValue { float32 } },
        ClearValue::Uint(uint32) => vk::ClearValue { color: vk::ClearColorValue { uint32 } },
        ClearValue::Sint(int32) => vk::ClearValue { color: vk::ClearColorValue { int32 } },
        ClearValue::Depth(depth) => depth_stencil(depth, 0),
        ClearValue::Stencil(stencil) => depth_stencil(0.0, stencil.into()),
        _ => vk::ClearValue::default(),
    }
}

impl<'a> Encoder<'a> {
    fn image(&self, slot: Slot) -> Result<&'a Image> {
        downcast(self.program.allocation(slot))
    }

    /// A copy of which one side or both are an image.
    pub(super) fn copy_texels(&mut self, src: (Slot, Region), dst: (Slot, Region)) -> Result<()> {
        let is_image = |slot: Slot| self.program.allocation(slot).is_image();
        if !is_image(dst.0) {
            let (image, buffer) = (self.image(src.0)?, self.buffer(dst.0)?);
            return backend::texels(&image.info, src.1, dst.1, |texels, bytes, to| {
                self.copy_endpoints(Endpoint::Image(image, texels), Endpoint::Buffer(buffer, to), bytes)
            });
        }
        let (image, source) = (self.image(dst.0)?, is_image(src.0).then(|| self.image(src.0)).transpose()?);
        backend::texels(&image.info, dst.1, src.1, |texels, bytes, from| match source {
            None => self.copy_endpoints(
                Endpoint::Buffer(self.buffer(src.0)?, from),
                Endpoint::Image(image, texels),
                bytes,
            ),
            // The source's rows may cut the box further.
            Some(source) => backend::texels(&source.info, from, bytes, |from, _, part| {
                backend::texels(&image.info, part, part, |to, bytes, _| {
                    self.copy_endpoints(Endpoint::Image(source, from), Endpoint::Image(image, to), bytes)
                })
            }),
        })?;
        self.keep_aspects_apart(image);
        Ok(())
    }

    /// Brings the images of a copy or a blit into their layouts, and returns those.
    fn ready_for_transfer(&mut self, src: Endpoint<'_>, dst: Endpoint<'_>) -> [Layout; 2] {
        let [from, to] = [src, dst].map(|side| match side {
            Endpoint::Image(image, texels) => Some((image, part_of(image, &texels))),
            Endpoint::Buffer(..) => None,
        });
        let mut layouts = [Layout::TRANSFER_SRC_OPTIMAL, Layout::TRANSFER_DST_OPTIMAL];
        self.recording.scratch.layouts.next_command();
        match (from, to) {
            (Some((image, (from, _))), Some((_, (to, _)))) if from.overlaps(&to) => {
                let both = State { layout: Layout::GENERAL, scope: Scope::TRANSFER };
                layouts = [self.require(image, from.hull(&to), both, false); 2];
            }
            (from, to) => {
                for ((side, layout), is_written) in
                    [from, to].into_iter().zip(&mut layouts).zip([false, true])
                {
                    if let Some((image, (part, is_all))) = side {
                        *layout = self.require(
                            image,
                            part,
                            State::new(*layout, self.recording.family),
                            is_written && is_all,
                        );
                    }
                }
            }
        }
        self.change_layouts();
        layouts
    }

    /// `bytes` has the extent of both sides.
    fn copy_endpoints(&mut self, src: Endpoint<'_>, dst: Endpoint<'_>, bytes: Region) -> Result<()> {
        let layouts = self.ready_for_transfer(src, dst);
        if self.gather(src, dst, layouts) || self.copy_directly(src, dst, layouts) {
            return Ok(());
        }
        self.for_each_bounce(bytes, |encoder, bounce, at, rows| {
            for (src, dst) in [(src.rows(at, rows), bounce), (bounce, dst.rows(at, rows))] {
                encoder.barrier(Scope::TRANSFER, Scope::TRANSFER);
                encoder.copy_directly(src, dst, layouts);
            }
        })
    }

    /// Adds a copy between a buffer and an image to the pending regions. Returns false for any other copy, and for
    /// one that may need a bounce buffer or barriers of its own.
    fn gather(&mut self, src: Endpoint<'_>, dst: Endpoint<'_>, layouts: [Layout; 2]) -> bool {
        let ((Endpoint::Buffer(buffer, bytes), Endpoint::Image(image, texels))
        | (Endpoint::Image(image, texels), Endpoint::Buffer(buffer, bytes))) = (src, dst)
        else {
            return false;
        };
        let Some(region) = with_buffer(image, &texels, &bytes).filter(|_| !image.info.format.has_stencil())
        else {
            return false;
        };
        let to_image = matches!(dst, Endpoint::Image(..));
        let pair =
            Some(ImagePair { buffer, image: image.raw, layout: layouts[usize::from(to_image)], to_image });
        if self.image_pair != pair || self.recording.scratch.image_regions.len() == MAX_REGIONS {
            self.flush_image_copies();
        }
        self.image_pair = pair;
        self.recording.scratch.image_regions.push(region);
        true
    }

    #[inline]
    pub(super) fn flush_image_copies(&mut self) {
        let Some(ImagePair { buffer, image, layout, to_image }) = self.image_pair.take() else { return };
        let (device, regions) = (&self.device, &mut self.recording.scratch.image_regions);
        // SAFETY: see `Encoder`. Each region keeps to the command's rules, and the queue is no copy engine. No barrier
        // lies between the copies, so none writes what another touches.
        unsafe {
            match to_image {
                true => device.cmd_copy_buffer_to_image(self.commands, buffer, image, layout, regions),
                false => device.cmd_copy_image_to_buffer(self.commands, image, layout, buffer, regions),
            }
        }
        regions.clear();
    }

    /// Calls `step` for each run of rows of `bytes` that the bounce buffer holds: with that, packed, the first
    /// row and its slice, and the number of rows.
    fn for_each_bounce(
        &mut self,
        bytes: Region,
        mut step: impl FnMut(&mut Self, Endpoint<'_>, [u64; 2], u64),
    ) -> Result<()> {
        let (buffer, offset) = self.bounce()?;
        let (mut packed, most) = (bytes, BOUNCE / bytes.width);
        (packed.offset, packed.row_pitch) = (offset, bytes.width);
        for z in 0..bytes.depth {
            for y in (0..bytes.height).step_by(most as usize) {
                let rows = most.min(bytes.height - y);
                step(self, Endpoint::Buffer(buffer, packed).rows([0, 0], rows), [y, z], rows);
                self.recording.weight += 4;
            }
        }
        Ok(())
    }

    fn bounce(&mut self) -> Result<(vk::Buffer, u64)> {
        let bounce = self.bounce.map_or_else(|| self.workspace(BOUNCE), Ok)?;
        Ok(*self.bounce.insert(bounce))
    }

    /// Records the copy as one command, or returns false if Vulkan has none for it. It always has if one side is the
    /// bounce buffer.
    fn copy_directly(&mut self, src: Endpoint<'_>, dst: Endpoint<'_>, layouts: [Layout; 2]) -> bool {
        let (device, commands) = (&self.device, self.commands);
        // SAFETY: see `Encoder`. Each region keeps to its command's rules, and the queue is no copy engine.
        unsafe {
            match (src, dst) {
                (Endpoint::Buffer(src, from), Endpoint::Buffer(dst, to)) => {
                    let row = |(from, to): (std::ops::Range<u64>, std::ops::Range<u64>)| vk::BufferCopy {
                        src_offset: from.start,
                        dst_offset: to.start,
                        size: to.end - to.start,
                    };
                    device.cmd_copy_buffer(
                        commands,
                        src,
                        dst,
                        &from.rows().zip(to.rows()).map(row).collect::<Vec<_>>(),
                    );
                    self.recording.weight += to.height as usize;
                }
                (Endpoint::Buffer(buffer, bytes), Endpoint::Image(image, texels)) => {
                    let Some(region) = with_buffer(image, &texels, &bytes) else { return false };
                    device.cmd_copy_buffer_to_image(commands, buffer, image.raw, layouts[1], &[region]);
                }
                (Endpoint::Image(image, texels), Endpoint::Buffer(buffer, bytes)) => {
                    let Some(region) = with_buffer(image, &texels, &bytes) else { return false };
                    device.cmd_copy_image_to_buffer(commands, image.raw, layouts[0], buffer, &[region]);
                }
                (Endpoint::Image(src, from), Endpoint::Image(dst, to)) => {
                    let ((src_subresource, src_offset, a), (dst_subresource, dst_offset, b)) =
                        (place(src, &from), place(dst, &to));
                    // 1D images go only with each other.
                    let is_mixed = (src.info.kind == ImageKind::D1) != (dst.info.kind == ImageKind::D1);
                    // Lavapipe copies depth and stencil together, whichever is named.
                    let spills = src.info.format.has_stencil() && device.adapter.quirks.single_aspect_copies;
                    // Vulkan has one extent for both sides, which a partial block would take outside the other.
                    let is_alike = src.info.format.block_extent() == dst.info.format.block_extent()
                        && (a.width, a.height) == (b.width, b.height);
                    if is_mixed || spills || !is_alike {
                        return false;
                    }
                    let extent = a.depth(a.depth.max(b.depth));
                    let region =
                        vk::ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent };
                    device.cmd_copy_image(commands, src.raw, layouts[0], dst.raw, layouts[1], &[region]);
                }
            }
        }
        true
    }

    /// A fill of an image.
    pub(super) fn zero_image(&mut self, dst: &Span) -> Result<()> {
        let image = self.image(dst.slot)?;
        let part = backend::subresources(&image.info, dst.range())?;
        if !image.info.format.is_compressed() {
            self.clear(image, &part, vk::ClearValue::default());
            return Ok(());
        }
        let ((buffer, offset), layers) = (self.bounce()?, Region::linear(dst.range()));
        self.barrier(Scope::TRANSFER, Scope::TRANSFER);
        // SAFETY: see `Encoder`. The bounce buffer is aligned, and the barrier follows its earlier uses.
        unsafe { self.device.cmd_fill_buffer(self.commands, buffer, offset, BOUNCE.min(dst.len), 0) };
        self.barrier(Scope::TRANSFER, Scope::TRANSFER);
        backend::texels(&image.info, layers, layers, |texels, bytes, _| {
            let layouts =
                self.ready_for_transfer(Endpoint::Buffer(buffer, bytes), Endpoint::Image(image, texels));
            self.for_each_bounce(bytes, |encoder, zeros, at, rows| {
                encoder.copy_directly(zeros, Endpoint::Image(image, texels).rows(at, rows), layouts);
            })
        })
    }

    pub(super) fn clear_image(
        &mut self,
        (slot, part): &(Slot, Subresources),
        value: ClearValue,
    ) -> Result<()> {
        self.clear(self.image(*slot)?, part, clear_value(value));
        Ok(())
    }

    fn clear(&mut self, image: &Image, part: &Subresources, value: vk::ClearValue) {
        let (state, format) =
            (State::new(Layout::TRANSFER_DST_OPTIMAL, self.recording.family), image.info.format);
        self.recording.scratch.layouts.next_command();
        let layout = self.require(image, Part::of(image, part), state, format.aspects().len() == 1);
        self.change_layouts();
        let (device, commands, range) = (&self.device, self.commands, [Image::range(part)]);
        // SAFETY: see `Encoder`. The format is not compressed, and the value is of its kind or all zeros. There
        // are depth images only where the queue draws.
        unsafe {
            match format.is_depth() {
                true => device.cmd_clear_depth_stencil_image(
                    commands,
                    image.raw,
                    layout,
                    &value.depth_stencil,
                    &range,
                ),
                false => device.cmd_clear_color_image(commands, image.raw, layout, &value.color, &range),
            }
        }
        self.keep_aspects_apart(image);
    }

    /// Core sees no hazard between depth and stencil, but hardware may keep them in the same words.
    fn keep_aspects_apart(&self, written: &Image) {
        if written.info.format.has_stencil() {
            self.barrier(Scope::TRANSFER, Scope::any(self.recording.family));
        }
    }

    pub(super) fn blit(&mut self, blit: &Blit) -> Result<()> {
        let (src, dst) = (self.image(blit.src.0)?, self.image(blit.dst.0)?);
        let corners = |image: &Image, texels: &TexelBox| {
            let (layers, start @ vk::Offset3D { x, y, z }, vk::Extent3D { width, height, depth }) =
                place(image, texels);
            (layers, [start, vk::Offset3D { x: x + width as i32, y: y + height as i32, z: z + depth as i32 }])
        };
        let ((src_subresource, src_offsets), (dst_subresource, dst_offsets)) =
            (corners(src, &blit.src.1), corners(dst, &blit.dst.1));
        let region = vk::ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets };
        let [from, to] =
            self.ready_for_transfer(Endpoint::Image(src, blit.src.1), Endpoint::Image(dst, blit.dst.1));
        // SAFETY: see `Encoder`. Core has checked the formats, and blits only where the queue draws.
        unsafe {
            self.device.cmd_blit_image(
                self.commands,
                src.raw,
                from,
                dst.raw,
                to,
                &[region],
                raw_filter(blit.filter),
            )
        };
        Ok(())
    }
}
