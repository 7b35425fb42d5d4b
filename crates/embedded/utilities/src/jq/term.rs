//! A parsed program. Names are resolved: a variable, parameter or label is a count of frames up the environment.

use super::builtins::{Generator, Native};
use super::value::{Result, Value};

pub type Operator = fn(Value, Value) -> Result;

#[derive(Default)]
pub enum Term {
    #[default]
    Identity,
    Empty,
    Literal(Value),
    Variable(usize),
    Parameter(usize),
    /// A function's number, how many frames lie between here and its definition, and the arguments.
    Call(usize, usize, Vec<Term>),
    Native(Native, Vec<Term>),
    Generator(Generator, Vec<Term>),
    Pipe(Box<[Term; 2]>),
    Comma(Box<[Term; 2]>),
    /// `a // b`
    Alternative(Box<[Term; 2]>),
    Binary(Operator, Box<[Term; 2]>),
    If(Box<[Term; 3]>),
    /// `target[key]`, and whether a `?` follows.
    Index(Box<[Term; 2]>, bool),
    /// `.[]`, and whether a `?` follows.
    Iterate(bool),
    Array(Box<Term>),
    /// A key with no value takes the input's.
    Object(Vec<(Term, Option<Term>)>),
    Try(Box<Term>, Option<Box<Term>>),
    Label(Box<Term>),
    Break(usize),
    /// `source as patterns | body`
    Bind(Patterns, Box<[Term; 2]>),
    /// The source, start and update of a `reduce`. A `foreach` also has the filter that makes its outputs.
    Fold(Patterns, Box<[Term; 3]>, Option<Box<Term>>),
    /// `paths |= filter`
    Update(Box<[Term; 2]>),
    /// `paths = value`, or with an operator `paths += value`.
    Assign(Option<Operator>, Box<[Term; 2]>),
}

/// Patterns joined by `?//`. They take a value apart into numbered slots, each of which becomes a frame.
pub struct Patterns {
    pub slots: usize,
    /// The slot for the whole value, and the steps that fill the others.
    pub choices: Vec<(usize, Vec<Step>)>,
}

pub struct Step {
    pub container: usize,
    pub key: Term,
    pub slot: usize,
}

impl Term {
    pub fn pipe(self, next: Self) -> Self {
        if matches!(self, Self::Identity) { next } else { Self::Pipe([self, next].into()) }
    }

    /// Constants are folded as in jq, which rejects a constant key of the wrong kind before it runs.
    pub fn binary(self, operator: Operator, right: Self) -> Self {
        if let (Self::Literal(left), Self::Literal(right)) = (&self, &right)
            && let Ok(value) = operator(left.clone(), right.clone())
        {
            return Self::Literal(value);
        }
        Self::Binary(operator, [self, right].into())
    }

    /// May say no when the answer is yes.
    pub fn ignores_input(&self) -> bool {
        match self {
            Self::Empty | Self::Literal(_) | Self::Variable(_) => true,
            Self::Pipe(terms) => terms[0].ignores_input(),
            Self::Comma(terms) | Self::Binary(_, terms) => terms.iter().all(Self::ignores_input),
            Self::Array(items) => items.ignores_input(),
            Self::Object(entries) => entries.iter().all(|(key, value)| {
                key.ignores_input() && value.as_ref().is_some_and(Self::ignores_input)
            }),
            _ => false,
        }
    }

    pub fn text(text: &str) -> Self {
        Self::Literal(text.into())
    }
}
