//! What a render pass reads and writes.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::base::{Result, Use, overlap};
use crate::contract::{Pass, Slot, Span, TableRef, Target};

impl Pass {
    /// Notes a read. Those that come in no order are sorted once, when the pass is finished, since keeping thousands
    /// sorted would cost more than their draws.
    #[inline]
    pub(crate) fn note_read(&mut self, slot: Slot, range: Range<u64>) {
        let reads = &mut self.table.footprint_mut(slot).reads;
        match reads.takes_quickly(&range) {
            true => reads.insert(&range),
            false => self.lists.scattered.push((slot, range)),
        }
    }

    #[inline]
    fn note(&mut self, slot: Slot, range: Range<u64>, usage: Use) {
        if usage == Use::Read { self.note_read(slot, range) } else { self.stores.push((slot, range, usage)) }
    }

    /// Notes the uses of the set of this index, at these dynamic `offsets`. The others are noted only if it `is_new` to the pass.
    /// Returns whether the pass now needs something that it did not before.
    #[inline]
    pub(crate) fn note_set(&mut self, index: usize, is_new: bool, offsets: &[u32]) -> bool {
        let known = self.table.entries().len() + self.tables.len();
        for at in 0..if is_new { self.lists.sets[index].uses.len() } else { 0 } {
            let (resource, range, usage) = &self.lists.sets[index].uses[at];
            let slot = self.table.slot(resource);
            self.note(slot, range.clone(), *usage);
        }
        for (at, &offset) in offsets.iter().enumerate() {
            let (resource, Range { start, end }, usage) = &self.lists.sets[index].dynamic[at].usage;
            let slot = self.table.slot(resource);
            self.note(slot, start + u64::from(offset)..end + u64::from(offset), *usage);
        }
        if let Some(table) = self.lists.sets[index].image_table.as_ref().filter(|_| is_new).cloned() {
            self.note_table(table);
        }
        self.table.entries().len() + self.tables.len() > known
    }

    fn note_table(&mut self, table: TableRef) {
        if !self.tables.iter().any(|known| Arc::ptr_eq(known, &table)) {
            self.tables.push(table);
        }
    }

    /// Notes all that a finished draw list uses.
    pub(crate) fn note_draw_list(&mut self, list: &Self) {
        for entry in list.table.entries() {
            let slot = self.table.slot(&entry.resource);
            match &mut self.table.footprint_mut(slot).reads {
                reads if reads.is_empty() => reads.clone_from(&entry.footprint.reads),
                _ => entry.footprint.reads.iter().for_each(|bytes| self.note_read(slot, bytes.span())),
            }
        }
        for (slot, range, usage) in &list.stores {
            self.stores.push((self.table.slot(&list.table.entry(*slot).resource), range.clone(), *usage));
        }
        list.tables.iter().for_each(|table| self.note_table(table.clone()));
        self.note_depth_writes(list.writes_depth_stencil);
        self.can_fail |= list.can_fail;
    }

    pub(crate) fn note_depth_writes(&mut self, [depth, stencil]: [bool; 2]) {
        self.writes_depth_stencil[0] |= depth;
        self.writes_depth_stencil[1] |= stencil;
    }

    /// Completes the pass's uses, and refuses those that would need a barrier between them.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.sort_scattered();
        for color in self.colors.clone() {
            self.note_target(&color);
        }
        if let Some(mut depth) = self.depth.take() {
            let clears = [depth.clear, depth.clear_stencil];
            // A driver may store what it resolves, and a discard is a write.
            let is_kept = !depth.is_discarded && depth.resolve.is_none();
            depth.is_read_only =
                [0, 1].map(|at| is_kept && clears[at].is_none() && !self.writes_depth_stencil[at]);
            self.note_target(&depth);
            self.depth = Some(depth);
        }
        self.check_hazards()
    }

    fn sort_scattered(&mut self) {
        let scattered = &mut self.lists.scattered;
        let mut is_listed = vec![false; if scattered.is_empty() { 0 } else { self.table.entries().len() }];
        for at in 0..scattered.len() {
            let slot = scattered[at].0;
            if !mem::replace(&mut is_listed[slot.index()], true) {
                let noted = mem::take(&mut self.table.footprint_mut(slot).reads);
                scattered.extend(noted.iter().map(|bytes| (slot, bytes.span())));
            }
        }
        // Each slot's ranges need only ascend among themselves.
        radsort::sort_by_key(scattered, |(_, range)| range.start);
        scattered.drain(..).for_each(|(slot, range)| self.table.footprint_mut(slot).reads.insert(&range));
    }

    fn note_target(&mut self, target: &Target) {
        let (slot, clears) = (target.view.0, [target.clear, target.clear_stencil]);
        for (at, bytes) in target.bytes.iter().enumerate().filter(|(_, bytes)| !bytes.is_empty()) {
            match clears[at] {
                _ if target.is_read_only[at] => self.note_read(slot, bytes.clone()),
                Some(_) if target.is_covered || target.is_discarded => {
                    self.targets.push((slot, bytes.clone(), Use::Overwrite))
                }
                _ => self.targets.push((slot, bytes.clone(), Use::Modify)),
            }
        }
    }

    /// Stores need no barrier among themselves, just as those of one dispatch have none.
    fn check_hazards(&self) -> Result<()> {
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
    pub(crate) fn writes(&self) -> impl Iterator<Item = (Slot, Range<u64>, Use)> {
        self.targets.iter().chain(&self.stores).cloned()
    }

    /// The colour targets that it covers and does not clear, each with its index.
    pub(crate) fn loads(&self) -> impl Iterator<Item = (usize, Span)> {
        let loads =
            self.colors.iter().enumerate().filter(|(_, color)| color.is_covered && color.clear.is_none());
        loads.map(|(index, color)| (index, Span::new(color.view.0, color.bytes[0].clone())))
    }
}
