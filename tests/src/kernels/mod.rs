//! The kernels that cases run. Each backend supplies them in its own language.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod hsa;
pub(crate) mod vulkan;

use crossrhi::{Device, Kernel, Result};

/// Elements that one workgroup of a test kernel handles.
pub const GROUP_SIZE: u32 = 64;

/// A test kernel. Elements are `u32` and arithmetic wraps, unless said otherwise. `i` counts
/// [`GROUP_SIZE`] for each group along x, and an `i` past the end of a binding does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TestKernel {
    /// Reads `src` and writes `dst`, with the constant `c: u32`: `dst[i] = src[i] + c`.
    Add,
    /// Writes `data`, with the constants `[m, c]: [u32; 2]`: `data[i] = data[i] * m + c`.
    Affine,
    /// Writes `data`, with the constant `n: u32`. Repeats `x = (x ^ x >> 15) * 2654435761 + 1` on
    /// `data[i]`, `n` times.
    Churn,
    /// Writes `out`, with no constants. Group `[x, y, z]` adds `1 + x + (y << 10) + (z << 20)` to the
    /// element at its linear index, in which x runs fastest.
    Grid,
    /// Reads `values` and writes `bins`, with no constants: atomically adds 1 to `bins[values[i] % bins.len()]`.
    Histogram,
    /// Reads `table`, of `u64` addresses, and writes `out`, with the constant `c: u32`:
    /// `out[i] = *table[i]`, then `*table[i] += c`.
    Follow,
}

/// Makes a test kernel on a device of one backend, or returns `None` if the backend lacks it.
pub type KernelLoader = fn(&Device, TestKernel) -> Option<Result<Kernel>>;

/// The grid that covers `elements` elements.
pub fn groups_for(elements: u64) -> [u32; 3] {
    [elements.div_ceil(GROUP_SIZE.into()) as u32, 1, 1]
}

/// One step of [`TestKernel::Churn`].
pub(crate) fn churn(x: u32) -> u32 {
    (x ^ (x >> 15)).wrapping_mul(2_654_435_761).wrapping_add(1)
}
