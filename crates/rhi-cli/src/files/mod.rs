//! The files that commands read and write, with `-` for the standard streams.

mod digest;
mod input;
mod output;
#[cfg_attr(unix, path = "system/unix.rs")]
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;

use std::io::{self, ErrorKind};

pub(crate) use digest::{Digest, Digester};
pub(crate) use input::Input;
pub(crate) use output::Output;
use system::Metadata;
pub(crate) use system::stdout;

/// What a shell reports for a filter that SIGPIPE has ended.
pub(crate) const READER_GONE: u8 = 141;

/// Refuses a standard stream that was closed when the program started.
fn ensure_open(file: &Metadata) -> io::Result<()> {
    if system::is_closed(file) { Err(io::Error::other("it is closed")) } else { Ok(()) }
}

pub(crate) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
