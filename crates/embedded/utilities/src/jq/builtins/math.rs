//! The functions of C's maths library. Those that we could only match to the last digit but one are left out.

use crate::jq::escape::refuse;
use crate::jq::value::{Result, Value};

fn float(value: &Value) -> Result<f64> {
    value.float().map_or_else(|| value.fail("number required"), Ok)
}

fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { x.abs().log2() } else { libm::ilogb(x).into() }
}

/// C leaves it open what becomes of a power that fits no integer.
fn ldexp(x: f64, power: f64) -> f64 {
    if power.abs() < 2e9 { libm::ldexp(x, power as i32) } else { refuse("a power this large") }
}

macro_rules! functions {
    ($($unary:literal => $of_one:expr,)* ; $($binary:literal => $of_two:expr,)*) => {
        natives! {
            "nan" => |_input| Ok(f64::NAN.into()),
            "infinite" => |_input| Ok(f64::INFINITY.into()),
            "isnan" => |input| Ok(input.float().is_some_and(f64::is_nan).into()),
            "isinfinite" => |input| Ok(input.float().is_some_and(f64::is_infinite).into()),
            "isnormal" => |input| Ok(input.float().is_some_and(f64::is_normal).into()),
            "frexp" => |input| float(&input).map(libm::frexp).map(|(x, power)| vec![x.into(), f64::from(power).into()].into()),
            "modf" => |input| float(&input).map(libm::modf).map(|(x, whole)| vec![x.into(), whole.into()].into()),
            "fma" => |_input, x, y, z| Ok(float(&x)?.mul_add(float(&y)?, float(&z)?).into()),
            $($unary => |input| float(&input).map($of_one).map(Value::from),)*
            $($binary => |_input, x, y| Ok(Value::from(($of_two as fn(f64, f64) -> f64)(float(&x)?, float(&y)?))),)*
        }
    };
}

functions! {
    "floor" => f64::floor, "ceil" => f64::ceil, "round" => f64::round, "trunc" => f64::trunc, "fabs" => f64::abs,
    "rint" => f64::round_ties_even, "nearbyint" => f64::round_ties_even, "sqrt" => f64::sqrt,
    "sin" => f64::sin, "cos" => f64::cos, "tan" => f64::tan, "asin" => f64::asin, "acos" => f64::acos,
    "atan" => f64::atan, "sinh" => f64::sinh, "cosh" => f64::cosh, "tanh" => f64::tanh, "exp" => f64::exp,
    "exp2" => f64::exp2, "expm1" => f64::exp_m1, "log" => f64::ln, "log2" => f64::log2,
    "log10" => f64::log10, "log1p" => f64::ln_1p, "logb" => logb, "significand" => |x| 2.0 * libm::frexp(x).0,
    ;
    "atan2" => f64::atan2, "copysign" => f64::copysign, "drem" => libm::remainder, "remainder" => libm::remainder,
    "fdim" => libm::fdim, "fmax" => f64::max, "fmin" => f64::min, "fmod" => libm::fmod, "hypot" => f64::hypot,
    "nextafter" => libm::nextafter, "nexttoward" => libm::nextafter, "pow" => f64::powf,
    "ldexp" => ldexp, "scalbln" => ldexp,
    "scalb" => |x, power| if power == power.trunc() { libm::ldexp(x, power as i32) } else { f64::NAN },
}
