//! Counting, injected failures and sticky errors.

use std::ffi::CString;

use sim_cuda_control::Scope;

use crate::rig::*;

#[test]
fn calls_are_counted_by_name_and_thread() {
    simulate(|| {
        let before = [Scope::Process, Scope::Thread].map(|scope| simulator().calls(scope));
        device(4);
        std::thread::spawn(|| get!(cuDeviceGetCount())).join().unwrap();
        let process = simulator().calls(Scope::Process).since(&before[0]);
        assert_eq!(process.iter().collect::<Vec<_>>(), [("cuDeviceGetCount", 1), ("cuMemAlloc_v2", 1)]);
        let thread = simulator().calls(Scope::Thread).since(&before[1]);
        assert_eq!(thread.iter().collect::<Vec<_>>(), [("cuMemAlloc_v2", 1)]);
    });
}

#[test]
fn the_nth_call_fails_once_and_has_no_effect() {
    simulate(|| {
        simulator().fail(Scope::Process, Some("cuMemAlloc_v2"), 2, 2);
        device(4);
        stream();
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0, 4)), CUDA_ERROR_OUT_OF_MEMORY);
        device(4);
        assert_eq!(simulator().live().get("device allocations"), 2);

        simulator().fail(Scope::Thread, None, 1, 12_345);
        std::thread::spawn(|| get!(cuDeviceGetCount())).join().unwrap();
        assert_eq!(cu!(culib().get::<extern "C" fn() -> u32>("cuCtxSynchronize")).unwrap()(), 12_345);

        simulator().fail(Scope::Process, None, 1, 2);
        assert_eq!(simulator().disarm(), 1);
        device(4);
    });
}

#[test]
fn errors_have_names_unless_unknown() {
    simulate(|| {
        let mut name = std::ptr::null();
        ok!(cuGetErrorName(CUDA_ERROR_NOT_READY, &mut name));
        assert_eq!(cu!(std::ffi::CStr::from_ptr(name)), c"CUDA_ERROR_NOT_READY");
        let describe = cu!(culib().get::<extern "C" fn(u32, &mut usize) -> u32>("cuGetErrorString")).unwrap();
        let mut text = 1;
        assert_eq!((describe(12_345, &mut text), text), (1, 0));
    });
}

#[test]
fn a_sticky_error_ends_one_context_until_its_last_release() {
    simulate(|| {
        let (stream, host) = (stream(), pinned(1));
        ok!(cuMemsetD8Async(host as u64, 1, 1, stream));
        let event = mark(stream);
        assert!(!simulator().raise_sticky(1, 700));
        assert!(simulator().raise_sticky(0, 700));
        assert_eq!(cu!(cuEventQuery(event)), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(cu!(cuStreamSynchronize(stream)), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(cu!(cuMemFreeHost(host)), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_eq!(peek(host, 1), [POISON]);
        enter(1);
        assert_eq!(read(filled(&[4]), 1), [4]);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        enter(0);
        assert_eq!(read(filled(&[5]), 1), [5]);
    });
}

#[test]
fn once_loaded_by_path_it_answers_to_the_drivers_name() {
    let path = CString::new(library().join("libcuda.so").to_str().unwrap()).unwrap();
    let loaded = cu!(libc::dlopen(path.as_ptr(), libc::RTLD_NOW));
    assert!(!loaded.is_null());
    assert_eq!(cu!(libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD)), loaded);
}
