// An f16 on the host, which holds it as an f32: its loads, stores and casts.
// The hardware's conversions change a NaN's bits, which a kernel that keeps packed bytes in f16s needs.
#ifdef KEEP_F16_NANS
FN u32 f16_bits_f32(f32 a) {
    return a == a ? half_bits_f32(a) : (bits_f32(a) >> 16 & 0x8000) | (bits_f32(a) >> 13 & 0x7fff);
}
FN f32 f16_from_u32(u32 half) {
    u32 nan = (half & 0x8000) << 16 | 0x7f800000 | (half & 0x3ff) << 13;
    return as_float_u32((half & 0x7fff) > 0x7c00 ? nan : bits_f32(unpack_half_u32(half)));
}
#else
#define f16_bits_f32 half_bits_f32
#define f16_from_u32 as_half_u32
#endif
