//! Buffers: allocating, mapping, uploads and readbacks.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crossrhi::{
    Access, Buffer, BufferDesc, BufferSlice, Mapped, MappedMut, Memory, ReadbackData, Result, Ticket,
};
use parking_lot::Mutex;

use crate::argument::{
    Enum, Growing, Text, bytes, bytes_mut, check_flags, required, required_descriptor, value_of,
};
use crate::device::RhiDevice;
use crate::fence::RhiFence;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call, invalid};

/// Memory on a device. Uses of the same bytes take effect in the order of the calls that submitted them.
pub struct RhiBuffer(pub(crate) Buffer);

/// As a slice's size: all bytes from its offset on.
pub const RHI_WHOLE_SIZE: u64 = 0xffff_ffff_ffff_ffff;

/// A range of a buffer's bytes.
#[repr(C)]
pub struct RhiSlice<'a> {
    pub(crate) buffer: Option<&'a RhiBuffer>,
    offset: u64,
    size: u64,
}

impl<'a> RhiSlice<'a> {
    #[inline(always)]
    pub(crate) fn get(&self, name: &str) -> Result<BufferSlice<'a>> {
        let Some(RhiBuffer(buffer)) = self.buffer else {
            return Err(invalid(format_args!("the buffer of `{name}` is null")));
        };
        let end = if self.size == RHI_WHOLE_SIZE {
            Some(buffer.size())
        } else {
            self.offset.checked_add(self.size)
        };
        match end {
            Some(end) => Ok(buffer.slice(self.offset..end)),
            None => Err(invalid(format_args!("the offset and the size of `{name}` add up to over 2^64"))),
        }
    }

    /// The slice, once it is known to lie in its buffer, and its size.
    #[inline]
    pub(crate) fn sized(&self, name: &str) -> Result<(BufferSlice<'a>, u64)> {
        let slice = self.get(name)?;
        let range = slice.range().map_err(|error| error.context(format_args!("`{name}`")))?;
        Ok((slice, range.end - range.start))
    }
}

/// Where a buffer's bytes lie.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiMemory {
    /// The device's fastest memory. It cannot be mapped.
    Device = 0,
    /// The host writes it, and the device reads it. It is written with `rhi_upload`.
    Upload = 1,
    /// The device writes it, and the host reads it.
    Readback = 2,
    /// Both work on it in turn.
    Shared = 3,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiMemory {
    type Value = Memory;
    const NAME: &str = "RhiMemory";
    const VALUES: &[Self::Value] = &[Memory::Device, Memory::Upload, Memory::Readback, Memory::Shared];
}

/// What the host does with mapped bytes.
#[repr(u32)]
#[expect(dead_code, reason = "C makes the values")]
pub enum RhiAccess {
    Read = 0,
    ReadWrite = 1,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiAccess {
    type Value = Access;
    const NAME: &str = "RhiAccess";
    const VALUES: &[Self::Value] = &[Access::Read, Access::ReadWrite];
}

/// Other devices on the same card can share the buffer. Such a buffer is slow to make.
pub const RHI_BUFFER_EXPORTABLE: u64 = 1;

/// A new buffer.
#[repr(C)]
pub struct RhiBufferDesc {
    struct_size: usize,
    size: u64,
    /// Names it in messages and debuggers. May be null.
    label: Text,
    memory: MaybeUninit<RhiMemory>,
    /// A power of two that its address is a multiple of, or 0.
    alignment: u32,
    /// `RHI_BUFFER_` bits.
    flags: u64,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiBufferDesc {}

/// Allocates a buffer, which reads as zeros.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_buffer_create(
    device: Option<&RhiDevice>,
    desc: *const RhiBufferDesc,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { required_descriptor(desc) }?;

            check_flags(desc.flags, RHI_BUFFER_EXPORTABLE)?;
            let mut ours = BufferDesc::new(desc.size, value_of(&desc.memory)?);
            ours = desc.label.optional("label")?.into_iter().fold(ours, BufferDesc::label);
            if desc.alignment != 0 {
                ours = ours.alignment(desc.alignment.into());
            }
            if desc.flags & RHI_BUFFER_EXPORTABLE != 0 {
                ours = ours.exportable();
            }
            required(device, "device")?.0.allocate_with(&ours).map(RhiBuffer)
        })
    })
}

/// Gives a buffer's size in bytes.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_buffer_size(buffer: Option<&RhiBuffer>, out: Option<&mut u64>) -> RhiStatus {
    call(|| {
        *required(out, "out")? = required(buffer, "buffer")?.0.size();
        Ok(())
    })
}

/// Gives the address of a buffer's first byte, as its device's kernels see it.
///
/// Ownership: the address is valid while the buffer is. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_buffer_address(buffer: Option<&RhiBuffer>, out: Option<&mut u64>) -> RhiStatus {
    call(|| {
        *required(out, "out")? = required(buffer, "buffer")?.0.address()?;
        Ok(())
    })
}

/// Gives another device the same memory, with no copy. Both buffers' uses are ordered as one's.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_buffer_share(
    buffer: Option<&RhiBuffer>,
    device: Option<&RhiDevice>,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        create(out, || required(buffer, "buffer")?.0.share(&required(device, "device")?.0).map(RhiBuffer))
    })
}

/// Writes `size` bytes at `offset`. Work that still uses those bytes does not block the call.
///
/// Ownership: `data` has been read when it returns. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_upload(
    buffer: Option<&RhiBuffer>,
    offset: u64,
    data: *const c_void,
    size: u64,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the bytes.
        required(buffer, "buffer")?.0.upload(offset, unsafe { bytes(data, size, "data") }?)
    })
}

/// Reads `size` bytes from `offset` on. It blocks until the work that writes them has ended, and fails if that has failed.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_readback(
    buffer: Option<&RhiBuffer>,
    offset: u64,
    data: *mut c_void,
    size: u64,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the bytes.
        required(buffer, "buffer")?.0.readback(offset, unsafe { bytes_mut(data, size, "data") }?)
    })
}

/// Mapped bytes. Releasing its last reference unmaps them.
#[expect(dead_code, reason = "the guard is only kept")]
pub struct RhiMapping(Option<Mapped<u8>>, Option<MappedMut<u8>>);

/// Maps a slice of `RHI_MEMORY_SHARED` or `RHI_MEMORY_READBACK`, and blocks until earlier work on it has ended.
/// While it is mapped, a use that conflicts with `access` is refused.
///
/// Ownership: you release `*out`, and `*data` is valid until then. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_map(
    slice: RhiSlice<'_>,
    access: MaybeUninit<RhiAccess>,
    data: Option<&mut *mut c_void>,
    out: Option<&mut *mut RhiMapping>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            let (slice, data) = (slice.get("slice")?, required(data, "data")?);
            if value_of(&access)? == Access::Read {
                let guard = slice.map::<u8>()?;
                *data = guard.as_ptr().cast_mut().cast();
                return Ok(RhiMapping(Some(guard), None));
            }
            let mut guard = slice.map_mut::<u8>()?;
            *data = guard.as_mut_ptr().cast();
            Ok(RhiMapping(None, Some(guard)))
        })
    })
}

/// A readback that is under way, and then its bytes.
pub struct RhiTicket {
    ticket: Mutex<Option<Ticket<u8>>>,
    arrived: std::sync::OnceLock<Result<ReadbackData<u8>>>,
    fence: crossrhi::Fence,
}

/// Starts reading a slice back, and does not block. `fence` may be null.
///
/// Ownership: you release `*out` and `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_readback_async(
    slice: RhiSlice<'_>,
    out: Option<&mut *mut RhiTicket>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            let mut arrival = crossrhi::Fence::done();
            create(out, || {
                let ticket = slice.get("slice")?.readback_async()?;
                arrival = ticket.fence().clone();
                Ok(RhiTicket {
                    fence: arrival.clone(),
                    ticket: Mutex::new(Some(ticket)),
                    arrived: Default::default(),
                })
            })?;
            Ok(RhiFence(arrival))
        })
    })
}

/// Blocks until a readback's bytes have arrived, and points to them.
///
/// Ownership: `*data` is valid while the ticket is. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_ticket_wait(ticket: Option<&RhiTicket>, data: Option<&mut *const c_void>) -> RhiStatus {
    call(|| {
        let (RhiTicket { ticket, arrived, fence }, data) =
            (required(ticket, "ticket")?, required(data, "data")?);
        fence.wait()?;
        let bytes = arrived.get_or_init(|| required(ticket.lock().take(), "ticket")?.wait());
        *data = bytes.as_ref().map_err(Clone::clone)?.as_ptr().cast();
        Ok(())
    })
}
