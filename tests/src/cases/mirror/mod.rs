//! One array on the host and on several devices.

mod access;
mod failure;
mod memory;
mod model;
mod writes;

use crossrhi::{Mirror, MirrorDesc, Place};

use crate::check::{noise, same_bytes};
use crate::{Case, Verdict};

/// Elements of most mirrors here. Their bytes are no whole number of pages or workgroups.
const LEN: usize = 1001;
const SIZE: u64 = 4 * LEN as u64;

pub(crate) fn cases() -> Vec<Case> {
    [access::cases(), writes::cases(), memory::cases(), failure::cases(), model::cases()].concat()
}

/// `len` elements that depend only on `seed`.
fn words(seed: u64, len: usize) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(&noise(seed, 4 * len as u64))
}

fn bytes(words: &[u32]) -> &[u8] {
    bytemuck::cast_slice(words)
}

/// A mirror that has no side.
fn labelled() -> Verdict<Mirror<u32>> {
    Ok(Mirror::new_with(&MirrorDesc::new(LEN).label("field"))?)
}

/// A mirror that is valid on the host only, and its elements.
fn on_host(seed: u64) -> Verdict<(Mirror<u32>, Vec<u32>)> {
    let (mut mirror, elements) = (labelled()?, words(seed, LEN));
    mirror.set_host(&elements)?;
    Ok((mirror, elements))
}

/// Reads the side at `place`, and asserts that it holds `expected`.
#[track_caller]
fn reads(mirror: &Mirror<u32>, place: impl Into<Place>, expected: &[u32]) -> Verdict {
    let place = place.into();
    let found = match &place {
        Place::Device(device) => mirror.read(device)?.to_vec()?,
        _ => mirror.read_host()?.to_vec(),
    };
    same_bytes(bytes(&found), bytes(expected), format_args!("the side on {place}"));
    Ok(())
}
