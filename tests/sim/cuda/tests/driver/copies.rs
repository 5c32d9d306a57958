//! Copies and fills.

use std::ptr::{null, null_mut};

use crate::rig::*;

/// A 2D copy between unified addresses, each given with its pitch.
fn rows(dst: (u64, usize), src: (u64, usize), width: usize, height: usize) -> CUDA_MEMCPY2D {
    CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcHost: null(),
        srcDevice: src.0,
        srcArray: null_mut(),
        srcPitch: src.1,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: null_mut(),
        dstDevice: dst.0,
        dstArray: null_mut(),
        dstPitch: dst.1,
        WidthInBytes: width,
        Height: height,
    }
}

#[test]
fn fills_write_their_elements_and_nothing_else() {
    simulate(|| {
        let (stream, buffer) = (stream(), filled(&[0; 20]));
        ok!(cuMemsetD8Async(buffer + 1, 9, 1, stream));
        ok!(cuMemsetD16Async(buffer + 2, 0x0201, 2, stream));
        ok!(cuMemsetD2D32Async(buffer + 8, 8, 0x0605_0403, 1, 2, stream));
        assert_eq!(read(buffer, 20), [0, 9, 1, 2, 1, 2, 0, 0, 3, 4, 5, 6, 0, 0, 0, 0, 3, 4, 5, 6]);
    });
}

#[test]
fn bad_ranges_alignments_and_overlaps_are_caught() {
    simulate(|| {
        let (stream, buffer, host, invalid) = (stream(), device(64), pinned(64), CUDA_ERROR_INVALID_VALUE);
        refused!(cuMemsetD32Async(buffer, 0, 17, stream), invalid, "range");
        refused!(cuMemsetD32Async(buffer, 0, usize::MAX / 2, stream), invalid, "range");
        refused!(cuMemsetD32Async(buffer + 2, 0, 1, stream), invalid, "alignment");
        refused!(cuMemsetD2D16Async(buffer, 5, 0, 1, 2, stream), invalid, "alignment");
        refused!(cuMemsetD2D8Async(buffer, 4, 0, 5, 2, stream), invalid, "range");
        refused!(cuMemcpyHtoDAsync_v2(buffer + 1, host, 64, stream), invalid, "range");
        refused!(cuMemcpyAsync(buffer + 64, host as u64, 1, stream), invalid, "range");
        refused!(cuMemcpyHtoDAsync_v2(buffer, null(), 1, stream), invalid, "range");
        refused!(cuMemcpyHtoDAsync_v2(buffer, buffer as _, 1, stream), invalid, "argument");
        refused!(cuMemcpyHtoDAsync_v2(buffer, host, 0, stream), invalid, "argument");
        refused!(cuMemcpyDtoDAsync_v2(buffer + 31, buffer, 32, stream), invalid, "overlap");
        refused!(
            cuMemcpyDtoDAsync_v2(buffer + 32, buffer, 32, 2 as _),
            CUDA_ERROR_NOT_SUPPORTED,
            "unsupported"
        );
        ok!(cuMemcpyDtoDAsync_v2(buffer + 32, buffer, 32, stream));
        assert_eq!(read(buffer, 64), [POISON; 64]);
    });
}

#[test]
fn a_2d_copy_honours_origins_and_pitches() {
    simulate(|| {
        let (stream, buffer, source) = (stream(), filled(&[0; 12]), Vec::from_iter(1..=15u8));
        let copy = rows((buffer, 4), (source.as_ptr() as u64, 5), 2, 2);
        ok!(cuMemcpy2DAsync_v2(&CUDA_MEMCPY2D { srcXInBytes: 3, srcY: 1, dstXInBytes: 1, ..copy }, stream));
        assert_eq!(read(buffer, 12), [0, 9, 10, 0, 0, 14, 15, 0, 0, 0, 0, 0]);
        let past_the_pitch = CUDA_MEMCPY2D { dstXInBytes: 3, ..copy };
        let past_the_end = CUDA_MEMCPY2D { dstY: 2, ..copy };
        for bad in [past_the_pitch, past_the_end, CUDA_MEMCPY2D { srcPitch: 1 << 31, ..copy }] {
            refused!(cuMemcpy2DAsync_v2(&bad, stream), CUDA_ERROR_INVALID_VALUE, "range");
        }
    });
}

#[test]
fn inside_a_card_only_allocated_pitches_work_and_rows_may_interleave() {
    simulate(|| {
        let (stream, mut buffer, mut pitch) = (stream(), 0, 0);
        ok!(cuMemAllocPitch_v2(&mut buffer, &mut pitch, 100, 2, 4));
        ok!(cuMemsetD2D8Async(buffer, pitch, 1, 4, 2, stream));
        ok!(cuMemcpy2DAsync_v2(&rows((buffer + 4, pitch), (buffer, pitch), 4, 2), stream));
        assert_eq!(read(buffer + pitch as u64, 9), [1, 1, 1, 1, 1, 1, 1, 1, POISON]);
        let odd = rows((buffer + 4, 100), (buffer, 100), 4, 2);
        assert_eq!(cu!(cuMemcpy2DAsync_v2(&odd, stream)), CUDA_ERROR_INVALID_VALUE);
        caught(&[]);
        let overlapping = rows((buffer + 3, pitch), (buffer, pitch), 4, 2);
        refused!(cuMemcpy2DAsync_v2(&overlapping, stream), CUDA_ERROR_INVALID_VALUE, "overlap");
    });
}

#[test]
fn changing_a_pinned_source_too_early_is_caught() {
    simulate(|| {
        let (stream, buffer, host) = (stream(), device(1 << 20), pinned(1 << 20));
        ok!(cuMemcpyHtoDAsync_v2(buffer, host, 1 << 20, stream));
        poke(host.wrapping_byte_add(1 << 19), &[1; 1 << 15]);
        assert_eq!(read(buffer + (1 << 19), 1), [1]);
        caught(&["source-changed"]);

        // Earlier work in the stream may change it.
        ok!(cuMemsetD8Async(host as u64, 2, 8, stream));
        ok!(cuMemcpyHtoDAsync_v2(buffer, host, 8, stream));
        assert_eq!(read(buffer, 8), [2; 8]);

        // Work that writes other bytes of the allocation is no excuse.
        ok!(cuMemsetD8Async(host as u64 + 8, 3, 8, stream));
        ok!(cuMemcpyHtoDAsync_v2(buffer, host, 8, stream));
        poke(host, &[4; 8]);
        assert_eq!(read(buffer, 8), [4; 8]);
        caught(&["source-changed"]);
    });
}

#[test]
fn a_copy_within_host_memory_blocks_under_any_name() {
    simulate(|| {
        let (stream, src, dst) = (stream(), pinned(4), pages(1));
        ok!(cuMemHostRegister_v2(dst, 4096, PORTABLE_MAPPED));
        let (from, to) = (src as u64, get!(cuMemHostGetDevicePointer_v2(dst, 0)));
        let copies: [&dyn Fn() -> CUresult; 5] = [
            &|| cu!(cuMemcpyDtoDAsync_v2(to, from, 4, stream)),
            &|| cu!(cuMemcpyHtoDAsync_v2(to, src, 4, stream)),
            &|| cu!(cuMemcpyDtoHAsync_v2(dst, from, 4, stream)),
            &|| cu!(cuMemcpyAsync(to, from, 4, stream)),
            &|| cu!(cuMemcpy2DAsync_v2(&rows((to, 2), (from, 2), 2, 2), stream)),
        ];
        for (byte, copy) in (1..).zip(copies) {
            ok!(cuMemsetD8Async(from, byte, 4, stream));
            ok!(copy());
            assert_eq!(peek(dst, 4), [byte; 4]);
        }
    });
}

#[test]
fn pageable_memory_is_done_with_when_the_call_returns() {
    simulate(|| {
        let (stream, buffer, mut bytes) = (stream(), device(4), [1u8; 4]);
        ok!(cuMemcpyHtoDAsync_v2(buffer, bytes.as_ptr().cast(), 4, stream));
        bytes.fill(2);
        ok!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), buffer, 4, stream));
        assert_eq!(bytes, [1; 4]);
    });
}
