//! One device working on another's memory.

use std::ops::Range;
use std::sync::Arc;

use super::{HostView, Program};
use crate::memory::{Importer, Resource};
use crate::region::overlap;
use crate::{Buffer, BufferSlice, Device, Fence, Result, Schedule, ensure, error, order};

/// How a device reaches a buffer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// The buffer is the device's own.
    Own,
    /// The device has imported it before.
    Imported,
    /// It is another device's of the same backend, which can give access at little cost.
    Peer,
    /// The device can ask its driver to import this many bytes. The driver may still refuse.
    Importable(u64),
}

/// How `device` reaches `buffer`, or `Unsupported` with the reason why it cannot. Calls no driver.
pub fn reach(device: &Device, buffer: &Buffer) -> Result<Reach> {
    let resource = buffer.resource();
    if device == buffer.device() {
        return Ok(Reach::Own);
    }
    if let Some(outcome) = device.0.importer.tried(&resource.storage) {
        return outcome.map(|()| Reach::Imported);
    }
    match device.native().check_peer(resource.native()) {
        Some(verdict) => verdict.map(|()| Reach::Peer),
        None => {
            Importer::fit(device.scheduler(), &resource.storage, &exported(resource)?).map(Reach::Importable)
        }
    }
}

/// How the host sees `buffer`'s memory, if it does.
pub fn host_view(buffer: &Buffer) -> Option<HostView> {
    buffer.resource().host
}

fn exported(resource: &Resource) -> Result<HostView> {
    resource.host.ok_or_else(|| error!(Unsupported, "its memory is out of the host's reach"))
}

/// `resource` as `device` sees it, importing it if need be. A refused import is `Unsupported`.
pub(super) fn view_on(device: &Device, resource: &Arc<Resource>) -> Result<Arc<Resource>> {
    if Arc::ptr_eq(&resource.scheduler, device.scheduler()) {
        return Ok(resource.clone());
    }
    let import = match device.native().check_peer(resource.native()) {
        Some(verdict) => verdict.and_then(|()| device.import_peer(resource)),
        // SAFETY: the view is the resource's own.
        None => exported(resource)
            .and_then(|view| unsafe { device.import(&resource.storage, &view, resource.name.clone()) }),
    };
    import.map_err(|cause| match cause.kind() {
        crate::ErrorKind::DeviceLost => cause,
        _ => error!(Unsupported, "{} cannot import {}: {cause}", device.selector(), resource.name),
    })
}

/// Checks the two sides of a copy, whatever their devices, and returns their bytes.
pub fn check_copy(src: BufferSlice<'_>, dst: BufferSlice<'_>) -> Result<[Range<u64>; 2]> {
    let (from, to) = (src.checked("copy from")?, dst.checked("copy into")?);
    let (source, destination) = (src.buffer().name(), dst.buffer().name());
    ensure!(
        from.end - from.start == to.end - to.start,
        InvalidUsage,
        "copy from {source} into {destination}: the source has {} bytes and the destination {}",
        from.end - from.start,
        to.end - to.start
    );
    ensure!(
        !(src.buffer().is_alias_of(dst.buffer()) && overlap(&from, &to)),
        InvalidUsage,
        "copy into {destination}: bytes {to:?} overlap their source, bytes {from:?}"
    );
    Ok([from, to])
}

/// Has `device` copy `src` to `dst` in one submission, importing the side that is not its own.
/// If it cannot, that is `Unsupported` and nothing has changed.
pub fn copy_on(
    device: &Device,
    src: BufferSlice<'_>,
    dst: BufferSlice<'_>,
    schedule: &Schedule,
) -> Result<Fence> {
    let [from, to] = check_copy(src, dst)?;
    let other = [src, dst].into_iter().map(|side| side.buffer().device()).find(|&owner| owner != device);
    other.map_or(Ok(()), Device::check_alive)?;
    let mut program = Program::default();
    let from = program.span(&view_on(device, src.buffer().resource())?, from);
    let to = program.span(&view_on(device, dst.buffer().resource())?, to);
    program.copy(from, to);
    order::submit(
        device.scheduler(),
        Arc::new(program),
        schedule.stream.as_ref(),
        &schedule.fences,
        other.map(Device::scheduler),
    )
}
