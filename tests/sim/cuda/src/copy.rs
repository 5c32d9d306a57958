//! Copies, linear and 2D, and when each of them makes the host wait.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUcontext, CUdeviceptr, CUmemorytype, CUresult, CUstream};
use sim_model::race::Touch;

use crate::device::PITCH_ALIGNMENT;
use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null};
use crate::memory::Memory;
use crate::region::{Region, Shape, Side};
use crate::stream::Route;
use crate::work::Work;

#[derive(Clone)]
pub(crate) struct Transfer {
    pub(crate) dst: Region,
    pub(crate) src: Region,
    /// The rows of a pageable source, as they were at the call.
    staged: Option<Arc<Vec<u8>>>,
}

impl Transfer {
    pub(crate) fn new(dst: Region, src: Region) -> Result<Self> {
        require!(!dst.overlaps(&src), Overlap, "the source and the destination overlap");
        Ok(Self { dst, src, staged: None })
    }

    fn stage(&mut self) {
        let Shape { width, height, .. } = self.src.shape;
        let mut bytes = Vec::with_capacity(width * height);
        for row in 0..height {
            // SAFETY: the program named these pageable bytes as the source, and its call has not returned.
            bytes.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.src.row(row).start as *const u8, width)
            });
        }
        self.staged = Some(Arc::new(bytes));
    }

    pub(crate) fn run(&self, memory: &mut Memory, touches: &mut Vec<Touch>) -> Result {
        let Shape { width, height, .. } = self.dst.shape;
        for row in 0..height {
            let src = match &self.staged {
                Some(bytes) => bytes[row * width..].as_ptr(),
                None => self.src.open(memory, row, false)?,
            };
            // SAFETY: both rows were checked against memory that is still live, or is the program's own.
            unsafe { self.dst.open(memory, row, true)?.copy_from(src, width) };
        }
        self.src.touch(false, touches);
        self.dst.touch(true, touches);
        Ok(())
    }
}

/// One end of a 2D or 3D copy, as the program describes it.
pub(crate) struct End {
    /// A `CUmemorytype`, or whatever number the program put there.
    pub(crate) kind: u32,
    pub(crate) host: u64,
    pub(crate) device: u64,
    pub(crate) x: usize,
    pub(crate) y: usize,
    pub(crate) pitch: usize,
}

/// Reads the two ends, destination first, from a pointer to either structure. It makes no reference to the
/// structure, whose enums may hold any number.
macro_rules! ends {
    ($copy:expr) => {
        [
            $crate::copy::End {
                kind: (&raw const (*$copy).dstMemoryType).cast::<u32>().read(),
                host: (*$copy).dstHost as u64,
                device: (*$copy).dstDevice,
                x: (*$copy).dstXInBytes,
                y: (*$copy).dstY,
                pitch: (*$copy).dstPitch,
            },
            $crate::copy::End {
                kind: (&raw const (*$copy).srcMemoryType).cast::<u32>().read(),
                host: (*$copy).srcHost as u64,
                device: (*$copy).srcDevice,
                x: (*$copy).srcXInBytes,
                y: (*$copy).srcY,
                pitch: (*$copy).srcPitch,
            },
        ]
    };
}
pub(crate) use ends;

impl End {
    pub(crate) fn region(&self, driver: &Driver, card: usize, width: usize, height: usize) -> Result<Region> {
        let Self { kind, x, y, pitch, .. } = *self;
        require!(kind != CUmemorytype::CU_MEMORYTYPE_ARRAY as u32, Unsupported, "arrays are not simulated");
        let (side, base) = match kind {
            _ if kind == CUmemorytype::CU_MEMORYTYPE_HOST as u32 => (Side::Host, self.host),
            _ if kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 => (Side::Device, self.device),
            _ if kind == CUmemorytype::CU_MEMORYTYPE_UNIFIED as u32 => (Side::Unified, self.device),
            _ => return Err(Misuse::Argument.because(format!("there is no memory type {kind}"))),
        };
        // A single row need not have a pitch.
        let shape = if pitch == 0 && height == 1 && y == 0 {
            Shape::line(width)
        } else {
            require!(
                x <= pitch.saturating_sub(width),
                Range,
                "x ({x}) and the width ({width}) pass the pitch ({pitch})"
            );
            Shape::pitched(width, height, pitch)?
        };
        driver.region(
            card,
            side,
            base.saturating_add(y.saturating_mul(pitch).saturating_add(x) as u64),
            shape,
        )
    }
}

impl Driver {
    /// The card whose device memory holds a region.
    fn home(&self, region: &Region) -> Option<usize> {
        self.memory.live.get(&region.allocation?).filter(|found| found.is_device()).map(|found| found.card)
    }

    fn line(&self, route: Route, dst: (Side, u64), src: (Side, u64), size: usize) -> Result<Transfer> {
        let region = |(side, address)| self.region(route.card, side, address, Shape::line(size));
        Transfer::new(region(dst)?, region(src)?)
    }

    /// Submits a copy. The host waits only where CUDA says that it does, or for a pageable destination.
    fn start(&mut self, route: Route, mut copy: Transfer, synchronous: bool) -> Result {
        let (dst, src) = (copy.dst, copy.src);
        let pageable_source = src.allocation.is_none();
        let pinned = synchronous && (dst.host || (src.host && !pageable_source));
        let waits = pinned || (dst.host && src.host) || dst.allocation.is_none();
        if pageable_source && !waits {
            if synchronous {
                self.synchronise(route)?;
            }
            copy.stage();
        }
        self.submit(route, Work::Copy(copy))?;
        if waits { self.synchronise(route) } else { Ok(()) }
    }

    /// A linear copy on `stream`, or a synchronous one if there is none.
    fn copy(&mut self, dst: (Side, u64), src: (Side, u64), size: usize, stream: Option<CUstream>) -> Result {
        let route = self.route(stream.unwrap_or(null_mut()))?;
        self.start(route, self.line(route, dst, src, size)?, stream.is_none())
    }

    /// A 2D copy. `description` must be null or readable.
    unsafe fn copy_2d(&mut self, description: *const CUDA_MEMCPY2D, stream: Option<CUstream>) -> Result {
        let route = self.route(stream.unwrap_or(null_mut()))?;
        not_null(description)?;
        // SAFETY: the caller's promise, and the check above.
        let (ends, width, height) =
            unsafe { (ends!(description), (*description).WidthInBytes, (*description).Height) };
        let [dst, src] = ends.map(|end| end.region(self, route.card, width, height));
        let copy = Transfer::new(dst?, src?)?;
        // Inside one card, only allocated pitches are sure to work. Trying another is no misuse.
        let odd = [copy.dst, copy.src].iter().any(|end| !end.shape.pitch.is_multiple_of(PITCH_ALIGNMENT));
        if odd && height > 1 && self.home(&copy.dst).is_some_and(|card| self.home(&copy.src) == Some(card)) {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        self.start(route, copy, stream.is_none())
    }
}

export! {
    fn cuMemcpy(driver, dst: CUdeviceptr, src: CUdeviceptr, size: usize) {
        driver.copy((Side::Unified, dst), (Side::Unified, src), size, None)
    }

    fn cuMemcpyAsync(driver, dst: CUdeviceptr, src: CUdeviceptr, size: usize, stream: CUstream) {
        driver.copy((Side::Unified, dst), (Side::Unified, src), size, Some(stream))
    }

    fn cuMemcpyHtoD_v2(driver, dst: CUdeviceptr, src: *const c_void, size: usize) {
        driver.copy((Side::Device, dst), (Side::Host, src as u64), size, None)
    }

    fn cuMemcpyHtoDAsync_v2(driver, dst: CUdeviceptr, src: *const c_void, size: usize, stream: CUstream) {
        driver.copy((Side::Device, dst), (Side::Host, src as u64), size, Some(stream))
    }

    fn cuMemcpyDtoH_v2(driver, dst: *mut c_void, src: CUdeviceptr, size: usize) {
        driver.copy((Side::Host, dst as u64), (Side::Device, src), size, None)
    }

    fn cuMemcpyDtoHAsync_v2(driver, dst: *mut c_void, src: CUdeviceptr, size: usize, stream: CUstream) {
        driver.copy((Side::Host, dst as u64), (Side::Device, src), size, Some(stream))
    }

    fn cuMemcpyDtoD_v2(driver, dst: CUdeviceptr, src: CUdeviceptr, size: usize) {
        driver.copy((Side::Device, dst), (Side::Device, src), size, None)
    }

    fn cuMemcpyDtoDAsync_v2(driver, dst: CUdeviceptr, src: CUdeviceptr, size: usize, stream: CUstream) {
        driver.copy((Side::Device, dst), (Side::Device, src), size, Some(stream))
    }

    fn cuMemcpy2D_v2(driver, description: *const CUDA_MEMCPY2D) {
        driver.copy_2d(description, None)
    }

    fn cuMemcpy2DAsync_v2(driver, description: *const CUDA_MEMCPY2D, stream: CUstream) {
        driver.copy_2d(description, Some(stream))
    }

    fn cuMemcpyPeerAsync(
        driver,
        dst: CUdeviceptr,
        dst_context: CUcontext,
        src: CUdeviceptr,
        src_context: CUcontext,
        size: usize,
        stream: CUstream,
    ) {
        let route = driver.route(stream)?;
        let copy = driver.line(route, (Side::Device, dst), (Side::Device, src), size)?;
        for (region, context, end) in
            [(copy.dst, dst_context, "destination"), (copy.src, src_context, "source")]
        {
            let named = driver.named(context)?;
            let owner = driver.home(&region).unwrap_or(named);
            require!(owner == named, Context, "the {end} is card {owner}'s memory, not card {named}'s");
        }
        driver.start(route, copy, false)
    }
}
