//! Copies, in the shapes that ROCr takes.

use std::{mem, ptr};

use rhi_core::Result;
use rhi_core::backend::Region;

use crate::agent::Gpu;
use crate::memory::Place;
use crate::runtime::{call, pointer};
use crate::sys::{
    hsa_agent_t, hsa_amd_copy_direction_t as Direction, hsa_dim3_t, hsa_pitched_ptr_t, hsa_signal_t,
    hsa_status_t as Status,
};

/// A copy engine takes bases and pitches in multiples of this.
const WORD: u64 = 4;
/// The most rows of one call. ROCr counts them in 32 bits, and refuses a copy whose packets overfill an
/// engine's ring, which takes about 20 times as many.
const MAX_ROWS: u64 = 1 << 24;

/// The most signals that one copy may wait for. ROCr 6.4 and later put them into an array of this size, unchecked.
pub(crate) const MAX_DEPENDENCIES: usize = 5;

/// A box of bytes to copy. It is not empty, and it has several slices only if it has several rows.
#[derive(Clone, Copy)]
pub(crate) struct Copy {
    src: Endpoint,
    dst: Endpoint,
    width: u64,
    height: u64,
    depth: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    address: u64,
    place: Place,
    row_pitch: u64,
    slice_pitch: u64,
}

impl Endpoint {
    pub(crate) fn new(address: u64, place: Place) -> Self {
        Self { address, place, row_pitch: 0, slice_pitch: 0 }
    }

    pub(crate) fn after(self, bytes: u64) -> Self {
        Self { address: self.address + bytes, ..self }
    }

    /// An aligned base, and the offset from there.
    fn pitched(&self, depth: u64) -> (hsa_pitched_ptr_t, hsa_dim3_t) {
        let (x, slice) = (self.address % WORD, if depth > 1 { self.slice_pitch as usize } else { 0 });
        let base =
            hsa_pitched_ptr_t { base: pointer(self.address - x), pitch: self.row_pitch as usize, slice };
        (base, hsa_dim3_t { x: x as u32, y: 0, z: 0 })
    }
}

impl Copy {
    pub(crate) fn linear(src: Endpoint, dst: Endpoint, len: u64) -> Self {
        Self { src, dst, width: len, height: 1, depth: 1 }
    }

    /// Each end is the start of its allocation.
    pub(crate) fn region(src: (Endpoint, &Region), dst: (Endpoint, &Region)) -> Self {
        let Region { width, height, depth, .. } = *dst.1;
        let end = |(end, region): (Endpoint, &Region)| Endpoint {
            row_pitch: if height > 1 { region.row_pitch } else { region.slice_pitch },
            slice_pitch: region.slice_pitch,
            ..end.after(region.offset)
        };
        let (height, depth) = if height > 1 { (height, depth) } else { (depth, 1) };
        Self { src: end(src), dst: end(dst), width, height, depth }
    }

    fn is_aligned(&self) -> bool {
        [self.src, self.dst].iter().all(|end| {
            end.row_pitch.is_multiple_of(WORD)
                && end.address % WORD + self.width <= end.row_pitch
                && (self.depth == 1 || end.slice_pitch.is_multiple_of(WORD))
        })
    }

    /// Whether one call can express the copy. An engine may still refuse it.
    pub(crate) fn is_one_call(&self) -> bool {
        let is_countable = self.height <= MAX_ROWS && u32::try_from(self.width.max(self.depth)).is_ok();
        self.height == 1 || (self.is_aligned() && is_countable)
    }

    /// Simpler copies of the same bytes: the slices of a volume, or the rows of a plane. A plane that is
    /// misaligned becomes four that are not, each with every fourth row. One that is too tall becomes bands.
    ///
    /// A volume that is deeper than it is high is cut across its slices, which gives fewer planes.
    pub(crate) fn parts(mut self) -> impl Iterator<Item = Self> {
        if self.depth > self.height {
            mem::swap(&mut self.height, &mut self.depth);
            for end in [&mut self.src, &mut self.dst] {
                mem::swap(&mut end.row_pitch, &mut end.slice_pitch);
            }
        }
        let interleave = !self.is_aligned() && self.height > WORD;
        let in_bands = self.depth == 1 && self.height > MAX_ROWS;
        let count = if self.depth > 1 {
            self.depth
        } else if in_bands {
            self.height.div_ceil(MAX_ROWS)
        } else if interleave {
            WORD
        } else {
            self.height
        };
        (0..count).map(move |index| {
            if in_bands {
                let first = index * MAX_ROWS;
                let [src, dst] = [self.src, self.dst].map(|end| end.after(first * end.row_pitch));
                return Self { src, dst, height: MAX_ROWS.min(self.height - first), ..self };
            }
            let end = |end: Endpoint| match self.depth {
                1 => Endpoint {
                    row_pitch: end.row_pitch.saturating_mul(WORD),
                    ..end.after(index * end.row_pitch)
                },
                _ => end.after(index * end.slice_pitch),
            };
            let height = if self.depth > 1 { self.height } else { (self.height - index).div_ceil(count) };
            Self { src: end(self.src), dst: end(self.dst), width: self.width, height, depth: 1 }
        })
    }

    /// The agents to name as source and destination. ROCr has the first GPU of the two do the work, and only
    /// `gpu` is sure to reach both ends. The other agent chooses the engine, so it is the far end of the link
    /// that the bytes cross. Two CPUs would mean a new thread for each copy.
    pub(crate) fn agents(&self, gpu: &Gpu) -> [hsa_agent_t; 2] {
        match (self.src.place, self.dst.place) {
            (Place::Host, _) => [gpu.host.owner, gpu.raw],
            (_, Place::Host) => [gpu.raw, gpu.host.owner],
            (Place::Gpu(src), Place::Gpu(dst)) => [gpu.raw, if gpu.is(src) { dst } else { src }],
        }
    }

    /// The bytes of a copy of one row.
    pub(crate) fn linear_len(&self) -> Option<u64> {
        (self.height == 1).then_some(self.width)
    }

    /// Starts a copy that [is one call](Self::is_one_call), once `awaited` have fallen. Returns false if it
    /// must be done in [parts](Self::parts), because the GPU has no copy engine or a pitch is too wide for it.
    ///
    /// # Safety
    /// `gpu` reaches both ends. They and the signals live until `done` has fallen. At most [`MAX_DEPENDENCIES`]
    /// are awaited.
    pub(crate) unsafe fn start(
        &self,
        gpu: &Gpu,
        awaited: &[hsa_signal_t],
        done: hsa_signal_t,
    ) -> Result<bool> {
        // ROCr refuses the dangling pointer of an empty slice.
        let (count, awaited) =
            (awaited.len() as u32, if awaited.is_empty() { ptr::null() } else { awaited.as_ptr() });
        let runtime = &gpu.runtime;
        if let Some(len) = self.linear_len() {
            let ([from, to], src, dst) =
                (self.agents(gpu), pointer(self.src.address), pointer(self.dst.address));
            // SAFETY: the caller vouches for the memory and the signals.
            unsafe {
                call!(
                    runtime,
                    hsa_amd_memory_async_copy(dst, to, src, from, len as usize, count, awaited, done)
                )?
            };
            return Ok(true);
        }
        let direction = match (self.src.place, self.dst.place) {
            (Place::Host, _) => Direction::hsaHostToDevice,
            (_, Place::Host) => Direction::hsaDeviceToHost,
            _ => Direction::hsaDeviceToDevice,
        };
        let ((src, src_offset), (dst, dst_offset)) =
            (self.src.pitched(self.depth), self.dst.pitched(self.depth));
        let range = hsa_dim3_t { x: self.width as u32, y: self.height as u32, z: self.depth as u32 };
        // SAFETY: as above, and the pointers are to locals.
        let status = unsafe {
            (runtime.hsa_amd_memory_async_copy_rect)(
                &dst,
                &dst_offset,
                &src,
                &src_offset,
                &range,
                gpu.raw,
                direction,
                count,
                awaited,
                done,
            )
        };
        match status {
            Status::HSA_STATUS_ERROR_INVALID_ARGUMENT
            | Status::HSA_STATUS_ERROR_INVALID_AGENT
            | Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES => Ok(false),
            status => runtime.check("hsa_amd_memory_async_copy_rect", status).map(|()| true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(copy: &Copy) -> Vec<[u64; 3]> {
        let at = |end: Endpoint, y, z| end.address + y * end.row_pitch + z * end.slice_pitch;
        let row = |y, z| [at(copy.src, y, z), at(copy.dst, y, z), copy.width];
        (0..copy.depth).flat_map(|z| (0..copy.height).map(move |y| row(y, z))).collect()
    }

    fn calls(copy: Copy, refused: bool) -> Vec<Copy> {
        if copy.is_one_call() && !(refused && copy.height > 1) {
            return vec![copy];
        }
        copy.parts().flat_map(|part| calls(part, refused)).collect()
    }

    #[test]
    fn a_column_of_more_rows_than_rocr_can_count_goes_in_bands() {
        let end = |address, row_pitch| Endpoint { address, place: Place::Host, row_pitch, slice_pitch: 0 };
        let height = (1 << 32) + 3;
        let mut next = 0;
        for band in calls(Copy { src: end(1, 4), dst: end(2, 8), width: 1, height, depth: 1 }, false) {
            assert_eq!([band.src.address, band.dst.address], [1 + 4 * next, 2 + 8 * next]);
            assert_eq!(
                [band.src.row_pitch, band.dst.row_pitch, band.height],
                [4, 8, (height - next).min(1 << 24)]
            );
            next += band.height;
        }
        assert_eq!(next, height);
    }

    #[test]
    fn parts_cover_each_row_once_and_a_plane_takes_at_most_four_calls() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (width, height, depth) = (random.u64(1..20), random.u64(2..12), random.u64(1..12));
            let mut end = || {
                let row_pitch = width + random.u64(..6);
                let slice_pitch = row_pitch * height + random.u64(..6);
                Endpoint { address: random.u64(..8), place: Place::Host, row_pitch, slice_pitch }
            };
            let copy = Copy { src: end(), dst: end(), width, height, depth };
            assert!(calls(copy, false).len() as u64 <= WORD * depth.min(height));
            for refused in [false, true] {
                let mut covered: Vec<_> = calls(copy, refused).iter().flat_map(rows).collect();
                covered.sort();
                assert_eq!(covered, rows(&copy));
            }
        }
    }
}
