//! Recording a dispatch.

use std::ops::Range;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::{CommandList, Span};
use crate::buffer::bytes_of;
use crate::region::overlap;
use crate::{
    Access, BindingLayout, Buffer, BufferSet, BufferSlice, Kernel, KernelLayout, ResourceSet, Result, ensure,
};

/// A dispatch in full, for [`CommandList::dispatch_with`].
///
/// Each call of [`buffer`](Self::buffer) or [`bytes`](Self::bytes) fills the kernel's next binding. Or
/// else [`resources`](Self::resources) binds whole sets, by the locations in the kernel's code.
#[derive(Clone, Debug)]
#[must_use]
pub struct Dispatch<'a> {
    pub(super) kernel: &'a Kernel,
    groups: [u32; 3],
    workgroup_size: [u32; 3],
    shared_memory: u32,
    bindings: SmallVec<[Binding<'a>; 4]>,
    constants: &'a [u8],
    reached: SmallVec<[&'a BufferSet; 1]>,
    pub(super) sets: SmallVec<[(u32, &'a ResourceSet); 2]>,
    indirect: Option<BufferSlice<'a>>,
}

/// The grid of a checked dispatch.
pub(super) struct Launch {
    pub(super) groups: [u32; 3],
    pub(super) indirect: Option<Span>,
    pub(super) workgroup_size: [u32; 3],
    pub(super) shared_memory: u32,
}

#[derive(Clone, Copy, Debug)]
enum Binding<'a> {
    Buffer(BufferSlice<'a>),
    Bytes(&'a [u8]),
}

/// A binding that has passed its checks.
enum Checked<'a> {
    Buffer(&'a Buffer, Range<u64>),
    Bytes(&'a [u8]),
}

impl<'a> Dispatch<'a> {
    /// Runs `kernel` on a grid of `groups` workgroups.
    pub fn new(kernel: &'a Kernel, groups: [u32; 3]) -> Self {
        let KernelLayout { workgroup_size, shared_memory, .. } = *kernel.layout();
        Self {
            kernel,
            groups,
            workgroup_size,
            shared_memory,
            bindings: SmallVec::new(),
            constants: &[],
            reached: SmallVec::new(),
            sets: SmallVec::new(),
            indirect: None,
        }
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
        self.constants = bytemuck::bytes_of(value);
        self
    }

    /// Declares buffers that the kernel reaches by [address](Buffer::address). They are ordered and
    /// kept alive as bound ones are.
    pub fn reaching(mut self, set: &'a BufferSet) -> Self {
        self.reached.push(set);
        self
    }

    /// Chooses the workgroup size, if the kernel's [layout](KernelLayout::max_invocations) allows that.
    pub fn workgroup_size(mut self, size: [u32; 3]) -> Self {
        self.workgroup_size = size;
        self
    }

    /// Sizes the kernel's dynamic workgroup memory, up to its [limit](KernelLayout::max_shared_memory).
    pub fn shared_memory(mut self, bytes: u32) -> Self {
        self.shared_memory = bytes;
        self
    }

    /// Nothing runs in an empty grid, so nothing there can be too small.
    fn is_empty(&self) -> bool {
        self.groups.contains(&0)
    }
}

impl CommandList {
    /// Runs `kernel` on a grid of `groups` workgroups. `buffers` and `constants` must meet its
    /// [layout](Kernel::layout), and a buffer that it may write must not overlap another.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        buffers: &[BufferSlice<'_>],
        constants: &[u8],
        groups: [u32; 3],
    ) -> Result<()> {
        let bindings = buffers.iter().copied().map(Binding::Buffer).collect();
        self.dispatch_with(&Dispatch { bindings, constants, ..Dispatch::new(kernel, groups) })
    }

    /// The general form of [`dispatch`](Self::dispatch).
    pub fn dispatch_with(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let code = &dispatch.kernel.code;
        self.add_dispatch(dispatch).map_err(|error| error.context(format_args!("dispatch {}", code.name)))
    }

    fn add_dispatch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let code = &dispatch.kernel.code;
        self.check_launch(dispatch)?;
        let counts = dispatch.indirect.map(|slice| {
            let range = self.check_counts(slice).map_err(|error| slice.blame("take the counts from", error));
            range.map(|range| (slice.buffer(), range))
        });
        let counts = counts.transpose()?;
        let (checked, sets) = if dispatch.sets.is_empty() && !code.layout.takes_sets() {
            (self.check_bindings(dispatch, &dispatch.bindings)?, SmallVec::new())
        } else {
            ensure!(
                dispatch.bindings.is_empty(),
                InvalidUsage,
                "it takes resource sets here, and no list of buffers"
            );
            let (buffers, sets) = dispatch.check_sets(&self.device)?;
            let bindings: SmallVec<[Binding<'_>; 8]> = buffers.into_iter().map(Binding::Buffer).collect();
            (self.check_bindings(dispatch, &bindings)?, sets)
        };
        if dispatch.is_empty() {
            return Ok(());
        }
        self.sets.extend(
            dispatch.sets.iter().filter(|_| !sets.is_empty()).map(|(_, set)| ResourceSet::clone(set)),
        );
        let alignment = self.device.info().limits.binding_alignment;
        let spans: SmallVec<[Span; 8]> = (checked.into_iter().zip(&code.layout.bindings))
            .map(|(binding, layout)| match binding {
                Checked::Buffer(buffer, range) => self.span(buffer, range),
                Checked::Bytes(bytes) => self.program().add_inline(bytes, alignment.max(layout.alignment)),
            })
            .collect();
        let mut new_sets: SmallVec<[BufferSet; 1]> = SmallVec::new();
        for &set in &dispatch.reached {
            if !self.reached.iter().any(|other| other.is(set)) {
                self.reached.push(set.clone());
                new_sets.push(set.clone());
            }
        }
        let reaches = (!dispatch.reached.is_empty()).then_some(&new_sets[..]);
        let Dispatch { groups, workgroup_size, shared_memory, .. } = *dispatch;
        let indirect = counts.map(|(buffer, range)| self.span(buffer, range));
        let launch = Launch { groups, indirect, workgroup_size, shared_memory };
        self.program().dispatch(code, &spans, &sets, dispatch.constants, launch, reaches);
        Ok(())
    }

    fn check_launch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let (layout, groups, max_groups) =
            (dispatch.kernel.layout(), dispatch.groups, self.device.info().limits.max_groups);
        self.device.check_owns(dispatch.kernel.device())?;
        for set in &dispatch.reached {
            self.device.check_owns(set.device()).map_err(|error| error.context("a buffer set"))?;
        }
        ensure!(
            groups.iter().zip(max_groups).all(|(&count, max)| count <= max),
            InvalidUsage,
            "{groups:?} groups exceed the limit max_groups ({max_groups:?})"
        );
        if (dispatch.workgroup_size, dispatch.shared_memory) != (layout.workgroup_size, layout.shared_memory)
        {
            layout.check_launch(
                &self.device.info().limits,
                dispatch.workgroup_size,
                dispatch.shared_memory,
            )?;
        }

        let (given, wanted) = (dispatch.constants.len(), layout.constants_size as usize);
        ensure!(given == wanted, InvalidUsage, "it takes {wanted} bytes of constants, not {given}");
        Ok(())
    }

    #[inline]
    fn check_bindings<'a>(
        &self,
        dispatch: &Dispatch<'_>,
        bindings: &[Binding<'a>],
    ) -> Result<SmallVec<[Checked<'a>; 8]>> {
        let layout = dispatch.kernel.layout();
        let (given, wanted) = (bindings.len(), layout.bindings.len());
        ensure!(given == wanted, InvalidUsage, "it takes {wanted} buffers, not {given}");

        let mut checked: SmallVec<[Checked<'a>; 8]> = SmallVec::new();
        for (index, (&binding, wanted)) in bindings.iter().zip(&layout.bindings).enumerate() {
            let this =
                self.check_binding(binding, wanted, dispatch.is_empty()).map_err(|error| match binding {
                    Binding::Buffer(slice) if !dispatch.sets.is_empty() && index < layout.resources.len() => {
                        error.context(slice.buffer().name()).context(&layout.resources[index])
                    }
                    Binding::Buffer(slice) => {
                        error.context(format_args!("binding {index} ({})", slice.buffer().name()))
                    }
                    Binding::Bytes(_) => error.context(format_args!("binding {index}")),
                })?;
            for (earlier, (other, theirs)) in checked.iter().zip(&layout.bindings).enumerate() {
                if let (Checked::Buffer(a, bytes_a), Checked::Buffer(b, bytes_b)) = (other, &this) {
                    let writable = wanted.access != Access::Read || theirs.access != Access::Read;
                    ensure!(
                        !(writable && a.is_alias_of(b) && overlap(bytes_a, bytes_b)),
                        InvalidUsage,
                        "bindings {earlier} and {index} overlap in {} (bytes {bytes_a:?} and {bytes_b:?}), and one is writable",
                        a.name()
                    );
                }
            }
            checked.push(this);
        }
        Ok(checked)
    }

    fn check_binding<'a>(
        &self,
        binding: Binding<'a>,
        layout: &BindingLayout,
        idle: bool,
    ) -> Result<Checked<'a>> {
        let limits = &self.device.info().limits;
        match binding {
            Binding::Bytes(bytes) => {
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
                layout.check_len(limits, len, idle).map(|()| Checked::Bytes(bytes))
            }
            Binding::Buffer(slice) => {
                self.device.check_owns(slice.buffer().device())?;
                layout.check_slice(limits, slice, idle).map(|range| Checked::Buffer(slice.buffer(), range))
            }
        }
    }

    /// The bytes that an indirect dispatch reads its counts from.
    fn check_counts(&self, slice: BufferSlice<'_>) -> Result<Range<u64>> {
        let (device, selector) = (&self.device, self.device.selector());
        ensure!(
            device.info().features.indirect_dispatch,
            Unsupported,
            "{selector} lacks the feature indirect_dispatch"
        );
        let range = device.check_owns(slice.buffer().device()).and_then(|()| slice.elements(4, 1))?;
        let len = range.end - range.start;
        ensure!(len == 12, InvalidUsage, "three counts take 12 bytes, not {len}");
        Ok(range)
    }
}
