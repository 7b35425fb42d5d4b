//! Keeps a file's encoding when it gets new text.

use encoding_rs::Encoding;

use crate::encoding::encode_over;
use crate::text::{BOM, is_binary, utf16_encoding, widen};

/// The text of a file that is not UTF-8, if `encoding` would give the same bytes back.
pub(super) fn decode(bytes: &[u8], encoding: &'static Encoding) -> Option<Vec<u8>> {
    if str::from_utf8(bytes).is_ok() || is_binary(bytes) || utf16_encoding(bytes).is_some() {
        return None;
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
    (encode(text.as_bytes(), encoding)? == bytes).then(|| text.into_owned().into_bytes())
}

pub(super) fn encode(text: &[u8], encoding: &'static Encoding) -> Option<Vec<u8>> {
    let (bytes, _, is_lossy) = encoding.encode(str::from_utf8(text).ok()?);
    (!is_lossy).then(|| bytes.into_owned())
}

/// A whole new text, in the form of the file that it replaces. The error is the cause.
pub(super) fn like(original: &[u8], text: &str) -> Result<Vec<u8>, &'static str> {
    Ok(if utf16_encoding(original).is_some() {
        widen(text.into(), original)
    } else if original.starts_with(BOM.as_bytes()) && !text.starts_with(BOM) {
        [BOM, text].concat().into()
    } else if text.is_ascii() || is_binary(original) {
        text.into()
    } else {
        encode_over(original, text)?
    })
}
