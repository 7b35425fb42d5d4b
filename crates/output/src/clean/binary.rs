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

/// Controls that text has no use for.
fn is_stray_control(character: char) -> bool {
    matches!(character, '\x02'..='\x06' | '\x10'..='\x1a' | '\x7f')
}

/// `recent` is the two characters before this one, the nearer last.
fn weight(character: char, recent: [char; 2]) -> i64 {
    match character {
        '\0' if recent[1] == '\0' || recent.into_iter().any(is_stray_control) => BINARY,
        // Also found in text: undecoded accents, and separators of fields and file names.
        char::REPLACEMENT_CHARACTER | '\0' | '\x01' | '\x1c'..='\x1f' => 2,
        _ if !is_stray_control(character) => -1,
        _ if recent.contains(&'\0') => BINARY,
        _ => 16,
    }
}

/// Junk, other than a NUL.
fn is_noise(character: char) -> bool {
    character != '\0' && weight(character, [' '; 2]) > 0
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Doubt {
        score: i64,
    },
    Binary(Stretch),
}

#[derive(Clone, Copy)]
struct Stretch {
    start: u64,
    fall: i64,
    ascii_line: Option<usize>,
    /// Without noise, a line between NULs is no accident, however short it is.
    has_noise: bool,
}

impl Stretch {
    fn at(start: u64) -> Self {
        Self { start, fall: 0, ascii_line: None, has_noise: false }
    }
}

#[derive(Default)]
pub struct BinaryFilter {
    state: State,
    /// Characters, with their offsets, that may yet turn out to be binary data.
    pending: Vec<(char, u64)>,
    recent: [char; 2],
}

impl BinaryFilter {
    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Text)
    }

    pub fn feed(&mut self, character: char, offset: u64, terminal: &mut Terminal, out: &mut Text) {
        if self.is_idle() {
            self.recent = [' '; 2];
        }
        let weight = weight(character, self.recent);
        if self.is_idle() && weight < 0 {
            return terminal.feed(character, offset, out);
        }
        self.recent = [self.recent[1], character];
        // Sure junk after this much text gets a note of its own, from the character before.
        if weight == BINARY
            && matches!(self.state, State::Binary(stretch) if stretch.fall > BINARY)
            && let Some((_, start)) = self.pending.pop()
        {
            self.flush(start, terminal, out);
            self.state = State::Binary(Stretch::at(start));
        }
        self.pending.push((character, offset));
        let next = match self.state {
            State::Text => self.weigh_doubt(weight),
            State::Doubt { score } => self.weigh_doubt(score + weight),
            State::Binary(stretch) => {
                self.extend_binary(Stretch { fall: stretch.fall - weight, ..stretch }, character)
            }
        };
        match next {
            Some(state) => self.state = state,
            None => self.flush(offset, terminal, out),
        }
    }

    /// Settles what is pending, which runs to offset `end`, as text.
    pub fn flush(&mut self, end: u64, terminal: &mut Terminal, out: &mut Text) {
        if let State::Binary(Stretch { start, .. }) = std::mem::take(&mut self.state) {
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
            return Some(self.absorb(Stretch::at(self.pending[0].1)));
        }
        (score > 0 && self.may_wait()).then_some(State::Doubt { score })
    }

    fn extend_binary(&mut self, stretch: Stretch, character: char) -> Option<State> {
        let is_straggler = is_noise(character)
            && self.pending.len() <= STRAGGLER
            && self.pending.iter().all(|&(pending, _)| pending != '\n');
        if stretch.fall <= 0 || is_straggler {
            return Some(self.absorb(stretch));
        }
        let text_line = if stretch.has_noise { TEXT_LINE } else { 1 };
        let ascii_line = match character {
            '\n' if stretch.ascii_line >= Some(text_line) => return None,
            '\n' => Some(0),
            ' '..='~' | '\t' | '\r' | '\x1b' | '\0' => stretch.ascii_line.map(|length| length + 1),
            _ => None,
        };
        (stretch.fall < FALL && self.may_wait())
            .then_some(State::Binary(Stretch { ascii_line, ..stretch }))
    }

    /// A NUL always waits for the next character, which tells whether it starts a run.
    fn may_wait(&self) -> bool {
        self.pending.len() < LONGEST_DOUBT || self.recent[1] == '\0'
    }

    fn absorb(&mut self, stretch: Stretch) -> State {
        let has_noise =
            stretch.has_noise || self.pending.iter().any(|&(pending, _)| is_noise(pending));
        self.pending.clear();
        State::Binary(Stretch { has_noise, ..Stretch::at(stretch.start) })
    }
}
