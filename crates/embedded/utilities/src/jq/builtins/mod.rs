//! The builtins that are written in Rust. Those whose names begin with `_` serve `prelude.jq`.

/// Each entry is a name, then a closure from the input and the arguments to one result.
macro_rules! builtins {
    ($($name:expr => |$input:ident $(, $argument:ident)*| $body:expr,)*) => {
        vec![$(super::native($name, <[&str]>::len(&[$(stringify!($argument)),*]), |(mut context, input)| {
            let [$($argument),*] = super::arguments(&mut context);
            let call = |$input: Value| -> Result { $body };
            jaq_core::native::bome(call(input))
        })),*]
    };
}

mod collections;
mod host;
mod math;
mod regex;
mod text;
mod time;

use jaq_core::native::{Fun, v};
use jaq_core::{Ctx, Native, RunPtr};

use super::program::Types;
use super::value::Value;

type Builtin = Fun<Types>;

pub fn all() -> Vec<Builtin> {
    let groups = [collections::all, host::all, math::all, regex::all, text::all, time::all];
    let mut all: Vec<_> = groups.iter().flat_map(|group| group()).collect();
    for builtin in jaq_core::funs::<Types>().chain(jaq_std::base_funs::<Types>()) {
        if !all.iter().any(|(name, ..)| *name == builtin.0) {
            all.push(builtin);
        }
    }
    all
}

fn native(name: &'static str, arity: usize, run: RunPtr<Types>) -> Builtin {
    (name, v(arity), Native::<Types>::new(run))
}

fn arguments<const N: usize>(context: &mut Ctx<'_, Types>) -> [Value; N] {
    let mut last_first = std::array::from_fn(|_| context.pop_var());
    last_first.reverse();
    last_first
}
