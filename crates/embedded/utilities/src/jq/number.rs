//! Numbers: doubles, as in jq, except that 64-bit integers stay exact.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::rc::Rc;

#[derive(Clone)]
pub enum Number {
    Integer(i64),
    Float(f64),
    /// Until it is calculated with, a number keeps the digits that it was written with.
    Literal(Rc<(f64, Box<str>)>),
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        Some(match (text.parse(), text) {
            (Ok(0), "-0") => Self::Float(-0.0),
            (Ok(integer), _) => Self::Integer(integer),
            _ => {
                let float: f64 = text.parse().ok()?;
                match standard_spelling(text) {
                    Some(spelling) => Self::Literal(Rc::new((float, spelling.into()))),
                    None => Self::Float(float),
                }
            }
        })
    }

    pub fn float(&self) -> f64 {
        match self {
            Self::Integer(integer) => *integer as f64,
            Self::Float(float) => *float,
            Self::Literal(literal) => literal.0,
        }
    }

    /// Uses `exact` if both are integers and it has an answer.
    pub fn combine(
        &self,
        other: &Self,
        exact: fn(i64, i64) -> Option<i64>,
        inexact: fn(f64, f64) -> f64,
    ) -> Self {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right))
                if let Some(result) = exact(*left, *right) =>
            {
                Self::Integer(result)
            }
            _ => Self::Float(inexact(self.float(), other.float())),
        }
    }

    pub fn negated(&self) -> Self {
        match self {
            Self::Integer(integer) if let Some(result) = integer.checked_neg() => {
                Self::Integer(result)
            }
            Self::Literal(literal) => {
                let (float, text) = &**literal;
                let text = text.strip_prefix('-').map_or_else(|| format!("-{text}"), Into::into);
                Self::Literal(Rc::new((-float, text.into())))
            }
            _ => Self::Float(-self.float()),
        }
    }

    /// NaN is below every other number. Integers that round to the same double are told apart.
    pub fn order(&self, other: &Self) -> Ordering {
        let whole = |number: &Self| match number {
            Self::Integer(integer) => i128::from(*integer),
            Self::Literal(literal) if let Ok(integer) = literal.1.parse() => integer,
            _ => number.float() as i128,
        };
        let (left, right) = (self.float(), other.float());
        match left.partial_cmp(&right) {
            Some(order) => order.then_with(|| whole(self).cmp(&whole(other))),
            None => right.is_nan().cmp(&left.is_nan()),
        }
    }
}

/// `digits` with a decimal point after `point` of them, padded with zeros.
fn plain(digits: &str, point: i64) -> String {
    match usize::try_from(point) {
        Ok(point) if point >= digits.len() => format!("{digits:0<point$}"),
        Ok(point @ 1..) => format!("{}.{}", &digits[..point], &digits[point..]),
        _ => format!("0.{}{digits}", "0".repeat(point.unsigned_abs() as usize)),
    }
}

/// As jq prints a decimal that it has read: `1.50` stays, `1e3` becomes `1E+3` and `15e-4` becomes `0.0015`.
fn standard_spelling(text: &str) -> Option<String> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.trim_start_matches(['-', '+']);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
    let all = [whole, fraction].concat();
    let digits = Some(all.trim_start_matches('0')).filter(|rest| !rest.is_empty()).unwrap_or("0");
    let point = digits.len() as i64 + exponent;
    digits.starts_with(|digit: char| digit.is_ascii_digit()).then(|| {
        if exponent <= 0 && point > -6 {
            format!("{sign}{}", plain(digits, point))
        } else {
            format!("{sign}{}E{:+}", plain(digits, 1), point - 1)
        }
    })
}

impl Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float = match self {
            Self::Integer(integer) => return integer.fmt(out),
            Self::Literal(literal) => return out.write_str(&literal.1),
            Self::Float(float) if float.is_nan() => return out.write_str("null"),
            Self::Float(float) => float.clamp(f64::MIN, f64::MAX),
        };
        let sign = if float.is_sign_negative() { "-" } else { "" };
        let shortest = format!("{:e}", float.abs());
        let (mantissa, exponent) = shortest.split_once('e').ok_or(fmt::Error)?;
        let (digits, exponent) = (mantissa.replace('.', ""), exponent.parse().unwrap_or(0_i64));
        if (-4..digits.len() as i64 + 15).contains(&exponent) {
            write!(out, "{sign}{}", plain(&digits, exponent + 1))
        } else {
            write!(out, "{sign}{mantissa}e{exponent:+03}")
        }
    }
}
