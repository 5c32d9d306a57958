//! i915's own requests, for ANV. The GPU is Tiger Lake's Iris Xe.

#![allow(non_snake_case)]

use std::ffi::{c_int, c_void};

use crate::buffers::Buffer;
use crate::call::{Call, DRIVER_BASE, Result, array, next_function};
use crate::kernel::{DRIVER, Driver, Kernel};

/// The PCI vendor and device.
const PCI_ID: [u16; 2] = [0x8086, 0x9a49];
const ADDRESS_SPACE: u64 = 1 << 48;

const GET_PARAMETER: u8 = 0x06;
const CREATE: u8 = 0x1b;
const GET_APERTURE: u8 = 0x23;
const MAPPING_OFFSET: u8 = 0x24;
const EXECUTE: u8 = 0x29;
const CREATE_CONTEXT: u8 = 0x2d;
const USER_POINTER: u8 = 0x33;
const GET_CONTEXT_PARAMETER: u8 = 0x34;
const PERF_OPEN: u8 = 0x36;
const PERF_ADD_CONFIG: u8 = 0x37;
const QUERY: u8 = 0x39;
const CREATE_ADDRESS_SPACE: u8 = 0x3a;
const CREATE_EXTENDED: u8 = 0x3c;

const CONTEXT_ADDRESS_SPACE_SIZE: u64 = 3;
const EXECUTE_HAS_FENCES: u64 = 1 << 19;
const EXECUTE_HAS_EXTENSIONS: u64 = 1 << 21;
const FENCE_SIGNAL: u32 = 2;

#[repr(C)]
struct Version {
    _numbers: [c_int; 3],
    name_len: u64,
    name: u64,
}

#[repr(C)]
struct Parameter {
    name: c_int,
    value: u64,
}

#[repr(C)]
struct Create {
    size: u64,
    handle: u32,
}

#[repr(C)]
struct UserPointer {
    _address: u64,
    size: u64,
    _flags: u32,
    handle: u32,
}

#[repr(C)]
struct Queries {
    count: u32,
    items: u64,
}

#[repr(C)]
struct Query {
    kind: u64,
    /// The room for the answer, and then its length or a negative error.
    len: i32,
    answer: u64,
}

#[repr(C)]
struct Execute {
    _buffers: u64,
    _batch: [u32; 5],
    fence_count: u32,
    /// The fences, or else the extension that has them.
    fences: u64,
    flags: u64,
}

#[repr(C)]
struct TimelineFences {
    _header: [u64; 4],
    count: u64,
    fences: u64,
    points: u64,
}

/// libdrm's `drmDevice`, as far as the PCI identity.
#[repr(C)]
struct Device {
    _nodes_and_bus: [u64; 3],
    pci_id: *mut [u16; 2],
}

/// # Safety
/// libdrm has just made `device`, which is amdgpu's and so on PCI.
unsafe fn disguise(device: *mut Device) {
    if *DRIVER == Driver::I915 {
        // SAFETY: the caller's promise.
        unsafe { *(*device).pci_id = PCI_ID };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmGetDevices2(flags: u32, devices: *mut *mut Device, room: c_int) -> c_int {
    type Next = unsafe extern "C" fn(u32, *mut *mut Device, c_int) -> c_int;
    // SAFETY: the caller's arguments are passed on, and libdrm fills as many entries as it has room for.
    unsafe {
        let count = next_function::<Next>(c"drmGetDevices2")(flags, devices, room);
        let filled = array::<*mut Device>(devices.expose_provenance() as u64, count.min(room).max(0) as u32);
        filled.iter().for_each(|&device| disguise(device));
        count
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmGetDevice2(file: c_int, flags: u32, device: *mut *mut c_void) -> c_int {
    type Next = unsafe extern "C" fn(c_int, u32, *mut *mut c_void) -> c_int;
    // SAFETY: the caller's arguments are passed on, and on success there is a device.
    unsafe {
        let code = next_function::<Next>(c"drmGetDevice2")(file, flags, device);
        if code == 0 {
            disguise((*device).cast());
        }
        code
    }
}

pub(crate) fn version(call: Call) -> Result {
    call.pass_on()?;
    // SAFETY: that is the request's argument. libdrm asks for the length first, and then gives that much room.
    unsafe {
        let Version { name_len, name, .. } = call.argument();
        // The length stays that of "amdgpu", which the shim writes first.
        array::<u8>(*name, *name_len).iter_mut().zip(b"i915\0\0").for_each(|(to, from)| *to = *from);
    }
    Ok(())
}

pub(crate) fn answer(kernel: &mut Kernel, call: Call) -> Result {
    // SAFETY: each argument has the type that the kernel's header gives its request, and points to what it says.
    unsafe {
        match call.number() - DRIVER_BASE {
            GET_PARAMETER => {
                let &mut Parameter { name, value } = call.argument();
                array(value, 1u32)[0] = parameter(name)?;
            }
            QUERY => {
                let &mut Queries { count, items } = call.argument();
                for Query { kind, len, answer } in array(items, count) {
                    let words = query(*kind).unwrap_or_default();
                    array(*answer, (*len / 4).cast_unsigned())
                        .iter_mut()
                        .zip(&words)
                        .for_each(|(to, from)| *to = *from);
                    *len = if words.is_empty() { -libc::EINVAL } else { 4 * words.len() as i32 };
                }
            }
            CREATE | CREATE_EXTENDED => {
                let Create { size, handle } = call.argument();
                *handle = kernel.create_buffer(call, Buffer { size: *size, ..Buffer::default() });
            }
            USER_POINTER => {
                let UserPointer { size, handle, .. } = call.argument();
                *handle = kernel
                    .create_buffer(call, Buffer { size: *size, is_host_import: true, ..Buffer::default() });
            }
            MAPPING_OFFSET => {
                let [handle, offset] = call.argument::<[u64; 2]>();
                *offset = kernel.buffers.get(call, *handle as u32)?.offset;
            }
            CREATE_CONTEXT => *call.argument::<u32>() = 1,
            CREATE_ADDRESS_SPACE => call.argument::<[u32; 4]>()[3] = 1,
            GET_CONTEXT_PARAMETER => {
                let [_, name, value] = call.argument::<[u64; 3]>();
                *value = if *name == CONTEXT_ADDRESS_SPACE_SIZE { ADDRESS_SPACE } else { 0 };
            }
            GET_APERTURE => *call.argument() = [ADDRESS_SPACE; 2],
            EXECUTE => {
                let &mut Execute { fence_count, fences, flags, .. } = call.argument();
                let (fences, points): (&[[u32; 2]], &[u64]) = if flags & EXECUTE_HAS_EXTENSIONS != 0 {
                    let TimelineFences { count, fences, points, .. } = array(fences, 1u32)[0];
                    (array(fences, count), array(points, count))
                } else {
                    (array(fences, if flags & EXECUTE_HAS_FENCES != 0 { fence_count } else { 0 }), &[])
                };
                let signals = fences.iter().enumerate().filter(|(_, [_, flags])| flags & FENCE_SIGNAL != 0);
                kernel.submit(
                    signals.map(|(index, [handle, _])| (*handle, *points.get(index).unwrap_or(&0))),
                )?;
            }
            PERF_OPEN | PERF_ADD_CONFIG => return Err(libc::EINVAL),
            // The rest set what nothing here reads, or wait for a buffer, which is never busy.
            _ => {}
        }
    }
    Ok(())
}

fn parameter(name: c_int) -> Result<c_int> {
    const CHIPSET: c_int = 4;
    const MAPPING_VERSION: c_int = 40;
    const ISOLATED_ENGINES: c_int = 50;
    const TIMESTAMP_FREQUENCY: c_int = 51;
    const PERF_REVISION: c_int = 54;
    const PROTECTED_CONTENT: c_int = 58;
    Ok(match name {
        CHIPSET => PCI_ID[1].into(),
        MAPPING_VERSION => 4,
        ISOLATED_ENGINES => 0b1_1111,
        TIMESTAMP_FREQUENCY => 19_200_000,
        PERF_REVISION => 0,
        PROTECTED_CONTENT => return Err(libc::ENODEV),
        // The others ask whether the kernel has a feature.
        _ => 1,
    })
}

/// The answer to a query, in words.
fn query(kind: u64) -> Option<Vec<u32>> {
    const TOPOLOGY: u64 = 1;
    const ENGINES: u64 = 2;
    const MEMORY_REGIONS: u64 = 4;
    // Both lists start with their length and three reserved words.
    let list = |entries: &[&[u32]]| [vec![entries.len() as u32, 0, 0, 0], entries.concat()].concat();
    match kind {
        TOPOLOGY => {
            // One slice has 6 subslices of 16 units. Their masks start at bytes 1 and 2, with strides of 1 and 2.
            let header = [0u16, 1, 6, 16, 1, 1, 2, 2].map(u16::to_ne_bytes);
            let bytes = [header.as_flattened(), &[0b1, 0b11_1111], &[0xff; 12], &[0; 2]].concat();
            Some(bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect())
        }
        ENGINES => {
            let [render, mut copy] = [[0; 14]; 2];
            copy[0] = 1;
            Some(list(&[&render, &copy]))
        }
        MEMORY_REGIONS => {
            // System memory, of which the size and the free part are 16 GiB.
            let mut system = [0; 22];
            (system[3], system[5]) = (4, 4);
            Some(list(&[&system]))
        }
        _ => None,
    }
}
