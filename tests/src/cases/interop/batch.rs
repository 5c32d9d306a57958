//! Strided, batched and broadcast copies.

use crossrhi::{Buffer, CopyBatch, CopyLayout, Device, ErrorKind, Event, Memory, Registry, Route, Schedule};
use rhi_core::interop::host_view;

use crate::cases::gate::hold;
use crate::check::{KIB, MEMORIES, MIB, Modelled, fails, holds, refused};
use crate::{Case, Pair, TestKernel, Verdict, groups_for};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["interop":
        route(boxes_and_pieces_in_one_batch_are_exact),
        pair(small_copies_travel_together).per_model(),
        pair(a_batch_with_one_bad_copy_makes_none).per_model(),
        pair(a_broadcast_reads_its_source_back_once),
        pair(halos_cross_while_a_kernel_on_the_interior_is_held).per_model(),
        once(an_empty_batch_ends_with_its_schedule),
    ]
}

/// Where a box's rows start, given `[row pitch, slice pitch, first byte]`.
fn rows([pitch, slice, first]: [u64; 3], [_, height, depth]: [u64; 3]) -> impl Iterator<Item = usize> {
    (0..depth).flat_map(move |z| (0..height).map(move |y| (first + z * slice + y * pitch) as usize))
}

fn boxes_and_pieces_in_one_batch_are_exact(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let (src, mut dst) =
        (Modelled::noise(&a, 2 * MIB, Memory::Device, 1)?, Modelled::noise(&b, 2 * MIB, Memory::Device, 2)?);
    let (other, target) = (Modelled::noise(&a, 77, Memory::Device, 3)?, b.allocate(77, Memory::Device)?);
    // The second box is longer than a chunk, which then ends inside one of its rows.
    let boxes = [
        ([13, 400, 1], [7, 90, 3], [5, 9, 4]),
        ([9001, 360_040, 5000], [9500, 400_000, 2001], [8999, 40, 3]),
    ];
    let (mut batch, into) = (CopyBatch::new().route(route).copy(&other.buffer, &target), dst.buffer.clone());
    for (from, to, extent) in boxes {
        let [src_layout, dst_layout] = [from, to].map(|[pitch, slice, _]| CopyLayout::volume(pitch, slice));
        batch = batch.copy_strided(
            src.buffer.slice(from[2]..),
            src_layout,
            into.slice(to[2]..),
            dst_layout,
            extent,
        );
        for (from, to) in rows(from, extent).zip(rows(to, extent)) {
            dst.expect(to as u64, &src.bytes[from..][..extent[0] as usize]);
        }
    }
    for len in 0..20 {
        let (from, to) = (len * 1000, 1_500_000 + len * 21);
        batch = batch.copy(src.buffer.slice(from..from + len), into.slice(to..to + len));
        dst.expect(to, &src.bytes[from as usize..][..len as usize]);
    }
    batch.submit()?;
    holds(&target, &other.bytes, "another buffer of the batch")?;
    dst.verify("boxes and pieces")
}

fn small_copies_travel_together(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (src, dst) = (
        Modelled::noise(&a, 32 * KIB, Memory::Device, 1)?,
        Modelled::noise(&b, 32 * KIB, Memory::Device, 2)?,
    );
    a.wait_idle().and(b.wait_idle())?;
    let submissions = || a.counters().submissions + b.counters().submissions;
    let (before, piece) = (submissions(), |index: u64| index * 128..(index + 1) * 128);
    let batch = (0..256).fold(CopyBatch::new(), |batch, index| {
        batch.copy(src.buffer.slice(piece(index)), dst.buffer.slice(piece(255 - index)))
    });
    batch.submit()?.wait()?;
    assert!(submissions() - before <= 2, "{} submissions", submissions() - before);
    holds(
        &dst.buffer,
        &src.bytes.rchunks(128).flatten().copied().collect::<Vec<u8>>(),
        "the pieces in reverse",
    )
}

fn a_batch_with_one_bad_copy_makes_none(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let (here, there) =
        (Modelled::noise(&a, 1000, Memory::Shared, 1)?, Modelled::noise(&b, 1000, Memory::Shared, 2)?);
    let (src, dst, plane) = (&here.buffer, &there.buffer, CopyLayout::plane(100));
    let good = CopyBatch::new().copy(src.slice(..100), dst.slice(..100));
    for (batch, words) in [
        (good.clone().copy(src.slice(..10), dst.slice(99..109)), &["overlap"][..]),
        (good.clone().copy(dst.slice(500..600), src.slice(50..150)), &["overlap"]),
        (good.clone().copy(dst.slice(..1), src.slice(500..501)), &["overlap"]),
        (good.clone().copy(src.slice(..10), dst.slice(200..211)), &["10", "11"]),
        (good.clone().broadcast(src.slice(..10), [dst.slice(200..210), dst.slice(995..1005)]), &["1005"]),
        (good.clone().copy_strided(src, plane, dst.slice(100..), plane, [10, 10, 1]), &["910", "900"]),
    ] {
        refused(batch.submit(), words);
    }
    let guard = src.slice(900..).map::<u8>()?;
    refused(good.copy(dst.slice(900..), src.slice(900..)).submit(), &["mapped"]);
    drop(guard);
    here.verify("the source")?;
    there.verify("the destination")
}

fn a_broadcast_reads_its_source_back_once(pair: &Pair) -> Verdict {
    let ((a, b), host, len) =
        (pair.open()?, pair.src.registry().open("cpu", &Default::default()), 3 * MIB + 1);
    let src = Modelled::noise(&a, len, Memory::Device, 1)?;
    let others: Vec<Device> = [b, pair.dst.open()?].into_iter().chain(host.ok()).collect();
    let kinds =
        others.iter().flat_map(|device| MEMORIES.into_iter().step_by(2).map(move |memory| (device, memory)));
    let dsts: Vec<Buffer> =
        kinds.map(|(device, memory)| device.allocate(len, memory)).collect::<Result<_, _>>()?;
    for route in [None, Some(Route::HostBounce)] {
        dsts.iter().try_for_each(|dst| dst.upload(len - 1, &[!src.bytes[len as usize - 1]]))?;
        let (before, batch) = (a.counters().staged_bytes, CopyBatch::new().broadcast(&src.buffer, &dsts));
        route.into_iter().fold(batch, CopyBatch::route).submit()?.wait()?;
        // One more pass is allowed, through memory on the source's own card.
        let passes =
            if route.is_none() && host_view(&src.buffer).is_none_or(|view| !view.cached) { 2 } else { 1 };
        assert!(a.counters().staged_bytes - before <= passes * len, "{:?} by {route:?}", a.counters());
        dsts.iter().try_for_each(|dst| holds(dst, &src.bytes, format_args!("{dst:?} by {route:?}")))?;
    }
    Ok(())
}

fn halos_cross_while_a_kernel_on_the_interior_is_held(pair: &Pair) -> Verdict {
    let ((a, b), row) = (pair.open()?, KIB);
    let (mut upper, mut lower) =
        (Modelled::noise(&a, 8 * row, Memory::Device, 1)?, Modelled::noise(&b, 8 * row, Memory::Device, 2)?);
    let (kernel, interior) = (pair.src.kernel(&a, TestKernel::Affine)?, upper.buffer.slice(..6 * row));
    let (event, held) = hold(&a, |list| {
        list.dispatch(&kernel, &[interior], bytemuck::bytes_of(&[0u32, 0]), groups_for(6 * row / 4))
    })?;
    let halos = CopyBatch::new()
        .copy(upper.buffer.slice(6 * row..7 * row), lower.buffer.slice(..row))
        .copy(lower.buffer.slice(row..2 * row), upper.buffer.slice(7 * row..));
    halos.submit()?.wait()?;
    assert!(!held.is_done());
    event.signal();
    lower.expect(0, &upper.bytes[6144..7168]);
    upper.expect(7 * row, &lower.bytes[1024..2048]);
    upper.expect(0, &[0; 6144]);
    upper.verify("the upper half")?;
    lower.verify("the lower half")
}

fn an_empty_batch_ends_with_its_schedule(_: &Registry) -> Verdict {
    CopyBatch::new().submit()?.wait()?;
    let (first, second) = (Event::new(), Event::new());
    let fence = CopyBatch::new().submit_with(&Schedule::new().after_all(&[first.fence(), second.fence()]))?;
    drop(first);
    assert!(!fence.is_done());
    second.signal();
    fails(fence.wait(), ErrorKind::Cancelled, &[]);
    Ok(())
}
