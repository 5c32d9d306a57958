//! What a kernel or shader takes and gives, in core's terms.

use rhi_core::{
    Access, BindingLayout, ConstantLayout, KernelLayout, ResourceKind, ResourceLayout, ScalarType,
    ShaderLayout, ShaderStage, Varying, ViewLayout,
};

use crate::EntryLayout;
use crate::entry::Entry;
use crate::ir::{Handle, Memory, Port, Space};
use crate::lower::Lowered;
use crate::tree::Stage;
use crate::types::{AddressSpace, Interpolation, Io, Scalar, TextureClass, Type};

const MAX_LISTED_CONSTANTS: u32 = 4096;

pub(crate) fn layout(entry: &Entry<'_>, lowered: &Lowered) -> EntryLayout {
    let (program, resources) = (&lowered.program, resources(entry, lowered));
    let constants = program.memories.iter().find(|memory| memory.space == Space::Constants);
    let constants_size = constants.map_or(0, |memory| memory.size);
    if entry.stage == Stage::Compute {
        let buffers = resources.iter().filter_map(|resource| resource.kind.buffer().copied());
        let bindings = if entry.is_flat { buffers.collect() } else { Vec::new() };
        let mut layout = KernelLayout::new(bindings, constants_size, program.workgroup_size);
        layout.resources = resources;
        // No device takes constants near this size, and `compile_for` need not name a million numbers.
        if let Some(memory) = constants.filter(|memory| memory.size <= MAX_LISTED_CONSTANTS) {
            let mut taken = entry.globals.iter().map(|&index| &entry.module.globals[index]);
            let global = taken.find(|global| global.space == AddressSpace::Immediate);
            list_numbers(global.map_or("", |global| &global.name), &memory.ty, 0, &mut layout.constants);
        }
        return EntryLayout::Kernel(layout);
    }
    let is_vertex = entry.stage == Stage::Vertex;
    let mut layout = ShaderLayout::new(if is_vertex { ShaderStage::Vertex } else { ShaderStage::Fragment });
    (layout.resources, layout.constants_size, layout.point_size) = (resources, constants_size, is_vertex);
    (layout.inputs, layout.outputs) = (varyings(&program.inputs, false), varyings(&program.outputs, false));
    layout.second_source = varyings(&program.outputs, true).pop();
    EntryLayout::Shader(layout)
}

fn resources(entry: &Entry<'_>, Lowered { program, buffers, sampled, .. }: &Lowered) -> Vec<ResourceLayout> {
    let buffers = buffers.iter().filter_map(|(index, &memory)| {
        let (global, kind) =
            (&entry.module.globals[*index], buffer(&program.memories[memory], entry.used.contains(index))?);
        Some(ResourceLayout::new(global.location?, &global.name, kind))
    });
    let mut resources = Vec::from_iter(program.handles.iter().map(handle));
    sampled
        .iter()
        .for_each(|&(texture, sampler)| resources[texture].samplers.push(program.handles[sampler].location));
    resources.extend(buffers);
    resources.sort_by_key(|resource| resource.location);
    resources
}

/// The clamps rely on these sizes: a runtime array has at least one element, and no more than a `u32` counts.
fn buffer(memory: &Memory, is_used: bool) -> Option<ResourceKind> {
    let Space::Buffer { is_uniform, writable, alignment, runtime, .. } = memory.space else { return None };
    let mut binding = BindingLayout::new(access(writable));
    (binding.min_size, binding.alignment) = (memory.size.into(), alignment.into());
    binding.array_stride = matches!(memory.ty, Type::Array(_)).then(|| memory.ty.stride().into());
    binding.scalars = memory.ty.traits().scalars.iter().filter_map(scalar_type).collect();
    binding.is_used = is_used;
    if let Some((offset, stride)) = runtime {
        binding.array_stride = Some(stride.into());
        binding.max_size = u64::from(offset) + u64::from(stride) * u64::from(u32::MAX);
    }
    Some(if is_uniform { ResourceKind::Uniform(binding) } else { ResourceKind::Storage(binding) })
}

fn list_numbers(name: &str, ty: &Type, offset: u32, numbers: &mut Vec<ConstantLayout>) {
    if let Type::Scalar(scalar) = ty {
        numbers.extend(scalar_type(*scalar).map(|scalar| ConstantLayout::new(name, offset, scalar)));
    }
    for index in 0..ty.count().unwrap_or(0) {
        let name = match ty {
            Type::Struct(structure) => format!("{name}.{}", structure.members[index as usize].name),
            _ => format!("{name}[{index}]"),
        };
        let (part, within) = ty.part(index);
        list_numbers(&name, &part, offset + within, numbers);
    }
}

fn scalar_type(scalar: Scalar) -> Option<ScalarType> {
    Some(match scalar {
        Scalar::I32 => ScalarType::I32,
        Scalar::U32 => ScalarType::U32,
        Scalar::I64 => ScalarType::I64,
        Scalar::U64 => ScalarType::U64,
        Scalar::F16 => ScalarType::F16,
        Scalar::F32 => ScalarType::F32,
        Scalar::F64 => ScalarType::F64,
        _ => return None,
    })
}

fn access(writable: bool) -> Access {
    if writable { Access::ReadWrite } else { Access::Read }
}

fn handle(Handle { name, location, ty, count }: &Handle) -> ResourceLayout {
    let kind = match *ty {
        Type::Texture(texture) => {
            let mut view = ViewLayout::new(texture.kind, kind_of(texture.scalar()));
            (view.multisampled, view.depth) = (texture.is_multisampled, texture.class == TextureClass::Depth);
            match texture.class {
                TextureClass::Storage { format, writes, .. } => {
                    ResourceKind::StorageImage { view, format: format.format, access: access(writes) }
                }
                _ => ResourceKind::Image(view),
            }
        }
        _ => ResourceKind::Sampler { compares: Some(*ty == Type::Sampler { compares: true }) },
    };
    let mut resource = ResourceLayout::new(*location, name, kind);
    resource.count = count.unwrap_or(1);
    resource.is_checked_table = resource.is_table();
    resource
}

fn kind_of(scalar: Scalar) -> rhi_core::Scalar {
    match scalar {
        Scalar::I32 => rhi_core::Scalar::Sint,
        Scalar::U32 => rhi_core::Scalar::Uint,
        _ => rhi_core::Scalar::Float,
    }
}

/// With `are_second`, only a second source for blending. Otherwise all that have a location but that.
fn varyings(ports: &[Port], are_second: bool) -> Vec<Varying> {
    let mut varyings = Vec::from_iter(ports.iter().filter_map(|port| match port.io {
        Io::Location { location, interpolation, blend_source, .. }
            if (blend_source == Some(1)) == are_second =>
        {
            let mut varying = Varying::new(location, &port.name, kind_of(port.scalar), port.width);
            varying.is_flat = interpolation == Interpolation::Flat;
            Some(varying)
        }
        _ => None,
    }));
    varyings.sort_by_key(|varying| varying.location);
    varyings
}
