//! From a [`Program`] to C. No name or other text of the source reaches it.

mod gpu;
mod host;
mod printer;

use std::collections::BTreeSet;

use rhi_core::backend::Language;

use self::printer::{c_name, c_type};
use crate::fault::{Result, Span, fault};
use crate::ir::{Func, Native, Op, Program, Stmt, walk};
use crate::pass;
use crate::pass::uniformity::Uniformity;
use crate::translate::Target;

const TYPES: &str = include_str!("prelude/types.h");
const GNU: &str = include_str!("prelude/gnu.h");
const SCALAR: &str = include_str!("prelude/scalar.h");
const HALF: &str = include_str!("prelude/half.h");
const NATIVE: &str = include_str!("prelude/native.h");
const TRANSCENDENTAL: &str = include_str!("prelude/transcendental.h");

/// Defines the reductions and scans that a program has, with the macro of a prelude for subgroups.
fn scans(program: &Program) -> String {
    let mut lines = BTreeSet::new();
    walk(&program.body, &mut |stmt| {
        if let Stmt::Let(reg, Op::Native { function: Native::Subgroup(function), .. }) = stmt
            && let Some((_, func)) = function.scan()
        {
            lines.insert(format!("SCANS({}, {})\n", c_name(func), c_type(program.regs[*reg].ty)));
        }
    });
    lines.into_iter().collect()
}

pub(crate) fn emit(
    mut program: Program,
    uniformity: &Uniformity,
    target @ Target { language, lanes, .. }: Target,
) -> Result<String> {
    let prelude: &[&str] = match language {
        Language::HostC => &[
            TYPES,
            GNU,
            include_str!("prelude/host.h"),
            SCALAR,
            include_str!("prelude/wide_half.h"),
            TRANSCENDENTAL,
        ],
        Language::AmdgcnC => {
            &[TYPES, GNU, include_str!("prelude/amdgcn.h"), SCALAR, HALF, NATIVE, TRANSCENDENTAL]
        }
        Language::CudaC => &[TYPES, include_str!("prelude/cuda.h"), SCALAR, HALF, NATIVE],
        other => return Err(fault!(Unsupported, Span::UNDEFINED, "WGSL cannot be translated to {other:?}")),
    };
    let proofs = pass::finish(&mut program)?;
    if language != Language::HostC {
        return Ok(gpu::kernel(&program, uniformity, &proofs, target, prelude.join("\n")));
    }
    let mut casts_f16 = false;
    walk(&program.body, &mut |stmt| {
        casts_f16 |= matches!(stmt, Stmt::Let(_, Op::Call(Func::F16Bits | Func::F16From, _)))
    });
    let prelude = String::from(if casts_f16 { "#define KEEP_F16_NANS\n" } else { "" }) + &prelude.join("\n");
    host::kernel(&program, uniformity, &proofs, prelude, lanes)
}
