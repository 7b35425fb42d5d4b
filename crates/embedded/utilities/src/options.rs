//! Command lines, read as GNU's getopt reads them. An option that is not listed is refused.

use std::str::FromStr;

use crate::context::{Cx, Result, Stop, invalid, refuse, show};

/// A command line, split into options and operands.
pub struct Options<'a> {
    /// In order, each under its first listed name.
    pub given: Vec<(&'static str, &'a [u8])>,
    pub operands: Vec<&'a [u8]>,
    /// For each operand, how many of `given` came before it.
    pub given_before: Vec<usize>,
}

/// Why a command line cannot be read.
pub enum BadOption {
    /// As it was written, dashes included.
    Unknown(String),
    LacksValue(&'static str),
}

impl From<BadOption> for Stop {
    fn from(problem: BadOption) -> Self {
        match problem {
            BadOption::Unknown(option) => Self::Refused(format!("the option {option}")),
            BadOption::LacksValue(name) => {
                Self::Invalid(format!("option requires an argument -- '{name}'"))
            }
        }
    }
}

enum Takes {
    Nothing,
    Value,
    TwoValues,
    AttachedValue,
}

fn look_up(table: &'static str, name: &[u8]) -> Option<(&'static str, Takes)> {
    table.trim_start_matches('+').split_ascii_whitespace().find_map(|entry| {
        let (names, takes) = match (entry.strip_suffix('='), entry.strip_suffix('?')) {
            (Some(names), _) if let Some(names) = names.strip_suffix('=') => {
                (names, Takes::TwoValues)
            }
            (Some(names), _) => (names, Takes::Value),
            (_, Some(names)) => (names, Takes::AttachedValue),
            _ => (entry, Takes::Nothing),
        };
        let first = names.split('|').next()?;
        names.split('|').any(|known| known.as_bytes() == name).then_some((first, takes))
    })
}

impl<'a> Options<'a> {
    pub(crate) fn parse(cx: Cx<'a>, table: &'static str) -> Result<Self> {
        Self::parse_from(cx.args, table)
    }

    pub(crate) fn parse_from(args: &'a [Vec<u8>], table: &'static str) -> Result<Self> {
        Ok(Self::read(args, table)?)
    }

    /// `table` lists options such as `q|quiet`, `n|lines=` (takes a value), `arg==` (takes two, and is then given twice)
    /// and `color?` (may have one attached). `#` stands for `-123`, and a leading `+` ends the options at the first operand.
    pub fn read(args: &'a [Vec<u8>], table: &'static str) -> std::result::Result<Self, BadOption> {
        let (mut given, mut operands, mut given_before) = (Vec::new(), Vec::new(), Vec::new());
        let mut args = args.iter().map(Vec::as_slice);
        while let Some(arg) = args.next() {
            match arg {
                b"--" => break,
                [b'-', b'-', long @ ..] => {
                    let mut parts = long.splitn(2, |&byte| byte == b'=');
                    let (name, attached) = (parts.next().unwrap_or_default(), parts.next());
                    match (look_up(table, name).filter(|_| name.len() > 1), attached) {
                        (None, _) | (Some((_, Takes::Nothing | Takes::TwoValues)), Some(_)) => {
                            return Err(BadOption::Unknown(show(arg).into()));
                        }
                        (Some((name, Takes::TwoValues)), None) => {
                            for _ in 0..2 {
                                given.push((name, args.next().ok_or(BadOption::LacksValue(name))?));
                            }
                        }
                        (Some((name, Takes::Value)), None) => {
                            given.push((name, args.next().ok_or(BadOption::LacksValue(name))?))
                        }
                        (Some((name, _)), _) => given.push((name, attached.unwrap_or_default())),
                    }
                }
                [b'-', letters @ ..] if !letters.is_empty() => {
                    let mut rest = letters;
                    while !rest.is_empty() {
                        let digits = count_digits(rest);
                        if digits > 0 && table.contains('#') {
                            given.push(("#", &rest[..digits]));
                            rest = &rest[digits..];
                            continue;
                        }
                        let Some((name, takes)) = look_up(table, &rest[..1]) else {
                            return Err(BadOption::Unknown(format!("-{}", show(&rest[..1]))));
                        };
                        rest = &rest[1..];
                        let value = match takes {
                            Takes::Nothing => Some(&b""[..]),
                            Takes::Value if rest.is_empty() => args.next(),
                            _ => Some(std::mem::take(&mut rest)),
                        };
                        given.push((name, value.ok_or(BadOption::LacksValue(name))?));
                    }
                }
                _ => {
                    operands.push(arg);
                    given_before.push(given.len());
                    if table.starts_with('+') {
                        break;
                    }
                }
            }
        }
        operands.extend(args);
        given_before.resize(operands.len(), given.len());
        Ok(Self { given, operands, given_before })
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// Which of these came last, and its value.
    pub fn last(&self, names: &[&str]) -> Option<(&'static str, &'a [u8])> {
        self.given.iter().rev().find(|(name, _)| names.contains(name)).copied()
    }

    pub fn choice(&self, names: &[&str]) -> &'static str {
        self.last(names).map_or("", |(name, _)| name)
    }

    pub fn value(&self, name: &str) -> Option<&'a [u8]> {
        self.last(&[name]).map(|(_, value)| value)
    }

    pub fn values(&self, wanted: &str) -> Vec<&'a [u8]> {
        self.given.iter().filter(|(name, _)| *name == wanted).map(|(_, value)| *value).collect()
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.values(name).into_iter().try_fold(None, |_, text| number(text).map(Some))
    }

    /// Refuses two of these, or two values for one, where GNU objects or does more than take the last.
    pub(crate) fn at_most_one(&self, names: &[&str]) -> Result {
        let mut given = self.given.iter().filter(|(name, _)| names.contains(name));
        let Some(first) = given.next() else { return Ok(()) };
        let second = given.find(|other| *other != first || !first.1.is_empty());
        second.map_or(Ok(()), |second| refuse(format!("-{} after -{}", second.0, first.0)))
    }

    /// Output is never a terminal, so only `always` and its synonyms would ask for colours.
    pub(crate) fn require_no_color(&self, also_plain: &[u8]) -> Result {
        let plain = [b"never", &b"auto"[..], also_plain];
        let other = self.values("color").into_iter().find(|when| !plain.contains(when));
        other.map_or(Ok(()), |when| refuse(format!("--color={}", show(when))))
    }

    /// The operands, or stdin.
    pub(crate) fn inputs(&self) -> Vec<&'a [u8]> {
        if self.operands.is_empty() { vec![b"-"] } else { self.operands.clone() }
    }

    pub(crate) fn required(&self) -> Result<&[&'a [u8]]> {
        if self.operands.is_empty() { invalid("missing operand") } else { Ok(&self.operands) }
    }

    /// An empty one stands for NUL.
    pub(crate) fn output_delimiter(&self) -> Option<&'a [u8]> {
        self.value("output-delimiter").map(|text| if text.is_empty() { b"\0" } else { text })
    }

    pub(crate) fn line_end(&self) -> u8 {
        if self.has("z") { 0 } else { b'\n' }
    }
}

pub fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Removes the digits at the start of `text`, if there are any.
pub fn take_number(text: &mut &[u8]) -> Option<usize> {
    let (digits, rest) = text.split_at(count_digits(text));
    *text = rest;
    (!digits.is_empty()).then(|| show(digits).parse().unwrap_or(usize::MAX))
}

/// The tools differ in the sizes, signs, bases and units that they take, so only what none takes is the user's mistake.
fn bad_number<T>(text: &[u8]) -> Result<T> {
    match text {
        [] | [b'0' | b'n'..=b'z'] => invalid(format!("invalid number: '{}'", show(text))),
        _ => refuse(format!("the number '{}'", show(text))),
    }
}

pub fn number<T: FromStr>(text: &[u8]) -> Result<T> {
    show(text).trim_start().parse().or_else(|_| bad_number(text))
}

/// Decimal, or octal or hexadecimal with C's prefixes.
pub fn c_number(text: &[u8]) -> Result<u64> {
    let text = show(text);
    let (digits, radix) = text
        .strip_prefix("0x")
        .filter(|digits| !digits.starts_with('+'))
        .map_or((&*text, if text.starts_with('0') { 8 } else { 10 }), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).or_else(|_| refuse(format!("the number {text}")))
}

/// A count with an optional unit, such as `4K` or `1MB`.
pub fn size(text: &[u8]) -> Result<usize> {
    let mut unit = text.trim_ascii_start();
    let count = take_number(&mut unit);
    let power = |letter: &u8| match letter {
        b'k' => Some(1),
        _ => (1..).zip(b"KMGT").find(|(_, known)| *known == letter).map(|(power, _)| power),
    };
    let scale = match unit {
        b"" => Some(1),
        b"b" => Some(512),
        [letter] | [letter, b'i', b'B'] => power(letter).map(|power| 1024_usize.pow(power)),
        [letter, b'B'] => power(letter).map(|power| 1000_usize.pow(power)),
        _ => None,
    };
    let size = count.zip(scale).and_then(|(count, scale)| count.checked_mul(scale));
    size.filter(|size| isize::try_from(*size).is_ok()).map_or_else(|| bad_number(text), Ok)
}
