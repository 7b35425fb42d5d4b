//! Values from JSON text, and back.

use std::fmt::Write;

use hifijson::str::LexAlloc;
use hifijson::token::Lex;
use hifijson::{Expect, SliceLexer};

use super::escape::check_stack;
use super::number::Number;
use super::value::{Map, Value};

/// The value at `offset`, which is moved past it, or after an error to the end. `None` if only white space is left.
pub fn parse_next(text: &str, offset: &mut usize) -> Option<Result<Value, String>> {
    let mut lexer = SliceLexer::new(&text.as_bytes()[*offset..]);
    let parsed = value(lexer.ws_peek()?, &mut lexer);
    let end = text.len() - lexer.as_slice().len();
    *offset = if parsed.is_ok() { end } else { text.len() };
    Some(parsed.map_err(|error| {
        let mut lines = text.as_bytes()[..end].rsplit(|byte| *byte == b'\n');
        let column = lines.next().map_or(0, <[u8]>::len);
        format!("{error} at line {}, column {column}", lines.count() + 1)
    }))
}

/// An array of every value in the text.
pub fn parse_all(text: &str) -> Result<Value, String> {
    let mut offset = 0;
    std::iter::from_fn(|| parse_next(text, &mut offset)).collect()
}

pub fn parse(text: &str) -> Result<Value, String> {
    let mut offset = 0;
    let value = parse_next(text, &mut offset).ok_or("Expected JSON value")??;
    parse_next(text, &mut offset).map_or(Ok(value), |_| Err("Unexpected extra JSON values".into()))
}

fn value(next: u8, lexer: &mut SliceLexer<'_>) -> Result<Value, hifijson::Error> {
    check_stack();
    Ok(match next {
        b'"' => Value::from(&*lexer.discarded().str_string()?),
        b'[' => {
            let mut items = Vec::new();
            lexer.discarded().seq(b']', SliceLexer::ws_peek, |next, lexer| {
                value(next, lexer).map(|item| items.push(item))
            })?;
            items.into()
        }
        b'{' => {
            let mut map = Map::default();
            lexer.discarded().seq(b'}', SliceLexer::ws_peek, |next, lexer| {
                lexer.expect(|_| Some(next), b'"').ok_or(Expect::String)?;
                let key = lexer.str_string()?;
                lexer.expect(SliceLexer::ws_peek, b':').ok_or(Expect::Colon)?;
                let item = value(lexer.ws_peek().ok_or(Expect::Value)?, lexer)?;
                map.insert((*key).into(), item);
                Ok::<_, hifijson::Error>(())
            })?;
            map.into()
        }
        _ => bare_word(lexer).ok_or(Expect::Value)?,
    })
}

/// As in jq, a word runs to the next space or punctuation, and a number may be spelled as in C.
fn bare_word(lexer: &mut SliceLexer<'_>) -> Option<Value> {
    let rest = lexer.as_slice();
    let length = rest.iter().take_while(|byte| !b" \t\r\n[]{},:\"".contains(byte)).count();
    *lexer = SliceLexer::new(&rest[length..]);
    match &rest[..length] {
        b"null" => Some(Value::Null),
        b"true" => Some(true.into()),
        b"false" => Some(false.into()),
        word => Number::parse(str::from_utf8(word).ok()?).map(Value::Number),
    }
}

/// The default is one line with no spaces.
#[derive(Default)]
pub struct Layout {
    pub indent: Option<String>,
    pub sorts_keys: bool,
}

impl Layout {
    pub fn render(&self, value: &Value) -> String {
        let mut out = String::new();
        self.write(&mut out, value, 0);
        out
    }

    fn write(&self, out: &mut String, value: &Value, depth: usize) {
        check_stack();
        match value {
            Value::Null => *out += "null",
            Value::Bool(truth) => _ = write!(out, "{truth}"),
            Value::Number(number) => _ = write!(out, "{number}"),
            Value::String(text) => quote(out, text),
            Value::Array(items) => {
                self.members(out, ['[', ']'], items.iter().map(|item| (None, item)), depth);
            }
            Value::Object(map) => {
                let mut entries: Vec<_> =
                    map.iter().map(|(key, item)| (Some(&**key), item)).collect();
                if self.sorts_keys {
                    entries.sort_by_key(|(key, _)| *key);
                }
                self.members(out, ['{', '}'], entries.into_iter(), depth);
            }
        }
    }

    fn members<'v>(
        &self,
        out: &mut String,
        [open, close]: [char; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v str>, &'v Value)>,
        depth: usize,
    ) {
        let count = members.len();
        out.push(open);
        for (number, (key, item)) in (1..).zip(members) {
            self.new_line(out, depth + 1);
            if let Some(key) = key {
                quote(out, key);
                *out += if self.indent.is_some() { ": " } else { ":" };
            }
            self.write(out, item, depth + 1);
            if number < count { out.push(',') } else { self.new_line(out, depth) }
        }
        out.push(close);
    }

    fn new_line(&self, out: &mut String, depth: usize) {
        if let Some(indent) = &self.indent {
            out.push('\n');
            out.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }
}

/// Unlike most JSON writers, jq escapes DEL too.
fn quote(out: &mut String, text: &str) {
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => *out += "\\n",
            '\t' => *out += "\\t",
            '\r' => *out += "\\r",
            '\x08' => *out += "\\b",
            '\x0c' => *out += "\\f",
            _ if letter.is_ascii_control() => _ = write!(out, "\\u{:04x}", u32::from(letter)),
            _ => out.push(letter),
        }
    }
    out.push('"');
}
