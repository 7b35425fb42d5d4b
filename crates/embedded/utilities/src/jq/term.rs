//! A parsed program. Names are resolved: each is a count of frames up the scope.

use super::builtins::{Generator, Native};
use super::operators::Operator;
use super::value::Value;

pub enum Term {
    Identity,
    Empty,
    Literal(Value),
    /// A frame, and a slot in it. Slot 0 holds the whole of the value that was bound.
    Variable(usize, usize),
    /// Puts the input in a slot of the top frame. A pattern is a filter made of these.
    Store(usize),
    Parameter(usize),
    /// A function's number, the frame in which it was defined, and the arguments.
    Call(usize, usize, Vec<Term>),
    Native(Native, Vec<Term>),
    Generator(Generator, Vec<Term>),
    Pipe(Box<[Term; 2]>),
    Comma(Box<[Term; 2]>),
    /// `a // b`
    Alternative(Box<[Term; 2]>),
    /// `pattern ?// pattern`
    Retry(Box<[Term; 2]>),
    Binary(Operator, Box<[Term; 2]>),
    If(Box<[Term; 3]>),
    /// `target[key]`, and whether a `?` follows.
    Index(Box<[Term; 2]>, bool),
    Iterate(bool),
    Array(Box<Term>),
    /// A key with no value takes the input's.
    Object(Vec<(Term, Option<Term>)>),
    Try(Box<[Term; 2]>),
    Label(Box<Term>),
    Break(usize),
    /// `source as $name | body`
    Bind(Box<[Term; 2]>),
    /// The source, pattern, start, update and extract of a `foreach`, and whether it is a `reduce` instead.
    Fold(Box<[Term; 5]>, bool),
    /// `paths |= filter`, and how many frames the filter has that the paths have not.
    Update(Box<[Term; 2]>, usize),
}

impl Term {
    pub fn pipe(self, next: Self) -> Self {
        if matches!(self, Self::Identity) { next } else { Self::Pipe([self, next].into()) }
    }

    /// Works out an operation on constants at once, as jq does.
    pub fn binary(self, run: Operator, right: Self) -> Self {
        match (&self, &right) {
            (Self::Literal(a), Self::Literal(b)) if let Ok(c) = run(a.clone(), b.clone()) => {
                literal(c)
            }
            _ => Self::Binary(run, [self, right].into()),
        }
    }

    /// May say no when the answer is yes.
    pub fn ignores_input(&self) -> bool {
        match self {
            Self::Comma(terms) | Self::Binary(_, terms) => terms.iter().all(Self::ignores_input),
            Self::Pipe(terms) => terms[0].ignores_input(),
            Self::Object(entries) => entries.is_empty(),
            _ => matches!(self, Self::Empty | Self::Literal(_) | Self::Variable(..)),
        }
    }
}

pub fn literal(value: impl Into<Value>) -> Term {
    Term::Literal(value.into())
}
