//! What the scalar opcodes compute. A `bool` is `SCC`.

use super::operation::{ScalarOp, scalar, table};
use super::signed;

pub(super) fn sop2(opcode: u32) -> Option<ScalarOp> {
    table! { scalar, opcode;
        0x00 s_add_u32 u32::overflowing_add;
        0x01 s_sub_u32 u32::overflowing_sub;
        0x02 s_add_i32 i32::overflowing_add;
        0x03 s_sub_i32 i32::overflowing_sub;
        0x04 s_addc_u32 u32::carrying_add;
        0x05 s_subb_u32 u32::borrowing_sub;
        0x06 s_min_i32 |a: i32, b: i32| (a.min(b), a < b);
        0x07 s_min_u32 |a: u32, b: u32| (a.min(b), a < b);
        0x08 s_max_i32 |a: i32, b: i32| (a.max(b), a > b);
        0x09 s_max_u32 |a: u32, b: u32| (a.max(b), a > b);
        0x0a s_cselect_b32 |a: u32, b: u32, scc: bool| if scc { a } else { b };
        0x0b s_cselect_b64 |a: u64, b: u64, scc: bool| if scc { a } else { b };
        0x0c s_and_b32 |a: u32, b: u32| tested(a & b);
        0x0d s_and_b64 |a: u64, b: u64| tested(a & b);
        0x0e s_or_b32 |a: u32, b: u32| tested(a | b);
        0x0f s_or_b64 |a: u64, b: u64| tested(a | b);
        0x10 s_xor_b32 |a: u32, b: u32| tested(a ^ b);
        0x11 s_xor_b64 |a: u64, b: u64| tested(a ^ b);
        0x12 s_andn2_b32 |a: u32, b: u32| tested(a & !b);
        0x13 s_andn2_b64 |a: u64, b: u64| tested(a & !b);
        0x14 s_orn2_b32 |a: u32, b: u32| tested(a | !b);
        0x15 s_orn2_b64 |a: u64, b: u64| tested(a | !b);
        0x16 s_nand_b32 |a: u32, b: u32| tested(!(a & b));
        0x17 s_nand_b64 |a: u64, b: u64| tested(!(a & b));
        0x18 s_nor_b32 |a: u32, b: u32| tested(!(a | b));
        0x19 s_nor_b64 |a: u64, b: u64| tested(!(a | b));
        0x1a s_xnor_b32 |a: u32, b: u32| tested(!(a ^ b));
        0x1b s_xnor_b64 |a: u64, b: u64| tested(!(a ^ b));
        0x1c s_lshl_b32 |a: u32, n: u32| tested(a.wrapping_shl(n));
        0x1d s_lshl_b64 |a: u64, n: u32| tested(a.wrapping_shl(n));
        0x1e s_lshr_b32 |a: u32, n: u32| tested(a.wrapping_shr(n));
        0x1f s_lshr_b64 |a: u64, n: u32| tested(a.wrapping_shr(n));
        0x20 s_ashr_i32 |a: i32, n: u32| tested(a.wrapping_shr(n));
        0x21 s_ashr_i64 |a: i64, n: u32| tested(a.wrapping_shr(n));
        0x22 s_bfm_b32 field_mask;
        0x23 s_bfm_b64 |width: u32, first: u32| (1_u64.wrapping_shl(width) - 1).wrapping_shl(first);
        0x24 s_mul_i32 u32::wrapping_mul;
        0x25 s_bfe_u32 |a: u32, at: u32| tested(field(a.into(), at & 31, at >> 16 & 127) as u32);
        0x26 s_bfe_i32 |a: i32, at: u32| tested(signed_field(a.into(), at & 31, at >> 16 & 127) as i32);
        0x27 s_bfe_u64 |a: u64, at: u32| tested(field(a, at & 63, at >> 16 & 127));
        0x28 s_bfe_i64 |a: i64, at: u32| tested(signed_field(a, at & 63, at >> 16 & 127));
        0x2c s_mul_hi_u32 unsigned_high;
        0x2d s_mul_hi_i32 signed_high;
        0x2e s_lshl1_add_u32 shift_add::<1>;
        0x2f s_lshl2_add_u32 shift_add::<2>;
        0x30 s_lshl3_add_u32 shift_add::<3>;
        0x31 s_lshl4_add_u32 shift_add::<4>;
        0x32 s_pack_ll_b32_b16 |a: u32, b: u32| a & 0xffff | b << 16;
        0x33 s_pack_lh_b32_b16 |a: u32, b: u32| a & 0xffff | b & 0xffff_0000;
        0x34 s_pack_hh_b32_b16 |a: u32, b: u32| a >> 16 | b & 0xffff_0000;
    }
}

/// A second input is the destination's old value.
pub(super) fn sop1(opcode: u32) -> Option<ScalarOp> {
    table! { scalar, opcode;
        0x00 s_mov_b32 |a: u32| a;
        0x01 s_mov_b64 |a: u64| a;
        0x04 s_not_b32 |a: u32| tested(!a);
        0x05 s_not_b64 |a: u64| tested(!a);
        0x08 s_brev_b32 u32::reverse_bits;
        0x09 s_brev_b64 u64::reverse_bits;
        0x0c s_bcnt1_i32_b32 |a: u32| tested(a.count_ones());
        0x0d s_bcnt1_i32_b64 |a: u64| tested(a.count_ones());
        0x10 s_ff1_i32_b32 |a: u32| found(a.trailing_zeros(), 32);
        0x11 s_ff1_i32_b64 |a: u64| found(a.trailing_zeros(), 64);
        0x12 s_flbit_i32_b32 |a: u32| found(a.leading_zeros(), 32);
        0x13 s_flbit_i32_b64 |a: u64| found(a.leading_zeros(), 64);
        0x14 s_flbit_i32 leading_signs;
        0x15 s_flbit_i32_i64 |a: i64| found((a ^ a >> 63).leading_zeros(), 64);
        0x16 s_sext_i32_i8 |a: u32| i32::from(a as i8);
        0x17 s_sext_i32_i16 |a: u32| i32::from(a as i16);
        0x18 s_bitset0_b32 |n: u32, old: u32| old & !1_u32.wrapping_shl(n);
        0x19 s_bitset0_b64 |n: u32, old: u64| old & !1_u64.wrapping_shl(n);
        0x1a s_bitset1_b32 |n: u32, old: u32| old | 1_u32.wrapping_shl(n);
        0x1b s_bitset1_b64 |n: u32, old: u64| old | 1_u64.wrapping_shl(n);
        0x30 s_abs_i32 |a: i32| tested(a.wrapping_abs());
    }
}

pub(super) fn sopc(opcode: u32) -> Option<ScalarOp> {
    table! { scalar, opcode;
        0x00 s_cmp_eq_i32 |a: i32, b: i32| a == b;
        0x01 s_cmp_lg_i32 |a: i32, b: i32| a != b;
        0x02 s_cmp_gt_i32 |a: i32, b: i32| a > b;
        0x03 s_cmp_ge_i32 |a: i32, b: i32| a >= b;
        0x04 s_cmp_lt_i32 |a: i32, b: i32| a < b;
        0x05 s_cmp_le_i32 |a: i32, b: i32| a <= b;
        0x06 s_cmp_eq_u32 |a: u32, b: u32| a == b;
        0x07 s_cmp_lg_u32 |a: u32, b: u32| a != b;
        0x08 s_cmp_gt_u32 |a: u32, b: u32| a > b;
        0x09 s_cmp_ge_u32 |a: u32, b: u32| a >= b;
        0x0a s_cmp_lt_u32 |a: u32, b: u32| a < b;
        0x0b s_cmp_le_u32 |a: u32, b: u32| a <= b;
        0x0c s_bitcmp0_b32 |a: u32, n: u32| a.wrapping_shr(n) & 1 == 0;
        0x0d s_bitcmp1_b32 |a: u32, n: u32| a.wrapping_shr(n) & 1 == 1;
        0x0e s_bitcmp0_b64 |a: u64, n: u32| a.wrapping_shr(n) & 1 == 0;
        0x0f s_bitcmp1_b64 |a: u64, n: u32| a.wrapping_shr(n) & 1 == 1;
        0x12 s_cmp_eq_u64 |a: u64, b: u64| a == b;
        0x13 s_cmp_lg_u64 |a: u64, b: u64| a != b;
    }
}

/// A result, and whether it is not zero.
fn tested<T: Copy + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

fn shift_add<const SHIFT: u32>(a: u32, b: u32) -> (u32, bool) {
    let sum = (u64::from(a) << SHIFT) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// A search's position among `width` bits, or -1.
pub(super) fn found(position: u32, width: u32) -> u32 {
    if position < width { position } else { u32::MAX }
}

pub(super) fn leading_signs(a: i32) -> u32 {
    found((a ^ a >> 31).leading_zeros(), 32)
}

pub(super) fn field_mask(width: u32, first: u32) -> u32 {
    (1_u32.wrapping_shl(width) - 1).wrapping_shl(first)
}

pub(super) fn field(a: u64, first: u32, width: u32) -> u64 {
    a >> first & !u64::MAX.unbounded_shl(width)
}

pub(super) fn signed_field(a: i64, first: u32, width: u32) -> i64 {
    if width == 0 { 0 } else { signed((a >> first) as u64, width.min(64)) }
}

pub(super) fn unsigned_high(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

pub(super) fn signed_high(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b)) >> 32) as i32
}
