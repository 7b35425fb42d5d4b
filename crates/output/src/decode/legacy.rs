//! Streams in which each line is UTF-8 if it can be, and otherwise in a code page.
//!
//! CR ends a line too, or a progress bar would stay undecided until it is done. A long line is
//! decided in pieces that end just after multiples of `LONG_LINE` in the log. Those places depend
//! only on the bytes shortly before them, so every reader finds the same ones.

use std::ops::Range;

use memchr::memchr2;

use super::unicode::{self, incomplete_length, severed_length};
use super::{CodePage, Ending, Sink, Span};

/// A line up to this long is never decided in pieces.
pub const LONG_LINE: u64 = 256 << 10;
/// How far to look around: first for ordinary lines, then far enough to pass a piece's end.
pub const MARGINS: [u64; 2] = [4096, 3 * LONG_LINE];
/// How long a piece may run on in search of a byte that surely ends a character.
const OVERRUN: usize = 4096;
/// In no supported code page is a byte below this part of a longer character.
const LOWEST_TRAIL_BYTE: u8 = 0x30;

/// Whether `span` holds all there is of the lines that `wanted` touches.
pub fn has_whole_lines(span: &Span, wanted: &Range<u64>, total: u64) -> bool {
    let index = |offset: u64| ((offset - span.start) as usize).min(span.bytes.len());
    let has_line_end = |bytes| memchr2(b'\n', b'\r', bytes).is_some();
    let is_last = span.ending == Ending::Gap || span.start + span.bytes.len() as u64 == total;
    (span.start == 0 || span.after_gap || has_line_end(&span.bytes[..index(wanted.start)]))
        && (is_last || has_line_end(&span.bytes[index(wanted.end)..]))
}

pub fn decode(span: &Span, code_page: CodePage, sink: &mut Sink) {
    let first_limit = |line_start: u64| (line_start + LONG_LINE).next_multiple_of(LONG_LINE);
    let (mut rest, mut offset) = (&span.bytes[..], span.start);
    let mut limit = first_limit(offset);
    while !rest.is_empty() && offset < sink.wanted.end {
        let (length, ending) = match piece_length(rest, (limit - offset) as usize) {
            Some(length) => (length, Ending::Closed),
            None => (rest.len(), span.ending),
        };
        let (piece, end) = (&rest[..length], offset + length as u64);
        if end > sink.wanted.start {
            let after_gap = span.after_gap && offset == span.start;
            decode_piece(piece, offset, after_gap, ending, code_page, sink);
        }
        limit =
            if matches!(piece, [.., b'\n' | b'\r']) { first_limit(end) } else { limit + LONG_LINE };
        (rest, offset) = (&rest[length..], end);
    }
}

/// The length of the line or piece that starts `bytes`, if its end is among them.
fn piece_length(bytes: &[u8], limit: usize) -> Option<usize> {
    if let Some(index) = memchr2(b'\n', b'\r', &bytes[..limit.min(bytes.len())]) {
        return Some(index + 1);
    }
    let overdue = limit + OVERRUN;
    (limit..=bytes.len()).find(|&length| {
        bytes[length - 1] < LOWEST_TRAIL_BYTE
            || (length >= overdue && incomplete_length(&bytes[..length]) == 0)
            || length == overdue + 3
    })
}

fn decode_piece(
    bytes: &[u8],
    offset: u64,
    after_gap: bool,
    ending: Ending,
    code_page: CodePage,
    sink: &mut Sink,
) {
    let severed = if after_gap { severed_length(bytes) } else { 0 };
    let may_be_utf8 = match str::from_utf8(&bytes[severed..]) {
        Ok(_) => true,
        Err(error) => error.error_len().is_none() && ending != Ending::Closed,
    };
    if !may_be_utf8 {
        decode_code_page(bytes, offset, ending, code_page, sink);
    } else if ending == Ending::Open {
        // A later byte may still rule UTF-8 out, and only ASCII reads the same either way.
        let ascii = bytes.iter().take_while(|byte| byte.is_ascii()).count();
        unicode::utf8(&bytes[..ascii], offset, ending, sink);
    } else {
        sink.pass(offset, severed);
        unicode::utf8(&bytes[severed..], offset + severed as u64, ending, sink);
    }
}

fn decode_code_page(
    mut bytes: &[u8],
    mut offset: u64,
    ending: Ending,
    code_page: CodePage,
    sink: &mut Sink,
) {
    let mut decoded = String::new();
    while !bytes.is_empty() && offset < sink.wanted.end {
        decoded.clear();
        let length = if bytes[0].is_ascii() {
            decoded.push(char::from(bytes[0]));
            1
        } else if let Some(length) = code_page.decode_one(bytes, &mut decoded) {
            length
        } else {
            return sink.incomplete(offset, bytes.len(), ending);
        };
        if sink.pass(offset, length) {
            match decoded.parse() {
                Ok(character) => sink.text.push_char(character, offset),
                // A few Big5 codes stand for a letter and its accent.
                Err(_) => sink.text.push_whole(&decoded, offset),
            }
        }
        (bytes, offset) = (&bytes[length..], offset + length as u64);
    }
}
