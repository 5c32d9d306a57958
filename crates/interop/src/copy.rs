//! Starting a copy.

use rhi_core::backend::{Composite, StagingKind, check_copy, copy_on};
use rhi_core::{BufferSlice, ErrorKind, Fence, ImageSlice, Memory, Result, Schedule, ensure};

use crate::pipeline::{Mover, Pipeline, RING};
use crate::plan::{choose, closed};
use crate::relay::{Relay, Target};
use crate::way::{Ends, Way};
use crate::{CopyBatch, Route};

/// The shortest buffer of the caller's that a longer copy can go through.
const MIN_STATION: u64 = 4096;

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
    let [bytes, _] = check_copy(src, dst)?;
    let (ends, len) = (Ends { src: src.buffer(), dst: dst.buffer() }, bytes.end - bytes.start);
    if let Some(station) = desc.through {
        return copy_through(src, usable_length(station, len)?, dst, desc.route, schedule);
    }
    let (mut ways, mut refusal) = (choose(&[ends], len, desc.route)?, None);
    while let Some(device) = ways.first().and_then(|way| way.submitter(ends)) {
        match copy_on(device, src, dst, schedule) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                tracing::debug!("a copy takes the next way: {error}");
                ways.remove(0);
                refusal = Some(error);
            }
            result => return result,
        }
    }
    match (refusal, desc.route) {
        (Some(refusal), Some(route)) if ways.is_empty() => Err(closed(route, ends, &refusal)),
        _ => relay(src, dst, ways, schedule),
    }
}

/// Copies on a worker, by the first of `ways` that the drivers agree to.
pub(crate) fn relay(
    src: BufferSlice<'_>,
    dst: BufferSlice<'_>,
    ways: Vec<Way>,
    schedule: &Schedule,
) -> Result<Fence> {
    let mut operation = Composite::default();
    let (src, dst) = (operation.read(src, None)?, operation.overwrite(dst, None)?);
    operation.run(schedule, move |steps| Relay { src, targets: vec![Target { dst, ways }] }.run(steps))
}

/// Copies by way of the caller's buffer.
fn copy_through(
    src: BufferSlice<'_>,
    station: BufferSlice<'_>,
    dst: BufferSlice<'_>,
    route: Option<Route>,
    schedule: &Schedule,
) -> Result<Fence> {
    let (mut operation, memory) = (Composite::default(), station.buffer().memory());
    let (src, dst) = (operation.read(src, None)?, operation.overwrite(dst, None)?);
    let (station, mut pipeline) = (operation.overwrite(station, None)?, Pipeline::new(src.size()));
    if route == Some(Route::Staging) {
        let filled = pipeline.start(Mover::Device, &src, &station.on(src.device())?);
        pipeline.then(&filled.on(dst.device())?, Mover::Device, &dst);
        return operation.run(schedule, move |steps| pipeline.run(steps));
    }
    ensure!(
        matches!(memory, Memory::Shared | Memory::Readback),
        InvalidUsage,
        "the host buffer of a copy must be Memory::Shared or Memory::Readback, not Memory::{memory:?}"
    );
    operation.run(schedule, move |steps| {
        let wanted = [(src.device(), StagingKind::Readback), (dst.device(), StagingKind::Upload)];
        let boxes = steps.lease(&wanted, src.size())?;
        let mut last = pipeline.start(Mover::Device, &src, &boxes[0]);
        for (mover, next) in [(Mover::Host, &station), (Mover::Host, &boxes[1]), (Mover::Device, &dst)] {
            last = pipeline.then(&last, mover, next);
        }
        pipeline.run(steps)
    })
}

/// The part of a caller's buffer that a copy of `len` bytes goes through. It overwrites all of that.
fn usable_length(station: BufferSlice<'_>, len: u64) -> Result<BufferSlice<'_>> {
    let bytes = station.range().map_err(|error| error.context("the buffer that a copy goes through"))?;
    let size = (bytes.end - bytes.start).min(RING);
    ensure!(
        size >= len.min(MIN_STATION),
        InvalidUsage,
        "a copy of {len} bytes cannot go through a buffer of {size}: it needs {}",
        len.min(MIN_STATION)
    );
    let used = if size >= len { len } else { 1 << size.ilog2() };
    Ok(station.buffer().slice(bytes.start..bytes.start + used))
}
