//! Render pipelines, for dynamic rendering.

use ash::vk;
use rhi_core::backend::{NativePipeline, PipelineRequest, RasterState, downcast};
use rhi_core::{
    BlendFactor, BlendOp, ColorState, CompareOp, CullMode, DepthState, PolygonMode, Result, StencilOp,
    StencilState, Topology, VertexLayout, Winding, ensure,
};

use super::Layout;
use super::format::raw_format;
use super::sampler::raw_compare;
use crate::adapter::Adapter;
use crate::code::{self, blame_code};
use crate::device::Device;
use crate::error::Outcome;
use crate::features::Subset;
use crate::patch::{Patches, Source};
use crate::raw::Owned;
use crate::shader::Shader;

pub(crate) const RASTER_STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::from_raw(
    vk::ShaderStageFlags::VERTEX.as_raw() | vk::ShaderStageFlags::FRAGMENT.as_raw(),
);

/// What a pass sets for itself.
const DYNAMIC: [vk::DynamicState; 5] = [
    vk::DynamicState::VIEWPORT,
    vk::DynamicState::SCISSOR,
    vk::DynamicState::LINE_WIDTH,
    vk::DynamicState::STENCIL_REFERENCE,
    vk::DynamicState::BLEND_CONSTANTS,
];

pub(crate) struct Pipeline {
    pipeline: Owned<vk::Pipeline>,
    pub(crate) layout: Layout,
    pub(crate) patches: Option<Patches>,
}

impl NativePipeline for Pipeline {
    fn can_fail(&self) -> bool {
        self.patches.as_ref().is_some_and(Patches::can_fail)
    }
}

impl Pipeline {
    /// # Safety
    /// Core has checked the request against this device, which renders.
    pub(super) unsafe fn new(native: &Device, request: &PipelineRequest<'_>) -> Result<Self> {
        let (device, state) = (&native.raw, request.state);
        check_subset(&device.adapter, state)?;
        let vertex: &Shader = downcast(request.vertex)?;
        let shaders: [Option<&Shader>; 2] =
            [Some(vertex), request.fragment.map(|it| downcast(it)).transpose()?];
        let mut sources = shaders.map(|shader| shader?.source.clone());
        if state.samples > 1 && device.adapter.quirks.leaky_scissors {
            sources[1].get_or_insert_with(Source::empty_fragment);
        }
        let patches =
            Patches::apply(device, request.resources, sources.iter_mut().flatten(), state.samples > 1)?;
        // All pipelines take as many constants as there can be, so that a change of pipeline keeps them.
        let constants_size = device.adapter.info.limits.max_constants_size;
        let layout = Layout::new(device, request.resources, constants_size, RASTER_STAGES, patches.as_ref())?;
        let (mut stages, mut patched) = (Vec::new(), Vec::new());
        for (index, stage) in
            [vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT].into_iter().enumerate()
        {
            let (module, entry) =
                match (sources[index].as_ref().filter(|_| patches.is_some()), shaders[index]) {
                    (Some(Source { words, entry, .. }), _) => {
                        // SAFETY: the shader's loader has vouched for its code, which patches keep valid.
                        (patched.push_mut(unsafe { code::module(device, words) }?).raw(), entry)
                    }
                    (None, Some(Shader { module, entry, .. })) => (module.raw(), entry),
                    (None, None) => continue,
                };
            stages.push(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(entry));
        }

        let (buffers, attributes) = vertex_input(state);
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&buffers)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(topology(state.topology))
            .primitive_restart_enable(matches!(
                state.topology,
                Topology::LineStrip | Topology::TriangleStrip
            ));
        let viewports = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::from_raw(state.samples))
            .alpha_to_coverage_enable(state.alpha_to_coverage);
        let (rasterization, depth) =
            (rasterization(state), state.depth.map(depth_stencil).unwrap_or_default());
        let blends: Vec<_> = state.colors.iter().map(blend).collect();
        let blends = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&DYNAMIC);

        let colors: Vec<_> = state.colors.iter().map(|color| raw_format(color.format)).collect();
        let depth_format = state.depth.map(|depth| depth.format);
        let mut targets = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&colors)
            .depth_attachment_format(
                depth_format.filter(|it| it.has_depth()).map(raw_format).unwrap_or_default(),
            )
            .stencil_attachment_format(
                depth_format.filter(|it| it.has_stencil()).map(raw_format).unwrap_or_default(),
            );
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewports)
            .rasterization_state(&rasterization)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blends)
            .dynamic_state(&dynamic)
            .layout(layout.raw())
            .push_next(&mut targets);
        let cache = native.pipeline_cache.share();
        // SAFETY: the caller vouches for the request, and the cache is not being merged into. The pipeline is new,
        // so no other thread has it, and core keeps it while work uses it.
        let pipeline = unsafe {
            let built =
                device.create_graphics_pipelines(cache.raw(), &[info], None).map_err(|(_, code)| code);
            let pipeline = device.own(built.of("vkCreateGraphicsPipelines").map_err(blame_code)?[0]);
            request.label.inspect(|label| pipeline.set_name(label));
            pipeline
        };
        Ok(Self { pipeline, layout, patches })
    }

    pub(crate) fn raw(&self) -> vk::Pipeline {
        self.pipeline.raw()
    }
}

/// Refuses settings that a portability subset lacks.
fn check_subset(adapter: &Adapter, state: &RasterState) -> Result<()> {
    adapter.check_subset(
        Subset::PointPolygons,
        state.polygon_mode == PolygonMode::Point,
        "use Topology::Points",
    )?;
    let masks = state
        .depth
        .and_then(|depth| depth.stencil)
        .map(|sides| sides.map(|it| (it.read_mask, it.write_mask)));
    let differ = state.cull == CullMode::None && masks.is_some_and(|[front, back]| front != back);
    adapter.check_subset(
        Subset::SeparateStencil,
        differ,
        "give both faces the same stencil masks, or cull one",
    )?;
    let Some(alignment) = adapter.stride_alignment else { return Ok(()) };
    for VertexLayout { stride, .. } in state.vertex_buffers.iter().filter(|it| !it.attributes.is_empty()) {
        ensure!(
            *stride > 0 && stride.is_multiple_of(alignment),
            Unsupported,
            "the stride {stride} is no positive multiple of minVertexInputBindingStrideAlignment ({alignment}) on the \
             driver {}; pad the vertices",
            adapter.info.driver
        );
    }
    Ok(())
}

fn vertex_input(
    state: &RasterState,
) -> (Vec<vk::VertexInputBindingDescription>, Vec<vk::VertexInputAttributeDescription>) {
    let (mut buffers, mut attributes) = (Vec::new(), Vec::new());
    for (binding, buffer) in (0..).zip(&state.vertex_buffers).filter(|(_, it)| !it.attributes.is_empty()) {
        let input_rate =
            if buffer.per_instance { vk::VertexInputRate::INSTANCE } else { vk::VertexInputRate::VERTEX };
        buffers.push(vk::VertexInputBindingDescription { binding, stride: buffer.stride, input_rate });
        attributes.extend(buffer.attributes.iter().map(|attribute| vk::VertexInputAttributeDescription {
            location: attribute.location,
            binding,
            format: raw_format(attribute.format),
            offset: attribute.offset,
        }));
    }
    (buffers, attributes)
}

fn rasterization(state: &RasterState) -> vk::PipelineRasterizationStateCreateInfo<'static> {
    let bias = state.depth.map(|depth| depth.bias).unwrap_or_default();
    vk::PipelineRasterizationStateCreateInfo::default()
        .polygon_mode(match state.polygon_mode {
            PolygonMode::Line => vk::PolygonMode::LINE,
            PolygonMode::Point => vk::PolygonMode::POINT,
            _ => vk::PolygonMode::FILL,
        })
        .cull_mode(match state.cull {
            CullMode::Front => vk::CullModeFlags::FRONT,
            CullMode::Back => vk::CullModeFlags::BACK,
            _ => vk::CullModeFlags::NONE,
        })
        .front_face(match state.front {
            Winding::Clockwise => vk::FrontFace::CLOCKWISE,
            Winding::CounterClockwise => vk::FrontFace::COUNTER_CLOCKWISE,
        })
        .depth_clamp_enable(state.clamp_depth)
        .depth_bias_enable(bias != Default::default())
        .depth_bias_constant_factor(bias.constant)
        .depth_bias_slope_factor(bias.slope)
        .line_width(1.0)
}

fn depth_stencil(depth: DepthState) -> vk::PipelineDepthStencilStateCreateInfo<'static> {
    let side = |side: StencilState| vk::StencilOpState {
        fail_op: stencil_op(side.fail),
        pass_op: stencil_op(side.pass),
        depth_fail_op: stencil_op(side.depth_fail),
        compare_op: raw_compare(side.compare),
        compare_mask: side.read_mask.into(),
        write_mask: side.write_mask.into(),
        reference: 0,
    };
    let writes = depth.write && depth.format.has_depth();
    let [front, back] = depth.stencil.map(|sides| sides.map(side)).unwrap_or_default();
    vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(writes || depth.compare != CompareOp::Always)
        .depth_write_enable(writes)
        .depth_compare_op(raw_compare(depth.compare))
        .stencil_test_enable(depth.stencil.is_some())
        .front(front)
        .back(back)
}

fn blend(color: &ColorState) -> vk::PipelineColorBlendAttachmentState {
    let mask = (0..).zip(color.write_mask).map(|(bit, written)| u32::from(written) << bit).sum();
    let state = vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::from_raw(mask));
    let Some(blend) = color.blend else { return state };
    state
        .blend_enable(true)
        .src_color_blend_factor(factor(blend.color.0))
        .color_blend_op(blend_op(blend.color.1))
        .dst_color_blend_factor(factor(blend.color.2))
        .src_alpha_blend_factor(factor(blend.alpha.0))
        .alpha_blend_op(blend_op(blend.alpha.1))
        .dst_alpha_blend_factor(factor(blend.alpha.2))
}

fn topology(topology: Topology) -> vk::PrimitiveTopology {
    match topology {
        Topology::Points => vk::PrimitiveTopology::POINT_LIST,
        Topology::Lines => vk::PrimitiveTopology::LINE_LIST,
        Topology::LineStrip => vk::PrimitiveTopology::LINE_STRIP,
        Topology::TriangleStrip => vk::PrimitiveTopology::TRIANGLE_STRIP,
        _ => vk::PrimitiveTopology::TRIANGLE_LIST,
    }
}

fn factor(factor: BlendFactor) -> vk::BlendFactor {
    match factor {
        BlendFactor::One => vk::BlendFactor::ONE,
        BlendFactor::Src => vk::BlendFactor::SRC_COLOR,
        BlendFactor::OneMinusSrc => vk::BlendFactor::ONE_MINUS_SRC_COLOR,
        BlendFactor::SrcAlpha => vk::BlendFactor::SRC_ALPHA,
        BlendFactor::OneMinusSrcAlpha => vk::BlendFactor::ONE_MINUS_SRC_ALPHA,
        BlendFactor::Dst => vk::BlendFactor::DST_COLOR,
        BlendFactor::OneMinusDst => vk::BlendFactor::ONE_MINUS_DST_COLOR,
        BlendFactor::DstAlpha => vk::BlendFactor::DST_ALPHA,
        BlendFactor::OneMinusDstAlpha => vk::BlendFactor::ONE_MINUS_DST_ALPHA,
        BlendFactor::Constant => vk::BlendFactor::CONSTANT_COLOR,
        BlendFactor::OneMinusConstant => vk::BlendFactor::ONE_MINUS_CONSTANT_COLOR,
        BlendFactor::SrcAlphaSaturated => vk::BlendFactor::SRC_ALPHA_SATURATE,
        BlendFactor::Src1 => vk::BlendFactor::SRC1_COLOR,
        BlendFactor::OneMinusSrc1 => vk::BlendFactor::ONE_MINUS_SRC1_COLOR,
        BlendFactor::Src1Alpha => vk::BlendFactor::SRC1_ALPHA,
        BlendFactor::OneMinusSrc1Alpha => vk::BlendFactor::ONE_MINUS_SRC1_ALPHA,
        _ => vk::BlendFactor::ZERO,
    }
}

fn blend_op(op: BlendOp) -> vk::BlendOp {
    match op {
        BlendOp::Subtract => vk::BlendOp::SUBTRACT,
        BlendOp::ReverseSubtract => vk::BlendOp::REVERSE_SUBTRACT,
        BlendOp::Min => vk::BlendOp::MIN,
        BlendOp::Max => vk::BlendOp::MAX,
        _ => vk::BlendOp::ADD,
    }
}

fn stencil_op(op: StencilOp) -> vk::StencilOp {
    match op {
        StencilOp::Zero => vk::StencilOp::ZERO,
        StencilOp::Replace => vk::StencilOp::REPLACE,
        StencilOp::Invert => vk::StencilOp::INVERT,
        StencilOp::IncrementClamp => vk::StencilOp::INCREMENT_AND_CLAMP,
        StencilOp::DecrementClamp => vk::StencilOp::DECREMENT_AND_CLAMP,
        StencilOp::IncrementWrap => vk::StencilOp::INCREMENT_AND_WRAP,
        StencilOp::DecrementWrap => vk::StencilOp::DECREMENT_AND_WRAP,
        _ => vk::StencilOp::KEEP,
    }
}
