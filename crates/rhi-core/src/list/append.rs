//! Adding commands to a program, each after a barrier if it needs one. The callers have checked the arguments.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::dispatch::Launch;
use super::{Blit, Command, DispatchCommand, Program, Slot, Span, Use};
use crate::backend::{BoundSet, NativeCommand, Pass, Subresources};
use crate::kernel::Code;
use crate::memory::Resource;
use crate::region::Region;
use crate::{BufferSet, ClearValue, ImageInfo, Result, Side, error};

impl Program {
    pub(crate) fn slot(&mut self, resource: &Arc<Resource>) -> Slot {
        self.table.slot(resource)
    }

    pub(crate) fn span(&mut self, resource: &Arc<Resource>, range: Range<u64>) -> Span {
        Span::new(self.slot(resource), range)
    }

    /// Makes room for `len` inline bytes, so that adding them cannot fail.
    pub(super) fn reserve_inline(&mut self, len: usize) -> Result<()> {
        self.inline
            .try_reserve(len)
            .map_err(|_| error!(OutOfMemory, "the host cannot keep {len} more bytes in the list"))
    }

    /// The span is never at the end of the inline bytes, so it is bindable even if it is empty.
    pub(super) fn add_inline(&mut self, bytes: &[u8], alignment: u64) -> Span {
        self.inline_resource.take();
        let offset = (self.inline.len() as u64).next_multiple_of(alignment);
        self.inline.resize(offset as usize, 0);
        self.inline.extend_from_slice(if bytes.is_empty() { &[0] } else { bytes });
        Span::new(Slot::INLINE, offset..offset + bytes.len() as u64)
    }

    /// Declares a use that no command of this program makes.
    pub(crate) fn declare(&mut self, resource: &Arc<Resource>, region: &Region, usage: Use) {
        let slot = self.slot(resource);
        if region.is_packed() {
            self.table.note(slot, region.span(), usage);
        } else {
            region.rows().for_each(|row| self.table.note(slot, row, usage));
        }
    }

    /// Whether a use conflicts with any that the program has.
    pub(crate) fn conflicts(&mut self, resource: &Arc<Resource>, region: &Region, usage: Use) -> bool {
        let slot = self.slot(resource);
        let footprint = &self.entries()[slot.index()].footprint;
        footprint.conflicts(&region.span(), usage.writes())
            && region.rows().any(|row| footprint.conflicts(&row, usage.writes()))
    }

    pub(super) fn add_native(&mut self, uses: &[(Span, Use)], command: NativeCommand) {
        self.order(uses.iter().map(|(span, usage)| (span.slot, span.range(), *usage)));
        self.commands.push(Command::Native(self.natives.len()));
        self.natives.push(command);
    }

    pub(crate) fn copy(&mut self, src: Span, dst: Span) {
        if dst.len > 0 {
            self.order(
                [(src.slot, src.range(), Use::Read), (dst.slot, dst.range(), Use::Overwrite)].into_iter(),
            );
            self.commands.push(Command::Copy { src, dst });
        }
    }

    /// A copy whose source nothing in the program writes, and whose order the caller looks after.
    #[inline]
    pub(crate) fn copy_staged(&mut self, src: Span, dst: Span) {
        self.order([(dst.slot, dst.range(), Use::Overwrite)].into_iter());
        self.commands.push(Command::Copy { src, dst });
    }

    pub(crate) fn copy_region(&mut self, src: (Slot, Region), dst: (Slot, Region)) {
        if src.1.is_packed() && dst.1.is_packed() {
            return self.copy(Span::new(src.0, src.1.span()), Span::new(dst.0, dst.1.span()));
        }

        self.order(rows(src, Use::Read).chain(rows(dst, Use::Overwrite)));
        self.commands.push(Command::CopyRegion { src, dst });
    }

    pub(crate) fn fill(&mut self, dst: Span, pattern: [u8; 8]) {
        if dst.len > 0 {
            let repeats = |period: &u8| pattern[*period as usize..] == pattern[..8 - *period as usize];
            let period = [1, 2, 4].into_iter().find(repeats).unwrap_or(8);
            self.order([(dst.slot, dst.range(), Use::Overwrite)].into_iter());
            self.commands.push(Command::Fill { dst, pattern, period });
        }
    }

    /// `reaches` is `Some` if the kernel follows addresses, with those sets that are new to the program.
    pub(super) fn dispatch(
        &mut self,
        code: &Arc<Code>,
        bindings: &[Span],
        sets: &[Arc<BoundSet>],
        constants: &[u8],
        Launch { groups, indirect, workgroup_size, shared_memory }: Launch,
        reaches: Option<&[BufferSet]>,
    ) {
        // Comparing thousands of reachable buffers at every dispatch would cost more than a barrier.
        self.barrier_due |= reaches.is_some() && !self.commands.is_empty();
        let uses = bindings.iter().zip(&code.layout.bindings);
        let uses = uses.map(|(span, layout)| (span.slot, span.range(), layout.access.into()));
        if indirect.is_none() && sets.is_empty() {
            self.order(uses);
        } else {
            let in_sets = sets.iter().flat_map(|set| &set.uses);
            let in_sets =
                self.slots(in_sets.map(|(resource, range, usage)| (resource, range.clone(), *usage)));
            let counts = indirect.map(|span| (span.slot, span.range(), Use::Read));
            self.order(counts.into_iter().chain(uses).chain(in_sets.iter().cloned()));
        }
        for member in reaches.into_iter().flatten().flat_map(BufferSet::members) {
            self.declare(
                member.buffer.resource(),
                &Region::linear(member.range.clone()),
                member.access.into(),
            );
        }
        self.barrier_due = reaches.is_some();

        if !self.kernels.last().is_some_and(|last| Arc::ptr_eq(last, code)) {
            self.kernels.push(code.clone());
            self.can_fail |= code.can_fail;
        }
        self.commands.push(Command::Dispatch(DispatchCommand {
            groups,
            indirect,
            workgroup_size,
            shared_memory,
            kernel: self.kernels.len() - 1,
            first_binding: self.bindings.len(),
            first_constant: self.constants.len(),
            sets: self.sets.len()..self.sets.len() + sets.len(),
        }));
        self.bindings.extend_from_slice(bindings);
        self.sets.extend_from_slice(sets);
        self.constants.extend_from_slice(constants);
    }

    pub(crate) fn reset_image(&mut self, image: &Arc<Resource>) {
        let slot = self.slot(image);
        self.order([(slot, 0..image.storage.size, Use::Overwrite)].into_iter());
        self.commands.push(Command::ResetImage(slot));
    }

    pub(super) fn clear_image(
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

    pub(super) fn blit(&mut self, blit: Blit, read: Range<u64>, written: Region) {
        let written = if written.is_packed() { Region::linear(written.span()) } else { written };
        self.order(
            [(blit.src.0, read, Use::Read)].into_iter().chain(rows((blit.dst.0, written), Use::Overwrite)),
        );
        self.commands.push(Command::Blit(blit));
    }

    pub(super) fn render(&mut self, pass: Pass) {
        let uses = self.slots(pass.uses());
        self.order(uses.iter().cloned());
        self.commands.push(Command::Render(self.passes.len()));
        self.passes.push(Arc::new(pass));
    }

    pub(super) fn prefetch(&mut self, span: Span, to: Side) {
        self.commands.push(Command::Prefetch { span, to });
    }

    pub(super) fn begin_scope(&mut self, name: &str) {
        self.commands.push(Command::BeginScope(self.scopes.len()));
        self.scopes.push(name.into());
    }

    pub(super) fn end_scope(&mut self) {
        self.commands.push(Command::EndScope);
    }

    fn slots<'a>(
        &mut self,
        uses: impl Iterator<Item = (&'a Arc<Resource>, Range<u64>, Use)>,
    ) -> SmallVec<[(Slot, Range<u64>, Use); 8]> {
        uses.map(|(resource, range, usage)| (self.slot(resource), range, usage)).collect()
    }

    /// Notes the next command's uses, after a barrier if one of them is a hazard.
    #[inline]
    fn order(&mut self, uses: impl Iterator<Item = (Slot, Range<u64>, Use)> + Clone) {
        if self.barrier_due
            || uses.clone().any(|(slot, range, usage)| self.table.is_hazard(slot, &range, usage))
        {
            self.commands.push(Command::Barrier);
            self.table.pass_barrier();
            self.barrier_due = false;
        }
        uses.for_each(|(slot, range, usage)| self.table.note(slot, range, usage));
    }
}

fn rows((slot, region): (Slot, Region), usage: Use) -> impl Iterator<Item = (Slot, Range<u64>, Use)> + Clone {
    (0..region.height * region.depth).map(move |row| {
        let start = region.offset_of([0, row % region.height, row / region.height]);
        (slot, start..start + region.width, usage)
    })
}
