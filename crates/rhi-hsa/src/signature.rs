//! Matching a kernel's parameters, as the caller describes them, with the arguments in its metadata.

use rhi_core::backend::{Parameter, Signature};
use rhi_core::{Result, ensure, error};

use crate::code::{Argument, ArgumentKind};

/// Finds the offset of each of the signature's parameters. Each lies inside one of `arguments`.
pub(crate) fn place(signature: &Signature<'_>, arguments: &[Argument]) -> Result<Vec<(u32, Parameter)>> {
    let explicit =
        |argument: &&Argument| matches!(argument.kind, ArgumentKind::Pointer | ArgumentKind::Value);
    let declared: Vec<_> = arguments.iter().filter(explicit).filter(|argument| argument.size > 0).collect();
    let (mut parts, mut placed) = (signature.parameters.iter().copied().peekable(), Vec::new());
    for (index, argument) in declared.iter().enumerate() {
        let (start, size, mut used) = (argument.offset, argument.size, 0u32);
        let fits = |part: &Parameter, used: u32| {
            let at = used.next_multiple_of(part.alignment());
            let whole = at == 0 && part.size() == size;
            // A value may stand for a pointer, since kernels can follow addresses.
            let allowed = match argument.kind {
                ArgumentKind::Pointer => whole && *part != Parameter::Length,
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
