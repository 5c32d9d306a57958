//! A render pass as backends read it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::{ByteSet, Result, Use, overlap};
use crate::contract::{
    BoundSet, ClearValue, Format, IndexFormat, NativeAllocation, NativePipeline, PassLists, PipelineCode,
    ResourceRef, Slot, Span, Subresources, Table,
};

/// A checked render pass. Its slots are its own, and not its program's.
///
/// It starts with a viewport and scissor that cover its targets, lines 1 wide, and zeros for the stencil's
/// reference and the blend constant. Nothing that it reads is written in it.
#[derive(Default)]
pub struct Pass {
    pub(crate) label: Option<Box<str>>,
    pub(crate) extent: [u32; 2],
    pub(crate) samples: u32,
    pub(crate) colors: SmallVec<[Target; 1]>,
    pub(crate) depth: Option<Target>,
    pub(crate) lists: PassLists,
    pub(crate) indirect: Vec<IndirectDraws>,
    pub(crate) pipelines: Vec<Arc<PipelineCode>>,
    /// The device may report a failure of one of its draws.
    pub(crate) can_fail: bool,

    /// Every resource, with the bytes that are only read.
    pub(crate) table: Table,
    /// The bytes that shaders may write.
    pub(crate) stores: Vec<(Slot, Range<u64>, Use)>,
    pub(crate) targets: SmallVec<[(Slot, Range<u64>, Use); 2]>,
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
        handle: Option<u64>,
    },
    /// Sets these of the [`Pass::constants`], whose length is a multiple of 4.
    Constants(Range<usize>),
    /// Binds bytes, which start at a multiple of 4, as the vertex buffer in this slot.
    Vertices(u32, Span),
    /// Binds whole indices.
    Indices(IndexFormat, Span),
    /// Sets the viewport: x, y, width, height, and the depths that 0 and 1 become.
    Viewport([f32; 6]),
    /// Sets the scissor, which lies in the targets: x, y, width and height.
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
}

/// Draws whose arguments are in a buffer. Those may be anything, so the backend leaves out each draw that goes
/// past these limits. Without [`Features::indirect_first_instance`](crate::Features), it
/// [reports](crate::backend::NativeQueue::report) a failure if another draw has a first instance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IndirectDraws {
    /// The arguments of at least one draw, with no gaps. They start at a multiple of 4.
    pub arguments: Span,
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

    /// The number of draws.
    pub const fn count(&self) -> u32 {
        (self.arguments.len / self.stride()) as u32
    }
}

impl Pass {
    /// The pass's label.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The width and height of the targets.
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

    /// Notes the uses of the set of this index. Returns whether one of its resources is new to the pass.
    #[inline]
    pub(crate) fn note_set(&mut self, index: usize) -> bool {
        let known = self.table.entries().len();
        for (resource, range, usage) in &self.lists.sets[index].uses {
            let slot = self.table.slot(resource);
            match usage {
                Use::Read => self.table.note(slot, range, Use::Read),
                _ => self.stores.push((slot, range.clone(), *usage)),
            }
        }
        self.table.entries().len() > known
    }

    /// Refuses uses that would need a barrier between them. Stores need none among themselves, just as those of
    /// one dispatch have none.
    pub(crate) fn check_hazards(&self) -> Result<()> {
        for (index, (slot, range, _)) in self.targets.iter().chain(&self.stores).enumerate() {
            let entry = self.table.entry(*slot);
            let (name, is_target) = (entry.resource.name(), index < self.targets.len());
            let doing = if is_target { "draws to" } else { "stores to" };
            ensure!(
                !entry.footprint.reads.overlaps(range),
                InvalidUsage,
                "it reads what it {doing}, in {name}"
            );
            let earlier = &self.targets[..index.min(self.targets.len())];
            ensure!(
                !earlier.iter().any(|other| other.0 == *slot && overlap(&other.1, range)),
                InvalidUsage,
                "it {doing} what is already a target, in {name}"
            );
        }
        Ok(())
    }

    /// All that the pass writes.
    pub(crate) fn writes(&self) -> impl Iterator<Item = (&ResourceRef, Range<u64>, Use)> {
        let writes = self.targets.iter().chain(&self.stores);
        writes.map(|(slot, range, usage)| (&self.table.entry(*slot).resource, range.clone(), *usage))
    }

    /// All that it only reads, which it then forgets.
    pub(crate) fn take_reads(&mut self) -> impl Iterator<Item = (&ResourceRef, ByteSet)> {
        self.table.take_reads()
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

/// A target of a [`Pass`], as a backend reads it. Its contents are stored when the pass ends.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The image, and its one mip and layer.
    pub view: (Slot, Subresources),
    /// The image's format.
    pub format: Format,
    /// What its colour or depth is cleared to, unless that is kept.
    pub clear: Option<ClearValue>,
    /// What its stencil is cleared to, unless that is kept.
    pub clear_stencil: Option<ClearValue>,
    /// Where its samples are resolved to.
    pub resolve: Option<(Slot, Subresources)>,
}
