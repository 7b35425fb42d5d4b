//! Values, and the conversions between numbers and strings.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::context::{Result, invalid, refuse, refuse_if, show};
use crate::format::{Conversion, chars, leading_float};

pub type Text = Rc<[u8]>;
pub type Array = Rc<RefCell<HashMap<Text, Value>>>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    /// In a variable that has been used neither as a scalar nor as an array.
    Untyped,
    /// In a variable that is being appended to, until it is read.
    Growing(Vec<u8>),
    Number(f64),
    Text(Text),
    /// From outside the program, so a number if it looks like one.
    Input(Text),
    /// A key from `for (k in a)`, or what `gensub` left alone. It is text, but gawk may compare it as a number,
    /// depending on where it came from and on its earlier uses.
    Unsure(Text),
    Array(Array),
}

impl Value {
    pub fn text(bytes: &[u8]) -> Self {
        Self::Text(bytes.into())
    }

    pub fn input(bytes: &[u8]) -> Self {
        Self::Input(bytes.into())
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count as f64)
    }

    pub fn flag(flag: bool) -> Self {
        Self::count(flag.into())
    }

    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) | Self::Input(text) | Self::Unsure(text) => {
                leading_number(text).map_or(0.0, |(number, _)| number)
            }
            _ => 0.0,
        }
    }

    /// The number, if this compares as one.
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Self::Text(_) | Self::Unsure(_) => None,
            Self::Input(text) => leading_number(text)
                .filter(|(_, rest)| rest.iter().all(is_space))
                .map(|(number, _)| number),
            _ => Some(self.number()),
        }
    }

    pub fn is_true(&self) -> bool {
        match (self.numeric(), self) {
            (None, Self::Text(text) | Self::Input(text) | Self::Unsure(text)) => !text.is_empty(),
            (number, _) => number != Some(0.0),
        }
    }

    /// `format` is for a number that is not whole.
    pub fn to_text(&self, format: &Self) -> Text {
        match (self, format) {
            (Self::Text(text) | Self::Input(text) | Self::Unsure(text), _) => Rc::clone(text),
            (Self::Number(number), _) if *number == (*number as i64) as f64 && *number < 9e18 => {
                (*number as i64).to_string().as_bytes().into()
            }
            (Self::Number(number), _) if number.fract() == 0.0 || !number.is_finite() => {
                Conversion::default().number(b'd', *number).into()
            }
            (Self::Number(number), Self::Text(format) | Self::Input(format)) => {
                sprintf(format, std::slice::from_ref(self), &Self::Unset, false)
                    .unwrap_or_else(|_| Conversion::default().number(b'g', *number))
                    .into()
            }
            (Self::Number(number), _) => Conversion::default().number(b'g', *number).into(),
            _ => Rc::default(),
        }
    }
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, 9..=13 | b' ')
}

/// The number that `text` begins with, and the rest. Infinity and NaN need a sign, and nothing after them.
fn leading_number(text: &[u8]) -> Option<(f64, &[u8])> {
    let text = &text[text.iter().take_while(|byte| is_space(byte)).count()..];
    let text = if matches!(text, [b'-', b'0', b'x' | b'X', ..]) { &text[1..] } else { text };
    leading_float(text).map(|(number, length)| (number, &text[length..])).or_else(|| {
        let word @ [b'+' | b'-', _, _, _] = text.trim_ascii_end() else { return None };
        Some((str::from_utf8(word).ok()?.parse().ok()?, &[]))
    })
}

pub fn index_key(index: usize) -> Text {
    index.to_string().as_bytes().into()
}

/// Numbers first, as gawk sorts values.
pub fn by_value(left: &Value, right: &Value) -> std::cmp::Ordering {
    match (left.numeric(), right.numeric()) {
        (Some(left), Some(right)) => left.total_cmp(&right),
        (None, None) => left.to_text(&Value::Unset).cmp(&right.to_text(&Value::Unset)),
        (left, right) => right.is_some().cmp(&left.is_some()),
    }
}

pub fn sprintf(
    mut format: &[u8],
    values: &[Value],
    number_format: &Value,
    utf8: bool,
) -> Result<Vec<u8>> {
    let mut values = values.iter();
    let mut next =
        || values.next().map_or_else(|| invalid("not enough arguments for the format"), Ok);
    let mut out = Vec::new();
    while let Some(at) = memchr::memchr(b'%', format) {
        out.extend_from_slice(&format[..at]);
        format = &format[at + 1..];
        let mut written = Vec::new();
        while let Some(byte) =
            format.first().filter(|byte| b"-+ #'.*0123456789hjlLtz".contains(byte))
        {
            match byte {
                b'*' => match next()?.number() as i32 {
                    ..0 if written.ends_with(b".") => drop(written.pop()),
                    count => written.extend(count.to_string().bytes()),
                },
                b'\'' if utf8 => return refuse("the ' flag of printf"),
                _ => written.push(*byte),
            }
            format = &format[1..];
        }
        let mut modifier = &written[..];
        let conversion = Conversion::take(&mut modifier);
        let is_odd = !matches!(modifier, [] | [b'A'..=b'z']);
        refuse_if(is_odd, format_args!("%{} in a format", show(&written)))?;
        match format.split_off_first() {
            Some(b'%') => out.push(b'%'),
            Some(b's') => out.extend(conversion.text(&next()?.to_text(number_format), utf8)),
            Some(b'c') => {
                let value = next()?;
                refuse_if(
                    matches!(value, Value::Input(it) if it.is_empty()),
                    "%c of an empty field",
                )?;
                let letter = match value.numeric().map(|code| code as i64) {
                    Some(code) if utf8 => match u32::try_from(code).ok().and_then(char::from_u32) {
                        Some(letter) => letter.to_string().into_bytes(),
                        None => return refuse("%c of a number that is no character"),
                    },
                    Some(code) => vec![if code == i64::MAX { 0 } else { code as u8 }],
                    None => {
                        chars(&value.to_text(number_format), utf8).next().unwrap_or(&[0]).to_vec()
                    }
                };
                out.extend(Conversion { precision: None, ..conversion }.text(&letter, utf8));
            }
            Some(letter) if b"diouxXeEfFgG".contains(letter) => {
                out.extend(conversion.number(*letter, next()?.number()))
            }
            Some(letter @ (b'a' | b'A' | b'$')) => {
                return refuse(format!("%{} in a format", char::from(*letter)));
            }
            other => out.extend([b'%'].iter().chain(&written).chain(other)),
        }
    }
    out.extend_from_slice(format);
    Ok(out)
}
