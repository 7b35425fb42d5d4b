//! Builtins that make, convert and quote strings.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::jq::escape::refuse;
use crate::jq::number::Number;
use crate::jq::value::{Error, Result, Value, fail};
use crate::jq::{json, operators};

const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
const URI_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const HTML: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&apos;"), ("\"", "&quot;")];
const TSV: [(&str, &str); 4] = [("\\", "\\\\"), ("\t", "\\t"), ("\r", "\\r"), ("\n", "\\n")];

const NOT_TEXT: &str = "explode input must be a string";

natives! {
    "fromjson" => |input| {
        let Some(text) = input.text() else { return input.fail("only strings can be parsed") };
        json::parse(text).map_err(|problem| Error::Paraphrased(format!("{problem} (while parsing '{text}')")))
    },
    "tonumber" => |input| match &input {
        Value::Number(_) => Ok(input),
        Value::String(text) if let Some(number) = Number::parse(text) => Ok(Value::Number(number)),
        _ => input.fail("cannot be parsed as a number"),
    },
    "utf8bytelength" => |input| input.text().map_or_else(|| input.fail("only strings have UTF-8 byte length"), |text| Ok(text.len().into())),
    "startswith" => |input, start| both(&input, &start, "startswith").map(|(text, start)| text.starts_with(start).into()),
    "endswith" => |input, end| both(&input, &end, "endswith").map(|(text, end)| text.ends_with(end).into()),
    "ltrimstr" => |input, start| both(&input, &start, "startswith").map(|(it, start)| it.strip_prefix(start).unwrap_or(it).into()),
    "rtrimstr" => |input, end| both(&input, &end, "endswith").map(|(it, end)| it.strip_suffix(end).unwrap_or(it).into()),
    "trim" => |input| Ok(text(&input, "trim input must be a string")?.trim().into()),
    "ltrim" => |input| Ok(text(&input, "trim input must be a string")?.trim_start().into()),
    "rtrim" => |input| Ok(text(&input, "trim input must be a string")?.trim_end().into()),
    "ascii_downcase" => |input| Ok(text(&input, NOT_TEXT)?.to_ascii_lowercase().into()),
    "ascii_upcase" => |input| Ok(text(&input, NOT_TEXT)?.to_ascii_uppercase().into()),
    "explode" => |input| Ok(text(&input, NOT_TEXT)?.chars().map(|letter| Value::from(letter as usize)).collect()),
    "implode" => |input| {
        let Some(codes) = input.items() else { return fail("implode input must be an array") };
        let letters = codes.iter().map(|code| match code.float().filter(|code| !code.is_nan()) {
            Some(code) => Ok(char::from_u32(code as i32 as u32).unwrap_or(char::REPLACEMENT_CHARACTER)),
            None => code.fail("can't be imploded, unicode codepoint needs to be numeric"),
        });
        letters.collect::<Result<String>>().map(Value::from)
    },
    "join" => |input, separator| {
        input.entries()?.enumerate().try_fold("".into(), |joined: Value, (index, (_, item))| {
            let item = if let Value::Bool(_) | Value::Number(_) = item { Value::String(item.to_text()) } else { item };
            operators::add(if index == 0 { joined } else { operators::add(joined, separator.clone())? }, item)
        })
    },
    "@text" => |input| Ok(input.to_text().into()),
    "@json" => |input| Ok(input.to_string().into()),
    "@html" => |input| Ok(escaped(&input.to_text(), &HTML).into()),
    "@csv" => |input| row(&input, "csv", ",", |text| format!("\"{}\"", escaped(text, &[("\"", "\"\"")]))),
    "@tsv" => |input| row(&input, "tsv", "\t", |text| escaped(text, &TSV)),
    "@sh" => |input| {
        let words = if input.items().is_some() { input } else { vec![input].into() };
        row(&words, "sh", " ", |text| format!("'{}'", escaped(text, &[("'", r"'\''")])))
    },
    "@uri" => |input| Ok(utf8_percent_encode(&input.to_text(), URI_RESERVED).to_string().into()),
    "@urid" => |input| {
        let (text, is_hex) = (input.to_text(), |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).count() > 1);
        match percent_decode_str(&text).decode_utf8() {
            Ok(decoded) if text.split('%').skip(1).all(is_hex) => Ok(Value::from(&*decoded)),
            _ => Value::from(input.to_text()).fail("is not a valid uri encoding"),
        }
    },
    "@base64" => |input| Ok(STANDARD.encode(&*input.to_text()).into()),
    "@base64d" => |input| match LENIENT_BASE64.decode(input.to_text().split('=').next().unwrap_or_default()) {
        Ok(bytes) => Ok(String::from_utf8(bytes).unwrap_or_else(|_| refuse("data that is not UTF-8")).into()),
        Err(base64::DecodeError::InvalidLength(_)) => Value::from(input.to_text()).fail("trailing base64 byte found"),
        Err(_) => Value::from(input.to_text()).fail("is not valid base64 data"),
    },
}

fn text<'v>(value: &'v Value, problem: &str) -> Result<&'v str> {
    value.text().map_or_else(|| fail(problem), Ok)
}

fn both<'v>(left: &'v Value, right: &'v Value, name: &str) -> Result<(&'v str, &'v str)> {
    let both = left.text().zip(right.text());
    both.map_or_else(|| fail(format_args!("{name}() requires string inputs")), Ok)
}

fn escaped(text: &str, pairs: &[(&str, &str)]) -> String {
    pairs.iter().chain(&[("\0", r"\0")]).fold(text.into(), |text, (from, to)| {
        if text.contains(from) { text.replace(from, to) } else { text }
    })
}

fn row(input: &Value, format: &str, separator: &str, quote: fn(&str) -> String) -> Result {
    let no_array = || input.fail(format_args!("cannot be {format}-formatted, only array"));
    let fields = input.items().map_or_else(no_array, Ok)?.iter().map(|item| match item {
        Value::String(text) => Ok(quote(text)),
        _ if item.is_container() && format == "sh" => item.fail("can not be escaped for shell"),
        _ if item.is_container() => item.fail("is not valid in a csv row"),
        _ => Ok(item.to_string().replace("null", if format == "sh" { "null" } else { "" })),
    });
    Ok(fields.collect::<Result<Vec<_>>>()?.join(separator).into())
}
