//! The values that a program runs on. As in jq, the files are one stream, so a line or a number can span two.

use std::cell::{Cell, RefCell};
use std::vec;

use super::escape::{leave, refuse};
use super::json::{Parsed, Reader, Source};
use crate::context::{Cx, reason, show};
use crate::streams::Input;

/// What a running program can reach outside itself.
pub struct Host<'a> {
    pub cx: Cx<'a>,
    reader: RefCell<Reader<Files<'a>>>,
    is_raw: bool,
    slurps: bool,
    has_slurped: Cell<bool>,
    has_failed: Cell<bool>,
}

struct Files<'a> {
    cx: Cx<'a>,
    names: vec::IntoIter<&'a [u8]>,
    input: Option<Input<'a>>,
    name: Option<String>,
    /// How many line ends have been read from this file.
    lines: usize,
    drops_mark: bool,
    missed_one: bool,
}

fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

impl Source for Files<'_> {
    fn append_to(&mut self, text: &mut String) -> bool {
        loop {
            if let Some(input) = &mut self.input
                && let Some(block) = input.block(b'\n').unwrap_or_else(|error| leave(error.into()))
            {
                let block =
                    str::from_utf8(block).unwrap_or_else(|_| refuse("data that is not UTF-8"));
                let drops_mark = std::mem::take(&mut self.drops_mark);
                *text += block.strip_prefix('\u{feff}').filter(|_| drops_mark).unwrap_or(block);
                self.lines += count_lines(block);
                return true;
            }
            self.input = None;
            let Some(name) = self.names.next() else { return false };
            (self.name, self.lines) =
                (Some(if name == b"-" { "<stdin>".into() } else { show(name).into() }), 0);
            match Input::open(self.cx, name) {
                Ok(input) => self.input = Some(input),
                Err(error) => {
                    let (name, reason) = (show(name), reason(&error));
                    self.cx.warn(format_args!("error: Could not open file {name}: {reason}"));
                    self.missed_one = true;
                }
            }
        }
    }
}

impl<'a> Host<'a> {
    pub fn new(cx: Cx<'a>, names: Vec<&'a [u8]>, is_raw: bool, slurps: bool) -> Self {
        let names = if names.is_empty() { vec![&b"-"[..]] } else { names }.into_iter();
        let (input, name, drops_mark) = (None, None, !is_raw);
        let files = Files { cx, names, input, name, lines: 0, drops_mark, missed_one: false };
        let (has_slurped, has_failed) = Default::default();
        Self { cx, reader: Reader::new(files).into(), is_raw, slurps, has_slurped, has_failed }
    }

    pub fn next_input(&self) -> Option<Parsed> {
        let mut reader = self.reader.borrow_mut();
        let input = match (self.is_raw, self.slurps) {
            _ if self.has_failed.get() => refuse("reading on after input that is not JSON"),
            (_, true) if self.has_slurped.replace(true) => return None,
            (true, true) => Ok(reader.raw(None).unwrap_or_else(|| "".into())),
            (true, false) => Ok(reader.raw(Some(b'\n'))?),
            (false, true) => reader.by_ref().collect(),
            (false, false) => reader.next()?,
        };
        self.has_failed.set(input.is_err());
        let line = |reader: &Reader<Files<'_>>| {
            reader.source.lines.saturating_sub(count_lines(reader.unread())) + 1
        };
        Some(input.map_err(|problem| format!("{problem} at line {}", line(&reader))))
    }

    pub fn missed_a_file(&self) -> bool {
        self.reader.borrow().source.missed_one
    }

    pub fn file_name(&self) -> Option<String> {
        self.reader.borrow().source.name.clone()
    }

    /// The lines that jq would have read: it reads to the end of the line on which a value ends.
    pub fn line(&self) -> usize {
        let reader = self.reader.borrow();
        let ahead = count_lines(reader.unread()).saturating_sub(usize::from(!self.is_raw));
        reader.source.lines.saturating_sub(ahead)
    }

    pub fn place(&self) -> String {
        self.file_name().map_or("<unknown>".into(), |name| format!("{name}:{}", self.line()))
    }
}
