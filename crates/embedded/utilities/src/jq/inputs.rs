//! The values that a program runs on. Each file is read whole, when its first value is wanted.

use std::vec;

use super::value::Value;
use super::{escape, json, read};
use crate::context::{Cx, Stop, show};

pub struct Inputs<'a> {
    cx: Cx<'a>,
    files: vec::IntoIter<&'a [u8]>,
    is_raw: bool,
    slurps: bool,
    has_slurped: bool,
    current: Option<File>,
    pub missed_a_file: bool,
}

struct File {
    name: String,
    text: String,
    /// How many bytes have become values.
    used: usize,
    /// A byte of the text, and how many line ends come before it. This spares counting from the start each time.
    counted: (usize, usize),
}

impl<'a> Inputs<'a> {
    pub fn new(cx: Cx<'a>, files: Vec<&'a [u8]>, is_raw: bool, slurps: bool) -> Self {
        let files = if files.is_empty() { vec![&b"-"[..]] } else { files }.into_iter();
        Self { cx, files, is_raw, slurps, has_slurped: false, current: None, missed_a_file: false }
    }

    /// The file's name, and the lines that jq would have read: it reads to the end of the line on which a value ends.
    pub fn place(&mut self) -> Option<(String, usize)> {
        let File { name, text, used, counted: (from, lines) } = self.current.as_mut()?;
        let (before, after) = text.as_bytes().split_at(used.saturating_sub(1));
        *lines += memchr::memchr_iter(b'\n', &before[*from..]).count();
        *from = before.len();
        Some((name.clone(), *lines + usize::from(memchr::memchr(b'\n', after).is_some())))
    }

    fn open_next(&mut self) -> Option<&mut File> {
        loop {
            let name = self.files.next()?;
            match read(self.cx, name) {
                Ok(text) => {
                    let name = if name == b"-" { "<stdin>".into() } else { show(name).into() };
                    let has_mark = !self.is_raw && text.starts_with('\u{feff}');
                    let used = if has_mark { '\u{feff}'.len_utf8() } else { 0 };
                    return Some(self.current.insert(File { name, text, used, counted: (0, 0) }));
                }
                Err(Stop::Exit(_)) => self.missed_a_file = true,
                Err(stop) => escape::leave(stop),
            }
        }
    }

    fn next_value(&mut self) -> Option<Result<Value, String>> {
        loop {
            let next = if self.is_raw { File::next_line } else { File::next_json };
            if let Some(value) = self.current.as_mut().and_then(next) {
                return Some(value);
            }
            self.open_next()?;
        }
    }

    fn slurp(&mut self) -> Result<Value, String> {
        if !self.is_raw {
            return std::iter::from_fn(|| self.next_value()).collect();
        }
        let mut all = String::new();
        while let Some(file) = self.open_next() {
            all += &file.text;
            file.used = file.text.len();
        }
        Ok(all.into())
    }
}

impl Iterator for Inputs<'_> {
    type Item = Result<Value, String>;

    fn next(&mut self) -> Option<Self::Item> {
        if !self.slurps {
            return self.next_value();
        }
        (!std::mem::replace(&mut self.has_slurped, true)).then(|| self.slurp())
    }
}

impl File {
    fn next_line(&mut self) -> Option<Result<Value, String>> {
        let line = self.text[self.used..].split_inclusive('\n').next()?;
        self.used += line.len();
        Some(Ok(line.strip_suffix('\n').unwrap_or(line).into()))
    }

    fn next_json(&mut self) -> Option<Result<Value, String>> {
        json::parse_next(&self.text, &mut self.used)
    }
}
