//! Building for cards that need not be on this machine.

use std::io::{ErrorKind, Write};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use crossrhi::{CompileDesc, KernelCache, Registry};

use super::sample::Sample;
use super::{given_compiler, no_compiler};
use crate::{Case, Stop, Verdict};

/// Names NVIDIA's assembler, if it is not on `PATH`.
const PTXAS: &str = "RHI_PTXAS";

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["wgsl-built": once(loops_that_end_on_the_lowest_bit_of_a_sum_compile)]
}

#[track_caller]
pub(super) fn build(sample: &Sample, target: &str) -> Verdict<Vec<u8>> {
    Ok(given_compiler(crossrhi::compile_for(target, &sample.desc()))??.code)
}

/// Runs a program that reads all of `input` before it writes much.
#[track_caller]
pub(super) fn run_tool(command: &mut Command, input: &[u8]) -> Verdict<Output> {
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return Err(no_compiler(format_args!("{:?} is not installed", command.get_program())));
        }
        child => child.map_err(Stop::failed)?,
    };
    // A program that has stopped reading says why through its status.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    child.wait_with_output().map_err(Stop::failed)
}

/// NVRTC compiles it for `sm_90`, and `ptxas` takes the result.
pub(super) fn assembles(sample: &Sample) -> Verdict {
    let (ptx, folder) = (build(sample, "compute_90")?, tempfile::tempdir().map_err(Stop::failed)?);
    let [input, cubin] = ["kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
    fs::write(&input, ptx).map_err(Stop::failed)?;
    let mut ptxas = Command::new(env::var_os(PTXAS).unwrap_or("ptxas".into()));
    let output = run_tool(ptxas.args(["-arch=sm_90", "-O1", "-o"]).arg(&cubin).arg(&input), &[])?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(contains(&fs::read(cubin).map_err(Stop::failed)?, ".text.rhi_main"), "the cubin has no kernel");
    Ok(())
}

/// Each of these ends the process inside NVRTC 12.0, if it can see what the loop is left on.
fn loops_that_end_on_the_lowest_bit_of_a_sum_compile(_: &Registry) -> Verdict {
    for exit in [
        "if sum % 2 == 0 { break; }",
        "if ((sum * 2) & 2) == 0 { break; }",
        "if (sum | 0xfffffffe) != 0xffffffff { return; }",
        "if sum * 0x80000000 != 0 { continue; } break;",
        "switch (sum + sum) & 3 { case 0 { return; } default {} }",
    ] {
        let wgsl = format!(
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
            @compute @workgroup_size(1) fn main() {{
                let limit = out[1];
                var sum = 1u;
                for (var k = 0u; k < limit; k++) {{ sum += k; {exit} }}
                out[0] = sum;
            }}"
        );
        let built = crossrhi::compile_for("ptx", &CompileDesc::new(&wgsl).cache(KernelCache::Off));
        assert!(contains(&given_compiler(built)??.code, ".entry rhi_main"), "{exit}");
    }
    Ok(())
}

/// It becomes a code object for the AMD architecture `target`.
pub(super) fn links(sample: &Sample, target: &str) -> Verdict {
    let code = build(sample, target)?;
    assert!(code.starts_with(b"\x7fELF"), "it is no ELF file");
    for text in [&format!("amdgcn-amd-amdhsa--{target}"), "rhi_main.kd"] {
        assert!(contains(&code, text), "the code object lacks {text:?}");
    }
    Ok(())
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}
