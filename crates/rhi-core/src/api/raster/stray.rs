//! Keeping other buffers' bytes from a read that strays outside its binding.
//!
//! Some devices keep such a read only within the buffer's allocation, and an index may name any vertex. Clearing
//! bytes at their first use is not enough there: the read also reaches bytes that the draw does not declare, whose
//! first write may be pending or have failed, and the slack after the buffer's end.

use std::sync::Arc;

use crate::api::Device;
use crate::base::Result;
use crate::contract::Draft;
use crate::engine::{Order, Resource};

impl Device {
    /// Zeroes all of a new buffer's allocation, on a device that needs it.
    pub(crate) fn clear_for_stray_reads(&self, resource: Arc<Resource>) -> Result<Arc<Resource>> {
        // Such a device gives no buffer a dropped one's busy memory.
        let Some(size) = self
            .native()
            .graphics()
            .filter(|_| resource.is_bound())
            .and_then(|it| it.stray_reach(resource.native()))
        else {
            return Ok(resource);
        };
        if resource.host().is_some() {
            // SAFETY: the view covers the whole allocation, and nothing else knows the buffer yet.
            unsafe { self.0.copier.fill(resource.begin_host_access(0..size)?, size, [0; 8]) };
            resource.end_host_write(0..size)?;
            resource.storage.tracker.lock().take_fresh(None);
        } else {
            // Every use of the buffer overlaps this, and so follows it.
            let mut program = Draft::default();
            let all = program.span(&resource, 0..size);
            program.fill(all, [0; 8]);
            let cleared = self.scheduler().submit(program.finish(), &Order::default())?;
            cleared.error().map_or(Ok(()), |error| Err(error.clone()))?;
        }
        Ok(resource)
    }
}
