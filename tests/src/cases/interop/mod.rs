//! Copies between devices, on every pair and route.

mod batch;
mod bytes;
mod lending;
mod order;
mod planning;
mod staging;

use crossrhi::{BufferSlice, CopyDesc, Fence, Result, Route, Schedule};

use crate::Case;

pub(crate) fn cases() -> Vec<Case> {
    [bytes::cases(), batch::cases(), planning::cases(), order::cases(), staging::cases(), lending::cases()]
        .concat()
}

/// A copy on `route` that starts after `fence`.
fn copy_after<'a>(
    src: impl Into<BufferSlice<'a>>,
    dst: impl Into<BufferSlice<'a>>,
    route: Route,
    fence: &Fence,
) -> Result<Fence> {
    crossrhi::copy_with(src.into(), dst.into(), &CopyDesc::new().route(route), &Schedule::new().after(fence))
}
