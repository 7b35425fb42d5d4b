//! Numbers. All arithmetic is on doubles, as in jq, but until it is calculated with, a number keeps its digits.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::rc::Rc;

use super::escape::refuse;

/// A double holds any decimal with this many digits.
const EXACT_DIGITS: usize = 15;
/// jq rounds a decimal to this many digits before it makes a double of it.
const DOUBLE_DIGITS: usize = 17;
const MAX_EXPONENT: i64 = 999_999_999;

#[derive(Clone)]
pub enum Number {
    Float(f64),
    /// A short literal, which needs no allocation.
    Integer(i64),
    Literal(Rc<(f64, Box<str>)>),
}

/// A literal's digits without leading zeros, and how many of them come before the decimal point.
fn decimal(text: &str) -> (String, i64) {
    let unsigned = text.trim_start_matches(['-', '+']);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = [whole, fraction].concat();
    digits.drain(..(digits.len() - digits.trim_start_matches('0').len()).min(digits.len() - 1));
    let exponent: i64 = exponent.parse::<i32>().unwrap_or(i32::MIN).into();
    let point = digits.len() as i64 - fraction.len() as i64 + exponent;
    if (point - 1).abs() > MAX_EXPONENT {
        refuse(format_args!("the exponent of {text}"));
    }
    (digits, point)
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let is_short = text.len() <= EXACT_DIGITS && !text.starts_with("-0");
        if is_short && let Ok(integer) = text.parse() {
            return Some(Self::Integer(integer));
        } else if text.trim_start_matches(['-', '+']).starts_with(char::is_alphabetic) {
            // jq's decimal library also has a signalling NaN, and lets zeros follow either kind.
            let word = text.trim_end_matches('0').to_ascii_lowercase().replace("snan", "nan");
            return if word.ends_with("nan") { &word } else { text }.parse().ok().map(Self::Float);
        }
        let mut float: f64 = text.parse().ok()?;
        let (sign, (digits, point)) = (if text.starts_with('-') { "-" } else { "" }, decimal(text));
        if digits.len() > DOUBLE_DIGITS {
            let (kept, rest) = digits.split_at(DOUBLE_DIGITS);
            let kept: u64 = kept.parse().ok()?;
            let rounds_up = (rest.trim_end_matches('0'), kept % 2) > ("5", 0);
            let exponent = point - DOUBLE_DIGITS as i64;
            float = format!("{sign}{}e{exponent}", kept + u64::from(rounds_up)).parse().ok()?;
        }
        // `1.50` stays, `1e3` becomes `1E+3` and `15e-4` becomes `0.0015`.
        let spelling = match point {
            -5.. if point <= digits.len() as i64 => [sign, &plain(&digits, point)].concat(),
            _ => format!("{sign}{}E{:+}", plain(&digits, 1), point - 1),
        };
        Some(Self::Literal(Rc::new((float, spelling.into()))))
    }

    pub fn float(&self) -> f64 {
        match self {
            Self::Integer(integer) => *integer as f64,
            Self::Float(float) => *float,
            Self::Literal(literal) => literal.0,
        }
    }

    /// Gives a literal an address, as it has in jq.
    pub fn allocate(&mut self) {
        if let Self::Integer(integer) = *self {
            *self = Self::Literal(Rc::new((integer as f64, integer.to_string().into())));
        }
    }

    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Literal(left), Self::Literal(right)) => Rc::ptr_eq(left, right),
            (Self::Float(left), Self::Float(right)) => left.to_bits() == right.to_bits(),
            _ => false,
        }
    }

    /// A literal stays one, and if it is zero has no sign.
    pub fn negated(&self) -> Self {
        match self {
            Self::Float(float) => Self::Float(-float),
            Self::Integer(integer) => Self::Integer(-integer),
            Self::Literal(literal) => Self::Literal(Rc::new(match literal.1.strip_prefix('-') {
                Some(unsigned) => (-literal.0, unsigned.into()),
                None if decimal(&literal.1).0 == "0" => (0.0, literal.1.clone()),
                None => (-literal.0, format!("-{}", literal.1).into()),
            })),
        }
    }

    /// NaN is below every number. Literals that round to the same double are told apart.
    pub fn compare(&self, other: &Self) -> Ordering {
        let exact = |number: &Self| {
            let (digits, point) = decimal(&number.to_string());
            (digits != "0").then(|| (point, digits.trim_end_matches('0').to_owned()))
        };
        let (left, right) = (self.float(), other.float());
        match (left.partial_cmp(&right), self, other) {
            (None, ..) if left.is_nan() => Ordering::Less,
            (None, ..) => Ordering::Greater,
            (Some(order), Self::Float(_), _) | (Some(order), _, Self::Float(_)) => order,
            (Some(order), Self::Integer(_), Self::Integer(_)) => order,
            (Some(order), ..) if order.is_ne() => order,
            _ if exact(self).or(exact(other)).is_none() => Ordering::Equal,
            _ if left.total_cmp(&right).is_ne() => left.total_cmp(&right),
            _ if left.is_sign_negative() => exact(other).cmp(&exact(self)),
            _ => exact(self).cmp(&exact(other)),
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

impl Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float = match self {
            Self::Integer(integer) => return integer.fmt(out),
            Self::Literal(literal) => return out.write_str(&literal.1),
            Self::Float(float) if float.is_nan() => return out.write_str("null"),
            Self::Float(float) if float.fract() == 0.0 && (1.0..1e15).contains(&float.abs()) => {
                return (*float as i64).fmt(out);
            }
            Self::Float(float) => float.clamp(f64::MIN, f64::MAX),
        };
        let sign = if float.is_sign_negative() { "-" } else { "" };
        let mut shortest = format!("{:e}", float.abs());
        // Between two spellings that are as near, Rust takes the upper and jq the even one.
        if let Some(decimals @ EXACT_DIGITS..) = shortest.find('e').map(|at| at.saturating_sub(2)) {
            let even = format!("{:.decimals$e}", float.abs());
            shortest = if even.parse() == Ok(float.abs()) { even } else { shortest };
        }
        let (mantissa, exponent) = shortest.split_once('e').ok_or(fmt::Error)?;
        let (digits, exponent) = (mantissa.replace('.', ""), exponent.parse().unwrap_or(0_i64));
        if (-4..digits.len() as i64 + 15).contains(&exponent) {
            write!(out, "{sign}{}", plain(&digits, exponent + 1))
        } else {
            write!(out, "{sign}{mantissa}e{exponent:+03}")
        }
    }
}
