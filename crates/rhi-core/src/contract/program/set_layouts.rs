//! A kernel's or pipeline's resources, set by set.

use std::sync::Arc;

use crate::contract::ResourceLayout;

/// The most that [`Limits::max_sets`](crate::Limits) can be.
pub(crate) const MAX_SETS: usize = 8;

/// The resources of one set, at least one. Equal layouts of one device are the same allocation.
pub(crate) type SetLayout = Arc<[ResourceLayout]>;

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
        let address = |layout: &Option<SetLayout>| layout.as_ref().map(|layout| layout.as_ptr());
        self.sets.iter().zip(&other.sets).take_while(|(a, b)| address(a) == address(b)).count()
    }
}
