//! A small PTX interpreter, in which the simulated CUDA driver runs what NVRTC compiles.

mod error;
mod image;

use std::sync::Arc;

pub use error::{Error, Fault};
pub use image::{image_len, ptx_in_image};

/// A parsed module.
#[derive(Debug)]
pub struct Module(Vec<(String, Arc<Kernel>)>);
impl Module {
    /// Parses PTX.
    pub fn parse(_ptx: &str) -> Result<Module, Error> {
        Err(Error::Ptx { line: 1, message: "no directive is known yet".into() })
    }
    /// Finds an entry.
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        self.0.iter().find(|k| k.0 == name).map(|k| k.1.clone())
    }
}
/// An entry.
#[derive(Debug)]
pub struct Kernel(Vec<Param>, usize);
impl Kernel {
    /// Its parameters.
    pub fn params(&self) -> &[Param] {
        &self.0
    }
    /// Its static shared memory.
    pub fn static_shared_size(&self) -> usize {
        self.1
    }
    /// Runs it.
    pub fn run(&self, _launch: &Launch<'_>, _memory: &mut dyn Memory) -> Result<(), Fault> {
        Err(Fault::Other("no instruction is known yet".into()))
    }
}
/// A parameter's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// In bytes.
    pub offset: usize,
    /// In bytes.
    pub size: usize,
}
/// A launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks.
    pub grid: [u32; 3],
    /// Threads.
    pub block: [u32; 3],
    /// Bytes.
    pub dynamic_shared: usize,
    /// The parameter block.
    pub params: &'a [u8],
    /// Picks the order.
    pub seed: u64,
}
/// Global memory.
pub trait Memory {
    /// Reads.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault>;
    /// Writes.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault>;
}
