//! The arguments that core adds to those which the application passes to a kernel.

use std::fmt;
use std::sync::Arc;

use crate::base::Result;
use crate::contract::{Access, BindingLayout, BindingLocation, KernelLayout, ResourceKind, ResourceLayout};

/// A buffer in which a kernel tells the host what went wrong. It starts as zeros in each dispatch.
#[derive(Clone)]
pub struct Report {
    /// Its size in `u32`s.
    pub words: u32,
    /// Is called with its contents when the submission has run. An error fails that. It must not block or panic.
    pub read: ReadReport,
}

/// What reads a [`Report`].
pub type ReadReport = Arc<dyn Fn(&[u32]) -> Result<()> + Send + Sync>;

/// The buffers that a kernel takes after those of its layout and its [table](super::pitched), in this order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Extras {
    /// If the code takes sets, this is at [`Report::location`].
    pub report: Option<Report>,
    /// Six `u32`s: a grid's counts, and the limit of each. The kernel's own workgroups share that grid's among them, in ascending
    /// order. They run nothing if a count exceeds its limit.
    pub grid: bool,
}

impl Report {
    /// The first binding of the set after those of `resources`, which are in ascending order.
    pub fn location(resources: &[ResourceLayout]) -> BindingLocation {
        BindingLocation { set: resources.last().map_or(0, |last| last.location.set + 1), binding: 0 }
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("words", &self.words).finish_non_exhaustive()
    }
}

impl KernelLayout {
    /// What the code itself takes. If the device's images are `pitched`, that is always a list of buffers.
    pub(crate) fn with_extras(&self, extras: &Extras, pitched: bool) -> Self {
        let mut native = self.clone();
        if self.takes_sets() && pitched {
            for ResourceLayout { kind, count, .. } in std::mem::take(&mut native.resources) {
                let access =
                    if let ResourceKind::StorageImage { access, .. } = kind { access } else { Access::Read };
                let binding = kind.buffer().copied().or(kind.view().map(|_| BindingLayout::new(access)));
                // The limit on buffers refuses a longer array all the same.
                native.bindings.extend(
                    binding.into_iter().flat_map(|it| std::iter::repeat_n(it, count.min(1 << 16) as usize)),
                );
            }
            native.bindings.push(BindingLayout::new(Access::Read));
        }
        let report = extras.report.as_ref().map(|_| ("the report", Access::ReadWrite));
        for (name, access) in report.into_iter().chain(extras.grid.then_some(("the grid", Access::Read))) {
            let (binding, takes_sets) = (BindingLayout::new(access), native.takes_sets());
            if !native.resources.is_empty() {
                let location = Report::location(&native.resources);
                native.resources.push(ResourceLayout::new(location, name, ResourceKind::Storage(binding)));
            }
            native.bindings.extend((!takes_sets).then_some(binding));
        }
        native
    }

    /// Takes over the sizes to which a backend has narrowed the buffers of [its own layout](Self::with_extras).
    pub(crate) fn narrow_to(&mut self, native: &Self) {
        self.bindings.iter_mut().zip(&native.bindings).for_each(|(ours, theirs)| *ours = *theirs);
        self.resources.iter_mut().zip(&native.resources).for_each(|(ours, theirs)| ours.kind = theirs.kind);
    }
}
