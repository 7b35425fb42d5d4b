//! Here-documents, whose bodies follow the line that announces them.

use std::mem::{replace, take};
use std::sync::{Arc, OnceLock};

use crate::scanner::ends_word;
use crate::{Bytes, Parser, Part, Result, Source, Word};

/// Bash fails on a line that announces more. A tolerant parser does too, to keep its memory bounded.
const MAX_PENDING: usize = 16;

/// A `<<` whose body has not been reached.
pub(crate) struct PendingDocument {
    delimiter: Bytes,
    strips_tabs: bool,
    expands: bool,
    /// The nesting at the `<<`, which is where the body goes in the tree.
    depth: usize,
    body: Arc<OnceLock<Word>>,
}

/// Whether the text after a delimiter is the `)` of a `$(…)`.
fn closes_substitution(text: &[u8]) -> bool {
    text.iter().find(|byte| !b" \t".contains(byte)) == Some(&b')')
}

impl Parser<'_> {
    /// Reads the delimiter after `<<`.
    pub(crate) fn announce_document(&mut self, strips_tabs: bool) -> Result<Source> {
        let (mut delimiter, mut expands) = (Vec::new(), true);
        while let Some(byte) = self.peek().filter(|byte| !ends_word(*byte)) {
            self.at += 1;
            match byte {
                b'\\' if self.eat_byte(b'\n') => continue,
                b'\\' => delimiter.extend(self.advance()),
                b'$' if self.eat_byte(b'\'') => delimiter.extend(self.c_string()?),
                b'$' if self.sees("\"") => {}
                b'\'' | b'"' => self.quoted_delimiter(byte, &mut delimiter),
                _ => {
                    delimiter.push(byte);
                    continue;
                }
            }
            expands = false;
        }
        self.refuse_if(
            expands && delimiter.contains(&b'$') && (delimiter.contains(&b'{') || self.sees("(")),
            "an expansion as a here-document's delimiter",
        )?;
        self.refuse_if(
            strips_tabs && delimiter.starts_with(b"\t"),
            "a tab at the start of the delimiter of `<<-`",
        )?;
        // The text ends inside a quote, or at least before the body.
        self.has_gap |= self.peek().is_none();
        let is_too_many = self.is_tolerant && self.pending_documents.len() >= MAX_PENDING;
        if (delimiter.is_empty() && expands) || is_too_many {
            return Err(self.unexpected());
        }
        self.count_block(size_of::<PendingDocument>() + delimiter.capacity());
        let (body, depth) = (Arc::default(), self.limits.depth);
        let source = Source::HereDocument(Arc::clone(&body));
        let document = PendingDocument { delimiter, strips_tabs, expands, depth, body };
        self.pending_documents.push(document);
        Ok(source)
    }

    fn quoted_delimiter(&mut self, quote: u8, delimiter: &mut Bytes) {
        while let Some(byte) = self.advance().filter(|byte| *byte != quote) {
            match (quote, byte, self.peek()) {
                (b'"', b'\\', Some(b'$' | b'`' | b'\\' | b'"')) => delimiter.extend(self.advance()),
                (b'"', b'\\', Some(b'\n')) => self.at += 1,
                _ => delimiter.push(byte),
            }
        }
    }

    /// Returns to the line around a substitution, which inherits the bodies not yet read.
    pub(crate) fn restore_documents(&mut self, outer: Vec<PendingDocument>) {
        let unread = replace(&mut self.pending_documents, outer);
        self.pending_documents.extend(unread);
        if self.is_tolerant && self.pending_documents.len() > MAX_PENDING {
            self.pending_documents.truncate(MAX_PENDING);
            self.has_gap = true;
        }
    }

    /// Reads the bodies that the line just ended has announced.
    pub(crate) fn read_documents(&mut self) -> Result<()> {
        for document in take(&mut self.pending_documents) {
            let text = self.document_text(&document);
            self.count_block(text.capacity());
            let word = if document.expands {
                self.parse_inner(&text, |inner| {
                    inner.limits.depth = inner.limits.depth.max(document.depth);
                    inner.document()
                })?
            } else {
                self.count_block(size_of::<Part>());
                vec![Part::Quoted(text)]
            };
            document.body.get_or_init(|| word);
        }
        Ok(())
    }

    fn document_text(&mut self, document: &PendingDocument) -> Bytes {
        let mut text = Vec::new();
        while self.peek().is_some() {
            if document.strips_tabs {
                self.take_while(|byte| *byte == b'\t');
            }
            let after = self.rest().strip_prefix(&document.delimiter[..]);
            if self.in_substitution && after.is_some_and(closes_substitution) {
                self.at += document.delimiter.len();
                break;
            }
            let start = text.len();
            self.document_line(document.expands, &mut text);
            if text[start..] == document.delimiter {
                text.truncate(start);
                break;
            }
            text.push(b'\n');
        }
        text
    }

    /// Appends a line without its newline. Bash joins continued lines before it looks for the delimiter.
    fn document_line(&mut self, joins_lines: bool, text: &mut Bytes) {
        loop {
            let line = self.take_while(|byte| *byte != b'\n');
            text.extend(line);
            let backslashes = line.iter().rev().take_while(|byte| **byte == b'\\').count();
            if self.advance().is_none() || !joins_lines || backslashes.is_multiple_of(2) {
                return;
            }
            text.pop();
        }
    }
}
