//! ROCr, called directly, with one signal, one queue and nothing tracked.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{hint, ptr, slice};

use anyhow::{Context, Result, ensure};
use crossrhi::Device;
use crossrhi::hsa::{self, DeviceHandles};

use super::rocr::*;
use super::{ADD_ONE, BLOCK, Batch, HSA_SUITE, before_launches};
use crate::race::Contender;

/// Calls a function of ROCr. It needs an `unsafe` block around it.
macro_rules! call {
    ($gpu:expr, $name:ident($($argument:expr),*)) => {{
        let status = $gpu.rocr.$name($($argument),*);
        ensure!(status == hsa_status_t::HSA_STATUS_SUCCESS, "{} failed with {:#x}", stringify!($name), status.0);
    }};
}

/// The agents and pools that CrossRHI has chosen, so that both use the same. Its device keeps ROCr running.
pub struct Gpu {
    rocr: Rocr,
    handles: DeviceHandles,
    signal: hsa_signal_t,
    device: Device,
}

impl Gpu {
    pub fn new(device: &Device) -> Result<Self> {
        // SAFETY: the library is loaded and running.
        let rocr = unsafe { Rocr::new("libhsa-runtime64.so.1")? };
        let (handles, signal) = (hsa::device_handles(device)?, hsa_signal_t::default());
        let mut gpu = Self { rocr, handles, signal, device: device.clone() };
        // SAFETY: the pointer is to a field.
        unsafe { call!(gpu, hsa_amd_signal_create(0, 0, ptr::null(), 0, &mut gpu.signal)) };
        Ok(gpu)
    }

    fn agent(&self) -> hsa_agent_t {
        hsa_agent_t { handle: self.handles.agent }
    }

    fn allocate(&self, pool: u64, size: usize) -> Result<Memory<'_>> {
        let mut memory = Memory { gpu: self, start: ptr::null_mut(), size };
        // SAFETY: the pointers are to locals, and then to the new allocation.
        unsafe {
            call!(
                self,
                hsa_amd_memory_pool_allocate(
                    hsa_amd_memory_pool_t { handle: pool },
                    size,
                    0,
                    &mut memory.start
                )
            );
            call!(self, hsa_amd_agents_allow_access(1, &self.agent(), ptr::null(), memory.start));
        }
        Ok(memory)
    }

    /// Readies the signal for the next work.
    fn arm(&self) -> hsa_signal_t {
        // SAFETY: the signal is alive, and its last work has ended.
        unsafe { self.rocr.hsa_signal_silent_store_relaxed(self.signal, 1) };
        self.signal
    }

    fn wait(&self) {
        let (below, blocked) =
            (hsa_signal_condition_t::HSA_SIGNAL_CONDITION_LT, hsa_wait_state_t::HSA_WAIT_STATE_BLOCKED);
        // SAFETY: the signal is alive.
        while unsafe { self.rocr.hsa_signal_wait_scacquire(self.signal, below, 1, u64::MAX, blocked) } > 0 {}
    }

    /// Copies all of `device` from or to `host`, and waits.
    ///
    /// # Safety
    /// The GPU reaches as many bytes at `host`.
    unsafe fn copy(&self, to_device: bool, device: &Memory<'_>, host: *mut c_void) -> Result<()> {
        let mut ends =
            [(host, hsa_agent_t { handle: self.handles.host_agent }), (device.start, self.agent())];
        ends.rotate_left(usize::from(!to_device));
        let [(src, from), (dst, to)] = ends;
        // SAFETY: the caller vouches for one end, and the other is borrowed.
        unsafe {
            call!(
                self,
                hsa_amd_memory_async_copy(dst, to, src, from, device.size, 0, ptr::null(), self.arm())
            )
        };
        self.wait();
        Ok(())
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: all that used the signal has borrowed `self`.
        unsafe { self.rocr.hsa_signal_destroy(self.signal) };
    }
}

struct Memory<'a> {
    gpu: &'a Gpu,
    start: *mut c_void,
    size: usize,
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: each contender waits for its work.
        unsafe { self.gpu.rocr.hsa_amd_memory_pool_free(self.start) };
    }
}

/// Device memory, and host memory of the same size through which it is set and read.
struct Twin<'a> {
    device: Memory<'a>,
    host: Memory<'a>,
}

impl<'a> Twin<'a> {
    fn new(gpu: &'a Gpu, bytes: usize) -> Result<Self> {
        Ok(Self {
            device: gpu.allocate(gpu.handles.device_pool, bytes)?,
            host: gpu.allocate(gpu.handles.host_pool, bytes)?,
        })
    }

    fn host(&mut self) -> &mut [u8] {
        // SAFETY: this is host memory of that size, and no copy is running.
        unsafe { slice::from_raw_parts_mut(self.host.start.cast(), self.host.size) }
    }

    fn copy(&mut self, to_device: bool) -> Result<()> {
        // SAFETY: the two have one size.
        unsafe { self.host.gpu.copy(to_device, &self.device, self.host.start) }
    }

    fn store(&mut self, data: &[u8]) -> Result<()> {
        self.host().copy_from_slice(data);
        self.copy(true)
    }

    fn load(&mut self) -> Result<Vec<u8>> {
        self.host().fill(0);
        self.copy(false).map(|()| self.host().to_vec())
    }
}

/// A copy between device memory and a host pool's.
pub struct PoolTransfer<'a> {
    twin: Twin<'a>,
    to_device: bool,
}

impl<'a> PoolTransfer<'a> {
    pub fn new(gpu: &'a Gpu, to_device: bool, bytes: usize) -> Result<Self> {
        Ok(Self { twin: Twin::new(gpu, bytes)?, to_device })
    }
}

impl Contender for PoolTransfer<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.twin.host().copy_from_slice(data);
        if !self.to_device {
            self.twin.copy(true)?;
            self.twin.host().fill(0);
        }
        Ok(())
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        self.twin.copy(self.to_device)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        if self.to_device { self.twin.load() } else { Ok(self.twin.host().to_vec()) }
    }
}

/// A copy between device memory and ordinary memory, which is locked for the time.
pub struct LockedTransfer<'a> {
    twin: Twin<'a>,
    ordinary: Vec<u8>,
    to_device: bool,
}

impl<'a> LockedTransfer<'a> {
    pub fn new(gpu: &'a Gpu, to_device: bool, bytes: usize) -> Result<Self> {
        Ok(Self { twin: Twin::new(gpu, bytes)?, ordinary: vec![0; bytes], to_device })
    }
}

impl Contender for LockedTransfer<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        if self.to_device {
            self.ordinary.copy_from_slice(data);
            return Ok(());
        }
        self.twin.store(data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let (gpu, host, mut locked) =
            (self.twin.host.gpu, self.ordinary.as_mut_ptr().cast(), ptr::null_mut());
        let pool = hsa_amd_memory_pool_t { handle: gpu.handles.host_pool };
        // SAFETY: the vector has the size of the device memory, and the copy has ended before it is unlocked.
        unsafe {
            call!(
                gpu,
                hsa_amd_memory_lock_to_pool(
                    host,
                    self.ordinary.len(),
                    &mut gpu.agent(),
                    1,
                    pool,
                    0,
                    &mut locked
                )
            );
            gpu.copy(self.to_device, &self.twin.device, locked)?;
            call!(gpu, hsa_amd_memory_unlock(host));
        }
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        if self.to_device { self.twin.load() } else { Ok(self.ordinary.clone()) }
    }
}

/// A packet and a doorbell for each launch, all with the same arguments. Only the last has a signal.
pub struct Launches<'a> {
    data: Twin<'a>,
    arguments: Memory<'a>,
    queue: *mut hsa_queue_t,
    reader: hsa_code_object_reader_t,
    executable: hsa_executable_t,
    kernel: u64,
    batch: Batch,
    launched: u32,
}

impl<'a> Launches<'a> {
    pub fn new(gpu: &'a Gpu, batch: Batch) -> Result<Self> {
        let (data, arguments) =
            (Twin::new(gpu, 4 * BLOCK as usize)?, gpu.allocate(gpu.handles.kernarg_pool, 4096)?);
        let code = code_for(&hsa::agent_info(&gpu.device)?.targets[0])
            .context("no test kernel is built for this GPU")?;
        let (mut queue, mut reader, mut executable, mut symbol, mut kernel) =
            (ptr::null_mut(), Default::default(), Default::default(), Default::default(), 0u64);
        let (profile, rounding) = (
            hsa_profile_t::HSA_PROFILE_BASE,
            hsa_default_float_rounding_mode_t::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
        );
        let object = hsa_executable_symbol_info_t::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT;
        // SAFETY: clang built the code, the answers go to locals, and the arguments are the kernel's.
        unsafe {
            arguments.start.cast::<[u64; 2]>().write([data.device.start as u64, data.device.size as u64]);
            arguments.start.byte_add(16).cast::<[u32; 2]>().write(ADD_ONE);
            call!(
                gpu,
                hsa_code_object_reader_create_from_memory(code.as_ptr().cast(), code.len(), &mut reader)
            );
            call!(gpu, hsa_executable_create_alt(profile, rounding, ptr::null(), &mut executable));
            call!(
                gpu,
                hsa_executable_load_agent_code_object(
                    executable,
                    gpu.agent(),
                    reader,
                    ptr::null(),
                    ptr::null_mut()
                )
            );
            call!(gpu, hsa_executable_freeze(executable, ptr::null()));
            call!(
                gpu,
                hsa_executable_get_symbol_by_name(
                    executable,
                    c"affine.kd".as_ptr(),
                    &gpu.agent(),
                    &mut symbol
                )
            );
            call!(gpu, hsa_executable_symbol_get_info(symbol, object, (&raw mut kernel).cast()));
            call!(
                gpu,
                hsa_queue_create(gpu.agent(), 4096, 0, None, ptr::null_mut(), u32::MAX, u32::MAX, &mut queue)
            );
        }
        Ok(Self { data, arguments, queue, reader, executable, kernel, batch, launched: 0 })
    }

    /// The scopes are the least that a chain of dispatches between two copies needs.
    fn launch(&self, first: bool, last: bool) {
        let (gpu, scope) = (self.arguments.gpu, |system| if system { 2 } else { 1 });
        let packet = hsa_kernel_dispatch_packet_t {
            header: hsa_packet_type_t::HSA_PACKET_TYPE_INVALID.0 as u16,
            workgroup_size_x: BLOCK as u16,
            workgroup_size_y: 1,
            workgroup_size_z: 1,
            grid_size_x: BLOCK,
            grid_size_y: 1,
            grid_size_z: 1,
            kernel_object: self.kernel,
            kernarg_address: self.arguments.start,
            completion_signal: if last { gpu.arm() } else { hsa_signal_t::default() },
            ..Default::default()
        };
        let header = hsa_packet_type_t::HSA_PACKET_TYPE_KERNEL_DISPATCH.0
            | 1 << 8
            | scope(first) << 9
            | scope(last) << 11;
        // SAFETY: the queue is alive, and the slot is ours once the GPU has read past it.
        unsafe {
            let (queue, index) = (*self.queue, gpu.rocr.hsa_queue_add_write_index_relaxed(self.queue, 1));
            while index - gpu.rocr.hsa_queue_load_read_index_scacquire(self.queue) >= queue.size.into() {
                hint::spin_loop();
            }
            let slot = queue
                .base_address
                .cast::<hsa_kernel_dispatch_packet_t>()
                .add((index % u64::from(queue.size)) as usize);
            slot.write(packet);
            AtomicU32::from_ptr(slot.cast()).store(header | 1 << 16, Ordering::Release);
            gpu.rocr.hsa_signal_store_screlease(queue.doorbell_signal, index as i64);
        }
    }
}

/// The test kernels' code object for `target`. In a bundle, an entry's name follows its offset and two sizes.
fn code_for(target: &str) -> Option<&'static [u8]> {
    let name = format!("hipv4-amdgcn-amd-amdhsa--{}", target.split(':').next()?);
    let at = HSA_SUITE.windows(name.len()).position(|window| window == name.as_bytes())?;
    let number = |before: usize| {
        HSA_SUITE[at - before..].first_chunk().map(|&bytes| u64::from_le_bytes(bytes) as usize)
    };
    HSA_SUITE.get(number(24)?..)?.get(..number(16)?)
}

impl Contender for Launches<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.launched = 0;
        self.data.store(data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let count = self.batch.launches;
        (1..=count).for_each(|number| self.launch(number == 1, number == count));
        self.launched += count;
        if self.batch.waits {
            self.arguments.gpu.wait();
        }
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        self.arguments.gpu.wait();
        Ok(before_launches(&self.data.load()?, self.launched))
    }
}

impl Drop for Launches<'_> {
    fn drop(&mut self) {
        let rocr = &self.arguments.gpu.rocr;
        // SAFETY: each turn ends with a wait for its launches.
        unsafe {
            rocr.hsa_queue_destroy(self.queue);
            rocr.hsa_executable_destroy(self.executable);
            rocr.hsa_code_object_reader_destroy(self.reader);
        }
    }
}
