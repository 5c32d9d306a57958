//! `cargo xtask emulate`, as a script would use it.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::Command;

fn emulate(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(["emulate", "--"]).args(words);
    command
}

#[test]
fn the_program_keeps_its_folder_its_input_its_output_and_its_status() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input");
    fs::write(&input, "text,").unwrap();
    let mut command = emulate(&["sh", "-c", "cat - input; printf %s \"$1\"; exit 7", "sh", "--help"]);
    let output = command.current_dir(&folder).stdin(File::open(input).unwrap()).output().unwrap();
    assert_eq!(
        (output.status.code(), &*String::from_utf8_lossy(&output.stdout)),
        (Some(7), "text,text,--help")
    );
}

#[test]
fn the_driver_is_found_under_both_of_its_names() {
    for name in ["libcuda.so", "libcuda.so.1"] {
        let output =
            emulate(&["env", &format!("LD_PRELOAD={name}"), "cat", "/proc/self/maps"]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("/examples/libcuda"), "{output:?}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_stand_in_is_found_under_the_name_that_rocr_asks_for() {
    let output = emulate(&["env", "LD_PRELOAD=libhsakmt.so.1", "cat", "/proc/self/maps"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("/examples/libhsakmt"), "{output:?}");
}

#[test]
fn a_missing_program_is_named() {
    let output = emulate(&["./no-such-program"]).output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(127), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no-such-program"), "{output:?}");
}
