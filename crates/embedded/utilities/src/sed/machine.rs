//! Running a script over lines.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::rc::Rc;

use super::parse::{Action, Address, Command, Regex, Substitution};
use crate::context::{Cx, Result, Stop, invalid, reason, refuse_if, show};
use crate::format::{chars, escaped};
use crate::pattern::Pattern;
use crate::streams::{Input, Output, chomp};

/// Several files as one stream.
pub struct Lines<'a> {
    cx: Cx<'a>,
    names: VecDeque<&'a [u8]>,
    input: Option<Input<'a>>,
    name: &'a [u8],
    number: usize,
    /// Takes no more from a pipe on stdin than is used, so that a later command finds the rest.
    unbuffered: bool,
}

impl<'a> Lines<'a> {
    pub fn new(cx: Cx<'a>, names: &[&'a [u8]], unbuffered: bool) -> Self {
        Self {
            cx,
            names: names.iter().copied().collect(),
            input: None,
            name: b"-",
            number: 0,
            unbuffered,
        }
    }

    /// `peeks` is for a command that only asks whether more will come.
    fn at_end(&mut self, peeks: bool) -> Result<bool> {
        while self.input.as_mut().map_or(Ok(true), Input::at_end)? {
            let Some(name) = self.names.pop_front() else { return Ok(true) };
            let mut opened = Input::open(self.cx, name);
            if let Ok(input) = &mut opened
                && self.unbuffered
                && input.is_stdin()
                && input.metadata().is_none()
            {
                input.read_bytes = 1;
            }
            if let Err(error) = &opened {
                self.cx.warn(format_args!("can't read {}: {}", show(name), reason(error)));
                self.cx.status.set(2);
                if error.kind() == std::io::ErrorKind::IsADirectory {
                    return refuse_if(peeks, "a directory as input").and(Err(Stop::Exit(4)));
                }
            }
            (self.input, self.name) = (opened.ok(), name);
        }
        Ok(false)
    }

    /// Adds the next line to `space`.
    fn read(&mut self, space: &mut Space, end: u8) -> Result {
        if let Some(input) = &mut self.input
            && let Some(line) = input.raw_line(end)?
        {
            space.text.extend_from_slice(chomp(line, end));
            space.unterminated = line.last() != Some(&end);
            self.number += 1;
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Space {
    text: Vec<u8>,
    unterminated: bool,
}

impl Space {
    fn append(&mut self, other: &Self, separator: u8) {
        self.text.push(separator);
        self.text.extend_from_slice(&other.text);
        self.unterminated = other.unterminated;
    }
}

/// A last line without a terminator gets one only if more output follows.
pub struct Printer<'a> {
    pub output: Output<'a>,
    end: u8,
    owes_end: bool,
}

impl<'a> Printer<'a> {
    pub fn new(output: Output<'a>, end: u8) -> Self {
        Self { output, end, owes_end: false }
    }

    fn raw(&mut self, bytes: &[u8]) -> Result {
        if std::mem::take(&mut self.owes_end) {
            self.output.write_all(&[self.end])?;
        }
        Ok(self.output.write_all(bytes)?)
    }

    fn line(&mut self, text: &[u8], unterminated: bool) -> Result {
        self.raw(text)?;
        self.owes_end = unterminated;
        if unterminated { Ok(()) } else { self.raw(&[self.end]) }
    }

    /// `text` is empty or ends in a newline.
    fn text(&mut self, text: &[u8]) -> Result {
        text.strip_suffix(b"\n").map_or(Ok(()), |text| self.line(text, false))
    }

    fn space(&mut self, space: &Space) -> Result {
        self.line(&space.text, space.unterminated)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Range {
    Waiting,
    Since(usize),
    Closed,
}

enum Ending {
    Print,
    Delete,
    Restart,
    Quit { prints: bool, status: i32 },
}

pub struct Machine<'a> {
    cx: Cx<'a>,
    script: Rc<[Command]>,
    quiet: bool,
    end: u8,
    utf8: bool,
    space: Space,
    hold: Space,
    ranges: Vec<Range>,
    last_regex: Regex,
    replaced: bool,
    /// The `a` and `r` commands that wait for the end of the cycle.
    appended: Vec<usize>,
    files: HashMap<Vec<u8>, Printer<'a>>,
}

impl<'a> Machine<'a> {
    pub fn new(cx: Cx<'a>, script: Vec<Command>, quiet: bool, end: u8) -> Result<Self> {
        let mut files = HashMap::new();
        for command in &script {
            if let Action::File(b'w' | b'W', name)
            | Action::Substitute(Substitution { file: Some(name), .. }) = &command.action
            {
                let output = cx.check("couldn't open file", name, Output::open(cx, name, false));
                files.insert(name.clone(), Printer::new(output.ok_or(Stop::Exit(4))?, end));
            }
        }
        for command in &script {
            if let Action::File(b'r', name) = &command.action {
                let is_odd = name == b"-" || cx.is_dir(name) || files.contains_key(name);
                refuse_if(is_odd, "r with -, a directory, or a file that w writes")?;
            }
        }
        let (space, hold, ranges, appended) = Default::default();
        Ok(Self {
            cx,
            script: script.into(),
            quiet,
            end,
            utf8: cx.is_utf8(),
            space,
            hold,
            ranges,
            last_regex: None,
            replaced: false,
            appended,
            files,
        })
    }

    /// Returns the status that `q` or `Q` asked for.
    pub fn run(&mut self, mut lines: Lines<'a>, printer: &mut Printer<'_>) -> Result<Option<i32>> {
        let script = Rc::clone(&self.script);
        let initial = |command: &Command| match command.first {
            Some(Address::Line(0)) => Range::Since(0),
            _ => Range::Waiting,
        };
        self.ranges = script.iter().map(initial).collect();
        self.hold.text.clear();
        let mut ending = Ending::Print;
        while matches!(ending, Ending::Restart) || !lines.at_end(false)? {
            if !matches!(ending, Ending::Restart) {
                self.space.text.clear();
                lines.read(&mut self.space, self.end)?;
                self.replaced = false;
            }
            ending = self.cycle(&script, &mut lines, printer)?;
            if !self.quiet && matches!(ending, Ending::Print | Ending::Quit { prints: true, .. }) {
                printer.space(&self.space)?;
            }
            if !matches!(ending, Ending::Restart | Ending::Quit { prints: false, .. }) {
                self.print_appended(printer)?;
            }
            if let Ending::Quit { prints, status } = ending {
                if prints {
                    printer.raw(b"")?;
                }
                lines.input.as_mut().map_or(Ok(()), |input| input.give_back(0))?;
                return Ok(Some(status));
            }
        }
        Ok(None)
    }

    fn print_appended(&mut self, printer: &mut Printer<'_>) -> Result {
        for at in self.appended.drain(..) {
            match &self.script[at].action {
                Action::Text(_, text) => printer.raw(text)?,
                Action::File(_, name) => printer.raw(
                    &Input::open(self.cx, name)
                        .and_then(|mut input| input.all())
                        .unwrap_or_default(),
                )?,
                _ => {}
            }
        }
        Ok(())
    }

    fn resolve(&mut self, regex: &Regex) -> Result<Rc<Pattern>> {
        if regex.is_some() {
            self.last_regex.clone_from(regex);
        }
        self.last_regex.clone().map_or_else(|| invalid("no previous regular expression"), Ok)
    }

    fn is_at(&mut self, address: &Address, lines: &mut Lines<'a>) -> Result<bool> {
        match address {
            Address::Line(line) => Ok(lines.number == *line),
            Address::Last => lines.at_end(true),
            Address::Matching(regex) => self.resolve(regex)?.is_match(&self.space.text),
            Address::Step(first, step) => {
                Ok(lines.number >= *first && (lines.number - first).is_multiple_of(*step))
            }
            Address::Following(_) | Address::MultipleOf(_) => Ok(false),
        }
    }

    fn selects(&mut self, at: usize, command: &Command, lines: &mut Lines<'a>) -> Result<bool> {
        let Some(first) = &command.first else { return Ok(true) };
        let Some(last) = &command.last else { return self.is_at(first, lines) };
        let number = lines.number;
        let (start, is_new) = match (self.ranges[at], first) {
            (Range::Since(start), _) => (start, false),
            // The first line may have been passed over by `n` or `d`.
            (Range::Waiting, Address::Line(line)) if number >= *line => (number, true),
            (_, Address::Line(_)) => return Ok(false),
            _ if self.is_at(first, lines)? => (number, true),
            _ => return Ok(false),
        };
        let closes = match last {
            Address::Line(line) => number >= *line,
            Address::Following(count) => number >= start.saturating_add(*count),
            Address::MultipleOf(step) => *step == 0 || number / step > start / step,
            Address::Matching(_) if is_new => false,
            _ => self.is_at(last, lines)?,
        };
        self.ranges[at] = if closes { Range::Closed } else { Range::Since(start) };
        let is_start = is_new && !matches!(first, Address::Line(line) if *line != number);
        Ok(is_start || !matches!(last, Address::Line(line) if number > *line))
    }

    fn cycle(
        &mut self,
        script: &[Command],
        lines: &mut Lines<'a>,
        printer: &mut Printer<'_>,
    ) -> Result<Ending> {
        let mut next = 0;
        while let Some(command) = script.get(next) {
            (self.cx.heed_signals)();
            let at = next;
            next += 1;
            if self.selects(at, command, lines)? == command.negated {
                if let Action::Block(after) = command.action {
                    next = after;
                }
                continue;
            }
            match &command.action {
                Action::Block(_) => {}
                Action::Branch(letter, target) => {
                    if *letter == b'b' || std::mem::take(&mut self.replaced) == (*letter == b't') {
                        next = *target;
                    }
                }
                Action::Text(b'a', _) | Action::File(b'r', _) => self.appended.push(at),
                Action::Text(b'i', text) => printer.text(text)?,
                Action::Text(_, text) => {
                    if !matches!(self.ranges[at], Range::Since(_)) {
                        printer.text(text)?;
                    }
                    return Ok(Ending::Delete);
                }
                Action::File(letter, name) => self.write_file(name, *letter == b'W')?,
                Action::Numbered(b'l', width) => printer
                    .line(&unambiguous(&self.space.text, width.unwrap_or(70), self.end), false)?,
                Action::Numbered(letter, status) => {
                    let status = i32::from(status.unwrap_or(0) as u8);
                    return Ok(Ending::Quit { prints: *letter == b'q', status });
                }
                Action::Substitute(substitution) => self.substitute(substitution, printer)?,
                Action::Transliterate(map) => {
                    self.space.text = chars(&self.space.text, self.utf8)
                        .flat_map(|one| map.get(one).map_or(one, Vec::as_slice))
                        .copied()
                        .collect();
                }
                Action::Plain(letter) => {
                    if let Some(ending) = self.plain(*letter, lines, printer)? {
                        return Ok(ending);
                    }
                }
            }
        }
        Ok(Ending::Print)
    }

    fn first_break(&self) -> Option<usize> {
        memchr::memchr(self.end, &self.space.text)
    }

    fn plain(
        &mut self,
        letter: u8,
        lines: &mut Lines<'a>,
        printer: &mut Printer<'_>,
    ) -> Result<Option<Ending>> {
        match letter {
            b'=' => printer.line(lines.number.to_string().as_bytes(), false)?,
            b'F' => printer.line(lines.name, false)?,
            b'd' => return Ok(Some(Ending::Delete)),
            b'D' => {
                let Some(at) = self.first_break() else { return Ok(Some(Ending::Delete)) };
                self.space.text.drain(..=at);
                return Ok(Some(Ending::Restart));
            }
            b'g' => self.space.clone_from(&self.hold),
            b'h' => self.hold.clone_from(&self.space),
            b'G' => self.space.append(&self.hold, self.end),
            b'H' => self.hold.append(&self.space, self.end),
            b'x' => std::mem::swap(&mut self.space, &mut self.hold),
            b'n' | b'N' if lines.at_end(true)? => return Ok(Some(Ending::Print)),
            b'n' | b'N' => {
                if letter == b'n' && !self.quiet {
                    printer.space(&self.space)?;
                }
                if letter == b'n' {
                    self.space.text.clear()
                } else {
                    self.space.text.push(self.end)
                }
                self.print_appended(printer)?;
                lines.read(&mut self.space, self.end)?;
                self.replaced = false;
            }
            b'P' if let Some(at) = self.first_break() => {
                printer.line(&self.space.text[..at], false)?
            }
            b'p' | b'P' => printer.space(&self.space)?,
            _ => self.space.text.clear(),
        }
        Ok(None)
    }

    fn substitute(&mut self, command: &Substitution, printer: &mut Printer<'_>) -> Result {
        let regex = self.resolve(&command.regex)?;
        let (subject, replacement) = (&self.space.text, &command.replacement);
        let with_groups = replacement.highest_group() > 0;
        refuse_if(regex.group_count() < replacement.highest_group(), "a group that // lacks")?;
        let mut is_sound = true;
        let (count, text) =
            regex.replace(subject, command.which.clone(), with_groups, |groups, out| {
                is_sound &= replacement.expand(subject, groups, self.utf8, out)
            })?;
        refuse_if(!is_sound, "changing the case of text that is not ASCII without LC_ALL=C.UTF-8")?;
        if count == 0 {
            return Ok(());
        }
        (self.space.text, self.replaced) = (text, true);
        if command.prints {
            printer.space(&self.space)?;
        }
        command.file.as_ref().map_or(Ok(()), |name| self.write_file(name, false))
    }

    fn write_file(&mut self, name: &[u8], first_line_only: bool) -> Result {
        let early = self.first_break().filter(|_| first_line_only);
        if let Some(printer) = self.files.get_mut(name) {
            match early {
                Some(length) => printer.line(&self.space.text[..length], false)?,
                None => printer.space(&self.space)?,
            }
            printer.output.flush()?;
        }
        Ok(())
    }
}

/// What `l` prints.
fn unambiguous(text: &[u8], width: usize, end: u8) -> Vec<u8> {
    let (mut out, mut column) = (String::new(), 0);
    for &byte in text {
        let spelt = if byte == b'\\' { r"\\".into() } else { escaped(&[byte]) };
        if width > 0 && column + spelt.len() >= width {
            out.extend(['\\', end.into()]);
            column = 0;
        }
        column += spelt.len();
        out += &spelt;
    }
    (out + "$").into_bytes()
}
