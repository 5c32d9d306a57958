//! Memory that the caller supplies: staging buffers, host buffers and pinned memory.

use crossrhi::{
    Buffer, BufferSlice, CopyDesc, Device, ErrorKind, Event, HostBuffer, Memory, Pinned, Route, Schedule,
    SubmitDesc, copy, copy_with, plan,
};

use crate::check::{KIB, MIB, Modelled, fails, holds, indices, noise, refused, same_bytes};
use crate::{Case, Pair, Verdict, assert_computed, require};

const SIZE: u64 = 300 * KIB + 7;

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["interop":
        pair(the_callers_staging_buffer_carries_the_copy),
        pair(the_callers_host_buffer_carries_the_copy),
        pair(copies_that_share_a_host_buffer_take_turns),
        pair(an_unfit_buffer_of_the_callers_is_refused),
        pair(memory_pinned_for_two_devices_moves_with_no_staging_and_comes_back),
        pair(pinned_aliases_are_ordered_as_one_buffer),
    ]
}

fn pin(pair: &Pair, size: u64) -> Verdict<(Device, Device, Pinned<HostBuffer>)> {
    let (a, b) = pair.open()?;
    require(a.info().features.pinning && b.info().features.pinning, "a device cannot pin memory")?;
    let mut host = HostBuffer::new(size)?;
    host.copy_from_slice(&noise(size, size));
    let pinned = Pinned::new(host, &[&a, &b])?;
    Ok((a, b, pinned))
}

/// Copies through parts of `lent`: as short as allowed, of an odd length, and longer than the copy.
fn copy_through(
    a: &Device,
    b: &Device,
    lent: &Buffer,
    describe: fn(BufferSlice<'_>) -> CopyDesc<'_>,
) -> Verdict {
    for (seed, part) in (1..).zip([64..64 + 4096, 3..50_000, 1..SIZE + 100]) {
        let (src, mut dst) = (
            Modelled::noise(a, SIZE, Memory::Device, seed)?,
            Modelled::noise(b, SIZE + 9, Memory::Device, 0)?,
        );
        let blank = vec![0xee; lent.size() as usize];
        lent.upload(0, &blank)?;
        copy_with(
            &src.buffer,
            dst.buffer.slice(5..5 + SIZE),
            &describe(lent.slice(part.clone())),
            &Schedule::new(),
        )?
        .wait()?;

        dst.expect(5, &src.bytes);
        dst.verify(format_args!("a copy through bytes {part:?}"))?;
        let mut after = lent.to_vec::<u8>()?;
        assert_computed!(after != blank, "the caller's buffer was passed over");
        after[indices(part)].fill(0xee);
        same_bytes(&after, &blank, "the bytes around the part that was lent");
    }
    Ok(())
}

fn the_callers_staging_buffer_carries_the_copy(pair: &Pair) -> Verdict {
    let (a, b, pinned) = pin(pair, MIB)?;
    [&a, &b].into_iter().try_for_each(|side| {
        copy_through(&a, &b, pinned.buffer(side)?, |slice| CopyDesc::new().staging(slice))
    })
}

fn the_callers_host_buffer_carries_the_copy(pair: &Pair) -> Verdict {
    let ((a, b), third) = (pair.open()?, pair.src.open()?);
    for (owner, memory) in [(&a, Memory::Readback), (&b, Memory::Shared), (&third, Memory::Shared)] {
        copy_through(&a, &b, &owner.allocate(MIB, memory)?, |slice| CopyDesc::new().host_buffer(slice))?;
    }
    Ok(())
}

fn copies_that_share_a_host_buffer_take_turns(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (lent, gate, mut copies) = (a.allocate(32 * KIB, Memory::Shared)?, Event::new(), Vec::new());
    for (seed, (from, to)) in (0..6).zip([(&a, &b), (&b, &a)].into_iter().cycle()) {
        let (src, dst) =
            (Modelled::noise(from, SIZE, Memory::Device, seed)?, to.allocate(SIZE, Memory::Device)?);
        let desc = CopyDesc::new().host_buffer(lent.slice(..));
        copy_with(&src.buffer, &dst, &desc, &Schedule::new().after(&gate.fence()))?;
        copies.push((dst, src.bytes));
    }
    drop(lent);
    gate.signal();
    copies.iter().try_for_each(|(dst, bytes)| holds(dst, bytes, "one of six copies"))
}

fn an_unfit_buffer_of_the_callers_is_refused(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (src, dst) =
        (Modelled::noise(&a, SIZE, Memory::Shared, 1)?, Modelled::noise(&b, SIZE, Memory::Shared, 2)?);
    let attempt = |desc: CopyDesc<'_>| copy_with(&src.buffer, &dst.buffer, &desc, &Schedule::new());
    let lent = a.allocate(SIZE, Memory::Shared)?;

    refused(attempt(CopyDesc::new().host_buffer(lent.slice(..4095))), &["4095", "4096"]);
    refused(attempt(CopyDesc::new().staging(lent.slice(..0))), &["4096"]);
    refused(attempt(CopyDesc::new().host_buffer(lent.slice(1..SIZE + 1))), &[&(SIZE + 1).to_string()]);
    refused(attempt(CopyDesc::new().host_buffer(src.buffer.slice(..))), &["overlap"]);
    refused(attempt(CopyDesc::new().host_buffer(dst.buffer.slice(..))), &["overlap"]);
    for memory in [Memory::Device, Memory::Upload] {
        refused(attempt(CopyDesc::new().host_buffer(a.allocate(SIZE, memory)?.slice(..))), &[]);
    }
    if pair.src.has_option("staged") {
        let unreachable = a.allocate(SIZE, Memory::Device)?;
        fails(attempt(CopyDesc::new().staging(unreachable.slice(..))), ErrorKind::Unsupported, &[]);
    }
    let guard = lent.map::<u8>()?;
    refused(attempt(CopyDesc::new().host_buffer(lent.slice(..))), &["mapped"]);
    drop(guard);
    src.verify("the source")?;
    dst.verify("the destination")
}

fn memory_pinned_for_two_devices_moves_with_no_staging_and_comes_back(pair: &Pair) -> Verdict {
    const HALF: u64 = 3 * MIB + 1;
    let (a, b, pinned) = pin(pair, 2 * HALF)?;
    let (here, there) = (a.allocate(HALF, Memory::Device)?, b.allocate(HALF, Memory::Device)?);
    let (for_a, for_b) = (pinned.buffer(&a)?, pinned.buffer(&b)?);

    // The halves change places, each by way of one device.
    for (src, dst) in [
        (for_a.slice(..HALF), here.slice(..)),
        (for_a.slice(HALF..), there.slice(..)),
        (here.slice(..), for_b.slice(HALF..)),
        (there.slice(..), for_b.slice(..HALF)),
    ] {
        assert_eq!(plan(src, dst)?.route(), Route::Direct, "{}", plan(src, dst)?);
        copy(src, dst)?;
    }
    let mut swapped = noise(2 * HALF, 2 * HALF);
    swapped.rotate_left(HALF as usize);
    same_bytes(&pinned.unpin()?, &swapped, "the memory that came back");
    assert_eq!([a.counters().staged_bytes, b.counters().staged_bytes], [0, 0]);
    Ok(())
}

fn pinned_aliases_are_ordered_as_one_buffer(pair: &Pair) -> Verdict {
    let (a, b, pinned) = pin(pair, 64 * KIB)?;
    let (for_a, for_b, gate) = (pinned.buffer(&a)?, pinned.buffer(&b)?, Event::new());
    refused(copy(for_a.slice(..100), for_b.slice(99..199)), &["overlap"]);

    let (mut write, mut read, seen) =
        (a.command_list(), b.command_list(), b.allocate(64 * KIB, Memory::Device)?);
    write.fill(for_a, 7u8)?;
    read.copy(for_b, &seen)?;
    a.stream()?.submit_with(&write, &SubmitDesc::new().after(&gate.fence()))?;
    assert!(!b.stream()?.submit(&read)?.is_done());
    gate.signal();
    holds(&seen, &[7; 64 * KIB as usize], "one device's write, as the other reads it")?;

    let _guard = for_a.map_mut::<u8>()?;
    refused(b.stream()?.submit(&read), &["mapped"]);
    Ok(())
}
