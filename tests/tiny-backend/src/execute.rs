//! Running a program's commands, one after another.

use std::slice;

use rhi_core::backend::{Command, DispatchCommand, Program, Slot, downcast};
use rhi_core::{Access, Result, error};

use crate::kernel::{Launch, TinyKernel};
use crate::memory::TinyAllocation;

/// Refuses a program that has a command which is newer than this backend, before any of it runs.
pub(crate) fn check(program: &Program) -> Result<()> {
    use Command::{Barrier, BeginScope, Copy, CopyRegion, Dispatch, EndScope, Fill};
    program.commands().iter().try_for_each(|command| match command {
        Barrier | BeginScope(_) | EndScope | Copy { .. } | CopyRegion(_) | Fill { .. } | Dispatch(_) => {
            Ok(())
        }
        other => Err(error!(Unsupported, "the tiny backend cannot run {other:?}")),
    })
}

/// # Safety
/// No work that conflicts with the program runs meanwhile.
pub(crate) unsafe fn run(program: &Program) -> Result<()> {
    let copy = |src: (Slot, u64), dst: (Slot, u64), len: u64| -> Result<()> {
        // SAFETY: core has checked that both ranges lie in their allocations, and do not overlap.
        unsafe { at(program, src)?.copy_to_nonoverlapping(at(program, dst)?, len as usize) };
        Ok(())
    };
    for command in program.commands() {
        match command {
            Command::Copy { src, dst } => copy((src.slot, src.offset), (dst.slot, dst.offset), dst.len)?,
            Command::CopyRegion(index) => {
                let [(src, from), (dst, to)] = program.regions(*index);
                let mut rows = from.rows().zip(to.rows());
                rows.try_for_each(|(read, written)| {
                    copy((*src, read.start), (*dst, written.start), to.width)
                })?;
            }
            Command::Fill { dst, pattern, .. } => {
                let (start, len) = (at(program, (dst.slot, dst.offset))?, dst.len as usize);
                for offset in (0..len).step_by(pattern.len()) {
                    // SAFETY: the span lies in its allocation, and the last repeat is cut to fit it.
                    unsafe { start.add(offset).copy_from(pattern.as_ptr(), pattern.len().min(len - offset)) };
                }
            }
            // SAFETY: the caller vouches for other work.
            Command::Dispatch(dispatch) => unsafe { launch(program, dispatch)? },
            // Running in order needs no barrier, and with no timestamps a scope is only a name.
            _ => {}
        }
    }
    Ok(())
}

/// # Safety
/// As for [`run`].
unsafe fn launch(program: &Program, dispatch: &DispatchCommand) -> Result<()> {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for (span, layout) in program.bindings(dispatch).iter().zip(&program.layout(dispatch).bindings) {
        let (start, len) = (at(program, (span.slot, span.offset))?.cast::<u32>(), span.len as usize / 4);
        // SAFETY: core has checked that the binding is whole, aligned words in its allocation, has
        // initialised them, and lets no writable binding overlap another.
        unsafe {
            match layout.access {
                Access::Read => inputs.push(slice::from_raw_parts(start, len)),
                _ => outputs.push(slice::from_raw_parts_mut(start, len)),
            }
        }
    }
    let constants =
        program.constants(dispatch).as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
    let TinyKernel(body) = downcast(program.kernel(dispatch))?;
    body(Launch { inputs, outputs, constants, groups: dispatch.groups });
    Ok(())
}

fn at(program: &Program, (slot, offset): (Slot, u64)) -> Result<*mut u8> {
    let allocation: &TinyAllocation = downcast(program.allocation(slot))?;
    Ok(allocation.pages.as_non_null().as_ptr().wrapping_add(offset as usize))
}
