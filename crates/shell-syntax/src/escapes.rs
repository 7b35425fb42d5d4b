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

/// Bash keeps its strings as C does.
pub fn until_nul(mut text: Bytes) -> Bytes {
    text.truncate(text.iter().position(|byte| *byte == 0).unwrap_or(text.len()));
    text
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
pub fn decode(mut text: &[u8], dialect: Dialect, unicode: bool, out: &mut Bytes) -> bool {
    let prints = matches!(dialect, Dialect::Echo | Dialect::Argument);
    while let [first, rest @ ..] = text {
        text = rest;
        match (first, rest) {
            (b'\\', [b'c', ..]) if prints => return false,
            (b'\\', _) => text = &rest[decode_one(rest, dialect, unicode, out)..],
            _ => out.push(*first),
        }
    }
    true
}

/// `text` follows a backslash. Returns how much of it was used.
pub fn decode_one(text: &[u8], dialect: Dialect, unicode: bool, out: &mut Bytes) -> usize {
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
            push_code_point(value, unicode, out);
            return used;
        }
        [b'c', b'?', ..] if dialect == Dialect::Quote => (0x7f, 2),
        [b'c', b'\\', b'\\', ..] if dialect == Dialect::Quote => (0x1c, 3),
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

/// Bash encodes any 31 bits as UTF-8 once did, and in the C locale leaves the escape as text.
fn push_code_point(value: u32, unicode: bool, out: &mut Bytes) {
    match value {
        ..0x80 => out.push(value as u8),
        0x8000_0000.. => {}
        ..0x1_0000 if !unicode => out.extend(format!("\\u{value:04X}").bytes()),
        _ if !unicode => out.extend(format!("\\U{value:08X}").bytes()),
        _ => {
            let trailing = (value.ilog2() - 1) / 5;
            out.push((0xff80 >> trailing | value >> (6 * trailing)) as u8);
            out.extend((0..trailing).rev().map(|index| 0x80 | (value >> (6 * index)) as u8 & 0x3f));
        }
    }
}

/// `$'…'`, for text that has something unprintable.
fn c_quoted(text: &[u8], unicode: bool) -> Option<Bytes> {
    let (mut out, mut is_needed) = (b"$'".to_vec(), false);
    let mut escape = |byte: u8, out: &mut Bytes| {
        is_needed = true;
        match NAMED.iter().find(|(_, value)| *value == byte) {
            Some((letter, _)) => out.extend([b'\\', *letter]),
            None => out.extend(format!("\\{byte:03o}").bytes()),
        }
    };
    for chunk in text.utf8_chunks() {
        for letter in chunk.valid().chars() {
            let is_printable = !letter.is_control() && (unicode || letter.is_ascii());
            out.extend(matches!(letter, '\\' | '\'').then_some(b'\\'));
            for byte in letter.encode_utf8(&mut [0; 4]).bytes() {
                if is_printable { out.push(byte) } else { escape(byte, &mut out) }
            }
        }
        chunk.invalid().iter().for_each(|byte| escape(*byte, &mut out));
    }
    out.push(b'\'');
    is_needed.then_some(out)
}

/// Whether the shell would give the byte at `at` a meaning if the word were not quoted.
fn is_special(text: &[u8], at: usize) -> bool {
    match text[at] {
        b'#' => at == 0,
        b'~' => at == 0 || b"=:".contains(&text[at - 1]),
        byte => b" \t\n!\"$&'()*;<>?[\\]^`{|}".contains(&byte),
    }
}

/// Whether bash quotes `text` when it lists a variable or a key.
pub fn needs_quotes(text: &[u8], unicode: bool) -> bool {
    (0..text.len()).any(|at| is_special(text, at)) || c_quoted(text, unicode).is_some()
}

/// `text` with a backslash before each byte that is in `special`.
pub fn backslashed(text: &[u8], special: &[u8]) -> Bytes {
    text.iter()
        .flat_map(|byte| special.contains(byte).then_some(b'\\').into_iter().chain([*byte]))
        .collect()
}

/// As `trap` and `alias` list their text.
pub fn plainly_quoted(text: &[u8]) -> Bytes {
    let pieces: Vec<_> = text.split(|byte| *byte == b'\'').collect();
    if text == b"'" {
        b"\\'".into()
    } else {
        [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat()
    }
}

/// As `${name@Q}`.
pub fn single_quoted(text: &[u8], unicode: bool) -> Bytes {
    c_quoted(text, unicode).unwrap_or_else(|| plainly_quoted(text))
}

/// As `declare -p`.
pub fn double_quoted(text: &[u8], unicode: bool) -> Bytes {
    c_quoted(text, unicode)
        .unwrap_or_else(|| [b"\"", &backslashed(text, b"\"\\$`")[..], b"\""].concat())
}

/// As `printf %q`.
pub fn word(text: &[u8], unicode: bool) -> Bytes {
    let escaped = |at| {
        (is_special(text, at) || text[at] == b',').then_some(b'\\').into_iter().chain([text[at]])
    };
    match text {
        [] => b"''".into(),
        _ => c_quoted(text, unicode).unwrap_or_else(|| (0..text.len()).flat_map(escaped).collect()),
    }
}
