//! Checking the layouts of resource sets against a device, and sharing equal ones.

use std::sync::{Arc, Weak};

use crate::api::{Device, ResourceSet};
use crate::base::Result;
use crate::base::sync::{Mutex, rank};
use crate::contract::{MAX_SETS, ResourceLayout, SetLayout, SetLayouts};

#[derive(Default)]
struct Known(Mutex<Vec<Weak<[ResourceLayout]>>, rank::Registry>);

impl Device {
    #[inline]
    fn max_sets(&self) -> u32 {
        self.info().limits.max_sets.min(MAX_SETS as u32)
    }

    /// Refuses to bind `set` as the one of this `number`, if no kernel or pipeline could take it.
    #[inline]
    pub(crate) fn check_set(&self, number: u32, set: &ResourceSet) -> Result<()> {
        let max = self.max_sets();
        ensure!(number < max, InvalidUsage, "the number {number} exceeds the limit max_sets ({max})");
        self.check_owns(set.device())
    }
}

impl SetLayouts {
    /// Refuses resources that are out of order, or that the device cannot bind.
    pub(crate) fn check(device: &Device, resources: &[ResourceLayout]) -> Result<()> {
        let (features, max) = (&device.info().features, device.max_sets());
        ensure!(
            resources.is_sorted_by(|a, b| a.location < b.location),
            InvalidUsage,
            "its resources are not in ascending order of location"
        );
        for resource in resources {
            let ResourceLayout { location, count, .. } = *resource;
            ensure!(location.set < max, InvalidUsage, "{resource} exceeds the limit max_sets ({max})");
            match resource.kind.buffer() {
                Some(buffer) => {
                    ensure!(count == 1, Unsupported, "{resource} is an array of buffers");
                    buffer.check().map_err(|error| error.context(resource))?;
                }
                None => ensure!(features.textures, Unsupported, "{resource} needs the feature textures"),
            }
            ensure!(count > 0, Unsupported, "{resource} is an array of no fixed length");
        }
        Ok(())
    }

    /// `resources` have passed [`check`](Self::check).
    pub(crate) fn new(device: &Device, resources: &[ResourceLayout]) -> Self {
        let (known, mut sets) = (device.0.annexes.get::<Known>(), Vec::new());
        let mut known = known.0.lock();
        known.retain(|layout| layout.strong_count() > 0);
        for set in resources.chunk_by(|a, b| a.location.set == b.location.set) {
            let twin = known.iter().filter_map(Weak::upgrade).find(|layout| **layout == *set);
            let layout = twin.unwrap_or_else(|| {
                let layout: SetLayout = set.into();
                known.push(Arc::downgrade(&layout));
                layout
            });
            sets.resize(set[0].location.set as usize, None);
            sets.push(Some(layout));
        }
        Self { sets, mask: resources.iter().fold(0, |mask, resource| mask | 1 << resource.location.set) }
    }
}
