//! A backend's compiler, through which a layer such as `rhi-wgsl` makes kernels for any device.
//!
//! Code in every [`Language`] has one kernel, called [`ENTRY`], which takes the same arguments: the
//! buffers of its [`KernelLayout`] in order, then its constants. In C they are this block:
//!
//! ```c
//! struct Buffer { void *start; uint64_t size; };           // the bound slice, in bytes
//! struct Args { struct Buffer buffers[N]; Constants c; };  // `c` starts at byte 16 * N
//! ```
//!
//! A kernel in C that takes sets has its buffers and [images](super::pitched) in the order of their locations, and then their table.
//! Any [`Extras`](super::Extras) are the last buffers.

use std::sync::Arc;

use crate::base::Result;
use crate::contract::{KernelLayout, NativeKernel, NativeShader, ShaderLayout};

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
    /// const uint64_t rhi_scratch_size, rhi_groups_communicate;
    /// void rhi_main(const struct Args *args, const uint32_t groups[3], uint64_t first, uint64_t end, void *scratch);
    /// ```
    ///
    /// A call runs the workgroups `first..end` of the grid, `x` varying fastest. `args` is aligned to 16.
    /// `scratch` is the call's own: `rhi_scratch_size` bytes with any content, aligned to 64. Unless
    /// `rhi_groups_communicate` is 0, a workgroup may wait for an earlier one, so they should start in ascending order.
    HostC,
    /// CUDA C++ for NVRTC. The kernel's parameters are laid out as the argument block.
    CudaC,
    /// C for clang's `amdgcn-amd-amdhsa`, with no device library. The kernel's parameters are laid out as
    /// the argument block. A first line such as `#define INVOCATIONS 64` gives the size of its workgroups.
    AmdgcnC,
}

/// Turns source into an image for one target. It needs no device.
pub trait Compiler: Send + Sync {
    /// What it builds from.
    fn language(&self) -> Language;

    /// For a dialect of C, the invocations of a subgroup. On the host, a vector register holds so many words of 32 bits.
    fn simd_lanes(&self) -> u32 {
        4
    }

    /// A text that differs whenever the same source could give another image: the compiler and its
    /// version, the target and the options. It keys a cache, so finding it compiles nothing and starts no
    /// program. A missing compiler is [`Unavailable`](crate::ErrorKind::Unavailable), with what to install.
    fn identity(&self) -> Result<String>;

    /// Builds an image. If the source is refused, the error has the kind `Kernel` and the compiler's log.
    fn build(&self, source: &[u8]) -> Result<Vec<u8>>;
}

/// One device's compiler and loader.
///
/// Core checks a layout against the device's limits before it calls a loader, adds the label to an error, and after
/// `OutOfMemory` frees its caches and calls again. So a load that fails must change nothing.
pub trait Toolchain: Send + Sync {
    /// The compiler whose images the device loads.
    fn compiler(&self) -> Result<Arc<dyn Compiler>>;

    /// How well the device runs what has been built for a [named target](super::Backend::compiler): the less, the better.
    /// `None` if it cannot run that.
    fn rank(&self, target: &str) -> Option<usize> {
        let _ = target;
        None
    }

    /// Loads a kernel, whose workgroup size a dispatch cannot change. Returns it with `layout`, in which the sizes
    /// that a binding may have can be narrowed.
    ///
    /// # Safety
    /// The device's compiler, or that of a target which it [ranks](Self::rank), built `image`, from source that has no undefined behaviour and
    /// touches only what `layout` declares, in every dispatch that meets `layout`.
    unsafe fn load(
        &self,
        image: &[u8],
        label: &str,
        layout: KernelLayout,
    ) -> Result<(KernelLayout, Box<dyn NativeKernel>)>;

    /// Loads a vertex or fragment shader. Called only on a device that has
    /// [`Features::rendering`](crate::Features).
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    unsafe fn load_shader(
        &self,
        image: &[u8],
        label: &str,
        layout: ShaderLayout,
    ) -> Result<(ShaderLayout, Box<dyn NativeShader>)> {
        let _ = (image, label, layout);
        Err(error!(Unsupported, "the backend loads no shaders"))
    }
}
