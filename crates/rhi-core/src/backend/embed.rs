//! What a backend needs to work inside an engine: its devices and streams, and its own commands.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::api::{Buffer, BufferSlice, CommandList, Device, DeviceDesc, Image, Released, Stream, SubmitDesc};
use crate::base::sync::assert_unlocked;
use crate::base::{Result, Use, catch_panic, is_in_queue, without_blocking};
use crate::contract::{Access, Adapter, Draft, NativeAdapter, NativeCommand, NativeDevice, NativeQueue};
use crate::engine::{Fence, StreamQueue, Unavailable, with_queue_locked};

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
    Ok(Stream::on(device, StreamQueue::adopt(device.scheduler(), native, label), label))
}

/// Does what must precede giving out one of `buffer`'s native handles: it waits for the buffer's pending
/// clear and batched uploads.
pub fn expose_buffer(buffer: &Buffer) -> Result<()> {
    buffer.prepare_for_others("taking a native handle")
}

/// Does what must precede giving out one of `image`'s native handles: it waits until a new image has been zeroed.
pub fn expose_image(image: &Image) -> Result<()> {
    image.prepare_for_others("taking a native handle")
}

/// All of `image`, as a use of [`record_native`]. The buffer is fit for nothing else.
pub fn image_bytes(image: &Image) -> BufferSlice<'_> {
    image.bytes().slice(..)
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

/// Submits `command`, which waits for the application's own work on `slices` and `images`. Later uses of them follow
/// it, and find them no longer poisoned.
///
/// # Safety
/// The stream's backend knows the command, which touches no other memory, and makes `images` ready for any use.
pub unsafe fn acquire<'a>(
    stream: &Stream,
    slices: impl IntoIterator<Item = impl Into<BufferSlice<'a>>>,
    images: &[&Image],
    command: NativeCommand,
) -> Result<Fence> {
    let slices: &[BufferSlice<'_>] = &slices.into_iter().map(Into::into).collect::<Vec<_>>();
    let list = hand_over("acquire", stream, slices, images, Use::Overwrite, command)?;
    // Overwriting makes the tracker forget a pending clear, which the application may count on.
    slices.iter().try_for_each(|slice| slice.buffer().resource().flush_internal_work().map(drop))?;
    let availabilities = images.iter().map(|image| &image.bytes().resource().storage.availability);
    let loans: Vec<_> = availabilities.filter(|availability| availability.take_back()).collect();
    stream
        .submit_with(&list, &SubmitDesc::irrevocable())
        .inspect_err(|_| loans.iter().for_each(|availability| availability.leave(Unavailable::Lent)))
}

/// Submits `command`, which gives `signal` after all earlier uses of `slices` and `images`.
///
/// Each use of `images` is refused until they are [acquired](acquire), so the command may leave them in any state.
/// With images, it runs even if something is poisoned.
///
/// # Safety
/// The stream's backend knows the command, which touches no other memory.
pub unsafe fn release<'a, S>(
    stream: &Stream,
    slices: impl IntoIterator<Item = impl Into<BufferSlice<'a>>>,
    images: &[&Image],
    command: NativeCommand,
    signal: S,
) -> Result<Released<S>> {
    let slices: &[BufferSlice<'_>] = &slices.into_iter().map(Into::into).collect::<Vec<_>>();
    if images.is_empty() {
        let list = hand_over("release", stream, slices, images, Use::Modify, command)?;
        return stream
            .submit_with(&list, &SubmitDesc::irrevocable())
            .map(|fence| Released::new(signal, fence));
    }
    let list = hand_over("release", stream, slices, images, Use::Overwrite, command)?;
    // Overwriting would hide poison and skip a pending clear, so work that only reads goes first.
    let mut reading = Draft::default();
    for slice in slices.iter().copied().chain(images.iter().map(|image| image_bytes(image))) {
        reading.declare(slice.buffer().resource(), &slice.checked("release")?, Use::Read);
    }
    let read = stream.device().scheduler().submit(reading.finish(), &stream.order())?;
    Ok(Released::new(signal, stream.submit_last(&list, images, Unavailable::Lent)?).after(read))
}

fn hand_over(
    label: &str,
    stream: &Stream,
    slices: &[BufferSlice<'_>],
    images: &[&Image],
    usage: Use,
    command: NativeCommand,
) -> Result<CommandList> {
    let mut list = stream.device().command_list().with_label(label);
    let all = slices.iter().copied().chain(images.iter().map(|image| image_bytes(image)));
    list.native(all.map(|slice| (slice, usage)), command).map(|()| list)
}

/// Runs `body`, which locks one of `device`'s queues for the application's code. Work that this submits or releases
/// goes to its driver once `body` has returned, and a call that may block is refused, as coming from inside `place`.
pub fn holding_queue<R>(device: &Device, place: &'static str, body: impl FnOnce() -> Result<R>) -> Result<R> {
    device.check_alive()?;
    ensure!(!is_in_queue(), InvalidUsage, "{place} cannot be called while this thread holds a queue");
    assert_unlocked();
    with_queue_locked(|| without_blocking(place, body))
}

/// Runs the application's code during a submission. A blocking CrossRHI call in there is refused, and a
/// panic becomes the error.
pub fn call_application(body: impl FnOnce()) -> Result<()> {
    call_fallible(|| {
        body();
        Ok(())
    })
}

/// As [`call_application`], for code that may give a reason why it has failed. The error then has the kind `Driver`.
pub fn call_fallible(body: impl FnOnce() -> std::result::Result<(), String>) -> Result<()> {
    assert_unlocked();
    panic::catch_unwind(AssertUnwindSafe(|| without_blocking("the application's callback", body)))
        .map_err(|payload| {
            let text =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let error =
                error!(Cancelled, "the application's callback panicked: {}", text.unwrap_or("no message"));
            catch_panic(|| drop(payload));
            error
        })?
        .map_err(|reason| error!(Driver, "the application's callback failed: {reason}"))
}
