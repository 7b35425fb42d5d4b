//! Builtins that run their own arguments, give several results, or can be part of a path.

use super::Generator;
use crate::jq::escape::refuse;
use crate::jq::path::Item;
use crate::jq::value::{Error, fail};

pub fn find(name: &str, arity: usize) -> Option<Generator> {
    Some(match (name, arity) {
        ("error", 0) => |_, _, input, _| Err(Error::Thrown(input.value)),
        ("_limit", 2) => |scope, terms, input, out| {
            let count = scope.eval(&terms[0], input.plain(), out)?.and_then(|it| it.value.float());
            let count = count.unwrap_or_else(|| refuse("a limit that is not a number"));
            scope.limit(count, &terms[1], input, out)
        },
        ("path", 1) => |scope, terms, Item { value, trail }, out| {
            scope.then(&terms[0], Item::root(value), trail, out, |item, trail, _| {
                Ok(Some(Item { value: item.into_path()?.into(), trail }))
            })
        },
        ("getpath", 1) => |scope, terms, input, out| {
            scope.then(&terms[0], input.plain(), input, out, |path, input, _| {
                input.require_path(String::new).unwrap_or_else(|_| input.refuse_in_path());
                let part = input.value.get_path(path.value.as_path()?)?;
                Ok(Some(input.step(path.value.as_path()?, part)))
            })
        },
        // The input is `[from, upto]`.
        ("_count", 0) => |scope, _, input, out| {
            input.refuse_in_path();
            let (first, upto) = (input.value.get(&0.0.into())?, input.value.get(&1.0.into())?);
            let bounds = first.float().zip(upto.float());
            let Some((from, upto)) = bounds else { return fail("Range bounds must be numeric") };
            let counts = std::iter::successors(Some(from), |count| Some(count + 1.0));
            let counts =
                counts.take_while(|count| *count < upto || count.is_nan() || upto.is_nan());
            let mut first = Some(first);
            let values = counts.map(|count| first.take().unwrap_or_else(|| count.into()));
            scope.stream(values.map(Item::new), out)
        },
        _ => return None,
    })
}
