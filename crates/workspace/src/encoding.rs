//! Chooses the bytes for new text, in a file that may not be UTF-8 throughout.

use std::collections::HashSet;

use encoding_rs::WINDOWS_1252;

use crate::text::{decode_line, split_lines};

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Utf8,
    Windows1252,
    Unknown,
}

impl Encoding {
    pub fn of(bytes: &[u8]) -> Self {
        if str::from_utf8(bytes).is_ok() {
            return Self::Utf8;
        }
        let beyond_ascii = || split_lines(bytes).filter(|line| !line.is_ascii());
        let valid = beyond_ascii().filter(|line| str::from_utf8(line).is_ok()).count();
        // A few lines in any encoding are valid UTF-8 by chance.
        if 2 * valid >= beyond_ascii().count() {
            Self::Utf8
        } else if valid == 0 && looks_western(bytes) {
            Self::Windows1252
        } else {
            Self::Unknown
        }
    }

    /// `carried` holds the runs beyond ASCII of the replaced lines that were not UTF-8: those keep their bytes.
    /// The error is the cause.
    pub fn encode(
        self,
        text: &str,
        carried: &HashSet<Vec<u8>>,
        out: &mut Vec<u8>,
    ) -> Result<(), &'static str> {
        let mut start = 0;
        for run in runs(text.as_bytes()) {
            let run = &text[start..start + run.len()];
            start += run.len();
            let (legacy, _, is_lossy) = WINDOWS_1252.encode(run);
            let is_settled = run.is_ascii() || (!is_lossy && carried.contains(&*legacy));
            out.extend_from_slice(match self {
                _ if is_settled => &legacy,
                Self::Utf8 => run.as_bytes(),
                Self::Windows1252 if !is_lossy => &legacy,
                Self::Windows1252 => {
                    return Err("the new text does not fit Windows-1252 (Latin-1)");
                }
                Self::Unknown => {
                    return Err("its encoding is not evident, so new text must be ASCII");
                }
            });
        }
        Ok(())
    }
}

/// The bytes for a text that replaces the whole of `original`. The error is the cause.
///
/// Lines that are not UTF-8 are shown as Windows-1252, whatever they are. So where the text repeats such a line, it was
/// made from what was shown, and the line gets its bytes back.
pub(crate) fn encode_over(original: &[u8], text: &str) -> Result<Vec<u8>, &'static str> {
    let (encoding, legacy) = (Encoding::of(original), WINDOWS_1252.encode(text));
    if let (Encoding::Windows1252, (bytes, _, false)) = (encoding, legacy) {
        return Ok(bytes.into_owned());
    }
    let foreign = || split_lines(original).filter(|line| str::from_utf8(line).is_err());
    let shown: HashSet<_> = foreign().map(|line| decode_line(line.trim_ascii_end())).collect();
    if !text.lines().any(|line| shown.contains(line.trim_ascii_end())) {
        return Ok(text.into());
    }
    let carried = foreign().flat_map(runs).filter(|run| !run.is_ascii()).map(Vec::from).collect();
    let mut bytes = Vec::new();
    encoding.encode(text, &carried, &mut bytes).map(|()| bytes)
}

/// Alternately of ASCII and of other bytes.
pub(crate) fn runs(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.chunk_by(|left, right| left.is_ascii() == right.is_ascii())
}

/// Western text has lone accents and punctuation amid ASCII words. Other scripts have long runs beyond ASCII.
fn looks_western(bytes: &[u8]) -> bool {
    let is_unassigned = |byte: &u8| matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d);
    let is_in_word = |around: &[u8]| {
        matches!(around, [left, 0x91..=0x97 | 0xc0..=0xfc, right]
            if left.is_ascii() && right.is_ascii() && (left.is_ascii_lowercase() || right.is_ascii_lowercase()))
    };
    !bytes.iter().any(is_unassigned)
        && runs(bytes).all(|run| run.is_ascii() || run.len() <= 3)
        && bytes.windows(3).any(is_in_word)
}
