//! Small transfers to and from idle memory that the host reaches, which need no fence.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Footprint, Result};
use crate::engine::{Resource, SideWork, User};

/// Up to this size, a transfer in place holds the buffer's lock, an upload that must be staged joins a batch, and a
/// copy between devices needs no thread of its own.
pub(crate) const SMALL_TRANSFER: u64 = 64 << 10;

/// Runs `copy`, with the first byte of `range`, if the host can use that this instant. The buffer stays locked meanwhile.
/// Returns whether it was done.
#[inline(always)]
pub(super) fn try_in_place(
    resource: &Arc<Resource>,
    footprint: &Footprint,
    range: Range<u64>,
    copy: impl FnOnce(*mut u8),
) -> Result<bool> {
    let window = match resource.host() {
        Some(_) => None,
        None => match resource.native().upload_window().filter(|_| footprint.reads.is_empty()) {
            None => return Ok(false),
            window => window,
        },
    };
    let (mut side, poison) = (SideWork::default(), &resource.storage.poison);
    let mut claim = resource.claim(footprint, &mut side)?;
    if claim.earlier().next().is_some() {
        return Ok(false);
    }
    poison.check(footprint)?;
    let start = window.map_or_else(|| resource.begin_host_access(range.clone()), Ok)?;
    copy(start.as_ptr().wrapping_add(range.start as usize));
    if !footprint.writes.is_empty() {
        claim.commit(User::Host, &mut side);
        poison.heal(footprint);
        resource.end_host_write(range).inspect_err(|error| poison.spread(footprint, error))?;
    }
    Ok(true)
}
