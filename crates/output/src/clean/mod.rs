//! The `clean` mode: decoded text as a person would have seen it.

mod binary;
mod terminal;

use crate::text::{Run, Text};
use binary::BinaryFilter;
use terminal::{MAX_COLUMNS, Terminal};

#[derive(Default)]
pub struct Cleaner {
    binary: BinaryFilter,
    terminal: Terminal,
}

impl Cleaner {
    /// Adds the lines that `decoded` completes to `out`.
    pub fn feed(&mut self, decoded: &Text, out: &mut Text) {
        for Run { text: mut run, mut offset, .. } in decoded.runs() {
            while !run.is_empty() {
                let length = self.feed_some(run, offset, out);
                (run, offset) = (&run[length..], offset + length as u64);
            }
        }
    }

    /// Adds the unfinished line, which runs to offset `end`. If an escape sequence is unfinished
    /// too, gives its offset.
    pub fn flush(&mut self, end: u64, out: &mut Text) -> Option<u64> {
        self.binary.flush(end, &mut self.terminal, out);
        self.terminal.flush(out)
    }

    fn feed_some(&mut self, run: &str, offset: u64, out: &mut Text) -> usize {
        if self.binary.is_idle() && self.terminal.is_idle() {
            let plain = &run[..run.bytes().position(may_need_cleaning).unwrap_or(run.len())];
            let settled = match plain.rfind('\n') {
                Some(index) => index + 1,
                None if plain.len() >= MAX_COLUMNS => plain.len(),
                None => 0,
            };
            if settled > 0 {
                out.push_verbatim(&run[..settled], offset);
                return settled;
            }
        }
        let Some(character) = run.chars().next() else { return 0 };
        // Zeros come by the megabyte, and the first and last of a row say it all.
        let length = match character {
            '\0' => (run.bytes().take_while(|&byte| byte == 0).count() - 1).max(1),
            _ => character.len_utf8(),
        };
        self.binary.feed(character, offset, &mut self.terminal, out);
        length
    }
}

/// Controls, and the first bytes of the C1 controls and of U+FFFD.
fn may_need_cleaning(byte: u8) -> bool {
    matches!(byte, 0..=0x08 | 0x0b..=0x1f | 0x7f | 0xc2 | 0xef)
}
