//! Commands that hold other commands, and `[[ … ]]`.

use std::sync::Arc;

use super::scanner::{Parsed, ends_word};
use super::{Arm, ArmEnd, Condition, Kind, List, Parser, SyntaxError, plain};
use crate::Bytes;

pub const BINARY_TESTS: [&str; 14] =
    ["==", "=", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

pub fn unary_test(word: &[u8]) -> Option<u8> {
    word.strip_prefix(b"-")
        .filter(|letter| letter.len() == 1 && b"abcdefghknoprstuvwxzGLOS".contains(&letter[0]))
        .map(|letter| letter[0])
}

impl Parser<'_> {
    pub(super) fn compound(&mut self) -> Parsed<Option<Kind>> {
        let kind = if let Some(expression) = self.double_parentheses()? {
            Kind::Arithmetic(expression)
        } else if self.eat("(") {
            Kind::Subshell(self.body(")")?)
        } else if self.keyword("{") {
            Kind::Group(self.body("}")?)
        } else if self.keyword("if") {
            self.branches()?
        } else if self.sees_keyword("while") || self.sees_keyword("until") {
            let until = self.take_while(u8::is_ascii_alphabetic) == b"until";
            Kind::While { until, condition: self.body("do")?, body: self.body("done")? }
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("[[") {
            let condition = self.any_condition()?;
            self.expect_keyword("]]")?;
            Kind::Condition(condition)
        } else if self.keyword("function") {
            self.blanks();
            let name = self.take_while(|byte| !ends_word(*byte)).into();
            self.function(name)?
        } else if let Some(word) = ["select", "coproc"].iter().find(|word| self.sees_keyword(word))
        {
            return Err(SyntaxError::Unsupported(format!("`{word}`")));
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    fn filled_list(&mut self) -> Parsed<List> {
        Some(self.list()?).filter(|list| !list.is_empty()).ok_or_else(|| self.unexpected())
    }

    fn body(&mut self, closer: &str) -> Parsed<List> {
        let list = self.filled_list()?;
        if closer == ")" { self.expect(closer) } else { self.expect_keyword(closer) }?;
        Ok(list)
    }

    pub(super) fn function(&mut self, name: Bytes) -> Parsed<Kind> {
        self.blanks();
        if self.eat("(") {
            self.blanks();
            self.expect(")")?;
        }
        self.newlines()?;
        let body = self.command()?;
        if matches!(body.kind, Kind::Simple { .. }) {
            return Err(self.unexpected());
        }
        Ok(Kind::Function { name, body: Arc::new(body) })
    }

    fn branches(&mut self) -> Parsed<Kind> {
        let mut branches = vec![(self.body("then")?, self.filled_list()?)];
        while self.keyword("elif") {
            branches.push((self.body("then")?, self.filled_list()?));
        }
        let otherwise = if self.keyword("else") { self.filled_list()? } else { Vec::new() };
        self.expect_keyword("fi")?;
        Ok(Kind::If { branches, otherwise })
    }

    fn for_loop(&mut self) -> Parsed<Kind> {
        self.blanks();
        if self.eat("((") {
            let (start, condition) = (self.expression(b';')?, self.expression(b';')?);
            let step = self.expression(b')')?;
            self.expect(")")?;
            return Ok(Kind::Count { start, condition, step, body: self.loop_body()? });
        }
        let name = self.name().ok_or_else(|| self.unexpected())?;
        self.newlines()?;
        let mut words = self.keyword("in").then(Vec::new);
        self.blanks();
        while let Some(words) = words.as_mut().filter(|_| self.sees_word()) {
            words.push(self.word()?);
            self.blanks();
        }
        Ok(Kind::For { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.blanks();
        self.eat(";");
        self.newlines()?;
        if self.keyword("{") {
            return self.body("}");
        }
        self.expect_keyword("do")?;
        self.body("done")
    }

    fn case(&mut self) -> Parsed<Kind> {
        let (subject, mut arms) = (self.word()?, Vec::new());
        self.newlines()?;
        self.expect_keyword("in")?;
        loop {
            self.newlines()?;
            if self.keyword("esac") {
                return Ok(Kind::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.eat("|") {
                patterns.push(self.word()?);
                self.blanks();
            }
            self.expect(")")?;
            let body = self.list()?;
            let ends = [(";;&", ArmEnd::TestNext), (";;", ArmEnd::Stop), (";&", ArmEnd::RunNext)];
            let end = match ends.into_iter().find(|(token, _)| self.eat(token)) {
                Some((_, end)) => end,
                None if self.sees_keyword("esac") => ArmEnd::Stop,
                None => return Err(self.unexpected()),
            };
            arms.push(Arm { patterns, body, end });
        }
    }

    fn any_condition(&mut self) -> Parsed<Condition> {
        let mut any = Vec::new();
        while any.is_empty() || self.eat("||") {
            let mut all = Vec::new();
            while all.is_empty() || self.eat("&&") {
                all.push(self.nested(Self::condition)?);
                self.newlines()?;
            }
            any.push(Condition::All(all));
        }
        Ok(Condition::Any(any))
    }

    fn condition(&mut self) -> Parsed<Condition> {
        self.newlines()?;
        if self.keyword("!") {
            return Ok(Condition::Not(self.nested(Self::condition)?.into()));
        }
        if self.eat("(") {
            let inner = self.any_condition()?;
            return self.expect(")").map(|()| inner);
        }
        let left = self.word()?;
        self.blanks();
        if let Some(test) = plain(&left).and_then(unary_test) {
            return Ok(Condition::Unary(test, self.word()?));
        }
        if self.keyword("=~") {
            return Ok(Condition::Binary(left, "=~", self.regex()?));
        }
        let is_next =
            |test: &&str| self.keyword(test) || (matches!(*test, "<" | ">") && self.eat(test));
        Ok(match BINARY_TESTS.into_iter().find(is_next) {
            Some(test) => Condition::Binary(left, test, self.word()?),
            None => Condition::Unary(b'n', left),
        })
    }
}
