//! Building for cards that need not be on this machine.

use std::io::{ErrorKind, Write};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use super::sample::Sample;
use super::{given_compiler, no_compiler};
use crate::{Stop, Verdict};

/// Names NVIDIA's assembler, if it is not on `PATH`.
const PTXAS: &str = "RHI_PTXAS";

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
