//! A file's bytes as lines of text, and back without loss.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub(crate) const BOM: &str = "\u{feff}";
/// How much of a file decides whether it is binary.
pub(crate) const SNIFF_BYTES: usize = 8192;

pub(crate) fn utf16_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        // The BOM of UTF-32.
        [0xff, 0xfe, 0, 0, ..] => None,
        [0xff, 0xfe, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] => Some(UTF_16BE),
        _ => None,
    }
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    utf16_encoding(bytes).is_none() && bytes[..bytes.len().min(SNIFF_BYTES)].contains(&0)
}

/// UTF-16 as UTF-8, BOM included; anything else as it is. `None` for UTF-16 that would not come back the same.
pub(crate) fn narrow(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    let Some(encoding) = utf16_encoding(bytes) else { return Some(bytes.into()) };
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
    Some(text.into_owned().into_bytes().into())
}

/// Undoes [`narrow`] for a changed form of `original`.
pub(crate) fn widen(bytes: Vec<u8>, original: &[u8]) -> Vec<u8> {
    let Some(encoding) = utf16_encoding(original) else { return bytes };
    let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
    let text = String::from_utf8_lossy(&bytes);
    let units = BOM.encode_utf16().chain(text.strip_prefix(BOM).unwrap_or(&text).encode_utf16());
    units.flat_map(order).collect()
}

/// A line that is not UTF-8 is read as Windows-1252, which gives every byte a character of its own.
pub(crate) fn decode_line(line: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(line) {
        Ok(text) => text.into(),
        Err(_) => WINDOWS_1252.decode_without_bom_handling(line).0,
    }
}

/// With their line ends.
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
        rest.split_off(..length).filter(|line| !line.is_empty())
    })
}

pub(crate) fn count_newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// Lines by number, from 0. The text is far below 4 GiB.
pub(crate) struct Lines<'a> {
    pub bytes: &'a [u8],
    /// Where each line starts, and then where the last one ends.
    starts: Vec<u32>,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', bytes).map(|end| end as u32 + 1));
        if bytes.last().is_some_and(|last| *last != b'\n') {
            starts.push(bytes.len() as u32);
        }
        Self { bytes, starts }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn span(&self, lines: std::ops::Range<usize>) -> &'a [u8] {
        &self.bytes[self.starts[lines.start] as usize..self.starts[lines.end] as usize]
    }

    /// Empty for a last line that has none.
    pub fn ending(&self, line: usize) -> &'static str {
        match self.span(line..line + 1) {
            [.., b'\r', b'\n'] => "\r\n",
            [.., b'\n'] => "\n",
            _ => "",
        }
    }

    /// Without its line end.
    pub fn text(&self, line: usize) -> Cow<'a, str> {
        let bytes = self.span(line..line + 1);
        decode_line(&bytes[..bytes.len() - self.ending(line).len()])
    }

    /// The line end that a new line at this place should have.
    pub fn ending_near(&self, line: usize) -> &'static str {
        let nearby = (0..self.len().min(line + 1)).rev().map(|line| self.ending(line));
        nearby.take(2).find(|ending| !ending.is_empty()).unwrap_or("\n")
    }
}
