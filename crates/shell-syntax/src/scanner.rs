//! The parser's position, blanks, line ends and here-documents.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::{Part, Word};
use crate::Bytes;

const MAX_NESTING: usize = 200;

pub enum SyntaxError {
    Invalid(String),
    /// Bash would take it.
    Unsupported(String),
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub(super) struct PendingDocument {
    pub delimiter: Bytes,
    pub strips_tabs: bool,
    pub expands: bool,
    pub body: Arc<OnceLock<Word>>,
}

pub struct Parser<'a> {
    pub(super) text: &'a [u8],
    pub(super) at: usize,
    pub(super) documents: Vec<PendingDocument>,
    /// Inside `$(…)`, whose parenthesis may follow a here-document's delimiter directly.
    pub(super) in_substitution: bool,
    /// Where `((` proved not to be arithmetic. Trying again would double the work at each level.
    pub(super) not_arithmetic: BTreeSet<usize>,
    depth: usize,
    /// A position and its line, so that lines are counted once.
    counted: (usize, usize),
}

pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit()) && text.iter().all(is_name_byte)
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

pub(super) fn ends_word(byte: u8) -> bool {
    b" \t\n;&|<>()".contains(&byte)
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            at: 0,
            documents: Vec::new(),
            in_substitution: false,
            not_arithmetic: BTreeSet::new(),
            depth: 0,
            counted: (0, 1),
        }
    }

    pub fn starting_at(text: &'a [u8], line: usize) -> Self {
        Self { counted: (0, line), ..Self::new(text) }
    }

    pub(super) fn inner<'b>(&self, text: &'b [u8]) -> Parser<'b> {
        Parser { depth: self.depth, counted: (0, self.counted.1), ..Parser::new(text) }
    }

    pub fn line(&mut self) -> usize {
        let passed = self.text.get(self.counted.0..self.at).unwrap_or_default();
        let lines = passed.iter().filter(|byte| **byte == b'\n').count();
        self.counted = (self.at.max(self.counted.0), self.counted.1 + lines);
        self.counted.1
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub(super) fn advance(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    pub(super) fn sees(&self, token: &str) -> bool {
        self.rest().starts_with(token.as_bytes())
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        self.at += if seen { token.len() } else { 0 };
        seen
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn sees_keyword(&self, word: &str) -> bool {
        self.sees(word) && self.rest().get(word.len()).is_none_or(|byte| ends_word(*byte))
    }

    pub(super) fn keyword(&mut self, word: &str) -> bool {
        self.blanks();
        self.sees_keyword(word) && self.eat(word)
    }

    pub(super) fn expect_keyword(&mut self, word: &str) -> Parsed<()> {
        if self.keyword(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    pub(super) fn name(&mut self) -> Option<String> {
        self.peek().filter(|first| is_name(&[*first]))?;
        Some(String::from_utf8_lossy(self.take_while(is_name_byte)).into_owned())
    }

    /// Skips blanks and a comment.
    pub(super) fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.sees("#") {
            self.take_while(|byte| *byte != b'\n');
        }
    }

    pub(super) fn newline(&mut self) -> Parsed<bool> {
        self.blanks();
        let seen = self.eat("\n");
        if seen {
            for document in std::mem::take(&mut self.documents) {
                let text = self.document_text(&document);
                let word = match document.expands {
                    true => self.inner(&text).document()?,
                    false => vec![Part::Quoted(text)],
                };
                document.body.get_or_init(|| word);
            }
        }
        Ok(seen)
    }

    pub(super) fn newlines(&mut self) -> Parsed<()> {
        while self.newline()? {}
        Ok(())
    }

    fn document_text(&mut self, document: &PendingDocument) -> Bytes {
        let mut text = Vec::new();
        while self.peek().is_some() {
            if document.strips_tabs {
                self.take_while(|byte| *byte == b'\t');
            }
            let after = self.rest().strip_prefix(&document.delimiter[..]);
            if self.in_substitution && after.is_some_and(|after| after.starts_with(b")")) {
                self.at += document.delimiter.len();
                break;
            }
            let line = self.take_while(|byte| *byte != b'\n');
            self.advance();
            if line == document.delimiter {
                break;
            }
            text.extend(line);
            text.push(b'\n');
        }
        text
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(SyntaxError::Unsupported(format!("nesting beyond {MAX_NESTING} levels")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn unexpected(&self) -> SyntaxError {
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
