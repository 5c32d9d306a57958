//! What the vector opcodes compute in one lane. A `bool` is the lane's bit of a mask.

use std::cmp::Ordering;
use std::convert::identity;

use half::f16;

use super::float::{self, Float, approximate, max, min, narrowed};
use super::operation::{Input, VectorOp, table, vector};
use super::scalar_ops::{field, field_mask, found, leading_signs, signed_field, signed_high, unsigned_high};

/// Opcodes are those of VOP3: comparisons, then VOP2 from 0x100, VOP1 from 0x140 and VOP3P from 0x380.
pub(super) fn find(opcode: u32) -> Option<VectorOp> {
    comparison(opcode).or_else(|| integer(opcode)).or_else(|| floating(opcode)).or_else(|| conversion(opcode))
}

fn comparison(opcode: u32) -> Option<VectorOp> {
    /// The opcode's low bits accept "less", "equal", "greater" and "unordered".
    fn compare<T: Input + PartialOrd + 'static>(accepted: u32) -> VectorOp {
        vector(move |a: T, b: T| {
            let outcome = a.partial_cmp(&b).map_or(3, |order: Ordering| order as i32 + 1);
            accepted >> outcome & 1 != 0
        })
    }
    let make = match (opcode, opcode & 8 != 0) {
        (0x10 | 0x11, _) => return Some(vector(float::in_class::<f32>)),
        (0x12 | 0x13, _) => return Some(vector(float::in_class::<f64>)),
        (0x14 | 0x15, _) => return Some(vector(float::in_class::<f16>)),
        (0x20..0x40, _) => compare::<f16>,
        (0x40..0x60, _) => compare::<f32>,
        (0x60..0x80, _) => compare::<f64>,
        (0xa0..0xc0, false) => compare::<i16>,
        (0xa0..0xc0, true) => compare::<u16>,
        (0xc0..0xe0, false) => compare::<i32>,
        (0xc0..0xe0, true) => compare::<u32>,
        (0xe0..0x100, false) => compare::<i64>,
        (0xe0..0x100, true) => compare::<u64>,
        _ => return None,
    };
    Some(make(opcode & 0xf))
}

fn integer(opcode: u32) -> Option<VectorOp> {
    table! { vector, opcode;
        0x100 v_cndmask_b32 |a: u32, b: u32, second: bool| if second { b } else { a };
        0x106 v_mul_i32_i24 |a: i32, b: i32| i24(a).wrapping_mul(i24(b));
        0x107 v_mul_hi_i32_i24 |a: i32, b: i32| signed_high(i24(a), i24(b));
        0x108 v_mul_u32_u24 |a: u32, b: u32| u24(a).wrapping_mul(u24(b));
        0x109 v_mul_hi_u32_u24 |a: u32, b: u32| unsigned_high(u24(a), u24(b));
        0x10c v_min_i32 i32::min;
        0x10d v_max_i32 i32::max;
        0x10e v_min_u32 u32::min;
        0x10f v_max_u32 u32::max;
        0x110 v_lshrrev_b32 |n: u32, a: u32| a.wrapping_shr(n);
        0x111 v_ashrrev_i32 |n: u32, a: i32| a.wrapping_shr(n);
        0x112 v_lshlrev_b32 |n: u32, a: u32| a.wrapping_shl(n);
        0x113 v_and_b32 |a: u32, b: u32| a & b;
        0x114 v_or_b32 |a: u32, b: u32| a | b;
        0x115 v_xor_b32 |a: u32, b: u32| a ^ b;
        0x119 v_add_co_u32 u32::overflowing_add;
        0x11a v_sub_co_u32 u32::overflowing_sub;
        0x11b v_subrev_co_u32 |b: u32, a: u32| a.overflowing_sub(b);
        0x11c v_addc_co_u32 u32::carrying_add;
        0x11d v_subb_co_u32 u32::borrowing_sub;
        0x11e v_subbrev_co_u32 |b: u32, a: u32, borrow: bool| a.borrowing_sub(b, borrow);
        0x126 v_add_u16 u16::wrapping_add;
        0x127 v_sub_u16 u16::wrapping_sub;
        0x128 v_subrev_u16 |b: u16, a: u16| a.wrapping_sub(b);
        0x129 v_mul_lo_u16 u16::wrapping_mul;
        0x12a v_lshlrev_b16 |n: u16, a: u16| a.wrapping_shl(n.into());
        0x12b v_lshrrev_b16 |n: u16, a: u16| a.wrapping_shr(n.into());
        0x12c v_ashrrev_i16 |n: u16, a: i16| a.wrapping_shr(n.into());
        0x12f v_max_u16 u16::max;
        0x130 v_max_i16 i16::max;
        0x131 v_min_u16 u16::min;
        0x132 v_min_i16 i16::min;
        0x134 v_add_u32 u32::wrapping_add;
        0x135 v_sub_u32 u32::wrapping_sub;
        0x136 v_subrev_u32 |b: u32, a: u32| a.wrapping_sub(b);
        0x138 v_dot2c_i32_i16 dot::<16, true>;
        0x139 v_dot4c_i32_i8 dot::<8, true>;
        0x13a v_dot8c_i32_i4 dot::<4, true>;
        0x13d v_xnor_b32 |a: u32, b: u32| !(a ^ b);
        0x141 v_mov_b32 |a: u32| a;
        0x16b v_not_b32 |a: u32| !a;
        0x16c v_bfrev_b32 u32::reverse_bits;
        0x16d v_ffbh_u32 |a: u32| found(a.leading_zeros(), 32);
        0x16e v_ffbl_b32 |a: u32| found(a.trailing_zeros(), 32);
        0x16f v_ffbh_i32 leading_signs;
        0x18f v_sat_pk_u8_i16 |a: u32| u16::from_le_bytes([a, a >> 16].map(|a| (a as i16).clamp(0, 255) as u8));
        0x1c2 v_mad_i32_i24 |a: i32, b: i32, c: i32| i24(a).wrapping_mul(i24(b)).wrapping_add(c);
        0x1c3 v_mad_u32_u24 |a: u32, b: u32, c: u32| u24(a).wrapping_mul(u24(b)).wrapping_add(c);
        0x1c8 v_bfe_u32 |a: u32, first: u32, width: u32| field(a.into(), first & 31, width & 31) as u32;
        0x1c9 v_bfe_i32 |a: i32, first: u32, width: u32| signed_field(a.into(), first & 31, width & 31) as i32;
        0x1ca v_bfi_b32 |mask: u32, a: u32, b: u32| mask & a | !mask & b;
        0x1ce v_alignbit_b32 |a: u32, b: u32, n: u32| (join(a, b) >> (n & 31)) as u32;
        0x1cf v_alignbyte_b32 |a: u32, b: u32, n: u32| (join(a, b) >> (8 * (n & 3))) as u32;
        0x1d1 v_min3_i32 |a: i32, b: i32, c: i32| a.min(b).min(c);
        0x1d2 v_min3_u32 |a: u32, b: u32, c: u32| a.min(b).min(c);
        0x1d4 v_max3_i32 |a: i32, b: i32, c: i32| a.max(b).max(c);
        0x1d5 v_max3_u32 |a: u32, b: u32, c: u32| a.max(b).max(c);
        0x1d7 v_med3_i32 median::<i32>;
        0x1d8 v_med3_u32 median::<u32>;
        0x1dc v_sad_u32 |a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c);
        0x1e8 v_mad_u64_u32 |a: u32, b: u32, c: u64| (u64::from(a) * u64::from(b)).overflowing_add(c);
        0x1e9 v_mad_i64_i32 signed_mad;
        0x1eb v_mad_legacy_u16 mad_u16;
        0x1ec v_mad_legacy_i16 mad_u16;
        0x1ed v_perm_b32 permute;
        0x1f1 v_mad_u32_u16 |a: u16, b: u16, c: u32| (u32::from(a) * u32::from(b)).wrapping_add(c);
        0x1f2 v_mad_i32_i16 |a: i16, b: i16, c: i32| (i32::from(a) * i32::from(b)).wrapping_add(c);
        0x1f3 v_xad_u32 |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c);
        0x1f5 v_min3_i16 |a: i16, b: i16, c: i16| a.min(b).min(c);
        0x1f6 v_min3_u16 |a: u16, b: u16, c: u16| a.min(b).min(c);
        0x1f8 v_max3_i16 |a: i16, b: i16, c: i16| a.max(b).max(c);
        0x1f9 v_max3_u16 |a: u16, b: u16, c: u16| a.max(b).max(c);
        0x1fb v_med3_i16 median::<i16>;
        0x1fc v_med3_u16 median::<u16>;
        0x1fd v_lshl_add_u32 |a: u32, n: u32, c: u32| a.wrapping_shl(n).wrapping_add(c);
        0x1fe v_add_lshl_u32 |a: u32, b: u32, n: u32| a.wrapping_add(b).wrapping_shl(n);
        0x1ff v_add3_u32 |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c);
        0x200 v_lshl_or_b32 |a: u32, n: u32, c: u32| a.wrapping_shl(n) | c;
        0x201 v_and_or_b32 |a: u32, b: u32, c: u32| a & b | c;
        0x202 v_or3_b32 |a: u32, b: u32, c: u32| a | b | c;
        0x204 v_mad_u16 mad_u16;
        0x205 v_mad_i16 mad_u16;
        0x285 v_mul_lo_u32 u32::wrapping_mul;
        0x286 v_mul_hi_u32 unsigned_high;
        0x287 v_mul_hi_i32 signed_high;
        0x28b v_bcnt_u32_b32 |a: u32, b: u32| a.count_ones().wrapping_add(b);
        0x28c v_mbcnt_lo_u32_b32 |a: u32, b: u32, lower: u64| (join(0, a) & lower).count_ones().wrapping_add(b);
        0x28d v_mbcnt_hi_u32_b32 |a: u32, b: u32, lower: u64| (join(a, 0) & lower).count_ones().wrapping_add(b);
        0x28f v_lshlrev_b64 |n: u32, a: u64| a.wrapping_shl(n);
        0x290 v_lshrrev_b64 |n: u32, a: u64| a.wrapping_shr(n);
        0x291 v_ashrrev_i64 |n: u32, a: i64| a.wrapping_shr(n);
        0x293 v_bfm_b32 field_mask;
        0x29c v_add_i32 i32::wrapping_add;
        0x29d v_sub_i32 i32::wrapping_sub;
        0x29e v_add_i16 i16::wrapping_add;
        0x29f v_sub_i16 i16::wrapping_sub;
        0x3a6 v_dot2_i32_i16 dot::<16, true>;
        0x3a7 v_dot2_u32_u16 dot::<16, false>;
        0x3a8 v_dot4_i32_i8 dot::<8, true>;
        0x3a9 v_dot4_u32_u8 dot::<8, false>;
        0x3aa v_dot8_i32_i4 dot::<4, true>;
        0x3ab v_dot8_u32_u4 dot::<4, false>;
    }
}

/// The integer operations with their `clamp` bit set.
pub(super) fn saturating(opcode: u32) -> Option<VectorOp> {
    table! { vector, opcode;
        0x126 v_add_u16 u16::saturating_add;
        0x127 v_sub_u16 u16::saturating_sub;
        0x128 v_subrev_u16 |b: u16, a: u16| a.saturating_sub(b);
        0x134 v_add_u32 u32::saturating_add;
        0x135 v_sub_u32 u32::saturating_sub;
        0x136 v_subrev_u32 |b: u32, a: u32| a.saturating_sub(b);
        0x29c v_add_i32 i32::saturating_add;
        0x29d v_sub_i32 i32::saturating_sub;
        0x29e v_add_i16 i16::saturating_add;
        0x29f v_sub_i16 i16::saturating_sub;
    }
}

fn floating(opcode: u32) -> Option<VectorOp> {
    table! { vector, opcode;
        0x101 v_add_f32 |a: f32, b: f32| a + b;
        0x102 v_sub_f32 |a: f32, b: f32| a - b;
        0x103 v_subrev_f32 |b: f32, a: f32| a - b;
        0x104 v_fmac_f64 f64::mul_add;
        0x105 v_mul_f32 |a: f32, b: f32| a * b;
        0x10a v_min_f32 min::<f32>;
        0x10b v_max_f32 max::<f32>;
        0x116 v_mac_f32 float::mad;
        0x11f v_add_f16 |a: f16, b: f16| a + b;
        0x120 v_sub_f16 |a: f16, b: f16| a - b;
        0x121 v_subrev_f16 |b: f16, a: f16| a - b;
        0x122 v_mul_f16 |a: f16, b: f16| a * b;
        0x12d v_max_f16 max::<f16>;
        0x12e v_min_f16 min::<f16>;
        0x133 v_ldexp_f16 |a: f16, exponent: i16| float::ldexp(a, exponent.into());
        0x137 v_dot2c_f32_f16 float::dot;
        0x13b v_fmac_f32 f32::mul_add;
        0x157 v_trunc_f64 f64::trunc;
        0x158 v_ceil_f64 f64::ceil;
        0x159 v_rndne_f64 f64::round_ties_even;
        0x15a v_floor_f64 f64::floor;
        0x15b v_fract_f32 float::fract::<f32>;
        0x15c v_trunc_f32 f32::trunc;
        0x15d v_ceil_f32 f32::ceil;
        0x15e v_rndne_f32 f32::round_ties_even;
        0x15f v_floor_f32 f32::floor;
        0x160 v_exp_f32 approximate(f64::exp2);
        0x161 v_log_f32 approximate(f64::log2);
        0x162 v_rcp_f32 approximate(f64::recip);
        0x163 v_rcp_iflag_f32 approximate(f64::recip);
        0x164 v_rsq_f32 approximate(float::rsqrt);
        0x165 v_rcp_f64 f64::recip;
        0x166 v_rsq_f64 float::rsqrt;
        0x167 v_sqrt_f32 approximate(f64::sqrt);
        0x168 v_sqrt_f64 f64::sqrt;
        0x169 v_sin_f32 narrowed::<f32>(float::sin);
        0x16a v_cos_f32 narrowed::<f32>(float::cos);
        0x170 v_frexp_exp_i32_f64 float::exponent::<f64>;
        0x171 v_frexp_mant_f64 float::mantissa;
        0x172 v_fract_f64 float::fract::<f64>;
        0x173 v_frexp_exp_i32_f32 float::exponent::<f32>;
        0x174 v_frexp_mant_f32 narrowed::<f32>(float::mantissa);
        0x17d v_rcp_f16 narrowed::<f16>(f64::recip);
        0x17e v_sqrt_f16 narrowed::<f16>(f64::sqrt);
        0x17f v_rsq_f16 narrowed::<f16>(float::rsqrt);
        0x180 v_log_f16 narrowed::<f16>(f64::log2);
        0x181 v_exp_f16 narrowed::<f16>(f64::exp2);
        0x182 v_frexp_mant_f16 narrowed::<f16>(float::mantissa);
        0x183 v_frexp_exp_i16_f16 |a: f16| float::exponent(a) as i16;
        0x184 v_floor_f16 narrowed::<f16>(f64::floor);
        0x185 v_ceil_f16 narrowed::<f16>(f64::ceil);
        0x186 v_trunc_f16 narrowed::<f16>(f64::trunc);
        0x187 v_rndne_f16 narrowed::<f16>(f64::round_ties_even);
        0x188 v_fract_f16 float::fract::<f16>;
        0x189 v_sin_f16 narrowed::<f16>(float::sin);
        0x18a v_cos_f16 narrowed::<f16>(float::cos);
        0x1c1 v_mad_f32 float::mad;
        0x1cb v_fma_f32 f32::mul_add;
        0x1cc v_fma_f64 f64::mul_add;
        0x1d0 v_min3_f32 |a: f32, b: f32, c: f32| min(min(a, b), c);
        0x1d3 v_max3_f32 |a: f32, b: f32, c: f32| max(max(a, b), c);
        0x1d6 v_med3_f32 float::median::<f32>;
        0x1de v_div_fixup_f32 float::div_fixup::<f32>;
        0x1df v_div_fixup_f64 float::div_fixup::<f64>;
        0x1e0 v_div_scale_f32 float::div_scale::<f32>;
        0x1e1 v_div_scale_f64 float::div_scale::<f64>;
        0x1e2 v_div_fmas_f32 float::div_fmas::<f32>;
        0x1e3 v_div_fmas_f64 float::div_fmas::<f64>;
        0x1f4 v_min3_f16 |a: f16, b: f16, c: f16| min(min(a, b), c);
        0x1f7 v_max3_f16 |a: f16, b: f16, c: f16| max(max(a, b), c);
        0x1fa v_med3_f16 float::median::<f16>;
        0x206 v_fma_f16 float::fma_f16;
        0x207 v_div_fixup_f16 float::div_fixup::<f16>;
        0x280 v_add_f64 |a: f64, b: f64| a + b;
        0x281 v_mul_f64 |a: f64, b: f64| a * b;
        0x282 v_min_f64 min::<f64>;
        0x283 v_max_f64 max::<f64>;
        0x284 v_ldexp_f64 float::ldexp::<f64>;
        0x288 v_ldexp_f32 float::ldexp::<f32>;
        0x3a0 v_fma_mix_f32 f32::mul_add;
        0x3a1 v_fma_mixlo_f16 |a: f32, b: f32, c: f32| f16::from_f32(a.mul_add(b, c));
        0x3a2 v_fma_mixhi_f16 |a: f32, b: f32, c: f32| f16::from_f32(a.mul_add(b, c));
        0x3a3 v_dot2_f32_f16 float::dot;
    }
}

/// Like Rust's casts, those to integers saturate, and make 0 of a NaN.
fn conversion(opcode: u32) -> Option<VectorOp> {
    table! { vector, opcode;
        0x143 v_cvt_i32_f64 |a: f64| a as i32;
        0x144 v_cvt_f64_i32 |a: i32| f64::from(a);
        0x145 v_cvt_f32_i32 |a: i32| a as f32;
        0x146 v_cvt_f32_u32 |a: u32| a as f32;
        0x147 v_cvt_u32_f32 |a: f32| a as u32;
        0x148 v_cvt_i32_f32 |a: f32| a as i32;
        0x14a v_cvt_f16_f32 f16::from_f32;
        0x14b v_cvt_f32_f16 f16::to_f32;
        0x14c v_cvt_rpi_i32_f32 |a: f32| (a + 0.5).floor() as i32;
        0x14d v_cvt_flr_i32_f32 |a: f32| a.floor() as i32;
        0x14f v_cvt_f32_f64 |a: f64| a as f32;
        0x150 v_cvt_f64_f32 |a: f32| f64::from(a);
        0x151 v_cvt_f32_ubyte0 |a: u32| f32::from(a as u8);
        0x152 v_cvt_f32_ubyte1 |a: u32| f32::from((a >> 8) as u8);
        0x153 v_cvt_f32_ubyte2 |a: u32| f32::from((a >> 16) as u8);
        0x154 v_cvt_f32_ubyte3 |a: u32| f32::from((a >> 24) as u8);
        0x155 v_cvt_u32_f64 |a: f64| a as u32;
        0x156 v_cvt_f64_u32 |a: u32| f64::from(a);
        0x179 v_cvt_f16_u16 |a: u16| f16::round(a.into());
        0x17a v_cvt_f16_i16 |a: i16| f16::round(a.into());
        0x17b v_cvt_u16_f16 |a: f16| a.to_f32() as u16;
        0x17c v_cvt_i16_f16 |a: f16| a.to_f32() as i16;
        0x2a0 v_pack_b32_f16 |low: f16, high: f16| u32::from(high.to_bits()) << 16 | u32::from(low.to_bits());
    }
}

/// The operation that a packed opcode of VOP3P applies to each half.
pub(super) fn unpacked(opcode: u32) -> Option<u32> {
    table! { identity, opcode;
        0x00 v_pk_mad_i16 0x205;
        0x01 v_pk_mul_lo_u16 0x129;
        0x02 v_pk_add_i16 0x29e;
        0x03 v_pk_sub_i16 0x29f;
        0x04 v_pk_lshlrev_b16 0x12a;
        0x05 v_pk_lshrrev_b16 0x12b;
        0x06 v_pk_ashrrev_i16 0x12c;
        0x07 v_pk_max_i16 0x130;
        0x08 v_pk_min_i16 0x132;
        0x09 v_pk_mad_u16 0x204;
        0x0a v_pk_add_u16 0x126;
        0x0b v_pk_sub_u16 0x127;
        0x0c v_pk_max_u16 0x12f;
        0x0d v_pk_min_u16 0x131;
        0x0e v_pk_fma_f16 0x206;
        0x0f v_pk_add_f16 0x11f;
        0x10 v_pk_mul_f16 0x122;
        0x11 v_pk_min_f16 0x12e;
        0x12 v_pk_max_f16 0x12d;
        0x30 v_pk_fma_f32 0x1cb;
        0x31 v_pk_mul_f32 0x105;
        0x32 v_pk_add_f32 0x101;
    }
}

fn u24(a: u32) -> u32 {
    a & 0xff_ffff
}

fn i24(a: i32) -> i32 {
    a << 8 >> 8
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    c.clamp(a.min(b), a.max(b))
}

fn mad_u16(a: u16, b: u16, c: u16) -> u16 {
    a.wrapping_mul(b).wrapping_add(c)
}

/// The flag is the 65th bit of the sum.
fn signed_mad(a: i32, b: i32, c: i64) -> (i64, bool) {
    let sum = i128::from(a) * i128::from(b) + i128::from(c);
    (sum as i64, sum < 0)
}

fn dot<const WIDTH: u32, const SIGNED: bool>(a: u32, b: u32, sum: u32) -> u32 {
    let element = |packed: u32, first| match SIGNED {
        true => signed_field(packed.into(), first, WIDTH) as u32,
        false => field(packed.into(), first, WIDTH) as u32,
    };
    let products = (0..32 / WIDTH).map(|i| element(a, i * WIDTH).wrapping_mul(element(b, i * WIDTH)));
    products.fold(sum, u32::wrapping_add)
}

/// Each byte of `selectors` picks one of eight bytes, the sign of one of four halves, or a constant.
fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = join(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        byte @ 0..8 => bytes[byte],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}
