//! Starting a copy.

use rhi_core::interop::{CopyBox, Transfer, Way, check_copy, check_process};
use rhi_core::{BufferSlice, ErrorKind, Fence, ImageSlice, Memory, Result, Schedule, ensure};

use crate::plan::{choose, closed};
use crate::way::Ends;
use crate::{CopyBatch, Route};

/// The shortest buffer of the caller's that a longer copy can go through.
const MIN_THROUGH: u64 = 4096;
/// More of that buffer than this is of no use.
const MAX_THROUGH: u64 = 8 << 20;

/// How a copy is to go, for [`copy_with`]. Each method replaces what an earlier one chose.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct CopyDesc<'a> {
    route: Option<Route>,
    through: Option<BufferSlice<'a>>,
}

impl<'a> CopyDesc<'a> {
    /// By the cheapest route.
    pub fn new() -> Self {
        Self::default()
    }

    /// By this route, or not at all.
    pub fn route(self, route: Route) -> Self {
        Self { route: Some(route), through: None }
    }

    /// By [`Route::Staging`], through `buffer`, which both devices must reach: one that is
    /// [pinned](rhi_core::Pinned) for both, say.
    ///
    /// It may be shorter than the copy, down to 4,096 bytes. The copy overwrites its first bytes, and is
    /// ordered with its other uses.
    pub fn staging(self, buffer: impl Into<BufferSlice<'a>>) -> Self {
        Self { route: Some(Route::Staging), through: Some(buffer.into()) }
    }

    /// By [`Route::HostBounce`], across `buffer`, which is [`Memory::Shared`] or [`Memory::Readback`] of
    /// any device. It is used as in [`staging`](Self::staging).
    pub fn host_buffer(self, buffer: impl Into<BufferSlice<'a>>) -> Self {
        Self { route: Some(Route::HostBounce), through: Some(buffer.into()) }
    }
}

/// Copies `src` to `dst`, of any two devices, by the cheapest route, and does not wait.
///
/// The copy comes after earlier uses of both, and before later ones, so the fence can be ignored.
///
/// ```
/// # use crossrhi::Memory;
/// let (a, b) = (crossrhi::open("auto")?, crossrhi::open("cpu")?);
/// let (src, dst) = (a.buffer_from(&[1u8, 2, 3], Memory::Device)?, b.allocate(4, Memory::Device)?);
/// crossrhi::copy(&src, dst.slice(1..))?;
/// assert_eq!(dst.to_vec::<u8>()?, [0, 1, 2, 3]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
pub fn copy<'a>(src: impl Into<BufferSlice<'a>>, dst: impl Into<BufferSlice<'a>>) -> Result<Fence> {
    copy_with(src, dst, &CopyDesc::new(), &Schedule::new())
}

/// As [`copy`], by a given route. Where that is closed, the error is `Unsupported` and says why.
pub fn copy_via<'a>(
    src: impl Into<BufferSlice<'a>>,
    dst: impl Into<BufferSlice<'a>>,
    route: Route,
) -> Result<Fence> {
    copy_with(src, dst, &CopyDesc::new().route(route), &Schedule::new())
}

/// Copies texels between images of any two devices, as [`copy`] does bytes. The slices match as for
/// [`CommandList::copy_image`](rhi_core::CommandList::copy_image). [`CopyBatch`] is the general form.
pub fn copy_image<'a>(src: impl Into<ImageSlice<'a>>, dst: impl Into<ImageSlice<'a>>) -> Result<Fence> {
    CopyBatch::new().copy_image(src, dst).submit()
}

/// The general form of [`copy`]. The schedule's stream may be of any device.
pub fn copy_with<'a>(
    src: impl Into<BufferSlice<'a>>,
    dst: impl Into<BufferSlice<'a>>,
    desc: &CopyDesc<'_>,
    schedule: &Schedule,
) -> Result<Fence> {
    let (src, dst) = (src.into(), dst.into());
    check_process()?;
    let [bytes, _] = check_copy(src, dst)?;
    let (ends, len) = (Ends { src: src.buffer(), dst: dst.buffer() }, bytes.end - bytes.start);
    let through = desc.through.map(|through| usable_length(through, len)).transpose()?;
    let ways = match through.map(|through| through.buffer().memory()) {
        None => choose(&[ends], len, desc.route)?,
        Some(_) if desc.route == Some(Route::Staging) => vec![Way::Exchange],
        Some(memory) => {
            ensure!(
                matches!(memory, Memory::Shared | Memory::Readback),
                InvalidUsage,
                "the host buffer of a copy must be Memory::Shared or Memory::Readback, not Memory::{memory:?}"
            );
            vec![Way::Bounce]
        }
    };
    // SAFETY: the lengths have been checked, and the ways chosen among the open ones.
    unsafe { start(src, dst, ways, through, schedule) }.map_err(|error| {
        match (error.kind(), desc.route, through) {
            (ErrorKind::Unsupported, Some(route), None) => closed(route, ends, &error),
            _ => error,
        }
    })
}

/// Starts one copy, by the first of `ways` that the drivers agree to.
///
/// # Safety
/// As for [`Transfer::add`].
pub(crate) unsafe fn start(
    src: BufferSlice<'_>,
    dst: BufferSlice<'_>,
    ways: Vec<Way>,
    through: Option<BufferSlice<'_>>,
    schedule: &Schedule,
) -> Result<Fence> {
    let (src, dst) = (CopyBox::new("copy from", src, None)?, CopyBox::new("copy into", dst, None)?);
    let (through, mut transfer) =
        (through.map(|slice| CopyBox::new("copy into", slice, None)).transpose()?, Transfer::default());
    // SAFETY: the caller's promise is the same.
    unsafe { transfer.add(&[src], [([dst], ways)], through)? };
    transfer.submit(schedule)
}

/// The part of a caller's buffer that a copy of `len` bytes goes through. It overwrites all of that.
fn usable_length(through: BufferSlice<'_>, len: u64) -> Result<BufferSlice<'_>> {
    let bytes = through.range().map_err(|error| error.context("the buffer that a copy goes through"))?;
    let size = (bytes.end - bytes.start).min(MAX_THROUGH);
    ensure!(
        size >= len.min(MIN_THROUGH),
        InvalidUsage,
        "a copy of {len} bytes cannot go through a buffer of {size}: it needs {}",
        len.min(MIN_THROUGH)
    );
    let used = if size >= len { len } else { 1 << size.ilog2() };
    Ok(through.buffer().slice(bytes.start..bytes.start + used))
}
