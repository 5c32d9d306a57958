// An f16 on a GPU, which adds and multiplies them itself, one or two at a time.

FN f32 widen(f16 a) { return as_half_u32(f16_bits_f16(a)); }
FN f16 narrow(f32 a) { return f16_from_u32(half_bits_f32(a)); }
FN f16 neg_f16(f16 a) { return f16_from_u32(f16_bits_f16(a) ^ 0x8000); }
FN f16 abs_f16(f16 a) { return f16_from_u32(f16_bits_f16(a) & 0x7fff); }
FN f16 select_f16(f16 reject, f16 accept, u32 condition) { return condition ? accept : reject; }
