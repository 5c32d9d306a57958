//! A kernel's parameters as the caller describes them, matched with the arguments in its metadata.

use bytemuck::Pod;
use rhi_core::{Access, BindingLayout, KernelLayout, Result, ensure, error};

use crate::code::{Argument, ArgumentKind};

/// A kernel's name and parameters, in the order in which its source declares them. A struct that is passed
/// by value may be described whole or field by field. The code object's metadata gives the offsets, and
/// a description that does not fit it is refused.
///
/// A dispatch passes one buffer for each [`pointer`](Self::pointer) and [`slice`](Self::slice). Its
/// constants are the [`value`](Self::value)s, back to back with no padding.
///
/// ```
/// # use rhi_core::Access;
/// // extern "C" __global__ void scale(float *data, size_t bytes, float factor)
/// let scale = rhi_hsa::KernelDesc::new("scale", [256, 1, 1]).slice(Access::ReadWrite).value::<f32>();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelDesc<'a> {
    pub(crate) entry: &'a str,
    pub(crate) layout: KernelLayout,
    pub(crate) stack: u32,
    /// A dispatch may choose the workgroup size and the dynamic group memory.
    pub(crate) adjustable: bool,
    parts: Vec<Part>,
}

/// One thing that a dispatch supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Of the next buffer.
    Address,
    /// Of the same buffer, in bytes.
    Length,
    /// The next constants.
    Value { size: u32, alignment: u32 },
}

impl<'a> KernelDesc<'a> {
    /// The kernel called `entry`, with no parameters yet. `workgroup_size` holds unless a
    /// [`Dispatch`](rhi_core::Dispatch) chooses another.
    pub fn new(entry: &'a str, workgroup_size: [u32; 3]) -> Self {
        Self {
            entry,
            layout: KernelLayout::new(Vec::new(), 0, workgroup_size),
            stack: 0,
            adjustable: true,
            parts: Vec::new(),
        }
    }

    /// A kernel that takes core's argument block, and has exactly `layout`.
    pub(crate) fn argument_block(entry: &'a str, layout: KernelLayout) -> Self {
        let mut parts = [Part::Address, Part::Length].repeat(layout.bindings.len());
        let size = layout.constants_size;
        parts.extend((size > 0).then_some(Part::Value { size, alignment: 1 }));
        Self { entry, layout, stack: 0, adjustable: false, parts }
    }

    /// Adds a pointer to a buffer.
    pub fn pointer(mut self, access: Access) -> Self {
        self.layout.bindings.push(BindingLayout::new(access));
        self.parts.push(Part::Address);
        self
    }

    /// Adds a pointer to a buffer, followed by its length in bytes as a 64-bit number.
    pub fn slice(self, access: Access) -> Self {
        let mut desc = self.pointer(access);
        desc.parts.push(Part::Length);
        desc
    }

    /// Adds a number or a struct that is passed by value. `T` has its size and its alignment.
    pub fn value<T: Pod>(mut self) -> Self {
        let size = size_of::<T>().try_into().unwrap_or(u32::MAX);
        self.layout.constants_size = self.layout.constants_size.saturating_add(size);
        self.parts.extend((size > 0).then_some(Part::Value { size, alignment: align_of::<T>() as u32 }));
        self
    }

    /// Gives each workgroup this many bytes of dynamic group memory, unless a dispatch chooses otherwise.
    /// HIP calls that `extern __shared__`. In OpenCL C it is a `local` parameter, which is not described.
    pub fn shared_memory(mut self, bytes: u32) -> Self {
        self.layout.shared_memory = bytes;
        self
    }

    /// Gives each invocation this many bytes of stack, beyond what the compiler has counted. A kernel that
    /// recurses or calls through a pointer needs that.
    pub fn stack(mut self, bytes: u32) -> Self {
        self.stack = bytes;
        self
    }

    /// Each part, after its offset among `arguments`. All lie inside those.
    pub(crate) fn place(&self, arguments: &[Argument]) -> Result<Vec<(u32, Part)>> {
        let explicit =
            |argument: &&Argument| matches!(argument.kind, ArgumentKind::Pointer | ArgumentKind::Value);
        let declared: Vec<_> =
            arguments.iter().filter(explicit).filter(|argument| argument.size > 0).collect();
        let (mut parts, mut placed) = (self.parts.iter().copied().peekable(), Vec::new());
        for (index, argument) in declared.iter().enumerate() {
            let (start, size, mut used) = (argument.offset, argument.size, 0u32);
            let fits = |part: &Part, used: u32| {
                let at = used.next_multiple_of(part.alignment());
                let whole = at == 0 && part.size() == size;
                // A value may stand for a pointer, since kernels can follow addresses.
                let allowed = match argument.kind {
                    ArgumentKind::Pointer => whole && *part != Part::Length,
                    _ => true,
                };
                allowed && at.checked_add(part.size()).is_some_and(|end| end <= size)
            };
            while let Some(part) = parts.next_if(|part| fits(part, used)) {
                let at = used.next_multiple_of(part.alignment());
                placed.push((start + at, part));
                used = at + part.size();
            }
            // Only a struct can end in padding.
            let padding = if size > 8 && used > 0 { 7 } else { 0 };
            if size - used > padding {
                let what = if argument.kind == ArgumentKind::Pointer {
                    "a pointer".into()
                } else {
                    format!("a value of {size} bytes")
                };
                let given = parts.peek().map_or("nothing more".into(), |part| part.to_string());
                let after = if used > 0 { format!("{used} bytes of it and then ") } else { String::new() };
                return Err(error!(
                    InvalidUsage,
                    "its parameter {index} is {what}, and the description has {after}{given}"
                ));
            }
        }
        ensure!(
            parts.peek().is_none(),
            InvalidUsage,
            "it has {} parameters, and the description has more",
            declared.len()
        );
        Ok(placed)
    }
}

impl Part {
    fn size(&self) -> u32 {
        if let Self::Value { size, .. } = self { *size } else { 8 }
    }

    fn alignment(&self) -> u32 {
        if let Self::Value { alignment, .. } = self { *alignment } else { 8 }
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Address => write!(f, "a pointer"),
            Self::Length => write!(f, "a slice's length"),
            Self::Value { size, .. } => write!(f, "a value of {size} bytes"),
        }
    }
}
