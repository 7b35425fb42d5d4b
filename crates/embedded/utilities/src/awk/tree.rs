//! A parsed program.

use std::rc::Rc;

use super::value::Value;
use crate::pattern::Pattern;

/// The first globals, in the order of `SPECIAL_NAMES`.
#[derive(Clone, Copy)]
pub enum Special {
    Nf,
    Nr,
    Fnr,
    Fs,
    Ofs,
    Ors,
    Rs,
    Rt,
    Subsep,
    Convfmt,
    Ofmt,
    Rstart,
    Rlength,
    Filename,
    Argc,
    Argv,
    Argind,
    Environ,
    Fpat,
    Procinfo,
}

pub const SPECIAL_NAMES: &str = "NF NR FNR FS OFS ORS RS RT SUBSEP CONVFMT OFMT RSTART RLENGTH FILENAME ARGC ARGV ARGIND ENVIRON FPAT PROCINFO";

#[derive(Default)]
pub struct Program {
    pub begin: Vec<Statement>,
    pub rules: Vec<Rule>,
    pub end: Vec<Statement>,
    pub functions: Vec<Option<Function>>,
    pub function_names: Vec<String>,
    pub globals: Vec<String>,
}

pub struct Rule {
    pub from: Option<Expr>,
    pub to: Option<Expr>,
    pub body: Statement,
}

pub struct Function {
    pub parameters: usize,
    pub body: Statement,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Global(usize),
    Local(usize),
}

pub enum Statement {
    Block(Vec<Statement>),
    Expr(Expr),
    Print { formatted: bool, arguments: Vec<Expr>, target: Option<(Redirect, Expr)> },
    If(Expr, Box<Statement>, Box<Statement>),
    Loop { tests_first: bool, condition: Expr, step: Option<Expr>, body: Box<Statement> },
    ForIn(Slot, Slot, Box<Statement>),
    Delete(Slot, Vec<Expr>),
    Exit(Option<Expr>),
    Return(Option<Expr>),
    Break,
    Continue,
    Next,
    NextFile,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirect {
    File,
    Append,
    Command,
}

/// The operator of `Expr::Arithmetic` that negates its right side.
pub const NEGATE: u8 = b'~';

pub enum Expr {
    Constant(Value),
    Regex(Rc<Pattern>),
    Variable(Slot),
    Field(Box<Expr>),
    Element(Slot, Vec<Expr>),
    /// `(a, b)`, before `in` or as the arguments of `print`.
    List(Vec<Expr>),
    In(Vec<Expr>, Slot),
    /// With the operator of `+=` and its like.
    Assign(Option<u8>, Box<[Expr; 2]>),
    PostIncrement(Box<Expr>, f64),
    Arithmetic(u8, Box<[Expr; 2]>),
    Compare(&'static str, Box<[Expr; 2]>),
    Matches(Box<[Expr; 2]>),
    Concat(Vec<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Not(Box<Expr>),
    Choose(Box<[Expr; 3]>),
    Call(usize, Vec<Expr>),
    Builtin(&'static str, Vec<Expr>),
    Getline {
        source: Option<(Redirect, Box<Expr>)>,
        target: Option<Box<Expr>>,
    },
}

impl Expr {
    pub fn number(value: f64) -> Self {
        Self::Constant(Value::Number(value))
    }

    /// Whether it is sure to change no variable.
    pub fn is_pure(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Variable(_) | Self::Regex(_) => true,
            Self::Field(inner) | Self::Not(inner) => inner.is_pure(),
            Self::Arithmetic(_, pair) | Self::Compare(_, pair) => pair.iter().all(Self::is_pure),
            Self::Choose(parts) => parts.iter().all(Self::is_pure),
            Self::Builtin("sub" | "gsub", _) => false,
            Self::Element(_, parts) | Self::Concat(parts) | Self::Builtin(_, parts) => {
                parts.iter().all(Self::is_pure)
            }
            _ => false,
        }
    }

    pub fn is_place(&self) -> bool {
        matches!(self, Self::Variable(_) | Self::Field(_) | Self::Element(..))
    }
}
