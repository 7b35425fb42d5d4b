//! Arithmetic, which jq also defines for strings, arrays and objects.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::rc::Rc;

use super::escape::nested;
use super::term::Operator;
use super::value::{Map, Result, Value, fail};

const BY_ZERO: &str = "divided because the divisor is zero";

pub fn named(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "+" => Value::add,
        "-" => Value::sub,
        "*" => Value::mul,
        "/" => Value::div,
        "%" => Value::rem,
        "//" => |left, right| Ok(if left.is_true() { left } else { right }),
        "==" => |left, right| Ok((left == right).into()),
        "!=" => |left, right| Ok((left != right).into()),
        "<" => |left, right| Ok(left.compare(&right).is_lt().into()),
        "<=" => |left, right| Ok(left.compare(&right).is_le().into()),
        ">" => |left, right| Ok(left.compare(&right).is_gt().into()),
        ">=" => |left, right| Ok(left.compare(&right).is_ge().into()),
        _ => return None,
    })
}

pub fn cannot_be<T>(left: &Value, right: &Value, what: &str) -> Result<T> {
    left.fail(format_args!("and {} cannot be {what}", right.described()))
}

impl Add for Value {
    type Output = Result;

    fn add(self, other: Self) -> Result {
        Ok(match (self, other) {
            (Self::Null, value) | (value, Self::Null) => value,
            (Self::Number(left), Self::Number(right)) => (left.float() + right.float()).into(),
            (Self::String(mut left), Self::String(right)) => {
                Rc::make_mut(&mut left).push_str(&right);
                Self::String(left)
            }
            (Self::Array(mut left), Self::Array(right)) => {
                Rc::make_mut(&mut left).extend_from_slice(&right);
                Self::Array(left)
            }
            (Self::Object(mut left), Self::Object(right)) => {
                Rc::make_mut(&mut left).extend(Rc::unwrap_or_clone(right));
                Self::Object(left)
            }
            (left, right) => return cannot_be(&left, &right, "added"),
        })
    }
}

impl Sub for Value {
    type Output = Result;

    fn sub(self, other: Self) -> Result {
        match (&self, &other) {
            (Self::Number(left), Self::Number(right)) => Ok((left.float() - right.float()).into()),
            (Self::Array(left), Self::Array(right)) => {
                Ok(left.iter().filter(|item| !right.contains(item)).cloned().collect())
            }
            _ => cannot_be(&self, &other, "subtracted"),
        }
    }
}

impl Mul for Value {
    type Output = Result;

    fn mul(self, other: Self) -> Result {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => Ok((left.float() * right.float()).into()),
            (Self::String(text), Self::Number(count))
            | (Self::Number(count), Self::String(text)) => repeat(&text, count.float()),
            (Self::Object(mut left), Self::Object(right)) => {
                merge(Rc::make_mut(&mut left), &right);
                Ok(Self::Object(left))
            }
            (left, right) => cannot_be(&left, &right, "multiplied"),
        }
    }
}

fn repeat(text: &str, count: f64) -> Result {
    if f64::from(count as i32) * text.len() as f64 >= f64::from(i32::MAX) {
        return fail("Repeat string result too long");
    }
    Ok(if count >= 0.0 { text.repeat(count as i32 as usize).into() } else { Value::Null })
}

fn merge(into: &mut Map, from: &Map) {
    for (key, value) in from {
        match (into.entry(key.clone()).or_default(), value) {
            (Value::Object(old), Value::Object(new)) => nested(|| merge(Rc::make_mut(old), new)),
            (old, new) => *old = new.clone(),
        }
    }
}

impl Div for Value {
    type Output = Result;

    fn div(self, other: Self) -> Result {
        match (&self, &other) {
            (Self::Number(_), Self::Number(right)) if right.float() == 0.0 => {
                cannot_be(&self, &other, BY_ZERO)
            }
            (Self::Number(left), Self::Number(right)) => Ok((left.float() / right.float()).into()),
            (Self::String(text), Self::String(separator)) => Ok(split(text, separator)),
            _ => cannot_be(&self, &other, "divided"),
        }
    }
}

pub fn split(text: &str, separator: &str) -> Value {
    if text.is_empty() || separator.is_empty() {
        return text.chars().map(|letter| Value::from(letter.to_string())).collect();
    }
    text.split(separator).map(Value::from).collect()
}

impl Rem for Value {
    type Output = Result;

    fn rem(self, other: Self) -> Result {
        let (Self::Number(left), Self::Number(right)) = (&self, &other) else {
            return cannot_be(&self, &other, "divided (remainder)");
        };
        if left.float().is_nan() || right.float().is_nan() {
            return Ok(f64::NAN.into());
        }
        match right.float() as i64 {
            0 => cannot_be(&self, &other, "divided (remainder) because the divisor is zero"),
            divisor => Ok(((left.float() as i64).wrapping_rem(divisor) as f64).into()),
        }
    }
}

impl Neg for Value {
    type Output = Result;

    fn neg(self) -> Result {
        match &self {
            Self::Number(number) => Ok(Self::Number(number.negated())),
            _ => self.fail("cannot be negated"),
        }
    }
}
