//! File descriptors: checking those of memory, and passing fences through pipes.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::base::sync::{Mutex, rank};
use crate::base::{Error, Result, Thread, unique_id};
use crate::contract::{ExternalMemory, HandleKind, MemoryHandle};
use crate::engine::{Fence, State};

/// The same on every Unix.
const EBADF: i32 = 9;
/// What a pipe carries for work that has ended well. Anything else is the text of a failure.
const SUCCESS: &[u8] = &[0];
/// The least `PIPE_BUF`, so that a message is written in one piece and never blocks.
const MAX_MESSAGE: usize = 512;

/// Looks at the `clone` of a descriptor of `owner`. If that is not open, the owner is forgotten: closing it
/// would abort a debug build.
fn inspect<T>(owner: T, clone: io::Result<OwnedFd>) -> Result<(T, File, Metadata)> {
    match clone.map(File::from).and_then(|file| file.metadata().map(|metadata| (file, metadata))) {
        Ok((file, metadata)) => Ok((owner, file, metadata)),
        Err(cause) if cause.raw_os_error() == Some(EBADF) => {
            std::mem::forget(owner);
            Err(error!(InvalidUsage, "the descriptor is not usable: {cause}"))
        }
        Err(cause) => Err(error!(OutOfMemory, "the descriptor cannot be inspected: {cause}")),
    }
}

/// Refuses a descriptor that cannot be the memory that it is said to be, since drivers may crash on that.
pub(super) fn check_memory(memory: ExternalMemory) -> Result<ExternalMemory> {
    let clone = match &memory.handle {
        MemoryHandle::OpaqueFd(fd) | MemoryHandle::DmaBuf(fd) => fd.try_clone(),
        MemoryHandle::HostPointer(_) => return Ok(memory),
    };
    let (memory, mut file, metadata) = inspect(memory, clone)?;
    let (kind, size, sort) = (memory.handle.kind(), memory.allocation_size, metadata.file_type());
    ensure!(
        !(sort.is_dir() || sort.is_fifo() || sort.is_socket()),
        InvalidUsage,
        "the descriptor is a directory, a pipe or a socket, and no {kind}"
    );
    // A driver's own character device does not tell its size.
    let known = match kind {
        HandleKind::DmaBuf => file.seek(SeekFrom::End(0)).and_then(|end| file.rewind().map(|()| end)).ok(),
        _ => sort.is_file().then_some(metadata.len()),
    };
    let known = known.unwrap_or(u64::MAX);
    ensure!(size <= known, InvalidUsage, "the descriptor has {known} bytes behind it, not {size}");
    Ok(memory)
}

/// Writes the fence's outcome to a pipe, once it has one. The fence holds this, as its waker.
struct PipeWaker(Mutex<Option<Pending>, rank::Leaf>);

struct Pending {
    fence: Fence,
    /// What the fence keeps this waker under.
    key: u64,
    writer: io::PipeWriter,
    /// Writing to a pipe with no reader raises `SIGPIPE`.
    _reader: io::PipeReader,
}

impl Wake for PipeWaker {
    fn wake(self: Arc<Self>) {
        let pending = self.0.lock().as_ref().map(|pending| (pending.fence.clone(), pending.key));
        let Some(outcome) =
            pending.and_then(|(fence, key)| fence.poll_outcome(key, &Waker::from(self.clone())))
        else {
            return;
        };
        let message =
            outcome.map_or_else(|error| format!("it failed: {error}").into_bytes(), |()| SUCCESS.into());
        if let Some(mut pending) = self.0.lock().take()
            && let Err(cause) = pending.writer.write_all(&message[..message.len().min(MAX_MESSAGE)])
        {
            tracing::warn!("an exported fence could not be ended: {cause}");
        }
    }
}

pub(super) fn export_fence(fence: &Fence) -> Result<OwnedFd> {
    let pipe = io::pipe().and_then(|(reader, writer)| Ok((reader.try_clone()?, reader, writer)));
    let (exported, _reader, writer) = pipe.map_err(|cause| error!(OutOfMemory, "export a fence: {cause}"))?;
    Arc::new(PipeWaker(Mutex::new(Some(Pending {
        fence: fence.clone(),
        key: unique_id(),
        writer,
        _reader,
    }))))
    .wake();
    Ok(exported.into())
}

pub(super) fn import_fence(fd: OwnedFd) -> Result<Fence> {
    let clone = fd.try_clone();
    let (_, mut pipe, metadata) = inspect(fd, clone).map_err(|error| error.context("import a fence"))?;
    ensure!(metadata.file_type().is_fifo(), InvalidUsage, "import a fence: the descriptor is not a pipe");
    let fence = Fence::new(State::External);
    let ended = fence.clone();
    let listen = move || {
        let outcome = read_outcome(&mut pipe);
        drop(pipe);
        ended.end(outcome);
    };
    Thread::spawn("rhi-fence", listen)?.detach();
    Ok(fence)
}

fn read_outcome(pipe: &mut File) -> Result<()> {
    let cancelled = |why: &dyn std::fmt::Display| -> Error { error!(Cancelled, "an imported fence: {why}") };
    let mut message = [0; MAX_MESSAGE];
    loop {
        return match pipe.read(&mut message) {
            Ok(0) => Err(cancelled(&"its exporter has gone, or it was imported twice")),
            Ok(len) if message[..len] == *SUCCESS => Ok(()),
            Ok(len) => Err(cancelled(&String::from_utf8_lossy(&message[..len]))),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Err(cause) => Err(cancelled(&cause)),
        };
    }
}
