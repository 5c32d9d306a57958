//! Moving bytes: between the host's slices and a device's buffers, and between devices.
//!
//! Where the host reaches an idle buffer, a transfer is one copy in place. Small uploads are collected into batches.
//! Everything else goes through the one [`Pipeline`], in chunks of staging memory.

mod batcher;
mod chunks;
mod context;
mod copy;
mod device;
mod host_box;
mod in_place;
mod pipeline;
mod reach;
mod readback;
mod relay;
mod spill;
pub(crate) mod staging;
mod upload;
mod workers;

use batcher::UploadBatcher;
pub(crate) use chunks::Item;
pub use chunks::chunk_size;
use context::Contexts;
pub(crate) use copy::start_copy;
pub(crate) use device::{DeviceLimits, OpenDevice};
pub(crate) use host_box::{HostBox, HostData, Producer};
pub(crate) use in_place::SMALL_TRANSFER;
use pipeline::Items;
pub(crate) use pipeline::{Area, Areas};
pub use reach::Reach;
pub use relay::Way;
pub(crate) use relay::{Branch, Relay};
use staging::{ChunkCache, Lease, MAX_LEASE, StagingBudget, StagingKind};
pub(crate) use upload::HostBoxes;
