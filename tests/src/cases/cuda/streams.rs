//! Priorities, waits between streams, and the events behind fences and scopes.

use crossrhi::{Memory, Priority, StreamDesc};

use super::{calls, expect_calls};
use crate::check::{KIB, eventually};
use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(a_high_priority_comes_from_the_drivers_range),
        device(streams_wait_for_each_other_in_the_driver),
        device(fences_and_scopes_reuse_their_events),
    ]
}

fn a_high_priority_comes_from_the_drivers_range(target: &Target) -> Verdict {
    let device = target.open()?;
    require(device.info().features.priorities, "the card has no stream priorities")?;
    let (buffer, mut list, mut streams) =
        (device.allocate(8, Memory::Readback)?, device.command_list(), Vec::new());
    for (value, priority, asked) in [(1u8, Priority::Normal, 0), (2, Priority::High, 1)] {
        list.fill(&buffer, value)?;
        expect_calls(&[("cuStreamCreateWithPriority", 1), ("cuCtxGetStreamPriorityRange", asked)], || {
            let stream = device.new_stream_with(&StreamDesc::new().priority(priority))?;
            stream.submit(&list)?.wait()?;
            streams.push(stream);
            Ok(())
        })?;
        assert_eq!(*buffer.map::<u8>()?, [value; 8]);
    }
    Ok(())
}

fn streams_wait_for_each_other_in_the_driver(target: &Target) -> Verdict {
    let device = target.open()?;
    let (first, second) = (device.new_stream()?, device.new_stream()?);
    let (src, dst) = (device.allocate(KIB, Memory::Device)?, device.allocate(KIB, Memory::Readback)?);
    let (mut round, mut read) = (0u32, device.command_list());
    read.copy(&src, &dst)?;
    let mut hand_over = || {
        let mut write = device.command_list();
        round += 1;
        write.fill(&src, round)?;
        first.submit(&write)?;
        second.submit(&read)?;
        assert_eq!(*dst.map::<u32>()?, [round; 256]);
        Verdict::Ok(())
    };
    calls(&mut hand_over)?;
    // A round in which the write has ended before the read is submitted needs no wait.
    eventually("a stream waits for another's event", || {
        let counts = calls(&mut hand_over).expect("the round works");
        assert!(counts.iter().all(|(name, _)| !name.contains("Synchronize")), "{counts:?}");
        counts.get("cuStreamWaitEvent") == 1
    });
    Ok(())
}

fn fences_and_scopes_reuse_their_events(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, buffer, mut list) =
        (device.stream()?, device.allocate(KIB, Memory::Device)?, device.command_list());
    list.begin_scope("fill");
    list.fill(&buffer, 1u8)?;
    list.end_scope()?;
    let counts = calls(|| {
        for _ in 0..200 {
            let fence = stream.submit(&list)?;
            fence.wait()?;
            assert_eq!(fence.timings().map(<[_]>::len), Some(1));
        }
        Ok(())
    })?;
    assert_eq!(counts.get("cuEventRecord"), 3 * 200);
    // One round's three, the clock's, and some that another thread was still looking at.
    assert!(counts.get("cuEventCreate") <= 10, "{counts:?}");
    Ok(())
}
