//! Each thread's own stream, which lasts until the thread exits or the device is dropped.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Stream, Timeline};
use crate::{Device, Result};

type Timelines = Mutex<Vec<Arc<Timeline>>>;

/// The device's side, which owns the streams.
#[derive(Default)]
pub(crate) struct ThreadStreams(Arc<Timelines>);

/// The thread's side, which owns nothing.
struct Seat {
    device: Weak<Timelines>,
    timeline: Weak<Timeline>,
}

thread_local! {
    static SEATS: RefCell<Vec<Seat>> = const { RefCell::new(Vec::new()) };
}

impl ThreadStreams {
    pub(crate) fn current(device: &Device) -> Result<Stream> {
        let timelines = &device.0.thread_streams.0;
        let find = |seats: &RefCell<Vec<Seat>>| {
            seats
                .borrow()
                .iter()
                .find(|seat| seat.device.as_ptr() == Arc::as_ptr(timelines))?
                .timeline
                .upgrade()
        };
        match SEATS.try_with(find) {
            Ok(Some(timeline)) => Ok(Stream { timeline, device: device.clone() }),
            Ok(None) => {
                let stream = device.new_stream()?;
                timelines.lock().push(stream.timeline.clone());
                SEATS.with_borrow_mut(|seats| {
                    seats.retain(|seat| seat.device.strong_count() > 0);
                    seats.push(Seat {
                        device: Arc::downgrade(timelines),
                        timeline: Arc::downgrade(&stream.timeline),
                    });
                });
                Ok(stream)
            }
            // The thread is exiting, and its stream is gone.
            Err(_) => device.new_stream(),
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(timelines) = self.device.upgrade() {
            timelines.lock().retain(|timeline| Arc::as_ptr(timeline) != self.timeline.as_ptr());
        }
    }
}
