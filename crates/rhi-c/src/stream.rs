//! Streams, and submitting lists to them.

use crossrhi::{Priority, Stream, StreamDesc, SubmitDesc};

use crate::argument::{Growing, Text, check_flags, descriptor, required};
use crate::device::RhiDevice;
use crate::fence::{RhiFence, fences_of};
use crate::handle::{create, create_optional};
use crate::list::RhiList;
use crate::status::{RhiStatus, call};

/// Runs the lists that it is given, in order.
pub struct RhiStream(pub(crate) Stream);

/// The stream's work goes before that of others, where the device has priorities.
pub const RHI_STREAM_HIGH_PRIORITY: u64 = 1;

/// A new stream.
#[repr(C)]
pub struct RhiStreamDesc {
    struct_size: usize,
    /// May be null.
    label: Text,
    /// `RHI_STREAM_` bits.
    flags: u64,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiStreamDesc {}

/// A full stream is `RHI_STATUS_WOULD_BLOCK`, where the call would otherwise wait for its oldest work.
pub const RHI_SUBMIT_NONBLOCKING: u64 = 1;

/// How to submit a list.
#[repr(C)]
pub struct RhiSubmitDesc<'a> {
    struct_size: usize,
    /// The work starts after these fences, of any device or event, and fails if one of them fails.
    after: *const Option<&'a RhiFence>,
    after_count: usize,
    /// `RHI_SUBMIT_` bits.
    flags: u64,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiSubmitDesc<'_> {}

/// Gives the calling thread's own stream, which is the same at every call.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_device_stream(
    device: Option<&RhiDevice>,
    out: Option<&mut *mut RhiStream>,
) -> RhiStatus {
    call(|| create(out, || required(device, "device")?.0.stream().map(RhiStream)))
}

/// Makes a stream that runs beside the others. `desc` may be null.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_stream_create(
    device: Option<&RhiDevice>,
    desc: *const RhiStreamDesc,
    out: Option<&mut *mut RhiStream>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { descriptor(desc) }?;
            check_flags(desc.flags, RHI_STREAM_HIGH_PRIORITY)?;
            let priority =
                if desc.flags & RHI_STREAM_HIGH_PRIORITY == 0 { Priority::Normal } else { Priority::High };
            let ours = desc.label.optional("label")?.into_iter().fold(StreamDesc::new(), StreamDesc::label);
            required(device, "device")?.0.new_stream_with(&ours.priority(priority)).map(RhiStream)
        })
    })
}

/// Starts a list's commands, and does not wait for them. `desc` and `fence` may be null.
///
/// Ownership: the work keeps what it uses alive, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_stream_submit(
    stream: Option<&RhiStream>,
    list: Option<&RhiList>,
    desc: *const RhiSubmitDesc<'_>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            let (stream, list) = (&required(stream, "stream")?.0, required(list, "list")?.0.read());
            if desc.is_null() {
                return stream.submit(&list).map(RhiFence);
            }
            // SAFETY: C vouches for the descriptor.
            let desc = unsafe { descriptor(desc) }?;
            check_flags(desc.flags, RHI_SUBMIT_NONBLOCKING)?;
            // SAFETY: C vouches for the array.
            let ours =
                SubmitDesc::new().after_all(&unsafe { fences_of(desc.after, desc.after_count, "after") }?);
            let ours = if desc.flags & RHI_SUBMIT_NONBLOCKING == 0 { ours } else { ours.nonblocking() };
            stream.submit_with(&list, &ours).map(RhiFence)
        })
    })
}

/// Blocks until a stream's work so far has ended. It fails only if the device is lost.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_stream_wait_idle(stream: Option<&RhiStream>) -> RhiStatus {
    call(|| required(stream, "stream")?.0.wait_idle())
}
