//! Memory behind a handle, as another API or process gets it.

use crate::base::Result;
use crate::contract::MemoryHandle;

/// A handle, and where a buffer lies behind it. The other fields are plain numbers, to be sent along
/// with the descriptor to another process.
#[derive(Debug)]
#[non_exhaustive]
pub struct ExternalMemory {
    /// The whole allocation.
    pub handle: MemoryHandle,
    /// The bytes of the whole allocation, exactly as it was made.
    pub allocation_size: u64,
    /// Where the buffer starts in the allocation: a multiple of 16, and of what the importer's driver asks.
    pub offset: u64,
    /// The bytes of the buffer.
    pub size: u64,
    /// The allocation was made as Vulkan's dedicated one for this buffer.
    pub dedicated: bool,
    /// The index of the memory type, if Vulkan made the allocation.
    pub memory_type: Option<u32>,
    /// The [UUID](crate::AdapterInfo::uuid) of the exporter's card. If it is given, another card
    /// refuses an opaque descriptor before its driver sees it.
    pub uuid: Option<[u8; 16]>,
    /// The [UUID](crate::AdapterInfo::driver_uuid) of the exporter's driver, which is checked likewise.
    pub driver_uuid: Option<[u8; 16]>,
    /// The bytes are an image in an arrangement of the driver's own: for Vulkan, optimal tiling.
    pub tiled: bool,
}

impl ExternalMemory {
    /// A buffer that is all of an allocation of `size` bytes. Set the fields that differ.
    pub fn new(handle: MemoryHandle, size: u64) -> Self {
        Self {
            handle,
            allocation_size: size,
            offset: 0,
            size,
            dedicated: false,
            memory_type: None,
            uuid: None,
            driver_uuid: None,
            tiled: false,
        }
    }

    /// The same memory, through a handle of its own.
    pub(crate) fn duplicate(&self) -> Result<Self> {
        Ok(Self { handle: self.handle.try_clone()?, ..*self })
    }
}
