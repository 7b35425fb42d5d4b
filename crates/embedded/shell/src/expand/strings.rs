//! What `${name…}` can do to one string.

use runward_utilities::{Glob, boundaries};

use crate::Bytes;
use crate::syntax::Place;

pub fn trim(text: &[u8], pattern: &Glob, suffix: bool, longest: bool, unicode: bool) -> Bytes {
    if !suffix {
        let ends = pattern.ends(text);
        return text[*if longest { ends.last() } else { ends.first() }.unwrap_or(&0)..].into();
    }
    let mut starts =
        boundaries(text, unicode).into_iter().filter(|at| pattern.matches(&text[*at..]));
    text[..if longest { starts.next() } else { starts.next_back() }.unwrap_or(text.len())].into()
}

/// In `replacement`, `&` is the match unless a backslash precedes it.
pub fn replace(
    text: &[u8],
    pattern: &Glob,
    replacement: &[u8],
    place: Place,
    unicode: bool,
) -> Bytes {
    let is_anchored = matches!(place, Place::Start | Place::End);
    let (mut out, mut copied) = (Vec::new(), 0);
    for start in boundaries(text, unicode) {
        if (place == Place::Start && start > 0) || (pattern.is_empty() && !is_anchored) {
            break;
        }
        if start < copied {
            continue;
        }
        let Some(end) = pattern.ends(&text[start..]).last().map(|length| start + length) else {
            continue;
        };
        if (place == Place::End && end < text.len())
            || (start == text.len() && !is_anchored && !text.is_empty())
        {
            continue;
        }
        out.extend(&text[copied..start]);
        let mut bytes = replacement.iter().peekable();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => out.push(*bytes.next_if(|next| b"&\\".contains(next)).unwrap_or(byte)),
                b'&' => out.extend(&text[start..end]),
                _ => out.push(*byte),
            }
        }
        copied = end;
        if place != Place::All {
            break;
        }
    }
    out.extend(&text[copied..]);
    out
}

#[derive(Clone, Copy)]
pub enum Case {
    Lower,
    Upper,
}

impl Case {
    /// Changes the first letter or `all`, and with `only` just those that match it.
    pub fn apply(self, text: &[u8], only: Option<&Glob>, all: bool, unicode: bool) -> Bytes {
        let mut out = Vec::new();
        for (index, ends) in boundaries(text, unicode).windows(2).enumerate() {
            let letter = &text[ends[0]..ends[1]];
            let is_chosen = (all || index == 0) && only.is_none_or(|only| only.matches(letter));
            let changed =
                str::from_utf8(letter).ok().filter(|_| is_chosen).map(|valid| match self {
                    Self::Lower => valid.to_lowercase(),
                    Self::Upper => valid.to_uppercase(),
                });
            out.extend(
                changed
                    .as_ref()
                    .filter(|changed| changed.chars().count() == 1)
                    .map_or(letter, String::as_bytes),
            );
        }
        out
    }
}
