//! Recording a dispatch.

use bytemuck::Pod;
use smallvec::SmallVec;

use super::{CommandList, PushWith};
use crate::buffer::bytes_of;
use crate::region::overlap;
use crate::{
    Access, BindingLayout, BufferSet, BufferSlice, Device, Error, Kernel, KernelLayout, Limits,
    ResourceLayout, ResourceSet, Result, ensure,
};

/// A dispatch in full, for [`CommandList::dispatch_with`].
///
/// Each call of [`buffer`](Self::buffer) or [`bytes`](Self::bytes) fills the kernel's next binding. Or
/// else [`resources`](Self::resources) binds whole sets, by the locations in the kernel's code.
#[derive(Clone, Debug)]
#[must_use]
pub struct Dispatch<'a> {
    pub(super) call: Call<'a>,
    bindings: SmallVec<[Binding<'a>; 4]>,
    reached: SmallVec<[&'a BufferSet; 1]>,
    pub(super) sets: SmallVec<[(u32, &'a ResourceSet); 2]>,
    indirect: Option<BufferSlice<'a>>,
}

/// What every dispatch has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) groups: [u32; 3],
    pub(super) workgroup_size: [u32; 3],
    pub(super) workgroup_memory: u32,
    pub(super) constants: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
enum Binding<'a, Slice = BufferSlice<'a>> {
    Buffer(Slice),
    Bytes(&'a [u8]),
}

/// Slices are too wide to be copied from one check to the next.
type Lent<'a> = Binding<'a, &'a BufferSlice<'a>>;

impl<'a> Binding<'a> {
    fn lend(&'a self) -> Lent<'a> {
        match self {
            Self::Buffer(slice) => Binding::Buffer(slice),
            Self::Bytes(bytes) => Binding::Bytes(bytes),
        }
    }
}

impl<'a> Dispatch<'a> {
    /// Runs `kernel` on a grid of `groups` workgroups.
    pub fn new(kernel: &'a Kernel, groups: [u32; 3]) -> Self {
        let (bindings, reached, sets) = Default::default();
        Self { call: Call::new(kernel, groups, &[]), bindings, reached, sets, indirect: None }
    }

    /// Runs `kernel` on a grid whose three `u32` counts the device reads from `groups`, which starts at a
    /// multiple of 4. If one exceeds [`Limits::max_groups`](crate::Limits), nothing runs. It needs
    /// [`Features::indirect_dispatch`](crate::Features).
    pub fn indirect(kernel: &'a Kernel, groups: impl Into<BufferSlice<'a>>) -> Self {
        Self { indirect: Some(groups.into()), ..Self::new(kernel, [1; 3]) }
    }

    /// Binds `set` as the set of this `number`, in place of any given before.
    pub fn resources(mut self, number: u32, set: &'a ResourceSet) -> Self {
        self.sets.retain(|(other, _)| *other != number);
        self.sets.push((number, set));
        self
    }

    /// Binds a buffer, or a slice of one.
    pub fn buffer(mut self, slice: impl Into<BufferSlice<'a>>) -> Self {
        self.bindings.push(Binding::Buffer(slice.into()));
        self
    }

    /// Binds a copy of `data`, of up to 64 KiB, in place of a buffer that the kernel only reads.
    pub fn bytes<T: Pod>(mut self, data: &'a [T]) -> Self {
        self.bindings.push(Binding::Bytes(bytes_of(data)));
        self
    }

    /// Sets the constants.
    pub fn constants<T: Pod>(mut self, value: &'a T) -> Self {
        self.call.constants = bytemuck::bytes_of(value);
        self
    }

    /// Declares buffers that the kernel reaches by [address](crate::Buffer::address). They are ordered and
    /// kept alive as bound ones are.
    pub fn reaching(mut self, set: &'a BufferSet) -> Self {
        self.reached.push(set);
        self
    }

    /// Chooses the workgroup size, if the kernel's [layout](KernelLayout::max_invocations) allows that.
    pub fn workgroup_size(mut self, size: [u32; 3]) -> Self {
        self.call.workgroup_size = size;
        self
    }

    /// Sizes the kernel's dynamic workgroup memory, up to its [limit](KernelLayout::max_workgroup_memory).
    pub fn workgroup_memory(mut self, bytes: u32) -> Self {
        self.call.workgroup_memory = bytes;
        self
    }
}

impl<'a> Call<'a> {
    #[inline]
    fn new(kernel: &'a Kernel, groups: [u32; 3], constants: &'a [u8]) -> Self {
        let KernelLayout { workgroup_size, workgroup_memory, .. } = *kernel.layout();
        Self { kernel, groups, workgroup_size, workgroup_memory, constants }
    }

    /// Nothing runs in an empty grid, so nothing there can be too small.
    #[inline]
    fn is_empty(&self) -> bool {
        self.groups.contains(&0)
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("dispatch {}", self.kernel.code.name))
    }

    #[inline(always)]
    fn check(&self, device: &Device) -> Result<()> {
        let (Self { groups, workgroup_size, workgroup_memory, .. }, layout) = (self, self.kernel.layout());
        let limits @ Limits { max_groups, .. } = &device.info().limits;
        device.check_owns(self.kernel.device())?;
        ensure!(
            groups.iter().zip(max_groups).all(|(count, max)| count <= max),
            InvalidUsage,
            "{groups:?} groups exceed the limit max_groups ({max_groups:?})"
        );
        if (*workgroup_size, *workgroup_memory) != (layout.workgroup_size, layout.workgroup_memory) {
            layout.check_launch(limits, *workgroup_size, *workgroup_memory)?;
        }
        let (given, wanted) = (self.constants.len(), layout.constants_size as usize);
        ensure!(given == wanted, InvalidUsage, "it takes {wanted} bytes of constants, not {given}");
        Ok(())
    }

    /// `by_location` says that the bindings came from sets, and so go by their names in a message.
    #[inline]
    fn check_bindings<'b>(
        &self,
        device: &Device,
        bindings: impl ExactSizeIterator<Item = Lent<'b>> + Clone,
        by_location: bool,
    ) -> Result<()> {
        let layout = self.kernel.layout();
        let (given, wanted) = (bindings.len(), layout.bindings.len());
        ensure!(given == wanted, InvalidUsage, "it takes {wanted} buffers, not {given}");
        for (index, (binding, wanted)) in bindings.clone().zip(&layout.bindings).enumerate() {
            let named = layout.resources.get(index).filter(|_| by_location);
            binding
                .check(device, wanted, self.is_empty())
                .map_err(|error| binding.blame(index, named, error))?;
            for (earlier, (other, theirs)) in bindings.clone().zip(&layout.bindings[..index]).enumerate() {
                if let (Binding::Buffer(a), Binding::Buffer(b)) = (other, binding) {
                    let writable = wanted.access != Access::Read || theirs.access != Access::Read;
                    ensure!(
                        !(writable && a.buffer().is_alias_of(b.buffer()) && overlap(&a.bytes(), &b.bytes())),
                        InvalidUsage,
                        "bindings {earlier} and {index} overlap in {} (bytes {:?} and {:?}), and one is writable",
                        a.buffer().name(),
                        a.bytes(),
                        b.bytes()
                    );
                }
            }
        }
        Ok(())
    }
}

impl Lent<'_> {
    #[inline(always)]
    fn check(self, device: &Device, layout: &BindingLayout, idle: bool) -> Result<()> {
        let limits = &device.info().limits;
        match self {
            Self::Bytes(bytes) => {
                let (len, max) = (bytes.len() as u64, limits.max_inline_binding_size);
                ensure!(
                    layout.access == Access::Read,
                    InvalidUsage,
                    "the kernel may write it, so it needs a buffer"
                );
                ensure!(
                    len <= max,
                    InvalidUsage,
                    "{len} bytes exceed the limit max_inline_binding_size ({max})"
                );
                layout.check_len(limits, len, idle)
            }
            Self::Buffer(slice) => {
                device.check_owns(slice.buffer().device())?;
                layout.check_slice(limits, slice, idle).map(drop)
            }
        }
    }

    #[cold]
    fn blame(self, index: usize, named: Option<&ResourceLayout>, error: Error) -> Error {
        match (self, named) {
            (Self::Buffer(slice), Some(resource)) => error.context(slice.buffer().name()).context(resource),
            (Self::Buffer(slice), None) => {
                error.context(format_args!("binding {index} ({})", slice.buffer().name()))
            }
            (Self::Bytes(_), _) => error.context(format_args!("binding {index}")),
        }
    }
}

impl CommandList {
    /// Runs `kernel` on a grid of `groups` workgroups. `buffers` and `constants` must meet its
    /// [layout](Kernel::layout), and a buffer that it may write must not overlap another.
    ///
    /// Each slice starts at a multiple of [`Limits::binding_alignment`], and all of it counts as used. So bind only
    /// the part that the kernel needs, if other work is to run on the rest meanwhile.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        buffers: &[BufferSlice<'_>],
        constants: &[u8],
        groups: [u32; 3],
    ) -> Result<()> {
        let (call, bindings) = (Call::new(kernel, groups, constants), buffers.iter().map(Binding::Buffer));
        if kernel.layout().takes_sets() {
            let bindings = buffers.iter().copied().map(Binding::Buffer).collect();
            return self.dispatch_with(&Dispatch { call, bindings, ..Dispatch::new(kernel, groups) });
        }
        let checked = call
            .check(&self.device)
            .and_then(|()| call.check_bindings(&self.device, bindings.clone(), false));
        checked.map_err(|error| call.blame(error))?;
        if !call.is_empty() {
            let firsts = self.push_bindings(&call, bindings);
            self.program().dispatch(&call, firsts, None, None);
        }
        Ok(())
    }

    /// The general form of [`dispatch`](Self::dispatch).
    pub fn dispatch_with(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        self.add_dispatch(dispatch).map_err(|error| dispatch.call.blame(error))
    }

    fn add_dispatch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let Dispatch { call, bindings, reached, indirect, .. } = dispatch;
        call.check(&self.device)?;
        for set in reached {
            self.device.check_owns(set.device()).map_err(|error| error.context("a buffer set"))?;
        }
        if let &Some(slice) = indirect {
            self.check_counts(slice).map_err(|error| slice.blame("take the counts from", error))?;
        }
        let by_location = !dispatch.sets.is_empty() || call.kernel.layout().takes_sets();
        let (mut from_sets, mut sets) = (SmallVec::<[Binding<'_>; 4]>::new(), SmallVec::new());
        if by_location {
            ensure!(bindings.is_empty(), InvalidUsage, "it takes resource sets here, and no list of buffers");
            sets = dispatch.check_sets(&self.device, |slice| from_sets.push(Binding::Buffer(slice)))?;
        }
        let bindings = if by_location { &from_sets } else { bindings }.iter().map(Binding::lend);
        call.check_bindings(&self.device, bindings.clone(), by_location)?;
        if call.is_empty() {
            return Ok(());
        }

        let firsts = self.push_bindings(call, bindings);
        if !sets.is_empty() {
            self.sets.extend(dispatch.sets.iter().map(|&(_, set)| set.clone()));
            self.program().sets.extend(sets);
        }
        let mut new_sets: SmallVec<[BufferSet; 1]> = SmallVec::new();
        for &set in reached {
            if !self.reached.iter().any(|other| other.is(set)) {
                self.reached.push(set.clone());
                new_sets.push(set.clone());
            }
        }
        let indirect = indirect.map(|slice| self.span(slice.buffer(), slice.bytes()));
        self.program().dispatch(call, firsts, indirect, (!reached.is_empty()).then_some(&new_sets[..]));
        Ok(())
    }

    /// Adds checked bindings to the program. Returns where they start there, and where the dispatch's sets will.
    #[inline]
    fn push_bindings<'a>(&mut self, call: &Call<'_>, bindings: impl Iterator<Item = Lent<'a>>) -> [usize; 2] {
        let firsts = [self.program.bindings.len(), self.program.sets.len()];
        for (binding, layout) in bindings.zip(&call.kernel.layout().bindings) {
            let span = match binding {
                Binding::Buffer(slice) => self.span(slice.buffer(), slice.bytes()),
                Binding::Bytes(bytes) => {
                    let alignment = self.device.info().limits.binding_alignment.max(layout.alignment);
                    self.program().add_inline(bytes, alignment)
                }
            };
            self.program().bindings.push_with(|| span);
        }
        firsts
    }

    /// Refuses a slice that an indirect dispatch cannot read its counts from.
    fn check_counts(&self, slice: BufferSlice<'_>) -> Result<()> {
        let (device, selector) = (&self.device, self.device.selector());
        ensure!(
            device.info().features.indirect_dispatch,
            Unsupported,
            "{selector} lacks the feature indirect_dispatch"
        );
        let range = device.check_owns(slice.buffer().device()).and_then(|()| slice.elements(4, 1))?;
        let len = range.end - range.start;
        ensure!(len == 12, InvalidUsage, "three counts take 12 bytes, not {len}");
        Ok(())
    }
}
