//! The GPUs' clock. Its rate and origin differ from the system's, so untranslated ticks are plainly wrong.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::ledger::{Out, export, put};

const NANOSECONDS_PER_TICK: u64 = 10;
const ORIGIN: u64 = 1 << 50;

/// The time in ticks. No two readings are equal.
pub(crate) fn ticks() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable. This is the clock that ROCr 6 reads for the system's time.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    let now = ORIGIN + (time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64) / NANOSECONDS_PER_TICK;
    LAST.update(Relaxed, Relaxed, |last| now.max(last + 1)).saturating_add(1).max(now)
}

#[repr(C, packed(4))]
struct ClockCounters {
    gpu: u64,
    cpu: u64,
    system: u64,
    system_frequency: u64,
}

/// The start of libdrm's `amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    unused: [u32; 18],
    counter_kilohertz: u32,
}

export! {
    fn hsaKmtGetClockCounters(_node: u32, out: Out<ClockCounters>) {
        let gpu = ticks();
        let system = (gpu - ORIGIN) * NANOSECONDS_PER_TICK;
        put(out, ClockCounters { gpu, cpu: system, system, system_frequency: 1_000_000_000 })
    }

    fn hsaKmtGetAMDGPUDeviceHandle(node: u32, handle: Out<usize>) {
        put(handle, node as usize)
    }

    fn amdgpu_query_gpu_info(_handle: usize, out: Out<GpuInfo>) {
        put(out, GpuInfo { unused: [0; 18], counter_kilohertz: (1_000_000 / NANOSECONDS_PER_TICK) as u32 })
    }
}
