//! Fills, merged copies, waits and timestamps.

use rhi_core::{DeviceDesc, Fence, Memory, Result, StreamDesc};

use crate::{open, registry};

pub(crate) fn fills_change_their_bytes_and_no_others() -> Result<()> {
    let device = open("+staged")?;
    let mut model = vec![0xee_u8; 400_000];
    let buffer = device.buffer_from(&model, Memory::Device)?;
    let (mut list, mut end) = (device.command_list(), 0);
    for (index, len) in [8, 16, 24, 4096, 4104, 140_000].into_iter().flat_map(|len| [len; 2]).enumerate() {
        let (start, pattern) = (end + 1 + index, 0x0102_0304_0506_0708_u64 * (index as u64 + 1));
        end = start + len;
        let (slice, narrow) = (buffer.slice(start as u64..end as u64), pattern as u16);
        let bytes = if index % 2 == 0 {
            list.fill(slice, pattern).map(|()| pattern.to_ne_bytes().to_vec())?
        } else {
            list.fill(slice, narrow).map(|()| narrow.to_ne_bytes().to_vec())?
        };
        model[start..end].chunks_mut(bytes.len()).for_each(|chunk| chunk.copy_from_slice(&bytes));
    }
    device.stream()?.submit(&list)?;
    assert!(buffer.to_vec::<u8>()? == model);
    Ok(())
}

pub(crate) fn scattered_copies_survive_being_merged() -> Result<()> {
    let device = open("")?;
    let source: Vec<u32> = (1..=6000).collect();
    let src = device.buffer_from(&source, Memory::Device)?;
    let targets = [device.allocate(4 * 6000, Memory::Device)?, device.allocate(4 * 6000, Memory::Device)?];
    let (mut list, mut models) = (device.command_list(), [[0; 6000]; 2]);
    for to in (0..6000).filter(|to| to % 7 != 0) {
        // Neighbours in both buffers, then in only one, for more than one call's regions, then in turns.
        let from = if to < 1000 { to } else { to * 13 % 6000 };
        let target = usize::from(to > 5000 && to % 3 == 0);
        let word = |index: usize| 4 * index as u64..4 * index as u64 + 4;
        list.copy(src.slice(word(from)), targets[target].slice(word(to)))?;
        models[target][to] = source[from];
    }
    device.stream()?.submit(&list)?;
    assert!(targets[0].to_vec::<u32>()? == models[0] && targets[1].to_vec::<u32>()? == models[1]);
    Ok(())
}

pub(crate) fn streams_wait_for_each_other_and_can_be_dropped_meanwhile() -> Result<()> {
    let device = open("+staged")?;
    let data: Vec<u32> = (0..1 << 20).collect();
    let mut buffer = device.buffer_from(&data, Memory::Device)?;
    for _ in 0..20 {
        let (next, mut list) = (device.allocate(buffer.size(), Memory::Device)?, device.command_list());
        list.copy(&buffer, &next)?;
        device.new_stream_with(&StreamDesc::new().label("a \0 link"))?.submit(&list)?;
        buffer = next;
    }
    assert!(buffer.to_vec::<u32>()? == data);
    Ok(())
}

/// Guards the workaround `lasting-semaphores`. The layer is left out, as it hides the race.
pub(crate) fn short_lived_streams_can_follow_each_other() -> Result<()> {
    let device = registry().open("vulkan", &DeviceDesc::new())?;
    let buffer = device.allocate(4, Memory::Shared)?;
    for value in 0..5000u32 {
        let mut list = device.command_list();
        list.fill(&buffer, value)?;
        device.new_stream()?.submit(&list)?;
        if value % 20 == 19 {
            assert_eq!(buffer.to_vec::<u32>()?, [value]);
        }
    }
    Ok(())
}

pub(crate) fn each_submission_keeps_its_own_timestamps() -> Result<()> {
    let device = open("")?;
    let (buffer, stream) = (device.allocate(1 << 20, Memory::Device)?, device.stream()?);
    let submit = |scopes: usize| {
        let mut list = device.command_list().with_label("timed");
        for _ in 0..scopes {
            list.begin_scope("clear");
            list.zero(&buffer)?;
            list.end_scope()?;
        }
        stream.submit(&list)
    };
    let fences: Vec<Fence> = (0..40).map(|index| submit(index % 6)).collect::<Result<_>>()?;
    let mut times = Vec::new();
    for (index, fence) in fences.iter().enumerate() {
        fence.wait()?;
        let timings = fence.timings().unwrap_or_default();
        assert_eq!(timings.len(), if device.info().features.timestamps { index % 6 } else { 0 });
        times.extend(timings.iter().flat_map(|timing| [timing.start, timing.end]));
    }
    assert!(times.is_sorted(), "{times:?}");
    assert_eq!(times.first() < times.last(), device.info().features.timestamps);
    Ok(())
}

/// More lists than a stream keeps take turns, at rest and behind each other, and each is changed midway.
pub(crate) fn a_list_that_runs_again_does_what_it_says_now() -> Result<()> {
    let device = open("")?;
    let (stream, words) = (device.stream()?, device.buffer_from(&[0u32; 32], Memory::Device)?);
    let word = |index: u64| words.slice(4 * index..4 * index + 4);
    // Moves each word one place up, and puts `first` in front.
    let record = |list: &mut rhi_core::CommandList, first: u32| {
        list.clear();
        list.begin_scope("shift");
        (0..31).rev().try_for_each(|index| list.copy(word(index), word(index + 1)))?;
        list.update(&[first], word(0))?;
        list.end_scope()
    };
    let mut lists: Vec<_> = (0..12).map(|_| (device.command_list(), 0)).collect();
    let (mut model, mut random) = ([0u32; 32], fastrand::Rng::with_seed(1));
    for step in 1..400 {
        let (list, first) = &mut lists[random.usize(..if step < 200 { 3 } else { 12 })];
        if *first == 0 || random.u8(..8) == 0 {
            *first = step;
            record(list, step)?;
        }
        let fence = stream.submit(list)?;
        model.rotate_right(1);
        model[0] = *first;
        if random.bool() {
            assert_eq!(words.to_vec::<u32>()?, model);
            assert_eq!(fence.wait().map(|()| fence.timings().map(<[_]>::len))?, Some(1));
        }
    }
    Ok(())
}
