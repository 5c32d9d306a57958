//! Working inside an application that uses ROCr itself. A handle is the `handle` field of ROCr's struct.

mod command;
mod wrap;

use std::sync::Arc;

use rhi_core::backend::{Release, adopt_device, driver_call, native_device, native_queue, observe};
use rhi_core::{Device, DeviceDesc, Result, Stream, ensure};

pub(crate) use self::command::Native;
pub use self::command::{Recording, ReleaseSignal, acquire, record, record_fallible, release};
pub use self::wrap::wrap;
use crate::adapter::HsaAdapter;
use crate::agent::{Agents, Gpu};
use crate::device::HsaDevice;
use crate::runtime::Runtime;
use crate::stream::HsaQueue;
use crate::sys::hsa_agent_t;

/// The application's agent, for [`adopt`].
#[derive(Debug)]
#[must_use]
pub struct AdoptDesc {
    agent: u64,
    device: DeviceDesc,
    release: Release,
}

impl AdoptDesc {
    /// The GPU whose `hsa_agent_t` is `agent`.
    pub fn new(agent: u64) -> Self {
        Self { agent, device: DeviceDesc::new(), release: Release::default() }
    }

    /// Sets the device's limits.
    pub fn device(mut self, desc: DeviceDesc) -> Self {
        self.device = desc;
        self
    }

    /// Has `callback` called once, on any thread, when CrossRHI has finished with the agent or has refused it.
    pub fn on_release(mut self, callback: impl FnOnce() + Send + 'static) -> Self {
        self.release = Release::new(callback);
        self
    }
}

/// Makes a device on the application's agent. It holds a reference of its own to ROCr, so the application
/// may shut down its own at any time.
///
/// # Safety
/// The application has loaded the same `libhsa-runtime64.so.1`, and calls `hsa_shut_down` no more often than
/// it has called `hsa_init`.
pub unsafe fn adopt(desc: AdoptDesc) -> Result<Device> {
    let AdoptDesc { agent, device, release } = desc;
    let adopt = || {
        let runtime = Runtime::get()?;
        let agents = Agents::find(&runtime)?;
        // A handle is an address, so ROCr must not see one that it has not given out.
        ensure!(agents.gpus.iter().any(|gpu| gpu.handle == agent), InvalidUsage, "it is none of ROCr's GPUs");
        let gpu = Arc::new(Gpu {
            _adoption: release,
            ..Gpu::query(&runtime, hsa_agent_t { handle: agent }, &agents)?
        });
        // SAFETY: both are of the one GPU.
        unsafe {
            adopt_device(Arc::new(HsaAdapter(gpu.clone())), Box::new(HsaDevice::new(&gpu, false)), &device)
        }
    };
    adopt().map_err(|error| error.context(format_args!("adopt the agent {agent:#x}")))
}

/// ROCr's objects behind a device. They are valid while it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceHandles {
    /// The GPU's `hsa_agent_t`.
    pub agent: u64,
    /// The `hsa_agent_t` of the CPU nearest to it.
    pub host_agent: u64,
    /// The `hsa_amd_memory_pool_t` of [`Memory::Device`](rhi_core::Memory).
    pub device_pool: u64,
    /// That of the nearest CPU's fine-grained memory.
    pub host_pool: u64,
    /// That of kernel arguments.
    pub kernarg_pool: u64,
}

/// The handles of `device`. A buffer's is its [address](rhi_core::Buffer::address).
pub fn device_handles(device: &Device) -> Result<DeviceHandles> {
    let gpu = &native_device::<HsaDevice>(device)?.context.gpu;
    Ok(DeviceHandles {
        agent: gpu.raw.handle,
        host_agent: gpu.host.owner.handle,
        device_pool: gpu.local.raw.handle,
        host_pool: gpu.fine_host.raw.handle,
        kernarg_pool: gpu.kernarg.raw.handle,
    })
}

/// The `hsa_queue_t` in which `stream`'s kernels run, valid while the stream lives. It takes packets from
/// several threads, and other streams of the device may use it too. Copies do not go through it.
pub fn stream_handle(stream: &Stream) -> Result<u64> {
    let queue: &HsaQueue = native_queue(stream)?;
    let ring = driver_call().and_then(|_call| queue.ring());
    observe(stream.device(), ring.map(|ring| ring.raw().expose_provenance() as u64))
}
