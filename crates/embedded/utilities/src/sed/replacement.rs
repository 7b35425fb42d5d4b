//! The right-hand side of `s`.

use std::ops::Range;

use crate::context::{Result, refuse};
use crate::format::{change_case, char_len, take_escape, take_radix};

pub struct Replacement(Vec<Part>);

enum Part {
    Text(Vec<u8>),
    Group(usize),
    /// One of `ULEul`.
    Case(u8),
}

/// The character that a backslash and the start of `text` stand for.
pub fn escaped(text: &mut &[u8]) -> Result<Option<u8>> {
    let Some((&letter, mut rest)) = text.split_first() else { return Ok(None) };
    let byte = match letter {
        b'x' => take_radix(&mut rest, 16, 2),
        b'o' => take_radix(&mut rest, 8, 3),
        b'd' => take_radix(&mut rest, 10, 3),
        b'a' | b'f' | b'n' | b'r' | b't' | b'v' => return Ok(take_escape(text)),
        b'c' => return refuse("\\c"),
        _ => None,
    };
    *text = rest;
    Ok(byte.or(Some(letter)))
}

impl Replacement {
    pub fn parse(mut text: &[u8]) -> Result<Self> {
        let mut parts = Vec::new();
        while let Some(&byte) = text.split_off_first() {
            match (byte, text) {
                (b'&', _) => parts.push(Part::Group(0)),
                (b'\\', [letter @ (b'0'..=b'9' | b'U' | b'L' | b'E' | b'u' | b'l'), rest @ ..]) => {
                    parts.push(if letter.is_ascii_digit() {
                        Part::Group(usize::from(letter - b'0'))
                    } else {
                        Part::Case(*letter)
                    });
                    text = rest;
                }
                _ => {
                    let byte =
                        if byte == b'\\' { escaped(&mut text)?.unwrap_or(byte) } else { byte };
                    match parts.last_mut() {
                        Some(Part::Text(plain)) => plain.push(byte),
                        _ => parts.push(Part::Text(vec![byte])),
                    }
                }
            }
        }
        Ok(Self(parts))
    }

    pub fn highest_group(&self) -> usize {
        self.0
            .iter()
            .map(|part| if let Part::Group(group) = part { *group } else { 0 })
            .max()
            .unwrap_or(0)
    }

    /// False if the case of a byte above 127 was changed outside a UTF-8 locale, where GNU garbles it.
    pub fn expand(
        &self,
        subject: &[u8],
        groups: &[Option<Range<usize>>],
        utf8: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let (mut lasting, mut once, mut is_sound) = (b'E', None, true);
        let mut change = |text: &[u8], upper| {
            is_sound &= utf8 || text.is_ascii();
            change_case(text, upper, utf8)
        };
        for part in &self.0 {
            let mut text: &[u8] = match part {
                Part::Text(text) => text,
                Part::Group(group) => {
                    groups.get(*group).cloned().flatten().map_or(b"", |range| &subject[range])
                }
                Part::Case(letter) => {
                    if letter.is_ascii_lowercase() {
                        once = Some(*letter)
                    } else {
                        (lasting, once) = (*letter, None)
                    }
                    continue;
                }
            };
            if let Some(case) = once.take_if(|_| !text.is_empty()) {
                let first = text.split_off(..char_len(text, utf8)).unwrap_or_default();
                out.extend(change(first, case == b'u'));
            }
            match lasting {
                b'E' => out.extend_from_slice(text),
                case => out.extend(change(text, case == b'U')),
            }
        }
        is_sound
    }
}
