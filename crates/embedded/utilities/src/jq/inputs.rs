//! The values that a program runs on. Each file is read whole, when its first value is wanted.

use std::mem::replace;

use memchr::memchr_iter;

use super::escape::{leave, refuse};
use super::json::{self, Parsed};
use crate::context::{Cx, Stop, show};

#[derive(Default)]
pub struct Inputs<'a> {
    /// The last is read first.
    pub files: Vec<&'a [u8]>,
    pub is_raw: bool,
    pub slurps: bool,
    pub name: Option<String>,
    pub text: String,
    pub keys: json::Keys,
    /// How many bytes have become values.
    pub used: usize,
    /// A byte of the text, and how many of its file's line ends come before it. This spares counting from the start.
    pub counted: (usize, usize),
    pub has_had_text: bool,
    pub missed_a_file: bool,
    pub has_slurped: bool,
    pub has_failed: bool,
}

impl Inputs<'_> {
    /// The lines that jq would have read: it reads to the end of the line on which a value ends.
    pub fn line(&mut self) -> usize {
        let (from, lines) = self.counted;
        let (before, after) = self.text.as_bytes().split_at(self.used.saturating_sub(1).max(from));
        self.counted = (before.len(), lines + memchr_iter(b'\n', &before[from..]).count());
        self.counted.1 + memchr_iter(b'\n', after).take(1).count()
    }

    /// As in jq, the files are one stream, so what is left of one goes before the next.
    fn open_next(&mut self, cx: Cx<'_>) -> Option<()> {
        let name = self.files.pop()?;
        let text = super::read(cx, name).unwrap_or_else(|stop| {
            self.missed_a_file = if let Stop::Exit(_) = stop { true } else { leave(stop) };
            String::new()
        });
        let has_mark = !self.is_raw && !self.has_had_text && text.starts_with('\u{feff}');
        self.has_had_text |= !text.is_empty();
        let left = replace(&mut self.text, text).split_off(self.used);
        self.text.insert_str(0, &left);
        (self.used, self.counted) = (if has_mark { 3 } else { 0 }, (left.len(), 0));
        self.name = Some(if name == b"-" { "<stdin>".into() } else { show(name).into() });
        Some(())
    }

    fn next_value(&mut self, cx: Cx<'_>) -> Option<Parsed> {
        loop {
            let (start, rest) = (self.used, &self.text[self.used..]);
            let value = if self.is_raw {
                let line = rest.split_inclusive('\n').next();
                self.used += line.map_or(0, str::len);
                line.map(|line| Ok(line.strip_suffix('\n').unwrap_or(line).into()))
            } else {
                json::parse_next(&self.text, &mut self.used, &mut self.keys)
            };
            let is_whole = match &value {
                Some(_) if self.files.is_empty() || self.used < self.text.len() => true,
                Some(_) if self.is_raw => rest.ends_with('\n'),
                value => matches!(value, Some(Ok(value)) if value.is_allocated()),
            };
            if is_whole {
                self.has_failed |= matches!(value, Some(Err(_)));
                // jq may have opened the next file by then.
                if self.has_failed && !self.files.is_empty() && !self.text.ends_with('\n') {
                    refuse("input that is not JSON and has no last newline, before another file");
                }
                return value;
            }
            self.used = start;
            self.open_next(cx)?;
        }
    }

    pub fn next(&mut self, cx: Cx<'_>) -> Option<Parsed> {
        match (self.slurps, self.is_raw) {
            _ if self.has_failed => refuse("reading on after input that is not JSON"),
            (false, _) => self.next_value(cx),
            _ if replace(&mut self.has_slurped, true) => None,
            (true, false) => Some(std::iter::from_fn(|| self.next_value(cx)).collect()),
            (true, true) => {
                while self.open_next(cx).is_some() {}
                self.used = self.text.len();
                Some(Ok(self.text.as_str().into()))
            }
        }
    }
}
