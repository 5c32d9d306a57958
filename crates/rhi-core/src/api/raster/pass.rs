//! Recording a render pass: its state. `draw` has the draws.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use smallvec::SmallVec;

use super::draw::{RECENT, Room};
use super::queries::Queries;
use crate::api::{
    Buffer, BufferSlice, CommandList, Constants, Device, DrawList, DrawListDesc, RenderPassDesc,
    RenderPipeline, ResourceSet,
};
use crate::base::{Error, Name, Result};
use crate::contract::{IndexFormat, MAX_SETS, Pass, PassLists, Span, Step};

impl IndexFormat {
    /// The bytes of one index.
    pub const fn size(self) -> u64 {
        match self {
            Self::U16 => 2,
            Self::U32 => 4,
        }
    }
}

/// Draws to a set of targets, for [`CommandList::render`]. It borrows nothing, so passes can be recorded on
/// any threads.
///
/// What is set stays until it is set again, whatever the pipeline. A call that is refused leaves the pass as it
/// was. The pass owns what it uses.
///
/// No barrier can stand between two draws. So a pass cannot read what it draws or stores to, and the stores of
/// its shaders have no order among them. It can sample its depth target, if it does not clear, discard or resolve that, and none
/// of its pipelines writes depth.
///
/// ```
/// # use crossrhi::{Attachment, Format, ImageDesc, RenderPassDesc, RenderPipelineDesc};
/// # let Ok(device) = crossrhi::open("vulkan") else { return Ok(()) };
/// const LEFT_HALF: &str = "
///     @vertex fn place(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
///         return vec4(array(vec2f(-4, 0), vec2f(0, -4), vec2f(0, 4))[i], 0, 1);
///     }
///     @fragment fn paint() -> @location(0) vec4f { return vec4f(1); }";
/// let place = crossrhi::compile_shader(&device, LEFT_HALF, "place")?;
/// let paint = crossrhi::compile_shader(&device, LEFT_HALF, "paint")?;
/// let desc = RenderPipelineDesc::new(&place).fragment(&paint).color(Format::R8Unorm);
/// let pipeline = device.new_render_pipeline(&desc)?;
/// let picture = device.new_image(&ImageDesc::d2(Format::R8Unorm, [2, 1]).target())?;
///
/// let targets = RenderPassDesc::new().color(Attachment::new(&picture).clear([0.0; 4]));
/// let mut pass = device.render_pass(&targets)?;
/// pass.set_pipeline(&pipeline)?;
/// pass.draw(0..3, 0..1)?;
/// let mut list = device.command_list();
/// list.render(pass)?;
/// device.stream()?.submit(&list)?;
/// assert_eq!(picture.to_vec::<u8>()?, [255, 0]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[must_use = "nothing is drawn until this is passed to `CommandList::render`"]
pub struct RenderPass {
    pub(super) pass: Pass,
    pub(super) formats: DrawListDesc<'static>,
    pub(super) bindings: Bindings,
    /// By number, the index in the pass of what each chosen set comes to, once a draw has found that.
    pub(super) bound: [usize; MAX_SETS],
    /// By a hash of its address, the index of a set that the pass has lately bound.
    pub(super) recent: [u32; RECENT],
    /// One of the pass's sets has an image that no sampler may filter.
    pub(super) is_particular: bool,
    pub(super) queries: Queries,
    /// The application's handles for the resources that came from sets.
    pub(super) sets: Vec<ResourceSet>,
    /// Those for the pass's targets and buffers.
    pub(super) buffers: Vec<Buffer>,
    pub(super) draw_lists: Vec<DrawList>,
    pub(super) name: Name,
    pub(super) device: Device,
}

/// What the application has set for the next draw.
#[derive(Default)]
pub(super) struct Bindings {
    /// The index of the pipeline.
    pub(super) pipeline: Option<usize>,
    /// By number, the sets.
    pub(super) chosen: [Option<ResourceSet>; MAX_SETS],
    /// By number, their dynamic offsets.
    pub(super) offsets: [SmallVec<[u32; 4]>; MAX_SETS],
    /// A bit for each number whose chosen set the backend has not bound as the pipeline needs it.
    pub(super) stale: u32,
    /// By slot, the length of each vertex buffer.
    pub(super) vertex_bytes: SmallVec<[Option<u64>; 4]>,
    /// What those allow the pipeline to draw, once that has been worked out.
    pub(super) room: Option<Room>,
    pub(super) index_count: Option<u64>,
    pub(super) constants_size: usize,
}

impl Device {
    /// Starts a render pass. It needs [`Features::rendering`](crate::Features).
    pub fn render_pass(&self, desc: &RenderPassDesc<'_>) -> Result<RenderPass> {
        let (name, mut buffers) = (Name::new("pass", desc.label), Vec::new());
        let checked = self.check_renders().and_then(|()| desc.check(self, &mut buffers));
        let (mut pass, formats) = checked.map_err(|error| error.context(format_args!("begin {name}")))?;
        pass.label = desc.label.map(Into::into);
        Ok(RenderPass::new(self, name, pass, formats, buffers))
    }
}

impl CommandList {
    /// Runs a render pass, as one command.
    pub fn render(&mut self, mut pass: RenderPass) -> Result<()> {
        let mut finish = || {
            self.device().check_owns(&pass.device)?;
            ensure!(
                pass.has_targets(),
                InvalidUsage,
                "it has no targets; end it with into_draw_list, and run that in a pass"
            );
            pass.finish_queries().and_then(|()| pass.pass.finish())
        };
        finish().map_err(|error| error.context(format_args!("render {}", pass.name)))?;
        self.add_pass(pass.pass, pass.buffers, pass.sets, pass.draw_lists);
        Ok(())
    }
}

impl RenderPass {
    pub(super) fn new(
        device: &Device,
        name: Name,
        mut pass: Pass,
        formats: DrawListDesc<'static>,
        buffers: Vec<Buffer>,
    ) -> Self {
        pass.lists = PassLists::new();
        Self {
            queries: Queries::new(pass.occlusion_results.map_or(0, |results| results.len as usize / 8)),
            pass,
            formats,
            bindings: Bindings::default(),
            bound: [0; MAX_SETS],
            recent: [u32::MAX; RECENT],
            is_particular: false,
            sets: Vec::new(),
            buffers,
            draw_lists: Vec::new(),
            name,
            device: device.clone(),
        }
    }

    pub(super) fn has_targets(&self) -> bool {
        !self.pass.colors.is_empty() || self.pass.depth.is_some()
    }

    /// The width and height of the pass's [area](RenderPassDesc::area). Where it has no targets, that is the largest there can be.
    pub fn extent(&self) -> [u32; 2] {
        self.pass.extent
    }

    /// Chooses the pipeline of the draws that follow. Its formats and samples are those of the targets.
    pub fn set_pipeline(&mut self, pipeline: &RenderPipeline) -> Result<()> {
        let (code, last) = (&pipeline.code, self.bindings.pipeline.map(|index| &self.pass.pipelines[index]));
        if last.is_some_and(|last| Arc::ptr_eq(last, code)) {
            return Ok(());
        }
        let (state, index) = (&code.state, self.pass.pipelines.len());
        let (colors, depth) =
            (state.colors.iter().map(|color| color.format), state.depth.map(|depth| depth.format));
        (self.device.check_owns(pipeline.device()))
            .and_then(|()| self.formats.check_same(colors, depth, state.samples))
            .map_err(|error| self.blame(format_args!("set {}", code.name), error))?;
        self.bindings.stale |= u32::MAX << last.map_or(0, |last| last.sets.common_prefix(&code.sets));
        (self.bindings.pipeline, self.bindings.room) = (Some(index), None);
        self.pass.lists.steps.push(Step::Pipeline(index));
        self.pass.pipelines.push(code.clone());
        self.pass.note_depth_writes(state.depth.map_or([false; 2], |depth| depth.writes()));
        self.pass.can_fail |= code.native.can_fail();
        Ok(())
    }

    /// Binds `set` as the set of this `number`. The next draw checks it against its pipeline.
    pub fn set_resources(&mut self, number: u32, set: &ResourceSet) -> Result<()> {
        self.set_resources_at(number, set, &[])
    }

    /// As [`set_resources`](Self::set_resources), with an offset for each of the set's buffers that the pipeline declares
    /// [dynamic](crate::RenderPipelineDesc::dynamic_offset), in ascending order of binding.
    ///
    /// Each moves its slice by that many bytes, within the buffer. It is a multiple of [`Limits::binding_alignment`](crate::Limits).
    #[inline]
    pub fn set_resources_at(&mut self, number: u32, set: &ResourceSet, offsets: &[u32]) -> Result<()> {
        let checked = self.device.check_set(number, set);
        checked.map_err(|error| self.blame(format_args!("set {}", set.name()), error))?;
        let Bindings { chosen, offsets: known, stale, .. } = &mut self.bindings;
        let (chosen, known) = (&mut chosen[number as usize], &mut known[number as usize]);
        if !chosen.as_ref().is_some_and(|chosen| chosen.is(set)) {
            *chosen = Some(set.clone());
            *stale |= 1 << number;
        }
        if !known.iter().eq(offsets) {
            known.clear();
            offsets.iter().for_each(|&offset| known.push(offset));
            *stale |= 1 << number;
        }
        Ok(())
    }

    /// Sets the constants, from a plain value or a slice. At each draw they are as long as its
    /// [pipeline's](RenderPipeline::constants_size), if that takes any.
    pub fn set_constants<T: Constants + ?Sized>(&mut self, value: &T) -> Result<()> {
        let (bytes, max) = (value.as_constants(), self.device.info().limits.max_constants_size);
        let len = bytes.len();
        self.require(
            len <= max as usize,
            format_args!("{len} bytes exceed the limit max_constants_size ({max})"),
        )?;
        let lists = &mut *self.pass.lists;
        let (start, constants) = (lists.constants.len(), &mut lists.constants);
        constants.extend_from_slice(bytes);
        constants.resize(constants.len().next_multiple_of(4), 0);
        lists.steps.extend((len > 0).then_some(Step::Constants(start..constants.len())));
        self.bindings.constants_size = len;
        Ok(())
    }

    /// Binds the vertex buffer in `slot`. The slice starts at a multiple of 4.
    pub fn set_vertex_buffer<'a>(&mut self, slot: u32, slice: impl Into<BufferSlice<'a>>) -> Result<()> {
        let (slice, max) = (slice.into(), self.device.info().limits.max_vertex_buffers);
        self.require(
            slot < max,
            format_args!("the slot {slot} exceeds the limit max_vertex_buffers ({max})"),
        )?;
        let range = self.check_slice("take vertices from", slice, 4, 1)?;
        let span = self.read(slice.buffer(), range);
        let Bindings { vertex_bytes, room, .. } = &mut self.bindings;
        vertex_bytes.resize(vertex_bytes.len().max(slot as usize + 1), None);
        (vertex_bytes[slot as usize], *room) = (Some(span.len), None);
        self.pass.lists.steps.extend((span.len > 0).then_some(Step::Vertices(slot, span)));
        Ok(())
    }

    /// Binds the indices. The slice starts and ends at multiples of their size.
    pub fn set_index_buffer<'a>(
        &mut self,
        slice: impl Into<BufferSlice<'a>>,
        format: IndexFormat,
    ) -> Result<()> {
        let (slice, size) = (slice.into(), format.size());
        let range = self.check_slice("take indices from", slice, size, size)?;
        let span = self.read(slice.buffer(), range);
        self.bindings.index_count = Some(span.len / size);
        self.pass.lists.steps.extend((span.len > 0).then_some(Step::Indices(format, span)));
        Ok(())
    }

    /// Maps clip space to a rectangle of texels, from the top left, and its depths 0 and 1 to the ends of
    /// `depth`. It starts as the pass's area, and `0.0..=1.0`.
    pub fn set_viewport(
        &mut self,
        origin: [f32; 2],
        extent: [f32; 2],
        depth: RangeInclusive<f32>,
    ) -> Result<()> {
        let (max, (near, far)) = (self.device.info().limits.max_target_extent, depth.into_inner());
        let fits =
            |axis: usize| 0.0 < extent[axis] && extent[axis] <= max as f32 && origin[axis].abs() < max as f32;
        self.require(
            fits(0) && fits(1),
            format_args!(
                "the viewport {extent:?} at {origin:?} is empty or exceeds the limit max_target_extent ({max})"
            ),
        )?;
        self.require(
            (0.0..=1.0).contains(&near) && (0.0..=1.0).contains(&far),
            format_args!("the viewport's depths {near} and {far} lie outside 0 to 1"),
        )?;
        self.pass.lists.steps.push(Step::Viewport([origin[0], origin[1], extent[0], extent[1], near, far]));
        Ok(())
    }

    /// Keeps draws inside a rectangle of the targets, which lies in the pass's area.
    pub fn set_scissor(&mut self, origin: [u32; 2], extent: [u32; 2]) -> Result<()> {
        self.check_scissor(origin, extent).map_err(|error| error.context(&self.name))?;
        self.pass.lists.steps.push(Step::Scissor([origin[0], origin[1], extent[0], extent[1]]));
        Ok(())
    }

    pub(super) fn check_scissor(&self, origin: [u32; 2], extent: [u32; 2]) -> Result<()> {
        let (start, room) = (self.pass.origin, self.pass.extent);
        let fits = |axis: usize| {
            let end = origin[axis].checked_add(extent[axis]);
            origin[axis] >= start[axis] && end.is_some_and(|end| end - start[axis] <= room[axis])
        };
        ensure!(
            fits(0) && fits(1),
            InvalidUsage,
            "the scissor {extent:?} at {origin:?} lies outside the targets' area ({room:?} at {start:?})"
        );
        Ok(())
    }

    /// Sets the width of lines in texels, from 1 to [`Limits::max_line_width`](crate::Limits).
    pub fn set_line_width(&mut self, width: f32) -> Result<()> {
        let max = self.device.info().limits.max_line_width;
        self.require(
            (1.0..=max as f32).contains(&width),
            format_args!("the line width {width} lies outside 1 to the limit max_line_width ({max})"),
        )?;
        self.pass.lists.steps.push(Step::LineWidth(width));
        Ok(())
    }

    /// Sets the value that the stencil is tested against and replaced with. It starts as 0.
    pub fn set_stencil_reference(&mut self, reference: u8) {
        self.pass.lists.steps.push(Step::StencilReference(reference));
    }

    /// Sets the colour of [`BlendFactor::Constant`](crate::BlendFactor). It starts as zeros.
    pub fn set_blend_constant(&mut self, color: [f32; 4]) {
        self.pass.lists.steps.push(Step::BlendConstant(color));
    }

    #[cold]
    pub(super) fn blame(&self, doing: fmt::Arguments<'_>, error: Error) -> Error {
        error.context(format_args!("{doing} in {}", self.name))
    }

    #[inline]
    pub(super) fn require(&self, holds: bool, otherwise: fmt::Arguments<'_>) -> Result<()> {
        ensure!(holds, InvalidUsage, "{}: {otherwise}", self.name);
        Ok(())
    }

    /// The bytes of a slice that starts at a multiple of `alignment`, and is whole elements of `size` bytes.
    pub(super) fn check_slice(
        &self,
        doing: &str,
        slice: BufferSlice<'_>,
        alignment: u64,
        size: u64,
    ) -> Result<Range<u64>> {
        let checked =
            self.device.check_owns(slice.buffer().device()).and_then(|()| slice.elements(alignment, size));
        checked.map_err(|error| self.blame(format_args!("{doing} {}", slice.buffer().name()), error))
    }

    pub(super) fn read(&mut self, buffer: &Buffer, range: Range<u64>) -> Span {
        let known = self.pass.table.entries().len();
        let slot = self.pass.table.slot(buffer.resource());
        self.pass.note_read(slot, range.clone());
        if self.pass.table.entries().len() > known {
            self.buffers.push(buffer.clone());
        }
        Span::new(slot, range)
    }
}

impl fmt::Debug for RenderPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RenderPass")
            .field("name", &self.name)
            .field("steps", &self.pass.lists.steps.len())
            .finish()
    }
}
