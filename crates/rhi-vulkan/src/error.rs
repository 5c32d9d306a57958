//! Turning the driver's result codes into errors.

use ash::prelude::VkResult;
use ash::vk;
use rhi_core::{Error, ErrorKind, Result};

/// The result of a Vulkan call.
pub(crate) trait Outcome<T> {
    /// Makes a failure into an error that names the call.
    fn of(self, call: &'static str) -> Result<T>;
}

impl<T> Outcome<T> for VkResult<T> {
    #[inline]
    fn of(self, call: &'static str) -> Result<T> {
        self.map_err(|code| Error::new(kind(code), format_args!("{call} failed with {code:?}")))
    }
}

fn kind(code: vk::Result) -> ErrorKind {
    match code {
        vk::Result::ERROR_DEVICE_LOST => ErrorKind::DeviceLost,
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_OUT_OF_POOL_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => ErrorKind::OutOfMemory,
        vk::Result::ERROR_INITIALIZATION_FAILED
        | vk::Result::ERROR_INCOMPATIBLE_DRIVER
        | vk::Result::ERROR_LAYER_NOT_PRESENT => ErrorKind::Unavailable,
        vk::Result::ERROR_EXTENSION_NOT_PRESENT
        | vk::Result::ERROR_FEATURE_NOT_PRESENT
        | vk::Result::ERROR_INVALID_EXTERNAL_HANDLE => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    }
}
