//! What failed work leaves behind, and what heals it.

use crossrhi::{Buffer, CopyLayout, ErrorKind, Event, Memory, Schedule, SubmitDesc, UploadBatch};

use super::gate::{hold, poison, submit, submit_after};
use crate::check::{MEMORIES, Modelled, fails, holds, noise};
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["poison":
        device(cancelled_work_poisons_only_what_it_writes),
        device(poison_spreads_to_readers_whenever_they_were_submitted),
        device(a_copy_fill_or_upload_heals_what_it_overwrites),
        device(an_overwrite_that_was_queued_before_the_failure_heals),
        device(the_gaps_of_a_box_are_neither_poisoned_nor_healed),
        device(many_small_poisoned_ranges_stay_exact),
        device(a_kernel_does_not_heal),
        device(waiting_for_a_failed_fence_fails_but_stream_order_does_not),
        device(a_cancelled_first_use_leaves_zeros_around_it),
        device(recycled_memory_is_not_poisoned),
        device(a_long_parked_chain_fails_as_one),
    ]
}

#[track_caller]
fn is_poisoned(buffer: &Buffer, range: impl std::ops::RangeBounds<u64>) {
    fails(buffer.slice(range).to_vec::<u8>(), ErrorKind::Cancelled, &[]);
}

fn cancelled_work_poisons_only_what_it_writes(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (src, dst) =
            (Modelled::noise(&device, 20, memory, 1)?, Modelled::noise(&device, 100, memory, 2)?);
        let (gate, fence) = hold(&device, |list| list.copy(&src.buffer, dst.buffer.slice(41..61)))?;
        drop(gate);
        let error = fails(fence.wait(), ErrorKind::Cancelled, &[]);
        for range in [0..100, 41..42, 60..100] {
            assert_eq!(dst.buffer.slice(range).to_vec::<u8>().err(), Some(error.clone()));
        }
        holds(dst.buffer.slice(..41), &dst.bytes[..41], "below")?;
        holds(dst.buffer.slice(61..), &dst.bytes[61..], "above")?;
        holds(dst.buffer.slice(50..50), &[], "no byte")?;
        src.verify("the source")?;
    }
    Ok(device.wait_idle()?)
}

fn poison_spreads_to_readers_whenever_they_were_submitted(target: &Target) -> Verdict {
    let device = target.open()?;
    let chain: Vec<_> = (0..4).map(|n| device.allocate(8, MEMORIES[n])).collect::<Result<_, _>>()?;
    let link = |n: usize| submit(&device, |list| list.copy(&chain[n], &chain[n + 1]));
    let (gate, root) = hold(&device, |list| list.fill(&chain[0], 1u8))?;
    let mut fences = vec![link(0)?, link(1)?];
    let ticket = chain[2].readback_async::<u8>()?;
    drop(gate);
    let error = fails(root.wait(), ErrorKind::Cancelled, &[]);
    device.wait_idle()?;
    fences.push(link(2)?);
    for fence in fences {
        assert_eq!(fence.wait(), Err(error.clone()));
    }
    assert_eq!(ticket.wait().err(), Some(error.clone()));
    assert_eq!(chain[3].resized(16).and_then(|copy| copy.to_vec::<u8>()), Err(error));
    Ok(())
}

fn a_copy_fill_or_upload_heals_what_it_overwrites(target: &Target) -> Verdict {
    let device = target.open()?;
    let src = device.buffer_from(&[1u8; 10], Memory::Device)?;
    for memory in MEMORIES {
        let buffer = device.allocate(51, memory)?;
        poison(buffer.slice(..))?;
        submit(&device, |list| list.copy(&src, buffer.slice(..10)))?.wait()?;
        submit(&device, |list| list.fill(buffer.slice(10..20), 2u8))?.wait()?;
        submit(&device, |list| list.update(&[3u8; 10], buffer.slice(20..30)))?.wait()?;
        buffer.upload(30, &[4u8; 10])?;
        device.upload_with(
            UploadBatch::new().write_with(buffer.slice(40..50), |_, part: &mut [u8]| part.fill(5)),
            &Schedule::new(),
        )?;
        holds(buffer.slice(..50), &[[1; 10], [2; 10], [3; 10], [4; 10], [5; 10]].concat(), "healed")?;
        is_poisoned(&buffer, 49..);

        submit(&device, |list| {
            list.fill(buffer.slice(50..), 6u8)?;
            list.copy(buffer.slice(50..), buffer.slice(..1))
        })?
        .wait()?;
        holds(buffer.slice(..2), &[6, 1], "a list that overwrites before it reads")?;
    }
    Ok(())
}

fn an_overwrite_that_was_queued_before_the_failure_heals(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let buffer = device.allocate(30, memory)?;
        let (gate, _) = hold(&device, |list| list.fill(&buffer, 9u8))?;
        let fill = submit(&device, |list| list.fill(buffer.slice(..10), 1u8))?;
        buffer.upload(10, &[2u8; 10])?;
        let ticket = buffer.slice(..20).readback_async::<u8>()?;
        drop(gate);
        fill.wait()?;
        assert_computed_eq!(*ticket.wait()?, [[1; 10], [2; 10]].concat());
        is_poisoned(&buffer, 20..21);
    }
    Ok(())
}

fn the_gaps_of_a_box_are_neither_poisoned_nor_healed(target: &Target) -> Verdict {
    let device = target.open()?;
    let (src, dst) =
        (Modelled::noise(&device, 12, Memory::Device, 1)?, Modelled::noise(&device, 30, Memory::Device, 2)?);
    let copy = |list: &mut crossrhi::CommandList| {
        list.copy_strided(&src.buffer, CopyLayout::PACKED, &dst.buffer, CopyLayout::plane(10), [4, 3, 1])
    };
    drop(hold(&device, copy)?);
    is_poisoned(&dst.buffer, 13..14);
    holds(dst.buffer.slice(14..20), &dst.bytes[14..20], "a gap of a cancelled box")?;

    poison(dst.buffer.slice(..))?;
    submit(&device, copy)?.wait()?;
    holds(dst.buffer.slice(10..14), &src.bytes[4..8], "a row of a box over poison")?;
    is_poisoned(&dst.buffer, 14..15);
    Ok(())
}

fn many_small_poisoned_ranges_stay_exact(target: &Target) -> Verdict {
    let device = target.open()?;
    let count = 3 * u64::from(device.info().limits.max_busy_ranges);
    let data = Modelled::noise(&device, 2 * count, Memory::Shared, 1)?;
    drop(hold(&device, |list| (0..count).try_for_each(|n| list.zero(data.buffer.slice(2 * n..=2 * n))))?);
    for n in (0..count).map(|n| 2 * n) {
        is_poisoned(&data.buffer, n..=n);
        holds(data.buffer.slice(n + 1..n + 2), &[data.bytes[n as usize + 1]], "between two poisoned bytes")?;
    }
    Ok(())
}

fn a_kernel_does_not_heal(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Add)?;
    let (src, dst) = (device.allocate(256, Memory::Device)?, device.allocate(256, Memory::Device)?);
    let add = || {
        submit(&device, |list| {
            list.dispatch(&kernel, &[src.slice(..), dst.slice(..)], &1u32.to_ne_bytes(), [1; 3])
        })
    };
    let error = poison(dst.slice(..4))?;
    assert_eq!(add()?.wait(), Err(error));
    is_poisoned(&dst, 252..);
    submit(&device, |list| list.zero(&dst))?;
    add()?.wait()?;
    assert_computed_eq!(dst.to_vec::<u32>()?, [1; 64]);
    Ok(())
}

fn waiting_for_a_failed_fence_fails_but_stream_order_does_not(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, stream, gate) = (device.allocate(3, Memory::Device)?, device.stream()?, Event::new());
    let failed = stream.submit_with(&device.command_list(), &SubmitDesc::new().after(&gate.fence()))?;
    let waits = [failed.clone()];
    let early = submit_after(&device, &waits, |list| list.fill(buffer.slice(..1), 1u8))?;
    let mut list = device.command_list();
    list.fill(buffer.slice(2..), 3u8)?;
    let behind = stream.submit(&list)?;
    drop(gate);
    let error = fails(failed.wait(), ErrorKind::Cancelled, &[]);
    let late = submit_after(&device, &waits, |list| list.fill(buffer.slice(1..2), 2u8))?;
    assert_eq!([early.wait(), late.wait(), behind.wait()], [Err(error.clone()), Err(error), Ok(())]);
    is_poisoned(&buffer, ..1);
    is_poisoned(&buffer, 1..2);
    holds(buffer.slice(2..), &[3], "behind the failure in its stream")
}

fn a_cancelled_first_use_leaves_zeros_around_it(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        for _ in 0..2 {
            device.buffer_from(&noise(1, 1000), memory)?;
            device.wait_idle()?;
        }
        let buffer = device.allocate(1000, memory)?;
        // The clearing that the read would have needed must not be cancelled with it.
        drop(hold(&device, |list| list.copy(buffer.slice(..100), buffer.slice(900..)))?);
        holds(buffer.slice(..900), &[0; 900], format_args!("{memory:?}"))?;
        is_poisoned(&buffer, 900..);
    }
    Ok(())
}

fn recycled_memory_is_not_poisoned(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        poison(device.buffer_from(&noise(1, 1000), memory)?.slice(..))?;
        device.wait_idle()?;
        Modelled::zeros(&device, 1000, memory)?.verify("recycled")?;
    }
    Ok(())
}

fn a_long_parked_chain_fails_as_one(target: &Target) -> Verdict {
    let device = target.open()?;
    let (streams, gate, empty) =
        ([device.new_stream()?, device.new_stream()?], Event::new(), device.command_list());
    let mut last = gate.fence();
    for stream in streams.iter().cycle().take(20_000) {
        last = stream.submit_with(&empty, &SubmitDesc::new().after(&last))?;
    }
    drop(gate);
    fails(last.wait(), ErrorKind::Cancelled, &[]);
    Ok(streams[0].submit(&empty)?.wait()?)
}
