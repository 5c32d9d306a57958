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
    crate::cases!["wgsl-built":
        once(loops_that_end_on_the_lowest_bit_of_a_sum_compile),
        once(a_register_tile_is_not_spilled_on_amd),
        once(nvidia_gets_its_own_maths_and_read_only_vector_loads),
    ]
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

fn a_register_tile_is_not_spilled_on_amd(_: &Registry) -> Verdict {
    const TILE: &str = "
        @group(0) @binding(0) var<storage> factors: array<f32>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<f32, 144>>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            var sums: array<f32, 144>;
            for (var k = 0u; k < arrayLength(&out); k++) {
                for (var i = 0u; i < 12; i++) {
                    for (var j = 0u; j < 12; j++) { sums[12 * i + j] += factors[id.x + k + i] * factors[id.x * k + j]; }
                }
            }
            out[id.x] = sums;
        }";
    let code = given_compiler(crossrhi::compile_for("gfx90a", &CompileDesc::new(TILE)))??.code;
    // In the metadata, a small number is the one byte after its key.
    for entry in [".max_flat_workgroup_size\x40", ".vgpr_spill_count\0", ".private_segment_fixed_size\0"] {
        assert!(contains(&code, entry), "the metadata lacks {entry:?}");
    }
    Ok(())
}

fn nvidia_gets_its_own_maths_and_read_only_vector_loads(_: &Registry) -> Verdict {
    const WAVE: &str = "
        @group(0) @binding(0) var<storage> input: array<vec4f>;
        @group(0) @binding(1) var<storage, read_write> out: array<f32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            let v = input[id.x];
            out[id.x] = sin(v.x) * tanh(v.y) / pow(v.z, 1.5) + sqrt(v.w);
        }";
    let ptx = given_compiler(crossrhi::compile_for("compute_90", &CompileDesc::new(WAVE)))??.code;
    let ptx = String::from_utf8_lossy(&ptx);
    assert_eq!([ptx.matches("ld.global").count(), ptx.matches("ld.global.nc.v4").count()], [1, 1], "{ptx}");
    assert!(
        ["sin.approx", "sqrt.approx"].iter().all(|it| ptx.contains(it)) && !ptx.contains("div.rn"),
        "{ptx}"
    );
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
