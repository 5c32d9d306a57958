//! A backend's compiler, through which a layer such as `rhi-wgsl` makes kernels for any device.
//!
//! Code in every [`Language`] has one kernel, called [`ENTRY`], which takes the same arguments: the
//! buffers of its [`KernelLayout`] in order, then its constants. In C they are this block:
//!
//! ```c
//! struct Buffer { void *start; uint64_t size; };           // the bound slice, in bytes
//! struct Args { struct Buffer buffers[N]; Constants c; };  // `c` starts at byte 16 * N
//! ```

use std::sync::Arc;

use crate::{Device, Kernel, KernelLayout, Registry, Result, Shader, ShaderLayout, error};

/// The name of the kernel in the code that a [`Compiler`] is given.
pub const ENTRY: &str = "rhi_main";

/// What a [`Compiler`] builds from. No dialect of C includes a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// SPIR-V 1.4 for Vulkan. Buffer `i` is at set 0, binding `i`, unless the kernel has no
    /// flat list of buffers. The constants are push constants.
    Spirv,
    /// GNU C11 for the host, which may call the C library's mathematics. It defines:
    ///
    /// ```c
    /// const uint64_t rhi_scratch_size;
    /// void rhi_main(const struct Args *args, const uint32_t groups[3], uint64_t first, uint64_t end, void *scratch);
    /// ```
    ///
    /// A call runs the workgroups `first..end` of the grid, `x` varying fastest. `args` is aligned to 16.
    /// `scratch` is the call's own: `rhi_scratch_size` bytes with any content, aligned to 64.
    HostC,
    /// CUDA C++ for NVRTC. The kernel's parameters are laid out as the argument block.
    CudaC,
    /// C for clang's `amdgcn-amd-amdhsa`, with no device library. The kernel's parameters are laid out as
    /// the argument block.
    AmdgcnC,
}

/// Turns source into an image for one target. It needs no device.
pub trait Compiler: Send + Sync {
    /// What it builds from.
    fn language(&self) -> Language;

    /// A text that differs whenever the same source could give another image: the compiler and its
    /// version, the target and the options. It keys a cache, so finding it compiles nothing and starts no
    /// program. A missing compiler is [`Unavailable`](crate::ErrorKind::Unavailable), with what to install.
    fn identity(&self) -> Result<String>;

    /// Builds an image. If the source is refused, the error has the kind `Kernel` and the compiler's log.
    fn build(&self, source: &[u8]) -> Result<Vec<u8>>;
}

/// The way from source to a kernel of one device.
pub trait Toolchain: Send + Sync {
    /// The compiler whose images the device loads.
    fn compiler(&self) -> Result<Arc<dyn Compiler>>;

    /// Makes a kernel of `device`, which this is the toolchain of. The kernel has `layout`, though a
    /// binding's `max_size` may be lowered, and a dispatch cannot choose another workgroup size.
    ///
    /// # Safety
    /// A compiler of this one's identity built `image`, from source that has no undefined behaviour and
    /// touches only what `layout` declares, in every dispatch that meets `layout`.
    unsafe fn load(&self, device: &Device, image: &[u8], label: &str, layout: KernelLayout)
    -> Result<Kernel>;

    /// Makes a vertex or fragment shader of `device`, if that has [`Features::rendering`](crate::Features).
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    unsafe fn load_shader(
        &self,
        device: &Device,
        image: &[u8],
        label: &str,
        layout: ShaderLayout,
    ) -> Result<Shader> {
        let _ = (image, layout);
        Err(error!(Unsupported, "shader {label:?}: {} lacks the feature rendering", device.selector()))
    }
}

/// The toolchain of `device`, or `Unsupported` if its backend has none.
pub fn toolchain(device: &Device) -> Result<&dyn Toolchain> {
    device.check_alive()?;
    device.native().toolchain().ok_or_else(|| error!(Unsupported, "{} has no compiler", device.selector()))
}

/// The compiler for a target such as `sm_90`, from the first backend that knows the name.
pub fn compiler(registry: &Registry, target: &str) -> Option<Result<Arc<dyn Compiler>>> {
    registry.backends.iter().find_map(|backend| backend.compiler(target))
}
