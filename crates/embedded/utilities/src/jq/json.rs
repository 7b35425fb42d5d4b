//! Values from JSON text, and back.

use std::fmt::Write;

use super::escape::{nested, refuse};
use super::number::Number;
use super::value::{Map, Text, Value};

const ESCAPES: [(char, &str); 8] = [
    ('"', "\\\""),
    ('\\', r"\\"),
    ('\n', r"\n"),
    ('\t', r"\t"),
    ('\r', r"\r"),
    ('\x08', r"\b"),
    ('\x0c', r"\f"),
    ('/', r"\/"),
];

/// The error says what is wrong with the text.
pub type Parsed<T = Value> = Result<T, String>;

/// Text that arrives in whole lines, but for the end of each file.
pub trait Source {
    /// False at the end.
    fn append_to(&mut self, text: &mut String) -> bool;
}

impl Source for &str {
    fn append_to(&mut self, text: &mut String) -> bool {
        *text += self.strip_prefix('\u{feff}').unwrap_or(self);
        !std::mem::take(self).is_empty()
    }
}

pub struct Reader<S> {
    pub source: S,
    text: String,
    used: usize,
    /// Objects repeat their keys, and sharing them saves time and memory.
    recent_keys: [Option<Text>; 64],
}

pub fn parse(text: &str) -> Parsed {
    let mut reader = Reader::new(text);
    let value = reader.next().ok_or("Expected JSON value")??;
    reader.next().map_or(Ok(value), |_| Err("Unexpected extra JSON values".into()))
}

/// The characters of a string, and the text from its closing quote or from its first `\(`.
pub fn unescape(mut rest: &str) -> Parsed<(String, &str)> {
    let mut text = String::new();
    loop {
        let plain = memchr::memchr2(b'"', b'\\', rest.as_bytes()).ok_or("Unfinished string")?;
        text += &rest[..plain];
        rest = &rest[plain..];
        let unit = |at: usize| {
            let digits =
                rest.get(at..at + 6)?.strip_prefix("\\u").filter(|hex| !hex.starts_with('+'))?;
            u16::from_str_radix(digits, 16).ok()
        };
        let (letter, length) = match (rest.as_bytes(), unit(0)) {
            ([b'"', ..] | [_, b'(', ..], _) => return Ok((text, rest)),
            (_, Some(high @ 0xd800..0xdc00)) => {
                (unit(6).and_then(|low| char::decode_utf16([high, low]).next()?.ok()), 12)
            }
            (_, Some(code)) => (char::from_u32(code.into()).or(Some('\u{fffd}')), 6),
            _ => {
                (ESCAPES.iter().find(|(_, escape)| rest.starts_with(escape)).map(|pair| pair.0), 2)
            }
        };
        text.push(letter.ok_or("Invalid escape")?);
        rest = &rest[length..];
    }
}

impl<S: Source> Reader<S> {
    pub fn new(source: S) -> Self {
        Self { source, text: String::new(), used: 0, recent_keys: [const { None }; 64] }
    }

    pub fn unread(&self) -> &str {
        &self.text[self.used..]
    }

    fn fill(&mut self) -> bool {
        self.text.drain(..std::mem::take(&mut self.used));
        self.source.append_to(&mut self.text)
    }

    /// How many bytes come before the first for which `is_end` holds. They are all in `text` afterwards.
    fn span(&mut self, mut is_end: impl FnMut(u8) -> bool) -> usize {
        let mut length = 0;
        loop {
            let rest = &self.text.as_bytes()[self.used + length..];
            match rest.iter().position(|byte| is_end(*byte)) {
                Some(at) => return length + at,
                None => length += rest.len(),
            }
            if !self.fill() {
                return length;
            }
        }
    }

    /// The text up to `end`, which is dropped, or with no `end` all that is left.
    pub fn raw(&mut self, end: Option<u8>) -> Option<Value> {
        let length = self.span(|byte| Some(byte) == end);
        let text = (!self.unread().is_empty()).then(|| self.unread()[..length].into());
        self.used = self.text.len().min(self.used + length + 1);
        text
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        let blank = self.span(|byte| !matches!(byte, b' ' | b'\t' | b'\r' | b'\n'));
        self.used += blank;
        self.text.as_bytes().get(self.used).copied()
    }

    fn eat(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.used += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, wanted: u8) -> Parsed<()> {
        if self.eat(wanted) { Ok(()) } else { Err(format!("Expected '{}'", char::from(wanted))) }
    }

    fn members(&mut self, end: u8, mut member: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        let mut has_more = self.peek() != Some(end);
        while has_more {
            nested(|| member(self))?;
            has_more = self.eat(b',');
        }
        self.expect(end)
    }

    fn string(&mut self, is_key: bool) -> Parsed<Text> {
        self.expect(b'"')?;
        let (mut is_escaped, mut has_escapes) = (false, false);
        let length = self.span(|byte| {
            let is_end = byte < b' ' || (byte == b'"' && !is_escaped);
            is_escaped = byte == b'\\' && !is_escaped;
            has_escapes |= is_escaped;
            is_end
        });
        let (start, end) = (self.used, self.used + length);
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return Err("Unfinished string, or a control character in it".into());
        }
        self.used = end + 1;
        let text = &self.text[start..end];
        if has_escapes {
            let (text, rest) = unescape(&self.text[start..=end])?;
            return if rest == "\"" { Ok(text.into()) } else { Err("Invalid escape".into()) };
        } else if !is_key {
            return Ok(text.to_owned().into());
        }
        let hash = text.bytes().fold(0_u8, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte));
        let recent = &mut self.recent_keys[usize::from(hash) % 64];
        recent.take_if(|key| **key != text);
        Ok(recent.get_or_insert_with(|| text.to_owned().into()).clone())
    }

    fn value(&mut self) -> Parsed {
        match self.peek().ok_or("Unfinished JSON term")? {
            b'"' => self.string(false).map(Value::String),
            b'[' => {
                let mut items = Vec::new();
                self.used += 1;
                self.members(b']', |reader| reader.value().map(|item| items.push(item)))?;
                Ok(items.into())
            }
            b'{' => {
                let mut map = Map::new();
                self.used += 1;
                self.members(b'}', |reader| {
                    let key = reader.string(true)?;
                    reader.expect(b':')?;
                    reader.value().map(|item| drop(map.insert(key, item)))
                })?;
                Ok(map.into())
            }
            // As in jq, a word runs to the next space or punctuation, and a number may be spelled as in C.
            _ => {
                let length = self.span(|byte| b" \t\r\n[]{},:\"".contains(&byte));
                let value = match &self.unread()[..length] {
                    "null" => Value::Null,
                    truth @ ("true" | "false") => (truth == "true").into(),
                    word if word.contains(['\0', '\x1e', '\u{feff}']) => {
                        refuse("a NUL, a record separator or a byte order mark between JSON values")
                    }
                    word => Value::Number(Number::parse(word).ok_or("Invalid literal")?),
                };
                self.used += length;
                Ok(value)
            }
        }
    }
}

impl<S: Source> Iterator for Reader<S> {
    type Item = Parsed;

    fn next(&mut self) -> Option<Parsed> {
        self.peek()?;
        Some(self.value().and_then(|value| {
            // jq sees that a word has ended only at the next character, and checks that character first.
            let is_followed = self.unread().starts_with([',', ':', ']', '}']);
            if is_followed && !value.is_allocated() {
                Err("Expected a value".into())
            } else {
                Ok(value)
            }
        }))
    }
}

/// The default is one line with no spaces.
#[derive(Default)]
pub struct Layout {
    pub indent: Option<String>,
    pub sorts_keys: bool,
    pub is_ascii: bool,
}

impl Layout {
    pub fn render(&self, value: &Value) -> String {
        let mut out = String::new();
        self.write(&mut out, value, 0);
        out
    }

    fn write(&self, out: &mut String, value: &Value, depth: usize) {
        match value {
            Value::Null => *out += "null",
            Value::Bool(truth) => _ = write!(out, "{truth}"),
            Value::Number(number) => _ = write!(out, "{number}"),
            Value::String(text) => self.quote(out, text),
            Value::Array(items) => {
                self.members(out, ['[', ']'], items.iter().map(|item| (None, item)), depth);
            }
            Value::Object(map) => {
                let mut entries: Vec<_> =
                    map.iter().map(|(key, item)| (Some(key.as_str()), item)).collect();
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
                self.quote(out, key);
                *out += if self.indent.is_some() { ": " } else { ":" };
            }
            nested(|| self.write(out, item, depth + 1));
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

    /// Unlike most JSON writers, jq escapes DEL too.
    fn quote(&self, out: &mut String, mut text: &str) {
        let is_special = |byte: u8| {
            matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f) || (self.is_ascii && byte > 0x7f)
        };
        out.push('"');
        while let Some(at) = text.bytes().position(is_special) {
            let end = text.ceil_char_boundary(at + 1);
            *out += &text[..at];
            match ESCAPES.iter().find(|(letter, _)| text[at..].starts_with(*letter)) {
                Some((_, escape)) => *out += escape,
                None => {
                    text[at..end].encode_utf16().for_each(|unit| _ = write!(out, "\\u{unit:04x}"))
                }
            }
            text = &text[end..];
        }
        out.extend([text, "\""]);
    }
}
