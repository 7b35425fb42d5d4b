//! A JSON value: its kinds, conversions and order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;

use indexmap::IndexMap;

use super::escape::nested;
use super::number::Number;

/// How much of a value an error shows.
const SHOWN_BYTES: usize = 29;

/// A `String`, so that text with one owner can grow in place.
pub type Text = Rc<String>;
pub type Map = IndexMap<Text, Value>;
pub type Result<T = Value> = std::result::Result<T, Error>;

pub enum Error {
    Thrown(Value),
    /// jq has this error in other words, so a program may catch it but not read it.
    Paraphrased(String),
    Break(usize),
    /// Raised by what consumes the output of a `try`, which must let it pass.
    Downstream(Box<Error>),
}

impl Error {
    pub fn is_break(&self) -> bool {
        if let Self::Downstream(it) = self { it.is_break() } else { matches!(self, Self::Break(_)) }
    }
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Text),
    Array(Rc<Vec<Value>>),
    Object(Rc<Map>),
}

pub fn fail<T>(message: impl Display) -> Result<T> {
    Err(Error::Thrown(message.to_string().into()))
}

impl Value {
    pub fn object<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        entries.into_iter().map(|(key, value)| (Rc::new(key.into()), value)).collect::<Map>().into()
    }

    pub fn kind(&self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    fn rank(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) => 2,
            Self::String(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    pub fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub fn is_allocated(&self) -> bool {
        self.is_container() || self.text().is_some()
    }

    pub fn brief(&self) -> String {
        let text = self.to_string();
        let closer = if self.is_allocated() { &text[text.len() - 1..] } else { "" };
        let kept = text.floor_char_boundary(SHOWN_BYTES - "...".len() - closer.len());
        if text.len() <= SHOWN_BYTES { text } else { format!("{}...{closer}", &text[..kept]) }
    }

    pub fn described(&self) -> String {
        format!("{} ({})", self.kind(), self.brief())
    }

    /// An error that begins with this value.
    pub fn fail<T>(&self, what: impl Display) -> Result<T> {
        fail(format_args!("{} {what}", self.described()))
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn float(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number.float()) } else { None }
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// A string as it is, and anything else as JSON.
    pub fn to_text(&self) -> Text {
        if let Self::String(text) = self { text.clone() } else { self.to_string().into() }
    }

    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.is_identical(right),
            (Self::String(left), Self::String(right)) => Rc::ptr_eq(left, right),
            (Self::Array(left), Self::Array(right)) => Rc::ptr_eq(left, right),
            (Self::Object(left), Self::Object(right)) => Rc::ptr_eq(left, right),
            _ => self.rank() == other.rank() && self.is_true() == other.is_true(),
        }
    }

    /// Not a total order, since NaN is less even than itself.
    pub fn compare(&self, other: &Self) -> Ordering {
        let sorted = |map: &Map| -> (Vec<_>, Vec<_>) {
            BTreeMap::from_iter(map.clone()).into_iter().unzip()
        };
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.compare(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => {
                let mut orders = left.iter().zip(&**right).map(|(a, b)| nested(|| a.compare(b)));
                orders.find(|order| order.is_ne()).unwrap_or(left.len().cmp(&right.len()))
            }
            (Self::Object(left), Self::Object(right)) => {
                let (left, right) = (sorted(left), sorted(right));
                left.0.cmp(&right.0).then_with(|| Self::from(left.1).compare(&right.1.into()))
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }

    /// For sorting, in which two NaNs keep their places.
    pub fn sort_order(&self, other: &Self) -> Ordering {
        other.compare(self).reverse()
    }
}

macro_rules! conversions {
    ($($source:ty => |$given:ident| $value:expr,)*) => {$(
        impl From<$source> for Value {
            fn from($given: $source) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    bool => |truth| Self::Bool(truth),
    usize => |count| Self::from(count as f64),
    f64 => |float| Self::Number(Number::Float(float)),
    &str => |text| Self::from(text.to_owned()),
    String => |text| Self::String(text.into()),
    Text => |text| Self::String(text),
    Vec<Value> => |items| Self::Array(items.into()),
    Map => |map| Self::Object(map.into()),
}

impl FromIterator<Self> for Value {
    fn from_iter<T: IntoIterator<Item = Self>>(items: T) -> Self {
        Vec::from_iter(items).into()
    }
}

/// NaN equals nothing, but a container equals itself whatever it holds.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b) || nested(|| a == b),
            (Self::Object(a), Self::Object(b)) => Rc::ptr_eq(a, b) || nested(|| a == b),
            _ => self.compare(other).is_eq(),
        }
    }
}
