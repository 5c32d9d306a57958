//! Drivers that do not start, codes that nobody knows, and errors that end a context.

use std::thread;

use crossrhi::cuda::{KernelDesc, Module};
use crossrhi::{DeviceDesc, ErrorKind, Event, Memory, Result, Route, copy, copy_via};
use sim_cuda_control::Scope;

use super::{native, raw, simulator};
use crate::cases::gate::submit_after;
use crate::check::{KIB, MIB, Modelled, eventually, fails, holds};
use crate::{Case, Pair, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(a_driver_that_does_not_start_is_unavailable).alone(),
        device(a_driver_with_no_card_is_unavailable).environment(&[("SIM_CUDA_DEVICES", "0")]),
        device(an_unknown_code_is_a_clear_error),
        device(a_trap_is_device_lost_for_every_waiter).leaks(),
        device(every_sticky_error_is_device_lost_and_the_card_opens_again).alone(),
        pair(the_other_card_goes_on).alone(),
    ]
}

fn a_driver_that_does_not_start_is_unavailable(target: &Target) -> Verdict {
    let simulator = simulator()?;
    for (code, word) in [(34, "stub"), (100, "no card"), (803, "803"), (54_321, "54321")] {
        simulator.fail(Scope::Process, Some("cuInit"), 1, code);
        fails(target.registry().open(target.selector(), &DeviceDesc::new()), ErrorKind::Unavailable, &[word]);
    }
    Modelled::noise(&target.open()?, 100, Memory::Device, 1)?.verify("once the driver starts")
}

fn a_driver_with_no_card_is_unavailable(target: &Target) -> Verdict {
    let opened = simulator().map(|_| target.registry().open(target.selector(), &DeviceDesc::new()))?;
    fails(opened, ErrorKind::Unavailable, &["no card", "CUDA_VISIBLE_DEVICES"]);
    Ok(())
}

fn an_unknown_code_is_a_clear_error(target: &Target) -> Verdict {
    let (simulator, device) = (simulator()?, target.open()?);
    let (buffer, mut list) = (device.allocate(100, Memory::Readback)?, device.command_list());
    list.fill(&buffer, 1u8)?;
    for code in [915, 54_321, u32::MAX] {
        simulator.fail(Scope::Process, Some("cuMemAlloc_v2"), 1, code);
        fails(device.allocate(MIB, Memory::Device), ErrorKind::Driver, &["cuMemAlloc", &code.to_string()]);
        simulator.fail(Scope::Process, Some("cuMemsetD8Async"), 1, code);
        fails(
            device.stream()?.submit(&list).and_then(|fence| fence.wait()),
            ErrorKind::Driver,
            &["cuMemsetD8Async", &code.to_string()],
        );
    }
    device.stream()?.submit(&list)?;
    holds(&buffer, &[1; 100], "once the driver works")
}

#[track_caller]
fn lost<T>(result: Result<T>) {
    fails(result, ErrorKind::DeviceLost, &[]);
}

/// Opens a card whose context has ended. That works once the last reference to it has gone.
fn reopen(target: &Target) -> Verdict {
    eventually("the card opens again", || target.open().is_ok());
    Modelled::noise(&target.open()?, 100, Memory::Device, 1)?.verify("the card, opened again")
}

fn a_trap_is_device_lost_for_every_waiter(target: &Target) -> Verdict {
    let (device, gate) = (target.open()?, Event::new());
    // SAFETY: it has no parameters, and touches no memory.
    let trap = unsafe { native(&device, &KernelDesc::new("trap_now", [1; 3]))? };
    let (buffer, never) = (device.allocate(100, Memory::Device)?, Event::new());
    let running = submit_after(&device, &[gate.fence()], |list| {
        list.dispatch(&trap, &[], &[], [1; 3])?;
        list.fill(&buffer, 1u8)
    })?;
    let parked = submit_after(&device, &[never.fence()], |_| Ok(()))?;
    let ticket = buffer.readback_async::<u8>()?;
    let waiters: [Box<dyn FnOnce() -> Result<()> + Send>; 6] = [
        Box::new(|| running.wait()),
        Box::new(|| pollster::block_on(running.clone())),
        Box::new(|| parked.wait()),
        Box::new(|| ticket.wait().map(drop)),
        Box::new(|| buffer.to_vec::<u8>().map(drop)),
        Box::new(|| device.wait_idle()),
    ];
    thread::scope(|scope| {
        let threads = waiters.map(|waiter| scope.spawn(waiter));
        gate.signal();
        threads.into_iter().for_each(|thread| lost(thread.join().expect("a waiter panicked")));
    });
    lost(device.allocate(1, Memory::Device));
    // SAFETY: the image is text.
    lost(unsafe { Module::load(&device, include_bytes!("../../../kernels/add.ptx")) });
    drop((device, trap, buffer, never));
    // NVIDIA promises a working card only to a new process.
    simulator().map_or(Ok(()), |_| reopen(target))
}

fn every_sticky_error_is_device_lost_and_the_card_opens_again(target: &Target) -> Verdict {
    let simulator = simulator()?;
    for code in [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911] {
        let (device, twin) = (target.open()?, target.open()?);
        let model = Modelled::noise(&device, KIB, Memory::Device, 1)?;
        assert!(simulator.raise_sticky(raw::card(target), code));
        fails(model.buffer.to_vec::<u8>(), ErrorKind::DeviceLost, &[&code.to_string()]);
        lost(device.wait_idle());
        lost(twin.allocate(1, Memory::Device));
        lost(twin.wait_idle());
        drop((device, twin, model));
        reopen(target)?;
    }
    Ok(())
}

fn the_other_card_goes_on(pair: &Pair) -> Verdict {
    let (simulator, card) = (simulator()?, raw::card(&pair.src));
    require(card != raw::card(&pair.dst), "both ends are one card")?;
    let healthy = pair.dst.open()?;
    // Either card may be the one that meets the error, in a copy or in asking for peer access.
    for (towards_healthy, warm) in [(false, false), (false, true), (true, false), (true, true)] {
        let doomed = pair.src.open()?;
        let (there, here) = (
            Modelled::noise(&doomed, KIB, Memory::Device, 1)?,
            Modelled::noise(&healthy, KIB, Memory::Device, 2)?,
        );
        let (kept, ends) = (healthy.allocate(KIB, Memory::Device)?, [&here.buffer, &there.buffer]);
        let cross = || copy(ends[usize::from(towards_healthy)], ends[usize::from(!towards_healthy)])?.wait();
        copy_via(&there.buffer, &kept, Route::HostBounce)?.wait()?;
        if warm {
            cross()?;
        }
        healthy.wait_idle()?;
        assert!(simulator.raise_sticky(card, 700));
        let error = cross().expect_err("one end is on a dead card");
        assert!(error.to_string().contains("700"), "{error}");
        lost(doomed.buffer_from(&[1u8], Memory::Device).and_then(|buffer| buffer.to_vec::<u8>()));
        holds(&kept, &there.bytes, "what the healthy card had received")?;
        drop((doomed, there));
        reopen(&pair.src)?;
    }
    Modelled::noise(&healthy, MIB, Memory::Device, 2)?.verify("the healthy card")
}
