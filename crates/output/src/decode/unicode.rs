//! UTF-8 and UTF-16, which can be picked up at any character.

use super::{Ending, Sink, Span};

pub fn utf8(mut bytes: &[u8], mut offset: u64, ending: Ending, sink: &mut Sink) {
    // Validating all at once is much faster than going chunk by chunk.
    if let Ok(text) = str::from_utf8(bytes) {
        return sink.verbatim(text, offset);
    }
    let incomplete = incomplete_length(bytes);
    bytes = &bytes[..bytes.len() - incomplete];
    for chunk in bytes.utf8_chunks() {
        sink.verbatim(chunk.valid(), offset);
        offset += chunk.valid().len() as u64;
        if !chunk.invalid().is_empty() {
            sink.character(char::REPLACEMENT_CHARACTER, offset, chunk.invalid().len());
            offset += chunk.invalid().len() as u64;
        }
    }
    if incomplete > 0 {
        sink.incomplete(offset, incomplete, ending);
    }
}

/// How many bytes at the end are the start of a UTF-8 character that lacks its rest.
pub fn incomplete_length(bytes: &[u8]) -> usize {
    let is_incomplete = |length: &usize| {
        str::from_utf8(&bytes[bytes.len() - length..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_incomplete).unwrap_or(0)
}

/// How many bytes at the start are the rest of a UTF-8 character that began earlier.
pub fn severed_length(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count()
}

pub fn utf16(span: &Span, big_endian: bool, sink: &mut Sink) {
    let misaligned = ((span.start % 2) as usize).min(span.bytes.len());
    sink.pass(span.start, misaligned);
    let mut offset = span.start + misaligned as u64;
    let end = span.start + span.bytes.len() as u64;
    let to_unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let mut pairs = span.bytes[misaligned..].as_chunks::<2>().0;
    if let [complete @ .., last] = pairs
        && (0xd800..0xdc00).contains(&to_unit(*last))
    {
        pairs = complete;
    }
    for decoded in char::decode_utf16(pairs.iter().copied().map(to_unit)) {
        let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
        let length = character.len_utf16() * 2;
        sink.character(character, offset, length);
        offset += length as u64;
    }
    if offset < end {
        sink.incomplete(offset, (end - offset) as usize, span.ending);
    }
}
