//! Parsing rules, functions and statements.

use super::lexer::{Token, tokens};
use super::tree::{Expr, Function, Program, Redirect, Rule, SPECIAL_NAMES, Slot, Statement};
use crate::context::{Result, invalid, invalid_if, refuse, refuse_if};

const DEEPEST_NESTING: usize = 200;

#[derive(Default)]
pub struct Parser {
    tokens: Vec<Token>,
    pub at: usize,
    pub utf8: bool,
    /// Among the arguments of `print`, where `>` and `|` redirect.
    pub in_print: bool,
    nesting: usize,
    program: Program,
    locals: Vec<String>,
    /// The keyword that began this item, and how many loops are open in it.
    item: &'static str,
    loops: usize,
}

pub fn parse(text: &[u8], utf8: bool) -> Result<Program> {
    let program = Program {
        globals: SPECIAL_NAMES.split(' ').map(String::from).collect(),
        ..Program::default()
    };
    let mut parser = Parser { tokens: tokens(text)?, utf8, program, ..Parser::default() };
    loop {
        while parser.eat("\n") {}
        if *parser.peek(0) == Token::End {
            break;
        }
        parser.item()?;
        parser.eat(";");
    }
    let program = parser.program;
    let is_variable = |name: &String| program.globals.contains(name);
    invalid_if(program.function_names.iter().any(is_variable), "a function's name as a variable")?;
    match program.functions.iter().position(Option::is_none) {
        Some(at) => invalid(format!("function {} never defined", program.function_names[at])),
        None => Ok(program),
    }
}

fn intern(names: &mut Vec<String>, name: String) -> usize {
    names.iter().position(|known| *known == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    })
}

impl Parser {
    pub fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.at + ahead).unwrap_or(&Token::End)
    }

    pub fn symbol(&self) -> &'static str {
        if let Token::Symbol(symbol) = self.peek(0) { symbol } else { "" }
    }

    pub fn take(&mut self) -> Token {
        let token = self.peek(0).clone();
        self.at += 1;
        token
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.symbol() == symbol;
        self.at += usize::from(found);
        found
    }

    pub fn unexpected<T>(&self) -> Result<T> {
        let breaks = self.tokens.iter().take(self.at).filter(|it| **it == Token::Symbol("\n"));
        let line = 1 + breaks.count();
        invalid(format!("syntax error in statement line {line}, near {:?}", self.peek(0)))
    }

    pub fn expect(&mut self, symbol: &str) -> Result {
        if self.eat(symbol) { Ok(()) } else { self.unexpected() }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        if self.nesting > DEEPEST_NESTING {
            return refuse(format!("a program nested more than {DEEPEST_NESTING} deep"));
        }
        parse(self).inspect(|_| self.nesting -= 1)
    }

    fn name(&mut self) -> Result<String> {
        let (Token::Name(name) | Token::Function(name)) = self.peek(0).clone() else {
            return self.unexpected();
        };
        self.at += 1;
        Ok(name)
    }

    pub fn variable(&mut self) -> Result<Slot> {
        let name = self.name()?;
        if name == "PROCINFO" && *self.peek(1) != Token::Text(b"sorted_in".to_vec()) {
            return refuse("PROCINFO, other than its \"sorted_in\"");
        }
        refuse_if(name == "FPAT" && self.symbol() != "=", "reading FPAT")?;
        Ok(match self.locals.iter().position(|local| *local == name) {
            Some(at) => Slot::Local(at),
            None => Slot::Global(intern(&mut self.program.globals, name)),
        })
    }

    pub fn function(&mut self) -> Result<usize> {
        let name = self.name()?;
        let index = intern(&mut self.program.function_names, name);
        self.program.functions.resize_with(self.program.function_names.len(), || None);
        Ok(index)
    }

    /// Moves on to where `else`, or the `while` of `do`, may stand. Only a simple statement takes a `;`.
    fn end_statement(&mut self) {
        if !matches!(self.tokens.get(self.at - 1), Some(Token::Symbol("}" | ";" | "\n"))) {
            self.eat(";");
        }
        while self.eat("\n") {}
    }

    fn item(&mut self) -> Result {
        self.item = self.symbol();
        if self.eat("function") || self.eat("func") {
            let index = self.function()?;
            self.expect("(")?;
            while !self.eat(")") {
                if !self.locals.is_empty() {
                    self.expect(",")?;
                }
                let name = self.name()?;
                let is_taken = self.locals.contains(&name)
                    || self.program.function_names[index] == name
                    || SPECIAL_NAMES.split(' ').any(|it| it == name);
                invalid_if(is_taken, "a parameter's name is taken")?;
                self.locals.push(name);
            }
            while self.eat("\n") {}
            let body = self.block()?;
            invalid_if(self.program.functions[index].is_some(), "a function is defined twice")?;
            self.program.functions[index] =
                Some(Function { parameters: std::mem::take(&mut self.locals).len(), body });
        } else if self.eat("BEGIN") {
            self.block().map(|body| self.program.begin.push(body))?;
        } else if self.eat("END") {
            self.block().map(|body| self.program.end.push(body))?;
        } else {
            let from = (self.symbol() != "{").then(|| self.expression()).transpose()?;
            let to = self.eat(",").then(|| self.expression()).transpose()?;
            let body = match self.symbol() {
                "{" => self.block()?,
                _ if self.at_terminator() => {
                    Statement::Print { formatted: false, arguments: Vec::new(), target: None }
                }
                _ => return self.unexpected(),
            };
            self.program.rules.push(Rule { from, to, body });
        }
        Ok(())
    }

    fn block(&mut self) -> Result<Statement> {
        self.expect("{")?;
        let mut statements = Vec::new();
        loop {
            while self.eat("\n") || self.eat(";") {}
            if self.eat("}") {
                return Ok(Statement::Block(statements));
            }
            statements.push(*self.statement()?);
        }
    }

    fn condition(&mut self) -> Result<Expr> {
        self.expect("(")?;
        self.expression().and_then(|condition| self.expect(")").map(|()| condition))
    }

    fn at_terminator(&self) -> bool {
        matches!(self.peek(0), Token::Symbol(";" | "\n" | "}") | Token::End)
    }

    fn statement(&mut self) -> Result<Box<Statement>> {
        while self.eat("\n") {}
        self.nested(Self::compound).map(Box::new)
    }

    fn loop_body(&mut self) -> Result<Box<Statement>> {
        self.loops += 1;
        self.statement().inspect(|_| self.loops -= 1)
    }

    fn compound(&mut self) -> Result<Statement> {
        if self.symbol() == "{" {
            self.block()
        } else if self.eat(";") {
            Ok(Statement::Block(Vec::new()))
        } else if self.eat("if") {
            let (condition, then) = (self.condition()?, self.statement()?);
            self.end_statement();
            let otherwise = if self.eat("else") {
                self.statement()?
            } else {
                Box::new(Statement::Block(Vec::new()))
            };
            Ok(Statement::If(condition, then, otherwise))
        } else if self.eat("while") {
            let (condition, body) = (self.condition()?, self.loop_body()?);
            Ok(Statement::Loop { tests_first: true, condition, step: None, body })
        } else if self.eat("do") {
            let body = self.loop_body()?;
            self.end_statement();
            self.expect("while")?;
            let condition = self.condition()?;
            Ok(Statement::Loop { tests_first: false, condition, step: None, body })
        } else if self.eat("for") {
            self.for_loop()
        } else {
            let statement = self.simple()?;
            if self.at_terminator() { Ok(statement) } else { self.unexpected() }
        }
    }

    fn for_loop(&mut self) -> Result<Statement> {
        self.expect("(")?;
        if *self.peek(1) == Token::Symbol("in") && *self.peek(3) == Token::Symbol(")") {
            let key = self.variable()?;
            self.expect("in")?;
            let array = self.variable()?;
            self.expect(")")?;
            return Ok(Statement::ForIn(key, array, self.loop_body()?));
        }
        let mut clause = |end: &str| {
            while self.eat("\n") {}
            let clause = (self.symbol() != end).then(|| self.expression()).transpose()?;
            self.expect(end).map(|()| clause)
        };
        let (start, condition, step) = (clause(";")?, clause(";")?, clause(")")?);
        let (condition, body) = (condition.unwrap_or(Expr::number(1.0)), self.loop_body()?);
        let repeat = Statement::Loop { tests_first: true, condition, step, body };
        Ok(Statement::Block(start.map(Statement::Expr).into_iter().chain([repeat]).collect()))
    }

    fn simple(&mut self) -> Result<Statement> {
        let keyword = self.symbol();
        let is_misplaced = match keyword {
            "break" | "continue" => self.loops == 0,
            "next" | "nextfile" => matches!(self.item, "BEGIN" | "END"),
            _ => keyword == "return" && !self.item.starts_with("func"),
        };
        invalid_if(is_misplaced, format_args!("{keyword} where it has no meaning"))?;
        self.at += 1;
        Ok(match keyword {
            "break" => Statement::Break,
            "continue" => Statement::Continue,
            "next" => Statement::Next,
            "nextfile" => Statement::NextFile,
            "exit" => {
                Statement::Exit((!self.at_terminator()).then(|| self.expression()).transpose()?)
            }
            "return" => {
                Statement::Return((!self.at_terminator()).then(|| self.expression()).transpose()?)
            }
            "delete" => Statement::Delete(
                self.variable()?,
                if self.eat("[") { self.subscripts()? } else { Vec::new() },
            ),
            "print" | "printf" => self.print(keyword == "printf")?,
            _ => {
                self.at -= 1;
                Statement::Expr(self.expression()?)
            }
        })
    }

    fn print(&mut self, formatted: bool) -> Result<Statement> {
        self.in_print = true;
        let mut arguments = Vec::new();
        if formatted || !(self.at_terminator() || matches!(self.symbol(), ">" | ">>" | "|")) {
            arguments = self.list()?;
        }
        if let [Expr::List(inner)] = &mut arguments[..] {
            arguments = std::mem::take(inner);
        }
        let kinds = [(">", Redirect::File), (">>", Redirect::Append), ("|", Redirect::Command)];
        let target = match kinds.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            Some((_, kind)) => Some((kind, self.concatenation()?)),
            None => None,
        };
        self.in_print = false;
        Ok(Statement::Print { formatted, arguments, target })
    }
}
