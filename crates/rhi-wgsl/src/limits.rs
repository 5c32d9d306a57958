//! The limits that hold on every device. Each bounds the time, the memory or the stack that a source can take.

use crate::fault::{Result, Span, require};

/// Bytes of source.
pub(crate) const SOURCE: usize = 4 << 20;
/// Brackets and braces that are open at once, and types that lie inside each other.
pub(crate) const NESTING: usize = 255;
/// The depth of an expression's operators, and the branches of one `if` or `switch`.
pub(crate) const CHAIN: usize = 4096;
/// Expressions, statements and declarations that are being checked or inlined, each for the one before.
pub(crate) const RECURSION: usize = 8192;
/// Declarations outside functions.
pub(crate) const DECLARATIONS: usize = 16_384;
/// Members of a structure, which is the most that SPIR-V allows.
pub(crate) const MEMBERS: usize = 16_383;
/// Arguments of a constructor, likewise.
pub(crate) const ARGUMENTS: usize = 65_532;
/// Bytes of a type.
pub(crate) const TYPE: u64 = i32::MAX as u64;
/// Scalar operations, with every call inlined.
pub(crate) const OPERATIONS: usize = 1 << 19;
/// Scalars that are copied while constants are converted, or while those operations are worked out.
pub(crate) const WORK: usize = 1 << 26;
/// Calls, loops, `if`s and cases that enclose a statement, with every call inlined. clang takes 256 braces.
pub(crate) const INLINED_NESTING: usize = 128;
/// Bytes of one value.
pub(crate) const VALUE: u64 = 256 << 10;
/// Bytes of all the constant arrays.
pub(crate) const TABLES: usize = 4 << 20;
/// Bytes of one invocation's arrays.
pub(crate) const PRIVATE: u64 = 32 << 10;
/// Bytes of workgroup memory, where there is no device to ask.
pub(crate) const WORKGROUP_MEMORY: u32 = 64 << 10;
/// Invocations of a workgroup, likewise.
pub(crate) const INVOCATIONS: u32 = 1024;
/// Buffers and images of a kernel whose images are pitched memory. No device takes as many.
pub(crate) const PITCHED_IMAGES: u64 = 1024;
/// Bytes of stack for a translation. The limits above keep every recursion well within it.
pub(crate) const STACK: usize = 256 << 20;

pub(crate) fn check_value(size: u64, span: Span) -> Result<()> {
    require!(size <= VALUE, Kernel, span, "a value or variable of {size} bytes exceeds the limit ({VALUE})");
    Ok(())
}
