//! Uploads and readbacks, as applications ask for them.

mod boxes;
pub(super) mod readback;
pub(super) mod schedule;
pub(super) mod ticket;
pub(super) mod upload;
