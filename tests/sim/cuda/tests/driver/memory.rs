//! Allocations, their lifetimes, and who can reach them.

use std::os::unix::process::ExitStatusExt;

use crate::kernels::{launch, load};
use crate::rig::*;

/// Requires that `body` gets as far as its last step, which it returns, and that the step faults.
fn faults(variables: &[(&str, &str)], body: impl FnOnce() -> u64) {
    let outputs = spawn(&[variables], || {
        enter(0);
        let address = body();
        caught(&[]);
        eprintln!("reached");
        cu!(libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }));
        cu!((address as *const u8).read_volatile());
    });
    for output in outputs.iter().flatten() {
        assert!(output.stderr.starts_with(b"reached"), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(matches!(output.status.signal(), Some(libc::SIGSEGV | libc::SIGBUS)), "{}", output.status);
    }
}

#[test]
fn the_host_faults_on_device_memory() {
    faults(&[], || device(64));
}

#[test]
fn the_host_faults_on_freed_pinned_memory() {
    faults(&[], || {
        let host = pinned(64);
        ok!(cuMemFreeHost(host));
        host as u64
    });
}

#[test]
fn without_concurrent_access_the_host_faults_on_managed_memory_during_any_kernel() {
    faults(&[("SIM_CUDA_CONCURRENT_MANAGED", "0")], || {
        let managed = get!(cuMemAllocManaged(64, 1));
        assert_eq!(peek(managed as _, 64), [POISON; 64]);
        ok!(launch(load(), stream(), device(4), 1, 0));
        managed
    });
}

#[test]
fn without_concurrent_access_attached_memory_is_its_streams_alone() {
    simulate_with(&[("SIM_CUDA_CONCURRENT_MANAGED", "0")], || {
        let (own, other, add, managed) = (stream(), stream(), load(), get!(cuMemAllocManaged(4, 1)));
        refused!(cuMemPrefetchAsync(managed, 4, 0, own), CUDA_ERROR_INVALID_DEVICE, "managed");
        poke(managed as _, &[1, 0, 0, 0]);
        ok!(cuStreamAttachMemAsync(own, managed, 0, 4));
        ok!(launch(add, other, device(4), 1, 0));
        ok!(launch(add, own, managed, 1, 2));
        ok!(cuStreamSynchronize(own));
        assert_eq!(peek(managed as _, 4), [3, 0, 0, 0]);
        ok!(launch(add, other, managed, 1, 2));
        refused!(cuStreamSynchronize(other), CUDA_ERROR_ILLEGAL_ADDRESS, "managed");
    });
}

#[test]
fn managed_calls_take_only_managed_memory_that_fits() {
    simulate(|| {
        let (stream, managed) = (stream(), get!(cuMemAllocManaged(64, 1)));
        ok!(cuMemPrefetchAsync(managed + 8, 56, -1, stream));
        ok!(cuMemAdvise(managed, 64, CUmem_advise::CU_MEM_ADVISE_SET_ACCESSED_BY, 1));
        refused!(cuMemPrefetchAsync(managed + 8, 57, 0, stream), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(cuMemPrefetchAsync(device(8), 8, 0, stream), CUDA_ERROR_INVALID_VALUE, "managed");
        refused!(cuStreamAttachMemAsync(stream, managed, 8, 4), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(cuMemAllocManaged(&mut 0, 5 << 30, 1), CUDA_ERROR_OUT_OF_MEMORY, "managed");
    });
}

#[test]
fn a_card_fills_up_and_fresh_memory_is_poison() {
    simulate(|| {
        let (mut free, mut total) = (0, 0);
        ok!(cuMemGetInfo_v2(&mut free, &mut total));
        let all = device(free);
        assert_eq!(all % 512, 256);
        assert_eq!(cu!(cuMemAlloc_v2(&mut 0, 1)), CUDA_ERROR_OUT_OF_MEMORY);
        ok!(cuMemsetD8_v2(all + 1000, 0, 200_000));
        assert_eq!(read(all + 999, 200_002), [&[POISON][..], &[0; 200_000], &[POISON]].concat());
        let (mut base, mut size) = (0, 0);
        ok!(cuMemGetAddressRange_v2(&mut base, &mut size, all + free as u64 - 1));
        assert_eq!((base, size), (all, free));
        assert_eq!(
            cu!(cuMemGetAddressRange_v2(&mut base, &mut size, all + free as u64)),
            CUDA_ERROR_NOT_FOUND
        );
        ok!(cuMemFree_v2(all));
        device(1);
        refused!(cuMemAlloc_v2(&mut 0, 0), CUDA_ERROR_INVALID_VALUE, "argument");
    });
}

#[test]
fn an_integrated_card_counts_the_page_cache_as_used() {
    simulate_with(&[("SIM_CUDA_INTEGRATED", "1")], || {
        assert_eq!(get!(cuDeviceGetAttribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED, 0)), 1);
        let free = get!(cuMemGetInfo_v2(&mut 0));
        assert!(free < 64 << 20, "{free}");
        get!(cuMemAllocManaged(2 * free, 1));
    });
}

#[test]
fn a_use_after_free_is_caught() {
    simulate(|| {
        let (stream, buffer, host) = (stream(), device(64), pinned(64));
        refused!(cuMemFree_v2(buffer + 1), CUDA_ERROR_INVALID_VALUE, "argument");
        ok!(cuMemFree_v2(buffer));
        ok!(cuMemFreeHost(host));
        let (fresh, _) = (device(64), pinned(64));
        refused!(cuMemsetD8Async(buffer, 0, 64, stream), CUDA_ERROR_INVALID_VALUE, "use-after-free");
        refused!(cuMemcpyHtoDAsync_v2(fresh, host, 64, stream), CUDA_ERROR_INVALID_VALUE, "use-after-free");
        refused!(cuMemFree_v2(buffer), CUDA_ERROR_INVALID_VALUE, "use-after-free");
    });
}

#[test]
fn freeing_what_pending_work_uses_is_caught() {
    simulate(|| {
        let (stream, buffer, host, own) = (stream(), device(64), pinned(64), pages(1));
        ok!(cuMemHostRegister_v2(own, 4096, 0));
        ok!(cuMemcpyHtoDAsync_v2(buffer, host, 64, stream));
        ok!(cuMemcpyDtoHAsync_v2(own, buffer, 64, stream));
        refused!(cuMemFreeHost(host), CUDA_SUCCESS, "in-use");
        refused!(cuMemHostUnregister(own), CUDA_SUCCESS, "in-use");
        // By now the work has run, but the program has no way to know that.
        refused!(cuMemFree_v2(buffer), CUDA_SUCCESS, "in-use");
    });
}

#[test]
fn registered_memory_has_its_own_device_address_and_hard_edges() {
    simulate(|| {
        let (stream, buffer, all) = (stream(), device(8192), pages(3));
        let page = all.wrapping_byte_add(4096);
        ok!(cuMemHostRegister_v2(page, 4096, PORTABLE_MAPPED));
        assert_eq!(cu!(cuMemHostRegister_v2(all, 8192, 0)), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        refused!(cuMemcpyHtoDAsync_v2(buffer, all, 8192, stream), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(cuMemcpyHtoDAsync_v2(buffer, page, 8192, stream), CUDA_ERROR_INVALID_VALUE, "range");
        refused!(cuMemsetD8Async(page as u64, 1, 2, stream), CUDA_ERROR_INVALID_VALUE, "argument");
        ok!(cuMemsetD8Async(get!(cuMemHostGetDevicePointer_v2(page.byte_add(1), 0)), 1, 2, stream));
        ok!(cuStreamSynchronize(stream));
        assert_eq!(peek(page, 4), [0, 1, 1, 0]);
        ok!(cuMemHostUnregister(page));
        refused!(cuMemHostUnregister(page), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "argument");
        ok!(cuMemcpyHtoDAsync_v2(buffer, all, 8192, stream));
    });
}

#[test]
fn read_only_pages_need_their_flag_and_are_never_written() {
    const READ_ONLY: u32 = PORTABLE_MAPPED | 8;
    simulate(|| {
        let page = pages(1);
        poke(page, &[7; 4]);
        assert_eq!(cu!(libc::mprotect(page, 4096, libc::PROT_READ)), 0);
        assert_eq!(cu!(cuMemHostRegister_v2(page, 4096, PORTABLE_MAPPED)), CUDA_ERROR_INVALID_VALUE);
        ok!(cuMemHostRegister_v2(page, 4096, READ_ONLY));
        let (buffer, mapped) = (device(4), get!(cuMemHostGetDevicePointer_v2(page, 0)));
        ok!(cuMemcpyHtoDAsync_v2(buffer, page, 4, stream()));
        assert_eq!(read(buffer, 4), [7; 4]);
        ok!(launch(load(), stream(), mapped, 1, 1));
        refused!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "range");
        enter(1);
        ok!(cuMemcpyDtoHAsync_v2(page, device(4), 4, stream()));
        refused!(cuCtxSynchronize(), CUDA_ERROR_INVALID_VALUE, "range");
        assert_eq!(peek(page, 4), [7; 4]);
    });
}

#[test]
fn a_card_may_lack_the_read_only_flag() {
    simulate_with(&[("SIM_CUDA_READ_ONLY", "0")], || {
        let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED;
        assert_eq!(get!(cuDeviceGetAttribute(attribute, 0)), 0);
        refused!(cuMemHostRegister_v2(pages(1), 4096, 8), CUDA_ERROR_NOT_SUPPORTED, "unsupported");
    });
}

#[test]
fn only_mapped_memory_has_a_device_pointer() {
    simulate(|| {
        let (plain, mapped, combined) = (get!(cuMemHostAlloc(8, 0)), pinned(8), get!(cuMemHostAlloc(8, 7)));
        refused!(cuMemHostGetDevicePointer_v2(&mut 0, plain, 0), CUDA_ERROR_INVALID_VALUE, "argument");
        assert_eq!(get!(cuMemHostGetDevicePointer_v2(mapped, 0)), mapped as u64);
        assert_ne!(get!(cuMemHostGetDevicePointer_v2(combined, 0)), combined as u64);
    });
}
