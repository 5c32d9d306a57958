//! Kernel bundles. Nothing is loaded, since a bundle's code is trusted.

use rhi_core::ErrorKind;
use rhi_wgsl::Bundle;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Target, files};

pub(crate) const TARGET: Target =
    Target { name: "bundle", run, seeds: || files(&["tests/kernels"], &["rhi"]) };

/// Where the checksum lies. It covers all that follows.
const CHECKSUM: std::ops::Range<usize> = 16..32;

fn run(bytes: &[u8]) -> bool {
    let mut sealed = bytes.to_vec();
    if let Some(body) = bytes.get(CHECKSUM.end..) {
        sealed[CHECKSUM].copy_from_slice(&xxh3_128(body).to_le_bytes());
    }
    assert!(sealed == bytes || Bundle::read(bytes.into()).is_err(), "a wrong checksum is accepted");
    let refusal = Bundle::read(sealed).err();
    refusal.as_ref().inspect(|error| {
        assert!(matches!(error.kind(), ErrorKind::Kernel | ErrorKind::Unsupported), "{error}")
    });
    refusal.is_none()
}
