//! Parameters of the backend's own shader code, each a pair of words in host-visible memory. They are error flags,
//! which that code sets to fail its submission, and constants.

use std::sync::Arc;

use ash::vk;
use rhi_core::backend::NativeAllocation;
use rhi_core::{Error, Memory, Result, error};
use rustc_hash::FxHashMap;

use crate::adapter::Adapter;
use crate::memory::{Allocation, Allocator};
use crate::quirks::NEWER_LAVAPIPE;

/// A flag that is not set, and the constant that the loop guard wants after it.
const CLEAR_FLAG: [u32; 2] = [0, 1];
/// From one parameter to the next: a multiple of every binding alignment.
const STRIDE: usize = 256;
const PARAMETERS_PER_BLOCK: usize = 64;
const BLOCK: u64 = (STRIDE * PARAMETERS_PER_BLOCK) as u64;

/// What a parameter holds.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Parameter {
    Flag(Cause),
    Constants([u32; 2]),
}

/// What a set flag means. A name is that of a kernel or a shader, as messages give it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// The driver has cut a loop short.
    Loops(Arc<str>),
    /// An indirect dispatch exceeds `max_total_groups`.
    Grid(Arc<str>),
    /// An indirect draw has a first instance, on a device that takes none.
    FirstInstance,
}

impl Cause {
    fn error(&self, adapter: &Adapter) -> Error {
        let (driver, max) = (&adapter.info.driver, adapter.info.limits.max_total_groups);
        match self {
            Self::Loops(name) => error!(
                Kernel,
                "{name} was cut short: the driver {driver} ends an invocation's loops after 65,535 iterations \
                 in all; {NEWER_LAVAPIPE}"
            ),
            Self::Grid(name) => error!(
                Kernel,
                "the indirect grid of {name} exceeds the limit max_total_groups ({max}) of the driver {driver}; \
                 split it over several dispatches"
            ),
            Self::FirstInstance => error!(
                Unsupported,
                "an indirect draw has a first instance other than 0, and drawIndirectFirstInstance is off on the \
                 driver {driver}; bind the instances' buffer from that instance on instead"
            ),
        }
    }
}

/// One recording's parameters.
#[derive(Default)]
pub(crate) struct Parameters {
    blocks: Vec<Allocation>,
    /// They are numbered in the order in which the commands first use them.
    numbers: FxHashMap<Parameter, usize>,
}

impl Parameters {
    pub(crate) fn has_flags(&self) -> bool {
        self.numbers.keys().any(|parameter| matches!(parameter, Parameter::Flag(_)))
    }

    /// Forgets the parameters. The work that used them has ended.
    pub(super) fn reset(&mut self) {
        self.blocks.truncate(1);
        self.numbers.clear();
    }

    /// The binding of `parameter`, which is the same each time.
    pub(crate) fn take(
        &mut self,
        allocator: &Allocator,
        parameter: Parameter,
    ) -> Result<vk::DescriptorBufferInfo> {
        let number = self.numbers.get(&parameter).copied().unwrap_or(self.numbers.len());
        if number / PARAMETERS_PER_BLOCK == self.blocks.len() {
            self.blocks.push(allocator.allocate(BLOCK, Memory::Readback, 4)?);
        }
        self.numbers.insert(parameter, number);
        let (block, offset) = self.place(number);
        Ok(vk::DescriptorBufferInfo { buffer: block.buffer(), offset, range: size_of::<[u32; 2]>() as u64 })
    }

    fn place(&self, number: usize) -> (&Allocation, u64) {
        (&self.blocks[number / PARAMETERS_PER_BLOCK], (number % PARAMETERS_PER_BLOCK * STRIDE) as u64)
    }

    fn words(&self, number: usize) -> Result<*mut [u32; 2]> {
        let (block, offset) = self.place(number);
        let view = block.host_view().ok_or_else(|| error!(Driver, "host-visible memory has no mapping"))?;
        Ok(view.start.as_ptr().wrapping_add(offset as usize).cast())
    }

    fn used_blocks(&self) -> impl Iterator<Item = &Allocation> {
        self.blocks.iter().take(self.numbers.len().div_ceil(PARAMETERS_PER_BLOCK))
    }

    /// Clears the flags and writes the constants, ahead of a submission.
    ///
    /// # Safety
    /// No work uses the parameters.
    pub(super) unsafe fn write(&mut self) -> Result<()> {
        for (parameter, &number) in &self.numbers {
            let words = if let Parameter::Constants(words) = parameter { *words } else { CLEAR_FLAG };
            // SAFETY: the words are aligned and lie in their block, which the caller has to itself.
            unsafe { self.words(number)?.write(words) };
        }
        self.used_blocks().try_for_each(|block| block.flush(0..BLOCK))
    }

    /// The error of the first flag that is set.
    ///
    /// # Safety
    /// The work has ended, after a barrier for the host.
    pub(super) unsafe fn check(&self, adapter: &Adapter) -> Result<()> {
        self.used_blocks().try_for_each(|block| block.invalidate(0..BLOCK))?;
        let mut first: Option<(usize, &Cause)> = None;
        for (parameter, &number) in &self.numbers {
            if let Parameter::Flag(cause) = parameter
                && first.is_none_or(|(earlier, _)| number < earlier)
                // SAFETY: the words are aligned and lie in their block, which nothing writes any more.
                && unsafe { self.words(number)?.read() } != CLEAR_FLAG
            {
                first = Some((number, cause));
            }
        }
        first.map_or(Ok(()), |(_, cause)| Err(cause.error(adapter)))
    }
}
