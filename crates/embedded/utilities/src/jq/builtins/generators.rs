//! Builtins that run their own arguments, give several results, or can be part of a path.

use super::Generator;
use crate::jq::escape::refuse;
use crate::jq::eval::stream;
use crate::jq::path::Item;
use crate::jq::value::{Error, fail};

pub fn find(name: &str, arity: usize) -> Option<Generator> {
    Some(match (name, arity) {
        ("error", 0) => |_, _, _, input, _| Err(Error::Thrown(input.value)),
        ("first", 1) => {
            |machine, terms, env, input, out| machine.limit(1.0, &terms[0], env, input, out)
        }
        ("_limit", 2) => |machine, terms, env, input, out| {
            machine.then((&terms[0], env), (input.plain(), input), out, |count, input, out| {
                let count =
                    count.value.float().unwrap_or_else(|| refuse("a limit that is not a number"));
                machine.limit(count, &terms[1], env, input, out)
            })
        },
        ("last", 1) => |machine, terms, env, input, _| {
            input.refuse_in_path();
            let mut latest = None;
            let last = machine.eval(&terms[0], env, input, &mut |item| {
                latest = Some(item);
                Ok(())
            })?;
            Ok(last.or(latest))
        },
        ("path", 1) => |machine, terms, env, input, out| {
            machine.then(
                (&terms[0], env),
                (Item::root(input.value), input.trail),
                out,
                |item, trail, _| Ok(Some(Item { value: item.into_path()?.into(), trail })),
            )
        },
        ("getpath", 1) => |machine, terms, env, input, out| {
            machine.then((&terms[0], env), (input.plain(), input), out, |path, input, _| {
                let keys = path.value.as_path()?;
                let part = input.value.get_path(keys)?;
                Ok(Some(if input.is_astray() { input.with(part) } else { input.step(keys, part) }))
            })
        },
        // The input is `[from, upto]`.
        ("_count", 0) => |machine, _, _, input, out| {
            input.refuse_in_path();
            let Some([first, upto]) = input.value.items() else { return Ok(None) };
            let Some((from, upto)) = first.float().zip(upto.float()) else {
                return fail("Range bounds must be numeric");
            };
            let counts = std::iter::successors(Some(from), |count| Some(count + 1.0))
                .take_while(|count| count.partial_cmp(&upto).is_none_or(|order| order.is_lt()))
                .inspect(|_| (machine.host.cx.heed_signals)());
            stream(
                counts.map(|count| if count == from { first.clone() } else { count.into() }.into()),
                out,
            )
        },
        ("inputs", 0) => |machine, _, _, input, out| {
            input.refuse_in_path();
            while let Some(next) = machine.host.next_input() {
                out(next.map_err(Error::paraphrased)?.into())?;
            }
            Ok(None)
        },
        _ => return None,
    })
}
