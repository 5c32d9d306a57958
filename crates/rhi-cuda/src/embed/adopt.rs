//! Devices and streams around the application's own.

use std::ptr;
use std::sync::Arc;

use rhi_core::backend::{self, Release, native_device, observe};
use rhi_core::{Device, DeviceDesc, Result, Stream, ensure};

use super::handles::from_handle;
use crate::adapter::CudaAdapter;
use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{bad_handle, call};
use crate::stream::{CudaQueue, RawStream};

/// `CU_STREAM_PER_THREAD`.
const PER_THREAD: u64 = 2;

/// The application's context, for [`adopt`].
#[derive(Debug)]
#[must_use]
pub struct AdoptDesc {
    context: u64,
    device: DeviceDesc,
    release: Release,
}

impl AdoptDesc {
    /// A `CUcontext`, primary or not.
    pub fn new(context: u64) -> Self {
        Self { context, device: DeviceDesc::new(), release: Release::default() }
    }

    /// Sets the device's limits.
    pub fn device(self, device: DeviceDesc) -> Self {
        Self { device, ..self }
    }

    /// Has `callback` called once, on any thread, when all that CrossRHI made in the context has gone, or
    /// the adoption is refused. It must not block.
    pub fn on_release(self, callback: impl FnOnce() + Send + 'static) -> Self {
        Self { release: Release::new(callback), ..self }
    }
}

/// Makes a device that works in the application's context. It never retains, releases or destroys that.
///
/// # Safety
/// The handle is a context, which lives until the [callback](AdoptDesc::on_release) is due.
pub unsafe fn adopt(desc: AdoptDesc) -> Result<Device> {
    let AdoptDesc { context: handle, device, release } = desc;
    let adopt = || {
        ensure!(handle != 0, InvalidUsage, "the handle is null");
        // SAFETY: the caller vouches for the context.
        let context = unsafe { Context::adopt(from_handle(handle), release) }?;
        let adapter = Arc::new(CudaAdapter::adopted(&context));
        // SAFETY: both are of the context's card.
        unsafe { backend::adopt_device(adapter, Box::new(CudaDevice::new(context, false)), &device) }
    };
    adopt().map_err(|error| error.context(format_args!("adopt the CUDA context {handle:#x}")))
}

/// The application's stream, for [`adopt_stream`].
#[derive(Debug)]
#[must_use]
pub struct AdoptStreamDesc<'a> {
    stream: u64,
    label: Option<&'a str>,
    release: Release,
}

impl<'a> AdoptStreamDesc<'a> {
    /// A `CUstream`. With 0, it is the legacy default stream of the device's context.
    pub fn new(stream: u64) -> Self {
        Self { stream, label: None, release: Release::default() }
    }

    /// Names the stream in errors.
    pub fn label(self, label: &'a str) -> Self {
        Self { label: Some(label), ..self }
    }

    /// Has `callback` called once, on any thread, when the [`Stream`] and its work have gone, or the
    /// adoption is refused. It must not block.
    pub fn on_release(self, callback: impl FnOnce() + Send + 'static) -> Self {
        Self { release: Release::new(callback), ..self }
    }
}

/// Makes a stream that submits to the application's own, and never destroys it.
///
/// A list runs after what the application has enqueued there so far. Uploads, readbacks and copies take
/// that stream only if their [`Schedule`](rhi_core::Schedule) names it, so [`acquire`](super::acquire)
/// what the application has written.
///
/// # Safety
/// The handle is a stream, which lives until the [callback](AdoptStreamDesc::on_release) is due, and is
/// not being captured while work is submitted to it.
pub unsafe fn adopt_stream(device: &Device, desc: AdoptStreamDesc<'_>) -> Result<Stream> {
    let AdoptStreamDesc { stream: handle, label, release } = desc;
    let adopt = || {
        let native @ CudaDevice { context, .. } = native_device(device)?;
        ensure!(handle != PER_THREAD, InvalidUsage, "the per-thread stream is another on each thread");
        let (raw, mut owner) = (from_handle(handle), ptr::null_mut());
        let asked = context.enter().and_then(|_current| {
            // SAFETY: the caller vouches for the stream, and the pointer is to a local.
            unsafe { call!(context.driver, cuStreamGetCtx(raw, &mut owner)) }
        });
        observe(device, asked).map_err(|error| bad_handle(error, "a stream"))?;
        ensure!(owner == context.raw(), InvalidUsage, "it belongs to another context, {owner:p}");
        // SAFETY: the stream is this context's, the caller vouches for its life, and the queue is new.
        unsafe {
            let queue = CudaQueue::new(RawStream::lent(context, raw, release), native);
            backend::adopt_stream(device, Box::new(queue), label)
        }
    };
    adopt()
        .map_err(|error| error.context(format_args!("adopt the stream {handle:#x} on {}", device.selector())))
}
