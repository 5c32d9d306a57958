//! A command list's contents: checked commands, with a barrier at each hazard.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::ranges::Use;
use super::table::{Entry, Table};
use super::{Command, DispatchCommand, Slot, Span};
use crate::backend::{NativeAllocation, NativeCommand, NativeKernel};
use crate::kernel::Code;
use crate::memory::Resource;
use crate::order::Signal;
use crate::region::Region;
use crate::{BufferSet, KernelLayout, Result, Side, Timing, error};

/// Commands and all that they use, as a queue gets them.
#[derive(Clone, Default)]
pub struct Program {
    // Dropped before the memory and the kernels that it refers to.
    pub(super) retained: Retained,
    pub(super) label: Option<Arc<str>>,
    commands: Vec<Command>,
    table: Table,
    kernels: Vec<Arc<Code>>,
    bindings: Vec<Span>,
    constants: Vec<u8>,
    scopes: Vec<Arc<str>>,
    natives: Vec<NativeCommand>,
    /// What the work signals for another device.
    pub(crate) signal: Option<Arc<Signal>>,
    inline: Vec<u8>,
    /// `inline` in memory that the device reads. Made at the first submission.
    inline_resource: OnceLock<Arc<Resource>>,
    can_fail: bool,
    /// The last command reached buffers by address, which the table's epoch does not show.
    barrier_due: bool,
}

/// A backend's own form of a program. It is forgotten when the program changes.
#[derive(Default)]
pub(super) struct Retained {
    submissions: AtomicU64,
    native: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Clone for Retained {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Retained {
    pub(super) fn count_submission(&self) {
        self.submissions.fetch_add(1, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn forget(&mut self) {
        if *self.submissions.get_mut() > 0 {
            *self = Self::default();
        }
    }
}

impl Program {
    /// The list's label.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The commands, in order. Scopes are balanced.
    pub fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// The allocation in `slot`, which is of the device that runs the program.
    ///
    /// # Panics
    /// If the slot is another program's.
    pub fn allocation(&self, slot: Slot) -> &dyn NativeAllocation {
        match self.inline_resource.get() {
            Some(inline) if slot == Slot::INLINE => inline.native(),
            _ => self.entries()[slot.index()].resource.native(),
        }
    }

    /// Each allocation that the program uses, with its first to its last byte that is used.
    pub fn allocations(&self) -> impl Iterator<Item = (&dyn NativeAllocation, Range<u64>)> {
        self.entries().iter().filter_map(|entry| Some((entry.resource.native(), entry.footprint.hull()?)))
    }

    /// The payload of a [`Command::Native`].
    pub fn native(&self, index: usize) -> &(dyn Any + Send + Sync) {
        self.natives[index].as_ref()
    }

    /// A dispatch's kernel.
    pub fn kernel(&self, dispatch: &DispatchCommand) -> &dyn NativeKernel {
        self.kernels[dispatch.kernel].native.as_ref()
    }

    /// The layout of a dispatch's kernel.
    pub fn layout(&self, dispatch: &DispatchCommand) -> &KernelLayout {
        &self.kernels[dispatch.kernel].layout
    }

    /// A dispatch's buffers. They meet the layout, and none that is writable overlaps another.
    pub fn bindings(&self, dispatch: &DispatchCommand) -> &[Span] {
        &self.bindings[dispatch.first_binding..][..self.layout(dispatch).bindings.len()]
    }

    /// A dispatch's constants, which have no alignment.
    pub fn constants(&self, dispatch: &DispatchCommand) -> &[u8] {
        &self.constants[dispatch.first_constant..][..self.layout(dispatch).constants_size as usize]
    }

    /// The number of scopes.
    pub fn scope_count(&self) -> usize {
        self.scopes.len()
    }

    /// The name of the scope that a [`Command::BeginScope`] opens.
    pub fn scope_name(&self, scope: usize) -> &str {
        &self.scopes[scope]
    }

    /// Whether the program writes memory that the host reaches.
    pub fn writes_host_memory(&self) -> bool {
        self.entries().iter().any(|entry| entry.resource.host.is_some() && !entry.footprint.writes.is_empty())
    }

    /// What `build` made of this program, once it has been submitted more than once unchanged. That is
    /// dropped with the program, or when it changes, and never while it is in flight.
    pub fn retained<T: Any + Send + Sync>(&self, build: impl FnOnce() -> T) -> Option<&T> {
        let Retained { submissions, native } = &self.retained;
        (submissions.load(Ordering::Relaxed) > 1)
            .then(|| native.get_or_init(|| Box::new(build())))?
            .downcast_ref()
    }

    /// A program that does nothing but signal.
    pub(crate) fn signalling(signal: &Arc<Signal>) -> Arc<Self> {
        Arc::new(Self { signal: Some(signal.clone()), ..Self::default() })
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        self.table.entries()
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// Pairs the scopes with the times that a queue reports for their starts and ends.
    pub(crate) fn timings(&self, nanoseconds: &[u64]) -> Box<[Timing]> {
        let marks = self.commands.iter().filter(|c| matches!(c, Command::BeginScope(_) | Command::EndScope));
        let (mut timings, mut open): (Vec<Timing>, Vec<usize>) = (Vec::new(), Vec::new());
        for (mark, time) in marks.zip(nanoseconds.iter().copied().map(Duration::from_nanos)) {
            if let Command::BeginScope(scope) = mark {
                timings.push(Timing {
                    name: self.scopes[*scope].clone(),
                    depth: open.len() as u32,
                    start: time,
                    end: time,
                });
                open.push(timings.len() - 1);
            } else if let Some(index) = open.pop() {
                timings[index].end = time;
            }
        }
        timings.into()
    }

    /// Has `place` put the inline bytes where the device can read them, unless that has been done.
    pub(crate) fn place_inline(&self, place: impl FnOnce(&[u8]) -> Result<Arc<Resource>>) -> Result<()> {
        if !self.inline.is_empty() && self.inline_resource.get().is_none() {
            let resource = place(&self.inline)?;
            self.inline_resource.get_or_init(|| resource);
        }
        Ok(())
    }
}

/// Recording. The callers have checked the arguments.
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
        let rows = |(slot, region): (Slot, Region), usage: Use| {
            (0..region.height * region.depth).map(move |row| {
                let start = region.offset_of([0, row % region.height, row / region.height]);
                (slot, start..start + region.width, usage)
            })
        };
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
        constants: &[u8],
        (groups, workgroup_size, shared_memory): ([u32; 3], [u32; 3], u32),
        reaches: Option<&[BufferSet]>,
    ) {
        // Comparing thousands of reachable buffers at every dispatch would cost more than a barrier.
        self.barrier_due |= reaches.is_some() && !self.commands.is_empty();
        let uses = bindings.iter().zip(&code.layout.bindings);
        self.order(uses.map(|(span, layout)| (span.slot, span.range(), layout.access.into())));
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
            workgroup_size,
            shared_memory,
            kernel: self.kernels.len() - 1,
            first_binding: self.bindings.len(),
            first_constant: self.constants.len(),
        }));
        self.bindings.extend_from_slice(bindings);
        self.constants.extend_from_slice(constants);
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

    pub(super) fn clear(&mut self) {
        self.retained.forget();
        self.commands.clear();
        self.table.clear();
        self.kernels.clear();
        self.bindings.clear();
        self.constants.clear();
        self.scopes.clear();
        self.natives.clear();
        self.inline.clear();
        self.inline_resource.take();
        (self.can_fail, self.barrier_due) = (false, false);
    }

    /// An empty program with this one's label, and room for as much as it has room for.
    pub(super) fn empty_like(&self) -> Self {
        Self {
            label: self.label.clone(),
            commands: Vec::with_capacity(self.commands.capacity()),
            bindings: Vec::with_capacity(self.bindings.capacity()),
            constants: Vec::with_capacity(self.constants.capacity()),
            inline: Vec::with_capacity(self.inline.capacity()),
            ..Self::default()
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("label", &self.label)
            .field("commands", &self.commands)
            .finish_non_exhaustive()
    }
}
