//! Builtins on values of any kind, and on arrays and objects.

use std::rc::Rc;

use crate::jq::escape::nested;
use crate::jq::operators::{add, cannot_be, negate};
use crate::jq::value::{Result, Text, Value, fail};

natives! {
    "type" => |input| Ok(input.kind().into()),
    "not" => |input| Ok((!input.is_true()).into()),
    "length" => |input| length(input),
    "keys_unsorted" => |input| Ok(keyed(&input)?.map(|(key, _)| key).collect()),
    "to_entries" => |input| {
        let names = ["key", "value"].map(|name| Text::new(name.into()));
        Ok(keyed(&input)?.map(|(key, part)| Value::Object(Rc::new(names.iter().cloned().zip([key, part]).collect()))).collect())
    },
    "_sorted" => |input, keys| Ok(by_keys(&input, &keys)?.into_iter().map(|(_, item)| item.clone()).collect()),
    "_grouped" => |input, keys| {
        let pairs = by_keys(&input, &keys)?;
        let groups = pairs.chunk_by(|left, right| left.0 == right.0);
        Ok(groups.map(|group| group.iter().map(|(_, item)| Value::clone(item)).collect::<Value>()).collect())
    },
    "_least" => |input, keys| extreme(&input, &keys, true),
    "_greatest" => |input, keys| extreme(&input, &keys, false),
    "reverse" => |input| {
        let count = length(input.clone())?.float().unwrap_or_default();
        (0..count.ceil() as usize).map(|at| input.get(&(count - 1.0 - at as f64).into())).collect()
    },
    "has" => |input, key| has(&input, &key).map(Value::from),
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

/// Each key with its item, in the order of the keys.
fn by_keys<'v>(input: &'v Value, keys: &'v Value) -> Result<Vec<(&'v Value, &'v Value)>> {
    let Some((keys, items)) = keys.items().zip(input.items()) else {
        return cannot_be(input, keys, "sorted, as they are not both arrays");
    };
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    pairs.sort_by(|left, right| left.0.sort_order(right.0));
    Ok(pairs)
}

/// Among equals, the least is the first and the greatest is the last.
fn extreme(input: &Value, keys: &Value, is_least: bool) -> Result {
    let Some((keys, items)) = keys.items().zip(input.items()) else {
        return cannot_be(input, keys, "iterated over");
    };
    let pairs = keys.iter().zip(items);
    let best = pairs
        .reduce(|best, next| if next.0.compare(best.0).is_lt() == is_least { next } else { best });
    Ok(best.map(|(_, item)| item.clone()).unwrap_or_default())
}

fn length(input: Value) -> Result {
    match &input {
        Value::Null => Ok(0.0.into()),
        Value::Bool(_) => input.fail("has no length"),
        Value::Number(number) if number.float().is_sign_negative() => negate(input),
        Value::Number(_) => Ok(input),
        Value::String(text) => Ok(text.chars().count().into()),
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(map) => Ok(map.len().into()),
    }
}

fn keyed(input: &Value) -> Result<impl Iterator<Item = (Value, Value)>> {
    input.entries().or_else(|_| input.fail("has no keys"))
}

fn has(input: &Value, key: &Value) -> Result<bool> {
    match (input, key) {
        (Value::Null, _) => Ok(false),
        (Value::Object(map), Value::String(name)) => Ok(map.contains_key(name)),
        (Value::Array(items), Value::Number(at)) => {
            Ok((0.0..items.len() as f64).contains(&at.float().trunc()))
        }
        _ => fail(format_args!("Cannot check whether {} has a {} key", input.kind(), key.kind())),
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    let contains = |whole, part| nested(|| contains(whole, part));
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(whole), Value::Array(part)) => {
            part.iter().all(|wanted| whole.iter().any(|item| contains(item, wanted)))
        }
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .all(|(key, wanted)| whole.get(key).is_some_and(|item| contains(item, wanted))),
        _ => whole == part,
    }
}
