//! The kernel calls that Mesa's no-op DRM shims lack.
//!
//! Those shims let a hardware driver start with no GPU. It reports the card's real limits and memory types, and it
//! records, compiles and submits. Nothing executes. This library is loaded ahead of the shim, and answers these calls:
//!
//! | Calls | Behaviour |
//! | --- | --- |
//! | Sync objects | Binary ones and timelines, with export and import. Work ends when it is submitted, unless a test holds it |
//! | Buffers | They are counted, and their memory is freed when they are closed |
//! | Host imports, on amdgpu and i915 | A buffer that stands for the pages |
//! | dma-bufs | Export, as a file of the buffer's size, and import |
//! | All of i915 that ANV needs | Mesa has no Intel shim in Debian, so amdgpu's provides the device file |
//!
//! | Variable | Value |
//! | --- | --- |
//! | `SIM_DRM_DRIVER` | The kernel driver: `amdgpu`, `i915`, `nouveau`, `msm` or `asahi` |
//! | `SIM_DRM_RESIZED_BAR` | `1` gives the host all of an amdgpu card's memory |
//! | `SIM_DRM_PACKETS` | `1` counts the cache flushes in amdgpu's command buffers |
//!
//! A test finds `simDrmCalls`, `simDrmLive` and `simDrmHold` among the process's own symbols.

#![cfg(target_os = "linux")]

mod amdgpu;
mod buffers;
mod call;
mod entry;
mod i915;
mod kernel;
mod others;
mod packets;
mod pages;
mod sync;
