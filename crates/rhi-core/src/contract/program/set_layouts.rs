//! A kernel's or pipeline's resources, set by set.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::contract::ResourceLayout;

/// The most that [`Limits::max_sets`](crate::Limits) can be.
pub(crate) const MAX_SETS: usize = 8;

/// The resources of one set, at least one. Equal layouts of one device are the same allocation.
pub(crate) type SetLayout = Arc<SetResources>;

#[derive(Debug)]
pub(crate) struct SetResources {
    pub(crate) resources: Box<[ResourceLayout]>,
    /// How many kernels and pipelines have it.
    pub(crate) users: AtomicUsize,
}

impl Deref for SetResources {
    type Target = [ResourceLayout];

    fn deref(&self) -> &Self::Target {
        &self.resources
    }
}

/// By the set's number, up to the last that is used.
#[derive(Default)]
pub(crate) struct SetLayouts {
    pub(crate) sets: Vec<Option<SetLayout>>,
    /// A bit for each set that is used.
    pub(crate) mask: u32,
}

impl SetLayouts {
    /// The sets that are used, with their numbers.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &SetLayout)> {
        self.sets.iter().enumerate().filter_map(|(number, layout)| Some((number, layout.as_ref()?)))
    }

    #[inline]
    pub(crate) fn mask(&self) -> u32 {
        self.mask
    }

    /// How many sets, from the first on, the two have in common.
    pub(crate) fn common_prefix(&self, other: &Self) -> usize {
        let address = |layout: &Option<SetLayout>| layout.as_ref().map(Arc::as_ptr);
        self.sets.iter().zip(&other.sets).take_while(|(a, b)| address(a) == address(b)).count()
    }
}

impl Drop for SetLayouts {
    fn drop(&mut self) {
        self.iter().for_each(|(_, layout)| _ = layout.users.fetch_sub(1, Ordering::Relaxed));
    }
}
