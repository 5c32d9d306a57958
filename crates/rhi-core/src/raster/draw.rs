//! Recording draws.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::pipeline::Code;
use super::{IndirectDraws, RenderPass, Step};
use crate::backend::BoundSet;
use crate::bind::MAX_SETS;
use crate::list::Span;
use crate::{BufferSlice, Result, ensure, error};

/// How many vertices and instances the bound buffers hold, each with the slot of the one that holds fewest.
#[derive(Clone, Copy)]
pub(super) struct Room {
    vertices: (u64, usize),
    instances: (u64, usize),
}

/// A set that a draw must have the backend bind.
enum Change {
    /// It is in the pass already, at this index.
    Known(usize),
    New(Arc<BoundSet>),
}

impl RenderPass {
    /// Draws each of `instances` from `vertices`. Both lie in the bound buffers.
    pub fn draw(&mut self, vertices: Range<u32>, instances: Range<u32>) -> Result<()> {
        self.prepare(|_, room| {
            check_range("vertices", &vertices, room.vertices)?;
            check_range("instances", &instances, room.instances)
        })?;
        if !vertices.is_empty() && !instances.is_empty() {
            self.pass.steps.push(Step::Draw { vertices, instances });
        }
        Ok(())
    }

    /// Draws each of `instances` from the vertices that these `indices` name, after adding `base_vertex`.
    ///
    /// The indices' values are not checked. One that lies past a vertex buffer reads zeros or, on a driver
    /// without `robustBufferAccess2`, other bytes of that buffer's allocation.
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
            self.pass.steps.push(Step::DrawIndexed { indices, base_vertex, instances });
        }
        Ok(())
    }

    /// Makes a draw for each four `u32`s of `arguments`: the counts of vertices and of instances, then the first
    /// of each. The device reads them when the pass starts, and leaves out a draw that goes past its buffers.
    pub fn draw_indirect<'a>(&mut self, arguments: impl Into<BufferSlice<'a>>) -> Result<()> {
        self.indirect(arguments.into(), false)
    }

    /// As [`draw_indirect`](Self::draw_indirect), with five words for each draw: the counts of indices and of
    /// instances, the first index, the base vertex as an `i32`, and the first instance.
    pub fn draw_indexed_indirect<'a>(&mut self, arguments: impl Into<BufferSlice<'a>>) -> Result<()> {
        self.indirect(arguments.into(), true)
    }

    fn indirect(&mut self, slice: BufferSlice<'_>, indexed: bool) -> Result<()> {
        let stride = IndirectDraws::stride_of(indexed);
        let range = self.check_slice("take draws from", slice, 4, stride)?;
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
            self.pass.steps.push(Step::DrawIndirect(self.pass.indirect.len()));
            self.pass.indirect.push(IndirectDraws { arguments, indexed, elements, instances });
        }
        Ok(())
    }

    fn index_count(&self) -> Result<u64> {
        self.index_count.ok_or_else(|| error!(InvalidUsage, "no index buffer is set"))
    }

    /// Checks the state and then the draw, and if both are sound, binds the sets that have changed.
    #[inline]
    fn prepare<T>(&mut self, check_draw: impl FnOnce(&Self, Room) -> Result<T>) -> Result<T> {
        let Some(code) = self.pipeline.map(|index| &*self.pass.pipelines[index]) else {
            return Err(self.blame(format_args!("draw"), error!(InvalidUsage, "no pipeline is set")));
        };
        let mut changes = SmallVec::new();
        let check = || {
            let (given, wanted) = (self.constants_size, code.constants_size as usize);
            ensure!(
                wanted == 0 || given == wanted,
                InvalidUsage,
                "it takes {wanted} bytes of constants, not {given}"
            );
            let room = self.room.map_or_else(|| self.measure(code), Ok)?;
            self.check_sets(code, &mut changes)?;
            Ok((room, check_draw(self, room)?))
        };
        let (room, checked) =
            check().map_err(|error| self.blame(format_args!("draw with {}", code.name), error))?;
        self.room = Some(room);
        for (number, chosen, change) in changes {
            let index = match change {
                Change::Known(index) => index,
                Change::New(set) => {
                    for (resource, range, usage) in &set.uses {
                        self.pass.note(resource, range.clone(), *usage);
                    }
                    self.pass.sets.push(set);
                    *self.sets[chosen].1.insert(self.pass.sets.len() - 1)
                }
            };
            self.bound[number] = Some(index);
            self.pass.steps.push(Step::Set(index));
        }
        Ok(checked)
    }

    /// Lists each set to bind: its number, its index among the application's, and what it comes to.
    #[inline]
    fn check_sets(
        &self,
        code: &Code,
        changes: &mut SmallVec<[(usize, usize, Change); MAX_SETS]>,
    ) -> Result<()> {
        for (number, layout) in code.sets.iter().filter(|(number, _)| self.bound[*number].is_none()) {
            let chosen = self.chosen[number]
                .ok_or_else(|| error!(InvalidUsage, "{}: no set {number} is bound", layout[0]))?;
            let (set, last) = &self.sets[chosen];
            let change = match last.filter(|&index| self.pass.sets[index].is_for(layout)) {
                Some(index) => Change::Known(index),
                None => Change::New(set.bind(layout)?),
            };
            changes.push((number, chosen, change));
        }
        let changed = changes.iter().map(|(.., change)| match change {
            Change::Known(index) => &*self.pass.sets[*index],
            Change::New(set) => &**set,
        });
        let kept = self.bound[..code.sets.len()].iter().flatten().map(|&index| &*self.pass.sets[index]);
        BoundSet::check_filtering(changed.chain(kept))
    }

    fn measure(&self, code: &Code) -> Result<Room> {
        let mut room = Room { vertices: (u64::MAX, 0), instances: (u64::MAX, 0) };
        let buffers = code.state.vertex_buffers.iter().zip(&code.reaches).enumerate();
        for (slot, (layout, &reach)) in buffers.filter(|(_, (_, reach))| **reach > 0) {
            let len = self.vertex_bytes.get(slot).copied().flatten();
            let len = len.ok_or_else(|| error!(InvalidUsage, "no vertex buffer is set in slot {slot}"))?;
            let more = |spare: u64| spare.checked_div(layout.stride.into()).map_or(u64::MAX, |more| more + 1);
            let fewest = if layout.per_instance { &mut room.instances } else { &mut room.vertices };
            *fewest = (*fewest).min((len.checked_sub(reach).map_or(0, more), slot));
        }
        Ok(room)
    }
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
