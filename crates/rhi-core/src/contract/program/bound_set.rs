//! A resource set that has been checked against a layout.

use std::any::Any;
use std::fmt;
use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::base::{Error, Name, Result, Use};
use crate::contract::{
    BindingLocation, NativeAllocation, NativeSampler, ResourceLayout, ResourceRef, SamplerCode, SetLayout,
    Subresources, TableRef,
};

/// A resource set that meets one set of a kernel's or pipeline's layout. It keeps its resources alive.
// What a draw reads comes first, in as few cache lines as can be.
#[repr(C)]
pub struct BoundSet {
    pub(crate) layout: SetLayout,
    pub(crate) number: u32,
    /// `unfilterable` is not empty.
    pub(crate) is_particular: bool,
    // Dropped before what it refers to.
    pub(crate) native: OnceLock<(u64, Box<dyn Any + Send + Sync>)>,
    /// The image table at its last binding.
    pub(crate) image_table: Option<TableRef>,
    /// Its buffers that take an offset, in order. They are not among its `uses`.
    pub(crate) dynamic: Box<[DynamicBuffer]>,
    /// The bytes that it lets code read, or read and write.
    pub(crate) uses: SmallVec<[Usage; 1]>,
    /// One for each element of each of the layout's resources.
    pub(crate) elements: Vec<BoundElement>,
    /// The images that no sampler may filter, each with its resource's index in the layout.
    pub(crate) unfilterable: Vec<(usize, Name)>,
    /// The descriptions of its [pitched](crate::contract::pitched) images and samplers.
    pub(crate) table: Vec<u32>,
}

type Usage = (ResourceRef, Range<u64>, Use);

pub(crate) struct DynamicBuffer {
    /// At the offset 0.
    pub(crate) usage: Usage,
    /// The largest offset that keeps it in its buffer.
    pub(crate) max_offset: u64,
    /// Each offset is a multiple of this power of two.
    pub(crate) alignment: u64,
}

#[derive(Default)]
pub(crate) struct BoundElement {
    /// A pitched image has this too.
    pub(crate) buffer: Option<(ResourceRef, Range<u64>)>,
    pub(crate) image: Option<(ResourceRef, Subresources)>,
    pub(crate) sampler: Option<Arc<SamplerCode>>,
}

/// What one element of a binding holds: the parts that its [`ResourceKind`](crate::ResourceKind) calls for, and that suit it.
#[non_exhaustive]
pub struct Descriptor<'a> {
    /// The binding.
    pub layout: &'a ResourceLayout,
    /// The element's index in its array.
    pub index: u32,
    /// A buffer, and the bytes that are bound.
    pub buffer: Option<(&'a dyn NativeAllocation, Range<u64>)>,
    /// An image, and the part that is seen.
    pub image: Option<(&'a dyn NativeAllocation, &'a Subresources)>,
    /// A sampler.
    pub sampler: Option<&'a dyn NativeSampler>,
}

impl BoundSet {
    /// The set's number.
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Every element of every binding, in order, but for the slots of an [image table](crate::backend::Program::table_of).
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.places().map(|(layout, index, element)| Descriptor {
            layout,
            index,
            buffer: element.buffer.as_ref().map(|(buffer, range)| (buffer.native(), range.clone())),
            image: element.image.as_ref().map(|(image, part)| (image.native(), part)),
            sampler: element.sampler.as_ref().map(|sampler| sampler.native.as_ref()),
        })
    }

    /// What the set's code declares, in ascending order of binding.
    pub fn layout(&self) -> &[ResourceLayout] {
        &self.layout
    }

    /// The backend's handle of the set, and the owner of that. The first call whose `build` succeeds makes them. The owner
    /// is dropped once no work uses the set, and before the set's resources. A handle of 0 is not passed on in a pass's steps.
    #[inline]
    pub fn handle(
        &self,
        build: impl FnOnce() -> Result<(u64, Box<dyn Any + Send + Sync>)>,
    ) -> Result<(u64, &(dyn Any + Send + Sync))> {
        let (handle, owner) = match self.native.get() {
            Some(known) => known,
            None => build().map(|built| self.native.get_or_init(|| built))?,
        };
        Ok((*handle, owner.as_ref()))
    }

    #[inline]
    pub(crate) fn known_handle(&self) -> Option<NonZero<u64>> {
        NonZero::new(self.native.get()?.0)
    }

    /// Whether it has an image that no sampler may filter.
    #[inline]
    pub(crate) fn is_particular(&self) -> bool {
        self.is_particular
    }

    #[inline]
    pub(crate) fn is_for(&self, layout: &SetLayout) -> bool {
        Arc::ptr_eq(&self.layout, layout)
    }

    fn places(&self) -> impl Iterator<Item = (&ResourceLayout, u32, &BoundElement)> {
        let places =
            self.layout.iter().flat_map(|layout| (0..layout.count).map(move |index| (layout, index)));
        places.zip(&self.elements).map(|((layout, index), element)| (layout, index, element))
    }

    /// Refuses sets in which the code would filter an image whose format cannot be filtered.
    #[inline]
    pub(crate) fn check_filtering<'a>(sets: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        for set in sets.clone() {
            for (resource, image) in &set.unfilterable {
                let resource = &set.layout[*resource];
                let filter = |&at: &BindingLocation| sets.clone().find_map(|set| set.filter_at(at));
                if let Some(sampler) = resource.samplers.iter().find_map(filter) {
                    return Err(cannot_filter(image, sampler).context(resource));
                }
            }
        }
        Ok(())
    }

    fn filter_at(&self, location: BindingLocation) -> Option<&Name> {
        let mut there = self.places().filter(|(layout, ..)| layout.location == location);
        there.find_map(|(.., element)| element.sampler.as_ref().filter(|it| it.filters).map(|it| &it.name))
    }
}

pub(crate) fn cannot_filter(image: &Name, sampler: &Name) -> Error {
    error!(InvalidUsage, "{sampler} filters, and the device cannot filter the format of {image}")
}

impl fmt::Debug for BoundSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoundSet").field("layout", &self.layout).finish_non_exhaustive()
    }
}

impl fmt::Debug for Descriptor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Descriptor")
            .field("layout", self.layout)
            .field("index", &self.index)
            .finish_non_exhaustive()
    }
}
