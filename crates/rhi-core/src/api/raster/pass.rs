//! Recording a render pass: its state. `draw` has the draws.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::draw::{RECENT, Room};
use crate::api::{Buffer, BufferSlice, CommandList, Device, RenderPassDesc, RenderPipeline, ResourceSet};
use crate::base::{Error, Name, Result, Use};
use crate::contract::{Format, IndexFormat, MAX_SETS, Pass, PassLists, Span, Step};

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
/// its shaders have no order among them.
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
    /// The index of the pipeline that is set.
    pub(super) pipeline: Option<usize>,
    /// By number, the sets that the application has bound.
    pub(super) chosen: [Option<ResourceSet>; MAX_SETS],
    /// A bit for each number whose chosen set the backend has not bound as the pipeline needs it.
    pub(super) stale: u32,
    /// By number, the index in the pass of what each chosen set comes to, once a draw has found that.
    pub(super) bound: [usize; MAX_SETS],
    /// By a hash of its address, the index of a set that the pass has lately bound.
    pub(super) recent: [u32; RECENT],
    /// One of the pass's sets has an image that no sampler may filter.
    pub(super) is_particular: bool,
    /// The application's handles for the resources that came from sets.
    pub(super) sets: Vec<ResourceSet>,
    /// By slot, the length of each vertex buffer.
    pub(super) vertex_bytes: SmallVec<[Option<u64>; 4]>,
    /// What those allow the pipeline to draw, once that has been worked out.
    pub(super) room: Option<Room>,
    pub(super) index_count: Option<u64>,
    pub(super) constants_size: usize,
    /// The application's handles for the pass's targets and buffers.
    buffers: Vec<Buffer>,
    pub(super) name: Name,
    pub(super) device: Device,
}

impl Device {
    /// Starts a render pass. It needs [`Features::rendering`](crate::Features).
    pub fn render_pass(&self, desc: &RenderPassDesc<'_>) -> Result<RenderPass> {
        let (name, mut buffers) = (Name::new("pass", desc.label), Vec::new());
        let pass = self.check_renders().and_then(|()| desc.check(self, &mut buffers));
        let mut pass = pass.map_err(|error| error.context(format_args!("begin {name}")))?;
        (pass.label, pass.lists) = (desc.label.map(Into::into), PassLists::new());
        Ok(RenderPass {
            pass,
            pipeline: None,
            chosen: Default::default(),
            stale: u32::MAX,
            bound: [0; MAX_SETS],
            sets: Vec::new(),
            recent: [u32::MAX; RECENT],
            is_particular: false,
            vertex_bytes: SmallVec::new(),
            room: None,
            index_count: None,
            constants_size: 0,
            buffers,
            name,
            device: self.clone(),
        })
    }
}

impl CommandList {
    /// Runs a render pass, as one command.
    pub fn render(&mut self, pass: RenderPass) -> Result<()> {
        let checked = self.device().check_owns(&pass.device).and_then(|()| pass.pass.check_hazards());
        checked.map_err(|error| error.context(format_args!("render {}", pass.name)))?;
        self.add_pass(pass.pass, pass.buffers, pass.sets);
        Ok(())
    }
}

impl RenderPass {
    /// The width and height of the targets.
    pub fn extent(&self) -> [u32; 2] {
        self.pass.extent
    }

    /// Chooses the pipeline of the draws that follow. Its formats and samples are those of the targets.
    pub fn set_pipeline(&mut self, pipeline: &RenderPipeline) -> Result<()> {
        let (code, last) = (&pipeline.code, self.pipeline.map(|index| &self.pass.pipelines[index]));
        if last.is_some_and(|last| Arc::ptr_eq(last, code)) {
            return Ok(());
        }
        self.check_pipeline(pipeline)
            .map_err(|error| self.blame(format_args!("set {}", code.name), error))?;
        self.stale |= u32::MAX << last.map_or(0, |last| last.sets.common_prefix(&code.sets));
        (self.pipeline, self.room) = (Some(self.pass.pipelines.len()), None);
        self.pass.lists.steps.push(Step::Pipeline(self.pass.pipelines.len()));
        self.pass.pipelines.push(code.clone());
        self.pass.can_fail |= code.native.can_fail();
        Ok(())
    }

    fn check_pipeline(&self, pipeline: &RenderPipeline) -> Result<()> {
        let (Pass { colors, depth, samples, .. }, state) = (&self.pass, &pipeline.code.state);
        self.device.check_owns(pipeline.device())?;
        let shown = |format: Option<Format>| format.map_or("none".into(), |format| format!("{format:?}"));
        for index in 0..colors.len().max(state.colors.len()) {
            let (ours, theirs) =
                (colors.get(index).map(|it| it.format), state.colors.get(index).map(|it| it.format));
            ensure!(
                ours == theirs,
                InvalidUsage,
                "its colour target {index} is {}, and that of the pass {}",
                shown(theirs),
                shown(ours)
            );
        }
        let (ours, theirs) = (depth.as_ref().map(|it| it.format), state.depth.map(|it| it.format));
        ensure!(
            ours == theirs,
            InvalidUsage,
            "its depth target is {}, and that of the pass {}",
            shown(theirs),
            shown(ours)
        );
        ensure!(
            state.samples == *samples,
            InvalidUsage,
            "it has {} samples, and the pass {samples}",
            state.samples
        );
        Ok(())
    }

    /// Binds `set` as the set of this `number`. The next draw checks it against its pipeline.
    pub fn set_resources(&mut self, number: u32, set: &ResourceSet) -> Result<()> {
        let checked = self.device.check_set(number, set);
        checked.map_err(|error| self.blame(format_args!("set {}", set.name()), error))?;
        let chosen = &mut self.chosen[number as usize];
        if !chosen.as_ref().is_some_and(|chosen| chosen.is(set)) {
            *chosen = Some(set.clone());
            self.stale |= 1 << number;
        }
        Ok(())
    }

    /// Sets the constants, which at each draw are as long as its [pipeline's](RenderPipeline::constants_size),
    /// if that takes any.
    pub fn set_constants<T: Pod>(&mut self, value: &T) -> Result<()> {
        let (len, max) = (size_of::<T>(), self.device.info().limits.max_constants_size);
        self.require(
            len <= max as usize,
            format_args!("{len} bytes exceed the limit max_constants_size ({max})"),
        )?;
        let (start, constants) = (self.pass.lists.constants.len(), &mut self.pass.lists.constants);
        constants.extend_from_slice(bytemuck::bytes_of(value));
        constants.resize(constants.len().next_multiple_of(4), 0);
        self.pass.lists.steps.extend((len > 0).then_some(Step::Constants(start..constants.len())));
        self.constants_size = len;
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
        self.vertex_bytes.resize(self.vertex_bytes.len().max(slot as usize + 1), None);
        (self.vertex_bytes[slot as usize], self.room) = (Some(span.len), None);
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
        self.index_count = Some(span.len / size);
        self.pass.lists.steps.extend((span.len > 0).then_some(Step::Indices(format, span)));
        Ok(())
    }

    /// Maps clip space to a rectangle of texels, from the top left, and its depths 0 and 1 to the ends of
    /// `depth`. It starts as all of the targets, and `0.0..=1.0`.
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

    /// Keeps draws inside a rectangle of the targets.
    pub fn set_scissor(&mut self, origin: [u32; 2], extent: [u32; 2]) -> Result<()> {
        let edge = self.pass.extent;
        self.require(
            (0..2).all(|axis| origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= edge[axis])),
            format_args!("the scissor {extent:?} at {origin:?} lies outside the targets ({edge:?})"),
        )?;
        self.pass.lists.steps.push(Step::Scissor([origin[0], origin[1], extent[0], extent[1]]));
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
    fn require(&self, holds: bool, otherwise: fmt::Arguments<'_>) -> Result<()> {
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
        self.pass.table.note(slot, &range, Use::Read);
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
