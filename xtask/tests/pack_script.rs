//! The pack's run script, with shell scripts in place of its programs.

#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

const ONE_CARD: &str = r#"echo '{"adapters": [{"selector": "cuda:0"}]}'"#;

/// Returns the exit status, the JSON report and the text report.
fn run(minutes: &str, rhi: &str, suite: &str) -> (i32, Value, String) {
    let pack = tempfile::tempdir().unwrap();
    let path = |name: &str| pack.path().join(name);
    fs::create_dir(path("bin")).unwrap();
    fs::write(path("version"), "a \"quoted\" \\ version").unwrap();
    fs::write(path("run"), include_str!("../src/pack/run")).unwrap();
    for (name, body) in [("bin/rhi", rhi), ("bin/rhi-bench", ""), ("bin/rhi-conformance", suite)] {
        fs::write(path(name), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(path(name), Permissions::from_mode(0o755)).unwrap();
    }
    let output =
        Command::new("bash").current_dir(&pack).args(["run", "--minutes", minutes, "out"]).output().unwrap();
    let read = |name| fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("{error}: {output:?}"));
    (
        output.status.code().unwrap(),
        serde_json::from_str(&read("out/report.json")).unwrap(),
        read("out/report.txt"),
    )
}

fn step<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()
}

/// One test, because a file that one thread writes cannot be run while another thread's child has it open.
#[test]
fn the_report_tells_a_pass_from_a_failure_a_cut_and_no_device() {
    let (status, report, _) =
        run("8", ONE_CARD, r#"echo 'passed copy::a [cuda:0]'; echo '{"results": [1]}' >"$3""#);
    assert_eq!((status, report["outcome"].as_str()), (0, Some("passed")), "{report}");
    assert_eq!(step(&report, "suite-cuda")["results"]["results"][0], 1);
    assert_eq!(step(&report, "suite-vulkan")["outcome"], "not-run");
    assert_eq!(step(&report, "suite-hsa")["outcome"], "not-run");

    let (status, report, _) = run("8", &ONE_CARD.replace("cuda", "hsa"), r#"echo "\"$5\"" >"$3""#);
    assert_eq!((status, step(&report, "suite-hsa")["results"].as_str()), (0, Some("hsa")), "{report}");
    let outcomes =
        ["bench-hsa", "suite-pairs", "suite-cuda"].map(|name| step(&report, name)["outcome"].clone());
    assert_eq!(outcomes, ["passed", "passed", "not-run"]);

    let (status, report, text) =
        run("8", ONE_CARD, "echo 'FAILED copy::a [cuda:0]'; echo '    byte 5'; exit 1");
    assert_eq!((status, step(&report, "suite-cuda")["outcome"].as_str()), (1, Some("failed")), "{report}");
    assert!(text.contains("0 passed, 1 failed") && text.contains("byte 5"), "{text}");

    let (status, report, text) = run("1", r#"[ "$1" = matrix ] && exec sleep 600; echo '{}'"#, "");
    assert_eq!((status, step(&report, "matrix")["outcome"].as_str()), (3, Some("cut")), "{report}");
    assert!(text.contains("Result: cut"), "{text}");

    let (status, report, _) = run("8", "echo '{}'", "");
    assert_eq!((status, report["outcome"].as_str()), (4, Some("no-device")), "{report}");
}
