//! grep: searching one input and printing what is found.

use std::collections::VecDeque;

use memchr::{memchr, memchr_iter, memrchr};

use crate::context::{Cx, Result, Stop, invalid, refuse_if, show};
use crate::options::Options;
use crate::pattern::Pattern;
use crate::streams::{Input, chomp};

/// GNU's first read. A NUL in it makes the whole file binary.
const SNIFFED_BYTES: usize = 96 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Lines,
    Count,
    NameIfAny,
    NameIfNone,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Binary {
    Mention,
    Skip,
    AsText,
}

pub struct Patterns {
    pub pattern: Pattern,
    /// With `-o` and `-w`, the same without the bounds of a word.
    pub unbounded: Option<Pattern>,
}

pub struct Scanner<'a> {
    pattern: Pattern,
    unbounded: Option<Pattern>,
    report: Report,
    binary: Binary,
    before: usize,
    after: usize,
    group_separator: Option<&'a [u8]>,
    most: u64,
    end: u8,
    invert: bool,
    only_matching: bool,
    numbers: bool,
    offsets: bool,
    nul_after_name: bool,
    printed_any: bool,
}

#[derive(Clone, Copy, Default)]
struct Position {
    line: usize,
    offset: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(
        options: &Options<'a>,
        Patterns { pattern, unbounded }: Patterns,
        report: Report,
        before: Option<usize>,
        after: Option<usize>,
    ) -> Result<Self> {
        let binary = match options.last(&["a", "I", "binary-files"]) {
            Some(("a", _) | (_, b"text")) => Binary::AsText,
            Some(("I", _) | (_, b"without-match")) => Binary::Skip,
            None | Some((_, b"binary")) => Binary::Mention,
            _ => return invalid("unknown binary-files type"),
        };
        let is_off = options.choice(&["group-separator", "no-group-separator"]).starts_with("no");
        let separates = before.or(after).is_some() && !is_off;
        let context = |count: Option<usize>| count.filter(|_| report == Report::Lines).unwrap_or(0);
        Ok(Self {
            pattern,
            unbounded,
            report,
            binary,
            before: context(before),
            after: context(after),
            group_separator: separates.then(|| options.value("group-separator").unwrap_or(b"--")),
            most: options.number::<i64>("m")?.map_or(u64::MAX, |most| most as u64),
            end: options.line_end(),
            invert: options.has("v"),
            only_matching: options.has("o"),
            numbers: options.has("n"),
            offsets: options.has("b"),
            nul_after_name: options.has("Z"),
            printed_any: false,
        })
    }

    /// Whether any line was selected.
    pub fn scan(
        &mut self,
        cx: Cx<'_>,
        input: &mut Input<'_>,
        name: &[u8],
        labelled: bool,
    ) -> Result<bool> {
        let label = labelled.then_some(name);
        let count = self.select(cx, input, name, label)?;
        match self.report {
            Report::Nothing if count > 0 => return Err(Stop::Exit(0)),
            Report::Count => {
                self.print_label(cx, label, b':')?;
                writeln!(cx, "{count}")?;
            }
            Report::NameIfAny | Report::NameIfNone
                if (count > 0) == (self.report == Report::NameIfAny) =>
            {
                self.print_label(cx, Some(name), b'\n')?
            }
            _ => {}
        }
        Ok(count > 0)
    }

    fn select(
        &mut self,
        cx: Cx<'_>,
        input: &mut Input<'_>,
        name: &[u8],
        label: Option<&[u8]>,
    ) -> Result<u64> {
        let end = self.end;
        let leaps = !self.invert && self.before == 0 && end == b'\n' && !self.pattern.backtracks();
        let counts_lines = self.numbers || self.group_separator.is_some();
        let checks_encoding = self.binary != Binary::AsText && cx.is_utf8();
        let (mut count, mut owed, mut last_printed) = (0, 0, None::<usize>);
        let heeds_nul = self.binary != Binary::AsText && end != 0;
        let mut has_nul = heeds_nul && memchr(0, input.peek(SNIFFED_BYTES)?).is_some();
        let mut withheld = false;
        let mut next = Position { line: 1, offset: 0 };
        let mut held = VecDeque::<(Position, Vec<u8>)>::new();
        let (mut read, mut selected_end) = (0, 0);
        'input: while (count < self.most || owed > 0)
            && let Some(mut block) = input.block(end)?
        {
            read += block.len();
            has_nul = has_nul || (heeds_nul && memchr(0, block).is_some());
            // Which lines GNU has printed by then depends on its buffers.
            refuse_if(has_nul && last_printed.is_some(), "a NUL after matching lines, without -a")?;
            let has_context = checks_encoding && self.before.max(self.after) > 0;
            refuse_if(
                has_context && !has_nul && str::from_utf8(block).is_err(),
                "context in text that is not UTF-8, without -a",
            )?;
            if has_nul && self.binary == Binary::Skip {
                return Ok(0);
            }
            // In a binary file a NUL ends a line too.
            let broken: Vec<u8>;
            if has_nul {
                broken = block.iter().map(|&byte| if byte == 0 { end } else { byte }).collect();
                block = &broken;
            }
            while !block.is_empty() && (count < self.most || owed > 0) {
                let leapt = leaps && owed == 0;
                if leapt {
                    let found = self.pattern.first_end(chomp(block, end))?;
                    let skip = found.map_or(block.len(), |at| {
                        memrchr(end, &block[..at]).map_or(0, |at| at + 1)
                    });
                    next.line +=
                        if counts_lines { memchr_iter(end, &block[..skip]).count() } else { 0 };
                    next.offset += skip;
                    block = &block[skip..];
                    if found.is_none() {
                        break;
                    }
                }
                let (raw, rest) =
                    block.split_at(memchr(end, block).map_or(block.len(), |at| at + 1));
                let (line, here) = (chomp(raw, end), next);
                (block, next) =
                    (rest, Position { line: here.line + 1, offset: here.offset + raw.len() });
                if count < self.most && (leapt || self.pattern.is_match(line)? != self.invert) {
                    (count, selected_end) = (count + 1, next.offset);
                    match self.report {
                        Report::Count => continue,
                        Report::Lines if !has_nul => {}
                        report => {
                            (withheld, self.printed_any) = (report == Report::Lines, true);
                            break 'input;
                        }
                    }
                    if checks_encoding && !self.only_matching && str::from_utf8(line).is_err() {
                        withheld = true;
                        continue;
                    }
                    if let Some(separator) = self.group_separator
                        && self.printed_any
                        && last_printed != Some(here.line - held.len() - 1)
                    {
                        cx.put_line(separator, b'\n')?;
                    }
                    while let Some((position, line)) = held.pop_front() {
                        self.print(cx, label, position, &line, b'-')?;
                    }
                    self.print(cx, label, here, line, b':')?;
                    (self.printed_any, last_printed, owed) = (true, Some(here.line), self.after);
                } else if owed > 0 {
                    self.print(cx, label, here, line, b'-')?;
                    (last_printed, owed) = (Some(here.line), owed - 1);
                } else if self.before > 0 {
                    if held.len() == self.before {
                        held.pop_front();
                    }
                    held.push_back((here, line.to_vec()));
                }
            }
        }
        if count == self.most {
            input.give_back(read - selected_end)?;
        }
        if withheld && self.binary == Binary::Mention {
            cx.warn(format_args!("{}: binary file matches", show(name)));
        }
        Ok(count)
    }

    fn print_label(&self, cx: Cx<'_>, label: Option<&[u8]>, mark: u8) -> Result {
        Ok(label.map_or(Ok(()), |label| {
            cx.put_line(label, if self.nul_after_name { 0 } else { mark })
        })?)
    }

    fn print(
        &self,
        cx: Cx<'_>,
        label: Option<&[u8]>,
        position: Position,
        line: &[u8],
        mark: u8,
    ) -> Result {
        let print_part = |start: usize, part: &[u8]| -> Result {
            self.print_label(cx, label, mark)?;
            if self.numbers {
                write!(cx, "{}{}", position.line, char::from(mark))?;
            }
            if self.offsets {
                write!(cx, "{}{}", position.offset + start, char::from(mark))?;
            }
            Ok(cx.put_line(part, self.end)?)
        };
        if !self.only_matching {
            return print_part(0, line);
        }
        let mut from = 0;
        while (mark == b':') != self.invert
            && from < line.len()
            && let Some(found) = self.pattern.find(line, from)?
        {
            if let Some(unbounded) = &self.unbounded {
                // GNU tries shorter matches in a way of its own, and misses some.
                let is_cut = unbounded.find(line, found.start)? != Some(found.clone());
                refuse_if(is_cut, "-o and -w where the longest match is not a word")?;
            }
            from = found.end + usize::from(found.is_empty());
            if !found.is_empty() {
                print_part(found.start, &line[found])?;
            }
        }
        Ok(())
    }
}
