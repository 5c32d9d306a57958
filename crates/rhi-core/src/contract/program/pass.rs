//! A render pass as backends read it.

use std::fmt;
use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::Use;
use crate::contract::{
    BoundSet, ClearValue, Format, IndexFormat, NativeAllocation, NativePipeline, PassLists, PipelineCode,
    Slot, Span, Subresources, Table, TableRef,
};

/// A checked render pass. Its slots are its own, and not its program's.
///
/// It starts with a viewport and scissor that cover its area, lines 1 wide, and zeros for the stencil's
/// reference and the blend constant. Nothing that it reads is written in it.
#[derive(Default)]
pub struct Pass {
    pub(crate) label: Option<Box<str>>,
    pub(crate) origin: [u32; 2],
    pub(crate) extent: [u32; 2],
    pub(crate) colors: SmallVec<[Target; 1]>,
    pub(crate) depth: Option<Target>,
    pub(crate) lists: PassLists,
    pub(crate) indirect: Vec<IndirectDraws>,
    pub(crate) pipelines: Vec<Arc<PipelineCode>>,
    pub(crate) draw_lists: Vec<Arc<Pass>>,
    pub(crate) scopes: Vec<Arc<str>>,
    pub(crate) occlusion_results: Option<Span>,
    /// The image tables that it or its draw lists bind.
    pub(crate) tables: Vec<TableRef>,
    /// Whether one of its pipelines can change the depth, and the stencil.
    pub(crate) writes_depth_stencil: [bool; 2],
    /// The device may report a failure of one of its draws.
    pub(crate) can_fail: bool,

    /// Every resource, with the bytes that are only read.
    pub(crate) table: Table,
    /// The bytes that shaders may write.
    pub(crate) stores: Vec<(Slot, Range<u64>, Use)>,
    /// The bytes of the targets that it writes, and of its queries' results.
    pub(crate) targets: SmallVec<[(Slot, Range<u64>, Use); 2]>,
    /// The bytes that read as zeros afterwards.
    pub(crate) discards: SmallVec<[Span; 2]>,
}

/// One step of a [`Pass`]. Each draw comes after all that its pipeline needs has been set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Step {
    /// Chooses the [`Pass::pipeline`] of this index. The constants stay, and so does a set if this pipeline
    /// and the last have the same layouts up to and including that set's.
    Pipeline(usize),
    /// Binds a set.
    Set {
        /// Its number.
        number: u32,
        /// Its index, for [`Pass::set`].
        index: usize,
        /// Its [handle](BoundSet::handle), if it had one already, which saves looking at the set.
        handle: Option<NonZero<u64>>,
        /// These of the [`Pass::offsets`]: one for each of its dynamic buffers, in order.
        offsets: Range<u32>,
    },
    /// Sets these of the [`Pass::constants`], whose length is a multiple of 4.
    Constants(Range<usize>),
    /// Binds bytes, which start at a multiple of 4, as the vertex buffer in this slot.
    Vertices(u32, Span),
    /// Binds whole indices.
    Indices(IndexFormat, Span),
    /// Sets the viewport: x, y, width, height, and the depths that 0 and 1 become.
    Viewport([f32; 6]),
    /// Sets the scissor, which lies in the pass's area: x, y, width and height.
    Scissor([u32; 4]),
    /// Sets the width of lines.
    LineWidth(f32),
    /// Sets the stencil's reference.
    StencilReference(u8),
    /// Sets the blend constant.
    BlendConstant([f32; 4]),
    /// Draws. Neither range is empty, and both lie in their buffers.
    Draw {
        /// The vertices.
        vertices: Range<u32>,
        /// The instances.
        instances: Range<u32>,
    },
    /// Draws by index. The indices may hold anything, so the backend keeps vertices from being fetched outside
    /// their buffers.
    DrawIndexed {
        /// The places of the indices, which lie in their buffer.
        indices: Range<u32>,
        /// What is added to each index.
        base_vertex: i32,
        /// The instances, which lie in their buffers.
        instances: Range<u32>,
    },
    /// Makes the [`Pass::indirect`] draws of this index.
    DrawIndirect(usize),
    /// Takes the steps of the [`Pass::draw_list`] of this index. The pipeline, sets, constants and buffers are
    /// unset before and after.
    DrawList(usize),
    /// Opens the scope that [`Pass::scope_name`] knows by this index. Scopes are balanced within a pass.
    BeginScope(usize),
    /// Closes the innermost scope.
    EndScope,
    /// Starts counting samples for the [result](Pass::occlusion_results) of this index. Queries do not nest, and each
    /// is begun and ended exactly once.
    BeginQuery(u32),
    /// Stops counting for the result of this index.
    EndQuery(u32),
}

/// Draws whose arguments are in a buffer. Those may be anything, so the backend leaves out each draw that goes
/// past these limits. Without [`Features::indirect_first_instance`](crate::Features), it
/// [reports](crate::backend::NativeQueue::report) a failure if another draw has a first instance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IndirectDraws {
    /// The arguments of at least one draw, with no gaps. They start at a multiple of 4.
    pub arguments: Span,
    /// A `u32` that says how many of them are made, at most.
    pub count_at: Option<Span>,
    /// The draws are indexed.
    pub indexed: bool,
    /// How many vertices there are, or indices if the draws are indexed.
    pub elements: u32,
    /// How many instances there are.
    pub instances: u32,
}

impl IndirectDraws {
    /// The bytes of each draw's arguments.
    pub const fn stride(&self) -> u64 {
        Self::stride_of(self.indexed)
    }

    pub(crate) const fn stride_of(indexed: bool) -> u64 {
        if indexed { 20 } else { 16 }
    }

    /// The number of draws that there are arguments for.
    pub const fn count(&self) -> u32 {
        (self.arguments.len / self.stride()) as u32
    }
}

impl Pass {
    /// The pass's label.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The top left of the area that the pass clears, draws to and resolves. That lies in every target.
    pub fn origin(&self) -> [u32; 2] {
        self.origin
    }

    /// The width and height of that area.
    pub fn extent(&self) -> [u32; 2] {
        self.extent
    }

    /// The colour targets.
    pub fn colors(&self) -> &[Target] {
        &self.colors
    }

    /// The depth and stencil target.
    pub fn depth(&self) -> Option<&Target> {
        self.depth.as_ref()
    }

    /// The steps, in order.
    #[inline]
    pub fn steps(&self) -> &[Step] {
        &self.lists.steps
    }

    /// What each [`Step::DrawIndirect`] draws.
    pub fn indirect(&self) -> &[IndirectDraws] {
        &self.indirect
    }

    /// The pipeline of a [`Step::Pipeline`].
    #[inline]
    pub fn pipeline(&self, index: usize) -> &dyn NativePipeline {
        self.pipelines[index].native.as_ref()
    }

    /// The set of a [`Step::Set`].
    #[inline]
    pub fn set(&self, index: usize) -> &BoundSet {
        &self.lists.sets[index]
    }

    /// The bytes that each [`Step::Constants`] takes from.
    #[inline]
    pub fn constants(&self) -> &[u8] {
        &self.lists.constants
    }

    /// The allocation in one of the pass's slots.
    pub fn allocation(&self, slot: Slot) -> &dyn NativeAllocation {
        self.table.entry(slot).resource.native()
    }

    /// Each allocation that the pass and its draw lists name.
    pub fn allocations(&self) -> impl Iterator<Item = &dyn NativeAllocation> {
        self.table.entries().iter().map(|entry| entry.resource.native())
    }

    /// The dynamic offsets that each [`Step::Set`] takes from.
    #[inline]
    pub fn offsets(&self) -> &[u32] {
        &self.lists.offsets
    }

    /// The draws of a [`Step::DrawList`], as a pass with slots of its own. It has no targets, scopes, queries or draw lists.
    pub fn draw_list(&self, index: usize) -> &Self {
        &self.draw_lists[index]
    }

    /// The pass, and then each of its draw lists.
    pub fn parts(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(self.draw_lists.iter().map(|list| &**list))
    }

    /// The name of the scope that a [`Step::BeginScope`] opens.
    pub fn scope_name(&self, index: usize) -> &str {
        &self.scopes[index]
    }

    /// Where the counts of its occlusion queries go when the pass ends: one or more aligned `u64`s.
    pub fn occlusion_results(&self) -> Option<Span> {
        self.occlusion_results
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass")
            .field("label", &self.label)
            .field("steps", &self.lists.steps.len())
            .finish_non_exhaustive()
    }
}

/// A target of a [`Pass`], as a backend reads it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The image, and its one mip and layer.
    pub view: (Slot, Subresources),
    /// The format that it is seen in.
    pub format: Format,
    /// The slice of a 3D image.
    pub depth_slice: Option<u32>,
    /// Whether the pass leaves its depth as it is, and whether it so leaves its stencil. Shaders may read such an aspect meanwhile.
    pub is_read_only: [bool; 2],
    /// Its texels are not needed after the pass, which may leave anything in the whole layer.
    pub is_discarded: bool,
    /// The bytes of its colour or depth, and of its stencil.
    pub(crate) bytes: [Range<u64>; 2],
    /// The pass's area is all of those.
    pub(crate) is_covered: bool,
    /// What its colour or depth is cleared to, unless that is kept.
    pub clear: Option<ClearValue>,
    /// What its stencil is cleared to, unless that is kept.
    pub clear_stencil: Option<ClearValue>,
    /// Where its samples are resolved to.
    pub resolve: Option<(Slot, Subresources)>,
}
