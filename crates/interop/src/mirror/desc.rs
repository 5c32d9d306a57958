//! What to mirror, and where its sides can be.

use std::fmt;

use rhi_core::{Device, Memory};

/// A mirror in full, for [`Mirror::new_with`](super::Mirror::new_with).
#[derive(Clone, Debug)]
#[must_use]
pub struct MirrorDesc<'a> {
    pub(super) len: usize,
    pub(super) label: Option<&'a str>,
    pub(super) memory: Memory,
    pub(super) exportable: bool,
}

impl<'a> MirrorDesc<'a> {
    /// A mirror of `len` elements, which may be 0.
    pub const fn new(len: usize) -> Self {
        Self { len, label: None, memory: Memory::Device, exportable: false }
    }

    /// Names the mirror, and the buffers that it allocates, in messages and debuggers.
    pub const fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Allocates the devices' sides in this kind of memory, instead of [`Memory::Device`].
    pub const fn memory(mut self, memory: Memory) -> Self {
        self.memory = memory;
        self
    }

    /// Allocates the devices' sides as [exportable](rhi_core::BufferDesc::exportable), which opens the
    /// direct route between two backends on one card.
    pub const fn exportable(mut self) -> Self {
        self.exportable = true;
        self
    }
}

/// Where one side of a [`Mirror`](super::Mirror) is. A `&Device` converts to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In the host's ordinary memory.
    Host,
    /// In a buffer of this device, which may be a CPU device too.
    Device(Device),
}

impl From<&Device> for Place {
    fn from(device: &Device) -> Self {
        Self::Device(device.clone())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "the host",
            Self::Device(device) => device.selector(),
        })
    }
}
