//! Long lists of dispatches on Vulkan, each of which adds 1 to the same words and so needs a barrier. The device's
//! time is not counted.

use anyhow::{Context, Result};
use crossrhi::{Buffer, CommandList, Kernel, Stream};

use super::webgpu::Gpu;
use super::{before_launches, ours};
use crate::race::Contender;

pub const WORDS: usize = 8;
const ADD_ONE: &str = "
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) index: u32) { words[index] += 1; }";

#[derive(Clone, Copy, PartialEq)]
pub enum Timed {
    Everything,
    FirstSubmission,
    SecondSubmission,
}

pub struct Ours {
    kernel: Kernel,
    words: Buffer,
    list: CommandList,
    stream: Stream,
    count: u32,
    timed: Timed,
}

impl Ours {
    pub fn new(count: u32, timed: Timed) -> Result<Self> {
        let device = crossrhi::open("vulkan")?;
        let (kernel, words) =
            (crossrhi::compile(&device, ADD_ONE, "main")?, ours::allocate(&device, 4 * WORDS)?);
        Ok(Self { kernel, words, list: device.command_list(), stream: device.stream()?, count, timed })
    }

    fn record(&mut self) -> Result<()> {
        self.list.clear();
        Ok((0..self.count)
            .try_for_each(|_| self.list.dispatch(&self.kernel, &[self.words.slice(..)], &[], [1; 3]))?)
    }
}

impl Contender for Ours {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        if self.timed != Timed::Everything {
            self.record()?;
        }
        if self.timed == Timed::SecondSubmission {
            self.stream.submit(&self.list)?.wait()?;
        }
        ours::store(data, &self.words)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        if self.timed == Timed::Everything {
            self.record()?;
        }
        Ok(self.stream.submit(&self.list).map(drop)?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(before_launches(&self.words.to_vec()?, self.count))
    }
}

/// Timed up to the finished command buffer, without its submission.
pub struct Wgpu {
    gpu: Gpu,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    words: wgpu::Buffer,
    count: u32,
    finished: Option<wgpu::CommandBuffer>,
}

impl Wgpu {
    pub fn new(gpu: &Gpu, count: u32) -> Self {
        let source = wgpu::ShaderSource::Wgsl(ADD_ONE.into());
        let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let words = gpu.storage(4 * WORDS);
        let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: words.as_entire_binding() }],
        });
        Self { gpu: gpu.clone(), pipeline, group, words, count, finished: None }
    }
}

impl Contender for Wgpu {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.gpu.store(data, &self.words)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let mut encoder = self.gpu.encoder();
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        (0..self.count).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
        drop(pass);
        self.finished = Some(encoder.finish());
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        self.gpu.queue.submit([self.finished.take().context("nothing was recorded")?]);
        Ok(before_launches(&self.gpu.contents(&self.words)?, self.count))
    }
}
