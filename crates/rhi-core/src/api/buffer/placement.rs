//! Hints for memory that moves between the host and the device by itself.

use crate::api::BufferSlice;
use crate::base::Result;
use crate::contract::{Advice, Memory};

impl BufferSlice<'_> {
    /// Tells the driver how the slice will be used. This changes no result, and does nothing unless the
    /// memory migrates: see [`Features::managed_memory`](crate::Features).
    pub fn advise(&self, advice: Advice) -> Result<()> {
        let (range, resource) = (self.checked("advise on")?, self.buffer().resource());
        self.buffer().device().check_alive()?;
        if self.migrates() && !range.is_empty() {
            resource.scheduler.status.call(|| resource.native().advise(range, advice))?;
        }
        Ok(())
    }

    pub(crate) fn migrates(&self) -> bool {
        self.buffer().memory() == Memory::Shared && self.buffer().device().info().features.managed_memory
    }
}
