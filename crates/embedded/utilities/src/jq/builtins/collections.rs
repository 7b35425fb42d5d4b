//! Builtins on values of any kind, and on arrays and objects.

use jaq_core::ValT;

use super::Builtin;
use crate::jq::escape::check_stack;
use crate::jq::value::{Result, Value, fail};

pub fn all() -> Vec<Builtin> {
    builtins! {
        "null" => |_input| Ok(Value::Null),
        "type" => |input| Ok(input.kind().into()),
        "length" => |input| length(input),
        "keys_unsorted" => |input| keys(input).map(Value::from),
        "keys" => |input| keys(input).map(sorted),
        "sort" => |input| match input.items() {
            Some(items) => Ok(sorted(items.to_vec())),
            None => input.fail("cannot be sorted, as it is not an array"),
        },
        "reverse" => |input| reverse(&input),
        "has" => |input, key| has(&input, &key).map(Value::from),
        "contains" => |input, part| {
            if input.kind() == part.kind() {
                return Ok(contains(&input, &part).into());
            }
            input.fail(format_args!("and {} cannot have their containment checked", part.described()))
        },
        "indices" => |input, part| indices(&input, part),
        "bsearch" => |input, wanted| {
            let Some(items) = input.items() else { return input.fail("cannot be searched from") };
            Ok(items.binary_search(&wanted).map_or_else(|at| -1 - at as i64, |at| at as i64).into())
        },
        "add" => |input| add(input),
        "setpath" => |input, path, new| input.set_path(as_path(&path)?, new),
        "delpaths" => |input, paths| {
            let Some(paths) = paths.items() else { return fail("Paths must be specified as an array") };
            input.delete_paths(&mut paths.iter().map(as_path).collect::<Result<Vec<_>>>()?)
        },
    }
}

fn as_path(value: &Value) -> Result<&[Value]> {
    value.items().map_or_else(|| fail("Path must be specified as an array"), Ok)
}

fn sorted(mut items: Vec<Value>) -> Value {
    items.sort();
    items.into()
}

fn length(input: Value) -> Result {
    match &input {
        Value::Null => Ok(0_i64.into()),
        Value::Bool(_) => input.fail("has no length"),
        Value::Number(number) if number.float().is_sign_negative() => -input,
        Value::Number(_) => Ok(input),
        Value::String(text) => Ok(text.chars().count().into()),
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(map) => Ok(map.len().into()),
    }
}

fn keys(input: Value) -> Result<Vec<Value>> {
    if !matches!(input, Value::Array(_) | Value::Object(_)) {
        return input.fail("has no keys");
    }
    input.key_values().map(|entry| entry.map(|(key, _)| key)).collect()
}

fn reverse(input: &Value) -> Result {
    match input {
        Value::Array(items) => Ok(items.iter().rev().cloned().collect()),
        _ if length(input.clone())?.float() == Some(0.0) => Ok(Vec::new().into()),
        _ => fail(format_args!("Cannot index {} with number", input.kind())),
    }
}

fn has(input: &Value, key: &Value) -> Result<bool> {
    match (input, key) {
        (Value::Null, _) => Ok(false),
        (Value::Object(map), Value::String(name)) => Ok(map.contains_key(name)),
        (Value::Array(items), Value::Number(at)) => {
            Ok((0.0..items.len() as f64).contains(&at.float()))
        }
        _ => fail(format_args!("Cannot check whether {} has a {} key", input.kind(), key.kind())),
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    check_stack();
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

fn indices(input: &Value, part: Value) -> Result {
    match (input, &part) {
        (Value::String(text), Value::String(part)) => {
            let starts = text.char_indices().enumerate();
            let found =
                starts.filter(|(_, (at, _))| !part.is_empty() && text[*at..].starts_with(&**part));
            Ok(found.map(|(index, _)| Value::from(index)).collect())
        }
        (Value::Array(_), _) if part.items().is_none() => input.get(&vec![part].into()),
        _ => input.get(&part),
    }
}

fn add(input: Value) -> Result {
    let items = input.values().collect::<Result<Vec<_>>>()?;
    // Adding strings one by one would copy the sum each time.
    match items.iter().map(Value::text).collect::<Option<String>>() {
        Some(joined) if !items.is_empty() => Ok(joined.into()),
        _ => items.into_iter().try_fold(Value::Null, |sum, item| sum + item),
    }
}
