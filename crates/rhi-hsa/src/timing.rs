//! The times of scopes, which the GPU writes into the signals of their first and last work.

use parking_lot::Mutex;
use rhi_core::Result;

use crate::agent::Gpu;
use crate::copy::Copy;
use crate::runtime::{call, fetch};
use crate::signal::Signal;
use crate::sys::{hsa_amd_profiling_async_copy_time_t, hsa_amd_profiling_dispatch_time_t};

/// The signal of a packet or of a copy.
#[derive(Clone)]
pub(crate) enum Stamp {
    Packet(Signal),
    Copy(Signal),
}

/// Where a scope opens or closes.
pub(crate) enum Mark {
    StartOf(Stamp),
    EndOf(Stamp),
}

impl Stamp {
    /// The start and the end, in ticks.
    fn read(&self, gpu: &Gpu) -> Result<[u64; 2]> {
        // SAFETY: the signal is alive, and each answer has the function's type.
        unsafe {
            match self {
                Self::Packet(signal) => {
                    fetch!(gpu.runtime, hsa_amd_profiling_get_dispatch_time(gpu.raw, signal.raw()))
                        .map(|time: hsa_amd_profiling_dispatch_time_t| [time.start, time.end])
                }
                Self::Copy(signal) => {
                    fetch!(gpu.runtime, hsa_amd_profiling_get_async_copy_time(signal.raw()))
                        .map(|time: hsa_amd_profiling_async_copy_time_t| [time.start, time.end])
                }
            }
        }
    }
}

/// The times of one submission's marks, whose work has ended, in nanoseconds.
pub(crate) fn read(gpu: &Gpu, marks: &[Mark]) -> Result<Vec<u64>> {
    let mut latest = 0;
    let time = |mark: &Mark| {
        let ticks = match mark {
            Mark::StartOf(stamp) => stamp.read(gpu)?[0],
            Mark::EndOf(stamp) => stamp.read(gpu)?[1],
        };
        // The marks happened in this order, but ROCr may adjust its clock between two of them.
        latest = ticks.max(latest);
        Ok((u128::from(latest) * 1_000_000_000 / u128::from(gpu.ticks_per_second)) as u64)
    };
    marks.iter().map(time).collect()
}

/// Turns on the timing of copies, which is for the whole process and stays on.
///
/// ROCr makes its copy kernels' queues at first use, and turns timing on only in those that exist. So the
/// first timed copy of each class is held at a gate, until timing has been turned on once more.
#[derive(Default)]
pub(crate) struct CopyClock(Mutex<Vec<CopyClass>>);

/// The agents and the order of magnitude, by which ROCr chooses a queue.
type CopyClass = ([u64; 2], Option<u32>);

impl CopyClock {
    /// Has `start` start `copy`, given a gate to wait for if it needs one.
    pub(crate) fn time(
        &self,
        gpu: &Gpu,
        copy: &Copy,
        gate: impl FnOnce() -> Result<Signal>,
        start: impl FnOnce(Option<&Signal>) -> Result<bool>,
    ) -> Result<bool> {
        let class = (copy.agents(gpu).map(|agent| agent.handle), copy.linear_len().map(u64::ilog2));
        if self.0.lock().contains(&class) {
            return start(None);
        }
        // SAFETY: it only sets flags.
        let enable = || unsafe { call!(gpu.runtime, hsa_amd_profiling_async_copy_enable(true)) };
        let gate = enable().and_then(|()| gate())?;
        let started = start(Some(&gate))?;
        match enable() {
            Ok(()) => self.0.lock().push(class),
            Err(error) => tracing::warn!("{error}"),
        }
        gate.force();
        Ok(started)
    }
}
