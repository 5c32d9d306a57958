//! Order, wake-ups, loss and drops.

use shuttle::future::block_on;

use super::{both, check, filling, let_go, while_signalling};
use crate::{DeviceDesc, ErrorKind, Event, Fence, Memory, Schedule, SubmitDesc, UploadBatch};

#[test]
fn two_submitters_build_no_cycle() {
    check(|card| {
        let (device, [a, b]) = card.with_buffers()?;
        let copy = |src, dst| {
            let mut list = device.command_list();
            list.copy(src, dst)?;
            device.stream()?.submit(&list).and_then(|fence| fence.wait())
        };
        both(|| copy(&a, &b), || copy(&b, &a))?;
        assert!(matches!(card.written()[..], [1, 1] | [2, 2]), "whichever copy comes first decides both");
        Ok(())
    });
}

#[test]
fn a_submission_takes_one_place_on_all_of_its_buffers() {
    check(|card| {
        let (device, [a, b]) = card.with_buffers()?;
        let (first, second) = (filling(&[&a, &b], 7)?, filling(&[&b, &a], 8)?);
        both(|| device.stream()?.submit(&first), || device.stream()?.submit(&second))?;
        let last = a.to_vec::<u8>()?;
        assert_eq!((card.written().len(), b.to_vec::<u8>()?), (4, last));
        Ok(())
    });
}

#[test]
fn a_chain_across_devices_wakes_its_waiter_and_not_before_its_work() {
    check(|card| {
        let ((near, [a]), (far, [b]), gate) = (card.with_buffers()?, card.with_buffers()?, Event::new());
        let opened = gate.fence();
        let chain = || {
            let first = near.stream()?.submit_with(&filling(&[&a], 7)?, &SubmitDesc::new().after(&opened))?;
            far.stream()?.submit_with(&filling(&[&b], 8)?, &SubmitDesc::new().after(&first))?.wait()?;
            assert_eq!(card.written(), [7, 8]);
            Ok(())
        };
        while_signalling(gate, chain)
    });
}

/// Nobody waits in the driver here, so the watcher must be awake, whenever it last had work.
#[test]
fn a_future_is_woken_by_the_watcher() {
    check(|card| {
        let (device, [a]) = card.with_buffers()?;
        for value in [7, 8, 9] {
            block_on(device.stream()?.submit(&filling(&[&a], value)?)?)?;
            assert_eq!(card.written().last(), Some(&value));
            (0..8).for_each(|_| shuttle::thread::yield_now());
        }
        Ok(())
    });
}

#[test]
fn work_that_nobody_listens_for_is_retired() {
    check(|card| {
        let stream = card.open_with(&DeviceDesc::new().cache_limit(0))?.new_stream()?;
        for _ in 0..3 {
            stream.submit(&filling(&[&stream.device().allocate(1, Memory::Shared)?], 7)?)?;
            // The device and its queue.
            card.await_live(2);
            (0..8).for_each(|_| shuttle::thread::yield_now());
        }
        Ok(())
    });
}

#[test]
fn failed_work_does_not_end_before_what_it_follows() {
    check(|card| {
        let ((device, [a]), opened, dropped) = (card.with_buffers()?, Event::new(), Event::new());
        let first = device
            .new_stream()?
            .submit_with(&filling(&[&a], 7)?, &SubmitDesc::new().after(&opened.fence()))?;
        let failing = device
            .new_stream()?
            .submit_with(&filling(&[&a], 8)?, &SubmitDesc::new().after(&dropped.fence()))?;
        let overwrite = || {
            drop(dropped);
            device.stream()?.submit(&filling(&[&a], 9)?).and_then(|fence| fence.wait())
        };
        while_signalling(opened, overwrite)?;
        assert_eq!((card.written(), a.to_vec::<u8>()?), (vec![7, 9], vec![9]));
        assert_eq!(
            (first.wait(), failing.wait().map_err(|error| error.kind())),
            (Ok(()), Err(ErrorKind::Cancelled))
        );
        Ok(())
    });
}

#[test]
fn a_loss_reaches_every_submission_that_races_with_it() {
    check(|card| {
        let ((device, [a, b]), never) = (card.with_buffers()?, Event::new());
        let (stream, list) = (device.new_stream()?, filling(&[&a], 7)?);
        let submit = || {
            let issued = stream.submit(&list);
            let parked = stream
                .submit_with(&list, &SubmitDesc::new().after(&never.fence()))
                .and_then(|fence| fence.wait());
            assert_eq!(parked.map_err(|error| error.kind()), Err(ErrorKind::DeviceLost));
            Ok(issued.and_then(|fence| fence.wait()))
        };
        let lose = || {
            card.lose();
            Ok(device
                .stream()
                .and_then(|stream| stream.submit(&filling(&[&b], 8)?).and_then(|fence| fence.wait())))
        };
        match both(submit, lose)? {
            (Ok(()), Err(_)) => assert_eq!(card.written(), [7], "only work that has run may end well"),
            (Err(error), Err(_)) => assert_eq!(error.kind(), ErrorKind::DeviceLost),
            (_, Ok(())) => panic!("a lost device has done work"),
        }
        Ok(())
    });
}

/// The upload's worker has the device's last handle, unless the thread that drops it is slower.
#[test]
fn a_device_can_be_dropped_on_its_own_worker() {
    check(|card| {
        let (device, gate) = (card.open()?, Event::new());
        let buffer = device.allocate(1, Memory::Device)?;
        let uploaded = device
            .upload_with(UploadBatch::new().write(&[7u8], &buffer), &Schedule::new().after(&gate.fence()))?;
        let filled = device.stream()?.submit(&filling(&[&buffer], 8)?)?;
        while_signalling(gate, move || let_go((buffer, device)))?;
        Fence::wait_all(&[uploaded, filled])?;
        assert_eq!(card.written(), [7, 8]);
        Ok(())
    });
}

#[test]
fn parked_work_outlives_its_device_and_then_lets_it_go() {
    check(|card| {
        let ((device, [a, b]), gate) = (card.with_buffers()?, Event::new());
        let schedule = Schedule::new().after(&gate.fence());
        let copied = a.slice(..).copy_within_device(b.slice(..), &schedule)?;
        while_signalling(gate, move || let_go((a, b, device)))?;
        copied.wait()?;
        assert_eq!(card.written(), [1]);
        Ok(())
    });
}
