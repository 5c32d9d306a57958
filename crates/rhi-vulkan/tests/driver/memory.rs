//! Alignment, flushing, accounting and import.

use rhi_core::interop::host_view;
use rhi_core::{BufferDesc, ErrorKind, HostBuffer, Memory, Pinned, Result};

use crate::open;

pub(crate) fn every_alignment_holds_for_the_host_and_the_device() -> Result<()> {
    for options in ["", "+noncoherent"] {
        let (device, mut kept) = (open(options)?, Vec::new());
        for alignment in (0..=device.info().limits.max_buffer_alignment.ilog2()).map(|power| 1 << power) {
            // The last is too large to share a block.
            for size in [1, 300, 5000, 65 << 20] {
                let buffer =
                    device.allocate_with(&BufferDesc::new(size, Memory::Shared).alignment(alignment))?;
                assert_eq!(buffer.slice(..1).map::<u8>()?.as_ptr().addr() as u64 % alignment, 0);
                if size < 1 << 20 {
                    assert_eq!(buffer.address().map_or(0, |address| address % alignment), 0);
                    kept.push(buffer);
                }
            }
        }
    }
    Ok(())
}

pub(crate) fn neighbours_in_noncoherent_memory_keep_their_bytes() -> Result<()> {
    let device = open("+noncoherent")?;
    let buffers = (1..=70u8).map(|len| device.buffer_from(&vec![len; len.into()], Memory::Shared));
    let (buffers, mut list) = (buffers.collect::<Result<Vec<_>>>()?, device.command_list());
    for buffer in &buffers {
        assert!(host_view(buffer).is_some_and(|view| view.atom.is_some()));
        buffer.upload(buffer.size() - 1, &[0xaa_u8])?;
        list.copy(buffers[69].slice(69..), buffer.slice(..1))?;
    }
    device.stream()?.submit(&list)?;
    for (len, buffer) in (1..).zip(&buffers) {
        let model = (1..=len).map(|position| if position == 1 || position == len { 0xaa } else { len });
        assert_eq!(buffer.to_vec::<u8>()?, model.collect::<Vec<_>>());
    }
    Ok(())
}

pub(crate) fn buffers_that_fill_holes_are_aligned_and_share_no_bytes() -> Result<()> {
    let (device, mut random, mut live) = (open("")?, fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..4 {
        for _ in 0..300 {
            // On both sides of the largest size that comes from a slab.
            let (power, alignment) = (random.u32(..=21), 1 << random.u32(..=12));
            let desc = BufferDesc::new(random.u64(1..=1 << power), Memory::Shared).alignment(alignment);
            let buffer = device.allocate_with(&desc)?;
            let start = host_view(&buffer).expect("shared memory is mapped").start.addr().get() as u64;
            assert_eq!(start % alignment, 0);
            live.push((start, buffer));
        }
        live.sort_by_key(|(start, _)| *start);
        assert!(live.array_windows().all(|[(start, buffer), (next, _)]| start + buffer.size() <= *next));
        live.retain(|_| random.bool());
        device.trim();
    }
    Ok(())
}

pub(crate) fn heap_usage_sees_an_allocation() -> Result<()> {
    const SIZE: u64 = 128 << 20;
    let device = open("")?;
    let buffer = device.allocate(SIZE, Memory::Device)?;
    let mut list = device.command_list();
    list.fill(&buffer, 1u8)?;
    device.stream()?.submit(&list)?.wait()?;
    // The adapter is the plain instance's, and the device is the validated one's.
    let usage = device.adapter().heap_usage()?;
    assert!(usage.used >= SIZE && usage.free > 0, "{usage:?}");
    Ok(())
}

pub(crate) fn imported_memory_is_written_in_place() -> Result<()> {
    let device = open("")?;
    let pinned = match Pinned::new(HostBuffer::new(1 << 16)?, &[&device]) {
        Ok(pinned) => pinned,
        Err(refused) => {
            assert_eq!(
                (refused.error().kind(), device.info().features.pinning),
                (ErrorKind::Unsupported, false)
            );
            return Ok(());
        }
    };
    let mut list = device.command_list();
    list.fill(pinned.buffer(&device)?.slice(3..65_000), 7u8)?;
    device.stream()?.submit(&list)?;
    drop(list);
    let model = (0..1 << 16).map(|index| if (3..65_000).contains(&index) { 7 } else { 0 });
    assert!(pinned.unpin()?.iter().copied().eq(model));
    Ok(())
}
