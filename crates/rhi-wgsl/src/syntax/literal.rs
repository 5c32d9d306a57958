//! The values of numeric literals.

use crate::numeric::scale;
use crate::types::{Number, Scalar};

/// The error says what is wrong with it.
pub(super) fn number(text: &str) -> Result<Number, String> {
    use Scalar::*;
    let malformed = || format!("`{text}` is no number");
    let lower = text.to_ascii_lowercase();
    let is_hex = lower.starts_with("0x");
    // Without an exponent, a hexadecimal number's `f` is a digit.
    let takes_float_suffix = !is_hex || lower.contains('p');
    let suffixes = [("li", I64), ("lu", U64), ("lf", F64), ("i", I32), ("u", U32), ("f", F32), ("h", F16)];
    let suffix =
        suffixes.iter().find(|(suffix, ty)| text.ends_with(suffix) && (takes_float_suffix || !ty.is_float()));
    let digits = &lower[2 * usize::from(is_hex)..text.len() - suffix.map_or(0, |(suffix, _)| suffix.len())];
    let is_whole = !digits.contains(['.', if is_hex { 'p' } else { 'e' }]);
    let ty = suffix.map_or(if is_whole { AbstractInt } else { AbstractFloat }, |&(_, ty)| ty);
    let too_large = || format!("`{text}` does not fit {ty}");

    if is_whole && !is_hex && digits.len() > 1 && digits.starts_with('0') {
        return Err(format!("`{text}` starts with a zero, which a whole number may not"));
    }
    if ty.is_integer() {
        let value =
            i128::from_str_radix(digits, if is_hex { 16 } else { 10 }).map_err(|error| {
                match error.kind() {
                    std::num::IntErrorKind::PosOverflow => too_large(),
                    _ => malformed(),
                }
            })?;
        return if value <= ty.range().1 { Ok(Number::from_int(ty, value)) } else { Err(too_large()) };
    }
    let value = match ty {
        _ if is_hex => hexadecimal(digits),
        // By way of an `f64` it would be rounded twice.
        F32 => digits.parse::<f32>().ok().map(f64::from),
        _ => digits.parse().ok(),
    };
    Some(Number::from_float(ty, value.ok_or_else(malformed)?))
        .filter(|it| it.float().is_finite())
        .ok_or_else(too_large)
}

fn hexadecimal(digits: &str) -> Option<f64> {
    let (digits, exponent) = digits.split_once('p').unwrap_or((digits, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (mut mantissa, mut exponent) =
        (0u64, i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        // Digits that do not fit still decide a tie.
        (mantissa, exponent) = match mantissa >> 60 {
            0 => (mantissa << 4 | digit, exponent),
            _ => (mantissa | u64::from(digit != 0), exponent + 4),
        };
    }
    (whole.len() + fraction.len() > 0).then(|| scale(mantissa as f64, exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_its_type_and_value() {
        use Scalar::*;
        for (text, ty, value) in [
            ("0", AbstractInt, 0.0),
            ("0x1f", AbstractInt, 31.0),
            ("0X1Eu", U32, 30.0),
            ("2147483647i", I32, 2147483647.0),
            ("4294967296li", I64, 4294967296.0),
            ("1f", F32, 1.0),
            ("01.5e+1", AbstractFloat, 15.0),
            (".25h", F16, 0.25),
            ("0x1.8p1h", F16, 3.0),
            ("0x.8", AbstractFloat, 0.5),
            ("0x1.f", AbstractFloat, 1.9375),
            ("0x1p-149f", F32, f32::from_bits(1).into()),
            ("0x1.00000000000008000001p0lf", F64, 1.0 + f64::EPSILON),
        ] {
            assert_eq!(number(text).map(|it| (it.ty, it.float())), Ok((ty, value)), "{text}");
        }
    }

    #[test]
    fn a_wrong_one_is_refused() {
        for text in
            ["012", "1.5u", "0x", "0x.p1", "1e", "1.2.3", "1U", "2147483648i", "65520h", "1e39f", "0x1p1024"]
        {
            assert!(number(text).unwrap_err().contains(text), "{text}");
        }
    }
}
