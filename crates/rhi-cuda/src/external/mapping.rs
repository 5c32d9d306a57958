//! Device memory from the virtual memory calls, which alone can be exported.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{
    CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationGranularity_flags, CUmemAllocationHandleType,
    CUmemAllocationProp, CUmemAllocationType, CUmemGenericAllocationHandle, CUmemLocationType,
};
use rhi_core::{ErrorKind, ExternalMemory, MemoryHandle, Result, ensure};

use super::descriptor;
use crate::context::Context;
use crate::driver::{CUdevice, CUdeviceptr, bad_handle, call};

const POSIX_FD: CUmemAllocationHandleType =
    CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// `CUmemLocation`. cudarc's fields change with the CUDA version, and its enums cannot hold every answer.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
struct Location(u32, CUdevice);

/// `CUmemAllocationProp`.
#[repr(C)]
struct Properties {
    kind: u32,
    handle_types: u32,
    location: Location,
    unused: [u64; 2],
}

/// `CUmemAccessDesc`.
#[repr(C)]
struct Access(Location, CUmemAccess_flags);

const _: () = assert!(
    size_of::<Properties>() == size_of::<CUmemAllocationProp>()
        && size_of::<Access>() == size_of::<CUmemAccessDesc>()
);

impl Location {
    fn of(context: &Context) -> Self {
        Self(CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32, context.card.device)
    }
}

impl Properties {
    fn exportable(context: &Context) -> Self {
        Self {
            kind: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32,
            handle_types: POSIX_FD.0,
            location: Location::of(context),
            unused: [0; 2],
        }
    }

    fn raw(&self) -> *const CUmemAllocationProp {
        ptr::from_ref(self).cast()
    }

    fn granularity(&self, context: &Context) -> Result<usize> {
        let (mut bytes, least) = (0, CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM);
        // SAFETY: the result goes to a local, and the properties have the driver's layout.
        unsafe { call!(context.driver, cuMemGetAllocationGranularity(&mut bytes, self.raw(), least))? };
        Ok(bytes.max(1))
    }
}

/// A whole allocation at an address of its own. It belongs to no context, so a reset would not free it.
pub(crate) struct Mapping {
    addresses: Reservation,
    memory: Physical,
}

struct Reservation {
    /// Its mapping could not be undone, so it cannot be freed.
    stuck: bool,
    start: CUdeviceptr,
    size: usize,
    context: Arc<Context>,
}

struct Physical {
    handle: CUmemGenericAllocationHandle,
    /// The driver promises to export only what it has created in this process.
    exportable: bool,
    context: Arc<Context>,
}

impl Mapping {
    pub(crate) fn create(context: &Arc<Context>, size: u64) -> Result<Arc<Self>> {
        let (_current, properties, mut handle) = (context.enter()?, Properties::exportable(context), 0);
        let granularity = properties.granularity(context)?;
        let size = (size as usize).next_multiple_of(granularity);
        // SAFETY: the result goes to a local, and the properties have the driver's layout.
        unsafe { call!(context.driver, cuMemCreate(&mut handle, size, properties.raw(), 0))? };
        Self::map(Physical { handle, exportable: true, context: context.clone() }, size, granularity)
    }

    /// `None` if the descriptor is not one that CUDA has exported. It stays the caller's either way.
    pub(super) fn import(context: &Arc<Context>, memory: &ExternalMemory) -> Result<Option<Arc<Self>>> {
        if context.card.info.features.exports.is_empty() {
            return Ok(None);
        }
        let (driver, _current, mut handle) = (context.driver, context.enter()?, 0);
        let fd = ptr::without_provenance_mut(descriptor(&memory.handle)? as usize);
        // SAFETY: the result goes to a local, and the descriptor is open.
        match unsafe { call!(driver, cuMemImportFromShareableHandle(&mut handle, fd, POSIX_FD)) } {
            Err(error) if matches!(error.kind(), ErrorKind::Driver | ErrorKind::Unsupported) => {
                return Ok(None);
            }
            imported => imported?,
        }
        let physical = Physical { handle, exportable: false, context: context.clone() };
        let mut found = Properties::exportable(context);
        let (size, granularity) = (memory.allocation_size as usize, found.granularity(context)?);
        // SAFETY: the handle is alive, and the result goes to a local of the driver's layout.
        unsafe { call!(driver, cuMemGetAllocationPropertiesFromHandle((&raw mut found).cast(), handle))? };
        ensure!(
            found.location == Location::of(context),
            Unsupported,
            "the descriptor comes from another card"
        );
        ensure!(
            size.is_multiple_of(granularity),
            InvalidUsage,
            "the allocation's size, {size}, is no multiple of {granularity}, as those of CUDA's are"
        );
        let mapped = Self::map(physical, size, granularity);
        mapped.map(Some).map_err(|error| bad_handle(error, &format!("an allocation of {size} bytes")))
    }

    /// The context is current.
    fn map(memory: Physical, size: usize, granularity: usize) -> Result<Arc<Self>> {
        let (context, mut start) = (memory.context.clone(), 0);
        // SAFETY: the result goes to a local.
        unsafe { call!(context.driver, cuMemAddressReserve(&mut start, size, granularity, 0, 0))? };
        let addresses = Reservation { start, size, context: context.clone(), stuck: false };
        // SAFETY: the addresses are ours and free, and the handle is alive.
        unsafe { call!(context.driver, cuMemMap(start, size, 0, memory.handle, 0))? };
        let mapping = Arc::new(Self { addresses, memory });
        mapping.grant_access(&context).map(|()| mapping)
    }

    /// Lets the card of `context` read and write the memory.
    pub(crate) fn grant_access(&self, context: &Context) -> Result<()> {
        let (_current, Reservation { start, size, .. }) = (context.enter()?, &self.addresses);
        let access = Access(Location::of(context), CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        // SAFETY: all of the range is mapped, and the one entry has the driver's layout.
        unsafe { call!(context.driver, cuMemSetAccess(*start, *size, (&raw const access).cast(), 1)) }
    }

    pub(crate) fn address(&self) -> CUdeviceptr {
        self.addresses.start
    }

    pub(crate) fn is_exportable(&self) -> bool {
        self.memory.exportable
    }

    pub(crate) fn export(&self) -> Result<ExternalMemory> {
        let Physical { handle, context, .. } = &self.memory;
        let (_current, mut fd): (_, c_int) = (context.enter()?, -1);
        // SAFETY: the handle is alive. For this type of handle the result is an `int`, which has no owner yet.
        let handle = unsafe {
            call!(context.driver, cuMemExportToShareableHandle((&raw mut fd).cast(), *handle, POSIX_FD, 0))?;
            own(fd)?
        };
        Ok(ExternalMemory::new(handle, self.addresses.size as u64))
    }
}

/// # Safety
/// `fd` is open, and has no other owner.
unsafe fn own(fd: c_int) -> Result<MemoryHandle> {
    cfg_select! {
        unix => {
            // SAFETY: the caller vouches for the descriptor.
            Ok(MemoryHandle::OpaqueFd(unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) }))
        }
        _ => Err(rhi_core::error!(Unsupported, "the descriptor {fd} means nothing on this system")),
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let Reservation { start, size, context, stuck } = &mut self.addresses;
        context.release(|driver| {
            // SAFETY: no work uses the memory any more, and this is the whole mapping.
            let unmapped = unsafe { call!(driver, cuMemUnmap(*start, *size)) };
            unmapped.inspect_err(|error| *stuck = error.kind() != ErrorKind::DeviceLost)
        });
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if !self.stuck {
            // SAFETY: this is the whole reservation, and nothing is mapped in it.
            self.context.release(|driver| unsafe { call!(driver, cuMemAddressFree(self.start, self.size)) });
        }
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. Descriptors keep the memory alive by themselves.
        self.context.release(|driver| unsafe { call!(driver, cuMemRelease(self.handle)) });
    }
}
