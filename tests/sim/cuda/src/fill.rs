//! Fills, linear and 2D.

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use sim_model::race::Touch;

use crate::driver::Driver;
use crate::error::{Result, require};
use crate::export::export;
use crate::memory::Memory;
use crate::region::{Region, Shape, Side};
use crate::work::Work;

#[derive(Clone)]
pub(crate) struct Fill {
    pub(crate) dst: Region,
    element: Vec<u8>,
}

/// The height and the pitch of a 2D fill.
type Rows = Option<(usize, usize)>;

impl Fill {
    /// Checks a fill of `count` elements a row, by `card`.
    pub(crate) fn new(
        driver: &mut Driver,
        card: usize,
        dst: u64,
        element: &[u8],
        count: usize,
        rows: Rows,
    ) -> Result<Self> {
        let (size, width) = (element.len(), count.saturating_mul(element.len()));
        require!(dst.is_multiple_of(size as u64), Alignment, "{dst:#x} is not a multiple of {size}");
        let shape = match rows {
            Some((height, pitch)) => {
                require!(
                    pitch.is_multiple_of(size),
                    Alignment,
                    "the pitch ({pitch}) is not a multiple of {size}"
                );
                Shape::pitched(width, height, pitch)?
            }
            None => Shape::line(width),
        };
        let dst = driver.region(card, Side::Device, dst, shape)?;
        dst.allocation.iter().try_for_each(|id| driver.require_reach(card, &driver.memory.live[id]))?;
        Ok(Self { dst, element: element.to_vec() })
    }

    pub(crate) fn run(&self, memory: &mut Memory, touches: &mut Vec<Touch>) -> Result {
        let Shape { width, height, .. } = self.dst.shape;
        let block = self.element.repeat(width.min(4096) / self.element.len());
        for row in 0..height {
            // SAFETY: the row was checked against an allocation that is still live.
            let row = unsafe { std::slice::from_raw_parts_mut(self.dst.open(memory, row, true)?, width) };
            row.chunks_mut(block.len()).for_each(|part| part.copy_from_slice(&block[..part.len()]));
        }
        self.dst.touch(true, touches);
        Ok(())
    }
}

impl Driver {
    /// A fill on `stream`. With none it uses the legacy stream, and the host waits only for host memory.
    fn fill(
        &mut self,
        dst: u64,
        element: &[u8],
        count: usize,
        rows: Rows,
        stream: Option<CUstream>,
    ) -> Result {
        let route = self.own_route(stream.unwrap_or(std::ptr::null_mut()))?;
        let fill = Fill::new(self, route.card, dst, element, count, rows)?;
        let waits =
            stream.is_none() && fill.dst.allocation.is_some_and(|id| !self.memory.live[&id].is_device());
        self.submit(route, Work::Fill(fill))?;
        if waits { self.synchronise(route) } else { Ok(()) }
    }
}

macro_rules! fills {
    ($element:ty, $synchronous:ident, $linear:ident, $pitched:ident) => {
        export! {
            fn $synchronous(driver, dst: CUdeviceptr, value: $element, count: usize) {
                driver.fill(dst, &value.to_le_bytes(), count, None, None)
            }

            fn $linear(driver, dst: CUdeviceptr, value: $element, count: usize, stream: CUstream) {
                driver.fill(dst, &value.to_le_bytes(), count, None, Some(stream))
            }

            fn $pitched(
                driver,
                dst: CUdeviceptr,
                pitch: usize,
                value: $element,
                count: usize,
                height: usize,
                stream: CUstream,
            ) {
                driver.fill(dst, &value.to_le_bytes(), count, Some((height, pitch)), Some(stream))
            }
        }
    };
}

fills!(u8, cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8Async);
fills!(u16, cuMemsetD16_v2, cuMemsetD16Async, cuMemsetD2D16Async);
fills!(u32, cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D32Async);
