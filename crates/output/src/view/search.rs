//! Listing the lines that match a pattern.

use std::io;
use std::ops::{ControlFlow, Range};

use regex::Regex;
use runward_protocol::OutputMatches;

use super::lines::LineCounter;
use super::pattern::{Fragment, OVERLAP, Pattern};
use super::reader::{Reader, Step};
use super::{Page, View};
use crate::store::Log;
use crate::text::{Text, gap_note};

/// A longer line is searched in overlapping pieces.
const LONGEST_HELD: usize = 256 << 10;
/// Of a longer line, only the part around the match is shown.
const LONGEST_SHOWN: usize = 1024;
const ELLIPSIS: &str = "…";

/// The matching lines from `offset` on, each as `LINE_NUMBER:text`. After a gap, where numbers are
/// unknown, each is `line ? at offset N:text`.
pub fn search(log: &Log, pattern: &Regex, offset: u64, view: View) -> io::Result<Page> {
    list(log, pattern, offset, view, &mut Vec::new())
}

/// Where the matches are that [`search`] would list.
pub fn locate(log: &Log, pattern: &Regex, offset: u64, view: View) -> io::Result<OutputMatches> {
    let mut offsets = Vec::new();
    let Page { next_offset, truncated, .. } = list(log, pattern, offset, view, &mut offsets)?;
    Ok(OutputMatches { offsets, next_offset, truncated })
}

fn list(
    log: &Log,
    pattern: &Regex,
    offset: u64,
    view: View,
    offsets: &mut Vec<u64>,
) -> io::Result<Page> {
    let decoder = view.decoder(log)?;
    let mut reader = Reader::new(&decoder, offset..log.total(), view);
    let mut search = Search {
        pattern: Pattern::new(pattern),
        counter: LineCounter::new(&decoder),
        content: String::new(),
        offsets,
        max_bytes: view.max_bytes,
        line: Line::Fresh,
    };
    let mut text = Text::default();
    loop {
        let step = reader.step(&mut text)?;
        let (length, open) = match (&step, text.as_str().rfind('\n')) {
            (Step::Read { .. }, Some(newline)) => (newline + 1, false),
            (Step::Read { .. }, None) if text.len() < LONGEST_HELD => continue,
            (Step::Read { .. }, None) => (text.len(), true),
            (Step::Gap(_) | Step::End, _) => (text.len(), false),
        };
        if let ControlFlow::Break(next_offset) = search.look(&text, length, open)? {
            return Ok(Page { content: search.content, next_offset, truncated: true });
        }
        match step {
            Step::Read { .. } if open => text.remove_before(text.floor(length - OVERLAP)),
            Step::Read { .. } => text.remove_before(length),
            Step::Gap(gap) => {
                if !search.add(&gap_note(&gap)) {
                    return Ok(Page {
                        content: search.content,
                        next_offset: gap.start,
                        truncated: true,
                    });
                }
                text.clear();
                search.line = Line::Fresh;
            }
            Step::End => {
                // A line that is still being written may match once there is more of it.
                let may_match_later = !view.finished && search.line == Line::Continued;
                let last_line = text.as_str().rfind('\n').map_or(0, |newline| newline + 1);
                let revisit = text.offset_at(last_line).filter(|_| may_match_later);
                let next_offset = revisit.unwrap_or(reader.offset());
                return Ok(Page { content: search.content, next_offset, truncated: false });
            }
        }
    }
}

/// How the text looked at so far ends.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    Fresh,
    Continued,
    /// Inside a line that is already on the list.
    Listed,
}

struct Search<'a> {
    pattern: Pattern<'a>,
    counter: LineCounter<'a>,
    content: String,
    /// Of each match in `content`.
    offsets: &'a mut Vec<u64>,
    max_bytes: usize,
    line: Line,
}

impl Search<'_> {
    /// Lists the matches in the first `length` bytes. Breaks with the offset of the first line for
    /// which there is no room.
    fn look(&mut self, text: &Text, length: usize, open: bool) -> io::Result<ControlFlow<u64>> {
        let block =
            Fragment { text: &text.as_str()[..length], continued: self.line != Line::Fresh, open };
        let last_line = block.text.rfind('\n').map_or(0, |newline| newline + 1);
        let mut listed = (self.line == Line::Listed).then_some(0);
        for (position, line, found) in self.pattern.matching_lines(block) {
            if listed == Some(position) {
                continue;
            }
            let line_offset = text.offset_at(position).unwrap_or_default();
            let match_offset = text.offset_at(position + found.start).unwrap_or(line_offset);
            let label = match self.counter.line_at(match_offset)? {
                Some(number) => format!("{number}:"),
                None => format!("line ? at offset {line_offset}:"),
            };
            let room = self.max_bytes.saturating_sub(label.len() + 1).min(LONGEST_SHOWN);
            let entry = format!("{label}{}\n", around(line, found, room));
            if self.content.len() + entry.len() > self.max_bytes {
                return Ok(ControlFlow::Break(line_offset));
            }
            self.content += &entry;
            self.offsets.push(match_offset);
            listed = Some(position);
        }
        self.line = match listed {
            _ if last_line == length => Line::Fresh,
            Some(position) if position == last_line => Line::Listed,
            _ => Line::Continued,
        };
        Ok(ControlFlow::Continue(()))
    }

    fn add(&mut self, entry: &str) -> bool {
        let fits = self.content.len() + entry.len() <= self.max_bytes;
        if fits {
            self.content += entry;
        }
        fits
    }
}

/// The line, or as much of it around the match as fits in `room`.
fn around(line: Fragment, found: Range<usize>, room: usize) -> String {
    let text = line.text;
    if text.len() <= room && !line.continued {
        return text.to_owned();
    }
    let width = room.saturating_sub(2 * ELLIPSIS.len());
    let centred = found.start.saturating_sub(width.saturating_sub(found.len()) / 2);
    let start = text.ceil_char_boundary(centred.min(text.len().saturating_sub(width)));
    let end = text.floor_char_boundary(start + width);
    let before = if start > 0 || line.continued { ELLIPSIS } else { "" };
    let after = if end < text.len() || line.open { ELLIPSIS } else { "" };
    format!("{before}{}{after}", &text[start..end])
}
