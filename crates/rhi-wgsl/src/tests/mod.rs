//! What can be seen in a translation without running it. The conformance suite runs kernels.

mod c;
mod constants;
mod damage;
mod limits;
mod refusals;
mod shaders;
mod source;
mod spirv;
mod uniformity;

use ::spirv::Op;
use rhi_core::backend::Language;
use rhi_core::{Error, ErrorKind, KernelLayout, Result};

use crate::entry::Wanted;
use crate::translate::translate;
use crate::{CompileDesc, Compiled, EntryLayout};

/// A module whose entry point has `body` on line 5, and which has `more` after it.
fn module(body: &str, more: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<immediate> n: u32; var<workgroup> near: array<u32, 64>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32, @builtin(global_invocation_id) id: vec3u) {{
{body}
}} {more}"
    )
}

fn code(wgsl: &str, language: Language) -> Result<Vec<u8>> {
    Ok(translate(&CompileDesc::new(wgsl), Wanted::Kernel, language.into(), None)?.code)
}

/// Each instruction of a SPIR-V module, with its operands.
fn instructions(code: &[u8]) -> Vec<(Op, Vec<u32>)> {
    let words = Vec::from_iter(code.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let (mut instructions, mut rest) = (Vec::new(), &words[5..]);
    while let Some(&first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at((first >> 16) as usize);
        instructions.push((Op::from_u32(first & 0xffff).unwrap(), instruction[1..].to_vec()));
    }
    instructions
}

#[track_caller]
fn layout(desc: &CompileDesc<'_>, language: Language) -> KernelLayout {
    match translate(desc, Wanted::Kernel, language.into(), None).unwrap().layout {
        EntryLayout::Kernel(layout) => layout,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn accepted(wgsl: &str) {
    for language in [Language::Spirv, Language::HostC, Language::CudaC] {
        code(wgsl, language).unwrap_or_else(|error| panic!("{language:?}: {error}"));
    }
}

/// The error, which is the same for SPIR-V and for C.
#[track_caller]
fn refused(wgsl: &str, words: &str) -> Error {
    let [spirv, c] =
        [Language::Spirv, Language::HostC].map(|language| code(wgsl, language).map(drop).expect_err(words));
    assert_eq!(spirv, c);
    assert!(c.kind() == ErrorKind::Kernel && c.to_string().contains(words), "no {words:?} in {c:?}");
    c
}
