//! Cards, contexts and peers.

use std::ptr::null_mut;

use crate::rig::*;

#[test]
fn the_cards_differ_and_their_number_can_be_set() {
    simulate_with(&[("SIM_CUDA_DEVICES", "3")], || {
        assert_eq!(get!(cuDeviceGetCount()), 3);
        assert_ne!(get!(cuDeviceGetUuid_v2(0)).bytes, get!(cuDeviceGetUuid_v2(2)).bytes);
        assert_eq!(cu!(cuDeviceGet(&mut 0, 3)), CUDA_ERROR_INVALID_DEVICE);
        let mut name = [1; 6];
        ok!(cuDeviceGetName(name.as_mut_ptr(), 5, 0));
        assert_eq!(peek(name.as_ptr().cast(), 6), b"Simu\0\x01");
    });
}

#[test]
fn with_no_card_nothing_initialises() {
    let outputs = spawn(&[&[("SIM_CUDA_DEVICES", "0")]], || {
        assert_eq!(cu!(cuInit(0)), CUDA_ERROR_NO_DEVICE);
        refused!(cuDeviceGetCount(&mut 0), CUDA_ERROR_NOT_INITIALIZED, "context");
    });
    outputs.iter().flatten().for_each(|output| drop(passed(output)));
}

#[test]
fn a_bad_setting_is_refused_on_standard_error_only() {
    let outputs =
        spawn(&[&[("SIM_CUDA_PEER", "no")]], || refused!(cuInit(0), CUDA_ERROR_INVALID_VALUE, "argument"));
    for output in outputs.iter().flatten() {
        assert!(!passed(output).contains("sim-cuda"));
        assert!(output.stderr.starts_with(b"sim-cuda: misuse: argument: cuInit: SIM_CUDA_PEER is \"no\""));
    }
}

#[test]
fn each_thread_has_its_own_stack_and_retaining_does_not_set_it() {
    simulate(|| {
        let first = get!(cuCtxGetCurrent());
        std::thread::spawn(|| {
            get!(cuDevicePrimaryCtxRetain(0));
            assert!(get!(cuCtxGetCurrent()).is_null());
            refused!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_INVALID_CONTEXT, "context");
            refused!(cuCtxPopCurrent_v2(null_mut()), CUDA_ERROR_INVALID_CONTEXT, "context");
        })
        .join()
        .unwrap();
        let second = get!(cuDevicePrimaryCtxRetain(1));
        ok!(cuCtxPushCurrent_v2(second));
        assert_eq!(get!(cuCtxGetDevice()), 1);
        assert_eq!(get!(cuCtxPopCurrent_v2()), second);
        assert_eq!(get!(cuCtxGetCurrent()), first);
    });
}

#[test]
fn the_wrong_context_is_caught() {
    simulate(|| {
        let (first, stream, buffer) = (get!(cuCtxGetCurrent()), stream(), device(8));
        let second = enter(1);
        let (event, other) = (get!(cuEventCreate(0)), device(8));
        refused!(cuMemsetD8Async(buffer, 0, 8, stream), CUDA_ERROR_INVALID_CONTEXT, "context");
        refused!(cuMemFree_v2(buffer), CUDA_ERROR_INVALID_CONTEXT, "context");
        refused!(cuEventRecord(event, stream), CUDA_ERROR_INVALID_HANDLE, "context");
        refused!(
            cuMemcpyPeerAsync(other, first, buffer, second, 8, stream),
            CUDA_ERROR_INVALID_CONTEXT,
            "context"
        );
    });
}

#[test]
fn the_last_release_reports_leaks_and_ends_the_context() {
    simulate(|| {
        let (buffer, _) = (device(8), stream());
        enter(0);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        caught(&[]);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        let leaks = simulator().take_misuse();
        assert_eq!((leaks.len(), &*leaks[0].kind), (1, "leak"));
        assert!(leaks[0].message.ends_with("allocations and registrations: 1, streams: 1"), "{leaks:?}");
        assert_eq!(simulator().live().total(), 0);
        refused!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED, "context");
        refused!(cuDevicePrimaryCtxRelease_v2(0), CUDA_ERROR_INVALID_CONTEXT, "context");
        enter(0);
        refused!(cuMemFree_v2(buffer), CUDA_ERROR_INVALID_VALUE, "use-after-free");
    });
}

#[test]
fn peer_access_is_one_way() {
    simulate(|| {
        let (first, near) = (get!(cuCtxGetCurrent()), device(8));
        let second = enter(1);
        let far = device(8);
        assert_eq!(get!(cuDeviceCanAccessPeer(1, 0)), 1);
        refused!(cuMemsetD8Async(near, 5, 8, stream()), CUDA_ERROR_INVALID_VALUE, "peer");
        ok!(cuCtxEnablePeerAccess(first, 0));
        assert_eq!(cu!(cuCtxEnablePeerAccess(first, 0)), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
        ok!(cuMemsetD8Async(near, 5, 8, stream()));
        assert_eq!(read(near, 8), [5; 8]);
        ok!(cuCtxSetCurrent(first));
        refused!(cuMemsetD8Async(far, 5, 8, stream()), CUDA_ERROR_INVALID_VALUE, "peer");
        assert_eq!(cu!(cuCtxDisablePeerAccess(second)), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    });
}

#[test]
fn peer_copies_work_without_peer_access() {
    simulate_with(&[("SIM_CUDA_PEER", "0")], || {
        let (first, source) = (get!(cuCtxGetCurrent()), filled(&[1, 2, 3]));
        let second = enter(1);
        assert_eq!(get!(cuDeviceCanAccessPeer(1, 0)), 0);
        assert_eq!(cu!(cuCtxEnablePeerAccess(first, 0)), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        let target = device(4);
        ok!(cuMemcpyPeerAsync(target, second, source, first, 3, stream()));
        assert_eq!(read(target, 4), [1, 2, 3, POISON]);
    });
}

#[test]
fn a_created_context_shares_its_card_and_nothing_else() {
    simulate(|| {
        let (primary, theirs) = (enter(1), device(4));
        let created = get!(cuCtxCreate_v2(0, 1));
        assert_eq!(
            (get!(cuCtxGetCurrent()), get!(cuCtxGetDevice()), get!(cuDeviceGetCount())),
            (created, 1, 2)
        );
        let stream = stream();
        let mut owner = null_mut();
        ok!(cuStreamGetCtx(stream, &mut owner));
        assert_eq!(owner, created);
        refused!(cuMemsetD8Async(theirs, 0, 4, stream), CUDA_ERROR_INVALID_VALUE, "peer");
        assert_eq!(cu!(cuCtxEnablePeerAccess(primary, 0)), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        refused!(cuCtxDestroy_v2(primary), CUDA_ERROR_INVALID_CONTEXT, "context");
        ok!(cuCtxDestroy_v2(created));
        caught(&["leak"]);
        assert_eq!(get!(cuCtxGetCurrent()), primary);
        refused!(cuCtxDestroy_v2(created), CUDA_ERROR_INVALID_CONTEXT, "context");
        ok!(cuCtxPushCurrent_v2(created));
        refused!(cuMemAlloc_v2(&mut 0, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED, "context");
    });
}
