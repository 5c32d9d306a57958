//! Checking a dispatch's grid, constants and buffers against its kernel.

use crate::api::{BufferSlice, Device, Kernel};
use crate::base::{Error, InlineList, Result, overlap};
use crate::contract::{Access, BindingLayout, KernelLayout, Launch, Limits, ResourceLayout};

/// What every dispatch has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) launch: Launch<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Binding<'a, Slice = BufferSlice<'a>> {
    Buffer(Slice),
    Bytes(&'a [u8]),
    /// The place of a buffer that the kernel does not use.
    Unused,
}

/// Slices are too wide to be copied from one check to the next.
pub(crate) type Lent<'a> = Binding<'a, &'a BufferSlice<'a>>;

impl<'a> Binding<'a> {
    pub(crate) fn lend(&'a self) -> Lent<'a> {
        match self {
            Self::Buffer(slice) => Binding::Buffer(slice),
            Self::Bytes(bytes) => Binding::Bytes(bytes),
            Self::Unused => Binding::Unused,
        }
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn new(kernel: &'a Kernel, groups: [u32; 3], constants: &'a [u8]) -> Self {
        let KernelLayout { workgroup_size, workgroup_memory, .. } = *kernel.layout();
        Self { kernel, launch: Launch { groups, workgroup_size, workgroup_memory, constants } }
    }

    /// Nothing runs in an empty grid, so nothing there can be too small.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.launch.groups.contains(&0)
    }

    #[cold]
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.context(format_args!("dispatch {}", self.kernel.code.name))
    }

    #[inline(always)]
    pub(crate) fn check(&self, device: &Device) -> Result<()> {
        let (Launch { groups, workgroup_size, workgroup_memory, .. }, layout) =
            (&self.launch, self.kernel.layout());
        let limits @ Limits { max_groups, .. } = &device.info().limits;
        device.check_owns(self.kernel.device())?;
        ensure!(
            groups.iter().zip(max_groups).all(|(count, max)| count <= max),
            InvalidUsage,
            "{groups:?} groups exceed the limit max_groups ({max_groups:?})"
        );
        let (total, max) = (
            u128::from(u64::from(groups[0]) * u64::from(groups[1])) * u128::from(groups[2]),
            limits.max_total_groups,
        );
        ensure!(
            total <= max.into(),
            InvalidUsage,
            "{groups:?} groups are {total} in all, and exceed the limit max_total_groups ({max}); split the grid"
        );
        if (*workgroup_size, *workgroup_memory) != (layout.workgroup_size, layout.workgroup_memory) {
            layout.check_launch(limits, *workgroup_size, *workgroup_memory)?;
        }
        let (given, wanted) = (self.launch.constants.len(), layout.constants_size as usize);
        ensure!(given == wanted, InvalidUsage, "it takes {wanted} bytes of constants, not {given}");
        Ok(())
    }

    /// The list with a place for each of the kernel's buffers, from one that has either all of them or only those that are used.
    pub(crate) fn spread<'b>(
        &self,
        device: &Device,
        given: &[Binding<'b>],
    ) -> Result<InlineList<Binding<'b>, 4>> {
        let layout = self.kernel.layout();
        let (all, used) =
            (0..layout.bindings.len(), (0..layout.bindings.len()).filter(|&it| layout.bindings[it].is_used));
        let (count, mut given) = (given.len(), given.iter().copied());
        ensure!(
            count == all.len() || count == used.clone().count() || used.clone().count() == all.len(),
            InvalidUsage,
            "it takes {} buffers{} or the {} that it uses{}, not {count}",
            all.len(),
            names(layout, all.clone()),
            used.clone().count(),
            names(layout, used.clone())
        );
        let mut spread = InlineList::default();
        for (index, wanted) in layout.bindings.iter().enumerate() {
            match (wanted.is_used || count == all.len()).then(|| given.next()).flatten() {
                binding if wanted.is_used => binding.into_iter().for_each(|binding| spread.push(binding)),
                Some(binding @ Binding::Buffer(slice)) => {
                    let checked = device.check_owns(slice.buffer().device()).and_then(|()| slice.range());
                    checked.map_err(|error| binding.lend().blame(index, None, error))?;
                    spread.push(Binding::Unused);
                }
                _ => spread.push(Binding::Unused),
            }
        }
        given.for_each(|surplus| spread.push(surplus));
        Ok(spread)
    }

    /// `by_location` says that the bindings came from sets, and so go by their names in a message.
    #[inline(always)]
    pub(crate) fn check_bindings<'b>(
        &self,
        device: &Device,
        bindings: impl ExactSizeIterator<Item = Lent<'b>> + Clone,
        by_location: bool,
    ) -> Result<()> {
        let layout = self.kernel.layout();
        let (given, wanted) = (bindings.len(), layout.bindings.len());
        ensure!(
            given == wanted,
            InvalidUsage,
            "it takes {wanted} buffers{}, not {given}",
            names(layout, 0..wanted)
        );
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
                        "bindings {earlier} and {index}{} overlap in {} (bytes {:?} and {:?}), and one is writable",
                        names(layout, [earlier, index]),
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

/// The variables of these bindings, in brackets. It is empty if the kernel does not name them.
#[cold]
fn names(layout: &KernelLayout, bindings: impl IntoIterator<Item = usize>) -> String {
    let name =
        |index: usize| layout.resources.get(index).map(|it| it.name.as_str()).filter(|name| !name.is_empty());
    let names = bindings.into_iter().map(name).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
    names.map_or(String::new(), |names| format!(" ({})", names.join(", ")))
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
            Self::Unused => Ok(()),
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
            (Self::Bytes(_) | Self::Unused, _) => error.context(format_args!("binding {index}")),
        }
    }
}
