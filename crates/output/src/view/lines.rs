//! Line numbers. They count the line feeds of the raw log, so they are the same in both modes.

use std::io;
use std::ops::Range;

use memchr::memchr_iter;

use super::{Page, View, page};
use crate::decode::{Decoder, Found};
use crate::store::Log;

const BLOCK_BYTES: u64 = 128 << 10;

/// Lines `first` to `last`, counted from 1. Numbering ends at a gap, and a note says so.
pub fn read_lines(log: &Log, first: u64, last: u64, view: View) -> io::Result<Page> {
    let decoder = view.decoder(log)?;
    let mut counter = LineCounter::new(&decoder);
    counter.advance(log.total(), first)?;
    let start = counter.offset;
    counter.advance(log.total(), last.saturating_add(1))?;
    let end = counter.gap.as_ref().map_or(counter.offset, |gap| gap.end);
    let mut page = page(&decoder, start..end, view)?;
    if counter.gap.is_some() && !page.truncated && end < log.total() {
        let note = format!(
            "[line numbers are unknown after line {}: read on at offset {end}]\n",
            counter.line
        );
        if page.content.len() + note.len() <= view.max_bytes {
            page.content += &note;
        } else {
            page.truncated = true;
        }
    }
    Ok(page)
}

/// Walks forward through a log, as far as its first gap.
pub struct LineCounter<'a> {
    decoder: &'a Decoder<'a>,
    offset: u64,
    line: u64,
    gap: Option<Range<u64>>,
}

impl<'a> LineCounter<'a> {
    pub fn new(decoder: &'a Decoder) -> Self {
        Self { decoder, offset: 0, line: 1, gap: None }
    }

    /// The number of the line at `offset`, which must not go down from call to call.
    pub fn line_at(&mut self, offset: u64) -> io::Result<Option<u64>> {
        self.advance(offset, u64::MAX)?;
        Ok(self.gap.is_none().then_some(self.line))
    }

    /// Goes to offset `end` or the start of line `line`, whichever comes first.
    fn advance(&mut self, end: u64, line: u64) -> io::Result<()> {
        let newline = self.decoder.newline();
        while self.gap.is_none() && self.offset < end && self.line < line {
            let bytes = match self.decoder.bytes(self.offset..end.min(self.offset + BLOCK_BYTES))? {
                Found::Data(bytes) if bytes.is_empty() => break,
                Found::Data(bytes) => bytes,
                Found::Gap { until } => {
                    self.gap = Some(self.offset..until);
                    break;
                }
            };
            let units = || bytes.chunks_exact(newline.len());
            let count = match newline {
                [byte] => memchr_iter(*byte, &bytes).count(),
                _ => units().filter(|unit| *unit == newline).count(),
            } as u64;
            let lines = count.min(line - self.line);
            self.line += lines;
            let mut newlines = units().enumerate().filter(|(_, unit)| *unit == newline);
            let arrival = (self.line == line).then(|| newlines.nth(lines as usize - 1)).flatten();
            self.offset +=
                arrival.map_or(bytes.len(), |(index, _)| (index + 1) * newline.len()) as u64;
        }
        Ok(())
    }
}
