//! Bytes as text: characters, C's escapes, number syntax and `printf` conversions.

use crate::options::{count_digits, take_number};

/// Reads what follows a backslash, if it is a control letter, a backslash or octal digits.
pub fn take_escape(text: &mut &[u8]) -> Option<u8> {
    if let Some(byte) = take_radix(text, 8, 3) {
        return Some(byte);
    }
    let known = b"abfnrtv\\".iter().position(|letter| text.first() == Some(letter))?;
    *text = &text[1..];
    Some(b"\x07\x08\x0c\n\r\t\x0b\\"[known])
}

pub fn take_radix(text: &mut &[u8], radix: u32, most: usize) -> Option<u8> {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, value) =
        digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
    *text = &text[count..];
    (count > 0).then_some(value as u8)
}

/// Unknown escapes stay as they are.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        plain.push(if byte == b'\\' { take_escape(&mut text).unwrap_or(byte) } else { byte });
    }
    plain
}

/// The length of the character that `text` begins with. A stray byte is a character.
pub fn char_len(text: &[u8], utf8: bool) -> usize {
    if !utf8 || text.first().is_none_or(u8::is_ascii) {
        return 1;
    }
    let first = text[..text.len().min(4)]
        .utf8_chunks()
        .next()
        .and_then(|chunk| chunk.valid().chars().next());
    first.map_or(1, char::len_utf8)
}

pub fn chars(mut text: &[u8], utf8: bool) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..char_len(text, utf8)))
}

pub fn change_case(text: &[u8], upper: bool, utf8: bool) -> Vec<u8> {
    let change = |letter: &[u8]| match str::from_utf8(letter) {
        Ok(valid) if letter.len() > 1 => {
            let changed = if upper { valid.to_uppercase() } else { valid.to_lowercase() };
            if changed.chars().count() == 1 { changed.into_bytes() } else { letter.to_vec() }
        }
        _ if upper => letter.to_ascii_uppercase(),
        _ => letter.to_ascii_lowercase(),
    };
    match (utf8 && !text.is_ascii(), upper) {
        (true, _) => chars(text, true).flat_map(change).collect(),
        (false, true) => text.to_ascii_uppercase(),
        (false, false) => text.to_ascii_lowercase(),
    }
}

pub fn replace_all(text: &[u8], mark: &[u8], value: &[u8]) -> Vec<u8> {
    let (mut result, mut copied) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, mark) {
        result.extend_from_slice(&text[copied..at]);
        result.extend_from_slice(value);
        copied = at + mark.len();
    }
    [&result, &text[copied..]].concat()
}

pub fn is_printable(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte)
}

/// A character as C would write it in a string, unless it is printable.
pub fn escaped(letter: &[u8]) -> String {
    match (letter, str::from_utf8(letter)) {
        ([byte @ 7..=13], _) => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
        (_, Ok(text)) if !text.starts_with(char::is_control) => text.into(),
        _ => letter.iter().map(|byte| format!("\\{byte:03o}")).collect(),
    }
}

/// Whether it ends in a backslash that quotes nothing.
pub fn has_open_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// A name as GNU's tools show it, which is as a shell would take it.
pub fn quoted(name: &[u8], utf8: bool) -> String {
    let is_wide = |letter: &[u8]| letter.len() > 1 && escaped(letter).as_bytes() == letter;
    let is_tame = |it: &[u8]| it[0].is_ascii_alphanumeric() || b" %+,-./:@]_'".contains(&it[0]);
    if name.contains(&b'\'') && chars(name, utf8).all(|it| is_tame(it) || is_wide(it)) {
        return format!("\"{}\"", String::from_utf8_lossy(name));
    }
    let (mut text, mut was_escape) = (String::from("'"), false);
    for letter in chars(name, utf8) {
        let spelt = escaped(letter);
        let is_escape = spelt.as_bytes() != letter;
        text += match (std::mem::replace(&mut was_escape, is_escape), is_escape) {
            (false, true) => "'$'",
            (true, false) if letter != b"'" => "''",
            _ => "",
        };
        text += &spelt.replace('\'', r"'\''");
    }
    text + "'"
}

/// As [`quoted`], but only if a shell would misread the bare name.
pub fn quoted_if_special(name: &[u8]) -> Vec<u8> {
    let is_special = matches!(name, [] | [b'~' | b'#', ..])
        || name.iter().any(|byte| b" \t\n!\"$&'()*;<=>?[\\^`|".contains(byte));
    if is_special { quoted(name, true).into_bytes() } else { name.to_vec() }
}

/// The text column of a dump.
pub fn printable(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| if is_printable(byte) { char::from(byte) } else { '.' }).collect()
}

/// The decimal number at the start of `text`, and its length.
pub fn leading_float(text: &[u8]) -> Option<(f64, usize)> {
    let sign = |at: usize| usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let mut end = sign(0);
    end += count_digits(&text[end..]);
    if text.get(end) == Some(&b'.') {
        end += 1 + count_digits(&text[end + 1..]);
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let start = end + 1 + sign(end + 1);
        let digits = count_digits(&text[start..]);
        if digits > 0 {
            end = start + digits;
        }
    }
    Some((str::from_utf8(&text[..end]).ok()?.parse().ok()?, end))
}

/// The whole number in C's octal or hexadecimal at the start of `text`, and its length.
pub fn leading_based(text: &[u8]) -> Option<(f64, usize)> {
    let (start, radix) = match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (2, 16),
        [b'0', ..] => (1, 8),
        _ => return None,
    };
    let digits = text[start..].iter().map_while(|&byte| char::from(byte).to_digit(radix));
    let add = |(value, end), digit| (value * f64::from(radix) + f64::from(digit), end + 1);
    Some(digits.fold((0.0, start), add))
        .filter(|(_, end)| radix == 16 || !text.get(*end).is_some_and(|it| b"89.eE".contains(it)))
}

/// The flags, width and precision between a `%` and its letter.
#[derive(Default)]
pub struct Conversion {
    pub flags: Vec<u8>,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Conversion {
    pub fn take(text: &mut &[u8]) -> Self {
        let count = text.iter().take_while(|byte| b"-+ #0'".contains(byte)).count();
        let flags = text.split_off(..count).unwrap_or_default().to_vec();
        let width = take_number(text).unwrap_or(0);
        let precision = text.strip_prefix(b".").map(|rest| {
            *text = rest;
            take_number(text).unwrap_or(0)
        });
        Self { flags, width, precision }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    pub fn text(&self, text: &[u8], utf8: bool) -> Vec<u8> {
        let kept = chars(text, utf8).take(self.precision.unwrap_or(usize::MAX));
        let (count, length) =
            kept.fold((0, 0), |(count, length), one| (count + 1, length + one.len()));
        let (text, padding) = (&text[..length], vec![b' '; self.width.saturating_sub(count)]);
        if self.has(b'-') { [text, &padding].concat() } else { [&padding, text].concat() }
    }

    /// `letter` is one of `diouxXeEfFgG`. Where gawk departs from C, this follows gawk.
    pub fn number(&self, letter: u8, value: f64) -> Vec<u8> {
        let is_integer = b"diouxX".contains(&letter);
        let is_zero = value == 0.0 || (value.abs() < 1.0 && b"di".contains(&letter));
        let value = if is_integer { value.trunc() + 0.0 } else { value };
        let bits = if value < 0.0 { value as i64 as u64 } else { value as u64 };
        let precision = self.precision.unwrap_or(6);
        let shows_base = self.has(b'#') && b"ouxX".contains(&letter);
        let mut digits = match letter.to_ascii_lowercase() {
            _ if !value.is_finite() => {
                let sign = if value.is_sign_negative() { '-' } else { '+' };
                let text = format!("{sign}{}", value.abs());
                return change_case(text.as_bytes(), letter.is_ascii_uppercase(), false);
            }
            _ if is_integer && is_zero && precision == 0 && !shows_base => {
                return vec![b' '; self.width];
            }
            b'o' | b'u' | b'x' if !(i64::MIN as f64..u64::MAX as f64).contains(&value) => {
                return self.number(b'g', value);
            }
            b'd' | b'i' => fixed(value.abs(), 0),
            b'u' => bits.to_string(),
            b'o' => format!("{bits:o}"),
            b'x' => format!("{bits:x}"),
            b'e' => scientific(value.abs(), precision),
            b'f' => fixed(value.abs(), precision),
            _ => general(value.abs(), precision.max(1), self.has(b'#')),
        };
        if is_integer {
            let zeros = self.precision.unwrap_or(0).saturating_sub(digits.len());
            digits.insert_str(0, &"0".repeat(zeros));
        } else if self.has(b'#') && !digits.contains('.') {
            digits.insert(digits.find('e').unwrap_or(digits.len()), '.');
        }
        let prefix = match letter {
            b'x' | b'X' if shows_base && !is_zero => "0x",
            b'o' if shows_base && !is_zero => "0",
            b'o' | b'u' | b'x' | b'X' => "",
            _ if value.is_sign_negative() => "-",
            _ if self.has(b'+') => "+",
            _ if self.has(b' ') => " ",
            _ => "",
        };
        let fills = self.has(b'0') && !self.has(b'-') && !(is_integer && self.precision.is_some());
        let zeros = if fills { self.width.saturating_sub(prefix.len() + digits.len()) } else { 0 };
        let mut whole = [prefix, &"0".repeat(zeros), &digits].concat();
        if letter.is_ascii_uppercase() {
            whole.make_ascii_uppercase();
        }
        Self { flags: self.flags.clone(), width: self.width, precision: None }
            .text(whole.as_bytes(), false)
    }
}

/// A double has no more digits than this, and Rust's formatter panics at a precision far beyond.
const EXACT_DIGITS: usize = 1100;

fn fixed(value: f64, precision: usize) -> String {
    let zeros = "0".repeat(precision.saturating_sub(EXACT_DIGITS));
    format!("{value:.*}{zeros}", precision.min(EXACT_DIGITS))
}

fn split_exponent(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.*e}", precision.min(EXACT_DIGITS));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let zeros = "0".repeat(precision.saturating_sub(EXACT_DIGITS));
    (digits.to_owned() + &zeros, exponent.parse().unwrap_or(0))
}

fn scientific(value: f64, precision: usize) -> String {
    let (digits, exponent) = split_exponent(value, precision);
    format!("{digits}e{exponent:+03}")
}

fn general(value: f64, precision: usize, keep_zeros: bool) -> String {
    let trim = |digits: String| match digits.contains('.') && !keep_zeros {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits,
    };
    let (digits, exponent) = split_exponent(value, precision - 1);
    match (precision - 1).checked_add_signed(-exponent as isize) {
        Some(decimals) if exponent >= -4 => trim(fixed(value, decimals)),
        _ => format!("{}e{exponent:+03}", trim(digits)),
    }
}
