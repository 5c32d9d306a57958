//! Queue errors and memory faults. None may abort the process, or leave a waiter hanging.

use std::thread;

use crossrhi::hsa::{self, KernelDesc};
use crossrhi::{Device, DeviceDesc, ErrorKind, Event, Memory, Result};
use sim_hsa_control::{NO_MEMORY, Scope};

use super::{emulator, gpu, native};
use crate::cases::gate::{submit, submit_after};
use crate::check::{KIB, Modelled, eventually, fails, holds};
use crate::{Case, Pair, Stop, Target, TestKernel, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(a_trap_loses_its_device_and_no_other).alone(),
        device(a_queue_error_frees_a_caller_that_waits_for_room).alone(),
        device(a_wild_write_loses_the_device_and_spares_the_process).leaks(),
        pair(a_memory_fault_ends_every_device).leaks(),
        device(a_list_that_fails_half_way_leaves_nothing_running).alone(),
    ]
}

/// Runs the kernel `name` with more work behind it, and sees that every kind of waiter hears `words`.
fn lose_by(device: &Device, name: &str, words: &[&str]) -> Verdict {
    // SAFETY: it has no parameters, and touches no memory that exists.
    let fatal = unsafe { native(device, &KernelDesc::new(name, [1; 3]))? };
    let (buffer, gate, never) = (device.allocate(100, Memory::Device)?, Event::new(), Event::new());
    let running = submit_after(device, &[gate.fence()], |list| {
        list.dispatch(&fatal, &[], &[], [1; 3])?;
        list.fill(&buffer, 1u8)
    })?;
    let (parked, ticket) =
        (submit_after(device, &[never.fence()], |_| Ok(()))?, buffer.readback_async::<u8>()?);
    let released = hsa::release(&device.stream()?, &[&buffer])?;
    let outcomes = thread::scope(|scope| {
        let waiters = [
            scope.spawn(|| running.wait()),
            scope.spawn(|| pollster::block_on(running.clone())),
            scope.spawn(|| parked.wait()),
            scope.spawn(|| ticket.wait().map(drop)),
            scope.spawn(|| released.fence().wait()),
            scope.spawn(|| device.wait_idle()),
        ];
        gate.signal();
        waiters.map(|waiter| waiter.join().expect("a waiter panicked"))
    });
    let later: [Result<()>; 2] =
        [device.allocate(1, Memory::Device).map(drop), device.new_stream().map(drop)];
    for outcome in outcomes.into_iter().chain(later) {
        fails(outcome, ErrorKind::DeviceLost, words);
    }
    Ok(())
}

fn a_trap_loses_its_device_and_no_other(target: &Target) -> Verdict {
    let bystander = Modelled::noise(&target.open()?, KIB, Memory::Device, 1)?;
    for target in [target, &target.with_option("dma")] {
        lose_by(&target.open()?, "trap_now", &["a queue stopped", "HSA_STATUS_ERROR_EXCEPTION"])?;
    }
    // These go through the engine in which the lost device's fill was waiting.
    bystander.buffer.upload(0, &bystander.bytes)?;
    bystander.verify("another device on the same GPU")?;
    Modelled::noise(&target.open()?, KIB, Memory::Device, 2)?.verify("a new device")
}

fn a_queue_error_frees_a_caller_that_waits_for_room(target: &Target) -> Verdict {
    let (emulator, gpu, device) = (emulator()?, gpu(target), target.open()?);
    // SAFETY: it has no parameters, and touches no memory.
    let (empty, mut list) =
        (unsafe { native(&device, &KernelDesc::new("empty", [1; 3]))? }, device.command_list());
    (0..5000).try_for_each(|_| list.dispatch(&empty, &[], &[], [1; 3]))?;
    let (_held, before) = (emulator.hold(gpu), emulator.activity(gpu));
    let outcome = thread::scope(|scope| {
        let caller = scope.spawn(|| device.new_stream()?.submit(&list).and_then(|fence| fence.wait()));
        eventually("packets arrive", || emulator.activity(gpu).since(&before).get("dispatches") >= 2048);
        assert!(emulator.raise_queue_error(gpu));
        caller.join().expect("the caller panicked")
    });
    fails(outcome, ErrorKind::DeviceLost, &["ILLEGAL_INSTRUCTION"]);
    Ok(())
}

fn a_wild_write_loses_the_device_and_spares_the_process(target: &Target) -> Verdict {
    lose_by(&target.open()?, "wild_write", &["memory fault at 0xdead0000"])?;
    fails(
        target.registry().open(target.selector(), &DeviceDesc::new()),
        ErrorKind::Unavailable,
        &["new process"],
    );
    if let Ok(emulator) = emulator() {
        assert_eq!(
            emulator.take_misuse().iter().map(|misuse| &misuse.kind[..]).collect::<Vec<_>>(),
            ["access"]
        );
    }
    Modelled::noise(&target.registry().open("cpu", &DeviceDesc::new())?, KIB, Memory::Device, 1)?
        .verify("the CPU")
}

fn a_memory_fault_ends_every_device(pair: &Pair) -> Verdict {
    require(gpu(&pair.src) < gpu(&pair.dst), "one pair of two GPUs is enough")?;
    let (emulator, (faulty, other)) = (emulator()?, pair.open()?);
    let buffers = [faulty.allocate(KIB, Memory::Device)?, other.allocate(KIB, Memory::Device)?];
    let held = [&pair.src, &pair.dst].map(|target| emulator.hold(gpu(target)));
    let fences = buffers.each_ref().map(|buffer| submit(buffer.device(), |list| list.fill(buffer, 1u8)));
    assert!(emulator.raise_memory_fault(gpu(&pair.src)));
    for fence in fences {
        fails(fence?.wait(), ErrorKind::DeviceLost, &["memory fault"]);
    }
    drop(held);
    Ok(())
}

fn a_list_that_fails_half_way_leaves_nothing_running(target: &Target) -> Verdict {
    let (emulator, device) = (emulator()?, target.with_option("dma").open()?);
    let (kernel, stream) = (target.kernel(&device, TestKernel::Affine)?, device.stream()?);
    let (data, mut list) = (device.buffer_from(&[0u32; 64], Memory::Device)?, device.command_list());
    list.fill(&data, 5u32)?;
    list.dispatch(&kernel, &[data.slice(..)], bytemuck::bytes_of(&[2u32, 1]), [1; 3])?;
    data.to_vec::<u8>()?;
    // The stream's first packet needs a queue, and by then the fill has started. It is asked for three times.
    (1..=3).for_each(|nth| emulator.fail(Scope::Process, Some("hsaKmtCreateQueue"), nth, NO_MEMORY));
    fails(stream.submit(&list).and_then(|fence| fence.wait()), ErrorKind::OutOfMemory, &["hsa_queue_create"]);
    if emulator.disarm() > 0 {
        return Err(Stop::failed("the failure was not used"));
    }
    stream.submit(&list)?;
    holds(&data, bytemuck::cast_slice(&[11u32; 64]), "the second try")
}
