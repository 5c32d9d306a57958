//! The instructions that a Vulkan driver makes of each kernel of the suite, beside those of SPIR-V that has no checks.

use anyhow::{Context as _, Result};
use ash::khr::pipeline_executable_properties as properties;
use ash::vk;
use crossrhi::CompileDesc;
use naga::back::spv;

use super::suite::WORKS;
use crate::contenders::plain_ash::Instance;
use crate::rows::Context;
use crate::table::{self, Line};

const PEER: &str = "naga's SPIR-V with no checks";

/// It has no lines on a driver that gives no statistics.
pub fn spirv_size(context: &Context) -> Result<Vec<Line>> {
    let Some(compiler) = Compiler::new(&context.adapter)? else { return Ok(Vec::new()) };
    let mut lines = Vec::new();
    for work in WORKS {
        let ours = crossrhi::compile_for("spirv", &CompileDesc::new(work.wgsl))?.code;
        let ours = compiler.instructions(&crossrhi::bytemuck::pod_collect_to_vec(&ours))?;
        lines.push(table::count_beside(
            work.title,
            ours,
            PEER,
            compiler.instructions(&unchecked(work.wgsl)?)?,
            1.2,
        ));
    }
    Ok(lines)
}

/// It checks no index or divisor, bounds no loop, and leaves workgroup memory as it finds it.
fn unchecked(wgsl: &str) -> Result<Vec<u32>> {
    let mut module = naga::front::wgsl::parse_str(wgsl)?;
    module.entry_points[0].name = "rhi_main".into();
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    let options = spv::Options {
        lang_version: (1, 4),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..spv::Options::default()
    };
    Ok(spv::write_vec(&module, &validator.validate(&module)?, &options, None)?)
}

/// A device that only builds pipelines, of three storage buffers and one word of constants.
struct Compiler {
    device: ash::Device,
    set: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    instance: Instance,
}

impl Compiler {
    fn new(name: &str) -> Result<Option<Self>> {
        let instance = Instance::new()?;
        let (card, family) = instance.find(name)?;
        // SAFETY: `card` came from this instance.
        let extensions = unsafe { instance.raw.enumerate_device_extension_properties(card) }?;
        if !extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(properties::NAME)) {
            return Ok(None);
        }
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let mut storage = vk::PhysicalDeviceVulkan11Features::default()
            .storage_buffer16_bit_access(true)
            .uniform_and_storage_buffer16_bit_access(true);
        let mut halves = vk::PhysicalDeviceVulkan12Features::default().shader_float16(true);
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let names = [properties::NAME.as_ptr()];
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        let info = info.push_next(&mut storage).push_next(&mut halves).push_next(&mut statistics);
        // SAFETY: the family is the card's, and a feature that it lacks is an error.
        let device = unsafe { instance.raw.create_device(card, &info, None) }?;
        let mut this = Self { device, set: Default::default(), layout: Default::default(), instance };

        let stage = vk::ShaderStageFlags::COMPUTE;
        let buffer =
            vk::DescriptorSetLayoutBinding::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let bindings =
            [0, 1, 2].map(|binding| buffer.binding(binding).descriptor_count(1).stage_flags(stage));
        let constants = [vk::PushConstantRange::default().stage_flags(stage).size(4)];
        // SAFETY: every device has room for these.
        unsafe {
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            this.set = this.device.create_descriptor_set_layout(&set, None)?;
            let sets = [this.set];
            let layout =
                vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&constants);
            this.layout = this.device.create_pipeline_layout(&layout, None)?;
        }
        Ok(Some(this))
    }

    fn instructions(&self, spirv: &[u32]) -> Result<u64> {
        let Self { device, layout, instance, .. } = self;
        let queries = properties::Device::new(&instance.raw, device);
        // SAFETY: the module is valid and fits the layout. Each object is destroyed after its last use.
        let statistics = unsafe {
            let module =
                device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(spirv), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
            let infos = [info.stage(stage.module(module).name(c"rhi_main")).layout(*layout)];
            let pipelines = device.create_compute_pipelines(vk::PipelineCache::null(), &infos, None);
            device.destroy_shader_module(module, None);
            let pipeline = pipelines.map_err(|(_, code)| code)?[0];
            let first = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
            let statistics = queries.get_pipeline_executable_statistics(&first);
            device.destroy_pipeline(pipeline, None);
            statistics?
        };
        let count = statistics.iter().find(|statistic| {
            let name = statistic.name_as_c_str().map(|name| name.to_string_lossy().to_lowercase());
            matches!(name.as_deref(), Ok("instructions" | "instruction count"))
                && statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64
        });
        // SAFETY: the format says that this field is set.
        count
            .map(|statistic| unsafe { statistic.value.u64 })
            .context("the driver does not count instructions")
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        // SAFETY: no pipeline is left, and a null handle is ignored.
        unsafe {
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device.destroy_descriptor_set_layout(self.set, None);
            self.device.destroy_device(None);
        }
    }
}
