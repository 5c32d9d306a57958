//! Rust closures as kernels.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use bytemuck::Pod;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use rhi_core::backend::{self, NativeKernel};
use rhi_core::{Device, Kernel, KernelLayout, Result, error};

use crate::binding::{Bindings, Bytes};
use crate::device::CpuDevice;
use crate::pools::KernelThreads;

/// The workgroup that a closure is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Its position in the grid.
    pub id: [u32; 3],
    /// The size of the grid.
    pub count: [u32; 3],
}

impl Group {
    /// Its position with the grid laid out flat, `x` varying fastest.
    pub fn index(&self) -> usize {
        let ([x, y, z], [width, height, _]) = (self.id.map(|n| n as usize), self.count.map(|n| n as usize));
        (z * height + y) * width + x
    }

    fn at(index: usize, count: [u32; 3]) -> Self {
        let [width, height, _] = count.map(|n| n as usize);
        let id = if index < width {
            [index, 0, 0]
        } else {
            [index % width, index / width % height, index / width / height]
        };
        Self { id: id.map(|n| n as u32), count }
    }
}

/// Makes a kernel of a CPU device from a closure, which is called once for each workgroup, in parallel.
///
/// `bindings` is a tuple of [`read`](crate::read), [`chunks`](crate::chunks) and
/// [`atomics`](crate::atomics), and the closure gets a tuple of their views. Its last argument is the
/// dispatch's constants, of any plain type: `&()` for none.
///
/// The closure runs on the device's own threads, where blocking CrossRHI calls are refused. If it
/// panics, the submission fails with [`ErrorKind::Kernel`](rhi_core::ErrorKind) and the device goes on.
///
/// ```
/// # use rhi_core::{DeviceDesc, Memory, Registry};
/// # use rhi_cpu as cpu;
/// # let device = Registry::new().with(cpu::Cpu).open("cpu", &DeviceDesc::new())?;
/// let bindings = (cpu::read::<f32>(), cpu::chunks::<f32>(1024));
/// let saxpy = cpu::kernel(&device, "saxpy", bindings, |group, (x, y), a: &f32| {
///     for (y, x) in y.iter_mut().zip(&x[group.index() * 1024..]) {
///         *y += a * x;
///     }
/// })?;
///
/// let x = device.buffer_from(&[1.0f32; 4096], Memory::Device)?;
/// let y = device.buffer_from(&[2.0f32; 4096], Memory::Device)?;
/// let mut list = device.command_list();
/// list.dispatch(&saxpy, &[x.slice(..), y.slice(..)], &3.0f32.to_ne_bytes(), [4, 1, 1])?;
/// device.stream()?.submit(&list)?;
/// assert_eq!(y.to_vec::<f32>()?, [5.0; 4096]);
/// # Ok::<(), rhi_core::Error>(())
/// ```
pub fn kernel<B, C, F>(device: &Device, label: &str, bindings: B, body: F) -> Result<Kernel>
where
    B: Bindings,
    C: Pod + Sync,
    F: for<'a> Fn(Group, B::Views<'a>, &'a C) + Send + Sync + 'static,
{
    backend::native_device::<CpuDevice>(device)?.executor.kernel_pools.start()?;
    let layout = KernelLayout::new(bindings.layouts(), size_of::<C>().try_into().unwrap_or(u32::MAX), [1; 3]);
    let grid = move |bytes: &[Bytes], constants: &[u8], count: [u32; 3], part: Range<u64>| {
        let constants: C = bytemuck::pod_read_unaligned(constants);
        (part.start as usize..part.end as usize).into_par_iter().for_each(|index| {
            // SAFETY: `run`'s caller vouches for the bytes. Each index comes once, and no view outlives the call.
            body(Group::at(index, count), unsafe { bindings.views(bytes, index) }, &constants);
        });
        Ok(())
    };
    let native = Box::new(CpuKernel::new(label, grid));
    // SAFETY: the device is a CPU device, and a safe closure reaches no buffer but through its views.
    unsafe { backend::new_kernel(device, label, layout, native) }
}

type Grid = dyn Fn(&[Bytes], &[u8], [u32; 3], Range<u64>) -> Result<()> + Send + Sync;

pub(crate) struct CpuKernel {
    label: Box<str>,
    grid: Box<Grid>,
}

impl NativeKernel for CpuKernel {
    fn can_fail(&self) -> bool {
        true
    }
}

impl CpuKernel {
    /// `grid` is called on a pool, with a dispatch's bindings, constants and count of workgroups, and the flat
    /// indices of those to run. Each index is in one call.
    pub(crate) fn new(
        label: &str,
        grid: impl Fn(&[Bytes], &[u8], [u32; 3], Range<u64>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { label: label.into(), grid: Box::new(grid) }
    }

    /// # Safety
    /// The bindings and the constants meet the kernel's layout, no writable binding overlaps another,
    /// and no other work conflicts with them meanwhile.
    pub(crate) unsafe fn run(
        &self,
        threads: &mut KernelThreads<'_>,
        bindings: &[Bytes],
        constants: &[u8],
        groups: [u32; 3],
    ) -> Result<()> {
        let total = groups.map(u64::from).iter().product();
        let run = || threads.run(total, |part| (self.grid)(bindings, constants, groups, part));
        panic::catch_unwind(AssertUnwindSafe(run))
            .map_err(|payload| error!(Kernel, "kernel {:?} panicked: {}", self.label, describe(payload)))?
    }
}

fn describe(payload: Box<dyn Any + Send>) -> String {
    match payload.downcast::<String>().map_err(|payload| payload.downcast::<&str>()) {
        Ok(message) => *message,
        Err(Ok(message)) => (*message).to_owned(),
        Err(Err(other)) => {
            // Its destructor could panic in turn, and end the worker thread.
            std::mem::forget(other);
            "(no message)".into()
        }
    }
}
