//! What a warm stream asks of the GPU, of the kernel's driver and of the heap.

use bytemuck::bytes_of;
use crossrhi::Memory;
use crossrhi::hsa::KernelDesc;
use sim_hsa_control::Counts;

use super::{activity, calls, emulator, gpu, native};
use crate::cases::counted::{small_uploads, unpack};
use crate::cases::steady::settles;
use crate::check::{MIB, Modelled};
use crate::{Case, Target, TestKernel, Verdict, allocations, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["hsa":
        device(a_dispatch_is_one_packet_and_a_list_one_doorbell),
        device(a_warm_stream_creates_no_signal_and_no_memory),
        device(a_dispatch_takes_nothing_from_the_heap),
        device(small_uploads_a_column_and_a_volume_are_one_packet_each),
        device(a_fill_of_any_size_is_one_packet),
    ]
}

fn a_dispatch_is_one_packet_and_a_list_one_doorbell(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, data) =
        (target.kernel(&device, TestKernel::Affine)?, device.buffer_from(&[0u32; 4000], Memory::Shared)?);
    // Dispatches that may overlap need one more packet, to tell when all have ended.
    for (dispatches, stride, barriers) in [(1, 0, 0), (1000, 0, 0), (1000, 16, 1)] {
        let mut list = device.command_list();
        for index in 0..dispatches {
            list.dispatch(
                &kernel,
                &[data.slice(index * stride..index * stride + 4)],
                bytes_of(&[1u32, 1]),
                [1; 3],
            )?;
        }
        let counts = activity(target, || Ok(device.stream()?.submit(&list)?.wait()?))?;
        assert_eq!(
            ["dispatches", "barriers", "doorbells"].map(|name| counts.get(name)),
            [dispatches, barriers, 1]
        );
        assert_eq!(counts.total(), dispatches + barriers + 1, "{counts:?}");
    }
    assert_eq!(data.to_vec::<u32>()?[..5], [1002, 0, 0, 0, 1]);
    Ok(())
}

fn a_warm_stream_creates_no_signal_and_no_memory(target: &Target) -> Verdict {
    let (emulator, device) = (emulator()?, target.open()?);
    let (kernel, stream) = (target.kernel(&device, TestKernel::Affine)?, device.stream()?);
    let frame = |index: u32| {
        let (data, out) = (device.allocate(256, Memory::Device)?, device.allocate(256, Memory::Readback)?);
        let mut list = device.command_list();
        list.fill(&data, index)?;
        list.begin_scope("double");
        list.dispatch(&kernel, &[data.slice(..)], bytes_of(&[2u32, 0]), [1; 3])?;
        list.end_scope()?;
        list.copy(&data, &out)?;
        stream.submit(&list).map(|_| (index, out))
    };
    let check = |(index, out): (u32, crossrhi::Buffer)| {
        assert_eq!(out.to_vec::<u32>()?, [2 * index; 64]);
        Verdict::Ok(())
    };
    // More frames are in flight now than ever after.
    let held = emulator.hold(gpu(target));
    let warm_up: Vec<_> = (0..20).map(frame).collect::<Result<_, _>>()?;
    drop(held);
    warm_up.into_iter().try_for_each(check)?;

    let counts = calls(|| (0..300).try_for_each(|index| check(frame(index)?)))?;
    let slow = ["Alloc", "Free", "Create", "Destroy", "MapMemory", "egister"];
    assert!(counts.iter().all(|(name, _)| !slow.iter().any(|part| name.contains(part))), "{counts:?}");
    Ok(())
}

fn a_dispatch_takes_nothing_from_the_heap(target: &Target) -> Verdict {
    let device = target.open()?;
    // SAFETY: it has no parameters, and touches no memory.
    let (kernel, stream) =
        (unsafe { native(&device, &KernelDesc::new("empty", [64, 1, 1]))? }, device.stream()?);
    let mut list = device.command_list();
    for (more, stretch) in [(1, 500), (999, 8)] {
        (0..more).try_for_each(|_| list.dispatch(&kernel, &[], &[], [1; 3]))?;
        settles("allocations in each submission", stretch, [0], || {
            let count = allocations::count(|| Ok(stream.submit(&list).map(drop)?))?;
            Ok(stream.wait_idle().map(|()| [count])?)
        })?;
    }
    Ok(())
}

#[track_caller]
fn assert_one_packet(counts: &Counts) {
    assert_eq!(Vec::from_iter(counts.iter()), [("dispatches", 1), ("doorbells", 1)]);
}

fn small_uploads_a_column_and_a_volume_are_one_packet_each(target: &Target) -> Verdict {
    let device = emulator().and_then(|_| target.open())?;
    let count = |work: &mut dyn FnMut() -> Verdict| {
        activity(target, || work().and_then(|()| Ok(device.wait_idle()?)))
    };
    assert_one_packet(&small_uploads(&device, count)?);
    assert_one_packet(&unpack(&device, Memory::Device, [4, 1 << 18, 1], [6, 6 << 18], count)?);
    assert_one_packet(&unpack(&device, Memory::Upload, [100, 70, 64], [101, 7100], count)?);
    Ok(())
}

fn a_fill_of_any_size_is_one_packet(target: &Target) -> Verdict {
    let device = emulator().and_then(|_| target.open())?;
    let mut data = Modelled::noise(&device, 80 * MIB, Memory::Device, 1)?;
    for (offset, len) in [(3, 8), (16, 4096), (5, 16 * MIB + 8), (0, 80 * MIB)] {
        let (mut list, pattern) = (device.command_list(), 0x0102_0304_0506_0708 + len);
        list.fill(data.buffer.slice(offset..offset + len), pattern)?;
        device.wait_idle()?;
        assert_one_packet(&activity(target, || Ok(device.stream()?.submit(&list)?.wait()?))?);
        data.expect(offset, &pattern.to_ne_bytes().repeat(len as usize / 8));
        data.verify(format_args!("a fill of {len} bytes"))?;
    }
    Ok(())
}
