//! Plain `rhi`, `rhi info` and `rhi matrix`.

use std::io;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Outcomes, Sandbox};

fn parse(command: &mut Command) -> Value {
    serde_json::from_str(&command.succeeds()).expect("standard output holds JSON and nothing else")
}

fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

#[test]
#[cfg_attr(windows, ignore = "the variables do not hide Vulkan under Wine, or from an administrator")]
fn a_bare_machine_shows_the_cpu_the_reasons_and_four_pairs() {
    let sandbox = Sandbox::new();
    let nothing = sandbox.path("no-driver.json");
    let mut rhi = sandbox.rhi("");
    let text = rhi.env("VK_DRIVER_FILES", &nothing).env("VK_ICD_FILENAMES", &nothing).succeeds();
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();

    for backend in ["vulkan", "cuda", "hsa"] {
        assert!(
            rows.iter().any(|row| row.len() > 3 && row[0] == backend),
            "no reason for {backend}:\n{text}"
        );
    }
    for src in ["cpu:0", "cpu:0+staged"] {
        for dst in ["cpu:0", "cpu:0+staged"] {
            let row = rows.iter().find(|row| row.starts_with(&[src, dst])).expect(&text);
            assert!(["direct", "staging", "host-bounce"].contains(&row[2]), "{text}");
            assert_eq!(row[3..5], ["16.00", "MiB"], "{text}");
            row[5].parse::<f64>().expect(&text);
        }
    }
    assert!(text.contains("4 of 4 pairs verified"), "{text}");
}

#[test]
fn the_default_run_succeeds_with_the_drivers_that_are_here() {
    let text = Sandbox::new().rhi("").succeeds();
    for adapter in crossrhi::adapters() {
        assert!(text.contains(&adapter.info().name), "{text}");
    }
}

#[test]
fn info_agrees_with_the_library_in_both_formats() {
    let (sandbox, found) = (Sandbox::new(), crossrhi::discover());
    let (report, text) = (parse(&mut sandbox.rhi("info --json")), sandbox.rhi("info").succeeds());

    let selectors: Vec<_> = found.adapters.iter().map(|adapter| adapter.selector()).collect();
    assert_eq!(column(&report["adapters"], "selector"), selectors);
    for (adapter, entry) in found.adapters.iter().zip(report["adapters"].as_array().unwrap()) {
        let info = adapter.info();
        assert_eq!(entry["limits"]["max_groups"], json!(info.limits.max_groups));
        assert_eq!(entry["features"]["pinning"], info.features.pinning);
        for (group, debug) in
            [("limits", format!("{:?}", info.limits)), ("features", format!("{:?}", info.features))]
        {
            for field in debug.split(' ').filter_map(|word| word.strip_suffix(':')) {
                assert!(entry[group].get(field).or(entry.get(field)).is_some(), "{field} is not reported");
            }
        }
        for (field, bytes) in [("uuid", info.uuid), ("driver_uuid", info.driver_uuid)] {
            let shown = entry.get(field).expect(field).as_str();
            let number = shown.map(|shown| u128::from_str_radix(&shown.replace('-', ""), 16).unwrap());
            assert_eq!(number, bytes.map(u128::from_be_bytes), "{field}");
            assert!(shown.is_none_or(|shown| text.contains(shown)), "{text}");
        }
        assert!(entry["memory"]["free"].is_u64(), "{entry}");
        assert!(text.contains(&format!("{}: {}", adapter.selector(), info.name)), "{text}");
    }
    let reasons: Vec<_> = found.missing.iter().map(|missing| missing.reason.to_string()).collect();
    assert_eq!(column(&report["missing"], "reason"), reasons);
    assert!(reasons.iter().all(|reason| text.contains(reason)), "{text}");
}

#[test]
fn the_matrix_verifies_every_ordered_pair_of_every_adapter() {
    let report = parse(&mut Sandbox::new().rhi("matrix --json --size 100003"));
    let mut devices = Vec::new();
    for adapter in crossrhi::adapters() {
        devices.push(adapter.selector().to_owned());
        devices.extend(
            adapter.info().options.contains(&"staged").then(|| format!("{}+staged", adapter.selector())),
        );
    }
    let expected: Vec<_> =
        devices.iter().flat_map(|src| devices.iter().map(move |dst| json!([src, dst]))).collect();
    let pairs = report["pairs"].as_array().unwrap();
    assert_eq!(pairs.iter().map(|pair| json!([pair["src"], pair["dst"]])).collect::<Vec<_>>(), expected);
    for pair in pairs {
        assert_eq!(json!([pair["verified"], pair["bytes"]]), json!([true, 100_003]), "{pair}");
        assert!(crossrhi::Route::ALL.iter().any(|route| pair["route"] == route.name()), "{pair}");
        assert!(pair["gb_per_s"].as_f64().unwrap() > 0.0, "{pair}");
    }
}

#[test]
fn the_matrix_takes_selectors_once_each_and_sizes_with_units() {
    let report = parse(&mut Sandbox::new().rhi("matrix CPU+staged cpu cpu:0 --size 64KiB --json"));
    assert_eq!(report["devices"], json!(["cpu:0+staged", "cpu:0"]));
    assert_eq!(column(&report["pairs"], "dst"), ["cpu:0+staged", "cpu:0", "cpu:0+staged", "cpu:0"]);
    assert_eq!(report["pairs"][3]["bytes"], 65_536);
}

#[test]
fn a_pair_that_fails_is_reported_and_fails_the_run() {
    let output = Sandbox::new().rhi("matrix cpu --size 4EiB --json").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let pair = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["pairs"][0];
    assert_eq!(json!([pair["verified"], pair["bytes"]]), json!([false, 0]));
    assert!(String::from_utf8_lossy(&output.stderr).contains(pair["error"].as_str().unwrap()));
}

#[test]
fn bad_arguments_name_their_cause() {
    for (arguments, status, cause) in [
        ("matrix --json cpu metal", 1, "metal"),
        ("matrix cpu:99", 1, "cpu:99"),
        ("matrix cpu+fast", 1, "+fast"),
        ("matrix --size 0", 2, "no bytes"),
        ("matrix --size lots", 2, "lots"),
        ("matrix --size 99999999999999999999", 2, "too large"),
        ("relay in --out out", 2, "SELECTOR"),
        ("relay in cpu", 2, "--out"),
        ("frobnicate", 2, "frobnicate"),
    ] {
        Sandbox::new().rhi(arguments).fails(status, cause);
    }
}

#[test]
fn closed_streams_do_not_change_the_status() {
    let (sandbox, _) = Sandbox::with_input(10);
    for (arguments, status) in [
        ("info", 0),
        ("info --json", 0),
        ("matrix cpu --size 1", 0),
        ("matrix cpu --size 4EiB", 1),
        ("relay in cpu --out out", 0),
        ("relay absent cpu --out out", 1),
    ] {
        let (_, closed) = io::pipe().unwrap();
        let mut rhi = sandbox.rhi(arguments);
        let found = rhi.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(found.code(), Some(status), "{arguments}");
    }
}

#[test]
fn explain_says_why_each_route_won_or_lost() {
    let sandbox = Sandbox::new();
    let text = sandbox.rhi("matrix cpu+staged --size 64KiB --explain").succeeds();
    for (start, reason) in [
        ("  direct", "cannot reach"),
        ("* staging", "both devices copy"),
        ("  host-bounce", "slower than staging"),
    ] {
        assert!(
            text.lines().any(|line| line.starts_with(&format!("  {start}")) && line.contains(reason)),
            "{start}:\n{text}"
        );
    }
    assert!(!sandbox.rhi("matrix cpu+staged --size 64KiB").succeeds().contains("cannot reach"));

    let report = parse(&mut sandbox.rhi("matrix cpu+staged --size 64KiB --calibrate --exportable --json"));
    let candidates = &report["pairs"][0]["candidates"];
    assert_eq!(column(candidates, "route"), ["direct", "staging", "host-bounce"]);
    assert!(
        candidates[0]["estimated_seconds"].is_null()
            && candidates[1]["estimated_seconds"].as_f64() > Some(0.0)
    );
}
