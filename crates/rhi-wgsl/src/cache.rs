//! Compiled kernels on disk.

use rhi_core::Result;

use crate::KernelCache;

/// The image that is kept under `key`, or else what `build` gives.
pub(crate) fn get_or_build(
    _: &KernelCache,
    _key: &[&[u8]],
    build: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    build()
}
