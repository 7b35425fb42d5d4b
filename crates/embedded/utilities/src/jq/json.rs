//! Values from JSON text, and back.

use std::fmt::{self, Display, Write};

use hifijson::str::LexAlloc;
use hifijson::token::Lex;
use hifijson::{Error, Expect, SliceLexer};

use super::escape::{nested, refuse};
use super::number::Number;
use super::value::{Map, Text, Value};

/// The error says what is wrong with the text.
pub type Parsed<T = Value> = Result<T, String>;
/// Objects repeat their keys, and sharing the recent ones saves time and memory.
pub type Keys = [Option<Text>; 32];

/// The value at `offset`, which is moved past what was read. `None` if only white space is left.
pub fn parse_next(text: &str, offset: &mut usize, recent: &mut Keys) -> Option<Parsed> {
    let mut lexer = SliceLexer::new(&text.as_bytes()[*offset..]);
    let parsed = value(lexer.ws_peek()?, &mut lexer, recent);
    *offset = text.len() - lexer.as_slice().len();
    let error = match (parsed, lexer.as_slice().first()) {
        // jq sees that a word has ended only at the next character, and checks that character first.
        (Ok(word), Some(b',' | b':' | b']' | b'}')) if !word.is_allocated() => Expect::Value.into(),
        (Ok(value), _) => return Some(Ok(value)),
        (Err(Error::Str(error)), _) if error.is_unicode_error() => refuse("half a surrogate pair"),
        (Err(error), _) => error,
    };
    let mut lines = text.as_bytes()[..*offset].rsplit(|byte| *byte == b'\n');
    let column = lines.next().map_or(0, <[u8]>::len);
    Some(Err(format!("{error} at line {}, column {column}", lines.count() + 1)))
}

pub fn parse_all(text: &str) -> Parsed<Vec<Value>> {
    let (text, mut offset) = (text.strip_prefix('\u{feff}').unwrap_or(text), 0);
    std::iter::from_fn(|| parse_next(text, &mut offset, &mut Keys::default())).collect()
}

pub fn parse(text: &str) -> Parsed {
    let one = <[Value; 1]>::try_from(parse_all(text)?);
    one.map(|[value]| value).map_err(|_| "Expected one JSON value".into())
}

/// For a string in a program, which may have control characters in it.
pub fn unescape(text: &str) -> Parsed {
    let escape = |it: char| if it < ' ' { format!("\\u{:04x}", it as u8) } else { it.into() };
    parse(&format!("\"{}\"", text.chars().map(escape).collect::<String>()))
}

fn value(next: u8, lexer: &mut SliceLexer, recent: &mut Keys) -> Result<Value, Error> {
    Ok(match next {
        b'"' => lexer.discarded().str_string()?.into_owned().into(),
        b'[' => {
            let mut items = Vec::new();
            lexer.discarded().seq(b']', SliceLexer::ws_peek, |next, lexer| {
                nested(|| value(next, lexer, recent)).map(|item| items.push(item))
            })?;
            items.into()
        }
        b'{' => {
            let mut map = Map::default();
            lexer.discarded().seq(b'}', SliceLexer::ws_peek, |next, lexer| {
                lexer.expect(|_| Some(next), b'"').ok_or(Expect::String)?;
                let name = lexer.str_string()?;
                let known =
                    &mut recent[name.bytes().map(usize::from).sum::<usize>() % recent.len()];
                known.take_if(|key| **key != name);
                let key = known.get_or_insert_with(|| name.into_owned().into()).clone();
                lexer.expect(SliceLexer::ws_peek, b':').ok_or(Expect::Colon)?;
                let next = lexer.ws_peek().ok_or(Expect::Value)?;
                nested(|| value(next, lexer, recent)).map(|item| drop(map.insert(key, item)))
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
    match str::from_utf8(&rest[..length]).ok()? {
        "null" => Some(Value::Null),
        truth @ ("true" | "false") => Some((truth == "true").into()),
        word if let Some(number) = Number::parse(word) => Some(Value::Number(number)),
        word if word.contains(['\0', '\u{feff}']) => refuse("a NUL or byte order mark inside JSON"),
        _ => None,
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Layout::default().render(self))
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
        let (mut members, ends): (Vec<(Option<&Text>, _)>, _) = match value {
            Value::Null => return out.push_str("null"),
            Value::Bool(truth) => return out.push_str(if *truth { "true" } else { "false" }),
            Value::Number(number) => return write!(out, "{number}").unwrap_or_default(),
            Value::String(text) => return self.quote(out, text),
            Value::Array(items) => (items.iter().map(|item| (None, item)).collect(), ['[', ']']),
            Value::Object(map) => {
                (map.iter().map(|(key, it)| (Some(key), it)).collect(), ['{', '}'])
            }
        };
        if self.sorts_keys {
            members.sort_by_key(|(key, _)| *key);
        }
        out.push(ends[0]);
        for (number, (key, item)) in (1..).zip(&members) {
            self.new_line(out, depth + 1);
            if let Some(key) = key {
                self.quote(out, key);
                *out += if self.indent.is_some() { ": " } else { ":" };
            }
            nested(|| self.write(out, item, depth + 1));
            if number < members.len() { out.push(',') } else { self.new_line(out, depth) }
        }
        out.push(ends[1]);
    }

    fn new_line(&self, out: &mut String, depth: usize) {
        if let Some(indent) = &self.indent {
            out.push('\n');
            out.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    /// Unlike most JSON writers, jq escapes DEL too.
    fn quote(&self, out: &mut String, text: &str) {
        out.push('"');
        for letter in text.chars() {
            match letter {
                '"' | '\\' | '\n' | '\t' | '\r' => out.extend(letter.escape_default()),
                '\x08' | '\x0c' => *out += if letter == '\x08' { "\\b" } else { "\\f" },
                ' '..='~' => out.push(letter),
                '\u{80}'.. if !self.is_ascii => out.push(letter),
                _ => letter
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|it| _ = write!(out, "\\u{it:04x}")),
            }
        }
        out.push('"');
    }
}
