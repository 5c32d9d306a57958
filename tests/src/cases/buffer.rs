//! Allocation, and what a buffer holds before anything is written to it.

use std::ops::Bound;

use crossrhi::{BufferDesc, CopyLayout, Device, DeviceDesc, ErrorKind, Memory, StreamDesc};

use super::gate::{hold, submit};
use crate::check::{KIB, MEMORIES, MIB, Modelled, eventually, fails, holds, noise, refused, same_bytes};
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases, groups_for, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["buffer":
        device(a_buffer_reports_what_was_asked_for),
        device(new_and_recycled_memory_reads_as_zeros),
        device(what_a_first_write_leaves_out_is_zeros),
        device(a_kernel_sees_zeros_in_recycled_memory),
        device(size_zero_works_everywhere),
        device(typed_data_makes_the_round_trip),
        device(slices_take_every_kind_of_range),
        device(a_part_of_a_slice_stays_inside_it),
        device(a_slice_is_transferred_whole_or_not_at_all),
        device(a_resized_copy_keeps_the_prefix_and_pads_with_zeros),
        device(resizing_does_not_wait_for_held_work),
        device(addresses_are_stable_aligned_and_disjoint),
        device(impossible_allocations_are_refused),
        device(the_cache_stays_under_its_limit_and_can_be_emptied),
        device(labels_are_kept_and_quoted_in_errors),
    ]
}

/// Leaves memory of this size and kind, full of ones, for the next allocations to recycle.
fn soil(device: &Device, size: u64, memory: Memory) -> Verdict {
    let buffers = [(); 2].map(|()| device.allocate(size, memory));
    for buffer in buffers {
        let buffer = buffer?;
        submit(device, |list| list.fill(&buffer, 0xFFu8))?;
    }
    Ok(device.wait_idle()?)
}

fn a_buffer_reports_what_was_asked_for(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        for size in [1, 3, 4097, MIB + 1] {
            let buffer = device.allocate(size, memory)?;
            assert_eq!((buffer.size(), buffer.memory(), buffer.device()), (size, memory, &device));
            assert!(device.memory_usage().buffers >= size);
        }
    }
    Ok(())
}

fn new_and_recycled_memory_reads_as_zeros(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        for size in [1, 67, 4096, 64 * KIB + 3, 3 * MIB] {
            Modelled::zeros(&device, size, memory)?.verify("new")?;
            soil(&device, size, memory)?;
            Modelled::zeros(&device, size, memory)?.verify("recycled, read back")?;

            soil(&device, size, memory)?;
            let (source, copy) =
                (device.allocate(size, memory)?, device.buffer_from(&noise(1, size), memory)?);
            submit(&device, |list| list.copy(&source, &copy))?;
            holds(&copy, &vec![0; size as usize], "recycled, copied from")?;
        }
    }
    for memory in [Memory::Readback, Memory::Shared] {
        soil(&device, 5000, memory)?;
        same_bytes(&device.allocate(5000, memory)?.map::<u8>()?, &[0; 5000], "recycled, mapped");
        soil(&device, 5000, memory)?;
        same_bytes(&device.allocate(5000, memory)?.map_mut::<u8>()?, &[0; 5000], "recycled, mapped mutably");
    }
    Ok(())
}

fn what_a_first_write_leaves_out_is_zeros(target: &Target) -> Verdict {
    let device = target.open()?;
    let source = Modelled::noise(&device, 300, Memory::Device, 1)?;
    for memory in MEMORIES {
        let recycled = || soil(&device, 8000, memory).and_then(|()| Modelled::zeros(&device, 8000, memory));

        let mut data = recycled()?;
        data.upload(1001, &source.bytes)?;
        data.verify("upload")?;

        let mut data = recycled()?;
        submit(&device, |list| list.copy(&source.buffer, data.buffer.slice(7..307)))?;
        data.expect(7, &source.bytes);
        data.verify("copy")?;

        let mut data = recycled()?;
        submit(&device, |list| list.fill(data.buffer.slice(5..7999), 9u8))?;
        data.bytes[5..7999].fill(9);
        data.verify("fill")?;

        let mut data = recycled()?;
        submit(&device, |list| {
            list.copy_strided(
                &source.buffer,
                CopyLayout::PACKED,
                &data.buffer,
                CopyLayout::plane(80),
                [3, 100, 1],
            )
        })?;
        (0..).zip(source.bytes.chunks(3)).for_each(|(row, bytes)| data.expect(row * 80, bytes));
        data.verify("the gaps of a strided copy")?;

        let mut data = recycled()?;
        submit(&device, |list| {
            list.copy(data.buffer.slice(..4000), data.buffer.slice(4000..))?;
            list.fill(data.buffer.slice(..4000), 1u8)
        })?;
        data.bytes[..4000].fill(1);
        data.verify("a read that comes before the write in one list")?;
    }
    soil(&device, 8000, Memory::Upload)?;
    let mut data = Modelled::zeros(&device, 8000, Memory::Upload)?;
    data.buffer.map_write::<u8>()?.write(33, &source.bytes)?;
    data.expect(33, &source.bytes);
    data.verify("a write-only mapping")
}

fn a_kernel_sees_zeros_in_recycled_memory(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Affine)?;
    for memory in MEMORIES {
        soil(&device, 4000, memory)?;
        let buffer = device.allocate(4000, memory)?;
        submit(&device, |list| {
            list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[3, 5]), groups_for(512))
        })?;
        holds(
            &buffer,
            bytemuck::cast_slice(&[&[5u32; 512][..], &[0; 488]].concat()),
            format_args!("{memory:?}"),
        )?;
    }
    Ok(())
}

fn size_zero_works_everywhere(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (empty, other) = (device.allocate(0, memory)?, device.buffer_from::<u32>(&[], memory)?);
        let full = Modelled::noise(&device, 64, memory, 1)?;
        assert_eq!((empty.size(), other.size(), full.buffer.resized(0)?.size()), (0, 0, 0));
        empty.upload::<u8>(0, &[])?;
        empty.readback::<u64>(0, &mut [])?;
        full.buffer.upload::<u8>(64, &[])?;
        full.buffer.readback::<u8>(64, &mut [])?;
        submit(&device, |list| {
            list.copy(&empty, &other)?;
            list.copy(&empty, &empty)?;
            list.copy(full.buffer.slice(9..9), full.buffer.slice(64..))?;
            list.copy_strided(&empty, CopyLayout::PACKED, &full.buffer, CopyLayout::plane(8), [4, 0, 1])?;
            list.fill(&empty, 1u64)?;
            list.zero(full.buffer.slice(3..3))?;
            list.update::<u8>(&[], &empty)
        })?
        .wait()?;
        assert_eq!(empty.to_vec::<u32>()?, [0; 0]);
        assert_eq!(empty.readback_async::<u64>()?.wait()?.len(), 0);
        holds(&empty.resized(5)?, &[0; 5], "grown from nothing")?;
        if memory != Memory::Device {
            assert_eq!(empty.map_write::<u32>()?.len(), 0);
        }
        if matches!(memory, Memory::Readback | Memory::Shared) {
            assert_eq!((empty.map::<u64>()?.len(), empty.map_mut::<u64>()?.len()), (0, 0));
            assert_eq!(full.buffer.slice(0..0).map::<u32>()?.len(), 0);
        }
        refused(full.buffer.upload::<u8>(65, &[]), &["65", "64"]);
        refused(device.command_list().zero(full.buffer.slice(65..65)), &["65", "64"]);
        full.verify("after empty operations")?;
    }
    Ok(())
}

fn typed_data_makes_the_round_trip(target: &Target) -> Verdict {
    let device = target.open()?;
    let points: Vec<[f32; 3]> = (0..1001).map(|n| [n as f32, -0.5 * n as f32, 1e9]).collect();
    for memory in MEMORIES {
        let buffer = device.buffer_from(&points, memory)?;
        assert_eq!(buffer.size(), 12_012);
        assert_computed_eq!(buffer.to_vec::<[f32; 3]>()?, points);
        assert_computed_eq!(buffer.slice(24..48).to_vec::<[f32; 3]>()?, points[2..4]);
        refused(buffer.to_vec::<u64>(), &["12012", "8"]);
    }
    Ok(())
}

fn a_part_of_a_slice_stays_inside_it(target: &Target) -> Verdict {
    let buffer = target.open()?.allocate(100, Memory::Device)?;
    let middle = buffer.slice(10..50);
    assert_eq!(middle.slice(5..=9).range()?, 15..20);
    assert_eq!(middle.slice(30..).slice(..4).range()?, 40..44);
    assert_eq!(middle.slice(40..).range()?, 50..50);
    refused(middle.slice(..41).to_vec::<u8>(), &["10..51", "ends at 50"]);
    refused(middle.slice(41..).range(), &["51..51", "ends at 50"]);
    refused(middle.slice(u64::MAX..=u64::MAX).slice(u64::MAX..).range(), &["outside"]);
    refused(buffer.slice(90..110).slice(..1).range(), &["90..110", "100 bytes"]);
    Ok(())
}

fn a_slice_is_transferred_whole_or_not_at_all(target: &Target) -> Verdict {
    let buffer = target.open()?.buffer_from(&[9u16; 4], Memory::Device)?;
    let (middle, mut back) = (buffer.slice(2..6), [0u16; 3]);
    middle.upload(&[1u16, 2])?;
    refused(middle.upload(&[3u16]), &["2..6", "has 2"]);
    refused(middle.readback(&mut back), &["2..6", "has 6"]);
    middle.readback(&mut back[1..])?;
    assert_computed_eq!((back, buffer.to_vec::<u16>()?), ([0, 1, 2], vec![9, 1, 2, 9]));
    Ok(())
}

fn slices_take_every_kind_of_range(target: &Target) -> Verdict {
    let data = Modelled::noise(&target.open()?, 100, Memory::Device, 1)?;
    let buffer = &data.buffer;
    for (slice, range) in [
        (buffer.slice(..), 0..100),
        (buffer.slice(7..), 7..100),
        (buffer.slice(..9), 0..9),
        (buffer.slice(..=99), 0..100),
        (buffer.slice(3..=3), 3..4),
        (buffer.slice(100..), 100..100),
        (buffer.slice((Bound::Excluded(4), Bound::Excluded(8))), 5..8),
    ] {
        assert_eq!(slice.range()?, range.start as u64..range.end as u64);
        holds(slice, &data.bytes[range], "slice")?;
    }
    for slice in [
        buffer.slice(101..),
        buffer.slice(..=100),
        buffer.slice(..=u64::MAX),
        buffer.slice((Bound::Excluded(u64::MAX), Bound::Unbounded)),
        buffer.slice((Bound::Included(9), Bound::Excluded(8))),
    ] {
        refused(slice.range(), &[]);
        refused(slice.to_vec::<u8>(), &[]);
    }
    Ok(())
}

fn a_resized_copy_keeps_the_prefix_and_pads_with_zeros(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let original = Modelled::noise(&device, 1001, memory, 1)?;
        for size in [1, 1000, 1001, 70_001] {
            soil(&device, size, memory)?;
            let mut copy = Modelled { buffer: original.buffer.resized(size)?, bytes: original.bytes.clone() };
            copy.bytes.resize(size as usize, 0);
            assert_eq!(copy.buffer.memory(), memory);
            copy.verify("resized")?;
            copy.upload(0, &[!original.bytes[0]])?;
            original.verify("the original, once its copy has changed")?;
        }
    }
    Ok(())
}

fn resizing_does_not_wait_for_held_work(target: &Target) -> Verdict {
    let device = target.open()?;
    let original = device.allocate(100, Memory::Device)?;
    let (gate, _) = hold(&device, |list| list.fill(&original, 7u8))?;
    let copy = original.resized(150)?;
    original.upload(0, &[8u8; 100])?;
    gate.signal();
    holds(&copy, &[&[7; 100][..], &[0; 50]].concat(), "the copy")?;
    holds(&original, &[8; 100], "the original")
}

fn addresses_are_stable_aligned_and_disjoint(target: &Target) -> Verdict {
    let device = target.open()?;
    require(device.info().features.buffer_addresses, "buffers have no addresses")?;
    let mut live = Vec::new();
    for memory in MEMORIES {
        for alignment in [1, 16, 256, device.info().limits.max_buffer_alignment] {
            let buffer = device.allocate_with(&BufferDesc::new(1001, memory).alignment(alignment))?;
            let address = buffer.address()?;
            assert!(
                address != 0 && address.is_multiple_of(alignment),
                "{address:#x} for alignment {alignment}"
            );
            buffer.upload(0, &[1u8; 1001])?;
            assert_eq!(buffer.clone().address()?, address);
            live.push((address, buffer));
        }
    }
    live.sort_by_key(|(address, _)| *address);
    assert!(live.windows(2).all(|pair| pair[0].0 + 1001 <= pair[1].0), "{live:x?}");
    Ok(())
}

fn impossible_allocations_are_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let limits = device.info().limits.clone();
    for memory in MEMORIES {
        for size in [limits.max_buffer_size.saturating_add(1), u64::MAX - 1, u64::MAX] {
            let desc = BufferDesc::new(size, memory).label("vast");
            fails(device.allocate_with(&desc), ErrorKind::OutOfMemory, &["vast", &size.to_string()]);
        }
        let aligned = |alignment| device.allocate_with(&BufferDesc::new(64, memory).alignment(alignment));
        refused(aligned(0), &["0"]);
        refused(aligned(48), &["48"]);
        refused(aligned(limits.max_buffer_alignment * 2), &["max_buffer_alignment"]);
    }
    assert_eq!(device.memory_usage().buffers, 0);
    let data = Modelled::noise(&device, 64, Memory::Device, 1)?;
    fails(data.buffer.resized(u64::MAX), ErrorKind::OutOfMemory, &[]);
    data.verify("after the refusals")
}

fn the_cache_stays_under_its_limit_and_can_be_emptied(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().cache_limit(2 * MIB))?;
    let buffers: Vec<_> =
        (1..=40).map(|n| device.allocate(n * 16 * KIB, Memory::Shared)).collect::<Result<_, _>>()?;
    for buffer in buffers {
        drop(buffer);
        assert!(device.memory_usage().cached <= 2 * MIB, "{:?}", device.memory_usage());
    }
    eventually("no buffer is left", || device.memory_usage().buffers == 0);
    device.trim();
    assert_eq!(device.memory_usage().cached, 0);
    Ok(())
}

fn labels_are_kept_and_quoted_in_errors(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    // A driver takes labels as C strings.
    for label in ["weights", "", "größe 重み", "nul\0inside"] {
        let buffer = device.allocate_with(&BufferDesc::new(6000, Memory::Device).label(label))?;
        let stream = device.new_stream_with(&StreamDesc::new().label(label))?;
        let mut list = device.command_list().with_label(label);
        assert_eq!([buffer.label(), stream.label(), list.label()], [Some(label); 3]);
        let quoted = format!("{label:?}");
        refused(list.zero(buffer.slice(4096..8192)), &[&quoted, "4096..8192", "6000"]);
        list.fill(&buffer, 3u8)?;
        refused(other.stream()?.submit(&list), &[&quoted]);
        stream.submit(&list)?;
        holds(&buffer, &[3; 6000], quoted)?;
    }
    assert_eq!(device.allocate(1, Memory::Device)?.label(), None);
    Ok(())
}
