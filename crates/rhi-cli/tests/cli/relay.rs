//! `rhi relay` between regular files.

use std::fs::{self, File};

use xxhash_rust::xxh3::xxh3_128;

use crate::sandbox::{Outcomes, Sandbox};

const CHUNK: usize = 4 << 20;

#[test]
fn every_size_arrives_unchanged_with_its_hash() {
    for len in [0, 1, 4097, CHUNK - 1, CHUNK, CHUNK + 1, 9 * CHUNK + 37] {
        let (sandbox, bytes) = Sandbox::with_input(len);
        let summary = sandbox.rhi("relay in cpu cpu+staged cpu+staged+jitter cpu --out out").succeeds();
        assert!(sandbox.read("out") == bytes, "{len} bytes");
        assert!(summary.contains(&format!("Relayed {len} bytes")), "{summary}");
        assert!(summary.contains(&format!("{:032x}", xxh3_128(&bytes))), "{summary}");
        assert_eq!(sandbox.names(), ["in", "out"]);
    }
}

#[test]
fn a_file_passes_through_every_adapter_in_the_order_given() {
    let (sandbox, bytes) = Sandbox::with_input(3 * CHUNK + 5);
    let mut selectors = Vec::new();
    for adapter in crossrhi::adapters() {
        selectors.extend(
            adapter.info().options.contains(&"staged").then(|| format!("{}+staged", adapter.selector())),
        );
        selectors.extend([adapter.selector(); 2].map(String::from));
    }
    let summary = sandbox.rhi("relay in --out out").args(&selectors).succeeds();
    assert!(sandbox.read("out") == bytes);
    assert_eq!(summary.lines().next().unwrap().split(' ').step_by(2).collect::<Vec<_>>(), selectors);
}

#[test]
fn a_longer_output_is_replaced_and_no_bar_is_drawn_without_a_terminal() {
    let (sandbox, bytes) = Sandbox::with_input(100);
    sandbox.write("out", [7; 1000]);
    let output = sandbox.rhi("relay in cpu -o out").output().unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(sandbox.read("out"), bytes);
}

#[test]
fn a_dash_is_standard_input_or_output_which_then_holds_only_the_data() {
    let (sandbox, bytes) = Sandbox::with_input(CHUNK + 9);
    let input = File::open(sandbox.path("in")).unwrap();
    let output = sandbox.rhi("relay - cpu+staged --out -").stdin(input).output().unwrap();
    assert!(output.status.success() && output.stdout == bytes);
    assert!(String::from_utf8_lossy(&output.stderr).contains("Verified"));
    assert_eq!(sandbox.names(), ["in"]);
}

#[test]
fn a_refused_relay_names_the_cause_and_changes_nothing() {
    let (sandbox, bytes) = Sandbox::with_input(100);
    sandbox.write("out", "old");
    fs::create_dir(sandbox.path("folder")).unwrap();
    for (arguments, cause) in [
        ("absent cpu --out out", "cannot read \"absent\""),
        ("folder cpu --out out", "cannot read \"folder\": it is a directory"),
        ("in cpu metal --out out", "metal"),
        ("in cpu:7 --out out", "cpu:7"),
        ("in cpu:x --out new", "cpu:x"),
        ("in hsa:99 --out out", "hsa"),
        ("in cpu+fast --out out", "+fast"),
        ("in cpu --out folder", "cannot write \"folder\": it is a directory"),
        ("in cpu --out nowhere/out", "nowhere\" does not exist"),
        ("in cpu --out nowhere/", "directory that does not exist"),
        ("in cpu --out nowhere/.", "directory that does not exist"),
        ("in cpu --out out/below", "cannot write \"out/below\""),
    ] {
        sandbox.rhi(&format!("relay {arguments}")).fails(1, cause);
        assert_eq!(
            (sandbox.read("in"), sandbox.read("out")),
            (bytes.clone(), b"old".to_vec()),
            "{arguments}"
        );
        assert_eq!(sandbox.names(), ["folder", "in", "out"], "{arguments}");
    }
}
