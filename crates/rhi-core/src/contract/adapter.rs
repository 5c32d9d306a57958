//! An adapter that a backend has listed.

use std::fmt;
use std::sync::Arc;

use crate::base::{Result, in_driver};
use crate::contract::{AdapterInfo, HeapUsage, NativeAdapter};

/// A processor that a backend can open a [`Device`](crate::Device) on.
#[derive(Clone)]
pub struct Adapter {
    selector: Arc<str>,
    pub(crate) native: Arc<dyn NativeAdapter>,
}

impl Adapter {
    pub(crate) fn new(selector: &str, native: Arc<dyn NativeAdapter>) -> Self {
        Self { selector: selector.into(), native }
    }

    /// The selector that opens this adapter, such as `vulkan:0`.
    pub fn selector(&self) -> &str {
        &self.selector
    }

    /// The adapter's identity, limits and features.
    pub fn info(&self) -> &AdapterInfo {
        self.native.info()
    }

    /// How much of the adapter's own memory is in use and free right now.
    pub fn heap_usage(&self) -> Result<HeapUsage> {
        in_driver(|| self.native.heap_usage())
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter").field("selector", &self.selector).field("name", &self.info().name).finish()
    }
}
