//! Render pipelines.

use std::fmt;
use std::sync::Arc;

use super::link;
use crate::api::{Device, Shader};
use crate::base::{Error, Name, Result};
use crate::contract::{
    BindingLocation, ColorState, CullMode, DepthState, PipelineCode, PipelineRequest, PolygonMode,
    RasterState, ResourceLayout, SetLayouts, Topology, VertexLayout, Winding,
};

/// How to make a render pipeline. Unless it says otherwise, all triangles of a list are filled.
#[derive(Clone, Debug)]
#[must_use]
pub struct RenderPipelineDesc<'a> {
    pub(crate) vertex: &'a Shader,
    pub(crate) fragment: Option<&'a Shader>,
    pub(crate) state: RasterState,
    pub(crate) dynamic: Vec<BindingLocation>,
    label: Option<&'a str>,
}

impl<'a> RenderPipelineDesc<'a> {
    /// A pipeline that has no targets yet. With no fragment shader, it can draw only depth and stencil.
    pub fn new(vertex: &'a Shader) -> Self {
        Self { vertex, fragment: None, state: RasterState::default(), dynamic: Vec::new(), label: None }
    }

    /// Names the pipeline in messages and debuggers.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Sets the fragment shader.
    pub fn fragment(mut self, shader: &'a Shader) -> Self {
        self.fragment = Some(shader);
        self
    }

    /// Describes the next vertex buffer. The first is slot 0.
    pub fn vertex_buffer(mut self, layout: VertexLayout) -> Self {
        self.state.vertex_buffers.push(layout);
        self
    }

    /// Describes the next colour target. The first is the fragment shader's location 0.
    pub fn color(mut self, state: impl Into<ColorState>) -> Self {
        self.state.colors.push(state.into());
        self
    }

    /// Describes the depth target.
    pub fn depth(mut self, state: DepthState) -> Self {
        self.state.depth = Some(state);
        self
    }

    /// Sets how vertices make primitives.
    pub fn topology(mut self, topology: Topology) -> Self {
        self.state.topology = topology;
        self
    }

    /// Sets what is drawn of a triangle.
    pub fn polygon_mode(mut self, mode: PolygonMode) -> Self {
        self.state.polygon_mode = mode;
        self
    }

    /// Leaves out the triangles that face one way.
    pub fn cull(mut self, cull: CullMode) -> Self {
        self.state.cull = cull;
        self
    }

    /// Says which triangles face the viewer: the counter-clockwise ones, unless this is called.
    pub fn front(mut self, winding: Winding) -> Self {
        self.state.front = winding;
        self
    }

    /// Sets the samples that the targets have.
    pub fn samples(mut self, count: u32) -> Self {
        self.state.samples = count;
        self
    }

    /// Lets the first target's alpha decide how many samples a fragment covers.
    pub fn alpha_to_coverage(mut self) -> Self {
        self.state.alpha_to_coverage = true;
        self
    }

    /// Clamps the depth of what lies before the near plane or past the far one, in place of clipping it. It needs
    /// [`Features::depth_clamp`](crate::Features).
    pub fn clamp_depth(mut self) -> Self {
        self.state.clamp_depth = true;
        self
    }

    /// Has the buffer at this binding take an offset each time that its set is [bound](crate::RenderPass::set_resources_at).
    /// One set then serves many draws, each with its own part of the buffer.
    pub fn dynamic_offset(mut self, set: u32, binding: u32) -> Self {
        self.dynamic.push(BindingLocation { set, binding });
        self
    }
}

/// Shaders, and the settings that they draw with. Clones are the same pipeline.
#[derive(Clone)]
pub struct RenderPipeline {
    pub(crate) code: Arc<PipelineCode>,
    device: Device,
}

impl Device {
    /// Makes a render pipeline. It needs [`Features::rendering`](crate::Features).
    ///
    /// The shaders must fit each other, the vertex buffers and the targets, and an error names the input,
    /// output or binding that does not.
    pub fn new_render_pipeline(&self, desc: &RenderPipelineDesc<'_>) -> Result<RenderPipeline> {
        let name = Name::new("pipeline", desc.label);
        let create = || {
            self.check_renders()?;
            let (resources, constants_size) = link::check(self, desc)?;
            let mut fetched = desc.state.clone();
            let is_read =
                |location: u32| desc.vertex.layout().inputs.iter().any(|input| input.location == location);
            fetched
                .vertex_buffers
                .iter_mut()
                .for_each(|buffer| buffer.attributes.retain(|it| is_read(it.location)));
            let request = PipelineRequest {
                label: desc.label,
                vertex: desc.vertex.native(),
                fragment: desc.fragment.map(Shader::native),
                resources: &resources,
                state: &fetched,
            };
            let graphics = self.graphics()?;
            // SAFETY: `link::check` has checked all that the request promises.
            let native = self.with_room(|| unsafe { graphics.create_pipeline(&request) })?;
            let (state, sets) = (desc.state.clone(), SetLayouts::new(self, &resources));
            let reaches = state.vertex_buffers.iter().map(VertexLayout::reach).collect();
            Ok(PipelineCode { name: name.clone(), native, state, sets, constants_size, reaches, resources })
        };
        let code = create().map_err(|error: Error| error.context(format_args!("create {name}")))?;
        Ok(RenderPipeline { code: Arc::new(code), device: self.clone() })
    }
}

impl RenderPipeline {
    /// The pipeline's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The pipeline's label.
    pub fn label(&self) -> Option<&str> {
        self.code.name.label()
    }

    /// What the shaders bind, in ascending order of location.
    pub fn resources(&self) -> &[ResourceLayout] {
        &self.code.resources
    }

    /// The exact length of a draw's constants: that of the shader which takes more.
    pub fn constants_size(&self) -> u32 {
        self.code.constants_size
    }
}

impl fmt::Debug for RenderPipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RenderPipeline").field("name", &self.code.name).field("device", &self.device).finish()
    }
}
