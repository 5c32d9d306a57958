//! Recording draws.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::api::{BufferSlice, RenderPass};
use crate::base::{PushWith, Result};
use crate::contract::{BoundSet, DynamicBuffer, IndirectDraws, MAX_SETS, PipelineCode, Span, Step};

/// How many vertices and instances the bound buffers hold, each with the slot of the one that holds fewest.
#[derive(Clone, Copy)]
pub(super) struct Room {
    vertices: (u64, usize),
    instances: (u64, usize),
}

/// How many sets a pass remembers having bound. A map of all of them would cost more than binding one again.
pub(super) const RECENT: usize = 64;

impl RenderPass {
    /// Draws each of `instances` from `vertices`. Both lie in the bound buffers.
    pub fn draw(&mut self, vertices: Range<u32>, instances: Range<u32>) -> Result<()> {
        self.prepare(|_, room| {
            check_range("vertices", &vertices, room.vertices)?;
            check_range("instances", &instances, room.instances)
        })?;
        if !vertices.is_empty() && !instances.is_empty() {
            self.pass.lists.steps.push_with(|| Step::Draw { vertices, instances });
        }
        Ok(())
    }

    /// Draws each of `instances` from the vertices that these `indices` name, after adding `base_vertex`.
    ///
    /// The indices' values are not checked. One that lies past a vertex buffer reads zeros or, on a driver
    /// without `robustBufferAccess2`, other bytes of the same buffer.
    pub fn draw_indexed(
        &mut self,
        indices: Range<u32>,
        base_vertex: i32,
        instances: Range<u32>,
    ) -> Result<()> {
        let is_empty = indices.is_empty() || instances.is_empty();
        self.prepare(|pass, room| {
            let count = pass.index_count()?;
            ensure!(
                indices.start <= indices.end && u64::from(indices.end) <= count,
                InvalidUsage,
                "indices {indices:?} lie outside the index buffer, which has {count}"
            );
            check_range("instances", &instances, room.instances)?;
            if is_empty { Ok(()) } else { check_range("vertices", &(0..1), room.vertices) }
        })?;
        if !is_empty {
            self.pass.lists.steps.push_with(|| Step::DrawIndexed { indices, base_vertex, instances });
        }
        Ok(())
    }

    /// Makes a draw for each four `u32`s of `arguments`: the counts of vertices and of instances, then the first
    /// of each. The device reads them when the pass starts, and leaves out a draw that goes past its buffers.
    /// A first instance other than 0 needs [`Features::indirect_first_instance`](crate::Features).
    pub fn draw_indirect<'a>(&mut self, arguments: impl Into<BufferSlice<'a>>) -> Result<()> {
        self.indirect(arguments.into(), None, false)
    }

    /// As [`draw_indirect`](Self::draw_indirect), with five words for each draw: the counts of indices and of
    /// instances, the first index, the base vertex as an `i32`, and the first instance.
    pub fn draw_indexed_indirect<'a>(&mut self, arguments: impl Into<BufferSlice<'a>>) -> Result<()> {
        self.indirect(arguments.into(), None, true)
    }

    /// As [`draw_indirect`](Self::draw_indirect), for only as many of the draws as the one `u32` of `count` says, or all of
    /// them if it says more.
    pub fn draw_indirect_count<'a>(
        &mut self,
        arguments: impl Into<BufferSlice<'a>>,
        count: impl Into<BufferSlice<'a>>,
    ) -> Result<()> {
        self.indirect(arguments.into(), Some(count.into()), false)
    }

    /// As [`draw_indirect_count`](Self::draw_indirect_count), for [indexed draws](Self::draw_indexed_indirect).
    pub fn draw_indexed_indirect_count<'a>(
        &mut self,
        arguments: impl Into<BufferSlice<'a>>,
        count: impl Into<BufferSlice<'a>>,
    ) -> Result<()> {
        self.indirect(arguments.into(), Some(count.into()), true)
    }

    fn indirect(
        &mut self,
        slice: BufferSlice<'_>,
        counter: Option<BufferSlice<'_>>,
        indexed: bool,
    ) -> Result<()> {
        let stride = IndirectDraws::stride_of(indexed);
        let range = self.check_slice("take draws from", slice, 4, stride)?;
        if let Some(counter) = counter {
            let Range { start, end } = self.check_slice("take the count of draws from", counter, 4, 1)?;
            self.require(
                end - start == 4,
                format_args!("a count of draws takes 4 bytes, not {}", end - start),
            )?;
        }
        let (count, max) = ((range.end - range.start) / stride, self.device.info().limits.max_indirect_draws);
        let limits = self.prepare(|pass, room| {
            ensure!(
                count <= max.into(),
                InvalidUsage,
                "{count} draws exceed the limit max_indirect_draws ({max})"
            );
            let elements = if indexed { pass.index_count()? } else { room.vertices.0 };
            // An empty buffer has not been bound, and no draw could use it.
            let is_idle = [count, elements, room.vertices.0, room.instances.0].contains(&0);
            Ok((!is_idle)
                .then(|| [elements, room.instances.0].map(|limit| limit.min(u32::MAX.into()) as u32)))
        })?;
        if let Some([elements, instances]) = limits {
            let arguments: Span = self.read(slice.buffer(), range);
            let count_at = counter.map(|counter| self.read(counter.buffer(), counter.bytes()));
            let step = Step::DrawIndirect(self.pass.indirect.len());
            self.pass.lists.steps.push(step);
            self.pass.indirect.push(IndirectDraws { arguments, count_at, indexed, elements, instances });
            self.pass.can_fail |= !self.device.info().features.indirect_first_instance;
        }
        Ok(())
    }

    fn index_count(&self) -> Result<u64> {
        self.bindings.index_count.ok_or_else(|| error!(InvalidUsage, "no index buffer is set"))
    }

    /// Checks the state and then the draw, and if both are sound, binds the sets that have changed.
    #[inline]
    fn prepare<T>(&mut self, check_draw: impl FnOnce(&Self, Room) -> Result<T>) -> Result<T> {
        let Some(pipeline) = self.bindings.pipeline else {
            return Err(self.blame(format_args!("draw"), error!(InvalidUsage, "no pipeline is set")));
        };
        let known = self.pass.lists.sets.len();
        match self.check_state(pipeline).and_then(|room| check_draw(self, room)) {
            Ok(checked) => {
                self.bind_sets(self.bindings.stale & self.pass.pipelines[pipeline].sets.mask(), known);
                Ok(checked)
            }
            Err(error) => {
                self.pass.lists.sets.truncate(known);
                Err(self.blame(format_args!("draw with {}", self.pass.pipelines[pipeline].name), error))
            }
        }
    }

    /// Finds what each stale set comes to, and adds those to the pass that are new to it.
    #[inline(always)]
    fn check_state(&mut self, pipeline: usize) -> Result<Room> {
        let code = &*self.pass.pipelines[pipeline];
        let (given, wanted) = (self.bindings.constants_size, code.constants_size as usize);
        ensure!(
            wanted == 0 || given == wanted,
            InvalidUsage,
            "it takes {wanted} bytes of constants, not {given}"
        );
        let room = match self.bindings.room {
            Some(room) => room,
            None => *self.bindings.room.insert(self.measure(code)?),
        };
        for (number, layout) in code.sets.iter().filter(|(number, _)| self.bindings.stale >> number & 1 == 1)
        {
            let missing = || error!(InvalidUsage, "{}: no set {number} is bound", layout[0]);
            let (set, sets) = (
                self.bindings.chosen[number].as_ref().ok_or_else(missing)?.bind(layout)?,
                &mut self.pass.lists.sets,
            );
            let offsets = &self.bindings.offsets[number];
            if !(offsets.is_empty() && set.dynamic.is_empty()) {
                check_offsets(&set, offsets)?;
            }
            let recent = &mut self.recent[FxBuildHasher.hash_one(Arc::as_ptr(&*set)) as usize % RECENT];
            if !sets.get(*recent as usize).is_some_and(|known| Arc::ptr_eq(known, &set)) {
                *recent = sets.len() as u32;
                self.is_particular |= set.is_particular();
                sets.push(set.into_owned());
            }
            self.bound[number] = *recent as usize;
        }
        if self.is_particular {
            let sets: SmallVec<[&BoundSet; MAX_SETS]> =
                code.sets.iter().map(|(number, _)| &*self.pass.lists.sets[self.bound[number]]).collect();
            BoundSet::check_filtering(sets.iter().copied())?;
        }
        Ok(room)
    }

    /// Binds the sets whose numbers are the bits of `stale`. Those of the pass from `known` on are new to it.
    #[inline(always)]
    fn bind_sets(&mut self, mut stale: u32, known: usize) {
        self.bindings.stale &= !stale;
        while stale != 0 {
            let number = stale.trailing_zeros() as usize;
            stale &= stale - 1;
            let (index, given, lists) =
                (self.bound[number], &self.bindings.offsets[number], &mut *self.pass.lists);
            let (handle, first) = (lists.sets[index].known_handle(), lists.offsets.len() as u32);
            given.iter().for_each(|&offset| lists.offsets.push(offset));
            let offsets = first..lists.offsets.len() as u32;
            lists.steps.push_with(|| Step::Set { number: number as u32, index, handle, offsets });
            if (index >= known || !given.is_empty()) && self.pass.note_set(index, index >= known, given) {
                self.sets.extend(self.bindings.chosen[number].clone());
            }
        }
    }

    #[cold]
    fn measure(&self, code: &PipelineCode) -> Result<Room> {
        let mut room = Room { vertices: (u64::MAX, 0), instances: (u64::MAX, 0) };
        let buffers = code.state.vertex_buffers.iter().zip(&code.reaches).enumerate();
        for (slot, (layout, &reach)) in buffers.filter(|(_, (_, reach))| **reach > 0) {
            let len = self.bindings.vertex_bytes.get(slot).copied().flatten();
            let len = len.ok_or_else(|| error!(InvalidUsage, "no vertex buffer is set in slot {slot}"))?;
            let more = |spare: u64| spare.checked_div(layout.stride.into()).map_or(u64::MAX, |more| more + 1);
            let fewest = if layout.per_instance { &mut room.instances } else { &mut room.vertices };
            *fewest = (*fewest).min((len.checked_sub(reach).map_or(0, more), slot));
        }
        Ok(room)
    }
}

#[inline]
fn check_offsets(set: &BoundSet, offsets: &[u32]) -> Result<()> {
    let (number, wanted, given) = (set.number(), set.dynamic.len(), offsets.len());
    ensure!(
        wanted == given,
        InvalidUsage,
        "it takes {wanted} dynamic offset(s) for set {number}, not {given}"
    );
    for (DynamicBuffer { usage, max_offset, alignment }, &offset) in set.dynamic.iter().zip(offsets) {
        ensure!(
            u64::from(offset) & (alignment - 1) == 0,
            InvalidUsage,
            "the dynamic offset {offset} in set {number} is no multiple of the binding_alignment ({alignment})"
        );
        ensure!(
            u64::from(offset) <= *max_offset,
            InvalidUsage,
            "the dynamic offset {offset} in set {number} moves bytes {:?} outside {}, which has room for {max_offset}",
            usage.1,
            usage.0.name()
        );
    }
    Ok(())
}

#[inline]
fn check_range(noun: &str, range: &Range<u32>, (count, slot): (u64, usize)) -> Result<()> {
    ensure!(range.start <= range.end, InvalidUsage, "the range of {noun} {range:?} ends before it starts");
    ensure!(
        u64::from(range.end) <= count,
        InvalidUsage,
        "{noun} {range:?} lie outside the vertex buffer in slot {slot}, which has {count}"
    );
    Ok(())
}
