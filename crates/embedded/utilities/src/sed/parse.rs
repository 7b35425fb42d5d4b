//! From a script's text to a flat list of commands.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::replacement::{Replacement, escaped};
use crate::context::{Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::format::chars;
use crate::options::take_number;
use crate::pattern::{Pattern, Syntax};

pub const UNTERMINATED: &str = "unterminated command";

/// None stands for the one that was used last.
pub type Regex = Option<Rc<Pattern>>;

pub enum Address {
    Line(usize),
    Last,
    Matching(Regex),
    Step(usize, usize),
    Following(usize),
    MultipleOf(usize),
}

pub struct Command {
    pub first: Option<Address>,
    pub last: Option<Address>,
    pub negated: bool,
    pub action: Action,
}

pub enum Action {
    /// Holds the index of the command after the block.
    Block(usize),
    /// `b`, `t` or `T`.
    Branch(u8, usize),
    /// `a`, `i` or `c`.
    Text(u8, Vec<u8>),
    /// `r`, `w` or `W`.
    File(u8, Vec<u8>),
    /// `q`, `Q` or `l`.
    Numbered(u8, Option<usize>),
    Substitute(Substitution),
    Transliterate(HashMap<Vec<u8>, Vec<u8>>),
    Plain(u8),
}

pub struct Substitution {
    pub regex: Regex,
    pub replacement: Replacement,
    pub which: RangeInclusive<usize>,
    pub prints: bool,
    pub file: Option<Vec<u8>>,
}

struct Parser<'a> {
    rest: &'a [u8],
    syntax: Syntax,
    line_end: u8,
}

pub fn script(text: &[u8], syntax: Syntax, line_end: u8) -> Result<Vec<Command>> {
    let mut parser = Parser { rest: text, syntax, line_end };
    let (mut commands, mut blocks) = (Vec::<Command>::new(), Vec::new());
    let (mut labels, mut branches) = (HashMap::new(), Vec::new());
    loop {
        parser.take_while(|byte| byte.is_ascii_whitespace() || byte == b';');
        if parser.rest.is_empty() {
            break;
        }
        let first = parser.address()?;
        let last =
            if first.is_some() && parser.eat(b',') { Some(parser.second_address()?) } else { None };
        if matches!(first, Some(Address::Line(0))) && !matches!(last, Some(Address::Matching(_))) {
            refuse_if(parser.eat(b'r'), "0r")?;
            return invalid("invalid usage of line address 0");
        }
        let negated = parser.eat(b'!');
        parser.skip_blanks();
        let Some(&letter) = parser.rest.split_off_first() else {
            return invalid("missing command");
        };
        invalid_if(first.is_some() && b"#:}".contains(&letter), "command takes no address")?;
        invalid_if(last.is_some() && b"qQ".contains(&letter), "command only uses one address")?;
        let action = match letter {
            b'#' => {
                parser.rest_of_line();
                continue;
            }
            b':' => {
                labels.insert(parser.label(), commands.len());
                invalid_if(labels.contains_key(&b""[..]), "\":\" lacks a label")?;
                continue;
            }
            b'}' => {
                let Some(open): Option<usize> = blocks.pop() else {
                    return invalid("unexpected `}'");
                };
                commands[open].action = Action::Block(commands.len());
                parser.end_of_command()?;
                continue;
            }
            b'{' => {
                blocks.push(commands.len());
                Action::Block(0)
            }
            b'b' | b't' | b'T' => {
                branches.push((commands.len(), letter, parser.label()));
                Action::Branch(letter, 0)
            }
            b'a' | b'i' | b'c' => Action::Text(letter, parser.text()?),
            b'r' | b'w' | b'W' => Action::File(letter, parser.file_name()?),
            _ => parser.short_action(letter)?,
        };
        commands.push(Command { first, last, negated, action });
    }
    for (at, letter, label) in branches {
        let target =
            if label.is_empty() { Some(commands.len()) } else { labels.get(label).copied() };
        let Some(target) = target else {
            return refuse(format!("a jump to the missing label '{}'", show(label)));
        };
        commands[at].action = Action::Branch(letter, target);
    }
    if blocks.is_empty() { Ok(commands) } else { invalid("unmatched `{'") }
}

impl<'a> Parser<'a> {
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        self.rest.split_off(..length).unwrap_or_default()
    }

    fn skip_blanks(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
    }

    fn eat(&mut self, wanted: u8) -> bool {
        self.skip_blanks();
        self.rest.first() == Some(&wanted) && self.rest.split_off_first().is_some()
    }

    fn number(&mut self) -> Option<usize> {
        self.skip_blanks();
        take_number(&mut self.rest)
    }

    fn rest_of_line(&mut self) -> &'a [u8] {
        self.skip_blanks();
        self.take_while(|byte| byte != b'\n')
    }

    fn label(&mut self) -> &'a [u8] {
        self.skip_blanks();
        self.take_while(|byte| !byte.is_ascii_whitespace() && !b";}#".contains(&byte))
    }

    fn file_name(&mut self) -> Result<Vec<u8>> {
        let name = self.rest_of_line();
        invalid_if(name.is_empty(), "missing filename in r/R/w/W commands").map(|()| name.to_vec())
    }

    fn end_of_command(&mut self) -> Result {
        self.skip_blanks();
        let goes_on = self.rest.first().is_some_and(|next| !b"\n;}#".contains(next));
        invalid_if(goes_on, "extra characters after command, or an unknown option to `s'")
    }

    fn address(&mut self) -> Result<Option<Address>> {
        if let Some(line) = self.number() {
            return Ok(Some(match if self.eat(b'~') { self.number() } else { None } {
                Some(step @ 1..) => Address::Step(line, step),
                _ => Address::Line(line),
            }));
        }
        if self.eat(b'$') {
            return Ok(Some(Address::Last));
        }
        if !self.eat(b'\\') && !self.rest.starts_with(b"/") {
            return Ok(None);
        }
        let delimiter = self.delimiter()?;
        let text = self.delimited(delimiter, true)?;
        let flags = self.take_while(|byte| b"IM \t".contains(&byte));
        Ok(Some(Address::Matching(self.regex(&text, flags)?)))
    }

    fn second_address(&mut self) -> Result<Address> {
        let address = if self.eat(b'+') {
            Some(Address::Following(self.number().unwrap_or(0)))
        } else if self.eat(b'~') {
            Some(Address::MultipleOf(self.number().unwrap_or(0)))
        } else {
            self.address()?
        };
        address.map_or_else(|| invalid("unexpected `,'"), Ok)
    }

    fn regex(&self, text: &[u8], flags: &[u8]) -> Result<Regex> {
        let flags = flags.to_ascii_lowercase();
        let syntax = Syntax {
            ignore_case: flags.contains(&b'i'),
            multi_line: flags.contains(&b'm'),
            ..self.syntax
        };
        refuse_if(syntax.multi_line && self.line_end == 0, "the flag M with -z")?;
        let is_modified = syntax.multi_line || syntax.ignore_case;
        invalid_if(text.is_empty() && is_modified, "cannot specify modifiers on empty regexp")?;
        (!text.is_empty()).then(|| Pattern::new(text, syntax).map(Rc::new)).transpose()
    }

    fn delimiter(&mut self) -> Result<u8> {
        self.rest.split_off_first().map_or_else(|| invalid(UNTERMINATED), |byte| Ok(*byte))
    }

    /// The length of the bracket expression at the start, in which a delimiter is an ordinary character.
    fn bracket_length(&self) -> Option<usize> {
        let mut at = usize::from(self.rest.starts_with(b"^"));
        at += usize::from(self.rest.get(at) == Some(&b']'));
        loop {
            at += match self.rest.get(at..)? {
                [] | [b'\n', ..] => return None,
                [b']', ..] => return Some(at + 1),
                [b'[', b':', name @ ..] => memchr::memmem::find(name, b":]")? + 4,
                _ => 1,
            };
        }
    }

    fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.delimiter()? {
                byte if byte == delimiter => return Ok(text),
                b'\\' => match self.delimiter()? {
                    byte if byte == delimiter && (is_regex || byte != b'&') => text.push(byte),
                    byte => text.extend([b'\\', byte]),
                },
                b'[' if is_regex => {
                    let Some(length) = self.bracket_length() else {
                        return invalid(UNTERMINATED);
                    };
                    text.push(b'[');
                    text.extend(self.rest.split_off(..length).unwrap_or_default());
                }
                b'\n' => return invalid(UNTERMINATED),
                byte => text.push(byte),
            }
        }
    }

    /// With its final newline, unless it is empty.
    fn text(&mut self) -> Result<Vec<u8>> {
        self.skip_blanks();
        invalid_if(self.rest.is_empty(), "expected \\ after `a', `c' or `i'")?;
        if self.eat(b'\\') {
            if self.rest.is_empty() {
                return Ok(Vec::new());
            }
            self.rest = self.rest.strip_prefix(b"\n").unwrap_or(self.rest);
        }
        let mut text = Vec::new();
        while let Some(&byte) = self.rest.split_off_first()
            && byte != b'\n'
        {
            text.extend(if byte == b'\\' { escaped(&mut self.rest)? } else { Some(byte) });
        }
        text.push(b'\n');
        Ok(text)
    }

    /// The commands that another may follow on the same line.
    fn short_action(&mut self, letter: u8) -> Result<Action> {
        let action = match letter {
            b's' => Action::Substitute(self.substitution()?),
            b'y' => self.transliteration()?,
            b'q' | b'Q' | b'l' => Action::Numbered(letter, self.number()),
            _ if b"=dDFgGhHnNpPxz".contains(&letter) => Action::Plain(letter),
            b'e' | b'R' | b'v' => return refuse(format!("the command {}", char::from(letter))),
            _ => return invalid(format!("unknown command: `{}'", char::from(letter))),
        };
        self.end_of_command().map(|()| action)
    }

    fn substitution(&mut self) -> Result<Substitution> {
        let delimiter = self.delimiter()?;
        let (text, replacement) =
            (self.delimited(delimiter, true)?, self.delimited(delimiter, false)?);
        let flags = self.take_while(|byte| b"gpiImMe \t".contains(&byte) || byte.is_ascii_digit());
        refuse_if(flags.contains(&b'e'), "the flag e")?;
        let mut digits = &flags[flags.iter().position(u8::is_ascii_digit).unwrap_or(0)..];
        let first @ 1.. = take_number(&mut digits).unwrap_or(1) else {
            return invalid("number option to `s' command may not be zero");
        };
        let is_twice = |flag: u8| memchr::memchr_iter(flag, flags).count() > 1;
        let repeats = is_twice(b'g') || is_twice(b'p') || digits.iter().any(u8::is_ascii_digit);
        invalid_if(repeats, "multiple `g', `p' or number options to `s' command")?;
        let (regex, replacement) = (self.regex(&text, flags)?, Replacement::parse(&replacement)?);
        if regex.as_ref().is_some_and(|regex| regex.group_count() < replacement.highest_group()) {
            return invalid(format!(
                "invalid reference \\{} on `s' command's RHS",
                replacement.highest_group()
            ));
        }
        let which = first..=if flags.contains(&b'g') { usize::MAX } else { first };
        self.rest = &self.rest[usize::from(self.rest.starts_with(b"\r\n"))..];
        let file = self.eat(b'w').then(|| self.file_name()).transpose()?;
        Ok(Substitution { regex, replacement, which, prints: flags.contains(&b'p'), file })
    }

    fn transliteration(&mut self) -> Result<Action> {
        let delimiter = self.delimiter()?;
        let mut side = || -> Result<Vec<Vec<u8>>> {
            let (written, mut text) = (self.delimited(delimiter, false)?, Vec::new());
            let mut rest = &written[..];
            while let Some(&byte) = rest.split_off_first() {
                text.extend(if byte == b'\\' { escaped(&mut rest)? } else { Some(byte) });
            }
            Ok(chars(&text, self.syntax.utf8).map(<[u8]>::to_vec).collect())
        };
        let (from, to) = (side()?, side()?);
        invalid_if(from.len() != to.len(), "strings for `y' command are different lengths")?;
        // Of two equal characters, GNU heeds the first in a UTF-8 locale and else the last.
        let pairs = from.into_iter().zip(to);
        Ok(Action::Transliterate(if self.syntax.utf8 {
            pairs.rev().collect()
        } else {
            pairs.collect()
        }))
    }
}
