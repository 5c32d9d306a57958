//! The right bytes arrive, and no others change.

use crossrhi::{BufferDesc, DeviceDesc, ErrorKind, Memory, Route, copy, copy_via, plan};

use crate::check::{KIB, MEMORIES, MIB, Modelled, fails, indices};
use crate::{Case, Pair, Target, Verdict};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["interop":
        route(lengths_1_to_67_at_offsets_0_to_7_are_exact),
        route(copies_of_many_chunks_are_exact),
        route(an_empty_copy_ends_and_changes_nothing),
        pair(an_empty_exportable_buffer_goes_wherever_a_full_one_does),
        route(untouched_memory_is_zeros_on_both_sides),
        pair(each_pair_of_memory_kinds_copies_on_just_the_routes_that_its_plan_opens),
        device(one_device_copies_within_a_buffer_on_each_open_route),
    ]
}

/// Copies `len` bytes, and does the same to the model.
fn modelled_copy(src: &Modelled, dst: &mut Modelled, [from, to, len]: [u64; 3], route: Route) -> Verdict {
    copy_via(src.buffer.slice(from..from + len), dst.buffer.slice(to..to + len), route)?;
    dst.expect(to, &src.bytes[indices(from..from + len)]);
    Ok(())
}

fn lengths_1_to_67_at_offsets_0_to_7_are_exact(pair: &Pair, route: Route) -> Verdict {
    const CELL: u64 = 96;
    let (a, b) = pair.open_for(route)?;
    let src = Modelled::noise(&a, 128, Memory::Device, 1)?;
    let mut dst = Modelled::noise(&b, 68 * CELL, Memory::Device, 2)?;
    for offset in 0..8 {
        for len in 1..=67 {
            modelled_copy(&src, &mut dst, [offset, len * CELL + (offset + len / 8) % 8, len], route)?;
        }
        dst.verify(format_args!("copies from offset {offset}"))?;
    }
    src.verify("the source")
}

fn copies_of_many_chunks_are_exact(pair: &Pair, route: Route) -> Verdict {
    pair.open_for(route)?;
    let sizes = [2 * 64 * KIB + 37, MIB, 2 * MIB - 1, 2 * MIB + 1, 4 * MIB, 11 * MIB + 5];
    for desc in [DeviceDesc::new(), DeviceDesc::new().staging_limit(MIB)] {
        let (a, b) = (pair.src.open_with(&desc)?, pair.dst.open_with(&desc)?);
        let src = Modelled::noise(&a, 12 * MIB, Memory::Device, 1)?;
        let mut dst = Modelled::noise(&b, 12 * MIB, Memory::Device, 2)?;
        for (index, len) in (0..).zip(sizes) {
            modelled_copy(&src, &mut dst, [1 + 2 * index, 4099 - 6 * index, len], route)?;
            dst.verify(format_args!("{len} bytes with {desc:?}"))?;
        }
        src.verify("the source")?;
    }
    Ok(())
}

fn an_empty_copy_ends_and_changes_nothing(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let (src, dst) =
        (Modelled::noise(&a, 100, Memory::Device, 1)?, Modelled::noise(&b, 100, Memory::Device, 2)?);
    for at in [0, 7, 100] {
        copy_via(src.buffer.slice(at..at), dst.buffer.slice(at..at), route)?.wait()?;
    }
    let (no_src, no_dst) = (a.allocate(0, Memory::Device)?, b.allocate(0, Memory::Device)?);
    copy_via(&no_src, &no_dst, route)?.wait()?;
    copy(&no_src, dst.buffer.slice(50..50))?.wait()?;
    dst.verify("after empty copies")
}

fn an_empty_exportable_buffer_goes_wherever_a_full_one_does(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let [full, empty] = [256, 0].map(|size| BufferDesc::new(size, Memory::Device).exportable());
    let (src, dst) = (a.allocate_with(&full)?, b.allocate_with(&full)?);
    let (no_src, no_dst) = (a.allocate_with(&empty)?, b.allocate_with(&empty)?);
    for &route in Route::ALL.iter().filter(|&&route| copy_via(&src, &dst, route).is_ok()) {
        copy_via(&no_src, &no_dst, route)?.wait()?;
    }
    if src.share(&b).is_ok() {
        assert_eq!(no_src.share(&b)?.size(), 0);
    }
    Ok(())
}

fn untouched_memory_is_zeros_on_both_sides(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    for size in [1000, MIB + 3] {
        // These leave their bytes in the memory that the next buffers reuse.
        for device in [&a, &b] {
            Modelled::noise(device, size, Memory::Device, size)?.verify("the earlier buffer")?;
        }
        let (mut src, mut dst) =
            (Modelled::zeros(&a, size, Memory::Device)?, Modelled::zeros(&b, size, Memory::Device)?);
        src.upload(size / 2, &[7; 9])?;
        modelled_copy(&src, &mut dst, [size / 4, size / 3, size / 2], route)?;
        dst.verify("a new destination")?;
        src.verify("a new source")?;
    }
    Ok(())
}

fn each_pair_of_memory_kinds_copies_on_just_the_routes_that_its_plan_opens(pair: &Pair) -> Verdict {
    const LEN: u64 = 2 * 64 * KIB + 37;
    let (a, b) = pair.open()?;
    for (from, to) in MEMORIES.into_iter().flat_map(|from| MEMORIES.map(|to| (from, to))) {
        let (src, mut dst) = (Modelled::noise(&a, LEN + 16, from, 1)?, Modelled::noise(&b, LEN + 16, to, 2)?);
        for (offset, &route) in (1..).zip(Route::ALL) {
            let (source, destination) =
                (src.buffer.slice(offset..offset + LEN), dst.buffer.slice(7..7 + LEN));
            let plan = plan(source, destination)?;
            match plan.candidates().iter().find(|one| one.route == route && one.estimate.is_none()) {
                Some(closed) => drop(fails(
                    copy_via(source, destination, route),
                    ErrorKind::Unsupported,
                    &[&closed.reason],
                )),
                None => modelled_copy(&src, &mut dst, [offset, 7, LEN], route)?,
            }
            dst.verify(format_args!("{route} from {from:?} memory"))?;
        }
        copy(&src.buffer, &dst.buffer)?;
        dst.expect(0, &src.bytes);
        dst.verify(format_args!("the planned route from {from:?} memory"))?;
    }
    Ok(())
}

fn one_device_copies_within_a_buffer_on_each_open_route(target: &Target) -> Verdict {
    const LEN: u64 = 3 * MIB + 1;
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let mut both = Modelled::noise(&device, 2 * LEN + 8, Memory::Device, 1)?;
    for (offset, &route) in (0..).zip(Route::ALL) {
        let (src, dst) = (both.buffer.slice(offset..offset + LEN), both.buffer.slice(LEN + 5..2 * LEN + 5));
        let plan = plan(src, dst)?;
        assert_eq!(plan.route(), Route::Direct, "{plan}");
        if plan.candidates().iter().any(|one| one.route == route && one.estimate.is_some()) {
            copy_via(src, dst, route)?;
            both.bytes.copy_within(indices(offset..offset + LEN), LEN as usize + 5);
        } else {
            fails(copy_via(src, dst, route), ErrorKind::Unsupported, &[]);
        }
        both.verify(route)?;
    }
    Ok(())
}
