//! The exit handler runs before a destructor that a driver has registered in the middle of a call.
#![cfg(all(unix, not(miri)))]

use std::process::{self, Command};
use std::{env, thread};

use rhi_core::backend::driver_call;
use rhi_core::interop::check_process;

const TEST: &str = "calls_are_refused_before_a_drivers_newest_static_is_destroyed";
/// Set in the child, to how many calls come before the one that reaches the static.
const EARLIER_CALLS: &str = "RHI_TEST_EARLIER_CALLS";
const IN_TIME: i32 = 40;
const TOO_LATE: i32 = 41;

extern "C" fn destructor() {
    // SAFETY: the call only ends the process.
    unsafe { libc::_exit(if check_process().is_err() { IN_TIME } else { TOO_LATE }) }
}

fn child(earlier_calls: u32) {
    let make_calls = |count| (0..count).for_each(|_| drop(driver_call().unwrap()));
    make_calls(earlier_calls);
    let call = driver_call().unwrap();
    // SAFETY: the function can run at any time.
    assert_eq!(unsafe { libc::atexit(destructor) }, 0);
    drop(call);
    make_calls(earlier_calls / 64);
    // This thread has called no driver, so nothing renews the handler as it exits.
    thread::spawn(|| process::exit(0)).join().unwrap();
}

#[test]
fn calls_are_refused_before_a_drivers_newest_static_is_destroyed() {
    if let Ok(calls) = env::var(EARLIER_CALLS) {
        return child(calls.parse().unwrap());
    }
    for calls in ["0", "63", "100000"] {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child.args(["--exact", TEST]).env(EARLIER_CALLS, calls).output().unwrap();
        assert_eq!(output.status.code(), Some(IN_TIME), "after {calls} calls");
    }
}
