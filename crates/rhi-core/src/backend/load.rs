//! Making a device's kernels and shaders with its [`Toolchain`].

use std::sync::Arc;

use super::graphics::new_shader;
use super::with_room;
use crate::api::{Device, Kernel, Registry, Shader};
use crate::base::Result;
use crate::contract::{Compiler, Extras, KernelCode, KernelLayout, ShaderLayout, Toolchain};

/// The toolchain of `device`, or `Unsupported` if its backend has none.
pub fn toolchain(device: &Device) -> Result<&dyn Toolchain> {
    device.toolchain()
}

/// The compiler for a target such as `sm_90`, from the first backend that knows the name.
pub fn compiler(registry: &Registry, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
    registry.backends.iter().find_map(|backend| backend.compiler(target))
}

/// The [usual targets](super::Backend::usual_targets) of the backend with this name, or of all.
pub fn usual_targets(registry: &Registry, backend: Option<&str>) -> Vec<String> {
    let chosen = registry.backends.iter().filter(|it| backend.is_none_or(|name| it.name() == name));
    chosen.flat_map(|backend| backend.usual_targets()).collect()
}

/// Makes a kernel from an image that the compiler of `device` has built.
///
/// # Safety
/// As for [`Toolchain::load`].
pub unsafe fn load_kernel(
    device: &Device,
    image: &[u8],
    label: &str,
    layout: KernelLayout,
) -> Result<Kernel> {
    // SAFETY: the caller's promise is passed on.
    unsafe { load_kernel_with(device, image, label, layout, Extras::default(), None) }
}

/// Makes the same kernel again, with [`Extras::grid`]. It is called at the first indirect dispatch, on a device that
/// [has none of its own](super::Profile::lacks_indirect_dispatch). Without one, the host reads the counts there.
pub type IndirectVariant = Box<dyn Fn(&Device) -> Result<Kernel> + Send + Sync>;

/// The general form of [`load_kernel`].
///
/// # Safety
/// As for [`Toolchain::load`], where the code also takes `extras`. The variant is of the same device, and has the same layout.
pub unsafe fn load_kernel_with(
    device: &Device,
    image: &[u8],
    label: &str,
    mut layout: KernelLayout,
    extras: Extras,
    variant: Option<IndirectVariant>,
) -> Result<Kernel> {
    let toolchain = toolchain(device)?;
    let load = || {
        layout.check(device)?;
        let native_layout = layout.with_extras(&extras, device.has_pitched_images());
        native_layout.check(device)?;
        // SAFETY: the caller's promise is passed on.
        with_room(device, || unsafe { toolchain.load(image, label, native_layout.clone()) })
    };
    let (native_layout, native) = load().map_err(|error| error.context(format_args!("kernel {label:?}")))?;
    layout.narrow_to(&native_layout);
    Ok(Kernel::new(device, KernelCode::new(device, label, [layout, native_layout], extras, native), variant))
}

/// As [`load_kernel`], for a vertex or fragment shader.
///
/// # Safety
/// As for [`Toolchain::load`].
pub unsafe fn load_shader(
    device: &Device,
    image: &[u8],
    label: &str,
    layout: ShaderLayout,
) -> Result<Shader> {
    let toolchain = toolchain(device)?;
    // SAFETY: the caller's promise is passed on.
    let load = || unsafe { toolchain.load_shader(image, label, layout.clone()) };
    let loaded = layout.check(device).and_then(|()| with_room(device, load));
    let (layout, native) = loaded.map_err(|error| error.context(format_args!("shader {label:?}")))?;
    // SAFETY: this device has loaded the code, and the caller vouches that it keeps to the layout.
    unsafe { new_shader(device, label, layout, native) }
}
