//! Running a program's commands, one after another.

use std::ptr::NonNull;
use std::time::{Duration, Instant};

use rhi_core::backend::{Command, Copier, DispatchCommand, Program, Slot, Span, downcast};
use rhi_core::{Result, error};
use smallvec::SmallVec;

use crate::adapter::MAX_GROUPS;
use crate::binding::Bytes;
use crate::kernel::CpuKernel;
use crate::memory::CpuAllocation;
use crate::pools::{KernelPools, KernelThreads};

/// The longest delay that `+jitter` adds to a program.
const MAX_JITTER: Duration = Duration::from_micros(500);

/// What all of a device's queues share.
pub(crate) struct Executor {
    copier: Copier,
    pub(crate) kernel_pools: KernelPools,
    opened: Instant,
    jitter: bool,
}

impl Executor {
    pub(crate) fn new(jitter: bool, threads: usize) -> Self {
        Self {
            copier: Copier::default(),
            kernel_pools: KernelPools::new(threads),
            opened: Instant::now(),
            jitter,
        }
    }

    /// Runs the program up to its first failure. Returns the times of its scopes' starts and ends.
    ///
    /// # Safety
    /// No other work that conflicts with the program runs meanwhile.
    pub(crate) unsafe fn run(&self, program: &Program, threads: &mut KernelThreads<'_>) -> Result<Vec<u64>> {
        if self.jitter && fastrand::u8(..4) == 0 {
            std::thread::sleep(MAX_JITTER.mul_f64(fastrand::f64()));
        }
        let mut times = Vec::with_capacity(2 * program.scope_count());
        for command in program.commands() {
            match command {
                Command::Barrier => {}
                Command::BeginScope(_) | Command::EndScope => {
                    times.push(self.opened.elapsed().as_nanos() as u64)
                }
                // SAFETY: core has checked that the spans lie in their allocations and do not overlap.
                Command::Copy { src, dst } => unsafe {
                    self.copier.copy(at(program, src)?, at(program, dst)?, dst.len)
                },
                // SAFETY: likewise for the boxes.
                Command::CopyRegion(index) => unsafe {
                    let [src, dst] = program.regions(*index);
                    self.copier.copy_region(start(program, src.0)?, &src.1, start(program, dst.0)?, &dst.1);
                },
                // SAFETY: core has checked that the span lies in its allocation.
                Command::Fill { dst, pattern, .. } => unsafe {
                    self.copier.fill(at(program, dst)?, dst.len, *pattern)
                },
                // SAFETY: the caller vouches for other work.
                Command::Dispatch(dispatch) => unsafe { self.dispatch(program, dispatch, threads)? },
                other => return Err(error!(Unsupported, "the CPU backend cannot run {other:?}")),
            }
        }
        Ok(times)
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn dispatch(
        &self,
        program: &Program,
        dispatch: &DispatchCommand,
        threads: &mut KernelThreads<'_>,
    ) -> Result<()> {
        let kernel: &CpuKernel = downcast(program.kernel(dispatch))?;
        let bytes = |span: &Span| Ok(Bytes { start: at(program, span)?, len: span.len as usize });
        let bindings: SmallVec<[Bytes; 8]> =
            program.bindings(dispatch).iter().map(bytes).collect::<Result<_>>()?;
        let groups: [u32; 3] = match &program.indirect(dispatch) {
            // SAFETY: the span has 12 bytes, and the caller vouches that nothing writes them.
            Some(counts) => unsafe { at(program, counts)?.cast().read_unaligned() },
            None => dispatch.groups,
        };
        if groups.into_iter().zip(MAX_GROUPS).any(|(count, max)| count == 0 || count > max) {
            return Ok(());
        }
        // SAFETY: core has checked the bindings and the constants against this kernel's layout.
        unsafe { kernel.run(threads, &bindings, program.constants(dispatch), groups) }
    }
}

fn start(program: &Program, slot: Slot) -> Result<NonNull<u8>> {
    downcast(program.allocation(slot)).map(CpuAllocation::start)
}

fn at(program: &Program, span: &Span) -> Result<NonNull<u8>> {
    // SAFETY: a program's spans lie in their allocations.
    start(program, span.slot).map(|start| unsafe { start.add(span.offset as usize) })
}
