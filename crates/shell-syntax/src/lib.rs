//! Bash's grammar, over bytes.

mod commands;
mod compound;
pub mod escapes;
mod parameters;
mod scanner;
mod words;

use std::sync::{Arc, OnceLock};

pub use compound::{BINARY_TESTS, unary_test};
pub use scanner::{Parser, SyntaxError, is_name};

/// Shell data need not be text.
type Bytes = Vec<u8>;

pub type List = Vec<Item>;
pub type Word = Vec<Part>;

/// Pipelines joined by `&&` and `||`.
#[derive(Clone)]
pub struct Item {
    pub first: Pipeline,
    pub rest: Vec<(Joint, Pipeline)>,
    pub background: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Joint {
    And,
    Or,
}

#[derive(Clone)]
pub struct Pipeline {
    pub negated: bool,
    pub timed: bool,
    /// Shared with the children that run them.
    pub commands: Arc<[Command]>,
}

pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    pub line: usize,
}

pub enum Kind {
    Simple { assignments: Vec<Assignment>, arguments: Vec<Argument> },
    Group(List),
    Subshell(List),
    If { branches: Vec<(List, List)>, otherwise: List },
    While { until: bool, condition: List, body: List },
    For { name: String, words: Option<Vec<Word>>, body: List },
    Count { start: Word, condition: Word, step: Word, body: List },
    Case { subject: Word, arms: Vec<Arm> },
    Arithmetic(Word),
    Condition(Condition),
    Function { name: Bytes, body: Arc<Command> },
}

pub enum Argument {
    Word(Word),
    /// After `declare` and its kin.
    Assignment(Assignment),
}

pub struct Assignment {
    pub name: String,
    pub element: Element,
    pub array: Option<Vec<Element>>,
}

/// `[subscript]+=value`, of which only the value is needed.
pub struct Element {
    pub subscript: Option<Word>,
    pub append: bool,
    pub value: Word,
}

pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub end: ArmEnd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ArmEnd {
    Stop,
    RunNext,
    TestNext,
}

pub enum Condition {
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Unary(u8, Word),
    Binary(Word, &'static str, Word),
}

pub struct Redirect {
    pub descriptor: Descriptor,
    pub source: Source,
}

pub enum Descriptor {
    Number(i32),
    /// `&>`
    Both,
    /// `{name}>`
    Variable(String),
}

pub enum Source {
    File(Access, Word),
    Duplicate(Word),
    Line(Word),
    /// Filled in once the parser has reached the end of the line.
    Document(Arc<OnceLock<Word>>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Clobber,
    Append,
    Update,
}

#[derive(Clone)]
pub enum Part {
    Literal(Bytes),
    Quoted(Bytes),
    Double(Word),
    Parameter(Arc<Parameter>),
    Command(Arc<List>),
    Arithmetic(Word),
    Process { list: Arc<List>, is_read: bool },
}

pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    pub indirect: bool,
    pub operation: Operation,
}

pub enum Operation {
    Value,
    Length,
    Names {
        joined: bool,
    },
    /// One of `- = + ?`.
    Fallback {
        operator: u8,
        or_empty: bool,
        word: Word,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    Replace {
        place: Place,
        pattern: Word,
        replacement: Word,
    },
    Slice {
        offset: Word,
        length: Option<Word>,
    },
    Case {
        upper: bool,
        all: bool,
        pattern: Word,
    },
    Transform(u8),
    Invalid,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    First,
    All,
    Start,
    End,
}

/// The text of a word that has no quotes and no expansions.
pub fn plain(word: &[Part]) -> Option<&[u8]> {
    match word {
        [Part::Literal(text)] => Some(text),
        _ => None,
    }
}
