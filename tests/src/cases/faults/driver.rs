//! A driver call that fails is an error, and the device goes on.

use crossrhi::{DeviceDesc, ErrorKind, Event, Memory, SubmitDesc};

use crate::check::{MIB, Modelled, fails, holds, indices, same_bytes};
use crate::faulty::{self, Call, INJECTED, Wrapped};
use crate::{Case, Target, Verdict};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["faults":
        device(a_failed_submission_poisons_what_it_writes_and_fails_its_dependants),
        device(a_gathered_upload_that_cannot_be_sent_is_not_forgotten),
        device(a_failed_clear_never_shows_another_buffers_bytes),
        device(an_allocation_that_finds_no_memory_frees_the_cache_and_tries_again),
        device(a_failure_to_open_names_the_device),
        device(a_driver_that_fails_while_everything_is_dropped_leaks_nothing),
    ]
}

fn a_failed_submission_poisons_what_it_writes_and_fails_its_dependants(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let (mut written, other) =
        (Modelled::noise(&device, 100, Memory::Device, 1)?, device.allocate(10, Memory::Device)?);
    let (mut write, mut read, nothing) =
        (device.command_list(), device.command_list(), device.command_list());
    write.fill(written.buffer.slice(10..20), 7u8)?;
    read.copy(written.buffer.slice(10..20), &other)?;
    device.wait_idle()?;

    // Parked, so that the driver fails where no caller is there to be told.
    let (stream, gate) = (device.new_stream()?, Event::new());
    let failed = stream.submit_with(&write, &SubmitDesc::new().after(&gate.fence()))?;
    let dependants =
        [stream.submit(&read)?, stream.submit_with(&nothing, &SubmitDesc::new().after(&failed))?];
    let next_in_the_stream = stream.submit(&nothing)?;
    faults.fail_one(Call::Submit, 0, ErrorKind::OutOfMemory);
    gate.signal();

    for fence in dependants.into_iter().chain([failed]) {
        fails(fence.wait(), ErrorKind::OutOfMemory, &[INJECTED]);
    }
    next_in_the_stream.wait()?;
    fails(other.to_vec::<u8>(), ErrorKind::OutOfMemory, &[INJECTED]);
    holds(written.buffer.slice(20..), &written.bytes[indices(20..100)], "the bytes beside the poison")?;
    stream.submit(&write)?.wait()?;
    written.expect(10, &[7; 10]);
    written.verify("the same list, submitted again")
}

fn a_gathered_upload_that_cannot_be_sent_is_not_forgotten(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let buffer = device.buffer_from(&[1u8; 256], Memory::Device)?;
    device.wait_idle()?;
    faults.fail_all(Call::Submit, ErrorKind::Driver);
    buffer.upload(0, &[2u8; 256])?;
    device.wait_idle()?;
    if faults.heal() == 0 {
        assert!(!target.has_option("staged"), "a staged upload needs a submission");
        return holds(&buffer, &[2; 256], "an upload in place");
    }
    fails(buffer.to_vec::<u8>(), ErrorKind::Driver, &[INJECTED]);
    buffer.upload(0, &[3u8; 256])?;
    holds(&buffer, &[3; 256], "the next upload")
}

fn a_failed_clear_never_shows_another_buffers_bytes(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    for memory in [Memory::Device, Memory::Shared] {
        Modelled::noise(&device, MIB, memory, 1)?.verify("the earlier buffer")?;
        let recycled = device.allocate(MIB, memory)?;
        faults.fail_all(Call::Submit, ErrorKind::Driver);
        let during = recycled.to_vec::<u8>();
        faults.heal();
        for read in [during, recycled.to_vec()] {
            match read {
                Ok(bytes) => same_bytes(&bytes, &vec![0; MIB as usize], "recycled memory"),
                failed => drop(fails(failed, ErrorKind::Driver, &[INJECTED])),
            }
        }
    }
    Ok(())
}

fn an_allocation_that_finds_no_memory_frees_the_cache_and_tries_again(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    drop(device.allocate(MIB, Memory::Device)?);
    device.wait_idle()?;
    assert!(device.memory_usage().cached > 0);
    faults.fail_one(Call::Allocate, 0, ErrorKind::OutOfMemory);
    let kept = device.allocate(2 * MIB, Memory::Device)?;
    assert_eq!((faults.heal(), device.memory_usage().cached), (1, 0));

    faults.fail_all(Call::Allocate, ErrorKind::OutOfMemory);
    fails(device.allocate(3 * MIB, Memory::Device), ErrorKind::OutOfMemory, &[INJECTED]);
    assert_eq!(device.memory_usage().buffers, kept.size());
    faults.heal();
    Modelled::noise(&device, 3 * MIB, Memory::Device, 1)?.verify("once there is memory again")
}

fn a_failure_to_open_names_the_device(target: &Target) -> Verdict {
    let wrapped = Wrapped::new(target)?;
    wrapped.faults.fail_one(Call::Open, 0, ErrorKind::Driver);
    fails(wrapped.open(&DeviceDesc::new()), ErrorKind::Driver, &[INJECTED, "faulty:0"]);
    Modelled::noise(&wrapped.open(&DeviceDesc::new())?, 100, Memory::Device, 1)?.verify("the second attempt")
}

fn a_driver_that_fails_while_everything_is_dropped_leaks_nothing(target: &Target) -> Verdict {
    for (call, kind) in [
        (Call::Submit, ErrorKind::Driver),
        (Call::CreateQueue, ErrorKind::OutOfMemory),
        (Call::Submit, ErrorKind::DeviceLost),
        (Call::Wait, ErrorKind::DeviceLost),
    ] {
        let (device, faults) = faulty::open(target)?;
        let (buffer, stall, gate) = (device.allocate(MIB, Memory::Device)?, faults.stall(), Event::new());
        let mut list = device.command_list();
        list.fill(buffer.slice(..100), 1u8)?;
        device.stream()?.submit(&list)?;
        device.new_stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
        buffer.upload(4096, &[2u8; 100])?;

        faults.fail_all(call, kind);
        drop((stall, list, buffer, device));
        gate.signal();
        faults.expect_released(format_args!("{call:?} failed with {kind:?}"));
    }
    Ok(())
}
