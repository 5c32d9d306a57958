//! The memory behind buffers: who owns it, who else sees it, and how much of it is kept around.

mod allocate;
pub(super) mod availability;
pub(super) mod caches;
pub(super) mod dropped;
pub(super) mod heap;
pub(super) mod import_cache;
pub(super) mod imports;
pub(super) mod live;
pub(super) mod resource;
