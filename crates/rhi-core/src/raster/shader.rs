//! Vertex and fragment shaders, and what they declare.

use std::fmt;
use std::sync::Arc;

use crate::backend::NativeShader;
use crate::name::Name;
use crate::{Device, ResourceLayout, Scalar};

/// The part of a render pipeline that a shader runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShaderStage {
    /// Once for each vertex.
    Vertex,
    /// Once for each fragment.
    Fragment,
}

/// An input or output of a shader that takes one location. A matrix or an array is one of these for
/// each location that it covers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Varying {
    /// Its location.
    pub location: u32,
    /// Its name in the source, for messages. Empty if the code has none.
    pub name: String,
    /// The kind of its components.
    pub scalar: Scalar,
    /// The bits of each component.
    pub bits: u32,
    /// How many components it has.
    pub components: u32,
}

/// What a shader takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShaderLayout {
    /// Where it runs.
    pub stage: ShaderStage,
    /// What it binds, in ascending order of location.
    pub resources: Vec<ResourceLayout>,
    /// The bytes of its constants.
    pub constants_size: u32,
    /// Its inputs, built-in ones aside.
    pub inputs: Vec<Varying>,
    /// Its outputs, built-in ones aside.
    pub outputs: Vec<Varying>,
    /// It gives a point's size, and so can draw points.
    pub point_size: bool,
}

/// The code of one stage of a [`RenderPipeline`](crate::RenderPipeline). Clones are the same shader.
#[derive(Clone)]
pub struct Shader(Arc<Parts>);

struct Parts {
    name: Name,
    layout: ShaderLayout,
    native: Box<dyn NativeShader>,
    device: Device,
}

impl Varying {
    /// A vector of 32-bit components.
    pub fn new(location: u32, name: &str, scalar: Scalar, components: u32) -> Self {
        Self { location, name: name.into(), scalar, bits: 32, components }
    }
}

/// Displays as `"normal" (location 1)`.
impl fmt::Display for Varying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "location {}", self.location),
            name => write!(f, "{name:?} (location {})", self.location),
        }
    }
}

impl ShaderLayout {
    /// A shader that takes and gives nothing.
    pub fn new(stage: ShaderStage) -> Self {
        let (resources, inputs, outputs) = Default::default();
        Self { stage, resources, constants_size: 0, inputs, outputs, point_size: false }
    }
}

impl Shader {
    pub(crate) fn new(
        device: &Device,
        label: &str,
        layout: ShaderLayout,
        native: Box<dyn NativeShader>,
    ) -> Self {
        Self(Arc::new(Parts {
            name: Name::new("shader", Some(label)),
            layout,
            native,
            device: device.clone(),
        }))
    }

    /// The device that the shader is for.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The shader's name in messages and debuggers.
    pub fn label(&self) -> &str {
        self.0.name.label().unwrap_or_default()
    }

    /// What the shader takes and gives.
    pub fn layout(&self) -> &ShaderLayout {
        &self.0.layout
    }

    pub(crate) fn native(&self) -> &dyn NativeShader {
        self.0.native.as_ref()
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shader").field("name", &self.0.name).field("device", self.device()).finish()
    }
}
