//! Putting work in order.
//!
//! [`Scheduler::place`](crate::engine::Scheduler::place) is the one way in. It [claims](crate::engine::Claim) the bytes
//! of each buffer in that buffer's [`Tracker`](crate::engine::Tracker), and returns [`Work`](crate::engine::Work). That
//! waits, parked if need be, for the work that conflicts. Then a queue issues it, and retires it when it has ended.

pub(super) mod claim;
pub(super) mod guards;
mod host_grids;
pub(super) mod place;
pub(super) mod poison;
pub(super) mod table;
pub(super) mod tracker;
pub(super) mod work;
pub(super) mod writes;
