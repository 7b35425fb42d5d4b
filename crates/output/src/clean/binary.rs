//! Finds binary data by a running score, which junk raises and text lowers. A stretch whose score
//! reaches `BINARY` is replaced as far as its highest point, so the text after it stays.

use super::terminal::Terminal;
use crate::text::{Text, byte_count};

const BINARY: i64 = 64;
/// Binary data has ended when its score has fallen this far...
const FALL: i64 = 256;
/// ...or at a whole line of this much ASCII, which chance hardly ever produces.
const TEXT_LINE: usize = 12;
/// Junk this soon after binary data, on the same line, is part of it whatever the score.
const STRAGGLER: usize = 8;
/// A stretch that stays in doubt for this many characters is text.
const LONGEST_DOUBT: usize = 4096;

fn weight(character: char) -> i64 {
    match character {
        '\0' => BINARY,
        // Also found in text: undecoded accents, and field separators.
        char::REPLACEMENT_CHARACTER | '\x01' | '\x1c'..='\x1f' => 2,
        '\x02'..='\x06' | '\x10'..='\x1a' | '\x7f' => 16,
        _ => -1,
    }
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Doubt {
        score: i64,
    },
    Binary {
        start: u64,
        fall: i64,
        ascii_line: Option<usize>,
    },
}

#[derive(Default)]
pub struct BinaryFilter {
    state: State,
    /// Characters, with their offsets, that may yet turn out to be binary data.
    pending: Vec<(char, u64)>,
}

impl BinaryFilter {
    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Text)
    }

    pub fn feed(&mut self, character: char, offset: u64, terminal: &mut Terminal, out: &mut Text) {
        let weight = weight(character);
        if self.is_idle() && weight < 0 {
            return terminal.feed(character, offset, out);
        }
        self.pending.push((character, offset));
        let next = match self.state {
            State::Text => self.weigh_doubt(weight),
            State::Doubt { score } => self.weigh_doubt(score + weight),
            State::Binary { start, fall, ascii_line } => {
                self.extend_binary(start, fall - weight, ascii_line, character)
            }
        };
        match next {
            Some(state) => self.state = state,
            None => self.flush(offset, terminal, out),
        }
    }

    /// Settles what is pending, which runs to offset `end`, as text.
    pub fn flush(&mut self, end: u64, terminal: &mut Terminal, out: &mut Text) {
        if let State::Binary { start, .. } = std::mem::take(&mut self.state) {
            let end = self.pending.first().map_or(end, |&(_, offset)| offset);
            terminal.flush(out);
            out.push_whole(&format!("[{} of binary data]", byte_count(end - start)), start);
        }
        for (character, offset) in self.pending.drain(..) {
            terminal.feed(character, offset, out);
        }
    }

    fn weigh_doubt(&mut self, score: i64) -> Option<State> {
        if score >= BINARY {
            return Some(self.absorb(self.pending[0].1));
        }
        (score > 0 && self.pending.len() < LONGEST_DOUBT).then_some(State::Doubt { score })
    }

    fn extend_binary(
        &mut self,
        start: u64,
        fall: i64,
        ascii_line: Option<usize>,
        character: char,
    ) -> Option<State> {
        let is_straggler = weight(character) > 0
            && self.pending.len() <= STRAGGLER
            && self.pending.iter().all(|&(pending, _)| pending != '\n');
        if fall <= 0 || is_straggler {
            return Some(self.absorb(start));
        }
        let ascii_line = match character {
            '\n' if ascii_line >= Some(TEXT_LINE) => return None,
            '\n' => Some(0),
            ' '..='~' | '\t' | '\r' | '\x1b' => ascii_line.map(|length| length + 1),
            _ => None,
        };
        (fall < FALL && self.pending.len() < LONGEST_DOUBT).then_some(State::Binary {
            start,
            fall,
            ascii_line,
        })
    }

    fn absorb(&mut self, start: u64) -> State {
        self.pending.clear();
        State::Binary { start, fall: 0, ascii_line: None }
    }
}
