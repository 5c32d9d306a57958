//! Dropping things while work still needs them.

use std::thread;

use crossrhi::{CopyDesc, DeviceDesc, Event, Memory, Route, Schedule, SubmitDesc, copy_with};

use crate::check::{KIB, MIB, noise, same_bytes};
use crate::faulty::Wrapped;
use crate::{Case, Pair, Target, TestKernel, Verdict, assert_computed, groups_for};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["lifetime":
        device(device_stream_list_buffer_and_fence_drop_in_every_order),
        device(a_dispatch_outlives_every_handle_dropped_on_other_threads),
        route(a_held_copy_outlives_its_source_and_both_devices),
        device(a_guard_and_a_ticket_outlive_their_buffer_and_device),
    ]
}

/// Takes the items out in the order that `number` spells in the factorial number system.
fn drop_in_order(mut items: Vec<Box<dyn Send>>, mut number: usize) {
    while let count @ 1.. = items.len() {
        drop(items.remove(number % count));
        number /= count;
    }
}

/// By turns, the work has been issued, is parked and then released, or is parked and then cancelled.
fn device_stream_list_buffer_and_fence_drop_in_every_order(target: &Target) -> Verdict {
    let wrapped = Wrapped::new(target)?;
    for order in 0..120 {
        let (parked, cancelled) = ((order + order / 5) % 3 > 0, (order + order / 5) % 3 > 1);
        let device = wrapped.open(&DeviceDesc::new())?;
        let (stream, mut list, gate) = (device.new_stream()?, device.command_list(), Event::new());
        let buffer = device.allocate(256 * KIB, Memory::Device)?;
        list.fill(buffer.slice(..128 * KIB), 7u8)?;
        list.copy(buffer.slice(..128 * KIB), buffer.slice(128 * KIB..))?;
        let after = Vec::from_iter(parked.then(|| gate.fence()));
        let fence = stream.submit_with(&list, &SubmitDesc::new().after_all(&after))?;

        drop_in_order(
            vec![Box::new(device), Box::new(stream), Box::new(list), Box::new(buffer), Box::new(fence)],
            order,
        );
        if cancelled {
            drop(gate)
        } else {
            gate.signal()
        }
        wrapped
            .faults
            .expect_released(format_args!("order {order} (parked: {parked}, cancelled: {cancelled})"));
    }
    Ok(())
}

fn a_dispatch_outlives_every_handle_dropped_on_other_threads(target: &Target) -> Verdict {
    const WORDS: u64 = 10_000;
    for _ in 0..5 {
        let (device, gate) = (target.open()?, Event::new());
        let (kernel, stream) = (target.kernel(&device, TestKernel::Affine)?, device.new_stream()?);
        let (buffer, mut list) =
            (device.buffer_from(&[2u32; WORDS as usize], Memory::Device)?, device.command_list());
        list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[3u32, 1]), groups_for(WORDS))?;
        stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
        let ticket = buffer.readback_async::<u32>()?;

        let handles: [Box<dyn Send>; 5] =
            [Box::new(device), Box::new(kernel), Box::new(stream), Box::new(buffer), Box::new(list)];
        thread::scope(|scope| handles.into_iter().for_each(|handle| drop(scope.spawn(|| drop(handle)))));
        gate.signal();
        assert_computed!(*ticket.wait()? == [7; WORDS as usize]);
    }
    Ok(())
}

fn a_held_copy_outlives_its_source_and_both_devices(pair: &Pair, route: Route) -> Verdict {
    pair.open_for(route)?;
    let (from, to, bytes) = (Wrapped::new(&pair.src)?, Wrapped::new(&pair.dst)?, noise(1, 3 * MIB + 1));
    // With no ticket, the last handle of each device drops on one of CrossRHI's own threads.
    for read in [true, false] {
        let (a, b, gate) = (from.open(&DeviceDesc::new())?, to.open(&DeviceDesc::new())?, Event::new());
        let (src, dst) =
            (a.buffer_from(&bytes, Memory::Device)?, b.allocate(bytes.len() as u64, Memory::Device)?);
        let copied =
            copy_with(&src, &dst, &CopyDesc::new().route(route), &Schedule::new().after(&gate.fence()))?;
        let ticket = read.then(|| dst.readback_async::<u8>()).transpose()?;
        drop((a, src, dst, b));

        gate.signal();
        copied.wait()?;
        if let Some(ticket) = ticket {
            same_bytes(&ticket.wait()?, &bytes, "the copy");
        }
        from.faults.expect_released("the copy, on its source's side");
        to.faults.expect_released("the copy, on its destination's side");
    }
    Ok(())
}

fn a_guard_and_a_ticket_outlive_their_buffer_and_device(target: &Target) -> Verdict {
    let (wrapped, bytes) = (Wrapped::new(target)?, noise(1, MIB));
    let buffer = wrapped.open(&DeviceDesc::new())?.buffer_from(&bytes, Memory::Shared)?;
    let (ticket, guard) = (buffer.readback_async::<u8>()?, buffer.map::<u8>()?);
    drop(buffer);
    same_bytes(&ticket.wait()?, &bytes, "the ticket");
    same_bytes(&guard, &bytes, "the guard");
    assert!(wrapped.faults.live() > 0, "the device was closed under a guard");
    drop(guard);
    wrapped.faults.expect_released("the guard");
    Ok(())
}
