//! From a [`Program`] to C. No name or other text of the source reaches it.

mod exits;
mod gpu;
mod host;
mod printer;

use rhi_core::backend::Language;

use self::printer::Printer;
use crate::fault::{Result, Span, fault};
use crate::ir::{Func, Op, Program, Stmt, walk};
use crate::pass;
use crate::pass::uniformity::Uniformity;

const TYPES: &str = include_str!("prelude/types.h");
const GNU: &str = include_str!("prelude/gnu.h");
const SCALAR: &str = include_str!("prelude/scalar.h");
const NATIVE: &str = include_str!("prelude/native.h");
const TRANSCENDENTAL: &str = include_str!("prelude/transcendental.h");

/// On the host, up to `lanes` invocations run side by side.
pub(crate) fn emit(
    mut program: Program,
    uniformity: &Uniformity,
    language: Language,
    lanes: u32,
) -> Result<String> {
    let prelude: &[&str] = match language {
        Language::HostC => &[TYPES, GNU, include_str!("prelude/host.h"), SCALAR, TRANSCENDENTAL],
        Language::AmdgcnC => &[TYPES, GNU, include_str!("prelude/amdgcn.h"), SCALAR, NATIVE, TRANSCENDENTAL],
        Language::CudaC => &[TYPES, include_str!("prelude/cuda.h"), SCALAR, NATIVE],
        other => return Err(fault!(Unsupported, Span::UNDEFINED, "WGSL cannot be translated to {other:?}")),
    };
    let proofs = pass::finish(&mut program)?;

    let (mut casts_f16, mut all_loops) = (false, Vec::new());
    walk(&program.body, &mut |stmt| match *stmt {
        Stmt::Let(_, Op::Call(Func::F16Bits | Func::F16From, _)) => casts_f16 = true,
        Stmt::Loop(entry, _) => all_loops.push(program.edges[entry].label),
        _ => {}
    });
    let prelude = String::from(if casts_f16 { "#define KEEP_F16_NANS\n" } else { "" }) + &prelude.join("\n");
    if language == Language::HostC {
        return host::kernel(&program, uniformity, &proofs, prelude, lanes);
    }
    let mut printer =
        Printer::new(&program, format!("#define INVOCATIONS {}\n{prelude}", program.invocations()));
    // C, unlike C++, may not assume that a loop with no condition ends.
    if language == Language::CudaC {
        printer.guarded.extend(all_loops.into_iter().filter(|label| !proofs.loops.contains_key(label)));
        printer.has_read_only_cache = true;
        printer.hidden = exits::hidden_conditions(&program, &proofs.loops);
    }
    printer.types(false);
    gpu::kernel(&mut printer);
    Ok(printer.finish())
}
