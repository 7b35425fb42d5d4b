//! A JSON value: its kinds, conversions and order.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::rc::Rc;

use indexmap::IndexMap;

use super::escape::check_stack;
use super::json::Layout;
use super::number::Number;

/// How much of a value an error shows.
const SHOWN_BYTES: usize = 11;

pub type Map = IndexMap<Rc<str>, Value>;
pub type Error = jaq_core::Error<Value>;
pub type Result<T = Value> = std::result::Result<T, Error>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Rc<str>),
    Array(Rc<Vec<Value>>),
    Object(Rc<Map>),
}

pub fn fail<T>(message: impl Display) -> Result<T> {
    Err(Error::str(message))
}

impl Value {
    pub fn object<K: Into<Rc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<Map>().into()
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

    /// For an error: the kind and the start of the value.
    pub fn described(&self) -> String {
        let text = self.to_string();
        if text.len() <= SHOWN_BYTES + "...".len() {
            return format!("{} ({text})", self.kind());
        }
        format!("{} ({}...)", self.kind(), &text[..text.floor_char_boundary(SHOWN_BYTES)])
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

    pub fn is_nan(&self) -> bool {
        self.float().is_some_and(f64::is_nan)
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// A string as it is, and anything else as JSON.
    pub fn to_text(&self) -> Rc<str> {
        if let Self::String(text) = self { text.clone() } else { self.to_string().into() }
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
    i64 => |integer| Self::Number(Number::Integer(integer)),
    isize => |integer| Self::from(integer as i64),
    usize => |integer| Self::from(integer as i64),
    f64 => |float| Self::Number(Number::Float(float)),
    &str => |text| Self::String(text.into()),
    String => |text| Self::String(text.into()),
    Vec<Value> => |items| Self::Array(items.into()),
    Map => |map| Self::Object(map.into()),
    jaq_core::val::Range<Value> => |slice| Self::object([
        ("start", slice.start.unwrap_or_default()),
        ("end", slice.end.unwrap_or_default()),
    ]),
}

impl FromIterator<Self> for Value {
    fn from_iter<T: IntoIterator<Item = Self>>(items: T) -> Self {
        Vec::from_iter(items).into()
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Layout::default().render(self))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        fn sorted(map: &Map) -> (Vec<&Rc<str>>, Vec<&Value>) {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            entries.into_iter().unzip()
        }
        check_stack();
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Number(left), Self::Number(right)) => left.order(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Array(left), Self::Array(right)) => left.cmp(right),
            (Self::Object(left), Self::Object(right)) => sorted(left).cmp(&sorted(right)),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// In jq, NaN is less even than itself.
    fn lt(&self, other: &Self) -> bool {
        self.cmp(other).is_lt() || (self.is_nan() && other.is_nan())
    }
}

/// NaN has a place in the order, and yet equals nothing.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq() && !self.is_nan()
    }
}

impl Eq for Value {}

/// What the builtins of jaq's standard library need.
impl jaq_std::ValT for Value {
    fn into_seq<S: FromIterator<Self>>(self) -> std::result::Result<S, Self> {
        match self {
            Self::Array(items) => Ok(Rc::unwrap_or_clone(items).into_iter().collect()),
            other => Err(other),
        }
    }

    fn is_int(&self) -> bool {
        matches!(self, Self::Number(Number::Integer(_)))
    }

    fn as_isize(&self) -> Option<isize> {
        self.float().map(|float| float as isize)
    }

    fn as_f64(&self) -> Option<f64> {
        self.float()
    }

    fn is_utf8_str(&self) -> bool {
        self.text().is_some()
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        self.text().map(str::as_bytes)
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        Self::from(&*String::from_utf8_lossy(part))
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self::from(&*String::from_utf8_lossy(bytes.as_ref()))
    }
}
