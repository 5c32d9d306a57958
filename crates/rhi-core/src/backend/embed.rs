//! What a backend needs to work inside an engine: its devices and streams, and its own commands.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use super::{NativeAdapter, NativeDevice, NativeQueue};
use crate::host::thread::without_blocking;
use crate::list::Use;
use crate::order::Port;
use crate::{
    Access, Adapter, Buffer, BufferSlice, CommandList, Device, DeviceDesc, Fence, Released, Result, Stream,
    SubmitDesc, error,
};

/// A command that only its backend understands: the payload of a [`Command::Native`](super::Command).
/// It is dropped with the last program that holds it, before that work's fence ends, whether it ran or not.
pub type NativeCommand = Arc<dyn Any + Send + Sync>;

/// Makes a device around the application's own. Its selector is `BACKEND:adopted`.
///
/// # Safety
/// `adapter` describes `native`.
pub unsafe fn adopt_device(
    adapter: Arc<dyn NativeAdapter>,
    native: Box<dyn NativeDevice>,
    desc: &DeviceDesc,
) -> Result<Device> {
    desc.check()?;
    let selector = format!("{}:adopted", adapter.info().backend);
    Ok(Device::new(Adapter::new(&selector, adapter), selector, native, desc))
}

/// Makes a stream around the application's own.
///
/// # Safety
/// `native` is a queue of `device`, whose timeline is at 0.
pub unsafe fn adopt_stream(
    device: &Device,
    native: Box<dyn NativeQueue>,
    label: Option<&str>,
) -> Result<Stream> {
    device.check_alive()?;
    Ok(Stream::on(device, Port::adopt(device.scheduler(), native), label))
}

/// Does what must precede giving out one of `buffer`'s native handles: it waits for the buffer's pending
/// clear and gathered uploads.
pub fn prepare_for_others(buffer: &Buffer) -> Result<()> {
    buffer.prepare_for_others("taking a native handle")
}

/// Adds `command` to `list`, ordered with the rest by `uses`.
///
/// # Safety
/// The list's backend knows the command, which touches none of CrossRHI's memory but as `uses` declare.
pub unsafe fn record_native(
    list: &mut CommandList,
    uses: &[(BufferSlice<'_>, Access)],
    command: NativeCommand,
) -> Result<()> {
    list.native(uses.iter().map(|&(slice, access)| (slice, access.into())), command)
}

/// Submits `command`, which waits for the application's own work on `buffers`. Later uses of them follow
/// it, and find them no longer poisoned.
///
/// # Safety
/// The stream's backend knows the command, which touches no other memory.
pub unsafe fn acquire(stream: &Stream, buffers: &[&Buffer], command: NativeCommand) -> Result<Fence> {
    // Overwriting makes the tracker forget a pending clear, which the application may count on.
    buffers.iter().for_each(|buffer| drop(crate::order::settle(buffer.resource(), None)));
    hand_over("acquire", stream, buffers, Use::Overwrite, command)
}

/// Submits `command`, which gives `signal` after all earlier uses of `buffers`.
///
/// # Safety
/// As for [`acquire`].
pub unsafe fn release<S>(
    stream: &Stream,
    buffers: &[&Buffer],
    command: NativeCommand,
    signal: S,
) -> Result<Released<S>> {
    hand_over("release", stream, buffers, Use::Modify, command).map(|fence| Released::new(signal, fence))
}

fn hand_over(
    label: &str,
    stream: &Stream,
    buffers: &[&Buffer],
    usage: Use,
    command: NativeCommand,
) -> Result<Fence> {
    let mut list = stream.device().command_list().with_label(label);
    list.native(buffers.iter().map(|buffer| (buffer.slice(..), usage)), command)?;
    stream.submit_with(&list, &SubmitDesc::irrevocable())
}

/// Runs the application's code during a submission. A blocking CrossRHI call in there is refused, and a
/// panic becomes the error.
pub fn call_application(body: impl FnOnce()) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(|| without_blocking("the application's callback", body))).map_err(
        |payload| {
            let text =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let error =
                error!(Cancelled, "the application's callback panicked: {}", text.unwrap_or("no message"));
            crate::host::thread::contain(|| drop(payload));
            error
        },
    )
}
