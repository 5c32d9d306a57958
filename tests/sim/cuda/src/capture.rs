//! What a stream capture forbids meanwhile. No work can be captured, so every capture gives an empty graph.

use std::ptr;

use cudarc::driver::sys::{CUgraph, CUresult, CUstream, CUstreamCaptureMode};

use crate::driver::{Driver, thread_id};
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::graph::Graph;

const GLOBAL: u32 = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL as u32;
const RELAXED: u32 = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;

/// Parts of the names of the "potentially unsafe" calls. CUDA names only allocation, so these are all that take or
/// give back memory, poll or wait.
const UNSAFE: [&str; 16] = [
    "cuMemAlloc",
    "cuMemHostAlloc",
    "cuMemFree",
    "egister",
    "cuMemCreate",
    "cuMemRelease",
    "cuMemMap",
    "cuMemUnmap",
    "cuModuleLoad",
    "cuModuleUnload",
    "cuGraphInstantiate",
    "cuGraphExecDestroy",
    "PrimaryCtxRe",
    "Query",
    "Synchronize",
    "ElapsedTime",
];

pub(crate) struct Capture {
    stream: usize,
    thread: u64,
    mode: u32,
    is_ruined: bool,
}

impl Driver {
    /// Fails the present call if a capture forbids it, which ruins that capture.
    pub(crate) fn respect_captures(&mut self) -> Result {
        if self.captures.is_empty() || !UNSAFE.iter().any(|part| self.call.contains(part)) {
            return Ok(());
        }
        let (own, mut outcome) = (self.thread().capture_mode, Ok(()));
        for capture in &mut self.captures {
            let forbids = match capture.thread == thread_id() {
                true => own != RELAXED && capture.mode != RELAXED,
                false => own == GLOBAL && capture.mode == GLOBAL,
            };
            if forbids {
                capture.is_ruined = true;
                outcome = Err(Misuse::Capture.because("a stream is being captured"));
            }
        }
        outcome
    }

    pub(crate) fn is_captured(&self, stream: usize) -> bool {
        self.captures.iter().any(|capture| capture.stream == stream)
    }
}

export! {
    fn cuThreadExchangeStreamCaptureMode(driver, mode: *mut CUstreamCaptureMode) {
        not_null(mode)?;
        let new = mode.cast::<u32>().read_unaligned();
        require!(new <= RELAXED, Argument, "there is no capture mode {new}");
        put(mode.cast(), std::mem::replace(&mut driver.thread().capture_mode, new))
    }

    fn cuStreamBeginCapture_v2(driver, stream: CUstream, mode: CUstreamCaptureMode) {
        require!(mode <= RELAXED, Argument, "there is no capture mode {mode}");
        let stream = driver.own_route(stream)?.stream;
        let stream = stream.ok_or_else(|| Misuse::Capture.because("the legacy stream cannot be captured"))?;
        driver.captures.push(Capture { stream, thread: thread_id(), mode, is_ruined: false });
        Ok(())
    }

    fn cuStreamEndCapture(driver, stream: CUstream, out: *mut CUgraph) {
        put(out, ptr::null_mut())?;
        let may_end = |capture: &Capture| capture.mode == RELAXED || capture.thread == thread_id();
        let index = driver.captures.iter().position(|capture| capture.stream == stream as usize && may_end(capture));
        let index = index.ok_or_else(|| Misuse::Capture.because("this thread is not capturing the stream"))?;
        if driver.captures.remove(index).is_ruined {
            return Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into());
        }
        put(out, driver.graphs.insert(Graph::default()) as CUgraph)
    }
}
