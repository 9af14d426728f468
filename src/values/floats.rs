//! Floating-point numbers of every format. Each is held as a [`Quad`], which has all the values of the others.

use crate::platform::FloatFormat;
use rustc_apfloat::ieee::{Double, Half, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

pub use rustc_apfloat::ieee::Quad;

/// Enough to tell any two values of the widest format apart.
const MAX_DIGITS: usize = 36;

/// Evaluates `$body` with `$name` as the type that has `$format`.
macro_rules! in_format {
    ($format:expr, $name:ident => $body:expr) => {
        match $format {
            FloatFormat::Half => {
                type $name = Half;
                $body
            }
            FloatFormat::Single => {
                type $name = Single;
                $body
            }
            FloatFormat::Double => {
                type $name = Double;
                $body
            }
            FloatFormat::Extended => {
                type $name = X87DoubleExtended;
                $body
            }
            FloatFormat::Quad => {
                type $name = Quad;
                $body
            }
        }
    };
}

fn convert<From: FloatConvert<To>, To: Float>(value: From) -> To {
    value.convert(&mut false).value
}

pub fn from_bits(bits: u128, format: FloatFormat) -> Quad {
    // The padding of a `long double` holds garbage.
    in_format!(format, F => convert(F::from_bits(bits & (u128::MAX >> (128 - F::BITS)))))
}

pub fn to_bits(value: Quad, format: FloatFormat) -> u128 {
    in_format!(format, F => convert::<_, F>(value).to_bits())
}

pub fn rounded(value: Quad, format: FloatFormat) -> Quad {
    from_bits(to_bits(value, format), format)
}

pub fn from_magnitude(magnitude: u128, format: FloatFormat) -> Quad {
    in_format!(format, F => convert(F::from_u128(magnitude).value))
}

pub fn parse(digits: &str, format: FloatFormat) -> Option<Quad> {
    in_format!(format, F => Some(convert(digits.parse::<F>().ok()?)))
}

/// A member of `std::numeric_limits`.
pub fn limit(format: FloatFormat, which: &str) -> Option<Quad> {
    in_format!(format, F => Some(convert(match which {
        "max" => F::largest(),
        "lowest" => -F::largest(),
        "min" => F::smallest_normalized(),
        "epsilon" => F::from_u128(1).value.scalbn(1 - F::PRECISION as i32),
        "infinity" => F::INFINITY,
        "quiet_NaN" => F::NAN,
        _ => return None,
    })))
}

/// `None` for an operator that is no arithmetic on such numbers.
pub fn apply(operator: &str, left: Quad, right: Quad, format: FloatFormat) -> Option<Quad> {
    in_format!(format, F => Some(convert(operate::<F>(operator, convert(left), convert(right))?)))
}

fn operate<F: Float>(operator: &str, left: F, right: F) -> Option<F> {
    match operator {
        "+" => Some((left + right).value),
        "-" => Some((left - right).value),
        "*" => Some((left * right).value),
        "/" => Some((left / right).value),
        _ => None,
    }
}

/// Few digits, from which the same value is read again.
pub fn notation(value: Quad, format: FloatFormat) -> String {
    if format <= FloatFormat::Single {
        return format!("{:?}", f32::from_bits(to_bits(value, FloatFormat::Single) as u32));
    }
    let as_double = format!("{:?}", f64::from_bits(to_bits(value, FloatFormat::Double) as u64));
    let is_exact = |digits: &str| parse(digits, format) == Some(value);
    if format == FloatFormat::Double || !value.is_finite() || is_exact(&as_double) {
        return as_double;
    }
    let mut digits = String::new();
    for precision in 1..=MAX_DIGITS {
        digits = format!("{value:.precision$}");
        if is_exact(&digits) {
            break;
        }
    }
    digits.replace(".0E", "E").replace("E+", "E").replace('E', "e")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_numbers_keep_their_range_and_their_digits() {
        for format in [FloatFormat::Extended, FloatFormat::Quad] {
            for digits in ["2.5", "1.1", "1e400", "-1.5e-400", "1.000000000000000001", "0.0"] {
                assert_eq!(notation(parse(digits, format).unwrap(), format), digits);
            }
        }
    }

    proptest::proptest! {
        #[test]
        fn arithmetic_is_the_processors(left: f32, right: f32) {
            let wide = |value: f32| from_bits(value.to_bits().into(), FloatFormat::Single);
            let quotient = apply("/", wide(left), wide(right), FloatFormat::Single).unwrap();
            assert_eq!(notation(quotient, FloatFormat::Single), format!("{:?}", left / right));
        }
    }
}
