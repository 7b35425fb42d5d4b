//! Words: quotes, and the expansions inside them.

use std::mem::{replace, take};
use std::sync::Arc;

use crate::escapes::{self, Dialect};
use crate::scanner::ends_word;
use crate::{Bytes, List, Parameter, Parser, Part, Result, SyntaxError, Word};

/// What quotes and backslashes mean where the parser is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Context {
    Bare,
    DoubleQuoted,
    /// The word of `"${name:-word}"`.
    QuotedOperand,
    Document,
}

/// Whether one of `bytes` stands in `word` outside any quotes or expansion.
pub(crate) fn has_literal(word: &[Part], bytes: &[u8]) -> bool {
    word.iter()
        .any(|part| matches!(part, Part::Literal(text) if text.iter().any(|b| bytes.contains(b))))
}

fn unmatched(closer: u8) -> SyntaxError {
    SyntaxError::Invalid(format!("unexpected EOF while looking for matching `{}'", closer as char))
}

impl<'a> Parser<'a> {
    pub(crate) fn sees_word(&self) -> bool {
        self.peek().is_some_and(|byte| !ends_word(byte)) || self.sees_process()
    }

    fn sees_process(&self) -> bool {
        self.sees("<(") || self.sees(">(")
    }

    pub(crate) fn push_literal(&mut self, word: &mut Word, byte: u8) {
        if let Some(Part::Literal(text)) = word.last_mut() {
            let before = text.capacity();
            text.push(byte);
            self.count(text.capacity() - before);
        } else {
            self.count_block(1);
            self.push(word, Part::Literal(vec![byte]));
        }
    }

    pub(crate) fn word(&mut self) -> Result<Word> {
        self.blanks();
        if self.sees_word() { self.optional_word() } else { self.missing() }
    }

    pub(crate) fn optional_word(&mut self) -> Result<Word> {
        let mut word = Vec::new();
        while self.sees_word() {
            match self.peek() {
                Some(b'<' | b'>') => self.process_substitution(&mut word)?,
                Some(b'?' | b'*' | b'+' | b'@' | b'!')
                    if self.settings.extglob && self.peek_second() == Some(b'(') =>
                {
                    self.part(&mut word, Context::Bare)?;
                    self.skip_continuations();
                    self.group(&mut word)?;
                }
                _ => self.part(&mut word, Context::Bare)?,
            }
        }
        Ok(word)
    }

    fn process_substitution(&mut self, word: &mut Word) -> Result<()> {
        let is_read = self.sees("<");
        self.eat(if is_read { "<(" } else { ">(" });
        let list = self.substitution()?;
        self.push(word, Part::Process { list, is_read });
        Ok(())
    }

    /// The commands after `$(`, `<(` or `>(`. A newline among them starts no outer here-document.
    fn substitution(&mut self) -> Result<Arc<List>> {
        let outer_documents = take(&mut self.pending_documents);
        let was_inside = replace(&mut self.in_substitution, true);
        let list = self.nested(Self::list);
        self.in_substitution = was_inside;
        self.restore_documents(outer_documents);
        let list = list.and_then(|list| self.expect(")").map(|()| list));
        // Bash ends with other statuses then, unless the text has just run out.
        self.refuse_if(
            matches!(list, Err(SyntaxError::Invalid(_))) && self.peek().is_some(),
            "a `$(…)` that is not well formed",
        )?;
        let list = list?;
        self.count_block(size_of::<List>());
        Ok(list.into())
    }

    /// Parentheses in a pattern, inside which blanks and `|` are ordinary.
    fn group(&mut self, word: &mut Word) -> Result<()> {
        self.part(word, Context::Bare)?;
        self.extend_until(word, b")", Context::Bare)?;
        self.part(word, Context::Bare)
    }

    pub(crate) fn regex(&mut self) -> Result<Word> {
        self.blanks();
        let mut word = Vec::new();
        while let Some(byte) = self.peek().filter(|byte| !b" \t\n;&)".contains(byte)) {
            self.refuse_if(b"<>".contains(&byte), "an unquoted `<` or `>` after `=~`")?;
            if byte == b'(' { self.group(&mut word) } else { self.part(&mut word, Context::Bare) }?;
        }
        Ok(word)
    }

    /// Stops before one of `stops`. A closing bracket counts only if it closes nothing inside.
    fn extend_until(&mut self, word: &mut Word, stops: &[u8], context: Context) -> Result<()> {
        let (opener, closer) = match stops {
            b")" => (Some(b'('), b')'),
            b"]" => (Some(b'['), b']'),
            _ => (None, stops[0]),
        };
        let mut open = 0;
        loop {
            let Some(next) = self.peek() else {
                return if self.is_cut { Ok(()) } else { Err(unmatched(closer)) };
            };
            match next {
                byte if open == 0 && stops.contains(&byte) => return Ok(()),
                byte if byte == closer => open -= 1,
                byte if Some(byte) == opener => open += 1,
                _ => {}
            }
            self.part(word, context)?;
        }
    }

    pub(crate) fn until(&mut self, stops: &[u8], context: Context) -> Result<Word> {
        let mut word = Vec::new();
        self.nested(|parser| parser.extend_until(&mut word, stops, context))?;
        Ok(word)
    }

    fn through(&mut self, closer: u8, context: Context) -> Result<Word> {
        self.until(&[closer], context).inspect(|_| _ = self.token_byte())
    }

    pub(crate) fn subscript(&mut self) -> Result<Word> {
        self.through(b']', Context::Bare)
    }

    pub(crate) fn expression(&mut self, closer: u8) -> Result<Word> {
        self.through(closer, Context::QuotedOperand)
    }

    /// `((…))`, unless it turns out to be two subshells.
    pub(crate) fn double_parentheses(&mut self) -> Result<Option<Word>> {
        let (start, checkpoint) = (self.at, self.checkpoint());
        if !self.not_arithmetic.contains(&start) && self.eat("((") {
            match self.expression(b')') {
                Ok(word) if self.close_arithmetic()? || self.is_cut => return Ok(Some(word)),
                Err(error @ SyntaxError::Unsupported(_)) => return Err(error),
                _ => self.backtrack(checkpoint)?,
            }
            self.not_arithmetic.insert(start);
        }
        Ok(None)
    }

    /// Takes the second parenthesis of `))`.
    pub(crate) fn close_arithmetic(&mut self) -> Result<bool> {
        let is_split = self.text[..self.at].ends_with(b"\n") && self.sees(")");
        self.refuse_if(is_split, "a continued line inside `))`").map(|()| self.eat(")"))
    }

    /// All the text as one word, in which quotes are ordinary, as in a here-document.
    pub fn document(&mut self) -> Result<Word> {
        let mut word = Vec::new();
        while self.peek().is_some() {
            let parsed = self.part(&mut word, Context::Document);
            self.tolerate(parsed)?;
        }
        self.count_block(size_of::<Part>());
        Ok(vec![Part::DoubleQuoted(word)])
    }

    fn part(&mut self, word: &mut Word, context: Context) -> Result<()> {
        // As in `${x:-<(a)}`. In a subscript these bytes are a comparison, so this reading may be wrong.
        if context == Context::Bare && self.sees_process() {
            self.refuse_if(true, "`<(` or `>(` inside `${…}` or a subscript")?;
            return self.process_substitution(word);
        }
        let Some(byte) = self.advance() else { return Ok(()) };
        let part = match (byte, context) {
            (b'\\', _) if self.eat_byte(b'\n') => return Ok(()),
            (b'\\', _) => self.escaped(context),
            (b'\'', Context::Bare) => Some(Part::Quoted(self.single_quoted()?.into())),
            // Bash keeps the quotes, and a brace between them does not end the operand.
            (b'\'', Context::QuotedOperand)
                if !self.is_tolerant
                    && self.at > self.quotes_noted_until
                    && let Some(length) = self.plainly_quoted() =>
            {
                self.at += length + 1;
                self.text[self.at - length - 2..self.at]
                    .iter()
                    .for_each(|byte| self.push_literal(word, *byte));
                return Ok(());
            }
            (b'\'', Context::QuotedOperand) => {
                self.note_ambiguous_quote()?;
                None
            }
            (b'"', Context::Bare | Context::QuotedOperand) => {
                let inner = self.through(b'"', Context::DoubleQuoted)?;
                let is_odd = context == Context::QuotedOperand && has_literal(&inner, b"\\");
                self.refuse_if(is_odd, "a backslash in double quotes inside `\"${…}\"`")?;
                Some(Part::DoubleQuoted(inner))
            }
            (b'`', _) => Some(self.backquotes(context)?),
            (b'$', _) => self.dollar(context)?,
            _ => None,
        };
        if let Some(Part::Quoted(text)) = &part {
            self.count_block(text.capacity());
        }
        match part {
            Some(part) => self.push(word, part),
            None => self.push_literal(word, byte),
        }
        Ok(())
    }

    /// The length of the text up to the next single quote, if nothing in it is expanded.
    fn plainly_quoted(&self) -> Option<usize> {
        self.rest()
            .iter()
            .position(|byte| b"'\"$`\\".contains(byte))
            .filter(|end| self.rest()[*end] == b'\'')
    }

    fn single_quoted(&mut self) -> Result<&'a [u8]> {
        let text = self.take_while(|byte| *byte != b'\'');
        self.advance().map(|_| text).ok_or_else(|| unmatched(b'\''))
    }

    /// Bash pairs single quotes while it looks for the end of a quoted operand. `sh` and this parser
    /// do not, so the readings may differ if the quotes hold something that could end the operand.
    fn note_ambiguous_quote(&mut self) -> Result<()> {
        if self.at > self.quotes_noted_until {
            let length = self.rest().iter().position(|byte| *byte == b'\'');
            let quoted = &self.rest()[..length.unwrap_or(self.rest().len())];
            self.has_gap |= length.is_none() || quoted.iter().any(|byte| b"\"})]".contains(byte));
            self.quotes_noted_until = self.at + quoted.len() + 1;
            let is_odd = length.is_none() || quoted.iter().any(|byte| b"\"}".contains(byte));
            self.refuse_if(
                is_odd,
                "a single quote around `\"` or `}` inside `\"${…}\"` or `((…))`",
            )?;
        }
        Ok(())
    }

    fn escaped(&mut self, context: Context) -> Option<Part> {
        let next = self.peek().filter(|next| match context {
            Context::Bare => true,
            Context::DoubleQuoted => b"$`\\\"".contains(next),
            Context::QuotedOperand => b"$`\\\"}".contains(next),
            Context::Document => b"$`\\".contains(next),
        })?;
        self.at += 1;
        Some(Part::Quoted(vec![next]))
    }

    fn backquotes(&mut self, context: Context) -> Result<Part> {
        let escapable: &[u8] = if context == Context::DoubleQuoted { b"$`\\\"" } else { b"$`\\" };
        let mut text = Vec::new();
        loop {
            match self.advance().ok_or_else(|| unmatched(b'`'))? {
                b'`' => break,
                b'\\' if self.eat_byte(b'\n') => {}
                b'\\' if self.peek().is_some_and(|next| escapable.contains(&next)) => {
                    text.extend(self.advance());
                }
                byte => text.push(byte),
            }
        }
        self.count_block(size_of::<List>() + text.capacity());
        let list = self.parse_inner(&text, |inner| {
            let list = inner.nested(Parser::list)?;
            if inner.peek().is_some() { Err(inner.unexpected()) } else { Ok(list) }
        })?;
        Ok(Part::Command(list.into()))
    }

    fn dollar(&mut self, context: Context) -> Result<Option<Part>> {
        self.skip_continuations();
        let has_quotes = matches!(context, Context::Bare | Context::QuotedOperand);
        let part = if let Some(expression) = self.double_parentheses()? {
            Part::Arithmetic(expression)
        } else if self.eat("[") {
            Part::Arithmetic(self.expression(b']')?)
        } else if self.eat("(") {
            Part::Command(self.substitution()?)
        } else if self.eat("{") {
            let parameter = self.braced_parameter(context)?;
            self.parameter_part(parameter)
        } else if has_quotes && self.eat_byte(b'\'') {
            Part::Quoted(self.c_string()?)
        } else if context == Context::Bare && self.eat("\"") {
            Part::DoubleQuoted(self.through(b'"', Context::DoubleQuoted)?)
        } else if let Some(name) = self.name().or_else(|| self.special_name()) {
            self.parameter_part(Parameter::bare(name))
        } else {
            return Ok(None);
        };
        Ok(Some(part))
    }

    fn parameter_part(&mut self, parameter: Parameter) -> Part {
        self.count_block(size_of::<Parameter>());
        self.count_block(parameter.name.len());
        Part::Parameter(parameter.into())
    }

    /// The decoded text after `$'`.
    pub(crate) fn c_string(&mut self) -> Result<Bytes> {
        let start = self.at;
        loop {
            match self.advance().ok_or_else(|| unmatched(b'\''))? {
                b'\'' => break,
                b'\\' => {
                    self.refuse_if(self.sees("x{"), "`\\x{…}`").map(|()| _ = self.advance())?
                }
                _ => {}
            }
        }
        let mut text = Vec::new();
        escapes::decode(
            &self.text[start..self.at - 1],
            Dialect::Quote,
            self.settings.unicode,
            &mut text,
        );
        Ok(escapes::until_nul(text))
    }
}
