//! Lists, pipelines, simple commands and redirections.

use std::sync::Arc;

use super::scanner::{Parsed, PendingDocument, ends_word};
use super::{
    Access, Argument, Assignment, Command, Descriptor, Element, Item, Joint, Kind, List, Parser,
    Part, Pipeline, Redirect, Source, plain,
};

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const DECLARERS: [&[u8]; 5] = [b"declare", b"typeset", b"local", b"export", b"readonly"];

impl Parser<'_> {
    /// The commands up to the end of a line, which run before the next line is read.
    pub fn next_line(&mut self) -> Parsed<Option<List>> {
        self.newlines()?;
        let mut list = Vec::new();
        while self.peek().is_some() {
            let (item, separated) = self.item()?;
            list.push(item);
            if self.newline()? {
                break;
            }
            if !separated && self.peek().is_some() {
                return Err(self.unexpected());
            }
        }
        Ok((!list.is_empty()).then_some(list))
    }

    /// Up to something that closes a construct.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = Vec::new();
        loop {
            self.newlines()?;
            if matches!(self.peek(), None | Some(b')' | b';')) || self.sees_closer() {
                return Ok(list);
            }
            let (item, separated) = self.item()?;
            list.push(item);
            if !self.newline()? && !separated {
                return Ok(list);
            }
        }
    }

    fn sees_closer(&self) -> bool {
        CLOSERS.iter().any(|word| self.sees_keyword(word))
    }

    /// Also tells whether `;` or `&` ended it.
    fn item(&mut self) -> Parsed<(Item, bool)> {
        let (first, mut rest) = (self.pipeline()?, Vec::new());
        while self.sees("&&") || self.sees("||") {
            let joint = if self.sees("&&") { Joint::And } else { Joint::Or };
            self.at += 2;
            self.newlines()?;
            rest.push((joint, self.pipeline()?));
        }
        let background = self.eat("&");
        let separated = background || (!self.sees(";;") && !self.sees(";&") && self.eat(";"));
        Ok((Item { first, rest, background }, separated))
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let (mut negated, mut timed) = (false, false);
        loop {
            if self.keyword("!") {
                negated = !negated;
            } else if self.keyword("time") {
                self.keyword("-p");
                timed = true;
            } else {
                break;
            }
        }
        let mut commands = Vec::new();
        loop {
            let mut command = self.command()?;
            let continues = !self.sees("||") && self.eat("|");
            if continues && self.eat("&") {
                let source = Source::Duplicate(vec![Part::Literal(b"1".into())]);
                command.redirects.push(Redirect { descriptor: Descriptor::Number(2), source });
            }
            commands.push(command);
            if !continues {
                return Ok(Pipeline { negated, timed, commands: commands.into() });
            }
            self.newlines()?;
        }
    }

    pub(super) fn command(&mut self) -> Parsed<Command> {
        self.blanks();
        let (line, mut redirects) = (self.line(), Vec::new());
        let kind = match self.nested(Self::compound)? {
            Some(kind) => kind,
            None if self.sees_closer() => return Err(self.unexpected()),
            None => self.simple(&mut redirects)?,
        };
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { kind, redirects, line })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Kind> {
        let (mut assignments, mut arguments, mut declares) = (Vec::new(), Vec::new(), false);
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if !self.sees_word() {
                break;
            } else if (declares || arguments.is_empty())
                && let Some(assignment) = self.assignment()?
            {
                match declares {
                    true => arguments.push(Argument::Assignment(assignment)),
                    false => assignments.push(assignment),
                }
            } else {
                let word = self.word()?;
                if let Some(name) = plain(&word).filter(|_| arguments.is_empty()) {
                    declares = DECLARERS.contains(&name);
                    self.blanks();
                    if assignments.is_empty() && self.sees("(") {
                        return self.nested(|parser| parser.function(name.into()));
                    }
                }
                arguments.push(Argument::Word(word));
            }
        }
        if assignments.is_empty() && arguments.is_empty() && redirects.is_empty() {
            return Err(self.unexpected());
        }
        Ok(Kind::Simple { assignments, arguments })
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let start = self.at;
        let Some(name) = self.name() else { return Ok(None) };
        let Some(mut element) = self.element_head() else {
            self.at = start;
            return Ok(None);
        };
        if !self.eat("(") {
            element.value = self.optional_word()?;
            return Ok(Some(Assignment { name, element, array: None }));
        }
        let mut array = Vec::new();
        loop {
            self.newlines()?;
            if self.eat(")") {
                return Ok(Some(Assignment { name, element, array: Some(array) }));
            }
            array.push(match self.sees("[").then(|| self.element_head()).flatten() {
                Some(head) => Element { value: self.optional_word()?, ..head },
                None => Element { subscript: None, append: false, value: self.word()? },
            });
        }
    }

    /// `[subscript]+=`, or nothing is consumed.
    fn element_head(&mut self) -> Option<Element> {
        let start = self.at;
        let subscript = self.eat("[").then(|| self.subscript()).transpose();
        let append = self.eat("+");
        match subscript {
            Ok(subscript) if self.eat("=") => Some(Element { subscript, append, value: vec![] }),
            _ => {
                self.at = start;
                None
            }
        }
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.blanks();
        let start = self.at;
        let given = if self.eat("&") {
            self.sees(">").then_some(Descriptor::Both)
        } else if self.eat("{") {
            self.name().filter(|_| self.eat("}")).map(Descriptor::Variable)
        } else {
            let digits = String::from_utf8_lossy(self.take_while(u8::is_ascii_digit));
            digits.parse().ok().map(Descriptor::Number)
        };
        if given.is_none() {
            self.at = start;
        }
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];
        let operator = operators.into_iter().find(|operator| self.sees(operator));
        let Some(operator) = operator.filter(|_| !self.sees_word()) else {
            self.at = start;
            return Ok(None);
        };
        self.at += operator.len();
        self.blanks();
        let source = match operator {
            "<<" | "<<-" => self.announce_document(operator == "<<-")?,
            "<<<" => Source::Line(self.word()?),
            "<&" | ">&" => Source::Duplicate(self.word()?),
            "<" => Source::File(Access::Read, self.word()?),
            "<>" => Source::File(Access::Update, self.word()?),
            ">>" => Source::File(Access::Append, self.word()?),
            ">|" => Source::File(Access::Clobber, self.word()?),
            _ => Source::File(Access::Write, self.word()?),
        };
        let descriptor = given.unwrap_or(Descriptor::Number(operator.starts_with('>').into()));
        Ok(Some(Redirect { descriptor, source }))
    }

    fn announce_document(&mut self, strips_tabs: bool) -> Parsed<Source> {
        let (mut delimiter, mut expands) = (Vec::new(), true);
        while let Some(byte) = self.peek().filter(|byte| !ends_word(*byte)) {
            self.at += 1;
            expands &= !b"\\'\"".contains(&byte);
            match byte {
                b'\\' => delimiter.extend(self.advance()),
                b'\'' | b'"' => {
                    delimiter.extend(self.take_while(|next| *next != byte));
                    self.advance();
                }
                _ => delimiter.push(byte),
            }
        }
        if delimiter.is_empty() && expands {
            return Err(self.unexpected());
        }
        let body = Arc::default();
        let source = Source::Document(Arc::clone(&body));
        self.documents.push(PendingDocument { delimiter, strips_tabs, expands, body });
        Ok(source)
    }
}
