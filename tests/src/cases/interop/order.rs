//! Copies keep their place in the order, never block, and carry failure across devices.

use crossrhi::{
    CopyDesc, ErrorKind, Event, Fence, Memory, Route, Schedule, SubmitDesc, UploadBatch, copy, copy_via,
    copy_with,
};

use super::copy_after;
use crate::check::{KIB, MIB, Modelled, fails, holds, indices, noise};
use crate::{Case, Pair, TestKernel, Verdict, assert_computed, groups_for};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["interop":
        route(a_copy_behind_a_gate_returns_at_once_and_keeps_its_place),
        route(a_copy_waits_for_a_write_that_is_behind_a_gate),
        route(kernels_on_two_devices_take_turns_with_no_waits),
        route(a_copy_takes_its_turn_in_a_stream_of_either_device),
        route(a_dropped_gate_fails_the_copy_and_poisons_just_its_destination),
        route(poison_crosses_devices_until_it_is_overwritten),
        route(a_halo_is_copied_while_the_interior_is_held),
        route(waiting_for_either_device_waits_for_the_copy),
    ]
}

fn a_copy_behind_a_gate_returns_at_once_and_keeps_its_place(pair: &Pair, route: Route) -> Verdict {
    const SIZE: u64 = 3 * MIB + 1;
    let (a, b) = pair.open_for(route)?;
    let (mut src, mut dst) =
        (Modelled::noise(&a, SIZE, Memory::Device, 1)?, Modelled::noise(&b, SIZE, Memory::Device, 2)?);
    let (gate, old) = (Event::new(), dst.bytes.clone());

    let before = dst.buffer.readback_async_with::<u8>(&Schedule::new().after(&gate.fence()))?;
    let copied = copy_after(&src.buffer, &dst.buffer, route, &gate.fence())?;
    dst.expect(0, &src.bytes);
    src.upload(0, &noise(3, SIZE))?;
    dst.upload(MIB, &[9; 5])?;
    assert!(!copied.is_done());

    gate.signal();
    dst.verify("the copy, then a later write")?;
    src.verify("a write after the copy has read")?;
    assert_computed!(*before.wait()? == *old, "a read before the copy saw its bytes");
    Ok(copied.wait()?)
}

fn a_copy_waits_for_a_write_that_is_behind_a_gate(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let [src, dst, back] = [&a, &b, &a].map(|device| device.allocate(MIB, Memory::Device));
    let (src, dst, back, gate) = (src?, dst?, back?, Event::new());
    let mut list = a.command_list();
    list.fill(&src, 7u8)?;
    a.new_stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;

    let copies = [copy_via(&src, &dst, route)?, copy(&dst, &back)?];
    assert!(!copies.iter().any(Fence::is_done));
    gate.signal();
    holds(&back, &vec![7; MIB as usize], "there and back")
}

fn kernels_on_two_devices_take_turns_with_no_waits(pair: &Pair, route: Route) -> Verdict {
    const WORDS: u64 = 20_001;
    let (a, b) = pair.open_for(route)?;
    let mut model: Vec<u32> = (0..WORDS as u32).collect();
    let (here, there) = (a.buffer_from(&model, Memory::Device)?, b.allocate(WORDS * 4, Memory::Device)?);
    let (mut first, mut second) = (a.command_list(), b.command_list());
    for (list, target, buffer, constants) in
        [(&mut first, &pair.src, &here, [3u32, 1]), (&mut second, &pair.dst, &there, [5, 2])]
    {
        let kernel = target.kernel(buffer.device(), TestKernel::Affine)?;
        list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&constants), groups_for(WORDS))?;
    }
    for _ in 0..20 {
        a.stream()?.submit(&first)?;
        copy_via(&here, &there, route)?;
        b.stream()?.submit(&second)?;
        copy(&there, &here)?;
        model.iter_mut().for_each(|x| *x = x.wrapping_mul(3).wrapping_add(1).wrapping_mul(5).wrapping_add(2));
    }
    holds(&here, bytemuck::cast_slice(&model), "20 rounds")
}

fn a_copy_takes_its_turn_in_a_stream_of_either_device(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let src = Modelled::noise(&a, MIB, Memory::Device, 1)?;
    for device in [&a, &b] {
        let (stream, nothing, gate) = (device.new_stream()?, device.command_list(), Event::new());
        let dst = b.allocate(MIB, Memory::Device)?;
        stream.submit_with(&nothing, &SubmitDesc::new().after(&gate.fence()))?;
        let copied =
            copy_with(&src.buffer, &dst, &CopyDesc::new().route(route), &Schedule::new().on(&stream))?;
        let next = stream.submit(&nothing)?;
        // A later copy on the same route has come and gone, so the first has had time to jump the queue.
        copy_via(&src.buffer, &b.allocate(MIB, Memory::Device)?, route)?.wait()?;
        assert!(!copied.is_done());

        // Stream order carries no failure.
        drop(gate);
        next.wait()?;
        assert_eq!(copied.status(), Some(Ok(())), "later work in the stream ended before the copy");
        holds(&dst, &src.bytes, "a copy on a stream")?;
    }
    Ok(())
}

fn a_dropped_gate_fails_the_copy_and_poisons_just_its_destination(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let (src, mut dst) =
        (Modelled::noise(&a, 1000, Memory::Device, 1)?, Modelled::noise(&b, 1020, Memory::Device, 2)?);
    let gate = Event::new();
    let copied = copy_after(&src.buffer, dst.buffer.slice(11..1011), route, &gate.fence())?;
    drop(gate);

    let error = fails(copied.wait(), ErrorKind::Cancelled, &[]);
    for at in [11, 1010] {
        fails(dst.buffer.slice(at..=at).to_vec::<u8>(), ErrorKind::Cancelled, &[&error.to_string()]);
    }
    for around in [0..11, 1011..1020] {
        holds(dst.buffer.slice(around.clone()), &dst.bytes[indices(around)], "the bytes around the poison")?;
    }
    src.verify("the source")?;
    copy_via(&src.buffer, dst.buffer.slice(11..1011), route)?;
    dst.expect(11, &src.bytes);
    dst.verify("a good copy over the poison")
}

fn poison_crosses_devices_until_it_is_overwritten(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let (mut src, gate) = (Modelled::noise(&a, MIB, Memory::Device, 1)?, Event::new());
    let (dst, back) = (b.allocate(MIB, Memory::Device)?, a.allocate(MIB, Memory::Device)?);
    a.upload_with(
        UploadBatch::new().write(&[1u8], src.buffer.slice(MIB - 1..)),
        &Schedule::new().after(&gate.fence()),
    )?;

    let early = [copy_via(&src.buffer, &dst, route)?, copy(&dst, &back)?];
    drop(gate);
    for fence in early.into_iter().chain([copy_via(&src.buffer, &dst, route)?]) {
        fails(fence.wait(), ErrorKind::Cancelled, &[]);
    }
    fails(back.to_vec::<u8>(), ErrorKind::Cancelled, &[]);
    copy_via(src.buffer.slice(..100), dst.slice(..100), route)?.wait()?;

    src.upload(MIB - 1, &[2])?;
    copy_via(&src.buffer, &dst, route)?;
    copy(&dst, &back)?;
    holds(&back, &src.bytes, "after the poison was overwritten")
}

fn a_halo_is_copied_while_the_interior_is_held(pair: &Pair, route: Route) -> Verdict {
    const HALO: u64 = 4 * KIB;
    const SIZE: u64 = 256 * HALO;
    let (a, b) = pair.open_for(route)?;
    let (src, mut dst) =
        (Modelled::noise(&a, SIZE, Memory::Device, 1)?, Modelled::noise(&b, SIZE, Memory::Device, 2)?);
    let (gate, mut held) = (Event::new(), Vec::new());
    for grid in [&src.buffer, &dst.buffer] {
        let mut list = grid.device().command_list();
        list.fill(grid.slice(HALO..SIZE - HALO), 5u8)?;
        held.push(grid.device().stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?);
    }

    let edge = &src.bytes[indices(SIZE - HALO..SIZE)];
    copy_via(src.buffer.slice(SIZE - HALO..), dst.buffer.slice(..HALO), route)?.wait()?;
    holds(dst.buffer.slice(..HALO), edge, "the halo")?;
    assert!(!held.iter().any(Fence::is_done));

    gate.signal();
    dst.expect(0, edge);
    dst.bytes[indices(HALO..SIZE - HALO)].fill(5);
    dst.verify("the halo and the interior")
}

fn waiting_for_either_device_waits_for_the_copy(pair: &Pair, route: Route) -> Verdict {
    let (a, b) = pair.open_for(route)?;
    let (src, dst) = (a.allocate(8 * MIB, Memory::Device)?, b.allocate(8 * MIB, Memory::Device)?);
    for (side, device) in [("source", &a), ("destination", &b)] {
        let copied = copy_via(&src, &dst, route)?;
        device.wait_idle()?;
        assert_eq!(copied.status(), Some(Ok(())), "the {side}'s device was idle before the copy had ended");
    }
    Ok(())
}
