//! Modules, launches and kernel faults.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::CudaContext;

use crate::rig::*;

const PTX: &str = concat!(include_str!("add.ptx"), "\0");

pub(crate) fn module() -> (CUmodule, CUfunction) {
    let module = get!(cuModuleLoadData(PTX.as_ptr().cast()));
    (module, get!(cuModuleGetFunction(module, c"add".as_ptr())))
}

pub(crate) fn load() -> CUfunction {
    module().1
}

/// Adds `amount` to `count` words.
pub(crate) unsafe fn launch(
    add: CUfunction,
    stream: CUstream,
    mut words: u64,
    count: u32,
    mut amount: u32,
) -> CUresult {
    let mut params: [*mut c_void; 2] = [(&raw mut amount).cast(), (&raw mut words).cast()];
    cu!(cuLaunchKernel(add, 1, 1, 1, count, 1, 1, 0, stream, params.as_mut_ptr(), null_mut()))
}

/// Adds 2 to one word through `extra`, claiming `size` bytes of parameters.
unsafe fn launch_packed(add: CUfunction, words: u64, mut size: usize, shared: u32) -> CUresult {
    let mut buffer = [2, words];
    let mut extra: [*mut c_void; 5] =
        [1 as _, buffer.as_mut_ptr().cast(), 2 as _, (&raw mut size).cast(), null_mut()];
    cu!(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, shared, null_mut(), null_mut(), extra.as_mut_ptr()))
}

#[test]
fn parameters_are_copied_at_the_call_in_either_form() {
    simulate(|| {
        let (add, words) = (load(), filled(&[0; 12]));
        ok!(launch(add, null_mut(), words, 2, 5));
        ok!(launch_packed(add, words, 16, 0));
        assert_eq!(read(words, 12), [7, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0]);
        refused!(launch_packed(add, words, 12, 0), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "argument");
    });
}

#[test]
fn launches_keep_to_the_limits_and_to_their_context() {
    simulate(|| {
        let (add, words) = (load(), device(4));
        refused!(launch(add, null_mut(), words, 0, 1), CUDA_ERROR_INVALID_VALUE, "range");
        assert_eq!(
            get!(cuFuncGetAttribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, add)),
            64
        );
        refused!(launch(add, null_mut(), words, 65, 1), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "range");
        refused!(launch(add, null_mut(), words, 1025, 1), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(launch_packed(add, words, 16, 64 << 10), CUDA_ERROR_INVALID_VALUE, "range");
        ok!(cuFuncSetAttribute(
            add,
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            64 << 10
        ));
        ok!(launch_packed(add, words, 16, 64 << 10));
        enter(1);
        refused!(launch(add, null_mut(), words, 1, 1), CUDA_ERROR_INVALID_CONTEXT, "context");
    });
}

#[test]
fn faults_are_sticky_and_say_why() {
    simulate(|| {
        type Plant = fn() -> (u64, u32);
        let freed = || {
            let words = device(8);
            ok!(cuMemFree_v2(words));
            (words, 1)
        };
        let of_a_peer = || {
            ok!(cuCtxPushCurrent_v2(get!(cuDevicePrimaryCtxRetain(1))));
            let words = device(8);
            get!(cuCtxPopCurrent_v2());
            (words, 1)
        };
        let cases: [(Plant, CUresult, &[&str]); 6] = [
            (|| (device(7), 1), CUDA_ERROR_ILLEGAL_ADDRESS, &["range"]),
            (|| (pages(1) as u64, 1), CUDA_ERROR_ILLEGAL_ADDRESS, &["range"]),
            (freed, CUDA_ERROR_ILLEGAL_ADDRESS, &["use-after-free"]),
            (of_a_peer, CUDA_ERROR_ILLEGAL_ADDRESS, &["peer"]),
            (|| (device(16) + 2, 1), CUDA_ERROR_MISALIGNED_ADDRESS, &["alignment"]),
            (|| (device(8), u32::MAX), CUDA_ERROR_LAUNCH_FAILED, &[]),
        ];
        for (plant, code, kinds) in cases {
            let (words, amount) = plant();
            ok!(launch(load(), stream(), words, 2, amount));
            assert_eq!(cu!(cuCtxSynchronize()), code);
            assert_eq!(cu!(cuMemAlloc_v2(&mut 0, 1)), code);
            ok!(cuDevicePrimaryCtxRelease_v2(0));
            caught(kinds);
            enter(0);
        }
    });
}

#[test]
fn kernels_race_only_on_the_bytes_that_they_touch() {
    simulate(|| {
        let (add, words) = (load(), filled(&[0; 16]));
        for (count, kinds) in [(2, &[][..]), (3, &["race"])] {
            ok!(launch(add, stream(), words, count, 1));
            ok!(launch(add, stream(), words + 8, 2, 1));
            ok!(cuCtxSynchronize());
            caught(kinds);
        }
    });
}

#[test]
fn a_pending_launch_needs_its_module_and_its_memory() {
    simulate(|| {
        let ((module, add), words) = (module(), device(8));
        ok!(launch(add, stream(), words + 4, 1, 1));
        refused!(cuModuleUnload(module), CUDA_SUCCESS, "in-use");
        refused!(cuMemFree_v2(words), CUDA_SUCCESS, "in-use");
        refused!(launch(add, null_mut(), words, 1, 1), CUDA_ERROR_INVALID_HANDLE, "handle");
    });
}

#[test]
fn unknown_ptx_is_refused_with_a_log() {
    simulate(|| {
        use CUjit_option::*;
        assert_eq!(
            cu!(cuModuleGetFunction(&mut null_mut(), module().0, c"other".as_ptr())),
            CUDA_ERROR_NOT_FOUND
        );
        let (ptx, mut log) = (PTX.replace("add.s32", "frob.s32"), [1u8; 256]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), 256 as _];
        let (image, options) = (ptx.as_ptr().cast(), options.as_mut_ptr());
        let code = cu!(cuModuleLoadDataEx(&mut null_mut(), image, 2, options, values.as_mut_ptr()));
        assert_eq!(code, CUDA_ERROR_INVALID_PTX);
        let log = CStr::from_bytes_with_nul(&log[..values[1] as usize]).unwrap();
        assert!(log.to_str().unwrap().contains("frob"), "{log:?}");
    });
}

#[test]
fn a_program_on_cudarcs_safe_layer_runs_cleanly() {
    simulate(|| {
        let context = CudaContext::new(1).unwrap();
        let stream = context.new_stream().unwrap();
        let words = stream.clone_htod(&[1u32, 2, 3]).unwrap();
        let mut copy = stream.alloc_zeros::<u32>(4).unwrap();
        stream.memcpy_dtod(&words, &mut copy).unwrap();
        assert_eq!(stream.clone_dtoh(&copy).unwrap(), [1, 2, 3, 0]);
        drop((words, copy, stream, context));
        assert_eq!(simulator().live().iter().collect::<Vec<_>>(), [("context references", 1)]);
    });
}
