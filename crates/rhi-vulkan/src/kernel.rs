//! Compute pipelines.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use rhi_core::backend::{NativeKernel, check_kernel, native_device, new_kernel, with_room};
use rhi_core::{BindingLocation, KernelLayout, ResourceKind, ResourceLayout, Result, ensure};
use spirv::ExecutionModel;

use crate::code::{self, blame_code};
use crate::device::Device;
use crate::error::Outcome;
use crate::graphics::{Layout, descriptor_type, pipeline_layout};
use crate::patch::{Patches, Source};
use crate::raw::{Owned, RawDevice};
use crate::reflect::{self, Interface, Workgroup};

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

/// Builds a kernel from the compute entry point `entry` of a SPIR-V module.
///
/// The kernel's [layout](rhi_core::Kernel::layout) is read from the module:
///
/// - Its resources are the buffers, images and samplers of every set, with their names unless the module has
///   been stripped. An array of sampled images with no length is an [`ImageTable`](rhi_core::ImageTable). A storage
///   image that names no format is `Bgra8Unorm`.
/// - If they are all buffers of set 0, a dispatch can also pass them as a list, in ascending order of binding.
/// - A buffer or storage image is read-only if it is uniform or `NonWritable` (`readonly` in GLSL). A buffer
///   takes at least its fixed members and one element of a runtime array, so it is never empty.
/// - Its constants are the push constants, padded as a `repr(C)` structure would be.
///
/// All that the module declares counts, used or not. Only where SPIR-V 1.4 or later has several entry
/// points does each get just what it lists.
///
/// # Errors
/// `InvalidUsage` if the device is not a Vulkan one, the module is malformed or lacks the entry point, or
/// a limit is exceeded. `Unsupported` if the module needs something that the device has not turned on,
/// or a resource of another kind. `Kernel` if the driver cannot compile it.
///
/// # Safety
/// A module that is not refused reaches the driver's compiler, so it must be valid for Vulkan, as
/// `spirv-val` checks. The kernel must end. It must not write to a resource that it declares read-only, index
/// outside an array of images, fetch outside an image, or follow an address into memory that its dispatch has
/// not [declared](rhi_core::Dispatch::reaching). It must not filter a format that cannot be filtered: that is
/// checked only where an image and its sampler meet in the function that loads them. On an adopted device without
/// `robustBufferAccess`, it must stay inside its buffers too.
pub unsafe fn load_spirv(
    device: &rhi_core::Device,
    spirv: &[u8],
    entry: &str,
    label: &str,
) -> Result<rhi_core::Kernel> {
    let check = |layout: &_| check_kernel(device, layout);
    // SAFETY: the caller vouches for the module, and `check` is the device's.
    let attempt = || unsafe { load(native_device(device)?, spirv, entry, label, None, check) };
    let (layout, native) =
        with_room(device, attempt).map_err(|error| error.context(format_args!("kernel {label:?}")))?;
    // SAFETY: the layout was read from the module, and the caller vouches that the code keeps to it.
    unsafe { new_kernel(device, label, layout, native) }
}

/// Builds a kernel that has the `declared` layout, or else the reflected one. The driver sees the module only once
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
    declared: Option<KernelLayout>,
    check: impl Fn(&KernelLayout) -> Result<()>,
) -> Result<(KernelLayout, Box<dyn NativeKernel>)> {
    let (raw, adapter) = (&device.raw, &device.raw.adapter);
    let (words, limits) = (reflect::words(spirv)?, &adapter.properties.limits);
    let (mut interface, workgroup) = reflect::kernel(&words, entry)?;
    adapter.features.check(&interface.needs)?;
    if let Some(layout) = declared.as_ref().filter(|layout| !layout.takes_sets()) {
        widen(&mut interface, layout)?;
    }
    let mut layout = declared.unwrap_or_else(|| reflected(&interface, &workgroup));
    interface.constants_size = interface.constants_size.max(layout.constants_size);
    fit(&mut layout, &interface, &workgroup, limits)?;
    check(&layout)?;
    let entry = code::entry_name(entry)?;
    code::check_nesting(adapter, &words, 0)?;
    code::check_subgroups(adapter, &words, workgroup.size)?;

    let (name, width) = (format!("kernel {label:?}").into(), Some(workgroup.size[0]));
    let resources = if layout.takes_sets() { &layout.resources } else { &interface.resources };
    let mut source = Source::new(adapter, &words, (&entry, ExecutionModel::GLCompute), width, &name);
    let patches = Patches::apply(raw, resources, &mut source, false)?;
    let arguments = Arguments::new(raw, &layout, &interface, patches.as_ref())?;
    let (words, cache) = (source.as_ref().map_or(&words, |it| &it.words), device.pipeline_cache.share());
    // SAFETY: the caller vouches for the module, whose interface is within the device's limits.
    let pipeline = unsafe { compile(raw, cache.raw(), words, &entry, &arguments) }?;
    // SAFETY: no other thread has the pipeline.
    unsafe { pipeline.set_name(label) };
    Ok((layout, Box::new(Kernel { pipeline, arguments, patches, name })))
}

/// Buffers that are all in set 0 can be passed as a list.
fn reflected(Interface { resources, constants_size, .. }: &Interface, workgroup: &Workgroup) -> KernelLayout {
    let listed = resources.iter().map(|it| it.kind.buffer().copied().filter(|_| it.location.set == 0));
    let bindings = listed.collect::<Option<_>>().unwrap_or_default();
    let mut layout = KernelLayout::new(bindings, *constants_size, workgroup.size);
    layout.resources.clone_from(resources);
    layout
}

/// Makes room for all of `layout`, whose buffer `i` is binding `i`. A module may leave out what it does not use.
fn widen(interface: &mut Interface, layout: &KernelLayout) -> Result<()> {
    let unused = |(binding, &buffer)| {
        ResourceLayout::new(BindingLocation { set: 0, binding }, "", ResourceKind::Storage(buffer))
    };
    let mut all: Vec<_> = (0..).zip(&layout.bindings).map(unused).collect();
    for used in interface.resources.drain(..) {
        let (BindingLocation { set, binding }, count) = (used.location, all.len());
        ensure!(
            set == 0 && (binding as usize) < count && used.kind.buffer().is_some(),
            InvalidUsage,
            "it has {used}, and its layout has a list of {count} buffers"
        );
        all[binding as usize] = used;
    }
    interface.resources = all;
    Ok(())
}

/// Narrows the layout to what descriptors can hold, and refuses what exceeds a limit that core does not know.
fn fit(
    layout: &mut KernelLayout,
    interface: &Interface,
    workgroup: &Workgroup,
    limits: &vk::PhysicalDeviceLimits,
) -> Result<()> {
    let is_uniform = |resource: &ResourceLayout| matches!(resource.kind, ResourceKind::Uniform(_));
    let uniforms = interface.resources.iter().filter(|resource| is_uniform(resource)).count();
    let max = limits.max_per_stage_descriptor_uniform_buffers.min(limits.max_descriptor_set_uniform_buffers);
    ensure!(
        uniforms <= max as usize,
        InvalidUsage,
        "{uniforms} uniform buffers exceed the device's limit ({max})"
    );
    let (shared, max) = (workgroup.bytes, limits.max_compute_shared_memory_size);
    ensure!(
        shared <= max.into(),
        InvalidUsage,
        "{shared} bytes of workgroup memory exceed the limit maxComputeSharedMemorySize ({max})"
    );
    for (buffer, resource) in layout.bindings.iter_mut().zip(&interface.resources) {
        code::fit_buffer(buffer, is_uniform(resource), limits);
    }
    code::fit(&mut layout.resources, limits);
    code::check_bindings(if layout.takes_sets() { &layout.resources } else { &interface.resources })
}

/// A compute pipeline, and what it takes to bind its arguments.
pub(crate) struct Kernel {
    pipeline: Owned<vk::Pipeline>,
    pub(crate) arguments: Arguments,
    pub(crate) patches: Option<Patches>,
    /// What messages call it.
    pub(crate) name: Arc<str>,
}

pub(crate) enum Arguments {
    /// A list of buffers, which each submission writes into a set. `None` if the list is empty.
    Buffers {
        layout: Owned<vk::PipelineLayout>,
        set: Option<SetLayout>,
    },
    Sets(Layout),
}

pub(crate) struct SetLayout {
    /// Unlike the handle, it is never given to another layout.
    pub(crate) id: u64,
    /// How many bindings it has. Each is one storage or uniform buffer.
    pub(crate) buffers: u32,
    /// Fills a set from an array with one `VkDescriptorBufferInfo` for each binding.
    pub(crate) template: Owned<vk::DescriptorUpdateTemplate>,
    layout: Owned<vk::DescriptorSetLayout>,
}

impl NativeKernel for Kernel {
    fn can_fail(&self) -> bool {
        self.patches.as_ref().is_some_and(Patches::can_fail)
    }
}

impl Arguments {
    /// What a kernel of `layout`, which has passed its checks, takes. `interface` is that of its code.
    fn new(
        device: &Arc<RawDevice>,
        layout: &KernelLayout,
        interface: &Interface,
        patches: Option<&Patches>,
    ) -> Result<Self> {
        let size = interface.constants_size;
        if layout.takes_sets() {
            return Layout::new(device, &layout.resources, size, STAGE, patches).map(Self::Sets);
        }
        let set = (!interface.resources.is_empty())
            .then(|| SetLayout::new(device, &interface.resources, STAGE))
            .transpose()?;
        let raw: Vec<_> = set.iter().chain(patches.map(|it| &it.layout)).map(SetLayout::raw).collect();
        Ok(Self::Buffers { layout: pipeline_layout(device, &raw, size, STAGE)?, set })
    }

    fn layout(&self) -> vk::PipelineLayout {
        match self {
            Self::Buffers { layout, .. } => layout.raw(),
            Self::Sets(layout) => layout.raw(),
        }
    }
}

impl Kernel {
    /// One of the backend's own kernels, whose entry point is `main`.
    ///
    /// # Safety
    /// `spirv` is valid for every device, and within the least limits.
    pub(crate) unsafe fn builtin(device: &Arc<RawDevice>, spirv: &[u8]) -> Result<Self> {
        let words = reflect::words(spirv)?;
        let (interface, workgroup) = reflect::kernel(&words, "main")?;
        let arguments = Arguments::new(device, &reflected(&interface, &workgroup), &interface, None)?;
        // SAFETY: the caller vouches for the module, and the arguments are its own.
        let pipeline = unsafe { compile(device, vk::PipelineCache::null(), &words, c"main", &arguments) }?;
        Ok(Self { pipeline, arguments, patches: None, name: "a built-in kernel".into() })
    }

    pub(crate) fn pipeline(&self) -> vk::Pipeline {
        self.pipeline.raw()
    }

    pub(crate) fn layout(&self) -> vk::PipelineLayout {
        self.arguments.layout()
    }

    /// `None` unless it takes a list of buffers.
    pub(crate) fn set_layout(&self) -> Option<&SetLayout> {
        let Arguments::Buffers { set, .. } = &self.arguments else { return None };
        set.as_ref()
    }
}

/// # Safety
/// `words` is valid for the device, `arguments` are its entry point's, and `cache` is not being merged into.
unsafe fn compile(
    device: &Arc<RawDevice>,
    cache: vk::PipelineCache,
    words: &[u32],
    entry: &CStr,
    arguments: &Arguments,
) -> Result<Owned<vk::Pipeline>> {
    // SAFETY: the caller vouches for the code.
    let module = unsafe { code::module(device, words) }?;
    let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(module.raw()).name(entry);
    let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(arguments.layout());
    // SAFETY: the caller vouches for the layout and the cache.
    unsafe {
        let built = device.create_compute_pipelines(cache, &[info], None).map_err(|(_, code)| code);
        Ok(device.own(built.of("vkCreateComputePipelines").map_err(blame_code)?[0]))
    }
}

impl SetLayout {
    pub(crate) fn new(
        device: &Arc<RawDevice>,
        buffers: &[ResourceLayout],
        stages: vk::ShaderStageFlags,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (mut bindings, mut entries) = (Vec::new(), Vec::new());
        for (index, buffer) in buffers.iter().enumerate() {
            let (kind, number) = (descriptor_type(buffer), buffer.location.binding);
            let binding = vk::DescriptorSetLayoutBinding::default().stage_flags(stages);
            bindings.push(binding.binding(number).descriptor_type(kind).descriptor_count(1));
            let stride = size_of::<vk::DescriptorBufferInfo>();
            let entry = vk::DescriptorUpdateTemplateEntry::default().offset(index * stride).stride(stride);
            entries.push(entry.dst_binding(number).descriptor_type(kind).descriptor_count(1));
        }
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: reflection gives each binding once. The layout is new, and lives as long as its kernel.
        let layout = unsafe {
            device.own(device.create_descriptor_set_layout(&info, None).of("vkCreateDescriptorSetLayout")?)
        };
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .template_type(vk::DescriptorUpdateTemplateType::DESCRIPTOR_SET)
            .descriptor_set_layout(layout.raw())
            .descriptor_update_entries(&entries);
        // SAFETY: the entries match the layout. The template is new, and no work ever uses it.
        let template = unsafe {
            device.own(
                device
                    .create_descriptor_update_template(&info, None)
                    .of("vkCreateDescriptorUpdateTemplate")?,
            )
        };
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            buffers: buffers.len() as u32,
            template,
            layout,
        })
    }

    pub(crate) fn raw(&self) -> vk::DescriptorSetLayout {
        self.layout.raw()
    }
}
