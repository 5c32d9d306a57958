//! Runs each test in a process of its own with the simulator as its driver, and shortens the common calls.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

pub(crate) use cudarc::driver::sys::CUresult::*;
pub(crate) use cudarc::driver::sys::*;
use sim_cuda_control::Simulator;

pub(crate) const POISON: u8 = 0xDB;
pub(crate) const PORTABLE_MAPPED: u32 = 3;

const CHILD: &str = "SIM_CUDA_TEST_CHILD";

/// Calls the driver, and gives its result.
macro_rules! cu {
    ($call:expr) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the tests pass pointers to their own live values, or addresses that the simulator refuses.
        let result = unsafe { $call };
        result
    }};
}

/// Calls the driver, and requires success.
macro_rules! ok {
    ($call:expr) => {
        assert_eq!(cu!($call), CUDA_SUCCESS, "{}", stringify!($call))
    };
}

/// Calls a function whose first parameter takes its result, and gives that result.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = cu!(std::mem::zeroed());
        ok!($function(&mut out, $($argument),*));
        out
    }};
}

/// Calls the driver, and requires this error and exactly one misuse, of this kind.
macro_rules! refused {
    ($call:expr, $code:expr, $kind:expr) => {{
        assert_eq!(cu!($call), $code, "{}", stringify!($call));
        caught(&[$kind]);
    }};
}

/// Builds the library, which a filtered `cargo test` does not, and returns its folder.
pub(crate) fn library() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--quiet", "--package", "sim-cuda", "--example", "cuda", "--target-dir"])
            .arg(target);
        assert!(cargo.status().unwrap().success());
        target.join("debug/examples")
    })
}

/// Runs `body` in a child process for each set of variables, and returns what each did. `None` in the child.
pub(crate) fn spawn(environments: &[&[(&str, &str)]], body: impl FnOnce()) -> Option<Vec<Output>> {
    if std::env::var_os(CHILD).is_some() {
        body();
        caught(&[]);
        return None;
    }
    let run = |variables: &&[(&str, &str)]| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        for name in ["DEVICES", "PEER", "CONCURRENT_MANAGED", "INTEGRATED", "READ_ONLY", "UUID"] {
            child.env_remove(format!("SIM_CUDA_{name}"));
        }
        child
            .env(CHILD, "1")
            .env("LD_LIBRARY_PATH", library())
            .envs(variables.iter().copied())
            .output()
            .unwrap()
    };
    Some(environments.iter().map(run).collect())
}

/// The standard output of a child that passed.
pub(crate) fn passed(output: &Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let passed = output.status.success() && stdout.contains(" 1 passed");
    assert!(passed, "{}\n{stdout}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    stdout.into_owned()
}

/// Runs `body` with card 0's context current. It must leave no misuse that it has not [`caught`].
pub(crate) fn simulate_with(variables: &[(&str, &str)], body: impl FnOnce()) {
    let outputs = spawn(&[variables], || {
        enter(0);
        body();
    });
    outputs.iter().flatten().for_each(|output| drop(passed(output)));
}

pub(crate) fn simulate(body: impl FnOnce()) {
    simulate_with(&[], body);
}

pub(crate) fn simulator() -> &'static Simulator {
    Simulator::find().expect("the driver is not the simulator")
}

/// Requires that exactly these kinds of misuse were seen since the last time.
#[track_caller]
pub(crate) fn caught(kinds: &[&str]) {
    let misuse = simulator().take_misuse();
    assert_eq!(misuse.iter().map(|misuse| &misuse.kind).collect::<Vec<_>>(), kinds, "{misuse:#?}");
}

/// Retains a card's context and makes it current.
pub(crate) fn enter(card: i32) -> CUcontext {
    simulator();
    ok!(cuInit(0));
    let context = get!(cuDevicePrimaryCtxRetain(card));
    ok!(cuCtxSetCurrent(context));
    context
}

pub(crate) fn stream() -> CUstream {
    get!(cuStreamCreate(1))
}

pub(crate) fn device(size: usize) -> u64 {
    get!(cuMemAlloc_v2(size))
}

pub(crate) fn pinned(size: usize) -> *mut c_void {
    get!(cuMemHostAlloc(size, PORTABLE_MAPPED))
}

/// A new event, recorded on `stream`.
pub(crate) fn mark(stream: CUstream) -> CUevent {
    let event = get!(cuEventCreate(0));
    ok!(cuEventRecord(event, stream));
    event
}

/// What the host sees now.
pub(crate) fn peek(host: *const c_void, size: usize) -> Vec<u8> {
    cu!(std::slice::from_raw_parts(host.cast(), size)).to_vec()
}

pub(crate) fn poke(host: *mut c_void, bytes: &[u8]) {
    cu!(host.copy_from(bytes.as_ptr().cast(), bytes.len()));
}

/// Device memory, once all work of the current context is over.
pub(crate) fn read(address: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    ok!(cuCtxSynchronize());
    ok!(cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, size));
    bytes
}

pub(crate) fn filled(bytes: &[u8]) -> u64 {
    let address = device(bytes.len());
    ok!(cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()));
    ok!(cuCtxSynchronize());
    address
}

/// Whole pages of ordinary memory, never freed.
pub(crate) fn pages(count: usize) -> *mut c_void {
    let spare = vec![0u8; (count + 1) * 4096].leak().as_mut_ptr();
    spare.wrapping_add(spare.align_offset(4096)).cast()
}

pub(crate) fn is_open(fd: i32) -> bool {
    cu!(libc::fcntl(fd, libc::F_GETFD)) != -1
}
