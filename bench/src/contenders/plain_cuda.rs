//! CUDA's driver API, called directly, with the context already current and nothing tracked.

use std::ffi::{CString, c_void};
use std::{ptr, slice};

use anyhow::{Result, ensure};
use cudarc::driver::sys;

use super::{ADD_ONE, AFFINE, BLOCK, Batch, before_launches};
use crate::race::Contender;

/// Calls a driver function. It needs an `unsafe` block around it.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let code = sys::$name($($argument),*);
        ensure!(code == sys::CUresult::CUDA_SUCCESS, "{} failed with {code:?}", stringify!($name));
    }};
}

/// The first card's primary context, which is CrossRHI's too. It is current on this thread until the drop.
pub struct Card {
    device: sys::CUdevice,
    stream: sys::CUstream,
}

impl Card {
    /// The driver must be present, or cudarc panics.
    pub fn open() -> Result<Self> {
        let (mut device, mut context, mut stream) = (0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(cuInit(0));
            call!(cuDeviceGet(&mut device, 0));
            call!(cuDevicePrimaryCtxRetain(&mut context, device));
            call!(cuCtxPushCurrent_v2(context));
            call!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32));
        }
        Ok(Self { device, stream })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.stream)) };
        Ok(())
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        // SAFETY: this undoes `open`, and all that was made in the context has borrowed `self`.
        unsafe {
            sys::cuStreamDestroy_v2(self.stream);
            sys::cuCtxPopCurrent_v2(&mut ptr::null_mut());
            sys::cuDevicePrimaryCtxRelease_v2(self.device);
        }
    }
}

struct DeviceMemory<'a> {
    card: &'a Card,
    address: sys::CUdeviceptr,
    bytes: usize,
}

impl<'a> DeviceMemory<'a> {
    fn new(card: &'a Card, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes)) };
        Ok(Self { card, address, bytes })
    }

    fn write(&self, data: &[u8]) -> Result<()> {
        // SAFETY: both sides have the length.
        unsafe {
            call!(cuMemcpyHtoD_v2(self.address, data[..self.bytes].as_ptr().cast(), self.bytes));
            // From ordinary memory, the copy may return before the device has the bytes.
            call!(cuStreamSynchronize(ptr::null_mut()));
        }
        Ok(())
    }

    fn read_into(&self, data: &mut [u8]) -> Result<()> {
        // SAFETY: both sides have the length, and the call returns once the bytes are there.
        unsafe { call!(cuMemcpyDtoH_v2(data[..self.bytes].as_mut_ptr().cast(), self.address, self.bytes)) };
        Ok(())
    }

    fn read(&self) -> Result<Vec<u8>> {
        let mut data = vec![0; self.bytes];
        self.card.synchronize()?;
        self.read_into(&mut data).map(|()| data)
    }
}

impl Drop for DeviceMemory<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is freed once, after the stream's last use of it.
        unsafe {
            sys::cuStreamSynchronize(self.card.stream);
            sys::cuMemFree_v2(self.address);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// An asynchronous copy from or to pinned memory, and a wait.
pub struct PinnedTransfer<'a> {
    device: DeviceMemory<'a>,
    host: *mut c_void,
    direction: Direction,
}

impl<'a> PinnedTransfer<'a> {
    pub fn new(card: &'a Card, direction: Direction, bytes: usize) -> Result<Self> {
        let (device, mut host) = (DeviceMemory::new(card, bytes)?, ptr::null_mut());
        // SAFETY: the pointer is to a local, and what is cleared is what was allocated.
        unsafe {
            call!(cuMemHostAlloc(&mut host, bytes, 0));
            host.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self { device, host, direction })
    }

    fn host(&mut self) -> &mut [u8] {
        // SAFETY: the memory is initialised and ours, and `run` waits for its copy.
        unsafe { slice::from_raw_parts_mut(self.host.cast(), self.device.bytes) }
    }
}

impl Contender for PinnedTransfer<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        match self.direction {
            Direction::ToDevice => self.host().copy_from_slice(data),
            Direction::ToHost => self.device.write(data)?,
        }
        Ok(())
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let DeviceMemory { card, address, bytes } = self.device;
        // SAFETY: both sides have the length, and outlive the wait.
        unsafe {
            match self.direction {
                Direction::ToDevice => call!(cuMemcpyHtoDAsync_v2(address, self.host, bytes, card.stream)),
                Direction::ToHost => call!(cuMemcpyDtoHAsync_v2(self.host, address, bytes, card.stream)),
            }
        }
        card.synchronize()
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        if self.direction == Direction::ToDevice { self.device.read() } else { Ok(self.host().to_vec()) }
    }
}

impl Drop for PinnedTransfer<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is freed once, and no copy is under way.
        unsafe { sys::cuMemFreeHost(self.host) };
    }
}

/// `cuMemcpyHtoD` from ordinary memory.
pub struct Upload<'a>(DeviceMemory<'a>);

impl<'a> Upload<'a> {
    pub fn new(card: &'a Card, bytes: usize) -> Result<Self> {
        DeviceMemory::new(card, bytes).map(Self)
    }
}

impl Contender for Upload<'_> {
    fn run(&mut self, data: &[u8]) -> Result<()> {
        self.0.write(data)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        self.0.read()
    }
}

/// `cuMemcpyDtoH` to ordinary memory.
pub struct Readback<'a> {
    src: DeviceMemory<'a>,
    dst: Vec<u8>,
}

impl<'a> Readback<'a> {
    pub fn new(card: &'a Card, bytes: usize) -> Result<Self> {
        Ok(Self { src: DeviceMemory::new(card, bytes)?, dst: vec![0; bytes] })
    }
}

impl Contender for Readback<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.src.write(data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        self.src.read_into(&mut self.dst)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.dst.clone())
    }
}

pub struct Launches<'a> {
    data: DeviceMemory<'a>,
    module: sys::CUmodule,
    function: sys::CUfunction,
    batch: Batch,
    launched: u32,
}

impl<'a> Launches<'a> {
    pub fn new(card: &'a Card, batch: Batch) -> Result<Self> {
        let (data, ptx) = (DeviceMemory::new(card, 4 * BLOCK as usize)?, CString::new(AFFINE)?);
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the strings end in a zero, and the other pointers are to locals.
        unsafe {
            call!(cuModuleLoadData(&mut module, ptx.as_ptr().cast()));
            call!(cuModuleGetFunction(&mut function, module, c"affine".as_ptr()));
        }
        Ok(Self { data, module, function, batch, launched: 0 })
    }
}

impl Contender for Launches<'_> {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.launched = 0;
        self.data.write(data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let DeviceMemory { card, address, bytes } = self.data;
        let (mut words, [mut m, mut c]) = ([address, bytes as u64], ADD_ONE);
        let mut parameters: [*mut c_void; 3] =
            [words.as_mut_ptr().cast(), (&raw mut m).cast(), (&raw mut c).cast()];
        let (parameters, extra) = (parameters.as_mut_ptr(), ptr::null_mut());
        for _ in 0..self.batch.launches {
            // SAFETY: these are the kernel's parameters, and it stays within `words`.
            unsafe {
                call!(cuLaunchKernel(self.function, 1, 1, 1, BLOCK, 1, 1, 0, card.stream, parameters, extra))
            };
        }
        self.launched += self.batch.launches;
        if self.batch.waits { card.synchronize() } else { Ok(()) }
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(before_launches(&self.data.read()?, self.launched))
    }
}

impl Drop for Launches<'_> {
    fn drop(&mut self) {
        // SAFETY: the module is unloaded once, after its last launch has ended.
        unsafe {
            sys::cuStreamSynchronize(self.data.card.stream);
            sys::cuModuleUnload(self.module);
        }
    }
}
