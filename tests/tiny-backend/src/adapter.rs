//! The backend, and its one adapter.

use std::sync::Arc;

use rhi_core::backend::{Backend, NativeAdapter, NativeDevice, Options};
use rhi_core::{AdapterInfo, AdapterKind, HeapUsage, HostBuffer, Result};

use crate::device::TinyDevice;
use crate::memory::{CAPACITY, heap_usage};

/// The backend called `tiny`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tiny;

impl Backend for Tiny {
    fn name(&self) -> &'static str {
        "tiny"
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        let mut info = AdapterInfo::default();
        info.backend = self.name();
        info.name = "a pretend card".into();
        info.driver = concat!("tiny-backend ", env!("CARGO_PKG_VERSION")).into();
        info.kind = AdapterKind::Software;
        info.limits.max_buffer_size = CAPACITY;
        info.limits.max_buffer_alignment = HostBuffer::page_size();
        Ok(vec![Ok(Arc::new(TinyAdapter(info)))])
    }
}

struct TinyAdapter(AdapterInfo);

// SAFETY: the memory has the two limits that are set, and nothing depends on the others.
unsafe impl NativeAdapter for TinyAdapter {
    fn info(&self) -> &AdapterInfo {
        &self.0
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        Ok(heap_usage())
    }

    fn open(&self, _: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(Box::new(TinyDevice))
    }
}
