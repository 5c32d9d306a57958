//! Events, and the times that they mark.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUevent_flags;
use parking_lot::Mutex;
use rhi_core::Result;

use crate::context::{Context, Current};
use crate::driver::{CUevent, CUstream, Code, Handle, call};

/// The time of a device's first mark. Another stream's marks may lie before it.
const FIRST_MARK: u64 = 3_600_000_000_000;
/// The driver gives times as 32-bit milliseconds, which within this many nanoseconds are exact to a
/// tenth of a microsecond.
const MAX_ANCHOR_AGE: u64 = 1_000_000_000;
/// Events of each sort that are kept for reuse: as many as core lets be in flight.
const MAX_SPARE: usize = 1024;

pub(crate) struct Event {
    raw: Handle<CUevent>,
    context: Arc<Context>,
}

impl Event {
    /// An event that is not `timed` is cheaper to record.
    fn new(context: &Arc<Context>, _: &Current<'_>, timed: bool) -> Result<Arc<Self>> {
        let flags =
            if timed { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.driver, cuEventCreate(&mut raw, flags as u32))? };
        Ok(Arc::new(Self { raw: Handle(raw), context: context.clone() }))
    }

    pub(crate) fn raw(&self) -> CUevent {
        self.raw.0
    }

    /// # Safety
    /// `stream` is a live stream of the event's context.
    pub(crate) unsafe fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        unsafe { call!(self.context.driver, cuEventRecord(self.raw(), stream)) }
    }

    /// Has the later work of `stream` wait for what the event has captured now.
    ///
    /// # Safety
    /// `stream` is alive, and a context is current.
    pub(crate) unsafe fn precede(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        unsafe { call!(self.context.driver, cuStreamWaitEvent(stream, self.raw(), 0)) }
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn is_done(&self, _: &Current<'_>) -> Result<bool> {
        // SAFETY: the event is alive.
        match unsafe { (self.context.driver.cuEventQuery)(self.raw()) } {
            Code::NOT_READY => Ok(false),
            code => self.context.driver.check("cuEventQuery", code).map(|()| true),
        }
    }

    /// The time of this mark, given that `earlier` has the time `then`.
    fn time_after(&self, earlier: &Event, then: u64) -> Result<u64> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive, and the pointer is to a local.
        unsafe {
            call!(self.context.driver, cuEventElapsedTime(&mut milliseconds, earlier.raw(), self.raw()))?
        };
        Ok(then.saturating_add_signed((f64::from(milliseconds) * 1e6) as i64))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the driver keeps an event that is still pending until it is done.
        self.context.release(|driver| unsafe { call!(driver, cuEventDestroy_v2(self.raw())) });
    }
}

/// Events that are kept for reuse, all timed or all untimed.
pub(crate) struct EventPool {
    events: Mutex<Vec<Arc<Event>>>,
    timed: bool,
}

impl EventPool {
    pub(crate) fn new(timed: bool) -> Self {
        Self { events: Mutex::default(), timed }
    }

    /// A spare event, or a new one. One that is still held elsewhere is passed over.
    pub(crate) fn take(&self, context: &Arc<Context>, current: &Current<'_>) -> Result<Arc<Event>> {
        let mut events = self.events.lock();
        // Unlike a look at the count, this orders the last holder's driver calls before ours.
        let index = events.iter_mut().rposition(|event| Arc::get_mut(event).is_some());
        let spare = index.map(|index| events.swap_remove(index));
        drop(events);
        spare.map_or_else(|| Event::new(context, current, self.timed), Ok)
    }

    pub(crate) fn put(&self, event: Arc<Event>) {
        let mut events = self.events.lock();
        if events.len() < MAX_SPARE {
            events.push(event);
        }
    }
}

/// One time base for all of a device's streams: a recent mark, and its time in nanoseconds.
#[derive(Default)]
pub(crate) struct Clock(Mutex<Option<(Arc<Event>, u64)>>);

impl Clock {
    /// The times of one submission's marks, which are done. The clock may keep the first.
    pub(crate) fn read(&self, marks: &[Arc<Event>], _: &Current<'_>) -> Result<Vec<u64>> {
        let Some(first) = marks.first() else { return Ok(Vec::new()) };
        let mut anchor = self.0.lock();
        let (event, then) = anchor.get_or_insert_with(|| (first.clone(), FIRST_MARK));
        let start = first.time_after(event, *then)?;
        if start > *then + MAX_ANCHOR_AGE {
            *anchor = Some((first.clone(), start));
        }
        marks.iter().map(|mark| mark.time_after(first, start)).collect()
    }
}
