//! What an adapter says about itself.

use crate::base::{MAX_ROWS, Result};
use crate::contract::{BASE_ALIGNMENT, HandleKinds, MAX_SETS};

/// How many of a buffer's busy ranges and boxes are told apart. Past this number, neighbours merge.
pub(crate) const MAX_BUSY_RANGES: usize = 64;

/// An adapter's identity, limits and features.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// The backend's name in selectors, such as `vulkan`.
    pub backend: &'static str,
    /// The product's name.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// What sort of processor this is.
    pub kind: AdapterKind,
    /// Identifies the card across backends and processes.
    pub uuid: Option<[u8; 16]>,
    /// Identifies the driver's build, where the backend has several drivers. Two that differ cannot share memory or
    /// semaphores by opaque handles.
    pub driver_uuid: Option<[u8; 16]>,
    /// The PCI vendor and device numbers.
    pub pci_id: Option<[u32; 2]>,
    /// The PCI domain, bus, device and function.
    pub pci_address: Option<[u32; 4]>,
    /// The options that may follow the selector, without their `+`. An `N` at the end of one stands for a number.
    pub options: Vec<&'static str>,
    /// The largest values that the adapter takes.
    pub limits: Limits,
    /// What the adapter can do beyond what all can.
    pub features: Features,
}

/// What sort of processor an adapter is. `auto` prefers them in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AdapterKind {
    /// A card with memory of its own.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual GPU, or one whose driver does not say.
    #[default]
    Other,
    /// The host's cores, with no driver.
    Cpu,
    /// A GPU driver that runs on the host's cores.
    Software,
}

/// The largest values that a device takes. An error that comes from one of them names its field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one buffer.
    pub max_buffer_size: u64,
    /// The largest alignment that a buffer can ask for.
    pub max_buffer_alignment: u64,
    /// Rows, over all slices, in one strided copy or transfer.
    pub max_copy_rows: u64,
    /// A slice that is bound to a kernel starts at a multiple of this, which is at most
    /// [`PORTABLE_BINDING_ALIGNMENT`](Self::PORTABLE_BINDING_ALIGNMENT).
    pub binding_alignment: u64,
    /// Bytes in a slice that is bound to a kernel.
    pub max_binding_size: u64,
    /// Bytes of the caller's that one binding of a dispatch can carry.
    pub max_inline_binding_size: u64,
    /// Buffers of one kernel.
    pub max_bindings: u32,
    /// Bytes of constants of one kernel or draw.
    pub max_constants_size: u32,
    /// Workgroups of one dispatch, along each axis.
    pub max_groups: [u32; 3],
    /// Workgroups of one dispatch in all.
    pub max_total_groups: u64,
    /// Invocations of one workgroup, along each axis.
    pub max_workgroup_size: [u32; 3],
    /// Invocations of one workgroup in all.
    pub max_workgroup_invocations: u32,
    /// Bytes of workgroup memory that a kernel can declare.
    pub max_workgroup_memory: u32,
    /// The fewest invocations of a subgroup, which is a power of two. A kernel finds its own number in `subgroup_size`.
    pub min_subgroup_size: u32,
    /// The most invocations of a subgroup.
    pub max_subgroup_size: u32,
    /// Busy ranges and boxes that a buffer tells apart. Past this number neighbours merge, and work may wait for
    /// work on nearby bytes. A strided box counts once, however many rows it has.
    pub max_busy_ranges: u32,
    /// Texels of a 1D image.
    pub max_image_extent_1d: u32,
    /// Texels along a side of a 2D image or a cube.
    pub max_image_extent_2d: u32,
    /// Texels along a side of a 3D image.
    pub max_image_extent_3d: u32,
    /// Layers of an image.
    pub max_image_layers: u32,
    /// Resource sets of one kernel or pipeline: at most 8.
    pub max_sets: u32,
    /// A sampler's anisotropy.
    pub max_anisotropy: u32,
    /// A sampler's bias of the level of detail, either way.
    pub max_lod_bias: u32,
    /// Colour targets of one pass.
    pub max_color_targets: u32,
    /// Texels along a side of a target or a viewport.
    pub max_target_extent: u32,
    /// Vertex buffers of one pipeline.
    pub max_vertex_buffers: u32,
    /// Locations of vertex attributes.
    pub max_vertex_attributes: u32,
    /// Bytes of a vertex buffer's element.
    pub max_vertex_stride: u32,
    /// The width of a line, in texels.
    pub max_line_width: u32,
    /// Draws that one indirect call makes.
    pub max_indirect_draws: u32,
    /// Occlusion queries of one pass.
    pub max_occlusion_queries: u32,
    /// Slots of an [`ImageTable`](crate::ImageTable).
    pub max_table_slots: u32,
}

impl Limits {
    /// A multiple of every device's [`binding_alignment`](Self::binding_alignment).
    pub const PORTABLE_BINDING_ALIGNMENT: u64 = 256;
}

impl Default for Limits {
    /// Core's own limits, none for drawing, and for the rest the least that Vulkan guarantees.
    fn default() -> Self {
        Self {
            max_buffer_size: 1 << 30,
            max_buffer_alignment: BASE_ALIGNMENT,
            max_copy_rows: MAX_ROWS,
            binding_alignment: 256,
            max_binding_size: 128 << 20,
            max_inline_binding_size: 64 << 10,
            max_bindings: 4,
            max_constants_size: 128,
            max_groups: [65_535; 3],
            max_total_groups: u64::MAX,
            max_workgroup_size: [128, 128, 64],
            max_workgroup_invocations: 128,
            max_workgroup_memory: 16 << 10,
            min_subgroup_size: 1,
            max_subgroup_size: 1,
            max_busy_ranges: MAX_BUSY_RANGES as u32,
            max_image_extent_1d: 1 << 16,
            max_image_extent_2d: 1 << 16,
            max_image_extent_3d: 1 << 14,
            max_image_layers: 2048,
            max_sets: MAX_SETS as u32,
            max_anisotropy: 1,
            max_lod_bias: 0,
            max_color_targets: 0,
            max_target_extent: 0,
            max_vertex_buffers: 0,
            max_vertex_attributes: 0,
            max_vertex_stride: 0,
            max_line_width: 0,
            max_indirect_draws: 0,
            max_occlusion_queries: 0,
            max_table_slots: 0,
        }
    }
}

impl AdapterInfo {
    /// Sets the features and limits of a device whose kernels do [arithmetic on pitched images](crate::backend::pitched).
    pub fn offer_pitched_textures(&mut self) {
        let Features { textures, image_arrays, nonuniform_image_arrays, cube_arrays, .. } =
            &mut self.features;
        [*textures, *image_arrays, *nonuniform_image_arrays, *cube_arrays] = [true; 4];
        self.limits.max_lod_bias = 16;
    }
}

impl Limits {
    pub(crate) fn check_constants(&self, size: u32) -> Result<()> {
        let max = self.max_constants_size;
        ensure!(
            size <= max,
            InvalidUsage,
            "{size} bytes of constants exceed the limit max_constants_size ({max})"
        );
        Ok(())
    }
}

/// What a device can do beyond what all can.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Features {
    /// Scopes report their times. Without this they are only debug groups.
    pub timestamps: bool,
    /// Buffers have addresses that kernels can follow.
    pub buffer_addresses: bool,
    /// The device can work on the application's own memory: see [`Pinned`](crate::Pinned).
    pub pinning: bool,
    /// Transfers run on an engine of their own, beside kernels.
    pub transfer_queue: bool,
    /// A [compute stream](crate::StreamDesc::async_compute) runs on a queue of its own, beside drawing.
    pub compute_queue: bool,
    /// [`Memory::Shared`](crate::Memory) moves to the side that uses it, so prefetching and advice count.
    pub managed_memory: bool,
    /// A stream's [`Priority`](crate::Priority) counts.
    pub priorities: bool,
    /// The descriptors that an [exportable](crate::BufferDesc::exportable) buffer of
    /// [`Memory::Device`](crate::Memory) gives.
    pub exports: HandleKinds,
    /// The descriptors that [`Device::import`](crate::Device::import) takes. For host pointers, see `pinning`.
    pub imports: HandleKinds,
    /// Kernels can compute with `f16`, and have it in buffers.
    pub float16: bool,
    /// Kernels can use `f64`.
    pub float64: bool,
    /// Kernels can use `i64` and `u64`.
    pub int64: bool,
    /// Kernels can use 64-bit atomics, in buffers and in workgroup memory.
    pub int64_atomics: bool,
    /// The device adds an `f32` atomically in one step. Elsewhere WGSL's `atomic<f32>` is a loop that compares and swaps.
    pub float32_atomics: bool,
    /// WGSL kernels can use subgroup operations.
    pub subgroups: bool,
    /// A dispatch can take its count of workgroups from a buffer.
    pub indirect_dispatch: bool,
    /// Kernels and shaders can bind images and samplers.
    pub textures: bool,
    /// The driver arranges an image's texels. Without this, an image is [pitched memory](crate::Image::buffer).
    pub tiled_images: bool,
    /// Code can index an array of images with a value that all invocations share.
    pub image_arrays: bool,
    /// That value may differ between invocations.
    pub nonuniform_image_arrays: bool,
    /// Code can index an [`ImageTable`](crate::ImageTable), which is an array of no fixed length.
    pub image_tables: bool,
    /// Code can see an image as an array of cubes.
    pub cube_arrays: bool,
    /// The device draws and blits.
    pub rendering: bool,
    /// An indirect draw's first instance can be other than 0. Without this, such a draw fails its submission.
    pub indirect_first_instance: bool,
    /// It can draw the edges or the corners of triangles.
    pub polygon_modes: bool,
    /// A pipeline's targets can be blended and masked in different ways.
    pub independent_blend: bool,
    /// A pipeline can [clamp depth](crate::RenderPipelineDesc::clamp_depth) in place of clipping.
    pub depth_clamp: bool,
    /// A depth target can be [resolved](crate::Attachment::resolve).
    pub depth_resolve: bool,
    /// A vertex shader can give `clip_distances`.
    pub clip_distances: bool,
    /// A vertex shader can read `draw_index`.
    pub draw_index: bool,
    /// A fragment shader can read `primitive_index`.
    pub primitive_index: bool,
    /// A fragment shader can give a second colour, for the `Src1` [blend factors](crate::BlendFactor).
    pub dual_source_blending: bool,
    /// An occlusion query counts samples. Without this, it only tells none from some.
    pub precise_occlusion: bool,
    /// It shows frames in windows: see [`Device::new_surface`](crate::Device::new_surface).
    pub presentation: bool,
}

/// An adapter's own memory, in bytes, counting other programs where the driver reports them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapUsage {
    /// Memory in use.
    pub used: u64,
    /// Memory that can still be allocated.
    pub free: u64,
}

impl HeapUsage {
    /// A report with the given figures.
    pub const fn new(used: u64, free: u64) -> Self {
        Self { used, free }
    }
}
