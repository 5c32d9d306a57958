//! State that backends and layers keep with a device or a stream.

use std::any::Any;
use std::sync::Arc;

use crate::base::sync::{Mutex, rank};

/// At most one value of each type.
#[derive(Default)]
pub(crate) struct Annexes(Mutex<Vec<Arc<dyn Any + Send + Sync>>, rank::Registry>);

impl Annexes {
    pub(crate) fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut annexes = self.0.lock();
        annexes.iter().find_map(|annex| annex.clone().downcast().ok()).unwrap_or_else(|| {
            let annex: Arc<T> = Arc::default();
            annexes.push(annex.clone());
            annex
        })
    }
}
