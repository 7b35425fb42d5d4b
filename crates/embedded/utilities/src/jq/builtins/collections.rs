//! Builtins on values of any kind, and on arrays and objects.

use std::rc::Rc;

use crate::jq::escape::nested;
use crate::jq::operators::{add, cannot_be, negate};
use crate::jq::value::{Result, Text, Value, fail};

natives! {
    "type" => |input| Ok(input.kind().into()),
    "not" => |input| Ok((!input.is_true()).into()),
    "length" => |input| match &input {
        Value::Null => Ok(0.0.into()),
        Value::Bool(_) => input.fail("has no length"),
        Value::Number(number) => if number.float().is_sign_negative() { negate(input) } else { Ok(input) },
        Value::String(text) => Ok(text.chars().count().into()),
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(map) => Ok(map.len().into()),
    },
    "keys_unsorted" => |input| Ok(keyed(&input)?.map(|(key, _)| key).collect()),
    "to_entries" => |input| {
        let names = ["key", "value"].map(|name| Text::new(name.into()));
        Ok(keyed(&input)?.map(|(key, part)| Value::Object(Rc::new(names.iter().cloned().zip([key, part]).collect()))).collect())
    },
    "_sorted" => |input, keys| {
        let mut pairs = pairs(&input, &keys, "sorted, as they are not both arrays")?;
        pairs.sort_by(|left, right| left.0.sort_order(right.0));
        Ok(pairs.into_iter().map(|(_, item)| item.clone()).collect())
    },
    "_grouped" => |input, keys| {
        let mut pairs = pairs(&input, &keys, "sorted, as they are not both arrays")?;
        pairs.sort_by(|left, right| left.0.sort_order(right.0));
        let groups = pairs.chunk_by(|left, right| left.0 == right.0);
        Ok(groups.map(|group| group.iter().map(|(_, item)| Value::clone(item)).collect::<Value>()).collect())
    },
    // Among equals, the least is the first and the greatest is the last.
    "_extreme" => |input, keys, is_least| {
        let pairs = pairs(&input, &keys, "iterated over")?.into_iter();
        let best = pairs.reduce(|best, next| if next.0.compare(best.0).is_lt() == is_least.is_true() { next } else { best });
        Ok(best.map(|(_, item)| item.clone()).unwrap_or_default())
    },
    "has" => |input, key| match (&input, &key) {
        (Value::Null, _) => Ok(false.into()),
        (Value::Object(map), Value::String(name)) => Ok(map.contains_key(name).into()),
        (Value::Array(items), Value::Number(at)) => Ok((0.0..items.len() as f64).contains(&at.float().trunc()).into()),
        _ => fail(format_args!("Cannot check whether {} has a {} key", input.kind(), key.kind())),
    },
    "contains" => |input, part| {
        if input.kind() == part.kind() && input.is_true() == part.is_true() {
            return Ok(contains(&input, &part).into());
        }
        input.fail(format_args!("and {} cannot have their containment checked", part.described()))
    },
    "_fail" => |input, what| input.fail(what.to_text()),
    "add" => |input| input.entries()?.map(|(_, part)| part).try_fold(Value::Null, add),
    "setpath" => |input, path, new| input.set_path(path.as_path()?, new),
    "delpaths" => |input, paths| match paths.items() {
        Some(paths) => input.delete_paths(paths.to_vec()),
        None => fail("Paths must be specified as an array"),
    },
}

/// Each key with its item.
fn pairs<'v>(input: &'v Value, keys: &'v Value, what: &str) -> Result<Vec<(&'v Value, &'v Value)>> {
    let both = keys.items().zip(input.items());
    both.map_or_else(|| cannot_be(input, keys, what), |(a, b)| Ok(a.iter().zip(b).collect()))
}

fn keyed(input: &Value) -> Result<impl Iterator<Item = (Value, Value)>> {
    input.entries().or_else(|_| input.fail("has no keys"))
}

fn contains(whole: &Value, part: &Value) -> bool {
    let contains = |whole, part| nested(|| contains(whole, part));
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(a), Value::Array(b)) => b.iter().all(|b| a.iter().any(|a| contains(a, b))),
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, wanted)| whole.get(key).is_some_and(|it| contains(it, wanted)))
        }
        _ => whole == part,
    }
}
