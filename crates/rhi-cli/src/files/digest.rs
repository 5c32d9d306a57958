//! What tells whether bytes have arrived as they left.

use xxhash_rust::xxh3::Xxh3Default;

/// Sums up a stream from its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest {
    pub(crate) bytes: u64,
    pub(crate) hash: u128,
}

#[derive(Default)]
pub(crate) struct Digester {
    bytes: u64,
    hasher: Xxh3Default,
}

impl Digester {
    pub(crate) fn add(&mut self, chunk: &[u8]) {
        self.bytes += chunk.len() as u64;
        self.hasher.update(chunk);
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest { bytes: self.bytes, hash: self.hasher.digest128() }
    }
}
