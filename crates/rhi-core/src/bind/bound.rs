//! A resource set that has been checked against a layout.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::sampler::{self, Sampler};
use super::{BindingLocation, ResourceKind, ResourceLayout, ResourceSet, SetLayout, ViewKind, ViewLayout};
use crate::backend::{NativeAllocation, NativeSampler};
use crate::image::Subresources;
use crate::list::Use;
use crate::memory::Resource;
use crate::name::Name;
use crate::{Access, Aspect, Image, ImageInfo, ImageKind, Result, Scalar, ensure, error};

/// A resource set that meets one set of a kernel's or pipeline's layout. It keeps its resources alive.
// What a draw reads comes first, in as few cache lines as can be.
#[repr(C)]
pub struct BoundSet {
    layout: SetLayout,
    number: u32,
    /// `unfilterable` is not empty.
    is_particular: bool,
    // Dropped before what it refers to.
    native: OnceLock<(u64, Box<dyn Send + Sync>)>,
    /// The bytes that it lets code read, or read and write.
    pub(crate) uses: SmallVec<[Usage; 1]>,
    /// One for each element of each of the layout's resources.
    elements: Vec<Element>,
    /// The images that no sampler may filter, each with its resource's index in the layout.
    unfilterable: Vec<(usize, Name)>,
}

type Usage = (Arc<Resource>, Range<u64>, Use);

#[derive(Default)]
struct Element {
    buffer: Option<(Arc<Resource>, Range<u64>)>,
    image: Option<(Arc<Resource>, Subresources)>,
    sampler: Option<Arc<sampler::Parts>>,
}

/// What one element of a binding holds: the parts that its [`ResourceKind`] calls for, and that suit it.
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
    pub(super) fn new(set: &ResourceSet, layout: &SetLayout) -> Result<Self> {
        let (native, elements, uses, unfilterable) = Default::default();
        let number = layout[0].location.set;
        let mut bound = Self {
            native,
            layout: layout.clone(),
            number,
            is_particular: false,
            elements,
            uses,
            unfilterable,
        };
        for (index, resource) in layout.iter().enumerate() {
            bound.add(set, index, resource).map_err(|error| error.context(resource))?;
        }
        Ok(Self { is_particular: !bound.unfilterable.is_empty(), ..bound })
    }

    /// The set's number.
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Every element of every binding, in order.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.places().map(|(layout, index, element)| Descriptor {
            layout,
            index,
            buffer: element.buffer.as_ref().map(|(buffer, range)| (buffer.native(), range.clone())),
            image: element.image.as_ref().map(|(image, part)| (image.native(), part)),
            sampler: element.sampler.as_ref().map(|sampler| sampler.native.as_ref()),
        })
    }

    /// The backend's handle of the set. The first call whose `build` succeeds makes it, along with its owner, which
    /// is dropped once no work uses the set, and before the set's resources.
    #[inline]
    pub fn handle(&self, build: impl FnOnce() -> Result<(u64, Box<dyn Send + Sync>)>) -> Result<u64> {
        match self.native.get() {
            Some((handle, _)) => Ok(*handle),
            None => build().map(|built| self.native.get_or_init(|| built).0),
        }
    }

    #[inline]
    pub(crate) fn known_handle(&self) -> Option<u64> {
        self.native.get().map(|(handle, _)| *handle)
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

    fn places(&self) -> impl Iterator<Item = (&ResourceLayout, u32, &Element)> {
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

    fn add(&mut self, set: &ResourceSet, index: usize, resource: &ResourceLayout) -> Result<()> {
        let ResourceLayout { location: BindingLocation { binding, .. }, kind, count, .. } = *resource;
        if let Some(layout) = kind.buffer() {
            let slice = set.buffer(binding)?;
            let range = (layout.check_slice(&set.device().info().limits, &slice, false))
                .map_err(|error| error.context(slice.buffer().name()))?;
            let buffer = slice.buffer().resource();
            self.uses.push((buffer.clone(), range.clone(), layout.access.into()));
            self.elements.push(Element { buffer: Some((buffer.clone(), range)), ..Element::default() });
            return Ok(());
        }
        let entry = set.entry(binding)?;
        let check_count = |noun: &str, given: usize| {
            let name = set.name();
            ensure!(
                given == count as usize,
                InvalidUsage,
                "it takes {count} {noun}, and {name} has {given} there"
            );
            Ok(())
        };
        let compares = match kind {
            ResourceKind::Sampler { compares } => Some(compares),
            ResourceKind::ImageAndSampler(view) => Some(Some(view.depth)),
            _ => None,
        };
        kind.view().map(|_| check_count("image(s)", entry.images.len())).transpose()?;
        compares.map(|_| check_count("sampler(s)", entry.samplers.len())).transpose()?;

        for element in 0..count as usize {
            let sampler =
                compares.map(|compares| check_sampler(&entry.samplers[element], compares)).transpose()?;
            let mut image = None;
            if let Some(view) = kind.view() {
                let (given, part) = &entry.images[element];
                let usage =
                    check_image(given, part, view, &kind).map_err(|error| error.context(given.name()))?;
                if !given.support().filter || part.aspect == Aspect::Stencil {
                    if let Some(sampler) = sampler.as_ref().filter(|sampler| sampler.filters) {
                        return Err(cannot_filter(given.name(), &sampler.name));
                    }
                    self.unfilterable
                        .extend((!resource.samplers.is_empty()).then(|| (index, given.name().clone())));
                }
                let bytes = given.bytes().resource();
                self.uses.extend(given.info().ranges_of(part).map(|range| (bytes.clone(), range, usage)));
                image = Some((bytes.clone(), part.clone()));
            }
            self.elements.push(Element { buffer: None, image, sampler });
        }
        Ok(())
    }
}

fn cannot_filter(image: &Name, sampler: &Name) -> crate::Error {
    error!(InvalidUsage, "{sampler} filters, and the device cannot filter the format of {image}")
}

fn check_sampler(sampler: &Sampler, compares: Option<bool>) -> Result<Arc<sampler::Parts>> {
    let (parts, name) = (&sampler.parts, &sampler.parts.name);
    match compares {
        Some(true) => {
            ensure!(parts.compares, InvalidUsage, "it takes a comparison sampler, which {name} is not")
        }
        Some(false) => {
            ensure!(!parts.compares, InvalidUsage, "it takes no comparison sampler, which {name} is")
        }
        None => {}
    }
    Ok(parts.clone())
}

fn check_image(image: &Image, part: &Subresources, view: &ViewLayout, kind: &ResourceKind) -> Result<Use> {
    let (ImageInfo { kind: shape, format, samples, storage, .. }, layers) =
        (*image.info(), part.layers.len());
    let fits = match view.kind {
        ViewKind::D1 => shape == ImageKind::D1 && layers == 1,
        ViewKind::D1Array => shape == ImageKind::D1,
        ViewKind::D2 => shape.dimensions() == 2 && layers == 1,
        ViewKind::D2Array => shape.dimensions() == 2,
        ViewKind::D3 => shape == ImageKind::D3,
        ViewKind::Cube => shape == ImageKind::Cube && layers == 6,
        ViewKind::CubeArray => shape == ImageKind::Cube && layers.is_multiple_of(6),
    };
    ensure!(fits, InvalidUsage, "it is {shape:?} with {layers} layer(s), and the binding is {:?}", view.kind);
    ensure!(
        view.kind != ViewKind::CubeArray || image.device().info().features.cube_arrays,
        Unsupported,
        "the binding needs the feature cube_arrays"
    );
    let wanted = if view.multisampled { "several" } else { "one" };
    ensure!(
        view.multisampled == (samples > 1),
        InvalidUsage,
        "it has {samples} sample(s), and the binding takes {wanted}"
    );
    let scalar = if part.aspect == Aspect::Stencil { Scalar::Uint } else { format.scalar() };
    ensure!(
        scalar == view.scalar,
        InvalidUsage,
        "{format:?} gives {scalar:?}, and the binding takes {:?}",
        view.scalar
    );
    ensure!(
        !view.depth || part.aspect == Aspect::Depth,
        InvalidUsage,
        "it is {format:?}, and the binding takes depth"
    );

    let ResourceKind::StorageImage { format: wanted, access, .. } = *kind else {
        ensure!(image.support().sampled, Unsupported, "the device cannot sample {format:?}");
        return Ok(Access::Read.into());
    };
    ensure!(storage, InvalidUsage, "it was not made for storage");
    ensure!(format == wanted, InvalidUsage, "it is {format:?}, and the binding takes {wanted:?}");
    ensure!(part.mips.len() == 1, InvalidUsage, "a storage image is one mip, not mips {:?}", part.mips);
    Ok(access.into())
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
