//! Which of the driver's copies does what, and copies between two cards.

use crossrhi::{Capabilities, CopyLayout, Device, ErrorKind, Memory, Route, copy, copy_via};
use sim_cuda_control::Scope;

use super::{expect_calls, raw, simulator};
use crate::cases::gate::submit;
use crate::check::{KIB, MEMORIES, MIB, Modelled, fails, holds, indices, noise};
use crate::{Case, Pair, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(a_linear_copy_is_one_asynchronous_call),
        device(a_plane_is_one_2d_copy),
        device(a_pitch_that_the_driver_refuses_goes_row_by_row),
        device(narrow_rows_take_few_calls_however_many_they_are),
        device(a_pitch_beyond_the_cards_limit_goes_row_by_row),
        pair(peers_copy_without_the_host).environment(&[("SIM_CUDA_PEER", "1")]),
        pair(cards_without_peer_access_copy_through_the_host).environment(&[("SIM_CUDA_PEER", "0")]),
        pair(peer_access_that_fails_leaves_the_other_routes).environment(&[("SIM_CUDA_PEER", "1")]),
    ]
}

fn a_linear_copy_is_one_asynchronous_call(target: &Target) -> Verdict {
    let device = target.open()?;
    let names = ["cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2"];
    for (from, to, counts) in [
        (Memory::Upload, Memory::Device, [1, 0, 0]),
        (Memory::Device, Memory::Readback, [0, 1, 0]),
        (Memory::Device, Memory::Device, [0, 0, 1]),
        // The one call for this would be synchronous.
        (Memory::Upload, Memory::Readback, [1, 1, 0]),
    ] {
        let (src, dst) = (Modelled::noise(&device, 999, from, 1)?, device.allocate(999, to)?);
        let calls: Vec<_> = names.into_iter().zip(counts).collect();
        device.wait_idle()?;
        expect_calls(&calls, || Ok(submit(&device, |list| list.copy(&src.buffer, &dst))?.wait()?))?;
        holds(&dst, &src.bytes, format_args!("{from:?} to {to:?}"))?;
    }
    Ok(())
}

/// Copies 2 planes of 5 rows, and expects these calls of it.
fn copy_box(device: &Device, [from, to]: [Memory; 2], pitches: [u64; 2], calls: &[(&str, u64)]) -> Verdict {
    let src = Modelled::noise(device, 10 * pitches[0], from, 1)?;
    let mut dst = Modelled::noise(device, 10 * pitches[1], to, 2)?;
    let [src_layout, dst_layout] = pitches.map(|pitch| CopyLayout::volume(pitch, 5 * pitch).at([3, 1, 0]));
    device.wait_idle()?;
    expect_calls(calls, || {
        let fence = submit(device, |list| {
            list.copy_strided(&src.buffer, src_layout, &dst.buffer, dst_layout, [77, 4, 2])
        });
        Ok(fence?.wait()?)
    })?;
    for row in (0..10).filter(|row| row % 5 > 0) {
        dst.expect(row * pitches[1] + 3, &src.bytes[indices(row * pitches[0] + 3..row * pitches[0] + 80)]);
    }
    dst.verify(format_args!("from {from:?} with the pitches {pitches:?}"))
}

fn a_plane_is_one_2d_copy(target: &Target) -> Verdict {
    let device = target.with_option("dma").open()?;
    let calls = [("cuMemcpy2DAsync_v2", 2), ("cuMemcpyDtoDAsync_v2", 0), ("cuMemcpyHtoDAsync_v2", 0)];
    copy_box(&device, [Memory::Upload, Memory::Device], [101, 131], &calls)?;
    copy_box(&device, [Memory::Device, Memory::Readback], [101, 131], &calls)?;
    copy_box(&device, [Memory::Device; 2], [512, 1024], &calls)
}

fn a_pitch_that_the_driver_refuses_goes_row_by_row(target: &Target) -> Verdict {
    copy_box(
        &target.with_option("dma").open()?,
        [Memory::Device; 2],
        [101, 131],
        &[("cuMemcpyDtoDAsync_v2", 8)],
    )
}

fn narrow_rows_take_few_calls_however_many_they_are(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.with_option("dma").open())?;
    // For each plane, the driver refuses one call, and then takes those whose pitches are multiples of 512.
    for ([row, slice], extent @ [width, height, depth], calls) in [
        ([4, 400_000], [1, 100_000, 1], 1 + 512),
        ([8, 8], [4, 1, 100_000], 1 + 128),
        ([4, 16], [2, 2, 50_000], 2 * (1 + 128)),
    ] {
        let src = Modelled::noise(&device, slice * depth, Memory::Device, 1)?;
        let dst = device.allocate(width * height * depth, Memory::Device)?;
        device.wait_idle()?;
        expect_calls(&[("cuMemcpy2DAsync_v2", calls), ("cuMemcpyDtoDAsync_v2", 0)], || {
            let from = CopyLayout::volume(row, slice);
            Ok(submit(&device, |list| {
                list.copy_strided(&src.buffer, from, &dst, CopyLayout::PACKED, extent)
            })?
            .wait()?)
        })?;
        let starts = (0..depth).flat_map(|z| (0..height).map(move |y| z * slice + y * row));
        let expected: Vec<u8> = starts.flat_map(|at| &src.bytes[indices(at..at + width)]).copied().collect();
        holds(&dst, &expected, format_args!("{extent:?}"))?;
    }
    Ok(())
}

fn a_pitch_beyond_the_cards_limit_goes_row_by_row(target: &Target) -> Verdict {
    // The limit is a 32-bit signed number.
    let (device, pitch) = (target.with_option("dma").open()?, 2048 * MIB);
    require(device.adapter().heap_usage()?.free > pitch + 256 * MIB, "the card has too little memory free")?;
    let (wide, packed) =
        (device.allocate(pitch + 100, Memory::Device)?, device.allocate(200, Memory::Readback)?);
    let bytes = noise(1, 200);
    wide.upload(0, &bytes[..100])?;
    wide.upload(pitch, &bytes[100..])?;
    device.wait_idle()?;
    expect_calls(&[("cuMemcpy2DAsync_v2", 0), ("cuMemcpyDtoHAsync_v2", 2)], || {
        let layouts = [pitch, 100].map(CopyLayout::plane);
        Ok(submit(&device, |list| list.copy_strided(&wide, layouts[0], &packed, layouts[1], [100, 2, 1]))?
            .wait()?)
    })?;
    holds(&packed, &bytes, "both rows")
}

fn two_cards(pair: &Pair) -> Verdict<(Device, Device)> {
    require(raw::card(&pair.src) != raw::card(&pair.dst), "both ends are one card")?;
    pair.open()
}

fn peers_copy_without_the_host(pair: &Pair) -> Verdict {
    let (first, second) = two_cards(pair)?;
    let capabilities = Capabilities::of(&first, &second)?;
    require(simulator().is_ok() || capabilities.is_open(Route::Direct), capabilities.reason(Route::Direct))?;
    // The second round finds peer access enabled already.
    for seed in 0..2 {
        let (src, dst) =
            (Modelled::noise(&first, MIB, Memory::Device, seed)?, second.allocate(MIB, Memory::Device)?);
        first.wait_idle()?;
        let calls = [("cuMemcpyPeerAsync", 1), ("cuMemcpyDtoHAsync_v2", 0), ("cuMemcpyHtoDAsync_v2", 0)];
        expect_calls(&calls, || Ok(copy(&src.buffer, &dst)?.wait()?))?;
        holds(&dst, &src.bytes, "the peer's copy")?;
    }
    Ok(())
}

fn cards_without_peer_access_copy_through_the_host(pair: &Pair) -> Verdict {
    let (first, second) = simulator().and_then(|_| two_cards(pair))?;
    let capabilities = Capabilities::of(&first, &second)?;
    assert!(!capabilities.is_open(Route::Direct) && capabilities.is_open(Route::Staging));
    assert!(
        capabilities.reason(Route::Direct).contains("peer access"),
        "{}",
        capabilities.reason(Route::Direct)
    );
    expect_calls(&[("cuCtxEnablePeerAccess", 0)], || {
        for (from, to) in MEMORIES.into_iter().flat_map(|from| MEMORIES.map(|to| (from, to))) {
            let (src, dst) = (Modelled::noise(&first, 70 * KIB, from, 1)?, second.allocate(70 * KIB, to)?);
            if (from, to) == (Memory::Device, Memory::Device) {
                fails(copy_via(&src.buffer, &dst, Route::Direct), ErrorKind::Unsupported, &["peer access"]);
            }
            copy(&src.buffer, &dst)?;
            holds(&dst, &src.bytes, format_args!("{from:?} to {to:?}"))?;
        }
        Ok(())
    })
}

fn peer_access_that_fails_leaves_the_other_routes(pair: &Pair) -> Verdict {
    const TOO_MANY_PEERS: u32 = 711;
    let (simulator, (first, second)) = (simulator()?, two_cards(pair)?);
    let (src, dst) =
        (Modelled::noise(&first, MIB, Memory::Device, 1)?, second.allocate(MIB, Memory::Device)?);
    for nth in 1..=2 {
        simulator.fail(Scope::Process, Some("cuCtxEnablePeerAccess"), nth, TOO_MANY_PEERS);
    }
    let copied = copy(&src.buffer, &dst).and_then(|fence| fence.wait());
    assert!(simulator.disarm() < 2, "peer access was never asked for");
    copied?;
    holds(&dst, &src.bytes, "the copy")
}
