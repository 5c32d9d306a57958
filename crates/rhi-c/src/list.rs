//! Command lists.

use std::ffi::c_void;

use crossrhi::{CommandList, CopyLayout, Dispatch, Result, bytemuck};
use parking_lot::RwLock;

use crate::argument::{Growing, Text, array, borrow_descriptor, bytes, required};
use crate::buffer::RhiSlice;
use crate::device::RhiDevice;
use crate::handle::create;
use crate::image::RhiImageSlice;
use crate::kernel::RhiKernel;
use crate::resources::RhiResourceSet;
use crate::status::{RhiStatus, call, invalid};

/// Commands for one device, to be submitted any number of times. They take effect as if they ran one after another.
pub struct RhiList(pub(crate) RwLock<CommandList>);

#[inline(always)]
fn record(list: Option<&RhiList>, command: impl FnOnce(&mut CommandList) -> Result<()>) -> Result<()> {
    command(&mut required(list, "list")?.0.write())
}

/// Where rows lie in memory, in bytes. With both pitches 0 they have no gaps, and with `slice_pitch` 0 there is one slice.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RhiLayout {
    row_pitch: u64,
    slice_pitch: u64,
}

impl From<RhiLayout> for CopyLayout {
    fn from(layout: RhiLayout) -> Self {
        match (layout.row_pitch, layout.slice_pitch) {
            (0, 0) => Self::PACKED,
            (row, 0) => Self::plane(row),
            (row, slice) => Self::volume(row, slice),
        }
    }
}

/// A copy of rows that may have gaps.
#[repr(C)]
pub struct RhiStridedCopy<'a> {
    pub(crate) src: RhiSlice<'a>,
    pub(crate) src_layout: RhiLayout,
    pub(crate) dst: RhiSlice<'a>,
    pub(crate) dst_layout: RhiLayout,
    /// The bytes in a row, the rows and the slices.
    pub(crate) extent: [u64; 3],
}

/// A run of a kernel. It binds either `buffers` or `sets`.
#[repr(C)]
pub struct RhiDispatchDesc<'a> {
    struct_size: usize,
    kernel: Option<&'a RhiKernel>,
    /// The kernel's buffers, in ascending order of group and binding.
    buffers: *const RhiSlice<'a>,
    buffer_count: usize,
    /// A resource set for each group, from 0 on. An unused group's may be null.
    sets: *const Option<&'a RhiResourceSet>,
    set_count: usize,
    /// The bytes of the kernel's `var<immediate>`.
    constants: *const c_void,
    constants_size: u32,
    /// How many workgroups run along each axis. With a 0, none does.
    groups: [u32; 3],
    /// Unless its buffer is null, the device reads three `uint32_t` from here in place of `groups`.
    indirect: RhiSlice<'a>,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiDispatchDesc<'_> {}

/// Makes an empty list. `label` may be null.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_list_create(
    device: Option<&RhiDevice>,
    label: Text,
    out: Option<&mut *mut RhiList>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            let list = required(device, "device")?.0.command_list();
            Ok(RhiList(RwLock::new(label.optional("label")?.into_iter().fold(list, CommandList::with_label))))
        })
    })
}

/// Forgets a list's commands. Its earlier submissions go on.
///
/// Ownership: the list lets go of what it used. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_list_clear(list: Option<&RhiList>) -> RhiStatus {
    call(|| {
        required(list, "list")?.0.write().clear();
        Ok(())
    })
}

/// Records a copy between slices of the same size, which do not overlap.
///
/// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_list_copy(list: Option<&RhiList>, src: RhiSlice<'_>, dst: RhiSlice<'_>) -> RhiStatus {
    call(|| record(list, |list| list.copy(src.get("src")?, dst.get("dst")?)))
}

/// Records a copy of rows that may have gaps.
///
/// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_list_copy_strided(
    list: Option<&RhiList>,
    copy: Option<&RhiStridedCopy<'_>>,
) -> RhiStatus {
    call(|| {
        let RhiStridedCopy { src, src_layout, dst, dst_layout, extent } = required(copy, "copy")?;
        let (src, dst) = (src.get("src")?, dst.get("dst")?);
        record(list, |list| list.copy_strided(src, (*src_layout).into(), dst, (*dst_layout).into(), *extent))
    })
}

/// Records a fill with a pattern of 1, 2, 4 or 8 bytes.
///
/// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_list_fill(
    list: Option<&RhiList>,
    dst: RhiSlice<'_>,
    pattern: *const c_void,
    pattern_size: u64,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the bytes.
        let (dst, pattern) = (dst.get("dst")?, unsafe { bytes(pattern, pattern_size, "pattern") }?);
        record(list, |list| match pattern_size {
            1 => list.fill(dst, pattern[0]),
            2 => list.fill(dst, bytemuck::pod_read_unaligned::<u16>(pattern)),
            4 => list.fill(dst, bytemuck::pod_read_unaligned::<u32>(pattern)),
            8 => list.fill(dst, bytemuck::pod_read_unaligned::<u64>(pattern)),
            _ => Err(invalid(format_args!("a pattern has 1, 2, 4 or 8 bytes, not {pattern_size}"))),
        })
    })
}

/// Records a write of a few bytes, as many as `dst` has, between two commands.
///
/// Ownership: the list keeps a copy of `data`. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_list_update(
    list: Option<&RhiList>,
    data: *const c_void,
    dst: RhiSlice<'_>,
) -> RhiStatus {
    call(|| {
        let (dst, size) = dst.sized("dst")?;
        // SAFETY: C vouches for the bytes.
        let data = unsafe { bytes(data, size, "data") }?;
        record(list, |list| list.update(data, dst))
    })
}

/// Records a run of a kernel.
///
/// Ownership: the list keeps what it uses alive, and a copy of the constants. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_list_dispatch(
    list: Option<&RhiList>,
    desc: *const RhiDispatchDesc<'_>,
) -> RhiStatus {
    call(|| {
        let mut spare = None;
        // SAFETY: C vouches for the descriptor.
        let desc = unsafe { borrow_descriptor(desc, &mut spare) }?;

        // SAFETY: C vouches for the arrays.
        let (buffers, sets, constants) = unsafe {
            (
                array(desc.buffers, desc.buffer_count, "buffers")?,
                array(desc.sets, desc.set_count, "sets")?,
                bytes(desc.constants, desc.constants_size.into(), "constants")?,
            )
        };
        let kernel = &required(desc.kernel, "kernel")?.0;
        if sets.is_empty() && desc.indirect.buffer.is_none() {
            let mut slices = smallvec::SmallVec::<[_; 8]>::new();
            for slice in buffers {
                slices.push(slice.get("buffers")?);
            }
            return record(list, |list| list.dispatch(kernel, &slices, constants, desc.groups));
        }
        let mut dispatch = match desc.indirect.buffer {
            Some(_) => Dispatch::indirect(kernel, desc.indirect.get("indirect")?),
            None => Dispatch::new(kernel, desc.groups),
        };
        for slice in buffers {
            dispatch = dispatch.buffer(slice.get("buffers")?);
        }
        for (number, set) in (0..).zip(sets).filter_map(|(number, set)| Some((number, (*set)?))) {
            dispatch = dispatch.resources(number, &set.0);
        }
        record(list, |list| list.dispatch_with(&dispatch.constants(constants)))
    })
}

/// Records a copy from a buffer's rows to texels.
///
/// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_list_copy_to_image(
    list: Option<&RhiList>,
    src: RhiSlice<'_>,
    src_layout: RhiLayout,
    dst: RhiImageSlice<'_>,
) -> RhiStatus {
    call(|| record(list, |list| list.copy_to_image(src.get("src")?, src_layout.into(), dst.get("dst")?)))
}

/// Records a copy from texels to a buffer's rows.
///
/// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_list_copy_from_image(
    list: Option<&RhiList>,
    src: RhiImageSlice<'_>,
    dst: RhiSlice<'_>,
    dst_layout: RhiLayout,
) -> RhiStatus {
    call(|| record(list, |list| list.copy_from_image(src.get("src")?, dst.get("dst")?, dst_layout.into())))
}
