//! What a stream capture forbids.

use std::ptr::null_mut;
use std::thread;

use CUstreamCaptureMode::{
    CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as LOCAL,
};

use crate::rig::*;

#[test]
fn a_capture_forbids_unsafe_calls_by_both_modes_and_is_ruined_by_one() {
    simulate(|| {
        let (stream, context) = (stream(), get!(cuCtxGetCurrent()) as usize);
        // The capture's mode, the caller's, and whether it is forbidden on the same thread and on another.
        let rules = [
            (GLOBAL, GLOBAL, [true, true]),
            (GLOBAL, LOCAL, [true, false]),
            (GLOBAL, RELAXED, [false, false]),
            (LOCAL, GLOBAL, [true, false]),
            (RELAXED, GLOBAL, [false, false]),
        ];
        for (captured, caller, forbidden) in rules {
            let allocate = || {
                let mut mode = caller;
                ok!(cuCtxSetCurrent(context as CUcontext));
                ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
                assert_eq!(mode, GLOBAL);
                let code = cu!(cuMemAlloc_v2(&mut 0, 16));
                ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
                assert_eq!(mode, caller);
                code
            };
            for (elsewhere, forbidden) in [false, true].into_iter().zip(forbidden) {
                ok!(cuStreamBeginCapture_v2(stream, captured));
                let code = match elsewhere {
                    true => thread::scope(|scope| scope.spawn(allocate).join().unwrap()),
                    false => allocate(),
                };
                let codes = [code, cu!(cuStreamEndCapture(stream, &mut null_mut()))];
                if forbidden {
                    assert_eq!(
                        codes,
                        [CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED]
                    );
                    caught(&["capture"]);
                } else {
                    assert_eq!(codes, [CUDA_SUCCESS; 2]);
                }
            }
        }
    });
}
