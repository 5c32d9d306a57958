//! A chain of operations, as a compute engine submits them: each reads the last result and writes the next.

use anyhow::Result;
use crossrhi::{Buffer, CommandList, Kernel, Stream};

use super::before_launches;
use super::ours::{allocate, store};
use crate::race::Contender;

const ADD_ONE: &str = "
    @group(0) @binding(0) var<storage> src: array<vec4u>;
    @group(0) @binding(1) var<storage, read_write> dst: array<vec4u>;
    @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { dst[id.x] = src[id.x] + 1; }";
/// The bytes that one workgroup writes.
const GROUP_BYTES: u64 = 256 * 16;

pub struct Chain {
    kernel: Kernel,
    last: Buffer,
    /// Where the next result goes. With none, each gets a new buffer.
    spare: Option<Buffer>,
    list: CommandList,
    stream: Stream,
    operations: u32,
    /// The most bytes that the device has held in buffers and in its cache, after any operation.
    pub peak: u64,
}

impl Chain {
    /// Each result is a new buffer, and the last one is dropped.
    pub fn of_temporaries(selector: &str, bytes: usize, operations: u32) -> Result<Self> {
        let device = crossrhi::open(selector)?;
        let (kernel, last) = (crossrhi::compile(&device, ADD_ONE, "main")?, allocate(&device, bytes)?);
        let (list, stream) = (device.command_list(), device.stream()?);
        Ok(Self { kernel, last, spare: None, list, stream, operations, peak: 0 })
    }

    /// Two buffers take turns.
    pub fn on_kept_buffers(selector: &str, bytes: usize, operations: u32) -> Result<Self> {
        let chain = Self::of_temporaries(selector, bytes, operations)?;
        Ok(Self { spare: Some(allocate(chain.last.device(), bytes)?), ..chain })
    }
}

impl Contender for Chain {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        store(data, &self.last)
    }

    fn run(&mut self, data: &[u8]) -> Result<()> {
        let (device, keeps) = (self.kernel.device(), self.spare.is_some());
        let groups = [(self.last.size() / GROUP_BYTES) as u32, 1, 1];
        for _ in 0..self.operations {
            let next = self.spare.take().map_or_else(|| allocate(device, data.len()), Ok)?;
            self.list.dispatch(&self.kernel, &[self.last.slice(..), next.slice(..)], &[], groups)?;
            self.stream.submit(&self.list)?;
            self.list.clear();
            self.spare = keeps.then_some(std::mem::replace(&mut self.last, next));
            let usage = device.memory_usage();
            self.peak = self.peak.max(usage.buffers + usage.cached);
        }
        Ok(self.stream.wait_idle()?)
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(before_launches(&self.last.to_vec()?, self.operations))
    }
}
