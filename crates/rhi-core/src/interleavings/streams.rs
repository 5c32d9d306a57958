//! Room in a stream, and its completion queue.

use std::sync::Arc;
use std::task::{Wake, Waker};

use shuttle::sync::Barrier;
use shuttle::thread;

use super::{both, check, filling};
use crate::{DeviceDesc, ErrorKind, Event, Memory, SubmitDesc};

#[test]
fn submitters_that_share_a_stream_keep_to_its_limit() {
    check(|card| {
        let device = card.open_with(&DeviceDesc::new().in_flight_limit(1).backlog_limit(0))?;
        let (stream, list) = (device.new_stream()?, filling(&[&device.allocate(1, Memory::Shared)?], 7)?);
        let try_once = || match stream.try_submit(&list) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => stream.submit(&list),
            submitted => submitted,
        };
        both(|| stream.submit(&list).and_then(|_| stream.submit(&list)), try_once)?;
        stream.wait_idle()?;
        assert_eq!((card.deepest(), card.written().len()), (1, 3));
        Ok(())
    });
}

#[test]
fn a_full_stream_never_waits_for_an_event() {
    check(|card| {
        let (device, gate) = (card.open_with(&DeviceDesc::new().in_flight_limit(1))?, Event::new());
        let (stream, list) = (device.new_stream()?, filling(&[&device.allocate(1, Memory::Shared)?], 7)?);
        both(
            || stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence())),
            || stream.submit(&list).and(stream.submit(&list)),
        )?;
        gate.signal();
        stream.wait_idle()?;
        assert_eq!(card.written().len(), 3);
        Ok(())
    });
}

#[test]
fn two_pollers_get_each_tag_once_and_after_its_work() {
    check(|card| {
        let (device, [a]) = card.with_buffers()?;
        let stream = device.new_stream()?;
        let submit_and_poll = |tag: u8| {
            stream.submit_with(&filling(&[&a], tag)?, &SubmitDesc::new().tag(tag.into()))?;
            let mut ended = Vec::new();
            while stream.drain(&mut ended, 1) == 0 {
                thread::yield_now();
            }
            assert!(card.written().contains(&(ended[0].tag as u8)));
            Ok(ended[0].tag)
        };
        let tags = both(|| submit_and_poll(7), || submit_and_poll(8))?;
        assert!(matches!(tags, (7, 8) | (8, 7)));
        Ok(())
    });
}

#[test]
fn a_poller_does_not_wait_for_a_thread_that_is_retiring_work() {
    /// Holds the thread that ends a fence until the poller has been.
    struct Trap(Barrier);
    impl Wake for Trap {
        fn wake(self: Arc<Self>) {
            self.0.wait();
            self.0.wait();
        }
    }
    check(|card| {
        let (device, [a]) = card.with_buffers()?;
        let (stream, list, trap) =
            (device.new_stream()?, filling(&[&a], 7)?, Arc::new(Trap(Barrier::new(2))));
        let (first, tagged) = (stream.submit(&list)?, SubmitDesc::new().tag(1));
        let second = stream.submit_with(&list, &tagged)?;
        let waker = Waker::from(trap.clone());
        if first.wake_after(crate::engine::State::Issued, 1, &waker) {
            trap.0.wait();
            assert_eq!(stream.drain(&mut Vec::new(), 1), 0);
            trap.0.wait();
        }
        second.wait()
    });
}
