//! Reads part of a log as text, and cuts that text to a reply's size.

use std::io;
use std::ops::Range;

use super::View;
use super::reader::{Reader, Step};
use crate::decode::Decoder;
use crate::text::Text;

/// The text of the start of a range, held in memory so that it can be cut to size.
pub struct Excerpt {
    pub text: Text,
    /// Where the text after it starts.
    pub end: u64,
    /// It is all that the range has to give for now.
    pub complete: bool,
    pub has_gap: bool,
}

impl Excerpt {
    /// Reads until there is more text than `enough`, or more than `window` bytes have been read.
    pub fn read(
        decoder: &Decoder,
        range: Range<u64>,
        view: View,
        enough: usize,
        window: u64,
    ) -> io::Result<Self> {
        let mut reader = Reader::new(decoder, range, view);
        let (mut text, mut spent, mut has_gap) = (Text::default(), 0, false);
        while text.len() <= enough && spent <= window {
            match reader.step(&mut text)? {
                Step::Read { bytes } => spent += bytes,
                Step::Gap(gap) => {
                    text.push_gap(&gap);
                    has_gap = true;
                }
                Step::End => {
                    return Ok(Self { text, end: reader.offset(), complete: true, has_gap });
                }
            }
        }
        let end = reader.pause(&mut text);
        Ok(Self { text, end, complete: false, has_gap })
    }

    pub fn fits(&self, room: usize) -> bool {
        self.complete && self.text.len() <= room
    }

    /// The start that fits in `room`, and the offset of the rest. It gives up as many as `slack`
    /// bytes to end with a line.
    pub fn into_head(self, room: usize, slack: usize) -> (String, u64) {
        let mut cut = self.text.floor(room);
        if cut < self.text.len()
            && let Some(newline) = self.text.as_str()[..cut].rfind('\n')
            && cut - (newline + 1) <= slack
        {
            cut = self.text.floor(newline + 1);
        }
        let rest = self.text.offset_at(cut).unwrap_or(self.end);
        let mut head = self.text.into_string();
        head.truncate(cut);
        (head, rest)
    }

    /// The position of the end that fits in `room`. It gives up as many as `slack` bytes to start
    /// with a line.
    pub fn tail_start(&self, room: usize, slack: usize) -> usize {
        let cut = self.text.ceil(self.text.len().saturating_sub(room));
        let (before, tail) = self.text.as_str().split_at(cut);
        match tail.find('\n') {
            _ if before.is_empty() || before.ends_with('\n') => cut,
            Some(newline) if newline < slack && newline + 1 < tail.len() => {
                self.text.ceil(cut + newline + 1)
            }
            _ => cut,
        }
    }
}
