//! Checking a buffer against its binding.

use std::ops::Range;

use crate::api::BufferSlice;
use crate::base::Result;
use crate::contract::{BindingLayout, Limits};

impl BindingLayout {
    /// The bytes of `slice`, if it can be bound. An `idle` binding is never used, so it cannot be too small.
    #[inline(always)]
    pub(crate) fn check_slice(
        &self,
        limits: &Limits,
        slice: &BufferSlice<'_>,
        idle: bool,
    ) -> Result<Range<u64>> {
        let range = slice.range()?;
        let (offset, device, own) = (range.start, limits.binding_alignment, self.alignment);
        ensure!(
            is_aligned(offset, device),
            InvalidUsage,
            "offset {offset} is no multiple of the limit binding_alignment ({device})"
        );
        ensure!(
            is_aligned(offset, own),
            InvalidUsage,
            "offset {offset} breaks its elements' alignment ({own})"
        );
        slice.check_start(own)?;
        self.check_len(limits, range.end - offset, idle).map(|()| range)
    }

    #[inline(always)]
    pub(crate) fn check_len(&self, limits: &Limits, len: u64, idle: bool) -> Result<()> {
        let (max, Self { min_size, max_size, element_size, .. }) = (limits.max_binding_size, *self);
        ensure!(len <= max, InvalidUsage, "{len} bytes exceed the limit max_binding_size ({max})");
        ensure!(len <= max_size, InvalidUsage, "{len} bytes exceed the binding's max_size ({max_size})");
        ensure!(
            idle || len >= min_size,
            InvalidUsage,
            "{len} bytes fall short of the binding's min_size ({min_size})"
        );
        ensure!(
            is_aligned(len, element_size),
            InvalidUsage,
            "{len} bytes are no whole number of {element_size}-byte elements"
        );
        Ok(())
    }
}

/// `is_multiple_of`, without a division where the step is a power of two, as nearly all are.
#[inline]
fn is_aligned(value: u64, step: u64) -> bool {
    if step.is_power_of_two() { value & (step - 1) == 0 } else { value.is_multiple_of(step) }
}
