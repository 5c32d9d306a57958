//! Starting a copy.

use rhi_core::backend::{Composite, check_copy, copy_on};
use rhi_core::{BufferSlice, ErrorKind, Fence, Memory, Result, Schedule, ensure, error};

use crate::Route;
use crate::plan::{obstacles, rank};
use crate::relay::{Relay, usable_length};
use crate::way::{Ends, Way};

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
    let begin = || -> Result<(Composite, Relay)> {
        let mut operation = Composite::new(ends.src.device(), ends.dst.device());
        let relay = Relay { src: operation.read(src)?, dst: operation.overwrite(dst)? };
        Ok((operation, relay))
    };

    if let Some(through) = desc.through {
        let (mut operation, relay) = begin()?;
        let station = operation.overwrite(usable_length(through, len)?)?;
        if desc.route == Some(Route::Staging) {
            let legs = relay.through(&station)?;
            return operation.run(schedule, move |steps| legs.run(steps));
        }
        let memory = through.buffer().memory();
        ensure!(
            matches!(memory, Memory::Shared | Memory::Readback),
            InvalidUsage,
            "the host buffer of a copy must be Memory::Shared or Memory::Readback, not Memory::{memory:?}"
        );
        return operation.run(schedule, move |steps| relay.bounce(steps, Some(station))?.run(steps));
    }

    let allowed = |way: &Way| desc.route.is_none_or(|route| route == way.route());
    let ways: Vec<Way> = rank(ends, len).into_iter().map(|(way, _)| way).filter(allowed).collect();
    let mut refusal = None;
    for (index, way) in ways.iter().enumerate() {
        let Some(device) = way.submitter(ends) else {
            let relayed: Vec<Way> =
                ways[index..].iter().copied().filter(|way| way.submitter(ends).is_none()).collect();
            let (operation, relay) = begin()?;
            return operation.run(schedule, move |steps| relay.run(steps, &relayed));
        };
        match copy_on(device, src, dst, schedule) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                tracing::debug!("a copy takes the next way: {error}");
                refusal = Some(error.to_string());
            }
            result => return result,
        }
    }
    // Only a forced route can run out of ways.
    let (route, from, to) =
        (desc.route.unwrap_or(Route::HostBounce), ends.src.device().selector(), ends.dst.device().selector());
    Err(error!(
        Unsupported,
        "no {route} route leads from {from} to {to}: {}",
        refusal.unwrap_or_else(|| obstacles(route, ends))
    ))
}
