//! Transfers whose driver calls or packets a backend's cases count.

use crossrhi::{CopyLayout, Device, Memory};

use crate::Verdict;
use crate::check::{Modelled, noise};

/// Runs its argument, and gives what it has counted meanwhile.
pub(super) trait Counter<T>: Fn(&mut dyn FnMut() -> Verdict) -> Verdict<T> {}

impl<T, F: Fn(&mut dyn FnMut() -> Verdict) -> Verdict<T>> Counter<T> for F {}

/// 2,000 uploads of 1 to 100 bytes, to two buffers, as far as their submission. A first round warms the device.
pub(super) fn small_uploads<T>(device: &Device, count: impl Counter<T>) -> Verdict<T> {
    let [even, odd] = [1, 2].map(|seed| Modelled::noise(device, 128_000, Memory::Device, seed));
    let (mut even, mut odd) = (even?, odd?);
    let mut round = |seed: u64| {
        device.wait_idle()?;
        let counted = count(&mut || {
            for index in 0..2000 {
                let buffer = if index % 2 == 0 { &mut even } else { &mut odd };
                buffer.upload(index / 2 * 128 + index % 7, &noise(seed + index, 1 + index % 100))?;
            }
            Ok(device.flush()?)
        })?;
        even.verify("small uploads").and(odd.verify("small uploads")).map(|()| counted)
    };
    round(0).and_then(|_| round(5000))
}

/// A box of `extent` from packed `memory` into device memory with these pitches, as far as its end.
pub(super) fn unpack<T>(
    device: &Device,
    memory: Memory,
    extent @ [width, height, depth]: [u64; 3],
    [row_pitch, slice_pitch]: [u64; 2],
    count: impl Counter<T>,
) -> Verdict<T> {
    let src = Modelled::noise(device, width * height * depth, memory, 1)?;
    let mut dst = Modelled::noise(device, slice_pitch * depth, Memory::Device, 2)?;
    let (layout, stream) = (CopyLayout::volume(row_pitch, slice_pitch), device.stream()?);
    let mut list = device.command_list();
    list.copy_strided(&src.buffer, CopyLayout::PACKED, &dst.buffer, layout, extent)?;
    device.wait_idle()?;
    let counted = count(&mut || Ok(stream.submit(&list)?.wait()?))?;
    for (row, bytes) in (0..).zip(src.bytes.chunks(width as usize)) {
        dst.expect(row / height * slice_pitch + row % height * row_pitch, bytes);
    }
    dst.verify(format_args!("a box of {extent:?}")).map(|()| counted)
}
