//! The parser's state, and reading tokens, blanks and line ends.

use std::collections::BTreeSet;

use crate::Result;
use crate::here_documents::PendingDocument;
use crate::limits::Limits;

const MAX_DEPTH: usize = 200;
const SPARE_BACKTRACKING: usize = 1 << 20;

/// Why text was not parsed.
#[derive(Debug)]
pub enum SyntaxError {
    /// Bash would refuse the text too. Holds the message.
    Invalid(String),
    /// Bash would take the text. Holds the name of the construct or limit.
    Unsupported(String),
}

/// The parts of a shell's state that change how text is read.
#[derive(Clone, Copy)]
pub struct Settings {
    /// `@(a|b)` and its kin are patterns.
    pub extglob: bool,
    /// `$'\u00e9'` gives UTF-8.
    pub unicode: bool,
}

/// Parses a script one line at a time. The deepest text needs a stack of a few megabytes.
pub struct Parser<'a> {
    /// May be changed between lines.
    pub settings: Settings,
    pub(crate) text: &'a [u8],
    pub(crate) at: usize,
    pub(crate) pending_documents: Vec<PendingDocument>,
    /// Inside `$(…)`, whose parenthesis may follow a here-document's delimiter directly.
    pub(crate) in_substitution: bool,
    /// Where `((` proved not to be arithmetic. Trying again would double the work at each level.
    pub(crate) not_arithmetic: BTreeSet<usize>,
    pub(crate) limits: Limits,
    pub(crate) refused_keywords: &'static [&'static str],
    /// Working for a [`crate::TolerantParser`].
    pub(crate) is_tolerant: bool,
    /// The tree may lack a command that a shell would run. Only a tolerant parser reports this.
    pub(crate) has_gap: bool,
    /// The end of the last pair of single quotes that was checked for ambiguity.
    pub(crate) quotes_noted_until: usize,
    /// The tree is full, so `text` was made to end early.
    pub(crate) is_cut: bool,
    /// A position and its line, so that lines are counted once.
    counted: (usize, usize),
}

/// Whether `text` can name a variable.
pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit()) && text.iter().all(is_name_byte)
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

pub(crate) fn ends_word(byte: u8) -> bool {
    b" \t\n;&|<>()".contains(&byte)
}

/// Bash drops a backslash and its newline before it forms tokens, so they may stand inside one.
fn after_continuations(mut text: &[u8]) -> &[u8] {
    while let [b'\\', b'\n', rest @ ..] = text {
        text = rest;
    }
    text
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            settings: Settings { extglob: true, unicode: true },
            text,
            at: 0,
            pending_documents: Vec::new(),
            in_substitution: false,
            not_arithmetic: BTreeSet::new(),
            limits: Limits::new(text, MAX_DEPTH, SPARE_BACKTRACKING),
            refused_keywords: &[],
            is_tolerant: false,
            has_gap: false,
            quotes_noted_until: 0,
            is_cut: false,
            counted: (0, 1),
        }
    }

    /// A parser for text whose first line has the number `line`.
    pub fn starting_at(text: &'a [u8], line: usize) -> Self {
        Self { counted: (0, line), ..Self::new(text) }
    }

    /// Makes a command that starts with one of `keywords` [`SyntaxError::Unsupported`].
    pub fn refusing(self, keywords: &'static [&'static str]) -> Self {
        Self { refused_keywords: keywords, ..self }
    }

    /// Parses text that had to be copied out first: that of backquotes or a here-document.
    pub(crate) fn parse_inner<T: Default>(
        &mut self,
        text: &[u8],
        parse: impl FnOnce(&mut Parser<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut inner = Parser {
            settings: self.settings,
            limits: self.limits,
            refused_keywords: self.refused_keywords,
            is_tolerant: self.is_tolerant,
            ..Parser::starting_at(text, self.counted.1)
        };
        let parsed = parse(&mut inner);
        inner.limits.depth = self.limits.depth;
        self.limits = inner.limits;
        self.has_gap |= inner.has_gap || inner.is_cut;
        // Bash meets such an error only when it expands the text, and runs what comes before.
        self.tolerate(parsed).map_err(|error| match error {
            SyntaxError::Invalid(message) => SyntaxError::Unsupported(format!(
                "backquotes or a here-document with an error inside ({message})"
            )),
            unsupported => unsupported,
        })
    }

    /// Passes over an error that bash would meet only on expansion, and so run the rest.
    pub(crate) fn tolerate<T: Default>(&mut self, parsed: Result<T>) -> Result<T> {
        if self.is_tolerant && parsed.is_err() {
            self.has_gap = true;
            return Ok(T::default());
        }
        parsed
    }

    /// The number of the line that the parser has reached.
    pub fn line(&mut self) -> usize {
        let passed = self.text.get(self.counted.0..self.at).unwrap_or_default();
        let lines = passed.iter().filter(|byte| **byte == b'\n').count();
        self.counted = (self.at.max(self.counted.0), self.counted.1 + lines);
        self.counted.1
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        self.at
    }

    /// Fails unless the parser is tolerant, for a form that the tree cannot hold as bash reads it.
    pub(crate) fn refuse_if(&self, applies: bool, form: &str) -> Result<()> {
        if applies && !self.is_tolerant {
            Err(SyntaxError::Unsupported(form.into()))
        } else {
            Ok(())
        }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub(crate) fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub(crate) fn advance(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// The byte after the next one, with lines joined.
    pub(crate) fn peek_second(&self) -> Option<u8> {
        after_continuations(self.rest().get(1..)?).first().copied()
    }

    pub(crate) fn skip_continuations(&mut self) {
        self.at = self.text.len() - after_continuations(self.rest()).len();
    }

    /// Takes a byte of an operator, and joins lines after it.
    pub(crate) fn token_byte(&mut self) -> Option<u8> {
        self.advance().inspect(|_| self.skip_continuations())
    }

    /// The text that follows `token`, if that comes next.
    fn after(&self, token: &str) -> Option<&'a [u8]> {
        token
            .bytes()
            .try_fold(self.rest(), |rest, byte| rest.strip_prefix(&[byte]).map(after_continuations))
    }

    pub(crate) fn sees(&self, token: &str) -> bool {
        self.after(token).is_some()
    }

    pub(crate) fn eat(&mut self, token: &str) -> bool {
        self.after(token).inspect(|rest| self.at = self.text.len() - rest.len()).is_some()
    }

    /// Takes a byte after which lines may not be joined: a single quote, or the newline before a here-document.
    pub(crate) fn eat_byte(&mut self, byte: u8) -> bool {
        let seen = self.peek() == Some(byte);
        self.at += usize::from(seen);
        seen
    }

    pub(crate) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.missing() }
    }

    pub(crate) fn sees_keyword(&self, word: &str) -> bool {
        let Some(after) = self.after(word) else { return false };
        // A tolerant parser does not know the options, and must see the commands of `!(…)`.
        let is_pattern =
            word == "!" && self.settings.extglob && !self.is_tolerant && after.starts_with(b"(");
        !is_pattern && after.first().is_none_or(|byte| ends_word(*byte))
    }

    pub(crate) fn keyword(&mut self, word: &str) -> bool {
        self.blanks();
        self.sees_keyword(word) && self.eat(word)
    }

    pub(crate) fn expect_keyword(&mut self, word: &str) -> Result<()> {
        if self.keyword(word) { Ok(()) } else { self.missing() }
    }

    pub(crate) fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    /// A run of ASCII bytes, with lines joined.
    pub(crate) fn joined_while(&mut self, wanted: fn(&u8) -> bool) -> String {
        let mut text = String::new();
        while let run @ [_, ..] = self.take_while(wanted) {
            text += &String::from_utf8_lossy(run);
            self.skip_continuations();
        }
        text
    }

    pub(crate) fn name(&mut self) -> Option<String> {
        self.peek().filter(|first| is_name(&[*first]))?;
        Some(self.joined_while(is_name_byte))
    }

    /// Skips blanks and a comment.
    pub(crate) fn blanks(&mut self) {
        self.skip_continuations();
        while self.eat(" ") || self.eat("\t") {}
        if self.sees("#") {
            self.take_while(|byte| *byte != b'\n');
        }
    }

    pub(crate) fn newline(&mut self) -> Result<bool> {
        self.blanks();
        let seen = self.eat_byte(b'\n');
        if seen {
            self.read_documents()?;
        }
        Ok(seen)
    }

    pub(crate) fn newlines(&mut self) -> Result<()> {
        while self.newline()? {}
        Ok(())
    }

    /// Fails for want of a token, unless the text was cut short before that token.
    pub(crate) fn missing<T: Default>(&self) -> Result<T> {
        if self.is_cut { Ok(T::default()) } else { Err(self.unexpected()) }
    }

    pub(crate) fn unexpected(&self) -> SyntaxError {
        let rest = self.rest();
        let length = rest.iter().take(40).take_while(|byte| !ends_word(**byte)).count().max(1);
        SyntaxError::Invalid(match rest.first() {
            None => "syntax error: unexpected end of file".into(),
            Some(b'\n') => "syntax error near unexpected token `newline'".into(),
            Some(_) => {
                format!("syntax error near unexpected token `{}'", rest[..length].escape_ascii())
            }
        })
    }
}
