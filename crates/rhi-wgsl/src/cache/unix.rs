//! A folder whose files nobody but the user can have written.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use rustix::fs::{Mode, OFlags, open, openat};
use rustix::process::geteuid;

/// Held open, so that whoever can write to a folder above it cannot put another in its place after the check.
pub(super) struct PrivateFolder(File);

impl PrivateFolder {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        private(open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into()).map(Self)
    }

    /// A file of the user's, to read. Neither a link nor a pipe is followed.
    pub(super) fn file(&self, name: &str) -> io::Result<File> {
        private(
            openat(&self.0, name, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?
                .into(),
        )
    }
}

fn private(file: File) -> io::Result<File> {
    let metadata = file.metadata()?;
    if metadata.uid() != geteuid().as_raw() {
        return Err(io::Error::other(format!("it belongs to another user ({})", metadata.uid())));
    }
    if metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!(
            "others can write to it (mode {:o})",
            metadata.mode() & 0o7777
        )));
    }
    Ok(file)
}
