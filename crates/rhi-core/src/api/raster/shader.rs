//! Vertex and fragment shaders, and what they declare.

use std::fmt;
use std::sync::Arc;

use crate::api::Device;
use crate::base::{Name, Result};
use crate::contract::{NativeShader, SetLayouts, ShaderLayout};

/// The code of one stage of a [`RenderPipeline`](crate::RenderPipeline). Clones are the same shader.
#[derive(Clone)]
pub struct Shader(Arc<Parts>);

struct Parts {
    name: Name,
    layout: ShaderLayout,
    native: Box<dyn NativeShader>,
    device: Device,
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

impl ShaderLayout {
    pub(crate) fn check(&self, device: &Device) -> Result<()> {
        device.check_renders()?;
        device.info().limits.check_constants(self.constants_size)?;
        SetLayouts::check(device, &self.resources)
    }
}
