//! Text that remembers where in the log each character came from.

use std::ops::Range;

#[derive(Debug, Default)]
pub struct Text {
    string: String,
    marks: Vec<Mark>,
}

/// From `position` to the next mark, text and log advance byte for byte, unless it is `whole`.
#[derive(Clone, Copy, Debug)]
struct Mark {
    position: usize,
    offset: u64,
    /// Never cut, because no offset stands for its middle.
    whole: bool,
}

/// A piece of text that advances byte for byte with the log, unless it is `whole`.
pub struct Run<'a> {
    pub text: &'a str,
    pub offset: u64,
    pub whole: bool,
}

impl Mark {
    fn offset_at(self, position: usize) -> u64 {
        if self.whole { self.offset } else { self.offset + (position - self.position) as u64 }
    }
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.string
    }

    pub fn into_string(self) -> String {
        self.string
    }

    pub fn len(&self) -> usize {
        self.string.len()
    }

    pub fn clear(&mut self) {
        self.string.clear();
        self.marks.clear();
    }

    /// Adds text that the log holds byte for byte at `offset`.
    pub fn push_verbatim(&mut self, text: &str, offset: u64) {
        if !text.is_empty() {
            self.mark(offset);
            self.string.push_str(text);
        }
    }

    pub fn push_char(&mut self, character: char, offset: u64) {
        self.mark(offset);
        self.string.push(character);
    }

    /// Adds text, such as a note, that is shown entirely or not at all.
    pub fn push_whole(&mut self, text: &str, offset: u64) {
        self.marks.push(Mark { position: self.len(), offset, whole: true });
        self.string.push_str(text);
    }

    /// Adds a note, on a line of its own, that stands for bytes which are not on disk.
    pub fn push_gap(&mut self, gap: &Range<u64>) {
        let at_line_start = gap.start == 0 || self.string.ends_with('\n');
        let newline = if at_line_start { "" } else { "\n" };
        self.push_whole(&format!("{newline}{}", gap_note(gap)), gap.start);
    }

    fn mark(&mut self, offset: u64) {
        let position = self.len();
        if self.marks.last().is_none_or(|last| last.whole || last.offset_at(position) != offset) {
            self.marks.push(Mark { position, offset, whole: false });
        }
    }

    fn mark_index(&self, position: usize) -> usize {
        self.marks.partition_point(|mark| mark.position <= position) - 1
    }

    fn end_of_run(&self, index: usize) -> usize {
        self.marks.get(index + 1).map_or(self.len(), |next| next.position)
    }

    /// The log offset of the character at `position`, if there is one.
    pub fn offset_at(&self, position: usize) -> Option<u64> {
        (position < self.len()).then(|| self.marks[self.mark_index(position)].offset_at(position))
    }

    /// The last place to cut at or before `position`.
    pub fn floor(&self, position: usize) -> usize {
        if position >= self.len() {
            return self.len();
        }
        let mark = self.marks[self.mark_index(position)];
        if mark.whole { mark.position } else { self.string.floor_char_boundary(position) }
    }

    /// The first place to cut at or after `position`.
    pub fn ceil(&self, position: usize) -> usize {
        if position >= self.len() {
            return self.len();
        }
        let index = self.mark_index(position);
        if self.marks[index].whole && self.marks[index].position < position {
            self.end_of_run(index)
        } else {
            self.string.ceil_char_boundary(position)
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let run = |(index, mark): (usize, &Mark)| Run {
            text: &self.string[mark.position..self.end_of_run(index)],
            offset: mark.offset,
            whole: mark.whole,
        };
        self.marks.iter().enumerate().map(run)
    }

    pub fn remove_before(&mut self, position: usize) {
        let Some(offset) = self.offset_at(position) else { return self.clear() };
        self.marks.drain(..self.mark_index(position));
        self.marks[0].offset = offset;
        for mark in &mut self.marks {
            mark.position = mark.position.saturating_sub(position);
        }
        self.string.drain(..position);
    }
}

pub fn gap_note(gap: &Range<u64>) -> String {
    format!("[{} lost]\n", byte_count(gap.end - gap.start))
}

pub fn byte_count(count: u64) -> String {
    if count == 1 { "1 byte".to_owned() } else { format!("{count} bytes") }
}
