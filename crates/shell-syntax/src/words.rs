//! Words: quotes, and the expansions inside them.

use std::sync::Arc;

use super::escapes::{self, Dialect};
use super::scanner::{Parsed, ends_word};
use super::{Operation, Parameter, Parser, Part, SyntaxError, Word};

/// What quotes and backslashes mean where the parser is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Bare,
    Double,
    /// The word of `"${name:-word}"`.
    QuotedOperand,
    Document,
}

fn push_literal(word: &mut Word, byte: u8) {
    match word.last_mut() {
        Some(Part::Literal(text)) => text.push(byte),
        _ => word.push(Part::Literal(vec![byte])),
    }
}

fn unmatched(closer: u8) -> SyntaxError {
    SyntaxError::Invalid(format!("unexpected EOF while looking for matching `{}'", closer as char))
}

impl Parser<'_> {
    pub(super) fn sees_word(&self) -> bool {
        self.peek().is_some_and(|byte| !ends_word(byte)) || self.sees("<(") || self.sees(">(")
    }

    pub(super) fn word(&mut self) -> Parsed<Word> {
        self.blanks();
        if self.sees_word() { self.optional_word() } else { Err(self.unexpected()) }
    }

    pub(super) fn optional_word(&mut self) -> Parsed<Word> {
        let mut word = Vec::new();
        while self.sees_word() {
            match *self.rest() {
                [direction @ (b'<' | b'>'), ..] => {
                    self.at += 2;
                    let list = self.nested(Self::list)?.into();
                    self.expect(")")?;
                    word.push(Part::Process { list, is_read: direction == b'<' });
                }
                [b'?' | b'*' | b'+' | b'@' | b'!', b'(', ..] => {
                    self.part(&mut word, Context::Bare)?;
                    self.group(&mut word)?;
                }
                _ => self.part(&mut word, Context::Bare)?,
            }
        }
        Ok(word)
    }

    /// Parentheses in a pattern, inside which blanks and `|` are ordinary.
    fn group(&mut self, word: &mut Word) -> Parsed<()> {
        self.part(word, Context::Bare)?;
        self.extend_until(word, b")", Context::Bare)?;
        self.part(word, Context::Bare)
    }

    pub(super) fn regex(&mut self) -> Parsed<Word> {
        self.blanks();
        let mut word = Vec::new();
        while let Some(byte) = self.peek().filter(|byte| !b" \t\n;&)".contains(byte)) {
            if byte == b'(' { self.group(&mut word) } else { self.part(&mut word, Context::Bare) }?;
        }
        Ok(word)
    }

    /// Stops before one of `stops`. A closing bracket counts only if it closes nothing inside.
    fn extend_until(&mut self, word: &mut Word, stops: &[u8], context: Context) -> Parsed<()> {
        let (opener, closer) = match stops {
            b")" => (Some(b'('), b')'),
            b"]" => (Some(b'['), b']'),
            _ => (None, stops[0]),
        };
        let mut open = 0;
        loop {
            match self.peek().ok_or_else(|| unmatched(closer))? {
                byte if open == 0 && stops.contains(&byte) => return Ok(()),
                byte if byte == closer => open -= 1,
                byte if Some(byte) == opener => open += 1,
                _ => {}
            }
            self.part(word, context)?;
        }
    }

    pub(super) fn until(&mut self, stops: &[u8], context: Context) -> Parsed<Word> {
        let mut word = Vec::new();
        self.nested(|parser| parser.extend_until(&mut word, stops, context))?;
        Ok(word)
    }

    fn through(&mut self, closer: u8, context: Context) -> Parsed<Word> {
        self.until(&[closer], context).inspect(|_| self.at += 1)
    }

    pub(super) fn subscript(&mut self) -> Parsed<Word> {
        self.through(b']', Context::Bare)
    }

    pub(super) fn expression(&mut self, closer: u8) -> Parsed<Word> {
        self.through(closer, Context::QuotedOperand)
    }

    /// `((…))`, unless it turns out to be two subshells.
    pub(super) fn double_parentheses(&mut self) -> Parsed<Option<Word>> {
        let start = self.at;
        if !self.not_arithmetic.contains(&start) && self.eat("((") {
            match self.expression(b')') {
                Ok(word) if self.eat(")") => return Ok(Some(word)),
                Err(error @ SyntaxError::Unsupported(_)) => return Err(error),
                _ => self.at = start,
            }
            self.not_arithmetic.insert(start);
        }
        Ok(None)
    }

    /// All the text, as in a here-document.
    pub fn document(&mut self) -> Parsed<Word> {
        let mut word = Vec::new();
        while self.peek().is_some() {
            self.part(&mut word, Context::Document)?;
        }
        Ok(vec![Part::Double(word)])
    }

    fn part(&mut self, word: &mut Word, context: Context) -> Parsed<()> {
        let Some(byte) = self.advance() else { return Ok(()) };
        let part = match (byte, context) {
            (b'\\', _) if self.eat("\n") => return Ok(()),
            (b'\\', _) => self.escaped(context),
            (b'\'', Context::Bare) => {
                let text = self.take_while(|byte| *byte != b'\'');
                self.advance().ok_or_else(|| unmatched(b'\''))?;
                Some(Part::Quoted(text.into()))
            }
            (b'"', Context::Bare | Context::QuotedOperand) => {
                Some(Part::Double(self.through(b'"', Context::Double)?))
            }
            (b'`', _) => Some(self.backquotes(context)?),
            (b'$', _) => self.dollar(context)?,
            _ => None,
        };
        match part {
            Some(part) => word.push(part),
            None => push_literal(word, byte),
        }
        Ok(())
    }

    fn escaped(&mut self, context: Context) -> Option<Part> {
        let next = self.peek().filter(|next| match context {
            Context::Bare => true,
            Context::Double => b"$`\\\"".contains(next),
            Context::QuotedOperand => b"$`\\\"}".contains(next),
            Context::Document => b"$`\\".contains(next),
        })?;
        self.at += 1;
        Some(Part::Quoted(vec![next]))
    }

    fn backquotes(&mut self, context: Context) -> Parsed<Part> {
        let escapable: &[u8] = if context == Context::Double { b"$`\\\"" } else { b"$`\\" };
        let mut text = Vec::new();
        loop {
            match self.advance().ok_or_else(|| unmatched(b'`'))? {
                b'`' => break,
                b'\\' if self.peek().is_some_and(|next| escapable.contains(&next)) => {
                    text.extend(self.advance());
                }
                byte => text.push(byte),
            }
        }
        let mut inner = self.inner(&text);
        let list = inner.nested(Parser::list)?;
        if inner.peek().is_some() {
            Err(inner.unexpected())
        } else {
            Ok(Part::Command(list.into()))
        }
    }

    fn dollar(&mut self, context: Context) -> Parsed<Option<Part>> {
        let has_quotes = matches!(context, Context::Bare | Context::QuotedOperand);
        let part = if let Some(expression) = self.double_parentheses()? {
            Part::Arithmetic(expression)
        } else if self.eat("[") {
            Part::Arithmetic(self.expression(b']')?)
        } else if self.eat("(") {
            let outer = std::mem::take(&mut self.documents);
            let was_inside = std::mem::replace(&mut self.in_substitution, true);
            let list = self.nested(Self::list)?;
            self.in_substitution = was_inside;
            self.documents.splice(0..0, outer);
            self.expect(")")?;
            Part::Command(list.into())
        } else if self.eat("{") {
            Part::Parameter(self.braced_parameter(context)?.into())
        } else if has_quotes && self.eat("'") {
            self.c_string()?
        } else if context == Context::Bare && self.eat("\"") {
            Part::Double(self.through(b'"', Context::Double)?)
        } else if let Some(name) = self.name().or_else(|| self.special_name()) {
            let operation = Operation::Value;
            Part::Parameter(Arc::new(Parameter {
                name,
                subscript: None,
                indirect: false,
                operation,
            }))
        } else {
            return Ok(None);
        };
        Ok(Some(part))
    }

    fn c_string(&mut self) -> Parsed<Part> {
        let start = self.at;
        loop {
            match self.advance().ok_or_else(|| unmatched(b'\''))? {
                b'\'' => break,
                b'\\' => drop(self.advance()),
                _ => {}
            }
        }
        let mut text = Vec::new();
        escapes::decode(&self.text[start..self.at - 1], Dialect::Quote, &mut text);
        text.truncate(text.iter().position(|byte| *byte == 0).unwrap_or(text.len()));
        Ok(Part::Quoted(text))
    }
}
