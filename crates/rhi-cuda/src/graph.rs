//! A list that is submitted again, as a CUDA graph.
//!
//! It is built node by node, since capturing a stream restricts what other threads may call.

use std::sync::Arc;
use std::{mem, ptr};

use parking_lot::Mutex;
use rhi_core::backend::{Command, Piece, Program};
use rhi_core::{Result, error};

use crate::capture::RelaxedCapture;
use crate::context::Context;
use crate::driver::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode,
    CUstream, Handle, call,
};
use crate::lower::{Copy, Memset, Operation, lower};
use crate::memory::Block;
use crate::transfer::TransferKernels;

pub(crate) struct Graph {
    /// Unlike the driver's other objects, a graph is not thread-safe.
    executable: Mutex<Handle<CUgraphExec>>,
    _tables: Vec<Piece<Block>>,
    _kernels: Option<Arc<TransferKernels>>,
    context: Arc<Context>,
}

/// A graph under construction. The commands between two barriers become nodes that may run at once.
struct Builder<'a> {
    raw: CUgraph,
    /// What the nodes since the last barrier come after: one node, or none at the start.
    before: Option<CUgraphNode>,
    recent: Vec<CUgraphNode>,
    tables: Vec<Piece<Block>>,
    context: &'a Context,
}

impl Graph {
    /// `None` if the program is better off in a stream, or the driver refuses the graph. The context is current.
    pub(crate) fn build(
        context: &Arc<Context>,
        kernels: Option<&Arc<TransferKernels>>,
        program: &Program,
    ) -> Option<Self> {
        // One command launches quicker by itself. Scopes need events of each submission's own, no
        // node prefetches, and the application's commands are given to a stream.
        let fits = |command: &Command| {
            !matches!(command, Command::BeginScope(_) | Command::Prefetch { .. } | Command::Native(_))
        };
        if program.commands().len() < 2 || !program.commands().iter().all(fits) {
            return None;
        }
        let build = || {
            let (_relaxed, mut builder) = (RelaxedCapture::new(context.driver), Builder::new(context)?);
            lower(context, kernels.map(Arc::as_ref), program, &mut |operation| builder.add(operation))?;
            let tables = mem::take(&mut builder.tables);
            builder.instantiate().map(|executable| (executable, tables))
        };
        let (executable, tables) =
            build().inspect_err(|error| tracing::debug!("a list stays out of a graph: {error}")).ok()?;
        Some(Self {
            executable: Mutex::new(Handle(executable)),
            _tables: tables,
            _kernels: kernels.cloned(),
            context: context.clone(),
        })
    }

    /// # Safety
    /// The context is current, `stream` is one of its streams, and the program's resources are alive.
    pub(crate) unsafe fn launch(&self, stream: CUstream) -> Result<()> {
        let executable = self.executable.lock();
        // SAFETY: the caller vouches for the rest, and the lock for the graph.
        unsafe { call!(self.context.driver, cuGraphLaunch(executable.0, stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let executable = self.executable.get_mut().0;
        // SAFETY: a program is not dropped while it is in flight.
        self.context.release(|driver| unsafe { call!(driver, cuGraphExecDestroy(executable)) });
    }
}

impl<'a> Builder<'a> {
    fn new(context: &'a Context) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(context.driver, cuGraphCreate(&mut raw, 0))? };
        Ok(Self { raw, before: None, recent: Vec::new(), tables: Vec::new(), context })
    }

    fn add(&mut self, operation: Operation<'_>) -> Result<()> {
        let (driver, graph, context, mut node) =
            (self.context.driver, self.raw, self.context.raw(), ptr::null_mut());
        let (after, count) = self.before.as_ref().map_or((ptr::null(), 0), |node| (ptr::from_ref(node), 1));
        // SAFETY: the nodes are this graph's, and the driver copies the parameters before it returns.
        unsafe {
            match operation {
                Operation::Barrier | Operation::Mark | Operation::Prefetch { .. } => return self.join(),
                Operation::Native(_) => return Err(error!(Unsupported, "no node holds a native command")),
                Operation::Scatter(kernels, table) => {
                    let (mut launch, table) = kernels.scatter(table)?;
                    self.tables.push(table);
                    return self.add(Operation::Launch(&mut launch));
                }
                Operation::Copy(copy) => call!(
                    driver,
                    cuGraphAddMemcpyNode(&mut node, graph, after, count, &as_3d(&copy), context)
                )?,
                Operation::Memset(Memset { address, value, element_size, width, height, pitch }) => {
                    let set = CUDA_MEMSET_NODE_PARAMS {
                        dst: address,
                        pitch,
                        value,
                        elementSize: element_size,
                        width,
                        height,
                    };
                    call!(driver, cuGraphAddMemsetNode(&mut node, graph, after, count, &set, context))?;
                }
                Operation::Launch(launch) => {
                    // Zeros are null pointers and numbers.
                    let mut kernel = CUDA_KERNEL_NODE_PARAMS {
                        func: launch.function,
                        sharedMemBytes: launch.workgroup_memory,
                        ..mem::zeroed()
                    };
                    [kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ] = launch.grid;
                    [kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ] = launch.block;
                    launch.with_extra(|extra| {
                        kernel.extra = extra;
                        call!(driver, cuGraphAddKernelNode_v2(&mut node, graph, after, count, &kernel))
                    })?;
                }
            }
        }
        self.recent.push(node);
        Ok(())
    }

    /// Puts all later nodes after the earlier ones.
    fn join(&mut self) -> Result<()> {
        let Some(mut node) = self.recent.last().copied() else { return Ok(()) };
        if self.recent.len() > 1 {
            // SAFETY: the nodes are this graph's, each once.
            unsafe {
                call!(
                    self.context.driver,
                    cuGraphAddEmptyNode(&mut node, self.raw, self.recent.as_ptr(), self.recent.len())
                )?
            };
        }
        self.before = Some(node);
        self.recent.clear();
        Ok(())
    }

    fn instantiate(self) -> Result<CUgraphExec> {
        let mut executable = ptr::null_mut();
        // SAFETY: the pointer is to a local. The executable does not need the graph afterwards.
        unsafe { call!(self.context.driver, cuGraphInstantiateWithFlags(&mut executable, self.raw, 0))? };
        Ok(executable)
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else knows the graph.
        self.context.release(|driver| unsafe { call!(driver, cuGraphDestroy(self.raw)) });
    }
}

fn as_3d(copy: &Copy) -> CUDA_MEMCPY3D {
    let plane = copy.as_2d();
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: plane.srcMemoryType,
        srcHost: plane.srcHost,
        srcDevice: plane.srcDevice,
        srcArray: ptr::null_mut(),
        reserved0: ptr::null_mut(),
        srcPitch: plane.srcPitch,
        srcHeight: plane.Height,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: plane.dstMemoryType,
        dstHost: plane.dstHost,
        dstDevice: plane.dstDevice,
        dstArray: ptr::null_mut(),
        reserved1: ptr::null_mut(),
        dstPitch: plane.dstPitch,
        dstHeight: plane.Height,
        WidthInBytes: plane.WidthInBytes,
        Height: plane.Height,
        Depth: 1,
    }
}
