//! Cancelling against everything else that can happen to parked work.

use super::{both, check, filling, while_signalling};
use crate::{ErrorKind, Event, Fence, SubmitDesc};

fn is_cancelled(fence: &Fence) -> bool {
    fence.wait().is_err_and(|error| error.kind() == ErrorKind::Cancelled)
}

#[test]
fn work_is_either_cancelled_or_issued() {
    check(|card| {
        let ((device, [a]), gate) = (card.with_buffers()?, Event::new());
        let fence =
            device.stream()?.submit_with(&filling(&[&a], 7)?, &SubmitDesc::new().after(&gate.fence()))?;
        let cancelled = while_signalling(gate, || Ok(fence.cancel()))?;
        assert_eq!(is_cancelled(&fence), cancelled);
        assert_eq!(a.to_vec::<u8>().ok(), (!cancelled).then(|| vec![7]), "cancelled work leaves poison");
        assert_eq!(card.written().is_empty(), cancelled);
        Ok(())
    });
}

#[test]
fn cancelling_reaches_work_that_moves_from_one_event_to_the_next() {
    check(|card| {
        let ((device, [a]), gate, never) = (card.with_buffers()?, Event::new(), Event::new());
        let stream = device.stream()?;
        let fence = stream
            .submit_with(&filling(&[&a], 7)?, &SubmitDesc::new().after_all(&[gate.fence(), never.fence()]))?;
        assert!(while_signalling(gate, || Ok(fence.cancel()))?);
        stream.submit(&filling(&[&a], 8)?)?.wait()?;
        assert_eq!(card.written(), [8]);
        Ok(())
    });
}

/// The cancelled work cannot end, since it follows an event's. Its waiters must hear all the same.
#[test]
fn cancelling_wakes_waiters_and_dependents_and_keeps_the_order() {
    check(|card| {
        let ((device, [a, b]), gate) = (card.with_buffers()?, Event::new());
        device.new_stream()?.submit_with(&filling(&[&a], 7)?, &SubmitDesc::new().after(&gate.fence()))?;
        let fence = device.new_stream()?.submit(&filling(&[&a], 8)?)?;
        let depend = || {
            let dependent =
                device.stream()?.submit_with(&filling(&[&b], 0)?, &SubmitDesc::new().after(&fence))?;
            assert!(is_cancelled(&dependent) && is_cancelled(&fence));
            device.new_stream()?.submit(&filling(&[&a], 9)?)
        };
        let (last, cancelled) = both(depend, || Ok(fence.cancel()))?;
        assert!(cancelled && !last.is_done());
        gate.signal();
        last.wait()?;
        assert_eq!(card.written(), [7, 9]);
        Ok(())
    });
}

#[test]
fn a_waiter_hears_of_cancelling_whenever_it_starts_to_wait() {
    check(|card| {
        let ((device, [a]), never) = (card.with_buffers()?, Event::new());
        let (stream, list) = (device.stream()?, filling(&[&a], 7)?);
        stream.submit_with(&list, &SubmitDesc::new().after(&never.fence()))?;
        let fence = stream.submit(&list)?;
        assert_eq!(both(|| Ok(is_cancelled(&fence)), || Ok(fence.cancel()))?, (true, true));
        Ok(())
    });
}

#[test]
fn work_is_no_longer_behind_the_event_that_cancelled_work_named() {
    check(|card| {
        let ((device, [a]), never) = (card.with_buffers()?, Event::new());
        let (stream, list) = (device.stream()?, filling(&[&a], 7)?);
        // Like work that the host is doing: it ends by itself, and no driver has it.
        let running = Fence::new(crate::engine::State::Placed);
        stream.submit_with(&list, &SubmitDesc::new().after(&running))?;
        let (fence, last) =
            (stream.submit_with(&list, &SubmitDesc::new().after(&never.fence()))?, stream.submit(&list)?);
        both(|| Ok(last.is_gated()), || Ok(fence.cancel()))?;
        assert!(!last.is_gated());
        running.end(Ok(()));
        last.wait()
    });
}
