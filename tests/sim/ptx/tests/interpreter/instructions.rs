//! Single instructions at the edges of their ranges.

use crate::card::run_body;

/// Each case leaves its result in `%r0`, or in `%d0` or `%p0` if it names one.
fn check(cases: &[(&str, u64)]) {
    for &(code, expected) in cases {
        let store = match code {
            _ if code.contains("%d0") => "st.u64 [%out], %d0;",
            _ if code.contains("%p0") => "@%p0 st.u32 [%out], 1;",
            _ => "st.u32 [%out], %r0;",
        };
        let result = run_body(&format!("{code}; {store}"), 1).unwrap()[0];
        assert!(result == expected, "{code} gave {result:#x}, not {expected:#x}");
    }
}

#[test]
fn integer_arithmetic() {
    check(&[
        ("add.s32 %r0, 0x7fffffff, 1", 0x8000_0000),
        ("add.sat.s32 %r0, 0x7fffffff, 1", 0x7fff_ffff),
        ("sub.sat.s32 %r0, -2, 0x7fffffff", 0x8000_0000),
        ("add.u32 %r1, 0xffffffff, 3; shr.u32 %r0, %r1, 1", 1),
        ("mul.hi.s32 %r0, -1, 2", 0xffff_ffff),
        ("mul.hi.u32 %r0, -1, 2", 1),
        ("mul.hi.u64 %d0, -1, -1", u64::MAX - 1),
        ("mul.wide.s16 %r0, 0x8000, 2", 0xffff_0000),
        ("mad.wide.u32 %d0, -1, 2, 0x100000000", 0x2_ffff_fffe),
        ("dp4a.s32.s32 %r0, 0x80ff0102, 0x80020304, 1", 0x400a),
        ("dp4a.u32.s32 %r0, 0xff, 0xff, 0", 0xffff_ff01),
        ("div.s32 %r0, -7, 2", 0xffff_fffd),
        ("rem.s32 %r0, -7, 2", 0xffff_ffff),
        ("div.s64 %d0, 0x8000000000000000, -1", 1 << 63),
        ("div.u32 %r0, 1, 0", 0xffff_ffff),
        ("min.s32 %r0, -1, 1", 0xffff_ffff),
        ("min.u32 %r0, -1, 010", 8),
        ("max.s32 %r0, -1, 1", 1),
        ("abs.s32 %r0, 0x80000000", 0x8000_0000),
        ("neg.s64 %d0, 1", u64::MAX),
    ]);
}

#[test]
fn half_precision_arithmetic() {
    // The first has 1 and 2, and the second 3 and 0.5.
    let pairs = |code: &str| format!("mov.b32 %r1, 0x40003c00; mov.b32 %r2, 0x38004200; {code}");
    check(&[
        (&pairs("add.f16x2 %r0, %r1, %r2"), 0x4100_4400),
        (&pairs("sub.f16x2 %r0, %r1, %r2"), 0x3e00_c000),
        (&pairs("mul.f16x2 %r0, %r1, %r2"), 0x3c00_4200),
        (&pairs("fma.rn.f16x2 %r0, %r1, %r2, %r1"), 0x4200_4400),
        (".reg .b16 half; mov.b16 half, 0x7bff; add.f16 half, half, half; cvt.u32.u16 %r0, half", 0x7c00),
    ]);
}

#[test]
fn half_precision_conversions() {
    let narrow = |from: &str| format!(".reg .b16 half; cvt.rn.f16.{from}; cvt.u32.u16 %r0, half");
    check(&[
        (&narrow("f32 half, 0fbf800000"), 0xbc00),
        (&narrow("f32 half, 0f3f801000"), 0x3c00),
        (&narrow("f64 half, 0d3ff0020000000001"), 0x3c01),
        (&narrow("f32 half, 0f477fefff"), 0x7bff),
        (&narrow("f32 half, 0f477ff000"), 0x7c00),
        (&narrow("f32 half, 0fff800000"), 0xfc00),
        (&narrow("f32 half, 0f33000001"), 1),
        (&narrow("f32 half, 0f7fc00000"), 0x7fff),
        (".reg .b16 half; mov.b16 half, 1; cvt.f32.f16 %r0, half", 0x3380_0000),
        (".reg .b16 half; mov.b16 half, 0xc000; cvt.f64.f16 %d0, half", 0xc000 << 48),
    ]);
}

#[test]
fn shifts_and_bit_fields() {
    check(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shl.b64 %d0, 1, 64", 0),
        ("shr.s32 %r0, 0x80000000, 99", 0xffff_ffff),
        ("shr.u32 %r0, -1, 32", 0),
        ("shf.l.wrap.b32 %r0, 0x80000001, 0x80000001, 33", 3),
        ("shf.r.clamp.b32 %r0, 1, 2, 40", 2),
        ("popc.b32 %r0, -1", 32),
        ("clz.b32 %r0, 0", 32),
        ("clz.b64 %r0, 1", 63),
        ("brev.b32 %r0, 6", 0x6000_0000),
        ("bfind.s32 %r0, -1", 0xffff_ffff),
        ("bfind.shiftamt.u32 %r0, 4", 29),
        ("bfe.u32 %r0, 0xf0000000, 30, 8", 3),
        ("bfe.s32 %r0, 0x80, 4, 4", 0xffff_fff8),
        ("bfe.s32 %r0, -1, 4, 0", 0),
        ("bfi.b32 %r0, 0xabc, 0x11111111, 8, 8", 0x1111_bc11),
        ("prmt.b32 %r0, 0x83020100, 0x07060504, 0xb741", 0xff07_0401),
        ("cnot.b32 %r0, 0", 1),
        ("mov.b64 %d0, {-1, 2}", 0x2_ffff_ffff),
        ("mov.b64 {_, %r0}, 0x500000006", 5),
    ]);
}

#[test]
fn floats_round_as_told() {
    check(&[
        ("add.f32 %r0, 1.0, 0f00000001", 0x3f80_0000),
        ("add.rp.f32 %r0, 1.0, 0f00000001", 0x3f80_0001),
        ("sub.rz.f32 %r0, 1.0, 0f00000001", 0x3f7f_ffff),
        ("sub.rm.f32 %r0, 1.0, 1.0", 0x8000_0000),
        ("mul.rz.f32 %r0, 0f7f7fffff, 2.0", 0x7f7f_ffff),
        ("div.rm.f32 %r0, 1.0, 3.0", 0x3eaa_aaaa),
        // The product is a tie, which only the addend breaks.
        ("fma.rn.f32 %r0, 0f3f800800, 0f3f800800, 0f00000001", 0x3f80_1001),
        ("mul.f32 %r0, 0f80800000, 0.5", 0x8040_0000),
        ("mul.ftz.f32 %r0, 0f80800000, 0.5", 0x8000_0000),
        ("add.sat.f32 %r0, 0f7fc00000, 1.0", 0),
        ("sqrt.rn.f32 %r0, -1.0", 0x7fff_ffff),
        ("min.f32 %r0, 0f7fc00000, 1.0", 0x3f80_0000),
        ("min.f32 %r0, 0.0, -0.0", 0x8000_0000),
        ("max.f32 %r0, -0.0, 0.0", 0),
        ("copysign.f32 %r0, -1.0, 2.0", 0xc000_0000),
        ("div.rn.f64 %d0, 1.0, 3.0", 0x3fd5_5555_5555_5555),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.s32.s8 %r0, 0x180", 0xffff_ff80),
        ("cvt.u8.u32 %r0, 0x1ff", 0xff),
        ("cvt.u64.s32 %d0, 0xffffffff", u64::MAX),
        ("cvt.sat.u8.s32 %r0, -5", 0),
        ("cvt.sat.s16.u32 %r0, 0xffffffff", 0x7fff),
        ("cvt.rni.s32.f32 %r0, 2.5", 2),
        ("cvt.rmi.s32.f32 %r0, -0.5", 0xffff_ffff),
        ("cvt.rzi.u32.f32 %r0, -3.0", 0),
        ("cvt.rzi.s32.f32 %r0, 0f7f800000", 0x7fff_ffff),
        ("cvt.rzi.s32.f32 %r0, 0f7fc00000", 0),
        ("cvt.rzi.s64.f32 %d0, 0f7fc00000", 1 << 63),
        ("cvt.rn.f32.u32 %r0, -1", 0x4f80_0000),
        ("cvt.rz.f32.u32 %r0, -1", 0x4f7f_ffff),
        ("cvt.rm.f32.s32 %r0, -16777217", 0xcb80_0001),
        ("cvt.rz.f64.u64 %d0, -1", 0x43ef_ffff_ffff_ffff),
        ("cvt.rz.f32.f64 %r0, 0.1", 0x3dcc_cccc),
        ("cvt.rpi.f32.f32 %r0, -0.5", 0x8000_0000),
    ]);
}

#[test]
fn predicates() {
    check(&[
        ("setp.lt.s32 %p0, -1, 0", 1),
        ("setp.lo.u32 %p0, -1, 0", 0),
        ("setp.ne.f32 %p0, 0f7fc00000, 1.0", 0),
        ("setp.neu.f32 %p0, 0f7fc00000, 1.0", 1),
        ("setp.eq.ftz.f32 %p0, 0f00000001, -0.0", 1),
        ("mov.pred %p1, 0; setp.eq.and.b32 %p0, 1, 1, %p1", 0),
        ("mov.pred %p1, -1; setp.eq.or.b32 %p0, 1, 2, %p1", 1),
        ("mov.pred %p1, 1; not.pred %p2, %p1; selp.u32 %r0, 4, 5, %p2", 5),
        ("mov.pred %p1, 0; mov.u32 %r0, 1; @%p1 mov.u32 %r0, 2; @!%p1 add.u32 %r0, %r0, 8", 9),
        ("set.gt.f32.s32 %r0, 2, 1", 0x3f80_0000),
    ]);
}

#[test]
fn atomics_return_the_old_value_and_store_the_new() {
    for (operation, values, new) in [
        ("min.s32", "-1", 0xffff_ffff),
        ("min.u32", "-1", 5),
        ("max.u32", "9", 9),
        ("inc.u32", "5", 0),
        ("inc.u32", "6", 6),
        ("dec.u32", "3", 3),
        ("dec.u32", "5", 4),
        ("cas.b32", "4, 9", 5),
        ("cas.b32", "5, 9", 9),
        ("xor.b32", "3", 6),
        ("add.f32", "1.0", 0x3f80_0000),
    ] {
        let body = format!("st.u32 [%out], 5; atom.{operation} %r0, [%out], {values}; st.u32 [%out+4], %r0;");
        assert_eq!(run_body(&body, 1), Ok(vec![5 << 32 | new]), "{body}");
    }
}

#[test]
fn shuffles_stay_in_their_segment() {
    let store = "mul.wide.u32 %d0, %r1, 8; add.u64 %d0, %d0, %out; st.u32 [%d0], %r0;";
    let lanes = |mode, operands| {
        run_body(
            &format!("mov.u32 %r1, %laneid; shfl.sync.{mode}.b32 %r0, %r1, {operands}, 0xff; {store}"),
            8,
        )
    };
    assert_eq!(lanes("up", "1, 0x1c00"), Ok(vec![0, 0, 1, 2, 4, 4, 5, 6]));
    assert_eq!(lanes("down", "2, 0x1c1f"), Ok(vec![2, 3, 2, 3, 6, 7, 6, 7]));
    assert_eq!(lanes("idx", "5, 0x1c1f"), Ok(vec![1, 1, 1, 1, 5, 5, 5, 5]));
}

#[test]
fn an_inner_declaration_hides_an_outer_one() {
    check(&[("mov.u32 %r0, 1; { .reg .b32 %r0; mov.u32 %r0, 2; } add.u32 %r0, %r0, 4", 5)]);
}
