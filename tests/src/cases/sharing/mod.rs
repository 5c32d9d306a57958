//! Memory and fences that two devices, or two processes, have in common.

mod alias;
#[cfg(target_os = "linux")]
mod descriptors;
#[cfg(unix)]
mod fences;
mod pointers;
mod read_only;

use crossrhi::{BufferDesc, Device, Memory};

use crate::check::{Modelled, noise};
use crate::{Case, Verdict};

pub(crate) fn cases() -> Vec<Case> {
    [
        alias::cases(),
        pointers::cases(),
        read_only::cases(),
        #[cfg(target_os = "linux")]
        descriptors::cases(),
        #[cfg(unix)]
        fences::cases(),
    ]
    .concat()
}

/// An exportable buffer of noise.
#[track_caller]
fn exportable(device: &Device, size: u64, memory: Memory, seed: u64) -> Verdict<Modelled> {
    let buffer = device.allocate_with(&BufferDesc::new(size, memory).exportable().label("lent"))?;
    let mut modelled = Modelled { buffer, bytes: vec![0; size as usize] };
    modelled.upload(0, &noise(seed, size))?;
    Ok(modelled)
}
