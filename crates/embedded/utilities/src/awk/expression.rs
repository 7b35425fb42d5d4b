//! Parsing expressions, by precedence.

use std::rc::Rc;

use super::eval::arithmetic;
use super::lexer::{BUILTINS, Token};
use super::program::Parser;
use super::tree::{Expr, NEGATE, Redirect};
use super::value::Value;
use crate::context::{Result, invalid, invalid_if, refuse, refuse_if};
use crate::pattern::{Dialect, Pattern, Syntax};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Lowest,
    Choice,
    Or,
    And,
    In,
    Match,
    Compare,
    Pipe,
    Concat,
    Add,
    Multiply,
    Unary,
    Power,
}

/// What gawk may work out while it parses.
fn constant(expr: &Expr) -> Option<f64> {
    match expr {
        Expr::Constant(Value::Number(number)) => Some(*number),
        Expr::Not(inner) if let Expr::Constant(value) = &**inner => Some((!value.is_true()).into()),
        Expr::Not(inner) => Some((constant(inner)? == 0.0).into()),
        Expr::Arithmetic(operator, pair) => {
            Some(arithmetic(*operator, constant(&pair[0])?, constant(&pair[1])?).ok()?.number())
        }
        _ => None,
    }
}

impl Parser {
    pub fn expression(&mut self) -> Result<Expr> {
        self.above(Level::Lowest)
    }

    pub fn concatenation(&mut self) -> Result<Expr> {
        self.above(Level::Pipe)
    }

    pub fn list(&mut self) -> Result<Vec<Expr>> {
        let mut list = vec![self.expression()?];
        while self.eat(",") {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    fn enclosed(&mut self, end: &str) -> Result<Vec<Expr>> {
        let in_print = std::mem::take(&mut self.in_print);
        let list = if self.symbol() == ")" { Vec::new() } else { self.list()? };
        self.in_print = in_print;
        self.expect(end).map(|()| list)
    }

    pub fn subscripts(&mut self) -> Result<Vec<Expr>> {
        let list = self.enclosed("]")?;
        if self.symbol() == "[" { refuse("arrays of arrays") } else { Ok(list) }
    }

    fn next_level(&self) -> Level {
        match self.peek(0) {
            Token::Symbol(">" | "|") if self.in_print => Level::Lowest,
            Token::Symbol("?") => Level::Choice,
            Token::Symbol("||") => Level::Or,
            Token::Symbol("&&") => Level::And,
            Token::Symbol("in") => Level::In,
            Token::Symbol("~" | "!~") => Level::Match,
            Token::Symbol("<" | "<=" | "==" | "!=" | ">" | ">=") => Level::Compare,
            Token::Symbol("|") => Level::Pipe,
            Token::Symbol("+" | "-") => Level::Add,
            Token::Symbol("*" | "/" | "%") => Level::Multiply,
            Token::Symbol("^") => Level::Power,
            Token::Symbol("$" | "(" | "!" | "++" | "--") => Level::Concat,
            Token::Symbol(_) | Token::End => Level::Lowest,
            _ => Level::Concat,
        }
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn above(&mut self, floor: Level) -> Result<Expr> {
        self.nested(|parser| {
            let mut left = parser.unary()?;
            while parser.next_level() > floor {
                let level = parser.next_level();
                left = parser.binary(left, level)?;
                let goes_on = level == Level::In && parser.next_level() > Level::Compare;
                invalid_if(goes_on, "an operator after the array of `in`")?;
            }
            Ok(left)
        })
    }

    fn binary(&mut self, left: Expr, level: Level) -> Result<Expr> {
        let symbol = self.symbol();
        self.at += usize::from(level != Level::Concat);
        Ok(match (level, left) {
            (Level::Concat, Expr::Concat(mut parts)) => {
                parts.push(self.above(level)?);
                Expr::Concat(parts)
            }
            (Level::Concat, left) => Expr::Concat(vec![left, self.above(level)?]),
            (Level::Choice, left) => {
                let then = self.expression()?;
                self.expect(":")?;
                Expr::Choose(Box::new([left, then, self.expression()?]))
            }
            (Level::In, Expr::List(keys)) => Expr::In(keys, self.variable()?),
            (Level::In, left) => Expr::In(vec![left], self.variable()?),
            (Level::Pipe, left) => {
                self.expect("getline")?;
                let source = Some((Redirect::Command, Box::new(left)));
                Expr::Getline { source, target: self.getline_target()? }
            }
            (_, left) => {
                let floor = if level == Level::Power { Level::Unary } else { level };
                let pair = Box::new([left, self.above(floor)?]);
                let by_zero = matches!(symbol, "/" | "%") && constant(&pair[1]) == Some(0.0);
                refuse_if(by_zero, "division by a constant zero")?;
                let is_chain = level == Level::Compare && self.next_level() == level;
                invalid_if(is_chain, "comparisons in a chain")?;
                match level {
                    Level::Or => Expr::Or(pair),
                    Level::And => Expr::And(pair),
                    Level::Match if symbol == "~" => Expr::Matches(pair),
                    Level::Match => Expr::Not(Box::new(Expr::Matches(pair))),
                    Level::Compare => Expr::Compare(symbol, pair),
                    _ => Expr::Arithmetic(symbol.as_bytes()[0], pair),
                }
            }
        })
    }

    fn unary(&mut self) -> Result<Expr> {
        if self.eat("!") {
            return Ok(Expr::Not(Box::new(self.above(Level::Unary)?)));
        }
        if let sign @ ("-" | "+") = self.symbol() {
            self.at += 1;
            let operand = self.above(Level::Unary)?;
            // Subtracting from zero would lose the sign of a zero or a NaN.
            let operator = if sign == "-" { NEGATE } else { b'*' };
            return Ok(Expr::Arithmetic(operator, Box::new([Expr::number(1.0), operand])));
        }
        let is_grouped = self.symbol() == "(";
        let operand = self.primary()?;
        let is_place = operand.is_place() && !is_grouped;
        match self.symbol() {
            symbol @ ("++" | "--") if is_place => {
                let nests = matches!(&operand, Expr::Field(it) if matches!(**it, Expr::Field(_)));
                refuse_if(nests, "++ or -- after $$")?;
                self.at += 1;
                Ok(Expr::PostIncrement(Box::new(operand), if symbol == "++" { 1.0 } else { -1.0 }))
            }
            symbol @ ("=" | "+=" | "-=" | "*=" | "/=" | "%=" | "^=") if is_place => {
                self.at += 1;
                let operator = (symbol != "=").then(|| symbol.as_bytes()[0]);
                Ok(Expr::Assign(operator, Box::new([operand, self.expression()?])))
            }
            _ => Ok(operand),
        }
    }

    fn getline_target(&mut self) -> Result<Option<Box<Expr>>> {
        matches!(self.peek(0), Token::Name(_) | Token::Symbol("$"))
            .then(|| self.primary().map(Box::new))
            .transpose()
    }

    fn primary(&mut self) -> Result<Expr> {
        match self.peek(0) {
            Token::Name(_) => {
                let slot = self.variable()?;
                return Ok(if self.eat("[") {
                    Expr::Element(slot, self.subscripts()?)
                } else {
                    Expr::Variable(slot)
                });
            }
            Token::Function(_) => {
                let function = self.function()?;
                self.expect("(")?;
                return Ok(Expr::Call(function, self.enclosed(")")?));
            }
            _ => {}
        }
        Ok(match self.take() {
            Token::Number(number) => Expr::number(number),
            Token::Text(text) => Expr::Constant(Value::text(&text)),
            Token::Regex(text) => {
                Expr::Regex(Rc::new(Pattern::new(&text, Syntax::new(Dialect::Awk, self.utf8))?))
            }
            Token::Symbol("$") => Expr::Field(Box::new(self.nested(Self::primary)?)),
            Token::Symbol(symbol @ ("++" | "--")) => {
                let target = self.nested(Self::primary)?;
                invalid_if(!target.is_place(), "++ or -- without a variable")?;
                Expr::Assign(Some(symbol.as_bytes()[0]), Box::new([target, Expr::number(1.0)]))
            }
            Token::Symbol("(") => match self.enclosed(")")? {
                // In parentheses, a regular expression is its match against `$0` everywhere.
                mut list if matches!(list[..], [Expr::Regex(_)]) => {
                    Expr::Not(Box::new(Expr::Not(Box::new(list.remove(0)))))
                }
                mut list if list.len() == 1 => list.remove(0),
                list if list.len() > 1 && (self.in_print || self.symbol() == "in") => {
                    Expr::List(list)
                }
                _ => return self.unexpected(),
            },
            Token::Symbol("getline") => {
                let target = self.getline_target()?;
                let file = self.eat("<").then(|| self.above(Level::Concat)).transpose()?;
                Expr::Getline { source: file.map(|file| (Redirect::File, Box::new(file))), target }
            }
            Token::Builtin(index) => {
                let (name, least, most) = BUILTINS[index];
                let arguments = match self.eat("(") {
                    true => self.enclosed(")")?,
                    false if name == "length" => Vec::new(),
                    false => return self.unexpected(),
                };
                refuse_if(name == "split" && arguments.len() == 4, "split with four arguments")?;
                if !(least..=most).contains(&arguments.len()) {
                    return invalid(format!("wrong number of arguments in call to {name}"));
                }
                let is_value = arguments.get(2).is_some_and(|target| !target.is_place());
                refuse_if(matches!(name, "sub" | "gsub") && is_value, "sub on a constant")?;
                let is_regex = matches!(arguments.get(1), Some(Expr::Regex(_)));
                invalid_if(name == "index" && is_regex, "a regular expression in index")?;
                Expr::Builtin(name, arguments)
            }
            _ => {
                self.at -= 1;
                return self.unexpected();
            }
        })
    }
}
