//! Checking a buffer against its binding.

use std::ops::Range;

use crate::{BindingLayout, BufferSlice, Limits, Result, ensure};

impl BindingLayout {
    /// The bytes of `slice`, if it can be bound. An `idle` binding is never used, so it cannot be too small.
    #[inline]
    pub(crate) fn check_slice(
        &self,
        limits: &Limits,
        slice: BufferSlice<'_>,
        idle: bool,
    ) -> Result<Range<u64>> {
        let range = slice.range()?;
        let (offset, device, own) = (range.start, limits.binding_alignment, self.alignment);
        ensure!(
            offset.is_multiple_of(device),
            InvalidUsage,
            "offset {offset} is no multiple of the limit binding_alignment ({device})"
        );
        ensure!(
            offset.is_multiple_of(own),
            InvalidUsage,
            "offset {offset} breaks its elements' alignment ({own})"
        );
        slice.check_start(own)?;
        self.check_len(limits, range.end - offset, idle).map(|()| range)
    }

    #[inline]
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
            len.is_multiple_of(element_size),
            InvalidUsage,
            "{len} bytes are no whole number of {element_size}-byte elements"
        );
        Ok(())
    }
}
