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

/// What a shell reports for a filter that SIGPIPE has ended.
pub(crate) const READER_GONE: u8 = 141;

pub(crate) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
