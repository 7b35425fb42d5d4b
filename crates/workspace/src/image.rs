//! Tells an image that model providers take from one that would make them refuse the whole conversation.

use crate::text::is_binary;

/// Five million bytes in base64.
pub(crate) const MAX_IMAGE_BYTES: u64 = 3_750_000;
const MAX_SIDE: usize = 8000;

pub(crate) fn image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if is_binary(head) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Why a model cannot be shown these bytes as an image of this type, if it cannot.
pub fn image_problem(bytes: &[u8], mime_type: &str) -> Option<String> {
    let size = imagesize::blob_size(bytes).ok();
    let is_sound = image_type(bytes) == Some(mime_type) && is_whole(bytes, mime_type);
    match size.filter(|size| is_sound && size.width > 0 && size.height > 0) {
        _ if bytes.len() as u64 > MAX_IMAGE_BYTES => Some(over_limit(bytes.len() as u64)),
        None => Some("it is damaged or cut short".into()),
        Some(size) => (size.width.max(size.height) > MAX_SIDE).then(|| {
            format!(
                "it is {} by {} pixels, and a side may have {MAX_SIDE}. Scale it down",
                size.width, size.height
            )
        }),
    }
}

pub(crate) fn over_limit(bytes: u64) -> String {
    format!("it has {bytes} bytes, over the limit of {MAX_IMAGE_BYTES}. Scale it down")
}

/// Each chunk is its length, its type, its data and a checksum, and the last is `IEND`.
fn has_all_png_chunks(bytes: &[u8]) -> bool {
    let chunks = std::iter::successors(bytes.get(8..), |rest| {
        rest.get(12 + u32::from_be_bytes(*rest.first_chunk()?) as usize..)
    });
    chunks.into_iter().any(|chunk| chunk.starts_with(b"\0\0\0\0IEND\xae\x42\x60\x82"))
}

/// Goes by each format's mark for its end.
fn is_whole(bytes: &[u8], mime_type: &str) -> bool {
    let last = |mark: &[u8]| memchr::memmem::rfind(bytes, mark);
    match mime_type {
        "image/png" => has_all_png_chunks(bytes),
        // A thumbnail has an end of its own, before the last scan starts.
        "image/jpeg" => last(&[0xff, 0xd9]) > last(&[0xff, 0xda]),
        "image/gif" => bytes.ends_with(b"\0;"),
        _ => bytes[4..]
            .first_chunk()
            .is_some_and(|size| u32::from_le_bytes(*size) as usize + 8 <= bytes.len()),
    }
}
