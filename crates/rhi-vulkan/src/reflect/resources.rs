//! The buffers, images and samplers that a module's variables stand for.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rhi_core::{
    Access, BindingLayout, BindingLocation, ResourceKind, ResourceLayout, Result, ViewKind, ViewLayout,
    ensure, error,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Dim, ImageFormat, StorageClass};

use super::module::{Id, Module, Variable};
use super::types::{self, Image, Type};

/// Those of `variables` that are bound, in ascending order of location.
pub(super) fn read<'m>(
    module: &Module,
    variables: impl Iterator<Item = &'m Variable>,
) -> Result<Vec<ResourceLayout>> {
    let (mut resources, mut locations) = (BTreeMap::new(), FxHashMap::default());
    for variable in variables {
        let read = match variable.class {
            StorageClass::StorageBuffer | StorageClass::Uniform => buffer,
            StorageClass::UniformConstant => handle,
            _ => continue,
        };
        let (name, own) = (module.name(variable), module.decorations(variable.id));
        let (Some(set), Some(binding)) = (own.set, own.binding) else {
            return Err(error!(
                InvalidUsage,
                "the resource %{} {name:?} has no set and binding", variable.id
            ));
        };
        let location = BindingLocation { set, binding };
        let mut resource = ResourceLayout::new(location, name, ResourceKind::Sampler { compares: None });
        (resource.kind, resource.count) = read(module, variable).map_err(|error| error.context(&resource))?;
        locations.insert(variable.id, location);
        match resources.entry(location) {
            Entry::Vacant(place) => _ = place.insert(resource),
            Entry::Occupied(mut known) => merge(known.get_mut(), &resource)?,
        }
    }
    pair(module, &locations, &mut resources);
    Ok(resources.into_values().collect())
}

fn buffer(module: &Module, variable: &Variable) -> Result<(ResourceKind, u32)> {
    let shape = module.shape(variable.pointee)?;
    ensure!(shape.is_struct, Unsupported, "it is an array of buffers, and must be a single one");
    let size = shape.size.ok_or_else(|| error!(Unsupported, "it has no size that can be worked out"))?;
    // Before SPIR-V 1.3, a storage buffer was a uniform whose type is a `BufferBlock`.
    let uniform =
        variable.class == StorageClass::Uniform && !module.decorations(variable.pointee).buffer_block;
    let read_only = uniform || shape.read_only || module.decorations(variable.id).non_writable;
    let mut layout = BindingLayout::new(if read_only { Access::Read } else { Access::ReadWrite });
    layout.min_size = size.max(1);
    Ok((if uniform { ResourceKind::Uniform(layout) } else { ResourceKind::Storage(layout) }, 1))
}

/// An image or a sampler, or an array of such.
fn handle(module: &Module, variable: &Variable) -> Result<(ResourceKind, u32)> {
    let (element, count) = match module.ty(variable.pointee) {
        Some(&Type::Array(element, length)) => {
            (element, length.and_then(|length| u32::try_from(length).ok()).filter(|&count| count > 0))
        }
        Some(&Type::RuntimeArray(element)) => (element, Some(0)),
        _ => (variable.pointee, Some(1)),
    };
    let count =
        count.ok_or_else(|| error!(Unsupported, "it is an array whose length cannot be worked out"))?;
    let kind = match module.ty(element) {
        Some(Type::Sampler) => ResourceKind::Sampler { compares: None },
        Some(Type::Image(image)) if image.storage => {
            let (view, read_only) = (view(module, image)?, module.decorations(variable.id).non_writable);
            let declared = ImageFormat::from_u32(image.format).unwrap_or(ImageFormat::Unknown);
            let format =
                types::format(declared).filter(|format| format.scalar() == view.scalar).ok_or_else(|| {
                    error!(
                        Unsupported,
                        "a storage image must name a format that images have, not {declared:?}"
                    )
                })?;
            ResourceKind::StorageImage {
                view,
                format,
                access: if read_only { Access::Read } else { Access::ReadWrite },
            }
        }
        Some(Type::Image(image)) => ResourceKind::Image(view(module, image)?),
        Some(&Type::SampledImage(image)) if let Some(Type::Image(image)) = module.ty(image) => {
            ResourceKind::ImageAndSampler(view(module, image)?)
        }
        _ => return Err(error!(Unsupported, "it is no buffer, image or sampler")),
    };
    Ok((kind, count))
}

fn view(module: &Module, image: &Image) -> Result<ViewLayout> {
    let kind = match (Dim::from_u32(image.dim), image.arrayed) {
        (Some(Dim::Dim1D), false) => ViewKind::D1,
        (Some(Dim::Dim1D), true) => ViewKind::D1Array,
        (Some(Dim::Dim2D), false) => ViewKind::D2,
        (Some(Dim::Dim2D), true) => ViewKind::D2Array,
        (Some(Dim::Dim3D), false) => ViewKind::D3,
        (Some(Dim::DimCube), false) => ViewKind::Cube,
        (Some(Dim::DimCube), true) => ViewKind::CubeArray,
        (Some(Dim::DimBuffer), _) => return Err(error!(Unsupported, "it is a texel buffer")),
        (Some(Dim::DimSubpassData), _) => return Err(error!(Unsupported, "it is an input attachment")),
        _ => return Err(error!(Unsupported, "it is no 1D, 2D, 3D or cube image")),
    };
    let Some(&Type::Number(scalar, 32)) = module.ty(image.texel) else {
        return Err(error!(Unsupported, "its texels must be read as numbers of 32 bits"));
    };
    let mut view = ViewLayout::new(kind, scalar);
    (view.depth, view.multisampled) = (image.depth && !image.storage, image.multisampled);
    Ok(view)
}

/// Several variables may view one buffer as different types. It then has to suit them all.
fn merge(known: &mut ResourceLayout, new: &ResourceLayout) -> Result<()> {
    match (&mut known.kind, &new.kind) {
        (ResourceKind::Uniform(known), ResourceKind::Uniform(new))
        | (ResourceKind::Storage(known), ResourceKind::Storage(new)) => {
            known.min_size = known.min_size.max(new.min_size);
            if new.access != Access::Read {
                known.access = new.access;
            }
        }
        _ => ensure!(
            (known.kind, known.count) == (new.kind, new.count),
            Unsupported,
            "{known} is declared again, as another kind of resource"
        ),
    }
    Ok(())
}

/// Notes which samplers read each image, and which compare.
fn pair(
    module: &Module,
    locations: &FxHashMap<Id, BindingLocation>,
    resources: &mut BTreeMap<BindingLocation, ResourceLayout>,
) {
    let mut comparisons = FxHashSet::default();
    for sampling in &module.uses.samplings {
        let (Some(image), Some(&sampler)) =
            (locations.get(&sampling.image), locations.get(&sampling.sampler))
        else {
            continue;
        };
        comparisons.insert((sampler, sampling.compares));
        let is_separate = matches!(resources[&sampler].kind, ResourceKind::Sampler { .. });
        let Some(ResourceLayout { kind, samplers, .. }) = resources.get_mut(image) else { continue };
        if let ResourceKind::Image(view) | ResourceKind::ImageAndSampler(view) = kind {
            view.depth |= sampling.compares;
            samplers.extend(is_separate.then_some(sampler));
        }
    }
    for (&location, resource) in resources {
        resource.samplers.sort_unstable();
        resource.samplers.dedup();
        if let ResourceKind::Sampler { compares } = &mut resource.kind {
            let [plain, comparing] = [false, true].map(|how| comparisons.contains(&(location, how)));
            *compares = (plain != comparing).then_some(comparing);
        }
    }
}
