//! Another driver's memory.

use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::ptr::null_mut;

use sim_model::exported::Exported;

use crate::rig::*;

const SIZE: u64 = 1 << 16;

fn beside_lavapipe(body: impl FnOnce()) {
    simulate_with(&[("SIM_CUDA_UUID", "000102030405060708090a0b0c0d0e0F")], body);
}

/// Memory laid out as lavapipe's, and its descriptor.
fn foreign() -> (Exported, i32) {
    let (memory, fd) = Exported::create(SIZE as usize).unwrap();
    (memory, fd.into_raw_fd())
}

pub(crate) fn described(fd: i32, size: u64, flags: u32) -> CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
    let type_ = CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
    let mut desc = CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
        type_,
        handle: cu!(std::mem::zeroed()),
        size,
        flags,
        reserved: [0; 16],
    };
    desc.handle.fd = fd;
    desc
}

fn import(fd: i32) -> CUexternalMemory {
    get!(cuImportExternalMemory(&described(fd, SIZE, 0)))
}

fn part(offset: u64, size: u64) -> CUDA_EXTERNAL_MEMORY_BUFFER_DESC {
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset, size, flags: 0, reserved: [0; 16] }
}

fn map(object: CUexternalMemory, offset: u64, size: u64) -> u64 {
    get!(cuExternalMemoryGetMappedBuffer(object, &part(offset, size)))
}

#[test]
fn only_the_card_with_the_chosen_uuid_imports() {
    beside_lavapipe(|| {
        assert_eq!(get!(cuDeviceGetUuid_v2(0)).bytes, std::array::from_fn(|index| index as _));
        assert_ne!(get!(cuDeviceGetUuid_v2(1)).bytes, get!(cuDeviceGetUuid_v2(0)).bytes);
        let fd = foreign().1;
        enter(1);
        assert_eq!(
            cu!(cuImportExternalMemory(&mut null_mut(), &described(fd, SIZE, 0))),
            CUDA_ERROR_INVALID_VALUE
        );
        enter(0);
        import(fd);
    });
}

#[test]
fn a_bad_uuid_is_refused() {
    let bad: [&[_]; 2] =
        [&[("SIM_CUDA_UUID", "0001")], &[("SIM_CUDA_UUID", "+00102030405060708090a0b0c0d0e0f")]];
    let outputs = spawn(&bad, || refused!(cuInit(0), CUDA_ERROR_INVALID_VALUE, "argument"));
    outputs.iter().flatten().for_each(|output| drop(passed(output)));
}

#[test]
fn a_mapping_is_the_exporters_memory_and_changes_only_when_its_work_runs() {
    beside_lavapipe(|| {
        let ((memory, fd), stream) = (foreign(), stream());
        let address = map(import(fd), 512, 256);
        poke(memory.start().wrapping_add(512).cast(), &[1, 2, 3]);
        ok!(cuMemsetD8Async(address + 1, 9, 1, stream));
        assert_eq!(peek(memory.start().wrapping_add(512).cast(), 3), [1, 2, 3]);
        assert_eq!(read(address, 3), [1, 9, 3]);
        assert_eq!(peek(memory.start().wrapping_add(512).cast(), 3), [1, 9, 3]);
        refused!(cuMemsetD8Async(address, 0, 257, stream), CUDA_ERROR_INVALID_VALUE, "range");
    });
}

#[test]
fn a_refused_descriptor_stays_the_programs() {
    beside_lavapipe(|| {
        let attempt =
            |fd, size, flags| cu!(cuImportExternalMemory(&mut null_mut(), &described(fd, size, flags)));
        let (fd, null) = (foreign().1, File::open("/dev/null").unwrap());
        assert_eq!(attempt(null.as_raw_fd(), SIZE, 0), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(attempt(fd, SIZE + 1, 0), CUDA_ERROR_INVALID_VALUE);
        refused!(attempt(fd, SIZE / 2, 0), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(attempt(fd, SIZE, 2), CUDA_ERROR_INVALID_VALUE, "argument");
        refused!(attempt(999, SIZE, 0), CUDA_ERROR_INVALID_HANDLE, "handle");
        assert!(is_open(fd) && is_open(null.as_raw_fd()));
        assert_eq!(attempt(fd, SIZE, CUDA_EXTERNAL_MEMORY_DEDICATED), CUDA_SUCCESS);
        assert_eq!(simulator().live().get("dedicated external memories"), 1);
    });
}

#[test]
fn an_imported_descriptor_is_the_drivers() {
    beside_lavapipe(|| {
        let fd = foreign().1;
        let object = import(fd);
        refused!(
            cuImportExternalMemory(&mut null_mut(), &described(fd, SIZE, 0)),
            CUDA_ERROR_INVALID_HANDLE,
            "handle"
        );
        ok!(cuDestroyExternalMemory(object));
        assert!(!is_open(fd));

        let fd = foreign().1;
        let object = import(fd);
        cu!(libc::close(fd));
        ok!(cuDestroyExternalMemory(object));
        caught(&["handle"]);
    });
}

#[test]
fn a_mapping_keeps_to_its_object_and_its_context() {
    beside_lavapipe(|| {
        let (object, first) = (import(foreign().1), get!(cuCtxGetCurrent()));
        let attempt =
            |offset, size| cu!(cuExternalMemoryGetMappedBuffer(&mut 0, object, &part(offset, size)));
        refused!(attempt(256, SIZE), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(attempt(16, 16), CUDA_ERROR_INVALID_VALUE, "alignment");
        let address = map(object, 0, SIZE);
        enter(1);
        refused!(attempt(0, 16), CUDA_ERROR_INVALID_CONTEXT, "context");
        ok!(cuCtxEnablePeerAccess(first, 0));
        refused!(cuMemcpyDtoDAsync_v2(device(4), address, 4, stream()), CUDA_ERROR_INVALID_VALUE, "peer");
    });
}

#[test]
fn an_object_must_outlast_the_use_of_its_mappings() {
    beside_lavapipe(|| {
        let (object, stream) = (import(foreign().1), stream());
        let address = map(object, 0, SIZE);
        ok!(cuMemsetD8Async(address, 1, 4, stream));
        ok!(cuDestroyExternalMemory(object));
        caught(&["in-use"]);
        refused!(cuMemsetD8Async(address, 1, 4, stream), CUDA_ERROR_INVALID_VALUE, "use-after-free");
        refused!(cuDestroyExternalMemory(object), CUDA_ERROR_INVALID_HANDLE, "handle");
        ok!(cuStreamSynchronize(stream));
        ok!(cuMemFree_v2(address));
    });
}

#[test]
fn an_object_that_is_left_behind_is_a_leak() {
    beside_lavapipe(|| {
        let fd = foreign().1;
        import(fd);
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        caught(&["leak"]);
        assert!(!is_open(fd));
    });
}

#[test]
fn two_imports_of_one_memory_race_on_the_same_bytes() {
    beside_lavapipe(|| {
        let fd = foreign().1;
        let (whole, tail) = (map(import(cu!(libc::dup(fd))), 0, SIZE), map(import(fd), 256, 256));
        for (offset, kinds) in [(0, &[][..]), (256, &["race"])] {
            ok!(cuMemsetD8Async(whole + offset, 1, 256, stream()));
            ok!(cuMemsetD8Async(tail, 2, 256, stream()));
            ok!(cuCtxSynchronize());
            caught(kinds);
        }
    });
}
