//! The functions of C's maths library.

use super::Builtin;
use crate::jq::number::Number;
use crate::jq::value::{Result, Value};

fn float(value: &Value) -> Result<f64> {
    value.float().map_or_else(|| value.fail("number required"), Ok)
}

fn unary(input: &Value, function: fn(f64) -> f64) -> Result {
    Ok(function(float(input)?).into())
}

fn binary(left: &Value, right: &Value, function: fn(f64, f64) -> f64) -> Result {
    Ok(function(float(left)?, float(right)?).into())
}

/// Leaves an integer as it is, since a double may not hold it.
fn rounded(input: Value, function: fn(f64) -> f64) -> Result {
    if matches!(input, Value::Number(Number::Integer(_))) {
        Ok(input)
    } else {
        unary(&input, function)
    }
}

fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { x.abs().log2() } else { libm::ilogb(x).into() }
}

pub fn all() -> Vec<Builtin> {
    macro_rules! of_the_input {
        ($($name:literal => $function:expr,)*) => {
            builtins! { $($name => |input| unary(&input, $function),)* }
        };
    }
    macro_rules! of_two_arguments {
        ($($name:literal => $function:expr,)*) => {
            builtins! { $($name => |_input, left, right| binary(&left, &right, $function),)* }
        };
    }
    let mut all = builtins! {
        "nan" => |_input| Ok(f64::NAN.into()),
        "infinite" => |_input| Ok(f64::INFINITY.into()),
        "isnan" => |input| Ok(input.is_nan().into()),
        "isinfinite" => |input| Ok(input.float().is_some_and(f64::is_infinite).into()),
        "isnormal" => |input| Ok(input.float().is_some_and(f64::is_normal).into()),
        "floor" => |input| rounded(input, f64::floor),
        "ceil" => |input| rounded(input, f64::ceil),
        "round" => |input| rounded(input, f64::round),
        "trunc" => |input| rounded(input, f64::trunc),
        "frexp" => |input| {
            let (fraction, exponent) = libm::frexp(float(&input)?);
            Ok(vec![fraction.into(), i64::from(exponent).into()].into())
        },
        "modf" => |input| {
            let (fraction, whole) = libm::modf(float(&input)?);
            Ok(vec![fraction.into(), whole.into()].into())
        },
        "fma" => |_input, x, y, z| Ok(float(&x)?.mul_add(float(&y)?, float(&z)?).into()),
    };
    all.extend(of_the_input! {
        "acos" => f64::acos, "acosh" => libm::acosh, "asin" => f64::asin, "asinh" => libm::asinh,
        "atan" => f64::atan, "atanh" => libm::atanh, "cbrt" => libm::cbrt, "cos" => f64::cos,
        "cosh" => f64::cosh, "erf" => libm::erf, "erfc" => libm::erfc, "exp" => f64::exp,
        "exp10" => libm::exp10, "exp2" => f64::exp2, "expm1" => f64::exp_m1, "fabs" => f64::abs,
        "gamma" => libm::lgamma, "j0" => libm::j0, "j1" => libm::j1, "lgamma" => libm::lgamma,
        "log" => f64::ln, "log10" => f64::log10, "log1p" => f64::ln_1p, "log2" => f64::log2,
        "logb" => logb, "nearbyint" => f64::round_ties_even, "pow10" => libm::exp10,
        "rint" => f64::round_ties_even, "significand" => |x| 2.0 * libm::frexp(x).0,
        "sin" => f64::sin, "sinh" => f64::sinh, "sqrt" => f64::sqrt, "tan" => f64::tan,
        "tanh" => f64::tanh, "tgamma" => libm::tgamma, "y0" => libm::y0, "y1" => libm::y1,
    });
    all.extend(of_two_arguments! {
        "atan2" => f64::atan2, "copysign" => f64::copysign, "drem" => libm::remainder,
        "fdim" => libm::fdim, "fmax" => f64::max, "fmin" => f64::min, "fmod" => libm::fmod,
        "hypot" => f64::hypot, "nextafter" => libm::nextafter, "nexttoward" => libm::nextafter,
        "pow" => f64::powf, "remainder" => libm::remainder,
        "jn" => |order, x| libm::jn(order as i32, x), "yn" => |order, x| libm::yn(order as i32, x),
        "ldexp" => |x, power| libm::ldexp(x, power as i32),
        "scalb" => |x, power| x * power.exp2(),
        "scalbln" => |x, power| libm::ldexp(x, power as i32),
    });
    all
}
