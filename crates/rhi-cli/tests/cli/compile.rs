//! `rhi compile` and `rhi bundle`, and the kernel that plain `rhi` checks.

use std::fs::File;

use crate::sandbox::{Outcomes, Sandbox};

const KERNEL: &str = "override lanes = 64u; override twice = false;
@group(0) @binding(0) var<uniform> step: vec2u;
@group(0) @binding(1) var<storage, read_write> counts: array<u32>; // größer
var<immediate> first: u32;
@compute @workgroup_size(lanes, 2)
fn count(@builtin(global_invocation_id) id: vec3u) {
    counts[first + id.x] += select(step.x, step.y, twice);
}
";

fn with_kernel(source: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.wgsl", source);
    sandbox
}

#[test]
fn with_no_target_it_describes_the_arguments_and_writes_nothing() {
    let sandbox = with_kernel(KERNEL);
    let text = sandbox.rhi("compile k.wgsl --entry count --set lanes=8 --set twice=true").succeeds();
    let buffers = "buffer 0: read, at least 8 bytes\nbuffer 1: read and written, at least 4 bytes\n";
    assert_eq!(text, format!("workgroup size: 8 x 2 x 1\nconstants: 4 bytes\n{buffers}"));
    assert_eq!(sandbox.names(), ["k.wgsl"]);
}

#[test]
fn it_writes_what_the_library_builds() {
    let sandbox = with_kernel(KERNEL);
    for target in ["spirv", "c", "cuda-c", "amdgcn-c", "ptx", "sm_90", "GFX90A"] {
        let mut rhi = sandbox.rhi(&format!("compile k.wgsl --target {target} --out code"));
        match crossrhi::compile_for(target, &crossrhi::CompileDesc::new(KERNEL)) {
            Ok(compiled) => {
                assert_eq!((rhi.succeeds(), sandbox.read("code")), (String::new(), compiled.code))
            }
            Err(error) => {
                assert_ne!(error.kind(), crossrhi::ErrorKind::Kernel, "{error}");
                rhi.fails(1, &error.to_string());
            }
        }
    }
    let piped = sandbox.rhi("compile - -t c").stdin(File::open(sandbox.path("k.wgsl")).unwrap()).succeeds();
    assert!(piped.contains("void rhi_main("), "{piped}");
}

#[test]
fn a_bundle_has_every_kernel_for_the_targets_whose_compilers_are_there() {
    let sandbox =
        with_kernel(format!("{KERNEL} @compute @workgroup_size(1) fn idle() {{}} @fragment fn paint() {{}}"));
    let without_compilers = |arguments: &str| {
        let mut rhi = sandbox.rhi(arguments);
        rhi.envs(["RHI_CC", "RHI_NVRTC", "RHI_CLANG"].map(|variable| (variable, "no-such-compiler")));
        rhi
    };
    let output = without_compilers("bundle k.wgsl --out k.rhi").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success()
            && said.contains("left out ptx")
            && said.contains("built count, idle for spirv"),
        "{said}"
    );
    let bundle = crossrhi::Bundle::read(sandbox.read("k.rhi")).unwrap();
    assert_eq!((bundle.entries.join(" "), bundle.targets.join(" ")), ("count idle".into(), "spirv".into()));

    without_compilers("bundle k.wgsl --target vulkan,cpu --out k.rhi").fails(1, "no-such-compiler");
    sandbox.rhi("bundle k.wgsl --target c --out k.rhi").fails(1, "no target is called");
    sandbox.rhi("bundle k.wgsl --entry paint --out k.rhi").fails(1, "count, idle");
    assert_eq!(sandbox.read("k.rhi"), bundle.bytes);
}

#[test]
fn marks_line_ends_and_utf_16_give_the_same_code() {
    let windows = format!("\u{feff}{}", KERNEL.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let code = |source: &[u8]| with_kernel(source).rhi("compile k.wgsl -t c").succeeds();
    let plain = code(KERNEL.as_bytes());
    for source in [windows.as_bytes(), &wide(u16::to_le_bytes), &wide(u16::to_be_bytes)] {
        assert!(code(source) == plain);
    }
}

#[test]
fn a_failure_says_why_and_leaves_the_output_alone() {
    let sandbox = with_kernel(KERNEL);
    sandbox.write("wrong.wgsl", KERNEL.replace("step.y", "step.z"));
    sandbox.write("latin.wgsl", b"\n// gr\xf6\xdfer\n");
    sandbox.write("odd.wgsl", b"\xff\xfea");
    sandbox.write("code", "old");
    for (arguments, status, cause) in [
        ("wrong.wgsl -t c", 1, "wrong.wgsl:7:"),
        ("latin.wgsl -t c", 1, "line 2 is not UTF-8"),
        ("odd.wgsl -t c", 1, "line 1 is not UTF-16"),
        ("absent.wgsl -t c", 1, "cannot read \"absent.wgsl\""),
        ("k.wgsl -t metal", 1, "spirv"),
        ("k.wgsl -t c --entry other", 1, "count"),
        ("k.wgsl -t c --set lanes=-1", 1, "lanes"),
        ("k.wgsl -t c --set lanes=many", 2, "not a number"),
        ("k.wgsl", 2, "--target"),
    ] {
        sandbox.rhi(&format!("compile {arguments} --out code")).fails(status, cause);
    }
    sandbox.rhi("compile k.wgsl -t c --out ./k.wgsl").fails(1, "same file");
    assert_eq!([sandbox.read("code"), sandbox.read("k.wgsl")], [b"old", KERNEL.as_bytes()]);
    assert_eq!(sandbox.names().len(), 5);
}

#[cfg(unix)]
#[test]
fn endless_input_is_refused() {
    Sandbox::new().rhi("compile /dev/zero").fails(1, "limit");
}

/// What plain `rhi` says of the kernel on the CPU, given this compiler and no other driver.
#[cfg(unix)]
fn verdict(sandbox: &Sandbox, compiler: &str) -> (bool, String) {
    let mut rhi = sandbox.rhi("");
    rhi.env("VK_DRIVER_FILES", "none").env("VK_ICD_FILENAMES", "none");
    let output = rhi.env("RHI_CC", sandbox.path(compiler)).env("RHI_CACHE", "cache").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let line =
        text.split("A WGSL kernel").nth(1).and_then(|table| table.split("cpu:0").nth(1)?.lines().next());
    (output.status.success(), line.expect(&text).trim().into())
}

#[cfg(unix)]
#[test]
fn the_default_run_checks_a_kernel_and_compiles_it_once_for_each_compiler() {
    let sandbox = Sandbox::new();
    let install = |script: &str| {
        // A file that this process has written could still be open in another thread's child, and so not run.
        sandbox.write("script", format!("#!/bin/sh\n{script}\n"));
        sandbox.command("install").args(["script", "cc"]).succeeds();
    };
    let runs = || sandbox.read("log").len();
    let (succeeded, said) = verdict(&sandbox, "cc");
    assert!(succeeded && said.starts_with("not run: ") && said.contains("install"), "{said}");

    let logging = format!("echo >>'{}'; exec cc \"$@\"", sandbox.path("log").display());
    install(&logging);
    assert_eq!(verdict(&sandbox, "cc"), (true, "verified".into()));
    let first = runs();
    assert_eq!(
        (verdict(&sandbox, "cc"), runs()),
        ((true, "verified".into()), first),
        "a hit runs no compiler"
    );
    install(&format!("{logging} # a newer version"));
    assert_eq!((verdict(&sandbox, "cc"), runs()), ((true, "verified".into()), 2 * first));

    install("echo out of order >&2; exit 1");
    let (succeeded, said) = verdict(&sandbox, "cc");
    assert!(!succeeded && said.starts_with("FAILED: "), "{said}");
}
