//! File identity, permissions and signals on Unix.

#[path = "closed.rs"]
mod closed;

use std::fs::{self, File, Permissions};
pub(super) use std::fs::{Metadata, metadata as metadata_at};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{io, mem, ptr, thread};

use signal_hook::consts::{
    SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU, SIGXFSZ,
};
use signal_hook::iterator::Signals;
use tempfile::{Builder, NamedTempFile};

pub(super) use self::closed::is_closed;

/// Those that come from outside, can be caught, and end a process by default.
const FATAL: [libc::c_int; 10] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGPROF, SIGVTALRM, SIGXCPU];

/// Standard output, for text. `io::stdout` would take a write to a descriptor that is not open for that as done.
pub(crate) fn stdout() -> io::Result<impl io::Write> {
    let file = duplicate(io::stdout())?;
    super::ensure_open(&file.metadata()?).map(|()| file)
}

/// An unbuffered file for standard input or output.
pub(super) fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

pub(super) fn metadata_of(file: &File) -> io::Result<Metadata> {
    file.metadata()
}

/// Whether what is written to one is read from the other. That is not so for a terminal, `/dev/null`
/// or a socket.
pub(super) fn same_storage(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino()) && !a.file_type().is_char_device() && !a.file_type().is_socket()
}

pub(super) fn is_stdout(file: &Metadata) -> bool {
    duplicate(io::stdout())
        .and_then(|stdout| stdout.metadata())
        .is_ok_and(|stdout| same_storage(file, &stdout))
}

/// Makes a temporary file that a fatal signal removes. It gets the owner and permissions of the file
/// that it replaces, or else the input's permissions less the umask, as with `cp`.
pub(super) fn create_draft(
    builder: &mut Builder<'_, '_>,
    folder: &Path,
    replaced: Option<&Metadata>,
    input: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let mode = match replaced {
        Some(_) => 0o600,
        None => input.filter(|input| input.is_file()).map_or(0o666, |input| input.mode() & 0o777),
    };
    // Signals queue up from here, so there is no moment in which one would leave the file behind.
    let mut signals = catch_signals()?;
    let draft = builder.permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    let path = draft.path().to_owned();
    thread::Builder::new().name("rhi-signals".into()).spawn(move || {
        for signal in signals.forever() {
            // After the rename there is nothing to remove, and the process ends either way.
            let _ = fs::remove_file(&path);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    if let Some(replaced) = replaced {
        inherit(draft.as_file(), replaced)?;
    }
    Ok(draft)
}

fn inherit(draft: &File, replaced: &Metadata) -> io::Result<()> {
    let mut mode = replaced.mode() & 0o777;
    // Only root may give a file away. If the group cannot be kept either, its rights must not pass to
    // another group.
    let group = Some(replaced.gid());
    if fchown(draft, Some(replaced.uid()), group).or_else(|_| fchown(draft, None, group)).is_err() {
        mode &= 0o707 | (mode & 0o007) << 3;
    }
    match draft.set_permissions(Permissions::from_mode(mode)) {
        // A file system such as FAT has one mode for all its files, and may refuse to set any.
        Err(error) if draft.metadata()?.mode() & 0o777 != replaced.mode() & 0o777 => Err(error),
        _ => Ok(()),
    }
}

fn catch_signals() -> io::Result<Signals> {
    // With any handler, passing `ulimit -f` is an error from `write` and not the end of the process.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    Signals::new(FATAL.into_iter().filter(|&signal| has_default_action(signal)))
}

/// `nohup` and a shell's background jobs rely on an ignored signal staying ignored, and a profiler on its handler.
fn has_default_action(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in `current`.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_DFL
    }
}
