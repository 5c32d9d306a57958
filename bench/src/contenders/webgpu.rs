//! wgpu, with its debugging flags off. It uploads in both of the ways that its documentation offers:
//! `Queue::write_buffer`, and a `StagingBelt`, which reuses its memory.

use std::sync::mpsc;

use anyhow::{Context, Result};
use pollster::block_on;
use wgpu::util::StagingBelt;
use wgpu::{Buffer, BufferSize, BufferUsages, CommandEncoder};

use super::Scatter;
use crate::race::Contender;

#[derive(Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl Gpu {
    pub fn open(name: &str) -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapters = block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
        let adapter = adapters.iter().find(|adapter| adapter.get_info().name == name);
        let adapter = adapter.with_context(|| format!("wgpu does not offer {name}"))?;
        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor::default()))?;
        Ok(Self { device, queue })
    }

    pub fn buffer(&self, bytes: usize, usage: BufferUsages) -> Buffer {
        let usage = usage | BufferUsages::COPY_DST;
        let desc =
            wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation: false };
        self.device.create_buffer(&desc)
    }

    pub fn storage(&self, bytes: usize) -> Buffer {
        self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    pub fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    /// Submits `encoder`, after what the queue has gathered, and waits.
    pub fn finish(&self, encoder: Option<CommandEncoder>) -> Result<()> {
        self.queue.submit(encoder.map(CommandEncoder::finish));
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }

    pub fn store(&self, data: &[u8], dst: &Buffer) -> Result<()> {
        self.queue.write_buffer(dst, 0, data);
        self.finish(None)
    }

    fn read(&self, src: &Buffer, staging: &Buffer, dst: &mut [u8]) -> Result<()> {
        let mut encoder = self.encoder();
        encoder.copy_buffer_to_buffer(src, 0, staging, 0, src.size());
        self.finish_into(encoder, staging, dst)
    }

    /// Submits `encoder`, which fills `staging`, and copies that to `dst`.
    pub fn finish_into(&self, encoder: CommandEncoder, staging: &Buffer, dst: &mut [u8]) -> Result<()> {
        let (sender, mapped) = mpsc::channel();
        encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, .., move |result| {
            // The receiver is only gone if the wait has failed, which is reported.
            let _ = sender.send(result);
        });
        self.finish(Some(encoder))?;
        mapped.try_recv()??;
        dst.copy_from_slice(&staging.get_mapped_range(..)?);
        staging.unmap();
        Ok(())
    }

    pub fn contents(&self, src: &Buffer) -> Result<Vec<u8>> {
        let mut bytes = vec![0; src.size() as usize];
        self.read(src, &self.buffer(bytes.len(), BufferUsages::MAP_READ), &mut bytes)?;
        Ok(bytes)
    }
}

pub struct Upload {
    gpu: Gpu,
    dst: Buffer,
    scatter: Scatter,
    belt: Option<StagingBelt>,
}

impl Upload {
    pub fn through_queue(gpu: &Gpu, piece: usize, count: usize) -> Self {
        let scatter = Scatter { piece, count };
        Self { gpu: gpu.clone(), dst: gpu.storage(scatter.buffer_size()), scatter, belt: None }
    }

    /// One chunk of the belt holds a whole submission.
    pub fn through_belt(gpu: &Gpu, piece: usize, count: usize) -> Self {
        let belt = StagingBelt::new(gpu.device.clone(), (piece * count) as u64);
        Self { belt: Some(belt), ..Self::through_queue(gpu, piece, count) }
    }
}

impl Contender for Upload {
    fn run(&mut self, data: &[u8]) -> Result<()> {
        let pieces = self.scatter.pieces(data);
        let Some(belt) = &mut self.belt else {
            pieces.for_each(|(offset, piece)| self.gpu.queue.write_buffer(&self.dst, offset, piece));
            return self.gpu.finish(None);
        };
        let size = BufferSize::new(self.scatter.piece as u64).context("a piece is empty")?;
        let mut encoder = self.gpu.encoder();
        for (offset, piece) in pieces {
            belt.write_buffer(&mut encoder, &self.dst, offset, size).copy_from_slice(piece);
        }
        belt.finish_and_recall_on_submit(&encoder);
        self.gpu.finish(Some(encoder))
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.scatter.gather(&self.gpu.contents(&self.dst)?))
    }
}

pub struct Readback {
    gpu: Gpu,
    src: Buffer,
    staging: Buffer,
    dst: Vec<u8>,
}

impl Readback {
    pub fn new(gpu: &Gpu, bytes: usize) -> Self {
        let (src, staging) = (gpu.storage(bytes), gpu.buffer(bytes, BufferUsages::MAP_READ));
        Self { gpu: gpu.clone(), src, staging, dst: vec![0; bytes] }
    }
}

impl Contender for Readback {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.gpu.store(data, &self.src)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        self.gpu.read(&self.src, &self.staging, &mut self.dst)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.dst.clone())
    }
}

pub struct Submit {
    gpu: Gpu,
    src: Buffer,
    dst: Buffer,
    scatter: Scatter,
}

impl Submit {
    pub fn new(gpu: &Gpu, scatter: Scatter) -> Self {
        let [src, dst] = [(); 2].map(|()| gpu.storage(scatter.buffer_size()));
        Self { gpu: gpu.clone(), src, dst, scatter }
    }
}

impl Contender for Submit {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.gpu.store(&self.scatter.spread(data), &self.src)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let mut encoder = self.gpu.encoder();
        for offset in self.scatter.offsets() {
            encoder.copy_buffer_to_buffer(&self.src, offset, &self.dst, offset, self.scatter.piece as u64);
        }
        self.gpu.finish(Some(encoder))
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.scatter.gather(&self.gpu.contents(&self.dst)?))
    }
}
