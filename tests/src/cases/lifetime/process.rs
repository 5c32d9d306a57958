//! Threads, descriptors and memory, as `/proc` counts them. Each case has a process to itself.

use std::env;
use std::fs::File;
use std::io::{Read, Seek};

use crossrhi::{Device, ErrorKind, HostBuffer, Memory, Pinned, Route, copy, copy_via};

use crate::census::Census;
use crate::check::{KIB, MIB, Modelled, fails, holds, noise, same_bytes};
use crate::faulty::{self, Call, INJECTED};
use crate::{Case, Stop, Target, TestKernel, Verdict, groups_for, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["lifetime":
        device(fifty_devices_leave_no_thread_descriptor_or_memory).alone(),
        device(a_thousand_imports_good_and_refused_leave_nothing).alone(),
    ]
}

/// The threads of a process that has found the device and given it no work. A driver may keep one for good.
fn idle_threads(target: &Target) -> Verdict<usize> {
    drop(target.open()?);
    Ok(Census::take()?.threads)
}

/// Starts every kind of thread that a device has, and touches each kind of memory that it keeps.
fn exercise(target: &Target, peer: &Device, data: &[u8]) -> Verdict {
    let device = target.open()?;
    let (buffer, mut list) = (device.buffer_from(data, Memory::Device)?, device.command_list());
    match target.kernel(&device, TestKernel::Affine) {
        Err(Stop::Unsupported(_)) => list.copy(&buffer, &device.allocate(buffer.size(), Memory::Device)?)?,
        kernel => list.dispatch(
            &kernel?,
            &[buffer.slice(..4096)],
            bytemuck::bytes_of(&[1u32, 0]),
            groups_for(1024),
        )?,
    }
    device.stream()?.submit(&list)?;
    device.new_stream()?.submit(&list)?;
    let (away, home) =
        (peer.allocate(buffer.size(), Memory::Device)?, device.allocate(buffer.size(), Memory::Device)?);
    copy_via(&buffer, &away, Route::HostBounce)?;
    copy(&away, &home)?;
    same_bytes(&home.readback_async::<u8>()?.wait()?, data, "there and back");
    Ok(())
}

fn fifty_devices_leave_no_thread_descriptor_or_memory(target: &Target) -> Verdict {
    let data = noise(1, 8 * MIB);
    let rounds = |count| {
        let peer = target.open()?;
        (0..count).try_for_each(|_| exercise(target, &peer, &data))
    };
    let threads = idle_threads(target)?;
    // A driver loads libraries and fills caches when it is first used.
    rounds(3)?;
    let before = Census { threads, ..Census::take()? };
    rounds(50)?;
    // One leaked buffer a round would be 400 MiB.
    before.expect_return(96 * MIB)
}

fn a_thousand_imports_good_and_refused_leave_nothing(target: &Target) -> Verdict {
    const SIZE: u64 = 256 * KIB;
    let threads = idle_threads(target)?;
    let (device, faults) = faulty::open(target)?;
    require(device.info().features.pinning, "the device cannot import host memory")?;
    let src = Modelled::noise(&device, SIZE, Memory::Device, 1)?;
    let import = |refuse: bool| -> Verdict {
        let mut host = HostBuffer::new(SIZE)?;
        host.fill(1);
        if refuse {
            faults.fail_one(Call::Import, 0, ErrorKind::Driver);
            fails(Pinned::new(host, &[&device]), ErrorKind::Driver, &[INJECTED]);
            return Ok(());
        }
        let pinned = Pinned::new(host, &[&device])?;
        copy(&src.buffer, pinned.buffer(&device)?)?;
        holds(pinned.buffer(&device)?, &src.bytes, "imported memory")
    };
    import(false)?;

    // This gets the lowest free descriptor, which a driver that closes one twice would close.
    let mut file = env::current_exe().and_then(File::open).map_err(Stop::failed)?;
    let before = Census::take()?;
    (0..1000).try_for_each(|round| import(round % 4 == 3))?;
    assert_eq!(device.counters().imports, 1001);
    // The memory that was imported adds up to 250 MiB.
    Census { threads: usize::MAX, ..before }.expect_return(48 * MIB)?;
    drop((src, device));
    Census { threads, ..before }.expect_return(48 * MIB)?;

    let mut magic = [0; 4];
    file.rewind().and_then(|()| file.read_exact(&mut magic)).map_err(Stop::failed)?;
    assert_eq!(&magic, b"\x7fELF", "the file did not survive the device's tear-down");
    Ok(())
}
