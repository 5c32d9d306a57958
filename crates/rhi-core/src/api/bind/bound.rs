//! Checking a resource set against a layout.

use std::mem;
use std::sync::Arc;

use crate::api::{Image, ResourceSet, Sampler};
use crate::base::{Result, Use};
use crate::contract::pitched::{PitchedSampler, describe_image};
use crate::contract::{
    Access, AsResource, Aspect, BindingLocation, BoundElement, BoundSet, DynamicBuffer, ImageInfo, ImageKind,
    ResourceKind, ResourceLayout, SamplerCode, Scalar, SetLayout, Subresources, ViewKind, ViewLayout,
    cannot_filter, downcast,
};

impl BoundSet {
    pub(crate) fn new(set: &ResourceSet, layout: &SetLayout) -> Result<Self> {
        let (native, image_table, dynamic, elements, uses, unfilterable, table) = Default::default();
        let number = layout[0].location.set;
        let mut bound = Self {
            native,
            image_table,
            dynamic,
            layout: layout.clone(),
            number,
            is_particular: false,
            elements,
            uses,
            unfilterable,
            table,
        };
        for (index, resource) in layout.iter().enumerate() {
            bound.add(set, index, resource).map_err(|error| error.context(resource))?;
        }
        Ok(Self { is_particular: !bound.unfilterable.is_empty(), ..bound })
    }

    fn add(&mut self, set: &ResourceSet, index: usize, resource: &ResourceLayout) -> Result<()> {
        let ResourceLayout { location: BindingLocation { binding, .. }, kind, count, .. } = *resource;
        if let Some(layout) = kind.buffer() {
            let slice = set.buffer(binding)?;
            let range = (layout.check_slice(&set.device().info().limits, &slice, false))
                .map_err(|error| error.context(slice.buffer().name()))?;
            let buffer = slice.buffer().resource();
            let usage = (buffer.to_ref(), range.clone(), layout.access.into());
            if resource.is_dynamic {
                let alignment = layout.alignment.max(set.device().info().limits.binding_alignment);
                let dynamic =
                    DynamicBuffer { usage, max_offset: slice.buffer().size() - range.end, alignment };
                self.dynamic = mem::take(&mut self.dynamic).into_iter().chain([dynamic]).collect();
            } else {
                self.uses.push(usage);
            }
            self.elements
                .push(BoundElement { buffer: Some((buffer.to_ref(), range)), ..BoundElement::default() });
            return Ok(());
        }
        let entry = set.entry(binding)?;
        if resource.is_table() {
            let missing =
                || error!(InvalidUsage, "it takes an image table, and {} has none there", set.name());
            let table = entry.table.as_ref().ok_or_else(missing)?;
            self.image_table = Some(table.tracker_for(&kind)?);
            // Only a table of floats checks that each image can be filtered.
            if kind.view().is_some_and(|view| view.scalar != Scalar::Float || view.depth)
                && !resource.samplers.is_empty()
            {
                self.unfilterable.push((index, table.name().clone()));
            }
            return Ok(());
        }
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
            let (mut image, mut buffer) = (None, None);
            self.table.extend(
                sampler
                    .iter()
                    .filter_map(|it| downcast::<PitchedSampler>(it.native.as_ref()).ok())
                    .flat_map(|it| it.0),
            );
            if let Some(view) = kind.view() {
                let (given, part) = &entry.images[element];
                let usage =
                    check_image(given, part, view, &kind).map_err(|error| error.context(given.name()))?;
                if !given.support_as(part.format).filter || part.aspect == Aspect::Stencil {
                    if let Some(sampler) = sampler.as_ref().filter(|sampler| sampler.filters) {
                        return Err(cannot_filter(given.name(), &sampler.name));
                    }
                    self.unfilterable
                        .extend((!resource.samplers.is_empty()).then(|| (index, given.name().clone())));
                }
                let bytes = given.bytes().resource();
                self.uses.extend(given.info().ranges_of(part).map(|range| (bytes.to_ref(), range, usage)));
                image = Some((bytes.to_ref(), part.clone()));
                if !given.is_native() {
                    let range = describe_image(given.info(), part, &mut self.table);
                    buffer = Some((bytes.to_ref(), range.map_err(|error| error.context(given.name()))?));
                }
            }
            self.elements.push(BoundElement { buffer, image, sampler });
        }
        Ok(())
    }
}

fn check_sampler(sampler: &Sampler, compares: Option<bool>) -> Result<Arc<SamplerCode>> {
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

pub(super) fn check_image(
    image: &Image,
    part: &Subresources,
    view: &ViewLayout,
    kind: &ResourceKind,
) -> Result<Use> {
    let (ImageInfo { kind: shape, samples, storage, .. }, format, layers) =
        (*image.info(), part.format, part.layers.len());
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
        ensure!(image.support_as(format).sampled, Unsupported, "the device cannot sample {format:?}");
        return Ok(Access::Read.into());
    };
    ensure!(storage, InvalidUsage, "it was not made for storage");
    ensure!(format == wanted, InvalidUsage, "it is {format:?}, and the binding takes {wanted:?}");
    ensure!(part.mips.len() == 1, InvalidUsage, "a storage image is one mip, not mips {:?}", part.mips);
    Ok(access.into())
}
