//! Modules, their kernels, and what a launch needs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::program::Instruction;
use crate::{Error, Fault, parse, run};

/// The byte that fills registers, local memory and shared memory before a kernel writes them.
pub const POISON: u8 = 0xCD;

/// The kernels of one PTX file.
#[derive(Debug)]
pub struct Module {
    kernels: BTreeMap<String, Arc<Kernel>>,
}

impl Module {
    /// Decodes PTX text.
    ///
    /// # Errors
    ///
    /// [`Error::Ptx`], with the line, for anything malformed or unknown.
    pub fn parse(ptx: &str) -> Result<Module, Error> {
        Self::parse_placing(ptx, |_| None)
    }

    /// As [`parse`](Self::parse). `place` may put each module variable in global memory, and gives its address there.
    /// The others must have initial values, and can only be read.
    ///
    /// # Errors
    ///
    /// As for `parse`.
    pub fn parse_placing(
        ptx: &str,
        mut place: impl FnMut(&ModuleVariable<'_>) -> Option<u64>,
    ) -> Result<Module, Error> {
        parse::module(ptx, &mut place).map(|kernels| Module { kernels })
    }

    /// Returns the `.entry` of this name.
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        self.kernels.get(name).cloned()
    }
}

/// A `.global` or `.const` variable of a module.
#[derive(Clone, Copy, Debug)]
pub struct ModuleVariable<'a> {
    /// As the text spells it.
    pub name: &'a str,
    /// A power of two.
    pub align: usize,
    /// In bytes.
    pub size: usize,
    /// Its first bytes. The rest are zeros.
    pub initial: &'a [u8],
}

/// A decoded `.entry`.
#[derive(Default)]
pub struct Kernel {
    pub(crate) name: String,
    pub(crate) params: Vec<Param>,
    pub(crate) max_threads: Option<u32>,
    pub(crate) required_block: Option<[u32; 3]>,
    pub(crate) static_shared_size: usize,
    pub(crate) dynamic_shared_start: usize,
    pub(crate) local_size: usize,
    /// The read-only module variables that the code names.
    pub(crate) tables: Vec<u8>,
    /// What a thread's registers hold at its start. Each literal in the code has one.
    pub(crate) registers: Vec<u64>,
    /// Ends with an unconditional exit.
    pub(crate) code: Vec<Instruction>,
}

impl Kernel {
    /// Where each parameter lies in [`Launch::params`], in declaration order.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// The bytes of shared memory that the kernel declares itself.
    pub fn static_shared_size(&self) -> usize {
        self.static_shared_size
    }

    /// The most threads that a block may have: 1024, or fewer if the kernel has launch bounds.
    pub fn max_threads(&self) -> u32 {
        self.max_threads.unwrap_or(u32::MAX).min(1024)
    }

    /// Runs the whole grid on the calling thread. The same launch and memory give the same result.
    /// Returns how much work that was: a step for each thread, and for each jump backwards.
    ///
    /// # Errors
    ///
    /// The first [`Fault`] of any thread, or [`Fault::Other`] if the launch does not suit the kernel.
    pub fn run(&self, launch: &Launch<'_>, memory: &mut dyn Memory) -> Result<u64, Fault> {
        run::grid(self, launch, memory)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("params", &self.params)
            .finish_non_exhaustive()
    }
}

/// The place of one parameter in the parameter block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// Bytes from the start of the block.
    pub offset: usize,
    /// The parameter's size in bytes.
    pub size: usize,
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Bytes of shared memory for the kernel's `.extern .shared` array.
    pub dynamic_shared: usize,
    /// The parameter block. It must reach at least to the end of the last parameter.
    pub params: &'a [u8],
    /// Picks the order of blocks and threads.
    pub seed: u64,
}

/// Global memory. An access is at most 32 bytes, and already checked to be aligned to its size.
///
/// An atomic instruction is a read and then a write, with no other access of the launch between them.
pub trait Memory {
    /// Fills `bytes` from `address`, or returns the fault that ends the launch.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault>;

    /// Stores `bytes` at `address`, or returns the fault that ends the launch.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault>;
}
