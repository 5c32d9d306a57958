//! A program's commands as operations that the driver has, for a stream or for a graph.

use std::ffi::c_void;
use std::ptr;

use rhi_core::backend::{
    Command, CopyTable, Gathered, Program, Region, Slot, Span, TransferLaunch, doubling_copies, downcast,
    gather_small_copies,
};
use rhi_core::{Result, error};

use crate::context::Context;
use crate::driver::{CUDA_MEMCPY2D, CUcontext, CUdevice, CUdeviceptr, CUmemorytype};
use crate::embed::Native;
use crate::kernel::{CudaKernel, Launch};
use crate::memory::{CudaAllocation, Kind, Sharing};
use crate::transfer::TransferKernels;

/// How much of an 8-byte fill is set in columns, which write half of every word at a time. The rest is
/// copied from that, in runs that double.
const MAX_COLUMNS: u64 = 32 << 10;
/// The pitches that `cuMemAllocPitch` chooses are multiples of this.
const PITCH_ALIGNMENT: usize = 512;

/// The memory that an operation names lives until its program has ended. None is empty.
pub(crate) enum Operation<'a> {
    Barrier,
    Copy(Copy),
    Memset(Memset),
    Launch(&'a mut Launch),
    /// Whoever runs it keeps the table's memory.
    Scatter(&'a TransferKernels, CopyTable<'a>),
    Prefetch {
        address: CUdeviceptr,
        len: usize,
        to: CUdevice,
    },
    /// The start or the end of a scope.
    Mark,
    Native(&'a Native),
}

/// Rows of bytes. The pitches are within the card's limit, or there is one row.
#[derive(Clone, Copy)]
pub(crate) struct Copy {
    pub(crate) src: Endpoint,
    pub(crate) dst: Endpoint,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

/// The source or the destination of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    pub(crate) address: CUdeviceptr,
    /// The host's address, if the copy is to treat this end as host memory. Otherwise null.
    pub(crate) host: *mut c_void,
    /// The context of device memory that peer access covers.
    pub(crate) context: Option<CUcontext>,
    pub(crate) pitch: usize,
}

/// `height` rows of `width` aligned elements of 1 or 4 bytes. Only those of 4 come in several rows.
pub(crate) struct Memset {
    pub(crate) address: CUdeviceptr,
    pub(crate) value: u32,
    pub(crate) element_size: u32,
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) pitch: usize,
}

/// Calls `emit` with the operations of `program`, in order.
pub(crate) fn lower(
    context: &Context,
    kernels: Option<&TransferKernels>,
    program: &Program,
    emit: &mut impl FnMut(Operation<'_>) -> Result<()>,
) -> Result<()> {
    let lowering = Lowering { context, kernels, program };
    let Some(kernels) = kernels else {
        return program.commands().iter().try_for_each(|command| lowering.command(command, emit));
    };
    gather_small_copies(
        program,
        |slot| lowering.allocation(slot).map(|allocation| allocation.address),
        |part| match part {
            Gathered::Command(command) => lowering.command(command, emit),
            Gathered::Table(table) => emit(Operation::Scatter(kernels, table)),
        },
    )
}

struct Lowering<'a> {
    context: &'a Context,
    kernels: Option<&'a TransferKernels>,
    program: &'a Program,
}

impl Lowering<'_> {
    fn allocation(&self, slot: Slot) -> Result<&CudaAllocation> {
        downcast(self.program.allocation(slot))
    }

    fn address(&self, span: &Span) -> Result<CUdeviceptr> {
        self.allocation(span.slot).map(|allocation| allocation.address + span.offset)
    }

    fn end(&self, slot: Slot, offset: u64, pitch: u64) -> Result<Endpoint> {
        self.allocation(slot).map(|allocation| Endpoint::new(allocation, pitch).after(offset as usize))
    }

    fn command(&self, command: &Command, emit: &mut impl FnMut(Operation<'_>) -> Result<()>) -> Result<()> {
        let program = self.program;
        match command {
            Command::Barrier => emit(Operation::Barrier),
            Command::BeginScope(_) | Command::EndScope => emit(Operation::Mark),
            Command::Copy { src, dst } => {
                let end = |span: &Span| self.end(span.slot, span.offset, span.len);
                emit(Operation::Copy(Copy::new(end(src)?, end(dst)?, dst.len, 1)))
            }
            Command::CopyRegion(index) => self.copy_box(program.regions(*index), emit),
            Command::Fill { dst, pattern, period } => self.fill(dst, *pattern, *period, emit),
            Command::Dispatch(dispatch) => {
                let kernel: &CudaKernel = downcast(program.kernel(dispatch))?;
                let bindings =
                    program.bindings(dispatch).iter().map(|span| Ok((self.address(span)?, span.len)));
                emit(Operation::Launch(&mut kernel.launch(
                    dispatch,
                    bindings,
                    program.constants(dispatch),
                )?))
            }
            Command::Prefetch { span, to } if self.allocation(span.slot)?.kind == Kind::Managed => {
                let to = CudaAllocation::location(self.context, *to);
                emit(Operation::Prefetch { address: self.address(span)?, len: span.len as usize, to })
            }
            Command::Prefetch { .. } => Ok(()),
            Command::Native(index) => emit(Operation::Native(downcast(program.native(*index))?)),
            other => Err(error!(Unsupported, "the CUDA backend cannot run {other:?}")),
        }
    }

    fn copy_box(
        &self,
        [src, dst]: &[(Slot, Region); 2],
        emit: &mut impl FnMut(Operation<'_>) -> Result<()>,
    ) -> Result<()> {
        let Region { width, height, depth, .. } = dst.1;
        // A call copies a plane, so a box that is deeper than it is high is cut across its slices.
        let plane = |index: u64| {
            let end = |(slot, region): &(Slot, Region)| match depth > height {
                true => self.end(*slot, region.offset_of([0, index, 0]), region.slice_pitch),
                false => self.end(*slot, region.offset_of([0, 0, index]), region.row_pitch),
            };
            Result::<_>::Ok(Copy::new(end(src)?, end(dst)?, width, height.max(depth)))
        };
        let (first, planes) = (plane(0)?, height.min(depth));
        let fits = first.src.pitch.max(first.dst.pitch) as u64 <= self.context.card.max_pitch;
        // The copy engines keep a plane of long rows to or from the host, which they move while kernels run.
        let crosses_bus = first.src.host.is_null() != first.dst.host.is_null();
        let suits_engine = planes == 1 && fits && crosses_bus && !TransferLaunch::is_narrow(&dst.1);
        if let Some(kernels) = self.kernels.filter(|_| !suits_engine) {
            let addresses = [self.allocation(src.0)?.address, self.allocation(dst.0)?.address];
            return emit(Operation::Launch(
                &mut kernels.launch(&TransferLaunch::copy(addresses, [src.1, dst.1]))?,
            ));
        }
        (0..planes).try_for_each(|index| match fits {
            true => emit(Operation::Copy(plane(index)?)),
            false => plane(index)?.rows().try_for_each(|row| emit(Operation::Copy(row))),
        })
    }

    fn fill(
        &self,
        dst: &Span,
        pattern: [u8; 8],
        period: u8,
        emit: &mut impl FnMut(Operation<'_>) -> Result<()>,
    ) -> Result<()> {
        let (start, seed) =
            (self.address(dst)?, if period == 8 { dst.len.min(MAX_COLUMNS) } else { dst.len });
        let memsets = || fill(start, seed, pattern, period);
        if let Some(kernels) = self.kernels.filter(|_| memsets().nth(1).is_some()) {
            return emit(Operation::Launch(
                &mut kernels.launch(&TransferLaunch::fill(start, dst.len, pattern))?,
            ));
        }
        memsets().try_for_each(|set| emit(Operation::Memset(set)))?;
        doubling_copies(seed, dst.len).try_for_each(|(offset, len)| {
            let at = |offset: u64| self.end(dst.slot, dst.offset + offset, len);
            emit(Operation::Barrier)?;
            emit(Operation::Copy(Copy::new(at(0)?, at(offset)?, len, 1)))
        })
    }
}

impl Endpoint {
    fn new(allocation: &CudaAllocation, pitch: u64) -> Self {
        let pinned = allocation.view.filter(|_| matches!(allocation.kind, Kind::Pinned { .. }));
        let is_plain = allocation.kind == Kind::Device && matches!(allocation.sharing, Sharing::PeerAccess);
        Self {
            address: allocation.address,
            host: pinned.map_or(ptr::null_mut(), |view| view.start.as_ptr().cast()),
            context: is_plain.then(|| allocation.context.raw()),
            pitch: pitch as usize,
        }
    }

    pub(crate) fn after(self, bytes: usize) -> Self {
        let host = if self.host.is_null() { self.host } else { self.host.wrapping_byte_add(bytes) };
        Self { address: self.address + bytes as u64, host, ..self }
    }

    fn memory_type(&self) -> CUmemorytype {
        if self.host.is_null() {
            CUmemorytype::CU_MEMORYTYPE_DEVICE
        } else {
            CUmemorytype::CU_MEMORYTYPE_HOST
        }
    }
}

impl Copy {
    fn new(src: Endpoint, dst: Endpoint, width: u64, height: u64) -> Self {
        Self { src, dst, width: width as usize, height: height as usize }
    }

    fn rows(self) -> impl Iterator<Item = Self> {
        self.interleaved(self.height)
    }

    /// The same bytes as at most 512 copies whose pitches the driver could have chosen. They are single rows if the
    /// pitches are such already, or would exceed `max_pitch`.
    pub(crate) fn with_aligned_pitches(self, max_pitch: u64) -> impl Iterator<Item = Self> {
        let alignment = 1 << (self.src.pitch | self.dst.pitch | PITCH_ALIGNMENT).trailing_zeros();
        let count = PITCH_ALIGNMENT / alignment;
        let helps = count > 1 && self.src.pitch.max(self.dst.pitch) as u64 <= max_pitch / count as u64;
        self.interleaved(if helps { count.min(self.height) } else { self.height })
    }

    /// The same bytes as `count` copies, each of which takes every `count`th row.
    fn interleaved(self, count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(move |first| {
            let height = (self.height - first).div_ceil(count);
            let [src, dst] = [self.src, self.dst].map(|end| Endpoint {
                pitch: if height > 1 { count * end.pitch } else { self.width },
                ..end.after(first * end.pitch)
            });
            Self { src, dst, height, ..self }
        })
    }

    pub(crate) fn as_2d(&self) -> CUDA_MEMCPY2D {
        CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: self.src.memory_type(),
            srcHost: self.src.host,
            srcDevice: self.src.address,
            srcArray: ptr::null_mut(),
            srcPitch: self.src.pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: self.dst.memory_type(),
            dstHost: self.dst.host,
            dstDevice: self.dst.address,
            dstArray: ptr::null_mut(),
            dstPitch: self.dst.pitch,
            WidthInBytes: self.width,
            Height: self.height,
        }
    }
}

/// Single bytes up to the first aligned word and after the last, and words between. The two halves of
/// an 8-byte pattern are columns with a pitch of 8.
fn fill(start: CUdeviceptr, len: u64, pattern: [u8; 8], period: u8) -> impl Iterator<Item = Memset> {
    let byte = move |offset: u64| pattern[(offset % 8) as usize];
    let bytes = move |offset: u64, count: u64| {
        let width = count as usize;
        Memset {
            address: start + offset,
            value: byte(offset).into(),
            element_size: 1,
            width,
            height: 1,
            pitch: width,
        }
    };
    let words = move |offset: u64, width: u64, height: u64, pitch: u64| Memset {
        address: start + offset,
        value: u32::from_ne_bytes([0, 1, 2, 3].map(|index| byte(offset + index))),
        element_size: 4,
        width: width as usize,
        height: height as usize,
        pitch: pitch as usize,
    };
    let head = (start.next_multiple_of(4) - start).min(len);
    let count = (len - head) / 4;
    let (ragged, body) = match period {
        1 => ([0..0, 0..0], [Some(bytes(0, len)), None]),
        8 => (
            [0..head, head + 4 * count..len],
            [Some(words(head, 1, count.div_ceil(2), 8)), Some(words(head + 4, 1, count / 2, 8))],
        ),
        _ => ([0..head, head + 4 * count..len], [Some(words(head, count, 1, 4 * count)), None]),
    };
    let body = body.into_iter().flatten().filter(|set| set.width > 0 && set.height > 0);
    ragged.into_iter().flatten().map(move |offset| bytes(offset, 1)).chain(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_writes_each_byte_once_with_aligned_words() {
        for (period, start, repeats) in
            (0..4).flat_map(|p| (0..9).flat_map(move |s| (1..9).map(move |n| (1usize << p, s, n))))
        {
            let (pattern, len) = (std::array::from_fn(|index| (index % period) as u8 + 1), period * repeats);
            let mut memory = vec![0u8; start + len + 8];
            for set in fill(start as u64, len as u64, pattern, period as u8) {
                let size = set.element_size as usize;
                assert_eq!(set.address % size as u64, 0);
                for (y, x) in (0..set.height).flat_map(|y| (0..set.width * size).map(move |x| (y, x))) {
                    memory[set.address as usize + y * set.pitch + x] += set.value.to_le_bytes()[x % size];
                }
            }
            let expected: Vec<u8> = (0..memory.len())
                .map(|at| if (start..start + len).contains(&at) { pattern[(at - start) % 8] } else { 0 })
                .collect();
            assert_eq!(memory, expected, "period {period} at {start}");
        }
    }
}
