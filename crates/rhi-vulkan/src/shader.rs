//! Vertex and fragment shaders.

use std::ffi::CString;

use ash::vk;
use rhi_core::backend::{NativeShader, check_shader, native_device, new_shader, with_room};
use rhi_core::{Result, ShaderLayout, ShaderStage, ensure};

use crate::device::Device;
use crate::patch::Source;
use crate::raw::Owned;
use crate::reflect::{Linkage, Varyings};
use crate::{code, reflect};

pub(crate) struct Shader {
    pub(crate) module: Owned<vk::ShaderModule>,
    pub(crate) entry: CString,
    /// Its code, if a pipeline may have to patch that.
    pub(crate) source: Option<Source>,
}

impl NativeShader for Shader {}

/// Builds a shader from the vertex or fragment entry point `entry` of a SPIR-V module.
///
/// The shader's [layout](rhi_core::Shader::layout) is read from the module, as [`load_spirv`](crate::load_spirv)
/// reads a kernel's. The code keeps Vulkan's conventions: in clip space, y points down. A vertex shader can draw
/// points only if it writes `PointSize`.
///
/// # Errors
/// As for [`load_spirv`](crate::load_spirv). A device without the feature `rendering` gives `Unsupported`.
///
/// # Safety
/// As for [`load_spirv`](crate::load_spirv).
pub unsafe fn load_spirv_shader(
    device: &rhi_core::Device,
    spirv: &[u8],
    entry: &str,
    label: &str,
) -> Result<rhi_core::Shader> {
    let check = |layout: &_| check_shader(device, layout);
    // SAFETY: the caller vouches for the module, and `check` is the device's.
    let attempt = || unsafe { load(native_device(device)?, spirv, entry, label, None, check) };
    let (layout, native) =
        with_room(device, attempt).map_err(|error| error.context(format_args!("shader {label:?}")))?;
    // SAFETY: the layout was read from the module, and the caller vouches that the code keeps to it.
    unsafe { new_shader(device, label, layout, native) }
}

/// Builds a shader that has the `declared` layout, or else the reflected one. The driver sees the module only once
/// `check` has accepted the layout.
///
/// # Safety
/// As for [`load_spirv`](crate::load_spirv). The code keeps to a declared layout, and a layout that `check`
/// accepts is within the device's limits.
pub(crate) unsafe fn load(
    device: &Device,
    spirv: &[u8],
    entry: &str,
    label: &str,
    declared: Option<ShaderLayout>,
    check: impl Fn(&ShaderLayout) -> Result<()>,
) -> Result<(ShaderLayout, Box<dyn NativeShader>)> {
    let (raw, adapter) = (&device.raw, &device.raw.adapter);
    let (words, limits) = (reflect::words(spirv)?, &adapter.properties.limits);
    let (interface, linkage) = reflect::shader(&words, entry)?;
    adapter.features.check(&interface.needs)?;
    check_locations(&linkage, limits)?;
    let mut layout = declared.unwrap_or_else(|| {
        let (Linkage { stage, inputs, outputs }, size) = (linkage, interface.constants_size);
        let mut layout = ShaderLayout::new(stage);
        (layout.resources, layout.constants_size) = (interface.resources, size);
        (layout.inputs, layout.outputs, layout.point_size) =
            (inputs.located, outputs.located, outputs.point_size);
        layout.second_source = outputs.second_source;
        layout
    });
    code::fit(&mut layout.resources, limits);
    code::check_bindings(&layout.resources)?;
    check(&layout)?;
    let entry = code::entry_name(entry)?;
    code::check_nesting(adapter, &words, 0)?;

    let stage = if layout.stage == ShaderStage::Vertex { "vertex" } else { "fragment" };
    let (model, name) = (reflect::execution_model(layout.stage), format!("{stage} shader {label:?}").into());
    let source = Source::new(adapter, &words, (&entry, model), None, &name);
    // SAFETY: the caller vouches for the module, which needs nothing that the device lacks.
    let module = unsafe { code::module(raw, &words) }?;
    // SAFETY: no other thread has the module.
    unsafe { module.set_name(label) };
    Ok((layout, Box::new(Shader { module, entry, source })))
}

/// Between the stages, built-in values take their share of the locations.
fn check_locations(
    Linkage { stage, inputs, outputs }: &Linkage,
    limits: &vk::PhysicalDeviceLimits,
) -> Result<()> {
    let beside =
        |varyings: &Varyings, components: u32| u64::from(components).saturating_sub(varyings.built_in) / 4;
    let (max_inputs, max_outputs) = match stage {
        ShaderStage::Vertex => {
            (limits.max_vertex_input_attributes.into(), beside(outputs, limits.max_vertex_output_components))
        }
        _ => (
            beside(inputs, limits.max_fragment_input_components),
            limits.max_fragment_output_attachments.into(),
        ),
    };
    for (side, varyings, max) in [("input", inputs, max_inputs), ("output", outputs, max_outputs)] {
        if let Some(last) = varyings.located.last() {
            ensure!(
                u64::from(last.location) < max,
                InvalidUsage,
                "the {side} {last} exceeds the device's limit ({max} locations)"
            );
        }
    }
    Ok(())
}
