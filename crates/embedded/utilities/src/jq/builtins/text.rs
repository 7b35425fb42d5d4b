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

const NOT_SPLIT: &str = "split input and separator must be strings";
const NOT_TEXT: &str = "explode input must be a string";

natives! {
    "tostring" => |input| Ok(Value::String(input.to_text())),
    "tojson" => |input| Ok(input.to_string().into()),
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
    "ltrimstr" => |input, start| both(&input, &start, "startswith").map(|(text, start)| text.strip_prefix(start).unwrap_or(text).into()),
    "rtrimstr" => |input, end| both(&input, &end, "endswith").map(|(text, end)| text.strip_suffix(end).unwrap_or(text).into()),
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
    "split" => |input, separator| {
        text(&input, NOT_SPLIT).and(text(&separator, NOT_SPLIT))?;
        operators::divide(input, separator)
    },
    "join" => |input, separator| {
        input.entries()?.enumerate().try_fold("".into(), |joined: Value, (index, (_, item))| {
            let item = if let Value::Bool(_) | Value::Number(_) = item { Value::String(item.to_text()) } else { item };
            operators::add(if index == 0 { joined } else { operators::add(joined, separator.clone())? }, item)
        })
    },
    "format" => |input, name| match name.text() {
        Some(name) => format(&input, name).map(Value::from),
        None => name.fail("is not a valid format"),
    },
}

fn text<'v>(value: &'v Value, problem: &str) -> Result<&'v str> {
    value.text().map_or_else(|| fail(problem), Ok)
}

fn both<'v>(left: &'v Value, right: &'v Value, name: &str) -> Result<(&'v str, &'v str)> {
    left.text()
        .zip(right.text())
        .map_or_else(|| fail(format_args!("{name}() requires string inputs")), Ok)
}

fn escaped(text: &str, pairs: &[(&str, &str)]) -> String {
    pairs.iter().chain(&[("\0", r"\0")]).fold(text.into(), |text, (from, to)| {
        if text.contains(from) { text.replace(from, to) } else { text }
    })
}

fn format(input: &Value, name: &str) -> Result<String> {
    let fields = |items: &[Value], separator, quote: fn(&str) -> String| {
        let fields = items.iter().map(|item| match item {
            Value::String(text) => Ok(quote(text)),
            _ if item.is_container() && name == "sh" => item.fail("can not be escaped for shell"),
            _ if item.is_container() => item.fail("is not valid in a csv row"),
            _ => Ok(Some(item.to_string())
                .filter(|text| name == "sh" || text != "null")
                .unwrap_or_default()),
        });
        Ok(fields.collect::<Result<Vec<_>>>()?.join(separator))
    };
    let invalid = |what| Value::String(input.to_text()).fail(what);
    match (name, input.items()) {
        ("csv" | "tsv", None) => input.fail(format_args!("cannot be {name}-formatted, only array")),
        ("csv", Some(items)) => {
            fields(items, ",", |text| format!("\"{}\"", escaped(text, &[("\"", "\"\"")])))
        }
        ("tsv", Some(items)) => fields(items, "\t", |text| escaped(text, &TSV)),
        ("sh", items) => fields(items.unwrap_or(std::slice::from_ref(input)), " ", |text| {
            format!("'{}'", escaped(text, &[("'", r"'\''")]))
        }),
        ("text", _) => Ok(input.to_text().to_string()),
        ("json", _) => Ok(input.to_string()),
        ("html", _) => Ok(escaped(&input.to_text(), &HTML)),
        ("uri", _) => Ok(utf8_percent_encode(&input.to_text(), URI_RESERVED).to_string()),
        ("urid", _) => {
            let text = input.to_text();
            let is_hex =
                |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).nth(1).is_some();
            match percent_decode_str(&text).decode_utf8() {
                Ok(decoded) if text.split('%').skip(1).all(is_hex) => Ok(decoded.into()),
                _ => invalid("is not a valid uri encoding"),
            }
        }
        ("base64", _) => Ok(STANDARD.encode(&*input.to_text())),
        ("base64d", _) => match LENIENT_BASE64
            .decode(input.to_text().split('=').next().unwrap_or_default())
        {
            Ok(bytes) => {
                Ok(String::from_utf8(bytes).unwrap_or_else(|_| refuse("data that is not UTF-8")))
            }
            Err(base64::DecodeError::InvalidLength(_)) => invalid("trailing base64 byte found"),
            Err(_) => invalid("is not valid base64 data"),
        },
        _ => refuse(format_args!("the format @{name}")),
    }
}
