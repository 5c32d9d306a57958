//! The OpenCL runtimes for the CPU that the loader finds, as peers of the CPU backend.

use std::ptr;

use anyhow::{Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// One runtime, with a program and the three buffers that its kernels take.
pub struct Runtime {
    pub name: String,
    buffers: [Buffer<u8>; 3],
    program: Program,
    queue: CommandQueue,
}

impl Runtime {
    /// Empty if there is no loader. Each buffer has `size` bytes.
    pub fn all(source: &str, size: usize) -> Result<Vec<Self>> {
        let mut runtimes = Vec::new();
        for platform in get_platforms().unwrap_or_default() {
            let Some(&device) = platform.get_devices(CL_DEVICE_TYPE_CPU).unwrap_or_default().first() else {
                continue;
            };
            let (name, context) = (platform.name()?, Context::from_device(&Device::new(device))?);
            let program = Program::create_and_build_from_source(&context, source, "")
                .map_err(|log| anyhow!("{name} refuses the kernels: {log}"))?;
            // SAFETY: no memory of the host is given.
            let buffer = || unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, size, ptr::null_mut()) };
            let (buffers, queue) =
                ([buffer()?, buffer()?, buffer()?], CommandQueue::create_default(&context, 0)?);
            runtimes.push(Self { name, buffers, program, queue });
        }
        Ok(runtimes)
    }

    pub fn write(&mut self, buffer: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the call blocks, and the runtime checks the range.
        unsafe { self.queue.enqueue_write_buffer(&mut self.buffers[buffer], CL_BLOCKING, 0, bytes, &[]) }?;
        Ok(())
    }

    pub fn read(&self, buffer: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.queue.enqueue_read_buffer(&self.buffers[buffer], CL_BLOCKING, 0, bytes, &[]) }?;
        Ok(())
    }

    /// A job that runs the kernel `name` on the buffers and `n`, and waits.
    ///
    /// # Safety
    /// With these arguments, the kernel stays inside the buffers.
    pub unsafe fn job(
        &self,
        name: &str,
        n: u32,
        groups: [u32; 2],
        size: [u32; 2],
    ) -> Result<impl Fn() -> Result<()> + use<'_>> {
        let kernel = Kernel::create(&self.program, name)?;
        let (all, size) =
            ([0, 1].map(|axis| (groups[axis] * size[axis]) as usize), size.map(|size| size as usize));
        Ok(move || {
            let (mut call, [a, b, out]) = (ExecuteKernel::new(&kernel), &self.buffers);
            // SAFETY: the caller's promise.
            let done = unsafe {
                call.set_arg(a).set_arg(b).set_arg(out).set_arg(&n);
                call.set_global_work_sizes(&all).set_local_work_sizes(&size).enqueue_nd_range(&self.queue)
            };
            Ok(done?.wait()?)
        })
    }
}
