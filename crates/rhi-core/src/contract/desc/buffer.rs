//! Kinds of memory, what to allocate, and hints on where its pages should be.

/// The kind of memory that a buffer lives in. Every device offers every kind, for every use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// The device's fastest memory. It cannot be mapped, so that code stays portable, but transfers
    /// take the short way where the host reaches it.
    Device,
    /// The host writes and the device reads. It can be mapped for writing only, since it may be
    /// write-combined.
    Upload,
    /// The device writes and the host reads. It can be mapped, and is cached.
    Readback,
    /// The host and the device work on it in turn. It can be mapped, and is cached.
    Shared,
}

/// A buffer in full, for [`Device::allocate_with`](crate::Device::allocate_with).
#[derive(Clone, Debug)]
#[must_use]
pub struct BufferDesc<'a> {
    pub(crate) size: u64,
    pub(crate) memory: Memory,
    pub(crate) label: Option<&'a str>,
    pub(crate) alignment: u64,
    pub(crate) exportable: bool,
}

impl<'a> BufferDesc<'a> {
    /// A buffer of `size` bytes, which may be 0.
    pub const fn new(size: u64, memory: Memory) -> Self {
        Self { size, memory, label: None, alignment: 1, exportable: false }
    }

    /// Names the buffer in messages and debuggers.
    pub const fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Starts the buffer at a multiple of this power of two. Every buffer starts at a multiple of 256.
    pub const fn alignment(mut self, bytes: u64) -> Self {
        self.alignment = bytes;
        self
    }

    /// Lets the buffer be [shared](crate::Buffer::share) and [exported](crate::Buffer::export) by
    /// descriptor, as far as the device can do that for this kind of memory:
    /// [`export_kinds`](crate::Buffer::export_kinds) tells.
    ///
    /// Such a buffer is an allocation of the driver's own, which is slow to make and never reused.
    pub const fn exportable(mut self) -> Self {
        self.exportable = true;
        self
    }
}

/// One of the two places where the pages of [`Memory::Shared`] can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// The host's memory.
    Host,
    /// The device's memory.
    Device,
}

/// How some bytes of [`Memory::Shared`] will be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// Withdraws earlier advice.
    None,
    /// They are seldom written, so each side may keep a copy.
    ReadMostly,
    /// They should stay on this side, and be reached from the other.
    Prefer(Side),
}

/// Every buffer that a device allocates starts at a multiple of this.
pub(crate) const BASE_ALIGNMENT: u64 = 256;

/// Memory from outside starts at a multiple of this, which is the widest load of any kernel.
pub(crate) const MIN_ALIGNMENT: u64 = 16;
