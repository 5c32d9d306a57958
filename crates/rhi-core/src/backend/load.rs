//! Making a device's kernels and shaders with its [`Toolchain`].

use std::sync::Arc;

use super::graphics::new_shader;
use super::{new_kernel, with_room};
use crate::api::{Device, Kernel, Registry, Shader};
use crate::base::Result;
use crate::contract::{Compiler, KernelLayout, ShaderLayout, Toolchain};

/// The toolchain of `device`, or `Unsupported` if its backend has none.
pub fn toolchain(device: &Device) -> Result<&dyn Toolchain> {
    device.toolchain()
}

/// The compiler for a target such as `sm_90`, from the first backend that knows the name.
pub fn compiler(registry: &Registry, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
    registry.backends.iter().find_map(|backend| backend.compiler(target))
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
    let toolchain = toolchain(device)?;
    // SAFETY: the caller's promise is passed on.
    let load = || unsafe { toolchain.load(image, label, layout.clone()) };
    let loaded = layout.check(device).and_then(|()| with_room(device, load));
    let (layout, native) = loaded.map_err(|error| error.context(format_args!("kernel {label:?}")))?;
    // SAFETY: this device has loaded the code, and the caller vouches that it keeps to the layout.
    unsafe { new_kernel(device, label, layout, native) }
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
