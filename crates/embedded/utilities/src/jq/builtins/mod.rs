//! The builtins that are written in Rust. Those whose names begin with `_` serve `prelude.jq`.

/// Defines `find`. Each entry is a name, then a closure from the input and the arguments to one result.
macro_rules! natives {
    ($($(($host:ident))? $name:literal => |$input:ident $(, $argument:ident)*| $body:expr,)*) => {
        pub fn find(name: &str, arity: usize) -> Option<super::Native> {
            $(if (name, arity) == ($name, <[&str]>::len(&[$(stringify!($argument)),*])) {
                return Some(|_host, $input, [$($argument,)* ..]| {
                    $(let $host = _host;)?
                    $body
                });
            })*
            None
        }
    };
}

mod collections;
mod generators;
mod host;
mod math;
mod oniguruma;
mod regex;
mod text;
mod time;

use super::eval::{Host, Last, Out, Scope};
use super::path::Item;
use super::term::Term;
use super::value::{Result, Value};

/// From the input and the values of the arguments to one result.
pub type Native = fn(&Host<'_>, Value, [Value; 3]) -> Result;
/// Runs its arguments itself, and may give any number of results.
pub type Generator = for<'a> fn(&Scope<'a, '_>, &'a [Term], Item, Out) -> Last;

pub fn call(name: &str, arguments: Vec<Term>) -> Option<Term> {
    let tables = [collections::find, host::find, math::find, regex::find, text::find, time::find];
    Some(match tables.iter().find_map(|find| find(name, arguments.len())) {
        Some(native) => Term::Native(native, arguments),
        None if name == "empty" && arguments.is_empty() => Term::Empty,
        None => Term::Generator(generators::find(name, arguments.len())?, arguments),
    })
}
