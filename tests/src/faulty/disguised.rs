//! The CPU backend under another identity, with a compiler that is installed or one that is not.

use std::sync::Arc;

use crossrhi::{AdapterInfo, HeapUsage, Registry, Result};
use rhi_core::backend::{
    AllocationRequest, Backend, Compiler, Language, NativeAdapter, NativeAllocation, NativeDevice,
    NativeKernel, NativeQueue, Options, Profile, QueueRequest, Toolchain, native_adapter,
};
use rhi_core::{KernelLayout, ensure, error};

use crate::{Stop, Verdict};

#[derive(Clone)]
pub(crate) struct Disguised {
    inner: Arc<dyn NativeAdapter>,
    info: AdapterInfo,
    compiler: MockCompiler,
}

struct DisguisedDevice(Box<dyn NativeDevice>, MockCompiler);

#[derive(Clone, Copy)]
struct MockCompiler {
    is_installed: bool,
}

impl Disguised {
    pub(crate) fn cpu(describe: impl FnOnce(&mut AdapterInfo), has_compiler: bool) -> Verdict<Self> {
        let cpu = Registry::new().with(crossrhi::cpu::Cpu).discover().adapters.pop();
        let inner = native_adapter(&cpu.ok_or_else(|| Stop::failed("there is no CPU adapter"))?);
        let mut info = inner.info().clone();
        describe(&mut info);
        Ok(Self { inner, info, compiler: MockCompiler { is_installed: has_compiler } })
    }
}

impl Backend for Disguised {
    fn name(&self) -> &'static str {
        self.info.backend
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        Ok(vec![Ok(Arc::new(self.clone()))])
    }
}

// SAFETY: the limits are the CPU's.
unsafe impl NativeAdapter for Disguised {
    fn info(&self) -> &AdapterInfo {
        &self.info
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        self.inner.heap_usage()
    }

    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>> {
        Ok(Box::new(DisguisedDevice(self.inner.open(options)?, self.compiler)))
    }
}

// SAFETY: the allocations are the CPU's.
unsafe impl NativeDevice for DisguisedDevice {
    fn profile(&self) -> Profile {
        Profile::default()
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        self.0.allocate(request)
    }

    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        self.0.create_queue(request)
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(&self.1)
    }
}

impl Toolchain for MockCompiler {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        Ok(Arc::new(*self))
    }

    unsafe fn load(
        &self,
        _: &[u8],
        _: &str,
        _: KernelLayout,
    ) -> Result<(KernelLayout, Box<dyn NativeKernel>)> {
        Err(error!(Unsupported, "a disguised device loads nothing"))
    }
}

impl Compiler for MockCompiler {
    fn language(&self) -> Language {
        Language::HostC
    }

    fn identity(&self) -> Result<String> {
        ensure!(self.is_installed, Unavailable, "the mock compiler is not installed");
        Ok("mock".into())
    }

    fn build(&self, source: &[u8]) -> Result<Vec<u8>> {
        self.identity().map(|_| source.to_vec())
    }
}
