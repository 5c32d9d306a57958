//! Fills of any offset, length and pattern, out of commands that take only whole, aligned words.
//!
//! No step needs a shader or memory of its own, so a copy engine can run them all.

use std::ops::Range;

use ash::vk;
use rhi_core::backend::NativeAllocation;
use rhi_core::{Result, error};

use crate::memory::{Allocation, Allocator};

/// Workaround `aligned-large-fill`: NVIDIA's driver is known to fill wrongly when the size is at least
/// this and the offset is no multiple of [`LARGE_FILL_ALIGNMENT`].
const LARGE_FILL: u64 = 4096;
const LARGE_FILL_ALIGNMENT: u64 = 16;

/// Workaround `split-transfers`: the most bytes of one fill, or of one region of a copy. Lavapipe keeps their
/// sizes in signed words.
pub(crate) const MAX_TRANSFER: u64 = 1 << 30;

/// How much of an 8-byte pattern travels in the command buffer.
const SEED: usize = 4096;
/// How many copies of what has been filled so far one [`Step::Spread`] makes.
const FAN_OUT: usize = 31;

/// A buffer in which byte `n` holds `n`, so that a copy can write any single byte.
pub(crate) struct ByteTable(Allocation);

impl ByteTable {
    pub(crate) fn new(allocator: &Allocator) -> Result<Self> {
        let bytes: [u8; 256] = std::array::from_fn(|index| index as u8);
        let table = allocator.allocate_dedicated(bytes.len() as u64)?;
        let view = table.host_view().ok_or_else(|| error!(Driver, "host-visible memory has no mapping"))?;
        // SAFETY: the view covers the new allocation, which nothing else uses yet.
        unsafe { view.start.cast().write(bytes) };
        table.flush(0..bytes.len() as u64)?;
        Ok(Self(table))
    }

    pub(crate) fn buffer(&self) -> vk::Buffer {
        self.0.buffer()
    }
}

/// One command of a fill. No two write the same byte.
pub(crate) enum Step<'a> {
    /// Copies single bytes from the [`ByteTable`].
    Bytes(&'a [vk::BufferCopy]),
    /// `vkCmdFillBuffer`.
    Words { offset: u64, size: u64, word: u32 },
    /// `vkCmdUpdateBuffer`.
    Seed { offset: u64, bytes: &'a [u8] },
    /// After a barrier, copies within the buffer from what earlier steps wrote.
    Spread(&'a [vk::BufferCopy]),
}

/// Gives `emit` the steps that repeat `pattern`, whose shortest period is `period`, over `range`.
pub(crate) fn plan(range: Range<u64>, pattern: [u8; 8], period: u8, mut emit: impl FnMut(Step<'_>)) {
    let byte_at = |offset: u64| pattern[((offset - range.start) % 8) as usize];
    let start = range.start.next_multiple_of(4).min(range.end);
    let end = (range.end / 4 * 4).max(start);

    let (mut edges, mut count) = ([vk::BufferCopy::default(); 6], 0);
    for dst_offset in (range.start..start).chain(end..range.end) {
        edges[count] = vk::BufferCopy { src_offset: byte_at(dst_offset).into(), dst_offset, size: 1 };
        count += 1;
    }
    if count > 0 {
        emit(Step::Bytes(&edges[..count]));
    }
    if start == end {
        return;
    }
    let rotated: [u8; 8] = std::array::from_fn(|index| byte_at(start + index as u64));
    if period <= 4 {
        fill_words(start..end, u32::from_ne_bytes(std::array::from_fn(|index| rotated[index])), emit);
    } else {
        seed_and_spread(start..end, rotated, emit);
    }
}

fn fill_words(Range { start, end }: Range<u64>, word: u32, mut emit: impl FnMut(Step<'_>)) {
    let body = if end - start >= LARGE_FILL { start.next_multiple_of(LARGE_FILL_ALIGNMENT) } else { start };
    if body > start {
        emit(Step::Words { offset: start, size: body - start, word });
    }
    for offset in (body..end).step_by(MAX_TRANSFER as usize) {
        emit(Step::Words { offset, size: MAX_TRANSFER.min(end - offset), word });
    }
}

fn seed_and_spread(Range { start, end }: Range<u64>, pattern: [u8; 8], mut emit: impl FnMut(Step<'_>)) {
    let (seed, size) = ([pattern; SEED / 8], end - start);
    let mut filled = size.min(SEED as u64);
    emit(Step::Seed { offset: start, bytes: &seed.as_flattened()[..filled as usize] });
    while filled < size {
        let (mut copies, mut count, source) =
            ([vk::BufferCopy::default(); FAN_OUT], 0, filled.min(MAX_TRANSFER));
        while count < FAN_OUT && filled < size {
            let part = source.min(size - filled);
            copies[count] = vk::BufferCopy { src_offset: start, dst_offset: start + filled, size: part };
            (count, filled) = (count + 1, filled + part);
        }
        emit(Step::Spread(&copies[..count]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a plan on memory in which `None` is a byte that was never written, under Vulkan's rules.
    fn run(range: Range<u64>, pattern: [u8; 8], period: u8) -> Vec<Option<u8>> {
        fn write(memory: &mut [Option<u8>], offset: u64, bytes: impl Iterator<Item = u8>) {
            for (index, byte) in bytes.enumerate() {
                assert_eq!(memory[offset as usize + index].replace(byte), None, "a byte is written twice");
            }
        }
        let whole_words =
            |offset: u64, size: u64| size > 0 && offset.is_multiple_of(4) && size.is_multiple_of(4);
        let mut memory = vec![None; range.end as usize + 32];
        plan(range, pattern, period, |step| match step {
            Step::Bytes(copies) => {
                for copy in copies {
                    write(
                        &mut memory,
                        copy.dst_offset,
                        (0..=255).skip(copy.src_offset as usize).take(copy.size as usize),
                    );
                }
            }
            Step::Words { offset, size, word } => {
                assert!(whole_words(offset, size));
                assert!(size < 4096 || offset.is_multiple_of(16), "aligned-large-fill");
                write(&mut memory, offset, word.to_ne_bytes().into_iter().cycle().take(size as usize));
            }
            Step::Seed { offset, bytes } => {
                assert!(whole_words(offset, bytes.len() as u64) && bytes.len() <= 65_536);
                write(&mut memory, offset, bytes.iter().copied());
            }
            Step::Spread(copies) => {
                let before = memory.clone();
                for copy in copies {
                    assert!(copy.size > 0);
                    let source = &before[copy.src_offset as usize..][..copy.size as usize];
                    write(
                        &mut memory,
                        copy.dst_offset,
                        source.iter().map(|byte| byte.expect("an unwritten source")),
                    );
                }
            }
        });
        memory
    }

    fn check(offset: u64, len: u64, period: u8) {
        let pattern = std::array::from_fn(|index| 0xf1 + index as u8 % period);
        let range = offset..offset + len;
        let model =
            (0..range.end + 32).map(|at| range.contains(&at).then(|| pattern[(at - offset) as usize % 8]));
        assert!(run(range.clone(), pattern, period).into_iter().eq(model), "{range:?}, period {period}");
    }

    #[test]
    fn every_small_fill_writes_its_bytes_and_no_others() {
        for period in [1, 2, 4, 8] {
            for (offset, repeats) in (0..17).flat_map(|offset| (1..40).map(move |repeats| (offset, repeats)))
            {
                check(offset, repeats * u64::from(period), period);
            }
        }
    }

    #[test]
    fn the_longest_fills_go_in_parts_that_a_signed_word_can_count() {
        for period in [4, 8] {
            let (range, mut filled) = (16..(9 << 30) + 24, 16);
            let mut write = |offset: u64, size: u64| {
                assert!(offset == filled && size <= i32::MAX as u64, "{size} bytes at {offset}");
                filled += size;
            };
            plan(range.clone(), [0; 8], period, |step| match step {
                Step::Words { offset, size, .. } => write(offset, size),
                Step::Seed { offset, bytes } => write(offset, bytes.len() as u64),
                Step::Bytes(copies) | Step::Spread(copies) => {
                    copies.iter().for_each(|it| write(it.dst_offset, it.size))
                }
            });
            assert_eq!(filled, range.end);
        }
    }

    #[test]
    fn large_fills_are_exact_and_start_on_sixteen_bytes() {
        for period in [1, 2, 4, 8] {
            for offset in [0, 1, 4, 6, 11, 12] {
                for len in [4088, 4096, 4104, 8192, 32 * 4096, 32 * 4096 + 8, 300_008] {
                    check(offset, len, period);
                }
            }
        }
    }
}
