//! sort's keys, and the orders that they compare in.

use std::cmp::Ordering;

use crate::context::{Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::format::{leading_based, leading_float};
use crate::options::{count_digits, take_number};

pub const MODIFIERS: &str = "bdfghiMnrV";

#[derive(Clone, Default)]
pub struct Key {
    start: Edge,
    end: Option<Edge>,
    /// The letter of the order, or 0 for bytes.
    order: u8,
    fold_case: bool,
    only: Option<u8>,
    reverse: bool,
    modified: bool,
}

#[derive(Clone, Copy, Default)]
struct Edge {
    field: usize,
    offset: usize,
    skips_blanks: bool,
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

fn skip_blanks(line: &[u8], at: usize) -> usize {
    at + line[at..].iter().take_while(|byte| is_blank(byte)).count()
}

pub fn skip_field(line: &[u8], at: usize) -> usize {
    let at = skip_blanks(line, at);
    at + line[at..].iter().take_while(|byte| !is_blank(byte)).count()
}

impl Key {
    pub fn parse(text: &[u8]) -> Result<Self> {
        refuse_if(text.iter().any(|byte| b"+ ".contains(byte)), "a sign or a space in a key")?;
        let mut key = Self::default();
        for (index, mut part) in text.splitn(2, |&byte| byte == b',').enumerate() {
            let Some(field @ 1..) = take_number(&mut part) else {
                return invalid(format!("invalid field specification '{}'", show(text)));
            };
            let mut offset = 0;
            if let Some(rest) = part.strip_prefix(b".") {
                part = rest;
                let given = take_number(&mut part).filter(|offset| *offset > 0 || index > 0);
                offset = given.map_or_else(|| invalid("invalid character offset"), Ok)?;
            }
            let edge = Edge { field: field - 1, offset, skips_blanks: part.contains(&b'b') };
            match index {
                0 => key.start = Edge { offset: offset.saturating_sub(1), ..edge },
                _ => key.end = Some(edge),
            }
            key.modify(part)?;
        }
        Ok(key)
    }

    fn modify(&mut self, letters: &[u8]) -> Result {
        for &letter in letters {
            self.modified = true;
            match letter {
                b'b' => {}
                b'r' => self.reverse = true,
                b'f' => self.fold_case = true,
                b'd' => self.only = Some(letter),
                b'i' => self.only = self.only.or(Some(letter)),
                b'g' | b'h' | b'M' | b'n' | b'V' if self.order == 0 || self.order == letter => {
                    self.order = letter
                }
                b'R' => return refuse("random order"),
                _ => return invalid("invalid or incompatible ordering options"),
            }
        }
        invalid_if(self.only.is_some() && b"ghMn".contains(&self.order), "incompatible options")
    }

    pub fn is_general(&self) -> bool {
        self.order == b'g'
    }

    /// A key with no letters of its own takes the command's.
    pub fn inherit(&mut self, letters: &[u8]) -> Result {
        if self.modified {
            return Ok(());
        }
        for edge in [&mut self.start].into_iter().chain(&mut self.end) {
            edge.skips_blanks = letters.contains(&b'b');
        }
        self.modify(letters)
    }

    pub fn extract<'a>(&self, line: &'a [u8], tab: Option<u8>) -> &'a [u8] {
        let field_end = |at: usize| match tab {
            Some(tab) => line[at..]
                .iter()
                .position(|&byte| byte == tab)
                .map_or(line.len(), |found| at + found),
            None => skip_field(line, at),
        };
        let field_start = |field: usize| {
            (0..field.min(line.len()))
                .fold(0, |at, _| (field_end(at) + usize::from(tab.is_some())).min(line.len()))
        };
        let within = |edge: Edge| {
            let at = field_start(edge.field);
            (if edge.skips_blanks { skip_blanks(line, at) } else { at })
                .saturating_add(edge.offset)
                .min(line.len())
        };
        let end = self.end.map_or(line.len(), |edge| {
            if edge.offset == 0 { field_end(field_start(edge.field)) } else { within(edge) }
        });
        line.get(within(self.start)..end).unwrap_or_default()
    }

    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let order = match self.order {
            b'n' => Decimal::read(left).compare(&Decimal::read(right)),
            b'h' => {
                let (left, right) = (Decimal::read(left), Decimal::read(right));
                let [first, second] = [&left, &right].map(|it| it.magnitude(self.fold_case));
                first.cmp(&second).then_with(|| left.compare(&right))
            }
            b'g' => general(left).partial_cmp(&general(right)).unwrap_or(Ordering::Equal),
            b'M' => month(left).cmp(&month(right)),
            b'V' => versions(
                &self.letters(left).collect::<Vec<_>>(),
                &self.letters(right).collect::<Vec<_>>(),
            ),
            _ if self.fold_case || self.only.is_some() => {
                self.letters(left).cmp(self.letters(right))
            }
            _ => left.cmp(right),
        };
        if self.reverse { order.reverse() } else { order }
    }

    fn letters(&self, text: &[u8]) -> impl Iterator<Item = u8> {
        let counts = |byte: &&u8| match self.only {
            Some(b'd') => byte.is_ascii_alphanumeric() || is_blank(byte),
            Some(_) => (b' '..=b'~').contains(byte),
            None => true,
        };
        text.iter()
            .filter(counts)
            .map(|byte| if self.fold_case { byte.to_ascii_uppercase() } else { *byte })
    }
}

/// Whether the number at the start is negative, and its text after the sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match &text[text.iter().take_while(|byte| matches!(byte, 9..=13 | b' ')).count()..] {
        [sign @ (b'+' | b'-'), rest @ ..] if !matches!(rest, [b'+' | b'-', ..]) => {
            (*sign == b'-', rest)
        }
        text => (false, text),
    }
}

/// What is not a number comes first, then NaN, then the numbers.
fn general(text: &[u8]) -> (u8, f64) {
    let (is_negative, text) = split_sign(text);
    let number = match text.first_chunk().map(|word| word.map(|it| it.to_ascii_lowercase())) {
        Some([b'n', b'a', b'n']) => return (1, f64::from(u8::from(is_negative))),
        Some([b'i', b'n', b'f']) => Some((f64::INFINITY, 3)),
        Some([b'0', b'x', _]) => leading_based(text),
        _ => leading_float(text),
    };
    number.map_or((0, 0.0), |(size, _)| (2, if is_negative { -size } else { size }))
}

pub fn is_nan(text: &[u8]) -> bool {
    general(text).0 == 1
}

/// GNU reads long doubles, in hexadecimal too.
pub fn is_beyond_doubles(text: &[u8]) -> bool {
    let (_, text) = split_sign(text);
    if let [b'0', b'x' | b'X', rest @ ..] = text {
        let after = rest.iter().find(|byte| !byte.is_ascii_hexdigit());
        let is_huge = leading_based(text).is_some_and(|(value, _)| value > 9e15);
        return is_huge || matches!(after, Some(b'.' | b'p' | b'P'));
    }
    let Some((value, length)) = leading_float(text) else { return false };
    let digits = text[..length].iter().take_while(|byte| !byte.is_ascii_alphabetic());
    let count = digits.filter(|byte| **byte != b'.').skip_while(|byte| **byte == b'0').count();
    count > 17 || (count > 15 && (9e15..1e17).contains(&value)) || (count > 0 && !value.is_normal())
}

fn month(text: &[u8]) -> Option<usize> {
    let name = text[skip_blanks(text, 0)..].get(..3)?;
    b"janfebmaraprmayjunjulaugsepoctnovdec"
        .chunks(3)
        .position(|known| known.eq_ignore_ascii_case(name))
}

/// Compared as digits, so that no length of number loses precision.
struct Decimal<'a> {
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    unit: Option<&'a u8>,
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

impl<'a> Decimal<'a> {
    fn read(text: &'a [u8]) -> Self {
        let text = &text[skip_blanks(text, 0)..];
        let (sign, text) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
        let (whole, rest) = text.split_at(count_digits(text));
        let (mut fraction, rest) = rest
            .strip_prefix(b".")
            .map_or((&[][..], rest), |rest| rest.split_at(count_digits(rest)));
        while let [kept @ .., b'0'] = fraction {
            fraction = kept;
        }
        let whole = without_leading_zeros(whole);
        Self {
            sign: if whole.is_empty() && fraction.is_empty() { 0 } else { sign },
            whole,
            fraction,
            unit: rest.first(),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let [left, right] = [self, other].map(|it| (it.whole.len(), it.whole, it.fraction));
        let size = left.cmp(&right);
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }

    fn magnitude(&self, folds: bool) -> i8 {
        let unit =
            self.unit.map(|&it| if it == b'k' || folds { it.to_ascii_uppercase() } else { it });
        self.sign
            * b"KMGTPEZY".iter().position(|&known| Some(known) == unit).map_or(0, |at| at as i8 + 1)
    }
}

pub fn versions(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |name: &[u8]| match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    };
    rank(left)
        .cmp(&rank(right))
        .then_with(|| version_parts(stem(left), stem(right)))
        .then_with(|| version_parts(left, right))
}

/// Without extensions such as `.tar.gz`.
fn stem(mut name: &[u8]) -> &[u8] {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'~';
    while let Some(dot) = memchr::memrchr(b'.', name)
        && name.get(dot + 1).is_some_and(|first| !first.is_ascii_digit())
        && name[dot + 1..].iter().all(is_word)
    {
        name = &name[..dot];
    }
    name
}

fn version_parts<'a>(mut left: &'a [u8], mut right: &'a [u8]) -> Ordering {
    let weight = |text: &[u8]| match text.first() {
        Some(b'~') => -2,
        None => -1,
        Some(b'0'..=b'9') => 0,
        Some(&letter) => i32::from(letter) + if letter.is_ascii_alphabetic() { 0 } else { 256 },
    };
    let in_text = |text: &[u8]| text.first().is_some_and(|byte| !byte.is_ascii_digit());
    while !left.is_empty() || !right.is_empty() {
        while in_text(left) || in_text(right) {
            if weight(left) != weight(right) {
                return weight(left).cmp(&weight(right));
            }
            (left, right) = (&left[1..], &right[1..]);
        }
        let [first, second] = [&mut left, &mut right].map(|text| {
            without_leading_zeros(text.split_off(..count_digits(text)).unwrap_or_default())
        });
        if first != second {
            return (first.len(), first).cmp(&(second.len(), second));
        }
    }
    Ordering::Equal
}
