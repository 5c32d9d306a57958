//! Commands, as backends read them.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::contract::{ClearValue, Filter, Side, Subresources, TexelBox};

/// Names one of a [`Program`](super::Program)'s allocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(u32);

impl Slot {
    /// The bytes that the program carries itself.
    pub(crate) const INLINE: Self = Self(u32::MAX);

    pub(crate) fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Bytes of one allocation. Only a binding can be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The allocation.
    pub slot: Slot,
    /// The first byte. It has no alignment, unless this is a binding.
    pub offset: u64,
    /// The number of bytes.
    pub len: u64,
}

impl Span {
    pub(crate) fn new(slot: Slot, range: Range<u64>) -> Self {
        Self { slot, offset: range.start, len: range.end - range.start }
    }

    /// The bytes as a range.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.len
    }
}

/// One step of a program. The commands between two barriers may run in any order, or at once.
///
/// A backend answers a command that it does not know with `Unsupported`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Command {
    /// What follows starts after what precedes has ended, and sees its writes.
    Barrier,
    /// Copies between spans of one length that do not overlap.
    Copy {
        /// What is read.
        src: Span,
        /// What is written.
        dst: Span,
    },
    /// Copies between the boxes that [`Program::regions`](super::Program::regions) knows by this index.
    CopyRegion(usize),
    /// Repeats a pattern from the span's first byte on.
    Fill {
        /// What is written.
        dst: Span,
        /// The pattern, already repeated to 8 bytes.
        pattern: [u8; 8],
        /// The shortest period of the pattern: 1, 2, 4 or 8. The span's length is a multiple of it.
        period: u8,
    },
    /// Runs a kernel.
    Dispatch(DispatchCommand),
    /// Moves managed memory ahead of its use. Only for devices that have it, and only a hint.
    Prefetch {
        /// What is moved.
        span: Span,
        /// Where to.
        to: Side,
    },
    /// Opens the scope that [`Program::scope_name`](super::Program::scope_name) knows by this index.
    BeginScope(usize),
    /// Closes the innermost scope.
    EndScope,
    /// The backend's own command that [`Program::native`](super::Program::native) knows by this index. A
    /// backend only gets those that it has recorded itself.
    Native(usize),
    /// Sets whole mips and layers of an image. This and the rest are only for a device that has
    /// [`Graphics`](crate::backend::Graphics).
    ClearImage {
        /// What is written.
        dst: (Slot, Subresources),
        /// A value that the format holds exactly.
        value: ClearValue,
    },
    /// Scales texels from one image into another.
    Blit(Box<Blit>),
    /// Runs the render pass that [`Program::pass`](super::Program::pass) knows by this index.
    Render(usize),
}

// Long lists are bound by memory traffic, so what is rare and large is kept beside the commands.
const _: () = assert!(size_of::<Command>() <= 64);

/// A blit between colour images that suit each other and the filter. Neither box is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Blit {
    /// What is read.
    pub src: (Slot, TexelBox),
    /// What is written.
    pub dst: (Slot, TexelBox),
    /// How texels are combined.
    pub filter: Filter,
}

/// A dispatch. Its [`Program`](super::Program) has the kernel, the bindings and the constants.
#[derive(Clone, Debug)]
pub struct DispatchCommand {
    /// Workgroups along each axis, none of them 0, unless the counts are [indirect](super::Program::indirect).
    pub groups: [u32; 3],

    /// Invocations of each workgroup: the layout's, unless that lets a dispatch choose.
    pub workgroup_size: [u32; 3],
    /// Bytes of workgroup memory, beyond what the kernel's code declares.
    pub workgroup_memory: u32,
    pub(crate) kernel: usize,
    pub(crate) first_binding: usize,
    pub(crate) first_constant: usize,
    /// Its place in the program's `extras`, if it `has_extras`.
    pub(crate) extras: usize,
    pub(crate) has_extras: bool,
}

impl DispatchCommand {
    /// The grid of one of a backend's own kernels, which no program knows.
    pub(crate) fn detached(groups: [u32; 3], workgroup_size: [u32; 3]) -> Self {
        let (workgroup_memory, kernel, first_binding, first_constant, extras, has_extras) =
            Default::default();
        Self {
            groups,
            workgroup_size,
            workgroup_memory,
            kernel,
            first_binding,
            first_constant,
            extras,
            has_extras,
        }
    }
}

/// What few dispatches have.
#[derive(Clone, Debug)]
pub(crate) struct DispatchExtras {
    pub(crate) indirect: Option<Span>,
    pub(crate) sets: Range<usize>,
}

/// A command that only its backend understands: the payload of a [`Command::Native`](super::Command).
/// It is dropped with the last program that holds it, before that work's fence ends, whether it ran or not.
pub type NativeCommand = Arc<dyn Any + Send + Sync>;
