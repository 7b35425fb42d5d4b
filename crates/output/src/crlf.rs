//! Shows CRLF as LF, and leaves a lone CR.

use crate::text::{Run, Text};

#[derive(Default)]
pub struct CrlfFolder {
    /// The offset of a CR whose next character has not been seen.
    held: Option<u64>,
}

impl CrlfFolder {
    pub fn feed(&mut self, decoded: &Text, out: &mut Text) {
        for Run { text, mut offset, whole } in decoded.runs() {
            if whole {
                self.release(out);
                out.push_whole(text, offset);
                continue;
            }
            for piece in text.split_inclusive('\r') {
                self.feed_piece(piece, offset, out);
                offset += piece.len() as u64;
            }
        }
    }

    /// Only the last character of `piece` can be a CR.
    fn feed_piece(&mut self, mut piece: &str, mut offset: u64, out: &mut Text) {
        if let (Some(held), Some(rest)) = (self.held, piece.strip_prefix('\n')) {
            // It has the CR's offset, so that no cut falls between the two.
            out.push_char('\n', held);
            (self.held, piece, offset) = (None, rest, offset + 1);
        }
        self.release(out);
        let body = piece.strip_suffix('\r');
        out.push_verbatim(body.unwrap_or(piece), offset);
        self.held = body.map(|body| offset + body.len() as u64);
    }

    /// No LF follows, so a CR that was held is shown.
    pub fn release(&mut self, out: &mut Text) {
        if let Some(offset) = self.held.take() {
            out.push_char('\r', offset);
        }
    }

    /// The offset of a CR that was held, for the next reader to start at.
    pub fn give_back(&mut self) -> Option<u64> {
        self.held.take()
    }
}
