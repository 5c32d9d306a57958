//! Checking that a pipeline's shaders and settings fit each other and the device.

use crate::api::{Device, RenderPipelineDesc, Shader};
use crate::base::Result;
use crate::contract::{
    Access, BindingLayout, ColorState, CompareOp, DepthState, Format, PolygonMode, RasterState, ResourceKind,
    ResourceLayout, SetLayouts, ShaderLayout, ShaderStage, Topology, Varying, VertexAttribute, VertexLayout,
};

/// The resources of both shaders, and the size of their constants.
pub(super) fn check(device: &Device, desc: &RenderPipelineDesc<'_>) -> Result<(Vec<ResourceLayout>, u32)> {
    let (state, nothing) = (&desc.state, ShaderLayout::new(ShaderStage::Fragment));
    let vertex = check_stage(device, desc.vertex, ShaderStage::Vertex)?;
    let fragment =
        desc.fragment.map_or(Ok(&nothing), |shader| check_stage(device, shader, ShaderStage::Fragment))?;
    check_vertices(device, &state.vertex_buffers, &vertex.inputs)?;
    check_primitives(device, state, vertex)?;
    for input in &fragment.inputs {
        let output = at(&vertex.outputs, input.location)
            .ok_or_else(|| error!(InvalidUsage, "the vertex shader does not give the input {input}"))?;
        let shape = |it: &Varying| format!("{} x {}-bit {:?}", it.components, it.bits, it.scalar);
        let (given, taken) = (shape(output), shape(input));
        ensure!(
            given == taken,
            InvalidUsage,
            "the input {input} is {taken}, and the vertex shader gives {given}"
        );
        ensure!(
            input.is_flat || !output.is_flat,
            InvalidUsage,
            "the input {input} is interpolated, and the vertex shader declares it flat"
        );
    }
    check_targets(device, state, &fragment.outputs)?;
    check_second_source(device, state, fragment)?;
    let mut resources = merge(&vertex.resources, &fragment.resources)?;
    SetLayouts::check(device, &resources)?;
    for location in &desc.dynamic {
        let buffer = resources.iter_mut().find(|it| it.location == *location && it.kind.buffer().is_some());
        let missing =
            || error!(InvalidUsage, "{location} has a dynamic offset, and the shaders use no buffer there");
        buffer.ok_or_else(missing)?.is_dynamic = true;
    }
    Ok((resources, vertex.constants_size.max(fragment.constants_size)))
}

fn check_second_source(device: &Device, state: &RasterState, fragment: &ShaderLayout) -> Result<()> {
    let is_read =
        state.colors.iter().any(|color| color.blend.is_some_and(|blend| blend.reads_second_source()));
    ensure!(
        !(is_read || fragment.second_source.is_some()) || device.info().features.dual_source_blending,
        Unsupported,
        "a second source for blending needs the feature dual_source_blending"
    );
    ensure!(
        !is_read || fragment.second_source.as_ref().is_some_and(|source| source.components == 4),
        InvalidUsage,
        "it blends with a second source, and the fragment shader gives none of 4 components"
    );
    let count = state.colors.len();
    ensure!(
        fragment.second_source.is_none() || count <= 1,
        InvalidUsage,
        "a fragment shader with a second source draws to one colour target, not {count}"
    );
    Ok(())
}

fn at(varyings: &[Varying], location: u32) -> Option<&Varying> {
    varyings.iter().find(|varying| varying.location == location)
}

fn check_stage<'a>(device: &Device, shader: &'a Shader, stage: ShaderStage) -> Result<&'a ShaderLayout> {
    let (label, is) = (shader.label(), shader.layout().stage);
    device
        .check_owns(shader.device())
        .map_err(|error| error.context(format_args!("the shader {label:?}")))?;
    ensure!(is == stage, InvalidUsage, "{label:?} is a {is:?} shader, not a {stage:?} shader");
    Ok(shader.layout())
}

fn check_vertices(device: &Device, buffers: &[VertexLayout], inputs: &[Varying]) -> Result<()> {
    let (count, max) = (buffers.len(), device.info().limits.max_vertex_buffers);
    ensure!(
        count <= max as usize,
        InvalidUsage,
        "{count} vertex buffers exceed the limit max_vertex_buffers ({max})"
    );
    for (slot, buffer) in buffers.iter().enumerate() {
        check_buffer(device, buffer).map_err(|error| error.context(format_args!("vertex buffer {slot}")))?;
    }
    let at = |location: u32| {
        buffers.iter().flat_map(|buffer| &buffer.attributes).filter(move |it| it.location == location)
    };
    for &VertexAttribute { location, .. } in buffers.iter().flat_map(|buffer| &buffer.attributes) {
        ensure!(at(location).count() == 1, InvalidUsage, "several attributes have the location {location}");
    }
    for input in inputs {
        let VertexAttribute { format, .. } = at(input.location)
            .next()
            .ok_or_else(|| error!(InvalidUsage, "no attribute feeds the input {input}"))?;
        let Varying { scalar, bits, .. } = *input;
        ensure!(
            format.scalar() == scalar && bits <= 32,
            InvalidUsage,
            "the input {input} is {bits}-bit {scalar:?}, which {format:?} does not give"
        );
    }
    Ok(())
}

fn check_buffer(device: &Device, buffer: &VertexLayout) -> Result<()> {
    let (limits, stride, reach) = (&device.info().limits, buffer.stride, buffer.reach());
    let (max, locations) = (limits.max_vertex_stride, limits.max_vertex_attributes);
    ensure!(stride.is_multiple_of(4), InvalidUsage, "the stride {stride} is no multiple of 4");
    ensure!(stride <= max, InvalidUsage, "the stride {stride} exceeds the limit max_vertex_stride ({max})");
    let room = if stride == 0 { max } else { stride };
    ensure!(reach <= room.into(), InvalidUsage, "its attributes end at byte {reach}, of {room}");
    for &VertexAttribute { location, format, offset } in &buffer.attributes {
        let alignment = format.block_size().min(4);
        ensure!(
            device.format_support(format).vertex,
            Unsupported,
            "the device has no attributes of {format:?}"
        );
        ensure!(
            location < locations,
            InvalidUsage,
            "the location {location} exceeds the limit max_vertex_attributes ({locations})"
        );
        ensure!(
            offset.is_multiple_of(alignment),
            InvalidUsage,
            "the offset {offset} of location {location} is no multiple of {alignment}"
        );
    }
    Ok(())
}

fn check_primitives(device: &Device, state: &RasterState, vertex: &ShaderLayout) -> Result<()> {
    let mode = state.polygon_mode;
    ensure!(
        mode == PolygonMode::Fill || device.info().features.polygon_modes,
        Unsupported,
        "the polygon mode {mode:?} needs the feature polygon_modes"
    );
    ensure!(
        !state.clamp_depth || device.info().features.depth_clamp,
        Unsupported,
        "clamping depth needs the feature depth_clamp"
    );
    ensure!(
        vertex.point_size || (state.topology != Topology::Points && mode != PolygonMode::Point),
        InvalidUsage,
        "it draws points, and the vertex shader gives no point size"
    );
    Ok(())
}

fn check_targets(device: &Device, state: &RasterState, outputs: &[Varying]) -> Result<()> {
    let RasterState { ref colors, depth, samples, alpha_to_coverage, .. } = *state;
    let (count, max) = (colors.len(), device.info().limits.max_color_targets);
    ensure!(count > 0 || depth.is_some(), InvalidUsage, "it has no target");
    ensure!(
        count <= max as usize,
        InvalidUsage,
        "{count} colour targets exceed the limit max_color_targets ({max})"
    );
    for (location, color) in (0..).zip(colors) {
        check_color(device, color, samples, at(outputs, location))
            .map_err(|error| error.context(format_args!("colour target {location}")))?;
    }
    let alike = colors.is_sorted_by(|a, b| (a.blend, a.write_mask) == (b.blend, b.write_mask));
    ensure!(
        alike || device.info().features.independent_blend,
        Unsupported,
        "targets that are blended or masked differently need the feature independent_blend"
    );
    ensure!(
        !alpha_to_coverage || (samples > 1 && at(outputs, 0).is_some_and(|output| output.components == 4)),
        InvalidUsage,
        "alpha to coverage needs several samples, and an alpha at location 0"
    );
    let check = |depth: DepthState| check_depth(device, &depth, samples);
    depth.map_or(Ok(()), check).map_err(|error| error.context("the depth target"))
}

fn check_format(device: &Device, format: Format, samples: u32) -> Result<()> {
    let support = device.format_support(format);
    ensure!(samples.is_power_of_two(), InvalidUsage, "{samples} samples are no power of two");
    ensure!(
        support.target && support.has_samples(samples),
        Unsupported,
        "the device cannot draw to {format:?} with {samples} sample(s)"
    );
    Ok(())
}

fn check_color(device: &Device, color: &ColorState, samples: u32, output: Option<&Varying>) -> Result<()> {
    let ColorState { format, blend, write_mask } = *color;
    ensure!(!format.is_depth(), InvalidUsage, "{format:?} is no colour format");
    check_format(device, format, samples)?;
    ensure!(
        blend.is_none() || device.format_support(format).blend,
        Unsupported,
        "the device cannot blend {format:?}"
    );
    if let Some(output @ &Varying { scalar, .. }) = output {
        ensure!(
            scalar == format.scalar(),
            InvalidUsage,
            "it is {format:?}, and the output {output} is {scalar:?}"
        );
    }
    // A channel that the shader does not give would get whatever the hardware had at hand.
    let Some(last) = write_mask[..format.channels() as usize].iter().rposition(|&written| written) else {
        return Ok(());
    };
    let output = output
        .ok_or_else(|| error!(InvalidUsage, "it is written, and the fragment shader has no such output"))?;
    let components = output.components;
    let needed = if blend.is_some_and(|blend| blend.reads_alpha()) { 4 } else { last + 1 };
    ensure!(
        components as usize >= needed,
        InvalidUsage,
        "it needs {needed} components, and the output {output} has {components}"
    );
    Ok(())
}

fn check_depth(device: &Device, depth: &DepthState, samples: u32) -> Result<()> {
    let DepthState { format, compare, bias, stencil, .. } = *depth;
    ensure!(format.is_depth(), InvalidUsage, "{format:?} is no depth format");
    ensure!(
        format.has_depth() || compare == CompareOp::Always,
        InvalidUsage,
        "{format:?} has no depth to test"
    );
    ensure!(stencil.is_none() || format.has_stencil(), InvalidUsage, "{format:?} has no stencil");
    ensure!(bias.constant.is_finite() && bias.slope.is_finite(), InvalidUsage, "{bias:?} is not finite");
    check_format(device, format, samples)
}

/// A resource that both shaders bind has to suit both.
fn merge(vertex: &[ResourceLayout], fragment: &[ResourceLayout]) -> Result<Vec<ResourceLayout>> {
    let mut all = vertex.to_vec();
    for new in fragment {
        match all.binary_search_by_key(&new.location, |known| known.location) {
            Err(index) => all.insert(index, new.clone()),
            Ok(index) => {
                let known = &mut all[index];
                let kind = both(known.kind, new.kind)
                    .filter(|_| (known.count, known.is_checked_table) == (new.count, new.is_checked_table));
                known.kind =
                    kind.ok_or_else(|| error!(InvalidUsage, "the shaders declare {new} differently"))?;
                known.samplers.extend(&new.samplers);
                known.samplers.sort_unstable();
                known.samplers.dedup();
            }
        }
    }
    Ok(all)
}

fn both(a: ResourceKind, b: ResourceKind) -> Option<ResourceKind> {
    use ResourceKind::{Sampler, Storage, StorageImage, Uniform};
    let wider = |a: Access, b: Access| if a == Access::Read { b } else { a };
    let buffer = |mut a: BindingLayout, b: BindingLayout| {
        (a.min_size, a.max_size) = (a.min_size.max(b.min_size), a.max_size.min(b.max_size));
        (a.access, a.alignment) = (wider(a.access, b.access), a.alignment.max(b.alignment));
        (a.element_size == b.element_size).then_some(a)
    };
    match (a, b) {
        (Uniform(a), Uniform(b)) => buffer(a, b).map(Uniform),
        (Storage(a), Storage(b)) => buffer(a, b).map(Storage),
        (StorageImage { view, format, access: a }, StorageImage { access: other, .. })
            if b == StorageImage { view, format, access: other } =>
        {
            Some(StorageImage { view, format, access: wider(a, other) })
        }
        (Sampler { compares: None }, known @ Sampler { .. })
        | (known @ Sampler { .. }, Sampler { compares: None }) => Some(known),
        _ => (a == b).then_some(a),
    }
}
