//! File identity and permissions on Windows.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::io::AsHandle;
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

/// An unbuffered file for standard input or output.
pub(super) fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// Metadata carries no identity here. A file that is relayed to itself is replaced by its checked copy.
pub(super) fn same_storage(_: &Metadata, _: &Metadata) -> bool {
    false
}

/// No path leads to standard output here.
pub(super) fn is_stdout(_: &Metadata) -> bool {
    false
}

/// Makes a temporary file, which takes its permissions from the folder.
pub(super) fn create_draft(
    builder: &mut Builder<'_, '_>,
    folder: &Path,
    _replaced: Option<&Metadata>,
    _input: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    builder.tempfile_in(folder)
}
