//! The handles by which memory is passed on.

#[cfg(unix)]
use std::os::fd::OwnedFd;

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::base::{Release, Result};
use crate::contract::HostView;

/// An owned reference to memory. The memory lives at least as long as the handle.
#[derive(Debug)]
#[non_exhaustive]
pub enum MemoryHandle {
    /// A descriptor that only the drivers of one card understand.
    #[cfg(unix)]
    OpaqueFd(OwnedFd),
    /// A Linux dma-buf, which the kernel shares between drivers.
    #[cfg(unix)]
    DmaBuf(OwnedFd),
    /// Memory in this process's address space.
    HostPointer(HostPointer),
}

/// The kind of a [`MemoryHandle`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HandleKind {
    /// An opaque file descriptor.
    OpaqueFd,
    /// A dma-buf.
    DmaBuf,
    /// A host pointer.
    HostPointer,
}

/// A set of [`HandleKind`]s.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct HandleKinds(u32);

/// Host memory, and what keeps it alive.
#[derive(Clone)]
pub struct HostPointer {
    pub(crate) view: HostView,
    _owner: Arc<dyn Send + Sync>,
}

impl MemoryHandle {
    /// Which kind this is.
    pub fn kind(&self) -> HandleKind {
        match self {
            #[cfg(unix)]
            Self::OpaqueFd(_) => HandleKind::OpaqueFd,
            #[cfg(unix)]
            Self::DmaBuf(_) => HandleKind::DmaBuf,
            Self::HostPointer(_) => HandleKind::HostPointer,
        }
    }

    /// Another reference to the same memory.
    pub fn try_clone(&self) -> Result<Self> {
        let clone = match self {
            #[cfg(unix)]
            Self::OpaqueFd(fd) => fd.try_clone().map(Self::OpaqueFd),
            #[cfg(unix)]
            Self::DmaBuf(fd) => fd.try_clone().map(Self::DmaBuf),
            Self::HostPointer(pointer) => std::io::Result::Ok(Self::HostPointer(pointer.clone())),
        };
        clone.map_err(|cause| error!(OutOfMemory, "the descriptor cannot be duplicated: {cause}"))
    }
}

impl HandleKind {
    const ALL: [Self; 3] = [Self::OpaqueFd, Self::DmaBuf, Self::HostPointer];
}

impl fmt::Display for HandleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::OpaqueFd => "opaque-fd",
            Self::DmaBuf => "dma-buf",
            Self::HostPointer => "host-pointer",
        })
    }
}

impl HandleKinds {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// This set, and `kind`.
    #[must_use]
    pub const fn with(self, kind: HandleKind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    /// Whether `kind` is in the set.
    pub const fn contains(self, kind: HandleKind) -> bool {
        self.0 >> kind as u32 & 1 == 1
    }

    /// Whether the set has no members.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members.
    pub fn iter(self) -> impl Iterator<Item = HandleKind> {
        HandleKind::ALL.into_iter().filter(move |&kind| self.contains(kind))
    }
}

impl FromIterator<HandleKind> for HandleKinds {
    fn from_iter<I: IntoIterator<Item = HandleKind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Debug for HandleKinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl fmt::Display for HandleKinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<String> = self.iter().map(|kind| kind.to_string()).collect();
        f.pad(&if names.is_empty() { "none".into() } else { names.join(", ") })
    }
}

impl HostPointer {
    /// Ordinary memory from `start` on, which can be read and written. `release` is called once, on any thread, when the last clone of
    /// this and the last buffer and work that use the memory have gone. It must not block.
    pub fn new(start: NonNull<u8>, release: impl FnOnce() + Send + 'static) -> Self {
        Self::of(HostView::ordinary(start, 0), Arc::new(Release::new(release)))
    }

    /// As [`new`](Self::new), for memory that must not be written, such as a file that is mapped read-only. Any use
    /// that would write its buffer is `InvalidUsage`.
    pub fn read_only(start: NonNull<u8>, release: impl FnOnce() + Send + 'static) -> Self {
        let mut pointer = Self::new(start, release);
        pointer.view.read_only = true;
        pointer
    }

    /// Whether the memory must not be written.
    pub fn is_read_only(&self) -> bool {
        self.view.read_only
    }

    pub(crate) fn of(view: HostView, owner: Arc<dyn Send + Sync>) -> Self {
        Self { view, _owner: owner }
    }

    /// The first byte.
    pub fn start(&self) -> NonNull<u8> {
        self.view.start
    }
}

impl fmt::Debug for HostPointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HostPointer").field(&self.view.start).finish()
    }
}
