//! The requests of nouveau, msm and asahi, for NVK, Turnip and Honeykrisp.

use crate::buffers::Buffer;
use crate::call::{Call, DRIVER_BASE, Result, array};
use crate::kernel::{Driver, Kernel};

const NOUVEAU_BIND: u8 = 0x11;
const NOUVEAU_EXECUTE: u8 = 0x12;
/// The shim answers with zeros, which NVK divides by. A kernel may lack this request.
const NOUVEAU_DEPTH_CULLING: u8 = 0x13;
const NOUVEAU_CREATE: u8 = 0x40;
const NOUVEAU_DESCRIBE: u8 = 0x44;
const MSM_PARAMETER: u8 = 0x00;
const MSM_CREATE: u8 = 0x02;
const MSM_DESCRIBE: u8 = 0x03;
const MSM_SUBMIT: u8 = 0x06;
const ASAHI_CREATE: u8 = 0x05;
const ASAHI_MAP: u8 = 0x06;
const ASAHI_SUBMIT: u8 = 0x0a;

/// What msm can be asked about a buffer.
const MSM_OFFSET: u32 = 0;
const MSM_ADDRESS: u32 = 1;

/// A sync object and a point, as nouveau and asahi name them.
#[repr(C)]
struct Signal {
    _kind: u32,
    handle: u32,
    point: u64,
}

/// A submission or a change of mappings.
#[repr(C)]
struct NouveauWork {
    _counts: [u32; 3],
    signal_count: u32,
    _waits: u64,
    signals: u64,
}

#[repr(C)]
struct NouveauBuffer {
    handle: u32,
    domain: u32,
    size: u64,
    _address: u64,
    offset: u64,
}

/// A question about a buffer, as msm and asahi take it.
#[repr(C)]
struct Question {
    handle: u32,
    kind: u32,
    answer: u64,
}

#[repr(C)]
struct MsmCreate {
    size: u64,
    _flags: u32,
    handle: u32,
}

#[repr(C)]
struct MsmSubmit {
    _flags: u32,
    number: u32,
    _commands_and_waits: [u64; 5],
    signals: u64,
    _wait_count: u32,
    signal_count: u32,
}

#[repr(C)]
struct MsmSignal {
    handle: u32,
    point: u64,
}

#[repr(C)]
struct AsahiCreate {
    size: u64,
    _flags_and_address_space: [u32; 2],
    handle: u32,
}

#[repr(C)]
struct AsahiSubmit {
    /// The waits, and then the signals.
    objects: u64,
    _commands_and_queue: [u64; 2],
    wait_count: u32,
    signal_count: u32,
}

pub(crate) fn answer(kernel: &mut Kernel, driver: Driver, call: Call) -> Result {
    let pair = |signal: &Signal| (signal.handle, signal.point);
    let sized = |size: u64| Buffer { size, ..Buffer::default() };
    // SAFETY: each argument has the type that the kernel's header gives its request, and points to what it says.
    unsafe {
        match (driver, call.number() - DRIVER_BASE) {
            (Driver::Nouveau, number @ (NOUVEAU_BIND | NOUVEAU_EXECUTE)) => {
                let &mut NouveauWork { signal_count, signals, .. } = call.argument();
                let mut signals = array::<Signal>(signals, signal_count).iter().map(pair);
                return match number {
                    NOUVEAU_EXECUTE => kernel.submit(signals),
                    _ => signals.try_for_each(|(handle, point)| kernel.sync.signal_after_work(handle, point)),
                };
            }
            (Driver::Nouveau, NOUVEAU_DEPTH_CULLING) => return Err(libc::ENOTTY),
            (Driver::Msm, MSM_SUBMIT) => {
                let MsmSubmit { number, signals, signal_count, .. } = call.argument();
                *number = kernel.counts.get("submissions").map_or(1, |count| *count as u32 + 1);
                return kernel.submit(
                    array::<MsmSignal>(*signals, *signal_count).iter().map(|it| (it.handle, it.point)),
                );
            }
            (Driver::Asahi, ASAHI_SUBMIT) => {
                let &mut AsahiSubmit { objects, wait_count, signal_count, .. } = call.argument();
                let objects = array::<Signal>(objects, wait_count + signal_count);
                return kernel.submit(objects[wait_count as usize..].iter().map(pair));
            }
            (Driver::Nouveau, number @ (NOUVEAU_CREATE | NOUVEAU_DESCRIBE)) => {
                let NouveauBuffer { handle, domain, size, offset, .. } = call.argument();
                if number == NOUVEAU_CREATE {
                    *handle = kernel
                        .create_buffer(call, Buffer { placement: [(*domain).into(), 0], ..sized(*size) });
                }
                let buffer = kernel.buffers.get(call, *handle)?;
                (*domain, *size, *offset) = (buffer.placement[0] as u32, buffer.size, buffer.offset);
            }
            // The shim lacks these optional parameters too, but says so on standard error.
            (Driver::Msm, MSM_PARAMETER) if let [_, 16 | 18 | 19 | 21] = call.argument::<[u32; 2]>() => {
                return Err(libc::EINVAL);
            }
            (Driver::Msm, MSM_CREATE) => {
                let MsmCreate { size, handle, .. } = call.argument();
                *handle = kernel.create_buffer(call, sized(*size));
            }
            (Driver::Asahi, ASAHI_CREATE) => {
                let AsahiCreate { size, handle, .. } = call.argument();
                *handle = kernel.create_buffer(call, sized(*size));
            }
            (Driver::Msm, MSM_DESCRIBE) | (Driver::Asahi, ASAHI_MAP) => {
                // An offset is unique, so it serves as the GPU's address too.
                if let Question { handle, kind: MSM_OFFSET | MSM_ADDRESS, answer } = call.argument() {
                    *answer = kernel.buffers.get(call, *handle)?.offset;
                }
            }
            _ => call.pass_on()?,
        }
    }
    Ok(())
}
