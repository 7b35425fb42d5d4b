//! Commands that hold other commands, and `[[ … ]]`.

use std::sync::Arc;

use crate::scanner::ends_word;
use crate::{
    Arm, ArmEnd, Bytes, Command, Condition, Kind, List, Parser, Result, SyntaxError, Word, plain,
};

/// The keywords that start a compound command.
const OPENERS: [&str; 8] = ["{", "if", "while", "until", "for", "select", "case", "[["];

pub(crate) const ODD_FUNCTION_NAME: &str = "quotes or expansions in a function's name";

/// The operators of `test` and `[[ … ]]` that stand between two words, apart from `=~`.
pub const BINARY_TESTS: [&str; 14] =
    ["==", "=", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

/// The letter of an operator such as `-f`.
pub fn unary_test(word: &[u8]) -> Option<u8> {
    word.strip_prefix(b"-")
        .filter(|letter| letter.len() == 1 && b"abcdefghknoprstuvwxzGLNORS".contains(&letter[0]))
        .map(|letter| letter[0])
}

impl Parser<'_> {
    pub(crate) fn compound(&mut self) -> Result<Option<Kind>> {
        if let Some(word) = self.refused_keywords.iter().find(|word| self.sees_keyword(word)) {
            return Err(SyntaxError::Unsupported(format!("`{word}`")));
        }
        let kind = if let Some(expression) = self.double_parentheses()? {
            Kind::Arithmetic(expression)
        } else if self.eat("(") {
            Kind::Subshell(self.body(")")?)
        } else if self.keyword("{") {
            Kind::Group(self.body("}")?)
        } else if self.keyword("if") {
            self.branches()?
        } else if self.sees_keyword("while") || self.sees_keyword("until") {
            let until = self.joined_while(u8::is_ascii_alphabetic) == "until";
            Kind::While { until, condition: self.body("do")?, body: self.body("done")? }
        } else if self.keyword("for") {
            self.for_loop()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("[[") {
            let condition =
                self.any_condition().and_then(|all| self.expect_keyword("]]").map(|()| all));
            // After such an error bash stops, but with the status of the command before.
            self.refuse_if(
                matches!(condition, Err(SyntaxError::Invalid(_))),
                "a `[[ … ]]` that is not well formed",
            )?;
            Kind::Condition(condition?)
        } else if self.keyword("function") {
            self.function_after_keyword()?
        } else if self.keyword("select") {
            let (name, words) = self.loop_variable()?;
            Kind::Select { name, words, body: self.loop_body()? }
        } else if self.keyword("coproc") {
            self.coprocess()?
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    fn filled_list(&mut self) -> Result<List> {
        let list = self.list()?;
        if list.is_empty() { self.missing() } else { Ok(list) }
    }

    fn body(&mut self, closer: &str) -> Result<List> {
        let list = self.filled_list()?;
        if closer == ")" { self.expect(closer) } else { self.expect_keyword(closer) }?;
        Ok(list)
    }

    /// `function name`, after which a parenthesis may also open a subshell that is the body.
    fn function_after_keyword(&mut self) -> Result<Kind> {
        self.blanks();
        let name: Bytes = self.take_while(|byte| !ends_word(*byte)).into();
        self.refuse_if(name.iter().any(|byte| b"$`'\"\\".contains(byte)), ODD_FUNCTION_NAME)?;
        let after_name = self.at;
        if self.empty_parentheses().is_err() {
            self.at = after_name;
        }
        self.function_body(name)
    }

    /// The `()` and body after a function's name.
    pub(crate) fn function(&mut self, name: Bytes) -> Result<Kind> {
        self.empty_parentheses()?;
        self.function_body(name)
    }

    fn empty_parentheses(&mut self) -> Result<()> {
        self.blanks();
        self.expect("(")?;
        self.blanks();
        self.expect(")")
    }

    fn function_body(&mut self, name: Bytes) -> Result<Kind> {
        self.newlines()?;
        let body = self.command()?;
        if matches!(body.kind, Kind::Simple { .. } | Kind::Function { .. }) {
            return Err(self.unexpected());
        }
        self.count_block(size_of::<Command>());
        self.count_block(name.len());
        Ok(Kind::Function { name, body: Arc::new(body) })
    }

    /// The first word is the coprocess's name only if a compound command follows.
    fn coprocess(&mut self) -> Result<Kind> {
        self.blanks();
        let sees_compound = |parser: &Self| {
            parser.sees("(") || OPENERS.iter().any(|word| parser.sees_keyword(word))
        };
        let start = self.at;
        let mut name = if sees_compound(self) { None } else { self.name() };
        let is_whole_word = self.peek().is_none_or(ends_word);
        self.blanks();
        if !is_whole_word || !sees_compound(self) {
            (name, self.at) = (None, start);
        }
        let body = self.command()?.into();
        self.count_block(size_of::<Command>());
        self.count_block(name.as_ref().map_or(0, String::len));
        Ok(Kind::Coprocess { name, body })
    }

    fn branches(&mut self) -> Result<Kind> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.keyword("elif") {
            let branch = (self.body("then")?, self.filled_list()?);
            self.push(&mut branches, branch);
        }
        let otherwise = if self.keyword("else") { self.filled_list()? } else { Vec::new() };
        self.expect_keyword("fi")?;
        Ok(Kind::If { branches, otherwise })
    }

    fn for_loop(&mut self) -> Result<Kind> {
        self.blanks();
        if self.eat("((") {
            let (start, condition) = (self.expression(b';')?, self.expression(b';')?);
            let step = self.expression(b')')?;
            if !self.close_arithmetic()? {
                self.missing::<()>()?;
            }
            return Ok(Kind::ArithmeticFor { start, condition, step, body: self.loop_body()? });
        }
        let (name, words) = self.loop_variable()?;
        Ok(Kind::For { name, words, body: self.loop_body()? })
    }

    /// `name in words`, of `for` and `select`.
    fn loop_variable(&mut self) -> Result<(String, Option<Vec<Word>>)> {
        self.blanks();
        let name = self.name();
        self.refuse_if(
            self.peek().is_some_and(|byte| !ends_word(byte)),
            "a loop variable that is not a name",
        )?;
        let name = name.ok_or_else(|| self.unexpected())?;
        self.count_block(name.len());
        self.newlines()?;
        let mut words = self.keyword("in").then(Vec::new);
        self.blanks();
        while let Some(words) = words.as_mut().filter(|_| self.sees_word()) {
            let word = self.word()?;
            self.push(words, word);
            self.blanks();
        }
        Ok((name, words))
    }

    fn loop_body(&mut self) -> Result<List> {
        self.blanks();
        self.eat(";");
        self.newlines()?;
        if self.keyword("{") {
            return self.body("}");
        }
        self.expect_keyword("do")?;
        self.body("done")
    }

    fn case(&mut self) -> Result<Kind> {
        let (subject, mut arms) = (self.word()?, Vec::new());
        self.newlines()?;
        self.expect_keyword("in")?;
        loop {
            self.newlines()?;
            if self.keyword("esac") || self.is_cut {
                return Ok(Kind::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.eat("|") {
                let pattern = self.word()?;
                self.push(&mut patterns, pattern);
                self.blanks();
            }
            self.expect(")")?;
            let body = self.list()?;
            let ends = [(";;&", ArmEnd::TestNext), (";;", ArmEnd::Stop), (";&", ArmEnd::RunNext)];
            let end = match ends.into_iter().find(|(token, _)| self.eat(token)) {
                Some((_, end)) => end,
                None if self.sees_keyword("esac") || self.is_cut => ArmEnd::Stop,
                None => return Err(self.unexpected()),
            };
            self.push(&mut arms, Arm { patterns, body, end });
        }
    }

    fn any_condition(&mut self) -> Result<Condition> {
        let mut any = Vec::new();
        while any.is_empty() || self.eat("||") {
            let mut all = Vec::new();
            while all.is_empty() || self.eat("&&") {
                let condition = self.nested(Self::condition)?;
                self.push(&mut all, condition);
                self.newlines()?;
            }
            self.push(&mut any, Condition::All(all));
        }
        Ok(Condition::Any(any))
    }

    fn condition(&mut self) -> Result<Condition> {
        self.newlines()?;
        if self.keyword("!") {
            self.count_block(size_of::<Condition>());
            return Ok(Condition::Not(self.nested(Self::condition)?.into()));
        }
        if self.eat("(") {
            let inner = self.any_condition()?;
            return self.expect(")").map(|()| inner);
        }
        let left = self.condition_operand(false)?;
        self.blanks();
        if let Some(test) = plain(&left).and_then(unary_test) {
            return Ok(Condition::Unary(test, self.condition_operand(false)?));
        }
        if self.keyword("=~") {
            return Ok(Condition::Binary(left, "=~", self.regex()?));
        }
        let is_next =
            |test: &&str| self.keyword(test) || (matches!(*test, "<" | ">") && self.eat(test));
        Ok(match BINARY_TESTS.into_iter().find(is_next) {
            Some(test) => {
                Condition::Binary(left, test, self.condition_operand(test.contains('='))?)
            }
            None => Condition::Unary(b'n', left),
        })
    }

    /// A pattern in `[[ … ]]` may have groups even without `extglob`.
    fn condition_operand(&mut self, is_pattern: bool) -> Result<Word> {
        self.blanks();
        if !self.is_tolerant && self.sees_keyword("]]") {
            return Err(self.unexpected());
        }
        let settings = self.settings;
        self.settings.extglob |= is_pattern;
        let word = self.word();
        self.settings = settings;
        word
    }
}
