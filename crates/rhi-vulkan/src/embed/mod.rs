//! Working inside an engine that has a Vulkan device of its own.
//!
//! Handles cross as the integers that `ash::vk::Handle::as_raw` gives, or that a C cast does.

mod adopt;
mod commands;
mod handed;
mod handles;
mod wrap;
mod wrap_image;

pub(crate) use adopt::Enabled;
pub use adopt::{AdoptDesc, InstanceHandles, Requirements, adopt, requirements};
pub(crate) use commands::Native;
pub use commands::{TimelinePoint, acquire, record, record_fallible, release};
pub use handed::Handed;
pub(crate) use handed::Transition;
pub use handles::{
    BufferHandles, DeviceHandles, ImageHandles, buffer_handles, device_handles, image_handles, with_queue,
};
pub use wrap::{WrapDesc, wrap};
pub use wrap_image::{WrapImageDesc, wrap_image};
