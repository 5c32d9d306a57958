//! Atomics on the application's fine-grained memory.
//!
//! A GPU sends those to the memory's owner. PCIe carries only add, swap and compare-and-swap, and on some hosts
//! nothing. The GPU drops the others without an error.

use rhi_core::backend::{DispatchCommand, downcast};
use rhi_core::{Access, Result};
use smallvec::SmallVec;

use super::{Encoder, binding};
use crate::copy::{Copy, Endpoint};
use crate::kernel::HsaKernel;
use crate::memory::{HsaAllocation, Place, start_of};
use crate::signal::Waiter;
use crate::stream::HsaQueue;

/// The most that a kernel's layout can ask for.
const MAX_BINDING_ALIGNMENT: u64 = 256;

impl Encoder<'_> {
    /// Runs `kernel` on copies of those bindings on which its atomics would be lost, and copies the results back.
    pub(super) fn dispatch_with_atomics(
        &mut self,
        kernel: &HsaKernel,
        dispatch: &DispatchCommand,
    ) -> Result<()> {
        let (program, gpu) = (self.program, &*self.queue.context.gpu);
        let spans = program.bindings(dispatch);
        // The index of each such binding, and its offset in the scratch memory.
        let (mut moved, mut size) = (SmallVec::<[(usize, u64); 4]>::new(), 0);
        for (index, (span, layout)) in spans.iter().zip(&program.layout(dispatch).bindings).enumerate() {
            let memory: &HsaAllocation = downcast(program.allocation(span.slot))?;
            if layout.access != Access::Read && span.len > 0 && memory.loses_atomics_of(gpu) {
                moved.push((index, size));
                size += span.len.next_multiple_of(MAX_BINDING_ALIGNMENT);
            }
        }
        let start = if moved.is_empty() { 0 } else { self.atomics_scratch(size)? };
        let at = |offset| Endpoint::new(start + offset, Place::Gpu(gpu.raw));
        for &(index, offset) in &moved {
            self.copy(Copy::linear(self.at(&spans[index])?, at(offset), spans[index].len), None)?;
        }
        let bindings = spans.iter().enumerate().map(|(index, span)| {
            let offset = moved.iter().find(|moved| moved.0 == index).map(|moved| moved.1);
            offset.map_or_else(|| binding(program, span), |offset| Ok((start + offset, span.len)))
        });
        self.launch(kernel, dispatch, bindings, program.constants(dispatch))?;
        for &(index, offset) in &moved {
            self.copy(Copy::linear(at(offset), self.at(&spans[index])?, spans[index].len), None)?;
        }
        Ok(())
    }

    /// The address of `size` bytes of device memory. Steps run one after another, so a stream needs only one piece.
    fn atomics_scratch(&mut self, size: u64) -> Result<u64> {
        let HsaQueue { timeline, context, .. } = self.queue;
        if let Some(address) = timeline.atomics_scratch(size) {
            return Ok(address);
        }
        // The copy that is held back may read the piece that is too small.
        self.start_copy(Waiter::Gpu, false)?;
        let piece = self.submission.with_room(|| context.allocator.device_scratch(size))?;
        let address = start_of(&piece);
        timeline.set_atomics_scratch(Some((piece, size)));
        Ok(address)
    }
}
