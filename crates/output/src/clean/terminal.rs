//! A terminal of one line. Unlike a full emulator it knows the offset of each character and where
//! an unfinished escape sequence began, and no sequence can swallow more than its own line.

use std::collections::VecDeque;

use crate::text::Text;

/// A line this wide is not being redrawn, and is passed on in pieces.
pub const MAX_COLUMNS: usize = 16 << 10;
/// What follows this many bytes of one escape sequence is text again.
const LONGEST_ESCAPE: u64 = 64 << 10;

#[derive(Clone, Copy)]
enum Sequence {
    Introduced,
    Intermediate,
    Control {
        parameter: usize,
    },
    /// A title, link or picture. The `ESC \` that may end it is a sequence of its own.
    String,
}

#[derive(Default)]
pub struct Terminal {
    cells: VecDeque<(char, u64)>,
    cursor: usize,
    /// The offset of the line's first byte: reading from there draws the whole line again.
    line_start: Option<u64>,
    /// The unfinished escape sequence and its offset.
    escape: Option<(Sequence, u64)>,
}

impl Terminal {
    pub fn is_idle(&self) -> bool {
        self.line_start.is_none()
    }

    pub fn feed(&mut self, character: char, offset: u64, out: &mut Text) {
        self.line_start.get_or_insert(offset);
        if let Some((sequence, start)) = self.escape.take()
            && offset - start < LONGEST_ESCAPE
            && self.continue_escape(sequence, start, character)
        {
            return;
        }
        match character {
            '\x1b' => self.escape = Some((Sequence::Introduced, offset)),
            '\r' => self.cursor = 0,
            '\x08' => self.cursor = self.cursor.saturating_sub(1),
            '\n' => {
                self.flush(out);
                out.push_char('\n', offset);
            }
            // Shown unless it would cover text: some terminals get a NUL after each CR.
            '\0' if self.cursor >= self.cells.len() => self.print('␀', offset, out),
            _ if character.is_control() && character != '\t' => {}
            _ => self.print(character, offset, out),
        }
    }

    /// Passes on the line as it looks now. Gives the offset of an unfinished escape sequence.
    pub fn flush(&mut self, out: &mut Text) -> Option<u64> {
        let mut line_start = self.line_start.take();
        for (character, offset) in self.cells.drain(..) {
            out.push_char(character, line_start.take().unwrap_or(offset));
        }
        self.cursor = 0;
        self.escape.take().map(|(_, start)| start)
    }

    fn print(&mut self, character: char, offset: u64, out: &mut Text) {
        // A jump past the end of the line shows as one space, however far it went.
        if self.cursor > self.cells.len() {
            self.cells.push_back((' ', offset));
            self.cursor = self.cells.len();
        }
        match self.cells.get_mut(self.cursor) {
            Some(cell) => *cell = (character, offset),
            None => self.cells.push_back((character, offset)),
        }
        self.cursor += 1;
        if self.cells.len() >= MAX_COLUMNS {
            self.flush(out);
        }
    }

    /// Tells whether `character` is part of the sequence.
    fn continue_escape(&mut self, sequence: Sequence, start: u64, character: char) -> bool {
        let next = match (sequence, character) {
            (_, '\n' | '\x1b') => return false,
            (Sequence::String, '\x07') => None,
            (Sequence::String, _) => Some(sequence),
            (Sequence::Introduced, '[') => Some(Sequence::Control { parameter: 0 }),
            (Sequence::Introduced, ']' | 'P' | 'X' | '^' | '_') => Some(Sequence::String),
            (Sequence::Introduced | Sequence::Intermediate, ' '..='/') => {
                Some(Sequence::Intermediate)
            }
            (Sequence::Introduced | Sequence::Intermediate, '0'..='~') => None,
            (Sequence::Control { parameter }, '0'..='9') => {
                let parameter = parameter * 10 + usize::from(character as u8 - b'0');
                Some(Sequence::Control { parameter: parameter.min(MAX_COLUMNS) })
            }
            (Sequence::Control { .. }, ' '..='?') => Some(sequence),
            (Sequence::Control { parameter }, '@'..='~') => {
                self.control(character, parameter);
                None
            }
            _ => return false,
        };
        self.escape = next.map(|sequence| (sequence, start));
        true
    }

    fn control(&mut self, command: char, parameter: usize) {
        match (command, parameter) {
            ('K' | 'J', 0) => self.cells.truncate(self.cursor),
            ('K', 1) => {
                self.cells.drain(..self.cells.len().min(self.cursor + 1));
                self.cursor = 0;
            }
            ('K', 2) => {
                self.cells.clear();
                self.cursor = 0;
            }
            ('G', column) => self.cursor = column.saturating_sub(1),
            ('C', count) => self.cursor = (self.cursor + count.max(1)).min(MAX_COLUMNS),
            ('D', count) => self.cursor = self.cursor.saturating_sub(count.max(1)),
            _ => {}
        }
    }
}
