//! Heaps that really run out. The sweep fails every call that takes memory, one at a time.

use crossrhi::{Buffer, BufferDesc, Device, ErrorKind, Memory};
use sim_vulkan_control::{Card, Heap, Scope, UNKNOWN};

use crate::cases::gate::submit;
use crate::check::{MIB, Modelled, fails};
use crate::run::Standin;
use crate::{Case, Stop, Target, Verdict, require};

pub(super) fn cases() -> Vec<Case> {
    let on_the_card = crate::cases!["faults":
        device(each_kind_of_memory_moves_down_its_heaps_and_then_runs_out),
        device(a_nearly_full_heap_still_takes_small_buffers),
        device(a_large_buffer_does_not_keep_an_empty_block),
        device(work_whose_waits_all_fail_keeps_what_it_needs).leaks(),
    ];
    let everywhere = crate::cases!["faults": device(a_full_card_takes_back_what_its_devices_have_cached)];
    let on_the_card = on_the_card.into_iter().map(|case| case.only("vulkan"));
    on_the_card.chain(everywhere).map(|case| case.per_model().alone()).collect()
}

fn card() -> Verdict<&'static Card> {
    Card::find().ok_or_else(|| Stop::unsupported("only the simulated card can show this"))
}

/// Takes all the memory that there is, in buffers of `smallest` bytes or more.
fn hoard(device: &Device, smallest: u64) -> Vec<Buffer> {
    let mut hoard = Vec::new();
    for size in (smallest.ilog2()..=30).rev().map(|power| 1 << power) {
        let refusal = loop {
            match device.allocate(size, Memory::Device) {
                Ok(buffer) => hoard.push(buffer),
                refusal => break refusal,
            }
        };
        fails(refusal, ErrorKind::OutOfMemory, &[]);
    }
    hoard
}

fn a_full_card_takes_back_what_its_devices_have_cached(target: &Target) -> Verdict {
    let simulated = Standin::of(target.backend()).is_some_and(Standin::is_in_place);
    require(simulated, "only a simulated card is filled to the brim")?;
    let (device, neighbour) = (target.open()?, target.open()?);
    let kept = Modelled::noise(&device, 1000, Memory::Device, 1)?;
    for owner in [&device, &neighbour] {
        let reserve = [(); 4].map(|()| owner.allocate(16 * MIB, Memory::Device));
        let hoard = hoard(&device, 8 * MIB);
        owner.wait_idle()?;
        drop(reserve);
        assert_eq!(owner.memory_usage().cached, 64 * MIB);
        let large = device.allocate(24 * MIB, Memory::Device)?;
        assert_eq!(owner.memory_usage().cached, 0);
        kept.verify("on a full card")?;
        drop((hoard, large));
        device.wait_idle()?;
        device.trim();
    }
    Modelled::noise(&device, MIB, Memory::Device, 2)?.verify("once there is room again")
}

fn each_kind_of_memory_moves_down_its_heaps_and_then_runs_out(target: &Target) -> Verdict {
    let (card, device) = (card()?, target.open()?);
    for (memory, heap) in [(Memory::Device, Heap::Local), (Memory::Upload, Heap::Host)] {
        let (full, before) = (card.crowd(heap, 0), card.used(Heap::Window));
        let spilled = device.allocate(200 * MIB, memory)?;
        assert_eq!(card.used(Heap::Window) - before, 200 * MIB);
        fails(device.allocate(100 * MIB, memory), ErrorKind::OutOfMemory, &[]);
        let exportable = BufferDesc::new(300 * MIB, memory).exportable();
        fails(device.allocate_with(&exportable), ErrorKind::OutOfMemory, &[]);
        drop(full);
        spilled.upload(150 * MIB, &[7u8; 100])?;
        assert_eq!(spilled.slice(150 * MIB - 1..=150 * MIB).to_vec::<u8>()?, [0, 7]);
        device.wait_idle().map(|()| device.trim())?;
    }
    // What the host reads must be cached, and the window is not.
    let _full = card.crowd(Heap::Host, 0);
    fails(device.allocate(100 * MIB, Memory::Readback), ErrorKind::OutOfMemory, &[]);
    Ok(())
}

fn a_nearly_full_heap_still_takes_small_buffers(target: &Target) -> Verdict {
    let (card, device) = (card()?, target.open()?);
    let _nearly_full = [card.crowd(Heap::Local, 9 * MIB), card.crowd(Heap::Window, 0)];
    let mut buffers = vec![Modelled::noise(&device, 5 * MIB, Memory::Device, 0)?];
    for seed in 1..50 {
        buffers.push(Modelled::noise(&device, 1000, Memory::Device, seed)?);
    }
    buffers.iter().try_for_each(|buffer| buffer.verify("in a nearly full heap"))
}

fn a_large_buffer_does_not_keep_an_empty_block(target: &Target) -> Verdict {
    let (card, device) = (card()?, target.open()?);
    let _large = device.allocate(100 * MIB, Memory::Device)?;
    drop(device.allocate(MIB, Memory::Device)?);
    device.wait_idle()?;
    device.trim();
    assert_eq!(card.used(Heap::Local), 100 * MIB);
    Ok(())
}

/// The card reports a command pool or a buffer that goes while its work is pending.
fn work_whose_waits_all_fail_keeps_what_it_needs(target: &Target) -> Verdict {
    let (card, device) = (card()?, target.registry().open("vulkan", &crossrhi::DeviceDesc::new())?);
    let (buffer, stream, mut list) =
        (device.allocate(64 * MIB, Memory::Device)?, device.new_stream()?, device.command_list());
    (0..20).try_for_each(|_| list.fill(&buffer, 1u8))?;
    for name in ["vkWaitSemaphores", "vkGetSemaphoreCounterValue"] {
        (0..1000).for_each(|_| card.fail(Scope::Process, Some(name), 1, UNKNOWN));
    }
    fails(stream.submit(&list).and_then(|fence| fence.wait()), ErrorKind::DeviceLost, &["ERROR_UNKNOWN"]);
    drop((list, stream, buffer, device));
    card.disarm();
    submit(&target.open()?, |_| Ok(()))?.wait().map_err(Stop::from)
}
