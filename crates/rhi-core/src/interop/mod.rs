//! What the crate `rhi-interop` builds on. Neither applications nor backends need it.
//!
//! That crate plans: it finds the [`Way`]s that are open between two buffers, and ranks them. A [`Transfer`] then
//! moves the bytes.

mod transfer;

use std::any::Any;
use std::sync::Arc;

pub use crate::api::check_copy;
use crate::api::{Buffer, Device};
use crate::base::Result;
pub use crate::base::check_process;
use crate::contract::{HandleKind, HostView, Profile};
pub use crate::engine::Writes;
pub use crate::transfer::{Reach, Way, chunk_size};
pub use transfer::{CopyBox, Transfer, check_image_copy, check_texel_copy};

/// How `device` reaches `buffer`, or `Unsupported` with the reason why it cannot. Calls no driver.
pub fn reach(device: &Device, buffer: &Buffer) -> Result<Reach> {
    if device == buffer.device() { Ok(Reach::Own) } else { device.0.reach(buffer.resource().origin()) }
}

/// The seconds that importing `buffer` into `device` would have saved the copies so far.
pub fn import_savings(device: &Device, buffer: &Buffer) -> f64 {
    device.0.importer.demand(&buffer.resource().storage).savings
}

/// Notes a copy that would have been `seconds` quicker if `device` had imported `buffer`.
pub fn add_import_savings(device: &Device, buffer: &Buffer, seconds: f64) {
    device.0.importer.add_demand(&buffer.resource().storage, seconds);
}

/// Whether `device` could keep imports of all of `buffers`, which are distinct, without giving up one that is in more
/// frequent use than they are.
pub fn has_room_to_import(device: &Device, buffers: &[&Buffer]) -> bool {
    let importer = &device.0.importer;
    let last_copy = buffers.iter().map(|buffer| importer.demand(&buffer.resource().storage).last_copy).min();
    !device.0.caches_imports() || last_copy.is_none_or(|time| buffers.len() <= importer.cache_room(time))
}

/// The descriptor by which `importer` reaches the exportable buffers of `exporter`, or why there is none.
pub fn descriptor_between(exporter: &Device, importer: &Device) -> Result<HandleKind> {
    exporter.0.descriptor_for(&importer.0)
}

/// Says why [`Way::Card`] is closed between two devices, if it is.
pub fn check_shared_card_memory(src: &Device, dst: &Device) -> Result<()> {
    src.0.exporter(&dst.0).map(drop)
}

/// Whether two devices are known to be on one card.
pub fn is_same_card(a: &Device, b: &Device) -> bool {
    a == b || a.scheduler().card.is(&b.scheduler().card) == Some(true)
}

/// A number that `buffer` shares with its aliases, and with no other buffer.
pub fn memory_id(buffer: &Buffer) -> u64 {
    buffer.resource().storage.id
}

/// How the host sees `buffer`'s memory, if it does.
pub fn host_view(buffer: &Buffer) -> Option<HostView> {
    buffer.resource().host()
}

/// How `device` describes itself.
pub fn profile(device: &Device) -> &Profile {
    &device.scheduler().profile
}

/// The writes to `buffer`, or to an alias of it, since this was first asked about either.
pub fn writes(buffer: &Buffer) -> Writes {
    let storage = &buffer.resource().storage;
    storage.tracker.lock().writes(storage.size)
}

/// The caller's own state for `device`, made at its first use and dropped with the device. It must not hold
/// the device or anything of it.
pub fn annex<T: Any + Default + Send + Sync>(device: &Device) -> Arc<T> {
    device.0.annexes.get()
}
