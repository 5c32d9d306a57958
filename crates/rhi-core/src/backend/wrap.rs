//! Buffers around the application's memory, on backends that know memory by its address.

use super::observe;
use crate::api::{Buffer, Device, wrap};
use crate::base::{Release, Result, in_driver};
use crate::contract::NativeAllocation;

/// The application's memory on CUDA or HSA, for that backend's `wrap`.
#[derive(Debug)]
#[must_use]
pub struct WrapDesc<'a> {
    address: u64,
    size: u64,
    label: Option<&'a str>,
    release: Release,
}

impl<'a> WrapDesc<'a> {
    /// `size` bytes from `address` on, as the device sees them. That is a multiple of 16, and they may be any part of
    /// one allocation.
    pub fn new(address: u64, size: u64) -> Self {
        Self { address, size, label: None, release: Release::default() }
    }

    /// Names the buffer in messages.
    pub fn label(self, label: &'a str) -> Self {
        Self { label: Some(label), ..self }
    }

    /// Has `callback` called once, on any thread, when the buffer, its aliases and their work have gone, or the
    /// memory is refused. It must not block.
    pub fn on_release(self, callback: impl FnOnce() + Send + 'static) -> Self {
        Self { release: Release::new(callback), ..self }
    }
}

/// Has `inspect` make an allocation of the address and the size in `desc`, and [wraps](wrap()) that.
///
/// # Safety
/// What `inspect` returns is as [`wrap()`] asks, with the address as its start, and keeps the [`Release`].
pub unsafe fn wrap_address<A: NativeAllocation>(
    device: &Device,
    desc: WrapDesc<'_>,
    inspect: impl FnOnce(u64, u64, Release) -> Result<A>,
) -> Result<Buffer> {
    let WrapDesc { address, size, label, release } = desc;
    let native = observe(device, in_driver(|| inspect(address, size, release)));
    // SAFETY: the caller vouches for the allocation.
    native.and_then(|native| unsafe { wrap(device, Box::new(native), size, address, label) }).map_err(
        |error| {
            let name = label.map(|label| format!(" as {label:?}")).unwrap_or_default();
            error.context(format_args!("wrap {size} bytes at {address:#x}{name} on {}", device.selector()))
        },
    )
}
