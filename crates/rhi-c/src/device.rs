//! Adapters and devices.

use std::ffi::{CString, c_char, c_void};

use crossrhi::{AdapterInfo, AdapterKind, Device, DeviceDesc, Result};

use crate::argument::{Growing, Text, answer, c_string, descriptor, required};
use crate::handle::create;
use crate::status::{RhiStatus, call};

/// An open adapter: the maker of buffers, lists and streams.
pub struct RhiDevice(pub(crate) Device, [CString; 4]);

impl RhiDevice {
    pub(crate) fn new(device: Device) -> Self {
        let texts = texts(device.selector(), device.info());
        Self(device, texts)
    }
}

/// The sort of hardware behind an adapter.
#[repr(u32)]
pub enum RhiAdapterKind {
    Other = 0,
    Discrete = 1,
    Integrated = 2,
    /// A Vulkan driver that runs on the CPU.
    Software = 3,
    Cpu = 4,
}

/// Kernels can use `f16`.
pub const RHI_FEATURE_FLOAT16: u64 = 1;
/// Kernels can use `f64`.
pub const RHI_FEATURE_FLOAT64: u64 = 2;
/// Kernels can use `i64` and `u64`.
pub const RHI_FEATURE_INT64: u64 = 4;
/// Kernels can use subgroup operations.
pub const RHI_FEATURE_SUBGROUPS: u64 = 8;
/// The device can work on lent host memory.
pub const RHI_FEATURE_PINNING: u64 = 16;
/// `rhi_buffer_address` works.
pub const RHI_FEATURE_BUFFER_ADDRESSES: u64 = 32;
/// A dispatch can take its grid from a buffer.
pub const RHI_FEATURE_INDIRECT_DISPATCH: u64 = 64;

/// An adapter's identity, features and limits.
#[repr(C)]
pub struct RhiAdapterInfo {
    struct_size: usize,
    /// What `rhi_device_open` takes, such as "vulkan:0".
    selector: *const c_char,
    /// "cpu", "vulkan", "cuda" or "hsa".
    backend: *const c_char,
    name: *const c_char,
    driver: *const c_char,
    /// `RHI_FEATURE_` bits.
    features: u64,
    max_buffer_size: u64,
    max_binding_size: u64,
    /// A slice that a kernel binds starts at a multiple of this, which is at most 256.
    binding_alignment: u64,
    max_groups: [u32; 3],
    kind: RhiAdapterKind,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiAdapterInfo {}

fn texts(selector: &str, info: &AdapterInfo) -> [CString; 4] {
    [selector, info.backend, &info.name, &info.driver].map(c_string)
}

fn describe(info: &AdapterInfo, texts: &[CString; 4]) -> RhiAdapterInfo {
    let ([selector, backend, name, driver], has) =
        (texts.each_ref().map(|text| text.as_ptr()), &info.features);
    let features = [
        (has.float16, RHI_FEATURE_FLOAT16),
        (has.float64, RHI_FEATURE_FLOAT64),
        (has.int64, RHI_FEATURE_INT64),
        (has.subgroups, RHI_FEATURE_SUBGROUPS),
        (has.pinning, RHI_FEATURE_PINNING),
        (has.buffer_addresses, RHI_FEATURE_BUFFER_ADDRESSES),
        (has.indirect_dispatch, RHI_FEATURE_INDIRECT_DISPATCH),
    ];
    RhiAdapterInfo {
        struct_size: size_of::<RhiAdapterInfo>(),
        selector,
        backend,
        name,
        driver,
        features: features.into_iter().filter_map(|(has, bit)| has.then_some(bit)).sum(),
        max_buffer_size: info.limits.max_buffer_size,
        max_binding_size: info.limits.max_binding_size,
        binding_alignment: info.limits.binding_alignment,
        max_groups: info.limits.max_groups,
        kind: match info.kind {
            AdapterKind::Discrete => RhiAdapterKind::Discrete,
            AdapterKind::Integrated => RhiAdapterKind::Integrated,
            AdapterKind::Software => RhiAdapterKind::Software,
            AdapterKind::Cpu => RhiAdapterKind::Cpu,
            _ => RhiAdapterKind::Other,
        },
    }
}

/// A device's bounds on memory and work. Each 0 takes the default.
#[repr(C)]
pub struct RhiDeviceDesc {
    struct_size: usize,
    /// Bytes of staging memory: 64 MiB.
    staging_limit: u64,
    /// Bytes of uploads that wait for an event: 1 GiB.
    spill_limit: u64,
    /// Bytes of freed buffers that are kept for reuse: 64 MiB. With 1, none is.
    cache_limit: u64,
    /// Unfinished submissions of one stream: 1,024.
    in_flight_limit: usize,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiDeviceDesc {}

impl RhiDeviceDesc {
    /// # Safety
    /// `desc` is null or a descriptor.
    pub(crate) unsafe fn read(desc: *const Self) -> Result<DeviceDesc> {
        fn unless_zero<T: Default + PartialEq>(
            desc: DeviceDesc,
            value: T,
            set: fn(DeviceDesc, T) -> DeviceDesc,
        ) -> DeviceDesc {
            if value == T::default() { desc } else { set(desc, value) }
        }
        // SAFETY: the caller vouches for the descriptor.
        let theirs = unsafe { descriptor(desc) }?;
        let ours = unless_zero(DeviceDesc::new(), theirs.staging_limit, DeviceDesc::staging_limit);
        let ours = unless_zero(ours, theirs.spill_limit, DeviceDesc::spill_limit);
        let ours = unless_zero(ours, theirs.cache_limit, DeviceDesc::cache_limit);
        Ok(unless_zero(ours, theirs.in_flight_limit, DeviceDesc::in_flight_limit))
    }
}

/// Gets one adapter's description, which is valid during the call.
pub type RhiAdapterFn = Option<unsafe extern "C" fn(info: *const RhiAdapterInfo, user: *mut c_void)>;

/// Calls `visit` on this thread for each adapter that can be used, best first.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_enumerate_adapters(visit: RhiAdapterFn, user: *mut c_void) -> RhiStatus {
    call(|| {
        let visit = required(visit, "visit")?;
        for adapter in crossrhi::adapters() {
            let texts = texts(adapter.selector(), adapter.info());
            // SAFETY: C vouches for the callback.
            unsafe { visit(&describe(adapter.info(), &texts), user) };
        }
        Ok(())
    })
}

/// Opens a device of its own. `selector` is "auto" or BACKEND[:INDEX][+OPTION...], such as "cuda:1". `desc` may be null.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_device_open(
    selector: Text,
    desc: *const RhiDeviceDesc,
    out: Option<&mut *mut RhiDevice>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { RhiDeviceDesc::read(desc) }?;
            crossrhi::open_with(selector.get("selector")?, &desc).map(RhiDevice::new)
        })
    })
}

/// Describes a device. Set `out->struct_size` first.
///
/// Ownership: the texts are valid while this handle is. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_device_info(device: Option<&RhiDevice>, out: *mut RhiAdapterInfo) -> RhiStatus {
    call(|| {
        let RhiDevice(device, texts) = required(device, "device")?;
        // SAFETY: C vouches for the structure.
        unsafe { answer(out, describe(device.info(), texts)) }
    })
}

/// Blocks until all work so far has ended, and until the release callbacks that are due have run. It fails only if the device is lost.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_device_wait_idle(device: Option<&RhiDevice>) -> RhiStatus {
    call(|| required(device, "device")?.0.wait_idle())
}

/// Frees the memory that is only kept for reuse.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_device_trim(device: Option<&RhiDevice>) -> RhiStatus {
    call(|| {
        required(device, "device")?.0.trim();
        Ok(())
    })
}
