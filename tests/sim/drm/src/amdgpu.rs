//! amdgpu's own requests, for RADV.

use std::sync::LazyLock;

use crate::buffers::Buffer;
use crate::call::{Call, DRIVER_BASE, Result, array};
use crate::kernel::{Kernel, is_set};
use crate::packets;

const GEM_CREATE: u8 = 0x00;
const GEM_MMAP: u8 = 0x01;
const CS: u8 = 0x04;
const INFO: u8 = 0x05;
const GEM_VA: u8 = 0x08;
const GEM_OP: u8 = 0x10;
const GEM_USERPTR: u8 = 0x11;

const DOMAIN_GTT: u64 = 2;
const NO_CPU_ACCESS: u64 = 2;
const OP_GET_CREATE_INFO: u32 = 0;
const INFO_MEMORY: u32 = 0x19;
const VA_MAP: u32 = 1;
const VA_REPLACE: u32 = 4;

const CHUNK_IB: u32 = 1;
const CHUNK_SYNCOBJ_OUT: u32 = 5;
const CHUNK_TIMELINE_SIGNAL: u32 = 9;

static COUNTS_PACKETS: LazyLock<bool> = LazyLock::new(|| is_set("SIM_DRM_PACKETS"));

/// The kernel overwrites the size with the new handle.
#[repr(C)]
struct Create {
    size: u64,
    alignment: u64,
    placement: [u64; 2],
}

#[repr(C)]
struct UserPointer {
    _address: u64,
    size: u64,
    _flags: u32,
    handle: u32,
}

#[repr(C)]
struct Operation {
    handle: u32,
    operation: u32,
    value: u64,
}

#[repr(C)]
struct Info {
    answer: u64,
    _size: u32,
    query: u32,
}

#[repr(C)]
struct Mapping {
    handle: u32,
    _padding: u32,
    operation: u32,
    _flags: u32,
    address: u64,
    offset: u64,
}

/// The kernel overwrites the first field with the submission's number.
#[repr(C)]
struct Submission {
    number: u64,
    chunk_count: u32,
    _flags: u32,
    chunks: u64,
}

#[repr(C)]
struct Chunk {
    kind: u32,
    words: u32,
    data: u64,
}

#[repr(C)]
struct CommandBuffer {
    _flags: [u32; 2],
    address: u64,
    bytes: u32,
}

#[repr(C)]
struct Signal {
    handle: u32,
    _flags: u32,
    point: u64,
}

pub(crate) fn answer(kernel: &mut Kernel, call: Call) -> Result {
    // SAFETY: each argument has the type that the kernel's header gives its request, and points to what it says.
    unsafe {
        match call.number() - DRIVER_BASE {
            GEM_CREATE => {
                let &mut Create { size, placement, .. } = call.argument();
                kernel.count("unmappable bytes", if placement[1] & NO_CPU_ACCESS != 0 { size } else { 0 });
                *call.argument::<u64>() =
                    kernel.create_buffer(call, Buffer { size, placement, ..Buffer::default() }).into();
            }
            GEM_MMAP => *call.argument::<u64>() = kernel.buffers.get(call, *call.argument())?.offset,
            GEM_USERPTR => {
                let UserPointer { size, handle, .. } = call.argument();
                let buffer =
                    Buffer { size: *size, placement: [DOMAIN_GTT, 0], is_host_import: true, offset: 0 };
                *handle = kernel.create_buffer(call, buffer);
            }
            GEM_OP => {
                if let &mut Operation { handle, operation: OP_GET_CREATE_INFO, value } = call.argument() {
                    let Buffer { size, placement, .. } = kernel.buffers.get(call, handle)?;
                    array(value, 1u32)[0] = Create { size, alignment: 4096, placement };
                }
            }
            INFO => {
                call.pass_on()?;
                if let &mut Info { answer, query: INFO_MEMORY, .. } = call.argument()
                    && is_set("SIM_DRM_RESIZED_BAR")
                {
                    // The first heap is the card's memory, and the second is the part that the host sees.
                    array::<[u64; 4]>(answer, 2u32).copy_within(..1, 1);
                }
            }
            GEM_VA if *COUNTS_PACKETS => {
                if let &mut Mapping { handle, operation: VA_MAP | VA_REPLACE, address, offset: 0, .. } =
                    call.argument()
                {
                    kernel.mappings.add(address, handle);
                }
            }
            CS => submit(kernel, call)?,
            _ => call.pass_on()?,
        }
    }
    Ok(())
}

/// # Safety
/// The call is a submission.
unsafe fn submit(kernel: &mut Kernel, call: Call) -> Result {
    let mut signals = Vec::new();
    // SAFETY: a submission points to its chunks, and each chunk to data of its kind.
    unsafe {
        let Submission { number, chunk_count, chunks, .. } = call.argument();
        for &chunk in &*array::<u64>(*chunks, *chunk_count) {
            let Chunk { kind, words, data } = array(chunk, 1u32)[0];
            match kind {
                CHUNK_IB if *COUNTS_PACKETS => {
                    let CommandBuffer { address, bytes, .. } = array(data, 1u32)[0];
                    packets::count(kernel, call, address, bytes / 4)?;
                }
                CHUNK_SYNCOBJ_OUT => {
                    signals.extend(array::<u32>(data, words).iter().map(|&handle| (handle, 0)))
                }
                CHUNK_TIMELINE_SIGNAL => {
                    signals.extend(array::<Signal>(data, words / 4).iter().map(|it| (it.handle, it.point)));
                }
                _ => {}
            }
        }
        *number = kernel.counts.get("submissions").map_or(1, |count| count + 1);
    }
    kernel.submit(signals)
}
