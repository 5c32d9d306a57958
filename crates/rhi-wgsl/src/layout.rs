//! What a kernel or shader takes and gives, in core's terms.

use naga::proc::IndexableLength;
use naga::{
    AddressSpace, Binding, GlobalVariable, Handle, ImageClass, ImageDimension, ScalarKind, Span,
    StorageAccess, StorageFormat, TypeInner,
};
use rhi_core::{
    Access, BindingLayout, BindingLocation, Format, KernelLayout, ResourceKind, ResourceLayout, Scalar,
    ShaderLayout, ShaderStage, Varying, ViewKind, ViewLayout,
};

use crate::EntryLayout;
use crate::fault::{Result, fault, require};
use crate::front::Shader;
use crate::ir::{Memory, Program, Space};

pub(crate) fn layout(shader: &Shader, program: &Program) -> Result<EntryLayout> {
    let resources = resources(shader, program)?;
    let constants = program.memories.iter().find(|memory| memory.space == Space::Constants);
    let (constants_size, entry) = (constants.map_or(0, |memory| memory.size), shader.entry());
    if entry.stage == naga::ShaderStage::Compute {
        let buffers = resources.iter().filter_map(|resource| resource.kind.buffer().copied());
        let bindings = if shader.is_flat() { buffers.collect() } else { Vec::new() };
        let mut layout = KernelLayout::new(bindings, constants_size, program.workgroup_size);
        layout.resources = resources;
        return Ok(EntryLayout::Kernel(layout));
    }
    let is_vertex = entry.stage == naga::ShaderStage::Vertex;
    let mut layout = ShaderLayout::new(if is_vertex { ShaderStage::Vertex } else { ShaderStage::Fragment });
    (layout.resources, layout.constants_size, layout.point_size) = (resources, constants_size, is_vertex);
    for input in &entry.function.arguments {
        add_varyings(shader, input.name.as_deref(), input.ty, input.binding.as_ref(), &mut layout.inputs)?;
    }
    if let Some(output) = &entry.function.result {
        add_varyings(shader, None, output.ty, output.binding.as_ref(), &mut layout.outputs)?;
    }
    for varyings in [&mut layout.inputs, &mut layout.outputs] {
        varyings.sort_by_key(|varying| varying.location);
    }
    Ok(EntryLayout::Shader(layout))
}

fn resources(shader: &Shader, program: &Program) -> Result<Vec<ResourceLayout>> {
    let globals = &shader.module.global_variables;
    let location = |global: Handle<GlobalVariable>| {
        globals[global].binding.map(|at| BindingLocation { set: at.group, binding: at.binding })
    };
    let samplings = shader.info.get_entry_point(0).sampling_set.iter();
    let mut samplings: Vec<_> =
        samplings.filter_map(|pair| Some((pair.image, location(pair.sampler)?))).collect();
    samplings.sort_unstable();

    let (mut resources, mut buffers) =
        (Vec::<ResourceLayout>::new(), program.memories.iter().filter_map(buffer));
    for (handle, location) in shader.resources().into_iter().filter_map(|it| Some((it, location(it)?))) {
        let (global, span) = (&globals[handle], globals.get_span(handle));
        require!(
            resources.last().is_none_or(|last| last.location != location),
            Kernel,
            span,
            "the entry point uses two variables that share a place"
        );
        let mut next_buffer = || buffers.next().expect("the first memories are the buffers, in order");
        let (kind, count) = match global.space {
            AddressSpace::Uniform => (ResourceKind::Uniform(next_buffer()), 1),
            AddressSpace::Storage { .. } => (ResourceKind::Storage(next_buffer()), 1),
            _ => image_or_sampler(shader, global.ty, span)?,
        };
        let mut resource = ResourceLayout::new(location, global.name.as_deref().unwrap_or_default(), kind);
        let own = samplings[samplings.partition_point(|&(image, _)| image < handle)..].iter();
        resource.samplers = own.map_while(|&(image, sampler)| (image == handle).then_some(sampler)).collect();
        resource.count = count;
        resources.push(resource);
    }
    Ok(resources)
}

/// The clamps rely on these sizes: a runtime array has at least one element, and no more than a `u32` counts.
fn buffer(memory: &Memory) -> Option<BindingLayout> {
    let Space::Buffer { writable, alignment, runtime } = memory.space else { return None };
    let mut binding = BindingLayout::new(access(writable));
    (binding.min_size, binding.alignment) = (memory.size.into(), alignment.into());
    if let Some((offset, stride)) = runtime {
        binding.max_size = u64::from(offset) + u64::from(stride) * u64::from(u32::MAX);
    }
    Some(binding)
}

fn access(writable: bool) -> Access {
    if writable { Access::ReadWrite } else { Access::Read }
}

/// What a variable takes, and how many.
fn image_or_sampler(shader: &Shader, ty: Handle<naga::Type>, span: Span) -> Result<(ResourceKind, u32)> {
    let (dim, arrayed, class) = match shader.module.types[ty].inner {
        TypeInner::Sampler { comparison } => {
            return Ok((ResourceKind::Sampler { compares: Some(comparison) }, 1));
        }
        TypeInner::BindingArray { base, size } => {
            let Ok(IndexableLength::Known(count @ 1..)) = size.resolve(shader.module.to_ctx()) else {
                return Err(fault!(Unsupported, span, "a binding_array must have a fixed length"));
            };
            return Ok((image_or_sampler(shader, base, span)?.0, count));
        }
        TypeInner::Image { dim, arrayed, class } => (dim, arrayed, class),
        _ => return Err(fault!(Unsupported, span, "this is no buffer, texture or sampler")),
    };
    let kind = match (dim, arrayed) {
        (ImageDimension::D1, false) => ViewKind::D1,
        (ImageDimension::D2, false) => ViewKind::D2,
        (ImageDimension::D2, true) => ViewKind::D2Array,
        (ImageDimension::D3, false) => ViewKind::D3,
        (ImageDimension::Cube, false) => ViewKind::Cube,
        (ImageDimension::Cube, true) => ViewKind::CubeArray,
        _ => return Err(fault!(Unsupported, span, "WGSL has no such array of layers")),
    };
    let mut view = ViewLayout::new(kind, Scalar::Float);
    view.multisampled = class.is_multisampled();
    match class {
        ImageClass::Sampled { kind, .. } => view.scalar = scalar(kind),
        ImageClass::Storage { format: declared, access: allowed } => {
            let format = format(declared)
                .ok_or_else(|| fault!(Unsupported, span, "a storage texture cannot be {declared:?}"))?;
            view.scalar = format.scalar();
            let writable = allowed != StorageAccess::LOAD;
            return Ok((ResourceKind::StorageImage { view, format, access: access(writable) }, 1));
        }
        _ => view.depth = true,
    }
    Ok((ResourceKind::Image(view), 1))
}

fn scalar(kind: ScalarKind) -> Scalar {
    match kind {
        ScalarKind::Sint => Scalar::Sint,
        ScalarKind::Uint => Scalar::Uint,
        _ => Scalar::Float,
    }
}

/// SPIR-V has no name for `bgra8unorm`, and images have none of the other two that are missing.
fn format(declared: StorageFormat) -> Option<Format> {
    macro_rules! alike {
        ($($name:ident)*) => {
            match declared {
                $(StorageFormat::$name => Some(Format::$name),)*
                StorageFormat::Rg11b10Ufloat => Some(Format::Rg11b10Float),
                StorageFormat::Bgra8Unorm | StorageFormat::Rgb10a2Uint | StorageFormat::R64Uint => None,
            }
        };
    }
    alike! {
        R8Unorm R8Snorm R8Uint R8Sint Rg8Unorm Rg8Snorm Rg8Uint Rg8Sint Rgba8Unorm Rgba8Snorm Rgba8Uint Rgba8Sint
        R16Unorm R16Snorm R16Uint R16Sint R16Float Rg16Unorm Rg16Snorm Rg16Uint Rg16Sint Rg16Float
        Rgba16Unorm Rgba16Snorm Rgba16Uint Rgba16Sint Rgba16Float Rgb10a2Unorm
        R32Uint R32Sint R32Float Rg32Uint Rg32Sint Rg32Float Rgba32Uint Rgba32Sint Rgba32Float
    }
}

/// An `f16` crosses between stages as an `f32`.
fn add_varyings(
    shader: &Shader,
    name: Option<&str>,
    ty: Handle<naga::Type>,
    binding: Option<&Binding>,
    varyings: &mut Vec<Varying>,
) -> Result<()> {
    match (binding, &shader.module.types[ty].inner) {
        (Some(&Binding::Location { location, .. }), inner) => {
            let Some((size, of)) = inner.vector_size_and_scalar().filter(|(_, of)| of.width <= 4) else {
                let span = Span::UNDEFINED;
                return Err(fault!(
                    Unsupported,
                    span,
                    "location {location} must hold numbers of 16 or 32 bits"
                ));
            };
            let components = size.map_or(1, u32::from);
            varyings.push(Varying::new(location, name.unwrap_or_default(), scalar(of.kind), components));
        }
        (None, TypeInner::Struct { members, .. }) => {
            for member in members {
                add_varyings(shader, member.name.as_deref(), member.ty, member.binding.as_ref(), varyings)?;
            }
        }
        _ => {}
    }
    Ok(())
}
