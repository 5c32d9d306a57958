//! Copies between devices, and their plans.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use crossrhi::{CopyBatch, Plan, Result, Route, Schedule};

use crate::argument::{Enum, Growing, answer, array, c_string, descriptor, required, value_of};
use crate::buffer::RhiSlice;
use crate::device::RhiDevice;
use crate::fence::{RhiFence, fences_of};
use crate::handle::{create, create_optional};
use crate::list::RhiStridedCopy;
use crate::status::{RhiStatus, call};

/// The buffers that a copy between devices passes through.
#[repr(u32)]
pub enum RhiRoute {
    /// The cheapest that is open.
    Auto = 0,
    /// None.
    Direct = 1,
    /// One staging buffer.
    Staging = 2,
    /// Two buffers in host memory. This route is always open.
    HostBounce = 3,
}

// SAFETY: it is `repr(u32)`.
unsafe impl Enum for RhiRoute {
    type Value = Option<Route>;
    const NAME: &str = "RhiRoute";
    const VALUES: &[Self::Value] =
        &[None, Some(Route::Direct), Some(Route::Staging), Some(Route::HostBounce)];
}

/// How to copy between devices.
#[repr(C)]
pub struct RhiCopyDesc<'a> {
    struct_size: usize,
    route: MaybeUninit<RhiRoute>,
    /// The copy starts after these fences, and fails if one of them fails.
    after: *const Option<&'a RhiFence>,
    after_count: usize,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiCopyDesc<'_> {}

/// # Safety
/// `desc` is null or a descriptor.
unsafe fn submit(batch: CopyBatch<'_>, desc: *const RhiCopyDesc<'_>) -> Result<RhiFence> {
    // SAFETY: the caller vouches for the descriptor, and so for its array.
    let (route, after) = unsafe {
        descriptor(desc)
            .and_then(|desc| Ok((value_of(&desc.route)?, fences_of(desc.after, desc.after_count, "after")?)))
    }?;
    route
        .into_iter()
        .fold(batch, CopyBatch::route)
        .submit_with(&Schedule::new().after_all(&after))
        .map(RhiFence)
}

/// Starts a copy between slices of the same size, on any two devices, and does not wait. `desc` and `fence` may be null.
///
/// Ownership: the copy keeps the buffers alive, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_copy(
    src: RhiSlice<'_>,
    dst: RhiSlice<'_>,
    desc: *const RhiCopyDesc<'_>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            let (src, dst) = (src.get("src")?, dst.get("dst")?);
            if desc.is_null() {
                return crossrhi::copy(src, dst).map(RhiFence);
            }
            // SAFETY: C vouches for the descriptor.
            unsafe { submit(CopyBatch::new().copy(src, dst), desc) }
        })
    })
}

/// As `rhi_copy`, for many copies with one fence. Small ones between the same two devices are packed together.
///
/// Ownership: the copies keep the buffers alive, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_copy_batch(
    copies: *const RhiStridedCopy<'_>,
    count: usize,
    desc: *const RhiCopyDesc<'_>,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            let mut batch = CopyBatch::new();
            // SAFETY: C vouches for the array.
            let copies = unsafe { array(copies, count, "copies") }?;
            for RhiStridedCopy { src, src_layout, dst, dst_layout, extent } in copies {
                let (src, dst) = (src.get("src")?, dst.get("dst")?);
                batch = batch.copy_strided(src, (*src_layout).into(), dst, (*dst_layout).into(), *extent);
            }
            // SAFETY: C vouches for the descriptor.
            unsafe { submit(batch, desc) }
        })
    })
}

/// The route that a copy would take, and why.
pub struct RhiPlan(Plan, CString);

/// What a plan says.
#[repr(C)]
pub struct RhiPlanInfo {
    struct_size: usize,
    route: RhiRoute,
    estimate_ns: u64,
    /// Each route, with its estimate or why it is closed.
    explanation: *const c_char,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiPlanInfo {}

/// Plans a copy, and does not make it.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_plan_create(
    src: RhiSlice<'_>,
    dst: RhiSlice<'_>,
    out: Option<&mut *mut RhiPlan>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            let plan = crossrhi::plan(src.get("src")?, dst.get("dst")?)?;
            let text = c_string(&plan.to_string());
            Ok(RhiPlan(plan, text))
        })
    })
}

/// Describes a plan. Set `out->struct_size` first.
///
/// Ownership: the text is valid while the plan is. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_plan_info(plan: Option<&RhiPlan>, out: *mut RhiPlanInfo) -> RhiStatus {
    call(|| {
        let RhiPlan(plan, text) = required(plan, "plan")?;
        let route = match plan.route() {
            Route::Direct => RhiRoute::Direct,
            Route::Staging => RhiRoute::Staging,
            Route::HostBounce => RhiRoute::HostBounce,
            _ => RhiRoute::Auto,
        };
        let estimate_ns = plan.estimate().as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: C vouches for the structure.
        unsafe { answer(out, RhiPlanInfo { struct_size: 0, route, estimate_ns, explanation: text.as_ptr() }) }
    })
}

/// Times every route from one device to another, and blocks meanwhile. Later plans go by those times.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_calibrate(src: Option<&RhiDevice>, dst: Option<&RhiDevice>) -> RhiStatus {
    call(|| crossrhi::calibrate(&required(src, "src")?.0, &required(dst, "dst")?.0))
}
