//! Recording a dispatch.

pub(crate) mod check;
pub(crate) mod desc;
mod extras;
mod sets;

use smallvec::SmallVec;

use self::extras::Supplies;
use crate::api::{Binding, BufferSlice, Call, CommandList, Dispatch, Kernel, Lent, Member};
use crate::base::{InlineList, PushWith, Result};
use crate::contract::{Launch, Limits};

impl CommandList {
    /// Runs `kernel` on a grid of `groups` workgroups. `buffers` and `constants` must meet its
    /// [layout](Kernel::layout), and a buffer that it may write must not overlap another.
    ///
    /// Each slice starts at a multiple of [`Limits::binding_alignment`](crate::Limits), and all of it counts as used. So bind only
    /// the part that the kernel needs, if other work is to run on the rest meanwhile.
    pub fn dispatch(
        &mut self,
        kernel: &Kernel,
        buffers: &[BufferSlice<'_>],
        constants: &[u8],
        groups: [u32; 3],
    ) -> Result<()> {
        let (call, bindings) = (Call::new(kernel, groups, constants), buffers.iter().map(Binding::Buffer));
        if !kernel.code.is_plain {
            let bindings = buffers.iter().copied().map(Binding::Buffer).collect();
            return self.dispatch_with(&Dispatch { call, bindings, ..Dispatch::new(kernel, groups) });
        }
        let checked = call
            .check(&self.device)
            .and_then(|()| call.check_bindings(&self.device, bindings.clone(), false));
        checked.map_err(|error| call.blame(error))?;
        if !call.is_empty() {
            let firsts = self.push_bindings(&call, bindings);
            self.program().dispatch(&kernel.code, &call.launch, firsts, None, false);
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
        for set in reached.iter() {
            self.device.check_owns(set.device()).map_err(|error| error.context("a buffer set"))?;
        }
        if let &Some(slice) = indirect {
            self.check_counts(slice).map_err(|error| slice.blame("take the counts from", error))?;
        }
        let by_location = !dispatch.sets.is_empty() || call.kernel.layout().takes_sets();
        let (mut from_sets, mut sets) = (InlineList::default(), SmallVec::new());
        if by_location {
            ensure!(bindings.is_empty(), InvalidUsage, "it takes resource sets here, and no list of buffers");
            sets = dispatch.check_sets(&self.device, |binding| from_sets.push(binding))?;
        } else if !call.kernel.code.is_plain {
            from_sets = call.spread(&self.device, bindings)?;
        }
        let bindings = if by_location || !call.kernel.code.is_plain { &from_sets } else { bindings }
            .iter()
            .map(Binding::lend);
        call.check_bindings(&self.device, bindings.clone(), by_location)?;
        if call.is_empty() {
            return Ok(());
        }

        let supplies = Supplies::new(call.kernel, indirect.is_some())?;
        let indirect = self.prepare(&supplies, *indirect);
        let firsts = self.push_bindings(call, bindings);
        self.push_extras(&supplies, &sets);
        if !sets.is_empty() {
            let (own, bound) = supplies.report_set.unzip();
            self.sets.extend(dispatch.sets.iter().map(|&(_, set)| set.clone()).chain(own));
            self.program().sets.extend(sets.into_iter().chain(bound));
        }
        let code = supplies.code;
        let groups = if code.extras.grid { [code.resident_groups, 1, 1] } else { call.launch.groups };
        self.program().dispatch(
            code,
            &Launch { groups, ..call.launch },
            firsts,
            indirect,
            !reached.is_empty(),
        );
        for &set in reached.iter() {
            if self.reached.insert(set.id(), set.clone()).is_none() {
                for Member { buffer, range, access } in set.members() {
                    self.program().declare(buffer.resource(), range, (*access).into());
                }
            }
        }
        Ok(())
    }

    /// Adds checked bindings to the program. Returns where they start there, and where the dispatch's sets will.
    #[inline(always)]
    fn push_bindings<'a>(
        &mut self,
        call: &Call<'_>,
        bindings: impl Iterator<Item = Lent<'a>> + Clone,
    ) -> [usize; 2] {
        let firsts = [self.program.bindings.len(), self.program.sets.len()];
        for (binding, layout) in bindings.clone().zip(&call.kernel.layout().bindings) {
            let span = match binding {
                Binding::Buffer(slice) => self.span(slice.buffer(), slice.bytes()),
                Binding::Unused => {
                    let other = bindings
                        .clone()
                        .find_map(|it| if let Binding::Buffer(slice) = it { Some(slice) } else { None });
                    match other.map(|slice| (slice.buffer(), slice.bytes().start)) {
                        Some((buffer, start)) => self.span(buffer, start..start),
                        None => self.program().add_inline(&[], Limits::PORTABLE_BINDING_ALIGNMENT),
                    }
                }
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
