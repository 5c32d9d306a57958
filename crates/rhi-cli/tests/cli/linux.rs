//! What needs `/proc`, `/dev/full` or a pseudo-terminal.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Stdio;
use std::ptr;

use crate::sandbox::{Outcomes, Sandbox};

#[test]
fn memory_grows_with_neither_the_file_nor_the_chain() {
    for (hops, mebibytes) in [(2, 1024), (200, 8)] {
        let sandbox = Sandbox::new();
        let mut rhi = sandbox.rhi("relay - --out /dev/null");
        rhi.args(["cpu", "cpu+staged"].iter().cycle().take(hops));
        let mut child = rhi.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let piece = vec![1; 1 << 20];
        (0..mebibytes).for_each(|_| child.stdin.as_mut().unwrap().write_all(&piece).unwrap());

        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        let summary = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(summary.contains(&format!("Relayed {} bytes", mebibytes << 20)), "{summary}");
        assert!(peak.trim().parse::<u64>().unwrap() < 200 << 10, "{hops} selectors peaked at {peak} KiB");
    }
}

#[test]
fn a_file_that_claims_to_be_empty_is_read_to_its_end() {
    let sandbox = Sandbox::new();
    sandbox.rhi("relay /proc/version cpu --out out").succeeds();
    assert_eq!(sandbox.read("out"), fs::read("/proc/version").unwrap());
}

#[test]
fn a_read_that_fails_leaves_the_old_output() {
    let sandbox = Sandbox::new();
    sandbox.write("out", "old");
    sandbox.rhi("relay /proc/self/mem cpu --out out").fails(1, "cannot read \"/proc/self/mem\"");
    assert_eq!(sandbox.read("out"), b"old");
    assert_eq!(sandbox.names(), ["out"]);
}

#[test]
fn a_full_device_is_an_error() {
    let (sandbox, _) = Sandbox::with_input(100);
    sandbox.rhi("relay in cpu --out /dev/full").fails(1, "os error 28");
    let full = File::options().write(true).open("/dev/full").unwrap();
    sandbox.rhi("info").stdout(full).fails(1, "cannot write to standard output");
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the first two pointers are to live integers, and the others may be null.
    let status = unsafe { libc::openpty(&mut ours, &mut theirs, ptr::null_mut(), ptr::null(), ptr::null()) };
    assert_eq!(status, 0, "{}", io::Error::last_os_error());
    // SAFETY: `openpty` has just opened both, and nothing else owns them.
    let (mut screen, terminal) = unsafe { (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs)) };

    let (sandbox, _) = Sandbox::with_input(1 << 20);
    let mut rhi = sandbox.rhi("relay in cpu --out out");
    rhi.env("TERM", "xterm").stderr(terminal.try_clone().unwrap()).succeeds();
    // A terminal has no end of file, so mark the end.
    File::from(terminal).write_all(b"\0").unwrap();
    let mut drawn = Vec::new();
    while !drawn.ends_with(b"\0") {
        let mut piece = [0; 4096];
        let len = screen.read(&mut piece).unwrap();
        drawn.extend_from_slice(&piece[..len]);
    }
    let drawn = String::from_utf8_lossy(&drawn);
    assert!(drawn.contains("relaying") && drawn.contains("/1.00 MiB"), "{drawn:?}");
}
