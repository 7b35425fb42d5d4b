//! Lists, pipelines, simple commands and redirections.

use crate::compound::ODD_FUNCTION_NAME;
use crate::scanner::ends_word;
use crate::words::has_literal;
use crate::{
    Access, Argument, Assignment, Command, Descriptor, Element, Item, Joint, Kind, List, Parser,
    Pipeline, Redirect, Result, Source, SyntaxError, plain,
};

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// Keywords that neither open nor close a list.
const MISPLACED: [&str; 3] = ["in", "]]", "!"];
const DECLARERS: [&[u8]; 5] = [b"declare", b"typeset", b"local", b"export", b"readonly"];
/// Bash reads `name=(…)` after these builtins too.
const OTHER_ARRAY_TAKERS: [&[u8]; 3] = [b"let", b"eval", b"alias"];

impl Parser<'_> {
    /// The commands up to the end of a line, which run before the next line is read.
    pub fn next_line(&mut self) -> Result<Option<List>> {
        let mut list = Vec::new();
        self.extend_line(&mut list)?;
        Ok((!list.is_empty()).then_some(list))
    }

    /// A tolerant parser stops after each item that it can, which keeps its trees small.
    pub(crate) fn extend_line(&mut self, list: &mut List) -> Result<()> {
        self.newlines()?;
        while self.peek().is_some() {
            let (item, separated) = self.item()?;
            self.push(list, item);
            if self.newline()? {
                break;
            }
            if !separated && self.peek().is_some() {
                return Err(self.unexpected());
            }
            if self.is_tolerant && self.pending_documents.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// The commands up to a token that closes a construct.
    pub(crate) fn list(&mut self) -> Result<List> {
        let mut list = Vec::new();
        loop {
            self.newlines()?;
            if matches!(self.peek(), None | Some(b')' | b';')) || self.sees_closer() {
                return Ok(list);
            }
            let (item, separated) = self.item()?;
            self.push(&mut list, item);
            self.end_of_command();
            if !self.newline()? && !separated {
                return Ok(list);
            }
        }
    }

    fn sees_closer(&self) -> bool {
        CLOSERS.iter().any(|word| self.sees_keyword(word))
    }

    /// The item, and whether `;` or `&` ended it.
    fn item(&mut self) -> Result<(Item, bool)> {
        let (first, mut rest) = (self.pipeline()?, Vec::new());
        let joints = [("&&", Joint::And), ("||", Joint::Or)];
        while let Some((_, joint)) = joints.into_iter().find(|(token, _)| self.eat(token)) {
            self.newlines()?;
            let pipeline = self.pipeline()?;
            self.push(&mut rest, (joint, pipeline));
        }
        let background = self.eat("&");
        let separated = background || (!self.sees(";;") && !self.sees(";&") && self.eat(";"));
        Ok((Item { first, rest, background }, separated))
    }

    fn pipeline(&mut self) -> Result<Pipeline> {
        let (mut negated, mut timed, mut has_prefix) = (false, false, false);
        loop {
            if self.keyword("!") {
                negated = !negated;
            } else if self.time_keyword() {
                timed = true;
            } else {
                break;
            }
            has_prefix = true;
        }
        self.count_block(0);
        if has_prefix && matches!(self.peek(), None | Some(b'\n' | b';')) {
            let kind = Kind::Simple { assignments: Vec::new(), arguments: Vec::new() };
            let nothing = Command { kind, redirects: Vec::new(), line: self.line() };
            self.count(size_of::<Command>());
            return Ok(Pipeline { negated, timed, commands: [nothing].into() });
        }
        let mut commands = Vec::new();
        loop {
            let mut command = self.command()?;
            let continues = !self.sees("||") && self.eat("|");
            if continues && self.eat("&") {
                let mut stdout = Vec::new();
                self.push_literal(&mut stdout, b'1');
                let source = Source::Duplicate(stdout);
                let redirect = Redirect { descriptor: Descriptor::Number(2), source };
                self.push(&mut command.redirects, redirect);
            }
            self.push(&mut commands, command);
            if !continues {
                return Ok(Pipeline { negated, timed, commands: commands.into() });
            }
            self.newlines()?;
        }
    }

    fn time_keyword(&mut self) -> bool {
        let start = self.at;
        if !self.keyword("time") {
            return false;
        }
        self.keyword("-p");
        // In `sh`, `time` is a program, with more options than the keyword has.
        if !self.keyword("--") && self.is_tolerant && self.sees("-") {
            self.at = start;
            return false;
        }
        true
    }

    pub(crate) fn command(&mut self) -> Result<Command> {
        self.blanks();
        let (mut line, mut redirects) = (self.line(), Vec::new());
        let kind = match self.nested(Self::compound)? {
            Some(kind) => {
                let counts_from_end =
                    matches!(kind, Kind::Subshell(_) | Kind::Condition(_) | Kind::Arithmetic(_));
                line = if counts_from_end { self.line() } else { line };
                kind
            }
            None if self.sees_closer() => return Err(self.unexpected()),
            None if !self.is_tolerant && MISPLACED.iter().any(|word| self.sees_keyword(word)) => {
                return Err(self.unexpected());
            }
            None => self.simple(&mut redirects, &mut line)?,
        };
        while let Some(redirect) = self.redirect()? {
            self.push(&mut redirects, redirect);
        }
        Ok(Command { kind, redirects, line })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>, line: &mut usize) -> Result<Kind> {
        let (mut assignments, mut arguments, mut declares) = (Vec::new(), Vec::new(), false);
        // Bash lets a subscript span blanks only until the assignments are interrupted.
        let mut spans_blanks = true;
        loop {
            let read = assignments.len() + arguments.len() + redirects.len();
            if read == 1 || (read == 2 && !arguments.is_empty() && assignments.is_empty()) {
                *line = self.line();
            }
            if let Some(redirect) = self.redirect()? {
                self.push(redirects, redirect);
                spans_blanks &= assignments.is_empty();
            } else if !self.sees_word() {
                break;
            } else if (declares || arguments.is_empty())
                && let Some(assignment) = self.assignment(spans_blanks && !declares)?
            {
                if declares {
                    self.count_block(size_of::<Assignment>());
                    self.push(&mut arguments, Argument::Assignment(assignment.into()));
                } else {
                    self.push(&mut assignments, assignment);
                }
            } else {
                let start = self.at;
                let word = self.word()?;
                if arguments.is_empty() {
                    // Text for `eval` may name a function by an expansion, as in `$name() {`.
                    let written = self.text.get(start..self.at).filter(|_| self.is_tolerant);
                    let name = plain(&word).or(written);
                    declares = name.is_some_and(|name| self.takes_assignments(name));
                    self.blanks();
                    if let Some(name) = name.filter(|_| assignments.is_empty() && self.sees("(")) {
                        return self.nested(|parser| parser.function(name.into()));
                    }
                    self.refuse_if(self.sees("()"), ODD_FUNCTION_NAME)?;
                } else if let (Some(Argument::Word(name)), true) =
                    (arguments.first(), self.sees("("))
                {
                    let takes_array =
                        plain(name).is_some_and(|name| OTHER_ARRAY_TAKERS.contains(&name));
                    self.refuse_if(
                        takes_array,
                        "unquoted parentheses after `eval`, `let` or `alias`",
                    )?;
                }
                self.push(&mut arguments, Argument::Word(word));
            }
        }
        if assignments.is_empty() && arguments.is_empty() && redirects.is_empty() {
            self.missing::<()>()?;
        }
        Ok(Kind::Simple { assignments, arguments })
    }

    fn takes_assignments(&self, builtin: &[u8]) -> bool {
        DECLARERS.contains(&builtin) || (self.is_tolerant && OTHER_ARRAY_TAKERS.contains(&builtin))
    }

    fn assignment(&mut self, spans_blanks: bool) -> Result<Option<Assignment>> {
        let start = self.at;
        let Some(name) = self.name() else { return Ok(None) };
        let Some(mut element) = self.element_head(spans_blanks)? else {
            self.at = start;
            return Ok(None);
        };
        self.count_block(name.len());
        let array = self.eat("(").then(|| self.array()).transpose();
        self.refuse_if(
            matches!(array, Err(SyntaxError::Invalid(_))),
            "an array's parentheses that are not well formed",
        )?;
        let array = array?;
        self.refuse_if(array.is_some() && self.sees_word(), "text that follows an array's `)`")?;
        if array.is_none() || self.is_tolerant {
            element.value = self.optional_word()?;
        }
        Ok(Some(Assignment { name, element, array }))
    }

    /// The elements after `name=(`.
    fn array(&mut self) -> Result<Vec<Element>> {
        let mut array = Vec::new();
        loop {
            self.newlines()?;
            if self.eat(")") || self.is_cut {
                return Ok(array);
            }
            let head = if self.sees("[") { self.element_head(true)? } else { None };
            let element = match head {
                Some(head) => Element { value: self.optional_word()?, ..head },
                None => Element { subscript: None, append: false, value: self.word()? },
            };
            self.push(&mut array, element);
        }
    }

    /// Reads `[subscript]+=`, or else nothing.
    fn element_head(&mut self, spans_blanks: bool) -> Result<Option<Element>> {
        let start = self.checkpoint();
        let subscript = self.eat("[").then(|| self.subscript()).transpose();
        let append = self.eat("+");
        match subscript {
            Ok(Some(subscript)) if !spans_blanks && has_literal(&subscript, b" \t\n;&|") => {}
            Ok(subscript) if self.eat("=") => {
                return Ok(Some(Element { subscript, append, value: Vec::new() }));
            }
            Ok(Some(subscript)) => self.refuse_if(
                has_literal(&subscript, b" \t\n"),
                "blanks in brackets that are no subscript",
            )?,
            Err(error @ SyntaxError::Unsupported(_)) => return Err(error),
            // To bash, a subscript that is never closed is a syntax error.
            Err(error) if spans_blanks && !self.is_tolerant => return Err(error),
            Err(_) => self.has_gap |= spans_blanks,
            Ok(_) => {}
        }
        self.backtrack(start).map(|()| None)
    }

    /// The name in `{name}>file`, after the brace. A tolerant parser passes over a subscript.
    fn descriptor_variable(&mut self) -> Option<String> {
        let name = self.name()?;
        let subscript = if self.sees("[") {
            self.take_while(|byte| !ends_word(*byte) && !b"`}".contains(byte))
        } else {
            b""
        };
        let subscript =
            if self.is_tolerant { "".into() } else { String::from_utf8_lossy(subscript) };
        self.eat("}").then_some(name + &subscript)
    }

    fn redirect(&mut self) -> Result<Option<Redirect>> {
        self.blanks();
        let start = self.at;
        let given = if self.eat("&") {
            self.sees(">").then_some(Descriptor::Both)
        } else if self.eat("{") {
            self.descriptor_variable().map(Descriptor::Variable)
        } else {
            self.joined_while(u8::is_ascii_digit).parse().ok().map(Descriptor::Number)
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
        if matches!(given, Some(Descriptor::Both)) && !matches!(operator, ">" | ">>") {
            self.refuse_if(true, "`&>&` or `&>|`")?;
        }
        self.eat(operator);
        self.blanks();
        let source = match operator {
            "<<" | "<<-" => self.announce_document(operator == "<<-")?,
            "<<<" => Source::HereString(self.word()?),
            "<&" | ">&" => Source::Duplicate(self.word()?),
            "<" => Source::File(Access::Read, self.word()?),
            "<>" => Source::File(Access::Update, self.word()?),
            ">>" => Source::File(Access::Append, self.word()?),
            ">|" => Source::File(Access::Clobber, self.word()?),
            _ => Source::File(Access::Write, self.word()?),
        };
        let descriptor = given.unwrap_or(Descriptor::Number(operator.starts_with('>').into()));
        if let Descriptor::Variable(name) = &descriptor {
            self.count_block(name.len());
        }
        Ok(Some(Redirect { descriptor, source }))
    }
}
