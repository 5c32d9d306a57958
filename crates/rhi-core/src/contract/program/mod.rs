//! A command list's contents: checked commands, with a barrier at each hazard.

pub(super) mod append;
pub(super) mod bound_set;
pub(super) mod code;
pub(super) mod command;
pub(super) mod draft;
pub(super) mod image_table;
pub(super) mod pass;
pub(super) mod pass_lists;
mod pass_uses;
pub(super) mod resource;
pub(super) mod retained;
pub(super) mod set_layouts;
pub(super) mod table;
mod timings;

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::{fmt, mem};

use smallvec::SmallVec;

pub use self::timings::Timing;
use crate::base::{Region, Result};
use crate::contract::{
    BoundSet, Command, DispatchCommand, DispatchExtras, Draft, Entry, KernelCode, KernelLayout,
    NativeAllocation, NativeCommand, NativeKernel, Pass, ReadReport, ResourceRef, Retained, Slot, Span,
    Table, TableUse,
};

/// Commands and all that they use, as a queue gets them.
#[derive(Clone, Default)]
pub struct Program {
    // Dropped before the memory and the kernels that it refers to.
    pub(crate) retained: Retained,
    pub(crate) label: Option<Arc<str>>,
    pub(crate) commands: Vec<Command>,
    pub(crate) regions: Vec<[(Slot, Region); 2]>,
    pub(crate) extras: Vec<DispatchExtras>,
    pub(crate) passes: Vec<Arc<Pass>>,
    pub(crate) sets: Vec<Arc<BoundSet>>,
    pub(crate) tables: Vec<TableUse>,
    /// The layers of images that a pass discards, and that no later command uses.
    pub(crate) discards: Vec<Span>,
    /// The colour targets that a pass loads as its program's first use of their image: each with the pass's index and its own.
    pub(crate) first_loads: Vec<(Span, [usize; 2])>,
    /// Those of `first_loads` that read as zeros, and have not been cleared.
    pub(crate) fresh_targets: Vec<[usize; 2]>,
    pub(crate) table: Table,
    pub(crate) kernels: Vec<Arc<KernelCode>>,
    pub(crate) bindings: Vec<Span>,
    pub(crate) constants: Vec<u8>,
    pub(crate) scopes: Vec<Arc<str>>,
    /// How many of the last `scopes` a trace has put around dispatches.
    pub(crate) dispatch_scopes: usize,
    /// Where kernels report to the host, and what reads that.
    pub(crate) reports: Vec<(Span, ReadReport)>,
    /// The host reads the counts of its indirect dispatches.
    pub(crate) has_host_grids: bool,
    pub(crate) natives: Vec<NativeCommand>,
    pub(crate) inline: Vec<u8>,
    /// `inline` in memory that the device reads. Made at the first submission.
    pub(crate) inline_resource: OnceLock<ResourceRef>,
    /// The staging memory of batched uploads, and how much of it they fill.
    pub(crate) staged: Option<(Slot, u64)>,
    pub(crate) can_fail: bool,
    pub(crate) has_blits: bool,
    /// Its one command shows a window's frame, which takes no submission to the driver.
    pub(crate) presents: bool,
    /// The last command reached resources by address or through an image table, which the table's epoch does not show.
    pub(crate) barrier_due: bool,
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

    /// Each image of the device's [`Graphics`](crate::backend::Graphics) that the program names. Those that it reaches
    /// only through a [table](Self::table_of) have been written by work that has ended.
    #[inline]
    pub fn images(&self) -> impl Iterator<Item = &dyn NativeAllocation> + Clone {
        self.entries().iter().map(|entry| entry.resource.native()).filter(|native| native.is_image())
    }

    /// All that is read of `slot`, if the host wrote it for this program and can read it at speed. A backend may
    /// then put the bytes into its commands, in place of copying from there.
    ///
    /// # Safety
    /// The program is being submitted, and the bytes are not kept after that.
    pub unsafe fn staged_bytes(&self, slot: Slot) -> Option<&[u8]> {
        let (_, len) = self.staged.filter(|(staged, _)| *staged == slot)?;
        let view = self.table.entry(slot).resource.host().filter(|view| view.cached)?;
        // SAFETY: `copy_staged` vouches for the bytes until the program has ended, which it has not.
        Some(unsafe { std::slice::from_raw_parts(view.start.as_ptr(), len as usize) })
    }

    /// The payload of a [`Command::Native`].
    pub fn native(&self, index: usize) -> &(dyn Any + Send + Sync) {
        self.natives[index].as_ref()
    }

    /// A dispatch's kernel.
    #[inline]
    pub fn kernel(&self, dispatch: &DispatchCommand) -> &dyn NativeKernel {
        self.kernels[dispatch.kernel].native.as_ref()
    }

    /// The layout that a dispatch's kernel was loaded with.
    #[inline]
    pub fn layout(&self, dispatch: &DispatchCommand) -> &KernelLayout {
        &self.kernels[dispatch.kernel].native_layout
    }

    /// A dispatch's buffers. They meet the layout, and none that is writable overlaps another, except in bytes that the
    /// kernel does not touch. One that it [does not use](crate::BindingLayout::is_used) is empty.
    #[inline]
    pub fn bindings(&self, dispatch: &DispatchCommand) -> &[Span] {
        &self.bindings[dispatch.first_binding..][..self.layout(dispatch).bindings.len()]
    }

    /// A dispatch's resource sets, if its kernel [takes sets](KernelLayout::takes_sets): each that it uses.
    #[inline]
    pub fn sets(&self, dispatch: &DispatchCommand) -> &[Arc<BoundSet>] {
        self.extras(dispatch).map_or(&[], |extras| &self.sets[extras.sets.clone()])
    }

    /// Three aligned `u32`s to read in place of a dispatch's `groups`, on a device that has
    /// [`Features::indirect_dispatch`](crate::Features). If one exceeds the device's limit, nothing runs. If
    /// their product exceeds its limit, the queue [reports](crate::backend::NativeQueue::report) a failure.
    #[inline]
    pub fn indirect(&self, dispatch: &DispatchCommand) -> Option<Span> {
        self.extras(dispatch)?.indirect
    }

    #[inline]
    fn extras(&self, dispatch: &DispatchCommand) -> Option<&DispatchExtras> {
        dispatch.has_extras.then(|| &self.extras[dispatch.extras])
    }

    /// The source and the destination of a [`Command::CopyRegion`]: boxes of one extent that have no byte in common.
    pub fn regions(&self, index: usize) -> &[(Slot, Region); 2] {
        &self.regions[index]
    }

    /// The pass of a [`Command::Render`].
    pub fn pass(&self, index: usize) -> &Pass {
        &self.passes[index]
    }

    /// Whether the colour target of this index, which [a pass](Self::pass) covers and does not clear, must start as zeros.
    pub fn is_fresh_target(&self, pass: usize, color: usize) -> bool {
        self.fresh_targets.contains(&[pass, color])
    }

    /// A dispatch's constants, which have no alignment.
    #[inline]
    pub fn constants(&self, dispatch: &DispatchCommand) -> &[u8] {
        &self.constants[dispatch.first_constant..][..self.layout(dispatch).constants_size as usize]
    }

    /// The number of scopes, those inside passes included.
    pub fn scope_count(&self) -> usize {
        self.scopes.len() + self.passes.iter().map(|pass| pass.scopes.len()).sum::<usize>()
    }

    /// The name of the scope that a [`Command::BeginScope`] opens.
    pub fn scope_name(&self, scope: usize) -> &str {
        &self.scopes[scope]
    }

    /// Whether the program writes memory that the host reaches.
    pub fn writes_host_memory(&self) -> bool {
        self.entries()
            .iter()
            .any(|entry| entry.resource.host().is_some() && !entry.footprint.writes.is_empty())
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        self.table.entries()
    }

    /// Whether it uses an image that a backend has made.
    pub(crate) fn has_images(&self) -> bool {
        self.images().next().is_some()
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.can_fail
    }

    /// Has `place` put the inline bytes where the device can read them, unless that has been done.
    pub(crate) fn place_inline(&self, place: impl FnOnce(&[u8]) -> Result<ResourceRef>) -> Result<()> {
        if !self.inline.is_empty() && self.inline_resource.get().is_none() {
            let resource = place(&self.inline)?;
            self.inline_resource.get_or_init(|| resource);
        }
        Ok(())
    }

    pub(crate) fn clear(&mut self) {
        self.retained.forget();
        // Before the memory, which is freed in the background, and so takes along whatever the two share.
        self.natives.clear();
        match mem::take(&mut self.has_blits) {
            true => self.commands.clear(),
            // No other command owns anything, and looking at each would add a fifth to the cost of recording it.
            false => mem::forget(self.commands.drain(..)),
        }
        self.table.clear();
        self.kernels.clear();
        self.bindings.clear();
        self.constants.clear();
        self.scopes.clear();
        self.reports.clear();
        self.regions.clear();
        self.extras.clear();
        self.passes.clear();
        self.sets.clear();
        self.tables.clear();
        self.discards.clear();
        self.first_loads.clear();
        self.fresh_targets.clear();
        self.inline.clear();
        self.staged = None;
        self.inline_resource.take();
        (self.can_fail, self.barrier_due, self.has_host_grids, self.presents, self.dispatch_scopes) =
            Default::default();
    }

    /// Leaves nothing but the capacity.
    pub(crate) fn reset(&mut self) {
        self.retained = Retained::default();
        self.clear();
        self.label = None;
    }

    /// Roughly the bytes that it has room for.
    pub(crate) fn capacity(&self) -> usize {
        self.commands.capacity() * size_of::<Command>()
            + self.bindings.capacity() * size_of::<Span>()
            + self.table.capacity() * size_of::<Entry>()
            + self.regions.capacity() * size_of::<[(Slot, Region); 2]>()
            + self.extras.capacity() * size_of::<DispatchExtras>()
            + self.constants.capacity()
            + self.inline.capacity()
    }

    /// Roughly the bytes that a submission of it holds. The inline bytes are there twice, once for the device.
    pub(crate) fn weight(&self) -> u64 {
        let passes: usize = self.passes.iter().map(|pass| pass.lists.capacity()).sum();
        let lists = size_of_val(&self.commands[..])
            + size_of_val(&self.bindings[..])
            + size_of_val(&self.regions[..]);
        (lists + passes + size_of_val(self.entries()) + self.constants.len() + 2 * self.inline.len()) as u64
    }

    /// A copy of this program that first sets `spans`, which it writes anyway, to zeros. Those that a pass can clear as it
    /// starts are taken out of the list.
    pub(crate) fn after_clearing(&self, spans: &mut SmallVec<[Span; 2]>) -> Arc<Self> {
        let mut copy = Draft::default();
        *copy = self.clone();
        spans.retain(|span| {
            let load = self.first_loads.iter().find(|load| load.0 == *span);
            load.map(|load| copy.fresh_targets.push(load.1)).is_none()
        });
        let fills = spans.iter().map(|&dst| Command::Fill { dst, pattern: [0; 8], period: 1 });
        copy.commands.splice(..0, fills.chain([Command::Barrier]));
        copy.finish()
    }

    /// The clears that [`after_clearing`](Self::after_clearing) has added, alone.
    pub(crate) fn only_fills(&self, count: usize) -> Draft {
        let mut fills = Draft::default();
        for command in &self.commands[..count] {
            if let &Command::Fill { dst, pattern, .. } = command {
                let span = fills.span(&self.table.entry(dst.slot).resource, dst.range());
                fills.fill(span, pattern);
            }
        }
        fills
    }

    /// An empty program with this one's label, and room for as much as it holds.
    pub(crate) fn empty_like(&self) -> Draft {
        let mut empty = Draft::default();
        (empty.retained, empty.label) = (self.retained.clone(), self.label.clone());
        empty.commands.reserve(self.commands.len());
        empty.bindings.reserve(self.bindings.len());
        empty.constants.reserve(self.constants.len());
        empty.inline.reserve(self.inline.len());
        empty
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
