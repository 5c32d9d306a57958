//! Adding commands to a program, each after a barrier if it needs one. The callers have checked the arguments.

use std::iter::once;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::{Footprint, PushWith, Region, Result, Shape, Use};
use crate::contract::{
    AsResource, Blit, ClearValue, Command, DispatchCommand, DispatchExtras, ImageInfo, KernelCode,
    NativeCommand, Pass, Program, Side, Slot, Span, Subresources, Table,
};

/// The grid and the constants of a dispatch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch<'a> {
    pub(crate) groups: [u32; 3],
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) workgroup_memory: u32,
    pub(crate) constants: &'a [u8],
}

impl Program {
    #[inline(always)]
    pub(crate) fn slot(&mut self, resource: &impl AsResource) -> Slot {
        self.table.slot(resource)
    }

    #[inline(always)]
    pub(crate) fn span(&mut self, resource: &impl AsResource, range: Range<u64>) -> Span {
        Span::new(self.slot(resource), range)
    }

    /// Makes room for `len` inline bytes, so that adding them cannot fail.
    pub(crate) fn reserve_inline(&mut self, len: usize) -> Result<()> {
        self.inline
            .try_reserve(len)
            .map_err(|_| error!(OutOfMemory, "the host cannot keep {len} more bytes in the list"))
    }

    /// The span is never at the end of the inline bytes, so it is bindable even if it is empty.
    pub(crate) fn add_inline(&mut self, bytes: &[u8], alignment: u64) -> Span {
        self.inline_resource.take();
        let offset = (self.inline.len() as u64).next_multiple_of(alignment);
        self.inline.resize(offset as usize, 0);
        self.inline.extend_from_slice(if bytes.is_empty() { &[0] } else { bytes });
        Span::new(Slot::INLINE, offset..offset + bytes.len() as u64)
    }

    /// Declares a use that no command of this program makes.
    pub(crate) fn declare(&mut self, resource: &impl AsResource, bytes: &impl Shape, usage: Use) {
        let slot = self.slot(resource);
        self.table.note(slot, bytes, usage);
    }

    /// As [`declare`](Self::declare), for a program that has only this kind of use, and is asked about it a few times.
    pub(crate) fn declare_unindexed(&mut self, resource: &impl AsResource, region: &Region, usage: Use) {
        let slot = self.slot(resource);
        let Footprint { reads, writes, .. } = self.table.footprint_mut(slot);
        if usage.writes() { writes } else { reads }.push(region);
    }

    /// Whether a use conflicts with any that the program has.
    pub(crate) fn conflicts(&mut self, resource: &impl AsResource, bytes: &impl Shape, usage: Use) -> bool {
        let slot = self.slot(resource);
        self.table.entry(slot).footprint.conflicts(bytes, usage.writes())
    }

    pub(crate) fn add_native(&mut self, uses: &[(Span, Use)], command: NativeCommand) {
        self.order(uses.iter().map(|(span, usage)| (span.slot, span.range(), *usage)));
        self.commands.push(Command::Native(self.natives.len()));
        self.natives.push(command);
    }

    #[inline(always)]
    pub(crate) fn copy(&mut self, src: Span, dst: Span) {
        if dst.len > 0 {
            // Written out, since an iterator over the two uses would go through memory.
            let (from, to) = (src.range(), dst.range());
            let Self { commands, table, barrier_due, .. } = self;
            if mem::take(barrier_due)
                || table.is_hazard(src.slot, &from, Use::Read)
                || table.is_hazard(dst.slot, &to, Use::Overwrite)
            {
                commands.push(Command::Barrier);
                table.pass_barrier();
            }
            table.note(src.slot, &from, Use::Read);
            table.note(dst.slot, &to, Use::Overwrite);
            commands.push_with(|| Command::Copy { src, dst });
        }
    }

    /// A copy of packed bytes of staging memory to the box `dst` of `slot`. The staging memory's order is the caller's business.
    ///
    /// # Safety
    /// The host has written that memory from its start to the end of `src`, and nothing changes it until the
    /// program has ended. The program has no other staging memory.
    #[inline(always)]
    pub(crate) unsafe fn copy_staged(&mut self, src: Span, slot: Slot, dst: &Region) {
        self.staged = Some((src.slot, src.range().end));
        if dst.is_packed() {
            self.order(once((slot, dst.span(), Use::Overwrite)));
            self.commands.push_with(|| Command::Copy { src, dst: Span::new(slot, dst.span()) });
        } else {
            self.order(once((slot, *dst, Use::Overwrite)));
            self.commands.push(Command::CopyRegion(self.regions.len()));
            self.regions.push([(src.slot, Region::packed(src.offset, dst.extent())), (slot, *dst)]);
        }
    }

    pub(crate) fn copy_region(&mut self, src: (Slot, Region), dst: (Slot, Region)) {
        self.revive([(src.0, src.1, Use::Read), (dst.0, dst.1, Use::Overwrite)].into_iter());
        if src.1.is_packed() && dst.1.is_packed() {
            return self.copy(Span::new(src.0, src.1.span()), Span::new(dst.0, dst.1.span()));
        }

        self.order([(src.0, src.1, Use::Read), (dst.0, dst.1, Use::Overwrite)].into_iter());
        self.commands.push(Command::CopyRegion(self.regions.len()));
        self.regions.push([src, dst]);
    }

    pub(crate) fn fill(&mut self, dst: Span, pattern: [u8; 8]) {
        if dst.len > 0 {
            let repeats = |period: &u8| pattern[*period as usize..] == pattern[..8 - *period as usize];
            let period = [1, 2, 4].into_iter().find(repeats).unwrap_or(8);
            self.order(once((dst.slot, dst.range(), Use::Overwrite)));
            self.commands.push(Command::Fill { dst, pattern, period });
        }
    }

    /// A dispatch of the bindings and the sets that have been pushed since `first_binding` and `first_set`.
    /// If the kernel `follows_addresses`, the caller then declares what it reaches.
    #[inline(always)]
    pub(crate) fn dispatch(
        &mut self,
        code: &Arc<KernelCode>,
        &Launch { groups, workgroup_size, workgroup_memory, constants }: &Launch<'_>,
        [first_binding, first_set]: [usize; 2],
        indirect: Option<Span>,
        follows_addresses: bool,
    ) {
        // Comparing thousands of reachable buffers at every dispatch would cost more than a barrier.
        self.barrier_due |= follows_addresses && !self.commands.is_empty();
        let has_extras = indirect.is_some() || first_set < self.sets.len();
        if has_extras {
            self.order_with_extras(code, [first_binding, first_set], indirect);
        } else {
            let Self { commands, table, bindings, barrier_due, .. } = self;
            order(commands, table, barrier_due, binding_uses(&bindings[first_binding..], code));
        }
        self.barrier_due |= follows_addresses;

        if !self.kernels.last().is_some_and(|last| Arc::ptr_eq(last, code)) {
            self.kernels.push(code.clone());
            self.can_fail |= code.can_fail;
        }
        self.commands.push_with(|| {
            Command::Dispatch(DispatchCommand {
                groups,
                workgroup_size,
                workgroup_memory,
                kernel: self.kernels.len() - 1,
                first_binding,
                first_constant: self.constants.len(),
                extras: self.extras.len() - usize::from(has_extras),
                has_extras,
            })
        });
        if !constants.is_empty() {
            self.constants.extend_from_slice(constants);
        }
    }

    #[inline(never)]
    fn order_with_extras(
        &mut self,
        code: &KernelCode,
        [first_binding, first_set]: [usize; 2],
        indirect: Option<Span>,
    ) {
        let mut others: SmallVec<[_; 8]> =
            indirect.iter().map(|span| (span.slot, span.range(), Use::Read)).collect();
        let in_sets = self.sets[first_set..].iter().flat_map(|set| &set.uses);
        others.extend(
            in_sets.map(|(resource, range, usage)| (self.table.slot(resource), range.clone(), *usage)),
        );
        self.revive(others.iter().cloned());
        let tables: SmallVec<[_; 1]> =
            self.sets[first_set..].iter().filter_map(|set| set.image_table.clone()).collect();
        for table in &tables {
            self.bind_table(
                table,
                others.iter().filter(|(.., usage)| usage.writes()).map(|(slot, ..)| *slot),
            );
        }
        let Self { commands, table, bindings, sets, barrier_due, extras, .. } = self;
        order(
            commands,
            table,
            barrier_due,
            others.iter().cloned().chain(binding_uses(&bindings[first_binding..], code)),
        );
        *barrier_due = !tables.is_empty();
        extras.push(DispatchExtras { indirect, sets: first_set..sets.len() });
    }

    pub(crate) fn clear_image(
        &mut self,
        slot: Slot,
        info: &ImageInfo,
        part: Subresources,
        value: ClearValue,
    ) {
        let uses: SmallVec<[_; 2]> =
            info.ranges_of(&part).map(|range| (slot, range, Use::Overwrite)).collect();
        self.order(uses.iter().cloned());
        self.commands.push(Command::ClearImage { dst: (slot, part), value });
    }

    pub(crate) fn blit(&mut self, blit: Blit, read: Range<u64>, written: Region) {
        self.order(
            [(blit.src.0, Region::linear(read), Use::Read), (blit.dst.0, written, Use::Overwrite)]
                .into_iter(),
        );
        self.commands.push(Command::Blit(Box::new(blit)));
        self.has_blits = true;
    }

    /// `pass` has been [finished](Pass::finish).
    pub(crate) fn render(&mut self, mut pass: Pass) {
        self.can_fail |= pass.can_fail;
        let slots: SmallVec<[Slot; 8]> =
            pass.table.entries().iter().map(|entry| self.table.slot(&entry.resource)).collect();
        let own = |slot: Slot| slots[slot.index()];
        for (index, span) in pass.loads() {
            if self.table.entry(own(span.slot)).footprint.is_empty() {
                self.first_loads.push((Span { slot: own(span.slot), ..span }, [self.passes.len(), index]));
            }
        }
        let writes: SmallVec<[_; 4]> =
            pass.writes().map(|(slot, range, usage)| (own(slot), range, usage)).collect();
        let reads: SmallVec<[_; 4]> = slots.iter().copied().zip(pass.table.take_reads()).collect();
        self.revive(
            reads.iter().flat_map(|(slot, ranges)| ranges.iter().map(|bytes| (*slot, bytes, Use::Read))),
        );
        self.revive(writes.iter().cloned());
        pass.tables.iter().for_each(|table| self.bind_table(table, writes.iter().map(|(slot, ..)| *slot)));
        self.barrier_due |= reads.iter().any(|(slot, ranges)| self.table.is_hazard_to_read(*slot, ranges));
        // The pass reads nothing that it writes, so the order of the two does not matter.
        self.order(writes.iter().cloned());
        reads.into_iter().for_each(|(slot, ranges)| self.table.note_reads(slot, ranges));
        self.barrier_due |= !pass.tables.is_empty();
        self.discards.extend(pass.discards.iter().map(|&span| Span { slot: own(span.slot), ..span }));
        self.commands.push(Command::Render(self.passes.len()));
        self.passes.push(Arc::new(pass));
    }

    /// Zeroes each discarded layer that the next command uses, unless that overwrites all of it.
    #[inline(always)]
    fn revive(&mut self, uses: impl Iterator<Item = (Slot, impl Shape, Use)>) {
        if !self.discards.is_empty() {
            uses.for_each(|(slot, bytes, usage)| self.revive_one(slot, bytes.as_region(), usage));
        }
    }

    #[inline(never)]
    fn revive_one(&mut self, slot: Slot, bytes: Region, usage: Use) {
        let is_used = |layer: &mut Span| layer.slot == slot && bytes.overlaps(&Region::linear(layer.range()));
        for layer in self.discards.extract_if(.., is_used).collect::<Vec<_>>() {
            if usage != Use::Overwrite || !bytes.contains(&Region::linear(layer.range())) {
                self.fill(layer, [0; 8]);
            }
        }
    }

    pub(crate) fn prefetch(&mut self, span: Span, to: Side) {
        self.commands.push(Command::Prefetch { span, to });
    }

    pub(crate) fn begin_scope(&mut self, name: &str) {
        self.commands.push(Command::BeginScope(self.scopes.len()));
        self.scopes.push(name.into());
    }

    pub(crate) fn end_scope(&mut self) {
        self.commands.push(Command::EndScope);
    }

    #[inline(always)]
    fn order(&mut self, uses: impl Iterator<Item = (Slot, impl Shape, Use)> + Clone) {
        self.revive(uses.clone());
        order(&mut self.commands, &mut self.table, &mut self.barrier_due, uses);
    }
}

/// Notes the next command's uses, after a barrier if one is due or one of them is a hazard.
#[inline(always)]
fn order(
    commands: &mut Vec<Command>,
    table: &mut Table,
    barrier_due: &mut bool,
    uses: impl Iterator<Item = (Slot, impl Shape, Use)> + Clone,
) {
    // Loops, since `fold` and `for_each` are not inlined here.
    let mut is_due = mem::take(barrier_due);
    for (slot, range, usage) in uses.clone() {
        is_due = is_due || table.is_hazard(slot, &range, usage);
    }
    if is_due {
        commands.push_with(|| Command::Barrier);
        table.pass_barrier();
    }
    for (slot, range, usage) in uses {
        table.note(slot, &range, usage);
    }
}

#[inline(always)]
fn binding_uses(spans: &[Span], code: &KernelCode) -> impl Iterator<Item = (Slot, Range<u64>, Use)> + Clone {
    spans
        .iter()
        .zip(&code.native_layout.bindings)
        .skip(code.first_ordered)
        .map(|(span, layout)| (span.slot, span.range(), layout.access.into()))
}
