//! Builtins that make, convert and quote strings.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use jaq_core::ValT;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Builtin;
use crate::context::show;
use crate::jq::number::Number;
use crate::jq::value::{Result, Value, fail};
use crate::jq::{json, operators};

const URI_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const HTML: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&apos;"), ("\"", "&quot;")];
const TSV: [(&str, &str); 4] = [("\\", "\\\\"), ("\t", "\\t"), ("\r", "\\r"), ("\n", "\\n")];

pub fn all() -> Vec<Builtin> {
    builtins! {
        "tojson" => |input| Ok(input.to_string().into()),
        "fromjson" => |input| {
            let Some(text) = input.text() else { return input.fail("only strings can be parsed") };
            json::parse(text).or_else(|problem| fail(format_args!("{problem} (while parsing '{text}')")))
        },
        "tonumber" => |input| match &input {
            Value::Number(_) => Ok(input),
            Value::String(text) if let Some(number) = Number::parse(text.trim_ascii()) => {
                Ok(Value::Number(number))
            }
            _ => input.fail("cannot be parsed as a number"),
        },
        "startswith" => |input, start| {
            both(&input, &start, "startswith() requires string inputs").map(|(text, start)| text.starts_with(start).into())
        },
        "endswith" => |input, end| {
            both(&input, &end, "endswith() requires string inputs").map(|(text, end)| text.ends_with(end).into())
        },
        "ltrimstr" => |input, start| Ok(strip(&input, &start, |text, start| text.strip_prefix(start))),
        "rtrimstr" => |input, end| Ok(strip(&input, &end, |text, end| text.strip_suffix(end))),
        "split" => |input, separator| {
            let (text, separator) = both(&input, &separator, "split input and separator must be strings")?;
            Ok(operators::split(text, separator))
        },
        "join" => |input, separator| join(input, &separator),
        "implode" => |input| {
            let Some(codes) = input.items() else { return fail("implode input must be an array") };
            let letters = codes.iter().map(|code| match code.float() {
                Some(code) => Ok(char::from_u32(code as i64 as u32).unwrap_or(char::REPLACEMENT_CHARACTER)),
                None => code.fail("can't be imploded, unicode codepoint needs to be numeric"),
            });
            letters.collect::<Result<String>>().map(Value::from)
        },
        "@html" => |input| Ok(replace_all(&input.to_text(), HTML).into()),
        "@htmld" => |input| {
            Ok(replace_all(&input.to_text(), HTML.into_iter().rev().map(|(raw, entity)| (entity, raw))).into())
        },
        "@uri" => |input| Ok(utf8_percent_encode(&input.to_text(), URI_RESERVED).to_string().into()),
        "@urid" => |input| Ok(Value::from(&*percent_decode_str(&input.to_text()).decode_utf8_lossy())),
        "@base64" => |input| Ok(STANDARD.encode(&*input.to_text()).into()),
        "@base64d" => |input| match STANDARD_NO_PAD.decode(input.to_text().trim_ascii_end().trim_end_matches('=')) {
            Ok(bytes) => Ok(Value::from(&*show(&bytes))),
            Err(_) => input.fail("is not valid base64 data"),
        },
        "@csv" => |input| row(&input, "csv", ",", |text| format!("\"{}\"", text.replace('"', "\"\""))),
        "@tsv" => |input| row(&input, "tsv", "\t", |text| replace_all(text, TSV)),
        "@sh" => |input| {
            let words = input.items().unwrap_or(std::slice::from_ref(&input)).iter().map(|word| match word {
                Value::String(text) => Ok(format!("'{}'", text.replace('\'', r"'\''"))),
                Value::Array(_) | Value::Object(_) => word.fail("can not be escaped for shell"),
                _ => Ok(word.to_string()),
            });
            Ok(words.collect::<Result<Vec<_>>>()?.join(" ").into())
        },
    }
}

fn both<'v>(left: &'v Value, right: &'v Value, problem: &str) -> Result<(&'v str, &'v str)> {
    left.text().zip(right.text()).map_or_else(|| fail(problem), Ok)
}

fn strip(input: &Value, affix: &Value, cut: for<'t> fn(&'t str, &str) -> Option<&'t str>) -> Value {
    let rest = input.text().zip(affix.text()).and_then(|(text, affix)| cut(text, affix));
    rest.map_or_else(|| input.clone(), Value::from)
}

fn replace_all(
    text: &str,
    pairs: impl IntoIterator<Item = (&'static str, &'static str)>,
) -> String {
    pairs.into_iter().fold(text.into(), |text, (from, to)| text.replace(from, to))
}

fn join(input: Value, separator: &Value) -> Result {
    let mut joined = String::new();
    for (index, item) in input.values().enumerate() {
        let item = match item? {
            scalar @ (Value::Bool(_) | Value::Number(_)) => Value::String(scalar.to_text()),
            other => other,
        };
        for part in (index > 0).then_some(separator).into_iter().chain([&item]) {
            match part {
                Value::Null => {}
                Value::String(text) => joined += text,
                // For the error that adding it gives.
                _ => return Value::from(joined) + part.clone(),
            }
        }
    }
    Ok(joined.into())
}

fn row(input: &Value, format: &str, separator: &str, quote: fn(&str) -> String) -> Result {
    let Some(items) = input.items() else {
        return input.fail(format_args!("cannot be {format}-formatted, only array"));
    };
    let fields = items.iter().map(|item| match item {
        Value::String(text) => Ok(quote(text).into()),
        Value::Array(_) | Value::Object(_) => item.fail("is not valid in a csv row"),
        _ if *item == Value::Null || item.is_nan() => Ok("".into()),
        _ => Ok(item.to_text()),
    });
    Ok(fields.collect::<Result<Vec<Rc<str>>>>()?.join(separator).into())
}
