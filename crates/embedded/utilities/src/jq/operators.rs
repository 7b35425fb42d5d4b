//! Arithmetic, which jq also defines for strings, arrays and objects.

use std::rc::Rc;

use super::escape::nested;
use super::value::Value::{self, Array, Null, Number, Object, String};
use super::value::{Result, fail};

pub type Operator = fn(Value, Value) -> Result;

pub fn named(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "+" => add,
        "-" => subtract,
        "*" => multiply,
        "/" => divide,
        "%" => remainder,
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

pub fn add(mut sum: Value, right: Value) -> Result {
    match (&mut sum, right) {
        (_, Null) => {}
        (Null, right) => sum = right,
        (Number(left), Number(right)) => sum = (left.float() + right.float()).into(),
        (String(left), String(right)) => Rc::make_mut(left).push_str(&right),
        (Array(left), Array(right)) => Rc::make_mut(left).extend_from_slice(&right),
        (Object(left), Object(right)) => Rc::make_mut(left).extend(Rc::unwrap_or_clone(right)),
        (left, right) => return cannot_be(left, &right, "added"),
    }
    Ok(sum)
}

fn subtract(left: Value, right: Value) -> Result {
    match (&left, &right) {
        (Number(left), Number(right)) => Ok((left.float() - right.float()).into()),
        (Array(all), Array(out)) => {
            Ok(all.iter().filter(|it| !out.contains(it)).cloned().collect())
        }
        _ => cannot_be(&left, &right, "subtracted"),
    }
}

fn multiply(mut left: Value, right: Value) -> Result {
    match (&left, &right) {
        (Number(left), Number(right)) => Ok((left.float() * right.float()).into()),
        (String(text), Number(count)) | (Number(count), String(text)) => match count.float() {
            count @ 0.0.. => match text.len().checked_mul(count as i32 as usize) {
                Some(..0x7fff_ffff) => Ok(text.repeat(count as i32 as usize).into()),
                _ => fail("Repeat string result too long"),
            },
            _ => Ok(Null),
        },
        (Object(_), Object(_)) => {
            merge(&mut left, &right);
            Ok(left)
        }
        _ => cannot_be(&left, &right, "multiplied"),
    }
}

fn merge(into: &mut Value, from: &Value) {
    let (Object(old), Object(new)) = (&mut *into, from) else { return *into = from.clone() };
    for (key, part) in new.iter() {
        nested(|| merge(Rc::make_mut(old).entry(key.clone()).or_default(), part));
    }
}

fn divide(left: Value, right: Value) -> Result {
    match (&left, &right) {
        (Number(a), Number(b)) if b.float() != 0.0 => Ok((a.float() / b.float()).into()),
        (Number(_), Number(_)) => cannot_be(&left, &right, "divided because the divisor is zero"),
        (String(text), String(gap)) if text.is_empty() || gap.is_empty() => {
            Ok(text.chars().map(|letter| Value::from(letter.to_string())).collect())
        }
        (String(text), String(gap)) => Ok(text.split(gap.as_str()).map(Value::from).collect()),
        _ => cannot_be(&left, &right, "divided"),
    }
}

fn remainder(left: Value, right: Value) -> Result {
    match left.float().zip(right.float()) {
        Some((a, b)) if a.is_nan() || b.is_nan() => Ok(f64::NAN.into()),
        Some((a, b)) if b as i64 != 0 => Ok(((a as i64).wrapping_rem(b as i64) as f64).into()),
        Some(_) => cannot_be(&left, &right, "divided (remainder) because the divisor is zero"),
        None => cannot_be(&left, &right, "divided (remainder)"),
    }
}

pub fn negate(value: Value) -> Result {
    if let Number(it) = &value { Ok(Number(it.negated())) } else { value.fail("cannot be negated") }
}
