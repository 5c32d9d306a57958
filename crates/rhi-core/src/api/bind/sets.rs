//! Checking the layouts of resource sets against a device, and sharing equal ones.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use crate::api::{Device, ResourceSet};
use crate::base::Result;
use crate::base::sync::{Mutex, rank};
use crate::contract::{MAX_SETS, ResourceKind, ResourceLayout, SetLayouts, SetResources};

#[derive(Default)]
struct Known(Mutex<Vec<Weak<SetResources>>, rank::Registry>);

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
        for (index, resource) in resources.iter().enumerate() {
            let ResourceLayout { location, count, .. } = *resource;
            ensure!(location.set < max, InvalidUsage, "{resource} exceeds the limit max_sets ({max})");
            match resource.kind.buffer() {
                Some(buffer) => {
                    ensure!(count == 1, Unsupported, "{resource} is an array of buffers");
                    buffer.check().map_err(|error| error.context(resource))?;
                }
                None => ensure!(features.textures, Unsupported, "{resource} needs the feature textures"),
            }
            if resource.is_table() {
                let is_sampled = matches!(resource.kind, ResourceKind::Image(view) if !view.multisampled);
                ensure!(
                    is_sampled,
                    Unsupported,
                    "{resource} has no fixed length, which only sampled images can lack"
                );
                ensure!(features.image_tables, Unsupported, "{resource} needs the feature image_tables");
                ensure!(
                    resources.get(index + 1).is_none_or(|next| next.location.set != location.set),
                    InvalidUsage,
                    "{resource} is an image table, and must be the last binding of its set"
                );
            }
        }
        Ok(())
    }

    /// `resources` have passed [`check`](Self::check).
    pub(crate) fn new(device: &Device, resources: &[ResourceLayout]) -> Self {
        let (known, mut sets) = (device.0.annexes.get::<Known>(), Vec::new());
        let mut known = known.0.lock();
        known.retain(|layout| layout.strong_count() > 0);
        for set in resources.chunk_by(|a, b| a.location.set == b.location.set) {
            let twin = known.iter().filter_map(Weak::upgrade).find(|layout| *layout.resources == *set);
            let layout = twin.unwrap_or_else(|| {
                let layout = Arc::new(SetResources { resources: set.into(), users: 0.into() });
                known.push(Arc::downgrade(&layout));
                layout
            });
            layout.users.fetch_add(1, Ordering::Relaxed);
            sets.resize(set[0].location.set as usize, None);
            sets.push(Some(layout));
        }
        Self { sets, mask: resources.iter().fold(0, |mask, resource| mask | 1 << resource.location.set) }
    }
}
