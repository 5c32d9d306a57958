//! The CPU's C, under the address and undefined-behaviour sanitizers.

use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{env, fs};

use super::sample::Sample;
use super::scalar::Scalar;
use super::targets::{build, run_tool};
use super::{control_flow, conversions, integers, no_compiler, random, wild};
use crate::{Case, Stop, Verdict, cases};

const RUNNER: &str = include_str!("../../../kernels/wgsl/runner.c");
const OPTIONS: [&str; 6] = [
    "-std=gnu11",
    "-O0",
    "-fno-strict-aliasing",
    "-w",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
];

pub(super) fn cases() -> Vec<Case> {
    cases!["wgsl-sanitized": once(planted_faults_are_reported), once(random_kernels_run_as_without_them)]
}

pub(super) fn passes(sample: &Sample) -> Verdict {
    ends(sample).map(|ends| sample.verify(&ends))
}

/// What the bindings hold after a run in which nothing is reported.
fn ends(sample: &Sample) -> Verdict<Vec<Vec<u8>>> {
    let output = run(sample, &build(sample, "c")?)?;
    assert!(output.status.success(), "{}:\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    let mut rest = &output.stdout[..];
    let end = |binding: &Vec<u8>| {
        rest.split_off(..binding.len()).expect("the runner writes every binding").to_vec()
    };
    Ok(sample.bindings.iter().map(end).collect())
}

fn random_kernels_run_as_without_them(_: &crossrhi::Registry) -> Verdict {
    let cpu = crossrhi::open("cpu")?;
    for sample in (0..random::count()?).flat_map(|seed| [random::sample(seed), control_flow::sample(seed)]) {
        assert!(ends(&sample)? == sample.run(&cpu)?, "the results differ:\n{}", sample.source);
    }
    Ok(())
}

/// Each of these takes one guard out of the C.
fn planted_faults_are_reported(_: &crossrhi::Registry) -> Verdict {
    for (sample, guard, without, report) in [
        (wild::storage(), "last1 = (u32)(", "last1 = 1 + (u32)(", "heap-buffer-overflow"),
        (wild::strides([64, 1]), "__builtin_expect(condition, 1)", "1", "heap-buffer-overflow"),
        (integers::arithmetic(Scalar::I32), "(v##T)((v##U)a + (v##U)b)", "a + b", "signed integer overflow"),
        (conversions::convert(Scalar::F32, false), "a > high ? high : ", "", "outside the range"),
    ] {
        let sound = String::from_utf8(build(&sample, "c")?).map_err(Stop::failed)?;
        assert!(sound.contains(guard), "the C no longer has {guard:?}");
        let output = run(&sample, sound.replace(guard, without).as_bytes())?;
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains(report),
            "with {without:?}: {}\n{said}",
            output.status
        );
    }
    Ok(())
}

/// Builds `code` with the runner, and gives it the sample's inputs.
fn run(sample: &Sample, code: &[u8]) -> Verdict<Output> {
    let folder = tempfile::tempdir().map_err(Stop::failed)?;
    let [runner, program] = ["runner.o", "program"].map(|name| folder.path().join(name));
    fs::write(&runner, runner_object()?).map_err(Stop::failed)?;
    let built = run_tool(compiler().arg(&runner).args(["-x", "c", "-", "-lm", "-o"]).arg(&program), code)?;
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let number = |n: usize| (n as u64).to_ne_bytes().to_vec();
    let counted = |bytes: &[u8]| [&number(bytes.len()), bytes].concat();
    let mut input = number(sample.bindings.len());
    input.extend(sample.bindings.iter().flat_map(|binding| counted(binding)));
    input.extend(number(sample.dispatches.len()));
    for (groups, constants) in &sample.dispatches {
        input.extend(groups.iter().flat_map(|&count| number(count as usize)).chain(counted(constants)));
    }
    // Looking for leaks needs `ptrace`, which containers often forbid, and a kernel allocates nothing.
    run_tool(Command::new(&program).env("ASAN_OPTIONS", "detect_leaks=0"), &input)
}

fn compiler() -> Command {
    let mut command =
        Command::new(env::var_os("RHI_CC").filter(|name| !name.is_empty()).unwrap_or("cc".into()));
    command.args(OPTIONS);
    command
}

/// Built once in a process, after a check that the compiler has the sanitizers' libraries.
fn runner_object() -> Verdict<&'static [u8]> {
    static OBJECT: OnceLock<Verdict<Vec<u8>>> = OnceLock::new();
    let build = || {
        let folder = tempfile::tempdir().map_err(Stop::failed)?;
        let out = folder.path().join("out");
        let probe =
            run_tool(compiler().args(["-x", "c", "-", "-o"]).arg(&out), b"int main(void) { return 0; }")?;
        if !probe.status.success() {
            return Err(no_compiler(format_args!(
                "no sanitizers: {}",
                String::from_utf8_lossy(&probe.stderr)
            )));
        }
        let built = run_tool(compiler().args(["-c", "-x", "c", "-", "-o"]).arg(&out), RUNNER.as_bytes())?;
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        fs::read(out).map_err(Stop::failed)
    };
    OBJECT.get_or_init(build).as_deref().map_err(Stop::clone)
}
