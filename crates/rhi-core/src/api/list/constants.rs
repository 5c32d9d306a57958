//! What a dispatch or a draw takes its constants from.

use bytemuck::Pod;

use crate::api::bytes_of;

/// A plain value, or a slice of such, such as `[u8]`.
pub trait Constants {
    /// The bytes that the code reads.
    fn as_constants(&self) -> &[u8];
}

impl<T: Pod> Constants for T {
    fn as_constants(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

impl<T: Pod> Constants for [T] {
    fn as_constants(&self) -> &[u8] {
        bytes_of(self)
    }
}
