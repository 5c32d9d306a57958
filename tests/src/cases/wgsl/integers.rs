//! Every integer operation, at the edges of each type.

use std::array;

use super::sample::Sample;
use super::scalar::Scalar;
use super::table::{Table, pairs};

/// Where operations on `t` change their behaviour, as values and as counts of bits.
pub(super) fn edges(t: Scalar) -> Vec<i128> {
    let (width, half) = (i128::from(t.bits()), 1 << (t.bits() - 1));
    let values =
        [0, 1, 2, 7, -1, -2, -7, width - 1, width, width + 1, half - 1, half, half + 1, 1 << (width / 2)];
    values.into_iter().chain([0x1234_5678_9abc_def1]).map(|value| t.wrap(value)).collect()
}

pub(super) fn arithmetic(t: Scalar) -> Sample {
    let overflows = |a, b| b == 0 || t.is_signed() && a == t.min() && b == -1;
    let count = |b: i128| b.rem_euclid(t.bits().into());
    // clang divides in floats where it knows that both sides fit 24 bits, and gets these wrong.
    let narrow = [[13_642_838, 3, 0], [16_777_214, 3, 0], [16_777_215, 65_535, 0]];
    Table::new(t, &[pairs(&edges(t)), narrow.into()].concat())
        .each("a + b", |a, b, _| a + b)
        .each("a - b", |a, b, _| a - b)
        .each("a * b", |a, b, _| a.wrapping_mul(b))
        .each("a / b", |a, b, _| if overflows(a, b) { a } else { a / b })
        .each("a % b", |a, b, _| if overflows(a, b) { 0 } else { a % b })
        .each("a / 8 + a % 7", |a, _, _| a / 8 + a % 7)
        .each("(a & [T](0xffffff)) / ((b & [T](0xffff)) | [T](1))", |a, b, _| {
            (a & 0xff_ffff) / (b & 0xffff | 1)
        })
        .each("(a & [T](0xffffff)) % ((b & [T](0xffff)) | [T](1))", |a, b, _| {
            (a & 0xff_ffff) % (b & 0xffff | 1)
        })
        .each("a << [u32](b)", |a, b, _| a << count(b))
        .each("a >> [u32](b)", |a, b, _| a >> count(b))
        .each("(a & b) ^ (~a | c)", |a, b, c| (a & b) ^ (!a | c))
        .each("abs(a)", |a, _, _| a.abs())
        .each("min(a, b)", |a, b, _| a.min(b))
        .each("max(a, b)", |a, b, _| a.max(b))
        .each("clamp(a, b, c)", |a, b, c| a.max(b).min(c))
        .each("select(a, b, a < c)", |a, b, c| if a < c { b } else { a })
        .whole("dot(a, b)", |a, b, _| [(0..4).map(|k| t.wrap(a[k].wrapping_mul(b[k]))).sum::<i128>(); 4])
        .when(t.is_signed(), |table| {
            table
                .each("-a", |a, _, _| -a)
                .each("sign(a)", |a, _, _| a.signum())
                .each("a / -1 + a % -1", |a, _, _| -a)
                // A compiler that takes overflow to be impossible folds these.
                .each("abs(a) < [T](0)", |a, _, _| a == t.min())
                .each("a + 1 > a", |a, _, _| a != t.max())
                .each("a * 2 / 2", |a, _, _| t.wrap(a * 2) / 2)
        })
        .giving(Scalar::U32)
        .each(COMPARISONS, |a, b, _| comparisons(a, b))
        .sample()
}

/// All six comparisons, one to a bit.
pub(super) const COMPARISONS: &str = "[u32](a < b) + 2 * [u32](a <= b) + 4 * [u32](a == b) + 8 * [u32](a != b) \
                                      + 16 * [u32](a >= b) + 32 * [u32](a > b)";

pub(super) fn comparisons<T: PartialOrd>(a: T, b: T) -> i128 {
    [a < b, a <= b, a == b, a != b, a >= b, a > b]
        .iter()
        .rev()
        .fold(0, |bits, &holds| 2 * bits + i128::from(holds))
}

pub(super) fn bits(t: Scalar) -> Sample {
    let width = i128::from(t.bits());
    let set = move |a: i128| (0..width).filter(move |bit| a >> bit & 1 == 1);
    // The field that an offset and a count stand for, as its offset and its mask.
    let field = |offset: i128, count: i128| {
        let offset = Scalar::U32.wrap(offset).min(width);
        (offset, (1i128 << Scalar::U32.wrap(count).min(width - offset)) - 1)
    };
    let extract = |a: i128, (offset, mask): (i128, i128)| {
        let value = a >> offset & mask;
        if t.is_signed() && value > mask / 2 { value - mask - 1 } else { value }
    };
    let insert =
        |a: i128, new: i128, (offset, mask): (i128, i128)| a & !(mask << offset) | (new & mask) << offset;
    Table::new(t, &fields(t))
        .each("countOneBits(a)", |a, _, _| set(a).count() as i128)
        .each("countLeadingZeros(a)", |a, _, _| width - 1 - set(a).max().unwrap_or(-1))
        .each("countTrailingZeros(a)", |a, _, _| set(a).min().unwrap_or(width))
        .each("firstLeadingBit(a)", |a, _, _| set(if a < 0 { !a } else { a }).max().unwrap_or(-1))
        .each("firstTrailingBit(a)", |a, _, _| set(a).min().unwrap_or(-1))
        .each("reverseBits(a)", |a, _, _| set(a).map(|bit| 1 << (width - 1 - bit)).sum::<i128>())
        .whole("extractBits(a.x, u32(b.x), u32(c.x))", |a, b, c| [extract(a[0], field(b[0], c[0])); 4])
        .whole("extractBits(a, u32(b.x), u32(c.x))", |a, b, c| a.map(|a| extract(a, field(b[0], c[0]))))
        .whole("insertBits(a.x, a.y, u32(b.x), u32(c.x))", |a, b, c| {
            [insert(a[0], a[1], field(b[0], c[0])); 4]
        })
        .whole("insertBits(a, a.wzyx, u32(b.x), u32(c.x))", |a, b, c| {
            array::from_fn(|k| insert(a[k], a[3 - k], field(b[0], c[0])))
        })
        .sample()
}

/// Every offset with every count, as `b` and `c`. `a` goes round the edges.
fn fields(t: Scalar) -> Vec<[i128; 3]> {
    let width = i128::from(t.bits());
    let sizes =
        [0, 1, 5, width / 2, width - 5, width - 1, width, width + 1, 256, t.wrap(-1), t.wrap(1 << 31)];
    let values = edges(t).into_iter().cycle();
    pairs(&sizes).into_iter().zip(values).map(|([offset, count, _], a)| [a, offset, count]).collect()
}
