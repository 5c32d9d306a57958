//! A lost device fails every call and every waiter, and takes no other device with it.

use std::thread;
use std::time::Duration;

use crossrhi::{
    Capabilities, CopyDesc, DeviceDesc, ErrorKind, Event, Fence, HostBuffer, Memory, Pinned, Result, Route,
    Schedule, SubmitDesc, copy, copy_via, copy_with,
};

use crate::check::{MIB, Modelled, eventually, fails, holds};
use crate::faulty::{self, Call, INJECTED};
use crate::{Case, Pair, Target, Verdict, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["faults":
        device(every_call_on_a_lost_device_says_so),
        device(every_waiter_learns_of_the_loss),
        device(a_loss_is_noticed_though_nobody_waits),
        device(pinned_memory_comes_back_from_a_lost_device),
        route(a_copy_fails_when_either_device_is_lost_and_the_other_goes_on),
        pair(a_device_that_hangs_delays_no_other),
    ]
}

#[track_caller]
fn lost<T>(result: Result<T>) {
    fails(result, ErrorKind::DeviceLost, &[INJECTED]);
}

fn every_call_on_a_lost_device_says_so(target: &Target) -> Verdict {
    let ((device, faults), healthy) = (faulty::open(target)?, target.open()?);
    let (own, shared) =
        (device.buffer_from(&[1u8; 64], Memory::Device)?, device.buffer_from(&[1u8; 64], Memory::Shared)?);
    let (stream, mut list) = (device.stream()?, device.command_list());
    let other = Modelled::noise(&healthy, 64, Memory::Shared, 1)?;
    list.copy(&own, &shared)?;
    let earlier = stream.submit(&list)?;
    earlier.wait()?;

    faults.lose();
    lost(stream.submit(&list).and_then(|fence| fence.wait()));
    lost(stream.submit(&device.command_list()));
    lost(stream.wait_idle());
    lost(device.wait_idle());
    lost(device.flush());
    lost(device.stream());
    lost(device.new_stream());
    lost(device.allocate(64, Memory::Device));
    lost(shared.map::<u8>());
    lost(shared.map_write::<u8>());
    for buffer in [&own, &shared] {
        lost(buffer.upload(0, &[2u8; 64]));
        lost(buffer.to_vec::<u8>());
        lost(buffer.readback_async::<u8>());
        lost(buffer.resized(128));
        lost(buffer.address());
        lost(copy(buffer, &other.buffer));
        lost(copy(&other.buffer, buffer));
        lost(copy_via(buffer, &other.buffer, Route::HostBounce));
    }
    assert_eq!(earlier.status(), Some(Ok(())), "work that had ended keeps its outcome");
    other.verify("the other device")?;
    drop((own, shared, stream, list, device));
    faults.expect_released("the loss");
    Ok(())
}

fn every_waiter_learns_of_the_loss(target: &Target) -> Verdict {
    let ((device, faults), healthy) = (faulty::open(target)?, target.open()?);
    let (busy, held) = (device.allocate(MIB, Memory::Shared)?, device.allocate(MIB, Memory::Shared)?);
    let (_stall, never, stream) = (faults.stall(), Event::new(), device.new_stream()?);
    let (mut first, mut second) = (device.command_list(), device.command_list());
    first.fill(&busy, 1u8)?;
    second.fill(&held, 2u8)?;
    let running = stream.submit(&first)?;
    let parked = device.new_stream()?.submit_with(&second, &SubmitDesc::new().after(&never.fence()))?;
    let abroad =
        healthy.new_stream()?.submit_with(&healthy.command_list(), &SubmitDesc::new().after(&running))?;
    let ticket = busy.readback_async::<u8>()?;

    let both = [running.clone(), parked.clone()];
    let waiters: [Box<dyn FnOnce() -> Result<()> + Send>; 11] = [
        Box::new(|| running.wait()),
        Box::new(|| parked.wait()),
        Box::new(|| abroad.wait()),
        Box::new(|| pollster::block_on(running.clone())),
        Box::new(|| pollster::block_on(parked.clone())),
        Box::new(|| both[Fence::wait_any(&both)?].wait()),
        Box::new(|| ticket.wait().map(drop)),
        Box::new(|| busy.map::<u8>().map(drop)),
        Box::new(|| held.to_vec::<u8>().map(drop)),
        Box::new(|| stream.wait_idle()),
        Box::new(|| device.wait_idle()),
    ];
    thread::scope(|scope| {
        let threads = waiters.map(|waiter| scope.spawn(waiter));
        // This gives most of them the time to block. Those that come later must learn the same.
        let meanwhile = running.wait_timeout(Duration::from_millis(50));
        faults.lose();
        fails(meanwhile, ErrorKind::Timeout, &[]);
        threads.into_iter().for_each(|thread| lost(thread.join().expect("a waiter panicked")));
    });
    Modelled::noise(&healthy, 100, Memory::Device, 1)?.verify("the other device")
}

fn a_loss_is_noticed_though_nobody_waits(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let (buffer, mut list) = (device.allocate(100, Memory::Shared)?, device.command_list());
    list.fill(&buffer, 1u8)?;
    faults.fail_all(Call::Wait, ErrorKind::DeviceLost);
    let fence = device.stream()?.submit(&list)?;
    eventually("the loss is noticed with no further call", || device.flush().is_err());
    lost(fence.wait());
    lost(buffer.map::<u8>());
    Modelled::noise(&target.open()?, 100, Memory::Device, 1)?.verify("a new device")
}

fn pinned_memory_comes_back_from_a_lost_device(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    require(device.info().features.pinning, "the device cannot pin memory")?;
    let mut host = HostBuffer::new(8192)?;
    host.fill(9);
    let (pinned, _stall, mut list) = (Pinned::new(host, &[&device])?, faults.stall(), device.command_list());
    list.fill(pinned.buffer(&device)?.slice(..4096), 1u8)?;
    let fence = device.stream()?.submit(&list)?;
    drop(list);
    faults.lose();
    lost(fence.wait());

    let refusal = pinned.unpin().expect_err("bytes that a lost device was writing are in doubt");
    assert_eq!(refusal.error().kind(), ErrorKind::DeviceLost);
    // Work on a lost device may take a moment to let go.
    let mut outcome = Some(Err(refusal.into_inner()));
    eventually("the owner comes back", || {
        outcome =
            outcome.take().map(|last| last.or_else(|pinned| pinned.reclaim().map_err(|no| no.into_inner())));
        matches!(outcome, Some(Ok(_)))
    });
    assert!(matches!(outcome, Some(Ok(host)) if host[4096..] == [9; 4096]));
    Ok(())
}

fn a_copy_fails_when_either_device_is_lost_and_the_other_goes_on(pair: &Pair, route: Route) -> Verdict {
    for losing in 0..2 {
        let ends = [faulty::open(&pair.src)?, faulty::open(&pair.dst)?];
        let matrix = Capabilities::of(&ends[0].0, &ends[1].0)?;
        require(matrix.is_open(route), matrix.reason(route))?;
        let mut sides = Vec::new();
        for (seed, (device, _)) in (0..).zip(&ends) {
            sides.push(Modelled::noise(device, 5 * MIB, Memory::Device, seed)?);
            device.wait_idle()?;
        }

        // One copy is under way, as far as stalled devices let it, and one is parked.
        let (stalls, never) = (ends.each_ref().map(|(_, faults)| faults.stall()), Event::new());
        let (desc, (src, dst)) = (CopyDesc::new().route(route), (&sides[0].buffer, &sides[1].buffer));
        let running = copy_via(src, dst, route)?;
        let parked = copy_with(src, dst, &desc, &Schedule::new().after(&never.fence()))?;
        ends[losing].1.lose();
        lost(ends[losing].0.new_stream());
        drop(stalls);

        lost(parked.wait());
        // The host or the other device may have done all the work by itself.
        running
            .wait()
            .or_else(|error| if error.kind() == ErrorKind::DeviceLost { Ok(()) } else { Err(error) })?;
        lost(copy_via(src, dst, route));
        drop(never);
        let survivor = &mut sides[1 - losing];
        if losing == 0 {
            fails(survivor.buffer.to_vec::<u8>(), ErrorKind::DeviceLost, &[]);
            survivor.buffer.upload(0, &survivor.bytes)?;
        }
        survivor.verify("the device that was not lost")?;
        survivor.buffer.device().wait_idle()?;
    }
    Ok(())
}

fn a_device_that_hangs_delays_no_other(pair: &Pair) -> Verdict {
    for desc in [DeviceDesc::new(), DeviceDesc::new().staging_limit(MIB)] {
        let ((hung, faults), a, b) = (faulty::open(&pair.dst)?, pair.src.open_with(&desc)?, pair.dst.open()?);
        let (src, stall) = (Modelled::noise(&a, 12 * MIB, Memory::Device, 1)?, faults.stall());
        let mut stuck = Vec::new();
        for _ in 0..4 {
            let dst = hung.allocate(12 * MIB, Memory::Device)?;
            copy_via(&src.buffer, &dst, Route::HostBounce)?;
            stuck.push(dst);
        }
        eventually("a copy reaches the device that hangs", || faults.calls(Call::Submit) > 0);

        let dst = b.allocate(12 * MIB, Memory::Device)?;
        copy_via(&src.buffer, &dst, Route::HostBounce)?.wait_timeout(Duration::from_secs(30))?;
        holds(&dst, &src.bytes, "a copy beside the stuck ones")?;
        src.verify("a readback beside the stuck copies")?;
        drop(stall);
        stuck.iter().try_for_each(|dst| holds(dst, &src.bytes, "a copy that was stuck"))?;
    }
    Ok(())
}
