//! CrossRHI, at the jobs that the CUDA rows have, and the HSA rows after them.

use anyhow::Result;
use crossrhi::cuda::{KernelDesc, Module};
use crossrhi::{Access, Buffer, CommandList, Device, Dispatch, Kernel, Stream};

use super::ours::{allocate, store};
use super::{ADD_ONE, AFFINE, BLOCK, Batch, before_launches};
use crate::race::Contender;

/// Records and submits each dispatch by itself, so that no graph helps.
pub struct Dispatches {
    kernel: Kernel,
    data: Buffer,
    list: CommandList,
    stream: Stream,
    batch: Batch,
    launched: u32,
}

impl Dispatches {
    pub fn new(device: &Device, batch: Batch) -> Result<Self> {
        let desc =
            KernelDesc::new("affine", [BLOCK, 1, 1]).slice(Access::ReadWrite).value::<u32>().value::<u32>();
        // SAFETY: the description fits the source, which checks its index against the slice.
        Self::of(unsafe { Module::load(device, AFFINE.as_bytes())?.kernel(&desc)? }, batch)
    }

    /// `kernel` is any backend's `affine`.
    pub fn of(kernel: Kernel, batch: Batch) -> Result<Self> {
        let device = &kernel.device().clone();
        let (data, list) = (allocate(device, 4 * BLOCK as usize)?, device.command_list());
        Ok(Self { kernel, data, list, stream: device.stream()?, batch, launched: 0 })
    }
}

impl Contender for Dispatches {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.launched = 0;
        store(data, &self.data)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        for _ in 0..self.batch.launches {
            self.list.clear();
            self.list
                .dispatch_with(&Dispatch::new(&self.kernel, [1; 3]).buffer(&self.data).constants(&ADD_ONE))?;
            let _fence = self.stream.submit(&self.list)?;
        }
        self.launched += self.batch.launches;
        if self.batch.waits {
            self.stream.wait_idle()?;
        }
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(before_launches(&self.data.to_vec()?, self.launched))
    }
}
