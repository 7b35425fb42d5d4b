//! Splits text into simple commands without a grammar: one pass, no recursion, no failure.

use std::mem::take;

use crate::words::{Arg, drop_middle};

/// Brackets nested deeper than this only separate commands.
const MAX_DEPTH: usize = 1024;
/// A longer command is reported in pieces, each with the command's first words.
const MAX_WORDS: usize = 4096;
/// Brackets only separate commands, too, while the commands around them have room for this many words.
const MAX_OUTER_WORDS: usize = 4 * MAX_WORDS;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// Quotes group words, but end with the line, so that a stray one hides little.
    Shell,
    /// Quotes and backslashes count for nothing, so that no nesting of them hides anything.
    Unquoted,
    PowerShell,
    /// Like PowerShell, but only double quotes group words.
    Cmd,
}

/// A command that is being read.
#[derive(Default)]
struct Partial {
    words: Vec<Arg>,
    word: Option<Arg>,
    quote: Option<char>,
    /// The next word is a redirection's target.
    redirected: bool,
    /// What ends it, if it is inside brackets.
    closer: Option<char>,
}

struct Scanner<'a> {
    current: Partial,
    outer: Vec<Partial>,
    /// The sum of the capacities of `outer`'s lists of words.
    outer_words: usize,
    report: &'a mut dyn FnMut(&[Arg]),
}

/// Calls `report` with the words of each command.
pub(crate) fn scan(text: &str, dialect: Dialect, report: &mut dyn FnMut(&[Arg])) {
    let mut scanner =
        Scanner { current: Partial::default(), outer: Vec::new(), outer_words: 0, report };
    let is_powershell = matches!(dialect, Dialect::PowerShell | Dialect::Cmd);
    let escape = if is_powershell { '`' } else { '\\' };
    let mut rest = text;
    while let Some(c) = next(&mut rest) {
        let Partial { quote, closer, .. } = scanner.current;
        let starts_word = scanner.current.word.is_none();
        match c {
            '\n' if quote.is_none() || !is_powershell => scanner.end_command(),
            _ if quote == Some(c) => scanner.current.quote = None,
            _ if quote == Some('\'') => scanner.push(c, false),
            _ if c == escape => {
                if let Some(after) = rest.strip_prefix('\n').or(rest.strip_prefix("\r\n")) {
                    rest = after;
                } else if dialect != Dialect::Unquoted {
                    next(&mut rest).into_iter().for_each(|c| scanner.push(c, false));
                } else if rest.starts_with('n') {
                    rest = &rest[1..];
                    scanner.end_command();
                }
            }
            '$' if rest.starts_with('(') => {
                rest = &rest[1..];
                scanner.open(')');
            }
            '$' => scanner.push(c, true),
            '`' if closer == Some(c) => scanner.close(),
            '`' => scanner.open(c),
            _ if quote.is_some() => scanner.push(c, false),
            '"' | '\'' if dialect == Dialect::Unquoted => {}
            '\'' if dialect == Dialect::Cmd => {}
            '"' | '\'' => {
                scanner.current.quote = Some(c);
                scanner.current.word.get_or_insert_default();
            }
            '#' if starts_word && dialect != Dialect::Unquoted => rest = skip_to(rest, "\n"),
            '<' if is_powershell && rest.starts_with('#') => {
                rest = skip_to(rest, "#>").get(2..).unwrap_or_default();
            }
            '@' if is_powershell && starts_word && rest.starts_with('\'') => {
                let after = skip_to(rest, "\n'@");
                scanner.current.word = Some(Arg::literal(&rest[1..rest.len() - after.len()]));
                rest = after.get(3..).unwrap_or_default();
            }
            '(' => scanner.open(')'),
            ')' if closer == Some(c) => scanner.close(),
            '{' | '}'
                if is_powershell && scanner.current.word.as_ref().is_none_or(|w| !w.dynamic) =>
            {
                scanner.end_command();
            }
            ',' if is_powershell => scanner.end_word(),
            ';' | '&' | '|' | ')' => scanner.end_command(),
            '<' | '>' => {
                scanner
                    .current
                    .word
                    .take_if(|word| word.text.len() == 1 && word.text.parse::<u8>().is_ok());
                scanner.end_word();
                rest = rest.strip_prefix('&').unwrap_or(rest);
                // What follows `<<<` may be a script.
                scanner.current.redirected = c == '>' || dialect != Dialect::Unquoted;
            }
            _ if c.is_ascii_whitespace() || c == '\u{feff}' => scanner.end_word(),
            _ => scanner.push(c, false),
        }
    }
    while !scanner.outer.is_empty() {
        scanner.close();
    }
    scanner.end_command();
}

fn next(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let c = chars.next();
    *rest = chars.as_str();
    c
}

fn skip_to<'t>(text: &'t str, end: &str) -> &'t str {
    &text[text.find(end).unwrap_or(text.len())..]
}

impl Scanner<'_> {
    fn push(&mut self, c: char, dynamic: bool) {
        let word = self.current.word.get_or_insert_default();
        word.text.push(c);
        word.dynamic |= dynamic;
    }

    fn end_word(&mut self) {
        let Partial { words, word, redirected, .. } = &mut self.current;
        words.extend(word.take().filter(|_| !take(redirected)));
        if words.len() >= MAX_WORDS {
            drop_middle(words, &mut *self.report);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.current.words.is_empty() {
            (self.report)(&self.current.words);
        }
        self.current.words.clear();
        self.current.quote = None;
        self.current.redirected = false;
    }

    fn open(&mut self, closer: char) {
        if self.outer.len() >= MAX_DEPTH || self.outer_words >= MAX_OUTER_WORDS {
            self.push('$', true);
            return self.end_command();
        }
        self.outer_words += self.current.words.capacity();
        self.outer.push(take(&mut self.current));
        self.current.closer = Some(closer);
    }

    fn close(&mut self) {
        self.end_command();
        self.current = self.outer.pop().unwrap_or_default();
        self.outer_words -= self.current.words.capacity();
        "${_}".chars().for_each(|c| self.push(c, true));
    }
}
