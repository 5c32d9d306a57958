//! Passing CrossRHI's log to a C callback.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::sync::Once;

use parking_lot::RwLock;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use crate::argument::{Enum, UserData, c_string, value_of};
use crate::status::{RhiStatus, call, invalid};

/// How much a line of the log matters.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum RhiLogLevel {
    Error = 0,
    Warning = 1,
    Info = 2,
    Debug = 3,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiLogLevel {
    type Value = Level;
    const NAME: &str = "RhiLogLevel";
    const VALUES: &[Level] = &[Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG];
}

/// Gets one line of the log, which is valid during the call. It runs on any thread, and must not call CrossRHI.
pub type RhiLogFn =
    Option<unsafe extern "C" fn(level: RhiLogLevel, message: *const c_char, user: *mut c_void)>;

struct Sink {
    level: Level,
    callback: RhiLogFn,
    user: UserData,
}

/// Held for reading during a callback, so that none is still running when it has been replaced.
static SINK: RwLock<Option<Sink>> = RwLock::new(None);

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Takes one whole line at each write.
struct Line(RhiLogLevel);

impl io::Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Some(Sink { callback: Some(callback), user, .. }) = &*SINK.read() {
            let (message, was) =
                (c_string(String::from_utf8_lossy(line).trim()), IS_IN_CALLBACK.replace(true));
            // SAFETY: C has vouched for the callback until it is replaced.
            unsafe { callback(self.0, message.as_ptr(), user.get()) };
            IS_IN_CALLBACK.set(was);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Lines;

impl MakeWriter<'_> for Lines {
    type Writer = Line;

    fn make_writer(&self) -> Line {
        Line(RhiLogLevel::Error)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Line {
        Line(match *event.level() {
            Level::ERROR => RhiLogLevel::Error,
            Level::WARN => RhiLogLevel::Warning,
            Level::INFO => RhiLogLevel::Info,
            _ => RhiLogLevel::Debug,
        })
    }
}

/// Sends the lines of the log that matter at least as much as `level` to `callback`, or with null to nobody.
/// When this returns, the callback before it is no longer running.
///
/// Ownership: keeps `user` until the next call. Threads: any, but not from the callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_set_log_callback(
    level: MaybeUninit<RhiLogLevel>,
    callback: RhiLogFn,
    user: *mut c_void,
) -> RhiStatus {
    static SUBSCRIBED: Once = Once::new();
    call(|| {
        if IS_IN_CALLBACK.get() {
            return Err(invalid(format_args!("the log callback cannot be replaced from inside itself")));
        }
        *SINK.write() = Some(Sink { level: value_of(&level)?, callback, user: UserData(user) });
        SUBSCRIBED.call_once(|| {
            let wanted = dynamic_filter_fn(|event, _| {
                SINK.read().as_ref().is_some_and(|sink| *event.level() <= sink.level)
            });
            let lines = tracing_subscriber::fmt::layer().without_time().with_level(false).with_writer(Lines);
            // This library has a `tracing` of its own, which nothing else can have subscribed to.
            tracing_subscriber::registry()
                .with(lines.with_filter(wanted.with_max_level_hint(LevelFilter::DEBUG)))
                .init();
        });
        Ok(())
    })
}
