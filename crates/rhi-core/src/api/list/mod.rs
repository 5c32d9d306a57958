//! Command lists: checking what the application records.

pub(super) mod constants;
pub(super) mod dispatch;
mod image;
pub(super) mod pattern;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use crate::api::{
    Buffer, BufferSet, BufferSlice, Device, DrawList, Image, Pattern, ResourceSet, bytes_of, check_copy,
};
use crate::base::{CopyLayout, Name, Result, Use};
use crate::contract::{Draft, NativeCommand, Pass, Program, Side, Slot, Span};

/// Commands for one device, to be submitted to its streams any number of times.
///
/// The commands take effect as if they ran one after another; barriers are placed where that needs
/// them. A command that is refused leaves the list as it was. The list owns what its commands use
/// until it is cleared or dropped, and changing it does not affect earlier submissions.
///
/// ```
/// # use crossrhi::Memory;
/// # let device = crossrhi::open("cpu")?;
/// let buffer = device.buffer_from(&[1u8, 2, 3, 4], Memory::Device)?;
/// let mut list = device.command_list();
/// list.copy(buffer.slice(..2), buffer.slice(2..))?;
/// list.fill(buffer.slice(..2), 9u8)?;
/// device.stream()?.submit(&list)?;
/// assert_eq!(buffer.to_vec::<u8>()?, [9, 9, 1, 2]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[must_use = "nothing is done until the list is submitted"]
pub struct CommandList {
    program: Arc<Program>,
    /// The program has been handed out since it was last changed.
    is_shared: AtomicBool,
    /// The application's handles for the program's resources.
    buffers: Vec<Buffer>,
    reached: FxHashMap<usize, BufferSet>,
    sets: Vec<ResourceSet>,
    draw_lists: Vec<DrawList>,
    open_scopes: usize,
    name: Name,
    device: Device,
}

impl CommandList {
    pub(crate) fn new(device: Device) -> Self {
        let (buffers, reached, sets, draw_lists) = Default::default();
        Self {
            program: Draft::default().finish(),
            is_shared: AtomicBool::new(false),
            buffers,
            reached,
            sets,
            draw_lists,
            open_scopes: 0,
            name: Name::new("list", None),
            device,
        }
    }

    /// Names the list in messages and debuggers.
    pub fn with_label(mut self, label: &str) -> Self {
        self.name.set_label(label);
        self.program().label = Some(label.into());
        self
    }

    /// The list's label.
    pub fn label(&self) -> Option<&str> {
        self.name.label()
    }

    /// The device that the list is for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether the list has nothing to do.
    pub fn is_empty(&self) -> bool {
        self.program.commands().is_empty()
    }

    /// Forgets the commands and lets go of what they use. Keeps the label and the capacity.
    pub fn clear(&mut self) {
        match Arc::get_mut(&mut self.program) {
            Some(program) => program.clear(),
            None => {
                self.program.retained.expire();
                let next = self.program.empty_like().finish();
                std::mem::replace(&mut self.program, next).release();
            }
        }
        self.buffers.clear();
        self.reached.clear();
        self.sets.clear();
        self.draw_lists.clear();
        self.open_scopes = 0;
    }

    /// Copies `src` to `dst`, which have the same length and do not overlap.
    pub fn copy<'a>(
        &mut self,
        src: impl Into<BufferSlice<'a>>,
        dst: impl Into<BufferSlice<'a>>,
    ) -> Result<()> {
        self.add_copy(&src.into(), &dst.into())
    }

    /// Not generic, so that it is compiled here, with all that it calls.
    fn add_copy(&mut self, &src: &BufferSlice<'_>, &dst: &BufferSlice<'_>) -> Result<()> {
        self.check_device("copy from", src.buffer())?;
        self.check_device("copy into", dst.buffer())?;
        let [from, to] = check_copy(src, dst)?;
        let (from, to) = (self.span(src.buffer(), from), self.span(dst.buffer(), to));
        self.program().copy(from, to);
        Ok(())
    }

    /// Copies a box of `extent`, which is `[bytes in a row, rows, slices]`. Each side's layout says
    /// where in its slice the box lies. The boxes may interleave, but not share a byte.
    pub fn copy_strided<'a>(
        &mut self,
        src: impl Into<BufferSlice<'a>>,
        src_layout: CopyLayout,
        dst: impl Into<BufferSlice<'a>>,
        dst_layout: CopyLayout,
        extent: [u64; 3],
    ) -> Result<()> {
        let (src, dst) = (src.into(), dst.into());
        self.check_device("copy from", src.buffer())?;
        self.check_device("copy into", dst.buffer())?;
        let (from, to) =
            (src.region("copy from", src_layout, extent)?, dst.region("copy into", dst_layout, extent)?);
        ensure!(
            !(src.buffer().is_alias_of(dst.buffer()) && from.overlaps(&to)),
            InvalidUsage,
            "copy into {}: the box in bytes {:?} overlaps its source in bytes {:?}",
            dst.buffer().name(),
            to.span(),
            from.span()
        );
        let (from, to) = ((self.slot(src.buffer()), from), (self.slot(dst.buffer()), to));
        self.program().copy_region(from, to);
        Ok(())
    }

    /// Repeats `pattern` from the first byte of `dst`, whose length is a multiple of the pattern's size.
    pub fn fill<'a, P: Pattern>(&mut self, dst: impl Into<BufferSlice<'a>>, pattern: P) -> Result<()> {
        let dst = dst.into();
        let range = self.check("fill", dst)?;
        let (len, pattern) = (range.end - range.start, bytemuck::bytes_of(&pattern));
        ensure!(
            len.is_multiple_of(pattern.len() as u64),
            InvalidUsage,
            "fill {}: {len} bytes are no multiple of the pattern's {}",
            dst.buffer().name(),
            pattern.len()
        );
        let span = self.span(dst.buffer(), range);
        self.program().fill(span, std::array::from_fn(|index| pattern[index % pattern.len()]));
        Ok(())
    }

    /// Sets `dst` to zeros.
    pub fn zero<'a>(&mut self, dst: impl Into<BufferSlice<'a>>) -> Result<()> {
        self.fill(dst, 0u8)
    }

    /// Writes `data` to `dst`, which has the same length. The list keeps a copy of `data`, so this
    /// suits small amounts that must land between two commands.
    pub fn update<'a, T: Pod>(&mut self, data: &[T], dst: impl Into<BufferSlice<'a>>) -> Result<()> {
        let (data, dst) = (bytes_of(data), dst.into());
        let range = self.check("update", dst)?;
        ensure!(
            range.end - range.start == data.len() as u64,
            InvalidUsage,
            "update {}: the data has {} bytes, but bytes {range:?} are {}",
            dst.buffer().name(),
            data.len(),
            range.end - range.start
        );
        self.program().reserve_inline(data.len())?;
        let to = self.span(dst.buffer(), range);
        let program = self.program();
        let from = program.add_inline(data, 1);
        program.copy(from, to);
        Ok(())
    }

    /// Moves `slice` to one side ahead of its use there. This changes no result, and does nothing unless
    /// the memory migrates: see [`Features::managed_memory`](crate::Features).
    pub fn prefetch<'a>(&mut self, slice: impl Into<BufferSlice<'a>>, to: Side) -> Result<()> {
        let slice = slice.into();
        let range = self.check("prefetch", slice)?;
        if slice.migrates() && !range.is_empty() {
            let span = self.span(slice.buffer(), range);
            self.program().prefetch(span, to);
        }
        Ok(())
    }

    /// Opens a scope, which debuggers show as a group and [`Fence::timings`](crate::Fence::timings)
    /// times. Scopes nest, and all must be closed when the list is submitted.
    pub fn begin_scope(&mut self, name: &str) {
        self.open_scopes += 1;
        self.program().begin_scope(name);
    }

    /// Closes the innermost open scope.
    pub fn end_scope(&mut self) -> Result<()> {
        ensure!(self.open_scopes > 0, InvalidUsage, "end a scope of {}: none is open", self.name);
        self.open_scopes -= 1;
        self.program().end_scope();
        Ok(())
    }

    pub(crate) fn native<'a>(
        &mut self,
        uses: impl Iterator<Item = (BufferSlice<'a>, Use)>,
        command: NativeCommand,
    ) -> Result<()> {
        let check = |(slice, usage): (BufferSlice<'a>, Use)| {
            Ok((slice.buffer(), self.check("native use of", slice)?, usage))
        };
        let checked: Vec<_> = uses.map(check).collect::<Result<_>>()?;
        let spans: Vec<_> =
            checked.into_iter().map(|(buffer, range, usage)| (self.span(buffer, range), usage)).collect();
        self.program().add_native(&spans, command);
        Ok(())
    }

    /// Makes this new list the one that shows a window's frame.
    pub(crate) fn present(&mut self, image: &Image, command: NativeCommand) -> Result<()> {
        self.program().presents = true;
        self.native([(image.bytes().slice(..), Use::Modify)].into_iter(), command)
    }

    /// Adds a checked pass, and keeps the application's handles for what it uses.
    pub(crate) fn add_pass(
        &mut self,
        pass: Pass,
        buffers: Vec<Buffer>,
        sets: Vec<ResourceSet>,
        draw_lists: Vec<DrawList>,
    ) {
        self.program().render(pass);
        self.buffers.extend(buffers);
        self.sets.extend(sets);
        self.draw_lists.extend(draw_lists);
    }

    pub(crate) fn name(&self) -> &Name {
        &self.name
    }

    pub(crate) fn recorded(&self) -> &Program {
        &self.program
    }

    /// The program, ready to run on `device`.
    pub(crate) fn finish(&self, device: &Device) -> Result<Arc<Program>> {
        device.check_owns(&self.device)?;
        ensure!(self.open_scopes == 0, InvalidUsage, "{} of its scopes are still open", self.open_scopes);
        self.program.place_inline(|bytes| device.resource_holding(bytes))?;
        let is_traced = device.tracer().now().is_some() && device.info().features.timestamps;
        if let Some(named) = is_traced.then(|| self.program.with_dispatch_scopes()).flatten() {
            return Ok(named);
        }
        self.program.retained.count_submission();
        self.is_shared.store(true, Ordering::Relaxed);
        Ok(self.program.clone())
    }

    /// Asking the `Arc` at every command would cost as much as the rest of recording one.
    #[inline(always)]
    fn program(&mut self) -> &mut Program {
        if *self.is_shared.get_mut() {
            self.unshare();
        }
        // SAFETY: only `finish` gives out the `Arc`, and since the last time `unshare` has made it the only one.
        unsafe { &mut *Arc::as_ptr(&self.program).cast_mut() }
    }

    /// Work in flight may share the program, and then keeps the old one.
    #[cold]
    fn unshare(&mut self) {
        if Arc::get_mut(&mut self.program).is_none() {
            self.program.retained.expire();
        }
        Arc::make_mut(&mut self.program).retained.forget();
        *self.is_shared.get_mut() = false;
    }

    #[inline(always)]
    fn check_device(&self, doing: &str, buffer: &Buffer) -> Result<()> {
        self.device
            .check_owns(buffer.device())
            .map_err(|cause| error!(InvalidUsage, "{doing} {}: {cause}", buffer.name()))
    }

    #[inline]
    fn check(&self, doing: &str, slice: BufferSlice<'_>) -> Result<Range<u64>> {
        self.check_device(doing, slice.buffer())?;
        slice.checked(doing)
    }

    #[inline(always)]
    fn slot(&mut self, buffer: &Buffer) -> Slot {
        let known = self.program.entries().len();
        let slot = self.program().slot(buffer.resource());
        if self.program.entries().len() > known {
            self.buffers.push(buffer.clone());
        }
        slot
    }

    #[inline(always)]
    fn span(&mut self, buffer: &Buffer, range: Range<u64>) -> Span {
        Span::new(self.slot(buffer), range)
    }
}

impl Drop for CommandList {
    fn drop(&mut self) {
        self.program.retained.expire();
    }
}

impl fmt::Debug for CommandList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commands = self.program.commands();
        f.debug_struct("CommandList").field("name", &self.name).field("commands", &commands.len()).finish()
    }
}
