//! Counting and failing the program's own calls to ROCr, most of which never reach the kernel's driver.
//!
//! With `HSA_TOOLS_LIB=libhsakmt.so.1`, ROCr hands this library the tables through which its functions are called.
//! Where the GPUs need executable arguments, it also makes ROCr take the flag that came with those GPUs.
//! The positions are those of `hsa_api_trace.h` in ROCr 6.1. Other releases' tables are left alone.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::allocate::EXECUTABLE;
use crate::driver::DRIVER;
use crate::ledger::{self, Status};

const HSA_STATUS_ERROR: u32 = 0x1000;
const HSA_STATUS_ERROR_OUT_OF_RESOURCES: u32 = 0x1008;

/// Each table starts with four numbers, of which the second is its size.
type Version = [u32; 4];
/// The size of 6.1's table of AMD's extensions.
const KNOWN_SIZE: u32 = 16 + 8 * 68;

#[repr(C)]
struct Tables {
    version: Version,
    core: *mut Version,
    amd: *mut Version,
}

/// Any function below. On x86-64, one whose arguments are all integers or pointers ignores those that it lacks.
type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u32;

macro_rules! interpose {
    ($table:expr; $($position:literal $name:ident)+) => {$({
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C" fn ours(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64, j: u64) -> u32 {
            match ledger::call(stringify!($name), || Ok(())) {
                // SAFETY: this is the function that the program has called, with the same arguments.
                0 => unsafe { std::mem::transmute::<usize, Function>(NEXT.load(Relaxed))(a, b, c, d, e, f, g, h, i, j) },
                code if code == Status::NoMemory as u32 => HSA_STATUS_ERROR_OUT_OF_RESOURCES,
                _ => HSA_STATUS_ERROR,
            }
        }
        // SAFETY: the functions follow the version, and nothing calls them while ROCr starts.
        NEXT.store(unsafe { $table.add(1).cast::<usize>().add($position).replace(ours as Function as usize) }, Relaxed);
    })+};
}

/// `hsa_amd_memory_pool_allocate`.
type Allocate = unsafe extern "C" fn(u64, usize, u32, *mut u64) -> u32;
const ALLOCATE_POSITION: usize = 13;
static ROCRS_ALLOCATE: AtomicUsize = AtomicUsize::new(0);

/// Allocates as ROCr does from 6.3 on, which has `HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG`.
unsafe extern "C" fn allocate(pool: u64, size: usize, flags: u32, start: *mut u64) -> u32 {
    const FLAG: u32 = 1 << 2;
    // SAFETY: this is the function that the program has called. On success it has written the address.
    unsafe {
        let status = std::mem::transmute::<usize, Allocate>(ROCRS_ALLOCATE.load(Relaxed))(
            pool,
            size,
            flags & !FLAG,
            start,
        );
        if status == 0 && flags & FLAG != 0 {
            DRIVER.lock().memory.allocations.entry(*start).and_modify(|made| made.flags |= EXECUTABLE);
        }
        status
    }
}

#[unsafe(no_mangle)]
#[allow(non_snake_case)]
unsafe extern "C" fn OnLoad(tables: &Tables, _runtime: u64, _failed: u64, _names: *const *const u8) -> bool {
    // SAFETY: ROCr's tables are alive.
    if unsafe { (*tables.amd)[1] } != KNOWN_SIZE {
        return true;
    }
    if DRIVER.lock().config.executable_arguments {
        // SAFETY: the functions follow the version, and nothing calls them while ROCr starts.
        let theirs = unsafe {
            tables.amd.add(1).cast::<usize>().add(ALLOCATE_POSITION).replace(allocate as Allocate as usize)
        };
        ROCRS_ALLOCATE.store(theirs, Relaxed);
    }
    interpose! { tables.core;
        2 hsa_system_get_info
        5 hsa_iterate_agents
        6 hsa_agent_get_info
        7 hsa_queue_create
        38 hsa_signal_destroy
        84 hsa_executable_destroy
        86 hsa_executable_freeze
        93 hsa_executable_symbol_get_info
        108 hsa_agent_iterate_isas
        109 hsa_isa_get_info_alt
        116 hsa_code_object_reader_create_from_memory
        117 hsa_code_object_reader_destroy
        118 hsa_executable_create_alt
        120 hsa_executable_load_agent_code_object
        122 hsa_executable_get_symbol_by_name
    }
    interpose! { tables.amd;
        2 hsa_amd_profiling_set_profiler_enabled
        3 hsa_amd_profiling_async_copy_enable
        4 hsa_amd_profiling_get_dispatch_time
        5 hsa_amd_profiling_get_async_copy_time
        10 hsa_amd_queue_cu_set_mask
        11 hsa_amd_memory_pool_get_info
        12 hsa_amd_agent_iterate_memory_pools
        13 hsa_amd_memory_pool_allocate
        14 hsa_amd_memory_pool_free
        15 hsa_amd_memory_async_copy
        18 hsa_amd_agent_memory_pool_get_info
        19 hsa_amd_agents_allow_access
        23 hsa_amd_memory_unlock
        25 hsa_amd_interop_map_buffer
        26 hsa_amd_interop_unmap_buffer
        28 hsa_amd_pointer_info
        33 hsa_amd_signal_create
        39 hsa_amd_queue_set_priority
        40 hsa_amd_memory_async_copy_rect
        42 hsa_amd_memory_lock_to_pool
        53 hsa_amd_portable_export_dmabuf
    }
    true
}
