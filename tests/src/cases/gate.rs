//! Holding work back, so that a case can look at what waits for it.

use crossrhi::{BufferSlice, CommandList, Device, Error, ErrorKind, Event, Fence, SubmitDesc};

use crate::Verdict;
use crate::check::fails;

/// Submits what `record` records to a new stream, behind `waits`.
#[track_caller]
pub(super) fn submit_after(
    device: &Device,
    waits: &[Fence],
    record: impl FnOnce(&mut CommandList) -> crossrhi::Result<()>,
) -> Verdict<Fence> {
    let mut list = device.command_list();
    record(&mut list)?;
    Ok(device.new_stream()?.submit_with(&list, &SubmitDesc::new().after_all(waits))?)
}

/// Submits what `record` records to a new stream.
#[track_caller]
pub(super) fn submit(
    device: &Device,
    record: impl FnOnce(&mut CommandList) -> crossrhi::Result<()>,
) -> Verdict<Fence> {
    submit_after(device, &[], record)
}

/// Submits what `record` records to a new stream, where it waits for the returned event.
#[track_caller]
pub(super) fn hold(
    device: &Device,
    record: impl FnOnce(&mut CommandList) -> crossrhi::Result<()>,
) -> Verdict<(Event, Fence)> {
    let event = Event::new();
    let fence = submit_after(device, &[event.fence()], record)?;
    Ok((event, fence))
}

/// Cancels a write to `slice`, and returns the error that reading it should now give.
#[track_caller]
pub(super) fn poison(slice: BufferSlice<'_>) -> Verdict<Error> {
    let (event, fence) = hold(slice.buffer().device(), |list| list.fill(slice, 0xBDu8))?;
    drop(event);
    Ok(fails(fence.wait(), ErrorKind::Cancelled, &[]))
}
