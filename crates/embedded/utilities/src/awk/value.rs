//! Values, and the conversions between numbers and strings.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::format::{Conversion, leading_float};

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
            Self::Text(text) | Self::Input(text) => {
                leading_number(text).map_or(0.0, |(number, _)| number)
            }
            _ => 0.0,
        }
    }

    /// The number, if this compares as one.
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Self::Text(_) => None,
            Self::Input(text) => leading_number(text)
                .filter(|(_, rest)| rest.iter().all(is_space))
                .map(|(number, _)| number),
            _ => Some(self.number()),
        }
    }

    pub fn is_true(&self) -> bool {
        match (self.numeric(), self) {
            (None, Self::Text(text) | Self::Input(text)) => !text.is_empty(),
            (number, _) => number != Some(0.0),
        }
    }

    /// `format` is for a number that is not whole.
    pub fn to_text(&self, format: &Self) -> Text {
        match (self, format) {
            (Self::Text(text) | Self::Input(text), _) => Rc::clone(text),
            (Self::Number(number), _) if *number == (*number as i64) as f64 => {
                (*number as i64).to_string().as_bytes().into()
            }
            (Self::Number(number), _) if number.fract() == 0.0 || !number.is_finite() => {
                Conversion::default().number(b'd', *number).into()
            }
            (Self::Number(number), Self::Text(format) | Self::Input(format)) => {
                super::builtins::sprintf(format, std::slice::from_ref(self), &Self::Unset, false)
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
