//! Created memory, its mappings and its descriptors, and what the driver tells of an address.

use std::ffi::c_void;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use sim_model::exported::Exported;

use crate::external::described;
use crate::rig::*;

const SIZE: usize = 2 << 20;
const FD: CUmemAllocationHandleType = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

fn on(id: i32) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id }
}

fn properties(card: i32, handles: CUmemAllocationHandleType) -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: handles,
        location: on(card),
        ..cu!(std::mem::zeroed())
    }
}

fn create(card: i32) -> u64 {
    get!(cuMemCreate(SIZE, &properties(card, FD), 0))
}

fn map(handle: u64) -> u64 {
    let address = get!(cuMemAddressReserve(2 * SIZE, 0, 0, 0));
    ok!(cuMemMap(address, SIZE, 0, handle, 0));
    address
}

fn admit(address: u64, size: usize, card: i32) -> CUresult {
    let entry =
        CUmemAccessDesc { location: on(card), flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    cu!(cuMemSetAccess(address, size, &entry, 1))
}

fn usable(handle: u64) -> u64 {
    let address = map(handle);
    ok!(admit(address, SIZE, 0));
    address
}

fn export(handle: u64) -> i32 {
    let mut fd = -1;
    ok!(cuMemExportToShareableHandle((&raw mut fd).cast(), handle, FD, 0));
    fd
}

#[test]
fn each_card_needs_access_of_its_own_and_peer_access_is_not_that() {
    simulate(|| {
        let (address, first) = (map(create(0)), get!(cuCtxGetCurrent()));
        refused!(cuMemsetD8Async(address, 1, 4, stream()), CUDA_ERROR_INVALID_VALUE, "peer");
        ok!(admit(address, SIZE, 0));
        assert_eq!(read(address + SIZE as u64 - 2, 2), [POISON; 2]);
        enter(1);
        ok!(cuCtxEnablePeerAccess(first, 0));
        refused!(cuMemcpyDtoDAsync_v2(device(4), address, 4, stream()), CUDA_ERROR_INVALID_VALUE, "peer");
        ok!(admit(address, SIZE, 1));
        ok!(cuMemsetD8Async(address, 7, 2, stream()));
        assert_eq!(read(address, 3), [7, 7, POISON]);
    });
}

#[test]
fn a_card_that_is_no_peer_gets_no_access() {
    simulate_with(&[("SIM_CUDA_PEER", "0")], || {
        assert_eq!(admit(usable(create(0)), SIZE, 1), CUDA_ERROR_INVALID_DEVICE);
    });
}

#[test]
fn sizes_and_addresses_keep_to_the_granularity_and_the_reservation() {
    simulate(|| {
        refused!(cuMemCreate(&mut 0, 4096, &properties(0, FD), 0), CUDA_ERROR_INVALID_VALUE, "alignment");
        assert_eq!(cu!(cuMemCreate(&mut 0, 4 << 30, &properties(0, FD), 0)), CUDA_ERROR_OUT_OF_MEMORY);
        refused!(cuMemAddressReserve(&mut 0, 100, 0, 0, 0), CUDA_ERROR_INVALID_VALUE, "alignment");
        let handle = create(0);
        let (address, unaligned) = (map(handle), get!(cuMemAddressReserve(SIZE, 4096, 0, 0)));
        let next = address + SIZE as u64;
        refused!(cuMemMap(unaligned, SIZE, 0, handle, 0), CUDA_ERROR_INVALID_VALUE, "alignment");
        refused!(cuMemMap(address, SIZE, 0, handle, 0), CUDA_ERROR_INVALID_VALUE, "overlap");
        refused!(cuMemMap(next, 2 * SIZE, 0, handle, 0), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(cuMemMap(next, SIZE, SIZE, handle, 0), CUDA_ERROR_INVALID_VALUE, "argument");
        refused!(admit(address, 2 * SIZE, 0), CUDA_ERROR_INVALID_VALUE, "argument");
        refused!(cuMemUnmap(address, SIZE / 2), CUDA_ERROR_INVALID_VALUE, "range");
        let roomy = get!(cuMemAddressReserve(2 * SIZE, 0, 0, 0));
        assert_eq!(cu!(cuMemMap(roomy, 2 * SIZE, 0, handle, 0)), CUDA_ERROR_INVALID_VALUE);
    });
}

#[test]
fn it_is_taken_apart_in_order_and_outlives_its_context() {
    simulate(|| {
        let (handle, stream) = (create(0), stream());
        let address = usable(handle);
        ok!(cuMemRelease(handle));
        refused!(cuMemRelease(handle), CUDA_ERROR_INVALID_HANDLE, "handle");
        refused!(cuMemFree_v2(address), CUDA_ERROR_INVALID_VALUE, "argument");
        refused!(cuMemAddressFree(address, 2 * SIZE), CUDA_ERROR_INVALID_VALUE, "in-use");
        ok!(cuMemsetD8Async(address, 1, 4, stream));
        ok!(cuMemUnmap(address, SIZE));
        caught(&["in-use"]);
        refused!(cuMemsetD8Async(address, 1, 4, stream), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(cuMemAddressFree(address, SIZE), CUDA_ERROR_INVALID_VALUE, "argument");
        ok!(cuMemAddressFree(address, 2 * SIZE));

        ok!(cuStreamDestroy_v2(stream));
        usable(create(0));
        ok!(cuDevicePrimaryCtxRelease_v2(0));
        let live = simulator().live();
        assert_eq!(
            ["device allocations", "allocation handles", "reservations"].map(|kind| live.get(kind)),
            [1; 3]
        );
    });
}

#[test]
fn a_descriptor_keeps_the_memory_and_stays_the_programs() {
    simulate(|| {
        let handle = create(1);
        let (address, fd) = (usable(handle), export(handle));
        ok!(cuMemsetD8_v2(address, 5, 2));
        ok!(cuCtxSynchronize());
        ok!(cuMemUnmap(address, SIZE));
        ok!(cuMemRelease(handle));
        let imported = get!(cuMemImportFromShareableHandle(fd as *mut c_void, FD));
        assert_eq!(cu!(libc::close(fd)), 0);
        assert_eq!(read(usable(imported), 3), [5, 5, POISON]);
        let mut found = properties(0, FD);
        ok!(cuMemGetAllocationPropertiesFromHandle(&mut found, imported));
        assert_eq!(found.location.id, 1);
        refused!(
            cuMemImportFromShareableHandle(&mut 0, fd as *mut c_void, FD),
            CUDA_ERROR_INVALID_HANDLE,
            "handle"
        );
    });
}

#[test]
fn each_interface_imports_only_its_own_descriptors() {
    simulate_with(&[("SIM_CUDA_UUID", &"a".repeat(32))], || {
        let private =
            get!(cuMemCreate(SIZE, &properties(0, CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE), 0));
        let mut fd = -1;
        refused!(
            cuMemExportToShareableHandle((&raw mut fd).cast(), private, FD, 0),
            CUDA_ERROR_INVALID_VALUE,
            "argument"
        );
        let ours = described(export(create(0)), SIZE as u64, 0);
        assert_eq!(cu!(cuImportExternalMemory(&mut null_mut(), &ours)), CUDA_ERROR_INVALID_VALUE);
        let theirs = Exported::create(SIZE).unwrap().1;
        let attempt = cu!(cuMemImportFromShareableHandle(&mut 0, theirs.as_raw_fd() as *mut c_void, FD));
        assert_eq!(attempt, CUDA_ERROR_NOT_SUPPORTED);
    });
}

#[test]
fn an_address_tells_its_kind_its_context_and_its_range() {
    use CUpointer_attribute::*;
    simulate(|| {
        let ask = |address| {
            let mut names = [
                CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                CU_POINTER_ATTRIBUTE_CONTEXT,
                CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                CU_POINTER_ATTRIBUTE_RANGE_SIZE,
            ];
            let mut answers = [u32::MAX.into(), u64::MAX, u64::MAX, u64::MAX];
            let mut places = answers.each_mut().map(|answer| (&raw mut *answer).cast());
            ok!(cuPointerGetAttributes(4, names.as_mut_ptr(), places.as_mut_ptr(), address));
            answers
        };
        let (context, plain, host) = (get!(cuCtxGetCurrent()) as u64, device(100), pinned(10) as u64);
        let mapped = map(create(0));
        assert_eq!(ask(plain + 99), [2, context, plain, 100]);
        assert_eq!(ask(host), [1, context, host, 10]);
        assert_eq!(ask(mapped + 1), [2, 0, mapped, 2 * SIZE as u64]);
        ok!(cuMemFree_v2(plain));
        assert_eq!(ask(plain), [0; 4]);
    });
}
