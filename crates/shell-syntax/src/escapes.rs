//! Backslash escapes, and quoting text so that the shell reads it back.

use crate::Bytes;

/// Where an escape stands. Bash reads a slightly different set in each place.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `$'…'`
    Quote,
    /// The format of `printf`.
    Format,
    /// `echo -e`
    Echo,
    /// `%b`
    Argument,
}

const NAMED: [(u8, u8); 9] = [
    (b'a', 7),
    (b'b', 8),
    (b'E', 27),
    (b'e', 27),
    (b'f', 12),
    (b'n', 10),
    (b'r', 13),
    (b't', 9),
    (b'v', 11),
];

/// Appends the decoded `text` to `out`. False if `\c` ended the output.
pub fn decode(mut text: &[u8], dialect: Dialect, out: &mut Bytes) -> bool {
    let prints = matches!(dialect, Dialect::Echo | Dialect::Argument);
    while let [first, rest @ ..] = text {
        text = rest;
        match (first, rest) {
            (b'\\', [b'c', ..]) if prints => return false,
            (b'\\', _) => text = &rest[decode_one(rest, dialect, out)..],
            _ => out.push(*first),
        }
    }
    true
}

/// `text` follows a backslash. Returns how much of it was used.
pub fn decode_one(text: &[u8], dialect: Dialect, out: &mut Bytes) -> usize {
    let digits = |skip: usize, most: usize, radix: u32| {
        let digits =
            text[skip..].iter().take(most).map_while(|byte| char::from(*byte).to_digit(radix));
        digits.fold((0, skip), |(value, used), digit| (value * radix + digit, used + 1))
    };
    let prints = matches!(dialect, Dialect::Echo | Dialect::Argument);
    let (value, used) = match *text {
        [b'0', ..] if prints => digits(1, 3, 8),
        [b'0'..=b'7', ..] if dialect != Dialect::Echo => digits(0, 3, 8),
        [b'x', next, ..] if next.is_ascii_hexdigit() => digits(1, 2, 16),
        [letter @ (b'u' | b'U'), next, ..] if next.is_ascii_hexdigit() => {
            let (value, used) = digits(1, if letter == b'u' { 4 } else { 8 }, 16);
            let character = char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER);
            out.extend(character.encode_utf8(&mut [0; 4]).bytes());
            return used;
        }
        [b'c', letter, ..] if dialect == Dialect::Quote => (u32::from(letter & 0x1f), 2),
        [b'\\', ..] => (b'\\'.into(), 1),
        [byte @ (b'\'' | b'"' | b'?'), ..] if !prints => (byte.into(), 1),
        _ => match NAMED.iter().find(|(letter, _)| text.first() == Some(letter)) {
            Some((_, byte)) => ((*byte).into(), 1),
            None => (b'\\'.into(), 0),
        },
    };
    out.push(value as u8);
    used
}

/// `$'…'`, for text that needs it.
fn c_quoted(text: &[u8]) -> Option<Bytes> {
    if text.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return None;
    }
    let mut out = b"$'".to_vec();
    for &byte in text {
        match (NAMED.iter().find(|(_, value)| *value == byte), byte) {
            (Some((letter, _)), _) => out.extend([b'\\', *letter]),
            (_, b'\\' | b'\'') => out.extend([b'\\', byte]),
            (_, b' '..=b'~') => out.push(byte),
            _ => out.extend(format!("\\{byte:03o}").bytes()),
        }
    }
    out.push(b'\'');
    Some(out)
}

/// `text` with a backslash before each byte that is in `special`.
pub fn backslashed(text: &[u8], special: &[u8]) -> Bytes {
    text.iter()
        .flat_map(|byte| special.contains(byte).then_some(b'\\').into_iter().chain([*byte]))
        .collect()
}

/// As `${name@Q}`.
pub fn single_quoted(text: &[u8]) -> Bytes {
    let pieces: Vec<_> = text.split(|byte| *byte == b'\'').collect();
    c_quoted(text).unwrap_or_else(|| [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat())
}

/// As `declare -p`.
pub fn double_quoted(text: &[u8]) -> Bytes {
    c_quoted(text).unwrap_or_else(|| [b"\"", &backslashed(text, b"\"\\$`")[..], b"\""].concat())
}

/// As `printf %q`.
pub fn word(text: &[u8]) -> Bytes {
    let start: &[u8] = match text {
        [] => b"''",
        [b'#' | b'~', ..] => b"\\",
        _ => b"",
    };
    c_quoted(text)
        .unwrap_or_else(|| [start, &backslashed(text, b" !\"$&'()*,;<>?[\\]^`{|}")].concat())
}
