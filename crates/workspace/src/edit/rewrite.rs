//! Builds a file's new bytes from runs of its old lines and new text.

use std::collections::HashSet;

use runward_protocol::{Error, ErrorKind, Result};

use crate::encoding::{Encoding, runs};
use crate::failure::bad_path;
use crate::text::{BOM, Lines, narrow, widen};

/// Runs `edit` on the text of `bytes`, and restores their encoding and BOM. With `bom_is_text`, a UTF-8 BOM is the
/// first character of the first line, as it is for git.
pub(super) fn rewrite(
    bytes: &[u8],
    path: &str,
    bom_is_text: bool,
    edit: impl FnOnce(&mut Rewrite) -> Result<()>,
) -> Result<Vec<u8>> {
    let text = narrow(bytes)
        .ok_or_else(|| bad_path(path, "begins like UTF-16 but is not valid UTF-16"))?;
    let bom = if !bom_is_text && text.starts_with(BOM.as_bytes()) { BOM.len() } else { 0 };
    let lines = Lines::new(&text[bom..]);
    let mut out = Vec::with_capacity(text.len() + 4096);
    out.extend_from_slice(&text[..bom]);
    let mut rewrite = Rewrite {
        lines: &lines,
        path,
        out,
        bom,
        next: 0,
        encoding: (bom > 0).then_some(Encoding::Utf8),
        carried: HashSet::new(),
    };
    edit(&mut rewrite)?;
    rewrite.keep_until(lines.len());
    Ok(widen(rewrite.out, bytes))
}

pub(super) struct Rewrite<'a> {
    pub lines: &'a Lines<'a>,
    path: &'a str,
    out: Vec<u8>,
    bom: usize,
    /// The first old line that is neither kept nor dropped yet.
    next: usize,
    /// Found when first needed.
    encoding: Option<Encoding>,
    /// The runs beyond ASCII in the lines just dropped that are not UTF-8.
    carried: HashSet<Vec<u8>>,
}

impl Rewrite<'_> {
    pub fn keep_until(&mut self, line: usize) {
        if line > self.next {
            self.end_open_line();
            self.out.extend_from_slice(self.lines.span(self.next..line));
            self.next = line;
            self.carried = HashSet::new();
        }
    }

    pub fn drop_lines(&mut self, count: usize) {
        for line in (self.next..self.next + count).map(|line| self.lines.span(line..line + 1)) {
            if str::from_utf8(line).is_err() {
                self.carried.extend(runs(line).filter(|run| !run.is_ascii()).map(Vec::from));
            }
        }
        self.next += count;
    }

    pub fn add(&mut self, text: &str, ending: &str) -> Result<()> {
        self.end_open_line();
        let follows_bom = self.bom > 0 && self.out.len() == self.bom;
        let text = text.strip_prefix(BOM).filter(|_| follows_bom).unwrap_or(text);
        if !text.is_ascii() {
            let encoding = self.encoding.get_or_insert_with(|| Encoding::of(self.lines.bytes));
            encoding.encode(text, &self.carried, &mut self.out).map_err(|cause| {
                Error::new(
                    ErrorKind::InvalidArguments,
                    format!("{}: is not UTF-8, and {cause}", self.path),
                    "Convert the file to UTF-8 first, for example with `iconv`.",
                )
            })?;
        } else {
            self.out.extend_from_slice(text.as_bytes());
        }
        self.out.extend_from_slice(ending.as_bytes());
        Ok(())
    }

    /// A line that was the last, and had no line end, needs one when another follows.
    fn end_open_line(&mut self) {
        if self.out.len() > self.bom && !self.out.ends_with(b"\n") {
            self.out.extend_from_slice(self.lines.ending_near(self.next).as_bytes());
        }
    }
}
