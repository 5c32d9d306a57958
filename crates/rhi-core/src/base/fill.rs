//! Filling memory with copies, where a driver has no fill for the pattern.

/// The copies that extend a pattern from the first `seed` bytes of a span to all `len`, as `(offset, size)`. Each
/// copies the span's first `size` bytes to `offset`, and must run after the one before. `seed` is not 0.
pub fn doubling_copies(seed: u64, len: u64) -> impl Iterator<Item = (u64, u64)> {
    std::iter::successors(Some(seed), |filled| filled.checked_mul(2))
        .take_while(move |&filled| filled < len)
        .map(move |filled| (filled, filled.min(len - filled)))
}
