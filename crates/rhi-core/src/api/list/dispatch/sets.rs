//! The resource sets of a dispatch.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::api::{Binding, Device, Dispatch, ResourceSet};
use crate::base::{Result, overlap};
use crate::contract::{BindingLocation, BoundSet};

type Sets = SmallVec<[Arc<BoundSet>; 2]>;

impl<'a> Dispatch<'a> {
    /// The checked sets. For a kernel that takes a list of buffers there are none, and `list` gets each of those.
    pub(super) fn check_sets(&self, device: &Device, mut list: impl FnMut(Binding<'a>)) -> Result<Sets> {
        for &(number, set) in self.sets.iter() {
            device.check_set(number, set).map_err(|error| error.context(set.name()))?;
        }
        let code = &self.call.kernel.code;
        let buffer = |index: usize| {
            let resource = code.layout.resources.get(index);
            let location =
                resource.map_or(BindingLocation { set: 0, binding: index as u32 }, |it| it.location);
            self.set(location.set).and_then(|set| set.buffer(location.binding)).map_err(
                |error| match resource {
                    Some(resource) => error.context(resource),
                    None => error.context(location),
                },
            )
        };
        for (index, layout) in code.layout.bindings.iter().enumerate() {
            list(if layout.is_used { Binding::Buffer(buffer(index)?) } else { Binding::Unused });
        }
        let sets: Sets = (code.sets.iter())
            .map(|(number, layout)| {
                self.set(number as u32)
                    .map_err(|error| error.context(&layout[0]))?
                    .bind(layout)
                    .map(Cow::into_owned)
            })
            .collect::<Result<_>>()?;
        BoundSet::check_filtering(sets.iter().map(|set| &**set))?;
        check_overlaps(&sets).map(|()| sets)
    }

    fn set(&self, number: u32) -> Result<&'a ResourceSet> {
        let found = self.sets.iter().find(|(given, _)| *given == number);
        found.map(|&(_, set)| set).ok_or_else(|| error!(InvalidUsage, "no set {number} is bound"))
    }
}

fn check_overlaps(sets: &Sets) -> Result<()> {
    let uses = || sets.iter().flat_map(|set| &set.uses).enumerate();
    for (index, (written, range, _)) in uses().filter(|(_, (.., usage))| usage.writes()) {
        let mut others = uses().filter(|(other, _)| *other != index);
        ensure!(
            !others.any(|(_, (other, bytes, _))| other.id == written.id && overlap(range, bytes)),
            InvalidUsage,
            "two bindings overlap in {}, and one is writable",
            written.name()
        );
    }
    Ok(())
}
