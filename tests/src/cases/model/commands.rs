//! Random command lists.

use crossrhi::{CommandList, CopyLayout, Result};

use super::shadow::{Effect, Place};
use super::world::{Recorded, World};
use crate::groups_for;

/// A box of bytes somewhere in a slot.
pub(super) struct Strided {
    pub(super) whole: Place,
    pub(super) layout: CopyLayout,
    pub(super) rows: Vec<Place>,
}

impl World<'_> {
    pub(super) fn record(&mut self, owner: usize) -> Result<Recorded> {
        let (mut list, mut effects) = (self.members[owner].device.command_list(), Vec::new());
        for _ in 0..self.rng.u8(..6) {
            effects.extend(match self.rng.u8(..9) {
                0..3 => self.record_copy(owner, &mut list),
                3 => self.record_strided_copy(owner, &mut list),
                4 | 5 => self.record_fill(owner, &mut list),
                6 => self.record_update(owner, &mut list),
                7 => self.record_on_image(owner, &mut list),
                _ => self.record_dispatch(owner, &mut list),
            }?);
        }
        Ok(Recorded { owner, list, effects })
    }

    pub(super) fn extent(&mut self) -> [u64; 3] {
        [self.rng.u64(1..40), self.rng.u64(1..7), self.rng.u64(1..4)]
    }

    /// A box of `extent` with random pitches and origin, if the slot that is drawn has room for it.
    pub(super) fn strided(
        &mut self,
        owner: Option<usize>,
        [width, height, depth]: [u64; 3],
    ) -> Option<Strided> {
        let [x, y, z] = [self.rng.u64(..5), self.rng.u64(..3), self.rng.u64(..2)];
        let row_pitch = x + width + self.rng.u64(..9);
        let slice_pitch = (y + height) * row_pitch + self.rng.u64(..9);
        let (slot, len) = (self.any_slot(owner), (z + depth) * slice_pitch);
        let whole = (len <= slot.len()).then(|| self.somewhere_in(&slot, len))?;
        let starts =
            (z..z + depth).flat_map(|z| (y..y + height).map(move |y| z * slice_pitch + y * row_pitch + x));
        let rows = starts.map(|start| whole.part(start, width)).collect();
        Some(Strided { whole, layout: CopyLayout::volume(row_pitch, slice_pitch).at([x, y, z]), rows })
    }

    fn record_copy(&mut self, owner: usize, list: &mut CommandList) -> Result<Vec<Effect>> {
        let (src, dst) = self.two_places(Some(owner));
        self.note(format_args!("record a copy from {src:?} to {dst:?}"));
        list.copy(self.slice(&src), self.slice(&dst))?;
        Ok(vec![Effect::Copy(src, dst)])
    }

    fn record_strided_copy(&mut self, owner: usize, list: &mut CommandList) -> Result<Vec<Effect>> {
        let extent = self.extent();
        let boxes = self.strided(Some(owner), extent).zip(self.strided(Some(owner), extent));
        let Some((src, dst)) = boxes.filter(|(src, dst)| !src.whole.overlaps(&dst.whole)) else {
            return Ok(Vec::new());
        };
        self.note(format_args!("record a copy of {extent:?} from {:?} to {:?}", src.whole, dst.whole));
        list.copy_strided(self.slice(&src.whole), src.layout, self.slice(&dst.whole), dst.layout, extent)?;
        Ok(src.rows.into_iter().zip(dst.rows).map(|(src, dst)| Effect::Copy(src, dst)).collect())
    }

    fn record_fill(&mut self, owner: usize, list: &mut CommandList) -> Result<Vec<Effect>> {
        let (period, place) = (1 << self.rng.u8(..4), self.place(Some(owner)));
        let (pattern, place) = (self.data(period), place.part(0, place.len() / period * period));
        self.note(format_args!("record a fill of {place:?} with {pattern:02x?}"));
        let dst = self.slice(&place);
        match period {
            1 => list.fill(dst, pattern[0]),
            2 => list.fill(dst, bytemuck::pod_read_unaligned::<u16>(&pattern)),
            4 => list.fill(dst, bytemuck::pod_read_unaligned::<u32>(&pattern)),
            _ => list.fill(dst, bytemuck::pod_read_unaligned::<u64>(&pattern)),
        }?;
        Ok(vec![Effect::Write(pattern.repeat((place.len() / period) as usize), place)])
    }

    fn record_update(&mut self, owner: usize, list: &mut CommandList) -> Result<Vec<Effect>> {
        let place = self.place(Some(owner));
        let place = place.part(0, place.len().min(300));
        let data = self.data(place.len());
        self.note(format_args!("record an update of {place:?}"));
        list.update(&data, self.slice(&place))?;
        Ok(vec![Effect::Write(data, place)])
    }

    fn record_dispatch(&mut self, owner: usize, list: &mut CommandList) -> Result<Vec<Effect>> {
        // Drawn first, so that a seed means the same steps with and without the kernel.
        let (place, constants) = (self.place(Some(owner)), [self.rng.u32(..) | 1, self.rng.u32(..)]);
        let member = &self.members[owner];
        let start = self.slice(&place).range()?.start;
        let skip = start.next_multiple_of(member.device.info().limits.binding_alignment.max(4)) - start;
        let words = (place.len().saturating_sub(skip) / 4).min(4096);
        let Some(kernel) = member.affine.as_ref().filter(|_| words > 0) else { return Ok(Vec::new()) };
        let place = place.part(skip, words * 4);
        self.note(format_args!("record a dispatch on {place:?}"));
        list.dispatch(kernel, &[self.slice(&place)], bytemuck::bytes_of(&constants), groups_for(words))?;
        Ok(vec![Effect::Affine(constants, place)])
    }
}
